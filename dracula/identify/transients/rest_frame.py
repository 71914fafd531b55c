"""A transient's flux in its rest frame, in bins of 750 km/s: fine enough for its broad lines."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, row_windows
from dracula.embed.factors.likelihood import Pixels
from dracula.identify.line_spectra import EDGES, N_BINS, STEP, LineSpectra, mean_under_lines
from dracula.prepare.continuum import usual_size

MERGED = 3
"""How many bins of `LineSpectra` make one."""
FIRST_BIN = -171
N_REST_BINS = 528
REST_STEP = MERGED * STEP
"""In ln λ."""
REST_WAVELENGTH = EDGES[0] * np.exp(FIRST_BIN * STEP + REST_STEP * (np.arange(N_REST_BINS) + 0.5))
"""From 2,600 to 9,760 Å."""
_FAINTEST_CONTINUUM = 0.1
"""As a share of the usual flux."""
_KNEE = 0.2
"""It is low, so that one strong line does not decide what a spectrum is like."""
_LEAST_VARIANCE = 1e-4


def to_rest(values: Array, shifts: Array) -> Array:
    """(spectra, N_REST_BINS) Means of some observed bins (spectra, N_BINS). `shifts` are ln(1 + z) in those bins."""
    at_rest = row_windows(values, FIRST_BIN + np.round(shifts).astype(int), MERGED * N_REST_BINS, np.nan)
    return np.asarray(sum(at_rest[:, start::MERGED] for start in range(MERGED)) / MERGED)


def to_observed(values: Array, shift: float) -> Array:
    """(N_BINS,) The inverse of `to_rest` for one spectrum. Beyond the rest frame's range, it keeps its last value."""
    centres = FIRST_BIN + np.round(shift) + MERGED * np.arange(N_REST_BINS) + (MERGED - 1) / 2
    return np.asarray(np.interp(np.arange(N_BINS), centres, values))


@dataclass
class RestFlux:
    """Each array is (spectra, N_REST_BINS), in the units of `LineSpectra.flux`, with NaN where there is none."""

    flux: Array
    variance: Array

    @classmethod
    def of(cls, spectra: LineSpectra, shifts: Array, without: Array | float = 0) -> Self:
        """`without` (spectra, N_BINS) is taken from the flux first."""
        flux = to_rest(spectra.flux - without, shifts)
        return cls(flux, to_rest(spectra.variance * spectra.continuum**2, shifts) / MERGED + 0 * flux)

    def continuum(self) -> tuple[Array, Array]:
        """The running mean of the flux; and the same, but never much under the noise."""
        size = usual_size(self.flux)
        mean = size * mean_under_lines(self.flux / size, REST_STEP)
        return mean, np.maximum(mean, np.maximum(_FAINTEST_CONTINUUM * size, usual_size(np.sqrt(self.variance))))

    def lines(self) -> Pixels:
        """The flux less its mean, over its continuum. A line of over _KNEE times that counts by its logarithm."""
        (mean, continuum), known = self.continuum(), np.isfinite(self.flux)
        lines = np.where(known, _KNEE * np.arcsinh((self.flux - mean) / continuum / _KNEE), 0)
        variance = np.where(known, self.variance / continuum**2 + _LEAST_VARIANCE, np.inf)
        return Pixels(lines.astype(np.float32), variance.astype(np.float32), np.ones((len(lines), 1)))

    def as_flux(self, lines: Array) -> Array:
        """A model of each spectrum's `lines`, on that spectrum's own continuum."""
        mean, continuum = self.continuum()
        return np.asarray(mean + continuum * _KNEE * np.sinh(lines / _KNEE))
