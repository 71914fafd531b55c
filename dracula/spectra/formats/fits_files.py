"""Open a FITS file, check that it is whole, and find its layout."""

import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from dracula.core.errors import InputError
from dracula.spectra.formats import surveys
from dracula.spectra.formats.fits_header import Cards
from dracula.spectra.formats.fits_images import read_image
from dracula.spectra.formats.named_columns import filled, find_roles, from_named
from dracula.spectra.interpret import Columns

_BLOCK = 2880
_TRUNCATED = "the FITS file is truncated; download it again"


def read_fits(source: Path | BinaryIO, size: int) -> list[Columns]:
    """The spectra in a FITS file of `size` bytes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # astropy warns of every stray card.
        try:
            with fits.open(source, lazy_load_hdus=False) as hdus:
                _check_whole(hdus, size)
                for reader in (
                    surveys.read_desi,
                    surveys.read_lamost,
                    surveys.read_sdss,
                    _read_table,
                    read_image,
                ):
                    if found := reader(hdus):
                        return found
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            TypeError,
            KeyError,
            IndexError,
            AttributeError,
            fits.VerifyError,
        ) as error:
            raise InputError(_TRUNCATED if size % _BLOCK else f"the FITS file is damaged ({error})") from None
    raise InputError("the FITS file holds no spectrum: no image, and no table with wavelength and flux columns")


def _check_whole(hdus: Any, size: int) -> None:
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


def _read_table(hdus: Any) -> list[Columns]:
    """Tables by column, or by rows of arrays (HST, ESO), whose rows are segments of one spectrum."""
    found = []
    for hdu in hdus:
        if not isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
            continue
        names = hdu.columns.names
        roles = find_roles(names)
        if not {"wavelength", "flux"} <= roles.keys():
            continue
        cards = Cards(hdu.header, hdus[0].header)
        axis = hdu.data.field(roles["wavelength"])
        is_hst = cards.text("TELESCOP") == "HST"
        if axis.ndim > 1 and len(axis) > 1 and (axis[0] == axis[1]).all():
            parts = [slice(row, row + 1) for row in range(len(axis))]
        else:
            parts = [slice(None)]
        for rows in parts:
            columns = from_named(
                names,
                [unit or "" for unit in hdu.columns.units],
                lambda index, table=hdu.data, rows=rows: _cells(table.field(index)[rows]),
                roles,
                # HST lists the quality flags that are serious; JWST's first bit is DO_NOT_USE.
                int(cards.number("SDQFLAGS") or (1 if cards.text("TELESCOP") == "JWST" else -1)),
            )
            meta = cards.common_meta() | {"format": "FITS table"}
            meaning = cards.text(f"TUCD{roles['wavelength'] + 1}")
            if is_hst or cards.text("TELESCOP") == "JWST" or meaning.startswith("em.wl"):
                meta["medium"] = "air" if "obs.atmos" in meaning else "vacuum"
            columns.meta = meta | columns.meta
            found.append(columns)
    return found


def _cells(column: Any) -> Any:
    return filled(np.concatenate(list(column)) if column.dtype == object else column)
