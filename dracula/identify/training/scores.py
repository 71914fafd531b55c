"""Measure a typer on spectra that it never saw, with no redshift given, beside a baseline that is given it."""

from dataclasses import replace
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.redshifts import KnownRedshifts
from dracula.identify.answers import identify, joined
from dracula.identify.grid import GRID
from dracula.identify.model import Typer
from dracula.identify.training.augmentation import moved
from dracula.identify.training.examples import TyperExamples
from dracula.predict.training import evaluation
from dracula.predict.training.held_out import Trial

_WRONG_REDSHIFT = 0.02
_BASELINE = "extra_trees_given_redshift"


def extra_trees(train: TyperExamples, labels: Array, test: TyperExamples, seed: int) -> Array:
    """The labels that a forest gives, from the lines in the rest frame."""
    from sklearn.ensemble import ExtraTreesClassifier

    def lines(examples: TyperExamples) -> Array:
        at_rest = moved(examples.flux, -GRID.shift_of(np.nan_to_num(examples.redshift)).round())
        return np.asarray(GRID.split(at_rest)[0].clip(-1, 3).reshape(len(at_rest), -1, 5).mean(axis=2))

    forest = ExtraTreesClassifier(300, n_jobs=-1, random_state=seed, class_weight="balanced")
    return np.asarray(forest.fit(lines(train), labels).predict(lines(test)))


def trial(typer: Typer, train: TyperExamples, test: TyperExamples, seed: int) -> Trial:
    """The truth, and every answer."""
    nothing, group_of_type = KnownRedshifts.nothing(len(test)), typer.membership.argmax(axis=0)
    found, train = joined(identify(test.flux, nothing, own=typer)), train[(train.labels > 0).sum(axis=1) == 1]
    members = [
        joined(identify(test.flux, nothing, own=replace(typer, networks=[one])))["best_type"] for one in typer.networks
    ]
    return {
        "objects": test.objects,
        "is_exact": (test.labels > 0).sum(axis=1) == 1,
        "truth": test.labels.argmax(axis=1),
        "true_group": group_of_type[test.labels.argmax(axis=1)],
        "vote": found["best_type"],
        "group": group_of_type[found["best_type"]],
        "networks": np.transpose(members),
        "n_types": np.array([len(typer.types)]),
        _BASELINE: extra_trees(train, train.labels.argmax(axis=1), test, seed),
        "redshift": np.where(test.is_transient, test.redshift, np.nan),
        "fitted": found["redshift"],
        "error": found["redshift_error"],
        "phase_miss": np.abs(found["phase"] - test.phase),
    }


def scores(of: Trial) -> dict[str, Any]:
    """Types are scored where the label names one, and groups everywhere."""
    exact, n_types = of["is_exact"], of["n_types"][0]

    def scored(predicted: Array) -> dict[str, Any]:
        return evaluation.scores(of["truth"][exact], predicted[exact], of["objects"][exact])

    networks = {f"network_{number}": scored(votes) for number, votes in enumerate(of["networks"].T, 1)}
    known, dated = np.isfinite(of["redshift"]), np.isfinite(of["phase_miss"])
    # A spectrum that gets no redshift has missed it.
    misses = np.nan_to_num(np.abs(of["fitted"] - of["redshift"])[known], nan=1)
    relative = misses / (1 + of["redshift"][known])
    pairs = (of["truth"] * n_types + of["vote"])[exact]
    return {
        **evaluation.vote_and_networks(scored(of["vote"]), networks),
        "baselines": {_BASELINE: scored(of[_BASELINE])},
        "confusion_matrix": np.bincount(pairs, minlength=n_types**2).reshape(n_types, -1),
        "groups": evaluation.scores(of["true_group"], of["group"], of["objects"]),
        "redshift": {
            "spectra": known.sum(),
            "median_error": np.median(relative),
            "wrong": (relative > _WRONG_REDSHIFT).mean(),
            "within_error": (misses <= of["error"][known]).mean(),
        }
        if known.any()
        else None,
        "phase": {"spectra": dated.sum(), "median_error": np.median(of["phase_miss"][dated])} if dated.any() else None,
    }
