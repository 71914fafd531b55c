"""Which preset the data point to. docs/presets.md gives the rules."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core.errors import InputError
from dracula.data.kinds import STELLAR_REDSHIFT, kind_of, kind_of_type, without_remark
from dracula.data.rows import has, numbers, texts
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import group_of
from dracula.presets.registry import PRESETS

_SUPERNOVA_NAME = re.compile(r"(?i)(sn|at)[ _]?(19|20)\d\d[a-z]{1,4}|(ztf|atlas|i?ptf|lsq|asassn-)\d\d[a-z]{1,7}|snf.+")
_STELLAR_SURVEYS = {"APOGEE", "GALAH", "Gaia"}
_KINDS = ("star", "galaxy", "quasar", "transient")
"""Each has a preset of its name."""
_MOST_OF_ANOTHER_KIND = 0.2
_MOST_OTHER_TYPES = 0.1
_LEAST_RECOGNISED = 0.35
"""The share of a sample that the shipped models must be sure of. Of noisy galaxies in counts, they are sure of half."""
_LEAST_TRANSIENTS = 0.6
"""The share that must surely be transients, to overrule the rows."""


@dataclass(frozen=True)
class Choice:
    """A preset, and why."""

    preset: str
    reason: str
    may_be_mixed: bool = False
    """Whether they are supernovae that nothing says are all of type Ia."""
    others: str = ""
    """If the sample holds several kinds: their counts, and how to take each."""
    typed_sample: dict[str, str] = field(default_factory=dict)
    """The shipped models' answers, if they were asked."""

    def __str__(self) -> str:
        return f"Preset: {self.preset}, for {PRESETS[self.preset].subject} ({self.reason})."


class NoPreset(InputError):
    """The data do not tell which preset they need."""

    @classmethod
    def because(cls, why: str) -> Self:
        names = ", ".join(f'"{name}" for {preset.subject}' for name, preset in PRESETS.items())
        return cls(f"the data do not tell what kind of object this is: {why}. Set PREPROCESS_preset: {names}")

    @classmethod
    def of_mixture(cls, mixture: str) -> Self:
        return cls(f"PREPROCESS_preset must be set: {mixture}")


def _mixture(which: str, kinds: Counter[str], options: str = "") -> str:
    """The count of each kind, and the command that takes it; '' if there is only one."""
    if len(found := (+kinds).most_common()) < 2:
        return ""
    counts = ", ".join(f"{count:,} {kind}" for kind, count in found)
    ways = "".join(f"\n  DRAC_INIT --preset {kind}{options}   # {PRESETS[kind].subject}" for kind, _ in found)
    advice = "A preset keeps only its own. To take each, in a folder of its own:"
    return f"{which} of several kinds ({counts}). {advice}{ways}"


def from_rows(rows: Table) -> Choice | None:
    """By the labels, phases and names; None if they say nothing. NoPreset if they say two things."""
    kinds: Counter[str | None] = Counter()
    n_type_ia = 0
    for label, count in Counter(filter(None, texts(rows, "label").tolist())).items():
        kinds[kind := kind_of(label)] += count
        n_type_ia += count * (kind == "transient" and group_of(without_remark(label)) == "Ia")
    n_labelled = kinds.total() - kinds["sky"]
    size = np.abs(numbers(rows, "redshift"))
    n_extragalactic = kinds["galaxy"] + kinds["quasar"]
    # A user's own groups may be called A, B and C.
    has_own_groups = kinds["star"] <= n_labelled / 2 and kinds[None]
    if (has_own_groups or (size > STELLAR_REDSHIFT).sum() > len(rows) / 2) and not n_extragalactic:
        del kinds["star"]
    # A survey's plate holds both galaxies and quasars. The commoner of the two gets its preset.
    found = Counter(star=kinds["star"], galaxy=n_extragalactic, transient=kinds["transient"])
    (first, most), (_, next_most) = found.most_common(2)
    mixture = _mixture(f"the labels of {len(rows):,} spectra are", Counter({kind: kinds[kind] for kind in _KINDS}))
    if next_most > _MOST_OF_ANOTHER_KIND * (most + next_most):
        raise NoPreset.of_mixture(mixture)
    if first == "galaxy" and kinds["quasar"] > kinds["galaxy"]:
        return Choice("quasar", "most of the labels are quasars'", others=mixture)
    if most and first != "transient":
        return Choice(first, f"the labels are classes of {PRESETS[first].subject}", others=mixture)
    if kinds["transient"] - n_type_ia > _MOST_OTHER_TYPES * n_labelled:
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


def from_surveys(rows: Table, spectra: Sequence[Spectrum]) -> Choice | None:
    """For stars, which may have been observed outside the optical, by their files' format or their redshifts."""
    if sum(one.meta.get("format") in _STELLAR_SURVEYS for one in spectra) > len(spectra) / 2:
        return Choice("star", "the files are from a survey of stars")
    size = np.abs(numbers(rows, "redshift"))
    if ((size > 0) & (size < STELLAR_REDSHIFT)).sum() > (1 - _MOST_OTHER_TYPES) * len(rows):
        return Choice("star", "the redshifts are those of stars")
    return None


def from_answers(categories: Counter[str], n_typed: int, likely: Choice | None) -> Choice:
    """By how many of a sample the shipped models put surely in each category. The rows made one choice `likely`."""
    kinds = Counter(kind_of_type(name) for name in categories.elements())
    kinds, n_blank = Counter({kind: kinds[kind] for kind in _KINDS}), kinds["noise"]
    (first, most), (_, next_most) = kinds.most_common(2)
    is_recognised = most > 0 and kinds.total() >= _LEAST_RECOGNISED * (n_typed - n_blank)
    if likely and not (is_recognised and kinds["transient"] >= _LEAST_TRANSIENTS * n_typed):
        return likely
    if not is_recognised:
        raise NoPreset.because(
            f"there are no labels or phases, and {kinds.total()} of {n_typed} spectra could be typed"
        )
    mixture = _mixture(f"the {n_typed} spectra that were typed are", kinds, " --set PREPROCESS_fit_redshift=True")
    if next_most > _MOST_OF_ANOTHER_KIND * (most + next_most) and not likely:
        raise NoPreset.of_mixture(mixture)
    if first != "transient":
        return Choice(first, f"{most} of {n_typed} spectra that were typed are such", others=mixture)
    if (others := most - categories["Ia"]) > _MOST_OTHER_TYPES * most:
        return Choice("transient", f"{others} of {most} that were typed are not of type Ia")
    return Choice("supernova", "they are typed as Ia")
