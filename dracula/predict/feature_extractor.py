"""The features that the networks take from a row, whichever part of the range it covers and at whatever scale."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, pooled
from dracula.core.stored import Stored
from dracula.embed.pca import principal_axes
from dracula.predict.parameters import FEWEST_COLUMNS, Design
from dracula.prepare.continuum import Continuum, running_mean


@dataclass
class Sampling(Stored):
    """How finely a row is looked at. A trained network keeps the values that it had."""

    most_bins: int = 1200
    n_slopes: int = 24
    """The continuum's shape is given by this many slopes."""
    n_zones: int = 8
    """The networks are told how much is missing in each of this many parts of the range."""
    sharpness: float = 1 / 14
    """The convolutions see only what is narrower than this share of the range."""
    continuum: Continuum = field(default_factory=lambda: Continuum(lowest=-0.5, highest=6, floor=0.03))


@dataclass
class Features:
    """Some rows, split into their lines and the slopes of their continuum."""

    lines: Array
    """(rows, bins) Over the continuum and less the mean, with the missing bins filled in."""
    known: Array
    """(rows, bins) False for a bin that was missing."""
    coefficients: Array
    """(rows, axes) Of the lines, along the training rows' principal axes."""
    slopes: Array
    """Of the continuum, less their means; 0 where they are missing."""
    zones: Array
    """(rows, zones) The share of each part of the range that is missing."""


@dataclass
class FeatureExtractor(Stored, tag="Lens"):
    """Divides out a row's continuum, and projects its lines on principal axes, which come from training rows alone."""

    is_flux: bool
    """If not, rows have no continuum to divide by and their scale counts, as in a derivative of log flux."""
    continuum: float
    n_partial: int
    """Both as in the design."""
    unit: Array
    mean: Array
    axes: Array
    spreads: Array
    """Of each coefficient."""
    leftover: float
    """The variance in a bin that the axes leave."""
    mean_slopes: Array
    slope_spread: float
    sampling: Sampling = field(default_factory=Sampling)

    @classmethod
    def fit(cls, rows: Array, design: Design) -> Self:
        is_spectrum, nothing = rows.shape[1] >= FEWEST_COLUMNS, np.zeros(1, np.float32)
        unit = np.nanstd(rows, axis=None if is_spectrum else 0, keepdims=True)[0]
        is_flux = is_spectrum and bool((rows < 0).mean() < 0.1)
        unfitted: dict[str, Any] = dict.fromkeys(("mean", "axes", "spreads", "mean_slopes"), nothing)
        unit = 4 * np.where(unit > 0, unit, 1)
        self = cls(is_flux, design.continuum, design.n_partial, unit, leftover=1.0, slope_spread=1.0, **unfitted)
        lines, slopes = self._split(self.binned(rows))
        self.mean, self.mean_slopes = (
            np.ma.masked_invalid(one).mean(axis=0).filled(0).astype(np.float32) for one in (lines, slopes)
        )
        self.slope_spread = float(np.sqrt(np.mean(np.nan_to_num(slopes - self.mean_slopes) ** 2))) or 1.0
        lines = np.nan_to_num(lines - self.mean)
        # Noisy rows would otherwise spend the axes on their own noise.
        noise = np.median(np.diff(lines, axis=1, prepend=0) ** 2, axis=1, keepdims=True)
        weights = 1 / np.sqrt(1 + noise / (2 * np.median(noise) or 1))
        count = min(design.n_general, lines.shape[1], max(len(rows) // 3, 1)) if is_spectrum else min(lines.shape)
        self.axes = principal_axes(lines * weights, count)[1].astype(np.float32)
        coefficients = lines @ self.axes.T
        self.spreads = np.maximum(coefficients.std(axis=0), 1e-3 * coefficients.std() + 1e-12)
        self.leftover = float(np.median(((lines - coefficients @ self.axes) ** 2).mean(axis=1))) + 1e-8
        return self

    def binned(self, rows: Array) -> Array:
        """In single precision, near 1 in size, and with NaN for what is missing."""
        rows = np.where(np.isfinite(rows), rows, np.nan)
        level = np.nanmean(np.abs(rows), axis=1, keepdims=True) if self.is_flux else self.unit
        rows = (rows / np.where(level > 0, level, 1)).clip(-1e4, 1e4)
        return pooled(rows, rows.shape[1] // -(-rows.shape[1] // self.sampling.most_bins))

    def _split(self, binned: Array) -> tuple[Array, Array]:
        if not self.is_flux:
            return np.arcsinh(binned), np.zeros((len(binned), 1), np.float32)
        flux = binned / np.maximum(np.nanmean(np.abs(binned), axis=1, keepdims=True), 1e-20)
        continuum = self.sampling.continuum(flux, self.continuum * flux.shape[1])
        slopes = np.diff(pooled(np.log(continuum) + 0 * flux, self.sampling.n_slopes + 1), axis=1)
        return np.clip(flux / continuum - 1, -1, 0.7), slopes

    def features_of(self, binned: Array) -> Features:
        lines, slopes = self._split(binned)
        known, lines = np.isfinite(lines), np.nan_to_num(lines - self.mean)
        coefficients, prior = lines @ self.axes.T, np.diag(3 * self.leftover / self.spreads**2)
        for row in np.flatnonzero(~known.all(axis=1)):
            lost = self.axes[:, ~known[row]]
            filling = np.linalg.solve(np.eye(len(lost)) - lost @ lost.T + prior, coefficients[row]) @ lost
            lines[row, ~known[row]] = filling
            coefficients[row] += lost @ filling
        slopes = np.nan_to_num(slopes - self.mean_slopes) / self.slope_spread
        zones = 1 - pooled(known, min(self.sampling.n_zones, known.shape[1]))
        return Features(lines, known, coefficients, slopes, zones)

    def scaled(self, features: Features) -> Array:
        """The coefficients, halfway to whitened: weak ones count for more, but noise is not blown up."""
        return np.asarray(1.5 * features.coefficients / np.sqrt(self.spreads * self.spreads.max()))

    def views(self, features: Features) -> list[Array]:
        """The inputs of the partial, general and convolutional networks."""
        scaled, unit = self.scaled(features), np.sqrt((self.spreads**2).sum() / len(self.mean) + self.leftover)
        if len(self.mean) < FEWEST_COLUMNS:
            return [np.asarray(4 * features.lines, np.float32)] * 3
        # The convolutions see the lines alone, which dust and calibration change least.
        sharp, share = features.lines, self.sampling.sharpness
        sharp = sharp - running_mean(sharp, share * len(self.mean)) if self.continuum > share else sharp
        general = np.hstack([scaled, 0.3 * features.slopes, features.zones])
        return [
            one.astype(np.float32)
            for one in (np.hstack([scaled[:, : self.n_partial], features.zones]), general, sharp / unit)
        ]
