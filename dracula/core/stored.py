"""Fitted models as plain values: what a model file holds, with no pickles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dracula.core.arrays import Array

STORED_TYPES: dict[str, type["Stored"]] = {}
"""Those that have been imported, by their tags."""


@dataclass(eq=False)
class Stored:
    """A dataclass whose fields are arrays, JSON values, other Stored objects, or lists of these.

    A model file knows a class by its tag, and a field by its stored name. Both must stay as they were first written.
    So a class that is renamed says `class New(Stored, tag="Old")`, and a field that is renamed says
    `new: int = field(metadata={"stored_as": "old"})`.
    """

    tag = ""

    def __init_subclass__(cls, tag: str | None = None) -> None:
        super().__init_subclass__()
        cls.tag = tag or cls.__name__
        STORED_TYPES[cls.tag] = cls


def _stored_names(kind: type[Stored]) -> dict[str, str]:
    """Each field's name, by its name in a model file."""
    return {field.metadata.get("stored_as", field.name): field.name for field in fields(kind)}


def flatten(value: Any, arrays: dict[str, Array]) -> Any:
    """The JSON form of `value`; its arrays are moved into `arrays` and referred to by key."""
    if isinstance(value, np.ndarray):
        key = f"array{len(arrays)}"
        arrays[key] = value
        return {"$array": key}
    if isinstance(value, Stored):
        content = {key: flatten(getattr(value, name), arrays) for key, name in _stored_names(type(value)).items()}
        return {"$type": value.tag, **content}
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
    if "$type" not in value:
        return content
    names = _stored_names(kind := type_named(value["$type"]))
    return kind(**{names[key]: item for key, item in content.items()})
