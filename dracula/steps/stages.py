"""What each step's outputs depend on. Asking for a stage checks that everything before it is current.

Nothing here loads a matrix or a heavy library, so DRAC_ALL is quick when there is nothing to do.
"""

from pathlib import Path
from typing import Any

from dracula.core.errors import InputError
from dracula.reduction.registry import REDUCERS
from dracula.steps.listing import READ_KEYS, Listing, from_config
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.fingerprints import of_listing
from dracula.workspace.provenance import Stage

Files = dict[str, Path | str]
# Recorded only where they are changed, so that the models of a folder that predates them stay in use.
_FIT_KEYS = ("COUNT_BY", "SET_ASIDE_EXTREMES")


def reads_spectra(run: Run) -> bool:
    """Whether the rows come from raw spectra."""
    return bool(run.config.settings.CATALOG or run.config.settings.SPECTRA)


def has_matrix(run: Run) -> bool:
    """Whether there is more than the user's own features."""
    return reads_spectra(run) or bool(run.config.settings.ORG_DATA)


def has_own_labels(run: Run) -> bool:
    """Whether the user's files stand in for DRAC_CLUSTERING."""
    return bool(run.config.settings.LABELS_DATA_EXTERNAL or run.config.settings.CLUSTERS_DATA_EXTERNAL)


def listing(run: Run) -> Listing:
    """The config's spectrum files."""
    if "listing" not in run.memo:
        run.memo["listing"] = from_config(run.config)
        run.terminal.say_once(*run.memo["listing"].table.notes)
    found: Listing = run.memo["listing"]
    return found


def user_files(run: Run, *keys: str) -> Files:
    return {key: path for key in keys if (path := run.config.file(key))}


def _recipe_settings(run: Run) -> dict[str, Any]:
    return run.config.keyed("PREPROCESS") | {"PREPROCESS_preset": run.config.group("PREPROCESS").preset or "supernova"}


def preprocessing(run: Run) -> Stage:
    if "spectra" not in run.memo:
        run.memo["spectra"] = of_listing(listing(run).paths(), listing(run).table["file"].tolist())
    settings = _recipe_settings(run) | run.config.picked(*READ_KEYS, "CATALOG_COLUMNS", "MATRIX_FORMAT")
    inputs = user_files(run, "CATALOG") | {"a spectrum file": run.memo["spectra"]}
    return Stage("preprocess", "DRAC_PREPROCESS", settings, inputs, paths.MATRIX)


def prepared(run: Run, name: str) -> Path:
    """An output of DRAC_PREPROCESS."""
    return run.read(run.prepared, preprocessing(run), name)


def matrix_file(run: Run) -> Path:
    return run.config.file("ORG_DATA") or prepared(run, paths.MATRIX)


def matrix_is_prepared(run: Run) -> bool:
    """Whether the matrix is what DRAC_PREPROCESS wrote, untouched."""
    return reads_spectra(run) and run.prepared.is_ours(preprocessing(run), matrix_file(run))


def errors_file(run: Run, method: str) -> Path | None:
    """The σ that a reducer is to use."""
    if not REDUCERS[method].weighted:
        return None
    own = user_files(run, "empca_errors_file", "empca_data_errors_file") if method == "empca" else {}
    if own or not reads_spectra(run):
        return Path(next(iter(own.values()))) if own else run.config.file("ERRORS_DATA")
    path = run.prepared.locate(preprocessing(run), paths.ERRORS)
    if not matrix_is_prepared(run) and (not path.exists() or run.prepared.is_ours(preprocessing(run), path)):
        run.terminal.say_once("The errors from DRAC_PREPROCESS are not those of your own matrix, so none are used.")
        return None
    return prepared(run, paths.ERRORS)


def _has_prepared(run: Run, name: str) -> bool:
    """False where the user's own tool made the matrix and nothing beside it."""
    return reads_spectra(run) and (matrix_is_prepared(run) or run.prepared.locate(preprocessing(run), name).exists())


def rows_file(run: Run) -> Path | None:
    if reads_spectra(run):
        return prepared(run, paths.ROWS) if _has_prepared(run, paths.ROWS) else run.config.file("CATALOG")
    return run.config.file("ROWS_DATA")


def rejected_file(run: Run) -> Path | None:
    return prepared(run, paths.REJECTED) if _has_prepared(run, paths.REJECTED) else None


def flux_file(run: Run) -> Path | None:
    own = run.config.file("SPECTRAL_DATA_EXTERNAL")
    return own or (prepared(run, paths.FLUX) if _has_prepared(run, paths.FLUX) else None)


