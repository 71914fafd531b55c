"""What model files of earlier format versions hold, in today's form."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dracula.core.arrays import Array

FORMAT_VERSION = 4
"""Of model files. Version 4 only adds fields, and a file that lacks them gives what it gave."""
RECORD_VERSION = 3
"""Of a folder's records, in info/."""
FORMAT_1_RECIPE: dict[str, Any] = {"narrow_lines": "smooth", "mask_spikes": False}
"""What preprocessing did before it had these settings."""


def upgraded_content(value: Any, version: int, arrays: Mapping[str, Array]) -> Any:
    """A model file's JSON content, such that it gives what it gave."""
    if version >= 3 or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [upgraded_content(item, version, arrays) for item in value]
    if value.get("$type") == "Recipe":
        # No transform used the continuum's width before version 3. These are the two presets' that there were.
        width = 400.0 if _preset_of(value) == "star" else 1000.0
        return value | (FORMAT_1_RECIPE if version == 1 else {}) | {"continuum_width": width}
    if value.get("$type") == "OutlierScale" and version == 1:
        return value | _outlier_scale_fields(*(arrays[value[name]["$array"]] for name in ("reference", "quantiles")))
    value = {key: upgraded_content(item, version, arrays) for key, item in value.items()}
    return {"model": _with_layout(value)} if {"model", "n_columns", "recipe"} <= value.keys() else value


def _preset_of(recipe: dict[str, Any]) -> str:
    return "supernova" if recipe["deredshift"] or recipe["transform"] == "log_derivative" else "star"


def _with_layout(content: dict[str, Any]) -> dict[str, Any]:
    """Before version 3, a reducer or a classifier lay beside what it takes as input."""
    layout = {"$type": "Layout", "n_columns": content["n_columns"]}
    if recipe := content["recipe"]:
        layout |= {"wavelength": recipe["centres"], "transform": recipe["transform"], "recipe": recipe}
        layout["preset_name"] = _preset_of(recipe)
    if "classes" in content:
        return {"$type": "Classifier", "voting": content["model"], "classes": content["classes"], "layout": layout}
    return {"$type": "Reduction", "reducer": content["model"], "layout": layout, "uses_errors": content["weighted"]}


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
