"""Training the autoencoder: many small networks agree on the features, and a few larger ones learn them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dracula.core.arrays import Array, Progress, part_of
from dracula.embed.autoencoder.compression import ROW_VARIANCE
from dracula.nn.layers import BATCH, Layers, dense, in_batches, new_layers
from dracula.nn.training import Schedule, shuffled_rows, side_by_side, train


@dataclass(frozen=True)
class TrainingPlan:
    """How many networks are trained, of each kind, and for how many steps."""

    n_components: int
    n_networks: int
    n_decoders: int
    steps: int
    seed: int


@dataclass(frozen=True)
class NetworkDesign:
    """One kind of network. The values were chosen on a validation part of the supernova training rows."""

    n_inputs: int
    encoder: tuple[int, ...]
    decoder: tuple[int, ...]
    batch_size: int
    learning_rate: float
    weight_decay: float
    softness: float
    """The share of the variance beyond which a row's loss grows as a distance, not its square."""
    step_factor: int = 1
    noise: float = 0
    """σ of the noise added to the inputs."""
    shift: float = 0
    """σ, in columns, of a random shift of each row: the same supernova at a slightly different velocity."""
    anchor: float = 0
    """The cost of moving a feature one unit from the consensus."""


VOTER = NetworkDesign(
    n_inputs=48,
    encoder=(128, 64),
    decoder=(64, 128),
    batch_size=64,
    learning_rate=0.016,
    weight_decay=0.3,
    softness=0.02,
    noise=0.7,
)
LEARNER = NetworkDesign(
    n_inputs=96,
    encoder=(128, 64),
    decoder=(64, 128, 128),
    batch_size=128,
    learning_rate=0.03,
    weight_decay=0.1,
    softness=0.015,
    step_factor=2,
    shift=0.5,
    anchor=0.002,
)
# The anchor is this much stronger for the first share of the steps. A learner might otherwise settle on features of
# its own, and spoil the average.
_FIRST_ANCHOR = 200
_FIRST_SHARE = 0.05


def _loss(network: Any, batch: Any) -> Any:
    inputs, rows, consensus, row_weights, softness, anchor = batch
    features = dense(network[0], inputs)
    misfit = ((dense(network[1], features) - rows) ** 2).sum(axis=1) / ROW_VARIANCE
    robust = 2 * softness * (jnp.sqrt(1 + misfit / softness) - 1)
    return (row_weights * (robust + anchor * ((features - consensus) ** 2).mean(axis=1))).mean()


def _training(
    design: NetworkDesign, data: tuple[Array, ...], steps: int, anchor: float, seed: list[int]
) -> Iterator[tuple[Any, float]]:
    """The encoder and decoder after each block of steps, and the share of the training that is done."""
    coefficients, slopes, consensus, row_weights = data
    rng = np.random.default_rng(seed)
    width, size = design.n_inputs, consensus.shape[1]
    network = (
        new_layers(rng, (width, *design.encoder, size)),
        new_layers(rng, (size, *design.decoder, width)),
    )
    draw = shuffled_rows(rng, len(coefficients), design.batch_size)
    # Drawing fresh noise for each batch would cost a fifth of the training.
    noise = design.noise * rng.standard_normal((4096 if design.noise else 0, width), np.float32)

    schedule = Schedule(steps * design.step_factor, design.learning_rate, design.weight_decay)
    starts = iter(range(0, schedule.steps, schedule.block))

    def batches(count: int) -> tuple[Array, ...]:
        pull = anchor * (_FIRST_ANCHOR if next(starts) < _FIRST_SHARE * schedule.steps else 1)
        picked = draw(count)
        rows = coefficients[picked, :width]
        if design.shift:
            rows += design.shift * rng.standard_normal((*picked.shape, 1), np.float32) * slopes[picked, :width]
        inputs = rows + noise[rng.integers(len(noise), size=picked.shape)] if design.noise else rows
        constants = (np.full(count, value, np.float32) for value in (design.softness, pull))
        return inputs, rows, consensus[picked], row_weights[picked], *constants

    for block, (trained, _) in enumerate(train(_loss, network, batches, schedule), 1):
        yield trained, min(block * schedule.block / schedule.steps, 1)


def _finish(training: Iterator[tuple[Any, float]], progress: Progress) -> tuple[Layers, Layers]:
    for network, done in training:  # noqa: B007
        progress(done)
    encoder, decoder = jax.device_get(network)
    return encoder, decoder


def _codes(encoder: Layers, coefficients: Array) -> Array:
    return in_batches(partial(dense, encoder), [coefficients[:, : len(encoder[0][0])]], 4 * BATCH)


def _principal_frame(codes: Array, row_weights: Array, count: int) -> tuple[Array, Array]:
    """The centre and the first `count` principal axes (columns) of codes."""
    centre = np.average(codes, axis=0, weights=row_weights)
    centred = codes - centre
    return centre, np.linalg.eigh(((centred * row_weights[:, None]).T @ centred).astype(float))[1][:, ::-1][:, :count]


def train_consensus(
    coefficients: Array, slopes: Array, row_weights: Array, plan: TrainingPlan, progress: Progress
) -> tuple[list[Layers], list[Layers]]:
    """Encoders and decoders that share one feature space, whose axes are in order of variance."""
    row_weights = row_weights / row_weights.mean()
    consensus = np.zeros((len(coefficients), plan.n_components), np.float32)

    def train_many(design: NetworkDesign, count: int, anchor: float, stage: int) -> list[tuple[Layers, Layers]]:
        data = (coefficients, slopes, consensus, row_weights)
        trainings = [_training(design, data, plan.steps, anchor, [plan.seed, stage, n]) for n in range(count)]
        # Compiling takes one core, so the learners' first block is compiled beside the voters', and thrown away.
        ahead = [islice(_training(LEARNER, data, plan.steps, 0, [0]), 1)] if design is VOTER else []
        jobs = [partial(_finish, training) for training in (*ahead, *trainings)]
        return side_by_side(jobs, part_of(progress, stage / 2, (stage + 1) / 2))[len(ahead) :]

    if plan.n_networks > 1:
        joined = np.hstack([_codes(encoder, coefficients) for encoder, _ in train_many(VOTER, plan.n_networks, 0, 0)])
        centre, axes = _principal_frame(joined, row_weights, plan.n_components)
        consensus = ((joined - centre) @ axes).astype(np.float32)
        consensus /= consensus.std() or 1
    networks = train_many(LEARNER, plan.n_decoders, LEARNER.anchor if plan.n_networks > 1 else 0, 1)

    codes = np.mean([_codes(encoder, coefficients) for encoder, _ in networks], axis=0)
    centre, axes = _principal_frame(codes, row_weights, plan.n_components)
    axes = (axes * _signs((codes - centre) @ axes, coefficients)).astype(np.float32)
    for encoder, decoder in networks:
        (last_weights, last_biases), (first_weights, first_biases) = encoder[-1], decoder[0]
        encoder[-1] = [last_weights @ axes, (last_biases - centre) @ axes]
        decoder[0] = [axes.T @ first_weights, first_biases + centre @ first_weights]
    return [encoder for encoder, _ in networks], [decoder for _, decoder in networks]


def _signs(features: Array, coefficients: Array) -> Array:
    """Make each feature rise with the principal components that it follows most; those have no seed."""
    leading = coefficients[:, :10] - coefficients[:, :10].mean(axis=0)
    correlations = features.T @ leading / np.maximum(np.linalg.norm(leading, axis=0), 1e-3)
    return np.where((correlations**3).sum(axis=1) < 0, -1.0, 1.0)
