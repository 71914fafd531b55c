"""DRAC_CLASSIFY: new spectra through the saved preprocessing and classifier."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from dracula.classification.networks import Network
from dracula.classification.novelty import FLAG_SCORE, Novelty
from dracula.classification.parameters import NETWORKS
from dracula.classification.views import Views
from dracula.classification.voting import VotingClassifier
from dracula.core import text
from dracula.core.table import Table
from dracula.spectra.batch import Batch
from dracula.spectra.recipe import Recipe
from dracula.steps import new_spectra, stages
from dracula.steps.preprocess import report_rejections
from dracula.steps.run import Run
from dracula.steps.saved import Saved, open_model
from dracula.workspace import paths
from dracula.workspace.provenance import Stage
from dracula.workspace.tables import write_table, write_table_parts

CLASSIFIER_TYPES = (VotingClassifier, Views, Network, Novelty, Recipe)
_REJECTED = "class_data/rejected.csv"


def _columns(classes: list[str]) -> list[str]:
    probabilities, votes = [f"p_{name}" for name in classes], [f"vote_{name}" for name in NETWORKS]
    return ["file", "predicted", *probabilities, *votes, "flag", "novelty", "name", "row", "spectrum"]


def _classify(model: VotingClassifier, classes: list[str], batch: Batch) -> tuple[Table, list[dict[str, str]]]:
    batch = new_spectra.without_unusable(batch, takes_gaps=False)
    table = Table.from_rows(batch.rows)
    if not batch.rows:
        return table, batch.rejected
    prediction, novelty, names = (
        model.predict(batch.matrix),
        model.novelty.scores(batch.matrix),
        np.array(classes, text.TEXT),
    )
    values = [
        names[prediction.predicted],
        *prediction.probabilities.T.round(6),
        *names[prediction.votes.T],
        np.where(novelty > FLAG_SCORE, "unlike the training spectra", ""),
        novelty.round(2),
    ]
    return table.adding(**dict(zip(_columns(classes)[1:], values, strict=False))), batch.rejected


def main(run: Run, request: new_spectra.Request) -> None:
    """Classify each spectrum, and flag those for which the answer means little."""
    content = open_model(run, run.out, stages.training(run), paths.CLASSIFIER, CLASSIFIER_TYPES)
    classes = content.pop("classes")
    saved = Saved(**content)
    job = new_spectra.plan(run, request, saved)
    stage = Stage("classify", "DRAC_CLASSIFY", {}, {"the classifier": run.out.root / paths.CLASSIFIER, **job.inputs})
    counts: Counter[tuple[str, bool]] = Counter()
    rejected: list[dict[str, str]] = []

    def tables() -> Iterator[Table]:
        for table, refused in new_spectra.process(run, job, partial(_classify, saved.model, classes), "Classifying"):
            rejected.extend(refused)
            counts.update(zip(table["predicted"].tolist(), (table["flag"] != "").tolist(), strict=True))
            yield table

    with run.out.publish(stage) as out:
        write_table_parts(out.path(paths.PREDICTIONS), _columns(classes), tables())
        report_rejections(run.terminal, counts.total(), rejected, _REJECTED)
        write_table(out.path(_REJECTED), Table.from_rows(rejected, ("file", "reason")))
    run.terminal.table(
        ("class", "spectra", "of which flagged"),
        ((c, counts[c, False] + counts[c, True], counts[c, True]) for c in classes),
    )
    if flagged := sum(counts[name, True] for name in classes):
        run.terminal.warn(f"{flagged:,} flagged as unlike the training spectra; their classes mean little.")
    run.terminal.say(f"Wrote {paths.PREDICTIONS}.")
