"""Real galaxies and quasars in the rest frame, completed to the far ultraviolet, so that any redshift can be tried."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array
from dracula.identify.grid import GRID
from dracula.prepare.composites import Stack
from dracula.prepare.continuum import level_of, running_mean
from dracula.prepare.rebin import rebin
from training.labelled_spectra import LabelledSpectrum

REST_STEP = GRID.step / 3
"""In ln λ: 125 km/s."""
REST_EDGES = GRID.edges[0] * np.exp(REST_STEP * np.arange(-4500, 3 * GRID.n_bins + 1))
REST_WAVELENGTH = np.sqrt(REST_EDGES[1:] * REST_EDGES[:-1])
"""From 458 to 10,500 Å, in vacuum."""
_JOIN_BINS = 250
"""A model is scaled to the data over this many bins beside each end."""
_LIKEST_TEMPLATES = 12
_LYMAN_ALPHA = 1215.67
_LYMAN_LIMIT = 912.0


@dataclass
class AtRest:
    """Spectra on REST_WAVELENGTH. The arrays are (spectra, bins), in units of each one's median."""

    flux: Array
    variance: Array
    """Of its own noise; 0 where the flux is a model's."""
    names: Array
    redshifts: Array
    """Both are (spectra,)."""

    @classmethod
    def of(cls, spectra: Sequence[LabelledSpectrum], flux: Array, variance: Array) -> "AtRest":
        names, redshifts = np.array([one.name for one in spectra]), np.array([one.redshift for one in spectra])
        return cls(flux, np.nan_to_num(variance), names, redshifts)


def _rebinned(spectra: Sequence[LabelledSpectrum]) -> tuple[Array, Array]:
    """The flux and its variance, with NaN where there is none."""
    blocks = []
    for one in spectra:
        spectrum = one.spectrum
        assert spectrum.error is not None
        blocks.append(rebin(spectrum.wavelength / (1 + one.redshift), spectrum.flux, spectrum.error, REST_EDGES))
    flux = np.array([np.where(block.coverage[0] > 0.9, block.flux[0], np.nan) for block in blocks], np.float32)
    variance, level = np.array([block.variance[0] for block in blocks], np.float32), level_of(flux).astype(np.float32)
    variance = variance / level**2 + 0 * flux
    # Where the sky is bright or the spectrograph blind, the noise would pass for a line at any other redshift.
    usual = running_mean(variance, 600).clip(max=np.nanmedian(variance, axis=1, keepdims=True))
    is_poor = variance > 6 * usual + 0.01 * (flux / level) ** 2
    return np.where(is_poor, np.nan, flux / level), np.where(is_poor, np.nan, variance)


def _completed(flux: Array, models: Array) -> Array:
    """Each row's gaps and ends from its model, which is scaled to the data beside them."""
    whole, bins = flux.copy(), np.arange(flux.shape[1])
    ratios = running_mean(flux, _JOIN_BINS) / np.maximum(running_mean(models + 0 * flux, _JOIN_BINS), 1e-6)
    for row, model, ratio, known in zip(whole, models, ratios, np.isfinite(flux), strict=True):
        row[~known] = (model * np.interp(bins, bins[known], ratio[known].clip(1e-3)))[~known]
    return whole


def templates_at_rest(wavelength: Array, templates: Array) -> Array:
    """Simulated galaxies (galaxies, wavelengths) on REST_WAVELENGTH. Some go below zero in the ultraviolet."""
    flux = np.array([rebin(wavelength, one, 0 * one, REST_EDGES).flux[0] for one in templates])
    known = np.isfinite(flux[0])
    flux = np.array([np.interp(REST_WAVELENGTH, REST_WAVELENGTH[known], one[known]) for one in flux])
    return np.asarray(flux / level_of(flux[:, REST_WAVELENGTH > 3800]), np.float32).clip(0.01)


def completed_galaxies(galaxies: Sequence[LabelledSpectrum], templates: Array) -> AtRest:
    """Each by one of the `templates_at_rest` that are most like it."""
    rng, (flux, variance) = np.random.default_rng(0), _rebinned(galaxies)
    ours, theirs = (np.arcsinh(running_mean(one, 7)) for one in (flux, templates))
    known = np.isfinite(flux).astype(np.float32)
    distances = known @ theirs.T**2 - 2 * (ours * known) @ theirs.T
    chosen = np.argsort(distances, axis=1)[np.arange(len(flux)), rng.integers(_LIKEST_TEMPLATES, size=len(flux))]
    return AtRest.of(galaxies, _completed(flux, templates[chosen]), variance)


def forest_transmission(redshift: float | Array) -> Array:
    """(..., bins) The mean share of a quasar's light that hydrogen on the way lets through, by Kim et al. 2007."""
    absorbers = (1 + np.asarray(redshift))[..., None] * REST_WAVELENGTH / _LYMAN_ALPHA
    return np.asarray(np.exp(-0.0023 * absorbers**3.65 * (REST_WAVELENGTH < _LYMAN_ALPHA)), np.float32)


def completed_quasars(quasars: Sequence[LabelledSpectrum]) -> AtRest:
    """Each by their composite, and without the mean absorption of its Lyα forest."""
    flux, variance = _rebinned(quasars)
    passed = forest_transmission(np.array([one.redshift for one in quasars]))
    flux, variance = flux / passed, variance / passed**2
    composite = Stack(flux, np.sqrt(variance), np.ones(len(flux))).composite(np.ones(len(flux), bool))
    is_sure, bins = composite.count >= 8, np.arange(flux.shape[1])
    model = np.interp(bins, bins[is_sure], running_mean(composite.flux[None], 5)[0, is_sure])
    model *= np.where(REST_WAVELENGTH < _LYMAN_LIMIT, 0.3, 1)
    whole = _completed(flux, np.broadcast_to(model.astype(np.float32), flux.shape))
    return AtRest.of(quasars, whole, variance)
