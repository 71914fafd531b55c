"""What steps depend on: each function here is an Input, or gives settings."""

from typing import Any

from dracula.prepare.recipe import USUAL_VALUES
from dracula.project import contents, paths
from dracula.project.run import Run
from dracula.project.sources import (
    binned_file,
    errors_file,
    features_file,
    flux_file,
    labels_file,
    matrix_file,
    preset_name,
    rows_file,
)
from dracula.project.step import Input, Origins


def recipe_settings(run: Run) -> dict[str, Any]:
    given = run.config.keyed(run.config.preprocess) | {"PREPROCESS_preset": preset_name(run)}
    # These two are recorded with the values that they came to.
    made = run.record(paths.MATRIX).get("details", {}).get("preset_values", {}) if run.config.reads_spectra else {}
    unset = (name for name in ("keep_partial", "min_coverage") if given[f"PREPROCESS_{name}"] is None)
    return given | {f"PREPROCESS_{name}": made.get(name, USUAL_VALUES[name]) for name in unset}


def layout_settings(run: Run) -> dict[str, Any]:
    """How the matrix was made: a model remembers it."""
    is_declared = not run.config.reads_spectra and run.config.sets("PREPROCESS")
    return recipe_settings(run) | {"PREPROCESS_ keys given": is_declared}


def own_lines(run: Run) -> dict[str, Any]:
    return {"LINES": run.config.settings.LINES or None}


def mask_settings(run: Run) -> dict[str, Any]:
    chosen = run.config.settings
    return run.config.fit_settings | {
        "REDUCTION_METHOD": None if chosen.REDUCED_DATA_EXTERNAL else chosen.REDUCTION_METHOD,
        "MASK_WHERE": repr(dict(sorted(chosen.MASK_WHERE.items()))),
        "MASK_ONE_PER_OBJECT": chosen.MASK_ONE_PER_OBJECT,
    }


def cluster_settings(run: Run) -> dict[str, Any]:
    return mask_settings(run) | run.config.picked("CLUSTERING_METHOD", "SEED")


def given(*keys: str) -> Input:
    """The files that some keys name."""
    return lambda run: {key: run.config.file(key) for key in keys}


def made(role: str, output: str) -> Input:
    """The input that is another step's output."""
    return lambda run: {role: run.output(output)}


def matrix(run: Run) -> Origins:
    return {"the matrix": matrix_file(run)}


def errors(run: Run) -> Origins:
    return {"the errors": errors_file(run, run.config.settings.REDUCTION_METHOD)}


def features(run: Run) -> Origins:
    return {"the feature matrix": features_file(run)}


def flux(run: Run) -> Origins:
    return {"the flux": flux_file(run), **given("WAVELENGTH_DATA", "ERRORS_DATA")(run)}


def rows(run: Run) -> Origins:
    """Every column. A fit depends only on what it reads: see `of_rows`."""
    chosen = run.config.settings.CATALOG_COLUMNS
    table = {"the rows": rows_file(run), "CATALOG_COLUMNS": repr(sorted(chosen.items())) if chosen else None}
    return table | dict(given("ORG_DATA", "KNOWN_LABELS_DATA", "OBJECTS_DATA", "ANNOTATIONS")(run))


def of_rows(role: str, what: str) -> Input:
    """The "mask", the "objects", or one column. A fit that depends on no more outlasts other edits of the catalogue."""

    return lambda run: {role: contents.fingerprint_of(run, what)}


MASK = of_rows("the mask", "mask")
OBJECTS = of_rows("the grouping into objects", "objects")
KNOWN_LABELS = of_rows("the labels", "label")
SPLIT = of_rows("the split", "split")


def epochs(run: Run) -> Origins:
    """What a reducer of whole objects reads of the rows."""
    return (
        {**OBJECTS(run), **of_rows("the phases", "phase")(run)} if run.config.source_of_features.gives_objects else {}
    )


def binned(run: Run) -> Origins:
    lines = run.locate(paths.LINES) if binned_file(run) and run.is_ours(paths.LINES) else None
    return {"the flux before smoothing": binned_file(run), "the lines": lines}


def clusters(run: Run) -> Origins:
    """The rows in their clusters."""
    masks = given("MASK_DATA", "CLUSTERS_DATA_EXTERNAL")(run)
    return {**features(run), **rows(run), **masks, "the labels": labels_file(run)}
