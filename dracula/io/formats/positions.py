"""Right ascension and declination, as headers write them."""

import re

_SEXAGESIMAL = re.compile(r"([-+]?)(\d{1,2})[:hd ]\s*(\d{1,2})[:m ]\s*(\d{1,2}(?:\.\d*)?)s?")


def sky_position(ra: str, dec: str, degrees_per_unit: float = 1) -> dict[str, float | None]:
    """`ra` and `dec` in degrees; None unless both are understood. Sexagesimal right ascension is in hours."""
    east, north = _degrees(ra, 15, degrees_per_unit), _degrees(dec, 1, 1)
    if east is None or north is None or not (0 <= east <= 360 and abs(north) <= 90) or east == north == 0:
        return {"ra": None, "dec": None}
    return {"ra": round(east, 7), "dec": round(north, 7)}


def _degrees(cell: str, sexagesimal_unit: float, decimal_unit: float) -> float | None:
    if match := _SEXAGESIMAL.fullmatch(cell.strip()):
        size = int(match[2]) + int(match[3]) / 60 + float(match[4]) / 3600
        return sexagesimal_unit * (-size if match[1] == "-" else size)
    return decimal_unit * float(cell) if re.fullmatch(r"\s*[-+]?\d+\.?\d*(e[-+]?\d+)?\s*", cell) else None
