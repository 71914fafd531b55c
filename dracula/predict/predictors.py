"""A trained classifier or regressor, with what it gives and what it takes as input.

It knows its own training spectra again by their digests, without holding them or their names.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, take
from dracula.core.stored import Stored
from dracula.data.rows import UNLIKE, carried, numbers, table_of, texts, with_columns, without_ids
from dracula.predict.parameters import FLAG_SCORE, LEAST_COVERAGE, NETWORKS
from dracula.prepare.layout import Layout
from dracula.prepare.new_spectra import ModelInput, without_unusable
from dracula.prepare.spectrum_set import SpectrumSet

if TYPE_CHECKING:
    from dracula.predict.heads import ClassHead, NumberHead
    from dracula.predict.paper import Prediction, VotingClassifier

import hashlib

from dracula.core.arrays import chunks, row_hashes
from dracula.data.rows import object_key

COLUMN = "trained_on"
"""In predictions.csv: 1 for a training spectrum, or another spectrum of a training object."""


_FOREIGN = "looks like another instrument's"
_FOREIGN_BATCH = "its batch looks like another instrument's"
_IF_FOREIGN = "if_foreign"
_SURELY_FOREIGN = 0.95
"""The `other_instrument` from which a spectrum is flagged, whatever its batch."""
_FEWEST_IN_A_BATCH = 10
_FOREIGN_AT_HOME = 0.2
"""At most this share of the training instrument's own new spectra look like another's. It is usually 3 to 12%."""


def _digests(spectra: SpectrumSet) -> tuple[Array, Array]:
    """64 bits for each row's values, and for its object's name; 0 for no name."""
    with np.errstate(over="ignore"):
        values = [row_hashes(np.nan_to_num(rows.astype(np.float32))) for rows, _ in chunks(spectra.matrix)]
    names = texts(spectra.rows, "name").tolist()
    by_name = {name: int.from_bytes(hashlib.sha256(object_key(name).encode()).digest()[:8]) for name in set(names)}
    return np.concatenate(values), np.array([by_name[name] if name else 0 for name in names], np.uint64)


def digests_of(training: SpectrumSet) -> Array:
    """The sorted 64-bit digests of the training spectra's values and of their objects' names."""
    return np.setdiff1d(np.concatenate(_digests(training)), np.zeros(1, np.uint64))


def training_column(digests: Array | None, spectra: SpectrumSet) -> dict[str, Array]:
    """The COLUMN for some spectra; nothing for a model that kept no `digests`."""
    return {} if digests is None else {COLUMN: np.isin(_digests(spectra), digests).any(axis=0).astype(int)}


def _takeable(spectra: SpectrumSet, takes_gaps: bool) -> tuple[SpectrumSet, Array]:
    """The spectra that the networks can take, and the share of the range that each covers."""
    spectra = without_unusable(spectra, takes_gaps=takes_gaps, with_errors=False)
    coverage = np.isfinite(take(spectra.matrix, slice(None))).mean(axis=1)
    reasons = np.where(coverage < LEAST_COVERAGE, f"range not covered: it has under {LEAST_COVERAGE:.0%} of it", "")
    return spectra.rejecting(reasons), coverage[reasons == ""]


def count_foreign(table: Table) -> Counter[str]:
    """Of some lines of predictions.csv: `all`, the `foreign` that look like another instrument's, and both again
    among those that are `familiar` in kind.
    """
    if "other_instrument" not in table.colnames:
        return Counter(all=len(table))
    is_foreign, is_familiar = numbers(table, "other_instrument") > 0.5, numbers(table, "novelty") <= FLAG_SCORE
    which = {"foreign": is_foreign, "familiar": is_familiar, "familiar_foreign": is_familiar & is_foreign}
    return Counter({"all": len(table)} | {name: int(rows.sum()) for name, rows in which.items()})


def batch_differs(counts: Counter[str]) -> bool:
    """From `count_foreign`: whether so many look like another instrument's that the training scores hold for none."""
    expected = counts["familiar"] * _FOREIGN_AT_HOME
    beyond_chance = counts["familiar_foreign"] > expected + 2 * math.sqrt(expected * (1 - _FOREIGN_AT_HOME))
    is_mostly_foreign = 2 * counts["foreign"] > counts["all"] >= _FEWEST_IN_A_BATCH
    return is_mostly_foreign or (beyond_chance and counts["familiar"] >= _FEWEST_IN_A_BATCH)


