"""Many spectra to a block of rows, with every one either kept or rejected with its reason."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError, LeftOut
from dracula.core.on_demand import Numbered
from dracula.data.spectrum import ReadOptions, Spectrum
from dracula.io.reading import read_each
from dracula.io.source import Entry
from dracula.prepare.one_spectrum import Incomplete, Prepared, prepare
from dracula.prepare.recipe import Recipe

Record = dict[str, Any]
Read = tuple[Record, Spectrum | InputError]
"""Which spectrum of the listing it is, and the spectrum or why there is none."""
Reviewer = Callable[[list[Read]], list[Read]]
"""It may give spectra a redshift, or turn them away. What it puts in `meta["review"]` joins their rows."""

_READ_AHEAD = 32
_OPEN_FILES = 8
"""How many files stay open for later rows, each of which may choose another of their spectra."""
_UNIT_COLUMNS = ("wavelength_unit", "flux_unit", "archive_wavelength_unit", "archive_flux_unit")
FROM_HEADER = ("name", "redshift", "rest_frame", "phase", "label", "subclass", "snr", "ra", "dec", "mjd", "t_max")
_NOT_THE_OBJECT = {"host", "sky", "arc", "arcs"}
"""What WISeREP calls the other spectra that it files under an object."""


@dataclass
class Batch:
    """Prepared rows, and the spectra that gave none."""

    matrix: Array
    errors: Array
    flux: Array
    binned: Array
    found: list[Record]
    """For each row: its `catalog_row`, what its file says, and what preparing it found."""
    rejected: list[Record]


def prepare_entries(
    entries: Sequence[Entry],
    recipe: Recipe,
    options: ReadOptions,
    *,
    partial: bool = False,
    dtype: Any = np.float32,
    review: Reviewer | None = None,
) -> Batch:
    """Read and prepare every spectrum. With `partial`, one that the recipe finds incomplete keeps what it has."""
    kept: list[Prepared] = []
    found, rejected = [], []
    for identity, read in (one for block in map(review or list, read_in_blocks(entries, options)) for one in block):
        try:
            kept.append(_prepare(spectrum := readable(read), recipe, partial))
            found.append(_findings(identity, spectrum, kept[-1]))
        except InputError as error:
            known = {key: read.meta.get(key) for key in ("label", "redshift")} if isinstance(read, Spectrum) else {}
            rejected.append(rejection(identity, error) | {key: value for key, value in known.items() if value})
    return Batch(
        np.array([one.row for one in kept], dtype).reshape(-1, recipe.n_columns),
        np.array([one.error for one in kept], dtype).reshape(-1, recipe.n_columns),
        np.array([one.flux for one in kept], dtype).reshape(-1, len(recipe.centres)),
        np.array([one.binned for one in kept], dtype).reshape(-1, len(recipe.centres)),
        found,
        rejected,
    )


def readable(read: Spectrum | InputError) -> Spectrum:
    if isinstance(read, InputError):
        raise read if isinstance(read, LeftOut) else InputError(f"unreadable: {read}")
    return read


def rejection(identity: Record, error: InputError) -> Record:
    return {"file": identity["file"], "reason": str(error)} | identity


def _prepare(spectrum: Spectrum, recipe: Recipe, partial: bool) -> Prepared:
    if spectrum.meta.get("is_sky"):
        raise LeftOut("a sky fibre: it holds no target")
    # The recipe as it is comes first, so that a training spectrum gets the row that it had.
    try:
        return prepare(spectrum, recipe)
    except Incomplete:
        if not partial:
            raise
    return prepare(spectrum, replace(recipe, keep_partial=True))


def read_in_blocks(entries: Sequence[Entry], options: ReadOptions) -> Iterator[list[Read]]:
    """Reading a few spectra and then preparing them is faster than alternating: each half stays in the CPU's cache."""
    waiting: list[Read] = []
    for read in read_entries(entries, options):
        waiting.append(read)
        if len(waiting) >= _READ_AHEAD:
            yield waiting
            waiting = []
    yield waiting


