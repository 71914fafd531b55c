"""The evidence for some typed transients: their matches, their hosts' light, their velocities and decline rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, mean_of_known, rows_of_fields
from dracula.data.columns import section_columns
from dracula.data.redshifts import CONTRADICTED
from dracula.data.rows import by_line
from dracula.data.spectrum import Spectrum
from dracula.identify.answers import Identification
from dracula.identify.choices import Choices
from dracula.identify.identifier import shipped_transient_models
from dracula.identify.line_spectra import EDGES, N_BINS, WAVELENGTH, LineSpectra, in_vacuum
from dracula.identify.transients import decline
from dracula.identify.transients.host_light import JointFits
from dracula.identify.transients.host_lines import WITH_OWN_NARROW_LINES, narrow_emission
from dracula.identify.transients.library import Matches
from dracula.identify.transients.rest_frame import RestFlux, to_observed
from dracula.identify.type_choice import NEBULAR
from dracula.measure.quantities import OF_OTHER_TYPES
from dracula.prepare.fitted_lines import as_reported, at_rest, measured_on, rounded
from dracula.presets.transient_lines import MEASUREMENTS, SILICON, measurements_for

_OF_HOST = ("host_fraction", "host_fraction_error", "reddening", "reddening_error")
COLUMNS = section_columns("evidence")
ATLAS_COLUMNS = (*decline.COLUMNS, *(name for one in SILICON.quantities for name in one.columns))
_MIMICKED_BY_LINES = 0.015
"""A difference in redshift: 4,500 km/s."""
_LONG_AFTER = 1000.0
"""Days from maximum light."""
_LEAST_REMOVED = 0.15
"""The model of a host's stars is taken from the flux only if it has this share of the light, and twice its error."""
_FEWEST_BINS = 60
_DATED_GROUPS = ("Ia", "stripped")
"""The maximum of any other is too ill defined."""
_FLAT = 0.035
"""A continuum that varies by less than this share of itself was divided out."""


@dataclass
class Details:
    """Of some spectra, with blanks for those that are of no transient. Each array has a line for each."""

    columns: dict[str, Array]
    matches: Matches
    starlight: Array
    emission: Array
    """(spectra, N_BINS) What was taken from the flux of `LineSpectra` for the host's stars, and for its lines."""

    @classmethod
    def blank(cls, count: int) -> Self:
        words = {name: np.zeros(count, text.TEXT) for name in COLUMNS if name.endswith(("_match", "_line", "_note"))}
        columns = {name: np.full(count, np.nan) for name in COLUMNS} | words
        return cls(columns, Matches.none(count), *np.zeros((2, count, N_BINS), np.float32))

    def take_in(self, fits: JointFits, rows: Array) -> None:
        """The joint fits of some rows."""
        for name, values in zip(
            _OF_HOST, (fits.fraction, fits.fraction_error, fits.reddening, fits.reddening_error), strict=True
        ):
            self.columns[name][rows] = values.astype(float).round(2)

    def without_host(self, spectrum: Spectrum, lines: LineSpectra, row: int) -> Array:
        """(pixels,) The flux of one `row`'s own spectrum, less its host's."""
        wavelength = in_vacuum(spectrum)[0]
        level = lines.level[row]
        flux = spectrum.flux - level * np.interp(wavelength, WAVELENGTH, self.starlight[row])
        # A line is sharper in the pixels than in the bins, so there the bins' bridge is taken.
        bridge = level * np.interp(wavelength, WAVELENGTH, lines.flux[row] - self.starlight[row] - self.emission[row])
        in_line = self.emission[row, np.searchsorted(EDGES[1:-1], wavelength)] != 0
        return np.asarray(np.where(in_line & np.isfinite(bridge + flux), bridge, flux))


