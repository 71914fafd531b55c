"""A line, or a blend of lines, over its continuum: what is fitted, and what is reported of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from dracula.core.arrays import Array, rows_of_fields
from dracula.data.noise import middle
from dracula.data.units import LIGHT_SPEED
from dracula.measure.components import BlendPixels, Components, Family, ProfileFitter
from dracula.measure.continua import Continuum
from dracula.measure.pixels import FEWEST_PIXELS, RestPixels, Window
from dracula.measure.profiles import FittedLine
from dracula.measure.quantities import LEAST_SIGMAS, MASKED, NOT_COVERED, Estimates, Quantity

Aspect = Literal["ew", "flux", "sigma", "velocity_offset", "fwhm"]
ASPECTS: dict[Aspect, tuple[str, int | None]] = {
    "ew": ("emission", 2),
    "flux": ("flux", None),
    "sigma": ("σ", 0),
    "velocity_offset": ("velocity", 0),
    "fwhm": ("FWHM", -1),
}
"""What each is called, and its decimals. A method of `FittedLine` gives each."""
_PROFILE_MISMATCH = 0.03
_CONTINUUM_MISMATCH = 0.01
"""No model is exact: these shares of a line's height and of the continuum are added to a pixel's error."""
_HELD = 0.01
"""A continuum that is held may move by this share of its 1σ."""
_BROAD_FILLS = 1.2
"""A broad line fills this many times its FWHM on each side."""
_NARROW_DIP = 1500.0
_TROUGH_LEVEL = 0.9
"""Gas in front shows as a dip under the running median over that many km/s, or as that median under this share of the
continuum."""


@dataclass(frozen=True)
class Reported:
    """What a blend's tables say of one of its lines, or of the sum of several."""

    name: str
    lines: tuple[str, ...]
    keys: Mapping[Aspect, str]
    is_broad: bool | None = False
    """Which components count; None for all."""


class Ratio(NamedTuple):
    """Of the fluxes of two `Reported` lines, by their names. It is the logarithm if its key says so."""

    quantity: Quantity
    top: str
    bottom: str


