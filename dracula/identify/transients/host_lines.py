"""The narrow emission lines of a transient's host: the redshift that they give, and the flux without them."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from dracula.core.arrays import Array, runs
from dracula.core.stored import Stored
from dracula.data import sky
from dracula.data.lines import BALMER, wavelengths_of
from dracula.data.units import LIGHT_SPEED
from dracula.identify.line_spectra import N_BINS, STEP, LineSpectra, place_of
from dracula.nn.layers import Layers, dense
from dracula.prepare.continuum import running_mean

# Each line's usual strength against Hα's.
_LINES = {
    "Hα": 1.0,
    "[N II] 6583": 0.6,
    "[S II] 6716": 0.5,
    "[S II] 6731": 0.4,
    "Hβ": 0.4,
    "[O III] 5007": 0.5,
    "[O III] 4959": 0.2,
    "[O II] 3727": 0.4,
}


def _places(*names: str) -> Array:
    """In bins. The networks were trained on wavelengths in air, to a tenth of an Å."""
    return place_of(wavelengths_of(*names, medium="air").round(1).tolist())


_PLACES = _places(*_LINES)
_FORBIDDEN = _places("[O II] 3727", "[Ne III] 3869", "[O III] 4959", "[O III] 5007", "[S II] 6716", "[S II] 6731")
_AT_HYDROGEN = _places(*BALMER, "[N II] 6548", "[N II] 6583")
"""The lines that are taken out: the forbidden ones, and the Balmer lines with [N II]."""
_HALF_WIDTH = 3.2
"""Of what is bridged at each, in bins: 800 km/s."""
_BESIDE_BINS = 5
_STRENGTHS = np.array(list(_LINES.values()))
_SURE_OF_HOST_LINES = 0.8
_SEEN_SIGMAS = 3.0
"""A host's redshift needs that chance, and two lines this high outside the telluric bands, since one may be a spike.
Both were chosen on training objects."""
LIKELY_HOST_LINES = 0.6
"""The chance from which the lines are taken out of the flux."""
WITH_OWN_NARROW_LINES = ("IIn", "Ibn", "SLSN-II", "TDE", "Ia-CSM")
_SEARCHED = np.arange(-24, 24.1, 0.5)
"""In bins around the transient's own redshift: 6,000 km/s to each side."""
_BASE_BINS = (21, 7)
"""The widths of two running medians. A line of the host stands above both, a supernova's peak only above the first."""
_SCATTER_BINS = 121
_SQUARED_MEAN_ROOT = 0.676
"""The square of the mean root of the size of a Gaussian of σ 1."""
_AROUND_PEAK = np.arange(-1.5, 1.6, 0.5)
_ERROR_AT_UNIT_SIGNIFICANCE = 600 / LIGHT_SPEED
_LEAST_ERROR = 100 / LIGHT_SPEED
"""Of ln(1 + z). A supernova's spectrum is seldom calibrated better, and its host turns as fast."""


class LineCandidates(NamedTuple):
    """The best place for a host's lines in each of some spectra."""

    shift: Array
    """(spectra,) ln(1 + z) in bins, if the wavelengths are in air."""
    error: Array
    """(spectra,) Its 1σ, as ln(1 + z)."""
    features: Array
    """(spectra, features) What tells real lines from noise and from the supernova's own peaks."""
    is_seen: Array
    """(spectra, lines) Which stand out, outside the telluric bands."""

    def are_sure(self, chances: Array) -> Array:
        """(spectra,) Whether they give a redshift, by those `chances` that they are real."""
        return np.asarray((chances > _SURE_OF_HOST_LINES) & (self.is_seen.sum(axis=1) >= 2))

    def names(self) -> list[str]:
        """Of the lines that each spectrum shows."""
        return ["; ".join(compress(_LINES, seen)) for seen in self.is_seen]


def _significance(spectra: LineSpectra, base_bins: int) -> tuple[Array, Array]:
    """(spectra, N_BINS) The height of a narrow line at each bin, over the scatter around it; and that height."""
    from scipy.ndimage import gaussian_filter1d, median_filter

    known = np.isfinite(spectra.variance)
    base = np.array([median_filter(row, base_bins, mode="nearest") for row in spectra.lines])
    height = gaussian_filter1d((spectra.lines - base) * known, 0.9)
    scatter = running_mean(np.where(known, np.sqrt(np.abs(height)), np.nan), _SCATTER_BINS) ** 2 / _SQUARED_MEAN_ROOT
    # The noise is higher than around it under the sky's lines.
    roots = np.where(known, spectra.variance, np.nan) ** 0.25
    excess = np.fmax(roots / (running_mean(roots, _SCATTER_BINS) + 1e-6), 1) ** 2
    return height * known / (np.maximum(scatter, 1e-3) * excess), height


