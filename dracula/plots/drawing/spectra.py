"""Spectra: cluster means, eigenspectra, reconstructions and single files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import Bbox, TransformedBbox

from dracula.core.arrays import Array
from dracula.plots.drawing.labels import rows_for, width_of, wrapped
from dracula.plots.drawing.style import (
    COLOURS,
    MOST_NAMED,
    PlotGroup,
    footnote,
    legend_above,
    new_figure,
    spectral_axis,
    styled,
)
from dracula.prepare.composites import FEWEST_SPECTRA, Stack

_DASHES = (4, 1.5)
_EXTREME = 3
_LONGEST_LINEAR = 3.5
"""The ratio of an axis's ends beyond which it is logarithmic."""
_FEWEST_TO_COMPARE = 5
_BAND = (0.5, 96)
"""The percentiles of a stacked mean that are sure to be shown. Narrow lines may be cut off above a little more."""
_ROOM_ABOVE = 0.3
"""As a share of the usual height of such a mean."""
_INCHES_FOR_A_NAME = 0.24


@dataclass
class Frame:
    """What spectra are drawn against."""

    x: Array
    x_label: str
    y_label: str = "Flux / median"
    lines: dict[str, float] = field(default_factory=dict)
    """Names and wavelengths to mark."""
    flux_name: str = "Input"
    """What a legend calls the spectra themselves."""
    lines_note: str = ""
    limits: tuple[float, float] | None = None
    """Of the axis. Unset: all of `x`."""

    def narrowed_to(self, flux: Array) -> "Frame":
        """Without the ends that too few of some spectra (spectra, wavelengths) reach for a composite."""
        counts = np.isfinite(flux).sum(axis=0)
        covered = self.x[counts >= min(FEWEST_SPECTRA, counts.max())]
        return replace(self, limits=(covered[0], covered[-1])) if len(covered) > 1 else self

    def dress(self, axes: Any, *, name_lines: bool = False) -> None:
        """Set the range and mark the lines. A name that would touch another is raised."""
        low, high = self.limits or (self.x[0], self.x[-1])
        # A quasar's range is so long that its ultraviolet lines would lie on top of each other.
        spaced: Any = np.log if self.lines and high > _LONGEST_LINEAR * low else np.asarray
        if spaced is np.log:
            axes.set_xscale("log")
            axes.xaxis.set(
                major_locator=LogLocator(subs=(1, 1.5, 2, 3, 4, 6)),
                major_formatter="{x:.0f}",
                minor_locator=NullLocator(),
            )
        axes.set_xlim(low, high)
        visible = {name: place for name, place in self.lines.items() if low < place < high}
        for place in visible.values():
            axes.axvline(place, color="#CCCCCC", lw=0.8, zorder=0)
        if name_lines and visible:
            top = axes.secondary_xaxis("top")
            names = sorted(visible, key=visible.__getitem__)
            places = np.array([visible[name] for name in names])
            inches = axes.get_position().width * axes.get_figure(root=True).get_figwidth()
            shares = (spaced(places) - spaced(low)) / (spaced(high) - spaced(low))
            rows = rows_for(shares, np.array([width_of(f"{name}n", 8) for name in names]) / inches)
            top.set_xticks(places, [name + "\n" * row for name, row in zip(names, rows, strict=True)], fontsize=8)
            top.xaxis.set_minor_locator(NullLocator())


def usual_span(curves: Sequence[Array]) -> float:
    """From the lowest to the highest value of a typical one of some curves, but for its narrow lines."""
    spans = [np.ptp(np.nanpercentile(curve, [1, 99])) for curve in curves if np.isfinite(curve).any()]
    return float(np.median(spans)) or 1.0 if spans else 1.0


