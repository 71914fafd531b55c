"""How a typer sees a spectrum: in the observed frame, on a grid in which a redshift is a shift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.data.noise import scatter_of_rows
from dracula.prepare.continuum import Continuum, running_mean, usual_size
from dracula.prepare.layout import Layout
from dracula.prepare.new_spectra import ModelInput

N_CHANNELS = 4


@dataclass(eq=False)
class TyperGrid(Stored):
    """Every constant that a typer's weights depend on. The defaults are those for a typer that is trained now."""

    range: Sequence[float] = (3000, 10500)
    """The outer edges of the bins, in Å. They are even in ln λ."""
    n_bins: int = 1000
    """Each is 376 km/s wide."""
    highest_redshift: float = 1.0
    convolutions: Sequence[Sequence[int]] = ((4, 3), (2, 4), (1, 5))
    """The stride of each, and its width in strides."""
    position_range: Sequence[int] = (-1, 71)
    """In strides: from just under redshift 0 to just over the highest."""
    tap_range: Sequence[int] = (-22, 117)
    """In strides from the first bin: the sliding layer spans 2400 to 9600 Å at rest."""
    period: int = 188
    """Of the Fourier transform that slides that layer: long enough that no tap wraps round onto the data."""
    age_range: Sequence[float] = (-1.2, 3.6, 13)
    """The first and last age of the typical spectra, 15 days before maximum light and 180 after; and their number."""
    continuum: Continuum = field(default_factory=lambda: Continuum(lowest=-2, highest=8, floor=0.08))
    continuum_bins: int = 121
    noise_bins: int = 41
    """The widths over which the continuum and the noise are averaged."""
    keeps_disowned: bool = False
    """Whether a pixel with a huge error counts in its bin as any other does, as it did up to format 3."""

    @property
    def model_input(self) -> ModelInput:
        return ModelInput(self.layout, keeps_disowned=self.keeps_disowned)

    @cached_property
    def layout(self) -> Layout:
        return Layout.as_observed(self.edges)

    @property
    def edges(self) -> Array:
        return np.geomspace(self.range[0], self.range[1], self.n_bins + 1)

    @property
    def wavelength(self) -> Array:
        """The bins' centres, in Å."""
        return np.asarray(self.layout.wavelength)

    @property
    def step(self) -> float:
        """A bin's width in ln λ."""
        return math.log(self.range[1] / self.range[0]) / self.n_bins

    @property
    def stride(self) -> int:
        """The bins between two positions of the sliding layer: 3,000 km/s."""
        return math.prod(stride for stride, _ in self.convolutions)

    @property
    def positions(self) -> Array:
        return np.arange(self.position_range[0], self.position_range[1])

    @property
    def taps(self) -> Array:
        return np.arange(self.tap_range[0], self.tap_range[1])

    @property
    def rest_bins(self) -> Array:
        """Those of the typical spectra, counted from the first of the observed grid."""
        return np.arange(self.stride * self.tap_range[0], self.stride * self.tap_range[1])

    @property
    def ages(self) -> Array:
        return np.linspace(self.age_range[0], self.age_range[1], int(self.age_range[2]))

    def shift_of(self, redshift: float | Array) -> Array:
        """A redshift in bins."""
        return np.asarray(np.log1p(redshift) / self.step)

    def redshift_of(self, shift: float | Array) -> Array:
        return np.asarray(np.expm1(np.asarray(shift) * self.step))

    def split(self, flux: Array) -> tuple[Array, Array, Array]:
        """Rows (rows, bins) as their lines, the continuum that those are over, and which bins are known."""
        known = np.isfinite(flux)
        values = np.where(known, flux, np.float32(0))
        level = usual_size(flux).clip(1e-20).astype(np.float32)
        continuum = level * self.continuum(flux / level, self.continuum_bins)
        return np.where(known, values / continuum - 1, 0), continuum, known

    def channels(self, flux: Array) -> Array:
        """(rows, bins, N_CHANNELS) The lines, the continuum's shape, the coverage and the noise."""
        lines, continuum, known = self.split(flux)
        lines = np.arcsinh(4 * np.clip(lines, -8, 50))
        shape = np.log(continuum) * known
        shape -= shape.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        steps = np.where(known, np.abs(np.diff(lines, axis=1, prepend=lines[:, :1])), np.nan)
        noise = np.log(0.02 + running_mean(steps, self.noise_bins))
        return np.stack([lines, shape * known, known, (0.5 * noise + 0.8) * known], axis=2, dtype=np.float32)


GRID = TyperGrid()
"""For training. A trained typer reads with its own."""


def age_of(phase: Array) -> Array:
    """The networks' measure of age, in which the days around maximum light count for more."""
    return np.asarray(np.arcsinh(phase / 10))


def phase_of(age: Array) -> Array:
    """The inverse of `age_of`: days from maximum light."""
    return np.asarray(10 * np.sinh(age.astype(float)))


def signal_to_noise(flux: Array) -> Array:
    """Of each row, in a bin: its median flux over the scatter of bins two apart."""
    noise = np.nan_to_num(scatter_of_rows(flux)[:, 0], nan=np.inf)
    return np.asarray(np.nanmedian(flux, axis=1) / np.maximum(noise, 1e-4))
