"""DRAC_TYPE, from Python."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from astropy.table import Table

from dracula.core.workers import Workers
from dracula.data.rows import stacked
from dracula.data.spectrum import ReadOptions
from dracula.identify.tables import Typed, Typing, checked_limits
from dracula.model import Model
from dracula.prepare import new_spectra
from dracula.prepare.describing import noting_rejected
from dracula.prepare.layout import Layout
from dracula.prepare.sources import PathLike, Sources, listing_of


def type_supernova(
    spectra: Sources | None = None,
    *,
    redshift: Any = None,
    redshift_range: tuple[float, float] | None = None,
    rest_frame: Any = None,
    catalog: PathLike | Table | None = None,
    model: Model | PathLike | None = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
) -> Table:
    """The type, redshift and phase of each spectrum, as DRAC_TYPE finds them.

    Args:
        spectra: Files, folders, globs, or spectra in memory, as observed. Unset: all in the catalogue.
        redshift: One for all the inputs, or one for each, in place of the catalogue's and the files'.
        redshift_range: In place of those, the lowest and the highest that any may have. (0, 1) fits them all.
        rest_frame: For all or for each, whether the redshift is already removed.
        catalog: A catalogue's file or table. It describes the `spectra`, or else lists them.
        model: A typer from `train_typer` or DRAC_TRAIN, or its file. Unset: the one that comes with DRACULA.
        read_options: The options of `read_spectra`.
        n_jobs: Worker processes; -1 for one per core.

    Returns:
        A table with the columns of types.csv, with NaN for blank numbers. Spectra that cannot be used are left out
        with a warning, and listed in its `meta["rejected"]`.
    """
    parts = typed_parts(spectra, 0, redshift, redshift_range, rest_frame, catalog, model, read_options, n_jobs)
    tables = [part.table for part in parts if len(part.table)]
    return noting_rejected(stacked(tables), stacked([part.rejected for part in parts]))


def typed_parts(
    spectra: Sources | None,
    n_sketches: int,
    redshift: Any = None,
    redshift_range: tuple[float, float] | None = None,
    rest_frame: Any = None,
    catalog: PathLike | Table | None = None,
    model: Model | PathLike | None = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
) -> list[Typed]:
    own = None if model is None else (model if isinstance(model, Model) else Model.load(model)).require_typer()
    typing = Typing(own, checked_limits(redshift_range, redshift), n_sketches)
    options = ReadOptions(**(read_options or {}))
    listing = listing_of(spectra, catalog, options=options).with_values(redshift=redshift, rest_frame=rest_frame)
    parts = new_spectra.files_in_parts(listing, Layout.of_typer(), options)
    return list(Workers(n_jobs).map(partial(new_spectra.load_then, typing), parts, new_spectra.most_workers(parts)))
