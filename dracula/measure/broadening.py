"""Fe II 5169 where it blends with its neighbours: a template, shifted and broadened as by Modjaz et al. 2016."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dracula.core.arrays import Array
from dracula.data.units import LIGHT_SPEED, blueshifted
from dracula.measure.curves import BIN, Curves
from dracula.measure.pixels import RestPixels
from dracula.measure.quantities import NOT_COVERED, Estimates, Quantity
from dracula.measure.troughs import NO_TROUGH, Trough

TEMPLATE = Path(__file__).with_name("iron.npz")
"""The mean lines of type Ic, by ln λ from the minimum of Fe II 5169. scripts/train_iron.py learns it."""
CENTRES = np.arange(-16_000, 57_000, BIN)
"""The blueshifts that are fitted, in km/s: from 4270 to 5450 Å."""
_BROADENINGS = np.array([0.0, 2500, 5000, 7500, 10_000, 13_000, 16_000, 20_000, 25_000])
"""Those that are tried, as the FWHM of a Gaussian in km/s."""
_BROADEST = 1.2
"""As a multiple of the velocity. Slow gas cannot make a broad line."""
_VELOCITY_STEP = 400.0
_LEAST_COVERAGE = 0.7
_INDEPENDENT_STRETCHES = 14
"""What the template misses is alike over long stretches, so the fit counts as one to this many points."""
_LEAST_EXPLAINED = 0.45
"""The share of the smoothed flux's variance about a parabola that the template must account for."""
_LEAST_SIGMAS = 5.0
_LEAST_ERROR = 400.0
_LARGEST_ERROR = 5000.0


@dataclass(frozen=True, eq=False)
class BroadenedTrough:
    """The velocity and the broadening are the template's. The width is that of the whole blend."""

    blend: Trough

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        broadening = Quantity(
            f"{self.blend.stem}_broadening", f"{self.blend.name} broadening", -1, latest=self.blend.latest
        )
        return tuple(replace(one, method="blended_") for one in (*self.blend.quantities, broadening))

    @cached_property
    def _trials(self) -> tuple[Array, Array]:
        """(2, trials) The velocity and the broadening of each; and (trials, bins) the template so changed."""
        with np.load(TEMPLATE) as stored:
            grid, lines = stored["logarithm"], stored["lines"]
        kernels = np.exp(
            -0.5 * ((grid[:, None] - grid) * LIGHT_SPEED * 2.355 / _BROADENINGS.clip(1)[:, None, None]) ** 2
        )
        broadened = kernels @ lines / kernels.sum(axis=2)
        velocities = np.arange(*self.blend.velocities, _VELOCITY_STEP)
        places = np.log(blueshifted(1, CENTRES) / blueshifted(1, velocities)[:, None])
        trials = np.reshape(np.meshgrid(velocities, _BROADENINGS), (2, -1))
        is_possible = trials[1] <= _BROADEST * trials[0]
        return trials[:, is_possible], np.concatenate([np.interp(places, grid, one) for one in broadened])[is_possible]

    def measure(self, spectra: Sequence[RestPixels]) -> dict[str, Estimates]:
        curves = Curves.of(spectra, self.blend.rest, CENTRES, self.blend.smoothing)
        trials, templates = self._trials
        weights = np.where(curves.height > 0.05, curves.weights, 0)
        parabola = np.vander(np.linspace(-1, 1, len(CENTRES)), 3) * np.sqrt(weights)[..., None]
        bases = np.linalg.qr(parabola)[0].mT * np.sqrt(weights)[:, None]
        flux = np.log(np.where(weights > 0, curves.height, 1))
        of_flux, of_templates = bases @ flux[..., None], bases @ templates.T
        total = (weights * flux**2).sum(axis=1) - (of_flux**2).sum(axis=(1, 2)) + 1e-9
        overlaps = (weights * flux) @ templates.T - (of_flux * of_templates).sum(axis=1)
        gains = overlaps.clip(0) ** 2 / (weights @ templates.T**2 - (of_templates**2).sum(axis=1) + 1e-9).clip(1e-9)
        misfits = (total[:, None] - gains).clip(1e-9)
        chances = (misfits / misfits.min(axis=1, keepdims=True)) ** (-_INDEPENDENT_STRETCHES / 2)
        chances /= chances.sum(axis=1, keepdims=True)
        means = trials @ chances.T
        errors = np.hypot(np.sqrt((trials**2 @ chances.T - means**2).clip(0)), _LEAST_ERROR)
        best, gain = trials[:, gains.argmax(axis=1)], gains.max(axis=1)

        found = [Estimates.of(*pair) for pair in zip(means, errors, strict=True)]
        found[1] = found[1].unless(best[1] == _BROADENINGS[-1], "broader than can be fitted")
        is_unlike = (gain < np.maximum(_LEAST_EXPLAINED * total, _LEAST_SIGMAS**2)) | (errors[0] > _LARGEST_ERROR)
        velocity, broadening = (
            one.unless(np.isin(best[0], trials[0, [0, -1]]), "on the bound of its fit")
            .unless(is_unlike, NO_TROUGH)
            .unless((weights > 0).mean(axis=1) < _LEAST_COVERAGE, NOT_COVERED)
            for one in found
        )
        width = self.blend.width(spectra, curves, CENTRES, velocity)
        return {one.key: each for one, each in zip(self.quantities, (velocity, width, broadening), strict=True)}
