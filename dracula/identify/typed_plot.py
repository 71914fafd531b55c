"""All that the plot of one typed spectrum shows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, rows_of_fields
from dracula.data.kinds import STELLAR_REDSHIFT
from dracula.data.redshifts import KnownRedshifts
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import is_transient
from dracula.data.units import blueshifted
from dracula.identify.answers import Identification
from dracula.identify.candidates import SCANNED_KINDS
from dracula.identify.identifier import shipped_identifier
from dracula.identify.line_spectra import STEP, WAVELENGTH, LineSpectra
from dracula.identify.lines import lines_of
from dracula.identify.model import Typer
from dracula.identify.scan import FIRST_SHIFT

_LEAST_DRAWN = 0.02
_MOST_DRAWN = 4


@dataclass
class Subject:
    """What is known of the spectrum that is to be drawn."""

    title: str
    line: dict[str, Any]
    """Its cells in types.csv."""
    flux: Array
    """On the typer's grid."""
    given: KnownRedshifts


@dataclass
class Curve:
    """What is drawn over the data, at the same wavelengths."""

    name: str
    flux: Array


@dataclass
class TypedPlot:
    """One spectrum's answer, with the curves that its plot shows."""

    title: str
    line: dict[str, Any]
    wavelength: Array
    flux: Array
    probabilities: dict[str, float]
    """Of each type."""
    limits: Array
    """(2,) The redshifts that were allowed, or NaN."""
    at_rest: bool
    one_plus_z: float = np.nan
    """The 1 + z at which it was fitted."""
    models: list[Curve] = field(default_factory=list)
    """The first stands for the answer: a transient's best match, or else the winning model. Others may follow."""
    runner_up: Curve | None = None
    starlight: Array | None = None
    emission: Array | None = None
    """What was taken for the host's stars, which the models include; and for its narrow lines, which they do not."""
    host_removed: Spectrum | None = None
    matches: list[str] = field(default_factory=list)
    """The best few, in words."""
    measured: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By each measurement in words, the observed Å at which it starts and ends; for a trough these are one."""
    lines: dict[str, float] = field(default_factory=dict)
    """Where each of that type's lines is expected, in observed Å."""
    velocity: float = 0
    """The blueshift that is included in them, in km/s."""
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    """For the likeliest groups or kinds: redshifts, and the `quantity` at each, from the spectrum alone."""
    quantity: str = "Probability density"

    def with_starlight(self, more: Array) -> Self:
        """With a host that was taken out before it was typed put back, in the data and in the models."""

        def lifted(curve: Curve) -> Curve:
            return Curve(curve.name, curve.flux + more)

        models = list(map(lifted, self.models))
        runner_up = self.runner_up and lifted(self.runner_up)
        return replace(self, flux=self.flux + more, starlight=more, models=models, runner_up=runner_up)


def _marked(typed_plot: TypedPlot, name: str, one_plus_z: float) -> TypedPlot:
    """With the lines of a type whose 1 + z is `one_plus_z`."""
    marked = lines_of(name, typed_plot.line["subclass"])
    places = {
        label: float(blueshifted(rest, marked.velocity) * one_plus_z) for label, rest in marked.rest_wavelengths.items()
    }
    return replace(typed_plot, lines=places, velocity=marked.velocity, one_plus_z=one_plus_z)


def _plain(found: Identification, row: int, subject: Subject) -> TypedPlot:
    """With no model, and with the redshifts at which the typer finds transients."""
    typer, line = found.choice.typer, subject.line
    grid, free = typer.grid, found.unaided[row : row + 1]
    shifts = np.arange(-4, float(grid.shift_of(grid.highest_redshift)), 0.5)
    masses = {group: free.of_types(types) for group, types in zip(typer.groups, typer.membership, strict=True)}
    likeliest = sorted(filter(is_transient, masses), key=lambda group: -masses[group].sum())
    redshifts = grid.redshift_of(shifts)
    curves = {
        group: (redshifts, free.density(masses[group], shifts)[0] * np.gradient(shifts, redshifts))
        for group in likeliest[:_MOST_DRAWN]
        if masses[group].sum() >= _LEAST_DRAWN or group == line["group"]
    }
    chances = dict(zip(typer.types, found.choice.probabilities[row].tolist(), strict=True))
    known = np.concatenate(subject.given.bounds), bool(subject.given.at_rest[0])
    return TypedPlot(subject.title, line, grid.wavelength, subject.flux, chances, *known, curves=curves)


