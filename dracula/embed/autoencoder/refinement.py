"""Using the autoencoder: a first guess from the encoders, then a weighted fit through the decoders."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dracula.core.arrays import Array
from dracula.embed.autoencoder.compression import ROW_VARIANCE, Compression
from dracula.nn.layers import LEAK, Layers, dense, in_batches, product

_BATCH = 256
# The cost of moving a feature one unit from the first guess, and the first damping, in shares of the variance.
_STIFFNESS = 0.003 * ROW_VARIANCE
_DAMPING = 0.01 * ROW_VARIANCE


@jax.jit
def _average(networks: list[Layers], values: Any) -> Any:
    return sum(dense(layers, values) for layers in networks) / len(networks)


def _decode_with_slopes(decoders: list[Layers], features: Any) -> Any:
    """(1 + features, rows, coefficients): the decoded rows, then their derivative along each feature."""
    total: Any = 0
    for (weights, biases), *layers in decoders:
        tangents = jnp.broadcast_to(weights[:, None], (len(weights), len(features), len(biases)))
        stack = jnp.concatenate([(product(features, weights) + biases)[None], tangents])
        is_value = (jnp.arange(len(stack)) == 0)[:, None, None]
        for weights, biases in layers:
            stack = product(stack * jnp.where(stack[0] > 0, 1, LEAK), weights) + is_value * biases
        total += stack
    return total / len(decoders)


def _solve(matrices: Any, vectors: Any) -> Any:
    return jnp.linalg.solve(matrices, vectors[..., None])[..., 0]


@partial(jax.jit, static_argnums=0)
def _encode(steps: int, basis: Any, encoders: Any, decoders: Any, filled: Any, *weighted: Any) -> Any:
    coefficients = product(filled, basis.T)
    guess = _average(encoders, coefficients)
    if not steps:
        return guess
    identity = jnp.eye(guess.shape[1])

    def residuals(stack: Any) -> Any:
        """What decoded coefficients leave of the rows; and any slopes after them, in the same units."""
        if not weighted:
            return coefficients - stack[0], stack[1:]
        values, weights = weighted
        stack = product(stack, basis)
        # Relative to the row's best pixels, so that a noisy row is fitted as freely as a clean one.
        root = jnp.sqrt(weights / jnp.maximum(weights.max(axis=1, keepdims=True), 1e-30))
        return (values - stack[0]) * root, stack[1:] * root

    def cost_of(features: Any, residual: Any) -> Any:
        return (residual**2).sum(axis=1) + _STIFFNESS * ((features - guess) ** 2).sum(axis=1)

    def measure(features: Any) -> Any:
        residual, slopes = residuals(_decode_with_slopes(decoders, features))
        gradient = (slopes * residual).sum(axis=2).T - _STIFFNESS * (features - guess)
        curvature = jnp.einsum("irc,jrc->rij", slopes, slopes, precision="highest")
        return cost_of(features, residual), gradient, curvature + _STIFFNESS * identity

    def step(_: int, state: Any) -> Any:
        trial, best, damping = state
        new = (trial, *measure(trial))
        better = new[1] < best[1]
        best = tuple(jax.vmap(jnp.where)(better, a, b) for a, b in zip(new, best, strict=True))
        damping = jnp.where(better, damping / 3, damping * 8)
        return best[0] + _solve(best[3] + damping[:, None, None] * identity, best[2]), best, damping

    n_rows, size = guess.shape
    nothing = (guess, jnp.full(n_rows, jnp.inf), jnp.zeros_like(guess), jnp.zeros((n_rows, size, size)))
    last, best, _ = jax.lax.fori_loop(0, steps, step, (guess, nothing, jnp.full(n_rows, 3 * _DAMPING)))
    # No step follows the last trial, so it needs no slopes.
    is_better = cost_of(last, residuals(_average(decoders, last)[None])[0]) < best[1]
    return jnp.where(is_better[:, None], last, best[0])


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
    function = partial(_encode, steps, *jax.device_put((compression.basis, encoders, decoders)))
    if weights is None:
        return in_batches(function, [values], _BATCH)
    # A row with every weight 1 takes the plain path whatever its neighbours lack, and so gets the same features.
    plain = (weights == 1).all(axis=1)
    features = np.empty((len(values), len(decoders[0][0][0])), np.float32)
    if plain.any():
        features[plain] = in_batches(function, [values[plain]], _BATCH)
    values, weights = values[~plain], weights[~plain]
    features[~plain] = in_batches(function, [compression.filled(values, weights), values, weights], _BATCH)
    return features


def decode(decoders: list[Layers], features: Array) -> Array:
    """The coefficients that features stand for."""
    return in_batches(partial(_average, jax.device_put(decoders)), [features], 4 * _BATCH)
