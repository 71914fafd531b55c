"""Quasars from z = 0 to 5, in their rest frames."""

from dracula.data.lines import line_marks
from dracula.presets import quasar_lines
from dracula.presets.base import NOISE_LEVEL, REDSHIFT, Measurement, Preset
from dracula.presets.pixels import each_alone

QUASAR = Preset(
    name="quasar",
    subject="quasars",
    kind="quasar",
    recipe={
        # From Lyα to Hα. The forest to the blue of Lyα tells of the redshift, and not of the quasar.
        "range": (1190.0, 6800.0),
        "points": 1200,
        "spacing": "log",
        "smooth": 0.0,
        "transform": "median",
        "continuum_width": 400.0,
        "narrow_lines": "keep",
        "deredshift": True,
        "medium": "vacuum",
        "max_gap": 0.0,
        "max_edge": 0.0,
        "keep_partial": True,
        "min_coverage": 0.08,
    },
    lines=line_marks("Lyα", "Si IV", "C IV", "C III]", "Mg II 2798", "Hγ", "Hβ", "[O III] 5007", "Hα", medium="vacuum"),
    measurements=(
        Measurement("slope", "Continuum slope", "", 2, by_cluster=True, needs_continuum=True),
        *(
            one
            for key, line in quasar_lines.LINES.items()
            for one in (
                Measurement(key, f"{line.name} emission", "Å", 1, by_cluster=key != "h_beta"),
                Measurement(f"{key}_fwhm", f"{line.name} FWHM", "km/s", -1),
            )
        ),
        Measurement("balnicity", "Balnicity index", "km/s", -1),
    ),
    fit_lines=each_alone(quasar_lines.fit_lines),
    confounds=(REDSHIFT, NOISE_LEVEL),
    reducer="factors",
    mask={"snr": (2, None)},
    mask_reason="The noisiest spectra say little of their features, so they are left out of the clusters.",
)
