"""The classifier: three kinds of network, and their vote."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from dracula.core.arrays import Array, Progress, chunks, no_progress
from dracula.core.stored import Stored
from dracula.data.splits import assign_folds
from dracula.models.classifiers.networks import Network, train_network
from dracula.models.classifiers.novelty import Novelty
from dracula.models.classifiers.parameters import NETWORKS, ClassifierDesign
from dracula.models.classifiers.views import Views
from dracula.models.networks.training import side_by_side

_FITTED_ROWS = 3000


@dataclass
class Prediction:
    """What the classifier says of some rows. Classes are numbered from 0."""

    predicted: Array
    probabilities: Array
    """(rows, classes)"""
    votes: Array
    """(rows, networks)"""


@dataclass
class VotingClassifier(Stored):
    """The networks of each kind, and how their answers are combined."""

    views: Views
    networks: list[list[Network]]
    """For each of NETWORKS, its copies."""
    weights: Array
    """(networks,) by which their log-probabilities are multiplied before they are added."""
    offsets: Array
    """(classes,) added to that sum."""
    curves: list[Array]
    """For each of NETWORKS: step, loss and accuracy."""
    novelty: Novelty

    def predict(self, matrix: Array) -> Prediction:
        """Classify the rows of a matrix, in chunks."""
        logs = np.concatenate(
            [
                [
                    logsumexp([copy.log_probabilities(values) for copy in copies], axis=0) - np.log(len(copies))
                    for copies, values in zip(self.networks, self.views(rows), strict=True)
                ]
                for rows, _ in chunks(matrix)
            ],
            axis=1,
        )
        votes = logs.argmax(axis=2).T
        if self.views.as_published:
            # The share of the votes. The mean probability, at a weight too small to overturn one, settles ties.
            tally = (votes[:, :, None] == np.arange(logs.shape[2])).sum(axis=1)
            probabilities = (tally + 0.5 * np.exp(logs).mean(axis=0)) / (len(NETWORKS) + 0.5)
        else:
            probabilities = softmax(np.tensordot(self.weights, logs, 1) + self.offsets, axis=1)
        return Prediction(probabilities.argmax(axis=1), probabilities, votes)


def fit_classifier(
    rows: Array,
    labels: Array,
    objects: Array,
    design: ClassifierDesign,
    seed: int,
    steps: int | None = None,
    progress: Progress = no_progress,
) -> VotingClassifier:
    """Train on `rows` (rows, columns). `labels` are integers from 0, each of which occurs."""
    sample = np.random.default_rng(seed).permutation(len(rows))[:_FITTED_ROWS]
    views = Views.fit(rows[sample], design.as_published, seed)
    inputs = [np.concatenate(parts) for parts in zip(*(views(part) for part, _ in chunks(rows)), strict=True)]
    counts = np.bincount(labels)
    class_weights = np.ones(len(counts)) if design.as_published else counts**-0.5
    class_weights /= class_weights[labels].mean()
    targets = np.diag(class_weights).astype(np.float32)[labels]

    n_folds = min(design.folds, len(np.unique(objects)))
    folds = assign_folds(labels, objects, n_folds, seed) if n_folds > 1 else np.full(len(rows), -1)
    parts = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(n_folds)]
    kinds = range(len(NETWORKS))[::-1]  # The slowest first, so that the cores finish together.
    jobs = [
        partial(
            train_network,
            inputs[kind],
            targets,
            *part,
            design.networks[kind],
            steps,
            [seed, kind, fold],
        )
        for kind in kinds
        for fold, part in enumerate(parts)
    ]
    results = side_by_side(jobs, progress)
    trained = [results[kind * n_folds : (kind + 1) * n_folds] for kind in kinds]
    networks = [[network for network, _ in copies] for copies in trained]

    weights, offsets = np.full(len(NETWORKS), 1 / len(NETWORKS)), np.zeros(len(counts))
    if n_folds > 1:
        unseen = np.empty((len(NETWORKS), len(rows), len(counts)))
        for kind, copies in enumerate(networks):
            for network, (_, held_out) in zip(copies, parts, strict=True):
                unseen[kind, held_out] = network.log_probabilities(inputs[kind][held_out])
        weights, offsets = _calibrate(unseen, labels)
    curves = [np.mean([curve for _, curve in copies], axis=0) for copies in trained]
    return VotingClassifier(views, networks, weights, offsets, curves, Novelty.fit(rows[sample]))


def _calibrate(logs: Array, labels: Array) -> tuple[Array, Array]:
    """The weights and offsets that best predict the labels of rows that the networks did not train on."""
    n_networks, n_rows, n_classes = logs.shape
    even = np.r_[np.full(n_networks, 1 / n_networks), np.zeros(n_classes)]

    def cost(values: Array) -> float:
        combined = log_softmax(np.tensordot(values[:n_networks], logs, 1) + values[n_networks:], axis=1)
        # The pull to an even vote keeps a task with no mistakes from driving the weights to infinity.
        return float((-combined[np.arange(n_rows), labels].sum() + 2 * ((values - even) ** 2).sum()) / n_rows)

    best = minimize(cost, even, bounds=[(0, None)] * n_networks + [(None, None)] * n_classes).x
    return best[:n_networks], best[n_networks:]