@dataclass(frozen=True, eq=False)
class Blend:
    """Lines that are fitted together. docs/lines.md gives the method."""

    lines: Mapping[str, Mapping[float, float]]
    """As `transitions` gives them."""
    windows: tuple[Window, ...]
    """In Å, in order."""
    continuum: Continuum
    families: tuple[Family, ...]
    reported: tuple[Reported, ...]
    ratios: tuple[Ratio, ...] = ()
    is_absorption: bool = False
    holds_continuum: bool = False
    """Whether the fit may not move the continuum, which broad wings would pass for. Its error is carried over."""
    skips_absorption: bool = False
    """Whether gas in front often cuts into the lines, so that pixels which dip are left out."""

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        def quantity(one: Reported, aspect: Aspect, key: str) -> Quantity:
            word, decimals = ASPECTS[aspect]
            word = "absorption" if self.is_absorption and aspect == "ew" else word
            is_shift, is_detail = aspect == "velocity_offset", aspect not in {"ew", "fwhm"}
            line = next(iter(self.lines[one.lines[0]])) * (aspect == "fwhm")
            return Quantity(key, f"{one.name} {word}", decimals, is_detail, moves_with_redshift=is_shift, line=line)

        of_lines = (quantity(one, *pair) for one in self.reported for pair in one.keys.items())
        return (*of_lines, *(one.quantity for one in self.ratios))

    @cached_property
    def _centres(self) -> Array:
        return np.array(list({centre: 0 for parts in self.lines.values() for centre in parts}))

    @cached_property
    def _fitter(self) -> ProfileFitter:
        fluxes = np.array([[parts.get(centre, 0) for centre in self._centres] for parts in self.lines.values()])
        members = [[name in (one.lines or self.lines) for name in self.lines] for one in self.families]
        mixing = (fluxes * LIGHT_SPEED / self._centres).astype(np.float32)
        sign, freedom = -1 if self.is_absorption else 1, _HELD if self.holds_continuum else 1
        return ProfileFitter(self.families, mixing, np.array(members), sign, freedom)

    def measure(self, spectra: Sequence[RestPixels]) -> dict[str, Estimates]:
        """Lines that reach into a held continuum's bands, or else lie far from the redshift, are fitted again."""
        spectra = [one.cleaned for one in spectra]
        found, velocity, fwhm = self._measured(spectra, np.zeros(len(spectra)))
        if self.holds_continuum:
            velocity[:] = 0
            needs_another = _BROAD_FILLS * fwhm > LIGHT_SPEED * np.log(self._centres[0] / self.windows[0][0])
        else:
            needs_another = np.abs(velocity) > 2 * self.families[0].usual_width
        if len(rows := np.flatnonzero(needs_another)):
            again = self._measured([spectra[row].moved(velocity[row]) for row in rows], fwhm[rows])[0]
            for one in self.quantities:
                again[one.key].value[:] += one.moves_with_redshift * velocity[rows]
                found[one.key].put(rows, again[one.key])
        return found

    def _measured(self, spectra: Sequence[RestPixels], fwhm: Array) -> tuple[dict[str, Estimates], Array, Array]:
        """With the velocity of the first family's gas, and the FWHM of the first line if that is reported; or 0."""
        filled = self._centres[0] * np.exp(np.outer(fwhm, [-_BROAD_FILLS, _BROAD_FILLS]) / LIGHT_SPEED)
        each = [self._over_continuum(one, (low, high)) for one, (low, high) in zip(spectra, filled, strict=True)]
        blank = Estimates.of_each([one if isinstance(one, str) else "" for one in each])
        found = {one.key: Estimates(*map(np.copy, blank)) for one in self.quantities}
        velocity, places = np.zeros(len(spectra)), np.flatnonzero(blank.note == "")
        if len(places):
            pixels = self._block(
                [one for one in each if not isinstance(one, str)], [spectra[row] for row in places.tolist()]
            )
            for rows, fit in self._fitter.fit(pixels):
                own = [spectra[place] for place in places[rows].tolist()]
                for key, estimates in self._read(own, rows_of_fields(pixels, rows), fit).items():
                    found[key].put(places[rows], estimates)
                strengths = fit.fluxes.clip(0).sum(axis=2) * (fit.family == fit.family[:, :1]) + 1e-30
                velocity[places[rows]] = np.average(fit.shapes[..., 0], 1, strengths) * fit.is_found
        width = self.reported[0].keys.get("fwhm")
        return found, velocity, np.nan_to_num(found[width].value) if width else 0 * velocity

    def _over_continuum(self, pixels: RestPixels, filled: Window) -> Array | str:
        """(5, pixels) In the windows: the wavelength, the flux less the continuum, 1/σ, the continuum, and its 1σ."""
        near = np.searchsorted(np.ravel(self.windows), pixels.wavelength) % 2 == 1
        if near.sum() < FEWEST_PIXELS:
            return NOT_COVERED
        if isinstance(continuum := self.continuum(pixels, near, filled), str):
            return continuum
        own, (level, doubt) = pixels[near], continuum
        excess = own.flux - level
        # The median of three, since an error that followed each pixel's own noise would bias the fit.
        before, after = np.append(excess[1], excess[:-1]), np.append(excess[1:], excess[-2])
        height = excess.clip(np.minimum(before, after), np.maximum(before, after)) - middle(excess) * (not level.any())
        weights = (own.sigma**2 + (_CONTINUUM_MISMATCH * level) ** 2 + (_PROFILE_MISMATCH * height) ** 2) ** -0.5
        weights *= ~_is_absorbed(own, level, doubt) if self.skips_absorption else 1
        return np.array([own.wavelength, excess, weights, level, doubt]) if weights.any() else MASKED

    def _block(self, each: Sequence[Array], spectra: Sequence[RestPixels]) -> BlendPixels:
        padded = np.zeros((5, len(each), max(one.shape[1] for one in each)))
        for row, one in enumerate(each):
            padded[:, row, : one.shape[1]] = one
        wavelength, excess, weights, level, doubt = padded
        velocities = LIGHT_SPEED * (np.log(wavelength.clip(1))[:, None] - np.log(self._centres)[:, None])
        across = [(2 * wavelength - low - high) / (high - low) for low, high in self.windows]
        terms = np.stack([(np.abs(one) <= 1) * one**power * doubt * weights for one in across for power in (0, 1)], 1)
        sign, freedom = self._fitter.sign, self._fitter.freedom
        arrays = (one.astype(np.float32) for one in (velocities, sign * excess * weights, weights, freedom * terms))
        steps = np.array([LIGHT_SPEED * middle(np.diff(np.log(one[0]))) for one in each])
        return BlendPixels(*arrays, level, steps, np.array([one.velocity_error for one in spectra]))  # type: ignore[call-arg]

    def _read(self, spectra: Sequence[RestPixels], pixels: BlendPixels, fit: Components) -> dict[str, Estimates]:
        fitter, lines = self._fitter, {}
        for one in self.reported:
            is_summed, parts = np.isin(list(self.lines), one.lines), self.lines[one.lines[0]]
            is_member = fitter.members[fit.family][..., is_summed.argmax()]
            is_broad = fitter.of_families("is_broad")[fit.family]
            is_own = is_member & (one.is_broad is None or is_broad == one.is_broad)
            has_base = np.asarray(
                (is_member & is_broad & ~is_own & ~fitter.of_families("is_required")[fit.family]).any(1)
            )
            centre = max(parts, key=parts.__getitem__)
            velocities = pixels.velocities[:, self._centres.tolist().index(centre)]
            lines[one.name] = FittedLine(fitter, spectra, pixels, fit, is_summed, is_own, has_base, centre, velocities)
        found = {key: getattr(lines[one.name], aspect)() for one in self.reported for aspect, key in one.keys.items()}
        return found | {one.quantity.key: _ratio(one, lines) for one in self.ratios}


