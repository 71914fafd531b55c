"""What the name of a column, a row or an extension says that it holds."""

import re
from dataclasses import dataclass
from functools import lru_cache

from dracula.data import units

_WORDS_BY_MEANING = {
    "wavelength": "w wl wav wave waves wavel wavelen wavelength wavelengths lam lambda λ awav spectralaxis freq "
    "frequency wavenumber energy",
    "flux": "flux fluxes flx fl flm flam fnu nufnu f mag mags magnitude abmag stmag intensity counts adu spec spectrum "
    "sci science net signal data",
    "sigma": "er err errs error errors sig sigma std stddev stdev unc uncert uncertainty noise σ df rms",
    "variance": "var variance",
    "ivar": "ivar invvar",
    "mask": "mask dq qual quality bad badpix badpixmap bpm bpmap",
    "good": "good gpm valid",
    "phase": "phase",
    "other": "sky background bkg bkgd bg back model template fit cont continuum telluric arc flat pixel pix index fwhm "
    "resolution sys systematic snr weight ratio gross",
    "relative": "rel relative frac fractional percent",
    "frame": "obs observed observer rest restframe rf air vac vacuum log",
    "low": "lo low lower min start left",
    "high": "hi high upper max end stop right",
    "unit": "a aa ang angstrom angstroms nm um micron microns jy mjy ujy njy hz ev kev",
    "filler": "density cal calibrated object obj target stat statistical frame bin center centre mid central "
    "value ab st on of the in one 1 10 and d e",
    "undone": "sub subtracted corr corrected removed",
}
_MEANING = {word: meaning for meaning, words in _WORDS_BY_MEANING.items() for word in words.split()}
# Where a file has the same spectrum in several forms, the earlier wins.
_FLUX_RANK = {"flux": 0, "fluxes": 0, "flx": 0, "fl": 0, "flam": 1, "flm": 1, "f": 1, "fnu": 2, "nufnu": 3, "data": 5}
NO_WAVELENGTHS = ("freq", "frequency", "wavenumber", "energy")
"""The words for an axis whose range cannot tell its unit."""
_SPELT_APART = {
    r"(nu|ν|lam|lambda|λ)[\W_]*f[\W_]*(nu|ν|lam|lambda|λ)": " nufnu ",
    r"f(lux)?[\W_]*(lambda|lam|λ)": " flam ",
    r"f(lux)?[\W_]*(nu|ν)": " fnu ",
    r"inv(erse)?[\W_]*var(iance)?": " ivar ",
    r"spectral[\W_]*axis": " spectralaxis ",
    r"data[\W_]*qual": " good ",  # CALSPEC's, where 1 is good.
}
_REMARK = re.compile(r"(?i)\b(?:in )?(air|vac|vacuum|obs|observed|observer|rest|optional|opt)\b(?:[ -]?frame)?")
_ID = re.compile(r"(source|object|obj|target|spec|spectrum|fiber|fibre)id|id|name|object|target|source")


@dataclass(frozen=True)
class Heading:
    """A name, understood as far as it can be."""

    text: str
    role: str | None
    """A key of SPECTRA_COLUMNS; "other" for what is known to be none of them; None if it is not understood."""
    words: tuple[str, ...]
    unit: str

    @property
    def qualifiers(self) -> frozenset[str]:
        """The words that set it apart from others of its role, such as `reduced` in FLUX_REDUCED."""
        return frozenset(word for word in self.words if _MEANING.get(word) in {None, "undone", "relative"})

    @property
    def rank(self) -> int:
        """Among fluxes, lower is more surely the one that is wanted."""
        return min((_FLUX_RANK.get(word, 4) for word in self.words if _MEANING.get(word) == "flux"), default=4)

    def says(self, *words: str) -> bool:
        return any(word in self.words for word in words)


@lru_cache(maxsize=4096)
def understand(text: str) -> Heading:
    """A heading such as `Wavelength (nm)`, `FLAMERR` or `wave_lo`."""
    match = re.fullmatch(r"(.*?)\s*[\[(](.*)[\])]", text.strip()[:200])
    name, unit = match.groups() if match else (text[:200], "")
    if re.fullmatch(r"\\?(lambda|lam|nu|λ|ν)", unit):  # F(lambda) is a name, not a unit.
        name, unit = f"{name} {unit}", ""
    spelt = re.sub(r"\\(rm|mathrm|text)|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower()
    for pattern, word in _SPELT_APART.items():
        spelt = re.sub(rf"(?<![a-z]){pattern}", word, spelt)
    words = tuple(word for part in re.findall(r"[^\W\d_]+|\d+", spelt) for word in _split(part) or (part,))
    role, (unit, remarks) = _role(words), without_remarks(units.without_latex(unit))
    return Heading(text, role, words + remarks, unit or _implied_unit(name, words, role))


def without_remarks(unit: str) -> tuple[str, tuple[str, ...]]:
    """What stands in a unit's place, as in `Angstrom (Vacuum)` or `optional`: the unit, and any words on the frame."""
    if not (remarks := _REMARK.findall(unit)):
        return unit, ()
    words = tuple(word.lower() for word in remarks if word.lower() in _MEANING)
    return re.sub(r"\(\s*\)", "", _REMARK.sub("", unit)).strip(" ,;"), words


def _split(run: str) -> tuple[str, ...] | None:
    """Letters as known words, as in LAMMIN or BGFLUX; None if they are not all that."""
    if run in _MEANING:
        return (run,)
    for end in range(min(len(run), 20) - 2, 0, -1) if len(run) <= 24 else ():
        first, rest = run[:end], run[end:]
        # A lone letter is a word only in front of another, as in eflux.
        if first in _MEANING and (end > 1 or first in "edf") and (others := _split(rest)):
            return (first, *others)
    return None


def _role(words: tuple[str, ...]) -> str | None:
    meanings = {_MEANING.get(word) for word in words}
    if _ID.fullmatch("".join(words)):
        return "spectrum"
    if {"signal", "noise"} <= set(words):
        return "other"
    if "other" in meanings and "undone" not in meanings and not meanings & {"mask", "good"}:
        return "other"
    error = next((kind for kind in ("ivar", "variance", "sigma") if kind in meanings), None)
    error = error or ("sigma" if len(words) > 1 and words[0] in {"e", "d"} and "flux" in meanings else None)
    error = error or ("sigma" if words == ("e",) else None)
    if error and "relative" in meanings:
        return "other"
    if "wavelength" in meanings and "flux" not in meanings:
        if error or words[0] in {"e", "d", "delta"}:
            return "other"
        return "wavelength_min" if "low" in meanings else "wavelength_max" if "high" in meanings else "wavelength"
    if meanings & {"low", "high"}:
        return "other" if error or "flux" in meanings else None
    return error or next((role for role in ("good", "mask", "flux", "phase") if role in meanings), None)


def _implied_unit(name: str, words: tuple[str, ...], role: str | None) -> str:
    if role and role.startswith("wavelength"):
        stated = (word for word in words if _MEANING.get(word) == "unit")
        return "log10" if "log" in words else next(stated, "").replace("hz", "Hz").replace("ev", "eV")
    if jansky := next((word for word in words if word.endswith("jy") and word in _MEANING), ""):
        return "MJy" if "MJy" in name else jansky.replace("jy", "Jy")
    if {"mag", "mags", "magnitude", "abmag", "stmag"} & set(words):
        return "ABmag" if {"ab", "abmag"} & set(words) else "STmag" if {"st", "stmag"} & set(words) else "mag"
    return next((word for word in words if word in {"fnu", "nufnu"}), "log" if "log" in words else "")
