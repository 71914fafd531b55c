"""Run a config.py or a config_som.py, and tell its keys from the user's own names."""

import ast
import contextlib
import os
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from dracula.cluster.som.map import SomParameters
from dracula.core.errors import InputError
from dracula.project.config.schema import GROUPS, is_key
from dracula.project.config.values import Config, nearest_key, unknown_key

SOM_CONFIG = "config_som.py"
_PREFIXES = tuple(f"{prefix}_" for prefix in GROUPS)
_NEAR_MISS = 0.86
# In config_som.py the matrix is the features to map, and the labels are those to print in the cells.
_SOM_KEYS = {
    "ORG_DATA": "REDUCED_DATA_EXTERNAL",
    "LABELS_DATA_EXTERNAL": "KNOWN_LABELS_DATA",
    **{name: f"SOM_{name}" for name in SomParameters.model_fields},
}


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """The config in a file, with `--set KEY=VALUE` overrides."""
    return Config(path.absolute(), *_read(path, overrides, {}))


def lines_in(path: Path) -> dict[str, Any]:
    """The LINES of a config that may not be there, for a command that needs nothing else of it."""
    sets_them = path.is_file() and re.search(rb"(?m)^LINES\b", path.read_bytes())
    return {"LINES": load_config(path).settings.LINES} if sets_them else {}


def load_som_config(path: Path | None, overrides: Sequence[str] = (), main: Config | None = None) -> Config:
    """The config for DRAC_SOM: a config_som.py if there is one, else the main config.

    A config_som.py with no ORG_DATA lays its keys over the main config, and so maps its features.
    """
    given = path or Path("config.py")
    is_som = given.is_file() and ("som" in given.stem.lower().split("_") or _assigns_som_keys(given))
    som_path, main_path = (given, given.with_name("config.py")) if is_som else (given.with_name(SOM_CONFIG), given)
    if not som_path.is_file() or (path and not path.is_file()):
        plain_keys = {name: key for name, key in _SOM_KEYS.items() if key.startswith("SOM_")}
        return Config(main_path.absolute(), *_read(main_path, overrides, {}, plain_keys))
    values, places = _read(som_path, overrides, _SOM_KEYS)
    if values.get("REDUCED_DATA_EXTERNAL") or main_path == som_path:
        return Config(som_path.absolute(), values, places)
    main = main or load_config(main_path)
    return Config(main.path, main.values | values, main.places | places)


def _assigns_som_keys(path: Path) -> bool:
    assigned = _names(_parse(path), ast.Store)
    return bool({"Niter", "learn_rate", "som_type"} & assigned.keys()) or {"nx", "ny"} <= assigned.keys()


def _parse(path: Path) -> ast.Module:
    if not path.is_file():
        raise InputError(f"{path}: no such config. Run DRAC_INIT to write one, or give --config")
    try:
        return ast.parse(path.read_bytes(), str(path))
    except (SyntaxError, ValueError) as error:
        place = f"{path}, line {line}" if (line := getattr(error, "lineno", None)) else path
        raise InputError(
            f"{place}: syntax error: {getattr(error, 'msg', error)}. The config is Python; correct it"
        ) from None


def _names(tree: ast.Module, use: type) -> dict[str, int]:
    return {node.id: node.lineno for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _execute(path: Path, tree: ast.Module) -> dict[str, Any]:
    namespace: dict[str, Any] = {"__file__": str(path.absolute()), "__name__": "config"}
    folder = str(path.absolute().parent)
    sys.path.insert(0, folder)
    try:
        with contextlib.chdir(folder):
            exec(compile(tree, str(path), "exec"), namespace)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        advice = "put text in quotes" if isinstance(error, NameError) else "correct that line"
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}; {advice}") from None
    finally:
        sys.path.remove(folder)
    return namespace


def _read(
    path: Path, overrides: Sequence[str], renamed: dict[str, str], also_settable: dict[str, str] | None = None
) -> tuple[dict[str, Any], dict[str, str]]:
    tree = _parse(path)
    assigned, used = _names(tree, ast.Store), _names(tree, ast.Load)
    values, places = {}, {}
    for name, value in (namespace := _execute(path, tree)).items():
        key = renamed.get(name, name)
        if name.startswith("_") or isinstance(value, ModuleType) or (callable(value) and not is_key(key, namespace)):
            continue
        place = f"{path}, line {assigned[name]}" if name in assigned else str(path)
        if is_key(key, namespace):
            values[key], places[key] = plain_value(value), place
        elif name.startswith(_PREFIXES):
            raise unknown_key(place, name)
        # A name that the config reads again is a helper, whatever it resembles.
        elif name not in used and (meant := nearest_key(name, _NEAR_MISS, tuple(renamed))):
            raise InputError(f"{place}: {name} is not a key; did you mean {meant}?")
    given = parse_overrides(overrides, renamed | (also_settable or {}), values)
    return values | given, places | dict.fromkeys(given, "--set")


def parse_overrides(
    overrides: Sequence[str], renamed: dict[str, str] | None = None, over: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The keys and values of `--set KEY=VALUE`, `over` a config's values. A value is a Python literal, or else text."""
    values = {}
    for override in overrides:
        name, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"--set {override}: expected KEY=VALUE")
        if not is_key(key := (renamed or {}).get(name, name), over or {}):
            raise unknown_key("--set", name)
        values[key] = _literal(text)
    return values


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def plain_value(value: Any) -> Any:
    """NumPy values, ranges, sets and paths as the Python values that the schema expects."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {key: plain_value(item) for key, item in value.items()}
    if isinstance(value, list | range | set):
        return [plain_value(item) for item in (sorted(value, key=str) if isinstance(value, set) else value)]
    if isinstance(value, tuple):
        return tuple(map(plain_value, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
