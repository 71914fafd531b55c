"""Train the small network that tells the right redshift among a spectrum's candidates."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dracula.core.arrays import Array
from dracula.identify.candidates import IS_FREE, KIND_OF_CANDIDATE, SCANNED_KINDS, Candidates
from dracula.identify.line_spectra import STEP
from dracula.nn.layers import Layers, dense, new_layers
from dracula.nn.training import Schedule, shuffled_rows, train
from training.labelled_spectra import LabelledSpectrum

_RIGHT_WITHIN = np.array([3.4, 10])
"""In bins, for each of the SCANNED_KINDS: 850 and 2,500 km/s."""
_OTHER_KIND = 0.1
"""What the right redshift counts for, if it is the other kind's."""
_WRONG_LABELS = 0.002
_HIDDEN = (96, 64)
_SCHEDULE = Schedule(6000, 4e-3, 0.15)
_BATCH = 96


def rightness(found: Candidates, spectra: Sequence[LabelledSpectrum]) -> Array:
    """(spectra, free candidates + 1) What each counts for as an answer. The last stands for none of them."""
    kinds = np.array([SCANNED_KINDS.index(one.label) for one in spectra])[:, None]
    misses = np.abs(found.shift[:, IS_FREE] - np.log1p([[one.redshift] for one in spectra]) / STEP)
    right = (misses < _RIGHT_WITHIN[kinds]) * np.where(KIND_OF_CANDIDATE[IS_FREE] == kinds, 1, _OTHER_KIND)
    return np.column_stack([right, ~right.any(axis=1)]).astype(np.float32)


def _loss(layers: Layers, batch: Any) -> Any:
    features, right = batch
    chances = jax.nn.softmax(jnp.pad(dense(layers, features)[:, :, 0], ((0, 0), (0, 1))))
    return -jnp.log((chances * right).sum(axis=1) + _WRONG_LABELS).mean()


def fit_ranker(features: Array, right: Array, seed: int) -> Layers:
    """`features` are (spectra, free candidates, features), and `right` is their `rightness`."""
    rng = np.random.default_rng(seed)
    layers, draw = new_layers(rng, (features.shape[2], *_HIDDEN, 1)), shuffled_rows(rng, len(right), _BATCH)

    def batches(count: int) -> tuple[Array, Array]:
        return features[rows := draw(count)], right[rows]

    *_, (layers, _) = train(_loss, layers, batches, _SCHEDULE)
    return list(jax.device_get(layers))
