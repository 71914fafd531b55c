"""What earlier format versions wrote, in today's form."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dracula.core.arrays import Array

FORMAT_VERSION = 2
FORMAT_1_RECIPE: dict[str, Any] = {"narrow_lines": "smooth", "mask_spikes": False}
"""What preprocessing did before it had these settings."""


def upgraded_content(value: Any, version: int, arrays: Mapping[str, Array]) -> Any:
    """A model file's JSON content, such that it gives what it gave."""
    if version == FORMAT_VERSION or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [upgraded_content(item, version, arrays) for item in value]
    if value.get("$type") == "Recipe":
        return value | FORMAT_1_RECIPE
    if value.get("$type") == "OutlierScale":
        return value | _outlier_scale_fields(*(arrays[value[name]["$array"]] for name in ("reference", "quantiles")))
    return {key: upgraded_content(item, version, arrays) for key, item in value.items()}


def _outlier_scale_fields(reference: Array, quantiles: Array) -> dict[str, Array]:
    """Version 1 used one measure: the distance if it kept training features, and otherwise the first misfit."""
    return {
        "objects": np.arange(len(reference)),
        "median": np.empty(0),
        "allowance": np.array([1.0, 0, 0]),
        "centres": np.ones(3),
        "exponents": np.array([0.0, 0, 1] if len(reference) else [1.0, 0, 0]),
        "percents": np.linspace(0, 100, len(quantiles)),
    }


def upgraded_record(name: str, record: dict[str, Any], record_of: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    """A stage's record in info/, such that its outputs stay current."""
    if "format_version" in record:
        return record
    if name == "preprocess":
        record["details"]["recipe"] = FORMAT_1_RECIPE
    if name.startswith("outliers_"):
        reduction = record_of(name.replace("outliers", "reduction", 1)).get("inputs", {})
        record["inputs"] |= {role: reduction[role] for role in reduction.keys() & {"WAVELENGTH_DATA"}}
    return record
