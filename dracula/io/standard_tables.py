"""Tables in the formats that describe themselves, which astropy reads: ECSV, IPAC, CDS and VOTable."""

import io
import re
import warnings
from typing import Any

from dracula.core import text
from dracula.core.errors import InputError

_HEAD = 1 << 16
_TITLES = {"ascii.ecsv": "ECSV", "ascii.ipac": "IPAC", "ascii.cds": "CDS", "ascii.csv": "CSV", "votable": "VOTable"}


def standard_format(data: bytes) -> str | None:
    """astropy's name for the format of a file, if it is one of these."""
    head = data[:_HEAD]
    if b"%ECSV" in head[:20]:
        return "ascii.ecsv"
    start = head.lstrip()[:1]
    if start == b"<":
        return "votable" if b"<VOTABLE" in head else None
    if start in b"\\|":
        # IPAC has bars around its headings only; Markdown has them on every line.
        last = data[-_HEAD:].rstrip().rpartition(b"\n")[2]
        return "ascii.ipac" if re.search(rb"(?m)^\|.*\|\s*$", head) and b"|" not in last else None
    return "ascii.cds" if start.isalpha() and b"Byte-by-byte Description" in head else None


def format_title(name: str) -> str:
    return _TITLES[name]


def read_standard_table(data: bytes, name: str) -> Any:
    """The astropy table in a file of that format, whose `data` are in UTF-8."""
    from astropy.table import Table

    if name == "votable" and re.search(rb"<(\w+:)?STREAM[^>]*\bhref", data):
        raise InputError("the VOTable only points to its data, which is not fetched; save it with the data inside")
    try:
        with warnings.catch_warnings(action="ignore"):
            if name == "votable":
                return _read_votable(data)
            return Table.read(text.decode(data.rstrip(b"\r\n")), format=name, guess=False)
    except Exception as error:  # Its parsers fail in every way.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(f"this is not a readable {_TITLES[name]} table ({cause})") from None


def _read_votable(data: bytes) -> Any:
    """Its one table, with the table's PARAMs in `meta`."""
    from astropy.io import votable

    # The data are UTF-8 by now, whatever their first line says.
    found = votable.parse(io.BytesIO(re.sub(rb"^\s*<\?xml[^>]*>", b"", data)), verify="ignore")
    if len(tables := list(found.iter_tables())) != 1:
        raise ValueError(f"it holds {len(tables)} tables, and should hold one")
    table = tables[0].to_table(use_names_over_ids=True)
    table.meta = {param.name: param.value for param in tables[0].params}
    return table
