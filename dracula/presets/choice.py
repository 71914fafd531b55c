"""Which preset the data point to. docs/presets.md gives the rules."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core.errors import InputError
from dracula.data.rows import has, numbers, texts
from dracula.data.spectrum import Spectrum
from dracula.data.stellar_types import mk_letter
from dracula.presets.registry import PRESETS

# The first that matches a label is its kind.
_LABELS = {
    "Ia": r"(sn)?[ _-]?(ia|ia[ _(-].*|iax|91t.*|91bg.*|hv)",
    "transient": r"(sn)?[ _-]?((ii|ib|ic)([bcnpl]?|/c)([ _(-].*)?|slsn.*|tde.*|ca-rich|cc|ccsn|stripped)",
    "galaxy": r"galaxy|qso|quasar|agn|seyfert.*|liner|starburst|star-?forming|elliptical|spiral",
    "star": r"star|wd|white dwarf|carbon",
}
_SUPERNOVA_NAME = re.compile(r"(?i)(sn|at)[ _]?(19|20)\d\d[a-z]{1,4}|(ztf|atlas|i?ptf|lsq|asassn-)\d\d[a-z]{1,7}|snf.+")
_STELLAR_SURVEYS = {"APOGEE", "GALAH", "Gaia"}
# 900 km/s: faster than almost any star, and slower than almost any galaxy.
_STELLAR_REDSHIFT = 0.003
_MOST_OF_ANOTHER_KIND = 0.2
MOST_OTHER_TYPES = 0.1
# Of `broad_structure`. Three quarters of the 6dFGS galaxies lie under 0.055, but only a quarter of type II supernovae.
# Half of the type Ia lie over 0.2.
_SMOOTH, _BROAD = 0.075, 0.12
# Beyond this, a quasar's broad lines have entered the optical.
_FURTHEST_SUPERNOVA = 0.3


@dataclass(frozen=True)
class Choice:
    """A preset, and why."""

    preset: str
    reason: str
    may_be_mixed: bool = False
    """Whether they are supernovae that nothing says are all of type Ia."""

    def __str__(self) -> str:
        return f"Preset: {self.preset}, for {PRESETS[self.preset].subject} ({self.reason})."


class NoPreset(InputError):
    """The data do not tell which preset they need."""

    @classmethod
    def because(cls, why: str) -> Self:
        names = ", ".join(f'"{name}" for {preset.subject}' for name, preset in PRESETS.items())
        return cls(f"the data do not tell what kind of object this is: {why}. Set PREPROCESS_preset: {names}")


def _kind_of(label: str) -> str | None:
    kinds = (kind for kind, pattern in _LABELS.items() if re.fullmatch(pattern, label, re.IGNORECASE))
    return next(kinds, "star" if mk_letter(label) else None)


def from_rows(rows: Table) -> Choice | None:
    """By the labels, phases and names; None if they say nothing. NoPreset if they say two things."""
    kinds: Counter[str | None] = Counter()
    for label, count in Counter(texts(rows, "label").tolist()).items():
        kinds[_kind_of(label) if label else ""] += count
    n_labelled, size = len(rows) - kinds[""], np.abs(numbers(rows, "redshift"))
    is_distant = bool((size > _STELLAR_REDSHIFT).sum() > len(rows) / 2)
    # A user's own groups may be called A, B and C.
    n_stars = 0 if kinds["star"] <= n_labelled / 2 and kinds[None] else kinds["star"]
    if is_distant and not kinds["galaxy"]:
        n_stars = 0
    found = {"star": n_stars, "galaxy": kinds["galaxy"], "transient": kinds["Ia"] + kinds["transient"]}
    (first, most), (second, next_most) = Counter(found).most_common(2)
    if next_most > _MOST_OF_ANOTHER_KIND * (most + next_most):
        raise NoPreset.because(f"{most:,} of the labels are a {first}'s, and {next_most:,} a {second}'s")
    if most and first != "transient":
        return Choice(first, f"the labels are classes of {PRESETS[first].subject}")
    if kinds["transient"] > MOST_OTHER_TYPES * n_labelled:
        return Choice("transient", "the labels include types other than Ia")
    if kinds["Ia"]:
        return Choice("supernova", "the labels are of type Ia")
    # A variable star has a phase too, but it runs from 0 to 1.
    phases = numbers(rows, "phase")
    if has(rows, "t_max") or ((phases < 0) | (phases > 1)).any():
        return Choice("supernova", "the spectra have phases", may_be_mixed=True)
    if sum(bool(_SUPERNOVA_NAME.fullmatch(name)) for name in texts(rows, "name").tolist()) > len(rows) / 2:
        return Choice("supernova", "the names are those of supernovae", may_be_mixed=True)
    return None


def from_spectra(rows: Table, spectra: Sequence[Spectrum]) -> Choice:
    """By a sample of the spectra and their rows, where `from_rows` has nothing to go on."""
    if sum(one.meta.get("format") in _STELLAR_SURVEYS for one in spectra) > len(spectra) / 2:
        return Choice("star", "the files are from a survey of stars")
    size = np.abs(numbers(rows, "redshift"))
    if (np.isfinite(size) | (numbers(rows, "rest_frame") == 1)).sum() < len(rows) / 2:
        raise NoPreset.because("there are no labels, phases or redshifts")
    if ((size > 0) & (size < _STELLAR_REDSHIFT)).sum() > (1 - MOST_OTHER_TYPES) * len(rows):
        return Choice("star", "the redshifts are those of stars")
    structure = [value for value in map(broad_structure, spectra) if np.isfinite(value)]
    usual, high = np.quantile(structure or [np.nan], [0.5, 0.75])
    if usual > _BROAD and (size > _FURTHEST_SUPERNOVA).sum() < len(rows) / 2:
        return Choice("supernova", "the spectra have redshifts and broad lines", may_be_mixed=True)
    if high < _SMOOTH and (size > _STELLAR_REDSHIFT).sum() > len(rows) / 2:
        return Choice("galaxy", "the spectra have redshifts and no broad lines")
    raise NoPreset.because("there are no labels or phases, and the lines might be a supernova's or another object's")


def broad_structure(spectrum: Spectrum) -> float:
    """The usual share by which the flux over 1% of the wavelength departs from that over 15%; NaN if unknown.

    Medians take out narrow lines and noise, and leave the lines of gas that moves at thousands of km/s.
    """
    edges = np.searchsorted(spectrum.wavelength, np.geomspace(4200, 7000, 52))
    bins = [part[np.isfinite(part)] for part in np.split(spectrum.flux, edges)[1:-1]]
    flux = np.array([np.median(part) for part in bins if len(part)])
    if len(flux) < 30 or np.median(flux) <= 0:
        return np.nan
    smooth = np.convolve(flux, np.full(15, 1 / 15), "valid")
    return float(1.4826 * np.median(np.abs(flux[7:-7] - smooth) / np.maximum(smooth, 0.1 * np.median(flux))))
