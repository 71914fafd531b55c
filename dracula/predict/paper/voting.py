"""The classifier of Jiang et al. 2021: three networks, and their vote."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from dracula.core.arrays import Array, Progress, chunks, no_progress
from dracula.core.stored import Stored
from dracula.nn.network import Network
from dracula.predict.paper.novelty import Novelty
from dracula.predict.paper.views import Views
from dracula.predict.parameters import NETWORKS, PAPER

_FITTED_ROWS = 3000


@dataclass
class Prediction:
    """What the classifier says of some rows. Classes are numbered from 0."""

    predicted: Array
    probabilities: Array
    """(rows, classes)"""
    votes: Array
    """(rows, networks)"""
    novelty: Array
    """Above FLAG_SCORE, a row is unlike the training rows."""
    elsewhere: Array
    """The chance that it was not observed as they were."""
    thin_class: Array | None = None
    """The class with few training objects that each row may well be of, though it is given another; or -1."""
    if_foreign: "Prediction | None" = None
    """What to say instead, if the whole batch turns out to be another instrument's."""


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

    takes_gaps = False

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
        novelty = np.concatenate([self.novelty.scores(rows) for rows, _ in chunks(matrix)])
        return Prediction(probabilities.argmax(axis=1), probabilities, votes, novelty, 1.0 * (novelty > 1))


def fit_as_published(
    rows: Array,
    labels: Array,
    seed: int,
    steps: int | None = None,
    progress: Progress = no_progress,
    *,
    weights: Array | None = None,
) -> VotingClassifier:
    """Train on `rows` (rows, columns). `labels` are integers from 0, each of which occurs."""
    from dracula.nn.supervised import train_network
    from dracula.nn.training import side_by_side

    sample, every = np.random.default_rng(seed).permutation(len(rows))[:_FITTED_ROWS], np.arange(len(rows))
    views = Views.fit(rows[sample], seed)
    inputs = [np.concatenate(parts) for parts in zip(*(views(part) for part, _ in chunks(rows)), strict=True)]
    targets = np.eye(labels.max() + 1)[labels] * (1 if weights is None else weights[:, None] / weights.mean())
    targets = targets.astype(np.float32)
    jobs = [
        partial(train_network, inputs[kind], targets, every, PAPER[kind], steps=steps, seed=[seed, kind, 0])
        for kind in reversed(range(len(NETWORKS)))  # The slowest first, so that the cores finish together.
    ]
    networks, curves = zip(*side_by_side(jobs, progress)[::-1], strict=True)
    even = np.full(len(NETWORKS), 1 / len(NETWORKS))
    return VotingClassifier(
        views, [[one] for one in networks], even, np.zeros(labels.max() + 1), list(curves), Novelty.fit(rows[sample])
    )
