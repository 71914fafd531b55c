"""One typed spectrum, as a classification report would show it."""

import textwrap
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.data.sky import DEEP_BANDS
from dracula.identify.grid import signal_to_noise
from dracula.identify.sketch import Curve, Sketch
from dracula.identify.words import in_words, measurements_in_words
from dracula.plots.drawing.labels import name_lines
from dracula.plots.drawing.style import COLOURS, GREY, new_figure, styled

_MODEL = "#D55E00"  # Vermilion.
_RUNNER_UP = "#AA4499"  # Purple.
_HOST = "#009E73"  # Green.
_FLAG = "#B00020"  # Dark red.
_FAINT = "#555555"  # Grey, for small print.
_TELLURIC = "#EBEBEB"
_SHOWN_TYPES = 5
_WIDEST_SHOWN = 0.9  # A wider range of given redshifts is as good as none.
_SMOOTHED_BELOW = 15
_LETTERS_IN_A_LINE = 135
_SAME_LINE = 0.025
"""In ln λ. A line that was measured this near takes the place of one that is only expected."""
_LEFT, _WIDTH = 0.08, 0.89
# Narrow lines that run off the top pass under the legend.
_OPAQUE_LEGEND: Any = {"frameon": True, "framealpha": 1, "edgecolor": "none", "fancybox": False, "borderaxespad": 0}
_OPAQUE_LEGEND |= {"handlelength": 1.3, "fontsize": 8.5}
_UNDER_THE_FRAME = 2.4


@styled
def report(sketch: Sketch, figure: Figure | None = None) -> Figure:
    """The data under the best match, and under the runner-up; then each redshift's fit, the matches, and the types.

    A `figure` that this gave before is drawn over, which spares the time that its axes and their ticks take to make.
    """
    figure = figure or _empty_figure()
    for axes in figure.axes:
        for artist in filter(None, (*axes.lines, *axes.patches, *axes.texts, axes.get_legend())):
            artist.remove()
        axes.containers.clear()
    main, at_rest, second, redshifts, types = figure.axes
    (answer, *doubts), (title, head, doubt, facts, matches) = in_words(sketch.line), figure.texts
    title.set_text(PurePath(sketch.title).name[-100:])
    head.set(text=answer, fontsize=min(11, 1050 / len(answer)))
    doubt.set(text="".join(doubts), color=_FLAG if sketch.line["flag"] else "black")
    doubt.set_fontsize(min(9, 1150 / (len(doubt.get_text()) + 1)))
    said = "; ".join(one.replace(" ", "\N{NO-BREAK SPACE}") for one in measurements_in_words(sketch))
    facts.set_text(textwrap.fill(said, _LETTERS_IN_A_LINE, max_lines=2).replace("\N{NO-BREAK SPACE}", " "))
    matches.set_text(
        "\n".join(["Most like, and how closely:", *(one[:48] for one in sketch.matches)]) if sketch.matches else ""
    )

    bottom, lower = (0.45, second) if sketch.runner_up else (0.27, main)
    _place(redshifts, _LEFT, 0.06, 0.31 if sketch.matches else 0.6, 0.14)
    for axes in (main, at_rest):
        _place(axes, _LEFT, bottom, _WIDTH, 0.815 - bottom)
    second.set_visible(bool(sketch.runner_up))
    main.tick_params(labelbottom=not sketch.runner_up)
    main.set_xlabel("")
    lower.set_xlabel("Rest wavelength (Å)" if sketch.at_rest else "Observed wavelength (Å)")
    _spectrum(main, sketch)
    at_rest.set_visible(bool(abs(sketch.stretch - 1) > 0.002) and not sketch.at_rest)
    at_rest.set_xlim(np.array(main.get_xlim()) / np.nan_to_num(sketch.stretch, nan=1))
    if sketch.runner_up:
        _runner_up(second, sketch, sketch.runner_up)
    _redshifts(redshifts, sketch)
    _types(types, sketch)
    return figure


def _place(axes: Any, left: float, bottom: float, width: float, height: float) -> None:
    axes.set_position((left, bottom, width, height))
    axes.xaxis.set_label_coords(0.5, 1 + 0.028 / height if axes.xaxis.get_label_position() == "top" else -0.03 / height)
    axes.yaxis.set_label_coords(-0.05 / width, 0.5)


def _empty_figure() -> Figure:
    """Laid out by hand, labels too: matplotlib would measure every tick several times to place them."""
    figure = new_figure(9, 8, layout=None)
    figure.text(_LEFT, 0.976, "", color=_FAINT)
    figure.text(_LEFT, 0.949, "", size=11, weight="bold")
    figure.text(_LEFT, 0.926, "")
    figure.text(_LEFT, 0.916, "", size=8.5, va="top")
    figure.text(0.405, 0.2, "", size=8.5, va="top", linespacing=1.5)
    _, at_rest, second, _, types = every = [figure.add_axes((0, 0, 1, 1), label=str(number)) for number in range(5)]
    at_rest.set(frame_on=False, xlabel="Rest wavelength (Å)")
    at_rest.yaxis.set_visible(False)
    at_rest.xaxis.set(ticks_position="top", label_position="top")
    at_rest.tick_params(direction="out", length=2.5, pad=1)
    _place(second, _LEFT, 0.27, _WIDTH, 0.17)
    _place(types, 0.83, 0.06, 0.14, 0.14)
    for axes in every:
        axes.set_title("", y=1)
        axes.ticklabel_format(useOffset=False)
    return figure


