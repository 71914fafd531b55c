"""DESI's redshifts lie in a file of their own, beside each coadd. No FITS library is needed to find it."""

import os
import re
from pathlib import Path

_COADD = re.compile(r"(.*/)?coadd(-[^/]+\.fits)(?:\.gz)?")


def redshift_file_of(coadd: str, folder: Path = Path()) -> str | None:
    """The name of redrock's file for a coadd, if there is one. Both are relative to `folder`."""
    if not (parts := _COADD.fullmatch(coadd)):
        return None
    names = (f"{parts[1] or ''}{kind}{parts[2]}{ending}" for kind in ("redrock", "zbest") for ending in ("", ".gz"))
    return next((name for name in names if os.path.isfile(folder / name)), None)  # noqa: PTH113
