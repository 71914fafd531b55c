"""Train the typer's networks."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dracula.core.arrays import Array, Progress
from dracula.core.workers import one_thread
from dracula.data.splits import assign_folds
from dracula.identify import network
from dracula.identify.grid import GRID, N_CHANNELS, age_of
from dracula.identify.model import Typer
from dracula.identify.network import Sizes, Weights
from dracula.identify.training.augmentation import Augmenter
from dracula.identify.training.calibration import calibrated
from dracula.identify.training.examples import TyperExamples
from dracula.nn.layers import new_layers
from dracula.nn.training import Schedule, side_by_side, train

_BATCH = 48
# The share of the catalogue's types and of its redshifts that are taken to be simply wrong.
_WRONG_TYPES = 0.002
_WRONG_REDSHIFTS = 0.01
_AGE_WEIGHT = 0.5


@dataclass(frozen=True)
class Plan:
    """How to train. The values were chosen on a validation part of the training objects."""

    steps: int
    members: int
    """Networks. Each leaves out another part of the objects, on which it is then calibrated."""
    sizes: Sizes = Sizes()  # noqa: RUF009
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    dropout: tuple[float, float] = (0.15, 0.05)


def _new_weights(rng: np.random.Generator, sizes: Sizes, n_types: int, n_groups: int) -> Weights:
    inputs = (N_CHANNELS, *sizes.filters[:-1])
    shapes = zip(GRID.convolutions, inputs, sizes.filters, strict=True)
    hidden, output = new_layers(rng, (sizes.sliding, sizes.hidden, n_types + 2 + 2 * n_groups))
    kernel = rng.normal(0, 0.02, (len(GRID.taps), sizes.filters[-1], sizes.sliding))
    return {
        "convolutions": [
            new_layers(rng, (stride * width * count, filters))[0] for (stride, width), count, filters in shapes
        ],
        "kernel": kernel.astype(np.float32),
        "bias": np.zeros(sizes.sliding, np.float32),
        "hidden": hidden,
        "output": output,
        "prior": np.tile(-np.log(2 + np.abs(GRID.positions, dtype=np.float32) / 4)[:, None], n_types),
    }


def _laplace(offset: Any, scale: Any) -> Any:
    return -jnp.abs(offset) / scale - jnp.log(2 * scale)


def _loss(weights: Weights, batch: Any) -> Any:
    """The negative log likelihood of the catalogue's type, redshift and phase together, averaged over a batch."""
    inputs, labels, shift, shift_error, age, group, *kept = batch
    spectrum = network.sliding_spectrum(jnp, GRID, weights["kernel"])
    reading = network.read(jnp, GRID, weights | {"spectrum": spectrum}, inputs, kept)
    odds = jnp.exp(reading.logits - jax.lax.stop_gradient(reading.logits.max(axis=(1, 2), keepdims=True)))
    at_position = (odds * (labels[:, None] + _WRONG_TYPES / labels.shape[1])).sum(axis=2) / odds.sum(axis=(1, 2))[
        :, None
    ]
    near = jnp.exp(
        _laplace(reading.shift - jnp.nan_to_num(shift)[:, None], jnp.hypot(reading.spread, shift_error[:, None]))
    )
    joint = at_position * jnp.where(jnp.isnan(shift)[:, None], 1, near + _WRONG_REDSHIFTS / 500) + 1e-20
    ours, spread = ((values * group[:, None]).sum(axis=2) for values in (reading.age, reading.age_spread))
    where = jax.lax.stop_gradient(joint / joint.sum(axis=1, keepdims=True))
    dating = (where * _laplace(ours - jnp.nan_to_num(age)[:, None], spread)).sum(axis=1)
    return -(jnp.log(joint.sum(axis=1)) + _AGE_WEIGHT * jnp.where(jnp.isnan(age), 0, dating)).mean()


def fit_network(examples: TyperExamples, hosts: Array, plan: Plan, seed: list[int], progress: Progress) -> Weights:
    """Train on augmented copies of the examples."""
    rng, n_groups = np.random.default_rng(seed), len(examples.groups)
    augmenter, weights = Augmenter(examples, hosts, rng), _new_weights(rng, plan.sizes, len(examples.types), n_groups)
    shift_errors = examples.redshift_error / GRID.step / (1 + np.nan_to_num(examples.redshift))
    groups = np.eye(n_groups)[examples.group_numbers]
    shapes = ((1, plan.sizes.filters[-1]), (1, plan.sizes.sliding))

    def batch() -> tuple[Array, ...]:
        rows, flux, shifts, phases = augmenter.draw(_BATCH)
        kept = [
            (rng.random((_BATCH, *shape)) > share) / (1 - share)
            for shape, share in zip(shapes, plan.dropout, strict=True)
        ]
        return (
            GRID.channels(flux),
            examples.labels[rows],
            shifts,
            shift_errors[rows],
            age_of(phases),
            groups[rows],
            *kept,
        )

    def batches(count: int) -> tuple[Array, ...]:
        return tuple(np.array(parts, np.float32) for parts in zip(*(batch() for _ in range(count)), strict=True))

    schedule = Schedule(plan.steps, plan.learning_rate, plan.weight_decay, block=10)
    for block, (trained, _) in enumerate(train(_loss, weights, batches, schedule), 1):
        weights = trained
        progress(min(block * schedule.block / plan.steps, 1))
    return dict(jax.device_get(weights))


def folds_of(examples: TyperExamples, plan: Plan, seed: int) -> Array:
    """(rows,) The network that does not see each row's object."""
    return assign_folds(examples.group_numbers, examples.objects, plan.members, seed)


def fit_networks(
    examples: TyperExamples, hosts: Array, plan: Plan, seed: int, progress: Progress
) -> tuple[list[Weights], Array]:
    """The networks, in half precision; and for each row, the one that has not seen its object."""
    folds = folds_of(examples, plan, seed)
    jobs = [partial(fit_network, examples[folds != fold], hosts, plan, [seed, fold]) for fold in range(plan.members)]
    # Idle BLAS threads spin, and would take the cores from JAX.
    with one_thread():
        networks = side_by_side(jobs, progress)
    return jax.tree.map(lambda values: values.astype(np.float16), networks), folds


def fit_typer(examples: TyperExamples, hosts: Array, plan: Plan, seed: int, progress: Progress) -> Typer:
    """`hosts` are galaxies' spectra, as `Augmenter` takes them."""
    networks, folds = fit_networks(examples, hosts, plan, seed, progress)
    return calibrated(networks, examples, folds)
