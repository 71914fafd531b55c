"""The spectra that gave no row: their table, and what is said of them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.data.rows import from_records, texts, with_columns
from dracula.io.entries import Record

_LISTED = 10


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
        f"Kept {n_kept:,} {'spectrum' if n_kept == 1 else 'spectra'} and rejected {len(rejected):,}"
        + (f" (see {listed_in}):" if len(rejected) else ".")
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


def count_reasons(rejected: Table) -> list[tuple[str, int]]:
    """Each kind of reason and how often it occurs, the most common first."""
    return Counter(re.split(r"[:;]| \(", reason)[0] for reason in texts(rejected, "reason").tolist()).most_common()