def matrix_inputs(run: Run, method: str | None = None) -> Files:
    errors = errors_file(run, method) if method else None
    return {"the matrix": matrix_file(run), **({"the errors": errors} if errors else {})}


def row_inputs(run: Run) -> Files:
    rows = rows_file(run)
    table: Files = {"the table of rows": rows} if rows else user_files(run, "ORG_DATA")
    if rows and not reads_spectra(run) and (columns := run.config.settings.CATALOG_COLUMNS):
        table["CATALOG_COLUMNS"] = repr(sorted(columns.items()))
    return table | user_files(run, "KNOWN_LABELS_DATA")


def flux_inputs(run: Run) -> Files:
    flux = flux_file(run) or (matrix_file(run) if has_matrix(run) else None)
    return ({"the flux": flux} if flux else {}) | user_files(run, "WAVELENGTH_DATA")


def _declared(run: Run) -> dict[str, Any]:
    """How the matrix was made: a model remembers it."""
    return _recipe_settings(run) | {"PREPROCESS_ keys given": not reads_spectra(run) and run.config.sets("PREPROCESS")}


def reduction_seed(run: Run, method: str) -> int:
    own = getattr(run.config.group(method), "seed", None)
    return run.config.seed(1 if method == "DeepLearning" else 0) if own is None else int(own)


def reduction(run: Run) -> Stage:
    method = run.config.settings.REDUCTION_METHOD
    inputs = matrix_inputs(run, method) | user_files(run, "WAVELENGTH_DATA")
    settings = run.config.keyed(method) | {"SEED": reduction_seed(run, method)} | _declared(run)
    settings |= run.config.unusual(*_FIT_KEYS)
    return Stage(f"reduction_{method}", "DRAC_REDUCTION", settings, inputs, paths.features(method))


def features_file(run: Run) -> Path:
    name = paths.features(run.config.settings.REDUCTION_METHOD)
    return run.config.file("REDUCED_DATA_EXTERNAL") or run.read(run.reduced, reduction(run), name)


def model_file(run: Run) -> Path | None:
    """The reducer's model; None if the features are not the ones that it gave."""
    if run.config.settings.REDUCED_DATA_EXTERNAL or not run.reduced.is_ours(reduction(run), features_file(run)):
        return None
    return run.reduced.root / paths.reducer_model(run.config.settings.REDUCTION_METHOD)


def outliers(run: Run) -> Stage:
    method = run.config.settings.REDUCTION_METHOD
    inputs = {"the features": features_file(run), **matrix_inputs(run, method), **row_inputs(run)}
    return Stage(f"outliers_{method}", "DRAC_REDUCTION", {}, inputs | user_files(run, "WAVELENGTH_DATA"))


def masked(run: Run, name: str, command: str, settings: dict[str, Any], main: str = "") -> Stage:
    """A stage that depends on the masked features."""
    chosen = run.config.settings
    mask = {
        "MASK_WHERE": repr(dict(sorted(chosen.MASK_WHERE.items()))),
        "MASK_ONE_PER_OBJECT": chosen.MASK_ONE_PER_OBJECT,
    }
    source = {"REDUCTION_METHOD": None if chosen.REDUCED_DATA_EXTERNAL else chosen.REDUCTION_METHOD}
    inputs = {"the feature matrix": features_file(run), **row_inputs(run), **user_files(run, "MASK_DATA")}
    return Stage(name, command, source | mask | run.config.unusual(*_FIT_KEYS) | settings, inputs, main)


def clustering(run: Run) -> Stage:
    method = run.config.settings.CLUSTERING_METHOD
    settings = run.config.keyed(method) | {"SEED": run.config.seed()}
    return masked(run, f"clustering_{method}", "DRAC_CLUSTERING", settings, paths.labels(method))


def labels_file(run: Run) -> Path | None:
    """None where the labels follow from the user's own centres."""
    if has_own_labels(run):
        return run.config.file("LABELS_DATA_EXTERNAL")
    return run.read(run.out, clustering(run), paths.labels(run.config.settings.CLUSTERING_METHOD))


def labels_are_fitted(run: Run) -> bool:
    """Whether the labels are what DRAC_CLUSTERING wrote, untouched."""
    labels = labels_file(run)
    return not has_own_labels(run) and labels is not None and run.out.is_ours(clustering(run), labels)


def clustered(run: Run, name: str, command: str, settings: dict[str, Any]) -> Stage:
    """A stage that depends on the clusters."""
    stage = masked(run, name, command, settings | run.config.picked("CLUSTERING_METHOD", "SEED"))
    labels = labels_file(run)
    stage.inputs |= ({"the labels": labels} if labels else {}) | user_files(run, "CLUSTERS_DATA_EXTERNAL")
    return stage


