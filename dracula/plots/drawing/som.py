"""The self-organising map."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.spectra import Frame, without_extremes
from dracula.plots.drawing.style import COLOURS, footnote, new_figure, styled
from dracula.prepare.composites import Stack


def majority(labels: Array) -> str:
    """The most common label, or all those that tie."""
    counts = Counter(label for label in labels.tolist() if label)
    return "/".join(sorted(label for label, count in counts.items() if count == max(counts.values())))


@styled
def cell_grid(
    weights: Array,
    cells: Array,
    labels: Array,
    spectra: tuple[Frame, Stack, Array] | None,
    *,
    spaces: tuple[float, float],
    annotate: bool,
    note: str,
) -> Figure:
    """Each cell's mean spectrum with 1σ and 2σ bands, its count and its majority label.

    `spectra` is the frame, and some rows' flux, weights and cells. Without it, the prototypes are drawn.
    All cells share one Axes, which is many times faster than one each.
    """
    nx, ny, n_features = weights.shape
    figure = new_figure(float(np.clip(1.35 * nx, 7, 30)), float(np.clip(0.95 * ny, 5, 24)) + 0.5)
    axes = figure.add_subplot()
    width, height = 1 / (1 + spaces[0]), 1 / (1 + spaces[1])
    if spectra:
        frame, stack, flux_cells = spectra
        across = (frame.x - frame.x[0]) / np.ptp(frame.x)
        low, high = np.nanpercentile(without_extremes(stack.flux)[0], [0.1, 99.7])
        note = f"Mean spectra with 1σ and 2σ bands. {frame.x_label}: {frame.x[0]:g} to {frame.x[-1]:g}. {note}"
    else:
        across, low, high = np.linspace(0.1, 0.9, n_features), weights.min(), weights.max()
        note = f"Each cell's features 1 to {n_features}, not its spectrum: SPECTRAL_DATA_EXTERNAL gives that. {note}"
    for i, j in np.ndindex(nx, ny):
        here, left, bottom = (cells == (i, j)).all(axis=1), i - width / 2, j - height / 2

        def up(values: Array, bottom: float = bottom) -> Array:
            return np.asarray(bottom + height * np.clip(0.05 + 0.8 * (values - low) / (high - low or 1), 0, 1))

        x = left + width * across
        axes.fill(
            left + width * np.array([0, 1, 1, 0]),
            bottom + height * np.array([0, 0, 1, 1]),
            fill=False,
            lw=0.5,
            ec="#888888",
        )
        if not spectra:
            axes.plot(x, up(weights[i, j]), ".-" if n_features < 20 else "-", color=COLOURS[0], lw=1)
        elif (drawn := (flux_cells == (i, j)).all(axis=1)).any():
            composite = stack.composite(drawn)
            mean, spread = composite.flux, composite.spread
            for sigmas, colour in ((2, "#BBDDF3"), (1, "#B48BC8")):
                axes.fill_between(x, up(mean - sigmas * spread), up(mean + sigmas * spread), color=colour, lw=0)
            axes.plot(x, up(mean), color="black", lw=0.7)
        if annotate:
            caption = f"{here.sum():,}\n{majority(labels[here])[:24]}".strip()
            axes.text(left + 0.97 * width, bottom + 0.95 * height, caption, ha="right", va="top", fontsize=8)
    axes.set(
        xlim=(-0.5, nx - 0.5),
        ylim=(-0.5, ny - 0.5),
        xticks=range(nx),
        yticks=range(ny),
        xlabel="Cell x",
        ylabel="Cell y",
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    footnote(figure, note)
    return figure


@styled
def u_matrix(distances: Array, quantisation_error: float, topographic_error: float) -> Figure:
    """How far each cell is from its neighbours: ridges part groups."""
    figure = new_figure(6.2, 5.2)
    axes = figure.add_subplot()
    image = axes.imshow(distances.T, origin="lower", aspect="auto", cmap="cividis")
    axes.locator_params(integer=True)
    figure.colorbar(image, label="Mean distance to neighbours (largest = 1)")
    title = f"Quantisation error {quantisation_error:.3g}, topographic error {topographic_error:.1%}"
    axes.set(xlabel="Cell x", ylabel="Cell y", title=title)
    return figure
