"""The config with every key, and the config reference, both written from the schema."""

import textwrap
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from dracula.cluster.indices import INDICES
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.core.parameters import Parameters
from dracula.embed.registry import REDUCERS
from dracula.presets.registry import PRESETS
from dracula.project.config.schema import GROUPS, Settings

_CHOICES: dict[str, Any] = {
    "REDUCTION_METHOD": REDUCERS,
    "CLUSTERING_METHOD": CLUSTERERS,
    "QUALITY_METHODS": INDICES,
    "PREPROCESS_preset": PRESETS,
}
_HEADER = '''"""DRACULA settings. This file is Python. Run DRAC_ALL in its folder. A commented key shows its default."""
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
            key = f"{prefix}_{name}".lstrip("_")
            choices = list(_CHOICES.get(key, ())) or _literals(field.annotation)
            meaning = " ".join((field.description or "").split())
            listed = f" Choices: {', '.join(choices)}." if len(choices) > 1 else ""
            keys.append((key, field.default, meaning + listed))
        yield prefix or "General", " ".join((group.__doc__ or "").split()), keys


def every_key(values: dict[str, Any]) -> str:
    """The text that DRAC_INIT --full writes, with some keys set."""
    ignored = {f"{prefix}_{name}" for prefix, group in GROUPS.items() for name in group.ignored}
    lines = [_HEADER]
    for title, summary, keys in _sections():
        lines += [f"# ===== {title} =====", *_comment(summary), ""]
        for key, default, meaning in keys:
            if key not in ignored:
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
