"""Rows, their features, and the spectra that those stand for. Code after a reducer takes nothing else of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, Progress, no_progress
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.embed.base import Context, FitOptions, Reducer, Subjects
from dracula.embed.covariance import covariance_of, scatter_of
from dracula.embed.fitting import Fit, fit_safely
from dracula.embed.reduction import (
    Reduction,
    continuum_bins_for,
    gap_filler_for,
    name_of,
    needs_gaps_filled,
    over_continuum,
    seed_of,
    standardisation_of,
    standardised,
    with_gaps_filled,
)
from dracula.prepare.new_spectra import without_unusable
from dracula.prepare.spectrum_set import SpectrumSet


@dataclass
class Embedding:
    """With one row of features for each spectrum. A reducer that works otherwise has a subclass: see the registry."""

    needs_whole_input: ClassVar[bool] = False
    """Whether new spectra must be placed all together, and not part by part."""

    rows: Table
    features: Array
    """(rows, features)"""
    reduction: Reduction | None = None
    """None if the features are the user's own."""
    spectra: SpectrumSet | None = None
    """What the features were found from. A model that was loaded has none."""
    scatter: Array | None = None
    """The `scatter_of` the training spectra. Unset: that of these."""
    flags: Array | None = None
    """(rows,) Of new spectra: the reducer's own reason to doubt their features, or ''."""

    @classmethod
    def fit(
        cls, spectra: SpectrumSet, method: type[Reducer], settings: Any, options: FitOptions, feedback: Feedback
    ) -> tuple[Reduction, Fit]:
        """Learn from every spectrum. No label reaches the reducer."""
        width = continuum_bins_for(spectra.layout, method, options.divide_continuum)
        errors = spectra.errors if method.weighted else None
        how = ("" if errors is None else ", weighted by their errors") + (", each over its continuum" if width else "")
        name = name_of(method, settings)
        feedback.say(f"Fitting {name} to {len(spectra):,} rows of {spectra.matrix.shape[1]:,} columns{how}.")
        matrix, errors = over_continuum(spectra.matrix, errors, width)
        standardisation = standardisation_of(matrix) if options.scale else None
        matrix, errors = standardised(matrix, errors, standardisation)
        filler = None
        if needs_gaps_filled(spectra, method):
            feedback.say(f"{name} needs every pixel, so a factor model fills in what partial spectra lack.")
            matrix = with_gaps_filled(matrix, filler := gap_filler_for(matrix))
        with feedback.progress(f"Fitting {name} with {settings.size_in_words}") as progress:
            fit = fit_safely(
                method,
                matrix,
                errors,
                settings,
                Context(seed_of(method, settings, options), progress, feedback.say, options.h2o_url, spectra.objects),
                set_aside=options.set_aside_extremes,
                skip_repeats=options.count_by == "object",
            )
        return Reduction(fit.model, spectra.layout, errors is not None, width, filler, standardisation), fit

    @classmethod
    def of(cls, reduction: Reduction, spectra: SpectrumSet, progress: Progress = no_progress) -> "Embedding":
        """Find the features of spectra that the reducer can all take."""
        features = reduction.reducer.transform(*reduction.input_of(spectra), progress)
        return cls(spectra.rows, features, reduction, spectra)

    @classmethod
    def of_new(cls, reduction: Reduction, spectra: SpectrumSet, scatter: Array | None) -> "Embedding":
        """Find the features of spectra that the reducer has not seen. Any that it cannot take join the rejected."""
        if not len(spectra := without_unusable(spectra, takes_gaps=reduction.takes_gaps)):
            return cls(spectra.rows, np.empty((0, 0)), reduction, spectra)
        # An older model kept no scatter, and that of a few new spectra would mean nothing.
        known = np.zeros((0, spectra.layout.n_columns)) if scatter is None else scatter
        return replace(cls.of(reduction, spectra), scatter=known)

    @property
    def fitted(self) -> Reduction:
        """The reduction, where there must be one."""
        assert self.reduction is not None
        return self.reduction

    @property
    def observed(self) -> SpectrumSet:
        """The spectra, where there must be some."""
        assert self.spectra is not None
        return self.spectra

    def subjects_of(self, rows: Table) -> Subjects:
        """How spectra with these rows go into rows of features."""
        return Subjects.each_spectrum(rows)

    @cached_property
    def subjects(self) -> Subjects:
        return self.subjects_of(self.observed.rows)

    def missing_pixel_scatter(self) -> Array | None:
        return scatter_of(self.fitted, self.observed, self.features) if self.scatter is None else self.scatter

    @cached_property
    def covariance(self) -> Array | None:
        """(rows, features, features), from noise, missing pixels and the redshift; None where they are not known."""
        if self.reduction is None or self.observed.errors is None:
            return None
        return covariance_of(self.reduction, self.missing_pixel_scatter(), self.observed, self.features)

    def compared(self) -> SpectrumSet:
        """For each row of features, the one spectrum that stands for it."""
        return self.observed

    def drawn(self, spectra: SpectrumSet) -> SpectrumSet:
        """For each row of features, the spectrum to draw and measure: here, the observed `spectra` themselves."""
        return spectra

    def at_phase(self, phase: float | None = None) -> SpectrumSet:
        """The model's spectrum of each row at a phase in days; unset, at maximum light."""
        raise InputError(f'{self.fitted.method} knows nothing of time; use the reducer "Evolution"')

    def rebuilt(self, owners: Array, rows: Table, values: Array) -> Array:
        """What the features of `owners` make of some spectra, which have these `rows` and `values` in the matrix."""
        return self.fitted.rebuilt(self.features[owners], values)

    def spectrum_columns(self) -> dict[str, Array]:
        """What the reducer has to say of each spectrum, beyond its features."""
        return {}

    def in_words(self, rows: Table) -> str:
        """For the report: how the features came of spectra with these rows, if that needs saying."""
        return ""
