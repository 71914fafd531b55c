"""The training loop: AdamW with warm-up and cosine decay, compiled in blocks of steps."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np
import optax

from dracula.core.arrays import Array, Progress
from dracula.core.resources import core_count
from dracula.core.workers import one_thread, thread_pool

Loss: TypeAlias = Callable[..., Any]
"""(parameters, batch, *shared) to a number. It must be a module-level function: compiled loops are kept by it."""
Result = TypeVar("Result")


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
