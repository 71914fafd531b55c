"""The likelihood of a galaxy or a quasar at every redshift, by FFT."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.identify.line_spectra import N_BINS, LineSpectra

SCATTER = 0.03**2
"""The variance that any model leaves in the lines of a spectrum with no noise."""
FIRST_SHIFT = -3
"""In bins. The nearest galaxies approach."""
AMPLITUDE_SIGMAS = 2.0
"""The prior on the strength of a model's mean spectrum is this many σ above zero."""


def weights_of(spectra: LineSpectra) -> Array:
    return np.asarray(1 / (spectra.variance + np.float32(SCATTER)))


@dataclass(eq=False)
class FactorMixture(Stored, tag="Families"):
    """A mixture of small factor models of one kind of object's lines.

    Each model is narrow, so its Gaussian prior rules out what a free fit would take, such as negative emission.
    """

    components: Array
    """(models, components, rest bins) Their coefficients are unit Gaussians. The last is the model's mean over
    AMPLITUDE_SIGMAS, and its coefficient is centred on that number.
    """
    last_shift: int
    """In bins: the highest redshift. The rest bins start this far to the blue of the observed ones."""

    @property
    def shifts(self) -> Array:
        return np.arange(FIRST_SHIFT, self.last_shift + 1)

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        return [(row, column) for row in range(self.components.shape[1]) for column in range(row + 1)]

    @cached_property
    def shapes(self) -> Array:
        """(components, models, rest bins) In single precision."""
        return self.components.astype(np.float32).transpose(1, 0, 2)

    @cached_property
    def _length(self) -> int:
        from scipy import fft

        return int(fft.next_fast_len(self.components.shape[2], real=True))

    @cached_property
    def _transforms(self) -> tuple[Array, Array]:
        """(terms, models, frequencies) Of the components, and of the products of their pairs."""
        from scipy import fft

        products = np.array([self.shapes[row] * self.shapes[column] for row, column in self._pairs])
        return fft.rfft(self.shapes, self._length), fft.rfft(products, self._length)

    def scan(self, lines: Array, weights: Array) -> "Scan":
        """Of a few spectra's `lines` and their `weights` (spectra, N_BINS)."""
        from scipy import fft

        of_lines, of_weights = fft.rfft(np.array([weights * lines, weights]), self._length).conj()
        # A lag of k lays rest bin k on the first observed one, so the lags run from the highest redshift down.
        right, normal = (
            np.empty((len(ours), len(lines), ours.shape[1], len(self.shifts)), np.float32) for ours in self._transforms
        )
        for found, ours, theirs in zip((right, normal), self._transforms, (of_lines, of_weights), strict=True):
            for row, one in enumerate(theirs):
                found[:, row] = fft.irfft(ours * one, self._length, overwrite_x=True)[:, :, len(self.shifts) - 1 :: -1]
        right[-1] += AMPLITUDE_SIGMAS
        # Cholesky's factors, in place, at every shift at once.
        lower = dict(zip(self._pairs, normal, strict=True))
        for row, column in self._pairs:
            entry = lower[row, column]
            for inner in range(column):
                entry -= lower[row, inner] * lower[column, inner]
            if row > column:
                entry /= lower[column, column]
                right[row] -= entry * right[column]
            else:
                np.sqrt(np.maximum(entry, 0) + 1, out=entry)
                right[row] /= entry
        volume = np.log(reduce(np.multiply, (lower[row, row] for row in range(len(right)))))
        # An amplitude under zero is no answer, so it earns nothing.
        squares = np.einsum("k...,k...->...", right[:-1], right[:-1]) + np.maximum(right[-1], 0) ** 2
        return Scan(self, (squares - AMPLITUDE_SIGMAS**2) / 2 - volume, lower, right)


@dataclass
class Scan:
    """Some spectra against some `FactorMixture`. The arrays end in (spectra, models, shifts)."""

    mixture: FactorMixture
    evidence: Array
    """The logarithm of the likelihood, over that of a spectrum with no lines."""
    lower: dict[tuple[int, int], Array]
    right: Array
    """Cholesky's factors of the normal equations, and their right side over those."""

    def fitted_lines(self, places: Array) -> Array:
        """(spectra, places, N_BINS) The best model's fit, at each spectrum's own `places` among the shifts."""
        rows = np.arange(len(places))[:, None]
        mixture = self.mixture
        at = rows, self.evidence[rows, :, places].argmax(axis=2), places
        found = self.right[:, *at]
        for row in reversed(range(len(found))):
            found[row] /= self.lower[row, row][at]
            for column in range(row):
                found[column] -= self.lower[row, column][at] * found[row]
        windows = np.lib.stride_tricks.sliding_window_view(mixture.shapes, N_BINS, axis=2)
        return np.asarray(np.einsum("ksp,kspb->spb", found, windows[:, at[1], len(mixture.shifts) - 1 - places]))
