"""DRAC_TYPE, from Python."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from astropy.table import Table

from dracula.core.workers import Workers
from dracula.data.spectrum import Spectrum
from dracula.identify.choices import Choices, checked_masks
from dracula.identify.results import TypingResults
from dracula.identify.tables import own_typer
from dracula.io.source import PathLike, Source, Spectra
from dracula.model import Model
from dracula.prepare.corrections import Corrections
from dracula.prepare.new_spectra import Described, NewSpectra
from dracula.prepare.rejections import noting_rejected
from dracula.presets.own_lines import Lines


def type_supernova(
    spectra: Spectra | None = None,
    *,
    redshift: Any = None,
    redshift_range: tuple[float, float] | None = None,
    rest_frame: Any = None,
    name: Any = None,
    type: str | None = None,
    mask: Any = None,
    host: Spectra | None = None,
    library: PathLike | Table | None = None,
    lines: Lines | None = None,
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
        name: For all or for each, the object that it is of.
        type: A type or a group to assume, such as "Ic" or "galaxy".
        mask: Observed wavelengths to leave out, in Å: (low, high), or a list of such.
        host: The host galaxy's own spectrum, which is fitted and taken out first.
        library: A catalogue of your own spectra, to match beside the known supernovae.
        lines: Your own lines to measure, as in LINES: {"he_ii": {"emission": 4687}}.
        catalog: A catalogue's file or table. It describes the `spectra`, or else lists them.
        model: A typer from `train_typer` or DRAC_TRAIN, or its file. Unset: the one that comes with DRACULA.
        read_options: The options of `read_spectra`.
        n_jobs: Worker processes; -1 for one per core.

    Returns:
        A table with the columns of types.csv, with NaN for blank numbers. Spectra that cannot be used are left out
        with a warning, and listed in its `meta["rejected"]`.
    """
    found = typing_results(
        spectra,
        0,
        redshift=redshift,
        redshift_range=redshift_range,
        rest_frame=rest_frame,
        name=name,
        type=type,
        mask=mask,
        host=host,
        library=library,
        lines=lines,
        catalog=catalog,
        model=model,
        read_options=read_options,
        n_jobs=n_jobs,
    )
    return noting_rejected(found.table, found.rejected)


@dataclass
class TypingEvidence:
    """All that DRAC_TYPE writes of some spectra. Get one from `type_with_evidence`.

    Attributes:
        types: The table that `type_supernova` gives.
        matches: The table in matches.csv: the known supernovae that each transient is most like.
        objects: The table in objects.csv: one answer for each name.
        records: What --json prints: for each spectrum a dict that `json.dumps` takes, with None for what is blank.
        host_removed: For each line of `types`, a transient's spectrum without its host; otherwise None.
    """

    types: Table
    matches: Table
    objects: Table
    records: list[dict[str, Any]]
    host_removed: list[Spectrum | None]


def type_with_evidence(spectra: Spectra | None = None, **known: Any) -> TypingEvidence:
    """As `type_supernova`, with the matches, the objects, and the spectra without their hosts.

    Args:
        spectra: As in `type_supernova`.
        **known: Its other arguments.
    """
    found = typing_results(spectra, sys.maxsize, **known)
    table, removed = noting_rejected(found.table, found.rejected), [one.host_removed for one in found.typed_plots]
    return TypingEvidence(table, found.matches, found.objects, list(found.records()), removed)


def typing_results(
    spectra: Spectra | None,
    n_plots: int,
    *,
    redshift_range: Any = None,
    type: str | None = None,
    mask: Any = None,
    host: Any = None,
    library: Any = None,
    lines: Lines | None = None,
    model: Any = None,
    redshift: Any = None,
    rest_frame: Any = None,
    name: Any = None,
    catalog: PathLike | Table | None = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
) -> TypingResults:
    """From the arguments of `type_supernova`, with what the plots of the first few need."""
    own = None if model is None else own_typer((model if isinstance(model, Model) else Model.load(model)).classifier)
    choices = Choices.of(
        own,
        partial(NewSpectra, workers=Workers(n_jobs)),
        redshift=redshift,
        redshift_range=redshift_range,
        type=type,
        host=None if host is None else Source.of(host, options=read_options),
        library=None if library is None else Source.of(catalog=library, options=read_options),
        lines=lines,
    )
    given = Described(redshift, rest_frame, name=name, catalog=catalog, read_options=read_options, n_jobs=n_jobs)
    new = NewSpectra.of(spectra, choices.model_input, replace(given, corrections=Corrections(checked_masks(mask))))
    return TypingResults.of(new, choices, n_plots)
