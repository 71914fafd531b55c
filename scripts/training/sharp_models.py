"""Learn the models that redshifts are refined with, and make their errors true."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import Spectrum
from dracula.data.units import LIGHT_SPEED
from dracula.embed.pca import principal_axes
from dracula.identify.line_spectra import STEP, LineSpectra
from dracula.identify.refining import RedshiftTemplate
from dracula.nn.calibration import error_factor
from dracula.prepare.continuum import level_of
from dracula.prepare.rebin import rebin
from training import families
from training.at_rest import REST_EDGES, REST_STEP, REST_WAVELENGTH, AtRest
from training.labelled_spectra import LabelledSpectrum

_LEAST_SCATTER = 0.012**2
_KNOTS = 5
_WRONG_SOLUTION = 3000 / LIGHT_SPEED


def _sharp(lines: Array, wavelength: Array, span: tuple[float, float], step: float, size: int) -> RedshiftTemplate:
    """The principal components of some `lines` (spectra, wavelengths), within a `span` in Å."""
    inside = (wavelength > span[0]) & (wavelength < span[1])
    offsets = lines[:, inside] - (mean := lines[:, inside].mean(axis=0))
    # Otherwise emission lines would take every component.
    units = np.sqrt(np.maximum(spread := offsets.std(axis=0), np.median(spread)))
    weights = (offsets / units) @ principal_axes(offsets / units, size)[1].T
    weights /= weights.std(axis=0)
    basis = weights.T @ offsets / len(offsets)
    scatter = np.quantile(np.abs(offsets - weights @ basis), 0.68, axis=0) ** 2 + _LEAST_SCATTER
    start = float(np.log(wavelength[inside][0]))
    return RedshiftTemplate(np.vstack([mean, basis]).astype(np.float16), scatter.astype(np.float32), start, step)


def sharp_models(
    galaxies: AtRest, templates: Array, quasars: AtRest, stars: Sequence[Spectrum]
) -> dict[str, RedshiftTemplate]:
    """`templates` are simulated galaxies; the `stars` are at rest, in vacuum."""
    flux = np.array([rebin(one.wavelength, one.flux, 0 * one.flux, REST_EDGES).flux[0] for one in stars])
    flux = np.array(
        [np.interp(REST_WAVELENGTH, REST_WAVELENGTH[np.isfinite(one)], one[np.isfinite(one)]) for one in flux]
    )
    flux = families.at_several_resolutions(np.random.default_rng(0), np.tile(flux / level_of(flux[:, -2500:]), (2, 1)))
    coarse = np.exp(families.in_scan_bins(np.log(REST_WAVELENGTH)[None], families.last_shift_of(1))[0])
    return {
        "galaxy": _sharp(families.galaxy_lines(galaxies, templates), REST_WAVELENGTH, (2200, 8800), REST_STEP, 10),
        "quasar": _sharp(families.quasar_lines(quasars), coarse, (1150, 7000), STEP, 6),
        "star": _sharp(families.lines_at_rest(flux), REST_WAVELENGTH, (3800, 8900), REST_STEP, 10),
    }


def with_true_errors(
    model: RedshiftTemplate, spectra: Sequence[LabelledSpectrum], sky_variance: Array
) -> RedshiftTemplate:
    """Such that 68% of some spectra lie within their errors, be those small or large."""
    lines, true = (
        LineSpectra.of([one.spectrum for one in spectra], sky_variance),
        np.log1p([one.redshift for one in spectra]),
    )
    starts = true + np.random.default_rng(0).uniform(-0.5, 0.5, len(true)) * STEP
    found, errors = np.transpose(
        [model.refined(one.spectrum, lines, row, starts[row]) for row, one in enumerate(spectra)]
    )
    is_right = np.abs(found - true) < _WRONG_SOLUTION
    misses, errors = (found - true)[is_right], errors[is_right]
    parts = np.array_split(np.argsort(errors), _KNOTS)
    formal = np.array([np.median(errors[part]) for part in parts])
    true = formal * [error_factor(misses[part] / errors[part]) for part in parts]
    return replace(model, errors=np.array([formal, np.maximum.accumulate(true)]))
