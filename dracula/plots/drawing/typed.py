"""One typed spectrum, as a classification report would show it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.identify.answers import in_words
from dracula.identify.grid import signal_to_noise
from dracula.identify.sketch import Sketch
from dracula.plots.drawing.style import COLOURS, GREY, new_figure, styled

_MODEL = "#D55E00"  # Vermilion.
_FLAG = "#B00020"  # Dark red.
_FAINT = "#555555"  # Grey, for small print.
_SHOWN_TYPES = 5
_SMOOTHED_BELOW = 15


@styled
def report(sketch: Sketch, figure: Figure | None = None) -> Figure:
    """The data under the typical spectrum; and below, probability against redshift and by type.

    A `figure` that this gave before is drawn over, which spares the time that its axes and their ticks take to make.
    """
    figure = figure or _empty_figure()
    for axes in figure.axes:
        for artist in filter(None, (*axes.lines, *axes.patches, *axes.texts, axes.get_legend())):
            artist.remove()
        axes.containers.clear()
    sentences = in_words(sketch.line)
    for text, words in zip(figure.texts, (sketch.title[-100:], sentences[0], "  ".join(sentences[1:])), strict=True):
        text.set_text(words)
    figure.texts[2].set_color(_FLAG if sketch.line["flag"] else "black")
    for draw, axes in zip((_spectrum, _redshifts, _types), figure.axes, strict=True):
        draw(axes, sketch)
    return figure


def _empty_figure() -> Figure:
    """Laid out by hand, labels too: matplotlib would measure every tick several times to place them."""
    figure = new_figure(9, 6.4, layout=None)
    figure.text(0.08, 0.965, "", color=_FAINT)
    figure.text(0.08, 0.928, "", size=11, weight="bold")
    figure.text(0.08, 0.895, "")
    for left, bottom, width, height in ((0.08, 0.39, 0.89, 0.49), (0.08, 0.08, 0.55, 0.21), (0.76, 0.08, 0.21, 0.21)):
        axes = figure.add_axes((left, bottom, width, height))
        axes.xaxis.set_label_coords(0.5, -0.04 / height)
        axes.yaxis.set_label_coords(-0.048 / width, 0.5)
        axes.set_title("", y=1)
        axes.ticklabel_format(useOffset=False)
    return figure


def _smoothed(flux: Array) -> Array:
    known, kernel = np.isfinite(flux), np.hanning(11)
    totals, counts = (np.convolve(values, kernel, "same") for values in (np.nan_to_num(flux), known))
    return np.where(known, totals / np.maximum(counts, 1e-9), np.nan)


def _spectrum(axes: Any, sketch: Sketch) -> None:
    flux, covered = sketch.flux, sketch.wavelength[np.isfinite(sketch.flux)]
    if signal_to_noise(flux[None])[0] < _SMOOTHED_BELOW:
        axes.plot(sketch.wavelength, flux, color=GREY, lw=0.6, label="Data")
        axes.plot(sketch.wavelength, flux := _smoothed(flux), color="black", lw=1, label="Smoothed")
    else:
        axes.plot(sketch.wavelength, flux, color="black", lw=0.9, label="Data")
    if sketch.typical is not None:
        age = "" if np.isnan(sketch.line["phase"]) else f" at {sketch.line['phase']:+z.0f} d"
        label = f"Typical {sketch.best_type}{age}, on the data's continuum"
        axes.plot(sketch.wavelength, sketch.typical, color=_MODEL, lw=1.4, alpha=0.9, label=label)
    low, high = np.nanquantile(flux, [0.005, 0.995])
    low, high = min(low, 0), min(np.nanmax(flux), 2 * abs(high))
    axes.set(xlim=covered[[0, -1]], ylim=(low, high + 0.45 * (high - low) + 1e-6), ylabel="Flux / median")
    axes.set_xlabel("Rest wavelength (Å)" if sketch.at_rest else "Observed wavelength (Å)")
    marked = {name: place for name, place in sketch.lines.items() if covered[0] < place < covered[-1]}
    for number, (name, place) in enumerate(marked.items()):
        title = "Lines at a usual velocity" if sketch.velocity else "Lines at rest"
        axes.axvline(place, ymax=0.9, color=COLOURS[0], lw=0.6, ls=":", label=None if number else title)
        style = {"rotation": 90, "ha": "right", "va": "top", "size": 8, "color": COLOURS[0]}
        axes.text(place, 0.9, name, transform=axes.get_xaxis_transform(), **style)
    axes.legend(loc="upper center", ncols=4, borderaxespad=0.2, columnspacing=1.2, handlelength=1.5)


def _redshifts(axes: Any, sketch: Sketch) -> None:
    for colour, (group, density) in zip(COLOURS, sketch.densities.items(), strict=False):
        axes.plot(sketch.redshifts, density, color=colour, lw=1.2, label=group[:20])
    total = sum(sketch.densities.values(), np.zeros(len(sketch.redshifts)))
    shown = np.concatenate([sketch.redshifts[total > 0.01 * total.max()], sketch.limits[np.isfinite(sketch.limits)]])
    if np.isfinite(sketch.limits).all():
        axes.axvspan(*sketch.limits, color=GREY, alpha=0.6, lw=0, label="Given")
    axes.set_xlim((max(shown.min() - 0.03, sketch.redshifts[0]), shown.max() + 0.05) if len(shown) else (0, 1))
    highest = max((density.max() for density in sketch.densities.values()), default=0)
    axes.set(ylim=(0, 1.05 * highest or 1), ylabel="Probability density")
    axes.set_xlabel("Redshift" + (" that remains" if sketch.at_rest else "") + ", from the spectrum alone")
    if sketch.densities:
        axes.legend(loc="upper right")
    else:
        axes.text(0.5, 0.5, "No supernova fits", transform=axes.transAxes, ha="center", color=_FAINT)


def _types(axes: Any, sketch: Sketch) -> None:
    names = sorted(sketch.probabilities, key=lambda name: -sketch.probabilities[name])[:_SHOWN_TYPES]
    values = [sketch.probabilities[name] for name in names]
    axes.bar_label(axes.barh(range(len(names)), values, color=COLOURS[0]), fmt="%.2f", padding=2, size=8)
    axes.set_yticks(range(len(names)), [name[:14] for name in names])
    axes.set(xlim=(0, 1.22), ylim=(len(names) - 0.4, -0.6), xticks=(0, 0.5, 1), xlabel="Probability")
