"""What a user may give as spectra, and the rows that come of it."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.parameters import checked
from dracula.core.workers import Workers
from dracula.data.rows import from_records, numbers
from dracula.data.spectrum import ColumnChoices, ReadOptions, Spectrum
from dracula.identify import review
from dracula.identify.answers import Given
from dracula.identify.reading import Corrections, grid_entries
from dracula.io.formats.in_memory import is_in_memory
from dracula.io.reading import read_spectrum
from dracula.io.source import Listing
from dracula.prepare.batch import Batch, prepare_entries
from dracula.prepare.describing import describe, first_rejections, preset_for, rejected_table
from dracula.prepare.layout import Layout
from dracula.prepare.recipe import PreprocessParameters, Recipe
from dracula.presets.choice import MOST_OTHER_TYPES, Choice, NoPreset

PathLike: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = PathLike | Spectrum | Table | Iterable[Any]
"""Files, folders, globs, Spectrum objects, or whatever else `read_spectra` takes: one, or several."""

FILES_PER_WORKER = 200
"""With fewer, starting a process takes longer than reading them."""
_LONG_READ, _TYPED_FILES = 2000, 100


def listing_of(
    sources: Sources | None,
    catalog: PathLike | Table | None,
    folder: PathLike | None = None,
    columns: ColumnChoices | None = None,
    *,
    options: ReadOptions,
) -> Listing:
    """The `sources`, with what the `catalog` says of them; or else all that it lists.

    Arrays and tables among them are read at once, with the `options`.
    """
    base = None if folder is None else Path(folder).absolute()
    table = catalog if catalog is None or isinstance(catalog, Table) else Path(catalog)
    listed = None if table is None else Listing.of_catalog(table, base, columns)
    if sources is None and listed:
        return listed
    is_one = isinstance(sources, str | os.PathLike | Spectrum) or is_in_memory(sources)
    given: Any = [sources] if is_one else () if sources is None else sources
    files = Listing.of(given, base or Path.cwd(), options=options)
    return files.with_rows_from(listed) if listed else files


def choose_preset(settings: PreprocessParameters, listing: Listing, options: ReadOptions) -> Choice:
    """As `preset_for`. The typer tells whether supernovae with no labels are all of type Ia.

    Spectra whose redshifts are to be fitted may have nothing else to go by.
    """
    try:
        chosen = preset_for(settings.preset, listing, options)
    except NoPreset:
        if not (settings.fit_redshift and (typed := _by_types(listing, options))):
            raise
        return typed
    return (_by_types(listing, options) if chosen.may_be_mixed else None) or chosen


def _by_types(listing: Listing, options: ReadOptions) -> Choice | None:
    """None if the typer does not take the spectra for supernovae."""
    entries = [listing.entries(slice(row, row + 1))[0] for row in sample_rows(len(listing.table), _TYPED_FILES)]
    batch = grid_entries(entries, options)
    if not batch.found:
        return None
    rows = describe(listing.table, from_records(batch.found, ["catalog_row"]))
    if not (
        groups := review.sure_groups(batch.matrix, Given(numbers(rows, "redshift"), numbers(rows, "rest_frame") == 1))
    ):
        return None
    others = len(groups) - groups.count("Ia")
    if others > MOST_OTHER_TYPES * len(groups):
        return Choice("transient", f"{others} of {len(groups)} that were typed are not of type Ia")
    return Choice("supernova", "they are typed as Ia")


def review_for(
    layout: Layout, fit_redshift: bool | None, groups: Iterable[str] = (), *, with_phases: bool = False
) -> review.Review | None:
    """The typer's part in preparing spectra, if it has any. `groups` are those that a model was trained on."""
    if fit_redshift and layout.preset_name not in review.PRESETS:
        raise InputError(
            f"only a supernova's redshift can be fitted, and the preset is {layout.preset_name!r}; give the redshifts"
        )
    if not (fit_redshift or groups):
        return None
    # The other corrections need the redshift, which it may have to find.
    masks = Corrections(mask_observed=tuple(layout.recipe.mask_observed) if layout.recipe else ())
    return review.Review(tuple(groups), bool(fit_redshift), with_phases, masks)


def prepare_all(listing: Listing, recipe: Recipe, options: ReadOptions, n_jobs: int, **how: Any) -> Batch:
    """Every spectrum in the listing, on several cores if there are many. `how` goes to `prepare_entries`."""
    work = partial(prepare_entries, recipe=recipe, options=options, **how)
    tasks = map(listing.entries, listing.parts())
    results = Workers(n_jobs).map(work, tasks, len(listing.table) // FILES_PER_WORKER)
    batches = [next(results)]
    with ThreadPoolExecutor(1) as idle:
        # Once the workers are forked this process only waits, so it loads what a fit and a plot will need next.
        if n_jobs != 1 and len(listing.table) >= _LONG_READ:
            idle.map(import_module, ("sklearn.cluster", "matplotlib.figure"))
        batches += results
    return Batch(
        np.concatenate([one.matrix for one in batches]),
        np.concatenate([one.errors for one in batches]),
        np.concatenate([one.flux for one in batches]),
        np.concatenate([one.binned for one in batches]),
        [record for one in batches for record in one.found],
        [record for one in batches for record in one.rejected],
    )


def preprocess(
    spectra: Iterable[Spectrum | PathLike | Any], redshifts: Iterable[float | None] | None = None, **settings: Any
) -> tuple[Array, Array, Array]:
    """Prepare spectra as plain arrays, with exactly one row for each. `SpectrumSet.read` goes on past bad ones.

    Args:
        spectra: Spectrum objects, or what `read_spectrum` takes, each of which is one spectrum.
        redshifts: One for each spectrum, in place of its own; None leaves it.
        **settings: The PREPROCESS_ keys without the prefix. Here the preset is "supernova" unless it is given.

    Returns:
        The matrix (spectra, columns), its 1σ errors, and the centres of the bins in Å.

    Raises:
        InputError: With every spectrum that cannot be used, and why.
    """
    chosen, sources = checked(PreprocessParameters, settings).with_preset("supernova"), list(spectra)
    if chosen.fit_redshift:
        raise InputError("plain arrays cannot say which redshifts were fitted; use SpectrumSet.read")
    recipe = chosen.new_recipe()
    given = [_one_spectrum(source) for source in sources]
    names = [f"spectrum {i}" if isinstance(one, Spectrum) else os.fspath(one) for i, one in enumerate(given)]
    listing = Listing(Table({"file": names}), Path.cwd(), [one if isinstance(one, Spectrum) else None for one in given])
    listing = listing.with_values(redshift=None if redshifts is None else list(redshifts))
    batch = prepare_all(listing, recipe, ReadOptions(), 1, dtype=float)
    if several := next((record["file"] for record in batch.found if "spectrum" in record), None):
        raise InputError(f"{several} holds several spectra; use read_spectra, or SpectrumSet.read")
    if batch.rejected:
        raise InputError(
            f"{len(batch.rejected):,} of the {len(sources):,} spectra cannot be used; SpectrumSet.read would list "
            f"them and keep the rest:{first_rejections(rejected_table(batch.rejected))}"
        )
    return batch.matrix, batch.errors, recipe.centres


def _one_spectrum(source: Any) -> Spectrum | PathLike:
    return source if isinstance(source, str | os.PathLike | Spectrum) else read_spectrum(source)
