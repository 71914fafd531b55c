"""Type Ia supernovae, prepared as Sasdelli et al. 2016 did."""

from collections.abc import Mapping

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import line_marks
from dracula.data.units import blueshifted
from dracula.presets.base import NOISE_LEVEL, Confound, Diagram, Preset
from dracula.presets.transient_lines import SILICON

_LINES = line_marks("Ca II 3945", "Mg II 4481", "Fe II 5084", "S II 5550", "Si II 5972", "Si II 6355", "O I 7774")
TYPICAL_VELOCITY = 11000.0
"""km/s, of the absorption near maximum light."""


def branch_class(strong_width: Array, weak_width: Array) -> Array:
    """Core normal, broad line, cool or shallow silicon; '' without both widths."""
    known = np.isfinite(strong_width + weak_width)
    return np.select([~known, weak_width > 30, strong_width > 105, strong_width < 70], ["", "CL", "BL", "SS"], "CN")


def _classes(measured: Mapping[str, Array]) -> dict[str, Array]:
    return {"branch_class": branch_class(measured["si_pew"], measured["si_5972_pew"])}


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
    measurements=(SILICON,),
    by_cluster=("si_velocity",),
    diagram=Diagram("branch_class", "Branch diagram, at maximum light", "si_pew", "si_5972_pew", branch_class),
    classes=_classes,
    confounds=(AGE, NOISE_LEVEL),
    varies_in_contrast=True,
    mask={"phase": (-3, 3)},
    mask_reason="Supernovae of all ages cluster by age, so only those near maximum light are clustered.",
)
