"""Errors and probabilities, made true on rows that the networks have not seen."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.noise import ONE_SIGMA


def error_factor(misses: Array, weights: Array | None = None) -> Array:
    """What errors must be multiplied by for 68% of the `misses`, which are in units of them, to lie within one.

    `misses` is (rows,) or (rows, quantities), and so are any `weights`.
    """
    method: Any = "linear" if weights is None else "inverted_cdf"
    return np.asarray(np.quantile(np.abs(misses), ONE_SIGMA, axis=0, weights=weights, method=method))


def vote_weights(logs: Array, labels: Array, counts: Array | float = 1) -> tuple[Array, Array]:
    """The weights and offsets that best predict the labels of rows that the networks did not train on."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    n_networks, n_rows, n_classes = logs.shape
    even = np.r_[np.full(n_networks, 1 / n_networks), np.zeros(n_classes)]

    def cost(values: Array) -> float:
        combined = log_softmax(np.tensordot(values[:n_networks], logs, 1) + values[n_networks:], axis=1)
        # The pull to an even vote keeps a task with no mistakes from driving the weights to infinity.
        return float(
            (-(counts * combined[np.arange(n_rows), labels]).sum() + 2 * ((values - even) ** 2).sum()) / n_rows
        )

    best = minimize(cost, even, bounds=[(0, None)] * n_networks + [(None, None)] * n_classes).x
    return best[:n_networks], best[n_networks:]
