"""Split the objects, fit to most and score on the rest: alike for a classifier, a regressor and a typer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, Progress, concatenated_columns
from dracula.core.feedback import Feedback
from dracula.data.rows import has, with_columns, without_ids
from dracula.data.splits import assign_folds, hold_out
from dracula.predict.parameters import ClassifyParameters
from dracula.predict.predictors import Predictor
from dracula.predict.training.labelled import Labelled
from dracula.prepare.spectrum_set import SpectrumSet

Fitted = TypeVar("Fitted")
Trial = dict[str, Array]
"""By name, the truth and each answer, with a line for each held-out spectrum."""


@dataclass
class Trained:
    """What DRAC_TRAIN writes."""

    predictor: Predictor
    metrics: dict[str, Any]
    split: Table


@dataclass
class LearningTask(Generic[Fitted]):
    """What is particular to one kind of model. Each `used` is True for the training rows of the `sample`."""

    sample: Labelled
    subject: str
    """What is learnt, to end a sentence."""
    fit: Callable[[Array, Progress], Fitted]
    """From `used`."""
    trial: Callable[[Fitted, Array], Trial]
    """On the rows that are not `used`."""
    scores: Callable[[Trial], dict[str, Any]]
    strata: Array | None = None
    """(rows,) Each of these integers gets its share of both sides. Unset: the classes."""

    def run(
        self, spectra: SpectrumSet, settings: ClassifyParameters, feedback: Feedback
    ) -> tuple[Fitted, Array, Trial, dict[str, Any]]:
        """The model, which rows were held out from it, its answers for those, and the metrics that all kinds have."""
        objects, seed, has_names = self.sample.objects, settings.seed or 0, has(spectra.rows, "name")
        strata = self.sample.labels if self.strata is None else self.strata
        held = hold_out(strata, objects, settings.test_fraction, seed)
        feedback.say(f"Training on {(~held).sum():,} spectra and testing on {held.sum():,}, {self.subject}.")
        if not has_names:
            feedback.say("There are no names, so the split is by row: spectra of one object may fall on both sides.")

        def fit_and_try(used: Array, title: str) -> tuple[Fitted, Trial]:
            with feedback.progress(title) as progress:
                fitted = self.fit(used, progress)
            return fitted, self.trial(fitted, used)

        fitted, trial = fit_and_try(~held, "Training")
        metrics = {"preset": settings.preset, "split_by": "name" if has_names else "row"}
        counts = {"train_spectra": (~held).sum(), "test_spectra": held.sum()}
        found: dict[str, Any] = metrics | counts | self.scores(trial)
        if settings.folds:
            folds = assign_folds(strata, objects, settings.folds, seed)
            trials = [fit_and_try(folds != one, f"Fold {one + 1} of {settings.folds}")[1] for one in np.unique(folds)]
            found["cross_validation"] = {"folds": settings.folds, **self.scores(concatenated_columns(trials))}
        return fitted, held, trial, found


def split_table(spectra: SpectrumSet, sample: Labelled, held: Array) -> Table:
    """The content of split.csv."""
    return with_columns(without_ids(spectra.rows), used_for=sample.roles(held))
