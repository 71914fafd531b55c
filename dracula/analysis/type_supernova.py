"""DRAC_TYPE, from Python."""

from collections.abc import Mapping
from functools import partial
from itertools import repeat
from typing import Any

from astropy.table import Table

from dracula.data.rows import stacked
from dracula.identify.sketch import Sketch
from dracula.identify.tables import checked_limits, intake_of, own_typer, type_spectra
from dracula.io.source import PathLike, Spectra
from dracula.model import Model
from dracula.prepare.new_spectra import NewSpectra
from dracula.prepare.rejections import noting_rejected


def type_supernova(
    spectra: Spectra | None = None,
    *,
    redshift: Any = None,
    redshift_range: tuple[float, float] | None = None,
    rest_frame: Any = None,
    catalog: PathLike | Table | None = None,
    model: Model | PathLike | None = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
) -> Table:
    """What DRAC_TYPE finds of each spectrum, be it a supernova's, a star's, a galaxy's or a quasar's.

    Args:
        spectra: Files, folders, globs, or spectra in memory, as observed. Unset: all in the catalogue.
        redshift: One for all the inputs, or one for each, in place of the catalogue's and the files'.
        redshift_range: In place of those, the lowest and the highest that any may have. (0, 5) fits them all.
        rest_frame: For all or for each, whether the redshift is already removed.
        catalog: A catalogue's file or table. It describes the `spectra`, or else lists them.
        model: A typer from `train_typer` or DRAC_TRAIN, or its file. Unset: the one that comes with DRACULA.
        read_options: The options of `read_spectra`.
        n_jobs: Worker processes; -1 for one per core.

    Returns:
        A table with the columns of types.csv, with NaN for blank numbers. Spectra that cannot be used are left out
        with a warning, and listed in its `meta["rejected"]`.
    """
    known = {"redshift": redshift, "rest_frame": rest_frame, "catalog": catalog, "read_options": read_options}
    return typed_with_sketches(spectra, 0, redshift_range=redshift_range, model=model, n_jobs=n_jobs, **known)[0]


def typed_with_sketches(
    spectra: Spectra | None, n_sketches: int, *, redshift_range: Any = None, model: Any = None, **known: Any
) -> tuple[Table, list[Sketch]]:
    """As `type_supernova`, with what the plots of the first few in each part need."""
    own = None if model is None else own_typer((model if isinstance(model, Model) else Model.load(model)).classifier)
    limits = checked_limits(redshift_range, known.get("redshift"), own)
    work = partial(type_spectra, own=own, limits=limits, n_sketches=n_sketches)
    parts = NewSpectra.of(spectra, intake_of(own), **known).on_workers(repeat(work), "Typing")
    tables, rejected, sketches = zip(*parts, strict=True)
    return noting_rejected(stacked(tables), stacked(rejected)), [one for part in sketches for one in part]
