"""Where each spectral line lies, at rest."""

from collections import Counter

import numpy as np

from dracula.core.arrays import Array
from dracula.data.units import convert_medium

VACUUM_WAVELENGTH = {
    # Hydrogen
    "Lyα": 1215.67,
    "Hζ": 3890.17,
    "Hε": 3971.2,
    "Hδ": 4102.89,
    "Hγ": 4341.68,
    "Hβ": 4862.68,
    "Hα": 6564.61,
    # Helium
    "He I 4471": 4472.75,
    "He I 5876": 5877.23,
    "He I 6678": 6679.99,
    "He I 7065": 7067.15,
    "He II 4686": 4687.01,
    "He II 5411": 5413.0,
    # Forbidden lines of thin gas
    "[O II] 3726": 3727.09,
    "[O II] 3727": 3728.48,
    "[O II] 3729": 3729.88,
    "[Ne III] 3869": 3869.86,
    "[Ne III] 3967": 3968.59,
    "[O III] 4363": 4364.44,
    "[O III] 4959": 4960.3,
    "[O III] 5007": 5008.24,
    "[N I] 5199": 5200.0,
    "[O I] 6300": 6302.05,
    "[O I] 6364": 6365.54,
    "[N II] 6548": 6549.86,
    "[N II] 6583": 6585.27,
    "[S II] 6716": 6718.29,
    "[S II] 6731": 6732.67,
    "[Ar III] 7136": 7137.76,
    "[Ca II] 7308": 7310.01,
    "[S III] 9069": 9071.1,
    "[S III] 9531": 9533.2,
    # Quasars
    "Si IV": 1399.0,
    "C IV": 1549.06,
    "C III]": 1908.73,
    "Mg II 2798": 2798.75,
    # Stars
    "Ca K": 3934.78,
    "Ca I 4227": 4227.89,
    "G": 4305.21,
    "Mg b": 5176.7,
    "Na I 5890": 5891.58,
    "Na D": 5894.53,
    "Na I 5896": 5897.56,
    "TiO": 7055.95,
    "K I 7682": 7684.11,
    "Na I 8190": 8192.25,
    "Ca II 8542": 8544.44,
    # Supernovae
    "C II 6580": 6581.82,
    "C II 7234": 7235.99,
    "O I 7774": 7776.14,
    "O I 8446": 8448.72,
    "O II 4358": 4359.22,
    "O II 4651": 4652.3,
    "Mg II 4481": 4482.26,
    "Si II 4130": 4131.17,
    "Si II 5972": 5973.65,
    "Si II 6355": 6356.76,
    "S II 5454": 5455.52,
    "S II 5550": 5551.54,
    "S II 5640": 5641.57,
    "Ca II 3945": 3946.12,
    "Ti II 4395": 4396.23,
    "Fe II 4924": 4925.27,
    "Fe II 5018": 5019.8,
    "Fe II 5084": 5085.42,
    "Fe II 5169": 5170.44,
    "Fe III 4404": 4405.24,
    "Fe III 5129": 5130.43,
    "Ca II IR": 8581.36,
}
"""In Å. The number in a name is the customary one, which in the optical is in air. A blend is given by its mean."""
BALMER = ("Hγ", "Hβ", "Hα")
NEUTRAL_HELIUM = ("He I 4471", "He I 5876", "He I 6678", "He I 7065")
NEBULAR = (
    *(*BALMER, "Hδ", "Hε", "Hζ", "He I 5876", "He I 6678", "[N I] 5199", "[O II] 3726", "[O II] 3729"),
    *("[Ne III] 3869", "[Ne III] 3967", "[O III] 4363", "[O III] 4959", "[O III] 5007", "[O I] 6300", "[O I] 6364"),
    *("[N II] 6548", "[N II] 6583", "[S II] 6716", "[S II] 6731"),
)
"""Those that an ordinary galaxy's gas may show in the optical."""
_MULTIPLETS = {
    "[N II] 6583": {"[N II] 6583": 1.0, "[N II] 6548": 1 / 2.95},
    "[O III] 5007": {"[O III] 5007": 1.0, "[O III] 4959": 1 / 2.98},
    "[O II] 3727": {"[O II] 3726": 0.45, "[O II] 3729": 0.55},
}
"""The fluxes of pairs that are fitted as one. Atomic physics fixes the first two, and the last is too close to part."""


def transitions(*names: str) -> dict[str, dict[float, float]]:
    """For each line, the wavelengths in Å at which it emits, with the flux there over the line's own."""
    return {
        name: {VACUUM_WAVELENGTH[part]: flux for part, flux in _MULTIPLETS.get(name, {name: 1.0}).items()}
        for name in names
    }


def wavelengths_of(*names: str, medium: str = "vacuum") -> Array:
    """In Å, in "air" or in "vacuum"."""
    return convert_medium(np.array([VACUUM_WAVELENGTH[name] for name in names]), "vacuum", medium).round(2)


def line_marks(*names: str, medium: str = "air") -> dict[str, float]:
    """Wavelengths in Å by their labels in a plot, which have a number only where an ion has several lines."""
    ions = [name.rstrip("0123456789").strip() for name in names]
    counts = Counter(ions)
    labels = (name if counts[ion] > 1 else ion for name, ion in zip(names, ions, strict=True))
    return dict(zip(labels, wavelengths_of(*names, medium=medium).tolist(), strict=True))
