"""All that the shipped models beside the typer learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, rows_of_fields
from dracula.data.spectrum import Spectrum
from dracula.identify.model import Typer
from dracula.identify.training.examples import TyperExamples
from training import families
from training.at_rest import AtRest
from training.corpus import Corpus
from training.instruments import Instruments
from training.labelled_spectra import LabelledSpectrum
from training.simulated_surveys import SimulatedSurvey

_FAINT = 3
"""The S/N under which a spectrum's errors are nearly all the sky's."""


@dataclass
class Material:
    """All that the shipped models learn from. Objects are dealt into the typer's folds."""

    typer: Typer
    examples: TyperExamples
    folds: Array
    """Of the `examples`: which of the typer's networks has not seen each."""
    fold_of_name: dict[str, int]
    real: list[LabelledSpectrum]
    """Stars, galaxies, quasars and sky."""
    galaxies: AtRest
    galaxy_templates: Array
    quasars: AtRest
    star_templates: list[Spectrum]

    def __post_init__(self) -> None:
        self.sky_variance = families.sky_variance([one for one in self.real if one.snr < _FAINT])

    def of_folds(self, folds: Sequence[int], seed: int) -> Corpus:
        def are_in(names: Sequence[str] | Array) -> Array:
            return np.isin([self.fold_of_name[name] for name in names], folds)

        galaxies, quasars = (rows_of_fields(one, are_in(one.names)) for one in (self.galaxies, self.quasars))
        real = [one for one, is_in in zip(self.real, are_in([one.name for one in self.real]), strict=True) if is_in]
        observe = Instruments(self.sky_variance, np.random.default_rng([seed, *folds]))
        survey = SimulatedSurvey(galaxies, self.galaxy_templates, quasars, observe)
        return Corpus(self.examples[np.isin(self.folds, folds)], real, survey)
