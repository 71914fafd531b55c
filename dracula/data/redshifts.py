"""The one redshift of a spectrum and of an object: its value, its error and its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.rows import numbers
from dracula.data.spectrum import Spectrum

# The values of `redshift_from`.
GIVEN = "given"
REFINED = "refined"
FITTED = "fitted"
OF_HOST = "host"
OF_ITS_OBJECT = "its object"
CONTRADICTED = "contradicts the given redshift"
_HALF_WIDTH_OVER_SIGMA = np.sqrt(3)
"""Of an even distribution, as that of a rounded number is."""
_LEAST_MARGIN = 0.001
"""How far a catalogue's redshift may be from the spectrum's own, however many decimals it has."""
_AGREEING_SIGMAS = 3.0
_PECULIAR_MOTION = 0.0005
"""In ln(1 + z): 150 km/s to each side, for a galaxy's rotation, the Earth's motion, and air against vacuum."""
_LEAST_ERROR = 1e-6


def has_two_decimals(redshift: Array) -> Array:
    """True for a redshift that may be off by 1,500 km/s through its rounding. A 0 is exact."""
    return np.asarray((redshift.round(2) == redshift) & (redshift != 0))


def error_of_given(redshift: Array, stated: Array) -> Array:
    """The 1σ of some redshifts: the one that is `stated`, or else that of rounding to two or three decimals; or NaN."""
    has_three_decimals = (redshift.round(3) == redshift) & (redshift != 0)
    half_width = np.select([has_two_decimals(redshift), has_three_decimals], [0.005, 0.0005], np.nan)
    return np.where(stated > 0, stated, (half_width / _HALF_WIDTH_OVER_SIGMA).round(5))


def redshifts_of(rows: Table) -> tuple[Array, Array]:
    """The rows' redshifts and their 1σ. Beside a spectrum that is at rest, a 0 only says that none is left."""
    redshift = numbers(rows, "redshift")
    redshift[(redshift == 0) & (numbers(rows, "rest_frame") == 1)] = np.nan
    return redshift, error_of_given(redshift, numbers(rows, "redshift_error"))


def shift_errors(rows: Table) -> Array:
    """The 1σ of each row's redshift, as a shift in ln λ; 0 where it has none."""
    redshift, error = redshifts_of(rows)
    return np.asarray(np.nan_to_num(error) / (1 + np.nan_to_num(redshift)))


def is_refinable(meta: Mapping[str, Any]) -> bool:
    """Whether a spectrum's redshift is rounded, has no stated error, and is not yet removed from its wavelengths."""
    is_removed = meta.get("rest_frame") or meta.get("was_at_rest")
    is_rounded = has_two_decimals(np.array(meta.get("redshift"), float))
    return bool(is_rounded and not is_removed and "redshift_error" not in meta)


