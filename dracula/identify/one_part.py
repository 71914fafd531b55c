"""One part of the input through the typer, on a worker: its lines of types.csv, its matches and its plots."""

from dataclasses import dataclass, field, replace

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns
from dracula.core.workers import one_thread
from dracula.data.objects import degrees_of
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import by_line, numbers, stacked, texts, with_columns
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import is_transient
from dracula.identify.answers import ROWS_AT_ONCE, Identification, identify, joined
from dracula.identify.choices import Choices
from dracula.identify.line_spectra import binned_flux
from dracula.identify.own_lines import own_columns
from dracula.identify.tables import types_table
from dracula.identify.transients import drawn
from dracula.identify.transients.details import Details, details_of
from dracula.identify.typed_plot import Subject, TypedPlot, typed_plot_of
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
    typed_plots: list[TypedPlot] = field(default_factory=list)
    """Of the first few."""


def type_part(spectra: SpectrumSet, choices: Choices, n_plots: int = 0) -> TypedPart:
    """Of a set that was read with the `model_input` of the choices."""
    places = np.arange(len(spectra))
    if choices.host and len(spectra) and spectra.pixels is not None:
        reasons = np.array([choices.host.refusal(one) for one in spectra.pixels])
        spectra = spectra.rejecting(reasons)
        places = places[reasons == ""]
    if not len(spectra):
        return TypedPart(Table(), spectra.rejected)
    blocks = range(0, len(spectra), ROWS_AT_ONCE)
    with one_thread():
        typed = [_type_block(spectra[start : start + ROWS_AT_ONCE], choices, n_plots - start) for start in blocks]
    known = np.isfinite(spectra.matrix)
    wavelength = choices.typer.grid.wavelength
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
        [each for one in typed for each in one.typed_plots],
    )


def _subjects(spectra: SpectrumSet, table: Table, given: KnownRedshifts, count: int) -> list[Subject]:
    """Of the first few."""
    cells = {name: table[name][: max(count, 0)].tolist() for name in table.colnames}
    titles = texts(spectra.rows, "spectrum_id").tolist()
    lines = by_line(cells)
    return [Subject(titles[row], line, spectra.matrix[row], given[row : row + 1]) for row, line in enumerate(lines)]


def _type_block(spectra: SpectrumSet, choices: Choices, n_plots: int) -> TypedPart:
    """Of ROWS_AT_ONCE at most."""
    flux = spectra.matrix
    pixels = [] if spectra.pixels is None else list(spectra.pixels)
    given = (
        KnownRedshifts.of_spectra(pixels, choices.limits)
        if pixels
        else KnownRedshifts.of_rows(spectra.rows, choices.limits)
    )
    host_fits = None
    hosts: list[Array] = []
    if choices.host:
        given = replace(given, host=(choices.host.redshift, choices.host.redshift_error))
        host_fits, hosts = choices.host.fitted(*identify(flux, given, pixels, assumed=choices.typer.is_transient))
        pixels = [replace(one, flux=one.flux - host) for one, host in zip(pixels, hosts, strict=True)]
        flux = np.array([on_grid(one, choices.typer.grid.edges) for one in pixels])
    (found,) = identify(flux, given, pixels, own=choices.own, assumed=choices.assumed)
    details = details_of(found, choices, host_fits) if pixels else Details.blank(len(found))
    more = (details.columns if pixels else {}) | {"mjd": numbers(spectra.rows, "mjd")}
    more |= own_columns(choices.lines, pixels, found.columns) if choices.lines else {}
    if choices.narrows:
        (free,) = identify(flux, replace(given, limits=KnownRedshifts.limits), pixels, own=choices.own)
        more |= _beside_the_free_answer(found, free)
    table = types_table(choices.typer, spectra.rows, joined([found]), more)
    if pixels:
        table = with_columns(table, read_notes=_with_notes_on_air(table, pixels))

    typed_plots = []
    for row, subject in enumerate(_subjects(spectra, table, given, n_plots)):
        typed_plot = typed_plot_of(found, row, subject)
        if pixels and is_transient(subject.line["group"]):
            typed_plot = drawn.with_evidence(typed_plot, found, details, row, choices)
            own = pixels[row]
            typed_plot.host_removed = Spectrum(own.wavelength, details.without_host(own, found.lines, row), own.error)
        if hosts:
            typed_plot = typed_plot.with_starlight(
                binned_flux(replace(pixels[row], flux=hosts[row])) / found.lines.level[row]
            )
        typed_plots.append(typed_plot)
    arrays = {"matches": details.matches.places, "similarity": details.matches.similarity}
    arrays["match_redshift"] = np.expm1(found.redshifts.log_one_plus_z).round(5)
    return TypedPart(table, spectra.rejected, arrays, typed_plots)


def _beside_the_free_answer(found: Identification, free: Identification) -> dict[str, Array]:
    """What would have been found with no type or range chosen, and how much better that fits."""
    gain = np.nan_to_num(free.fits.gain) - found.fits.gain if found.fits and free.fits else np.full(len(found), np.nan)
    return {f"free_{name}": free.columns[name] for name in _OF_FREE_ANSWER} | {"delta_chi2": (2 * gain).round(1)}


def _with_notes_on_air(table: Table, spectra: list[Spectrum]) -> Array:
    """A galaxy's or a star's fit is exact enough for it to matter whether its wavelengths are in air."""
    is_open = np.array([not one.meta.get("medium") for one in spectra]) & np.isfinite(table["fitted_redshift"])
    is_open &= (table["kind"] == "galaxy") | (table["kind"] == "star")
    notes = zip(texts(table, "read_notes").tolist(), is_open, strict=True)
    return np.array(
        ["; ".join(filter(None, [note, (_TAKEN_AS_VACUUM if due else "")])) for note, due in notes], text.TEXT
    )
