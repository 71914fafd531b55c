"""Which file holds each thing, the user's or a step's."""

from pathlib import Path

from dracula.core.errors import InputError
from dracula.embed.registry import REDUCERS, reducer_with
from dracula.io.source import Source
from dracula.project import paths
from dracula.project.run import Run


def source(run: Run) -> Source:
    """The spectra that CATALOG or SPECTRA names."""
    config, settings = run.config, run.config.settings
    if "source" not in run.lasting:
        folder = config.resolve(settings.SPECTRA_DIR) if settings.SPECTRA_DIR else None
        if catalog := config.file("CATALOG"):
            run.lasting["source"] = Source.of(
                catalog=catalog, folder=folder, columns=settings.CATALOG_COLUMNS, options=config.read_options
            )
        elif settings.SPECTRA:
            run.lasting["source"] = named_spectra(run, [settings.SPECTRA], folder or config.folder)
        else:
            raise InputError(f"{config.path}: there is no input; set CATALOG, SPECTRA or ORG_DATA")
    found: Source = run.lasting["source"]
    run.terminal.say_once(*found.table.meta.get("notes", ()))
    return found


def named_spectra(run: Run, names: list[str], folder: Path) -> Source:
    """Files, folders and globs, without the project's own files."""
    found = Source.of(names, folder=folder, options=run.config.read_options)
    run.terminal.say_once(*found.notes)
    return found


def preset_name(run: Run) -> str | None:
    """The config's preset, or the one that the data pointed to when they were prepared."""
    if run.config.preprocess.preset or not run.config.reads_spectra:
        return run.config.preprocess.preset
    record = run.record(paths.MATRIX)
    return None if not record or record["details"].get("preset_given") else str(record["settings"]["PREPROCESS_preset"])


def matrix_file(run: Run) -> Path:
    return run.config.file("ORG_DATA") or run.output(paths.MATRIX)


def matrix_is_prepared(run: Run) -> bool:
    """Whether the matrix is what DRAC_PREPROCESS wrote, untouched."""
    return run.config.reads_spectra and bool(matrix_file(run)) and run.is_ours(paths.MATRIX)


def prepared(run: Run, output: str) -> Path | None:
    """An output of DRAC_PREPROCESS; None where there is none, as when the user's own tool made the matrix."""
    exists = run.config.reads_spectra and (matrix_is_prepared(run) or run.locate(output).exists())
    return run.output(output) if exists else None


def errors_file(run: Run, method: str) -> Path | None:
    """The σ that a reducer is to use."""
    config = run.config
    kind = reducer_with(config.reducer) if method == config.settings.REDUCTION_METHOD else REDUCERS[method]
    if not kind.weighted:
        return None
    if method == "empca" and (own := config.file("empca_errors_file") or config.file("empca_data_errors_file")):
        return own
    if not config.reads_spectra:
        return config.file("ERRORS_DATA")
    if not matrix_is_prepared(run) and (not run.locate(paths.ERRORS).exists() or run.is_ours(paths.ERRORS)):
        run.terminal.say_once("The errors from DRAC_PREPROCESS are not those of your own matrix, so none are used.")
        return None
    return run.output(paths.ERRORS)


def rows_file(run: Run) -> Path | None:
    return prepared(run, paths.ROWS) or run.config.file("CATALOG") or run.config.file("ROWS_DATA")


def features_file(run: Run) -> Path:
    return run.config.file("REDUCED_DATA_EXTERNAL") or run.output(paths.FEATURES)


def has_reducer(run: Run) -> bool:
    """Whether the features are the ones that a reducer gave."""
    return not run.config.settings.REDUCED_DATA_EXTERNAL and bool(features_file(run)) and run.is_ours(paths.FEATURES)


def labels_file(run: Run) -> Path | None:
    """None where the labels follow from the user's own centres."""
    return run.config.file("LABELS_DATA_EXTERNAL") if run.config.has_own_clusters else run.output(paths.LABELS)


def labels_are_fitted(run: Run) -> bool:
    return not run.config.has_own_clusters and bool(labels_file(run)) and run.is_ours(paths.LABELS)


def flux_file(run: Run) -> Path | None:
    """What spectra are drawn from."""
    stored = run.config.file("SPECTRAL_DATA_EXTERNAL") or prepared(run, paths.FLUX)
    return stored or (matrix_file(run) if run.config.has_matrix else None)


def wants_classifier(run: Run) -> bool:
    return run.config.sets("CLASSIFY") or bool(run.record(paths.CLASSIFIER))


def wants_clusters(run: Run) -> bool:
    """A classifier's config does only if it names a part of that chain."""
    config = run.config
    named = any(key.startswith(("REDUC", "CLUSTER", "MASK_", "LABELS_")) for key in config.values)
    return not wants_classifier(run) or named or config.sets("Autoencoder") or config.sets("KMeans")


def binned_file(run: Run) -> Path | None:
    """The flux before smoothing, if the folder has it."""
    is_there = matrix_is_prepared(run) and run.locate(paths.BINNED).exists()
    return run.output(paths.BINNED) if is_there and not run.config.settings.SPECTRAL_DATA_EXTERNAL else None


def weighted_method(run: Run) -> str:
    """The reducer to ask for the σ of the matrix, even if the config's own has no use for them."""
    return "empca" if run.config.settings.REDUCTION_METHOD == "empca" else "Autoencoder"
