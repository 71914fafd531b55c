"""IRAF's multispec axes. Where its help page and its source (wfmspec.x) disagree, files follow the source."""

import re

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.io.formats.fits_header import Cards

_LINEAR = 0
_LOG = 1
_FUNCTIONS = 2
_CHEBYSHEV, _LEGENDRE, _CUBIC_SPLINE, _LINEAR_SPLINE, _EACH_PIXEL, _SAMPLED = range(1, 7)
_DAMAGED = "the multispec dispersion function is damaged or unknown; linearise it with IRAF's dispcor"


def multispec_axis(cards: Cards, n_pixels: int, line: int) -> tuple[Array, float]:
    """The wavelengths of an image line (from 0), NaN past its valid pixels, and the redshift that was removed.

    Its entry reads specN = "aperture beam type start step count redshift low high [functions]".
    """
    # A section of an image keeps the whole image's entries, and the mapping to its "physical" pixels and lines.
    mapping = cards.text("WAXMAP01").split()
    logical = int(mapping[3]) + 1 if mapping[2:3] == ["0"] else line + 1
    number = round((logical - (cards.number("LTV2") or 0)) / (cards.number("LTM2_2") or 1))
    pixel = (np.arange(1, n_pixels + 1) - (cards.number("LTV1") or 0)) / (cards.number("LTM1_1") or 1)
    entry = re.search(rf'spec{number}\s*=\s*"([^"]*)"', cards.iraf_attributes(2))
    if entry is None:
        raise InputError(f"the multispec header has no entry for aperture {number}")
    try:
        fields = [float(field) for field in entry[1].upper().replace("D", "E").split()]
        kind, start, step, count, redshift = fields[2:7]
        if kind not in {_LINEAR, _LOG, _FUNCTIONS}:
            raise InputError("the multispec aperture has no wavelength calibration")
        linear = start + step * (pixel - 1)
        wavelength = _weighted_mean(fields[9:], pixel) if kind == _FUNCTIONS else 10**linear if kind else linear
    except InputError:
        raise
    except (ValueError, IndexError, ZeroDivisionError):
        raise InputError(_DAMAGED) from None
    return np.where((pixel >= 0.5) & (pixel <= count + 0.5), wavelength / (1 + redshift), np.nan), redshift


def _weighted_mean(fields: list[float], pixel: Array) -> Array:
    """Of the functions, each given as its weight, offset, type, order and parameters."""
    values, weights = [], []
    while fields:
        weight, offset, kind, order, *rest = fields
        n_parameters = int(order) + {_CUBIC_SPLINE: 5, _LINEAR_SPLINE: 3, _EACH_PIXEL: 0, _SAMPLED: 1}.get(int(kind), 2)
        if len(rest) < n_parameters or order < 1:
            raise InputError(_DAMAGED)
        values.append(offset + _function(kind, int(order), rest[:n_parameters], pixel))
        weights.append(weight)
        fields = rest[n_parameters:]
    return np.asarray(np.average(values, axis=0, weights=weights))


def _function(kind: float, order: int, parameters: list[float], pixel: Array) -> Array:
    if kind in {_CHEBYSHEV, _LEGENDRE}:
        series = np.polynomial.Chebyshev if kind == _CHEBYSHEV else np.polynomial.Legendre
        return np.asarray(series(parameters[2:], domain=parameters[:2])(pixel))
    from scipy.interpolate import BSpline, make_interp_spline

    if kind in {_CUBIC_SPLINE, _LINEAR_SPLINE}:
        # Uniform B-splines in `order` pieces. IRAF's cubic ones add up to 6, not 1.
        degree, total = (3, 6) if kind == _CUBIC_SPLINE else (1, 1)
        spline = BSpline(np.arange(-degree, order + degree + 1.0), total * np.array(parameters[2:]), degree)
        return np.asarray(spline((pixel - parameters[0]) / (parameters[1] - parameters[0]) * order))
    if kind == _EACH_PIXEL:
        return np.asarray(make_interp_spline(np.arange(1, order + 1), parameters, 1)(pixel))
    if kind == _SAMPLED:
        return np.asarray(make_interp_spline(parameters[1::2], parameters[2::2], 1)(pixel))
    raise InputError(_DAMAGED)
