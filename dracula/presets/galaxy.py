"""Galaxies, in their rest frames: their lines, the classes that those give, and the preset."""

from collections.abc import Mapping

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import line_marks, transitions
from dracula.measure.components import Family
from dracula.measure.continua import starlight
from dracula.measure.emission import Aspect, Blend, Ratio, Reported
from dracula.measure.indices import Index, break_strength
from dracula.measure.quantities import Quantity
from dracula.presets.base import NOISE_LEVEL, REDSHIFT, Diagram, Preset

_FAMILIES = (
    Family(110, (15, 700), reach=1000, is_required=True, evidence=20, least_height=0.08),
    Family(1500, (700, 6000), reach=1500, lines=("Hα", "Hβ"), is_broad=True, least_height=0.08),
)
_ASPECTS: tuple[Aspect, ...] = ("flux", "sigma", "velocity_offset")
_RETIRED_WIDTH = 3.0
"""Of Hα, in Å. Old stars alone can ionise that much gas (Cid Fernandes et al. 2011)."""


def _reported(key: str, name: str, *lines: str) -> Reported:
    return Reported(name, lines or (name,), {"ew": key, **{aspect: f"{key}_{aspect}" for aspect in _ASPECTS}})


EMISSION = Blend(
    transitions("Hα", "[N II] 6583", "Hβ", "[O III] 5007", "[O II] 3727", "[S II] 6716", "[S II] 6731"),
    windows=((3705, 3752), (4800, 5045), (6450, 6765)),
    continuum=starlight,
    families=_FAMILIES,
    reported=(
        _reported("h_alpha", "Hα"),
        _reported("n_ii", "[N II] 6583"),
        _reported("h_beta", "Hβ"),
        _reported("o_iii", "[O III] 5007"),
        _reported("o_ii", "[O II] 3727"),
        _reported("s_ii", "[S II] 6716, 6731", "[S II] 6716", "[S II] 6731"),
    ),
    ratios=(
        Ratio(Quantity("log_n_ii_h_alpha", "log [N II] / Hα", 3), "[N II] 6583", "Hα"),
        Ratio(Quantity("log_o_iii_h_beta", "log [O III] / Hβ", 3), "[O III] 5007", "Hβ"),
        Ratio(Quantity("log_s_ii_h_alpha", "log [S II] / Hα", 3, is_detail=True), "[S II] 6716, 6731", "Hα"),
        Ratio(Quantity("balmer_decrement", "Hα / Hβ", 2, needs_continuum=True), "Hα", "Hβ"),
    ),
)


def bpt_region(log_n_ii_h_alpha: Array, log_o_iii_h_beta: Array) -> Array:
    """By the curves of Kauffmann et al. 2003 and Kewley et al. 2001; '' without both ratios."""
    x, y = log_n_ii_h_alpha, log_o_iii_h_beta
    with np.errstate(divide="ignore", invalid="ignore"):
        under = (x < 0.05) & (y < 0.61 / (x - 0.05) + 1.3), (x < 0.47) & (y < 0.61 / (x - 0.47) + 1.19)
    # At the far left the two curves cross. What lies above Kewley's is an active nucleus there too.
    return np.select([np.isnan(x + y), ~under[1], under[0]], ["", "AGN", "star-forming"], "composite")


def _classes(measured: Mapping[str, Array]) -> dict[str, Array]:
    """A Seyfert lies over the line of Kewley et al. 2006; or, without [S II], over that of Schawinski et al. 2007."""
    n_ii, s_ii, o_iii = (measured[f"log_{name}"] for name in ("n_ii_h_alpha", "s_ii_h_alpha", "o_iii_h_beta"))
    region = bpt_region(n_ii, o_iii)
    # With no other line to be seen, Hα must be surely weak.
    is_retired = measured["h_alpha"] + 2 * measured["h_alpha_error"] * (region == "") < _RETIRED_WIDTH
    is_seyfert = o_iii > np.where(np.isnan(s_ii), 1.05 * n_ii + 0.45, 1.89 * s_ii + 0.76)
    agn_class = np.select([is_retired | (region != "AGN"), is_seyfert], ["", "Seyfert"], "LINER")
    return {"bpt_class": np.where(is_retired, "retired", region), "agn_class": agn_class}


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
        EMISSION,
        # The narrow bands of Balogh et al. 1999, in vacuum.
        Index(
            Quantity("d4000", "Dn4000", 3, needs_continuum=True), break_strength, ((3851.1, 3951.1), (4001.1, 4101.2))
        ),
    ),
    by_cluster=("h_alpha", "o_iii", "d4000"),
    diagram=Diagram(
        "bpt_class",
        "BPT diagram",
        "log_n_ii_h_alpha",
        "log_o_iii_h_beta",
        bpt_region,
        limits=((-1.8, 0.7), (-1.2, 1.4)),
        name_places={"star-forming": (-1.7, -0.6), "composite": (-0.21, -1.0), "AGN": (0.35, 1.3)},
    ),
    classes=_classes,
    confounds=(REDSHIFT, NOISE_LEVEL),
    reducer="factors",
    mask={"snr": (3, None)},
    mask_reason="Noisy spectra would form a cluster of their own, so they are left out of the clusters.",
)
