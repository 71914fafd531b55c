"""Train Evolution's networks. Each object has a free code, with a spread, in each of them."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dracula.core.arrays import Array, Progress
from dracula.embed.evolution.baseline import N_COEFFICIENTS
from dracula.embed.evolution.codes import N_TIME_INPUTS, Epochs, Layers, cost_of, time_inputs
from dracula.nn.layers import new_layers, product
from dracula.nn.training import Schedule, shuffled_rows, side_by_side, train

# Chosen by forecasts of held-out training objects.
_HIDDEN = (128, 128)  # The widths of the layers.
_BATCH = 128  # Spectra in a step.
_LEARNING_RATE = 1e-2
_WEIGHT_DECAY = 0.3
# Codes are held divided by this, so that they learn that much faster than the weights.
_CODE_PACE = 3.0


def _loss(parameters: Any, batch: Any, shared: Any) -> Any:
    """The variational bound, with each object's prior shared among its spectra."""
    (layers, centres, spreads), (rows, noise) = parameters, batch
    curvature, pull, offset, coverage, times, objects, weights, shares = (values[rows] for values in shared)
    centre, log_spread = _CODE_PACE * centres[objects], _CODE_PACE * spreads[objects] - 1
    values = jnp.concatenate([centre + jnp.exp(log_spread) * noise, times], axis=1)
    for matrix, biases in layers[:-1]:
        values = jax.nn.silu(product(values, matrix) + biases)
    values = product(values, layers[-1][0]) + layers[-1][1]
    misfit = offset + (values * ((curvature * values[:, None]).sum(axis=2) - 2 * pull)).sum(axis=1)
    prior = 0.5 * (centre**2 + jnp.exp(2 * log_spread) - 2 * log_spread).sum(axis=1)
    return (weights * cost_of(jnp, misfit, coverage) + shares * prior).mean()


def train_networks(
    epochs: Epochs, rows: Array, *, size: int, count: int, steps: int, seed: int, progress: Progress
) -> list[Layers]:
    """`count` networks, whose codes have `size` numbers, from some `rows` of the epochs.

    Rows that are held out stay in the arrays, so that the compiled loop serves every fold.
    """
    evidence, objects = epochs.evidence, epochs.objects
    known = (evidence.curvature, evidence.pull, evidence.offset, evidence.coverage, time_inputs(epochs.times))
    shared = jax.device_put((*known, objects, epochs.worth, (1 / np.bincount(objects)[objects]).astype(np.float32)))
    schedule = Schedule(steps, _LEARNING_RATE, _WEIGHT_DECAY)

    def train_one(number: int, report: Progress) -> Layers:
        rng = np.random.default_rng([seed, number])
        codes = rng.normal(0, 0.02, (objects[-1] + 1, size)).astype(np.float32)
        start = new_layers(rng, (size + N_TIME_INPUTS, *_HIDDEN, N_COEFFICIENTS)), codes, 0 * codes
        draw = shuffled_rows(rng, len(rows), _BATCH)

        def batches(length: int) -> tuple[Array, Array]:
            return rows[draw(length)], rng.standard_normal((length, _BATCH, size), np.float32)

        for block, (trained, _) in enumerate(train(_loss, start, batches, schedule, shared), 1):  # noqa: B007
            report(min(block * schedule.block / steps, 1))
        return list(jax.device_get(trained[0]))

    return side_by_side([partial(train_one, number) for number in range(count)], progress)
