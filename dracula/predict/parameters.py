"""The classifier's settings, and its networks."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dracula.core.arrays import Array
from dracula.core.parameters import Count, Parameters, Seed
from dracula.nn.network import Architecture


class ClassifyParameters(Parameters):
    """The classifier, or the regressor."""

    preset: Literal["default", "vote", "paper", "typer"] = "default"
    """Jiang et al. 2021 ("paper"), our better "vote", or DRAC_TYPE's "typer": the default for mixed supernovae."""
    target: str | Annotated[list[str], Field(min_length=1, max_length=50)] | None = None
    """The column to learn, or a list of numeric ones. Numbers give a regressor. Unset: `label`."""
    classes: Annotated[list[str | int], Field(min_length=2)] | None = None
    """The labels to train on. Unset: all."""
    test_fraction: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    """The share of the objects held out to measure accuracy."""
    folds: Annotated[int, Field(ge=2, le=20)] | None = None
    """Also cross-validate with this many folds."""
    steps: Count | None = None
    """Training steps of each network. Unset: the preset's (20 epochs for "paper", 1,500 for "typer")."""
    seed: Seed | None = None
    """Unset: SEED."""


@dataclass(frozen=True)
class Design:
    """What the default's three kinds of network see, and how they are built."""

    continuum: float
    """The width over which the continuum is averaged, as a share of the range."""
    n_partial: int
    n_general: int
    """Principal components of the flux over it, for the first two kinds."""
    as_observed: float
    """The share of each batch that is not augmented."""
    networks: tuple[Architecture, Architecture, Architecture]


NETWORKS = ("partial", "general", "cnn")
FEWEST_COLUMNS = 64
"""Shorter rows are not spectra, and reach the networks as they are."""
LEAST_COVERAGE = 0.5
"""The share of the range that a row must have."""
FLAG_SCORE = 1.5
"""Of novelty: see docs/classifier.md."""
# The paper's tables of layer sizes are not in its text; these sizes are ours, after LeNet-5.
PAPER_DENSE = Architecture((64, 32), 3e-3)
PAPER = (PAPER_DENSE, PAPER_DENSE, Architecture((120, 84), 2e-3, ((6, 5, 1, 4), (16, 5, 1, 4))))
# Chosen on validation parts of the training rows of LAMOST and MILES.
FOLDS = 5
"""Copies of each network, each validated on another part of the training rows."""
_CONVOLUTIONS = ((16, 6, 2, 2), (32, 4, 2, 2), (16, 4, 2, 2))
CLASSIFYING = Design(
    1 / 4,
    16,
    40,
    0.7,
    (
        Architecture((64, 64, 64), 4e-3, weight_decay=1, steps=2000, noise=0.02, batch_size=64),
        Architecture((128, 128), 4e-3, weight_decay=0.5, steps=2000, noise=0.05, batch_size=64),
        Architecture((64,), 2e-3, _CONVOLUTIONS, weight_decay=1, steps=1000, noise=0.15),
    ),
)
# Tens of narrow classes need more room and less noise than a few wide ones.
SUBCLASSIFYING = Design(
    1 / 4,
    14,
    48,
    0.8,
    (
        Architecture((96, 96, 96), 4e-3, weight_decay=0.5, steps=4000, noise=0.01, batch_size=64),
        Architecture((128, 128, 128), 4e-3, weight_decay=0.5, steps=4000, noise=0.03, batch_size=64),
        CLASSIFYING.networks[2],
    ),
)
MEASURING = Design(
    1 / 14,
    32,
    64,
    0.5,
    (
        Architecture((128, 128), 4e-3, weight_decay=0.3, steps=4000, noise=0.005, batch_size=64),
        Architecture((128, 128), 4e-3, weight_decay=0.3, steps=4000, noise=0.005, batch_size=64),
        Architecture((64,), 2e-3, _CONVOLUTIONS, weight_decay=0.3, steps=2000, noise=0.02),
    ),
)


_THIN_OBJECTS = 50
_THIN_SHARE = 0.2


def objects_in_classes(labels: Array, objects: Array) -> Array:
    """(classes,) From each row's class and object."""
    return np.bincount(labels[np.unique(objects, return_index=True)[1]], minlength=labels.max() + 1)


def thin_classes(labels: Array, objects: Array) -> Array:
    """(classes,) True for each that has few objects, both in number and beside the largest class."""
    sizes = objects_in_classes(labels, objects)
    return np.asarray((sizes < _THIN_OBJECTS) & (sizes < _THIN_SHARE * sizes.max()))
