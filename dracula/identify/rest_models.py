"""Factor models of one category's lines in the rest frame: their fit to a spectrum, and how good that is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dracula.core.arrays import Array, mean_of_known, row_windows
from dracula.core.stored import Stored
from dracula.embed.factors.likelihood import Likelihood, Pixels
from dracula.identify.line_spectra import N_BINS, LineSpectra
from dracula.identify.scan import SCATTER, weights_of
from dracula.prepare.continuum import running_mean

_SMOOTHING = 5
"""In bins. The χ² is of residuals that are smoothed this much, which noise hides less."""
_BROAD_LAG = 8


class Fits(NamedTuple):
    """Of some spectra."""

    lines: Array
    """(spectra, N_BINS) In the observed frame; 0 beyond the model's range."""
    gain: Array
    """(spectra,) The logarithm of the likelihood, over that of a spectrum with no lines."""
    misfit: Array
    """(spectra,) The logarithm of the χ² per bin."""


def at_rest(spectra: LineSpectra, shifts: Array, bins: tuple[int, int]) -> Pixels:
    """The lines from one rest bin up to another. `shifts` are ln(1 + z) in bins, and are rounded."""
    starts, length = bins[0] + np.round(shifts).astype(int), bins[1] - bins[0]
    lines = row_windows(spectra.lines, starts, length, 0)
    variance = row_windows(spectra.variance, starts, length, np.inf)
    return Pixels(lines, variance + np.float32(SCATTER / 9), np.ones((len(lines), 1)))


@dataclass(eq=False)
class RestModel(Stored):
    """On the bins of `LineSpectra`, continued to the blue."""

    likelihood: Likelihood
    first_bin: int
    usual_misfits: Array
    """Evenly spaced quantiles of those of spectra that it rightly fitted, and had not seen."""

    def fit(self, spectra: LineSpectra, shifts: Array) -> Fits:
        """At these ln(1 + z), in bins."""
        model, starts = self.likelihood, -self.first_bin - np.round(shifts).astype(int)
        found = model.fit_once(at_rest(spectra, shifts, (self.first_bin, self.first_bin + len(model.mean))))
        lines = row_windows(found.coefficients.astype(np.float32) @ model.design, starts, N_BINS, 0)
        scatter = row_windows(np.broadcast_to(model.scatter, found.weights.shape), starts, N_BINS, np.inf)
        cost = (found.coefficients[:, 1:] ** 2).sum(axis=1) - np.linalg.slogdet(found.covariance[:, 1:, 1:])[1]
        gain = np.einsum("sb,sb->s", weights_of(spectra) * lines, spectra.lines - lines / 2) - cost / 2
        return Fits(lines, gain, _misfit(spectra.lines - lines + 0 * spectra.flux, spectra.variance, scatter))

    def quality(self, misfit: Array) -> Array:
        """The share of the right fits that are worse: near a half for a usual one, and near 0 for a poor one."""
        return np.asarray(np.interp(misfit, self.usual_misfits, np.linspace(1, 0, len(self.usual_misfits))))


def _misfit(residuals: Array, variance: Array, scatter: Array) -> Array:
    """The mean of two measures. Coarse pixels hide noise from the first, so the second goes by the residuals' own."""
    smooth = running_mean(np.where(np.isfinite(scatter), residuals, np.nan), _SMOOTHING) + 0 * residuals
    lag, noise = _BROAD_LAG, variance / _SMOOTHING + np.minimum(scatter, 1) / 2 + SCATTER / 9
    bends = np.abs(2 * smooth[:, lag:-lag] - smooth[:, : -2 * lag] - smooth[:, 2 * lag :])
    rough = np.pad(running_mean(bends, 101) ** 2 / 3.8, ((0, 0), (lag, lag)), "edge")
    narrow, broad = (np.log(mean_of_known(smooth**2 / one)[:, 0] + 0.05) for one in (noise, np.maximum(noise, rough)))
    return np.asarray((narrow + broad) / 2)