@dataclass(frozen=True)
class KnownRedshifts:
    """What is known of each spectrum's redshift before it is identified. Arrays are (rows,), with NaN for nothing."""

    redshift: Array
    error: Array
    at_rest: Array
    """True where the redshift is already removed."""
    may_refine: Array
    limits: tuple[float, float] = (np.nan, np.nan)
    """For the spectra that have no `redshift`."""
    host: tuple[float, float] = (np.nan, np.nan)
    """The redshift and the 1σ of the host's own spectrum. It stands in where nothing else is known."""

    @classmethod
    def nothing(cls, count: int) -> Self:
        return cls.of_meta([{}] * count)

    @classmethod
    def of_meta(cls, metas: Sequence[Mapping[str, Any]], limits: tuple[float, float] | None = None) -> Self:
        """A range of `limits` takes the place of the redshifts that are not yet removed."""
        known = [meta if not limits or meta.get("was_at_rest") or meta.get("rest_frame") else {} for meta in metas]
        redshift = np.array([meta.get("redshift") for meta in known], float)
        return cls(
            redshift,
            error_of_given(redshift, np.array([meta.get("redshift_error") for meta in known], float)),
            at_rest=np.array([bool(meta.get("rest_frame")) for meta in metas], bool),
            may_refine=np.array([is_refinable(meta) for meta in known], bool),
            limits=limits or cls.limits,
        )

    @classmethod
    def of_spectra(cls, spectra: Sequence[Spectrum], limits: tuple[float, float] | None = None) -> Self:
        return cls.of_meta([one.meta for one in spectra], limits)

    @classmethod
    def of_rows(cls, rows: Table, limits: tuple[float, float] | None = None) -> Self:
        cells = zip(*(numbers(rows, name) for name in ("redshift", "redshift_error", "rest_frame")), strict=True)
        metas = [
            {"redshift": value, "redshift_error": error, "rest_frame": frame == 1} for value, error, frame in cells
        ]
        return cls.of_meta(metas, limits)

    def __getitem__(self, rows: Array | slice) -> Self:
        arrays = (self.redshift, self.error, self.at_rest, self.may_refine)
        redshift, error, at_rest, may_refine = (values[rows] for values in arrays)
        return replace(self, redshift=redshift, error=error, at_rest=at_rest, may_refine=may_refine)

    @property
    def is_blank(self) -> Array:
        """True where it is neither given nor removed."""
        return np.asarray(np.isnan(self.redshift) & ~self.at_rest)

    @property
    def has_range(self) -> Array:
        """True where it is the `limits` that bound it."""
        return np.asarray(self.is_blank & np.isfinite(self.limits[0]))

    @property
    def takes_hosts(self) -> Array:
        return np.asarray(self.is_blank & ~self.has_range & np.isfinite(self.host[0]))

    @property
    def as_it_stands(self) -> Array:
        """The redshift that is still in the wavelengths."""
        return np.select([self.at_rest, self.takes_hosts], [0, self.host[0]], self.redshift)

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest that `as_it_stands` may truly be."""
        margin = np.fmax(_HALF_WIDTH_OVER_SIGMA * self.error, _LEAST_MARGIN)
        centre = self.as_it_stands
        low = np.where(np.isnan(centre), self.limits[0], centre - margin)
        return low, np.where(np.isnan(centre), self.limits[1], centre + margin)


@dataclass(frozen=True)
class Redshift:
    """An object's or a spectrum's; or why there is none."""

    value: float = np.nan
    error: float = np.nan
    source: str = FITTED
    refusal: str = ""
    doubt: str = ""
    """Why a spectrum that is given its object's redshift may be of another object."""


def redshift_of_object(of_spectra: Sequence[Redshift]) -> Redshift | None:
    """From those of its spectra: an exact one that is given, a refined one, a rounded one, or else the fits."""
    known = [one for one in of_spectra if np.isfinite(one.value) and not one.refusal]
    given = sorted((one for one in known if one.source == GIVEN), key=lambda one: one.value)
    exact = [one for one in given if not one.error > _LEAST_MARGIN]
    refined = _combined([one for one in known if one.source == REFINED])
    if refined and not refined.refusal and not exact:
        return replace(refined, source=REFINED)
    if best := exact or given:
        return best[len(best) // 2]
    fitted = _combined(known)
    return replace(fitted, source=OF_HOST) if fitted and any(one.source == OF_HOST for one in known) else fitted


def _combined(fits: Sequence[Redshift]) -> Redshift | None:
    """The weighted mean of the fits to one object's spectra that agree; None if there are none.

    A supernova's own line velocities shift every epoch's fit alike, so the error is the epochs' mean error, and does
    not shrink with their number.
    """
    if not fits:
        return None
    # A copy counts once.
    values, errors = np.unique([(fit.value, max(fit.error, _LEAST_ERROR)) for fit in fits], axis=0).T
    agrees = agreeing(values, errors)
    if 2 * agrees.sum() <= len(values):
        return Redshift(refusal=f"its object's spectra give redshifts from {values.min():.3f} to {values.max():.3f}")
    weights = errors[agrees] ** -2.0
    value, error = (np.average(one[agrees], weights=weights) for one in (values, errors))
    scatter = np.sqrt(np.average((values[agrees] - value) ** 2, weights=weights) / agrees.sum())
    decimals = 4 if error >= _LEAST_MARGIN else 6
    return Redshift(round(float(value), decimals), round(float(np.hypot(error, scatter)), decimals))


def allowed_ranges(redshift: Array, error: Array) -> tuple[Array, Array]:
    """The lowest and the highest redshift of an object that gave each measurement. NaN for an `error` counts as 0."""
    reach = _AGREEING_SIGMAS * np.nan_to_num(error) + _PECULIAR_MOTION * (1 + redshift)
    return redshift - reach, redshift + reach


def agreeing(redshift: Array, error: Array) -> Array:
    """True for the most measurements that can all be of one object. None of them may be NaN."""
    low, high = allowed_ranges(redshift, error)
    # How many of the ranges hold each one's lower end.
    counts = np.sort(low).searchsorted(low, "right") - np.sort(high).searchsorted(low)
    shared = low[counts.argmax()]
    return np.asarray((low <= shared) & (high >= shared))
