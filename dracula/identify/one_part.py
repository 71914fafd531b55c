"""One part of the input through the typer, on a worker: its lines of types.csv, its matches and its sketches."""

from dataclasses import dataclass, field, replace

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns
from dracula.core.workers import one_thread
from dracula.data.objects import degrees_of
from dracula.data.rows import by_line, numbers, stacked, texts, with_columns
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import is_transient
from dracula.identify.answers import KnownRedshifts, answer, joined
from dracula.identify.choices import Choices
from dracula.identify.identifier import ROWS_AT_ONCE, identify, take_hosts_redshift
from dracula.identify.line_spectra import binned_flux
from dracula.identify.sketch import Sketch, Subject, sketch_of_fit, sketch_of_typer
from dracula.identify.tables import types_table
from dracula.identify.transients import drawn
from dracula.identify.transients.details import Details, details_of
from dracula.prepare.observed import on_grid
from dracula.prepare.spectrum_set import SpectrumSet

_TAKEN_AS_VACUUM = (
    "wavelengths taken to be in vacuum: the error allows 83 km/s for their being in air, unless a medium column tells"
)
_OF_FREE_ANSWER = ("type", "probability", "redshift")


@dataclass
class TypedPart:
    """What was found of some spectra."""

    table: Table
    rejected: Table
    arrays: dict[str, Array] = field(default_factory=dict)
    """With a line for each: its `place` in the part, its `span` in Å, its `given_phase`, `name_from`, `ra` and
    `dec`, and the `matches` in the library with their `similarity` and `match_redshift`."""
    sketches: list[Sketch] = field(default_factory=list)
    """Of the first few."""


def type_part(spectra: SpectrumSet, choices: Choices, n_sketches: int = 0) -> TypedPart:
    """Of a set that was read with the `intake` of the choices."""
    places = np.arange(len(spectra))
    if choices.host and len(spectra) and spectra.pixels is not None:
        reasons = np.array([choices.host.refusal(one) for one in spectra.pixels])
        spectra, places = spectra.rejecting(reasons), places[reasons == ""]
    if not len(spectra):
        return TypedPart(Table(), spectra.rejected)
    blocks, block_type = range(0, len(spectra), ROWS_AT_ONCE), _by_own_typer if choices.own else _by_shipped_models
    with one_thread():
        typed = [block_type(spectra[start : start + ROWS_AT_ONCE], choices, n_sketches - start) for start in blocks]
    known, wavelength = np.isfinite(spectra.matrix), choices.typer.grid.wavelength
    arrays = concatenated_columns([one.arrays for one in typed]) | {
        "place": places,
        "span": np.column_stack([wavelength[known.argmax(axis=1)], wavelength[-1 - known[:, ::-1].argmax(axis=1)]]),
        "given_phase": numbers(spectra.rows, "phase"),
        "name_from": texts(spectra.rows, "name_from"),
        **dict(zip(("ra", "dec"), degrees_of(spectra.rows), strict=True)),
    }
    return TypedPart(
        stacked([one.table for one in typed]),
        spectra.rejected,
        arrays,
        [each for one in typed for each in one.sketches],
    )


def _subjects(spectra: SpectrumSet, table: Table, given: KnownRedshifts, count: int) -> list[Subject]:
    """Of the first few."""
    cells = {name: table[name][: max(count, 0)].tolist() for name in table.colnames}
    titles, lines = texts(spectra.rows, "spectrum_id").tolist(), by_line(cells)
    return [Subject(titles[row], line, spectra.matrix[row], given[row : row + 1]) for row, line in enumerate(lines)]


def _beside_the_free_answer(free: dict[str, Array], delta_chi2: Array) -> dict[str, Array]:
    """What would have been found with no type or range chosen, and how much better that fits."""
    return {f"free_{name}": free[name] for name in _OF_FREE_ANSWER} | {"delta_chi2": delta_chi2.round(1)}


def _without_limits(given: KnownRedshifts) -> KnownRedshifts:
    return KnownRedshifts(given.redshift, given.at_rest)


