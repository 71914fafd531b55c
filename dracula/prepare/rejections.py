"""The spectra that give no row, such as the stars on a plate of galaxies; and which kinds a sample holds."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.data.kinds import STELLAR_REDSHIFT, category_of, kind_of, kind_of_type
from dracula.data.rows import from_records, numbers, stacked, table_of, texts, with_columns
from dracula.data.stellar_types import mk_letter
from dracula.data.transient_types import types_of
from dracula.io.entries import Record
from dracula.prepare.describing import describe
from dracula.presets.base import Preset

_LISTED = 10


_NAMES = {
    "transient": "a transient",
    "star": "a star",
    "galaxy": "a galaxy",
    "quasar": "a quasar",
    "sky": "a sky fibre",
}


_LEAST_RECOGNISED = 0.5
"""With a smaller share that are surely of the preset's kind, a sample is taken for something else."""
_LEAST_SHARE = 0.04
"""A rarer category is taken for the shipped models' own mistakes, and so is one of a single object."""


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


def groups_among(categories: list[str], objects: Array, labels: Array, kind: str) -> list[str]:
    """What a sample holds, by all its `labels`, and by the sure `categories` of some spectra of these `objects`.

    Nothing, if those are not of the preset's `kind`.
    """
    sure = [pair for pair in zip(categories, objects.tolist(), strict=True) if pair[0]]
    if sum(kind_of_type(category) == kind for category, _ in sure) < max(_LEAST_RECOGNISED * len(categories), 1):
        return []
    counts = Counter(category for category, _ in set(sure))
    least = min(max(_LEAST_SHARE * counts.total(), 2), max(counts.values()))
    names = set(labels.tolist())
    found = {category for category, count in counts.items() if count >= least}
    found |= {category_of(name) for label in names for name in types_of(label)}
    return sorted(found | {one for label in names if (one := kind_of(label)) in {"galaxy", "quasar"}})


def reasons_by_kind(rows: Table, preset: Preset) -> Array:
    """For each row, the reason to reject it for its label, or ''."""
    labels = texts(rows, "label")
    sizes = np.abs(numbers(rows, "redshift"))
    counts = Counter(labels.tolist())
    kinds = {label: kind for label in counts if (kind := kind_of(label))}
    # A, B and F may be the user's own groups. They are stars only if most of them move as stars do.
    letters = {label for label in kinds if mk_letter(label)}
    sizes = sizes[np.isin(labels, np.array(list(letters), text.TEXT)) & (sizes > 0)]
    if 2 * np.count_nonzero(sizes < STELLAR_REDSHIFT) <= len(sizes):
        kinds = {label: kind for label, kind in kinds.items() if label not in letters}
    reasons = {
        label: f"{_NAMES[kind]}: its label is {label}, and the preset is for {preset.subject}; "
        "PREPROCESS_keep_other_kinds = True keeps it"
        for label, kind in kinds.items()
        if kind != preset.kind
    }
    return np.array([reasons.get(label, "") for label in labels.tolist()], text.TEXT)


def reject_other_kinds(catalogue: Table, found: Table, rejected: Table, preset: Preset) -> tuple[Array, Table]:
    """Which of the prepared rows to keep (True), and all the rejected, in the catalogue's order.

    A spectrum of another kind is rejected by that name, even if it could not be prepared either.
    """
    facts = ("catalog_row", "label", "redshift")
    both = stacked(
        [table_of({name: texts(one, name) for name in facts if name in one.colnames}) for one in (found, rejected)]
    )
    listed = catalogue[[name for name in ("file", *facts) if name in catalogue.colnames]]
    of_found, of_rejected = np.split(reasons_by_kind(describe(listed, both), preset), [len(found)])
    if not (of_found.any() or of_rejected.any()):
        return of_found == "", rejected
    renamed = with_columns(rejected, reason=np.where(of_rejected == "", texts(rejected, "reason"), of_rejected))
    every = stacked([renamed, rejection_table(found, of_found, also=facts)])
    return of_found == "", every[np.argsort(numbers(every, "catalog_row"), kind="stable")]
