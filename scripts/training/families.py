"""Learn the families of galaxies and of quasars that redshifts are scanned with."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dracula.core.arrays import Array
from dracula.embed.factors.learning import TrainingRows, learn
from dracula.embed.pca import principal_axes
from dracula.identify.line_spectra import (
    CONTINUUM_WIDTH,
    EDGES,
    STEP,
    WAVELENGTH,
    compressed,
    mean_under_lines,
    uncompressed,
)
from dracula.identify.scan import AMPLITUDE_SIGMAS, FIRST_SHIFT, FactorMixture
from dracula.prepare.continuum import running_mean
from dracula.prepare.rebin import rebin
from training.at_rest import REST_EDGES, REST_STEP, REST_WAVELENGTH, AtRest, forest_transmission
from training.labelled_spectra import LabelledSpectrum

HIGHEST_REDSHIFTS = (1.6, 5.3)
"""Of galaxies and of quasars: a little beyond those that the docs promise."""
_GALAXY_FAMILIES = (10, 3)
_NEAR_QUASAR_FAMILIES = (2, 3)
_FAR_QUASAR_FAMILIES = (2, 3)
_ABSORBED_FAMILIES = (2, 3)
"""How many there are, and the components of each."""
_NEAR_QUASARS = 0.8
"""Up to this redshift, a spectrum shows Hβ and [O III]."""
_OUTFLOW_LINES = {1034: 0.8, 1216: 0.3, 1240: 0.9, 1398: 0.5, 1549: 1.0}
_BLURRED = (0.0, 0.0, 1.5, 3.0)
"""In bins of the rest frame: each is as likely. The last is a resolution of 330."""


def lines_at_rest(flux: Array) -> Array:
    """Of rows on REST_WAVELENGTH that have no gaps. The continuum is taken as `LineSpectra` takes it."""
    level = np.maximum(running_mean(flux.clip(0, None), 4 * CONTINUUM_WIDTH / REST_STEP), 1e-3)
    mean = mean_under_lines(flux / level, REST_STEP)
    mean = running_mean(np.minimum(flux, level * (np.maximum(mean, 1.5) + mean)), CONTINUUM_WIDTH / REST_STEP)
    return compressed((flux - mean) / np.maximum(mean, 0.15 * level + 0.03))


def in_scan_bins(rows: Array, last_shift: int) -> Array:
    """Rows on REST_WAVELENGTH as the means of pairs of bins, from `last_shift` under the first observed bin."""
    start = round(np.log(EDGES[0] / REST_EDGES[0]) / REST_STEP) - 2 * last_shift
    padded = np.pad(rows[:, start:], ((0, 0), (0, -2 * FIRST_SHIFT)), "edge")
    return np.asarray(padded.reshape(len(rows), -1, 2).mean(axis=2))


def last_shift_of(kind: int) -> int:
    return int(np.log1p(HIGHEST_REDSHIFTS[kind]) / STEP)


def _families(lines: Array, sizes: tuple[int, int], seen: Array) -> Array:
    """The components of `FactorMixture`, from `lines` (spectra, rest bins). Each bin counts as much as it is `seen`."""
    from sklearn.cluster import KMeans

    labels, components = KMeans(sizes[0], n_init=4, random_state=0).fit_predict(np.arcsinh(3 * lines) * seen), []
    for own in (lines[labels == label] for label in range(sizes[0])):
        mean = own.mean(axis=0)
        others = own - np.outer((own * seen**2) @ mean / ((mean * seen) @ (mean * seen)), mean)
        weights = (others * seen) @ principal_axes(others * seen, sizes[1] - 1)[1].T
        components.append(
            [*(weights / np.linalg.norm(weights, axis=0)).T @ others / np.sqrt(len(own)), mean / AMPLITUDE_SIGMAS]
        )
    return np.array(components, np.float16)


def with_other_lines(rng: np.random.Generator, flux: Array) -> Array:
    """Galaxies with stronger or weaker nebular lines, as at other redshifts. [O II] and [O III] vary apart."""
    is_line = np.abs(np.log(REST_WAVELENGTH / np.array([[3728.5], [4960.3], [5008.2]]))) < 0.002
    under = running_mean(np.where(is_line.any(axis=0), np.nan, flux), 41)
    factors = rng.lognormal(0.2, 0.55, (len(flux), 2))[:, [0, 1, 1]].astype(np.float32) - 1
    return np.asarray(flux + (factors @ is_line) * (flux - 1.15 * under).clip(0))


def at_several_resolutions(rng: np.random.Generator, flux: Array) -> Array:
    flux = flux.copy()
    for width, rows in zip(_BLURRED, np.array_split(rng.permutation(len(flux)), len(_BLURRED)), strict=True):
        flux[rows] = gaussian_filter1d(flux[rows], width) if width else flux[rows]
    return flux


def galaxy_lines(galaxies: AtRest, templates: Array) -> Array:
    """On REST_WAVELENGTH. `templates` are simulated galaxies, which have the strong lines of distant ones."""
    rng, is_reached = np.random.default_rng(0), REST_WAVELENGTH > 1300  # Lyα never is.
    flux = at_several_resolutions(rng, with_other_lines(rng, np.vstack([galaxies.flux, templates])))
    return lines_at_rest(np.where(is_reached, flux, flux[:, [is_reached.argmax()]]))


def galaxy_families(galaxies: AtRest, templates: Array) -> FactorMixture:
    last_shift = last_shift_of(0)
    # Hα is reached only in the nearest.
    seen = in_scan_bins(
        np.interp(REST_WAVELENGTH, [2000, 3000, 5100, 7000, 9000], [0.2, 1, 1, 0.5, 0.2])[None], last_shift
    )
    lines = in_scan_bins(galaxy_lines(galaxies, templates), last_shift)
    return FactorMixture(_families(lines, _GALAXY_FAMILIES, seen[0]), last_shift)


def absorption_troughs(rng: np.random.Generator, count: int) -> Array:
    """(count, bins) What a broad-absorption quasar's outflow lets through, to the blue of its lines."""
    velocity, width, depth = rng.uniform([0.005, 0.004, 0.7], [0.05, 0.016, 3], (count, 3)).T[:, :, None]
    opacity = sum(
        size * np.exp(-0.5 * np.minimum(((np.log(line / REST_WAVELENGTH) - velocity - width) / width) ** 2, 50))
        for line, size in _OUTFLOW_LINES.items()
    )
    return np.asarray(np.exp(-depth * opacity), np.float32)


