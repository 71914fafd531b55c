"""Many files to a block of rows, with every spectrum either kept or rejected with its reason."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.dates import rest_frame_phase
from dracula.core.errors import InputError, located
from dracula.core.table import cell_text
from dracula.spectra.prepare import Prepared, prepare
from dracula.spectra.reading import read_each, read_spectrum
from dracula.spectra.recipe import PreprocessParameters, Recipe
from dracula.spectra.spectrum import ReadOptions, Spectrum

Entry = tuple[str, dict[str, str]]
"""A file's path and its catalogue row."""
Read = tuple[dict[str, str], Spectrum | InputError]
"""A catalogue row, and its spectrum or why there is none."""

_READ_AHEAD = 32
_NUMBERS = ("redshift", "ebv", "mjd", "t_max", "phase", "snr")
_FROM_HEADER = ("name", "redshift", "rest_frame", "phase", "label", "subclass", "snr", "ra", "dec")
_NOT_THE_OBJECT = {"host", "sky", "arc", "arcs"}
"""What WISeREP calls the other spectra that it files under an object."""


class LeftOut(InputError):
    """A file can be read, but its catalogue row keeps it out."""


@dataclass
class Batch:
    """Prepared rows (float32), what is known of each, and the spectra that gave none."""

    matrix: Array
    errors: Array | None
    flux: Array | None
    rows: list[dict[str, str]]
    rejected: list[dict[str, str]]


def prepare_files(entries: Sequence[Entry], recipe: Recipe, options: ReadOptions) -> Batch:
    """Read and prepare every spectrum in the files."""
    kept: list[Prepared] = []
    rows, rejected = [], []
    for known, spectrum in _read_ahead(entries, options):
        try:
            if isinstance(spectrum, InputError):
                raise spectrum if isinstance(spectrum, LeftOut) else InputError(f"unreadable: {spectrum}")
            kept.append(prepare(spectrum, recipe))
            rows.append(_describe(known, spectrum, kept[-1]))
        except InputError as error:
            identity = {key: known[key] for key in ("spectrum", "catalog_row") if known.get(key)}
            rejected.append({"file": known["file"], "reason": str(error), **identity})
    return Batch(
        np.array([one.row for one in kept], np.float32).reshape(-1, recipe.n_columns),
        np.array([one.error for one in kept], np.float32).reshape(-1, recipe.n_columns),
        np.array([one.flux for one in kept], np.float32).reshape(-1, len(recipe.centres)),
        rows,
        rejected,
    )


def _read_ahead(entries: Sequence[Entry], options: ReadOptions) -> Iterator[Read]:
    """Reading a few spectra and then preparing them is faster than alternating: each half stays in the CPU's cache."""
    waiting: list[Read] = []
    for path, row in entries:
        waiting += read_entry(path, row, options)
        if len(waiting) >= _READ_AHEAD:
            yield from waiting
            waiting = []
    yield from waiting


def read_entry(path: str, row: dict[str, str], options: ReadOptions) -> list[Read]:
    """The spectra that a catalogue row stands for, with the row's values laid over their headers'."""
    if stated := {key: row[key] for key in ("wavelength_unit", "flux_unit") if row.get(key)}:
        options = replace(options, **stated)  # type: ignore[arg-type]
    if (archive_units := (row.get("archive_wavelength_unit", ""), row.get("archive_flux_unit", ""))) != ("", ""):
        options = replace(options, archive_units=archive_units)
    try:
        if not row["file"]:
            raise InputError("the catalogue row names no file")
        if (kind := row.get("spectrum_type", "").lower()) in _NOT_THE_OBJECT:
            raise LeftOut(
                f"not the object's spectrum: the catalogue calls it {kind}; "
                "to keep such spectra, set CATALOG_COLUMNS = {'spectrum_type': None}"
            )
        spectra = read_each(Path(path), options)
        if chosen := row.get("spectrum"):
            if not chosen.isdigit() or int(chosen) >= len(spectra):
                raise InputError(f"there is no spectrum {chosen}; the file holds {len(spectra)}, counted from 0")
            spectra = [spectra[int(chosen)]]
    except InputError as error:
        return [(row, error)]
    spectra = [_with_row(one, row) if isinstance(one, Spectrum) else one for one in spectra]
    return [(row | {"spectrum": str(i)} if len(spectra) > 1 else row, one) for i, one in enumerate(spectra)]


def _with_row(spectrum: Spectrum, row: dict[str, str]) -> Spectrum | InputError:
    meta = spectrum.meta
    if "frame_from" in meta and row.get("rest_frame") == str(int(not meta["rest_frame"])):
        frame = "rest" if meta["rest_frame"] else "observed"
        return LeftOut(
            f"two frames: {meta['frame_from']} is in the {frame} frame, but rest_frame is given as "
            f"{row['rest_frame']}; leave rest_frame blank"
        )
    _overlay(meta, row)
    return spectrum


def _overlay(meta: dict[str, Any], row: dict[str, str]) -> None:
    if row.get("rest_frame") == "0" and meta.get("rest_frame"):
        meta["notes"].append("the file says that it is in the rest frame, but the catalogue's 0 was followed")
    if row.get("t_max"):
        meta.pop("phase", None)
    meta.update({key: float(row[key]) for key in _NUMBERS if row.get(key)})
    meta.update({key: row[key] for key in ("name", "label", "medium") if row.get(key)})
    if row.get("rest_frame"):
        meta["rest_frame"] = row["rest_frame"] == "1"
    if "phase" not in meta and {"mjd", "t_max", "redshift"} <= meta.keys():
        meta["phase"] = round(rest_frame_phase(meta["mjd"], meta["t_max"], meta["redshift"]), 4)


def _describe(row: dict[str, str], spectrum: Spectrum, prepared: Prepared) -> dict[str, str]:
    meta = {"snr": round(prepared.snr, 2) if math.isfinite(prepared.snr) else None} | spectrum.meta
    return row | {
        **{key: cell_text(meta[key]) for key in _FROM_HEADER if key in meta and not row.get(key)},
        "errors_from": "scatter" if spectrum.error is None else "file",
        "bridged_angstrom": f"{prepared.bridged:.0f}",
        "read_notes": "; ".join([*spectrum.meta["notes"], *prepared.notes]),
    }


def preprocess(
    spectra: Iterable[Spectrum | str | os.PathLike[str] | Any],
    redshifts: Iterable[float | None] | None = None,
    **settings: Any,
) -> tuple[Array, Array, Array]:
    """The matrix, its 1σ errors and the bin centres (Å) for spectra, files or specutils spectra.

    `settings` are the PREPROCESS_ keys without the prefix. A spectrum that cannot be used raises InputError.
    """
    recipe = PreprocessParameters(**settings).recipe()
    sources = list(spectra)
    kept = []
    for index, (source, redshift) in enumerate(
        zip(sources, [None] * len(sources) if redshifts is None else redshifts, strict=True)
    ):
        spectrum = source if isinstance(source, Spectrum) else read_spectrum(source)
        if redshift is not None and not np.ma.is_masked(redshift):
            spectrum = replace(spectrum, meta=spectrum.meta | {"redshift": redshift})
        with located(f"spectrum {index}"):
            kept.append(prepare(spectrum, recipe))
    return np.array([one.row for one in kept]), np.array([one.error for one in kept]), recipe.centres
