"""MiniSom's map, trained by a compiled copy of its update rule."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from minisom import MiniSom

from dracula.cluster.som.map import Map, SomParameters
from dracula.core.arrays import Array, Progress, no_progress, row_slices
from dracula.core.isolation import LARGEST_OFFSET
from dracula.data.census import Census

_BLOCK = 1 << 13
_UNROLLED_FEATURES = 16


@partial(jax.jit, static_argnums=(0, 1))
def _update_block(nx: int, ny: int, weights: Any, features: Any, order: Any, *, span: Any, start: Any) -> Any:
    """`weights` is (features, cells), so that each step is a few passes along contiguous cells."""
    count, done, total = span
    rates, sigmas = start[:, None] / (1 + (done + jnp.arange(len(order))) / (total / 2))
    side = max(nx, ny)
    # Each step's Gaussian, for every offset from the winner, worked out ahead as one vector operation.
    gaussians = jnp.exp(-0.5 * jnp.arange(side) ** 2.0 / sigmas[:, None] ** 2)
    gaussians = jnp.concatenate([gaussians[:, :0:-1], gaussians], axis=1)
    index_bits = (1 << (nx * ny).bit_length()) - 1
    cells = jnp.arange(nx * ny)

    def neighbourhood(step: Any, weights: Any) -> Any:
        row = features[order[step]]
        if len(row) <= _UNROLLED_FEATURES:
            distances = sum((row[index] - weights[index]) ** 2 for index in range(len(row)))
        else:
            distances = ((row[:, None] - weights) ** 2).sum(axis=0)
        # Positive floats sort as their bits do. With the cell's number in the last bits, min is a fast argmin.
        keys = (jax.lax.bitcast_convert_type(distances, jnp.int64) & ~index_bits) | cells
        winner = (keys.min() & index_bits).astype(jnp.uint32)
        near_x = jax.lax.dynamic_slice(gaussians, (step, side - 1 - winner // ny), (1, nx))
        near_y = jax.lax.dynamic_slice(gaussians, (step, side - 1 - winner % ny), (1, ny))
        return (near_x.T * rates[step] * near_y).reshape(-1)

    # Each pass ends with the next one's neighbourhood: XLA would otherwise redo it for every feature.
    def update(step: Any, state: Any) -> Any:
        weights, near = state
        weights = weights + near * (features[order[step]][:, None] - weights)
        return weights, neighbourhood(step + 1, weights)

    @jax.jit
    def loop(weights: Any) -> Any:
        first = jnp.uint32(0)
        return jax.lax.fori_loop(first, count.astype(jnp.uint32), update, (weights, neighbourhood(first, weights)))[0]

    # A hint that XLA may ignore: compile the loop as one kernel rather than dispatch each operation.
    return set_xla_metadata(loop(weights), xla_cpu_small_call="true", inlineable="false")


def run_updates(
    weights: Array,
    features: Array,
    order: Iterable[Array],
    total: int,
    settings: SomParameters,
    *,
    progress: Progress = no_progress,
) -> Array:
    """The weights (nx, ny, features) after `total` updates, whose row numbers arrive in blocks."""
    nx, ny, _ = weights.shape
    # One row at a time is far slower on a GPU.
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        state, rows = jnp.asarray(weights.reshape(nx * ny, -1).T), jnp.asarray(features, float)
        start, done = np.array([settings.learn_rate, settings.sigma]), 0
        for block in order:
            padded = np.pad(block, (0, max(_BLOCK - len(block), 0)))
            state = _update_block(nx, ny, state, rows, padded, span=np.array([len(block), done, total]), start=start)
            done += len(block)
            state.block_until_ready()
            progress(done / total)
        return np.array(state).T.reshape(weights.shape)


def sample_order(n_rows: int, total: int, rng: np.random.Generator | None) -> Iterator[Array]:
    """Blocks of row numbers, pass after pass; each pass is shuffled if there is an `rng`."""
    passes = np.tile(np.arange(n_rows), (max(_BLOCK // n_rows, 1), 1))
    while total > 0:
        order = (passes if rng is None else rng.permuted(passes, axis=1)).ravel()[:total]
        total -= len(order)
        yield from (order[start : start + _BLOCK] for start in range(0, len(order), _BLOCK))


def by_turns(order: Iterable[Array], rows: Array, units: Array) -> Iterator[Array]:
    """Blocks of row numbers for blocks of unit numbers: on each pass, a unit gives the next of its `rows`."""
    rows, counts = rows[np.argsort(units, kind="stable")], np.unique(units, return_counts=True)[1]
    starts, done = np.cumsum(counts) - counts, 0
    for block in order:
        yield rows[starts[block] + (done + np.arange(len(block))) // len(counts) % counts[block]]
        done += len(block)


def train_map(
    features: Array, settings: SomParameters, seed: int, progress: Progress = no_progress, census: Census | None = None
) -> Map:
    """Map finite `features` (rows, features). By object, a pass shows the map one row of each."""
    features = np.asarray(features, float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
    census = census or Census.of(features)
    with warnings.catch_warnings(action="ignore"):  # MiniSom warns of a wide sigma, the original's default.
        som = MiniSom(
            settings.nx, settings.ny, features.shape[1], settings.sigma, settings.learn_rate, random_seed=seed
        )
    each, counted = census.unweighted_rows(), census.counted
    som.random_weights_init(features[each])
    total = settings.updates(len(each))
    order = sample_order(len(each), total, np.random.default_rng(seed) if settings.som_type == "random" else None)
    order = by_turns(order, counted, census.units[counted])
    weights = som.get_weights()
    weights[:] = run_updates(weights, features, order, total, settings, progress=progress)

    prototypes = weights.reshape(-1, features.shape[1])
    nearest = np.empty((len(features), 2), int)
    for rows in row_slices(len(features), prototypes.size):
        ranked = ((features[rows, None] - prototypes) ** 2).sum(axis=2).argsort(axis=1, kind="stable")
        nearest[rows] = ranked[:, [0, min(1, len(prototypes) - 1)]]
    cells = np.stack(np.divmod(nearest, settings.ny), axis=2)
    with np.errstate(invalid="ignore"), warnings.catch_warnings(action="ignore"):
        u_matrix = np.nan_to_num(som.distance_map(scaling="mean"))
    return Map(
        weights,
        cells[:, 0],
        u_matrix,
        float(np.average(np.linalg.norm(features - prototypes[nearest[:, 0]], axis=1), weights=census.weights)),
        float(np.average(np.abs(cells[:, 0] - cells[:, 1]).max(axis=1) > 1, weights=census.weights)),
        total,
    )
