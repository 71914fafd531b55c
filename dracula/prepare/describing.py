"""What is known of each prepared spectrum: the catalogue's word, and where that is blank, its file's."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.data.dates import rest_frame_phase
from dracula.data.rows import as_text, from_records, has, numbers, table_of, texts, typed, with_columns
from dracula.data.spectrum import ReadOptions, Spectrum
from dracula.io.source import Listing
from dracula.prepare.batch import Record, header_facts, read_entries
from dracula.presets import choice

FINDINGS = (
    *("errors_from", "bridged_angstrom", "read_notes"),
    *("typed_as", "fitted_redshift", "fitted_phase", "fitted_phase_error", "type_check", "catalog_row"),
)
_SAMPLED_FILES, _SAMPLED_SPECTRA = 60, 500
_LISTED = 10
_MOST_NOTES = 20


def describe(catalogue: Table, found: Table) -> Table:
    """The table of rows, from the catalogue and what was `found` in the files (see `Batch`)."""
    listed = catalogue[numbers(found, "catalog_row").astype(int) - 1]
    if "phase" in found.colnames:
        # A header's phase counts from its own date of maximum.
        found = with_columns(found, phase=np.where(np.isnan(numbers(listed, "t_max")), found["phase"], np.nan))
    columns = {"file": listed["file"]} | {name: listed[name] for name in listed.colnames if name not in FINDINGS}
    for name in (name for name in found.colnames if name not in FINDINGS):
        if name not in columns:
            columns[name] = found[name]
        elif (blank := (cells := as_text(columns[name])) == "").any():
            columns[name] = typed(name, np.where(blank, as_text(found[name]), cells))
    rows = table_of(columns)
    if has(rows, "t_max"):
        from_dates = rest_frame_phase(*(numbers(rows, name) for name in ("mjd", "t_max", "redshift"))).round(4)
        rows["phase"] = np.where(np.isnan(phase := numbers(rows, "phase")), from_dates, phase)
    if has(found, "fitted_phase"):
        given, fitted = numbers(rows, "phase"), numbers(found, "fitted_phase")
        origin = np.select([np.isfinite(given), np.isfinite(fitted)], ["given", "fitted"], "")
        rows = with_columns(rows, phase=np.where(np.isnan(given), fitted, given), phase_from=origin)
    return with_columns(rows, **{name: found[name] for name in FINDINGS if name in found.colnames})


def as_catalogued(listing: Listing, options: ReadOptions) -> Iterator[tuple[str, Spectrum | InputError]]:
    """Each spectrum's title; and the spectrum, with what the catalogue says of it, or why there is none."""
    for identity, spectrum in read_entries(listing.entries(slice(None)), options):
        if isinstance(spectrum, Spectrum):
            rows = describe(listing.table, from_records([header_facts(identity, spectrum)]))
            spectrum.meta |= {key: rows[key].tolist()[0] for key in ("name", "label", "snr", "phase") if has(rows, key)}
        yield identity["file"] + (f", spectrum {identity['spectrum']}" if "spectrum" in identity else ""), spectrum


def preset_for(given: str | None, listing: Listing, options: ReadOptions) -> choice.Choice:
    """The preset that is `given`; or the one that the catalogue points to, or else a sample of the files."""
    if given:
        return choice.Choice(given, "as set")
    if chosen := choice.from_rows(listing.table):
        return chosen
    read: list[tuple[Record, Spectrum]] = []
    failures = []
    entries = (listing.entries(slice(row, row + 1))[0] for row in sample_rows(len(listing.table), _SAMPLED_FILES))
    for identity, spectrum in read_entries(entries, options):
        if isinstance(spectrum, InputError):
            failures.append(identity | {"reason": f"unreadable: {spectrum}"})
        else:
            read.append((identity, spectrum))
        if len(read) > _SAMPLED_SPECTRA:
            break
    if not read:
        raise nothing_usable(from_records(failures))
    rows = describe(listing.table, from_records([header_facts(*one) for one in read]))
    return choice.from_rows(rows) or choice.from_spectra(rows, [spectrum for _, spectrum in read])


