"""What is known of each prepared spectrum: the catalogue's word, and where that is blank, its file's."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.dates import rest_frame_phase
from dracula.data.redshifts import FITTED, GIVEN, OF_HOST, error_of_given
from dracula.data.rows import as_text, from_records, has, numbers, table_of, texts, typed, with_columns
from dracula.data.spectrum import Spectrum
from dracula.io.entries import header_facts
from dracula.io.source import Source

FINDINGS = (
    *("errors_from", "bridged_angstrom", "read_notes"),
    *("typed_as", "fitted_redshift", "fitted_phase", "fitted_phase_error", "type_check", "catalog_row"),
)
_MOST_NOTES = 20


def describe(catalogue: Table, found: Table, first_row: int = 0) -> Table:
    """The table of rows, from a catalogue that starts at `first_row` and what was `found` in its files."""
    listed = catalogue[numbers(found, "catalog_row").astype(int) - 1 - first_row]
    if "phase" in found.colnames:
        # A header's phase counts from its own date of maximum.
        found = with_columns(found, phase=np.where(np.isnan(numbers(listed, "t_max")), found["phase"], np.nan))
    if "name_from" in found.colnames:
        found = with_columns(found, name_from=np.where(texts(listed, "name") == "", texts(found, "name_from"), ""))
    columns = {"file": listed["file"]} | {name: listed[name] for name in listed.colnames if name not in FINDINGS}
    for name in (name for name in found.colnames if name not in FINDINGS):
        if name not in columns:
            columns[name] = found[name]
        elif (blank := (cells := as_text(columns[name])) == "").any():
            columns[name] = typed(name, np.where(blank, as_text(found[name]), cells))
    rows = _with_settled_redshifts(table_of(columns), found)
    if has(rows, "t_max"):
        rows["phase"] = phases_of(rows)
    if has(found, "fitted_phase"):
        given, fitted = numbers(rows, "phase"), numbers(found, "fitted_phase")
        origin = np.select([np.isfinite(given), np.isfinite(fitted)], ["given", "fitted"], "")
        rows = with_columns(rows, phase=np.where(np.isnan(given), fitted, given), phase_from=origin)
    return with_columns(rows, **{name: found[name] for name in FINDINGS if name in found.colnames})


def phases_of(rows: Table) -> Array:
    """In rest-frame days: as given, or else from the dates of the spectrum and of maximum."""
    from_dates = rest_frame_phase(*(numbers(rows, name) for name in ("mjd", "t_max", "redshift"))).round(4)
    return np.where(np.isnan(given := numbers(rows, "phase")), from_dates, given)


def _with_settled_redshifts(rows: Table, found: Table) -> Table:
    """What preparation settled replaces the catalogue's rounded redshift. Any other has the error of its rounding."""
    sources = texts(found, "redshift_from")
    redshift = np.where(sources == "", numbers(rows, "redshift"), numbers(found, "redshift"))
    stated = np.where(sources == "", numbers(rows, "redshift_error"), numbers(found, "redshift_error"))
    if np.isnan(error := error_of_given(redshift, stated)).all() and not sources.any():
        return rows
    sources = np.where(sources == "", texts(rows, "redshift_from"), sources)
    sources[(sources == "") & np.isfinite(redshift)] = GIVEN
    return with_columns(rows, redshift=redshift, redshift_error=error, redshift_from=sources)


def as_catalogued(source: Source) -> Iterator[tuple[str, Spectrum | InputError]]:
    """Each spectrum's title; and the spectrum, with what the catalogue says of it, or why there is none."""
    for identity, spectrum in source.read():
        if isinstance(spectrum, Spectrum):
            rows = describe(source.table, from_records([header_facts(identity, spectrum.meta)]))
            spectrum.meta |= {key: rows[key].tolist()[0] for key in ("name", "label", "snr", "phase") if has(rows, key)}
        yield identity["file"] + (f", spectrum {identity['spectrum']}" if "spectrum" in identity else ""), spectrum


def count_fitted(rows: Table) -> int:
    """How many of the redshifts were fitted."""
    return int(np.isin(texts(rows, "redshift_from").tolist(), [FITTED, OF_HOST]).sum())


def count_notes(notes: Iterable[str]) -> list[tuple[str, int]]:
    """Each kind of remark in some rows' `read_notes`, and how often it occurs; the rarest count as one."""
    kinds = (note.partition(" (at ")[0] for cell in notes for note in cell.split("; ") if note[:1].isalpha())
    counts = Counter(kinds).most_common()
    rest = sum(count for _, count in counts[_MOST_NOTES:])
    return counts[:_MOST_NOTES] + ([("rarer notes", rest)] if rest else [])
