"""The classifier's settings, and the two designs that its presets stand for."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from dracula.core.parameters import Count, Parameters, Seed


class ClassifyParameters(Parameters):
    """The stellar classifier."""

    preset: Literal["default", "paper"] = "default"
    """The method of Jiang et al. 2021 as published ("paper"), or our more accurate one."""
    classes: Annotated[list[str | int], Field(min_length=2)] | None = None
    """The labels to train on. Unset: all."""
    test_fraction: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    """The share of the objects held out to measure accuracy."""
    folds: Annotated[int, Field(ge=2, le=20)] | None = None
    """Also cross-validate with this many folds."""
    steps: Count | None = None
    """Training steps of each network. Unset: the preset's (20 epochs for "paper")."""
    seed: Seed | None = None
    """Unset: SEED."""


@dataclass(frozen=True)
class Design:
    """How the three networks see the flux, and how they are trained and combined."""

    as_published: bool
    """Min-max flux, plain cross-entropy for 20 epochs, and a majority vote."""
    denoise_rank: int
    n_partial: int
    n_general: int
    hidden: tuple[int, ...]
    convolutions: tuple[tuple[int, int, int, int], ...]
    """Channels, kernel width, stride and pooling of each."""
    head: tuple[int, ...]
    batch_size: int
    learning_rate: float
    weight_decay: float
    steps: int = 0
    folds: int = 1
    """Copies of each network, each validated on another part of the training rows."""
    augmentation: float = 0
    mixing: float = 0


# The paper's tables of layer sizes are not in its text; these sizes are ours, after LeNet-5.
PAPER = Design(True, 2, 12, 7, (64, 32), ((6, 5, 1, 4), (16, 5, 1, 4)), (120, 84), 32, 2e-3, 0)
DEFAULT = Design(
    False,
    40,
    24,
    28,
    (128, 64),
    ((16, 16, 4, 1), (24, 8, 4, 1), (32, 8, 4, 1)),
    (64,),
    32,
    3e-3,
    0.1,
    steps=1500,
    folds=5,
    augmentation=1,
    mixing=0.3,
)
DESIGNS = {"paper": PAPER, "default": DEFAULT}
NETWORKS = ("partial", "general", "cnn")