def _at_lines(curves: Array, shifts: Array) -> Array:
    """(spectra, lines, shifts) Curves (spectra, N_BINS) where each line lies at some shifts (spectra, shifts)."""
    places = _PLACES[:, None] + shifts[:, None]
    return np.array([np.interp(at, np.arange(N_BINS), curve, 0, 0) for at, curve in zip(places, curves, strict=True)])


def line_candidates(spectra: LineSpectra, shifts: Array, errors: Array) -> LineCandidates:
    """Near the transients' own `shifts`, whose 1σ are the `errors`. Both are (spectra,), and in bins."""
    (broad, height), (sharp, sharp_height) = (_significance(spectra, width) for width in _BASE_BINS)
    tried = shifts[:, None] + _SEARCHED
    rows = np.arange(len(shifts))
    distances = np.log1p((_SEARCHED / np.hypot(errors, 1)[:, None]) ** 2 / 3)
    scores = 4 * _STRENGTHS @ np.arcsinh(_at_lines((broad + sharp) / 2, tried).clip(-3) / 4) - distances
    best = np.where(tried < -2, -np.inf, scores).argmax(axis=1)
    rival = np.where(np.abs(_SEARCHED - _SEARCHED[best, None]) > 2, scores, -np.inf).max(axis=1)

    around = _at_lines(broad, tried[rows, best, None] + _AROUND_PEAK)
    weights = np.where((centres := around[:, :, len(_AROUND_PEAK) // 2]) > 2, centres, 0)
    curvature, slope, _ = np.polyfit(_AROUND_PEAK, np.einsum("sl,slp->ps", weights, around), 2)
    shift = tried[rows, best] + (slope / np.maximum(-2 * curvature, 1e-6)).clip(-1, 1)

    def at_best(curves: Array, offset: float = 0) -> Array:
        return _at_lines(curves, shift[:, None] + offset)[:, :, 0]

    sigmas = at_best(broad), at_best(sharp)
    features = [
        *(np.arcsinh(one / 3) for one in sigmas),
        *(np.arcsinh(at_best(broad, offset)[:, [0, 5]] / 3) for offset in (-2, 2)),
        *(np.arcsinh(at_best(curves)[:, [0, 5]] * 30) / 2 for curves in (height, sharp_height)),
        np.arcsinh(np.column_stack([scores[rows, best], scores[rows, best] - rival]) / 4),
        distances[rows, best],
    ]
    error = np.hypot(_ERROR_AT_UNIT_SIGNIFICANCE / np.maximum(np.linalg.norm(weights, axis=1), 1), _LEAST_ERROR)
    is_telluric = sky.is_in_deep_band(np.outer(np.exp(STEP * shift), wavelengths_of(*_LINES)))
    is_seen = (np.minimum(*sigmas) > _SEEN_SIGMAS) & ~is_telluric
    return LineCandidates(shift, error, np.column_stack(features).astype(np.float32), is_seen)


@dataclass(eq=False)
class HostLineClassifier(Stored, tag="HostLineJudge"):
    """Small networks that tell whether a candidate's lines are the host's."""

    networks: list[Layers]

    def chances(self, features: Array) -> Array:
        """(spectra,) From the `features` of LineCandidates."""
        from scipy.special import softmax

        return np.asarray(np.mean([softmax(dense(one, features), axis=1)[:, 1] for one in self.networks], axis=0))


def narrow_emission(flux: Array, shifts: Array, keeps_hydrogen: Array) -> Array:
    """(spectra, N_BINS) What a host's narrow lines add to the `flux`: all that stands over a bridge across each.

    `shifts` (spectra,) are the hosts' ln(1 + z) in bins, or NaN for one that shows no lines. Where it `keeps_hydrogen`
    (spectra,), the Balmer lines are the transient's own, and so is all under [N II].
    """
    found = np.zeros_like(flux)
    bins = np.arange(N_BINS)
    for row in np.flatnonzero(np.isfinite(shifts)):
        places = _FORBIDDEN if keeps_hydrogen[row] else np.r_[_FORBIDDEN, _AT_HYDROGEN]
        in_line = (np.abs(bins - shifts[row] - places[:, None]) < _HALF_WIDTH).any(axis=0)
        if (clear := np.isfinite(flux[row]) & ~in_line).any():
            beside = running_mean(np.where(clear, flux[row], np.nan)[None], _BESIDE_BINS)[0]
            excess = np.nan_to_num(flux[row] - np.interp(bins, bins[clear], beside[clear])) * in_line
            for start, end in runs(in_line):
                found[row, start:end] = excess[start:end] * (excess[start:end].sum() > 0)
    return found