def rejected_table(rejected: Sequence[Record]) -> Table:
    """The spectra that gave no row, each with its `file` and `reason`."""
    return from_records(rejected, ("file", "reason"))


def rejection_table(rows: Table, reasons: Array, also: Sequence[str] = ()) -> Table:
    """The rows that have a reason to be left out, with their ids and `also` some other columns."""
    lost = rows[reasons != ""][[name for name in ("file", "row", "spectrum", *also) if name in rows.colnames]]
    return with_columns(lost, reason=reasons[reasons != ""])


def rejection_lines(rejected: Table) -> list[str]:
    """Each rejected spectrum and its reason."""
    places = texts(rejected, "file")
    if "row" in rejected.colnames:
        places = np.strings.strip(
            np.where(texts(rejected, "row") == "", places, places + " row " + texts(rejected, "row"))
        )
    return [f"{place}: {reason}" for place, reason in zip(places, rejected["reason"], strict=True)]


def first_rejections(rejected: Table) -> str:
    """The first few files and their reasons, a line each."""
    lines = "".join(f"\n  {line}" for line in rejection_lines(rejected[:_LISTED]))
    return lines + (f"\n  ...and {len(rejected) - _LISTED:,} more" if len(rejected) > _LISTED else "")


def nothing_usable(rejected: Table) -> InputError:
    """The error for when every spectrum was rejected."""
    return InputError(f"none of the {len(rejected):,} spectra can be used:{first_rejections(rejected)}")


def noting_rejected(table: Table, rejected: Table) -> Table:
    """A library call's result, with a warning of what is not in it."""
    if not len(table):
        raise nothing_usable(rejected)
    table.meta["rejected"] = []
    if len(rejected):
        QUIET.warn(f'{len(rejected):,} spectra were left out (see meta["rejected"]):{first_rejections(rejected)}')
        # As text, so that the table can still be written in any format.
        table.meta["rejected"] = rejection_lines(rejected)
    return table


def report_rejections(feedback: Feedback, n_kept: int, rejected: Table, listed_in: str) -> None:
    """Count the spectra. If none was kept, stop with the first few reasons."""
    if not n_kept:
        raise nothing_usable(rejected)
    feedback.say(
        f"Kept {n_kept:,} spectra and rejected {len(rejected):,}" + (f" (see {listed_in}):" if len(rejected) else ".")
    )
    for reason, count in count_reasons(rejected):
        feedback.say(f"  {count:,} rejected: {reason}")
    for warning in rejection_warnings(n_kept, rejected):
        feedback.warn(warning)


def rejection_warnings(n_kept: int, rejected: Table) -> list[str]:
    """A sentence if more spectra were rejected than kept."""
    if len(rejected) <= n_kept:
        return []
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in count_reasons(rejected)[:3])
    return [
        f"most of the sample was rejected: {len(rejected):,} of {n_kept + len(rejected):,} spectra ({reasons}). "
        "The results hold only for the rest; check the preset, the range and the redshifts."
    ]


def count_fitted(rows: Table) -> int:
    """How many of the redshifts were fitted."""
    return int((texts(rows, "redshift_from") == "fitted").sum())


def count_reasons(rejected: Table) -> list[tuple[str, int]]:
    """Each kind of reason and how often it occurs, the most common first."""
    return Counter(re.split(r"[:;]| \(", reason)[0] for reason in texts(rejected, "reason").tolist()).most_common()


def count_notes(notes: Iterable[str]) -> list[tuple[str, int]]:
    """Each kind of remark in some rows' `read_notes`, and how often it occurs; the rarest count as one."""
    kinds = (note.partition(" (at ")[0] for cell in notes for note in cell.split("; ") if note[:1].isalpha())
    counts = Counter(kinds).most_common()
    rest = sum(count for _, count in counts[_MOST_NOTES:])
    return counts[:_MOST_NOTES] + ([("rarer notes", rest)] if rest else [])
