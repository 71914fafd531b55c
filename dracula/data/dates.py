"""Dates as Modified Julian Dates, and supernova phases."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dracula.core import text
from dracula.core.errors import InputError

_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
_JD_OFFSET = 2400000.5
_LATEST_MJD = 70000
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(\.\d+)?(?:[T ](.*))?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4})(?:[T ](.*))?")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d")


def is_sentinel(value: float) -> bool:
    """Whether a number is one of the runs of nines (-99, 999, 99999.9) that stand for 'unknown'."""
    return re.fullmatch(r"(-99+|999+)\.(9+|0)", repr(float(value))) is not None


def days_come_first(cells: Iterable[str]) -> bool | None:
    """Whether dates such as 01/02/2024 are day/month, if others among them settle it."""
    matches = [match for cell in cells if (match := _YEAR_LAST.fullmatch(cell))]
    first, second = (any(int(match[group]) > 12 for match in matches) for group in (1, 3))
    return None if first == second else first


def to_mjd(cell: str, day_first: bool | None = None) -> float:
    """The MJD of an MJD, a JD or a calendar date; NaN for a blank."""
    cell = cell.strip()
    if text.is_blank(cell):
        return math.nan
    if match := _YEAR_FIRST.fullmatch(cell):
        year, month, day, fraction, time = match.groups()
        return _calendar(cell, int(year), int(month), int(day), time) + float(fraction or 0)
    if match := _YEAR_LAST.fullmatch(cell):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if day_first is None and match[2] != "." and first != second and max(first, second) <= 12:
            raise InputError(f"{cell!r} may be day/month or month/day; write it as YYYY-MM-DD or an MJD")
        day, month = (second, first) if second > 12 or day_first is False else (first, second)
        return _calendar(cell, year, month, day, match[5])
    if text.is_number(cell):
        return _from_number(cell, float(text.to_numbers([cell])[0]))
    if match := re.fullmatch(r"(\w+)[-\s]+(\w+)[-,\s]+(\d+)(?:[T ](.*))?", cell):
        for layout in _MONTH_NAMED:
            with suppress(ValueError):
                date = datetime.strptime(" ".join(match.groups()[:3]), layout)
                return _calendar(cell, date.year, date.month, date.day, match[4])
    raise InputError(f"{cell!r} is not a date; write it as YYYY-MM-DD, an MJD or a JD")


def _from_number(cell: str, value: float) -> float:
    if is_sentinel(value) or value == 0:
        return math.nan
    if 2.4e6 < value < 2.5e6:
        return value - _JD_OFFSET
    # Six digits, or five that would be an MJD after 2050, are YYMMDD, DDMMYY or MMDDYY.
    if re.fullmatch(r"\d{6}([.,]\d*)?", cell) or _LATEST_MJD < value < 1e5:
        raise InputError(f"{cell!r} may be YYMMDD or another short date, and is no MJD; write it as YYYY-MM-DD")
    if 1e4 < value <= _LATEST_MJD:
        return value
    if 1.8e7 < value < 2.2e7:
        digits = int(value)
        return _calendar(cell, digits // 10000, digits // 100 % 100, digits % 100, None) + value - digits
    raise InputError(f"{cell!r} is neither an MJD nor a JD; write the whole date")


def _calendar(cell: str, year: int, month: int, day: int, time: str | None) -> float:
    clock = re.sub(r"^(\d):", r"0\1:", re.sub(r"\s*UTC?$", "", (time or "00:00").strip()))
    try:
        if half := re.fullmatch(r"(\d\d)(.*?)\s*([AP])M", clock, re.IGNORECASE):
            clock = f"{int(half[1]) % 12 + 12 * (half[3] in 'Pp'):02}{half[2]}"
        moment = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}")
    except ValueError:
        raise InputError(f"{cell!r} is not a date; write it as YYYY-MM-DD hh:mm:ss") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _MJD_ZERO).total_seconds() / 86400


def rest_frame_phase(mjd: Any, t_max: Any, redshift: Any) -> Any:
    """Days from maximum light, as the supernova counts them; for numbers or arrays."""
    return (mjd - t_max) / (1 + redshift)
