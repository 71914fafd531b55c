"""What a science case says of its spectra."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dracula.core.arrays import Array
from dracula.data.kinds import Kind
from dracula.measure.pixels import Window
from dracula.measure.quantities import Measurement, Quantity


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
    """They are made on each spectrum's own pixels, while it is prepared."""
    own: tuple[Measurement, ...] = ()
    """Those among them that are the user's, and hold for every type."""
    measured_for: Callable[[str], tuple[Measurement, ...]] | None = None
    """Those of the others that hold for a type of transient. Unset: all, for every spectrum."""
    by_cluster: tuple[str, ...] = ()
    """The keys of the quantities that are summed up for each cluster."""
    diagram: Diagram | None = None
    classes: Callable[[Mapping[str, Array]], dict[str, Array]] | None = None
    """From the measured columns, those of the classes that they give."""
    confounds: tuple[Confound, ...] = field(default=(NOISE_LEVEL,))
    divides_continuum: bool = False
    """Whether reducers see the flux over its continuum, though the matrix keeps the continuum for the classifier."""
    varies_in_contrast: bool = False
    """Whether ordinary objects differ widely in the strength of all their lines together, as with age or host light."""
    prefers_whole_objects: bool = False
    """Whether DRAC_INIT chooses Evolution over the mask, where the catalogue allows both."""
    reducer: str = "Autoencoder"
    """The default REDUCTION_METHOD: see docs/presets.md."""

    def holds(self, measurement: Measurement, type_name: str) -> bool:
        return self.measured_for is None or measurement in self.own + self.measured_for(type_name)

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        """Each once, however many ways it has of being measured."""
        return tuple({one.key: one for measurement in self.measurements for one in measurement.quantities}.values())
