"""Quasars from z = 0 to 5, in their rest frames: their lines, their continuum, and the preset."""

from dataclasses import replace
from functools import partial
from math import inf

from dracula.data.lines import VACUUM_WAVELENGTH, line_marks, transitions
from dracula.measure.components import Family
from dracula.measure.continua import LocalPowerLaw
from dracula.measure.emission import Blend, Reported
from dracula.measure.indices import Index, balnicity, slope
from dracula.measure.pixels import Window
from dracula.measure.quantities import Quantity
from dracula.presets.base import NOISE_LEVEL, REDSHIFT, Preset

_ULTRAVIOLET = ((1280, 1292), (1345, 1365), (1445, 1465), (1690, 1720), (1970, 2010), (2150, 2250))
_OPTICAL = ((3020, 3045), (3990, 4050), (4190, 4240), (5080, 5130), (5600, 5750), (6100, 6200))
"""In Å. Emission is weakest in these bands."""
_NARROW = (
    Family(200, (40, 700), reach=1000, lines=("[O III] 5007",), is_required=True),
    Family(120, (40, 220), reach=300),  # Young stars in the host.
)
_NARROW_H_BETA = 0.1
"""Its flux over that of [O III] 5007, near an active nucleus. Left free, it would take the core of the broad line."""


def _broad_line(key: str, name: str, window: Window, continuum: LocalPowerLaw) -> Blend:
    broad = partial(Family, lines=(name,), is_broad=True)
    families = (
        broad(1600, (250, 7000), reach=4000, is_required=True, evidence=inf),
        broad(600, (250, 1300), reach=0, evidence=6, is_lorentzian=True),  # A narrow-line Seyfert 1's.
        broad(1600, (500, 4500), reach=4000, evidence=6),
    )
    reported = Reported(name.removesuffix(" 2798"), (name,), {"ew": key, "fwhm": f"{key}_fwhm"}, is_broad=True)
    return Blend(
        transitions(name), (window,), continuum, families, (reported,), holds_continuum=True, skips_absorption=True
    )


def _h_beta() -> Blend:
    continuum = LocalPowerLaw(((4700, 4760), (4430, 4480)), ((5080, 5130), (5600, 5750)))
    broad = _broad_line("h_beta", "Hβ", (4740, 5040), continuum)
    lines = transitions("Hβ", "[O III] 5007")
    lines["[O III] 5007"][VACUUM_WAVELENGTH["Hβ"]] = _NARROW_H_BETA
    return replace(broad, lines=lines, families=(*_NARROW, *broad.families), skips_absorption=False)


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
        Index(Quantity("slope", "Continuum slope", 2, needs_continuum=True), slope, _ULTRAVIOLET + _OPTICAL),
        _broad_line("c_iv", "C IV", (1490, 1600), LocalPowerLaw(_ULTRAVIOLET[2::-1], _ULTRAVIOLET[3:], 2)),
        _broad_line("mg_ii", "Mg II 2798", (2735, 2865), LocalPowerLaw(((2650, 2700), (2150, 2250)), ((3000, 3050),))),
        _h_beta(),
        Index(Quantity("balnicity", "Balnicity index", -1), balnicity, _ULTRAVIOLET),
    ),
    by_cluster=("slope", "c_iv", "mg_ii"),
    confounds=(REDSHIFT, NOISE_LEVEL),
    reducer="factors",
    mask={"snr": (2, None)},
    mask_reason="The noisiest spectra say little of their features, so they are left out of the clusters.",
)
