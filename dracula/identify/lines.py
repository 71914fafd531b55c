"""The lines to mark for each type."""

from dataclasses import dataclass, field

from dracula.data.transient_types import group_of, types_of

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
}


def lines_of(label: str) -> MarkedLines:
    """No lines for a class of the user's own, or for one that spans several groups."""
    types = list(types_of(label))
    return _BY_TYPE.get(types[0], MarkedLines()) if len(set(map(group_of, types))) == 1 else MarkedLines()
