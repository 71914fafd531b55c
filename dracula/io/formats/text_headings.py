"""The names and units of the columns, among the lines above a text spectrum's numbers."""

import re
from dataclasses import dataclass

from dracula.core import text
from dracula.core.errors import InputError
from dracula.data import units
from dracula.io.formats.headings import understand

_LINES_SEARCHED = 5
_UNITLESS = {"", "-", "--", "none", "unknown", "pixel", "pixels"}
_PROSE = re.compile(r"(?i)[:=]|(^|\s)(is|are|was|of|the|by|with|from|for|to|and|in|has|not|calibrated|corrected)(\s|$)")
# These follow "wavelength" in a remark, but may name a column too.
_ABOUT_THE_AXIS = re.compile(r"(?i)calibration|range|coverage|solution|scale|\d[\d.,–-]{2,}")
_NUMBERED = re.compile(r"(?i)[#%!;\s]*(?:col(?:umn)?\.?\s*)?(\d{1,2})(?:\s*[:=.)-]\s*|\s+)(\D.*)")
_MENTIONS_AXIS = re.compile(r"(?i)wav|lam|\bwl|λ")
_INTRODUCTION = re.compile(r"(?i)^(columns?|cols|fields|format)\s*[:=]\s*")
# Words that belong to the name after them, or before them, where names are set apart by spaces alone.
_OPENS = re.compile(
    r"(?i)\b(rest|observed|obs|air|vacuum|object|sky|inverse|ab|st|relative|scaled|normali[sz]ed|calibrated)[ -]"
    r"(?=(frame )?(wave|flux|var|mag))"
)
_CLOSES = re.compile(r"(?i)(?<=flux) (?=(err|unc|dens|var|sigma))")


@dataclass
class Titles:
    """What the header says of each column; '' where it says nothing."""

    names: list[str]
    units: list[str]
    unknown: list[str]
    """A line that may be the names, though none of its words is understood."""


def find_titles(header: list[str], separator: str, width: int, asked_for: set[str]) -> Titles:
    """`asked_for` are the names in SPECTRA_COLUMNS, in lower case, which mark a line as the names too."""
    titles = Titles(_numbered(header, width), [""] * width, [])
    lines = [_bare(line) for line in header if re.search(r"\w", line)]
    # Far above the numbers, only a line that names both a wavelength and a flux can be told from a remark.
    for line in filter(_MENTIONS_AXIS.search, lines[:-_LINES_SEARCHED]):
        cells = _cells(line, separator, width)
        if {"wavelength", "flux"} <= set(map(_role, cells)) and _are_names(line, cells, asked_for):
            titles.names = cells
    for line in lines[-_LINES_SEARCHED:]:
        cells = _cells(line, separator, width)
        axis = next((i for i, name in enumerate(titles.names) if _role(name).startswith("wavelength")), 0)
        if _are_names(line, cells, asked_for) and _roles_named(cells) >= _roles_named(titles.names):
            titles.names = cells
            if not any(
                _role(name) == "wavelength" and _is_length(unit) for name, unit in zip(cells, titles.units, strict=True)
            ):
                titles.units = [""] * width  # What stood above the names was a title.
        elif cells and _is_length(cells[axis]) and not any(re.match(r"/|\w+\^?-1$", cell) for cell in cells):
            titles.units = ["" if cell.lower() in _UNITLESS else cell.strip("[]") for cell in cells]
        elif axis == 0 and len(words := line.split(None, 1)) == 2 and len(words[0]) > 1 and _is_length(words[0]):
            # Units such as "erg / (s cm2 Hz)" hold spaces, so the rest of the line is the flux's.
            titles.units = [*words, *titles.units[2:]]
        elif not cells and not any(titles.names) and line is lines[-1]:
            titles.names = _of_another_count(line, separator, width)
        elif cells and line is lines[-1] and not _PROSE.search(line):
            titles.unknown = cells
    return titles


def _bare(line: str) -> str:
    return _INTRODUCTION.sub("", re.sub(r"^[#%!\s]*(;+ +)?", "", line).rstrip(" "))


def _role(name: str) -> str:
    return understand(name).role or ""


def _is_length(cell: str) -> bool:
    return units.wavelength_unit(cell) is not None


def _numbered(header: list[str], width: int) -> list[str]:
    """From lines such as "Column 2: flux in mJy"."""
    names = [""] * width
    for match in filter(None, map(_NUMBERED.match, header)):
        if 1 <= int(match[1]) <= width:
            names[int(match[1]) - 1] = re.sub(r"\s+in (?:units of )?(.*)", r" (\1)", match[2].strip())
    return names if any(_role(name) == "wavelength" for name in names) else [""] * width


def _splits(line: str, separator: str) -> list[list[str]]:
    joined = _CLOSES.sub("_", _OPENS.sub(r"\1_", line))
    with_units = r"[^\s,;\[(]+(?:\s*[\[(].*?[\])](?=[\s,;]|$))?"
    return [
        re.split(r"\t|\s{2,}|,\s*", line) if separator == text.WHITESPACE else text.split_line(line, separator),
        re.findall(with_units, line),
        re.findall(with_units, joined),
        text.split_line(line, text.WHITESPACE) if '"' in line else [],
        re.findall(r"[\[(].*?[\])](?=[\s,;]|$)", line) if line.startswith(("(", "[")) else [],
    ]


def _cells(line: str, separator: str, width: int) -> list[str]:
    """A header line as one cell per column, or nothing if it does not split that way."""
    splits = _splits(line, separator)
    return next((cells[:width] for cells in splits if len(cells) >= width and not any(cells[width:])), [])


def _are_names(line: str, cells: list[str], asked_for: set[str]) -> bool:
    if any(cell.casefold() in asked_for for cell in cells):
        return True
    # "Wavelength in nm" is a remark, though it has a word for each of three columns.
    is_sentence = any(map(_PROSE.fullmatch, cells)) and not re.search(r"[,;|\t]", line)
    if not cells or is_sentence or re.match(r"[\w\- ]+\s*[:=]", line):
        return False
    # "Final spectrum v2" is a title, and "Angstrom flux" a line of units.
    says_flux = any(_role(cell) == "flux" and not understand(cell).says("spec", "spectrum") for cell in cells)
    if _has_axis(cells):
        return says_flux or not any(map(_ABOUT_THE_AXIS.fullmatch, cells))
    return says_flux and not (_is_length(cells[0]) and len(cells[0]) > 1)


def _has_axis(names: list[str]) -> bool:
    return any(_role(name).startswith("wavelength") for name in names)


def _roles_named(names: list[str]) -> int:
    return _has_axis(names) + any(_role(name) == "flux" for name in names)


def _of_another_count(line: str, separator: str, width: int) -> list[str]:
    """Names that are fewer or more than the columns. They count from the first, if that is the wavelength."""
    cells = [cell for cell in _splits(line, separator)[2] if not _is_length(cell) or _role(cell)]
    roles = [_role(cell) for cell in cells]
    is_heading = any(role.startswith("wavelength") for role in roles) and "flux" in roles
    if not is_heading or _PROSE.search(re.sub(r"[\[(].*?[\])]", "", line)):
        return [""] * width
    if not roles[0].startswith("wavelength") or (len(cells) > width and roles[1] != "flux"):
        raise InputError(
            f"there are {len(cells)} headings ({', '.join(cells)}) over {width} columns; give each column one"
        )
    kept = cells if len(cells) < width else cells[:2]
    return [*kept, *[""] * (width - len(kept))]
