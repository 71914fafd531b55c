"""The cases that the VAR_ keys ask for."""

import math
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.sweeps import changes_features
from dracula.core.errors import InputError
from dracula.embed.registry import REDUCERS
from dracula.project import paths
from dracula.project.config.schema import GROUPS, KEYS
from dracula.project.config.values import Config, unknown_key
from dracula.project.fingerprints import of_value
from dracula.project.run import Run

MOST_CASES = 2000
_GENERAL = {"REDUCTION_METHOD": "REDUCTION", "CLUSTERING_METHOD": "CLUSTERING", "SEED": None, "COUNT_BY": None}
_GENERAL |= {"REDUCTION_divide_continuum": "REDUCTION"}
_GENERAL |= dict.fromkeys(("MASK_DATA", "MASK_WHERE", "MASK_ONE_PER_OBJECT"), "CLUSTERING")


@dataclass
class Case:
    """One combination of the swept values."""

    values: dict[str, Any]
    config: Config | None
    """None if the values are not allowed."""
    folder: Path
    reduced: Path | None = None
    error: str = ""


def swept(config: Config) -> dict[str, list[Any]]:
    """Each swept key and its values."""
    settings = config.settings
    grid = ({settings.VAR_PAR: settings.VAR_VALS} if settings.VAR_PAR else {}) | settings.VAR_GRID
    if not grid or not all(grid.values()):
        raise InputError(f"{config.path}: there is nothing to sweep; set VAR_PAR and VAR_VALS, or VAR_GRID")
    if (count := math.prod(map(len, grid.values()))) > MOST_CASES:
        raise InputError(
            f"{config.path}: the sweep has {count:,} cases, and the limit is {MOST_CASES:,}; give fewer values"
        )
    return {key: list({repr(value): value for value in values}.values()) for key, values in grid.items()}


def varies_cluster_count(config: Config) -> str | None:
    """The swept key that sets the number of clusters, if there is one."""
    counts = (
        key for key in swept(config) if KEYS[key][0] in CLUSTERERS and KEYS[key][1] in {"n_clusters", "n_components"}
    )
    return next(counts, None)


def plan(run: Run) -> list[Case]:
    """The cases, once it is known that each swept key makes a difference."""
    config, grid = run.config, swept(run.config)
    place = config.place("VAR_PAR" if config.settings.VAR_PAR else "VAR_GRID")
    for key in grid:
        if key not in KEYS:
            chosen = (
                f"{config.settings.CLUSTERING_METHOD}_{key}",
                f"{config.settings.REDUCTION_METHOD}_{key}",
            )
            full = next((name for name in chosen if name in KEYS), None)
            raise InputError(f"{place}: give the full name, {full}") if full else unknown_key(place, key)
    fixed = {"LABELS_DATA_EXTERNAL": None, "CLUSTERS_DATA_EXTERNAL": None}
    needs_stability = varies_cluster_count(config) or any(map(changes_features, grid))
    resamples = {} if needs_stability or "QUALITY_RESAMPLES" in config.values else {"QUALITY_RESAMPLES": 0}
    cases = []
    for combination in product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        case = Case(values, None, config.folder / paths.COMPARISON_CASES / _folder_name(values))
        try:
            case.config = config.changed(fixed | resamples | values, "the sweep")
        except InputError as error:
            case.error = str(error)
        cases.append(case)
    for key in grid:
        _check_matters(key, config, [case.config for case in cases if case.config] or [config], place)
    for case in cases:
        if case.config and not config.settings.REDUCED_DATA_EXTERNAL:
            case.reduced = _reduction_folder(run, case.config)
    return cases


def _folder_name(values: dict[str, Any]) -> str:
    exact = ",".join(f"{key}={value}" for key, value in values.items())
    safe = re.sub(r"[^\w=,.+-]+", "_", exact)[:100]
    return safe if safe == exact else f"{safe}_{of_value(exact)[:8]}"


def _reduction_folder(run: Run, config: Config) -> Path:
    """The main run's folder if its reduction is this one; otherwise one that all such cases share."""
    case = Run(config, run.terminal, run.steps)
    case.lasting, step = run.lasting, run.maker(paths.FEATURES)
    if case.is_current(step):
        return config.folder
    stage = case.stage(step)
    return config.folder / paths.COMPARISON_CASES / f"{stage.name}_{of_value(stage.settings)[:8]}"


def _uses_seed(config: Config) -> bool:
    settings = config.settings
    reducer = {} if settings.REDUCED_DATA_EXTERNAL else config.reducer.effective()
    own_seeds = reducer.get("seed", 0), config.clusterer.effective().get("random_state", 0)
    return None in own_seeds or bool(reducer.get("landmarks"))


def _check_matters(key: str, config: Config, cases: list[Config], place: str) -> None:
    prefix, name = KEYS[key]
    if key not in _GENERAL and prefix not in REDUCERS and prefix not in CLUSTERERS:
        raise InputError(
            f"{place}: {key} cannot be swept; a reducer's or a clusterer's key can, and {', '.join(_GENERAL)}"
        )
    step = _GENERAL.get(key, "REDUCTION" if prefix in REDUCERS else "CLUSTERING")
    if key == config.settings.VAR_PAR and step and config.settings.VAR_TYPE not in {None, step}:
        raise InputError(
            f"{place}: {key} belongs to {step}, but VAR_TYPE is {config.settings.VAR_TYPE!r}; correct one of them"
        )
    if step == "REDUCTION" and config.settings.REDUCED_DATA_EXTERNAL:
        raise InputError(f"{place}: {key} is ignored while REDUCED_DATA_EXTERNAL is set; remove one of them")
    if key == "SEED" and not any(map(_uses_seed, cases)):
        raise InputError(
            f"{place}: these methods ignore SEED, being exact or having seeds of their own; sweep another key"
        )
    if not prefix:
        return
    using = [case for case in cases if getattr(case.settings, f"{step}_METHOD") == prefix]
    if not using:
        method = getattr(config.settings, f"{step}_METHOD")
        raise InputError(f"{place}: {method} ignores {key}; set {step}_METHOD = {prefix!r}, or sweep a key of {method}")
    if all(name in case.group(prefix, GROUPS[prefix]).unused() for case in using):
        raise InputError(f"{place}: {prefix} ignores {key} with these settings; sweep another key")