def typed_plot_of(found: Identification, row: int, subject: Subject) -> TypedPlot:
    """Of one `row` of the answers. A user's own typer has typical spectra in place of fits."""
    typed_plot = _plain(found, row, subject)
    choice, line = found.choice, subject.line
    name = choice.typer.types[choice.best_type[row]]
    log_one_plus_z = found.redshifts.log_one_plus_z[row]
    if found.weighed and found.fits:
        lines = rows_of_fields(found.lines, np.array([row]))
        typed_plot = replace(
            typed_plot, wavelength=WAVELENGTH, flux=lines.flux[0], runner_up=_fit_of_runner_up(lines, line)
        )
        if line["kind"] in SCANNED_KINDS:
            scanned = zip(SCANNED_KINDS, found.weighed.evidence.ranking.candidates.curves[row], strict=True)
            curves = {kind: (np.expm1(STEP * (FIRST_SHIFT + np.arange(len(one)))), 2 * one) for kind, one in scanned}
            typed_plot = replace(typed_plot, curves=curves, quantity="Fall in χ²")
        if np.isnan(found.fits.lines[row]).all():
            return typed_plot
        title = line["group"] if is_transient(line["group"]) else name
        typed_plot.models = [Curve(f"Fit of the {title} model", lines.as_flux(found.fits.lines[row])[0])]
    elif is_transient(line["group"]):
        age = "" if np.isnan(line["phase"]) else f" at {line['phase']:+z.0f} d"
        shift = log_one_plus_z / choice.typer.grid.step
        typical = _typical(choice.typer, subject.flux, choice.best_type[row], shift, choice.solution.age[row])
        typed_plot.models = [] if typical is None else [Curve(f"Typical {name}{age}", typical)]
    else:
        return typed_plot
    return _marked(typed_plot, name, float(np.exp(log_one_plus_z)))


def _fit_of_runner_up(lines: LineSpectra, line: dict[str, Any]) -> Curve | None:
    """`lines` are of the one spectrum."""
    if not (name := line["runner_up"]):
        return None
    redshift = np.nan_to_num(line["runner_up_redshift"])
    fitted = shipped_identifier().models.fitted(lines, np.array([name]), np.log1p([redshift]) / STEP).lines
    place = f" at z = {redshift:.4f}" if abs(redshift) > STELLAR_REDSHIFT else ""
    return None if np.isnan(fitted).all() else Curve(f"Fit of the {name} model{place}", lines.as_flux(fitted[0])[0])


def _typical(typer: Typer, flux: Array, kind: int, shift: float, age: float) -> Array | None:
    assert typer.typical is not None
    grid = typer.grid
    nearness = np.maximum(
        1 - np.abs(grid.ages - np.clip(age, grid.ages[0], grid.ages[-1])) / (grid.ages[1] - grid.ages[0]), 0
    )
    at_rest = nearness @ typer.typical[kind].astype(float)
    usual = np.interp(np.arange(grid.n_bins) - shift, grid.rest_bins, at_rest, np.nan, np.nan)
    lines, continuum, known = (values[0] for values in grid.split(flux[None]))
    if not (both := known & np.isfinite(usual)).any():
        return None
    # Host light weakens every line alike.
    strength = np.clip(lines[both].clip(-1, 3) @ usual[both] / (usual[both] @ usual[both] + 1e-9), 0.3, 1.3)
    return np.where(both, continuum * (1 + strength * usual), np.nan)
