"""The value that each key had in the steps that made a folder's results."""

from typing import Any

from dracula.model import Model
from dracula.project import contents, paths, sources
from dracula.project.config.schema import GROUPS, KEYS, Settings
from dracula.project.config.values import READ_KEYS
from dracula.project.run import Run

_OF_CLUSTERS = ("MASK_WHERE", "MASK_DATA", "MASK_ONE_PER_OBJECT", "COUNT_BY", "SET_ASIDE_EXTREMES")


def used_settings(run: Run, model: Model) -> dict[str, str]:
    """A key that was left to a preset or to another key has the value that came of it."""
    config, used = run.config, _preparation(run)
    if reduction := model.reduction:
        used |= config.picked("REDUCTION_METHOD") | _seeded(config.keyed(config.reducer), run, paths.FEATURES)
        used["REDUCTION_divide_continuum"] = bool(reduction.continuum_bins)
        used |= config.picked("REDUCTION_scale")
    if model.grouping:
        used |= config.picked(*_OF_CLUSTERS)
        if not config.has_own_clusters:
            used |= config.picked("CLUSTERING_METHOD") | _seeded(config.keyed(config.clusterer), run, paths.LABELS)
        used |= config.picked("QUALITY_METHODS", "QUALITY_RESAMPLES")
        used |= {f"{name}_metric": metric for name, metric in config.metrics.items()}
    if sources.wants_classifier(run):
        metrics = contents.json(run, paths.METRICS)
        used |= _seeded(config.keyed(config.classify), run, paths.CLASSIFIER)
        used["CLASSIFY_target"] = config.classify.target or "label"
        used["CLASSIFY_preset"] = "vote" if metrics["preset"] == "default" else metrics["preset"]
        used |= {"CLASSIFY_classes": metrics["classes"]} if "targets" not in metrics else {}
    used |= config.picked("SEED")
    return {key: _rule(key) if used[key] is None else value for key, value in config.fit_to_share(used).items()}


def _rule(key: str) -> str:
    """What stands in for a key that is not set, as its description says."""
    if key not in KEYS:  # It is a parameter of the user's own estimator.
        return "None"
    prefix, name = KEYS[key]
    description = GROUPS.get(prefix, Settings).model_fields[name].description or ""
    return f"by default: {rule.rstrip('.')}" if (rule := description.partition("Unset: ")[2]) else "not used"


def _seeded(settings: dict[str, Any], run: Run, output: str) -> dict[str, Any]:
    seed = run.record(output).get("settings", {}).get("SEED")
    return settings | {
        key: seed for key, value in settings.items() if value is None and key.endswith(("_seed", "_state"))
    }


def _preparation(run: Run) -> dict[str, Any]:
    """The keys that made the matrix; none, for a ready matrix of unknown making."""
    config = run.config
    layout = contents.spectra(run).layout if config.has_matrix else None
    if layout is None or layout.recipe is None or layout.preset_name is None:
        return {}
    applied = config.preprocess.with_preset(layout.preset_name).as_applied(layout.recipe)
    reading = config.picked(*READ_KEYS) if config.reads_spectra else {}
    given = {key: value for key, value in reading.items() if value is not None}
    return given | {f"PREPROCESS_{name}": value for name, value in applied.items()}
