"""A supernova's broad absorption line: its velocity, as a blueshift in km/s, and its pseudo-equivalent width."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.units import blueshifted, velocity_of
from dracula.measure.curves import BIN, Curves
from dracula.measure.pixels import RestPixels, Window
from dracula.measure.quantities import NOT_COVERED, TELLURIC, Estimates, Quantity

NO_TROUGH = "no trough there"
ACROSS_A_GAP = "across a gap"
AMBIGUOUS = "one of several troughs that are as deep"
UNCHECKED = "it may lie in a telluric band, which only its redshift would tell"
_SIDES = 7000.0
"""How far from a minimum its sides are looked for. No red shoulder lies further than this to the red of the line."""
_REACH = int(_SIDES / BIN)
_LEAST_COVERAGE = 0.6
"""Of the range of velocities."""
_LEAST_OF_A_TROUGH = 0.9
"""The share of the bins between its shoulders that must have pixels."""
_LEAST_SIGMAS = 5.2
"""Of its depth, which in pure noise is already the span from the lowest to the highest of many bins."""
_LEAST_ERROR = 80.0
"""For the wavelength's calibration."""
_FLAT_FACTOR = 0.4
"""So that two in three training spectra, with noise added, lie within their errors."""
_LARGEST_ERROR = 2000.0
_WORTH_A_LOOK = 0.4
"""A trough with this share of the deepest one's depth may be the slowest line of a blend."""
_RIVAL = 0.75
"""Otherwise, a second one with this share leaves it open which is the line."""
_FLANK = 0.1
"""A fast trough must still have half its depth this share of its velocity from the minimum."""
_PEAKS = ((-2000, 5000), (-7300, -4000))
"""Where a line's own emission peaks; and beyond it, though for Si II short of the host's [N II] and Hα."""
_ON_THE_EDGE = 600.0
"""A minimum this near to a telluric band or a gap may be its doing."""


