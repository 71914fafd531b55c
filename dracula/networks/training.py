"""The training loop: AdamW with warm-up and cosine decay, compiled in blocks of steps."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np
import optax

from dracula.core.arrays import Array, Progress
from dracula.core.resources import core_count

Loss: TypeAlias = Callable[[Any, Any], Any]
"""(parameters, batch) to a number. It must be a module-level function: compiled loops are kept by it."""
Result = TypeVar("Result")

_ADAM = optax.scale_by_adam()


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    steps: int
    learning_rate: float
    weight_decay: float
    block: int = 100
    """Steps in one compiled call. Batches are made a block at a time, so memory does not grow with `steps`."""

    def rates(self) -> Array:
        """The learning rate at each step, (blocks, block); zero for the steps that pad the last block."""
        step = np.arange(-(-self.steps // self.block) * self.block)
        warm = max(self.steps // 10, 1)
        decay = 0.5 + 0.5 * np.cos(np.pi * np.clip((step - warm) / max(self.steps - warm, 1), 0, 1))
        rates = self.learning_rate * np.minimum((step + 1) / warm, decay) * (step < self.steps)
        return np.asarray(rates, np.float32).reshape(-1, self.block)


@partial(jax.jit, static_argnums=0)
def _run_block(loss: Loss, state: Any, batches: Any, rates: Any, weight_decay: Any) -> Any:
    def step(state: Any, inputs: Any) -> Any:
        (parameters, moments), (batch, rate) = state, inputs
        value, gradients = jax.value_and_grad(loss)(parameters, batch)
        updates, moments = _ADAM.update(gradients, moments)
        parameters = jax.tree.map(lambda p, u: p - rate * (u + weight_decay * p), parameters, updates)
        return (parameters, moments), value

    state, losses = jax.lax.scan(step, state, (batches, rates))
    return state, losses.mean()


def train(
    loss: Loss, parameters: Any, batches: Callable[[int], Any], schedule: Schedule
) -> Iterator[tuple[Any, float]]:
    """Yield the parameters and the mean loss after each block. `batches(n)` gives n batches, stacked."""
    zeros = jax.tree.map(np.zeros_like, parameters)
    state = jax.device_put((parameters, optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros)))
    for rates in schedule.rates():
        state, mean_loss = _run_block(loss, state, batches(len(rates)), rates, np.float32(schedule.weight_decay))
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
    done = [0.0] * len(jobs)
    stopped = threading.Event()

    def report(index: int, fraction: float) -> None:
        if stopped.is_set():
            raise InterruptedError
        done[index] = fraction
        progress(sum(done) / len(done))

    with ThreadPoolExecutor(min(core_count(), 8)) as pool:
        try:
            return list(pool.map(lambda index: jobs[index](partial(report, index)), range(len(jobs))))
        finally:
            stopped.set()
