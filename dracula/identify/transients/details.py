"""The evidence for some typed transients: their matches, their hosts' light, their velocities and decline rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, mean_of_known, rows_of_fields
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import is_transient
from dracula.data.units import LIGHT_SPEED, convert_medium
from dracula.identify.answers import CONTRADICTED, NEBULAR, KnownRedshifts
from dracula.identify.choices import Choices
from dracula.identify.identifier import Identified, shipped_transient_models
from dracula.identify.line_spectra import EDGES, N_BINS, STEP, WAVELENGTH, LineSpectra, in_vacuum
from dracula.identify.transients import decline
from dracula.identify.transients.host_light import JointFits
from dracula.identify.transients.host_lines import WITH_OWN_NARROW_LINES, narrow_emission
from dracula.identify.transients.library import Matches
from dracula.identify.transients.rest_frame import RestFlux, to_observed
from dracula.presets.pixels import RestPixels
from dracula.presets.transient_lines import LINES, keys_for

_OF_HOST = ("host_fraction", "host_fraction_error", "reddening", "reddening_error")
COLUMNS = (
    *("best_match", "match_phase", "velocity", "velocity_error", "velocity_line", *_OF_HOST, *decline.COLUMNS),
    *(key + ending for key in LINES for ending in ("", "_error")),
)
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
        words = {name: np.zeros(count, text.TEXT) for name in ("best_match", "velocity_line")}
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
        wavelength, level = in_vacuum(spectrum)[0], lines.level[row]
        flux = spectrum.flux - level * np.interp(wavelength, WAVELENGTH, self.starlight[row])
        # A line is sharper in the pixels than in the bins, so there the bins' bridge is taken.
        bridge = level * np.interp(wavelength, WAVELENGTH, lines.flux[row] - self.starlight[row] - self.emission[row])
        in_line = self.emission[row, np.searchsorted(EDGES[1:-1], wavelength)] != 0
        return np.asarray(np.where(in_line & np.isfinite(bridge + flux), bridge, flux))


def details_of(found: Identified, spectra: Sequence[Spectrum], given: KnownRedshifts, choices: Choices) -> Details:
    """With a host among the `choices`, it is already taken from the `spectra`."""
    answers, models, details = found.answers.columns, shipped_transient_models(), Details.blank(len(found))
    if not len(rows := np.flatnonzero([is_transient(group) for group in answers["group"].tolist()])):
        return details
    lines, shifts = rows_of_fields(found.evidence.lines, rows), np.log(found.stretch[rows]) / STEP
    types, library = answers["type"][rows], choices.known_spectra()
    is_interacting = np.array([name in WITH_OWN_NARROW_LINES for name in types.tolist()])
    details.emission[rows] = narrow_emission(lines.flux, found.host_shift[rows], is_interacting)
    data = RestFlux.of(lines, shifts, details.emission[rows])
    similarities = library.similarities(data.lines())
    if not choices.host and len(some := np.flatnonzero(_has_its_continuum(data))):
        groups, hosts = answers["group"][rows[some]], [models.galaxy] * len(some)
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
    # Velocities and decline rates mean nothing at a redshift that the spectrum contradicts.
    is_sound = ~found.answers.flags[CONTRADICTED] & (answers["phase_note"] != NEBULAR)
    is_ordinary = decline.is_ordinary_ia(types, found.answers.probabilities[rows])
    if len(some := np.flatnonzero(is_ordinary & is_sound[rows])):
        for name, values in models.decline(rows_of_fields(data, some), phases[rows[some]]).items():
            details.columns[name][rows[some]] = values
    of_redshift = LIGHT_SPEED * np.fmax(answers["redshift_error"], given.error) / found.stretch
    for row in rows[is_sound[rows]].tolist():
        pixels = _at_rest(spectra[row], found, details, row)
        _measure(details.columns, row, pixels, keys_for(answers["type"][row], phases[row]), of_redshift[row])
    return details


def _has_its_continuum(data: RestFlux) -> Array:
    """(spectra,) False where it was divided out or subtracted, so that nothing can be said of a host or of dust."""
    continuum = data.continuum()[0] + 0 * data.flux
    level, size = mean_of_known(continuum), mean_of_known(np.abs(data.flux))
    varies = mean_of_known(np.abs(continuum - level)) > _FLAT * level
    return np.asarray((varies & (level > size / 3))[:, 0] & (np.isfinite(data.flux).sum(axis=1) >= _FEWEST_BINS))


def _at_rest(spectrum: Spectrum, found: Identified, details: Details, row: int) -> RestPixels:
    """Its own pixels without the host. Wavelengths of a medium that is not known are taken to be in air."""
    lines, stretch = found.evidence.lines, found.stretch[row]
    wavelength = convert_medium(spectrum.wavelength, spectrum.meta.get("medium") or "air", "vacuum")
    flux, bins = details.without_host(spectrum, lines, row) / lines.level[row], np.searchsorted(EDGES[1:-1], wavelength)
    pixels_in_bin = np.maximum(STEP / np.gradient(np.log(wavelength)), 1)
    sigma = lines.continuum[row, bins] * np.sqrt(lines.variance[row, bins] * pixels_in_bin)
    good = np.isfinite(flux + sigma)
    return RestPixels(
        wavelength[good] / stretch, flux[good], sigma[good], np.nan if spectrum.meta.get("rest_frame") else stretch - 1
    )


def _measure(columns: dict[str, Array], row: int, pixels: RestPixels, keys: Sequence[str], of_redshift: float) -> None:
    """Fill in one row's velocities. The first that is found is its `velocity`. `of_redshift` is a 1σ in km/s."""
    for key in filter(LINES.__contains__, keys):
        if isinstance(estimate := LINES[key].measure(pixels), str):
            continue
        value, error = estimate[0], round(np.hypot(estimate[1], 0 if LINES[key].is_width else of_redshift), -1)
        columns[key][row], columns[f"{key}_error"][row] = value, error
        if not columns["velocity_line"][row]:
            columns["velocity"][row], columns["velocity_error"][row] = value, error
            columns["velocity_line"][row] = LINES[key].name
