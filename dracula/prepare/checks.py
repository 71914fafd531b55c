"""What the shipped models check of spectra on their way to the user's own. They are found by name."""

from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.workers import Workers
from dracula.io.source import Source
from dracula.prepare.batch import Reviewer
from dracula.prepare.layout import Layout


def _checks() -> Any:
    return import_module("dracula.identify.checks")


def reviewer(
    layout: Layout,
    source: Source,
    workers: Workers,
    *,
    fit_redshift: bool,
    groups: Sequence[str] | None,
    keeps_others: bool = True,
) -> Reviewer | None:
    """What looks at the source's spectra before they are prepared, if anything does.

    `groups` are those that a finished model was trained on; None for spectra that are to train one. Unless it
    `keeps_others`, a spectrum that is surely not of the preset's kind is turned away while redshifts are fitted.
    """
    if fit_redshift and not layout.preset:
        raise InputError("a redshift can be fitted only for a model that has a preset; give the redshifts")
    if not (layout.preset and (fit_redshift or groups)):
        return None
    how = {"fit_redshift": fit_redshift, "groups": groups, "keeps_others": keeps_others}
    review: Reviewer = _checks().review_for(layout, source, workers, **how)
    return review


def groups_among(layout: Layout, matrix: Array, rows: Table) -> list[str]:
    """The categories of object in a training sample, so that a new spectrum of another can be flagged."""
    return list(_checks().groups_among(layout, matrix, rows)) if layout.preset and layout.recipe else []


def types_of_rows(layout: Layout, flux: Array, rows: Table) -> tuple[Array, Array]:
    """The type and the phase (days) that the typer gives each row of flux (rows, wavelengths); blank if it doubts."""
    types, phases, _ = _checks().types_of_rows(layout, flux, rows)
    return types, phases


def categories_among(source: Source) -> tuple[Counter[str], int]:
    """How many of a sample of the spectra are surely in each category, and how many were looked at."""
    counts, total = _checks().categories_among(source)
    return counts, total