def details_of(found: Identification, choices: Choices, host_fits: JointFits | None = None) -> Details:
    """With a host among the `choices`, that is already taken from the spectra, as the `host_fits` found it."""
    answers = found.columns
    models = shipped_transient_models()
    details = Details.blank(len(found))
    if host_fits:
        details.take_in(host_fits, np.arange(len(found)))
    if not len(rows := np.flatnonzero(found.choice.is_transient)):
        return details
    lines = rows_of_fields(found.lines, rows)
    shifts = found.shifts[rows]
    types = answers["type"][rows]
    library = choices.known_spectra()
    is_interacting = np.array([name in WITH_OWN_NARROW_LINES for name in types.tolist()])
    details.emission[rows] = narrow_emission(lines.flux, found.redshifts.host_shift[rows], is_interacting)
    data = RestFlux.of(lines, shifts, details.emission[rows])
    similarities = library.similarities(data.lines())
    if not choices.host and len(some := np.flatnonzero(_has_its_continuum(data))):
        groups = answers["group"][rows[some]]
        hosts = [models.galaxy] * len(some)
        fits = models.joint_fits(rows_of_fields(data, some), similarities[some], groups, hosts)
        details.take_in(fits, rows[some])
        is_clear = fits.fraction > np.maximum(_LEAST_REMOVED, 2 * fits.fraction_error)
        for place, host in zip(some[is_clear], fits.host[is_clear], strict=True):
            details.starlight[rows[place]] = to_observed(host, shifts[place])
        data = RestFlux.of(lines, shifts, details.emission[rows] + details.starlight[rows])
        similarities[some[is_clear]] = library.similarities(data.lines()[some[is_clear]])
    details.matches.places[rows], details.matches.similarity[rows] = library.best(
        np.where(choices.may_match(library), similarities, 0)
    )
    best = details.matches.places[:, 0]
    details.columns["best_match"] = np.where(best < 0, "", library.known.name[best])

    for group in _DATED_GROUPS:
        some = answers["group"][rows] == group
        details.columns["match_phase"][rows[some]] = library.phases(similarities[some] * library.among(group)).round(1)

    # Where the type gives no phase, the likest supernovae tell whether it is too late for a line.
    phases = np.where(np.isnan(answers["phase"]), details.columns["match_phase"], answers["phase"])
    is_sound = ~_is_at_another_redshift(found) & (answers["phase_note"] != NEBULAR)
    is_ordinary = decline.is_ordinary_ia(types, found.choice.probabilities[rows])
    if len(some := np.flatnonzero(is_ordinary & is_sound[rows])):
        for name, values in models.decline(rows_of_fields(data, some), phases[rows[some]]).items():
            details.columns[name][rows[some]] = values
    unsound = np.where(answers["phase_note"] == NEBULAR, "the spectrum is nebular", CONTRADICTED)
    for name in (name for name in COLUMNS if name.endswith("_note")):
        details.columns[name][rows] = np.where(is_sound, OF_OTHER_TYPES + answers["type"], unsound)[rows]
    _measure(details.columns, found, rows[is_sound[rows]], phases)
    return details


def _is_at_another_redshift(found: Identification) -> Array:
    """Nothing is measured then. A smaller contradiction may come of fast or slow lines, which are worth measuring."""
    is_near = np.abs(found.columns["fitted_redshift"] - found.columns["redshift"]) < _MIMICKED_BY_LINES
    return np.asarray(found.redshifts.is_contradicted & ~is_near)


def atlas_cells(parts: Sequence[Identification]) -> list[dict[str, Any]]:
    """For each spectrum: the ATLAS_COLUMNS and its `phase`, which is large for a nebular one."""
    cells = []
    for found in parts:
        columns = details_of(found, Choices()).columns
        phase = np.where(found.columns["phase_note"] == NEBULAR, _LONG_AFTER, found.columns["phase"])
        cells += by_line({name: columns[name] for name in ATLAS_COLUMNS} | {"phase": phase})
    return cells


def _has_its_continuum(data: RestFlux) -> Array:
    """(spectra,) False where it was divided out or subtracted, so that nothing can be said of a host or of dust."""
    continuum = data.continuum()[0] + 0 * data.flux
    level, size = mean_of_known(continuum), mean_of_known(np.abs(data.flux))
    varies = mean_of_known(np.abs(continuum - level)) > _FLAT * level
    return np.asarray((varies & (level > size / 3))[:, 0] & (np.isfinite(data.flux).sum(axis=1) >= _FEWEST_BINS))


def _measure(columns: dict[str, Array], found: Identification, rows: Array, phases: Array) -> None:
    """Fill in the lines of some rows' types. The first that is found is a row's `velocity`."""
    assert found.weighed is not None
    redshifts, errors, types = (found.columns[name] for name in ("redshift", "redshift_error", "type"))
    pixels = {row: at_rest(found.weighed.spectra[row], redshifts[row], errors[row], "air") for row in rows}
    for measurement in (one for one in MEASUREMENTS if one.quantities[0].line):
        if some := [row for row in rows if measurement in measurements_for(types[row])]:
            stored = measured_on([measurement], [pixels[row] for row in some])
            velocity_errors = np.array([pixels[row].velocity_error for row in some])
            for quantity in measurement.quantities:
                estimates = as_reported(quantity, stored, phases[some], velocity_errors)
                for name, values in rounded(quantity, estimates).items():
                    columns[name][some] = values
    for row in rows:
        mains = (one.quantities[0] for one in measurements_for(types[row]))
        if first := next((one for one in mains if one.line and np.isfinite(columns[one.key][row])), None):
            columns["velocity"][row] = columns[first.key][row]
            columns["velocity_error"][row] = columns[f"{first.key}_error"][row]
            columns["velocity_line"][row] = first.name