def without_extremes(flux: Array) -> tuple[Array, Array]:
    """The rows, cut off where they lie far beyond the range that nine in ten keep within; and which were cut."""
    lows, highs = np.fmin.reduce(flux, axis=1), np.fmax.reduce(flux, axis=1)
    if np.isfinite(lows).sum() < _FEWEST_TO_COMPARE:
        return flux, np.zeros(len(flux), bool)
    low, high = np.nanquantile(lows, 0.1, method="higher"), np.nanquantile(highs, 0.9, method="lower")
    low, high = low - _EXTREME * (high - low), high + _EXTREME * (high - low)
    return (flux.clip(low, high), (lows < low) | (highs > high)) if high > low else (flux, np.zeros(len(flux), bool))


def limit_to(axes: Any, curves: Array) -> None:
    """Show the curves whole, unless a few narrow peaks would flatten the rest of them."""
    if np.isfinite(curves).any():
        lowest, low, high, highest = np.nanpercentile(curves, [0, 2, 98, 100])
        if highest - lowest > 2 * _EXTREME * (high - low) > 0:
            axes.set_ylim(max(lowest, 2 * low - high), min(highest, high + _EXTREME * (high - low)))


@styled
def cluster_spectra(
    frame: Frame, stack: Stack, clusters: list[PlotGroup], known: list[PlotGroup], *, note: str = ""
) -> Figure:
    """The clusters' means, one under another, then each with its 1σ spread. Known labels' means are dashed."""
    clusters, known = [one for one in clusters if one.is_group], [one for one in known if one.is_group]
    if len(clusters) > MOST_NAMED:
        note = f"The {MOST_NAMED} largest of {len(clusters)} clusters. {note}"
    clusters = clusters[:MOST_NAMED]
    n_rows, top_height = -(-len(clusters) // 2), 1.2 + 0.8 * max(len(clusters), len(known), 3)
    figure = new_figure(10, 0.6 + top_height + 2.3 * n_rows)
    grid = figure.add_gridspec(1 + n_rows, 2, height_ratios=[top_height / 2.3] + [1] * n_rows)

    def mean_of(members: Array) -> tuple[Array, Array]:
        composite = stack.composite(members)
        return composite.flux, composite.spread

    frame = frame.narrowed_to(stack.flux)
    means, known_means = ([mean_of(one.members) for one in some] for some in (clusters, known))
    label_means = {one.name: mean for one, (mean, _) in zip(known, known_means, strict=True)}
    usual, is_cut = usual_span([mean for mean, _ in means + known_means]), False
    for column, (title, series, curves) in enumerate((("Clusters", clusters, means), ("Labels", known, known_means))):
        if series or not column:
            top = figure.add_subplot(grid[0, column] if known else grid[0, :])
            is_cut |= _stack(top, frame, series, [mean for mean, _ in curves], usual=usual, inches=top_height - 0.9)
            top.set(title=title if known else "", ylabel="" if column else f"{frame.y_label}, with offsets")
    for index, (one, (mean, spread)) in enumerate(zip(clusters, means, strict=True)):
        axes = figure.add_subplot(grid[1 + index // 2, index % 2])
        axes.fill_between(frame.x, mean - spread, mean + spread, color=one.colour, alpha=0.25, lw=0)
        lines, names = axes.plot(frame.x, mean, color=one.colour, lw=1.8), [f"{one.title}, ±1σ"]
        if commonest := usual_label(one, known, stack.shares):
            label = commonest[0]
            lines += axes.plot(frame.x, label_means[label.name], color="black", lw=1, dashes=_DASHES)
            names.append(f"{label.name[:22]}, its commonest label")
        legend_above(axes, lines, names, ncols=2, fontsize=8.5)
        frame.dress(axes)
        limit_to(axes, np.array([mean - spread, mean + spread]))
        axes.set(xlabel=frame.x_label if index >= len(clusters) - 2 else "", ylabel="" if index % 2 else frame.y_label)
    footnote(figure, note + (" Tall lines are cut off." if is_cut else ""))
    return figure


def usual_label(cluster: PlotGroup, known: list[PlotGroup], weights: Array) -> tuple[PlotGroup, float] | None:
    """The commonest label in a cluster, and its share of the cluster's labels.

    None if the cluster has under half the usual share of labelled members: it is then mostly of a kind with no label.
    """
    labels = [one for one in known if one.is_group]
    shares = np.array([weights[cluster.members & one.members].sum() for one in labels])
    usually_labelled = sum(weights[one.members].sum() for one in labels) / weights.sum()
    if shares.sum() <= 0.5 * usually_labelled * weights[cluster.members].sum():
        return None
    return labels[shares.argmax()], float(shares.max() / shares.sum())


def _stack(
    axes: Any, frame: Frame, series: list[PlotGroup], means: list[Array], *, usual: float, inches: float
) -> bool:
    """Each mean in a band of its own, under its name. True if a line was cut off.

    `usual` is a mean's `usual_span`, and `inches` the height of the panel.
    """
    frame.dress(axes, name_lines=True)
    curves, heights = [], []
    for mean in means:
        low, high = np.nanpercentile(mean, _BAND) if np.isfinite(mean).any() else (0, 0)
        # One wild mean is squeezed, so that it does not flatten the others.
        unit = max(usual, (high - low) / 2)
        curves.append((mean - low) / unit)
        heights.append(max(np.nan_to_num(min(np.fmax.reduce(curves[-1]), (high - low) / unit + _ROOM_ABOVE)), 0.3))
    for_a_name = _INCHES_FOR_A_NAME * sum(heights) / (inches - _INCHES_FOR_A_NAME * len(means))
    top = 0.0
    for one, curve, height in zip(series, curves, heights, strict=True):
        place = {"va": "center", "transform": axes.get_yaxis_transform()}
        axes.text(0.015, top - for_a_name / 2, one.title, color=one.colour, size=9, **place)
        top -= for_a_name + height
        draw_within(axes, frame.x, curve + top, (top - 0.06, top + height + 0.02), color=one.colour, lw=1.1)
        top -= 0.06
    axes.set(xlabel=frame.x_label, yticks=[], ylim=(min(top, -1), 0.03))
    return any(np.fmax.reduce(curve) > 1.02 * height for curve, height in zip(curves, heights, strict=True))


def draw_within(axes: Any, x: Array, curve: Array, band: tuple[float, float], **style: Any) -> Any:
    """A curve that is cut off where it leaves a band, so that it does not run through its neighbours in a stack."""
    (line,) = axes.plot(x, curve, **style)
    line.set_clip_box(TransformedBbox(Bbox([(0, band[0]), (1, band[1])]), axes.get_yaxis_transform()))
    return line


@styled
def every_spectrum(frame: Frame, stack: Stack, cluster: PlotGroup, note: str = "") -> Figure:
    """Each spectrum of one cluster, under their mean."""
    figure = new_figure(10, 5.5)
    axes, members = figure.add_subplot(), stack.flux[cluster.members]
    curves = np.stack(np.broadcast_arrays(frame.x, members), axis=2)
    alpha = float(np.clip(4 / np.sqrt(len(members)), 0.04, 0.7))
    axes.add_collection(
        LineCollection(list(curves), colors=cluster.colour, linewidths=0.5, alpha=alpha, rasterized=len(members) > 300)
    )
    axes.plot(frame.x, stack.composite(cluster.members).flux, color="black", lw=1.6)
    frame.dress(axes, name_lines=True)
    limit_to(axes, members)
    axes.set(title=cluster.title, xlabel=frame.x_label, ylabel=frame.y_label)
    footnote(figure, note)
    return figure


@styled
def eigenspectra(wavelength: Array | None, mean: Array, components: Array, explained: Array) -> Figure:
    """The mean row and the first components, beside the variance that each explains."""
    x, x_label = spectral_axis(wavelength, len(mean))
    shown = min(len(components), 8)
    figure = new_figure(10, 1.05 * shown + 2)
    left, right = figure.subfigures(1, 2, width_ratios=[2.2, 1], squeeze=False)[0]
    grid = left.subplots(shown + 1, 1, sharex=True)
    for index, (axes, curve) in enumerate(zip(grid, [mean, *components], strict=False)):
        axes.plot(x, curve, color=COLOURS[0] if index else "black", lw=1.1)
        axes.set(ylabel=f"{index} ({explained[index - 1]:.1%})" if index else "Mean", xlim=(x[0], x[-1]))
        axes.tick_params(labelsize=8)
        axes.locator_params("y", nbins=3)
        limit_to(axes, curve)
    grid[-1].set_xlabel(x_label)
    left.suptitle("Eigenspectra")
    axes, numbers = right.add_subplot(), np.arange(1, len(explained) + 1)
    axes.bar(numbers, 100 * explained, color=COLOURS[0], label="Each")
    axes.plot(numbers, 100 * np.cumsum(explained), "o-", color=COLOURS[1], label="Cumulative")
    axes.set(xlabel="Component", ylabel="Explained variance (%)", ylim=(0, 102))
    axes.xaxis.get_major_locator().set_params(integer=True)
    legend_above(axes, ncols=2)
    return figure


@styled
def reconstructions(frame: Frame, titles: Sequence[str], flux: Array, models: dict[str, Array]) -> Figure:
    """Each spectrum under what each named model makes of it."""
    n_columns = min(len(titles), 2)
    n_rows = -(-len(titles) // 2)
    figure = new_figure(10 if n_columns > 1 else 8, 2.5 * n_rows + (1.8 if n_columns == 1 else 0.3))
    grid = figure.subplots(n_rows, n_columns, squeeze=False, sharex=True)
    for index, (axes, title) in enumerate(zip(grid.ravel(), titles, strict=False)):
        axes.plot(frame.x, flux[index], color="black", lw=1.5, label=frame.flux_name)
        for name, model in models.items():
            axes.plot(frame.x, model[index], lw=1.2, label=name)
        axes.set_title(wrapped(title, 0.85 * figure.get_figwidth() / n_columns, 9), fontsize=9)
        frame.dress(axes, name_lines=n_columns == 1)
    for axes in grid[:, 0]:
        axes.set_ylabel(frame.y_label)
    for axes in grid[-1]:
        axes.set_xlabel(frame.x_label)
    figure.legend(handles=grid[0, 0].lines[: 1 + len(models)], loc="outside lower center", ncols=4)
    for axes in grid.ravel()[len(titles) :]:
        axes.remove()
    return figure


@styled
def as_read(spectra: Sequence[tuple[str, Array, Array, Array | None]]) -> Figure:
    """Files as they were understood: each one's title, wavelength (Å), flux and 1σ."""
    figure = new_figure(10, 0.6 + 2.2 * len(spectra))
    for axes, (title, wavelength, flux, error) in zip(
        figure.subplots(len(spectra), squeeze=False)[:, 0], spectra, strict=True
    ):
        axes.plot(wavelength, flux, color="black", lw=0.6, label="Flux")
        if error is not None:
            axes.plot(wavelength, error, color=COLOURS[1], lw=0.6, label="1σ")
        if (masked := np.isnan(flux)).any():
            marks = {"transform": axes.get_xaxis_transform(), "color": COLOURS[5], "label": "Masked"}
            axes.plot(wavelength[masked], np.full(masked.sum(), 0.03), "|", **marks)
        low, high = np.nanpercentile(flux, [0.5, 99.5])
        margin = 0.2 * (high - low) or abs(high) or 1
        axes.set(
            xlabel="Wavelength (Å)",
            ylabel="Flux per Å (file's scale)",
            ylim=(min(low, 0) - margin / 2, high + margin),
        )
        axes.set_title(title[-80:], fontsize=9, loc="left")
        legend_above(axes, ncols=3)
    return figure
