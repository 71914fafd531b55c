"""A trained classifier or regressor, with what it gives and what it takes as input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, take
from dracula.core.stored import Stored
from dracula.data.rows import UNLIKE, carried, table_of, texts, without_ids
from dracula.predict.parameters import FLAG_SCORE, LEAST_COVERAGE, NETWORKS
from dracula.predict.training_digests import training_column
from dracula.prepare.layout import Layout
from dracula.prepare.new_spectra import without_unusable
from dracula.prepare.spectrum_set import SpectrumSet

if TYPE_CHECKING:
    from dracula.predict.heads import ClassHead, NumberHead
    from dracula.predict.paper.voting import VotingClassifier


def _takeable(spectra: SpectrumSet, takes_gaps: bool) -> tuple[SpectrumSet, Array]:
    """With each row's share of the range."""
    spectra = without_unusable(spectra, takes_gaps=takes_gaps, with_errors=False)
    coverage = np.isfinite(take(spectra.matrix, slice(None))).mean(axis=1)
    reasons = np.where(coverage < LEAST_COVERAGE, f"range not covered: it has under {LEAST_COVERAGE:.0%} of it", "")
    return spectra.rejecting(reasons), coverage[reasons == ""]


def _table(
    spectra: SpectrumSet,
    results: dict[str, Any],
    flag: Array,
    doubts: Any,
    coverage: Array,
    *,
    trained_on: Array | None,
) -> Table:
    """The rows' own columns ride along."""
    rows, blank = without_ids(spectra.rows), np.zeros(len(spectra), text.TEXT)
    columns = {"file": texts(rows, "file"), **results}
    flag, of_typer = np.where(doubts.novelty > FLAG_SCORE, UNLIKE, flag), texts(rows, "type_check")
    columns |= {"flag": np.where(of_typer == "", flag, of_typer), "novelty": doubts.novelty.round(2)}
    columns |= {name: rows.columns.get(name, blank) for name in ("name", "row", "spectrum")}
    columns |= {"other_instrument": doubts.elsewhere.round(2), "coverage": coverage.round(3)}
    columns |= training_column(trained_on, spectra)
    return table_of(columns | carried(rows, columns, {"file", "name", "row", "spectrum", "type_check"}))


@dataclass
class Classifier(Stored):
    """Spectra to classes."""

    voting: "ClassHead | VotingClassifier"
    classes: list[str]
    layout: Layout
    target: str = "label"
    """The column that it learnt."""
    supernova_groups: Sequence[str] = ()
    """Those of the training spectra. The typer flags a file of another."""
    trained_on: Array | None = None
    """The `digests_of` its training spectra."""

    @property
    def takes_gaps(self) -> bool:
        return self.voting.takes_gaps

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        """The lines of predictions.csv for a set that fits in memory, and the spectra that were rejected."""
        spectra, coverage = _takeable(spectra, self.takes_gaps)
        if not len(spectra):
            return Table(), spectra.rejected
        found, names = self.voting.predict(take(spectra.matrix, slice(None))), np.array(self.classes, text.TEXT)
        results = {"predicted": names[found.predicted]}
        results |= {f"p_{name}": one for name, one in zip(self.classes, found.probabilities.T.round(6), strict=True)}
        results |= {f"vote_{name}": names[one] for name, one in zip(NETWORKS, found.votes.T, strict=True)}
        no_flags = np.zeros(len(spectra), text.TEXT)
        return _table(spectra, results, no_flags, found, coverage, trained_on=self.trained_on), spectra.rejected


@dataclass
class Regressor(Stored):
    """Spectra to numbers."""

    head: "NumberHead"
    targets: list[str]
    """The columns that it learnt."""
    layout: Layout
    supernova_groups: Sequence[str] = ()
    trained_on: Array | None = None

    takes_gaps = True

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        """As a Classifier's."""
        spectra, coverage = _takeable(spectra, self.takes_gaps)
        if not len(spectra):
            return Table(), spectra.rejected
        found = self.head.predict(take(spectra.matrix, slice(None)))
        results: dict[str, Array] = {}
        for name, values, errors in zip(self.targets, found.values.T, found.errors.T, strict=True):
            decimals = 2 - int(np.floor(np.log10(self.head.usual_errors[self.targets.index(name)])))
            results |= {f"predicted_{name}": values.round(decimals), f"predicted_{name}_error": errors.round(decimals)}
        beyond = [", ".join(np.array(self.targets)[row]) for row in found.is_beyond]
        flag = np.array(
            [names and f"at or beyond the end of the training range: {names}" for names in beyond], text.TEXT
        )
        return _table(spectra, results, flag, found, coverage, trained_on=self.trained_on), spectra.rejected
