"""Missing and noisy pixels, filled in from the rest of their row."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from dracula.core.arrays import Array
from dracula.nn.layers import in_batches, product

_BATCH = 256
_FILL_STEPS = 24


@jax.jit
def _fill(basis: Any, precision: Any, values: Any, weights: Any) -> Any:
    """Blend each pixel, by its weight, with what the others predict for it. Solved by conjugate gradients."""
    diagonal = product(weights, basis.T**2) + precision

    def ratio(top: Any, bottom: Any) -> Any:
        return (top / jnp.maximum(bottom, 1e-30))[:, None]

    def step(_: int, state: Any) -> Any:
        solution, residual, direction, size = state
        image = product(weights * product(direction, basis), basis.T) + precision * direction
        length = ratio(size, (direction * image).sum(axis=1))
        residual = residual - length * image
        new_size = (residual**2 / diagonal).sum(axis=1)
        return (
            solution + length * direction,
            residual,
            residual / diagonal + ratio(new_size, size) * direction,
            new_size,
        )

    right = product(weights * values, basis.T)
    start = (jnp.zeros_like(right), right, right / diagonal, (right**2 / diagonal).sum(axis=1))
    solution = jax.lax.fori_loop(0, _FILL_STEPS, step, start)[0]
    return weights * values + (1 - weights) * product(solution, basis)


def fill(basis: Array, precision: Array, values: Array, weights: Array) -> Array:
    """`values` (rows, columns), filled in. `precision` is how firmly each coefficient of `basis` is held at zero."""
    return in_batches(partial(_fill, basis, precision), [values, weights], _BATCH)
