"""A spectrum's age, from the dated spectra nearest to it in feature space."""

import numpy as np

from dracula.core.arrays import Array
from dracula.core.neighbours import nearest

# In a small sample, fifteen neighbours would span most of the ages.
_NEIGHBOURS = 15  # In a large sample.
_FEWEST_NEIGHBOURS = 7
_ROWS_PER_NEIGHBOUR = 20  # Dated spectra in the sample, for each that is used.
# Neighbours that differ by more than both of these, in days and as a share of the age, do not date a spectrum.
_WIDEST_SPREAD = 10.0
_WIDEST_SHARE = 0.75


def estimate_phase(known_features: Array, known_phases: Array, features: Array) -> tuple[Array, Array]:
    """The median phase of each row's nearest dated spectra, and half their 16–84% range, in days."""
    dated = np.isfinite(known_phases)
    if not dated.any():
        return np.full(len(features), np.nan), np.full(len(features), np.nan)
    count = int(np.clip(dated.sum() // _ROWS_PER_NEIGHBOUR, _FEWEST_NEIGHBOURS, _NEIGHBOURS))
    phases = known_phases[dated][nearest(known_features[dated], features, count)[1]]
    low, middle, high = np.percentile(phases, [16, 50, 84], axis=1)
    return middle, (high - low) / 2


def neighbours_disagree(estimate: Array, spread: Array) -> Array:
    """True for each estimate of a phase whose spread is so large that it means nothing. Both are in days."""
    return np.asarray(spread > np.maximum(_WIDEST_SPREAD, _WIDEST_SHARE * np.abs(estimate)))
