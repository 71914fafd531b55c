"""A transient's matches, host and measurements, as its plot shows them."""

from dataclasses import dataclass, replace

import numpy as np

from dracula.core.arrays import Array, mean_of_known, rows_of_fields
from dracula.data.transient_types import TYPES, group_of, is_transient
from dracula.data.units import LIGHT_SPEED, blueshifted
from dracula.identify.answers import Identification
from dracula.identify.choices import Choices
from dracula.identify.line_spectra import N_BINS, STEP, LineSpectra
from dracula.identify.transients.details import Details
from dracula.identify.transients.rest_frame import N_REST_BINS, RestFlux, to_observed
from dracula.identify.typed_plot import Curve, TypedPlot
from dracula.presets.transient_lines import VELOCITIES

_MATCHES_DRAWN = 5
_STRENGTHS = (0.3, 1.5)
"""A known supernova's lines are scaled to the data's, by a factor within these."""


@dataclass
class _Matcher:
    """Draws known spectra over one spectrum, at one redshift."""

    choices: Choices
    spectrum: LineSpectra
    starlight: Array
    emission: Array
    shift: float
    """Its ln(1 + z), in bins."""

    def __post_init__(self) -> None:
        self.library = self.choices.known_spectra()
        self.data = RestFlux.of(self.spectrum, np.array([self.shift]), self.starlight + self.emission)
        self.lines = self.data.lines()

    def words(self, place: int, similarity: float) -> str:
        """Such as "SN2007gr (Ic) at +5 d: 0.93"."""
        known = self.library.known
        about = "about " if known.phase_from[place] == "fitted" else ""
        age = f" at {about}{known.phase[place]:+z.0f} d" if np.isfinite(known.phase[place]) else ""
        kind = f" ({known.type[place][:20]})" if known.type[place] else ""
        return f"{known.name[place][-30:]}{kind}{age}: {similarity:.2f}"

    def curve(self, place: int, similarity: float) -> Curve:
        """With the host's starlight. A spectrum of the user's own is only scaled."""
        own = self.choices.library
        name = self.words(place, similarity)
        if own and (row := place - len(self.library) + len(own.library)) >= 0:
            bins = np.arange(N_BINS)
            flux = np.interp(bins - self.shift + own.shifts[row], bins, own.flux[row], np.nan, np.nan)
            flux = np.where(np.isnan(self.spectrum.flux), np.nan, flux)
            scale = mean_of_known(self.spectrum.flux - self.starlight + 0 * flux) / (mean_of_known(flux) + 1e-9)
            return Curve(f"{name}, as observed", (scale * flux)[0] + self.starlight)
        lines, weights, known = self.library.lines[place], self.lines.known[0], self.library.known
        strength = np.clip(lines @ self.lines.values[0] / (weights @ lines**2 + 1e-9), *_STRENGTHS)
        rest_bins = np.arange(N_REST_BINS)
        is_covered = (rest_bins >= known.first_bin[place]) & (rest_bins < known.end_bin[place])
        flux = np.where(is_covered & weights, self.data.as_flux(strength * lines)[0], np.nan)
        return Curve(f"Model of {name}", to_observed(np.r_[np.nan, flux[1:-1], np.nan], self.shift) + self.starlight)

    def best_among(self, allowed: Array) -> Curve | None:
        """`allowed` is (library,)."""
        similarities = np.where(allowed, self.library.similarities(self.lines)[0], 0)
        return self.curve(best, similarities[best]) if similarities[best := int(similarities.argmax())] > 0 else None


def with_evidence(
    typed_plot: TypedPlot, found: Identification, details: Details, row: int, choices: Choices
) -> TypedPlot:
    """Of one `row`, which is a transient's."""
    spectrum = rows_of_fields(found.lines, np.array([row]))
    line = typed_plot.line
    starlight, emission = details.starlight[row], details.emission[row]
    matcher = _Matcher(choices, spectrum, starlight, emission, np.log(typed_plot.one_plus_z) / STEP)
    best = zip(*(one[row, :_MATCHES_DRAWN].tolist() for one in details.matches), strict=True)
    pairs = [(place, similarity) for place, similarity in best if place >= 0]
    runner_up = typed_plot.runner_up
    own_group = matcher.library.among(*(name for name in TYPES if group_of(name) == line["group"]))
    if pairs and not own_group[pairs[0][0]]:  # The answer's own group must be seen too.
        runner_up = matcher.best_among(own_group)
    elif line["runner_up"] and is_transient(line["runner_up"]) and np.isfinite(redshift := line["runner_up_redshift"]):
        there = replace(matcher, shift=np.log1p(0 if typed_plot.at_rest else redshift) / STEP)
        if runner_up := there.best_among(matcher.library.among(line["runner_up"])):
            runner_up.name += f", at z = {redshift:.4f}"
    return replace(
        typed_plot,
        models=[*(matcher.curve(*pair) for pair in pairs), *typed_plot.models],
        matches=[matcher.words(*pair) for pair in pairs],
        runner_up=runner_up or matcher.best_among(~own_group),
        starlight=starlight if starlight.any() else None,
        emission=emission if emission.any() else None,
        measured=_places_of_measurements(typed_plot),
    )


def _places_of_measurements(typed_plot: TypedPlot) -> dict[str, tuple[float, float]]:
    found = {}
    for key, line in VELOCITIES.items():
        if np.isfinite(velocity := typed_plot.line[key]):
            centre = line.line * typed_plot.one_plus_z
            half = centre * velocity / LIGHT_SPEED / 2
            trough = float(blueshifted(centre, velocity))
            words = f"{line.name}: {velocity:,.0f} ± {typed_plot.line[f'{key}_error']:,.0f} km/s"
            found[words] = (trough, trough) if line.moves_with_redshift else (centre - half, centre + half)
    return found
