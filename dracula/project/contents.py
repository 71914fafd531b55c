"""A folder's files as the library's types. Row i of everything here is the same spectrum."""

from collections.abc import Callable
from dataclasses import replace
from json import loads
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from astropy.table import Table

from dracula.cluster import storage
from dracula.cluster.grouping import Grouping, Sample
from dracula.core.arrays import Array, lazy_rows, require_finite, take
from dracula.core.errors import InputError, located
from dracula.data.annotations import Annotation, annotated, places_of
from dracula.data.objects import Dated, joined_by_name
from dracula.data.rows import numbers, object_numbers, texts, with_columns, with_ids
from dracula.data.selection import at_any_phase, choose_rows
from dracula.embed.base import check_errors
from dracula.embed.evolution.reduction import Evolving
from dracula.io.annotations import read_annotations
from dracula.io.catalog import read_catalog
from dracula.io.matrices import read_matrix, read_named_matrix, read_vector
from dracula.io.migrations import FORMAT_1_RECIPE
from dracula.io.own_files import read_own_matrix, read_own_table
from dracula.io.per_row import Alignment
from dracula.io.tables import read_table
from dracula.model import Model
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet, ready_layout
from dracula.presets.base import Preset
from dracula.presets.registry import PRESETS
from dracula.project import paths, sources
from dracula.project.fingerprints import of_bytes, of_value
from dracula.project.run import Run, until_outputs_change

Content = TypeVar("Content")

_PREPARED_MATRICES = (paths.MATRIX, paths.ERRORS, paths.FLUX, paths.BINNED)
_LISTED = 10


def _once(run: Run, path: Path, read: Callable[[Path], Content]) -> Content:
    if (key := (read, path, run.fingerprints.of(path))) not in run.lasting:
        run.lasting[key] = read(path)
    return cast(Content, run.lasting[key])


def _read_single(path: Path) -> Array:
    """Text reads back a little off single precision, and a new copy of a spectrum must match its row."""
    return read_own_matrix(path).astype(np.float32, copy=False)


def matrix(run: Run, output: str, path: Path | None = None) -> Array:
    """An output, exactly as it was written; or, with tolerance, the user's file at `path` or in its place."""
    path = path or run.output(output)
    if path != run.locate(output) or not run.is_ours(output):
        return _once(run, path, read_named_matrix)[0]
    is_single = output in _PREPARED_MATRICES or (
        output == paths.FEATURES and run.record(output)["details"].get("single")
    )
    return _once(run, path, _read_single if is_single else read_own_matrix)


def table(run: Run, output: str, heading: str) -> Table:
    """Likewise, a table that has this `heading`."""
    path = run.output(output)
    return read_own_table(path) if run.is_ours(output) else read_table(path, heading)


def json(run: Run, output: str) -> Any:
    return loads(run.output(output).read_bytes())


def model_part(run: Run, output: str, *, check_inputs: bool = True) -> Any:
    path = run.output(output, check_inputs=check_inputs)
    return storage.load(path, f"Run {run.maker(output).command.name} again.")["model"]


@until_outputs_change
def _table(run: Run) -> Table:
    """The rows, before KNOWN_LABELS_DATA."""
    config, path = run.config, sources.rows_file(run)
    found, is_output = None, path == run.locate(paths.ROWS) and config.reads_spectra
    if path and is_output and run.is_ours(paths.ROWS):
        found = _once(run, path, read_own_table)
        if sources.matrix_is_prepared(run):
            return with_ids(found, len(found))
    elif path:
        # An edited rows.csv already has the standard names.
        found = read_catalog(path, needs_files=False, columns=None if is_output else config.settings.CATALOG_COLUMNS)
        run.terminal.say_once(*found.meta["notes"])
    is_features = not config.has_matrix and config.settings.REDUCED_DATA_EXTERNAL
    source = sources.features_file(run) if is_features else sources.matrix_file(run)
    values, names = _once(run, source, read_named_matrix)
    if found is not None and len(found) != len(values):
        raise InputError(f"{path} has {len(found):,} rows, but {source} has {len(values):,}; give one line per row")
    if names and (found is None or "name" not in found.colnames):
        found = with_columns(Table() if found is None else found, name=np.array(names))
    return with_ids(found, len(values))