def smoothed_if_noisy(flux: Array) -> Array:
    """The same array, if it is not."""
    if signal_to_noise(flux[None])[0] >= _SMOOTHED_BELOW:
        return flux
    known, kernel = np.isfinite(flux), np.hanning(11)
    totals, counts = (np.convolve(values, kernel, "same") for values in (np.nan_to_num(flux), known))
    return np.where(known, totals / np.maximum(counts, 1e-9), np.nan)


def _frame(axes: Any, sketch: Sketch, headroom: float, *, from_zero: bool) -> None:
    """Room for the transient itself: its host's narrow lines may run off the top."""
    flux = smoothed_if_noisy(sketch.flux - (0 if sketch.emission is None else sketch.emission))
    low, high = np.nanquantile(flux, [0.005, 0.995])
    is_transients = bool(sketch.matches)
    high = min(np.nanmax(flux), (1.15 if is_transients and np.isnan(sketch.line["narrow_width"]) else 2) * abs(high))
    low = min(low, 0) if from_zero else low - 0.05 * (high - low)
    axes.set(xlim=sketch.wavelength[np.isfinite(flux)][[0, -1]], ylim=(low, high + headroom * (high - low) + 1e-6))
    axes.locator_params("y", nbins=6 if from_zero else 3, prune="upper")


def _spectrum(axes: Any, sketch: Sketch) -> None:
    if (flux := smoothed_if_noisy(sketch.flux)) is not sketch.flux:
        axes.plot(sketch.wavelength, sketch.flux, color=GREY, lw=0.6)
    axes.plot(
        sketch.wavelength, flux, color="black", lw=0.9, label="Data" + (", smoothed" if flux is not sketch.flux else "")
    )
    for model in sketch.models[:1]:
        axes.plot(sketch.wavelength, model.flux, color=_MODEL, lw=1.1, alpha=0.9, label=model.name)
    if sketch.starlight is not None:
        axes.plot(sketch.wavelength, sketch.starlight + 0 * flux, color=_HOST, lw=0.9, label="Host")
    _frame(axes, sketch, 0.5, from_zero=True)
    axes.set_ylabel("Relative flux")
    low, high = axes.get_xlim()
    bands = [band for band in DEEP_BANDS if band[1] > low and band[0] < high and not sketch.at_rest]
    for number, band in enumerate(bands):
        axes.axvspan(*band, color=_TELLURIC, lw=0, zorder=0, label=None if number else "Telluric")
    _mark_lines(axes, sketch)
    axes.legend(loc="upper center", ncols=4, mode="expand", **_OPAQUE_LEGEND).set_zorder(_UNDER_THE_FRAME)


def _mark_lines(axes: Any, sketch: Sketch) -> None:
    """Those that were measured, where they were; and the type's others, at a usual velocity."""
    low, high = axes.get_xlim()
    measured = {words.partition(":")[0].removesuffix(" FWHM"): ends for words, ends in sketch.measured.items()}
    centres = {name: (start + end) / 2 for name, (start, end) in measured.items()}
    expected = {
        name: place
        for name, place in sketch.lines.items()
        if low < place < high
        and not any(one.startswith(name) for one in centres)
        and all(abs(np.log(place / one)) > _SAME_LINE for one in centres.values())
    }
    for place in expected.values():
        axes.axvline(place, ymax=0.9, color=_FAINT, lw=0.5, ls=":")
    for place in {end for ends in measured.values() for end in ends}:
        axes.axvline(place, ymax=0.9, color=COLOURS[0], lw=0.8)
    names = {f"{name}, measured": place for name, place in centres.items()}
    name_lines(axes, expected | names, 0.9, dict.fromkeys(expected, _FAINT) | dict.fromkeys(names, COLOURS[0]))


def _runner_up(axes: Any, sketch: Sketch, curve: Curve) -> None:
    axes.plot(sketch.wavelength, smoothed_if_noisy(sketch.flux), color="black", lw=0.7)
    axes.plot(sketch.wavelength, curve.flux, color=_RUNNER_UP, lw=1, alpha=0.9, label=f"Or: {curve.name}")
    _frame(axes, sketch, 0.3, from_zero=False)
    axes.set_ylabel("Relative flux")
    axes.legend(loc="upper right", **_OPAQUE_LEGEND).set_zorder(_UNDER_THE_FRAME)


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
    limits = (max(span.min() - 0.03, -0.005), span.max() + 0.06 + 0.4 * np.ptp(span)) if len(span) else (0, 1)
    axes.set_xlim((-0.05, max(1.25 * limits[1], 1.5)) if is_scan else limits)
    axes.set(ylim=(0, 1.05 * highest if highest > 0 else 1), ylabel=sketch.quantity)
    axes.locator_params(nbins=4, prune="lower")
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.set_xlabel("Redshift" + (" that remains" if sketch.at_rest else "") + ", from the spectrum alone")
    if sketch.curves:
        axes.legend(loc="upper right", fontsize=8, handlelength=1, labelspacing=0.2)
    else:
        axes.text(0.5, 0.5, "No supernova fits", transform=axes.transAxes, ha="center", color=_FAINT)


def _types(axes: Any, sketch: Sketch) -> None:
    names = sorted(sketch.probabilities, key=lambda name: -sketch.probabilities[name])[:_SHOWN_TYPES]
    values = [sketch.probabilities[name] for name in names]
    axes.bar_label(axes.barh(range(len(names)), values, color=COLOURS[0]), fmt="%.2f", padding=2, size=8)
    axes.set_yticks(range(len(names)), [name.removeprefix("blue and ")[:12] for name in names], size=8.5)
    axes.tick_params(left=False)  # Beside a short bar, a tick would read as a minus sign.
    axes.set(xlim=(0, 1.35), ylim=(len(names) - 0.4, -0.6), xticks=(0, 0.5, 1), xlabel="Probability")
