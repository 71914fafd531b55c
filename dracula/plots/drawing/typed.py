"""One typed spectrum, as a classification report would show it; and one transient's spectra through time."""

import textwrap
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.sky import DEEP_BANDS
from dracula.data.units import LIGHT_SPEED
from dracula.identify.grid import signal_to_noise
from dracula.identify.typed_plot import Curve, TypedPlot
from dracula.identify.words import in_words, measurements_in_words
from dracula.plots.drawing.labels import name_curves, name_lines, wrapped
from dracula.plots.drawing.style import COLOURS, GREY, MARKERS, new_figure, styled
from dracula.presets.transient_lines import VELOCITIES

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


_MOST_DRAWN = 25
_HIGHEST = 3.5
"""In units of a spectrum's usual flux. Narrow lines are cut off there."""


@styled
def report(typed_plot: TypedPlot, figure: Figure | None = None) -> Figure:
    """The data under the best match, and under the runner-up; then each redshift's fit, the matches, and the types.

    A `figure` that this gave before is drawn over, which spares the time that its axes and their ticks take to make.
    """
    figure = figure or _empty_figure()
    for axes in figure.axes:
        for artist in filter(None, (*axes.lines, *axes.patches, *axes.texts, axes.get_legend())):
            artist.remove()
        axes.containers.clear()
    main, at_rest, second, redshifts, types = figure.axes
    (answer, *doubts), (title, head, doubt, facts, matches) = in_words(typed_plot.line), figure.texts
    title.set_text(PurePath(typed_plot.title).name[-100:])
    head.set(text=answer, fontsize=min(11, 1050 / len(answer)))
    doubt.set(text="".join(doubts), color=_FLAG if typed_plot.line["flag"] else "black")
    doubt.set_fontsize(min(9, 1150 / (len(doubt.get_text()) + 1)))
    said = "; ".join(one.replace(" ", "\N{NO-BREAK SPACE}") for one in measurements_in_words(typed_plot))
    facts.set_text(textwrap.fill(said, _LETTERS_IN_A_LINE, max_lines=2).replace("\N{NO-BREAK SPACE}", " "))
    matches.set_text(
        "\n".join(["Most like, and how closely:", *(one[:48] for one in typed_plot.matches)])
        if typed_plot.matches
        else ""
    )

    bottom, lower = (0.45, second) if typed_plot.runner_up else (0.27, main)
    _place(redshifts, _LEFT, 0.06, 0.31 if typed_plot.matches else 0.6, 0.14)
    for axes in (main, at_rest):
        _place(axes, _LEFT, bottom, _WIDTH, 0.815 - bottom)
    second.set_visible(bool(typed_plot.runner_up))
    main.tick_params(labelbottom=not typed_plot.runner_up)
    main.set_xlabel("")
    lower.set_xlabel("Rest wavelength (Å)" if typed_plot.at_rest else "Observed wavelength (Å)")
    _spectrum(main, typed_plot)
    at_rest.set_visible(bool(abs(typed_plot.one_plus_z - 1) > 0.002) and not typed_plot.at_rest)
    at_rest.set_xlim(np.array(main.get_xlim()) / np.nan_to_num(typed_plot.one_plus_z, nan=1))
    if typed_plot.runner_up:
        _runner_up(second, typed_plot, typed_plot.runner_up)
    _redshifts(redshifts, typed_plot)
    _types(types, typed_plot)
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


def _frame(axes: Any, typed_plot: TypedPlot, headroom: float, *, from_zero: bool) -> None:
    """Room for the transient itself: its host's narrow lines may run off the top."""
    flux = smoothed_if_noisy(typed_plot.flux - (0 if typed_plot.emission is None else typed_plot.emission))
    low, high = np.nanquantile(flux, [0.005, 0.995])
    is_transients = bool(typed_plot.matches)
    high = min(
        np.nanmax(flux), (1.15 if is_transients and np.isnan(typed_plot.line["narrow_width"]) else 2) * abs(high)
    )
    low = min(low, 0) if from_zero else low - 0.05 * (high - low)
    axes.set(xlim=typed_plot.wavelength[np.isfinite(flux)][[0, -1]], ylim=(low, high + headroom * (high - low) + 1e-6))
    axes.locator_params("y", nbins=6 if from_zero else 3, prune="upper")


