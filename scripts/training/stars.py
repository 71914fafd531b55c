"""Train the networks that give a star's subclass and its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dracula.core.arrays import Array, no_progress
from dracula.core.workers import one_thread
from dracula.data.stellar_types import mk_places, mk_subclass
from dracula.identify.line_spectra import N_BINS, LineSpectra
from dracula.identify.stars import LETTERS, StarModel, StarNetworks, within
from dracula.nn.calibration import error_factor
from dracula.nn.network import Architecture
from dracula.nn.training import side_by_side, train_network
from dracula.predict.augmentation import altered
from dracula.predict.feature_extractor import FeatureExtractor
from dracula.predict.parameters import MEASURING, SUBCLASSIFYING, Design
from training.labelled_spectra import LabelledSpectrum

_FOLDS = 5
_COPIES = 24_000
"""Augmented ones, in all; and there are as many as observed."""
_LABEL_WIDTH = 0.6
"""In subclasses: a label counts a little for its neighbours."""
_SPARSE_ENDS = 0.01
"""The share of the training stars, at each end of a parameter's range, that are too few to learn from."""


@dataclass(frozen=True)
class _Plan:
    """What one kind of network sees, and how it is built."""

    range: list[float]
    """In Å."""
    design: Design
    architecture: Architecture


_OF_SUBCLASS = _Plan(
    [3800.0, 9000.0],
    SUBCLASSIFYING,
    Architecture((192, 192, 192), 3e-3, weight_decay=0.3, steps=5000, noise=0.02, batch_size=96),
)
_OF_PARAMETERS = _Plan(
    [3830.0, 7380.0],  # The stars of known parameters reach no further.
    replace(MEASURING, n_general=44),
    Architecture((128, 128), 4e-3, weight_decay=1.5, steps=3500, noise=0.008, batch_size=64),
)


def _trained(flux: Array, targets: Array, chances: Array, plan: _Plan) -> tuple[StarNetworks, Array]:
    """With what the one network that has not seen each row says of it: as it is, and as another instrument sees it.

    `chances` (rows,) are how often each is drawn.
    """
    rng, flux, architecture = np.random.default_rng(0), within(flux, plan.range), plan.architecture
    extractor = FeatureExtractor.fit(flux[rng.choice(len(flux), 3000, p=chances)], plan.design)
    networks = StarNetworks(plan.range, extractor, [])
    binned, folds = extractor.binned(flux), rng.permutation(len(flux)) % _FOLDS
    origins = np.r_[: len(flux), : len(flux), rng.choice(len(flux), _COPIES, p=chances)]
    copies = (altered(rng, binned[part], is_flux=True) for part in np.array_split(origins[len(flux) :], 30))
    inputs = np.vstack([networks.inputs(binned), *map(networks.inputs, copies)])
    drawn = np.r_[origins[-_COPIES:], len(flux) : len(origins)]
    targets = targets[origins].astype(np.float32)
    train = partial(train_network, inputs, targets, steps=architecture.steps)
    jobs = [partial(train, drawn[folds[origins[drawn]] != fold], architecture, seed=[fold]) for fold in range(_FOLDS)]
    with one_thread():
        trained = [network for network, _ in side_by_side(jobs, no_progress)]
    networks.networks = [network.layers for network in trained]
    outputs = np.array([network.outputs(inputs[: 2 * len(flux)]) for network in trained])
    return networks, outputs[np.tile(folds, 2), np.arange(2 * len(flux))].reshape(2, len(flux), -1)


def fit_star_model(stars: Sequence[LabelledSpectrum]) -> StarModel:
    """From those that have a subclass, or parameters."""
    flux = LineSpectra.of([one.spectrum for one in stars], np.zeros(N_BINS, np.float32)).flux
    is_classed = np.array([mk_subclass(one.subclass) is not None for one in stars])
    places = np.full(len(stars), np.nan)
    places[is_classed] = mk_places([one.subclass for one in stars if mk_subclass(one.subclass)])
    targets = np.exp(-0.5 * ((np.arange(10 * len(LETTERS)) - places[is_classed, None]) / _LABEL_WIDTH) ** 2)
    letters = (places[is_classed] // 10).astype(int)
    targets *= np.where(np.arange(targets.shape[1]) // 10 == letters[:, None], 1, 0.3)
    chances = np.bincount(letters)[letters] ** -0.4
    targets /= targets.sum(axis=1, keepdims=True)
    of_subclass, _ = _trained(flux[is_classed], targets, chances / chances.sum(), _OF_SUBCLASS)
    values = np.array([one.parameters for one in stars])
    is_measured = np.isfinite(values).all(axis=1)
    values = values[is_measured]
    limits = np.quantile(values, [_SPARSE_ENDS, 1 - _SPARSE_ENDS], axis=0)
    logs = np.column_stack([np.log(values[:, 0]), values[:, 1:]])
    centres = np.median(logs, axis=0)
    scales = 1.25 * np.abs(logs - centres).mean(axis=0)
    targets = np.stack([(logs - centres) / scales, np.ones(logs.shape)], axis=1)
    of_parameters, unseen = _trained(flux[is_measured], targets, np.full(len(values), 1 / len(values)), _OF_PARAMETERS)
    spanned = np.nanquantile(places[is_measured], [_SPARSE_ENDS, 1 - _SPARSE_ENDS]).round().astype(int).tolist()
    model = StarModel(of_subclass, of_parameters, centres, scales, np.ones(3), limits, spanned)
    found, errors = model.parameters(np.concatenate(unseen)[None])
    return replace(model, error_factors=error_factor((found - np.tile(values, (2, 1))) / errors))
