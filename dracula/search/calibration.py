"""How the measures of a row become one strangeness, whatever its noise, and that a percentile of the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored

_EMPHASIS = np.array([1.9, 1.0, 1.3, 1.0])
"""Of the measures. With these, the most planted intruders and rare classes were found among training galaxies."""
_EMPHASIS_OF_TRANSIENTS = np.array([1.5, 2.5, 2.5, 1.5])
"""Another type of supernova differs everywhere, and by little in any one window."""
_LEAST_SPREAD = 0.15
"""Of a measure's logarithm. Where a measure hardly varies, a small excess is still small."""
_ROWS_PER_NOISE_LEVEL = 25
_MOST_NOISE_LEVELS = 5
_FAR_NOISIER = np.log(3)
_WORST_WINDOW_OF_NOISE = 12.0
"""The usual largest χ² among a thousand windows."""


@dataclass
class UsualMeasures(Stored):
    """What the measures are for ordinary rows that a model has not seen, at each level of noise."""

    noise_levels: Array
    """(levels,) In ln σ."""
    medians: Array
    """(levels, measures)"""
    spreads: Array
    """(measures,) From those medians up to the 90th percentile."""
    emphasis: Array
    """(measures,) What each counts for in the strangeness."""

    @classmethod
    def fit(cls, values: Array, noise: Array, *, of_transients: bool) -> Self:
        """From some rows' measures (rows, measures) and their noise, in ln σ."""
        n_levels = np.clip(len(noise) // _ROWS_PER_NOISE_LEVEL, 1, _MOST_NOISE_LEVELS) if np.ptp(noise) > 0.1 else 1
        parts = np.array_split(np.argsort(noise), n_levels)
        levels, medians = (np.array([np.median(one[part], axis=0) for part in parts]) for one in (noise, values))
        # In a row that is far noisier than these, noise alone sets the worst window.
        levels, medians = np.r_[levels, levels[-1] + _FAR_NOISIER], np.vstack([medians, medians[-1]])
        medians[-1, 0] = max(medians[-1, 0], np.log(_WORST_WINDOW_OF_NOISE))
        emphasis = _EMPHASIS_OF_TRANSIENTS if of_transients else _EMPHASIS
        excess = cls(levels, medians, np.ones(values.shape[1]), emphasis).excess(values, noise)
        # In a small sample the 90th percentile may be an outlier itself.
        spreads = np.minimum(np.quantile(excess, 0.9, axis=0), 4 * np.median(np.abs(excess), axis=0))
        return cls(levels, medians, np.maximum(spreads, _LEAST_SPREAD), emphasis)

    def excess(self, values: Array, noise: Array) -> Array:
        """(rows, measures) How many spreads each measure lies above that of the usual row with as much noise."""
        usual = np.transpose([np.interp(noise, self.noise_levels, one) for one in self.medians.T])
        return np.asarray((values - usual) / self.spreads)

    def strangeness(self, excess: Array) -> Array:
        """(rows,) A soft maximum: one measure can make a row strange, and several add up."""
        return np.asarray(np.logaddexp.reduce(excess * self.emphasis, axis=1))


@dataclass
class Percentiles(Stored):
    """Call it with some strangeness, for the share of the training rows, from 0 to 100, that have less."""

    quantiles: Array
    percents: Array

    @classmethod
    def of(cls, strangeness: Array) -> Self:
        ranked = np.sort(strangeness) if len(strangeness) else np.zeros(1)
        places = np.unique(np.linspace(0, len(ranked) - 1, 10_001).round().astype(int))
        percents = 100 * (places + 0.5) / len(ranked)
        # Beyond the strangest training row the score keeps rising, so that it ranks those too.
        beyond = np.arange(0.25, 20, 0.25)
        quantiles = np.r_[ranked[0] - 1, ranked[places], ranked[-1] + beyond]
        return cls(quantiles, np.r_[0, percents, 100 - (100 - percents[-1]) / 4**beyond])

    def __call__(self, strangeness: Array) -> Array:
        return np.asarray(np.interp(strangeness, self.quantiles, self.percents).round(2))
