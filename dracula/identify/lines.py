"""The lines to mark for each type."""

from dataclasses import dataclass, field

from dracula.data.transient_types import group_of, types_of
from dracula.presets.galaxy import GALAXY
from dracula.presets.quasar import QUASAR
from dracula.presets.star import STAR

_BALMER = {"Hγ": 4340.5, "Hβ": 4861.3, "Hα": 6562.8}
_HELIUM = {"He I 4471": 4471.5, "He I 5876": 5875.6, "He I 6678": 6678.2, "He I 7065": 7065.2}
_METALS = {"Ca II": 3945.0, "Fe II": 5169.0, "O I": 7774.0, "Ca II IR": 8579.0}
_SILICON = {"S II": 5550.0, "Si II 5972": 5972.0, "Si II 6355": 6355.0}


@dataclass(frozen=True)
class MarkedLines:
    """The main lines of one type."""

    rest_wavelengths: dict[str, float] = field(default_factory=dict)
    """In Å, by name."""
    velocity: float = 0
    """The usual blueshift of their absorption near maximum light, in km/s; 0 where they are in emission."""


_BY_TYPE = {
    "Ia-normal": MarkedLines(_METALS | _SILICON, 11000),
    "Ia-91T": MarkedLines({"Fe III": 4404.0, "Fe III 5129": 5129.0, "Si II 6355": 6355.0}, 10500),
    "Ia-91bg": MarkedLines(_METALS | _SILICON | {"Ti II": 4395.0}, 10000),
    "Iax": MarkedLines(_METALS | _SILICON | {"Fe III": 4404.0}, 5000),
    "Ia-CSM": MarkedLines(_BALMER | {"Ca II IR": 8579.0}),
    "Ia-peculiar": MarkedLines(_METALS | _SILICON, 8000),
    "II": MarkedLines(_METALS | _BALMER | {"Na I": 5893.0}, 7000),
    "IIn": MarkedLines(_BALMER | {"He I 5876": 5875.6}),
    "IIb": MarkedLines(_METALS | {"Hβ": 4861.3, "He I 5876": 5875.6, "Hα": 6562.8}, 9000),
    "Ib": MarkedLines(_METALS | _HELIUM, 9000),
    "Ic": MarkedLines(_METALS | {"Na I": 5893.0, "Si II": 6355.0}, 9000),
    "Ic-BL": MarkedLines(_METALS | {"Si II": 6355.0}, 18000),
    "Ibn": MarkedLines(_HELIUM),
    "SLSN-I": MarkedLines({"Mg II": 2800.0, "O II": 4358.0, "O II 4651": 4651.0, "O I": 7774.0}, 10000),
    "SLSN-II": MarkedLines(_BALMER),
    "TDE": MarkedLines(_BALMER | {"He II": 4685.7}),
    "nova": MarkedLines(_BALMER | {"He II": 4685.7, "[O III]": 5006.8, "Fe II": 5169.0, "O I": 8446.4}),
    "CV": MarkedLines(_BALMER | {"He II": 4685.7, "He I": 5875.6}),
    "WD": MarkedLines(_BALMER | {"Hδ": 4101.7}),
    "galaxy": MarkedLines({"Mg II": 2799.0} | dict(GALAXY.lines)),
    "AGN": MarkedLines(dict(QUASAR.lines)),
    "quasar": MarkedLines(dict(QUASAR.lines)),
    "star": MarkedLines(dict(STAR.lines)),
}
_HOT_STARS = MarkedLines(_BALMER | {"Hδ": 4101.7, "He I": 4471.5, "He II": 4685.7})
_COOL_STARS = MarkedLines({"Ca I": 4226.7, "Na D": 5892.9, "Hα": 6562.8, "TiO": 7054.0, "K I": 7682.0, "Na I": 8190.0})
_BY_LETTER = {"O": _HOT_STARS, "B": _HOT_STARS, "M": _COOL_STARS, "L": _COOL_STARS}


LINE_LISTS = {
    "H": _BALMER | {"Hδ": 4101.7},
    "He I": _HELIUM,
    "He II": {"He II": 4685.7, "He II 5411": 5411.5},
    "C II": {"C II 6580": 6580.0, "C II 7234": 7234.0},
    "O I": {"O I 7774": 7774.0, "O I 8446": 8446.4, "[O I]": 6300.3},
    "Na I": {"Na I": 5893.0},
    "Mg II": {"Mg II 2800": 2800.0, "Mg II 4481": 4481.0},
    "Si II": {"Si II 4130": 4130.0, "Si II 5972": 5972.0, "Si II 6355": 6355.0},
    "S II": {"S II 5454": 5454.0, "S II 5640": 5640.0},
    "Ca II": {"Ca II": 3945.0, "[Ca II]": 7308.0, "Ca II IR": 8579.0},
    "Fe II": {"Fe II 4924": 4923.9, "Fe II 5018": 5018.4, "Fe II 5169": 5169.0},
}
"""By ion, for a user to lay over a spectrum. These may be blueshifted."""
LINE_LISTS_AT_REST = {
    "Galaxy": _BY_TYPE["galaxy"].rest_wavelengths,
    "Quasar": dict(QUASAR.lines),
    "Star": dict(STAR.lines),
}


def lines_of(label: str, subclass: str = "") -> MarkedLines:
    """No lines for a class of the user's own, or for one that spans several groups."""
    if subclass[:1] in _BY_LETTER:
        return _BY_LETTER[subclass[0]]
    types = list(types_of(label))
    return _BY_TYPE.get(types[0], MarkedLines()) if len(set(map(group_of, types))) == 1 else MarkedLines()
