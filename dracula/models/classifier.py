"""A trained classifier, with its classes and what it takes as input."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import take
from dracula.core.stored import Stored
from dracula.data.rows import table_of, texts
from dracula.models.classifiers.parameters import FLAG_SCORE, NETWORKS
from dracula.models.new_spectra import without_unusable
from dracula.sets.layout import Layout
from dracula.sets.spectrum_set import SpectrumSet

if TYPE_CHECKING:
    from dracula.models.classifiers.voting import VotingClassifier


@dataclass
class Classifier(Stored):
    """Spectra to classes."""

    voting: "VotingClassifier"
    classes: list[str]
    layout: Layout

    @property
    def columns(self) -> list[str]:
        """Those of predictions.csv."""
        probabilities, votes = [f"p_{name}" for name in self.classes], [f"vote_{name}" for name in NETWORKS]
        return ["file", "predicted", *probabilities, *votes, "flag", "novelty", "name", "row", "spectrum"]

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        """The lines of predictions.csv for a set that fits in memory, and the spectra that were rejected."""
        spectra = without_unusable(spectra, takes_gaps=False)
        if not len(spectra):
            return Table(), spectra.rejected
        matrix, names = take(spectra.matrix, slice(None)), np.array(self.classes, text.TEXT)
        prediction, novelty = self.voting.predict(matrix), self.voting.novelty.scores(matrix)
        results = [
            texts(spectra.rows, "file"),
            names[prediction.predicted],
            *prediction.probabilities.T.round(6),
            *names[prediction.votes.T],
            np.where(novelty > FLAG_SCORE, "unlike the training spectra", ""),
            novelty.round(2),
        ]
        blank = np.zeros(len(spectra), text.TEXT)
        results += [spectra.rows.columns.get(name, blank) for name in self.columns[len(results) :]]
        return table_of(dict(zip(self.columns, results, strict=True))), spectra.rejected
