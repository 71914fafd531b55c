"""Fitted models as plain values: what a model file holds, with no pickles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dracula.core.arrays import Array


@dataclass
class Stored:
    """A dataclass whose fields are arrays, JSON values, other Stored objects, or lists of these."""


def flatten(value: Any, arrays: dict[str, Array]) -> Any:
    """The JSON form of `value`; its arrays are moved into `arrays` and referred to by key."""
    if isinstance(value, np.ndarray):
        key = f"array{len(arrays)}"
        arrays[key] = value
        return {"$array": key}
    if isinstance(value, Stored):
        content = {field.name: flatten(getattr(value, field.name), arrays) for field in fields(value)}
        return {"$type": type(value).__name__, **content}
    if isinstance(value, dict):
        return {key: flatten(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def rebuild(value: Any, arrays: Mapping[str, Array], type_named: Callable[[str], type[Stored]]) -> Any:
    """The inverse of `flatten`. Only the classes that `type_named` gives can be built."""
    if isinstance(value, list):
        return [rebuild(item, arrays, type_named) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    content = {key: rebuild(item, arrays, type_named) for key, item in value.items() if key != "$type"}
    return type_named(value["$type"])(**content) if "$type" in value else content
