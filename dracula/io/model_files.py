"""Model files: arrays plus JSON in a .npz, with a format version. Loading one runs no code from it.

Files and records of earlier versions are brought to today's form in steps, each of which goes up one version.
"""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.resources import require_memory
from dracula.core.stored import STORED_TYPES, Stored, flatten, rebuild
from dracula.data.transient_types import FEATURELESS, group_of, standard_name

FORMAT_VERSION = 5
"""Of model files."""
RECORD_VERSION = 3
"""Of a folder's records, in info/."""
_FORMAT_1_RECIPE: dict[str, Any] = {"narrow_lines": "smooth", "mask_spikes": False}
"""What preprocessing did before it had these settings."""
_WHOLE_SPECTRA = {"keep_partial": False, "min_coverage": 0.5}
_FORMAT_3_PRESETS: dict[str, dict[str, Any]] = {
    "galaxy": _WHOLE_SPECTRA | {"range": (4000.0, 6800.0), "max_gap": 200.0, "max_edge": 200.0},
    "transient": _WHOLE_SPECTRA,
}
"""What presets chose otherwise, before a folder's record kept their values."""
_TYPES_SINCE_4 = {"WD", "CV", "nova", "AGN", "quasar", FEATURELESS}
"""Before, each of these was a class of the user's own, and so a group by itself."""

Content = dict[str, Any]


_HOMES = (
    "dracula.model",
    "dracula.identify.identifier",
    "dracula.identify.tables",
    "dracula.predict.heads",
    "dracula.predict.paper",
)
"""The modules that bring in every Stored class."""


def upgraded_content(content: Any, version: int, arrays: Mapping[str, Array]) -> Any:
    """A model file's JSON content, such that it gives what it gave."""
    steps: dict[int, Any] = {1: partial(_from_version_1, arrays=arrays), 2: _from_version_2, 3: _from_version_3}
    steps[4] = lambda content: content  # Each field that version 5 added has, unset, the meaning that it had.
    for older in range(version, FORMAT_VERSION):
        content = _applied_throughout(steps[older], content)
    return content


def upgraded_record(name: str, record: Content) -> Content:
    """A step's record, with what earlier versions left out. `project/upgrade.py` renews its inputs."""
    if name == "preprocess" and record.get("format_version", 1) == 1:
        record["details"].setdefault("recipe", _FORMAT_1_RECIPE)
    if name == "preprocess" and "details" in record and "preset_values" not in record["details"]:
        earlier = _FORMAT_3_PRESETS.get(record["settings"].get("PREPROCESS_preset"), {})
        record["details"] |= {"preset_values": earlier, "reducer": "Autoencoder"}
    return record


def _applied_throughout(step: Callable[[Content], Content], value: Any) -> Any:
    """To every dict, the innermost first."""
    if isinstance(value, list):
        return [_applied_throughout(step, item) for item in value]
    if isinstance(value, dict):
        return step({key: _applied_throughout(step, item) for key, item in value.items()})
    return value


def _from_version_1(content: Content, arrays: Mapping[str, Array]) -> Content:
    if content.get("$type") == "OutlierScale":
        return content | _outlier_scale_fields(*(arrays[content[key]["$array"]] for key in ("reference", "quantiles")))
    return content | _FORMAT_1_RECIPE if content.get("$type") == "Recipe" else content


def _from_version_2(content: Content) -> Content:
    if content.get("$type") == "Recipe":
        # No transform used the continuum's width. These are the two presets' that there were.
        return content | {"continuum_width": 400.0 if _preset_of(content) == "star" else 1000.0}
    return {"model": _with_layout(content)} if {"model", "n_columns", "recipe"} <= content.keys() else content


def _from_version_3(content: Content) -> Content:
    """Networks now keep the constants that they were trained with. These are the ones that there were."""
    if content.get("$type") == "Typer":
        grid = {"$type": "TyperGrid", "range": [3000, 10500], "n_bins": 1000, "highest_redshift": 1.0}
        grid |= {"convolutions": [[4, 3], [2, 4], [1, 5]], "position_range": [-1, 71], "tap_range": [-22, 117]}
        grid |= {"period": 188, "age_range": [-1.2, 3.6, 13], "continuum_bins": 121, "noise_bins": 41}
        grid |= {"continuum": {"$type": "Continuum", "lowest": -2, "highest": 8, "floor": 0.08}}
        grid |= {"keeps_disowned": True}
        groups = [name if standard_name(name) in _TYPES_SINCE_4 else group_of(name) for name in content["types"]]
        return content | {"grid": grid, "group_of_type": groups}
    if content.get("$type") == "Lens":
        sampling = {"$type": "Sampling", "most_bins": 1200, "n_slopes": 24, "n_zones": 8, "sharpness": 1 / 14}
        continuum = {"$type": "Continuum", "lowest": -0.5, "highest": 6, "floor": 0.03}
        return content | {"sampling": sampling | {"continuum": continuum}}
    return {key: value for key, value in content.items() if (content.get("$type"), key) != ("Layout", "is_for_typer")}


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


def _type_named(tag: str) -> type[Stored]:
    for module in _HOMES:
        if tag not in STORED_TYPES:
            import_module(module)
    return STORED_TYPES[tag]


def save_model(path: Path, content: dict[str, Any]) -> None:
    """Write named Stored objects, arrays and JSON values."""
    arrays: dict[str, Array] = {}
    description = {"format_version": FORMAT_VERSION, "content": flatten(content, arrays)}
    arrays["json"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_model(path: Path, advice: str, only: str | None = None) -> dict[str, Any]:
    """What `save_model` wrote, or `only` one entry of it. `advice` ends each error."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(entry.file_size for entry in archive.infolist()), str(path), advice)
        with np.load(path, allow_pickle=False) as arrays:
            description = json.loads(arrays["json"].tobytes())
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this DRACULA reads "
                    f"up to {FORMAT_VERSION}; upgrade DRACULA"
                )
            wanted = description["content"] if only is None else {only: description["content"][only]}
            wanted = upgraded_content(wanted, version, arrays)
            content: dict[str, Any] = rebuild(wanted, arrays, _type_named)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {advice}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, KeyError, TypeError, NotImplementedError):
        raise InputError(f"{path} is damaged or is not a DRACULA model. {advice}") from None
    return content