def alignment(run: Run, among: Array | None = None) -> Alignment:
    """How a user's files line up with the rows. They may hold only the rows that are `among` (True)."""
    found = _table(run)
    if not (run.config.reads_spectra and "catalog_row" in found.colnames):
        return Alignment(len(found), mask=among)
    places = numbers(found, "catalog_row").astype(int) - 1
    if not (length := run.record(paths.MATRIX).get("details", {}).get("catalog_rows")):
        # Earlier releases did not record it. Each row of the catalogue was either kept or rejected.
        rejected = table(run, paths.REJECTED, "reason") if sources.prepared(run, paths.REJECTED) else ()
        length = max([places.max() + 1, *(row["catalog_row"] for row in rejected)])
    return Alignment(len(found), places, length, among)


def _labelled(run: Run, among: Array | None) -> Table:
    path = run.config.file("KNOWN_LABELS_DATA")
    return with_columns(_joined(run), label=alignment(run, among).labels(path)) if path else _joined(run)


@until_outputs_change
def _joined(run: Run) -> Table:
    if (path := run.config.file("OBJECTS_DATA")) is None:
        return _table(run)
    objects = read_catalog(path, needs_files=False, columns=run.config.settings.CATALOG_COLUMNS, has_all_columns=False)
    with located(path):
        joined, unused = joined_by_name(_table(run), objects)
    run.terminal.say_once(*objects.meta["notes"])
    run.terminal.warn_once(*(f"{path.name}: {note}" for note in unused))
    return joined


@until_outputs_change
def mask(run: Run) -> Array:
    """Which spectra are to be clustered, or have their objects clustered."""
    settings, path = run.config.settings, run.config.file("MASK_DATA")
    among = alignment(run).flags(path) if path else None
    known = _labelled(run, None) if any(name.lower() == "label" for name in settings.MASK_WHERE) else _joined(run)
    where, one_each = settings.MASK_WHERE, settings.MASK_ONE_PER_OBJECT
    if sources.is_by_object(run):
        where, one_each = dict(at_any_phase(known, where)), False
    with located(run.config.place("MASK_WHERE" if settings.MASK_WHERE else "MASK_ONE_PER_OBJECT")):
        return choose_rows(known, where, one_per_object=one_each, among=among)


@until_outputs_change
def _catalogued(run: Run) -> Table:
    """The rows without ANNOTATIONS, which must reach no unsupervised fit, not even through the choice of a preset."""
    return _labelled(run, mask(run) if run.config.settings.KNOWN_LABELS_DATA else None)


@until_outputs_change
def rows(run: Run) -> Table:
    if not (lines := annotations(run)):
        return _catalogued(run)
    known, path = _catalogued(run), run.config.file("ANNOTATIONS")
    with located(path):
        places = places_of(known, lines)
    if absent := [one.spectrum_id or one.name for one, found in zip(lines, places, strict=True) if not found]:
        if len(absent) == len(lines):
            raise InputError(
                f"{path}: {absent[0]} is not among these spectra, nor is any other of its lines; check ANNOTATIONS"
            )
        listed = ", ".join(absent[:_LISTED]) + (f" and {len(absent) - _LISTED:,} more" if len(absent) > _LISTED else "")
        run.terminal.say_once(f"{path}: not among these spectra, and so not used: {listed}.")
    return annotated(known, lines)


def annotations(run: Run) -> list[Annotation]:
    return _once(run, path, read_annotations) if (path := run.config.file("ANNOTATIONS")) else []


@until_outputs_change
def dated(run: Run) -> Dated:
    """The spectra that Evolution uses."""
    with located(run.config.file("CATALOG") or run.config.file("ROWS_DATA") or run.config.path):
        return Dated.of(rows(run), run.config.reducer.effective()["phases"])


def subjects(run: Run) -> tuple[Table, Array]:
    """What the rows of features are of, spectra or objects; and which of them are to be clustered."""
    if not sources.is_by_object(run):
        return rows(run), mask(run)
    with located(run.config.path):
        return dated(run).rows, dated(run).with_any(mask(run))


def subject_alignment(run: Run, among: Array | None = None) -> Alignment:
    return Alignment(len(dated(run).rows), mask=among) if sources.is_by_object(run) else alignment(run, among)


