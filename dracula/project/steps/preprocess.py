"""DRAC_PREPROCESS: raw spectra to prep_data/.

Prepared parts wait on disk, so memory does not grow with their number, and a killed job goes on.
"""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from dracula import __version__
from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.core.feedback import Feedback
from dracula.core.workers import Workers
from dracula.data.objects import in_groups, told_apart, warnings_of_objects
from dracula.data.redshifts import REFINED, has_two_decimals
from dracula.data.rows import from_records, numbers, object_numbers, stacked, texts, with_ids
from dracula.io.listing import redshift_file_of
from dracula.io.matrices import write_blocks
from dracula.io.model_files import load_model, save_model
from dracula.io.replacing import plain, replacing
from dracula.io.source import Source
from dracula.prepare.batch import MATRICES, Preparation
from dracula.prepare.describing import count_fitted, count_notes, describe
from dracula.prepare.fitted_lines import apart_from_lines
from dracula.prepare.planning import choose_preset, preparation_for, typed_sample_of
from dracula.prepare.recipe import Recipe
from dracula.prepare.rejections import reasons_by_kind, reject_other_kinds, rejected_table, report_rejections
from dracula.presets.choice import Choice
from dracula.presets.registry import PRESETS
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.config.values import READ_KEYS
from dracula.project.fingerprints import of_bytes, of_value
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, RowTable, Step


class Parts:
    """Those of one `job`, in a folder of that name under `root`. Any other job's are cleared away."""

    def __init__(self, root: Path, job: str, parts: list[Source]) -> None:
        for other in set(root.glob("*")) - {root / job}:
            shutil.rmtree(other)
        self._root = root
        self._files = {root / job / f"{number}.npz": part for number, part in enumerate(parts)}

    def prepare(self, preparation: Preparation, workers: Workers, feedback: Feedback) -> None:
        """Make the parts that are not yet there."""
        waiting = [path for path in self._files if not path.exists()]
        if len(waiting) < len(self._files):
            feedback.say(f"Resuming: {len(self._files) - len(waiting)} of {len(self._files)} parts were already done.")
        parts = [self._files[path] for path in waiting]
        with feedback.progress("Preprocessing") as progress:
            batches = workers.map(preparation.of_part, parts, preparation.workers_for(parts))
            for done, (batch, path) in enumerate(zip(batches, waiting, strict=True), 1):
                # As an array, so that reading a block of the matrix does not parse them too.
                records = np.frombuffer(json.dumps(plain([batch.found, batch.rejected])).encode(), np.uint8)
                with replacing(path) as scratch:
                    save_model(scratch, batch.arrays | {"records": records})
                progress(done / len(waiting))

    def blocks(self, name: str) -> Iterator[Any]:
        """Each part's share of one of the MATRICES."""
        for path in self._files:
            yield load_model(path, f"Delete {self._root} and run DRAC_PREPROCESS again.", only=name)[name]

    def kept_blocks(self, name: str, is_kept: Array) -> Iterator[Array]:
        """Likewise, with only the rows that are True in `is_kept`, which has one value for each prepared row."""
        start = 0
        for block in self.blocks(name):
            yield block[is_kept[start : (start := start + len(block))]]

    def tables(self) -> tuple[Table, Table]:
        """What was found of each kept spectrum, and the rejected."""
        found, rejected = [], []
        for block in self.blocks("records"):
            kept, refused = json.loads(block.tobytes())
            found += [from_records(kept)] if kept else []
            rejected += refused
        return stacked(found), rejected_table(rejected)

    def clear(self) -> None:
        shutil.rmtree(self._root)


def listed_spectra(run: Run) -> str:
    """The fingerprint of those of the catalogue's columns that reach a prepared row."""

    return of_value(sources.source(run).reading_cells())


def raw_spectra(run: Run) -> Origins:
    config = run.config
    if config.settings.SPECTRA_DIR and not (folder := config.resolve(config.settings.SPECTRA_DIR)).is_dir():
        raise InputError(f"{config.place('SPECTRA_DIR')}: SPECTRA_DIR is {folder}, which is not a folder; correct it")
    source = sources.source(run)
    if "raw" not in run.lasting:
        files = list(source.paths())
        files += filter(None, map(redshift_file_of, dict.fromkeys(files)))
        run.lasting["raw"] = listed_spectra(run), run.fingerprints.of_many(files)
    return dict(zip(("the list of spectra", "a spectrum file"), run.lasting["raw"], strict=True))


def _kinds_in_catalogue(run: Run, preset: str) -> Origins:
    """Which rows the catalogue labels as another kind of object. No other change of a label prepares them again."""

    is_other = reasons_by_kind(sources.source(run).table, PRESETS[preset]) != ""
    return {"the kinds of object in the catalogue": of_bytes(is_other.tobytes()) if is_other.any() else None}


def _names_in_catalogue(run: Run) -> Origins:
    """The fingerprint of the names, which say which spectra share a fitted redshift."""

    return {"the names in the catalogue": of_value(texts(sources.source(run).table, "name").tolist())}


def _rounded_in_catalogue(run: Run) -> Origins:
    """Which rows have a rounded redshift with no error, and which share those rows' objects."""
    table = sources.source(run).table
    is_rounded = has_two_decimals(numbers(table, "redshift")) & ~(numbers(table, "redshift_error") > 0)
    if not is_rounded.any():
        return {}
    objects = object_numbers(with_ids(table, len(table)))
    shared = [
        np.flatnonzero(is_rounded),
        *(own for own in in_groups(objects) if len(own) > 1 and is_rounded[own].any()),
    ]
    return {"the objects whose redshifts are rounded": of_value([own.tolist() for own in shared])}


