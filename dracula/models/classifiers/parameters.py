"""The classifier's settings, and the two designs that its presets stand for."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from dracula.core.parameters import Count, Parameters, Seed


class ClassifyParameters(Parameters):
    """The classifier."""

    preset: Literal["default", "vote", "paper", "typer"] = "default"
    """Jiang et al. 2021 ("paper"), our better "vote", or DRAC_TYPE's "typer": the default for mixed supernovae."""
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
class Architecture:
    """One network, and how it is trained."""

    hidden: tuple[int, ...]
    learning_rate: float
    convolutions: tuple[tuple[int, int, int, int], ...] = ()
    """Channels, kernel width, stride and pooling of each."""
    weight_decay: float = 0
    steps: int = 0
    """On 1,500 rows; 0 stands for the paper's 20 epochs."""
    noise: float = 0
    """Typical σ of the noise added to its inputs on 1,500 rows. Fewer rows get more."""


@dataclass(frozen=True)
class ClassifierDesign:
    """How the three networks see the flux, and how their answers are combined."""

    as_published: bool
    """The paper's features of min-max flux, equal class weights, and a majority vote."""
    networks: tuple[Architecture, Architecture, Architecture]
    """In the order of NETWORKS."""
    folds: int
    """Copies of each network, each validated on another part of the training rows."""


NETWORKS = ("partial", "general", "cnn")
BATCH_SIZE = 32
FLAG_SCORE = 1.5
"""Of novelty, where 1 is the 99th percentile of the training stars on the worst of three measures."""
# The paper's tables of layer sizes are not in its text; these sizes are ours, after LeNet-5.
PAPER_DENSE = Architecture((64, 32), 3e-3)
PAPER = ClassifierDesign(
    True, (PAPER_DENSE, PAPER_DENSE, Architecture((120, 84), 2e-3, ((6, 5, 1, 4), (16, 5, 1, 4)))), 1
)
# Chosen on validation parts of the training rows of LAMOST and MILES.
DEFAULT = ClassifierDesign(
    False,
    (
        Architecture((64, 64, 64), 4e-3, weight_decay=1, steps=2000, noise=0.04),
        Architecture((128, 128), 4e-3, weight_decay=0.3, steps=1200, noise=0.12),
        Architecture((64,), 2e-3, ((16, 8, 4, 2), (32, 4, 2, 2), (32, 4, 2, 2)), weight_decay=1, steps=800, noise=0.3),
    ),
    5,
)
DESIGNS = {"paper": PAPER, "vote": DEFAULT, "default": DEFAULT}
