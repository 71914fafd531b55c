"""The typer's look at spectra on their way to another model: is the type right, and the redshift?"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.rows import UNLIKE
from dracula.data.spectrum import Spectrum
from dracula.prepare.batch import LeftOut, Read
from dracula.typer.answers import CONTRADICTED, TOO_NOISY, TOO_SHORT, Given, answer
from dracula.typer.model import shipped
from dracula.typer.observed import on_grid
from dracula.typer.types import group_of, is_transient, types_of

PRESETS = ("supernova", "transient")
"""Those whose spectra it knows."""

_SURE_OF_ANOTHER_GROUP = 0.8
_SURE, _LEAST_RECOGNISED, _LEAST_SHARE = 0.7, 0.6, 0.04


@dataclass(frozen=True)
class Review:
    """What to do. Call it with what was read."""

    groups: tuple[str, ...] = ()
    """Those of the model's training spectra. With none, nothing is checked."""
    fits_redshift: bool = False
    """For the spectra that have none."""

    def __call__(self, block: list[Read]) -> list[Read]:
        """The same spectra, with what was found in their `meta`; or why one has no redshift."""
        reviewed, wanted = list(block), {}
        for place, (identity, spectrum) in enumerate(block):
            if isinstance(spectrum, Spectrum) and (self.groups or (self.fits_redshift and _lacks_redshift(spectrum))):
                try:
                    wanted[place] = spectrum, on_grid(spectrum)
                except InputError as error:
                    if self.fits_redshift and _lacks_redshift(spectrum):
                        reviewed[place] = identity, LeftOut(f"no redshift could be fitted: {error}")
        if not wanted:
            return reviewed
        typer, metas = shipped(), [spectrum.meta for spectrum, _ in wanted.values()]
        given = Given(
            np.array([meta.get("redshift") for meta in metas], float),
            np.array([bool(meta.get("rest_frame")) for meta in metas]),
        )
        found = answer(typer, np.array([flux for _, flux in wanted.values()]), given)
        foreign = found.probabilities @ np.array([group_of(name) not in self.groups for name in typer.types])
        for row, (place, (spectrum, _)) in enumerate(wanted.items()):
            line = {name: values[row] for name, values in found.columns.items()}
            reviewed[place] = block[place][0], self._reviewed(spectrum, line, foreign[row])
        return reviewed

    def _reviewed(self, spectrum: Spectrum, line: dict[str, Any], foreign: float) -> Spectrum | InputError:
        findings = {}
        if self.groups:
            findings = {"typed_as": line["type"], "fitted_redshift": line["fitted_redshift"]}
            findings["type_check"] = _doubt(line, foreign)
        if not (self.fits_redshift and _lacks_redshift(spectrum)):
            return replace(spectrum, meta=spectrum.meta | {"review": findings})
        if reason := _why_no_redshift(line):
            return LeftOut(f"no redshift could be fitted: {reason}; give one in the catalogue")
        findings |= {"redshift_from": "fitted", "redshift_error": line["redshift_error"]}
        return replace(spectrum, meta=spectrum.meta | {"redshift": float(line["redshift"]), "review": findings})


def _lacks_redshift(spectrum: Spectrum) -> bool:
    return not spectrum.meta.get("rest_frame") and bool(np.isnan(np.array(spectrum.meta.get("redshift"), float)))


def _doubt(line: dict[str, Any], foreign: float) -> str:
    if TOO_NOISY in line["flag"] or TOO_SHORT in line["flag"]:
        return ""
    if foreign >= _SURE_OF_ANOTHER_GROUP and not is_transient(line["group"]):
        return UNLIKE
    if foreign >= _SURE_OF_ANOTHER_GROUP:
        return f"another type than the training spectra: {line['type']}"
    if CONTRADICTED in line["flag"]:
        return f"{CONTRADICTED}: {line['fitted_redshift']:.3f} fits better"
    return ""


def _why_no_redshift(line: dict[str, Any]) -> str:
    if line["flag"] or not is_transient(line["group"]):
        return f"it is {line['flag'] or line['group']}"
    if line["runner_up"] and not abs(line["runner_up_redshift"] - line["redshift"]) < 0.02:
        other = "" if np.isnan(line["runner_up_redshift"]) else f" at {line['runner_up_redshift']:.3f}"
        return f"it may be {line['group']} at {line['redshift']:.3f} or {line['runner_up']}{other}"
    return ""


def sure_groups(flux: Array, given: Given) -> list[str]:
    """The group of each spectrum that is surely a transient. None, unless most of the sample are."""
    found = answer(shipped(), flux, given).columns
    sure = [group for group in found["group"][found["probability"] >= _SURE].tolist() if is_transient(group)]
    return sure if len(sure) >= _LEAST_RECOGNISED * len(flux) else []


def groups_among(flux: Array, given: Given, labels: Iterable[str] = ()) -> list[str]:
    """The groups in a sample on the typer's grid, by its answers and by labels. None, if it is not of supernovae."""
    if not (sure := sure_groups(flux, given)):
        return []
    common = {group for group, count in Counter(sure).items() if count >= _LEAST_SHARE * len(sure)}
    return sorted(common | {group_of(name) for label in set(labels) for name in types_of(label)})
