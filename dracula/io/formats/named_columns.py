"""Spectra from columns whose roles are known, alike for text, tables, extensions and the rows of an image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data import units
from dracula.data.flux_units import flux_kind
from dracula.io.checks import holds_several, looks_like_wavelength
from dracula.io.formats.headings import NO_WAVELENGTHS, Heading, understand, without_remarks
from dracula.io.formats.roles import ERROR_ROLES, Roles, advice, has_role, is_at_rest, listing
from dracula.io.interpret import Columns

_MOST_NOTED = 6


@dataclass
class Named:
    """Columns of one length."""

    headings: list[Heading]
    values: Callable[[int], Array]
    """The floats of the column with this index."""
    bad_bits: int | None = None
    """The bits of the mask that make a pixel unusable, where the format says."""

    @classmethod
    def of(cls, names: Sequence[str], stated: Sequence[str], values: Callable[[int], Array]) -> "Named":
        """`stated` are the columns' units, or '' where their names must tell."""
        headings = [understand(name) for name in names]
        return cls(
            [_with_unit(heading, unit or heading.unit) for heading, unit in zip(headings, stated, strict=True)], values
        )

    def require(self, roles: Roles) -> None:
        """Refuse unless there are a wavelength and a flux."""
        missing = [role for role in ("wavelength", "flux") if not has_role(roles, role)]
        if not missing:
            return
        # An example would be followed, so only a column that can have the role is given as one.
        free = [index for index, one in enumerate(self.headings) if not one.role and index not in roles.values()]
        axes = [index for index in free if looks_like_wavelength(self.values(index))] if "wavelength" in missing else []
        fluxes = [index for index in free if index not in axes]
        candidates = {role: axes if role == "wavelength" else fluxes for role in missing}
        example = f"SPECTRA_COLUMNS = {{{', '.join(f'{role!r}: its name or number' for role in missing)}}}"
        if all(len(indices) == 1 for indices in candidates.values()):
            example = advice(self.headings, **{role: indices[0] for role, indices in candidates.items()})
        raise InputError(
            f"none of the columns ({listing(self.headings)}) is known to be the {' or the '.join(missing)}; "
            f"say which is, as in {example}"
        )

    def spectra(self, roles: Roles, is_chosen: bool = False) -> list[Columns]:
        """One spectrum, or one for each value of a `spectrum` or `phase` column where the wavelengths start again.

        `is_chosen` says that the user named the mask, and so which way it runs.
        """
        self.require(roles)
        whole = self._spectrum(roles, is_chosen)
        key = next((role for role in ("spectrum", "phase") if role in roles), None)
        if key is None or not holds_several(whole.wavelength):
            return [whole]
        keys = self.values(roles[key])
        starts = np.flatnonzero(np.r_[True, np.nan_to_num(keys[1:]) != np.nan_to_num(keys[:-1])])
        parts = [whole.part(slice(start, end)) for start, end in zip(starts, [*starts[1:], None], strict=True)]
        for part, start in zip(parts, starts, strict=True):
            part.meta |= {"phase": float(self.values(roles["phase"])[start])} if "phase" in roles else {}
        return parts

    def _spectrum(self, roles: Roles, is_chosen: bool) -> Columns:
        edges = [roles[role] for role in ("wavelength_min", "wavelength_max") if "wavelength" not in roles]
        axis, flux = self.headings[edges[0] if edges else roles["wavelength"]], self.headings[roles["flux"]]
        wavelength = (self.values(edges[0]) + self.values(edges[1])) / 2 if edges else self.values(roles["wavelength"])
        columns = Columns(wavelength, self.values(roles["flux"]), wavelength_unit=axis.unit, flux_unit=flux.unit)
        columns.unit_is_certain, columns.flux_is_unnamed = axis.unit == "log10", not flux.text
        columns.needs_unit = axis.says(*NO_WAVELENGTHS)
        used = {*roles.values()} - {roles.get("spectrum"), roles.get("phase")}
        if kind := next((role for role in ERROR_ROLES if role in roles), None):
            columns.error, columns.error_unit = self.values(roles[kind]), self.headings[roles[kind]].unit
            columns.error_kind = None if kind == "error" else kind  # type: ignore[assignment]
        columns.masked, columns.zeros_are_data = self._masked(roles, is_chosen), "good" in roles
        columns.meta = self._frame(axis, wavelength)
        columns.meta["columns"] = {role: self._name(index) for role, index in roles.items() if index in used}
        if unused := [self._name(index) for index in range(len(self.headings)) if index not in used]:
            more = f" and {len(unused) - _MOST_NOTED} more" if len(unused) > _MOST_NOTED else ""
            columns.meta["notes"] = [f"not used: {', '.join(unused[:_MOST_NOTED])}{more}".replace(";", ",")]
        return columns

    def _name(self, index: int) -> str:
        return self.headings[index].text or f"column {index + 1}"

    def _masked(self, roles: Roles, is_chosen: bool) -> Array | None:
        if "good" in roles:
            return np.asarray(np.nan_to_num(self.values(roles["good"])) == 0)
        if "mask" not in roles:
            return None
        flags = np.nan_to_num(self.values(roles["mask"])).clip(-(2.0**62), 2.0**62)
        masked = flags != 0 if self.bad_bits is None else (flags.astype(np.int64) & self.bad_bits) != 0
        if self.bad_bits is None and not is_chosen and masked.mean() > 0.5:
            if len(np.unique(flags)) > 2:
                raise InputError(
                    f"{self._name(roles['mask'])} holds flags that are set for {masked.mean():.0%} of the pixels, and "
                    "the file does not say which are serious; set SPECTRA_COLUMNS = {'mask': None} to use every pixel"
                )
            good, bad = (advice(self.headings, **{role: roles["mask"]}) for role in ("good", "mask"))
            raise InputError(
                f"{self._name(roles['mask'])} is set for {masked.mean():.0%} of the pixels, so it may mark the good "
                f"ones; set {good} if it does, or {bad} if it marks the bad"
            )
        return np.asarray(masked)

    def _frame(self, axis: Heading, wavelength: Array) -> dict[str, Any]:
        meta: dict[str, Any] = {}
        if axis.says("vac", "vacuum", "air", "awav"):
            meta["medium"] = "vacuum" if axis.says("vac", "vacuum") else "air"
        at_rest = [index for index, one in enumerate(self.headings) if one.role == "wavelength" and is_at_rest(one)]
        if at_rest:
            meta |= {"rest_frame": is_at_rest(axis), "frame_from": f"its column {axis.text}"}
        if len(at_rest) == 1 and not is_at_rest(axis) and self.headings[at_rest[0]].unit == axis.unit != "log10":
            with np.errstate(divide="ignore", invalid="ignore"):
                one_plus_z = wavelength / self.values(at_rest[0])
            one_plus_z = one_plus_z[np.isfinite(one_plus_z)]
            if len(one_plus_z) and np.ptp(one_plus_z) < 1e-3 and 0.98 < one_plus_z[0] < 9:
                meta["redshift"] = round(float(np.median(one_plus_z)) - 1, 7)
        return meta


def _with_unit(heading: Heading, stated: str) -> Heading:
    stated, remarks = without_remarks(units.without_latex(stated))
    heading = replace(heading, words=heading.words + remarks) if remarks else heading
    # A unit of `mag` says less than a name of ABMAG, and `Angstrom` under LOGLAM is that of the wavelength itself.
    if not stated or heading.unit == "log10" or (stated.lower() == "mag" and heading.unit.endswith("mag")):
        return heading
    # Under the name FLAM, erg/s/cm2 has only lost its last part.
    if heading.says("flam") and flux_kind(stated) == "nufnu":
        return replace(heading, unit="flam")
    return replace(heading, unit="nufnu" if heading.unit == "nufnu" else stated)


def filled(values: Any) -> Array:
    """A table column as flat floats, with NaN for its masked cells."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.ma.filled(np.ma.asarray(values).astype(float), np.nan)).ravel()
