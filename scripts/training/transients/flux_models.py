"""Learn the models of the flux that a transient and its host are fitted with."""

from dataclasses import replace

import numpy as np

from dracula.core.arrays import Array, rows_of_fields
from dracula.embed.factors.learning import TrainingRows, learn
from dracula.embed.factors.likelihood import Pixels
from dracula.identify.transients.host_light import FluxModel, fit_with_host, smooth_terms
from dracula.identify.transients.rest_frame import REST_STEP, REST_WAVELENGTH, RestFlux
from dracula.prepare.continuum import level_of, running_mean
from training import at_rest

_TRANSIENT_FEATURES = 10
_GALAXY_FEATURES = 5
_FAINTEST = 0.05
"""As a share of a spectrum's usual flux. The logarithm is taken of no less."""
_FEWEST_SPECTRA = 4
"""A model says nothing of a bin that fewer cover."""
_CLEANEST = 0.7
"""The share of the spectra with the least host light, from which a transient's model is learnt again."""
_UNREDDENED = 0.25
"""The share of the spectra that are taken to be bluer than one with no dust, by their calibration or their nature."""
_HIGHEST_LINE = 1.15
"""Of a galaxy's flux over its running median. Its narrow lines are fitted apart."""
_SCALING_ROUNDS = 6


def _of_logarithms(data: RestFlux, n_features: int, terms: Array) -> FluxModel:
    """Each spectrum is first rid of its own share of some smooth `terms` (terms, bins), such as its scale."""
    known, flux = np.isfinite(data.flux), np.fmax(data.flux, _FAINTEST * level_of(data.flux))
    values, variance = np.log(flux) * known, np.where(known, data.variance / flux**2 + 1e-4, np.inf)
    weights, mean = 1 / (variance + 0.02), np.zeros(values.shape[1])
    normal = (weights[:, None] * terms) @ terms.T + 1e-3 * np.eye(len(terms))
    for _ in range(_SCALING_ROUNDS):
        own = np.linalg.solve(normal, ((weights * (values - mean)) @ terms.T)[:, :, None])[:, :, 0]
        scaled = values - (own - np.median(own, axis=0)) @ terms
        mean = (weights * scaled).sum(axis=0) / (weights.sum(axis=0) + 1e-9)
    pixels = Pixels(((scaled - mean) * known).astype(np.float32), variance.astype(np.float32), np.ones((len(flux), 1)))
    model = learn(TrainingRows(pixels, mean, 1.0), n_features, most_iterations=5).likelihood
    scatter = np.where(known.sum(axis=0) >= _FEWEST_SPECTRA, model.scatter, np.inf)
    return FluxModel((mean + model.mean).astype(np.float32), model.basis.astype(np.float16), scatter.astype(np.float32))


def galaxy_model(galaxies: at_rest.AtRest) -> FluxModel:
    from scipy.ndimage import median_filter

    flux = np.array([np.minimum(one, _HIGHEST_LINE * median_filter(one, 25)) for one in galaxies.flux])
    flux = running_mean(flux, REST_STEP / at_rest.REST_STEP)
    flux = np.array([np.interp(REST_WAVELENGTH, at_rest.REST_WAVELENGTH, one) for one in flux])
    return _of_logarithms(RestFlux(flux, 0 * flux), _GALAXY_FEATURES, smooth_terms()[:1])


def transient_model(data: RestFlux, galaxy: FluxModel) -> FluxModel:
    """Of some spectra that are alike."""
    terms, count = smooth_terms()[:2], len(data.flux)
    first = _of_logarithms(data, _TRANSIENT_FEATURES, terms)
    fraction = fit_with_host(data, [first] * count, [galaxy] * count).fraction
    clean = rows_of_fields(data, fraction <= max(np.quantile(fraction, _CLEANEST), 0.05))
    model = _of_logarithms(clean, _TRANSIENT_FEATURES, terms)
    reddening = fit_with_host(data, [model] * count, [galaxy] * count).reddening
    return replace(model, unreddened=float(np.quantile(reddening, _UNREDDENED)))
