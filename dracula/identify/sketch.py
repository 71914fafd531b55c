"""All that the plot of one typed spectrum shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.transient_types import is_transient
from dracula.data.units import LIGHT_SPEED
from dracula.identify.answers import Answers, KnownRedshifts
from dracula.identify.lines import lines_of
from dracula.identify.model import Typer

_LEAST_DRAWN = 0.02
_MOST_DRAWN = 4


@dataclass
class Sketch:
    """One spectrum's answer, with the curves that its plot shows. Its spectra are on the typer's grid."""

    title: str
    line: dict[str, Any]
    """Its cells in types.csv."""
    wavelength: Array
    flux: Array
    best_type: str
    typical: Array | None
    """That type's usual lines at this age and redshift, on the data's continuum."""
    lines: dict[str, float]
    """Where each of that type's lines is expected, in observed Å."""
    velocity: float
    """The blueshift that is included in them, in km/s."""
    probabilities: dict[str, float]
    """Of each type."""
    redshifts: Array
    densities: dict[str, Array]
    """For the likeliest groups, the probability per unit of those redshifts, from the spectrum alone."""
    limits: Array
    """(2,) The redshifts that were allowed, or NaN."""
    at_rest: bool


def sketch(typer: Typer, flux: Array, given: KnownRedshifts, found: Answers, *, row: int, title: str) -> Sketch:
    """Of one `row` of the answers, whose flux and redshift are given."""
    grid = typer.grid
    shifts = np.arange(-4, float(grid.shift_of(grid.highest_redshift)), 0.5)
    line, name = {key: values[row] for key, values in found.columns.items()}, typer.types[found.best_type[row]]
    kind, shift, is_placed = lines_of(name), found.shift[row], is_transient(line["group"])
    stretch = (1 + grid.redshift_of(shift)) * (1 - kind.velocity / LIGHT_SPEED)
    free, redshifts = found.unaided[row], grid.redshift_of(shifts)
    masses = {group: free.of_types(types) for group, types in zip(typer.groups, typer.membership, strict=True)}
    likeliest = sorted(filter(is_transient, masses), key=lambda group: -masses[group].sum())[:_MOST_DRAWN]
    return Sketch(
        title,
        line,
        grid.wavelength,
        flux,
        name,
        _typical(typer, flux, found.best_type[row], shift, found.age[row]) if is_placed else None,
        {label: float(rest * stretch) for label, rest in kind.rest_wavelengths.items()} if is_placed else {},
        kind.velocity,
        dict(zip(typer.types, found.probabilities[row].tolist(), strict=True)),
        redshifts,
        {
            group: free.density(masses[group], shifts)[0] * np.gradient(shifts, redshifts)
            for group in likeliest
            if masses[group].sum() >= _LEAST_DRAWN or group == line["group"]
        },
        np.concatenate(given.bounds),
        bool(given.at_rest[0]),
    )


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
