"""The three networks of Jiang et al. 2021: what each sees of a spectrum, their vote, and their test of novelty."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from dracula.core.arrays import Array, Progress, chunks, no_progress, row_slices
from dracula.core.stored import Stored
from dracula.embed.partial_general import min_max, partial_projection, pooling_matrix
from dracula.nn.network import Network
from dracula.predict.parameters import FEWEST_COLUMNS, NETWORKS, PAPER
from dracula.prepare.continuum import Continuum

_CONTINUUM_OF_VIEWS = 1 / 4
"""The width of a running mean, as a share of the columns."""


_CONTINUUM = 1 / 18
_BINS = 350
_RANK = 24
_NEIGHBOURS = 3


_FITTED_ROWS = 3000


def split_continuum(rows: Array, share: float = _CONTINUUM_OF_VIEWS) -> tuple[Array, Array]:
    """Each row's lines (flux over continuum, minus 1), and its flux without spikes. Flux scale drops out."""
    level = np.abs(rows).mean(axis=1, keepdims=True)
    flux = (rows / np.where(level > 0, level, 1)).astype(np.float32)
    continuum = Continuum(lowest=-0.5, highest=6, floor=0.03, reflects=True)(flux, share * flux.shape[1])
    lines = np.clip(flux / continuum - 1, -1, 0.5)
    return lines, continuum * (1 + lines)


def _sources(rows: Array, as_published: bool) -> tuple[Array, Array]:
    """The arrays from which the partial and the general features are taken. The CNN sees the first."""
    if rows.shape[1] < FEWEST_COLUMNS:
        return rows, rows
    return (min_max(rows).astype(np.float32),) * 2 if as_published else split_continuum(rows)


@dataclass
class Views(Stored):
    """The projections and scalings, fitted on training rows alone."""

    as_published: bool
    """False only in the default models of format versions 1 and 2."""
    projections: list[Array]
    centres: list[Array]
    scales: list[Array]

    @classmethod
    def fit(cls, rows: Array, seed: int) -> "Views":
        """Find the paper's partial and general projections from rows of flux (rows, columns)."""
        flux, n_columns = _sources(rows, True)[0], rows.shape[1]
        projections = [np.eye(n_columns)] * 2
        if n_columns >= FEWEST_COLUMNS:
            projections = [partial_projection(flux, 2, 12)[1], pooling_matrix(n_columns, 7, seed)]
        projections = [matrix.astype(np.float32) for matrix in projections]
        features = [flux @ matrix for matrix in projections]
        scales = [*(np.ptp(values, axis=0) for values in features), np.ones(1, np.float32)]
        centres = [*(values.min(axis=0) for values in features), 0 * flux[0]]
        return cls(True, projections, centres, [np.where(scale > 0, scale, 1) for scale in scales])

    def __call__(self, rows: Array) -> list[Array]:
        """The inputs (float32) of the partial, general and convolutional networks."""
        sources = _sources(rows, self.as_published)
        parts = zip((*map(np.matmul, sources, self.projections), sources[0]), self.centres, self.scales, strict=True)
        return [((values - centre) / scale).astype(np.float32, copy=False) for values, centre, scale in parts]


def _coarse(rows: Array) -> tuple[Array, Array]:
    """The lines in broad bins, and the variance that noise leaves in a bin."""
    lines = split_continuum(rows, _CONTINUUM)[0] if rows.shape[1] >= FEWEST_COLUMNS else rows
    width = max(lines.shape[1] // _BINS, 1)
    binned = lines[:, : lines.shape[1] // width * width].reshape(len(lines), -1, width).mean(axis=2)
    steps = lines[:, 2:] - lines[:, :-2] if width > 1 else np.zeros((len(lines), 1))
    return binned.astype(float), np.einsum("ij,ij->i", steps, steps) / steps.shape[1] / width


@dataclass
class Novelty(Stored):
    """What the training stars' components cannot fit, the distance from the nearest of them, and the noise."""

    mean: Array
    axes: Array
    reference: Array
    floor: float
    limits: Array

    @classmethod
    def fit(cls, rows: Array) -> "Novelty":
        """Learn the usual range of each measure."""
        binned, noise = _coarse(rows)
        mean = binned.mean(axis=0)
        # Noisy rows would otherwise spend the components on their own noise.
        row_weights = 1 / np.sqrt(1 + noise / (np.median(noise) or 1))
        rank = max(min(_RANK, len(rows) // 10, binned.shape[1] - 1), 1)
        axes = np.linalg.svd((binned - mean) * row_weights[:, None], full_matrices=False)[2][:rank]
        reference = (binned - mean) @ axes.T
        floor = float(np.median(((binned - mean - reference @ axes) ** 2).mean(axis=1))) or 1e-30
        self = cls(mean, axes, reference, floor, np.ones(3))
        self.limits = np.maximum(np.quantile(self._measures(binned, noise), 0.99, axis=1), 1e-30)
        return self

    def _measures(self, binned: Array, noise: Array) -> Array:
        coefficients = (binned - self.mean) @ self.axes.T
        misfit = ((binned - self.mean - coefficients @ self.axes) ** 2).mean(axis=1)
        # The nearest is left out: for a training row it is the row itself.
        squares = (self.reference**2).sum(axis=1) - 2 * coefficients @ self.reference.T
        squares.partition(min(_NEIGHBOURS, len(self.reference) - 1), axis=1)
        squares = np.sort(squares[:, : _NEIGHBOURS + 1], axis=1)[:, 1:] + (coefficients**2).sum(axis=1, keepdims=True)
        distance = np.sqrt(np.maximum(squares, 0)).mean(axis=1)
        # Noise excuses the first two, so a spectrum that is little else needs a measure of its own.
        allowed = noise + self.floor
        return np.asarray(np.sqrt([misfit / allowed, distance**2 / allowed, allowed / self.floor]))

    def scores(self, rows: Array) -> Array:
        """Above FLAG_SCORE, a spectrum is unlike the training set."""
        parts = row_slices(len(rows), max(rows.shape[1], len(self.reference)))
        measures = np.hstack([self._measures(*_coarse(rows[part])) for part in parts])
        return np.asarray((measures / self.limits[:, None]).max(axis=0))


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
    from dracula.nn.training import side_by_side, train_network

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