def read_entries(entries: Iterable[Entry], options: ReadOptions) -> Iterator[Read]:
    """The spectra that catalogue rows stand for, with each row's redshift, frame and dust in place of their own."""

    @lru_cache(_OPEN_FILES)
    def open_file(path: str, *units: str) -> Numbered[Spectrum | InputError]:
        wavelength_unit, flux_unit, archive_wavelength_unit, archive_flux_unit = units
        stated: dict[str, Any] = {"wavelength_unit": wavelength_unit, "flux_unit": flux_unit}
        if archive_wavelength_unit or archive_flux_unit:
            stated["archive_units"] = (archive_wavelength_unit, archive_flux_unit)
        stated = {key: value for key, value in stated.items() if value}
        return read_each(Path(path), replace(options, **stated) if stated else options)

    for source, row in entries:
        identity = {key: row[key] for key in ("spectrum", "catalog_row") if row.get(key)} | {"file": row["file"]}
        try:
            spectra = _spectra_of_row(source, row, open_file)
        except InputError as error:
            spectra = [error]
        for number, one in enumerate(spectra):
            numbered = {"spectrum": str(number)} | identity if len(spectra) > 1 else identity
            yield numbered, _with_row(one, row) if isinstance(one, Spectrum) else one


def _spectra_of_row(
    source: str | Spectrum | InputError, row: dict[str, str], open_file: Callable[..., Numbered[Spectrum | InputError]]
) -> Numbered[Spectrum | InputError]:
    if (kind := row.get("spectrum_type", "").lower()) in _NOT_THE_OBJECT:
        raise LeftOut(
            f"not the object's spectrum: the catalogue calls it {kind}; "
            "to keep such spectra, set CATALOG_COLUMNS = {'spectrum_type': None}"
        )
    if not isinstance(source, str):
        return [source]
    if not row["file"]:
        raise InputError("the catalogue row names no file")
    spectra = open_file(source, *(row.get(name, "") for name in _UNIT_COLUMNS))
    if not (chosen := row.get("spectrum")):
        return spectra
    if not chosen.isdigit() or int(chosen) >= len(spectra):
        raise InputError(f"there is no spectrum {chosen}; the file holds {len(spectra)}, counted from 0")
    return [spectra[int(chosen)]]


def _with_row(spectrum: Spectrum, row: dict[str, str]) -> Spectrum | InputError:
    if spectrum.meta.get("may_be_magnitudes"):
        return LeftOut(
            "flux or magnitudes: its unnamed values vary little, between 8 and 28; "
            "set SPECTRA_FLUX_UNIT, or the catalogue's flux_unit, to 'flam', 'ABmag' or 'STmag'"
        )
    meta = spectrum.meta | {"notes": list(spectrum.meta.get("notes", ()))}
    if "frame_from" in meta and row.get("rest_frame") == str(int(not meta["rest_frame"])):
        frame = "rest" if meta["rest_frame"] else "observed"
        return LeftOut(
            f"two frames: {meta['frame_from']} is in the {frame} frame, but rest_frame is given as "
            f"{row['rest_frame']}; leave rest_frame blank"
        )
    if row.get("rest_frame") == "0" and meta.get("rest_frame"):
        meta["notes"].append("the file says that it is in the rest frame, but the catalogue's 0 was followed")
    meta |= {key: float(row[key]) for key in ("redshift", "ebv") if row.get(key)}
    meta |= {"medium": row["medium"]} if row.get("medium") else {}
    meta |= {"rest_frame": row["rest_frame"] == "1"} if row.get("rest_frame") else {}
    return replace(spectrum, meta=meta)


def header_facts(identity: Record, spectrum: Spectrum) -> Record:
    """What a spectrum's file says of it, as a row of the table."""
    return identity | {key: spectrum.meta[key] for key in FROM_HEADER if key in spectrum.meta}


def _findings(identity: Record, spectrum: Spectrum, prepared: Prepared) -> Record:
    found = header_facts(identity, spectrum)
    found.setdefault("snr", round(prepared.snr, 2) if math.isfinite(prepared.snr) else None)
    return found | {
        "errors_from": "scatter" if spectrum.error is None else "file",
        "bridged_angstrom": round(prepared.bridged),
        "read_notes": "; ".join([*spectrum.meta["notes"], *prepared.notes]),
        **spectrum.meta.get("review", {}),
    }