def quality(run: Run) -> Stage:
    settings = run.config.picked("QUALITY_METHODS", "QUALITY_RESAMPLES", "COUNT_BY") | run.config.keyed(
        run.config.settings.CLUSTERING_METHOD
    )
    for index in run.config.settings.QUALITY_METHODS:
        settings |= run.config.keyed(index)
    return with_flux(run, clustered(run, "quality_provenance", "DRAC_QUALITY", settings))


def with_flux(run: Run, stage: Stage) -> Stage:
    stage.inputs |= flux_inputs(run)
    stage.settings |= _declared(run)
    return stage


def plot_name(run: Run) -> str:
    return f"plot_{run.config.settings.REDUCTION_METHOD}_{run.config.settings.CLUSTERING_METHOD}"


def plot(run: Run) -> Stage:
    settings = run.config.picked("PLOT_EXT", "PLOT_HIGHLIGHT")
    return with_flux(run, clustered(run, plot_name(run), "DRAC_PLOT", settings))


def plot_specs(run: Run) -> Stage:
    settings = run.config.picked("PLOT_SPEC_EXT")
    return with_flux(run, clustered(run, f"{plot_name(run)}_specs", "DRAC_PLOT_SPECS", settings))


def som(run: Run) -> Stage:
    return masked(run, "som", "DRAC_SOM_RUN", run.config.keyed("SOM") | {"SEED": run.config.seed(200)})


def som_plot(run: Run) -> Stage:
    inputs: Files = {name: run.read(run.out, som(run), name) for name in (paths.SOM_INDEX, paths.SOM_WEIGHTS)}
    return with_flux(run, Stage("som_plot", "DRAC_SOM_PLOT", {}, inputs | row_inputs(run)))


def reconstruction_methods(run: Run) -> list[str]:
    chosen = run.config.settings.REDUCTION_METHOD
    methods: list[str] = (
        run.config.group("RECONSTRUCTION").methods or ["pca", chosen][: 1 + REDUCERS[chosen].reconstructs]
    )
    if unable := [method for method in methods if not REDUCERS[method].reconstructs]:
        able = ", ".join(name for name, method in REDUCERS.items() if method.reconstructs)
        raise InputError(
            f"{run.config.place('RECONSTRUCTION_methods')}: {unable[0]} cannot reconstruct; these can: {able}"
        )
    return list(dict.fromkeys(methods))


def reconstruction(run: Run) -> Stage:
    settings = run.config.keyed("RECONSTRUCTION") | run.config.picked("SEED", "PLOT_EXT", "MASK_ONE_PER_OBJECT")
    settings |= {"MASK_WHERE": repr(run.config.settings.MASK_WHERE)} | run.config.unusual(*_FIT_KEYS)
    inputs = row_inputs(run) | user_files(run, "MASK_DATA")
    for method in reconstruction_methods(run):
        settings |= run.config.keyed(method)
        inputs |= matrix_inputs(run, method)
    return with_flux(run, Stage("reconstruction", "DRAC_RECONSTRUCTION", settings, inputs))


def training(run: Run) -> Stage:
    settings = run.config.keyed("CLASSIFY") | run.config.picked("SEED") | _declared(run)
    inputs = matrix_inputs(run) | row_inputs(run) | user_files(run, "WAVELENGTH_DATA")
    return Stage("train", "DRAC_TRAIN", settings, inputs)


def classifies(run: Run) -> bool:
    """Whether the config calls for a classifier."""
    return run.config.sets("CLASSIFY") or bool(run.out.record("train"))


def clusters(run: Run) -> bool:
    """Whether the config calls for clusters. A classifier's config does only if it names a part of that chain."""
    config = run.config
    named = any(key.startswith(("REDUC", "CLUSTER", "MASK_", "LABELS_")) for key in config.values)
    return not classifies(run) or named or config.sets("Autoencoder") or config.sets("KMeans")


def report(run: Run) -> Stage:
    stage = Stage("report", "DRAC_REPORT", {}, {})
    if clusters(run):
        stage = quality(run)
        stage.name, stage.command = "report", "DRAC_REPORT"
    if classifies(run):
        stage.inputs["the classifier's metrics"] = run.read(run.out, training(run), paths.METRICS)
    if rejected := rejected_file(run):
        stage.inputs["the rejected spectra"] = rejected
    stage.settings["keys"] = repr(run.config.values)
    return stage
