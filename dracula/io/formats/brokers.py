"""What SkyPortal and the TOM Toolkit export: the JSON of their interfaces, and the second's table of pixels."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import dropwhile
from typing import Any

import numpy as np

from dracula.core import text
from dracula.core.errors import InputError
from dracula.data.dates import to_mjd
from dracula.data.objects import HOST_SUFFIX
from dracula.io.formats.headings import understand
from dracula.io.interpret import Columns
from dracula.io.standard_tables import standard_format

_WRAPPERS = ("data", "spectra", "results", "reduceddatum_set")
"""The keys under which a reply holds its spectra."""
_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
_SKYPORTAL_UNITS = {"AB": "ABmag", "erg/s/cm/cm/AA": "erg / (s cm2 Angstrom)"}
_DEEPEST = 5
_OF_ONE_SPECTRUM = ("timestamp", "target", "instrument", "data_product")
"""The columns of the TOM Toolkit's table in which the pixels of one spectrum agree."""
_MAY_BE_A_TABLE = re.compile(rb"(?im)^(?!\W*#)(?=.*timestamp)(?=.*wavelength)(?=.*flux)(?=.*[,;\t])")


def read_broker_spectra(content: Any) -> list[Columns | InputError]:
    """Every spectrum in parsed JSON; none if it is of neither. Photometry among them is passed over."""
    return [_spectrum(entry) for entry in _entries(content, _DEEPEST)]


def read_tom_table(data: bytes) -> list[Columns | InputError]:
    """Its download has a line for each pixel, which repeats the spectrum's time and target. Nothing, for other text."""
    # Every text spectrum comes this way, and a plain word is found far sooner than the pattern.
    if b"timestamp" not in (start := data[:5000]).lower() or not _MAY_BE_A_TABLE.search(start):
        return []
    lines = list(dropwhile(lambda line: not _MAY_BE_A_TABLE.search(line.encode()), text.decode(data)))
    separator = max(",;\t", key=lines[0].count)
    heading, *rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    names = ["_".join(name.lower().split()) for name in heading]
    # Its own name for the error, or any other.
    errors = [name for name in names if understand(name).role == "sigma"]
    names = ["flux_error" if [name] == errors else name for name in names]
    if not {"timestamp", "wavelength", "flux"} <= set(names) or standard_format(data):
        return []
    spectra: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for pixel in (dict(zip(names, map(str.strip, row), strict=False)) for row in rows if any(row)):
        spectra.setdefault(tuple(pixel.get(name, "").lower() for name in _OF_ONE_SPECTRUM), []).append(pixel)
    return [_spectrum(_of_pixels(pixels, decimal_comma=separator != ",")) for pixels in spectra.values()]


def _of_pixels(pixels: list[dict[str, str]], *, decimal_comma: bool) -> dict[str, Any]:
    entry: dict[str, Any] = dict(pixels[0])
    for column in entry.keys() & {"wavelength", "flux", "flux_error"}:
        try:
            values = text.to_numbers([one.get(column, "") for one in pixels], decimal_comma=decimal_comma)
        except text.BadCell as error:
            raise InputError(f"column {column}, pixel {error.index + 1}: {error}") from None
        entry[column] = values.tolist()
    return entry


def _entries(content: Any, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(content, list) and depth:
        for one in content:
            yield from _entries(one, depth - 1)
    elif isinstance(content, dict) and depth:
        entry = content | _arrays_in(content.get("value"))
        if isinstance(entry.get("fluxes", entry.get("flux")), list):
            yield entry
        else:
            yield from _entries([content[key] for key in _WRAPPERS if key in content], depth)


def _arrays_in(value: Any) -> dict[str, Any]:
    """The TOM Toolkit holds a reduced datum under its `value`: as arrays, or as a numbered entry for each pixel."""
    if not isinstance(value, dict):
        return {}
    pixels = list(value.values())
    if pixels and all(isinstance(pixel, dict) and "wavelength" in pixel for pixel in pixels):
        arrays = {key: [pixel.get(key) for pixel in pixels] for key in pixels[0]}
        return arrays | {key: unit for key, unit in pixels[0].items() if "unit" in key}
    return value


def _mjd(stamp: Any) -> float | None:
    """Of an ISO time, which is in UTC unless it says otherwise."""
    with suppress(TypeError, ValueError):
        time = datetime.fromisoformat(stamp)
        return (time.replace(tzinfo=time.tzinfo or UTC) - _MJD_ZERO).total_seconds() / 86400
    with suppress(InputError):  # As a spreadsheet rewrote it.
        return to_mjd(str(stamp or ""))
    return None


def _spectrum(entry: dict[str, Any]) -> Columns | InputError:
    is_skyportals = "fluxes" in entry
    keys = (
        ("wavelengths", "fluxes", "errors")
        if is_skyportals
        else ("wavelength", "flux", "flux_error" if entry.get("flux_error") else "error")
    )
    try:
        wavelength, flux = np.array(entry[keys[0]], float), np.array(entry[keys[1]], float)
        error = np.array(entry[keys[2]], float) if entry.get(keys[2]) else None
    except (KeyError, TypeError, ValueError) as problem:
        return InputError(f"a spectrum needs lists of numbers under {keys[0]} and {keys[1]} ({problem})")
    if wavelength.ndim != 1:
        return InputError(f"a spectrum needs one list of numbers under {keys[0]}")
    if is_skyportals:
        meta: dict[str, Any] = {
            "format": "SkyPortal",
            "name": str(entry.get("obj_id") or ""),
            "mjd": _mjd(entry.get("observed_at")),
        }
        if str(entry.get("type")).startswith("host") and meta["name"]:
            meta["name"] += HOST_SUFFIX  # It is filed under the transient, and must not count as one of its epochs.
        units: tuple[str, ...] = "Angstrom", _SKYPORTAL_UNITS.get(unit := str(entry.get("units") or ""), unit)
    else:
        name = entry.get("target_name") or (entry.get("target") and f"target {entry['target']}")
        meta = {"format": "TOM Toolkit", "name": str(name or ""), "mjd": _mjd(entry.get("timestamp"))}
        units = tuple(str(entry.get(f"{key}_units") or entry.get(f"{key}_unit") or "") for key in keys[:2])
    return Columns(wavelength, flux, error, None if error is None else "sigma", None, units[0], units[1], meta)
