"""Supernovae of every type, and transients like them."""

from dracula.data.lines import line_marks
from dracula.presets.base import NOISE_LEVEL, Confound, Preset
from dracula.presets.transient_lines import MEASUREMENTS, VELOCITIES, measurements_for

TRANSIENT = Preset(
    name="transient",
    subject="supernovae of all types",
    kind="transient",
    recipe={
        "range": (4000.0, 7200.0),
        "step": 10.0,
        "spacing": "linear",
        "smooth": 110.0,
        # Types differ in their lines; the slope is mostly age, dust and host. A IIn's Balmer lines define it.
        "transform": "continuum_asinh",
        "continuum_width": 1000.0,
        "narrow_lines": "host",
        "deredshift": True,
        "medium": "air",
        "max_gap": 100.0,
        "max_edge": 200.0,
        "keep_partial": True,
        "min_coverage": 0.4,
    },
    lines=line_marks("Hβ", "Fe II 5169", "He I 5876", "Si II 6355", "Hα", "O I 7774"),
    lines_note="Lines are marked at rest; they absorb to the blue of that.",
    measurements=MEASUREMENTS,
    measured_for=measurements_for,
    by_cluster=tuple(VELOCITIES),
    confounds=(Confound("phase", "phase", "Transients cluster by age.", (-10, 20), is_of_objects=True), NOISE_LEVEL),
    varies_in_contrast=True,
    prefers_whole_objects=True,
    mask={"phase": (-10, 20)},
    mask_reason="Every type changes with age, so only spectra from around maximum light are clustered.",
)