@dataclass(frozen=True)
class Trough:
    """A line, and where it may absorb. docs/lines.md gives the method."""

    stem: str
    """Of its columns' names."""
    name: str
    rest: float
    """In Å."""
    velocities: Window
    """The lowest and the highest; for a companion, less its leader's."""
    smoothing: float = 1000.0
    """The σ of the weights of a local parabola."""
    blue: Window = (1500, 10_000)
    red: Window = (1500, 14_000)
    """How far from the minimum each shoulder lies, at least and at most."""
    least_depth: float = 0.05
    """As a share of the flux at its lower side."""
    deepens_from: float = np.inf
    """Beyond this velocity, that depth grows with the cube of it. Gas so fast gives only strong, broad lines."""
    has_bluer_neighbours: bool = False
    """If so, it is the slowest trough, and otherwise the deepest."""
    highest_red_peak: float = np.inf
    """Of the flux to the red of its own peak, over that peak. More is another line's."""
    latest: float = np.inf
    """As in `Quantity`."""
    companions: tuple["Trough", ...] = ()
    """Weaker lines beside it, which are looked for at about its velocity."""

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        velocity = Quantity(
            f"{self.stem}_velocity", self.name, -1, moves_with_redshift=True, latest=self.latest, line=self.rest
        )
        own = velocity, Quantity(f"{self.stem}_pew", f"{self.name} pEW", 1, latest=self.latest)
        return (*own, *(quantity for one in self.companions for quantity in one.quantities))

    def measure(self, spectra: Sequence[RestPixels]) -> dict[str, Estimates]:
        farthest = self.velocities[1] + max(self.blue[1], _SIDES) + _SIDES * bool(self.companions)
        centres = np.arange(self.velocities[0] - _SIDES - _REACH * BIN, farthest, BIN) + BIN / 2
        curves = Curves.of(spectra, self.rest, centres, self.smoothing)
        velocity = self._minimum(spectra, curves, centres, np.zeros((len(spectra), 1)), self.smoothing)
        own_peak, red_peak = (
            np.fmax.reduce(curves.height[:, (centres > low) & (centres < high)], 1) for low, high in _PEAKS
        )
        is_another = np.isfinite(velocity.value) & (red_peak / self.highest_red_peak > own_peak)
        velocity = velocity.unless(is_another, "another line's trough: the spectrum is too old, or has hydrogen")
        found = [velocity, self.width(spectra, curves, centres, velocity)]
        for one in self.companions:
            own_centres = velocity_of(blueshifted(self.rest, centres), one.rest)
            own = one._minimum(spectra, curves, own_centres, velocity.value[:, None], self.smoothing)
            own = own.unless(np.isnan(velocity.value), f"{self.name}: " + velocity.note)
            # A line that is too shallow for a minimum still has a width, where it would lie.
            place = Estimates(*(np.where(own.note == NO_TROUGH, *pair) for pair in zip(velocity, own, strict=True)))
            found += [own, one.width(spectra, curves, own_centres, place)]
        return {one.key: estimates for one, estimates in zip(self.quantities, found, strict=True)}

    def _minimum(
        self, spectra: Sequence[RestPixels], curves: Curves, centres: Array, zero: Array, smoothing: float
    ) -> Estimates:
        """The velocity of the flux minimum, within the `velocities` from each spectrum's `zero` (spectra, 1)."""
        in_range = (centres > zero + self.velocities[0]) & (centres < zero + self.velocities[1])
        depths, every_depth = self._depths(curves, centres, in_range)
        least = depths.max(axis=1, keepdims=True) * (_WORTH_A_LOOK if self.has_bluer_neighbours else 1)
        rows, slope = np.arange(len(depths)), curves.slope
        place = ((depths >= least) & in_range).argmax(axis=1)
        # The noise that made this dip also sharpens it, so its curvature is taken over the smoothing's whole width.
        half = max(int(smoothing / BIN), 1)
        curvature = (slope[rows, place + 1 + half] - slope[rows, place - half]) / (2 * half + 1)
        error = np.hypot(BIN * curves.slope_error[rows, place] / np.maximum(curvature, 1e-9), _LEAST_ERROR)
        # In a flat trough the minimum could be anywhere that the flux is as low, to within its noise.
        offsets = np.arange(-(_REACH // 2), _REACH // 2)
        around = curves.height[rows[:, None], place[:, None] + offsets]
        rise = (around - curves.height[rows, place, None]).clip(0)
        chances = np.nan_to_num(np.exp(-0.5 * (rise / curves.height_error[rows, place, None]) ** 2)) + 1e-12
        error = np.maximum(error, _FLAT_FACTOR * BIN * np.sqrt(chances @ (offsets - 0.5) ** 2 / chances.sum(axis=1)))
        before, after = slope[rows, place], slope[rows, place + 1]
        velocity = centres[place] + BIN * (before / np.minimum(before - after, -1e-30)).clip(0, 1)

        redshifts = np.array([one.redshift for one in spectra])[:, None]
        observed = blueshifted(self.rest, velocity[:, None] + [-_ON_THE_EDGE, 0, _ON_THE_EDGE]) * (1 + redshifts)
        # The air cannot dig a trough that is twice as deep as its band usually is.
        of_air = 2 * sky.deepest_absorption(observed).max(axis=1) * (curves.height[rows, place] + depths[rows, place])
        notes = np.where(np.isnan(redshifts[:, 0]) & (self.rest > sky.DEEP_BANDS[0, 0]), UNCHECKED, "")
        found = Estimates(velocity, error, notes).unless(depths[rows, place] < of_air, TELLURIC)
        found = found.unless(
            np.isnan(around[:, np.abs(offsets - 0.5) * BIN < _ON_THE_EDGE]).sum(axis=1) > 1, ACROSS_A_GAP
        )
        rivals = np.where(np.abs(centres - velocity[:, None]) > _REACH * BIN / 2, every_depth, 0).max(axis=1)
        found = found.unless((rivals > _RIVAL * depths[rows, place]) & (not self.has_bluer_neighbours), AMBIGUOUS)
        found = found.unless(~depths.any(axis=1) | ~(error < _LARGEST_ERROR), NO_TROUGH)
        return found.unless(
            (np.isfinite(curves.height) & in_range).sum(axis=1) < _LEAST_COVERAGE * in_range.sum(axis=1), NOT_COVERED
        )

    def _depths(self, curves: Curves, centres: Array, in_range: Array) -> Array:
        """(2, spectra, bins) The depth under its lower side of each minimum that may be the line, and of every one."""
        rows, places = np.nonzero((curves.slope[:, :-1] < 0) & (curves.slope[:, 1:] >= 0) & in_range[:, :-1])
        padded = np.pad(curves.height, ((0, 0), (_REACH, _REACH)), constant_values=np.nan)
        around = sliding_window_view(padded, 2 * _REACH + 1, axis=1)[rows, places]
        bottom = np.fmin.reduce(around[:, _REACH - 3 : _REACH + 5], axis=1, keepdims=True)
        sides = around[:, _REACH - 1 :: -1], around[:, _REACH + 1 : -1]
        # How high the flux gets on each side, from the nearest bin on, before it falls under the bottom.
        rises = [np.where(np.cumsum(side < bottom, axis=1) == 0, side - bottom, 0) for side in sides]
        depth = np.minimum(*(np.fmax.reduce(rise, axis=1, initial=0) for rise in rises))
        is_seen = np.all([np.isfinite(side[:, :5]).any(axis=1) for side in sides], axis=0)
        is_fast = centres[places] > self.deepens_from
        flank = (_FLANK * centres[places] / BIN).astype(int).clip(0, _REACH - 2)[:, None]
        is_seen &= ~is_fast | (sum(np.take_along_axis(rise, flank, 1)[:, 0] for rise in rises) < depth)
        share = self.least_depth * np.maximum(centres[places] / self.deepens_from, 1) ** 3
        least = np.maximum(share * (bottom[:, 0] + depth), _LEAST_SIGMAS * curves.height_error[rows, places])
        depths = np.zeros((2, *curves.slope.shape))
        depths[:, rows, places] = depth * (is_seen & (depth > least)), depth
        return depths

    def width(self, spectra: Sequence[RestPixels], curves: Curves, centres: Array, velocity: Estimates) -> Estimates:
        """In Å, under the straight line that touches the flux from above, once at each shoulder."""
        wavelength, rows = blueshifted(self.rest, centres), np.arange(len(spectra))
        offsets, is_known = centres - velocity.value[:, None], np.isfinite(curves.height)
        sides = (
            (-offsets > self.red[0]) & (-offsets < self.red[1]) & (centres > -_SIDES),
            (offsets > self.blue[0]) & (offsets < self.blue[1]),
        )
        height, tilt = np.nan_to_num(curves.height), np.zeros(len(rows))
        for _ in range(3):
            red, blue = (
                np.where(side & is_known, height - tilt[:, None] * wavelength, -np.inf).argmax(axis=1) for side in sides
            )
            span = np.maximum(wavelength[red] - wavelength[blue], 1)
            tilt = (height[rows, red] - height[rows, blue]) / span
        continuum = (height[rows, blue, None] + tilt[:, None] * (wavelength - wavelength[blue, None])).clip(1e-3)
        inside = (wavelength > wavelength[blue, None]) & (wavelength < wavelength[red, None])
        steps = -np.gradient(wavelength) * inside * is_known
        steps *= (span / (steps.sum(axis=1) + 1e-9))[:, None]
        width = ((1 - height / continuum) * steps).sum(axis=1)
        of_shoulders = np.hypot(*(curves.height_error[rows, end] / continuum[rows, end] for end in (red, blue)))
        of_bins = ((steps / continuum) ** 2).sum(axis=1) * curves.noise**2
        found = Estimates.of(width, np.sqrt((of_shoulders * (span - width) / 2) ** 2 + of_bins))

        is_uncorrected = np.array([one.has_telluric_bands for one in spectra])
        depths = sky.deepest_absorption(np.outer([1 + one.redshift for one in spectra], wavelength))
        found = found.unless(is_uncorrected & ((depths * steps).sum(axis=1) > width / 4), TELLURIC)
        found = found.unless((inside & is_known).sum(axis=1) < _LEAST_OF_A_TROUGH * inside.sum(axis=1), ACROSS_A_GAP)
        # A shoulder on the last bin with pixels may lie beyond it.
        is_cut = ~is_known[rows, red - 1] | ~is_known[rows, (blue + 1) % len(centres)] | (red >= blue)
        return found.unless(is_cut, "a shoulder is not covered").unless(np.isnan(velocity.value), velocity.note)
