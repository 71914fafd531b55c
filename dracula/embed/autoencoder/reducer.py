"""The built-in autoencoder: a consensus of many small networks. docs/methods.md explains the design."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from dracula.core.arrays import Array, sample_rows, take_with_errors
from dracula.core.parameters import Count, Seed
from dracula.embed.autoencoder.compression import ROW_VARIANCE, Compression
from dracula.embed.base import Context, Reducer, ReducerParameters, central_differences
from dracula.nn.layers import BATCH, LEAK, Layers, dense, in_batches, product

_SAMPLE_VALUES = 30_000_000
_FULL_TRAINING_ROWS = 2000


# The cost of moving a feature one unit from the first guess, and the first damping, in shares of the variance.
_STIFFNESS = 0.003 * ROW_VARIANCE
_DAMPING = 0.01 * ROW_VARIANCE


class AutoencoderParameters(ReducerParameters):
    """The built-in autoencoder. It uses errors and takes missing pixels."""

    n_components: Annotated[Count, Field(le=64)] = 4
    """Number of features."""
    n_networks: Count | None = None
    """Networks whose consensus sets the features. Unset: 32, or 8 below 200 rows."""
    n_decoders: Count = 4
    """Larger networks that learn that consensus, and whose average is the model."""
    steps: Count | None = None
    """Steps of each consensus network; a decoder takes twice as many. Unset: 1,000, fewer below 2,000 rows."""
    refine_steps: NonNegativeInt = 4
    """Gauss-Newton steps that fit each row's features through the decoder."""
    max_rows: Count | None = None
    """Rows to train on, drawn at random. Unset: 100,000 of 300 columns, or as many values."""
    seed: Seed | None = None
    """Unset: SEED."""


