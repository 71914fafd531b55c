"""One line's flux, equivalent width, velocity and width, read off a blend's fit; and the checks of that fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.units import LIGHT_SPEED
from dracula.measure.components import BlendPixels, Components, ProfileFitter, noise_scale, profiles
from dracula.measure.pixels import RestPixels
from dracula.measure.quantities import LEAST_SIGMAS, MASKED, NO_CONTINUUM, NOT_COVERED, TELLURIC, Estimates

POOR_FIT = "a poor fit, so the error is widened"
BROAD_BASE = "it stands on a broad line, which is not counted"
_UNDER_THE_LINE = 400.0
"""In km/s: an equivalent width is against the continuum within about this of the line."""
_MISMATCH_UNDER_LINE = 0.02
"""The share of the continuum that its model may miss in all the pixels under a line alike."""
_LEAST_SEEN = 0.5
"""The share of a line's flux that must fall on good pixels."""
_LEAST_SIGMAS_FOR_SHAPE = 5.0
_RESOLVED = 1.5 / 2.355
"""The σ, in pixels, under which a line has only the spectrograph's width."""
_POOR_SIGMAS = 4.0
_POOR_SHARE = 0.05
"""A fit is poor if it misses the plain sum of the pixels by that many σ, and by this share of the line."""
_POOR_CHI_SQUARED = 4.0
"""It is also poor with this for each pixel around the line."""
_PROFILE_GRID = np.sinh(np.linspace(-2.5, 2.5, 101)) / 2
"""Where a profile is looked at for its FWHM, in units of its σ."""


