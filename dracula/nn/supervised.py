"""The training of one network of a classifier or a regressor."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dracula.core.arrays import Array, Progress, no_progress, sample_rows
from dracula.nn.layers import Layers, new_layers, spread_of
from dracula.nn.network import Architecture, Network, Shape, outputs_of
from dracula.nn.training import Schedule, shuffled_rows, train

PAPER_EPOCHS = 20
_USUAL_ROWS = 1500
_CURVE_POINTS = 20


@cache
def _loss_for(shape: Shape) -> Callable[[Any, Any], Any]:
    def loss(layers: Layers, batch: Any) -> Any:
        values, targets = batch
        outputs = outputs_of(shape, layers, values)
        if targets.ndim == 2:
            return -(targets * jax.nn.log_softmax(outputs)).sum(axis=1).mean()
        means, spreads = jnp.split(outputs, 2, axis=1)
        spreads, misses = spread_of(jnp, spreads), jnp.abs(means - targets[:, 0])
        # Weighted by the spread's root, so that hard rows are not simply given up.
        costs = jax.lax.stop_gradient(jnp.sqrt(spreads)) * (misses / spreads + jnp.log(spreads / 0.01))
        return (targets[:, 1] * costs).mean()

    return loss


def _score(outputs: Array, targets: Array) -> float:
    """The accuracy; or for numbers the mean miss, in units of their scatter."""
    if targets.ndim == 2:
        return float((outputs.argmax(axis=1) == targets.argmax(axis=1)).mean())
    misses = np.abs(outputs[:, : targets.shape[2]] - targets[:, 0])
    return float((misses * targets[:, 1]).sum() / (targets[:, 1].sum() or 1))


def _new_network(rng: np.random.Generator, design: Architecture, length: int, n_classes: int) -> Network:
    shape, layers, channels = [], [], 1
    for outputs, width, stride, pool in design.convolutions:
        if (shorter := (length // stride - width // stride + 1) // pool) < 4:
            break
        shape.append([stride, pool])
        layers += new_layers(rng, (width * channels, outputs))
        length, channels = shorter, outputs
    return Network(shape, layers + new_layers(rng, (length * channels, *design.hidden, n_classes)))


def train_network(
    values: Array,
    targets: Array,
    rows: Array,
    design: Architecture,
    progress: Progress = no_progress,
    *,
    steps: int | None,
    seed: list[int],
    held_out: Array | None = None,
    n_distinct: int | None = None,
) -> tuple[Network, Array]:
    """Train on `rows` of `values`. `targets` are as in a `TrainingSet`; `n_distinct` counts those not augmented.

    Also gives the training curve: step, loss, and score on `held_out` (unset: on the training rows).
    """
    rng, size = np.random.default_rng(seed), (n_distinct or len(values)) / _USUAL_ROWS
    steps = steps or int(design.steps * np.clip(np.sqrt(size), 0.2, 3))
    steps = steps or PAPER_EPOCHS * -(-len(rows) // design.batch_size)
    network = _new_network(rng, design, values.shape[1], targets[0].size)
    draw = shuffled_rows(rng, len(rows), design.batch_size)
    noise = rng.standard_normal((256, values.shape[1]), np.float32) * design.noise / float(np.clip(size, 0.2, 1))

    def batches(count: int) -> tuple[Array, Array]:
        picked = rows[draw(count)]
        inputs = values[picked]
        if design.noise:
            strength = rng.standard_exponential((*picked.shape, 1), np.float32)
            inputs += strength * noise[rng.integers(len(noise), size=picked.shape)]
        return inputs, targets[picked]

    schedule = Schedule(steps, design.learning_rate, design.weight_decay, block=20 if values.shape[1] > 500 else 50)
    watched = rows if held_out is None else held_out
    watched = watched[sample_rows(len(watched), 256)]
    every = max(steps // schedule.block // _CURVE_POINTS, 1)
    curve = []
    loss = _loss_for(tuple((stride, pool) for stride, pool in network.shape))
    for block, (layers, mean_loss) in enumerate(train(loss, network.layers, batches, schedule), 1):
        network.layers, step = jax.device_get(layers), min(block * schedule.block, steps)
        if block % every == 0 or step == steps:
            curve.append((step, mean_loss, _score(network.outputs(values[watched]), targets[watched])))
        progress(step / steps)
    return network, np.array(curve)
