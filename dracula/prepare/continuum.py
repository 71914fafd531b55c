"""The continuum: a running mean of the flux, in which strong lines and cosmic rays count for little."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dracula.core.arrays import Array, mean_of_known, median_of_known
from dracula.core.stored import Stored


def running_mean(values: Array, width: float, *, reflects: bool = False) -> Array:
    """Along rows (rows, bins), over about `width` bins, leaving out NaN. Past an end lies nothing, or a reflection."""
    from scipy.ndimage import uniform_filter1d

    known, mode = np.isfinite(values), "reflect" if reflects else "constant"
    totals, shares = (
        uniform_filter1d(one, int(width) | 1, mode=mode)
        for one in (np.where(known, values, 0), known.astype(values.dtype))
    )
    return np.asarray(totals / np.maximum(shares, 0.5 / (int(width) | 1)))


@dataclass
class Continuum(Stored):
    """How a continuum is estimated. Its numbers are multiples of the spectrum's usual flux.

    A network keeps the one that it was trained with.
    """

    lowest: float
    highest: float
    """The flux is clipped to these first."""
    floor: float
    """The faintest continuum. A faint end holds little but noise, which dividing by its own level would blow up."""
    brightest_line: float | None = None
    """If it is set, lines are also cut down to this multiple of the level around them."""
    reflects: bool = False
    """As in `running_mean`."""

    def __call__(self, flux: Array, width: float) -> Array:
        """Of rows (rows, bins) of flux over its usual size, with NaN for what is missing. `width` is in bins."""
        mean = partial(running_mean, width=width, reflects=self.reflects)
        flux = flux.clip(self.lowest, self.highest)
        if self.brightest_line:
            for _ in range(2):  # The first mean is still lifted by the line.
                flux = np.minimum(flux, self.brightest_line * np.maximum(mean(flux), 1))
        return np.asarray(np.maximum(mean(flux), self.floor))


_OF_TRANSFORMS = Continuum(lowest=-1, highest=100, floor=0.1, brightest_line=2)


def continuum_of(flux: Array, width: int) -> Array:
    """The continuum that the transforms and reducers divide by, of rows (rows, bins) at any scale and in its units."""
    level = level_of(flux)
    return np.asarray(level * _OF_TRANSFORMS(np.where(np.isfinite(flux), flux, np.nan) / level, width))


def level_of(flux: Array) -> Array:
    """(rows, 1) The median size of each row's flux; its largest, if most of it is zero; 1, if all is."""
    size = np.abs(flux, dtype=float)
    level = median_of_known(size, axis=1)
    level = np.where(level > 0, level, np.fmax.reduce(size, axis=1))
    return np.where(level > 0, level, 1)[:, None]


def usual_size(flux: Array) -> Array:
    """(rows, 1) As `level_of`, but quicker: from the mean of roots, which no spike or noisy end can carry off."""
    return np.asarray(np.maximum(mean_of_known(np.sqrt(np.abs(flux))) ** 2, 1e-30))


def normalised(flux: Array) -> Array:
    """Each row over the median of its size, so that flux scale means nothing."""
    return np.asarray(flux / level_of(flux))
