"""Open the models that earlier steps saved."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dracula.clustering.rules import RULES, Rule
from dracula.core.errors import InputError
from dracula.core.stored import Stored
from dracula.reduction.base import Reducer
from dracula.reduction.compression import Compression
from dracula.reduction.outliers import OutlierScale
from dracula.reduction.registry import REDUCERS
from dracula.spectra.recipe import Recipe
from dracula.steps import stages
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.models import load_model
from dracula.workspace.provenance import Stage, Workspace

REDUCER_TYPES = (*REDUCERS.values(), Compression, Recipe)


@dataclass
class Saved:
    """A model, and what it takes as input."""

    model: Any
    n_columns: int
    recipe: Recipe | None
    """None if it takes matrices only."""
    weighted: bool = False
    """Whether it was trained with errors."""


def open_model(
    run: Run, workspace: Workspace, stage: Stage, name: str, types: Iterable[type[Stored]]
) -> dict[str, Any]:
    """A stage's model file, which must be the one that came with the stage's other outputs."""
    path: Path = workspace.root / name
    run.refuse_stale(workspace, stage, path)
    content = load_model(path, types, f"Run {stage.command} again.")
    if not workspace.is_ours(stage, path):
        raise InputError(f"{path} is not the model that {stage.command} wrote here; run {stage.command} again")
    return content


def saved_reducer(run: Run) -> Saved:
    """The reducer that gave the features."""
    if stages.model_file(run) is None:
        raise InputError(
            "the features are your own, so there is no model for new spectra; run DRAC_REDUCTION without them"
        )
    name = paths.reducer_model(run.config.settings.REDUCTION_METHOD)
    saved = Saved(**open_model(run, run.reduced, stages.reduction(run), name, REDUCER_TYPES))
    assert isinstance(saved.model, Reducer)
    return saved


def saved_outlier_scale(run: Run) -> OutlierScale:
    name = paths.outlier_model(run.config.settings.REDUCTION_METHOD)
    scale: OutlierScale = open_model(run, run.reduced, stages.outliers(run), name, [OutlierScale])["model"]
    return scale


def saved_rule(run: Run) -> Rule:
    name = paths.cluster_model(run.config.settings.CLUSTERING_METHOD)
    rule: Rule = open_model(run, run.out, stages.clustering(run), name, RULES)["model"]
    return rule
