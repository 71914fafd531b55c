"""Type Ia supernovae, prepared as Sasdelli et al. 2016 did."""

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data.rows import numbers
from dracula.data.units import blueshifted
from dracula.presets import silicon
from dracula.presets.base import NOISE_LEVEL, Confound, Diagram, Measurement, Preset

SUPERNOVA_LINES = {
    "Ca II": 3945.0,
    "Mg II": 4481.0,
    "Fe II": 5084.0,
    "S II": 5550.0,
    "Si II 5972": 5972.0,
    "Si II 6355": 6355.0,
    "O I": 7774.0,
}
"""Rest wavelengths in Å; blends are given by their mean."""
TYPICAL_VELOCITY = 11000.0
"""km/s, of the absorption near maximum light."""
LATEST_PHASE = 15.0
"""Days from maximum light. Later, the trough is a blend with iron."""
_LATEST_WEAK = 10.0
"""Later, the weak line is a blend with sodium."""


def _while_young(values: Array, rows: Table, latest: float, line: str) -> tuple[Array, Array]:
    is_late = numbers(rows, "phase") > latest
    reasons = np.array([f"no Si II {line} line", f"too late: past +{latest:.0f} d"], text.TEXT)
    return np.where(is_late, np.nan, values), reasons[is_late.astype(int)]


def _silicon(wavelength: Array, flux: Array, rows: Table) -> dict[str, tuple[Array, Array]]:
    lines = silicon.measure(wavelength, flux, numbers(rows, "snr"))
    return {
        "si_velocity": _while_young(lines.strong_velocity, rows, LATEST_PHASE, "6355"),
        "si_pew": _while_young(lines.strong_width, rows, LATEST_PHASE, "6355"),
        "si_5972_velocity": _while_young(lines.weak_velocity, rows, _LATEST_WEAK, "5972"),
        "si_5972_pew": _while_young(lines.weak_width, rows, _LATEST_WEAK, "5972"),
    }


def _rough_silicon(wavelength: Array, flux: Array, rows: Table) -> dict[str, tuple[Array, Array]]:
    velocities = silicon.rough_velocity(wavelength, flux, numbers(rows, "snr"))
    return {"si_velocity": _while_young(velocities, rows, LATEST_PHASE, "6355")}


AGE = Confound("phase", "phase", "Supernovae cluster by age.", (-3, 3), is_of_objects=True)

SUPERNOVA = Preset(
    name="supernova",
    subject="type Ia supernovae",
    kind="transient",
    recipe={
        "range": (4000.0, 7000.0),
        "step": 10.0,
        "spacing": "linear",
        "smooth": 210.0,
        "transform": "log_derivative",
        "continuum_width": 1000.0,
        "deredshift": True,
        "medium": "air",
        "max_gap": 100.0,
        "max_edge": 0.0,
        "narrow_lines": "remove",
    },
    lines={name: float(blueshifted(rest, TYPICAL_VELOCITY)) for name, rest in SUPERNOVA_LINES.items()},
    lines_note=f"Lines are marked where they absorb at {TYPICAL_VELOCITY:,.0f} km/s.",
    measurements=(
        Measurement(
            "si_velocity", "Si II 6355", "km/s", -1, _silicon, _rough_silicon, by_cluster=True, moves_with_redshift=True
        ),
        Measurement("si_pew", "Si II 6355 pEW", "Å", 1, _silicon),
        Measurement("si_5972_velocity", "Si II 5972", "km/s", -1, _silicon, moves_with_redshift=True),
        Measurement("si_5972_pew", "Si II 5972 pEW", "Å", 1, _silicon),
    ),
    diagram=Diagram("branch_class", "Branch diagram, at maximum light", "si_pew", "si_5972_pew", silicon.branch_class),
    confounds=(AGE, NOISE_LEVEL),
    varies_in_contrast=True,
    mask={"phase": (-3, 3)},
    mask_reason="Supernovae of all ages cluster by age, so only those near maximum light are clustered.",
)
