"""One typed spectrum, as a classification report would show it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.identify.grid import signal_to_noise
from dracula.identify.sketch import Sketch
from dracula.identify.words import in_words
from dracula.plots.drawing.style import COLOURS, GREY, new_figure, styled

_MODEL = "#D55E00"  # Vermilion.
_FLAG = "#B00020"  # Dark red.
_FAINT = "#555555"  # Grey, for small print.
_SHOWN_TYPES = 5
_WIDEST_SHOWN = 0.9  # A wider range of given redshifts is as good as none.
_SMOOTHED_BELOW = 15


@styled
def report(sketch: Sketch, figure: Figure | None = None) -> Figure:
    """The data under the model; and below, how well each redshift fits, and the probability of each type.

    A `figure` that this gave before is drawn over, which spares the time that its axes and their ticks take to make.
    """
    figure = figure or _empty_figure()
    for axes in figure.axes:
        for artist in filter(None, (*axes.lines, *axes.patches, *axes.texts, axes.get_legend())):
            artist.remove()
        axes.containers.clear()
    sentences = in_words(sketch.line)
    figure.texts[1].set_fontsize(min(11, 1050 / len(sentences[0])))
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
    if sketch.model is not None:
        axes.plot(sketch.wavelength, sketch.model, color=_MODEL, lw=1.1, alpha=0.9, label=sketch.model_name)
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
    """Where transients are likely; or for a galaxy or a quasar, the fit at every redshift."""
    highest, is_scan = (
        max((values.max() for _, values in sketch.curves.values()), default=0),
        sketch.quantity.endswith("χ²"),
    )
    is_narrow = np.ptp(sketch.limits) < _WIDEST_SHOWN
    shown = [sketch.limits if is_narrow else np.empty(0)]
    for colour, (name, (redshifts, values)) in zip(COLOURS, sketch.curves.items(), strict=False):
        axes.plot(redshifts, values, color=colour, lw=0.7 if is_scan else 1.2, label=name[:20])
        shown.append(redshifts[values > (0.3 if is_scan else 0.01) * highest])
    if is_narrow:
        axes.axvspan(*sketch.limits, color=GREY, alpha=0.6, lw=0, label="Given")
    span = np.concatenate(shown)
    limits = (max(span.min() - 0.03, -0.005), span.max() + 0.05) if len(span) else (0, 1)
    axes.set_xlim((-0.05, max(1.25 * limits[1], 1.5)) if is_scan else limits)
    axes.set(ylim=(0, 1.05 * highest if highest > 0 else 1), ylabel=sketch.quantity)
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.set_xlabel("Redshift" + (" that remains" if sketch.at_rest else "") + ", from the spectrum alone")
    if sketch.curves:
        axes.legend(loc="upper right")
    else:
        axes.text(0.5, 0.5, "No supernova fits", transform=axes.transAxes, ha="center", color=_FAINT)


def _types(axes: Any, sketch: Sketch) -> None:
    names = sorted(sketch.probabilities, key=lambda name: -sketch.probabilities[name])[:_SHOWN_TYPES]
    values = [sketch.probabilities[name] for name in names]
    axes.bar_label(axes.barh(range(len(names)), values, color=COLOURS[0]), fmt="%.2f", padding=2, size=8)
    axes.set_yticks(range(len(names)), [name.removeprefix("blue and ")[:14] for name in names])
    axes.set(xlim=(0, 1.22), ylim=(len(names) - 0.4, -0.6), xticks=(0, 0.5, 1), xlabel="Probability")