def fingerprint_of(run: Run, what: str) -> str:
    """Of the "mask", the "objects", or a standard column."""
    if what in {"mask", "objects"}:
        return of_bytes((mask(run) if what == "mask" else object_numbers(_table(run)).astype("<i8")).tobytes())
    return fingerprint_of_column(run, what)


def fingerprint_of_column(run: Run, name: str) -> str:
    return of_value(texts(rows(run), name).tolist())


def _wavelength(run: Run) -> Array | None:
    return read_vector(path) if (path := run.config.file("WAVELENGTH_DATA")) else None


def _layout(run: Run, values: Array) -> Layout:
    config, preset, wavelength = run.config, sources.preset_name(run), _wavelength(run)
    if preset and sources.matrix_is_prepared(run):
        # A preset may have changed since the matrix was made.
        as_made = run.record(paths.MATRIX)["details"].get("recipe", FORMAT_1_RECIPE)
        return Layout.of_recipe(replace(config.preprocess.with_preset(preset).recipe(), **as_made), preset)
    if config.reads_spectra:  # The user's own matrix lies in prep_data/.
        if wavelength is None and sources.prepared(run, paths.WAVELENGTH):
            wavelength = matrix(run, paths.WAVELENGTH).ravel()
        return Layout(values.shape[1], wavelength, preset_name=preset, is_positive=Layout.looks_like_flux(values))
    if config.settings.SPECTRAL_DATA_EXTERNAL and wavelength is not None and abs(len(wavelength) - values.shape[1]) > 1:
        wavelength = None  # They are the wavelengths of the user's flux.
    known = _catalogued(run)
    with located(config.file("WAVELENGTH_DATA") or config.path):
        return ready_layout(values, wavelength, known, config.preprocess if config.sets("PREPROCESS") else None)


def preset(run: Run) -> Preset | None:
    """The science case of the rows, if it is known."""
    if name := sources.preset_name(run):
        return PRESETS[name]
    known = observed_spectra(run)
    return None if known is None else known.layout.preset


def errors(run: Run, method: str) -> Array | None:
    """The σ of the matrix, if the reducer uses any."""
    if (path := sources.errors_file(run, method)) is None:
        return None
    values, sigma = matrix(run, paths.MATRIX, sources.matrix_file(run)), matrix(run, paths.ERRORS, path)
    if len(sigma) != len(values):
        sigma = np.asarray(sigma)[alignment(run).lines(path, len(sigma))]
    with located(path):
        check_errors(values, sigma)
    return sigma


@until_outputs_change
def spectra(run: Run, *, with_errors: bool = False) -> SpectrumSet:
    """The matrix, with the errors that the config's reducer uses if they are asked for."""
    values = matrix(run, paths.MATRIX, sources.matrix_file(run))
    sigma = errors(run, run.config.settings.REDUCTION_METHOD) if with_errors else None
    return SpectrumSet(values, rows(run), _layout(run, values), sigma)


def drawn_spectra(run: Run, phase: float | None = None) -> SpectrumSet | None:
    """One for each row of features. For an object, it is the model's at some phase; unset, at maximum light."""
    if not sources.is_by_object(run):
        return observed_spectra(run)
    if not sources.has_reducer(run):
        return None
    evolving: Evolving = model_part(run, paths.REDUCER).evolving
    return evolving.at_phase(dated(run).rows, features(run), phase)


@until_outputs_change
def observed_spectra(run: Run) -> SpectrumSet | None:
    """The spectra to plot and measure: the stored or the user's flux where there is one, else the matrix."""
    path, base = sources.flux_file(run), spectra(run) if run.config.has_matrix else None
    if path is None or (base is not None and path == sources.matrix_file(run)):
        return base
    stored, known = matrix(run, paths.FLUX, path), rows(run)
    flux = stored
    if len(stored) != len(known):
        lines = alignment(run, mask(run)).lines(path, len(stored))
        shape = (len(lines), stored.shape[1])
        flux = lazy_rows(lambda chosen: np.where(lines[chosen, None] < 0, np.nan, take(stored, lines[chosen])), shape)
    if (wavelength := _wavelength(run)) is None and base is not None:
        return replace(base, flux=flux, binned=matrix(run, paths.BINNED) if sources.binned_file(run) else None)
    with located(run.config.file("WAVELENGTH_DATA")):
        own = ready_layout(stored, wavelength, _catalogued(run), None)
    layout = replace(base.layout if base is not None else own, wavelength=wavelength)
    layout.preset_name = sources.preset_name(run) or layout.preset_name
    return SpectrumSet(flux if base is None else base.matrix, known, layout, flux=flux)