def quasar_lines(quasars: AtRest) -> Array:
    """(quasars, rest bins) Each covers a part of the range, so a factor model completes it and takes out its noise."""
    rng, last_shift = np.random.default_rng(0), last_shift_of(1)
    passed = forest_transmission(rng.uniform(2, 4.2, len(quasars.flux)))
    lines = in_scan_bins(lines_at_rest(quasars.flux * passed), last_shift)
    level = running_mean(quasars.flux, CONTINUUM_WIDTH / REST_STEP)
    errors = np.sqrt(in_scan_bins(np.where(quasars.variance > 0, quasars.variance / level**2, np.nan), last_shift) / 2)
    rest = in_scan_bins(REST_WAVELENGTH[None], last_shift)[0]
    # The forest's strength is the simulated one, so it counts where there are no data too.
    errors = np.where(np.isnan(errors) & (rest < 1230), 0.3, errors)
    rows = TrainingRows.of(lines + 0 * errors, errors, free_scale=False)
    model = learn(rows, 10).likelihood
    # Beyond a quasar's own data, the model would only guess. There it has the composite's lines.
    own = running_mean(np.isfinite(errors).astype(float), 61)
    usual = np.median(lines, axis=0)
    whole = usual + own * (model.rebuilt(model.fit(rows.pixels)[0], rows.pixels) - usual) * np.isfinite(model.scatter)
    whole = np.where(rest < 3600, gaussian_filter1d(whole, 2), gaussian_filter1d(whole, 0.6))
    whole *= np.interp(rest, [850, 950, 7000, 7600], [0, 1, 1, 0])
    return np.asarray(whole)


def quasar_families(quasars: AtRest) -> FactorMixture:
    rng, last_shift, whole = np.random.default_rng(0), last_shift_of(1), quasar_lines(quasars)
    rest = in_scan_bins(REST_WAVELENGTH[None], last_shift)[0]
    is_near = quasars.redshifts < _NEAR_QUASARS
    near = _families(whole[is_near], _NEAR_QUASAR_FAMILIES, (rest > 2500) * 1.0)
    far = _families(whole[~is_near], _FAR_QUASAR_FAMILIES, is_seen := (rest < 3600) * 1.0)
    troughs = in_scan_bins(lines_at_rest(absorption_troughs(rng, (~is_near).sum())), last_shift)
    absorbed = _families(
        compressed((1 + uncompressed(whole[~is_near])) * (1 + troughs) - 1), _ABSORBED_FAMILIES, is_seen
    )
    return FactorMixture(np.concatenate([near, far, absorbed]), last_shift)


def sky_variance(faint: Sequence[LabelledSpectrum]) -> Array:
    """(N_BINS,) What the sky's lines add to the variance between them, from the errors of some faint spectra."""
    errors = [(one.spectrum.wavelength, one.spectrum.flux, one.spectrum.error) for one in faint]
    variance = np.array([rebin(*one, EDGES).variance[0] for one in errors if one[2] is not None])  # type: ignore[arg-type]
    variance = np.where(variance > 0, variance, np.nan)
    between = running_mean(variance, 41)
    for _ in range(4):
        between = running_mean(np.minimum(variance, between), 41)
    ratios = np.ma.masked_invalid(variance / np.where(between > 0, between, np.nan))
    return np.asarray((np.ma.median(ratios, axis=0).filled(1) - 1.2).clip(0, 20) * (WAVELENGTH > 4000), np.float32)
