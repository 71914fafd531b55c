"""Type Ia supernovae, prepared as Sasdelli et al. 2016 did."""

from functools import partial

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data.lines import line_marks
from dracula.data.rows import numbers
from dracula.data.units import blueshifted
from dracula.presets import silicon
from dracula.presets.base import NOISE_LEVEL, Confound, Diagram, Measurement, Preset
from dracula.presets.transient_lines import LATEST_SILICON, fit_lines

_LINES = line_marks("Ca II 3945", "Mg II 4481", "Fe II 5084", "S II 5550", "Si II 5972", "Si II 6355", "O I 7774")
TYPICAL_VELOCITY = 11000.0
"""km/s, of the absorption near maximum light."""
_LATEST_WEAK = 10.0
"""Later, the weak line is a blend with sodium."""


def _while_young(values: Array, rows: Table, latest: float, line: str) -> tuple[Array, Array]:
    is_late = numbers(rows, "phase") > latest
    reasons = np.array([f"no Si II {line} line", f"too late: past +{latest:.0f} d"], text.TEXT)
    return np.where(is_late, np.nan, values), reasons[is_late.astype(int)]


def _silicon(wavelength: Array, flux: Array, rows: Table) -> dict[str, tuple[Array, Array]]:
    lines = silicon.measure(wavelength, flux, numbers(rows, "snr"))
    return {
        "si_pew": _while_young(lines.strong_width, rows, LATEST_SILICON, "6355"),
        "si_5972_velocity": _while_young(lines.weak_velocity, rows, _LATEST_WEAK, "5972"),
        "si_5972_pew": _while_young(lines.weak_width, rows, _LATEST_WEAK, "5972"),
    }


def _why_no_silicon(wavelength: Array, flux: Array, rows: Table) -> Array:
    """In a spectrum that is too old, or is of another type, another line's trough would be taken for it."""
    rough = silicon.rough_velocity(wavelength, flux, numbers(rows, "snr"))
    values, reasons = _while_young(rough, rows, LATEST_SILICON, "6355")
    return np.where(np.isnan(values), reasons, "")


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
    lines={name: float(blueshifted(rest, TYPICAL_VELOCITY)) for name, rest in _LINES.items()},
    lines_note=f"Lines are marked where they absorb at {TYPICAL_VELOCITY:,.0f} km/s.",
    measurements=(
        Measurement(
            "si_velocity", "Si II 6355", -1, refusals=_why_no_silicon, by_cluster=True, moves_with_redshift=True
        ),
        Measurement("si_pew", "Si II 6355 pEW", 1, _silicon),
        Measurement("si_5972_velocity", "Si II 5972", -1, _silicon, moves_with_redshift=True),
        Measurement("si_5972_pew", "Si II 5972 pEW", 1, _silicon),
    ),
    fit_lines=partial(fit_lines, keys=["si_velocity"]),
    diagram=Diagram("branch_class", "Branch diagram, at maximum light", "si_pew", "si_5972_pew", silicon.branch_class),
    confounds=(AGE, NOISE_LEVEL),
    varies_in_contrast=True,
    mask={"phase": (-3, 3)},
    mask_reason="Supernovae of all ages cluster by age, so only those near maximum light are clustered.",
)
