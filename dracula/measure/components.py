"""The fit of a blend's profile: a sum of components, each with a velocity and a width that all its lines share."""

from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dracula.core.arrays import Array, rows_of_fields

_PEAK = (2 * np.pi) ** -0.5
"""Of a Gaussian of unit area and σ."""
_FIRST_STEPS = 4
_STEPS = 7
"""Of Gauss-Newton, for the first components and after one is added."""
_STEPS_TO_SETTLE = 12
_WIDE_CORE = 0.6
"""A core that is this share of its wings' least width needs that many steps to be parted from them."""
_WINGS_FOUND = 6.0
"""The fall in χ² from which such a core has wings."""
_NARROWEST_IN_PIXELS = 0.4
_WIDTH_SPREAD = 0.5
"""The prior's 1σ on the logarithm of a component's width."""
_PROFILE_SPREAD = 0.3
"""The share of its flux by which a line may depart from the profile of the others. So a weak one takes theirs."""
_FOUND = 20.0
"""The fall in χ² from which lines are placed where they were found, and not at the redshift."""
_WORTH_TRYING = 0.8
"""A component is tried if the residuals alone show this share of the evidence that it needs."""
_COST_OF_A_FLUX = 4.0
"""In χ², where two families would each do: the one that gives fewer lines is the likelier."""
_MOST_ADDED = 3
"""Components, beyond those that are required."""
_SEARCHED_BEYOND = 2000.0
"""In km/s: the most that the redshift's error adds to a family's reach."""


@dataclass(frozen=True)
class Family:
    """The components that one kind of gas may give. All are in km/s, and widths are the σ of a Gaussian."""

    usual_width: float
    widths: tuple[float, float]
    """The narrowest and the widest."""
    reach: float
    """How far from the redshift, or from the first narrow component, one is looked for."""
    lines: tuple[str, ...] = ()
    """Those that it gives. Unset: all."""
    is_broad: bool = False
    is_required: bool = False
    """Whether every fit has one."""
    evidence: float = 30.0
    """The fall in χ² at which one more joins the fit."""
    least_height: float = 0.0
    """Of that one, as a share of the continuum. Less may be what the continuum's model misses."""
    is_wings: bool = False
    """Whether, as the first of two, it is only the wings of the second's line, which a wide core may do without."""
    is_lorentzian: bool = False
    """If so, it is tried in place of the last required one, and has the FWHM of a Gaussian of its width."""


def profiles(offsets: Array, is_lorentzian: Array) -> tuple[Array, Array]:
    """Of unit area, at `offsets` from the centre in units of the width; and -d ln(profile)/d offset."""
    squares = offsets * offsets
    height, slope = np.exp(np.minimum(squares, 60) * -0.5) * _PEAK, offsets
    if is_lorentzian.any():
        inverse = 1 / (1.3863 + squares)  # The half width at half maximum is √1.3863 σ.
        height, slope = (
            np.where(is_lorentzian, 0.37478 * inverse, height),
            np.where(is_lorentzian, 2 * offsets * inverse, slope),
        )
    return height, slope


@dataclass
class BlendPixels:
    """Those of a block of spectra, padded to one length."""

    velocities: Array
    """(spectra, transitions, pixels) In km/s from each transition."""
    excess: Array
    """(spectra, pixels) The flux less the continuum, over its σ."""
    weights: Array
    """(spectra, pixels) 1/σ, and 0 in the padding."""
    corrections: Array
    """(spectra, terms, pixels) Changes of the continuum that are each as likely as 1σ, over the pixels' σ."""
    continuum: Array
    """(spectra, pixels) As it is before those."""
    step: Array
    """(spectra,) The width of a pixel, in km/s."""
    velocity_error: Array
    """(spectra,) That of the redshift."""


@dataclass
class Components:
    """The fit to each spectrum of a block, with as many components for all."""

    family: Array
    """(spectra, components) Its place among the families."""
    shapes: Array
    """(spectra, components, 2) The velocity in km/s, and the logarithm of the width."""
    expected: Array
    """Likewise, the centre of their prior."""
    fluxes: Array
    """(spectra, components, lines)"""
    corrections: Array
    """(spectra, terms) Of the continuum."""
    covariance: Array
    """Of the fluxes, the corrections and the shapes, flattened in that order."""
    residuals: Array
    """(spectra, pixels) Over their σ."""
    is_found: Array
    """(spectra,) Whether any line stands out."""
    cost: Array
    """(spectra,) χ², with the prior on the shapes."""

    def take_in(self, rows: Array, others: Self) -> None:
        for field in fields(self):
            vars(self)[field.name][rows] = vars(others)[field.name]


