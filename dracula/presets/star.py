"""Stars, on the grid of Jiang et al. 2021."""

from dracula.data.lines import line_marks
from dracula.measure.indices import Index, absorption_width
from dracula.measure.quantities import Quantity
from dracula.presets.base import Preset

STAR = Preset(
    name="star",
    subject="stars",
    kind="star",
    recipe={
        "range": (3800.0, 9000.0),
        "points": 3522,
        "spacing": "log",
        "smooth": 0.0,
        "transform": "median",
        "continuum_width": 400.0,
        "deredshift": False,
        "medium": "vacuum",
        "max_gap": 400.0,
        "max_edge": 250.0,
        "narrow_lines": "keep",
    },
    # Dust and flux calibration tilt a star's continuum as much as its temperature does.
    divides_continuum=True,
    lines=line_marks("Ca K", "G", "Hβ", "Mg b", "Na D", "Hα", "Ca II 8542", medium="vacuum"),
    # The bands are the Lick system's, rounded. The resolution is the spectra's own, so these are not Lick indices.
    measurements=(
        Index(Quantity("h_beta", "Hβ absorption", 1), absorption_width, ((4828, 4848), (4848, 4878), (4878, 4893))),
        Index(Quantity("mg_b", "Mg b absorption", 1), absorption_width, ((5143, 5161), (5161, 5194), (5194, 5208))),
    ),
    by_cluster=("h_beta", "mg_b"),
    reducer="factors",
    mask={"snr": (10, None)},
    mask_reason="Noisy spectra would form a cluster of their own, so they are left out of the clusters.",
)
