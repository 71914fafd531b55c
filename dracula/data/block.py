"""Many spectra on one wavelength grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array


@dataclass
class SpectrumBlock:
    """The unit in which spectra are smoothed, transformed and typed. One spectrum is a block of one.

    A file's own pixels lie elsewhere in the rest frame for every redshift, so spectra join a block once they are
    rebinned.
    """

    flux: Array
    """(spectra, bins) The mean flux over the part of each bin that good pixels cover; NaN where they cover none."""
    coverage: Array
    """(spectra, bins) That part, from 0 to 1."""
    covariance: Array
    """(spectra, lags, bins) Of each bin with the one `lag` after it: bins that share a pixel share its noise."""

    @classmethod
    def stacked(cls, blocks: Sequence[Self]) -> Self:
        """Blocks on the same grid, as one."""
        flux, coverage = (np.concatenate([vars(one)[name] for one in blocks]) for name in ("flux", "coverage"))
        covariance = np.zeros((len(flux), max(one.covariance.shape[1] for one in blocks), flux.shape[1]))
        for whole, own in zip(covariance, (own for one in blocks for own in one.covariance), strict=True):
            whole[: len(own)] = own
        return cls(flux, coverage, covariance)

    @property
    def variance(self) -> Array:
        """(spectra, bins) A view of the covariance at lag 0."""
        return self.covariance[:, 0]