class _Search(NamedTuple):
    """The matched filter that looks for a component of one family."""

    step: float
    """A bin's width, in km/s."""
    velocities: Array
    widths: Array
    """(trials,) Both in km/s."""
    kernels: Array
    """(bins, trials) The profile of each trial."""
    squared_kernels: Array

    @classmethod
    def of(cls, family: Family) -> Self:
        step = max(family.widths[0], family.usual_width / 2.5)
        sigmas = np.geomspace(1.3 * step, 0.8 * family.widths[1], 5)
        farthest = family.reach + _SEARCHED_BEYOND
        velocities, widths = np.transpose([(v, s) for s in sigmas for v in s * 0.8 * _about_zero(farthest / (0.8 * s))])
        offsets = (step * _about_zero((farthest + 2 * sigmas[-1]) / step)[:, None] - velocities) / widths
        kernels = (profiles(offsets, np.array(False))[0] / widths).astype(np.float32)
        return cls(step, velocities, widths, kernels, kernels**2)


@dataclass(frozen=True, eq=False)
class ProfileFitter:
    """For one blend. A line may be several transitions, whose ratios atomic physics fixes."""

    families: tuple[Family, ...]
    mixing: Array
    """(lines, transitions) The height that a line of unit flux gives each, in a profile of unit area in km/s."""
    members: Array
    """(families, lines) True where a line may have components of that family."""
    sign: int
    """By which the flux was multiplied: -1 for lines in absorption."""
    freedom: float
    """The share of the continuum's 1σ that the `corrections` stand for."""

    def of_families(self, name: str) -> Array:
        return self._columns[name]

    @cached_property
    def _columns(self) -> dict[str, Array]:
        names = (field.name for field in fields(Family) if field.name != "lines")
        return {name: np.array([getattr(one, name) for one in self.families]) for name in names}

    def fit(self, pixels: BlendPixels) -> list[tuple[Array, Components]]:
        """For each number of components: the rows that need it, and their fits."""
        count = len(pixels.step)
        # The continuum alone comes first. Solving it fills in all that follows the fluxes.
        no_shapes, no_fluxes = np.zeros((count, 0, 2)), np.zeros((count, 0, len(self.mixing)))
        fit = Components(np.zeros((count, 0), int), no_shapes, no_shapes, no_fluxes, *np.zeros((5, count), bool))
        bare = fit = self._solved(pixels, fit)[0]
        for place in np.flatnonzero(self.of_families("is_required")).tolist():
            fit = self._with_first(pixels, fit, place, _FIRST_STEPS)
        for place in np.flatnonzero(self.of_families("is_lorentzian")).tolist():
            self._try_wings(pixels, fit, place)
        rows, finished = np.arange(count), []
        if self.families[0].is_wings:
            alone, is_alone = self._parted_from_wings(pixels, bare, fit)
            finished.append((rows[is_alone], rows_of_fields(alone, is_alone)))
            rows, fit = rows[~is_alone], rows_of_fields(fit, ~is_alone)
        for _ in range(_MOST_ADDED if self._addable and len(rows) else 0):
            improved, better = self._improved(rows_of_fields(pixels, rows), fit)
            is_done = ~np.isin(np.arange(len(rows)), improved)
            finished.append((rows[is_done], rows_of_fields(fit, is_done)))
            rows, fit = rows[improved], better
            if not len(rows):
                break
        return [pair for pair in (*finished, (rows, fit)) if len(pair[0])]

    def _with_first(self, pixels: BlendPixels, fit: Components, place: int, n_steps: int) -> Components:
        start, evidence = self._with_another(pixels, fit, place, is_first=True)
        return self._refined(pixels, replace(start, is_found=fit.is_found | (evidence > _FOUND)), n_steps)

    def _parted_from_wings(self, pixels: BlendPixels, bare: Components, fit: Components) -> tuple[Components, Array]:
        """The wings are fitted first, and take much of a core that is nearly as wide as they are.

        Such rows of the `fit` are fitted further. This gives the fit of a core alone, and the rows that need no more.
        """
        wide = np.log(_WIDE_CORE * self.families[0].widths[0])
        settled = self._refined(pixels, deepcopy(fit), _STEPS_TO_SETTLE)
        is_wide = settled.shapes[:, 1, 1] > wide
        fit.take_in(is_wide, rows_of_fields(settled, is_wide))
        alone = self._with_first(pixels, bare, 1, _STEPS_TO_SETTLE)
        gain = (alone.cost - settled.cost) / noise_scale(pixels, settled)
        return alone, (gain < _WINGS_FOUND) & (alone.shapes[:, 0, 1] > wide)

    @cached_property
    def _addable(self) -> list[int]:
        return np.flatnonzero(np.isfinite(self.of_families("evidence")) & ~self.of_families("is_lorentzian")).tolist()

    def _try_wings(self, pixels: BlendPixels, fit: Components, place: int) -> None:
        """The last component becomes one of that family, where χ² prefers that and its width allows it."""
        widest = np.log(self.families[place].widths[1])
        if len(rows := np.flatnonzero(fit.shapes[:, -1, 1] < widest + 0.3)):
            start, some = rows_of_fields(fit, rows), rows_of_fields(pixels, rows)
            start.family[:, -1] = place
            tried = self._refined(some, start, _STEPS)
            wins = (start.cost - tried.cost) / noise_scale(some, tried) > self.families[place].evidence
            wins &= tried.shapes[:, -1, 1] < widest - 0.1
            fit.take_in(rows[wins], rows_of_fields(tried, wins))

    def _improved(self, pixels: BlendPixels, fit: Components) -> tuple[Array, Components]:
        """The rows whose χ² asks for another component, and their fits with the one that it asks for most."""
        starts = {place: self._with_another(pixels, fit, place, is_first=False) for place in self._addable}
        asked = [evidence / self.families[place].evidence for place, (_, evidence) in starts.items()]
        rows = np.flatnonzero(fit.is_found & (np.max(asked, axis=0) > _WORTH_TRYING * noise_scale(pixels, fit)))
        if not len(rows):
            return rows, fit
        some, best, margins = rows_of_fields(pixels, rows), None, np.full(len(rows), -np.inf)
        for place, (start, _) in starts.items():
            family, tried = self.families[place], self._refined(some, rows_of_fields(start, rows), _STEPS)
            gain = (fit.cost[rows] - tried.cost) / noise_scale(some, tried)
            # One that would be narrower than its family allows is better taken from another.
            is_bound = tried.shapes[:, -1, 1] < np.log(1.05 * family.widths[0])
            margin = gain - _COST_OF_A_FLUX * np.where(is_bound, 2 * len(self.mixing), self.members[place].sum())
            height = (tried.fluxes[:, -1] @ self.mixing).max(axis=1) * _PEAK / np.exp(tried.shapes[:, -1, 1])
            wins = (
                (gain > family.evidence) & (margin > margins) & (height > family.least_height * some.continuum.max(1))
            )
            margins, best = np.where(wins, margin, margins), best or tried
            best.take_in(wins, rows_of_fields(tried, wins))
        return rows[np.isfinite(margins)], rows_of_fields(best or fit, np.isfinite(margins))

    @cached_property
    def _searches(self) -> dict[Family, _Search]:
        """A Lorentzian is never searched for, since it only takes another's place."""
        return {one: _Search.of(one) for one in self.families if not one.is_lorentzian}

    def _with_another(
        self, pixels: BlendPixels, fit: Components, place: int, *, is_first: bool
    ) -> tuple[Components, Array]:
        """With one more of a family, where a matched filter finds most in the residuals; and the χ² found there."""
        family = self.families[place]
        step, velocities, widths, kernels, squared_kernels = self._searches[family]
        count, n_transitions, _ = pixels.velocities.shape
        size = len(kernels) + 2  # What lies beyond the bins goes to one more at each end.
        bins = (pixels.velocities / step + size / 2).clip(0, size - 1).astype(np.intp)
        bins += size * np.arange(count * n_transitions).reshape(count, -1, 1)
        top, bottom = (
            np.bincount(bins.ravel(), np.broadcast_to(one[:, None], bins.shape).ravel(), bins[..., 0].size * size)
            .reshape(count, -1, size)[..., 1:-1]
            .astype(np.float32)
            for one in (fit.residuals * pixels.weights, pixels.weights**2)
        )
        top, bottom = (self.mixing @ top @ kernels).clip(0), self.mixing**2 @ bottom @ squared_kernels + 1e-20
        evidence = self.members[place].astype(np.float32) @ (top * top / bottom)
        usual = np.maximum(family.usual_width, 0.6 * pixels.step)
        if is_first:
            doubt = np.hypot(usual, pixels.velocity_error)[:, None]
            scores = evidence - 4 * np.log1p((velocities / doubt) ** 2) - (np.log(widths / usual[:, None]) / 0.5) ** 2
            is_allowed = np.abs(velocities) <= family.reach + 3 * pixels.velocity_error[:, None]
        else:
            scores, is_allowed = evidence, np.abs(velocities - self._centre(fit)) <= family.reach
        rows, best = np.arange(count), np.where(is_allowed, scores, -np.inf).argmax(axis=1)
        found = np.where(is_allowed[rows, best], scores[rows, best], 0)
        shapes = np.column_stack([velocities[best], np.log(np.maximum(widths[best], 0.6 * pixels.step))])
        if is_first:
            shapes = np.where(found[:, None] > _FOUND, shapes, np.column_stack([0 * usual, np.log(usual)]))
        new = {"family": np.full(count, place), "shapes": shapes, "expected": shapes}
        new["fluxes"] = (top / bottom)[rows, :, best] * self.members[place]
        longer = {name: np.concatenate([vars(fit)[name], one[:, None]], axis=1) for name, one in new.items()}
        if family.is_broad:  # A narrow component may have widened to stand in for this one.
            is_narrow = ~self.of_families("is_broad")[longer["family"]]
            most = np.where(is_narrow, np.log(1.5 * self.of_families("usual_width")[longer["family"]]), np.inf)
            for name in ("shapes", "expected"):
                longer[name][:, 0, 1] = np.minimum(longer[name][:, 0, 1], np.maximum(most[:, 0], np.log(pixels.step)))
        return replace(fit, **longer), found

    def _centre(self, fit: Components) -> Array:
        """(spectra, 1) The velocity of the first narrow component, or else the redshift's."""
        is_narrow = ~self.of_families("is_broad")[fit.family]
        return np.asarray(
            (fit.expected[..., 0] * (is_narrow & (is_narrow.cumsum(axis=1) == 1))).sum(axis=1, keepdims=True)
        )

    def width_limits(self, pixels: BlendPixels, family: Array) -> tuple[Array, Array]:
        """(spectra, components) The logarithms of the narrowest and the widest."""
        narrowest, widest = np.moveaxis(self.of_families("widths")[family], 2, 0)
        narrowest = np.maximum(narrowest, _NARROWEST_IN_PIXELS * pixels.step[:, None])
        return np.log(narrowest), np.log(np.maximum(widest, 2 * narrowest))

    def _refined(self, pixels: BlendPixels, start: Components, n_steps: int) -> Components:
        """A step that makes the fit worse is taken back, and tried shorter."""
        limits = self.width_limits(pixels, start.family)
        reach = self.of_families("usual_width")[start.family] + np.exp(start.expected[..., 1])
        best, change = self._solved(pixels, start)
        for _ in range(n_steps - 1):
            widths = np.exp(best.shapes[..., 1])
            change = change.clip(-(most := np.stack([widths, 0.6 + 0 * widths], axis=2)), most)
            shapes = best.shapes + change
            shapes[..., 0] = shapes[..., 0].clip(start.expected[..., 0] - reach, start.expected[..., 0] + reach)
            shapes[..., 1] = shapes[..., 1].clip(*limits)
            tried, next_change = self._solved(pixels, replace(best, shapes=shapes))
            is_better = tried.cost < best.cost
            best.take_in(is_better, rows_of_fields(tried, is_better))
            change = np.where(is_better[:, None, None], next_change, 0.35 * change)
        return best

    def _solved(self, pixels: BlendPixels, fit: Components) -> tuple[Components, Array]:
        """The best fluxes for a fit's shapes, and the Gauss-Newton step in those."""
        count, n_components, n_lines = fit.fluxes.shape
        velocity, width = (
            one[:, :, None, None].astype(np.float32) for one in (fit.shapes[..., 0], np.exp(fit.shapes[..., 1]))
        )
        offsets = (pixels.velocities[:, None] - velocity) / width
        heights, slopes = profiles(offsets, self.of_families("is_lorentzian")[fit.family][:, :, None, None])
        heights *= pixels.weights[:, None, None] / width
        lines = (self.mixing @ heights).reshape(count, -1, pixels.excess.shape[1])
        design = np.concatenate([lines, pixels.corrections], axis=1, dtype=float)
        normal = design @ design.mT + self._flux_prior(fit, design.shape[1])
        inverse = np.linalg.inv(normal)
        linear = (inverse @ (design @ pixels.excess[..., None]))[..., 0]
        residuals = pixels.excess - (linear[:, None] @ design)[:, 0]
        fluxes = linear[:, : n_components * n_lines].reshape(fit.fluxes.shape) * self.members[fit.family]

        # Only emission says where the gas is.
        strengths = (fluxes.clip(0) @ self.mixing).astype(np.float32)[:, :, None]
        sloped = heights * slopes
        by_shape = np.concatenate([strengths @ sloped / width, strengths @ (sloped * offsets - heights)], axis=2)
        by_shape = by_shape.reshape(count, -1, pixels.excess.shape[1]).astype(float)
        spread = np.stack([np.exp(fit.expected[..., 1]), np.full(fit.family.shape, _WIDTH_SPREAD)], axis=2)
        precision, departure = spread.reshape(count, -1) ** -2.0, (fit.shapes - fit.expected).reshape(count, -1)
        cross = design @ by_shape.mT
        carried = inverse @ cross
        of_shapes = np.linalg.inv(
            by_shape @ by_shape.mT - cross.mT @ carried + precision[:, None] * np.eye(2 * n_components)
        )
        change = of_shapes @ (by_shape @ residuals[..., None] - (precision * departure)[..., None])
        mixed = -carried @ of_shapes
        covariance = np.block([[inverse - mixed @ carried.mT, mixed], [mixed.mT, of_shapes]])
        corrections = linear[:, n_components * n_lines :]
        cost = (residuals**2).sum(axis=1) + (precision * departure**2).sum(axis=1) + (corrections**2).sum(axis=1)
        solved = replace(
            fit, fluxes=fluxes, corrections=corrections, covariance=covariance, residuals=residuals, cost=cost
        )
        return solved, change.reshape(fit.shapes.shape)

    def _flux_prior(self, fit: Components, size: int) -> Array:
        """(spectra, size, size) The inverse covariance of the fluxes and the corrections, before the data."""
        count, n_components, n_lines = fit.fluxes.shape
        is_broad = self.of_families("is_broad")[fit.family]
        is_kin = is_broad[:, :, None] == is_broad[:, None]
        totals = fit.fluxes.clip(0).sum(axis=2, keepdims=True) + 1e-9
        departures = np.eye(n_components) - is_kin * totals / (is_kin @ totals)
        precision = (_PROFILE_SPREAD * (is_kin @ np.abs(fit.fluxes)) + 1e-2) ** -2.0
        of_lines = np.einsum("ski,skl,skj,lm->siljm", departures, precision, departures, np.eye(n_lines))
        n_fluxes = n_components * n_lines
        diagonal = np.ones((count, size))
        # A line that no pixel sees gets a flux of 0, and so does one in a family that is not its own.
        diagonal[:, :n_fluxes] = np.where(self.members[fit.family], 1e-10, 1e12).reshape(count, -1)
        prior = diagonal[:, None] * np.eye(size)
        prior[:, :n_fluxes, :n_fluxes] += of_lines.reshape(count, n_fluxes, n_fluxes)
        return prior


def _about_zero(reach: float) -> Array:
    return np.arange(-int(reach), int(reach) + 1.0)


def noise_scale(pixels: BlendPixels, fit: Components) -> Array:
    """(spectra,) χ² for each pixel, if that is over 1: the factor by which the variances are too small."""
    return np.asarray(np.maximum((fit.residuals**2).sum(axis=1) / (pixels.weights > 0).sum(axis=1), 1))