def _is_absorbed(pixels: RestPixels, level: Array, doubt: Array) -> Array:
    """True in a narrow dip, and in and beside a trough that goes under the continuum."""
    from scipy.ndimage import maximum_filter1d, median_filter

    size = int(_NARROW_DIP / pixels.step) | 3
    usual = median_filter(pixels.flux, size, mode="nearest")
    in_trough = usual < _TROUGH_LEVEL * level - np.hypot(doubt, LEAST_SIGMAS * pixels.sigma / np.sqrt(size))
    in_dip = pixels.flux < usual - LEAST_SIGMAS * pixels.sigma
    return np.asarray(maximum_filter1d(in_trough, size) | maximum_filter1d(in_dip, 3))


def _ratio(ratio: Ratio, lines: Mapping[str, FittedLine]) -> Estimates:
    top, bottom = lines[ratio.top].relative_flux, lines[ratio.bottom].relative_flux
    with np.errstate(divide="ignore", invalid="ignore"):
        value, share = top.value / bottom.value, np.hypot(top.error / top.value, bottom.error / bottom.value)
        is_log = ratio.quantity.key.startswith("log_")
        value, error = (np.log10(value), share / np.log(10)) if is_log else (value, share * value)
    found = Estimates(value, error, np.where(top.note == "", bottom.note, top.note))
    for name, flux in ((ratio.bottom, bottom), (ratio.top, top)):
        found = found.unless(lines[name].significance < LEAST_SIGMAS, f"{name} is under {LEAST_SIGMAS:g}σ")
        found = found.unless(np.isnan(flux.value), f"{name}: " + flux.note)
    return found