def _by_own_typer(spectra: SpectrumSet, choices: Choices, n_sketches: int) -> TypedPart:
    typer, given, count = choices.typer, KnownRedshifts.of(spectra.rows, choices.limits), len(spectra)
    (found,), more = (
        answer(typer, spectra.matrix, given, assumed=choices.assumed),
        {"mjd": numbers(spectra.rows, "mjd")},
    )
    if choices.narrows:
        more |= _beside_the_free_answer(
            joined(list(answer(typer, spectra.matrix, _without_limits(given)))), np.full(count, np.nan)
        )
    table = types_table(typer, spectra.rows, joined([found]), more)
    sketches = [sketch_of_typer(typer, found, *one) for one in enumerate(_subjects(spectra, table, given, n_sketches))]
    return TypedPart(table, spectra.rejected, _match_arrays(Details.blank(count), np.full(count, np.nan)), sketches)


def _match_arrays(details: Details, redshifts: Array) -> dict[str, Array]:
    return {"matches": details.matches.places, "similarity": details.matches.similarity, "match_redshift": redshifts}


def _by_shipped_models(spectra: SpectrumSet, choices: Choices, n_sketches: int) -> TypedPart:
    assert spectra.pixels is not None
    typer, pixels, flux, own_host = choices.typer, list(spectra.pixels), spectra.matrix, choices.host
    given = KnownRedshifts.of_spectra(pixels, choices.limits)
    if own_host:
        takes_hosts = np.isnan(given.redshift) & ~given.has_range & np.isfinite(own_host.redshift)
        given = replace(given, redshift=np.where(takes_hosts, own_host.redshift, given.redshift))
        is_transients = np.array([is_transient(group) for group in typer.group_of_type])
        host_fits, hosts = own_host.fitted(pixels, *identify(pixels, flux, given, is_transients))
        pixels = [
            Spectrum(one.wavelength, one.flux - host, one.error, one.meta)
            for one, host in zip(pixels, hosts, strict=True)
        ]
        flux = np.array([on_grid(one, typer.grid.edges) for one in pixels])
    (found,) = identify(pixels, flux, given, choices.assumed)
    columns = found.answers.columns
    details = details_of(found, pixels, given, choices)
    if own_host:
        details.take_in(host_fits, np.arange(len(pixels)))
        if np.isfinite(own_host.redshift):
            columns["host_redshift"][:], columns["host_redshift_error"][:] = own_host.redshift, own_host.redshift_error
        take_hosts_redshift(columns, takes_hosts)
    more = details.columns | {"mjd": numbers(spectra.rows, "mjd")}
    if choices.narrows:
        (free,) = identify(pixels, flux, _without_limits(given))
        more |= _beside_the_free_answer(joined([free.answers]), 2 * (np.nan_to_num(free.gain) - found.gain))
    table = types_table(typer, spectra.rows, joined([found.answers]), more)
    table = with_columns(table, read_notes=_with_notes_on_air(table, pixels))
    sketches = []
    for row, subject in enumerate(_subjects(spectra, table, given, n_sketches)):
        sketch = sketch_of_fit(typer, found, row, subject)
        if is_transient(subject.line["group"]):
            sketch = drawn.with_evidence(sketch, found, details, row, choices)
            own = pixels[row]
            sketch.host_removed = Spectrum(
                own.wavelength, details.without_host(own, found.evidence.lines, row), own.error
            )
        if own_host:
            sketch = sketch.with_starlight(
                binned_flux(replace(pixels[row], flux=hosts[row])) / found.evidence.lines.level[row]
            )
        sketches.append(sketch)
    return TypedPart(table, spectra.rejected, _match_arrays(details, (found.stretch - 1).round(5)), sketches)


def _with_notes_on_air(table: Table, spectra: list[Spectrum]) -> Array:
    """A galaxy's or a star's fit is exact enough for it to matter whether its wavelengths are in air."""
    is_open = np.array([not one.meta.get("medium") for one in spectra]) & np.isfinite(table["fitted_redshift"])
    is_open &= (table["kind"] == "galaxy") | (table["kind"] == "star")
    notes = zip(texts(table, "read_notes").tolist(), is_open, strict=True)
    return np.array(
        ["; ".join(filter(None, [note, (_TAKEN_AS_VACUUM if due else "")])) for note, due in notes], text.TEXT
    )
