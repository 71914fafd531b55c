"""One transient through time: its spectra in order, and its velocities."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.data.units import LIGHT_SPEED
from dracula.identify.sketch import Sketch
from dracula.plots.drawing.labels import name_curves, wrapped
from dracula.plots.drawing.style import COLOURS, MARKERS, new_figure, styled
from dracula.plots.drawing.typed import smoothed_if_noisy
from dracula.presets.transient_lines import LINES

_MOST_DRAWN = 25
_HIGHEST = 3.5
"""In units of a spectrum's usual flux. Narrow lines are cut off there."""


@styled
def sequence(line: dict[str, Any], sketches: list[Sketch]) -> Figure:
    """`line` is the object's in objects.csv, and the `sketches` are of its spectra."""
    # Two arms have the same sketch.
    sketches = list({one.flux.tobytes(): one for one in sketches}.values())
    stretch = 1 + float(np.nan_to_num(line["redshift"]))
    days, title = _days(line, sketches, stretch)
    order = np.argsort(days, kind="stable")
    shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_DRAWN).round().astype(int))]
    figure = new_figure(10, float(np.clip(2.2 + 0.45 * len(shown), 4, 11)))
    spectra, velocities = figure.subplots(1, 2, width_ratios=(2.1, 1))
    facts = [
        f"{line['name'][-60:]}: {line['type']}",
        (f"z = {stretch - 1:.4f}" if np.isfinite(line["redshift"]) else ""),
    ]
    facts += [f"maximum at MJD {line['t_max']:.1f} ± {line['t_max_error']:.1f}"] if np.isfinite(line["t_max"]) else []
    facts += [f"{len(shown)} of {len(order)} spectra are drawn"] if len(shown) < len(order) else []
    figure.suptitle(wrapped(", ".join(filter(None, facts)), 8.3, 11), size=11, weight="bold")
    ends, colours = [], [COLOURS[place % 2 * 5] for place in range(len(shown))]
    for place, number in enumerate(shown):
        one = sketches[number]
        flux = smoothed_if_noisy(one.flux - sum(host for host in (one.starlight, one.emission) if host is not None))
        flux = (flux / (np.nanmean(np.abs(flux)) or 1)).clip(-1, _HIGHEST) - place
        spectra.plot(one.wavelength / (1 if one.at_rest else stretch), flux, color=colours[place], lw=0.7)
        ends.append(np.median(flux[np.isfinite(flux)][-100:]))
    spectra.margins(0.01, 0.03)
    spectra.set(xlabel="Rest wavelength (Å)", ylabel="Relative flux without the host, plus a constant", yticks=[])
    names = [f"{days[number]:+z.1f} d" if np.isfinite(days[number]) else f"No. {number + 1}" for number in shown]
    name_curves(spectra, names, np.array(ends), colours, 8)
    _velocities(velocities, sketches, days, stretch)
    velocities.set(xlabel=title, ylabel="Velocity (1000 km/s)")
    return figure


def _days(line: dict[str, Any], sketches: list[Sketch], stretch: float) -> tuple[Array, str]:
    """When each spectrum was taken, in the rest frame; and what that counts from."""
    mjd, phase = (np.array([one.line[name] for one in sketches], float) for name in ("mjd", "phase"))
    if np.isfinite(line["t_max"]):
        return np.where(np.isnan(mjd), phase, (mjd - line["t_max"]) / stretch), "Days from maximum light"
    if np.isfinite(mjd).any():
        return (mjd - np.nanmin(mjd)) / stretch, "Days from the first spectrum"
    return phase, "Fitted phase (days)"


def _velocities(axes: Any, sketches: list[Sketch], days: Array, stretch: float) -> None:
    """Each was measured at its own spectrum's redshift, and is moved to the object's."""
    change = LIGHT_SPEED * np.log([1 if one.at_rest else stretch / one.stretch for one in sketches])
    of_own = LIGHT_SPEED * np.nan_to_num([one.line["redshift_error"] / one.stretch for one in sketches])
    for colour, marker, (key, line) in zip(COLOURS, 2 * MARKERS, LINES.items(), strict=False):
        values, errors = (np.array([one.line.get(name, np.nan) for one in sketches]) for name in (key, f"{key}_error"))
        if not line.is_width:
            values, errors = values + change, np.sqrt((errors**2 - of_own**2).clip(100**2))
        if np.isfinite(values + days).any():
            axes.errorbar(days, values / 1e3, errors / 1e3, fmt=marker, color=colour, ms=4, lw=0.8, label=line.name)
    if axes.containers:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0, columnspacing=0.8)
    else:
        axes.text(0.5, 0.5, "No dated velocity", transform=axes.transAxes, ha="center")
        axes.set(xticks=[], yticks=[])