@dataclass
class AutoencoderModel(Reducer):
    """Averaged encoders and decoders around a linear compression of the rows."""

    name = "Autoencoder"
    parameters = AutoencoderParameters
    weighted = True
    has_errors = True

    compression: Compression
    encoders: list[list[list[Array]]]
    decoders: list[list[list[Array]]]
    refine_steps: int

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: AutoencoderParameters, context: Context) -> Self:
        from dracula.embed.autoencoder.consensus import TrainingPlan, train_consensus

        seed = context.seed if settings.seed is None else settings.seed
        chosen = sample_rows(len(matrix), settings.max_rows or _SAMPLE_VALUES // max(matrix.shape[1], 300), seed)
        if len(chosen) < len(matrix):
            context.say(f"The Autoencoder trains on {len(chosen):,} rows drawn from the {len(matrix):,}.")
        compression, coefficients, slopes, row_weights = Compression.fit(*take_with_errors(matrix, errors, chosen))
        n_networks = settings.n_networks or (32 if len(chosen) >= 200 else 8)
        steps = settings.steps or int(1000 * np.clip(np.sqrt(len(chosen) / _FULL_TRAINING_ROWS), 0.3, 1))
        plan = TrainingPlan(settings.n_components, n_networks, min(settings.n_decoders, n_networks), steps, seed)
        encoders, decoders = train_consensus(coefficients, slopes, row_weights, plan, context.progress)
        return cls(compression, encoders, decoders, settings.refine_steps)

    def encode(self, rows: Array, errors: Array | None) -> Array:
        values, weights = self.compression.standardise(rows, errors)
        return encode(self.compression, self.encoders, self.decoders, values, weights, steps=self.refine_steps)

    def inverse_transform(self, features: Array) -> Array:
        return self.compression.expand(decode(self.decoders, features))

    def slopes(self, features: Array) -> Array:
        # The rows are linear in the coefficients, of which there are fewer.
        changes = central_differences(partial(decode, self.decoders), features)
        return np.asarray(product(changes, self.compression.basis) * np.float64(self.compression.scale))

    def pixel_weights(self, errors: Array | None) -> Array | float:
        return 1.0 if errors is None else 1 / (1 + (errors / self.compression.tolerance) ** 2)

    def summary(self) -> dict[str, Any]:
        import jax

        return {"device": jax.devices()[0].device_kind}


def _average(networks: list[Layers], values: Array) -> Array:
    return np.asarray(sum(dense(layers, values) for layers in networks) / len(networks))


def _decode_with_slopes(decoders: list[Layers], features: Array) -> Array:
    """(1 + features, rows, coefficients): the decoded rows, then their derivative along each feature."""
    total = np.zeros((1 + features.shape[1], len(features), len(decoders[0][-1][1])), np.float32)
    for (weights, biases), *layers in decoders:
        stack = np.empty((len(total), len(features), len(biases)), np.float32)
        stack[0] = features @ weights + biases
        stack[1:] = weights[:, None]
        for weights, biases in layers:
            stack *= np.maximum(stack[0] > 0, np.float32(LEAK))
            stack = product(stack, weights)
            stack[0] += biases
        total += stack
    return total / len(decoders)


def _encode(steps: int, basis: Array, encoders: list[Layers], decoders: list[Layers], *rows: Array) -> Array:
    """`rows` are the filled values, and then, if they have weights, the values as they are and those."""
    coefficients = rows[0] @ basis.T
    guess = _average(encoders, coefficients)
    # Relative to the row's best pixels, so that a noisy row is fitted as freely as a clean one.
    root = np.sqrt(rows[2] / np.maximum(rows[2].max(axis=1, keepdims=True), 1e-30)) if len(rows) > 1 else None

    def misses(stack: Array, features: Array) -> tuple[Array, Array]:
        """The cost of some features; and what their decoded `stack` leaves of the rows, with any slopes after that."""
        if root is None:
            stack[0] = coefficients - stack[0]
        else:
            stack = product(stack, basis)
            stack[0] = rows[1] - stack[0]
            stack *= root
        return np.vecdot(stack[0], stack[0]) + _STIFFNESS * ((features - guess) ** 2).sum(axis=1), stack

    best = guess.copy()
    trial = guess
    n_rows, size = guess.shape
    lowest = np.full(n_rows, np.inf, np.float32)
    products = np.zeros((n_rows, size, 1 + size), np.float32)
    damping = np.full(n_rows, 3 * _DAMPING, np.float32)
    for _ in range(steps):
        cost, stack = misses(_decode_with_slopes(decoders, trial), trial)
        is_better = cost < lowest
        best[is_better], lowest[is_better] = trial[is_better], cost[is_better]
        products[is_better] = (stack[1:].transpose(1, 0, 2) @ stack.transpose(1, 2, 0))[is_better]
        damping = np.where(is_better, damping / 3, damping * 8)
        gradient = products[:, :, :1] - _STIFFNESS * (best - guess)[:, :, None]
        curvature = products[:, :, 1:] + (_STIFFNESS + damping)[:, None, None] * np.eye(size)
        trial = best + np.linalg.solve(curvature, gradient)[:, :, 0].astype(np.float32)
    # No step follows the last trial, so it needs no slopes.
    return np.where((misses(_average(decoders, trial)[None], trial)[0] < lowest)[:, None], trial, best)


def encode(
    compression: Compression,
    encoders: list[Layers],
    decoders: list[Layers],
    values: Array,
    weights: Array | None,
    *,
    steps: int,
) -> Array:
    """The features (float32) of standardised rows."""
    function = partial(_encode, steps, compression.basis, encoders, decoders)
    if weights is None:
        return in_batches(function, [values])
    # A row with every weight 1 takes the plain path whatever its neighbours lack, and so gets the same features.
    plain = (weights == 1).all(axis=1)
    features = np.empty((len(values), len(decoders[0][0][0])), np.float32)
    if plain.any():
        features[plain] = in_batches(function, [values[plain]])
    values, weights = values[~plain], weights[~plain]
    features[~plain] = in_batches(function, [compression.filled(values, weights), values, weights])
    return features


def decode(decoders: list[Layers], features: Array) -> Array:
    """The coefficients that features stand for."""
    return in_batches(partial(_average, decoders), [features], 2 * BATCH)
