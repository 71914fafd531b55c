"""The user's own lines, as measurements that suit a kind of object."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from dracula.core.parameters import Parameters, checked
from dracula.data.lines import NEBULAR, VACUUM_WAVELENGTH, transitions
from dracula.data.units import LIGHT_SPEED
from dracula.measure.components import Family
from dracula.measure.continua import starlight, straight
from dracula.measure.emission import ASPECTS, Blend, Reported
from dracula.measure.quantities import Measurement
from dracula.measure.troughs import Trough
from dracula.presets.base import Preset
from dracula.presets.registry import PRESETS

Lines = Mapping[str, Mapping[Literal["absorption", "emission"], float]]
_WAVELENGTHS = (900.0, 55_000.0)
_SAME_LINE = 250.0
"""In km/s. A known line that is this near is the user's own."""


def _measurement(name: str, way: str, rest: float, kind: str) -> Measurement:
    is_absorption = way == "absorption"
    if is_absorption and kind == "transient":
        return Trough(name, name, rest, (1000, 28_000))
    is_narrow = is_absorption or kind in {"star", "galaxy"}
    reach = (4000 if is_narrow else 12_000) / LIGHT_SPEED
    offsets = {one: abs(VACUUM_WAVELENGTH[one] / rest - 1) for one in NEBULAR if not is_absorption}
    near = [one for one, offset in offsets.items() if _SAME_LINE / LIGHT_SPEED < offset < reach]
    permitted = (name, *(one for one in near if not one.startswith("[")))
    families = (
        Family(110, (15, 700), reach=700, is_required=is_narrow),
        Family(
            1500,
            (250, 1500 if is_narrow else 6000),
            1500,
            permitted,
            is_broad=True,
            is_required=not is_narrow,
            evidence=60,
        ),
    )
    return Blend(
        {name: {rest: 1.0}} | transitions(*near),
        ((rest * (1 - reach), rest * (1 + reach)),),
        starlight if kind == "galaxy" and not is_absorption else straight,
        families if is_narrow else families[::-1],
        (Reported(name, (name,), {aspect: f"{name}_{aspect}" for aspect in ASPECTS}, is_broad=None),),
        is_absorption=is_absorption,
    )


def own_measurements(lines: Lines, kind: str) -> tuple[Measurement, ...]:
    return tuple(_measurement(name, *pair, kind) for name, line in lines.items() for pair in line.items())


def with_lines(preset: Preset, lines: Lines) -> Preset:
    own = own_measurements(lines, preset.kind)
    by_cluster = (*preset.by_cluster, *(one.quantities[0].key for one in own))
    return replace(preset, measurements=preset.measurements + own, own=own, by_cluster=by_cluster)


def _checked(lines: Lines) -> Lines:
    taken = {"radial_velocity", *(one.key for preset in PRESETS.values() for one in preset.quantities)}
    for name, line in lines.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
            raise ValueError(f"{name!r} is to start the names of columns; use up to 40 letters, digits and _")
        if len(line) != 1 or not _WAVELENGTHS[0] < min(line.values()) < _WAVELENGTHS[1]:
            wanted = "{'emission': 4687} or {'absorption': 8579}, with a wavelength from 900 to 55,000 Å"
            raise ValueError(f"{name!r} is {dict(line)}; give {wanted}")
        ways = (one for kind in ("transient", "star") for one in own_measurements({name: line}, kind))
        if clashes := taken & {quantity.key for one in ways for quantity in one.quantities}:
            raise ValueError(f"{name!r} would give the column {min(clashes)}, which DRACULA has; choose another name")
    return lines


OwnLines = Annotated[
    dict[str, dict[Literal["absorption", "emission"], float]], Field(max_length=50), AfterValidator(_checked)
]


class LinesArgument(Parameters):
    lines: OwnLines


def checked_lines(lines: Lines | None) -> Lines:
    """The `lines` of a Python call, checked as LINES is."""
    return checked(LinesArgument, {"lines": lines or {}}).lines