def _from_labels_and_names(run: Run, preset: str, details: dict[str, Any]) -> Origins:
    """What else of the catalogue reached the rows, by the `details` of their record."""
    kinds = _kinds_in_catalogue(run, preset) if details.get("rejects_other_kinds") else {}
    rounded = _rounded_in_catalogue(run) if details.get("refines_redshifts") else {}
    return {**kinds, **rounded, **(_names_in_catalogue(run) if details.get("shares_redshifts") else {})}


def _as_recorded(run: Run) -> Origins:
    record = run.record(paths.MATRIX)
    return _from_labels_and_names(run, record["settings"]["PREPROCESS_preset"], record["details"]) if record else {}


def _settings(run: Run) -> dict[str, Any]:

    return inputs.recipe_settings(run) | inputs.own_lines(run) | run.config.picked(*READ_KEYS, "MATRIX_FORMAT")


def _preprocess(run: Run, out: Outputs) -> None:
    """Prepare the spectra part by part. Finished parts stay on disk, so a killed run resumes."""

    config = run.config
    source = sources.source(run)
    with located(config.path):
        choice = choose_preset(config.preprocess, source)
        run.terminal.say(str(choice))
        preparation = preparation_for(config.preprocess, choice.preset, source, config.workers, config.settings.LINES)
    recipe = preparation.layout.recipe
    assert recipe is not None
    out.details.update(rejects_other_kinds=not config.preprocess.keep_other_kinds)
    out.details.update(shares_redshifts=bool(config.preprocess.fit_redshift), refines_redshifts=recipe.deredshift)
    depends = raw_spectra, lambda run: _from_labels_and_names(run, choice.preset, out.details)
    out.record["inputs"] = run.fingerprinted(depends)
    out.record["settings"] = out.record["settings"] | {"PREPROCESS_preset": choice.preset}
    out.record["settings"] |= {
        "PREPROCESS_keep_partial": recipe.keep_partial,
        "PREPROCESS_min_coverage": recipe.min_coverage,
    }
    job = of_value([__version__, out.record["settings"], out.record["inputs"]])
    parts = Parts(config.folder / config.records / ".parts", job, preparation.parts_of(source))
    parts.prepare(preparation, config.workers, run.terminal)
    with config.workers.meanwhile(partial(typed_sample_of, source, choice)) as typed_sample:
        _write(run, out, parts, choice, recipe)
        out.details["typed_sample"] = typed_sample()
    parts.clear()


def _write(run: Run, out: Outputs, parts: Parts, choice: Choice, recipe: Recipe) -> None:
    config = run.config
    source = sources.source(run)
    found, rejected = parts.tables()
    is_kept = np.ones(len(found), bool)
    if len(found) and not config.preprocess.keep_other_kinds:
        is_kept, rejected = reject_other_kinds(source.table, found, rejected, PRESETS[choice.preset])
        found = found[is_kept]
    found, lines = apart_from_lines(found)
    report_rejections(run.terminal, len(found), rejected, paths.REJECTED)
    if n_refined := int((texts(found, "redshift_from") == REFINED).sum()):
        run.terminal.say(f"  {n_refined:,} have a rounded redshift that narrow lines refine; rows.csv marks them.")
    if config.preprocess.fit_redshift:
        run.terminal.say(f"  {count_fitted(found):,} have a fitted redshift; rows.csv marks them, with their errors.")
        run.terminal.say("  Where a spectrum has no phase, it has a fitted one; see phase_from there.")
    for note, count in count_notes(texts(found, "read_notes").tolist()):
        run.terminal.say(f"  {count:,} noted in rows.csv: {note}")
    rows = told_apart(describe(source.table, found))
    for warning in warnings_of_objects(with_ids(rows, len(rows))):
        run.terminal.warn(warning)
    matrices = dict(zip(MATRICES, paths.PREPARED_MATRICES, strict=True))
    size = len(found) * len(recipe.centres)
    for part, name in matrices.items():
        write_blocks(out.matrix_path(name, size), parts.kept_blocks(part, is_kept), len(found))
    out.matrix(paths.WAVELENGTH, recipe.centres)
    out.table(paths.ROWS, rows)
    out.table(paths.FROM_FILES, found)
    out.table(paths.REJECTED, rejected)
    if lines is not None:
        out.table(paths.LINES, lines)
    out.details.update(kept=len(found), rejected=len(rejected), catalog_rows=len(source.table))
    out.details.update(preset_given=bool(config.preprocess.preset), recipe=recipe.chosen_by_preset())
    out.details.update(preset_values=dict(PRESETS[choice.preset].recipe), reducer=PRESETS[choice.preset].reducer)


def _catalogue(run: Run) -> Origins:
    return {"CATALOG": run.config.file("CATALOG"), "CATALOG_COLUMNS": repr(run.config.settings.CATALOG_COLUMNS)}


def _rows(run: Run) -> Table:

    return told_apart(describe(sources.source(run).table, contents.table(run, paths.FROM_FILES, "catalog_row")))


def _has_work(run: Run) -> bool:
    if run.config.settings.ORG_DATA:
        run.terminal.say("ORG_DATA is a ready matrix, so there is nothing to preprocess. Run DRAC_REDUCTION.")
    return not run.config.settings.ORG_DATA


PREPROCESS = Step(
    "preprocess",
    commands.PREPROCESS,
    _preprocess,
    inputs=(raw_spectra, _as_recorded),
    settings=_settings,
    outputs=(*paths.PREPARED_MATRICES, paths.WAVELENGTH, paths.ROWS, paths.FROM_FILES, paths.REJECTED, paths.LINES),
    row_table=RowTable(paths.ROWS, (_catalogue,), _rows),
    in_all=lambda run: run.config.reads_spectra,
    possible=_has_work,
    scope="prepared",
)
