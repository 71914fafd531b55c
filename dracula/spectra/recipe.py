"""The preprocessing settings, and the recipe that they and their preset come to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.parameters import Parameters
from dracula.core.stored import Stored
from dracula.spectra.rebin import bin_edges

Transform = Literal["log_derivative", "median", "minmax", "none"]
NarrowLines = Literal["remove", "keep", "smooth"]
Window = tuple[PositiveFloat, PositiveFloat]
MAX_POINTS = 200_000
# One corrupt derivative must not overflow the flux.
_LARGEST_LOG = 100.0

_PRESETS: dict[str, dict[str, Any]] = {
    "supernova": {
        "range": (4000.0, 7000.0),
        "step": 10.0,
        "spacing": "linear",
        "smooth": 210.0,
        "transform": "log_derivative",
        "deredshift": True,
        "medium": "air",
        "max_gap": 100.0,
        "max_edge": 0.0,
        "narrow_lines": "remove",
        "mask_spikes": True,
    },
    "star": {
        "range": (3800.0, 9000.0),
        "points": 3522,
        "spacing": "log",
        "smooth": 0.0,
        "transform": "median",
        "deredshift": False,
        "medium": "vacuum",
        "max_gap": 400.0,
        "max_edge": 250.0,
        "narrow_lines": "keep",
        "mask_spikes": True,
    },
}


class PreprocessParameters(Parameters):
    """How raw spectra become rows. A key left at None takes the preset's value."""

    preset: Literal["supernova", "star"] | None = None
    """Unset: "star" when training a classifier, otherwise "supernova"."""
    range: Window | None = None
    """Centres of the first and last bins, in Å (supernova: 4000, 7000; star: 3800, 9000)."""
    step: PositiveFloat | None = None
    """Bin width in Å (supernova: 10)."""
    points: Annotated[int, Field(ge=2, le=MAX_POINTS)] | None = None
    """Number of bins, in place of a step (star: 3522)."""
    spacing: Literal["linear", "log"] | None = None
    """How `points` are spread (supernova: linear; star: log)."""
    smooth: NonNegativeFloat | None = None
    """Savitzky-Golay width in Å; 0 for none (supernova: 210; star: 0)."""
    narrow_lines: NarrowLines | None = None
    """Lines far narrower than the smoothing: bridge them, leave them unsmoothed, or smooth them too, which rings
    (supernova: remove; star: keep)."""
    mask_spikes: bool | None = None
    """Mask cosmic-ray spikes (both presets: True)."""
    transform: Transform | None = None
    """What a row holds (supernova: log_derivative; star: flux over its median)."""
    deredshift: bool | None = None
    """Bring spectra to the rest frame, and reject those with no redshift (supernova: True; star: False)."""
    medium: Literal["air", "vacuum"] | None = None
    """The grid's wavelength convention (supernova: air; star: vacuum)."""
    max_gap: NonNegativeFloat | None = None
    """Widest hole to bridge, in Å (supernova: 100; star: 400)."""
    max_edge: NonNegativeFloat | None = None
    """How far short of either end a spectrum may stop, in Å (supernova: 0; star: 250)."""
    keep_partial: bool = False
    """Keep spectra that cover part of the range, with NaN for the rest (for Autoencoder and empca)."""
    min_coverage: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of the range that a partial spectrum must cover."""
    error_floor: NonNegativeFloat = 0.005
    """Smallest σ of a bin, as a fraction of the spectrum's median flux."""
    deredden: bool = False
    """Remove Milky Way extinction (Fitzpatrick 1999), from the catalogue's `ebv` column."""
    r_v: Annotated[float, Field(ge=2, le=6)] = 3.1
    """R_V of that extinction law."""
    mask_observed: list[Window] = Field(default=[])
    """Observed-frame windows in Å to mask and bridge, such as telluric bands: [(6860, 6890), (7590, 7680)]."""
    mask_rest: list[Window] = Field(default=[])
    """Rest-frame windows in Å to mask and bridge, such as host lines: [(6540, 6590)]."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.step is not None and (self.points is not None or self.spacing == "log"):
            raise ValueError("PREPROCESS_step gives a linear grid; leave out PREPROCESS_points and _spacing")
        for key, windows in (
            ("range", [self.range]),
            ("mask_observed", self.mask_observed),
            ("mask_rest", self.mask_rest),
        ):
            if any(window and window[0] >= window[1] for window in windows):
                raise ValueError(f"PREPROCESS_{key} must run from the shorter wavelength to the longer")
        return self

    def recipe(self, centres: Array | None = None) -> "Recipe":
        """The preset with these overrides. `centres` (Å) replaces the grid."""
        chosen = _PRESETS[self.preset or "supernova"] | self.model_dump(exclude_none=True)
        if centres is None:
            centres = _grid(chosen, by_step=self.points is None and "step" in chosen)
        bins = chosen["smooth"] / float(np.median(np.diff(centres)))
        smooth_bins = 2 * int(bins / 2 + 1e-9) + 1
        if chosen["smooth"] and not 5 <= smooth_bins <= min(len(centres), 1001):
            raise InputError(
                f"PREPROCESS_smooth = {chosen['smooth']:g} Å is {bins:.3g} bins; "
                f"it must span 5 to {min(len(centres), 1001)} bins, or be 0"
            )
        names = Recipe.__dataclass_fields__.keys() - {"centres", "smooth_bins"}
        return Recipe(centres, smooth_bins, **{name: chosen[name] for name in names})


def _grid(chosen: dict[str, Any], by_step: bool) -> Array:
    low, high = chosen["range"]
    points = int((high - low) / chosen["step"] + 1e-9) + 1 if by_step else chosen["points"]
    if not 2 <= points <= MAX_POINTS:
        raise InputError(f"PREPROCESS_range and _step give {points:,} bins; the limits are 2 and {MAX_POINTS:,}")
    if by_step:
        return np.asarray(low + chosen["step"] * np.arange(points))
    return np.geomspace(low, high, points) if chosen["spacing"] == "log" else np.linspace(low, high, points)


@dataclass
class Recipe(Stored):
    """All that is needed to prepare a spectrum; models store it. The fields follow PreprocessParameters."""

    centres: Array
    smooth_bins: int
    transform: Transform
    deredshift: bool
    medium: str
    max_gap: float
    max_edge: float
    keep_partial: bool
    min_coverage: float
    error_floor: float
    deredden: bool
    r_v: float
    mask_observed: list[Window]
    mask_rest: list[Window]
    narrow_lines: NarrowLines
    mask_spikes: bool

    @property
    def n_columns(self) -> int:
        """The length of a row."""
        return len(self.centres) - (self.transform == "log_derivative")

    @property
    def removes_lines(self) -> bool:
        """Whether narrow lines are bridged."""
        return self.smooth_bins > 1 and self.narrow_lines == "remove"

    @property
    def margin(self) -> int:
        """Bins beyond each end of the range that the smoothing can use."""
        return self.smooth_bins // 2

    @cached_property
    def padded_centres(self) -> Array:
        """The centres with the margins, in Å."""
        return np.pad(self.centres, self.margin, "reflect", reflect_type="odd")

    @cached_property
    def padded_edges(self) -> Array:
        """The edges of those bins, in Å."""
        return bin_edges(self.padded_centres)


def to_flux(rows: Array, transform: Transform | None, like: Array | None = None) -> Array:
    """Rows as flux over its median. NaN stays NaN.

    Reconstructions are put on the scale of the rows that they are `like`, and not on their own.
    """
    if transform != "log_derivative":
        return np.asarray(rows / _level(rows if like is None else like))
    logarithm = _log_flux(rows)
    if like is not None:
        # A derivative leaves the scale free. It is the one that fits best.
        logarithm += np.nanmean(_log_flux(like) - logarithm, axis=1, keepdims=True)
    return np.asarray(
        np.exp(logarithm.clip(max=_LARGEST_LOG)) / _level(np.exp(_log_flux(rows if like is None else like)))
    )


def _log_flux(derivatives: Array) -> Array:
    missing = np.isnan(derivatives)
    total = np.pad(np.cumsum(np.where(missing, 0, derivatives), axis=1, dtype=float), ((0, 0), (1, 0)))
    return np.where(np.pad(missing, ((0, 0), (1, 0)), "edge"), np.nan, total.clip(-_LARGEST_LOG, _LARGEST_LOG))


def normalised(flux: Array) -> Array:
    """Each row over the median of its size, so that flux scale means nothing."""
    return np.asarray(flux / _level(flux))


def _level(flux: Array) -> Array:
    size = np.abs(flux, dtype=float)
    median = np.nanmedian if np.isnan(size).any() else np.median
    level = median(size, axis=1, keepdims=True)
    level = np.where(level > 0, level, np.nanmax(size, axis=1, keepdims=True))
    return np.where(level > 0, level, 1)
