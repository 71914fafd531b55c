"""The typer's network, written once for NumPy and for JAX: `xp` is either.

Convolutions find local features. One wide layer is then slid along them, so that each position is a redshift, and a
small network says at each how well every type fits, exactly where, and at what age.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dracula.core.arrays import Array
from dracula.identify.grid import TyperGrid
from dracula.nn.layers import convolve, dense, leaky_relu

Weights = dict[str, Any]


@dataclass(frozen=True)
class Sizes:
    """The widths of the layers."""

    filters: tuple[int, int, int] = (32, 40, 24)
    sliding: int = 128
    hidden: int = 128


class Reading(NamedTuple):
    """What the network says at each position: (rows, positions, ...)."""

    logits: Any
    """(types,)"""
    shift: Any
    """The redshift in bins."""
    spread: Any
    """The scale of a Laplace distribution around that."""
    age: Any
    """(groups,) asinh(phase / 10 days), if it is of that group."""
    age_spread: Any


@lru_cache(4)
def _waves(grid: TyperGrid) -> tuple[Array, Array, Array]:
    """The Fourier transforms of cells and of taps, (2, frequencies, places), and the way back to positions."""
    frequencies = np.arange(grid.period // 2 + 1)

    def transform(places: Array) -> Array:
        angles = 2 * np.pi * np.outer(frequencies, places) / grid.period
        return np.array([np.cos(angles), np.sin(angles)], np.float32)

    counted = np.where((frequencies == 0) | (frequencies == grid.period // 2), 1, 2)[:, None] / grid.period
    return (
        transform(np.arange(grid.n_bins // grid.stride)),
        transform(grid.taps),
        (transform(grid.positions) * counted).astype(np.float32),
    )


def sliding_spectrum(xp: Any, grid: TyperGrid, kernel: Any) -> Any:
    """The sliding layer (taps, inputs, outputs) as one real matrix for each frequency."""
    cosine, sine = xp.tensordot(_waves(grid)[1], kernel, 1)
    return xp.concatenate([xp.concatenate([cosine, -sine], axis=2), xp.concatenate([sine, cosine], axis=2)], axis=1)


def slide(xp: Any, grid: TyperGrid, spectrum: Any, cells: Any) -> Any:
    """(rows, positions, outputs): the sum over taps of cells[position + tap] @ kernel[tap], in a tenth of the work."""
    forward, _, back = _waves(grid)
    n_rows, n_frequencies = len(cells), len(spectrum)
    waves = xp.tensordot(forward, cells, ((2,), (1,))).transpose(1, 2, 0, 3).reshape(n_frequencies, n_rows, -1)
    products = (waves @ spectrum).reshape(n_frequencies, n_rows, 2, -1)
    return xp.tensordot(back, products, ((0, 1), (2, 0))).transpose(1, 0, 2)


def read(xp: Any, grid: TyperGrid, weights: Weights, channels: Any, kept: Any = (1, 1)) -> Reading:
    """The `weights` must hold their kernel's `sliding_spectrum`. In training, `kept` is the dropout of two layers."""
    values, n_types = channels, weights["prior"].shape[1]
    for layer, (stride, width) in zip(weights["convolutions"], grid.convolutions, strict=True):
        margins = (stride * (width // 2), stride * ((width - 1) // 2))
        values = convolve(layer, xp.pad(values, ((0, 0), margins, (0, 0))), stride)
    covered = channels[:, :, 2].reshape(len(channels), -1, grid.stride).mean(axis=2, keepdims=True)
    slid = slide(xp, grid, weights["spectrum"], values * covered * kept[0]) + weights["bias"]
    # To one size, so that a short spectrum speaks as clearly as a long one.
    slid = leaky_relu(slid / xp.sqrt((slid**2).mean(axis=2, keepdims=True) + 0.1)) * kept[1]
    outputs = dense([weights["hidden"], weights["output"]], slid)
    age, age_spread = xp.split(outputs[:, :, n_types + 2 :], 2, axis=2)
    return Reading(
        outputs[:, :, :n_types] + weights["prior"],
        (grid.stride * (grid.positions.astype(np.float32) + 1.5 * xp.tanh(outputs[:, :, n_types] / 2))),
        0.25 + 6 * (1 + xp.tanh(outputs[:, :, n_types + 1] / 2 - 0.7)),
        age,
        0.03 + (1 + xp.tanh(age_spread / 2 - 0.5)),
    )
