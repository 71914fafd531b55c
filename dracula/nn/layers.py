"""Dense and convolutional layers as plain lists of arrays. They run in NumPy or in JAX, as their inputs do."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from dracula.core.arrays import Array
from dracula.core.workers import on_threads

Layers: TypeAlias = list[list[Any]]
"""[weights (inputs, outputs), biases (outputs,)] for each layer."""

LEAK = 0.1
_TILE = 12
"""OpenBLAS's rounding repeats after so many rows."""
BATCH = 12 * _TILE
"""Rows that are worked on together stay in the processor's cache."""
_PRIME = 1_000_003


def new_layers(rng: np.random.Generator, sizes: Sequence[int]) -> Layers:
    """Random layers between consecutive `sizes`."""
    return [
        [rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32), np.zeros(outputs, np.float32)]
        for inputs, outputs in pairwise(sizes)
    ]


def product(left: Any, right: Any) -> Any:
    """(..., inputs) times (inputs, outputs), in full float32: a GPU would round to ten bits and give other features."""
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        # As one matrix, so that BLAS is called once.
        return (left.reshape(-1, len(right)) @ right).reshape(*left.shape[:-1], -1)
    import jax.numpy as jnp

    return jnp.matmul(left, right, precision="highest")


def leaky_relu(values: Any) -> Any:
    return values.__array_namespace__().maximum(values, LEAK * values)


def dense(layers: Layers, values: Any) -> Any:
    """Run values (..., inputs) through the layers; the last is linear."""
    for weights, biases in layers[:-1]:
        values = leaky_relu(product(values, weights) + biases)
    return product(values, layers[-1][0]) + layers[-1][1]


def convolve(layer: list[Any], values: Any, stride: int) -> Any:
    """A 1-D convolution of (rows, length, channels) whose kernel is a whole number of strides wide.

    Written as a matrix product, which is faster on a CPU and repeatable on a GPU.
    """
    weights, biases = layer
    rows, length, channels = values.shape
    cells = values[:, : length // stride * stride].reshape(rows, length // stride, stride * channels)
    span = len(weights) // cells.shape[2]
    outputs = cells.shape[1] - span + 1
    patches = cells.__array_namespace__().concat([cells[:, shift : shift + outputs] for shift in range(span)], axis=2)
    return leaky_relu(product(patches, weights) + biases)


def spread_of(xp: Any, outputs: Any) -> Any:
    """The scale of a number's Laplace distribution, from the second half of the outputs. `xp` is NumPy or JAX's."""
    return 0.01 + 0.5 * xp.logaddexp(outputs, 0)


def in_batches(function: Callable[..., Array], arrays: Sequence[Array], size: int = BATCH) -> Array:
    """Apply a function to rows in single precision, so that a row's last digits do not depend on the rows beside it.

    BLAS rounds a row's sums by the shape of the batch, and on some processors by the row's place in a tile of it. So
    each batch has exactly `size` rows, a multiple of _TILE, and each row's place in its tile follows from its content.
    """
    arrays = [np.ascontiguousarray(array, np.float32) for array in arrays]
    bits = arrays[0].reshape(len(arrays[0]), np.prod(arrays[0].shape[1:])).view(np.uint32)
    places = (bits.sum(axis=1, dtype=np.uint64) % _PRIME % _TILE).astype(int)
    order = np.argsort(places, kind="stable")
    counts = np.bincount(places, minlength=_TILE)
    places[order] += _TILE * (np.arange(len(places)) - np.repeat(np.cumsum(counts) - counts, counts))
    row_at = np.full(max(-(-counts.max() * _TILE // size), 1) * size, -1)
    row_at[places] = np.arange(len(places))

    def of_batch(rows: Array) -> Array:
        batch = [np.zeros((size, *array.shape[1:]), np.float32) for array in arrays]
        for padded, array in zip(batch, arrays, strict=True):
            padded[rows >= 0] = array[rows[rows >= 0]]
        return function(*batch)

    return np.asarray(np.concatenate(on_threads(of_batch, row_at.reshape(-1, size)))[places])
