"""The spectra that a catalogue's rows stand for, each with its row's redshift, frame and dust."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dracula.core.errors import InputError, LeftOut
from dracula.core.on_demand import Numbered
from dracula.data.rows import SURVEY_IDS
from dracula.data.spectrum import ReadOptions, Spectrum
from dracula.io.reading import read_each

READING_COLUMNS = (
    *("file", "spectrum", "spectrum_type", "redshift", "rest_frame", "ebv", "medium"),
    *("wavelength_unit", "flux_unit", "archive_wavelength_unit", "archive_flux_unit"),
)
"""The only columns of a catalogue that a prepared row depends on, but for the error of a rounded redshift."""
Entry = tuple[str | Spectrum | InputError, dict[str, str]]
"""A file's path, or what was read from memory; and its `catalog_row`, from 1, with its cells in the reading columns."""
Record = dict[str, Any]
Read = tuple[Record, Spectrum | InputError]
"""Which spectrum of the source it is (its `file`, `catalog_row` and any `spectrum`); and it, or why there is none."""
_OPEN_FILES = 8
"""How many files stay open for later rows, each of which may choose another of their spectra."""
_UNIT_COLUMNS = ("wavelength_unit", "flux_unit", "archive_wavelength_unit", "archive_flux_unit")
FROM_HEADER = (
    "name",
    "redshift",
    "rest_frame",
    "phase",
    "label",
    "subclass",
    "snr",
    "ra",
    "dec",
    "mjd",
    "t_max",
    *SURVEY_IDS,
)
_NOT_THE_OBJECT = {"host", "sky", "arc", "arcs"}
"""What WISeREP calls the other spectra that it files under an object."""


def read_entries(entries: Iterable[Entry], options: ReadOptions, within: slice = slice(None)) -> Iterator[Read]:
    """Read them in order. Of a file that holds several spectra, only those `within` a range are read."""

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
        for number in range(len(spectra))[within]:
            one = spectra[number]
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
    meta |= {"redshift_error": error} if (error := float(row.get("redshift_error") or 0)) > 0 else {}
    meta |= {"medium": row["medium"]} if row.get("medium") else {}
    meta |= {"rest_frame": row["rest_frame"] == "1"} if row.get("rest_frame") else {}
    return spectrum.with_meta(meta)


def header_facts(identity: Record, meta: Record) -> Record:
    """What a spectrum's file says of it, as a row of the table."""
    # A survey's or an archive's name is sure. One that an observer typed in may be anything.
    origin = {"name_from": "header"} if meta.get("name", "") == meta.get("header_name") else {}
    return identity | {key: meta[key] for key in FROM_HEADER if key in meta} | origin


def spectrum_key(identity: Mapping[str, Any]) -> str:
    """What tells a spectrum from the others of its source."""
    return f"{identity['catalog_row']}[{identity.get('spectrum', '')}]"
