"""Records of format versions 1 and 2, in today's form, so that nothing in an older folder is fitted again.

They named a whole catalogue and the raw files' dates as inputs. Where those are as they were, today's finer
fingerprints take their place. Raw files that only have new dates are prepared once more, to see that they are the same.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from dracula.core.arrays import take
from dracula.core.errors import InputError
from dracula.data.rows import texts, typed, with_columns
from dracula.io.entries import FROM_HEADER
from dracula.io.model_files import RECORD_VERSION
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.describing import FINDINGS
from dracula.project import contents, inputs, paths, sources
from dracula.project.provenance import Record, Stage
from dracula.project.run import Run

_ROW_ROLES = ("the table of rows", "ORG_DATA", "CATALOG_COLUMNS", "KNOWN_LABELS_DATA", "MASK_DATA")
# What each kind of fit depends on in place of those.
_FITS = {
    "reduction": (),
    "outliers": (inputs.OBJECTS,),
    "clustering": (inputs.MASK, inputs.OBJECTS),
    "som": (inputs.MASK, inputs.OBJECTS),
    "train": (inputs.KNOWN_LABELS, inputs.OBJECTS),
    "reconstruction": (inputs.MASK, inputs.OBJECTS, inputs.SPLIT),
    "comparison": (inputs.rows, inputs.given("MASK_DATA")),
}


def upgrade(run: Run) -> None:
    """Rewrite the records that can be. The others stay stale, as they were."""
    workspace, trusted = run.workspaces["out"], run.trusts_prepared
    old = {name: one for name, one in workspace.records().items() if one.get("format_version", 1) < RECORD_VERSION}
    if not old:
        return
    run.trusts_prepared = True
    for name, record in old.items():
        with suppress(InputError):
            if name == "preprocess" and run.config.reads_spectra and not trusted:
                _preprocessing(run, record)
            elif name.partition("_")[0] in _FITS and not name.endswith("_plot"):
                _fit(run, name, record)
    run.trusts_prepared = trusted
    run.derived.clear()
    workspace.tie_edits()


def _fit(run: Run, name: str, record: Record) -> None:
    config, settings, depends = run.config, record["settings"], _FITS[name.partition("_")[0]]
    if depends:
        table, columns = sources.rows_file(run), None if config.reads_spectra else config.settings.CATALOG_COLUMNS
        files = (
            table,
            None if table else config.file("ORG_DATA"),
            repr(sorted(columns.items())) if table and columns else None,
        )
        masked = inputs.MASK in depends or name == "comparison"
        files += (config.file("KNOWN_LABELS_DATA"), config.file("MASK_DATA") if masked else None)  # type: ignore[assignment]
        now = run.fingerprinted([lambda run: dict(zip(_ROW_ROLES, files, strict=True))])
        if now != {role: value for role, value in record["inputs"].items() if role in _ROW_ROLES}:
            return
        masks = {repr(config.settings.MASK_WHERE), inputs.mask_settings(run)["MASK_WHERE"]}
        if inputs.MASK in depends and (
            settings["MASK_WHERE"] not in masks
            or settings["MASK_ONE_PER_OBJECT"] != config.settings.MASK_ONE_PER_OBJECT
        ):
            return
        dropped = {*_ROW_ROLES, *(["WAVELENGTH_DATA"] if name.startswith("outliers") else [])}
        kept = {role: value for role, value in record["inputs"].items() if role not in dropped}
        record |= {"inputs": kept | run.fingerprinted(depends), "listed": run.fingerprinted([inputs.rows])}
    # An unset preset was recorded as the one default that there was.
    if settings.get("PREPROCESS_preset") == "supernova" and not config.preprocess.preset:
        if not config.has_matrix or record["inputs"].get("the matrix") != run.fingerprints.of(sources.matrix_file(run)):
            return  # Another config made it, and will upgrade it.
        settings["PREPROCESS_preset"] = "supernova" if config.reads_spectra else None
    with run.workspaces["out"].publish(Stage(name, record["command"]), record | {"format_version": RECORD_VERSION}):
        pass


def _preprocessing(run: Run, record: Record) -> None:
    step, source, settings = run.maker(paths.MATRIX), sources.source(run), record["settings"]
    now, catalogue = run.fingerprinted(step.inputs), run.config.file("CATALOG")
    same_columns = settings.pop("CATALOG_COLUMNS", None) == run.config.settings.CATALOG_COLUMNS
    same_catalogue = same_columns and record["inputs"].get("CATALOG") == (catalogue and run.fingerprints.of(catalogue))
    if record["details"].get("differs_from") == now:
        return
    with run.workspaces["out"].publish(Stage(step.name, step.command.name), record):
        pass
    run.derived.clear()
    is_same = same_catalogue and record["inputs"]["a spectrum file"] == _by_size_and_date(source)
    is_same = is_same or _prepares_alike(run, source)
    record["details"] |= {"catalog_rows": len(source.table)} if is_same else {"differs_from": now}
    if is_same:
        assert step.row_table is not None
        listed = run.fingerprinted(step.row_table.inputs) if same_catalogue else None
        record |= {"format_version": RECORD_VERSION, "inputs": now, "listed": listed}
    with run.publishing(Stage(step.name, step.command.name), "prepared", record) as out:
        if is_same and run.is_ours(paths.ROWS):
            rows = contents.table(run, paths.ROWS, "file")
            found = rows[[name for name in rows.colnames if name in {"spectrum", *FROM_HEADER, *FINDINGS}]]
            # What the catalogue says of a spectrum is not its file's word.
            theirs = source.table[np.asarray(rows["catalog_row"]) - 1]
            for name in set(FROM_HEADER) & set(found.colnames) & set(theirs.colnames):
                own = np.where(texts(theirs, name) == "", texts(found, name), "")
                found = with_columns(found, **{name: typed(name, own)})
            out.table(paths.FROM_FILES, found)


def _by_size_and_date(source: Source) -> str:
    digest = hashlib.sha256()
    for path, name in zip(source.paths(), source.table["file"].tolist(), strict=True):
        status = Path(path).stat() if os.path.exists(path) else None  # noqa: PTH110 (it takes any name)
        digest.update(os.fsencode(name) + (b"%d:%d," % (status.st_size, status.st_mtime_ns) if status else b"missing,"))
    return digest.hexdigest()[:32]


def _prepares_alike(run: Run, source: Source) -> bool:
    spectra, done = contents.spectra(run), 0
    if spectra.layout.recipe is None or "catalog_row" not in spectra.rows.colnames:
        return False
    for part in source.parts():
        batch = Preparation(spectra.layout).of_part(part)
        rows, done = slice(done, done + len(batch.found)), done + len(batch.found)
        if [int(one["catalog_row"]) for one in batch.found] != spectra.rows["catalog_row"][rows].tolist():
            return False
        if not np.allclose(batch.arrays["matrix"], take(spectra.matrix, rows), 1e-4, 1e-6, equal_nan=True):
            return False
    return done == len(spectra)
