"""Measure a classifier on rows that it never saw, beside simpler ones."""

from itertools import pairwise
from typing import Any

import numpy as np

from dracula.core.arrays import Array, sample_rows
from dracula.data.noise import scatter
from dracula.embed.partial_general import min_max
from dracula.predict.heads import ClassHead
from dracula.predict.paper import VotingClassifier
from dracula.predict.parameters import NETWORKS, PAPER_DENSE

_SNR_EDGES = (0, 5, 10, 15, 20, 30, 50, 100, np.inf)
_DEGRADED_SNR = (2, 5, 10, 20)
_FEWEST_IN_A_BIN = 10


def scores(truth: Array, predicted: Array, objects: Array) -> dict[str, Any]:
    """Accuracy and balanced accuracy with 95% intervals. Spectra of one object count once towards their width."""
    from scipy.stats import beta

    right, share = predicted == truth, len(np.unique(objects)) / len(objects)
    hits, totals = np.bincount(truth, right), np.bincount(truth)
    hits, totals = hits[totals > 0], totals[totals > 0]
    accuracy, balanced = float(right.mean()), float((hits / totals).mean())
    # Jeffreys intervals, which stay honest when there are no mistakes.
    interval = beta.interval(0.95, share * right.sum() + 0.5, share * (~right).sum() + 0.5)
    draws = np.random.default_rng(0).beta(share * hits + 0.5, share * (totals - hits) + 0.5, (4000, len(hits)))
    low, high = np.quantile(draws.mean(axis=1), [0.025, 0.975])
    return {
        "accuracy": accuracy,
        "accuracy_interval": [min(interval[0], accuracy), max(interval[1], accuracy)],
        "balanced_accuracy": balanced,
        "balanced_accuracy_interval": [min(low, balanced), max(high, balanced)],
        "spectra": len(truth),
    }


def vote_and_networks(vote: dict[str, Any], networks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The `scores` of the vote and of each network, and which is best."""
    best = max(networks, key=lambda name: networks[name]["accuracy"])
    is_best = vote["accuracy"] > networks[best]["accuracy"]
    return {"vote": vote, "networks": networks, "best_network": best, "vote_beats_best_network": is_best}


def training_curves(curves: list[Array], score: str) -> dict[str, dict[str, Array]]:
    """For each kind of network, its steps, its loss and its `score`, which is named."""
    names = ("step", "loss", score)
    return {kind: dict(zip(names, curve.T, strict=True)) for kind, curve in zip(NETWORKS, curves, strict=True)}


def calibration(truth: Array, predicted: Array, probabilities: Array) -> dict[str, Any]:
    """The confusion matrix, and how well the probabilities hold."""
    rows, n_classes = np.arange(len(truth)), probabilities.shape[1]
    confidence = probabilities[rows, predicted]
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - (predicted == truth))
    return {
        "confusion_matrix": np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, -1),
        "log_loss": float(-np.log(np.maximum(probabilities[rows, truth], 1e-12)).mean()),
        "calibration_error": float(np.abs(gaps).sum() / len(truth)),
    }


def subtype_error(truth: Array, predicted: Array, places: Array | None) -> dict[str, float]:
    """The mean, for classes that have `places` in a sequence."""
    return {} if places is None else {"subtype_error": float(np.abs(places[truth] - places[predicted]).mean())}


def baseline_predictions(train: Array, labels: Array, test: Array, seed: int) -> dict[str, Array]:
    """From min-max flux: logistic regression on 50 principal components, and the paper's lone dense network."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from dracula.nn.training import train_network

    train, test = (min_max(_bridged(rows)).astype(np.float32) for rows in (train, test))
    components = PCA(min(50, len(train) - 1, train.shape[1]), random_state=seed)
    linear = make_pipeline(components, StandardScaler(), LogisticRegression(max_iter=2000)).fit(train, labels)
    mean, targets = train.mean(axis=0), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    rows = np.arange(len(train))
    dense, _ = train_network(train - mean, targets, rows, PAPER_DENSE, steps=None, seed=[seed])
    return {
        "linear": linear.predict(test),
        "dense_raw_flux": dense.log_probabilities(test - mean).argmax(axis=1),
    }


def _bridged(rows: Array) -> Array:
    if np.isfinite(rows).all():
        return rows
    columns = np.arange(rows.shape[1])
    return np.array([np.interp(columns, columns[np.isfinite(row)], row[np.isfinite(row)]) for row in rows])


def measured_snr(rows: Array) -> Array:
    """Each row's median flux over its scatter."""
    return np.array([np.nanmedian(row) / (scatter(row[np.isfinite(row)]) or np.nan) for row in rows])


def by_snr(
    model: ClassHead | VotingClassifier,
    rows: Array,
    truth: Array,
    predicted: Array,
    *,
    objects: Array,
    snr: Array,
    seed: int,
) -> dict[str, list[dict[str, Any]]]:
    """Accuracy in bins of S/N, and after better spectra are degraded with simulated noise."""
    observed, degraded = [], []
    for low, high in pairwise(_SNR_EDGES):
        if (inside := (snr > low) & (snr <= high)).sum() >= _FEWEST_IN_A_BIN:
            observed.append(
                {
                    "snr": float(np.median(snr[inside])),
                    **scores(truth[inside], predicted[inside], objects[inside]),
                }
            )
    rng = np.random.default_rng(seed)
    for target in _DEGRADED_SNR:
        better = np.flatnonzero(snr > target)
        if len(better := better[sample_rows(len(better), 1000, seed)]) >= _FEWEST_IN_A_BIN:
            sigma = np.abs(np.nanmedian(rows[better], axis=1)) * np.sqrt(target**-2.0 - snr[better] ** -2.0)
            noisy = rows[better] + sigma[:, None] * rng.normal(size=rows[better].shape)
            degraded.append({"snr": target, **scores(truth[better], model.predict(noisy).predicted, objects[better])})
    return {"observed": observed, "noise_added": degraded}


def number_scores(truth: Array, values: Array, errors: Array | None = None) -> dict[str, Any]:
    """Of one number, over the rows where it is known."""
    misses = (values - truth)[known := np.isfinite(truth)]
    if not known.any():
        return {"spectra": 0}
    found = {"spectra": known.sum(), "median_error": np.median(np.abs(misses)), "rms": np.sqrt((misses**2).mean())}
    found["bias"] = np.median(misses)
    return found | ({} if errors is None else {"within_error": (np.abs(misses) <= errors[known]).mean()})
