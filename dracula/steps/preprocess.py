"""DRAC_PREPROCESS: raw spectra to prep_data/."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dracula import __version__
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.table import Table
from dracula.spectra.batch import Batch, prepare_files
from dracula.steps import stages
from dracula.steps.listing import Listing, read_options
from dracula.steps.run import Run
from dracula.steps.terminal import Terminal
from dracula.steps.workers import run_tasks
from dracula.workspace import paths
from dracula.workspace.atomic import replacing
from dracula.workspace.fingerprints import of_value
from dracula.workspace.matrices import write_blocks, write_matrix
from dracula.workspace.models import load_model, save_model
from dracula.workspace.provenance import Publication, Stage
from dracula.workspace.tables import write_table, write_table_parts

_LAST_COLUMNS = ("errors_from", "bridged_angstrom", "read_notes", "catalog_row")
_MOST_NOTES = 20


def main(run: Run) -> None:
    """Prepare the spectra part by part. Finished parts stay on disk, so a killed run resumes."""
    if run.config.settings.ORG_DATA:
        run.terminal.say("ORG_DATA is a ready matrix, so there is nothing to preprocess. Run DRAC_REDUCTION.")
        return
    stage, found = stages.preprocessing(run), stages.listing(run)
    listing = Listing(found.table.adding(catalog_row=np.arange(1, len(found.table) + 1)), found.folder)
    recipe = run.config.group("PREPROCESS").recipe()
    work = partial(prepare_files, recipe=recipe, options=read_options(run.config))
    folder = _parts_folder(run, stage)
    parts = {folder / f"{rows.start}.npz": rows for rows in listing.parts()}
    waiting = [path for path in parts if not path.exists()]
    if len(waiting) < len(parts):
        run.terminal.say(f"Resuming: {len(parts) - len(waiting)} of {len(parts)} parts were already done.")

    with run.prepared.publish(stage) as out:
        with run.terminal.progress("Preprocessing") as progress:
            batches = run_tasks(run, work, (listing.entries(parts[path]) for path in waiting), len(waiting))
            for done, (batch, path) in enumerate(zip(batches, waiting, strict=True), 1):
                with replacing(path) as scratch:
                    save_model(scratch, _as_part(batch))
                progress(done / len(waiting))
        _assemble(run, out, list(parts), recipe.centres)
        out.details["recipe"] = {"narrow_lines": recipe.narrow_lines, "mask_spikes": recipe.mask_spikes}
    shutil.rmtree(folder.parent)
    run.terminal.say("Wrote prep_data/.")


def _parts_folder(run: Run, stage: Stage) -> Path:
    """Where this job's finished parts are kept; those of any other job are cleared away."""
    folder = (
        run.prepared.root / "info" / ".parts" / of_value([__version__, stage.settings, run.prepared.inputs_now(stage)])
    )
    for other in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(other)
    return folder


def _as_part(batch: Batch) -> dict[str, Any]:
    """A batch as it waits on disk, with what the summary needs set apart from the bulk."""
    summary = {
        "kept": len(batch.rows),
        "columns": list(dict.fromkeys(name for row in batch.rows for name in row)),
        "notes": [
            note.partition(" (at ")[0]
            for row in batch.rows
            for note in row["read_notes"].split("; ")
            if note[:1].isalpha()
        ],
        "rejected": batch.rejected,
    }
    rows = np.frombuffer(json.dumps(batch.rows).encode(), np.uint8)
    return {"matrix": batch.matrix, "errors": batch.errors, "flux": batch.flux, "rows": rows, "summary": summary}


def _read_parts(files: list[Path], name: str) -> Iterator[Any]:
    for file in files:
        yield load_model(file, (), f"Delete {file.parent} and run DRAC_PREPROCESS again.", only=name)[name]


def _assemble(run: Run, out: Publication, files: list[Path], centres: Array) -> None:
    summaries = list(_read_parts(files, "summary"))
    n_kept = sum(part["kept"] for part in summaries)
    columns = dict.fromkeys(name for part in summaries for name in part["columns"])
    notes = Counter(note for part in summaries for note in part["notes"])
    rejected = [row for part in summaries for row in part["rejected"]]
    report_rejections(run.terminal, n_kept, rejected, paths.REJECTED)
    for note, count in notes.most_common(_MOST_NOTES):
        run.terminal.say(f"  {count:,} noted in rows.csv: {note}")
    if len(notes) > _MOST_NOTES:
        run.terminal.say(f"  ...and {len(notes) - _MOST_NOTES:,} rarer notes")

    suffix = run.matrix_suffix(n_kept * len(centres))
    matrices = {"matrix": paths.MATRIX, "errors": paths.ERRORS, "flux": paths.FLUX}
    with ThreadPoolExecutor(len(matrices)) as pool:
        writes = [
            pool.submit(write_blocks, out.path(name + suffix), _read_parts(files, part), n_kept)
            for part, name in matrices.items()
        ]
        names = ["file", *(name for name in columns if name not in ("file", *_LAST_COLUMNS)), *_LAST_COLUMNS]
        tables = (Table.from_rows(json.loads(rows.tobytes())) for rows in _read_parts(files, "rows"))
        write_table_parts(out.path(paths.ROWS), names, tables)
        write_table(out.path(paths.REJECTED), Table.from_rows(rejected, ("file", "reason")))
        write_matrix(out.path(paths.WAVELENGTH), centres)
        for write in writes:
            write.result()
    out.details.update(kept=n_kept, rejected=len(rejected))


def count_reasons(reasons: list[str]) -> list[tuple[str, int]]:
    """Each kind of reason and how often it occurs, the most common first."""
    return Counter(re.split(r"[:;]| \(", reason)[0] for reason in reasons).most_common()


def report_rejections(terminal: Terminal, n_kept: int, rejected: list[dict[str, str]], listed_in: str) -> None:
    """Count the spectra on screen. If none was kept, stop with the first few reasons."""
    if not n_kept:
        first = "".join(f"\n  {row['file']}: {row['reason']}" for row in rejected[:10])
        more = f"\n  ...and {len(rejected) - 10:,} more" if len(rejected) > 10 else ""
        raise InputError(f"none of the {len(rejected):,} spectra can be used:{first}{more}")
    terminal.say(
        f"Kept {n_kept:,} spectra and rejected {len(rejected):,}" + (f" (see {listed_in}):" if rejected else ".")
    )
    for reason, count in count_reasons([row["reason"] for row in rejected]):
        terminal.say(f"  {count:,} rejected: {reason}")
