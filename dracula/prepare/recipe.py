"""The preprocessing settings, and the recipe that they and their preset come to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.parameters import Parameters, one_of
from dracula.core.stored import Stored
from dracula.prepare.rebin import bin_edges
from dracula.prepare.transforms import Transform
from dracula.presets.registry import PRESETS

NarrowLines = Literal["remove", "host", "keep", "smooth"]
Window = tuple[PositiveFloat, PositiveFloat]
MAX_POINTS = 200_000
USUAL_VALUES = {
    "mask_spikes": True,
    "fit_redshift": False,
    "keep_other_kinds": False,
    "keep_partial": False,
    "min_coverage": 0.5,
}
"""Of the keys that neither the user nor the preset sets."""


class PreprocessParameters(Parameters):
    """How raw spectra become rows. A key left at None takes the preset's value, which docs/presets.md gives."""

    preset: Annotated[str, one_of(PRESETS, "preset")] | None = None
    """The science case. Unset: the one that the data point to."""
    range: Window | None = None
    """Centres of the first and last bins, in Å."""
    step: PositiveFloat | None = None
    """Bin width in Å."""
    points: Annotated[int, Field(ge=2, le=MAX_POINTS)] | None = None
    """Number of bins, in place of a step."""
    spacing: Literal["linear", "log"] | None = None
    """How `points` are spread."""
    smooth: NonNegativeFloat | None = None
    """Savitzky-Golay width in Å; 0 for none."""
    narrow_lines: NarrowLines | None = None
    """Lines far narrower than the smoothing: bridge them; bridge all but a transient's own; leave them unsmoothed; or
    smooth them too, which rings."""
    mask_spikes: bool | None = None
    """Mask cosmic-ray spikes. Unset: True."""
    transform: Transform | None = None
    """What a row holds. `continuum` divides the continuum out, and `asinh` compresses strong lines."""
    continuum_width: PositiveFloat | None = None
    """The width in Å over which the continuum is averaged."""
    deredshift: bool | None = None
    """Bring spectra to the rest frame, and reject those with no redshift."""
    fit_redshift: bool | None = None
    """Fit the redshifts that are blank, and a supernova's phase; rows.csv marks them, with errors. Unset: False."""
    keep_other_kinds: bool | None = None
    """Keep spectra that are labelled as another kind than the preset's, such as stars among galaxies. Unset: False."""
    medium: Literal["air", "vacuum"] | None = None
    """The grid's wavelength convention."""
    max_gap: NonNegativeFloat | None = None
    """Widest hole to bridge, in Å."""
    max_edge: NonNegativeFloat | None = None
    """How far short of either end a spectrum may stop, in Å."""
    keep_partial: bool | None = None
    """Keep spectra that cover part of the range, with NaN for the rest."""
    min_coverage: Annotated[float, Field(gt=0, le=1)] | None = None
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

    def with_preset(self, name: str) -> Self:
        """These settings, over the named preset unless they have their own."""
        return self.model_copy(update={"preset": self.preset or name})

    def as_applied(self, recipe: "Recipe") -> dict[str, Any]:
        """Every key that had a part in a `recipe` that was made from these, with the value that it had."""
        chosen, centres = self._over_preset() | vars(recipe), recipe.centres
        chosen |= {"range": (round(float(centres[0]), 2), round(float(centres[-1]), 2)), "points": len(centres)}
        steps = np.diff(centres)
        is_even = np.allclose(steps, steps[0])
        chosen |= {"spacing": "linear" if is_even else "log", "step": round(float(steps[0]), 6) if is_even else None}
        return {name: chosen[name] for name in type(self).model_fields if chosen[name] is not None}

    def _over_preset(self, preset_values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        assert self.preset is not None
        return {
            **USUAL_VALUES,
            **PRESETS[self.preset].recipe,
            **(preset_values or {}),
            **self.model_dump(exclude_none=True),
        }

    def new_recipe(self) -> "Recipe":
        """The recipe for spectra that are still to be prepared. A key that would make no difference is refused."""
        if self.spacing == "log" and self.points is None and "step" in self._over_preset():
            raise InputError("PREPROCESS_spacing = 'log' needs the number of bins; set PREPROCESS_points")
        if self.r_v != type(self).model_fields["r_v"].default and not self.deredden:
            raise InputError("PREPROCESS_r_v is used only to deredden; set PREPROCESS_deredden = True, or remove it")
        return self.recipe()

    def differences_from(self, recipe: "Recipe", preset: str) -> dict[str, Any]:
        """The keys that are set otherwise than for a model's `recipe` and `preset`, with the values that they had."""
        had = PreprocessParameters(preset=preset).as_applied(recipe)
        had["step"] = round(float(np.median(steps := np.diff(recipe.centres))), 6)
        had["smooth"] = 0 if recipe.smooth_bins == 1 else round(recipe.smooth_bins * had["step"], 2)
        # A grid holds a range or a width only to within a bin or two.
        tolerances = {"range": steps.max(), "smooth": 2 * had["step"], "step": 1e-5 * had["step"]}

        def is_same(name: str, value: Any) -> bool:
            if name in tolerances:
                return bool(np.abs(np.subtract(value, had[name])).max() <= tolerances[name])
            return bool(np.array_equal(value, had[name]))

        given = self.model_dump(exclude_unset=True, exclude_none=True, exclude={"fit_redshift", "keep_other_kinds"})
        return {name: had[name] for name, value in given.items() if not is_same(name, value)}

    def recipe(self, centres: Array | None = None, *, preset_values: Mapping[str, Any] | None = None) -> "Recipe":
        """The preset, which must have been chosen, with these overrides.

        `centres` (Å) replaces the grid, and `preset_values` are the preset's as they were when a matrix was made.
        """
        chosen = self._over_preset(preset_values)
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
    continuum_width: float

    def chosen_by_preset(self) -> dict[str, Any]:
        """What a later release's preset might choose otherwise, and a folder must therefore remember."""
        return {name: getattr(self, name) for name in ("narrow_lines", "mask_spikes", "continuum_width")}

    @property
    def continuum_bins(self) -> int:
        """The continuum's width in bins of the usual size."""
        return int(self.continuum_width / np.median(np.diff(self.centres))) | 1

    @property
    def n_columns(self) -> int:
        """The length of a row."""
        return len(self.centres) - (self.transform == "log_derivative")

    @property
    def finds_lines(self) -> bool:
        """Whether narrow lines are kept from the smoothing."""
        return self.smooth_bins > 1 and self.narrow_lines != "smooth"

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
