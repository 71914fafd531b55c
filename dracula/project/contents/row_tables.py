"""A folder's table of rows, with the user's labels, and the mask."""

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.data.annotations import Annotation, annotated, places_of
from dracula.data.columns import column_named
from dracula.data.objects import joined_by_name, outvoted_labels
from dracula.data.rows import are_objects, numbers, object_numbers, texts, with_columns, with_ids
from dracula.data.selection import choose_rows
from dracula.embed.base import Subjects
from dracula.io.annotations import read_annotations
from dracula.io.catalog import read_catalog
from dracula.io.matrices import read_named_matrix
from dracula.io.per_row import Alignment
from dracula.prepare.spectrum_set import rows_with
from dracula.project import paths, sources
from dracula.project.contents.files import read_once, read_own_table, table
from dracula.project.contents.prepared import spectra_to_measure
from dracula.project.fingerprints import of_bytes, of_value
from dracula.project.run import Run, until_outputs_change

_LISTED = 10


@until_outputs_change
def base_rows(run: Run) -> Table:
    """The rows, before KNOWN_LABELS_DATA."""
    config, path = run.config, sources.rows_file(run)
    found, is_output = None, path == run.locate(paths.ROWS) and config.reads_spectra
    if path and is_output and run.is_ours(paths.ROWS):
        found = read_once(run, path, read_own_table)
        if sources.matrix_is_prepared(run):
            return with_ids(found, len(found))
    elif path:
        # An edited rows.csv already has the standard names.
        found = read_catalog(path, needs_files=False, columns=None if is_output else config.settings.CATALOG_COLUMNS)
        run.terminal.say_once(*found.meta["notes"])
    is_features = not config.has_matrix and config.settings.REDUCED_DATA_EXTERNAL
    source = sources.features_file(run) if is_features else sources.matrix_file(run)
    values, names = read_once(run, source, read_named_matrix)
    if found is not None and len(found) != len(values):
        raise InputError(f"{path} has {len(found):,} rows, but {source} has {len(values):,}; give one line per row")
    if names and (found is None or "name" not in found.colnames):
        found = with_columns(Table() if found is None else found, name=np.array(names))
    return with_ids(found, len(values))


def alignment(run: Run, among: Array | None = None) -> Alignment:
    """How a user's files line up with the rows. They may hold only the rows that are `among` (True)."""
    found = base_rows(run)
    if not (run.config.reads_spectra and "catalog_row" in found.colnames):
        return Alignment(len(found), mask=among)
    places = numbers(found, "catalog_row").astype(int) - 1
    if not (length := run.record(paths.MATRIX).get("details", {}).get("catalog_rows")):
        # Where the record does not say: each row of the catalogue was either kept or rejected.
        rejected = table(run, paths.REJECTED, "reason") if sources.prepared(run, paths.REJECTED) else ()
        length = max([places.max() + 1, *(row["catalog_row"] for row in rejected)])
    return Alignment(len(found), places, length, among)


def _labelled(run: Run, among: Array | None) -> Table:
    path = run.config.file("KNOWN_LABELS_DATA")
    return with_columns(_joined(run), label=alignment(run, among).labels(path)) if path else _joined(run)


@until_outputs_change
def _joined(run: Run) -> Table:
    if (path := run.config.file("OBJECTS_DATA")) is None:
        return base_rows(run)
    objects = read_catalog(path, needs_files=False, columns=run.config.settings.CATALOG_COLUMNS, has_all_columns=False)
    with located(path):
        joined, unused = joined_by_name(base_rows(run), objects)
    run.terminal.say_once(*objects.meta["notes"])
    run.terminal.say_once(*(f"{path.name}: {note}" for note in unused), as_warnings=True)
    return joined


@until_outputs_change
def mask(run: Run) -> Array:
    """Which spectra are to be clustered, or have their objects clustered."""
    settings, path = run.config.settings, run.config.file("MASK_DATA")
    among = alignment(run).flags(path) if path else None
    known = _labelled(run, None) if any(name.lower() == "label" for name in settings.MASK_WHERE) else _joined(run)
    if not all(column_named(known.colnames, name) for name in settings.MASK_WHERE):
        spectra = spectra_to_measure(run, known)
        known = known if spectra is None else rows_with(spectra, settings.MASK_WHERE)
    where, one_each = run.config.source_of_features.mask_rules(known, settings.MASK_WHERE, settings.MASK_ONE_PER_OBJECT)
    with located(run.config.place("MASK_WHERE" if settings.MASK_WHERE else "MASK_ONE_PER_OBJECT")):
        return choose_rows(known, where, one_per_object=one_each, among=among)


@until_outputs_change
def catalogued_rows(run: Run) -> Table:
    """The rows without ANNOTATIONS, which must reach no unsupervised fit, not even through the choice of a preset."""
    return _labelled(run, mask(run) if run.config.settings.KNOWN_LABELS_DATA else None)


@until_outputs_change
def rows(run: Run) -> Table:
    if not (lines := annotations(run)):
        return catalogued_rows(run)
    known, path = catalogued_rows(run), run.config.file("ANNOTATIONS")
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
    return read_once(run, path, read_annotations) if (path := run.config.file("ANNOTATIONS")) else []


@until_outputs_change
def subjects(run: Run) -> Subjects:
    """What the rows of features are of."""
    config, known = run.config, rows(run)
    with located(config.resolve(config.settings.CATALOG or config.settings.ROWS_DATA or config.path.name)):
        found = config.source_of_features.subjects(known)
    if are_objects(found.rows) and len(outvoted := outvoted_labels(known)):
        run.terminal.say_once(
            f"{len(outvoted):,} of your labels are on single spectra, such as {known['spectrum_id'][outvoted[0]]}. "
            "Here an object has the commonest label of its spectra, so these show only in tables/spectra.csv and "
            "beside the dates in the report. To label a whole object, give its name and no spectrum_id.",
            as_warnings=True,
        )
    return found


def subject_alignment(run: Run, among: Array | None = None) -> Alignment:
    """As `alignment`, with the rows of features."""
    return Alignment(len(subjects(run).rows), mask=among) if are_objects(subjects(run).rows) else alignment(run, among)


def fingerprint_of(run: Run, what: str) -> str:
    """The fingerprint of the "mask", the "objects", or a standard column."""
    if what in {"mask", "objects"}:
        return of_bytes((mask(run) if what == "mask" else object_numbers(base_rows(run)).astype("<i8")).tobytes())
    return fingerprint_of_column(run, what)


def fingerprint_of_column(run: Run, name: str) -> str:
    return of_value(texts(rows(run), name).tolist())