@dataclass
class FittedLine:
    """In each of some spectra. Errors come from trials: the best fit, and one at 1σ along each axis of its errors."""

    fitter: ProfileFitter
    spectra: Sequence[RestPixels]
    pixels: BlendPixels
    fit: Components
    lines: Array
    """(lines,) True for those of the blend that are summed."""
    is_own: Array
    """(spectra, components) True for those that count."""
    has_broad_base: Array
    """(spectra,) Whether the fit found that it needs a broad component, which does not count."""
    centre: float
    """In Å."""
    velocities: Array
    """(spectra, pixels) In km/s from that."""

    def __post_init__(self) -> None:
        fit, pixels = self.fit, self.pixels
        count, size = self.is_own.shape
        n_fluxes, n_terms = fit.fluxes[0].size, fit.corrections.shape[1]
        under = (pixels.weights > 0) / (1 + ((self.velocities - fit.shapes[:, :1, 0]) / _UNDER_THE_LINE) ** 4)
        under /= under.sum(axis=1, keepdims=True)
        self._model_level = (under * pixels.continuum).sum(axis=1)
        # From the fit's parameters to each component's flux, then their shapes, and last the continuum's level.
        picks = np.zeros((count, 3 * size + 1, fit.covariance.shape[1]))
        picks[:, :size, :n_fluxes] = np.kron(np.eye(size), self.lines) * self.is_own[..., None]
        picks[:, size:-1, -2 * size :] = np.eye(2 * size)
        terms = slice(n_fluxes, n_fluxes + n_terms)
        picks[:, -1, terms] = self.fitter.sign * np.matvec(pixels.corrections, under / (pixels.weights + 1e-30))
        best = np.matvec(picks, np.c_[fit.fluxes.reshape(count, -1), fit.corrections, fit.shapes.reshape(count, -1)])
        covariance = picks @ fit.covariance @ picks.mT * noise_scale(pixels, fit)[:, None, None]
        # How the line follows the little that a held continuum moves shows what its whole error would do.
        carried = picks @ fit.covariance[..., terms] * np.sqrt(self.fitter.freedom**-2 - 1)
        variances, axes = np.linalg.eigh(covariance + carried @ carried.mT)
        steps = (axes * np.sqrt(variances.clip(0))[:, None]).mT
        trials = best[:, None] + np.pad(steps, ((0, 0), (1, 0), (0, 0)))
        # Each is (spectra, trials, components), or (spectra, trials).
        fluxes, self._shifts = trials[..., :size], trials[..., size:-1:2]
        self._widths = np.exp(trials[..., size + 1 : -1 : 2].clip(0, 12))
        self._flux, self._level = fluxes.sum(axis=2), trials[..., -1] + self._model_level[:, None]
        shares = fluxes.clip(0) + 1e-12 * self.is_own[:, None]
        self._shares = shares / (shares.sum(axis=2, keepdims=True) + 1e-99)
        self._offset = (self._shares * self._shifts).sum(axis=2)
        spreads = self._widths**2 + (self._shifts - self._offset[..., None]) ** 2
        self._sigma = np.sqrt((self._shares * spreads).sum(axis=2))

        # Whether a line is there goes by the noise alone, with the shapes held as they are.
        cross = covariance[:, :size, size:-1]
        held = covariance[:, :size, :size] - cross @ np.linalg.solve(covariance[:, size:-1, size:-1], cross.mT)
        self.significance = self._flux[:, 0] / np.sqrt(held.sum(axis=(1, 2)).clip(1e-60))

    def _profile(self, places: Array, trials: slice) -> Array:
        """(spectra, trials, places) Of unit area in km/s."""
        offsets = (places[:, None, None] - self._shifts[:, trials, :, None]) / self._widths[:, trials, :, None]
        each = profiles(offsets, self.fitter.of_families("is_lorentzian")[self.fit.family][:, None, :, None])[0]
        return np.asarray(np.vecmat((self._shares / self._widths)[:, trials], each))

    @cached_property
    def _why_unseen(self) -> Array:
        """(spectra,) Or '', where enough of the line falls on good pixels."""
        seen = (self._profile(self.velocities, slice(1))[:, 0] * (self.pixels.weights > 0)).sum(axis=1)
        place = self.centre * np.exp(self._offset[:, 0] / LIGHT_SPEED)
        first, last, redshift = np.transpose([(*one.wavelength[[2, -3]], one.redshift) for one in self.spectra])
        is_unseen = seen * self.pixels.step < _LEAST_SEEN
        is_lost = ~self.fit.is_found & (self.pixels.velocity_error > 2 * self.fitter.families[0].usual_width)
        causes = {
            NOT_COVERED: is_unseen & ((place < first) | (place > last)),
            TELLURIC: is_unseen & sky.is_in_deep_band(place * (1 + redshift)),
            MASKED: is_unseen,
            "no line is found within the redshift's error": is_lost,
        }
        return np.select(list(causes.values()), list(causes), "")

    @cached_property
    def _check(self) -> tuple[Array, Array, Array]:
        """Against the plain sum around the line: the note, the factor on its errors, and the flux's own."""
        pixels, sigma, per_velocity = self.pixels, self._sigma[:, 0], self.centre / LIGHT_SPEED
        reach = 2 * sigma[:, None] + self.fitter.families[0].reach
        around = (pixels.weights > 0) & (np.abs(self.velocities - self._offset[:, :1]) < reach)
        errors = around * pixels.step[:, None] * per_velocity / (pixels.weights + 1e-30)
        missed, noise = np.abs(np.vecdot(errors, self.fit.residuals)), np.linalg.norm(errors, axis=1)
        chi_squared = np.vecdot(around, self.fit.residuals**2) / np.maximum(around.sum(axis=1), 1)
        is_poor = missed > np.maximum(_POOR_SIGMAS * noise, _POOR_SHARE * np.abs(self._flux[:, 0]))
        filled = np.sqrt(4 * np.pi) * np.minimum(sigma, _UNDER_THE_LINE) * per_velocity
        variance = (missed**2 - (2 * noise) ** 2).clip(0) + (_MISMATCH_UNDER_LINE * filled * self._model_level) ** 2
        factor = np.sqrt(np.maximum(chi_squared / noise_scale(pixels, self.fit), 1))
        notes = np.where(
            is_poor | (chi_squared > _POOR_CHI_SQUARED), POOR_FIT, np.where(self.has_broad_base, BROAD_BASE, "")
        )
        return notes, factor, np.sqrt(variance)

    def _estimates(self, trials: Array, per_flux: Array | float = 0, *blanks: Array) -> Estimates:
        """`per_flux` is how the value goes with the flux. It is blank where any of the `blanks` has a reason."""
        notes, factor, of_flux = self._check
        error = np.hypot(factor * np.linalg.norm(trials - trials[:, :1], axis=1), of_flux * per_flux)
        found = Estimates(trials[:, 0], error, notes)
        for reasons in (*blanks, self._why_unseen):
            found = found.unless(reasons != "", reasons)
        return found

    @cached_property
    def relative_flux(self) -> Estimates:
        return self._estimates(self._flux, 1)

    def flux(self) -> Estimates:
        units = np.array([one.flux_unit for one in self.spectra])
        unknown = np.where(np.isnan(units), "the flux's scale is not known", "")
        return self._estimates(self._flux * units[:, None], units, unknown)

    def ew(self) -> Estimates:
        level = self._level[:, :1]
        is_faint = level[:, 0] <= LEAST_SIGMAS * np.linalg.norm(self._level - level, axis=1)
        level = np.where(is_faint[:, None], 1, level)
        widths = (self._flux - self._flux[:, :1] * (self._level / level - 1)) / level
        return self._estimates(widths, 1 / level[:, 0], np.where(is_faint, NO_CONTINUUM, ""))

    def velocity_offset(self) -> Estimates:
        return self._estimates(self._offset, 0, self._why_too_weak)

    def sigma(self) -> Estimates:
        return self._estimates(self._sigma, 0, self._why_on_a_bound, self._why_too_weak)

    def fwhm(self) -> Estimates:
        """Between the outermost places where the profile is at half its peak."""
        places = self._offset[:, :1] + self._sigma[:, :1] * _PROFILE_GRID
        heights = self._profile(places, slice(None))
        over = heights - heights.max(axis=2, keepdims=True) / 2
        # Of the steps from one place to the next: where each crosses that level, and which do.
        crossings = places[:, None, :-1] - np.diff(places)[:, None] * over[..., :-1] / (np.diff(over) + 1e-99)
        crosses = np.diff(over > 0)
        widths = crossings.max(axis=2, where=crosses, initial=-1e6) - crossings.min(axis=2, where=crosses, initial=1e6)
        return self._estimates(widths, 0, self._why_on_a_bound, self._why_too_weak)

    @cached_property
    def _why_too_weak(self) -> Array:
        return np.where(self.significance < _LEAST_SIGMAS_FOR_SHAPE, "the line is too weak", "")

    @property
    def _why_on_a_bound(self) -> Array:
        tallest = np.arange(len(self.is_own)), (self._shares / self._widths)[:, 0].argmax(axis=1)
        narrowest, widest = (np.exp(one[tallest]) for one in self.fitter.width_limits(self.pixels, self.fit.family))
        is_unresolved = self._sigma[:, 0] < np.maximum(1.05 * narrowest, _RESOLVED * self.pixels.step)
        is_widest = self._widths[:, 0][tallest] > 0.99 * widest
        return np.select([is_widest, is_unresolved], ["wider than can be fitted", "not resolved"], "")