def _spectrum(axes: Any, typed_plot: TypedPlot) -> None:
    if (flux := smoothed_if_noisy(typed_plot.flux)) is not typed_plot.flux:
        axes.plot(typed_plot.wavelength, typed_plot.flux, color=GREY, lw=0.6)
    axes.plot(
        typed_plot.wavelength,
        flux,
        color="black",
        lw=0.9,
        label="Data" + (", smoothed" if flux is not typed_plot.flux else ""),
    )
    for model in typed_plot.models[:1]:
        axes.plot(typed_plot.wavelength, model.flux, color=_MODEL, lw=1.1, alpha=0.9, label=model.name)
    if typed_plot.starlight is not None:
        axes.plot(typed_plot.wavelength, typed_plot.starlight + 0 * flux, color=_HOST, lw=0.9, label="Host")
    _frame(axes, typed_plot, 0.5, from_zero=True)
    axes.set_ylabel("Relative flux")
    low, high = axes.get_xlim()
    bands = [band for band in DEEP_BANDS if band[1] > low and band[0] < high and not typed_plot.at_rest]
    for number, band in enumerate(bands):
        axes.axvspan(*band, color=_TELLURIC, lw=0, zorder=0, label=None if number else "Telluric")
    _mark_lines(axes, typed_plot)
    _mark_host_lines(axes, typed_plot.line)
    axes.legend(loc="upper center", ncols=5, mode="expand", **_OPAQUE_LEGEND).set_zorder(_UNDER_THE_FRAME)


def _mark_lines(axes: Any, typed_plot: TypedPlot) -> None:
    """Those that were measured, where they were; and the type's others, at a usual velocity."""
    low, high = axes.get_xlim()
    measured = {words.partition(":")[0].removesuffix(" FWHM"): ends for words, ends in typed_plot.measured.items()}
    centres = {name: (start + end) / 2 for name, (start, end) in measured.items()}
    expected = {
        name: place
        for name, place in typed_plot.lines.items()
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


def _mark_host_lines(axes: Any, line: dict[str, Any]) -> None:
    """Those that its `host_redshift` rests on."""
    names = filter(None, line["host_lines"].split("; "))
    places = {name: VACUUM_WAVELENGTH[name] * (1 + line["host_redshift"]) for name in names}
    for number, place in enumerate(places.values()):
        axes.axvline(place, ymax=0.05, color=_HOST, lw=1.2, label=None if number else "Host's lines")
    if ions := {name.rstrip("0123456789 "): place for name, place in places.items()}:
        name_lines(axes, ions, 0.18, dict.fromkeys(ions, _HOST))


def _runner_up(axes: Any, typed_plot: TypedPlot, curve: Curve) -> None:
    axes.plot(typed_plot.wavelength, smoothed_if_noisy(typed_plot.flux), color="black", lw=0.7)
    axes.plot(typed_plot.wavelength, curve.flux, color=_RUNNER_UP, lw=1, alpha=0.9, label=f"Or: {curve.name}")
    _frame(axes, typed_plot, 0.3, from_zero=False)
    axes.set_ylabel("Relative flux")
    axes.legend(loc="upper right", **_OPAQUE_LEGEND).set_zorder(_UNDER_THE_FRAME)


def _redshifts(axes: Any, typed_plot: TypedPlot) -> None:
    """Where transients are likely; or for a galaxy or a quasar, the fit at every redshift."""
    highest, is_scan = (
        max((values.max() for _, values in typed_plot.curves.values()), default=0),
        typed_plot.quantity.endswith("χ²"),
    )
    is_narrow = np.ptp(typed_plot.limits) < _WIDEST_SHOWN
    shown = [typed_plot.limits if is_narrow else np.empty(0)]
    for colour, (name, (redshifts, values)) in zip(COLOURS, typed_plot.curves.items(), strict=False):
        axes.plot(redshifts, values, color=colour, lw=0.7 if is_scan else 1.2, label=name[:20])
        shown.append(redshifts[values > (0.3 if is_scan else 0.01) * highest])
    if is_narrow:
        axes.axvspan(*typed_plot.limits, color=GREY, alpha=0.6, lw=0, label="Given")
    span = np.concatenate(shown)
    limits = (max(span.min() - 0.03, -0.005), span.max() + 0.06 + 0.4 * np.ptp(span)) if len(span) else (0, 1)
    axes.set_xlim((-0.05, max(1.25 * limits[1], 1.5)) if is_scan else limits)
    axes.set(ylim=(0, 1.05 * highest if highest > 0 else 1), ylabel=typed_plot.quantity)
    axes.locator_params(nbins=4, prune="lower")
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.set_xlabel("Redshift" + (" that remains" if typed_plot.at_rest else "") + ", from the spectrum alone")
    if typed_plot.curves:
        axes.legend(loc="upper right", fontsize=8, handlelength=1, labelspacing=0.2)
    else:
        axes.text(0.5, 0.5, "No supernova fits", transform=axes.transAxes, ha="center", color=_FAINT)


def _types(axes: Any, typed_plot: TypedPlot) -> None:
    names = sorted(typed_plot.probabilities, key=lambda name: -typed_plot.probabilities[name])[:_SHOWN_TYPES]
    values = [typed_plot.probabilities[name] for name in names]
    axes.bar_label(axes.barh(range(len(names)), values, color=COLOURS[0]), fmt="%.2f", padding=2, size=8)
    axes.set_yticks(range(len(names)), [name.removeprefix("blue and ")[:12] for name in names], size=8.5)
    axes.tick_params(left=False)  # Beside a short bar, a tick would read as a minus sign.
    axes.set(xlim=(0, 1.35), ylim=(len(names) - 0.4, -0.6), xticks=(0, 0.5, 1), xlabel="Probability")


@styled
def sequence(line: dict[str, Any], typed_plots: list[TypedPlot]) -> Figure:
    """`line` is the object's in objects.csv, and the `typed_plots` are of its spectra."""
    # Two arms have the same plot.
    typed_plots = list({one.flux.tobytes(): one for one in typed_plots}.values())
    one_plus_z = 1 + float(np.nan_to_num(line["redshift"]))
    days, title = _days(line, typed_plots, one_plus_z)
    order = np.argsort(days, kind="stable")
    shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_DRAWN).round().astype(int))]
    figure = new_figure(10, float(np.clip(2.2 + 0.45 * len(shown), 4, 11)))
    spectra, velocities = figure.subplots(1, 2, width_ratios=(2.1, 1))
    facts = [
        f"{line['name'][-60:]}: {line['type']}",
        (f"z = {one_plus_z - 1:.4f}" if np.isfinite(line["redshift"]) else ""),
    ]
    facts += [f"maximum at MJD {line['t_max']:.1f} ± {line['t_max_error']:.1f}"] if np.isfinite(line["t_max"]) else []
    facts += [f"{len(shown)} of {len(order)} spectra are drawn"] if len(shown) < len(order) else []
    figure.suptitle(wrapped(", ".join(filter(None, facts)), 8.3, 11), size=11, weight="bold")
    ends, colours = [], [COLOURS[place % 2 * 5] for place in range(len(shown))]
    for place, number in enumerate(shown):
        one = typed_plots[number]
        flux = smoothed_if_noisy(one.flux - sum(host for host in (one.starlight, one.emission) if host is not None))
        flux = (flux / (np.nanmean(np.abs(flux)) or 1)).clip(-1, _HIGHEST) - place
        spectra.plot(one.wavelength / (1 if one.at_rest else one_plus_z), flux, color=colours[place], lw=0.7)
        ends.append(np.median(flux[np.isfinite(flux)][-100:]))
    spectra.margins(0.01, 0.03)
    spectra.set(xlabel="Rest wavelength (Å)", ylabel="Relative flux without the host, plus a constant", yticks=[])
    names = [f"{days[number]:+z.1f} d" if np.isfinite(days[number]) else f"No. {number + 1}" for number in shown]
    name_curves(spectra, names, np.array(ends), colours, 8)
    _velocities(velocities, typed_plots, days, one_plus_z)
    velocities.set(xlabel=title, ylabel="Velocity (1000 km/s)")
    return figure


