"""What a science case says of its spectra."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.columns import definition_of
from dracula.data.kinds import Kind
from dracula.presets.pixels import FitLines

Window = tuple[float, float]


Measure = Callable[[Array, Array, Table], dict[str, tuple[Array, Array]]]
"""From rest wavelengths (Å), flux (rows, wavelengths) and the rows. By key: each value, and for each NaN the reason."""


@dataclass(frozen=True)
class Measurement:
    """A physical quantity that is read off each spectrum."""

    key: str
    """Its name in the tables."""
    name: str
    decimals: int
    """To round to; negative for tens."""
    measure: Measure | None = None
    """On flux that is not smoothed. Several quantities may share one. None if the preset's `fit_lines` gives it."""
    refusals: Callable[[Array, Array, Table], Array] | None = None
    """For one that is fitted: from the arguments of a `Measure`, on smoothed flux, why each row has none, or ''."""
    by_cluster: bool = False
    """Whether it is summed up for each cluster."""
    needs_continuum: bool = False
    """Whether it means nothing on flux whose continuum was divided out."""
    moves_with_redshift: bool = False
    """Whether it is a velocity that an error of the redshift shifts."""

    @property
    def unit(self) -> str:
        definition = definition_of(self.key)
        assert definition is not None
        return definition.unit.replace("Angstrom", "Å")

    @property
    def columns(self) -> tuple[str, str]:
        return self.key, f"{self.key}_error"

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass(frozen=True)
class Diagram:
    """Classes that are defined by two measurements."""

    key: str
    title: str
    x: str
    y: str
    classify: Callable[[Array, Array], Array]
    limits: tuple[Window, Window] | None = None
    """What the axes show at least. Unset: from 0 to the largest value."""
    name_places: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Where a class's name is written. Unset: at the top left of its region."""


@dataclass(frozen=True)
class Confound:
    """A column that clusters may merely follow."""

    column: str
    title: str
    cause: str
    """How it can drive them, as a sentence."""
    narrower: tuple[float, float | None] | None = None
    """A range to suggest for MASK_WHERE. Unset: the middle half of its values."""
    is_of_objects: bool = False
    """Whether it changes the objects' own lines, so that a measurement which the clusters follow is no excuse."""


REDSHIFT = Confound("redshift", "redshift", "Coverage or sky residuals may drive them.")
NOISE_LEVEL = Confound("snr", "S/N", "Noise may drive them.", (10, None))


@dataclass(frozen=True)
class Preset:
    """One science case."""

    name: str
    subject: str
    """What its spectra are of, in the plural."""
    kind: Kind
    """Spectra that are known to be of another are rejected."""
    recipe: Mapping[str, Any]
    """Its values of the PREPROCESS_ keys."""
    lines: Mapping[str, float]
    """Where to mark each line, in Å of the rest frame."""
    mask: Mapping[str, Any]
    """The MASK_WHERE that DRAC_INIT suggests."""
    mask_reason: str
    lines_note: str = ""
    measurements: tuple[Measurement, ...] = ()
    fit_lines: FitLines | None = None
    """Makes measurements on each spectrum's own pixels, while it is prepared. A transient's are all its pixels."""
    measured_for: Callable[[str, float], tuple[str, ...]] | None = None
    """The keys of the measurements that hold for a type, at a phase in days. Unset: all, for every spectrum."""
    diagram: Diagram | None = None
    confounds: tuple[Confound, ...] = field(default=(NOISE_LEVEL,))
    divides_continuum: bool = False
    """Whether reducers see the flux over its continuum, though the matrix keeps the continuum for the classifier."""
    varies_in_contrast: bool = False
    """Whether ordinary objects differ widely in the strength of all their lines together, as with age or host light."""
    prefers_whole_objects: bool = False
    """Whether DRAC_INIT chooses Evolution over the mask, where the catalogue allows both."""
    reducer: str = "Autoencoder"
    """The default REDUCTION_METHOD: see docs/presets.md."""


def equivalent_width(key: str, title: str, line: Window, blue: Window, red: Window, *, emission: bool) -> Measurement:
    """A line's equivalent width in Å, against a straight continuum between two bands. All are in Å."""

    def measure(wavelength: Array, flux: Array, rows: Table) -> dict[str, tuple[Array, Array]]:
        inside, left, right = ((wavelength >= low) & (wavelength <= high) for low, high in (line, blue, red))
        widths = np.full(len(flux), np.nan)
        if wavelength[0] <= blue[0] and wavelength[-1] >= red[1] and inside.any() and left.any() and right.any():
            share = (wavelength[inside] - wavelength[left].mean()) / (
                wavelength[right].mean() - wavelength[left].mean()
            )
            continuum = np.outer(flux[:, left].mean(axis=1), 1 - share) + np.outer(flux[:, right].mean(axis=1), share)
            excess = flux[:, inside] / np.where(continuum > 0, continuum, np.nan) - 1
            widths = excess @ np.gradient(wavelength)[inside] * (1 if emission else -1)
        return {key: (widths, np.full(len(flux), "no continuum there"))}

    return Measurement(key, f"{title} {'emission' if emission else 'absorption'}", 1, measure, by_cluster=True)
