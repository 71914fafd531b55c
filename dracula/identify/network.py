"""The typer's network, written once for NumPy and for JAX: `xp` is either.

Convolutions find local features. One wide layer is then slid along them, so that each position is a redshift, and a
small network says at each how well every type fits, exactly where, and at what age.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dracula.core.arrays import Array
from dracula.identify.observed import N_BINS

STRIDE = 8
"""Bins between positions: 3,000 km/s."""
POSITIONS = np.arange(-1, 71)
"""From just under redshift 0 to just over 1."""
TAPS = np.arange(-22, 117)
"""The sliding layer spans 2400 to 9600 Å at rest."""
CONVOLUTIONS = ((4, 3), (2, 4), (1, 5))
"""The stride of each, and its width in strides."""

_CELLS = N_BINS // STRIDE
# Long enough that no tap wraps round onto the data.
_PERIOD = 188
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


@cache
def _waves() -> tuple[Array, Array, Array]:
    """The Fourier transforms of cells and of taps, (2, frequencies, places), and the way back to positions."""
    frequencies = np.arange(_PERIOD // 2 + 1)

    def transform(places: Array) -> Array:
        angles = 2 * np.pi * np.outer(frequencies, places) / _PERIOD
        return np.array([np.cos(angles), np.sin(angles)], np.float32)

    counted = np.where((frequencies == 0) | (frequencies == _PERIOD // 2), 1, 2)[:, None] / _PERIOD
    return transform(np.arange(_CELLS)), transform(TAPS), (transform(POSITIONS) * counted).astype(np.float32)


def sliding_spectrum(xp: Any, kernel: Any) -> Any:
    """The sliding layer (taps, inputs, outputs) as one real matrix for each frequency."""
    cosine, sine = xp.tensordot(_waves()[1], kernel, 1)
    return xp.concatenate([xp.concatenate([cosine, -sine], axis=2), xp.concatenate([sine, cosine], axis=2)], axis=1)


def slide(xp: Any, spectrum: Any, cells: Any) -> Any:
    """(rows, positions, outputs): the sum over taps of cells[position + tap] @ kernel[tap], in a tenth of the work."""
    forward, _, back = _waves()
    n_rows, n_frequencies = len(cells), len(spectrum)
    waves = xp.tensordot(forward, cells, ((2,), (1,))).transpose(1, 2, 0, 3).reshape(n_frequencies, n_rows, -1)
    products = (waves @ spectrum).reshape(n_frequencies, n_rows, 2, -1)
    return xp.tensordot(back, products, ((0, 1), (2, 0))).transpose(1, 0, 2)


def _leaky(xp: Any, values: Any) -> Any:
    return xp.maximum(values, 0.1 * values)


def _dense(layer: list[Any], values: Any) -> Any:
    return (values.reshape(-1, values.shape[-1]) @ layer[0] + layer[1]).reshape(*values.shape[:-1], -1)


def _convolve(xp: Any, layer: list[Any], values: Any, stride: int, width: int) -> Any:
    cells = values.reshape(len(values), -1, stride * values.shape[2])
    padded = xp.pad(cells, ((0, 0), (width // 2, (width - 1) // 2), (0, 0)))
    return _leaky(xp, _dense(layer, xp.concatenate([padded[:, i : i + cells.shape[1]] for i in range(width)], axis=2)))


def read(xp: Any, weights: Weights, spectrum: Any, channels: Any, n_types: int, kept: Any = (1, 1)) -> Reading:
    """`spectrum` is `sliding_spectrum` of the weights. In training, `kept` is the dropout of two layers."""
    values = channels
    for layer, (stride, width) in zip(weights["convolutions"], CONVOLUTIONS, strict=True):
        values = _convolve(xp, layer, values, stride, width)
    covered = channels[:, :, 2].reshape(len(channels), _CELLS, STRIDE).mean(axis=2, keepdims=True)
    slid = slide(xp, spectrum, values * covered * kept[0]) + weights["bias"]
    # To one size, so that a short spectrum speaks as clearly as a long one.
    slid = _leaky(xp, slid / xp.sqrt((slid**2).mean(axis=2, keepdims=True) + 0.1)) * kept[1]
    outputs = _dense(weights["output"], _leaky(xp, _dense(weights["hidden"], slid)))
    age, age_spread = xp.split(outputs[:, :, n_types + 2 :], 2, axis=2)
    return Reading(
        outputs[:, :, :n_types] + weights["prior"],
        (STRIDE * (POSITIONS.astype(np.float32) + 1.5 * xp.tanh(outputs[:, :, n_types] / 2))),
        0.25 + 6 * (1 + xp.tanh(outputs[:, :, n_types + 1] / 2 - 0.7)),
        age,
        0.03 + (1 + xp.tanh(age_spread / 2 - 0.5)),
    )
