"""The look of every figure. Figures need no display, and users' text in them is never read as maths."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from dracula.core.arrays import Array
from dracula.plots.drawing.labels import wrapped

Arguments = ParamSpec("Arguments")

# Okabe and Ito's colours, then Tol's; both are safe for colour-blind readers.
COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#332288",
    "#999933",
    "#882255",
    "#44AA99",
)
LABEL_COLOURS = (
    "#332288",
    "#CC6677",
    "#117733",
    "#DDAA33",
    "#88CCEE",
    "#882255",
    "#44AA99",
    "#999933",
    "#AA4499",
    "#000000",
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#B4B4B4"
MOST_NAMED = 12

_STYLE: Any = {
    "text.parse_math": False,
    "text.hinting": "no_hinting",  # At 150 dpi it changes little but the time.
    "font.size": 10,
    "axes.titlesize": 11,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "axes.prop_cycle": cycler(color=COLOURS),
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
    "svg.hashsalt": "dracula",
}


@contextmanager
def in_style() -> Iterator[None]:
    """Our matplotlib settings, for a while. A character that the font lacks is drawn as a box, with no warning."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Make a figure in our style, and leave the user's own matplotlib settings alone."""

    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with in_style():
            return draw(*args, **kwargs)

    return drawn


class _NotebookFigure(Figure):
    """A figure that a notebook shows, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        save(self, image, format="png", dpi=100)
        return image.getvalue()


def new_figure(width: float, height: float, layout: Literal["constrained"] | None = "constrained") -> Figure:
    """A figure of this size in inches."""
    return _NotebookFigure((width, height), layout=layout)


def save(figure: Figure, target: Path | io.BytesIO, **options: Any) -> None:
    """Write a figure; a path's suffix gives the file type."""
    with in_style():
        figure.savefig(target, **options)


def save_pages(figures: Any, path: Path) -> None:
    """Write figures as the pages of one PDF."""
    from matplotlib.backends.backend_pdf import PdfPages

    with in_style(), PdfPages(path) as pages:
        for figure in figures:
            pages.savefig(figure)


def show(figures: Sequence[Figure]) -> bool:
    """Open figures in windows, and wait until they are closed. False if there is no display."""
    from matplotlib import pyplot

    with in_style():
        for figure in figures:
            canvas = pyplot.figure(figsize=figure.get_size_inches()).canvas
            if canvas.required_interactive_framework is None:
                return False
            canvas.figure = figure
            figure.set_canvas(canvas)
        pyplot.show()
    return True


def footnote(figure: Figure, note: str) -> None:
    """Small print under a figure, such as that it shows a sample."""
    if note:
        figure.supxlabel(wrapped(note.strip(), 0.92 * figure.get_figwidth(), 8), fontsize=8, color="#555555")


@dataclass
class PlotGroup:
    """Rows that are drawn alike."""

    name: str
    members: Array
    colour: str
    marker: str = "o"
    is_group: bool = True
    """False for noise and for rows with no label."""

    @property
    def title(self) -> str:
        return f"{self.name} ({np.count_nonzero(self.members):,})"


def by_cluster(labels: Array) -> list[PlotGroup]:
    """One series per cluster, in the same colours in every figure; noise is grey, and last."""
    series = [
        PlotGroup(f"Cluster {label}", labels == label, COLOURS[label % len(COLOURS)], MARKERS[label % len(MARKERS)])
        for label in np.unique(labels[labels >= 0]).tolist()
    ]
    return [*series, PlotGroup("Noise", labels < 0, GREY, ".", False)] if (labels < 0).any() else series


def by_label(labels: Array) -> list[PlotGroup]:
    """One series for each of the most common known labels; the rest are grey. Empty if that would be one series."""
    names, counts = np.unique(labels[labels != ""], return_counts=True)
    common = names[np.argsort(-counts, kind="stable")][: len(LABEL_COLOURS)].tolist()
    series = [
        PlotGroup(name[:30], labels == name, LABEL_COLOURS[i], MARKERS[i % len(MARKERS)])
        for i, name in enumerate(common)
    ]
    if series and (rest := ~np.any([one.members for one in series], axis=0)).any():
        series.append(
            PlotGroup("Other or no label" if len(names) > len(common) else "No label", rest, GREY, ".", False)
        )
    return series if len(series) > 1 else []


def scatter(axes: Any, x: Array, y: Array, series: Sequence[PlotGroup]) -> list[Any]:
    """Draw each series, with what is no group underneath, and give the handles."""
    size = float(np.clip(7000 / len(x), 2, 16))
    return [
        axes.scatter(
            x[one.members],
            y[one.members],
            size * (1 if one.is_group else 2.5),
            one.colour,
            marker=one.marker,
            linewidths=0,
            alpha=0.85,
            zorder=2 if one.is_group else 1,
            rasterized=len(x) > 3000,
        )
        for one in series
    ]


def legend(owner: Any, handles: Sequence[Any], series: Sequence[PlotGroup], **options: Any) -> None:
    """A legend of the first few series, which says so if there are more."""
    title = f"{MOST_NAMED} largest of {sum(one.is_group for one in series)}" if len(series) > MOST_NAMED else None
    box = owner.legend(handles[:MOST_NAMED], [one.title for one in series[:MOST_NAMED]], title=title, **options)
    for handle in box.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set_sizes([36])


def legend_above(axes: Any, *entries: Any, **options: Any) -> None:
    """A legend over the top right of the axes, where it can lie on no curve."""
    spacing = {"borderaxespad": 0, "borderpad": 0.2, "columnspacing": 1, "handlelength": 1.5}
    axes.legend(*entries, loc="lower right", bbox_to_anchor=(1, 1), **spacing, **options)


def spectral_axis(wavelength: Array | None, length: int, at_rest: bool = False) -> tuple[Array, str]:
    """The x values and their label, for spectra of this length."""
    if wavelength is None:
        return np.arange(1, length + 1), "Column"
    return wavelength, "Rest wavelength (Å)" if at_rest else "Wavelength (Å)"