def _days(line: dict[str, Any], typed_plots: list[TypedPlot], one_plus_z: float) -> tuple[Array, str]:
    """When each spectrum was taken, in the rest frame; and what that counts from."""
    mjd, phase = (np.array([one.line[name] for one in typed_plots], float) for name in ("mjd", "phase"))
    if np.isfinite(line["t_max"]):
        return np.where(np.isnan(mjd), phase, (mjd - line["t_max"]) / one_plus_z), "Days from maximum light"
    if np.isfinite(mjd).any():
        return (mjd - np.nanmin(mjd)) / one_plus_z, "Days from the first spectrum"
    return phase, "Fitted phase (days)"


def _velocities(axes: Any, typed_plots: list[TypedPlot], days: Array, one_plus_z: float) -> None:
    """Each was measured at its own spectrum's redshift, and is moved to the object's."""
    change = LIGHT_SPEED * np.log([1 if one.at_rest else one_plus_z / one.one_plus_z for one in typed_plots])
    of_own = LIGHT_SPEED * np.nan_to_num([one.line["redshift_error"] / one.one_plus_z for one in typed_plots])
    for colour, marker, (key, line) in zip(COLOURS, 2 * MARKERS, VELOCITIES.items(), strict=False):
        values, errors = (
            np.array([one.line.get(name, np.nan) for one in typed_plots]) for name in (key, f"{key}_error")
        )
        if line.moves_with_redshift:
            values, errors = values + change, np.sqrt((errors**2 - of_own**2).clip(100**2))
        if np.isfinite(values + days).any():
            axes.errorbar(days, values / 1e3, errors / 1e3, fmt=marker, color=colour, ms=4, lw=0.8, label=line.name)
    if axes.containers:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0, columnspacing=0.8)
    else:
        axes.text(0.5, 0.5, "No dated velocity", transform=axes.transAxes, ha="center")
        axes.set(xticks=[], yticks=[])
