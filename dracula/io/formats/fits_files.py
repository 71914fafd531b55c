"""Open a FITS file, check that it is whole, and find its layout."""

import warnings
from pathlib import Path
from typing import Any, BinaryIO

from astropy.io import fits

from dracula.core.errors import InputError
from dracula.core.on_demand import Numbered
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_images import read_images
from dracula.io.formats.fits_tables import read_tables, refuse_tables
from dracula.io.formats.specutils_files import read_if_recognised
from dracula.io.formats.surveys.registry import SURVEYS
from dracula.io.interpret import Columns

_BLOCK = 2880
_TRUNCATED = "the FITS file is truncated; download it again"
_MALFORMED = (OSError, ValueError, TypeError, KeyError, IndexError, AttributeError, fits.VerifyError)


def read_fits(source: Path | BinaryIO, size: int, options: ReadOptions) -> Numbered[Columns | InputError]:
    """The spectra in a FITS file of `size` bytes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # astropy warns of every stray card.
        try:
            with fits.open(source, lazy_load_hdus=True) as hdus:
                _check_whole(hdus, size)
                if found := _recognised(hdus, options) or read_tables(hdus, options) or read_images(hdus, options):
                    return found
                refuse_tables(hdus, options)
        except InputError:
            raise
        except _MALFORMED as error:
            raise InputError(_TRUNCATED if size % _BLOCK else f"the FITS file is damaged ({error})") from None
    raise InputError("the FITS file holds no spectrum: no image, and no table with wavelength and flux columns")


def _recognised(hdus: Any, options: ReadOptions) -> Numbered[Columns | InputError]:
    """The spectra, if a survey's reader knows the file. One that fails on it has not recognised it."""
    for reader in (*SURVEYS, read_if_recognised):
        try:
            if found := reader(hdus, options):
                return found
        except InputError:
            raise
        except _MALFORMED:
            continue
    return []


def _check_whole(hdus: Any, size: int) -> None:
    # One at a time: after a negative size astropy would read the same header for ever.
    if any(hdu.fileinfo()["datSpan"] < 0 or hdu.size < 0 for hdu in hdus):
        raise InputError("the FITS file is damaged (a header gives a negative size); download it again")
    last = hdus[-1]
    place = last.fileinfo()
    spare = size - place["datLoc"] - place["datSpan"]
    packed = isinstance(last, fits.CompImageHDU)
    if spare < 0 and (packed or place["datLoc"] + last.size > size):
        raise InputError(_TRUNCATED)
    if spare > 0:
        place["file"].seek(size - spare)
        if place["file"].read(8) == b"XTENSION":
            raise InputError(_TRUNCATED)
