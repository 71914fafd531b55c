"""The training loop: AdamW with warm-up and cosine decay, compiled in blocks of steps."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dracula.core.arrays import Array, Progress, no_progress, sample_rows
from dracula.core.resources import core_count
from dracula.core.workers import one_thread, thread_pool
from dracula.nn.layers import Layers, new_layers, spread_of
from dracula.nn.network import Architecture, Network, Shape, outputs_of

Loss: TypeAlias = Callable[..., Any]
"""(parameters, batch, *shared) to a number. It must be a module-level function: compiled loops are kept by it."""
Result = TypeVar("Result")


PAPER_EPOCHS = 20
_USUAL_ROWS = 1500
_CURVE_POINTS = 20


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    steps: int
    learning_rate: float
    weight_decay: float
    block: int = 100
    """Steps in one compiled call. Batches are made a block at a time, so memory does not grow with `steps`."""

    def optimiser(self) -> Any:
        """Its rate rises over the first tenth of the steps, and is zero for those that pad the last block."""
        warm = max(self.steps // 10, 1)
        peak = self.learning_rate
        rate = optax.warmup_cosine_decay_schedule(peak / warm, peak, warm, max(self.steps, warm + 1))
        # As one vector, the parameters compile a third sooner.
        return optax.flatten(optax.adamw(rate, weight_decay=self.weight_decay))


@partial(jax.jit, static_argnums=0)
def _start(schedule: Schedule, parameters: Any) -> Any:
    return parameters, schedule.optimiser().init(parameters)


@partial(jax.jit, static_argnums=(0, 1))
def _run_block(loss: Loss, schedule: Schedule, state: Any, batches: Any, *shared: Any) -> Any:
    def step(state: Any, batch: Any) -> Any:
        parameters, moments = state
        value, gradients = jax.value_and_grad(loss)(parameters, batch, *shared)
        updates, moments = schedule.optimiser().update(gradients, moments, parameters)
        return (optax.apply_updates(parameters, updates), moments), value

    state, losses = jax.lax.scan(step, state, batches)
    return state, losses.mean()


def train(
    loss: Loss, parameters: Any, batches: Callable[[int], Any], schedule: Schedule, *shared: Any
) -> Iterator[tuple[Any, float]]:
    """Yield the parameters and the mean loss after each block. `batches(n)` gives n batches, stacked."""
    state = _start(schedule, parameters)
    for _ in range(0, schedule.steps, schedule.block):
        state, mean_loss = _run_block(loss, schedule, state, batches(schedule.block), *shared)
        yield state[0], float(mean_loss)


def shuffled_rows(rng: np.random.Generator, n_rows: int, batch_size: int) -> Callable[[int], Array]:
    """A source of (steps, batch_size) row indices that passes over every row before it repeats one."""
    waiting = np.empty(0, int)

    def draw(steps: int) -> Array:
        nonlocal waiting
        needed = steps * batch_size
        passes = -(-max(needed - len(waiting), 0) // n_rows)
        waiting = np.concatenate([waiting, *(rng.permutation(n_rows) for _ in range(passes))])
        drawn, waiting = waiting[:needed], waiting[needed:]
        return drawn.reshape(steps, batch_size)

    return draw


def side_by_side(jobs: Sequence[Callable[[Progress], Result]], progress: Progress) -> list[Result]:
    """Run trainings on threads: small networks use the cores better one each than one after another."""
    # JAX loads its backend and its compiler at their first use, which must not be on several threads at once.
    jax.jit(abs)(jax.device_put(0))
    done = [0.0] * len(jobs)
    stopped = threading.Event()

    def report(index: int, fraction: float) -> None:
        if stopped.is_set():
            raise InterruptedError
        done[index] = fraction
        progress(sum(done) / len(done))

    with one_thread(), thread_pool(min(core_count(), 8)) as pool:
        try:
            return list(pool.map(lambda index: jobs[index](partial(report, index)), range(len(jobs))))
        finally:
            stopped.set()


@cache
def _loss_for(shape: Shape) -> Callable[[Any, Any], Any]:
    def loss(layers: Layers, batch: Any) -> Any:
        values, targets = batch
        outputs = outputs_of(shape, layers, values)
        if targets.ndim == 2:
            return -(targets * jax.nn.log_softmax(outputs)).sum(axis=1).mean()
        means, spreads = jnp.split(outputs, 2, axis=1)
        spreads = spread_of(jnp, spreads)
        misses = jnp.abs(means - targets[:, 0])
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
    rng = np.random.default_rng(seed)
    size = (n_distinct or len(values)) / _USUAL_ROWS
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
