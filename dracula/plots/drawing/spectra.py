"""Spectra: cluster means, eigenspectra, reconstructions and single files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.style import COLOURS, MOST_NAMED, Series, footnote, new_figure, spectral_axis, styled

_DASHES = ((4, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.5, 2.5))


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

    def dress(self, axes: Any, *, name_lines: bool = False) -> None:
        """Set the range and mark the lines."""
        axes.set_xlim(self.x[0], self.x[-1])
        visible = {name: place for name, place in self.lines.items() if self.x[0] < place < self.x[-1]}
        for place in visible.values():
            axes.axvline(place, color="#CCCCCC", lw=0.8, zorder=0)
        if name_lines and visible:
            top = axes.secondary_xaxis("top")
            top.set_xticks(list(visible.values()), list(visible), fontsize=8)


def mean_and_spread(flux: Array, weights: Array, members: Array) -> tuple[Array, Array]:
    """Weighted, over the rows that are `members`, leaving out missing pixels."""
    known = np.isfinite(flux[members])
    values, totals = np.where(known, flux[members], 0), weights[members] @ known
    totals[totals == 0] = np.nan
    mean = weights[members] @ values / totals
    return mean, np.sqrt(weights[members] @ (known * (values - mean) ** 2) / totals)


@styled
def cluster_spectra(
    frame: Frame, flux: Array, weights: Array, clusters: list[Series], known: list[Series], note: str = ""
) -> Figure:
    """All the clusters' means, then each with its 1σ spread; the known labels' means are dashed over them."""
    clusters, known = [one for one in clusters if one.is_group], [one for one in known if one.is_group]
    if len(clusters) > MOST_NAMED:
        note = f"The {MOST_NAMED} largest of {len(clusters)} clusters. {note}"
    clusters = clusters[:MOST_NAMED]
    n_rows = -(-len(clusters) // 2)
    figure = new_figure(10, 3.6 + 2.3 * n_rows)
    grid = figure.add_gridspec(1 + n_rows, 2, height_ratios=[1.45] + [1] * n_rows)
    top = figure.add_subplot(grid[0, :])
    known_means = [mean_and_spread(flux, weights, one.members)[0] for one in known]
    handles = []
    for index, one in enumerate(clusters):
        mean, spread = mean_and_spread(flux, weights, one.members)
        handles += top.plot(frame.x, mean, color=one.colour, lw=1.8)
        axes = figure.add_subplot(grid[1 + index // 2, index % 2])
        axes.fill_between(frame.x, mean - spread, mean + spread, color=one.colour, alpha=0.25, lw=0)
        lines, names = axes.plot(frame.x, mean, color=one.colour, lw=1.8), [f"{one.title}, ±1σ"]
        shares = [weights[one.members & label.members].sum() for label in known]
        if any(shares):
            usual = int(np.argmax(shares))
            lines += axes.plot(frame.x, known_means[usual], color="black", lw=1, dashes=_DASHES[usual % len(_DASHES)])
            names.append(f"{known[usual].name}, its most common label")
        axes.legend(lines, names, loc="best")
        frame.dress(axes)
        axes.set(
            xlabel=frame.x_label if index >= len(clusters) - 2 else "",
            ylabel="" if index % 2 else frame.y_label,
        )
    for index, mean in enumerate(known_means):
        colour = "black" if len(known) <= len(_DASHES) else known[index].colour
        handles += top.plot(frame.x, mean, color=colour, lw=0.9, dashes=_DASHES[index % len(_DASHES)])
    top.legend(handles, [one.title for one in (*clusters, *known)], ncols=2 + (len(handles) > 12), loc="best")
    frame.dress(top, name_lines=True)
    top.set(xlabel=frame.x_label, ylabel=frame.y_label)
    footnote(figure, note)
    return figure


@styled
def every_spectrum(frame: Frame, flux: Array, weights: Array, cluster: Series, note: str = "") -> Figure:
    """Each spectrum of one cluster, under their mean."""
    figure = new_figure(10, 5.5)
    axes, members = figure.add_subplot(), flux[cluster.members]
    curves = np.stack(np.broadcast_arrays(frame.x, members), axis=2)
    alpha = float(np.clip(4 / np.sqrt(len(members)), 0.04, 0.7))
    axes.add_collection(
        LineCollection(list(curves), colors=cluster.colour, linewidths=0.5, alpha=alpha, rasterized=len(members) > 300)
    )
    axes.plot(frame.x, mean_and_spread(flux, weights, cluster.members)[0], color="black", lw=1.6)
    frame.dress(axes, name_lines=True)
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
    grid[-1].set_xlabel(x_label)
    left.suptitle("Eigenspectra")
    axes, numbers = right.add_subplot(), np.arange(1, len(explained) + 1)
    axes.bar(numbers, 100 * explained, color=COLOURS[0], label="Each")
    axes.plot(numbers, 100 * np.cumsum(explained), "o-", color=COLOURS[1], label="Cumulative")
    axes.set(xlabel="Component", ylabel="Explained variance (%)", ylim=(0, 102))
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(loc="center right")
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
        axes.set_title(title, fontsize=9)
        frame.dress(axes, name_lines=n_columns == 1)
    for axes in grid[:, 0]:
        axes.set_ylabel(frame.y_label)
    for axes in grid[-1]:
        axes.set_xlabel(frame.x_label)
    grid[0, 0].legend()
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
        axes.set_title(title, fontsize=9)
        axes.legend(ncols=3, loc="upper right")
    return figure
