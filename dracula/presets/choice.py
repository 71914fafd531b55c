"""Which preset the data point to. docs/presets.md gives the rules."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core.errors import InputError
from dracula.data.kinds import STELLAR_REDSHIFT, kind_of, without_remark
from dracula.data.rows import has, numbers, texts
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import group_of
from dracula.presets.registry import PRESETS

_SUPERNOVA_NAME = re.compile(r"(?i)(sn|at)[ _]?(19|20)\d\d[a-z]{1,4}|(ztf|atlas|i?ptf|lsq|asassn-)\d\d[a-z]{1,7}|snf.+")
_STELLAR_SURVEYS = {"APOGEE", "GALAH", "Gaia"}
_MOST_OF_ANOTHER_KIND = 0.2
MOST_OTHER_TYPES = 0.1
# Of `broad_structure`. Three quarters of the 6dFGS galaxies lie under 0.055, but only a quarter of type II supernovae.
# Half of the type Ia lie over 0.2.
_SMOOTH = 0.075
_BROAD = 0.12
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


def from_rows(rows: Table) -> Choice | None:
    """By the labels, phases and names; None if they say nothing. NoPreset if they say two things."""
    kinds: Counter[str | None] = Counter()
    n_type_ia = 0
    for label, count in Counter(filter(None, texts(rows, "label").tolist())).items():
        kinds[kind := kind_of(label)] += count
        n_type_ia += count * (kind == "transient" and group_of(without_remark(label)) == "Ia")
    n_labelled, size = kinds.total() - kinds["sky"], np.abs(numbers(rows, "redshift"))
    n_extragalactic = kinds["galaxy"] + kinds["quasar"]
    # A user's own groups may be called A, B and C.
    has_own_groups = kinds["star"] <= n_labelled / 2 and kinds[None]
    if (has_own_groups or (size > STELLAR_REDSHIFT).sum() > len(rows) / 2) and not n_extragalactic:
        del kinds["star"]
    # A survey's plate holds both galaxies and quasars. The commoner of the two gets its preset.
    found = Counter(star=kinds["star"], galaxy=n_extragalactic, transient=kinds["transient"])
    (first, most), (_, next_most) = found.most_common(2)
    if next_most > _MOST_OF_ANOTHER_KIND * (most + next_most):
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common() if kind in {*found, "quasar"})
        raise NoPreset.because(f"the labels are of several kinds ({counts}), and a preset keeps only its own")
    if first == "galaxy" and kinds["quasar"] > kinds["galaxy"]:
        return Choice("quasar", "most of the labels are quasars'")
    if most and first != "transient":
        return Choice(first, f"the labels are classes of {PRESETS[first].subject}")
    if kinds["transient"] - n_type_ia > MOST_OTHER_TYPES * n_labelled:
        return Choice("transient", "the labels include types other than Ia")
    if n_type_ia:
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
    if ((size > 0) & (size < STELLAR_REDSHIFT)).sum() > (1 - MOST_OTHER_TYPES) * len(rows):
        return Choice("star", "the redshifts are those of stars")
    structure = [value for value in map(broad_structure, spectra) if np.isfinite(value)]
    usual, high = np.quantile(structure or [np.nan], [0.5, 0.75])
    if usual > _BROAD and (size > _FURTHEST_SUPERNOVA).sum() < len(rows) / 2:
        return Choice("supernova", "the spectra have redshifts and broad lines", may_be_mixed=True)
    if high < _SMOOTH and (size > STELLAR_REDSHIFT).sum() > len(rows) / 2:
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
