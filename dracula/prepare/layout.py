"""What the columns of a matrix stand for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, take
from dracula.core.errors import InputError
from dracula.core.stored import Stored
from dracula.prepare.rebin import bin_edges
from dracula.prepare.recipe import PreprocessParameters, Recipe
from dracula.prepare.transforms import WITHOUT_CONTINUUM, Transform, to_flux
from dracula.presets.base import Preset
from dracula.presets.own_lines import Lines, with_lines
from dracula.presets.registry import PRESETS


@dataclass
class Layout(Stored):
    """All that is known of how a matrix was made. For a ready matrix that may be nothing but its width."""

    n_columns: int
    wavelength: Array | None = None
    """In Å: of the columns, or of the flux that they are the differences of."""
    transform: Transform | None = None
    recipe: Recipe | None = None
    """How a raw spectrum becomes a row. Without one, a model takes matrices only."""
    preset_name: str | None = None
    is_positive: bool = False
    """Whether rows of unknown meaning look like flux."""
    observed_edges: Array | None = None
    """In Å, of the bins of rows that are flux as it was observed. Such rows need no recipe."""

    @classmethod
    def as_observed(cls, edges: Array) -> Self:
        """Of flux in the observed frame, between `edges` (Å) that are even in ln λ."""
        return cls(len(edges) - 1, np.sqrt(edges[1:] * edges[:-1]), is_positive=True, observed_edges=edges)

    @property
    def is_as_observed(self) -> bool:
        return self.observed_edges is not None

    @property
    def takes_files(self) -> bool:
        return self.recipe is not None or self.is_as_observed

    @classmethod
    def of_recipe(cls, recipe: Recipe, preset: str | None) -> Self:
        """The layout of rows that a recipe made."""
        return cls(recipe.n_columns, recipe.centres, recipe.transform, recipe, preset)

    @classmethod
    def of_matrix(
        cls, matrix: Array, wavelength: Array | None, transform: Transform | None, preset: str | None
    ) -> Self:
        """Of a ready matrix. One wavelength more than it has columns marks a derivative of log flux."""
        width, is_positive = matrix.shape[1], cls.looks_like_flux(matrix)
        if wavelength is not None:
            if wavelength.ndim != 1 or not (np.diff(wavelength) > 0).all() or wavelength[0] <= 0:
                raise InputError("the wavelengths must be positive and ascending, in Å")
            if abs(len(wavelength) - width) > 1:
                raise InputError(f"there are {len(wavelength)} wavelengths, but the spectra have {width} columns")
            if len(wavelength) == width + 1 and transform is None and not is_positive:  # Or they are the bins' edges.
                transform = "log_derivative"
        # Only one preset takes that derivative.
        preset = preset or ("supernova" if transform == "log_derivative" else None)
        return cls(width, wavelength, transform, None, preset, is_positive)

    @staticmethod
    def looks_like_flux(matrix: Array) -> bool:
        return bool((take(matrix, slice(200)) < 0).mean() < 0.1)

    def declared(self, settings: PreprocessParameters) -> Self:
        """With the recipe that the user says made the matrix. It must have wavelengths, and `settings` a preset."""
        centres = self.wavelength
        assert centres is not None
        recipe = settings.recipe(centres)
        if recipe.n_columns + 1 == self.n_columns and recipe.transform == "log_derivative":
            recipe = settings.recipe(bin_edges(centres))
        stated = settings.recipe().centres if settings.range or settings.step or settings.points else recipe.centres
        same_grid = stated.shape == recipe.centres.shape and np.allclose(stated, recipe.centres, 1e-5)
        if recipe.n_columns != self.n_columns or not same_grid:
            raise InputError(
                f"the {len(centres)} wavelengths ({centres[0]:g}–{centres[-1]:g} Å), the PREPROCESS_ keys and the "
                f"matrix ({self.n_columns} columns) do not describe one grid; correct them"
            )
        return self.of_recipe(recipe, settings.preset)

    def require_same(self, other: "Layout") -> None:
        """Refuse rows that were not made as these were."""
        if other.n_columns != self.n_columns:
            raise InputError(f"the spectra have {other.n_columns} columns, but the model's grid has {self.n_columns}")
        ours, theirs = self.column_wavelengths, other.column_wavelengths
        moved = ours is not None and theirs is not None and not np.allclose(ours, theirs, 1e-5)
        differing = ["wavelengths"] if moved else []
        if self.transform and other.transform and self.transform != other.transform:
            differing.append("transform")
        if self.recipe and other.recipe:
            shaping = ("smooth_bins", "narrow_lines", "deredshift", "deredden", "medium", "continuum_width")
            differing += [name for name in shaping if getattr(self.recipe, name) != getattr(other.recipe, name)]
        if differing:
            raise InputError(
                f"the spectra differ from the model's in their {', '.join(differing)}; give the model the raw spectra"
            )

    @property
    def preset(self) -> Preset | None:
        return PRESETS[self.preset_name] if self.preset_name else None

    @property
    def lines_apply(self) -> bool:
        """Whether the preset's lines lie where it expects them."""
        if self.preset is None or self.wavelength is None:
            return False
        return not self.recipe or self.recipe.deredshift or not self.preset.recipe["deredshift"]

    def measuring_preset(self, lines: Lines) -> Preset | None:
        """The preset with the user's own `lines`, if its lines apply. InputError if those cannot be measured."""
        if self.preset and self.lines_apply:
            return with_lines(self.preset, lines) if lines else self.preset
        if lines:
            raise InputError(
                "LINES needs flux with its wavelengths, in the rest frame; give WAVELENGTH_DATA and PREPROCESS_preset "
                "for a ready matrix, and leave PREPROCESS_deredshift unset"
            )
        return None

    @property
    def smooth_bins(self) -> int:
        """The width that the rows were smoothed over; 1 if they were not, or it is not known."""
        return self.recipe.smooth_bins if self.recipe else 1

    @property
    def is_rest_frame(self) -> bool:
        return self.recipe.deredshift if self.recipe else bool(self.preset and self.preset.recipe["deredshift"])

    def wavelengths(self, length: int) -> Array | None:
        """In Å, for rows of the matrix or of flux that have this length."""
        centres = self.wavelength
        if centres is None or abs(len(centres) - length) > 1:
            return None
        if len(centres) == length:
            return centres
        return (centres[1:] + centres[:-1]) / 2 if len(centres) > length else bin_edges(centres)

    @property
    def column_wavelengths(self) -> Array | None:
        """Of each column of the matrix, in Å."""
        return self.wavelengths(self.n_columns)

    def change_with_shift(self, rows: Array) -> Array | None:
        """How rows change with an error in ln(1 + z). None without wavelengths in the rest frame."""
        if (wavelengths := self.column_wavelengths) is None or not self.is_rest_frame or len(wavelengths) < 2:
            return None
        return np.asarray(np.gradient(rows, np.log(wavelengths), axis=1))

    def as_flux(self, rows: Array, like: Array | None = None) -> Array:
        """Rows of the matrix as flux over its median. Signed rows of unknown meaning stay as they are."""
        return to_flux(rows, self.transform, like) if self.transform or self.is_positive else rows

    def with_models(self, rows: Array, *models: Array) -> list[Array]:
        """Rows of the matrix as flux, then each model of them on the same scale."""
        with_gaps = (np.where(np.isnan(rows), np.nan, model) for model in models)
        return [self.as_flux(rows), *(self.as_flux(model, like=rows) for model in with_gaps)]

    @property
    def flux_quantity(self) -> str:
        """The axis label for what `as_flux` gives."""
        if self.transform in WITHOUT_CONTINUUM:
            return "Flux / continuum"
        return "Flux / median" if self.transform else "Matrix value"

    @property
    def flux_name(self) -> str:
        """What to call the rows' own spectra in a legend."""
        smoothed = self.recipe.smooth_bins > 1 if self.recipe else self.transform == "log_derivative"
        return "Smoothed flux" if smoothed else "Binned flux" if self.recipe else "Input"