def features_as_spectra(run: Run) -> SpectrumSet:
    """For features that are a matrix of spectra themselves."""
    with located(run.config.file("WAVELENGTH_DATA")):
        return SpectrumSet(features(run), rows(run), ready_layout(features(run), _wavelength(run), rows(run), None))


def training_spectra(run: Run) -> SpectrumSet:
    """With all that the folder has of them. Where it has features alone, those stand in for the matrix."""
    observed = observed_spectra(run)
    if not sources.has_reducer(run):
        if sources.is_by_object(run):
            raise InputError("the features are not Evolution's own, so its errors do not hold; run DRAC_REDUCTION")
        return observed or SpectrumSet(features(run), rows(run), Layout(features(run).shape[1]))
    sigma = errors(run, sources.weighted_method(run))
    return replace(spectra(run), errors=sigma, binned=observed.binned if observed else None)


def set_aside(run: Run, output: str) -> Array:
    """Which rows the step that makes an output found too extreme."""
    count = len(dated(run).rows if sources.is_by_object(run) else _table(run))
    return np.isin(np.arange(1, count + 1), run.record(output)["details"].get("set_aside_rows", ()))


def features(run: Run) -> Array:
    path = sources.features_file(run)
    values = matrix(run, paths.FEATURES, path)
    values = take(values, subject_alignment(run).lines(path, len(values)))
    with located(path):
        require_finite(values, "Features must all be numbers; remove the row or mend it.")
    return values


@until_outputs_change
def sample(run: Run) -> Sample:
    """The rows, their features and the mask."""
    chosen, (known, masked) = run.config.settings, subjects(run)
    extreme = set_aside(run, paths.FEATURES) if sources.has_reducer(run) else np.zeros(len(known), bool)
    where = {} if sources.is_by_object(run) else chosen.MASK_WHERE
    return Sample.masked(known, features(run), extreme, masked, where, bool(chosen.MASK_DATA), chosen.COUNT_BY)


def own_centres(run: Run, n_features: int) -> Array | None:
    if (path := run.config.file("CLUSTERS_DATA_EXTERNAL")) is None:
        return None
    centres = np.array(read_matrix(path), float)
    with located(path):
        require_finite(centres, "A centre must be all numbers.")
        if centres.shape[1] != n_features:
            raise InputError(f"the centres have {centres.shape[1]} columns, but there are {n_features} features")
    return centres


@until_outputs_change
def grouping(run: Run) -> Grouping:
    """The clusters from DRAC_CLUSTERING, or the user's own."""
    found, path = sample(run), sources.labels_file(run)
    centres, aside = own_centres(run, found.features.shape[1]), found.extreme
    if path is None:
        assert centres is not None
        return Grouping.of_centres(found, centres)
    if not run.config.has_own_clusters and run.record(paths.LABELS):
        aside = aside | set_aside(run, paths.LABELS)
    if not sources.labels_are_fitted(run):
        labels = subject_alignment(run, found.mask).numbers(path)[found.members]
        with located(path):
            return Grouping.of_labels(found, labels, aside[found.members], centres)
    labels = matrix(run, paths.LABELS).ravel().astype(int)
    centres = np.array(matrix(run, paths.CENTRES), float) if labels.max() >= 0 else found.features[:0]
    chances = matrix(run, paths.PROBABILITIES) if run.is_ours(paths.PROBABILITIES) else None
    rule, config = model_part(run, paths.RULE), run.config
    return Grouping(found, labels, centres, aside[found.members], rule, config.clusterer, config.settings.SEED, chances)


def model(run: Run, *, with_reducer: bool = True) -> Model:
    """The clusters, with the reducer and the outlier scale if they are wanted and the features are its own."""
    if not (with_reducer and sources.has_reducer(run)):
        return Model(grouping=grouping(run))
    scale, scores = model_part(run, paths.OUTLIER_SCALE), np.array(matrix(run, paths.OUTLIER_SCORES), float).ravel()
    return Model(model_part(run, paths.REDUCER), grouping(run), scale, scores)
