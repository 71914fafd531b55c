#!/usr/bin/env python3
"""Rewrite the generated parts of docs/: the API, the keys, the presets and the columns."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import dracula
from dracula import plots
from dracula.analysis.checking import Check
from dracula.analysis.reconstruction import Reconstruction
from dracula.analysis.tables import Tables
from dracula.analysis.training_summary import Training
from dracula.cluster.quality_summary import Quality
from dracula.cluster.som.map import Map
from dracula.data.columns import definition_of, sections
from dracula.prepare.recipe import USUAL_VALUES
from dracula.presets.registry import PRESETS
from dracula.project.config.reference import reference_tables

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- The rest is written by scripts/reference.py. -->\n\n"


def public() -> Iterator[tuple[str, object]]:
    """Each public name, and what it stands for. A member with no docstring is for the package's own use."""
    names = sorted(set(dracula.__all__) - {"plots"}, key=list(dracula._HOMES).index)
    things = {f"dracula.{name}": getattr(dracula, name) for name in names}
    things |= {f"dracula.plots.{name}": getattr(plots, name) for name in plots.__all__}
    for title, thing in (
        things | {kind.__name__: kind for kind in (Check, Quality, Reconstruction, Tables, Training, Map)}
    ).items():
        yield title, thing
        own = [kind for kind in getattr(thing, "__mro__", ()) if kind.__module__.startswith("dracula")]
        for name in dict.fromkeys(name for kind in own for name in vars(kind) if not name.startswith("_")):
            member = getattr(thing, name, None)
            is_ours = getattr(member, "__module__", "dracula").startswith("dracula")
            if is_ours and (inspect.isroutine(member) or isinstance(member, property)) and inspect.getdoc(member):
                yield f"{thing.__name__}.{name}", inspect.unwrap(getattr(member, "__func__", member))


def _call(title: str, thing: object) -> str:
    if not (inspect.isfunction(thing) or "Args:" in inspect.getdoc(thing)):
        return title
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(thing).parameters.values()
        if one.name not in {"self", "cls"}
    ]
    return title + re.sub(r"<[\w.]*Feedback object at \w+>", "QUIET", str(inspect.Signature(parameters)))


def _markdown(docstring: str) -> str:
    text, *sections = re.split(r"(?m)^(Args|Attributes|Returns|Raises):\n", docstring)
    parts = [text.strip()]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Returns":
            parts.append("Returns: " + " ".join(body.split()))
            continue
        items = (item.partition(": ") for item in re.split(r"(?m)^    (?=\S)", body)[1:])
        start = "Raises " if heading == "Raises" else ""
        parts.append("\n".join(f"- {start}`{name}`: {' '.join(meaning.split())}" for name, _, meaning in items))
    return "\n\n".join(parts)


def _api() -> str:
    entries = []
    for title, thing in public():
        call, level = _call(title, thing), "##" if title.startswith("dracula") or "." not in title else "###"
        signature = "" if call == title else f"`{call}`\n\n"
        entries.append(f"{level} {title}\n\n{signature}{_markdown(inspect.getdoc(thing))}\n")
    return "\n".join(entries)


def _presets() -> str:
    keys = dict.fromkeys(key for preset in PRESETS.values() for key in preset.recipe)
    rows = {
        f"`PREPROCESS_{key}`": [
            f"`{(USUAL_VALUES | dict(one.recipe))[key]!r}`" if key in {*USUAL_VALUES, *one.recipe} else ""
            for one in PRESETS.values()
        ]
        for key in keys
    }
    rows["`REDUCTION_METHOD`"] = [f"`{one.reducer!r}`" for one in PRESETS.values()]
    rows["`REDUCTION_divide_continuum`"] = [f"`{one.divides_continuum}`" for one in PRESETS.values()]
    rows["`MASK_WHERE` from `DRAC_INIT`"] = [f"`{dict(one.mask)}`" for one in PRESETS.values()]
    rows["Lines marked"] = [", ".join(one.lines) for one in PRESETS.values()]
    rows["Measured"] = [", ".join(f"`{m.key}`" for m in one.quantities) for one in PRESETS.values()]
    rows["Warns if the clusters follow"] = [", ".join(c.title for c in one.confounds) for one in PRESETS.values()]
    head = {
        "": [f"`{name}`" for name in PRESETS],
        "---": ["---"] * len(PRESETS),
        "For": [one.subject for one in PRESETS.values()],
    }
    return "".join(f"| {' | '.join([title, *cells])} |\n" for title, cells in (head | rows).items())


def _columns() -> str:
    parts = []
    for section in sections().values():
        lines = [
            f"## {section['title']}",
            "",
            section["where"],
            "",
            "| Column | Unit | Meaning |",
            "| --- | --- | --- |",
        ]
        for name, column in ((name, definition_of(name)) for name in section["columns"]):
            title = f"`{name}`" + ", with its `_error`" * column.has_error
            lines.append(f"| {title} | {column.unit.replace('Angstrom', 'Å')} | {column.meaning} |")
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def pages() -> dict[Path, str]:
    """Each page as it should be: its own introduction, then the generated part."""
    parts = {"api.md": _api(), "config.md": reference_tables(), "presets.md": _presets(), "columns.md": _columns()}
    introductions = {name: (DOCS / name).read_text(encoding="utf-8").partition(MARKER)[0] for name in parts}
    return {DOCS / name: introductions[name] + MARKER + part for name, part in parts.items()}


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
