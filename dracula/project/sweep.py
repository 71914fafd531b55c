"""The cases that the VAR_ keys ask for."""

import math
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from dracula.cluster.methods.registry import CLUSTERERS
from dracula.core.errors import InputError
from dracula.core.own_estimators import is_estimator, method_name
from dracula.embed.registry import REDUCERS
from dracula.project import paths
from dracula.project.config.schema import GROUPS, is_key, parts_of
from dracula.project.config.values import Config, unknown_key
from dracula.project.fingerprints import of_value
from dracula.project.run import Run

MOST_CASES = 2000
_GENERAL = {"REDUCTION_METHOD": "REDUCTION", "CLUSTERING_METHOD": "CLUSTERING", "SEED": None, "COUNT_BY": None}
_GENERAL |= dict.fromkeys(("REDUCTION_divide_continuum", "REDUCTION_scale"), "REDUCTION")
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


def step_of(key: str, config: Config) -> str | None:
    """REDUCTION or CLUSTERING; None for a key of both, or of neither."""
    prefix = parts_of(key)[0]
    if key in _GENERAL or not prefix:
        return _GENERAL.get(key)
    reducers = [*REDUCERS, config.settings.REDUCTION_METHOD, *swept(config).get("REDUCTION_METHOD", ())]
    if prefix in (method_name(one) for one in reducers if isinstance(one, str) or is_estimator(one)):
        return "REDUCTION"
    return "CLUSTERING" if prefix in CLUSTERERS or prefix not in GROUPS else None


def keys_of_features(config: Config) -> list[str]:
    """The swept keys whose cases lie in different spaces."""
    return [key for key in swept(config) if step_of(key, config) == "REDUCTION"]


def varies_cluster_count(config: Config) -> str | None:
    """The swept key that sets the number of clusters, if there is one."""
    counts = (key for key in swept(config) if key.endswith(("_n_clusters", "_n_components")))
    return next((key for key in counts if step_of(key, config) == "CLUSTERING"), None)


def shown(value: Any) -> Any:
    """A swept value as tables and folders name it."""
    return " ".join(repr(value).split()) if is_estimator(value) else value


def plan(run: Run) -> list[Case]:
    """The cases, once it is known that each swept key makes a difference."""
    config, grid = run.config, swept(run.config)
    place = config.place("VAR_PAR" if config.settings.VAR_PAR else "VAR_GRID")
    for key in grid:
        if not is_key(key, config.values):
            chosen = (
                f"{config.settings.CLUSTERING_METHOD}_{key}",
                f"{config.settings.REDUCTION_METHOD}_{key}",
            )
            full = next((name for name in chosen if is_key(name, config.values)), None)
            raise InputError(f"{place}: give the full name, {full}") if full else unknown_key(place, key)
    fixed = {"LABELS_DATA_EXTERNAL": None, "CLUSTERS_DATA_EXTERNAL": None}
    needs_stability = varies_cluster_count(config) or keys_of_features(config)
    resamples = {} if needs_stability or "QUALITY_RESAMPLES" in config.values else {"QUALITY_RESAMPLES": 0}
    cases = []
    for combination in product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        named = {key: shown(value) for key, value in values.items()}
        case = Case(named, None, config.folder / paths.COMPARISON_CASES / _folder_name(named))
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
    own_seeds = reducer.get("seed", reducer.get("random_state", 0)), config.clusterer.effective().get("random_state", 0)
    return None in own_seeds or bool(reducer.get("landmarks"))


def _check_matters(key: str, config: Config, cases: list[Config], place: str) -> None:
    prefix, name = parts_of(key)
    step = step_of(key, config)
    if key not in _GENERAL and not step:
        raise InputError(
            f"{place}: {key} cannot be swept; a reducer's or a clusterer's key can, and {', '.join(_GENERAL)}"
        )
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
    is_own = any(is_estimator(case.values.get(f"{step}_METHOD")) for case in using)
    if not is_own and all(name in case.group(prefix, GROUPS[prefix]).unused() for case in using):
        raise InputError(f"{place}: {prefix} ignores {key} with these settings; sweep another key")
