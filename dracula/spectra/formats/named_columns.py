"""Wavelength, flux and error among named columns, in text and in tables."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.spectra.interpret import Columns
from dracula.spectra.spectrum import ErrorKind

_FLUX = r"(flux|flam|flambda|fnu|f|spec|spectrum|fluxdensity|intensity|counts|abmag)"
_UNIT = r"(a|aa|ang|angstroms?|nm|um|microns?)"
# Matched whole against a name in lower case, without its unit or punctuation.
_ROLES = {
    "wavelength": rf"(obs|rest|air|vac)?(w|wl|wav|wave|wavel|wavelen|wavelengths?|lam|lambda|λ|awav|spectralaxis)"
    rf"(obs|rest|air|vac|vacuum)?{_UNIT}?|loglam|logwave|freq|frequency",
    "flux": rf"{_FLUX}(obs|cal|m?jy|ujy)?",
    "ivar": rf"{_FLUX}?(ivar|invvar|inversevariance)",
    "variance": rf"{_FLUX}?(var|variance)|var{_FLUX}",
    "sigma": rf"{_FLUX}?(err|errs|errors?|sig|sigma|std|stddev|stdev|unc|uncertainty|noise|staterr|σ)(m?jy|ujy)?"
    rf"|(e|d|err|error|sigma){_FLUX}",
    "mask": r"mask|dq|qual|quality|andmask|bad|badpix",
}
_ERROR_KINDS: tuple[ErrorKind, ...] = ("sigma", "variance", "ivar")


def split_unit(heading: str) -> tuple[str, str]:
    """The plain name and the unit in a heading such as `Wavelength (nm)`."""
    match = re.fullmatch(r"(.*?)\s*[\[(](.*)[\])]", heading.strip())
    name, unit = match.groups() if match else (heading, "")
    return re.sub(r"[\W_]", "", name.lower()), unit


def find_roles(headings: Sequence[str]) -> dict[str, int]:
    """The column that plays each role. One named for the role itself wins, then the first."""
    names = [split_unit(heading)[0] for heading in headings]
    roles = {}
    for role, pattern in _ROLES.items():
        matches = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
        if matches:
            roles[role] = names.index(role) if role in names else matches[0]
    return roles


def from_named(
    headings: Sequence[str], units: Sequence[str], column: Any, roles: dict[str, int], bad_bits: int = -1
) -> Columns:
    """The spectrum in named columns. `column(i)` gives the values of the i-th."""
    axis, flux = roles["wavelength"], roles["flux"]
    axis_name, axis_unit = split_unit(headings[axis])
    flux_name, flux_unit = split_unit(headings[flux])
    if axis_name.startswith("log"):
        axis_unit = "log10"
    elif suffix := re.search(r"(angstroms?|nm|um|microns?)$", axis_name.replace("vacuum", "")):
        axis_unit = axis_unit or suffix[1]
    if implied := re.search("fnu|abmag|m?jy|ujy", flux_name):
        flux_unit = flux_unit or implied[0].replace("jy", "Jy")
    columns = Columns(
        column(axis),
        column(flux),
        wavelength_unit="log10" if axis_unit == "log10" else units[axis] or axis_unit,
        flux_unit=units[flux] or flux_unit,
    )
    if axis_name.startswith("freq") and not columns.wavelength_unit:
        raise InputError("the frequency column has no unit; name it, for example, 'frequency (Hz)'")
    if kind := next((kind for kind in _ERROR_KINDS if kind in roles), None):
        columns.error, columns.error_kind = column(roles[kind]), kind
    if "mask" in roles:
        columns.masked = (np.nan_to_num(column(roles["mask"])).astype(np.int64) & bad_bits) != 0
    if re.search("vac|air|awav", axis_name):
        columns.meta["medium"] = "vacuum" if "vac" in axis_name else "air"
    if "rest" in axis_name:
        columns.meta["rest_frame"] = True
    return columns


def filled(values: Any) -> Array:
    """A table column as flat floats, with NaN for its masked cells."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.ma.filled(np.ma.asarray(values).astype(float), np.nan)).ravel()
