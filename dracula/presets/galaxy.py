"""Galaxies, in their rest frames."""

from dracula.data.lines import line_marks
from dracula.presets import galaxy_lines
from dracula.presets.base import NOISE_LEVEL, REDSHIFT, Diagram, Measurement, Preset
from dracula.presets.pixels import each_alone

GALAXY = Preset(
    name="galaxy",
    subject="galaxies",
    kind="galaxy",
    recipe={
        # From before [O II] to past [S II]. At z = 1.5 an optical spectrum has only the first tenth of this.
        "range": (3400.0, 6900.0),
        "step": 4.0,
        "spacing": "linear",
        "smooth": 0.0,
        # An emission line may be hundreds of times the continuum, and a fibre's flux is often uncalibrated.
        "transform": "continuum_asinh",
        "continuum_width": 400.0,
        "narrow_lines": "keep",
        "deredshift": True,
        "medium": "air",
        "max_gap": 0.0,
        "max_edge": 0.0,
        "keep_partial": True,
        "min_coverage": 0.08,
    },
    lines=line_marks("[O II] 3727", "Ca K", "Hδ", "G", "Hβ", "[O III] 5007", "Mg b", "Na D", "Hα"),
    measurements=(
        *(
            Measurement(key, f"{name} emission", 2, by_cluster=key in {"h_alpha", "o_iii"})
            for key, (name, _) in galaxy_lines.LINES.items()
        ),
        Measurement("log_n_ii_h_alpha", "log [N II] / Hα", 3),
        Measurement("log_o_iii_h_beta", "log [O III] / Hβ", 3),
        Measurement("d4000", "D4000", 3, by_cluster=True, needs_continuum=True),
    ),
    fit_lines=each_alone(galaxy_lines.fit_lines),
    diagram=Diagram(
        "bpt_class",
        "BPT diagram",
        "log_n_ii_h_alpha",
        "log_o_iii_h_beta",
        galaxy_lines.bpt_class,
        limits=((-1.8, 0.7), (-1.2, 1.4)),
        name_places={"star-forming": (-1.7, -0.6), "composite": (-0.21, -1.0), "AGN": (0.35, 1.3)},
    ),
    confounds=(REDSHIFT, NOISE_LEVEL),
    reducer="factors",
    mask={"snr": (3, None)},
    mask_reason="Noisy spectra would form a cluster of their own, so they are left out of the clusters.",
)
