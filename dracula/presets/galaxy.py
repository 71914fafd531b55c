"""Galaxies, in their rest frames."""

from dracula.presets.base import NOISE_LEVEL, Confound, Preset, equivalent_width

GALAXY = Preset(
    name="galaxy",
    subject="galaxies",
    kind="galaxy",
    recipe={
        "range": (4000.0, 6800.0),
        "step": 4.0,
        "spacing": "linear",
        "smooth": 0.0,
        # An emission line may be hundreds of times the continuum, and a fibre's flux is often uncalibrated.
        "transform": "continuum_asinh",
        "continuum_width": 400.0,
        "narrow_lines": "keep",
        "deredshift": True,
        "medium": "air",
        "max_gap": 200.0,
        "max_edge": 200.0,
    },
    lines={"Hδ": 4101.7, "G": 4304.0, "Hβ": 4861.3, "[O III]": 5006.8, "Mg b": 5175.3, "Na D": 5892.9, "Hα": 6562.8},
    measurements=(
        equivalent_width("h_alpha", "Hα + [N II]", (6530, 6604), (6470, 6520), (6620, 6670), emission=True),
        equivalent_width("o_iii", "[O III] 5007", (4990, 5026), (4900, 4940), (5030, 5070), emission=True),
    ),
    confounds=(
        Confound("redshift", "redshift", "Sky residuals may drive them; try PREPROCESS_mask_observed."),
        NOISE_LEVEL,
    ),
    mask={"snr": (3, None)},
    mask_reason="Noisy spectra would form a cluster of their own, so they are left out of the clusters.",
)
