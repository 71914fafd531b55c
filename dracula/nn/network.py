"""One network of a classifier or a regressor: dense, or convolutional with a dense head. Nothing here loads JAX."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.nn.layers import BATCH, Layers, convolve, dense, in_batches

Shape = tuple[tuple[int, int], ...]
"""The stride and the pooling of each convolution."""


@dataclass(frozen=True)
class Architecture:
    """One network, and how it is trained."""

    hidden: tuple[int, ...]
    learning_rate: float
    convolutions: tuple[tuple[int, int, int, int], ...] = ()
    """Channels, kernel width, stride and pooling of each."""
    weight_decay: float = 0
    steps: int = 0
    """On 1,500 rows; 0 stands for the paper's 20 epochs."""
    noise: float = 0
    """Typical σ of the noise added to its inputs on 1,500 rows. Fewer rows get more."""
    batch_size: int = 32


def outputs_of(shape: Shape, layers: Layers, values: Any) -> Any:
    values = values[:, :, None]
    for layer, (stride, pool) in zip(layers, shape, strict=False):
        values = convolve(layer, values, stride)
        if pool > 1:
            # In NumPy, this is several times faster than a mean over a short axis.
            end = values.shape[1] // pool * pool
            values = sum(values[:, start:end:pool] for start in range(pool)) / pool
    return dense(layers[len(shape) :], values.reshape(len(values), -1))


@dataclass
class Network(Stored):
    """Trained layers: convolutions, whose strides and poolings are the `shape`, and then dense ones."""

    shape: list[list[int]]
    layers: Layers

    def outputs(self, values: Array) -> Array:
        """(rows, outputs) The last layer's values for some inputs (rows, columns)."""
        shape = tuple((stride, pool) for stride, pool in self.shape)
        return in_batches(partial(outputs_of, shape, self.layers), [values], BATCH // 3).astype(float)

    def log_probabilities(self, values: Array) -> Array:
        """(rows, classes) The natural logarithm of each class's probability."""
        from scipy.special import log_softmax

        return np.asarray(log_softmax(self.outputs(values), axis=1))
