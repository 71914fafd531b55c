"""A trained classifier or regressor, with what it gives and what it takes as input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, take
from dracula.core.stored import Stored
from dracula.data.rows import UNLIKE, carried, table_of, without_ids
from dracula.predict.parameters import FLAG_SCORE, LEAST_COVERAGE, NETWORKS
from dracula.predict.training_digests import training_column
from dracula.prepare.layout import Layout
from dracula.prepare.new_spectra import Intake, without_unusable
from dracula.prepare.spectrum_set import SpectrumSet

if TYPE_CHECKING:
    from dracula.predict.heads import ClassHead, NumberHead
    from dracula.predict.paper.voting import VotingClassifier


def _takeable(spectra: SpectrumSet, takes_gaps: bool) -> tuple[SpectrumSet, Array]:
    """The spectra that the networks can take, and the share of the range that each covers."""
    spectra = without_unusable(spectra, takes_gaps=takes_gaps, with_errors=False)
    coverage = np.isfinite(take(spectra.matrix, slice(None))).mean(axis=1)
    reasons = np.where(coverage < LEAST_COVERAGE, f"range not covered: it has under {LEAST_COVERAGE:.0%} of it", "")
    return spectra.rejecting(reasons), coverage[reasons == ""]


def _table(spectra: SpectrumSet, answers: dict[str, Any], details: dict[str, Any], doubts: Any) -> Table:
    """Which spectrum it is; the `answers`, with any `flag`; the `details`; and then the rows' own columns."""
    rows, blank = without_ids(spectra.rows), np.zeros(len(spectra), text.TEXT)
    ids = {name: rows.columns.get(name, blank) for name in ("file", "name", "row", "spectrum")}
    columns = ids | answers | {"flag": np.where(doubts.novelty > FLAG_SCORE, UNLIKE, answers.get("flag", blank))}
    columns |= {"novelty": doubts.novelty.round(2), "other_instrument": doubts.elsewhere.round(2)} | details
    return table_of(columns | carried(rows, columns, ids))


class Predictor(Stored):
    """The part of a model that DRAC_TRAIN makes and DRAC_CLASSIFY uses."""

    classes: list[str]
    target = "label"
    """The column that it learnt."""

    @property
    def intake(self) -> Intake:
        raise NotImplementedError

    @property
    def title(self) -> str:
        return f"a classifier of {', '.join(self.classes)}"

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        """The lines of predictions.csv for a set that fits in memory, and the spectra that were rejected."""
        raise NotImplementedError


@dataclass
class Classifier(Predictor):
    """Trained networks that give each spectrum a class, with the layout of the rows that they take."""

    voting: "ClassHead | VotingClassifier"
    classes: list[str]
    layout: Layout
    target: str = "label"
    supernova_groups: Sequence[str] = ()
    """Those of the training spectra. The preset's checks flag a file of another."""
    trained_on: Array | None = None
    """The `digests_of` its training spectra."""

    @property
    def intake(self) -> Intake:
        return Intake(self.layout, self.voting.takes_gaps, self.supernova_groups)

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        spectra, coverage = _takeable(spectra, self.voting.takes_gaps)
        if not len(spectra):
            return Table(), spectra.rejected
        found, names = self.voting.predict(take(spectra.matrix, slice(None))), np.array(self.classes, text.TEXT)
        results = {"predicted": names[found.predicted]}
        results |= {f"p_{name}": one for name, one in zip(self.classes, found.probabilities.T.round(6), strict=True)}
        details = {f"vote_{name}": names[one] for name, one in zip(NETWORKS, found.votes.T, strict=True)}
        details |= {"coverage": coverage.round(3), **training_column(self.trained_on, spectra)}
        return _table(spectra, results, details, found), spectra.rejected


@dataclass
class Regressor(Predictor):
    """Trained networks that give each spectrum numbers with errors, with the layout of the rows that they take."""

    head: "NumberHead"
    targets: list[str]
    """The columns that it learnt."""
    layout: Layout
    supernova_groups: Sequence[str] = ()
    trained_on: Array | None = None

    @property
    def intake(self) -> Intake:
        return Intake(self.layout, groups=self.supernova_groups)

    @property
    def title(self) -> str:
        return f"a regressor of {', '.join(self.targets)}"

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        spectra, coverage = _takeable(spectra, takes_gaps=True)
        if not len(spectra):
            return Table(), spectra.rejected
        found = self.head.predict(take(spectra.matrix, slice(None)))
        results: dict[str, Array] = {}
        for name, values, errors in zip(self.targets, found.values.T, found.errors.T, strict=True):
            decimals = 2 - int(np.floor(np.log10(self.head.usual_errors[self.targets.index(name)])))
            results |= {f"predicted_{name}": values.round(decimals), f"predicted_{name}_error": errors.round(decimals)}
        beyond = [", ".join(np.array(self.targets)[row]) for row in found.is_beyond]
        flags = [names and f"at or beyond the end of the training range: {names}" for names in beyond]
        details = {"coverage": coverage.round(3), **training_column(self.trained_on, spectra)}
        return _table(spectra, results | {"flag": np.array(flags, text.TEXT)}, details, found), spectra.rejected
