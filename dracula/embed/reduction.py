"""A fitted reducer, with all that it needs to know of the rows that it takes."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, Progress, lazy_rows, no_progress, row_slices, take
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.stored import Stored
from dracula.data.objects import Dated
from dracula.embed.base import Context, Reducer, ReducerParameters, check_rows
from dracula.embed.evolution.fitting import fit_evolution
from dracula.embed.evolution.reducer import EvolutionModel, EvolutionParameters
from dracula.embed.evolution.reduction import Evolving, series_of
from dracula.embed.fitting import Fit, fit_safely
from dracula.embed.options import FitOptions
from dracula.embed.registry import REDUCERS
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.prepare.transforms import continuum_of
from dracula.presets.star import STAR

_HELD_VALUES = 30_000_000


@dataclass
class Reduction(Stored):
    """Spectra to features, and back."""

    reducer: Reducer
    layout: Layout
    uses_errors: bool
    """Whether it was trained with errors. If not, errors would give a training row other features."""
    continuum_bins: int = 0
    """The width of the continuum that rows are divided by before the reducer sees them; 0 if they are not."""

    @property
    def method(self) -> str:
        return next(name for name, kind in REDUCERS.items() if kind is type(self.reducer))

    def input_of(self, spectra: SpectrumSet) -> tuple[Array, Array | None]:
        """The matrix and errors that the reducer sees."""
        return self.over_continuum(spectra.matrix, spectra.errors if self.uses_errors else None)

    def over_continuum(self, matrix: Array, errors: Array | None) -> tuple[Array, Array | None]:
        return _over_continuum(matrix, errors, self.continuum_bins)

    @property
    def evolving(self) -> Evolving:
        if not isinstance(self.reducer, EvolutionModel):
            raise InputError(f'{self.method} knows nothing of time; use the reducer "Evolution"')
        return Evolving(self.reducer, self.layout, self.uses_errors)

    def subjects(self, spectra: SpectrumSet, features: Array) -> SpectrumSet:
        """A row for each row of the spectra's `features`: those spectra, or stand-ins for their objects."""
        if not self.reducer.by_object:
            return spectra
        return self.evolving.stand_ins(spectra, self.evolving.dated(spectra), features)

    def transform(self, spectra: SpectrumSet, progress: Progress = no_progress) -> Array:
        """(spectra, features); from Evolution, (objects, features)."""
        if self.reducer.by_object:
            return self.evolving.place(spectra, self.evolving.dated(spectra), progress).features
        return self.reducer.transform(*self.input_of(spectra), progress)

    def rebuilt(self, features: Array, rows: Array) -> Array:
        """What the `features` of some `rows` of the matrix stand for, in the same units."""
        decoded = self.reducer.inverse_transform(features)
        return decoded * continuum_of(rows, self.continuum_bins) if self.continuum_bins else decoded


def _over_continuum(matrix: Array, errors: Array | None, width: int) -> tuple[Array, Array | None]:
    if not width:
        return matrix, errors

    def divided(values: Array) -> Array:
        def read(rows: slice | Array) -> Array:
            return np.asarray(take(values, rows) / continuum_of(take(matrix, rows), width))

        if matrix.size > _HELD_VALUES:
            return lazy_rows(read, matrix.shape)
        return np.concatenate([read(rows) for rows in row_slices(*matrix.shape)])

    return divided(matrix), None if errors is None else divided(errors)


def continuum_bins_for(layout: Layout, method: str, divide: bool | None) -> int:
    """The width of the continuum to divide by, or 0. Unless `divide` says, the preset does, for its own plain flux."""
    preset, recipe = layout.preset, layout.recipe
    if divide is None:
        is_plain_flux = recipe is not None and recipe.transform == "median"
        divide = is_plain_flux and bool(preset and preset.divides_continuum) and not REDUCERS[method].needs_continuum
    if not divide or recipe:
        return recipe.continuum_bins if divide and recipe else 0
    if layout.wavelength is None:
        return layout.n_columns // 12 | 1
    return int((preset or STAR).recipe["continuum_width"] / np.median(np.diff(layout.wavelength))) | 1


def seed_of(method: str, settings: ReducerParameters, options: FitOptions) -> int:
    """A method's own seed wins."""
    own = getattr(settings, "seed", None)
    return options.seed_or(REDUCERS[method].usual_seed) if own is None else int(own)


@dataclass
class FittedReduction:
    """A reduction, and what is to be said of how it was fitted."""

    reduction: Reduction
    fit: Fit

    def extreme(self, n_rows: int) -> Array:
        """Which rows were too extreme to learn from."""
        return np.isin(np.arange(n_rows), self.fit.set_aside)

    @property
    def warnings(self) -> list[str]:
        return [f"{self.reduction.method} {warning}" for warning in self.fit.warnings]


def fit_reduction(
    spectra: SpectrumSet, method: str, settings: ReducerParameters, options: FitOptions, feedback: Feedback = QUIET
) -> FittedReduction:
    """Fit the named reducer to every spectrum. No label reaches it; Evolution sees the names and phases."""
    kind, width = REDUCERS[method], continuum_bins_for(spectra.layout, method, options.divide_continuum)
    errors = spectra.errors if kind.weighted else None
    check_rows(kind, method, spectra.matrix, errors)
    if isinstance(settings, EvolutionParameters):
        if width:
            raise InputError("Evolution follows the continuum too; leave REDUCTION_divide_continuum unset")
        return _fit_evolution(spectra, settings, seed_of(method, settings, options), feedback)
    how = ("" if errors is None else ", weighted by their errors") + (", each over its continuum" if width else "")
    feedback.say(f"Fitting {method} to {len(spectra):,} rows of {spectra.matrix.shape[1]:,} columns{how}.")
    with feedback.progress(f"Fitting {method} with {settings.n_features} features") as progress:
        fit = fit_safely(
            kind,
            *_over_continuum(spectra.matrix, errors, width),
            settings,
            Context(seed_of(method, settings, options), progress, feedback.say, options.h2o_url),
            set_aside=options.set_aside_extremes,
            skip_repeats=options.count_by == "object",
        )
    return FittedReduction(Reduction(fit.model, spectra.layout, errors is not None, width), fit)


def _fit_evolution(
    spectra: SpectrumSet, settings: EvolutionParameters, seed: int, feedback: Feedback
) -> FittedReduction:
    dated = Dated.of(spectra.rows, settings.phases)
    feedback.say(f"Fitting Evolution to {len(dated.places):,} spectra of {len(dated.rows):,} objects.")
    with feedback.progress(f"Fitting Evolution with {settings.n_features} features") as progress:
        series = series_of(spectra, dated, with_errors=True)
        model = fit_evolution(series, settings, Context(seed, progress, feedback.say))
    return FittedReduction(
        Reduction(model, spectra.layout, spectra.errors is not None), Fit(model, np.empty(0, int), 0, [])
    )
