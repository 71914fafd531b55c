"""Cells and numbers from text, however it was saved."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError

TEXT = np.dtypes.StringDType()
BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "none", "null", "-", "--", "---", "...", "?", "indef"})
WHITESPACE = " "
TRUTH = dict.fromkeys(("1", "1.0", "1,0", "t", "true", "y", "yes"), True)
TRUTH |= dict.fromkeys(("0", "0.0", "0,0", "f", "false", "n", "no"), False)
"""The ways to write yes and no, in lower case."""
_GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+")
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)")
_SPELLING = str.maketrans({"−": "-", "d": "e", "\xa0": None, "\u202f": None, "'": None, "’": None})  # noqa: RUF001
HASH_COMMENT = r"#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
_COMMENT = re.compile(rf'\s*("?{HASH_COMMENT}|[%!]|//|```)')
_WORD = re.compile(r'"((?:[^"]|"")*)"|(\S+)')
_END = "\x01"
_FILE_NAME = re.compile(r"(?i)\w\.(dat|txt|fits?|flm|asc|ascii|csv|ecsv|json|spec|gz)\s*([,;|\t]|$)")


class BadCell(InputError):
    """A cell that cannot be read; `index` says which, so that the caller can name its line."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


def as_utf8(data: bytes) -> bytes:
    """A text file's bytes in UTF-8, with no byte-order mark, whatever it was saved in."""
    if data.isascii():
        return data
    from bs4.dammit import UnicodeDammit

    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or "").encode()


def decode(data: bytes) -> list[str]:
    """The lines of a text file."""
    text = as_utf8(data).decode()
    if re.search(r"[\x00-\x08]", text):
        raise InputError("this is binary data, not text. Save it as plain text or CSV (UTF-8)")
    return text.removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _plain(cell: str) -> str:
    return re.sub(r"(?<=\d) (?=\d{3}\b)", "", cell.strip().lower().translate(_SPELLING))


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any spelling that `to_numbers` takes."""
    return _NUMBER.fullmatch(_plain(cell)) is not None


def is_blank(cell: str) -> bool:
    """Whether a cell says that there is no value."""
    return cell.strip().lower() in BLANKS


def to_numbers(cells: Sequence[str] | Array, *, decimal_comma: bool = False) -> Array:
    """Floats, with NaN for blanks. Takes decimal commas, grouped thousands and Fortran exponents.

    `decimal_comma` settles 1,234 where no other cell does.
    """
    texts = np.asarray(cells, dtype=TEXT)
    if not (np.strings.find(texts, "_") >= 0).any():
        with suppress(ValueError):
            return np.where(texts == "", "nan", texts).astype(float)
    plain = ["nan" if is_blank(cell) else _plain(cell) for cell in texts.tolist()]
    with_comma = [index for index, cell in enumerate(plain) if "," in cell]
    if any(not _GROUPED_BY_COMMAS.fullmatch(plain[index]) for index in with_comma):
        decimal_comma = True
    elif any("." in cell for cell in plain):
        decimal_comma = False
    elif with_comma and not decimal_comma:
        raise BadCell(
            f"the comma in {texts[with_comma[0]]!r} may mark decimals or thousands; "
            "write the numbers with a decimal point",
            with_comma[0],
        )
    values = np.empty(len(plain))
    for index, cell in enumerate(plain):
        if _GROUPED_BY_POINTS.fullmatch(cell):
            cell = cell.replace(".", "")
        try:
            if not _NUMBER.fullmatch(cell):
                raise ValueError(cell)
            values[index] = float(cell.replace(",", "." if decimal_comma and "." not in cell else ""))
        except ValueError:
            raise BadCell(f"{texts[index][:40]!r} is not a number; correct or remove it", index) from None
    return values


def split_rows(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The line number, from `first`, and the stripped cells of each row. Quotes hold a cell together."""
    if separator == WHITESPACE:
        for number, line in enumerate(lines, first):
            if '"' in line:
                yield number, [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line)]
            else:
                yield number, line.split()
        return
    # A quote in a comment must not swallow the lines after it. A last line of our own shows whether one is left open.
    safe = chain((line.replace('"', "") if re.match(r"#(?!\d)", line) else line for line in lines), [_END])
    reader = csv.reader((line + "\n" for line in safe), delimiter=separator, skipinitialspace=True)
    start = first
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if reader.line_num + first - 1 > start and (_END in cells[-1] or _swallows_rows(cells, separator)):
                break
            yield start, [cell.strip() for cell in cells]
            start = reader.line_num + first
    except csv.Error:
        pass
    raise InputError(
        f"line {start}: a quotation mark opens a cell that runs over the lines after it; "
        "close it or remove it, and write out any value that a ditto mark stands for"
    )


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a row with line breaks in its cells is rather several rows: it has two full lines, or a file's name."""
    lines = separator.join(cells).split("\n")
    full = sum(line.count(separator) >= len(cells) - 1 for line in lines)
    broken = [cell.split("\n") for cell in cells if "\n" in cell]
    inside = [line for first, *later in broken for line in (first.rpartition(separator)[0], *later)]
    return full > 1 or any(map(_FILE_NAME.search, inside))


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, whose quotes need not be closed."""
    if separator == WHITESPACE:
        return next(split_rows([line], separator))[1]
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    return []


def is_comment(line: str) -> bool:
    """Whether a line is a comment. A spreadsheet's #N/A or #DIV/0! is a cell, and its row must not vanish."""
    return _COMMENT.match(line) is not None


def require_hashes_are_names(hashed: Iterable[tuple[int, str]], other_names: Iterable[str]) -> None:
    """A whole row that starts with # is an object such as #1, unless it may as well be a row commented out.

    `hashed` holds each such row's line number and first cell.
    """
    has_numbers = any(name.isdecimal() for name in other_names)
    for line_number, cell in hashed:
        if has_numbers or not cell[1:].isdecimal():
            raise InputError(
                f"line {line_number}: {cell!r} may be a name, or the row may be commented out; "
                "put a space after the # to leave the row out, or an apostrophe before it to keep it"
            )


def find_separator(lines: Sequence[str]) -> str:
    """The character between the cells of most lines."""
    content = [line for line in lines[:5000] if line.strip(" \t,;") and not is_comment(line)]
    sample = [re.sub(r'"[^"]*"', "0", line) for line in content[-200:]]
    for separator in ";\t|,":
        if 2 * sum(separator in line for line in sample) <= len(sample):
            continue
        usual = [line for line in sample if separator in line]
        if separator == "," and all(_has_decimal_commas(line) for line in usual[-20:]):
            break
        if separator == "\t" and all(_is_padded(line) for line in usual[-20:]):
            break
        return separator
    return WHITESPACE


def _has_decimal_commas(line: str) -> bool:
    """Numbers such as 4000,5 set apart by spaces, after a name at most."""
    words = line.split()
    numbers = words[1:] if words and "," not in words[0] else words
    return len(words) > 1 and all(is_number(w) and w.count(",") <= 1 and w.strip(",") == w for w in numbers)


def _is_padded(line: str) -> bool:
    """Numbers set apart by any mix of tabs and spaces."""
    cells = [cell.strip() for cell in line.strip().split("\t")]
    return all(map(is_number, line.split())) and any(not is_number(cell) for cell in cells)


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """The most common number of cells."""
    return Counter(map(len, rows)).most_common(1)[0][0]
