"""What is measured of each type of transient. Velocities are in km/s."""

from functools import cache
from math import inf
from typing import Any

from dracula.data.lines import VACUUM_WAVELENGTH, transitions
from dracula.data.transient_types import group_of, standard_name
from dracula.data.units import blueshifted
from dracula.measure.broadening import BroadenedTrough
from dracula.measure.components import Family
from dracula.measure.continua import straight
from dracula.measure.emission import Blend, Reported
from dracula.measure.indices import Index, emission_width
from dracula.measure.quantities import Measurement, Quantity
from dracula.measure.troughs import Trough


def _trough(stem: str, name: str, velocities: tuple[float, float], latest: float = 130, **others: Any) -> Trough:
    """In the end every line is in emission. Silicon is a blend with sodium and iron far sooner."""
    return Trough(stem, name, VACUUM_WAVELENGTH[name], velocities, latest=latest, **others)


def _width(key: str, adjective: str, name: str, reach: float, *families: Family) -> Blend:
    """The FWHM of the last family's components, over a straight continuum."""
    low, high = blueshifted(VACUUM_WAVELENGTH[name], [reach, -reach]).tolist()  # type: ignore[arg-type]
    reported = Reported(f"{adjective} {name}", (name,), {"fwhm": key}, families[-1].is_broad)
    return Blend(transitions(name), ((low, high),), straight, families, (reported,))


SILICON = _trough(
    "si",
    "Si II 6355",
    (2000, 26_000),
    latest=15,
    smoothing=950,
    blue=(4000, 16_500),
    red=(3500, 19_000),
    deepens_from=12_000,
    highest_red_peak=1.1,
    companions=(
        _trough("si_5972", "Si II 5972", (-5500, 2400), latest=10, red=(1500, 11_400), least_depth=0.025),
        _trough("c_ii", "C II 6580", (-2500, 4000), latest=10, blue=(1000, 5000), red=(1000, 6000), least_depth=0.01),
    ),
)
_IRON = _trough("fe", "Fe II 5169", (1000, 12_000), smoothing=700, blue=(1200, 6000), has_bluer_neighbours=True)
_IRON_BLEND = BroadenedTrough(_trough("fe", "Fe II 5169", (2000, 40_000), blue=(15_000, 35_000), red=(3000, 25_000)))
_HYDROGEN = _trough("h_alpha", "Hα", (2000, 20_000), red=(1500, 18_000), has_bluer_neighbours=True)
_HELIUM = _trough("he", "He I 5876", (3000, 20_000), smoothing=1200)
_OXYGEN = _trough("o", "O I 7774", (3000, 22_000), smoothing=1400)
_WINGS_AND_CORE = (
    Family(2000, (1400, 5000), reach=2000, is_broad=True, is_required=True, is_wings=True),
    Family(300, (25, 1700), reach=1500, is_required=True, evidence=inf),
)
_NARROW_HYDROGEN = _width("narrow_width", "narrow", "Hα", 7000, *_WINGS_AND_CORE)
_NARROW_HELIUM = _width("he_width", "narrow", "He I 5876", 7000, *_WINGS_AND_CORE)
_BROAD_HYDROGEN = _width(
    "broad_width",
    "broad",
    "Hα",
    25_000,
    Family(4000, (850, 13_000), reach=4000, is_broad=True, is_required=True, evidence=inf),
)
_EMISSION = Index(Quantity("h_alpha", "Hα emission", 1), emission_width, ((6000, 6080), (6450, 6700), (6850, 6950)))

# For a type, or else for its group, the main one first. In a type Ic the trough at He I 5876 is sodium's.
_OF_TYPE: dict[str, tuple[Measurement, ...]] = {
    "Ia": (SILICON,),
    "II": (_IRON, _HYDROGEN, _EMISSION),
    "stripped": (_HELIUM, _IRON_BLEND, _OXYGEN),
    "IIb": (_HELIUM, _HYDROGEN, _IRON, _OXYGEN, _EMISSION),
    **dict.fromkeys(("Ic", "Ic-BL"), (_IRON_BLEND, _OXYGEN)),
    "SLSN-I": (_OXYGEN,),
    **dict.fromkeys(("IIn", "Ia-CSM", "SLSN-II"), (_NARROW_HYDROGEN, _EMISSION)),
    "Ibn": (_NARROW_HELIUM,),
    "TDE": (_BROAD_HYDROGEN, _EMISSION),
}
MEASUREMENTS = tuple(dict.fromkeys(one for own in _OF_TYPE.values() for one in own))
VELOCITIES = {one.key: one for own in MEASUREMENTS if (one := own.quantities[0]).line}
"""The main quantity of each line: a trough's velocity, or an emission line's width."""


@cache
def measurements_for(label: str) -> tuple[Measurement, ...]:
    """Those that mean something for a type. The main one is first."""
    return _OF_TYPE.get(standard_name(label), _OF_TYPE.get(group_of(label), ()))