def judged_with_batch(table: Table, is_foreign: bool) -> Table:
    """Some lines from `Predictor.predict`, with what is known once their whole batch has been seen."""
    cautious = table.meta.pop(_IF_FOREIGN, None)
    if cautious is None or not is_foreign:
        return table
    flags = texts(table, "flag")
    return with_columns(table, **cautious, flag=np.where(flags == "", _FOREIGN_BATCH, flags))


def _table(
    spectra: SpectrumSet, answers: dict[str, Any], details: dict[str, Any], doubts: Any, if_foreign: dict[str, Any]
) -> Table:
    """Which spectrum it is; the `answers`, with their `flag`; the `details`; and then the rows' own columns.

    The answers `if_foreign` wait in its `meta`, for `judged_with_batch`.
    """
    rows, blank = without_ids(spectra.rows), np.zeros(len(spectra), text.TEXT)
    ids = {name: rows.columns.get(name, blank) for name in ("file", "name", "row", "spectrum")}
    flags = np.where((answers["flag"] == "") & (doubts.elsewhere > _SURELY_FOREIGN), _FOREIGN, answers["flag"])
    columns = ids | answers | {"flag": np.where(doubts.novelty > FLAG_SCORE, UNLIKE, flags)}
    columns |= {"novelty": doubts.novelty.round(2), "other_instrument": doubts.elsewhere.round(2)} | details
    table = table_of(columns | carried(rows, columns, ids))
    table.meta[_IF_FOREIGN] = if_foreign
    return table


class Predictor(Stored):
    """The part of a model that DRAC_TRAIN makes and DRAC_CLASSIFY uses."""

    classes: list[str]
    target = "label"
    """The column that it learnt."""

    @property
    def model_input(self) -> ModelInput:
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
    def model_input(self) -> ModelInput:
        return ModelInput(self.layout, self.voting.takes_gaps, self.supernova_groups)

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        spectra, coverage = _takeable(spectra, self.voting.takes_gaps)
        if not len(spectra):
            return Table(), spectra.rejected
        found, names = self.voting.predict(take(spectra.matrix, slice(None))), np.array(self.classes, text.TEXT)

        def answers(one: "Prediction") -> dict[str, Any]:
            chances = zip(self.classes, one.probabilities.T.round(6), strict=True)
            return {"predicted": names[one.predicted]} | {f"p_{name}": values for name, values in chances}

        flags = np.array([*(f"may be {name}, of which few were trained on" for name in self.classes), ""], text.TEXT)
        results = answers(found) | {
            "flag": flags[np.full(len(spectra), -1) if found.thin_class is None else found.thin_class]
        }
        details = {f"vote_{name}": names[one] for name, one in zip(NETWORKS, found.votes.T, strict=True)}
        details |= {"coverage": coverage.round(3), **training_column(self.trained_on, spectra)}
        return _table(spectra, results, details, found, answers(found.if_foreign or found)), spectra.rejected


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
    def model_input(self) -> ModelInput:
        return ModelInput(self.layout, groups=self.supernova_groups)

    @property
    def title(self) -> str:
        return f"a regressor of {', '.join(self.targets)}"

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        spectra, coverage = _takeable(spectra, takes_gaps=True)
        if not len(spectra):
            return Table(), spectra.rejected
        found = self.head.predict(take(spectra.matrix, slice(None)))
        results: dict[str, Array] = {}
        if_foreign: dict[str, Array] = {}
        for place, name in enumerate(self.targets):
            decimals = 2 - int(np.floor(np.log10(self.head.usual_errors[place])))
            results[f"predicted_{name}"] = found.values[:, place].round(decimals)
            results[f"predicted_{name}_error"] = found.errors[:, place].round(decimals)
            if_foreign[f"predicted_{name}_error"] = found.errors_if_foreign[:, place].round(decimals)
        beyond = [", ".join(np.array(self.targets)[row]) for row in found.is_beyond]
        flags = [names and f"at or beyond the end of the training range: {names}" for names in beyond]
        details = {"coverage": coverage.round(3), **training_column(self.trained_on, spectra)}
        return _table(
            spectra, results | {"flag": np.array(flags, text.TEXT)}, details, found, if_foreign
        ), spectra.rejected
