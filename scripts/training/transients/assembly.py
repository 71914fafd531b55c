"""Train the library of known supernovae, and the models of their hosts and their decline rates."""

import numpy as np

from dracula.core.arrays import Array, median_of_known, rows_of_fields
from dracula.core.workers import one_thread
from dracula.data.transient_types import group_of
from dracula.data.units import LIGHT_SPEED
from dracula.embed.factors.learning import TrainingRows, learn
from dracula.embed.factors.likelihood import Pixels
from dracula.identify.line_spectra import STEP
from dracula.identify.transients import host_lines
from dracula.identify.transients.decline import lines_in_range
from dracula.identify.transients.host_lines import HostLineClassifier, LineCandidates
from dracula.identify.transients.library import KnownSpectra, ModelledLibrary
from dracula.identify.transients.models import TransientModels
from dracula.identify.transients.rest_frame import N_REST_BINS, REST_WAVELENGTH, RestFlux
from dracula.nn.network import Architecture
from dracula.nn.training import train_network
from training.at_rest import AtRest
from training.transients.decline import fit_decline_model
from training.transients.flux_models import galaxy_model, transient_model
from training.transients.known import KnownTransients

_JUDGE = Architecture((32,), 3e-3, weight_decay=0.3, steps=2500, noise=0.03, batch_size=128)
_N_JUDGES = 3
_SAME_REDSHIFT = 400 / LIGHT_SPEED
_N_COEFFICIENTS = 48
_MOST_LEARNT_FROM = 3000
_FEWEST_BINS = 180
_NOISIEST = 0.6
"""A library spectrum's noise is under this share of the variance of its lines."""
_SPECTRA_FOR_A_FLUX_MODEL = 280
_MOST_FLUX_MODELS = 16
"""Of one group."""


def _fit_line_classifier(known: KnownTransients, found: LineCandidates) -> HostLineClassifier:
    is_right = np.abs(found.shift - known.shifts) * STEP < _SAME_REDSHIFT
    # An object counts by the root of its number of spectra.
    chances = known.is_exact / np.sqrt(np.bincount(known.objects)[known.objects])
    rows = np.random.default_rng(0).choice(len(chances), 4 * len(chances), p=chances / chances.sum())
    targets = np.eye(2, dtype=np.float32)[is_right.astype(int)]
    networks = (
        train_network(found.features, targets, rows, _JUDGE, steps=_JUDGE.steps, seed=[one]) for one in range(_N_JUDGES)
    )
    return HostLineClassifier([network.layers for network, _ in networks])


def _fit_library(known: KnownSpectra, lines: Pixels, groups: Array) -> ModelledLibrary:
    designs = np.zeros((groups.max() + 1, 1 + _N_COEFFICIENTS, N_REST_BINS), np.float16)
    coefficients = np.zeros((len(groups), 1 + _N_COEFFICIENTS), np.float16)
    for group in range(len(designs)):
        own = np.flatnonzero(groups == group)
        rows = TrainingRows(lines[own[:: 1 + len(own) // _MOST_LEARNT_FROM]], np.zeros(N_REST_BINS), 1.0)
        # A small group has few components, or they would hold its very spectra.
        model = learn(rows, min(_N_COEFFICIENTS, len(own) // 4), most_iterations=8).likelihood
        designs[group, : len(model.design)] = model.design
        coefficients[own, : len(model.design)] = model.fit_once(lines[own]).coefficients
    return ModelledLibrary(known, designs, groups.astype(np.int8), coefficients)


def _alike(library: ModelledLibrary) -> Array:
    """(spectra,) A number for each set of spectra of one group whose lines have a similar shape."""
    from sklearn.cluster import KMeans

    shapes = library.expanded.lines[:, (REST_WAVELENGTH > 3900) & (REST_WAVELENGTH < 7200)]
    shapes, found = shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-9), np.full(len(shapes), -1, np.int16)
    for own in library.groups == np.unique(library.groups)[:, None]:
        count = int(np.clip(own.sum() // _SPECTRA_FOR_A_FLUX_MODEL, 1, _MOST_FLUX_MODELS))
        found[own] = found.max() + 1 + KMeans(count, n_init=3, random_state=0).fit_predict(shapes[own])
    return found


def fit_transient_models(known: KnownTransients, galaxies: AtRest) -> TransientModels:
    credits, (fitted, errors) = known.credits, known.unaided_shifts
    candidates = host_lines.line_candidates(known.spectra, fitted, errors)
    classifier = _fit_line_classifier(known, candidates)
    chances, is_interacting = (
        classifier.chances(candidates.features),
        np.isin(credits.types, host_lines.WITH_OWN_NARROW_LINES),
    )
    of_lines = np.where(chances > host_lines.LIKELY_HOST_LINES, candidates.shift, np.nan)
    emission = host_lines.narrow_emission(known.spectra.flux, of_lines, is_interacting)
    flux = RestFlux.of(known.spectra, known.shifts, emission)
    lines, groups = flux.lines(), np.array([group_of(name) for name in credits.types.tolist()])

    n_bins, noise = lines.known.sum(axis=1), median_of_known(np.where(lines.known, lines.variance, np.nan), axis=1)
    # A spectrum that has no name may be of a test object.
    kept = np.flatnonzero(
        (n_bins >= _FEWEST_BINS) & (noise * n_bins < _NOISIEST * (lines.values**2).sum(axis=1)) & (credits.names != "")
    )
    guessed = np.where(known.unaided["group"] == groups, known.unaided["phase"], np.nan)
    described = KnownSpectra.covering(
        lines[kept],
        name=np.strings.encode(credits.names[kept]),
        type=np.strings.encode(credits.types[kept]),
        phase=np.where(np.isnan(known.phases), guessed, known.phases)[kept].astype(np.float32),
        phase_from=np.select([np.isfinite(known.phases), np.isfinite(guessed)], [b"given", b"fitted"], b"")[kept],
        reference=np.strings.encode(credits.references[kept]),
    )
    with one_thread():
        library = _fit_library(described, lines[kept], np.unique(groups[kept], return_inverse=True)[1])
        sets, galaxy = _alike(library), galaxy_model(galaxies)
        models = [transient_model(rows_of_fields(flux, kept[sets == one]), galaxy) for one in range(sets.max() + 1)]
        fitted = np.where(candidates.are_sure(chances), candidates.shift, fitted)
        as_fitted = lines_in_range(RestFlux.of(known.spectra, fitted, emission))
        rates = np.where((groups == "Ia")[:, None], credits.decline_rates, np.nan)
        decline = fit_decline_model(lines_in_range(flux), as_fitted, rates, known.phases, known.objects)
    return TransientModels(library, models, sets, galaxy, classifier, decline)
