"""The starter config and the config reference, both written from the schema."""

import textwrap
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from dracula.clustering.quality import INDICES
from dracula.clustering.registry import CLUSTERERS
from dracula.config.schema import GROUPS, Settings
from dracula.core.parameters import Parameters
from dracula.reduction.registry import REDUCERS

_CHOICES: dict[str, Any] = {
    "REDUCTION_METHOD": REDUCERS,
    "CLUSTERING_METHOD": CLUSTERERS,
    "QUALITY_METHODS": INDICES,
}
_STARTER = {
    "CATALOG": "catalog.csv",
    "MASK_WHERE": {"phase": (-3, 3)},
    "REDUCTION_METHOD": "Autoencoder",
    "CLUSTERING_METHOD": "KMeans",
}
_STARTER_HEADER = '''"""DRACULA settings. This file is Python. Run DRAC_ALL in its folder.

Point CATALOG at your table of spectra. A commented key shows its default.
Supernovae of all ages cluster by age, so MASK_WHERE picks those near maximum light;
the reducer still learns from every spectrum.
"""
'''


def _literals(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for part in get_args(annotation) for value in _literals(part)]


def _sections() -> Iterator[tuple[str, str, list[tuple[str, Any, str]]]]:
    """Each group's title, summary, and keys with their defaults and meanings."""
    groups: dict[str, type[Parameters]] = {"": Settings, **GROUPS}
    for prefix, group in groups.items():
        keys = []
        for name, field in group.model_fields.items():
            choices = list(_CHOICES.get(name, ())) or _literals(field.annotation)
            meaning = " ".join((field.description or "").split())
            listed = f" Choices: {', '.join(choices)}." if len(choices) > 1 else ""
            keys.append((f"{prefix}_{name}".lstrip("_"), field.default, meaning + listed))
        yield prefix or "General", " ".join((group.__doc__ or "").split()), keys


def starter_config(values: dict[str, Any]) -> str:
    """The text that DRAC_INIT writes, with some keys set."""
    values = _STARTER | values if {"SPECTRA", "ORG_DATA"}.isdisjoint(values) else _STARTER | {"CATALOG": None} | values
    lines = [_STARTER_HEADER]
    for title, summary, keys in _sections():
        lines += [f"# ===== {title} =====", *_comment(summary), ""]
        for key, default, meaning in keys:
            if meaning != "No effect.":
                line = f"{key} = {values[key]!r}" if key in values else f"# {key} = {default!r}"
                lines += [*_comment(meaning), line, ""]
    return "\n".join(lines)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ")


def reference_tables() -> str:
    """The Markdown tables of docs/config.md."""
    lines = []
    for title, summary, keys in _sections():
        lines += [f"## {title}", "", summary, "", "| Key | Default | Meaning |", "| --- | --- | --- |"]
        lines += [*(f"| `{key}` | `{default!r}` | {meaning} |" for key, default, meaning in keys), ""]
    return "\n".join(lines)
