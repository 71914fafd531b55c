"""The page itself. All text goes through the template's escaping."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from dracula.core.private_paths import PrivatePaths
from dracula.core.summary import Grid
from dracula.data.rows import NOTE
from dracula.plots.drawing.style import save
from dracula.report.packing import even_decimals


@dataclass
class Section:
    """A heading, and what stands under it, in this order."""

    title: str
    warnings: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    tables: list[Grid] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    """Words, and what they mean."""
    images: dict[str, bytes] = field(default_factory=dict)
    """PNG files, by what they show."""
    folded: dict[str, Grid] = field(default_factory=dict)
    """Tables that open on a click."""
    explorer: dict[str, Any] | None = None


def _written(rows: Sequence[Sequence[Any]]) -> list[tuple[str, ...]]:
    """A table's cells as text. The numbers of one column have the same decimals."""
    columns = []
    for column in zip(*rows, strict=True):
        decimals = even_decimals(np.array([cell for cell in column if isinstance(cell, float)]))
        columns.append([_cell(cell, decimals) for cell in column])
    return list(zip(*columns, strict=True))


def _cell(value: Any, decimals: int | None) -> str:
    if isinstance(value, float) and np.isfinite(value):
        return f"{value:.2e}" if decimals is None else f"{value:z,.{decimals}f}"
    return "–" if value is None or value != value else f"{value:,}" if isinstance(value, int) else str(value)


def _modules() -> dict[str, str]:
    """An import map of the scripts. Inside one file they have no folder, so they import each other by a made-up one."""
    return {
        f"explorer/{script.name}": "data:text/javascript;charset=utf-8,"
        + quote(script.read_text(encoding="utf-8").replace('from "./', 'from "explorer/'))
        for script in files("dracula.report").joinpath("scripts").iterdir()
        if script.name.endswith(".js")
    }


def _without_folders(value: Any, private: PrivatePaths) -> Any:
    """Any part of the page, with every full path in it cut down. The user's notes and the packed flux are left."""
    if isinstance(value, str):
        return private(value)
    if isinstance(value, dict):
        if value.get("name") == NOTE:
            return value
        return {
            key: item if key in {"curves", "note"} else _without_folders(item, private) for key, item in value.items()
        }
    return [_without_folders(item, private) for item in value] if isinstance(value, list | tuple) else value


def render(title: str, sections: Sequence[Section], private: PrivatePaths, view: str = "explorer") -> str:
    """The whole file. `private` knows the sample's files. `view` names its linked view's template and script."""
    from plotly.offline import get_plotlyjs

    sections = [Section(**_without_folders(vars(section), private)) for section in sections]
    explorer = next((section.explorer for section in sections if section.explorer), None)
    environment = Environment(loader=PackageLoader("dracula.report"), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False, "sort_keys": True}
    environment.filters |= {"written": _written, "base64": lambda image: base64.b64encode(image).decode()}
    scripts = {"plotly": get_plotlyjs(), "modules": _modules()} if explorer else {}
    return environment.get_template("report.html").render(
        title=title, sections=sections, explorer=explorer, view=view, **scripts
    )


def as_png(figure: Figure) -> bytes:
    image = io.BytesIO()
    save(figure, image, format="png", dpi=110)
    return image.getvalue()
