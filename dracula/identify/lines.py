"""The lines to mark for each type."""

from dataclasses import dataclass, field

from dracula.data.lines import BALMER, NEUTRAL_HELIUM, line_marks
from dracula.data.transient_types import group_of, types_of
from dracula.presets.galaxy import GALAXY
from dracula.presets.quasar import QUASAR
from dracula.presets.star import STAR

_METALS = ("Ca II 3945", "Fe II 5169", "O I 7774", "Ca II IR")
_OF_TYPE_IA = (*_METALS, "S II 5550", "Si II 5972", "Si II 6355")


@dataclass(frozen=True)
class MarkedLines:
    """The main lines of one type."""

    rest_wavelengths: dict[str, float] = field(default_factory=dict)
    """In Å, by name."""
    velocity: float = 0
    """The usual blueshift of their absorption near maximum light, in km/s; 0 where they are in emission."""


def _marked(*names: str, velocity: float = 0) -> MarkedLines:
    return MarkedLines(line_marks(*names), velocity)


_BY_TYPE = {
    "Ia-normal": _marked(*_OF_TYPE_IA, velocity=11000),
    "Ia-91T": _marked("Fe III 4404", "Fe III 5129", "Si II 6355", velocity=10500),
    "Ia-91bg": _marked(*_OF_TYPE_IA, "Ti II 4395", velocity=10000),
    "Iax": _marked(*_OF_TYPE_IA, "Fe III 4404", velocity=5000),
    "Ia-CSM": _marked(*BALMER, "Ca II IR"),
    "Ia-peculiar": _marked(*_OF_TYPE_IA, velocity=8000),
    "II": _marked(*_METALS, *BALMER, "Na D", velocity=7000),
    "IIn": _marked(*BALMER, "He I 5876"),
    "IIb": _marked(*_METALS, "Hβ", "He I 5876", "Hα", velocity=9000),
    "Ib": _marked(*_METALS, *NEUTRAL_HELIUM, velocity=9000),
    "Ic": _marked(*_METALS, "Na D", "Si II 6355", velocity=9000),
    "Ic-BL": _marked(*_METALS, "Si II 6355", velocity=18000),
    "Ibn": _marked(*NEUTRAL_HELIUM),
    "SLSN-I": _marked("Mg II 2798", "O II 4358", "O II 4651", "O I 7774", velocity=10000),
    "SLSN-II": _marked(*BALMER),
    "TDE": _marked(*BALMER, "He II 4686"),
    "nova": _marked(*BALMER, "He II 4686", "[O III] 5007", "Fe II 5169", "O I 8446"),
    "CV": _marked(*BALMER, "He II 4686", "He I 5876"),
    "WD": _marked(*BALMER, "Hδ"),
    "galaxy": MarkedLines(line_marks("Mg II 2798") | dict(GALAXY.lines)),
    "AGN": MarkedLines(dict(QUASAR.lines)),
    "quasar": MarkedLines(dict(QUASAR.lines)),
    "star": MarkedLines(dict(STAR.lines)),
}
_HOT_STARS = _marked(*BALMER, "Hδ", "He I 4471", "He II 4686")
_COOL_STARS = _marked("Ca I 4227", "Na D", "Hα", "TiO", "K I 7682", "Na I 8190")
_BY_LETTER = {"O": _HOT_STARS, "B": _HOT_STARS, "M": _COOL_STARS, "L": _COOL_STARS}

LINE_LISTS = {
    "H": line_marks(*BALMER, "Hδ"),
    "He I": line_marks(*NEUTRAL_HELIUM),
    "He II": line_marks("He II 4686", "He II 5411"),
    "C II": line_marks("C II 6580", "C II 7234"),
    "O I": line_marks("O I 7774", "O I 8446", "[O I] 6300"),
    "Na I": line_marks("Na D"),
    "Mg II": line_marks("Mg II 2798", "Mg II 4481"),
    "Si II": line_marks("Si II 4130", "Si II 5972", "Si II 6355"),
    "S II": line_marks("S II 5454", "S II 5640"),
    "Ca II": line_marks("Ca II 3945", "[Ca II] 7308", "Ca II IR"),
    "Fe II": line_marks("Fe II 4924", "Fe II 5018", "Fe II 5169"),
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
