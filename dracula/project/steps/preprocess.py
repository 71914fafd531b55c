"""DRAC_PREPROCESS: raw spectra to prep_data/."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dracula.core.errors import InputError, located
from dracula.project import inputs, paths, sources
from dracula.project.step import Command, Listing, Sources, Step

if TYPE_CHECKING:
    from astropy.table import Table

    from dracula.project.outputs import Outputs
    from dracula.project.run import Run


def listed_spectra(run: Run) -> str:
    """The fingerprint of those of the catalogue's columns that reach a prepared row."""
    from dracula.project.fingerprints import of_value

    return of_value(sources.listing(run).reading_cells())


def raw_spectra(run: Run) -> Sources:
    config = run.config
    if config.settings.SPECTRA_DIR and not (folder := config.resolve(config.settings.SPECTRA_DIR)).is_dir():
        raise InputError(f"{config.place('SPECTRA_DIR')}: SPECTRA_DIR is {folder}, which is not a folder; correct it")
    listing = sources.listing(run)
    if "raw" not in run.lasting:
        run.lasting["raw"] = listed_spectra(run), run.fingerprints.of_many(list(listing.paths()))
    return dict(zip(("the list of spectra", "a spectrum file"), run.lasting["raw"], strict=True))


def _kinds_in_catalogue(run: Run, preset: str) -> Sources:
    """Which rows the catalogue labels as another kind of object. No other change of a label prepares them again."""
    from dracula.prepare.other_kinds import reasons_by_kind
    from dracula.presets.registry import PRESETS
    from dracula.project.fingerprints import of_bytes

    is_other = reasons_by_kind(sources.listing(run).table, PRESETS[preset]) != ""
    return {"the kinds of object in the catalogue": of_bytes(is_other.tobytes()) if is_other.any() else None}


def _names_in_catalogue(run: Run) -> Sources:
    """They say which spectra share a fitted redshift."""
    from dracula.data.rows import texts
    from dracula.project.fingerprints import of_value

    return {"the names in the catalogue": of_value(texts(sources.listing(run).table, "name").tolist())}


def _from_labels_and_names(run: Run, preset: str, details: dict[str, Any]) -> Sources:
    """What else of the catalogue reached the rows, by the `details` of their record."""
    kinds = _kinds_in_catalogue(run, preset) if details.get("rejects_other_kinds") else {}
    return {**kinds, **(_names_in_catalogue(run) if details.get("shares_redshifts") else {})}


def _as_recorded(run: Run) -> Sources:
    record = run.record(paths.MATRIX)
    return _from_labels_and_names(run, record["settings"]["PREPROCESS_preset"], record["details"]) if record else {}


def _settings(run: Run) -> dict[str, Any]:
    from dracula.project.config.values import READ_KEYS

    return inputs.recipe_settings(run) | run.config.picked(*READ_KEYS, "MATRIX_FORMAT")


def _preprocess(run: Run, out: Outputs) -> None:
    """Prepare the spectra part by part. Finished parts stay on disk, so a killed run resumes."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from dracula import __version__
    from dracula.data.rows import texts
    from dracula.io.matrices import write_blocks
    from dracula.prepare.describing import count_fitted, count_notes, describe, report_rejections
    from dracula.prepare.layout import Layout
    from dracula.prepare.other_kinds import reject_other_kinds
    from dracula.prepare.resumable import Parts
    from dracula.prepare.sources import choose_preset, review_for
    from dracula.presets.registry import PRESETS
    from dracula.project.fingerprints import of_value

    config, listing, options = run.config, sources.listing(run), run.config.read_options
    with located(config.path):
        choice = choose_preset(config.preprocess, listing, options)
        recipe = config.preprocess.with_preset(choice.preset).new_recipe()
        review = review_for(Layout.of_recipe(recipe, choice.preset), config.preprocess.fit_redshift, with_phases=True)
    run.terminal.say(str(choice))
    review = review and review.for_listing(listing, options, config.workers)
    out.details.update(rejects_other_kinds=not config.preprocess.keep_other_kinds, shares_redshifts=bool(review))
    depends = raw_spectra, lambda run: _from_labels_and_names(run, choice.preset, out.details)
    out.record["inputs"] = run.fingerprinted(depends)
    out.record["settings"] = out.record["settings"] | {"PREPROCESS_preset": choice.preset}
    job = of_value([__version__, out.record["settings"], out.record["inputs"]])
    parts = Parts(config.folder / config.records / ".parts", job, listing)
    parts.prepare(recipe, options, config.workers, run.terminal, review)
    found, rejected = parts.tables()
    is_kept = np.ones(len(found), bool)
    if len(found) and not config.preprocess.keep_other_kinds:
        is_kept, rejected = reject_other_kinds(listing.table, found, rejected, PRESETS[choice.preset])
        found = found[is_kept]
    report_rejections(run.terminal, len(found), rejected, paths.REJECTED)
    if review:
        run.terminal.say(f"  {count_fitted(found):,} have a fitted redshift; rows.csv marks them, with their errors.")
        run.terminal.say("  Where a spectrum has no phase, it has the typer's; see phase_from there.")
    for note, count in count_notes(texts(found, "read_notes").tolist()):
        run.terminal.say(f"  {count:,} noted in rows.csv: {note}")
    matrices, size = (
        {"matrix": paths.MATRIX, "errors": paths.ERRORS, "flux": paths.FLUX, "binned": paths.BINNED},
        len(found) * len(recipe.centres),
    )
    with ThreadPoolExecutor(len(matrices)) as pool:
        writes = [
            pool.submit(write_blocks, out.matrix_path(name, size), parts.kept_blocks(part, is_kept), len(found))
            for part, name in matrices.items()
        ]
        out.matrix(paths.WAVELENGTH, recipe.centres)
        out.table(paths.ROWS, describe(listing.table, found))
        out.table(paths.FROM_FILES, found)
        out.table(paths.REJECTED, rejected)
        for write in writes:
            write.result()
    out.details.update(kept=len(found), rejected=len(rejected), catalog_rows=len(listing.table))
    out.details.update(preset_given=bool(config.preprocess.preset), recipe=recipe.chosen_by_preset())
    parts.clear()


def _catalogue(run: Run) -> Sources:
    return {"CATALOG": run.config.file("CATALOG"), "CATALOG_COLUMNS": repr(run.config.settings.CATALOG_COLUMNS)}


def _rows(run: Run) -> Table:
    from dracula.prepare.describing import describe
    from dracula.project import contents

    return describe(sources.listing(run).table, contents.table(run, paths.FROM_FILES, "catalog_row"))


def _has_work(run: Run) -> bool:
    if run.config.settings.ORG_DATA:
        run.terminal.say("ORG_DATA is a ready matrix, so there is nothing to preprocess. Run DRAC_REDUCTION.")
    return not run.config.settings.ORG_DATA


PREPROCESS = Step(
    "preprocess",
    Command("DRAC_PREPROCESS", "Turn raw spectra into a matrix, in prep_data/."),
    _preprocess,
    inputs=(raw_spectra, _as_recorded),
    settings=_settings,
    outputs=(
        paths.MATRIX,
        paths.ERRORS,
        paths.FLUX,
        paths.BINNED,
        paths.WAVELENGTH,
        paths.ROWS,
        paths.FROM_FILES,
        paths.REJECTED,
    ),
    listing=Listing(paths.ROWS, (_catalogue,), _rows),
    in_all=lambda run: run.config.reads_spectra,
    possible=_has_work,
    scope="prepared",
)
