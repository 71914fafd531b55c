"""Open a FITS file, check that it is whole, and find its layout. HST's and JWST's few conventions are here."""

import warnings
from pathlib import Path
from typing import Any, BinaryIO

from astropy.io import fits

from dracula.core.errors import InputError
from dracula.core.on_demand import Numbered
from dracula.data.spectrum import ColumnChoices, ReadOptions, as_list
from dracula.data.units import wavelength_unit
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.fits_images import read_images
from dracula.io.formats.named_columns import Named
from dracula.io.formats.roles import Roles, find_roles, has_role
from dracula.io.formats.specutils_files import read_if_recognised
from dracula.io.formats.surveys import (
    apogee,
    desi,
    euclid,
    gaia,
    galah,
    lamost,
    milky_way_mapper,
    pypeit,
    sdss,
    spextool,
    two_degree,
)
from dracula.io.formats.tables import named_table, table_spectra
from dracula.io.interpret import Columns

SURVEYS = tuple(
    module.read
    for module in (desi, lamost, milky_way_mapper, sdss, apogee, galah, two_degree, pypeit, spextool, euclid, gaia)
)

# A shorter table beside an image is a list of lines, not the spectrum.
_FEWEST_PIXELS = 100


_BLOCK = 2880
_TRUNCATED = "the FITS file is truncated; download it again"
_MALFORMED = (OSError, ValueError, TypeError, KeyError, IndexError, AttributeError, fits.VerifyError)


def _tables(hdus: Any) -> list[tuple[Any, Named]]:
    tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and len(hdu.columns)]
    return [(hdu, named_table(hdu.data, hdu.columns.names, [u or "" for u in hdu.columns.units])) for hdu in tables]


def _roles_if_spectrum(named: Named, choices: ColumnChoices) -> Roles | None:
    """A file may hold other tables too, to which the user's choices do not apply."""
    wanted = [choices.get(role) for role in ("wavelength", "wavelength_min", "flux")]
    names = {str(one).casefold() for choice in wanted for one in as_list(choice)}
    has_axis = any((one.role or "").startswith("wavelength") for one in named.headings)
    is_asked_for = any(one.text.casefold() in names for one in named.headings) or isinstance(wanted[0], int)
    has_flux = "flux" in choices or any(one.role == "flux" for one in named.headings)
    if not (is_asked_for or (has_axis and has_flux)):
        return None
    roles = find_roles(named.headings, choices)
    return roles if has_role(roles, "wavelength") and "flux" in roles else None


def read_tables(hdus: Any, options: ReadOptions) -> list[Columns]:
    """The spectra of every table that has a wavelength and a flux."""
    found, has_image = [], any(hdu.is_image and hdu.shape for hdu in hdus)
    for hdu, named in _tables(hdus):
        cards = Cards(hdu.header, hdus[0].header)
        # In ESO's products the column named FLUX is the spectrum, whatever other forms of it lie beside it.
        is_eso = cards.text("PRODCATG") or cards.text("ORIGIN").upper().startswith("ESO")
        main = {"flux": "flux"} if is_eso and "FLUX" in column_names(hdu) else {}
        roles = _roles_if_spectrum(named, {**main, **options.columns})
        if roles is None or (has_image and len(named.values(roles["flux"])) < _FEWEST_PIXELS):
            continue
        telescope, meta = cards.text("TELESCOP"), cards.common_meta() | {"format": "FITS table"}
        # HST lists the quality flags that are serious; JWST's first bit is DO_NOT_USE; in ESO's, any is bad.
        if serious := cards.number("SDQFLAGS") or (telescope == "JWST") or -bool(cards.text("PRODCATG")):
            named.bad_bits = int(serious)
        meaning = cards.text(f"TUCD{roles.get('wavelength', 0) + 1}")
        if telescope in {"HST", "JWST"} or meaning.startswith("em.wl"):
            meta["medium"] = "air" if "obs.atmos" in meaning else "vacuum"
        own: dict[str, Any] = {}
        if telescope == "JWST" and (source := Cards(hdu.header).text("SRCNAME", "SOURCEID")) not in {"", "0"}:
            own = {"name": source} | Cards(hdu.header).position(("SRCRA", "SRCDEC"))
        for columns in table_spectra(hdu.data, named, roles, options.columns):
            columns.meta = own | columns.meta
            columns.wavelength_unit = columns.wavelength_unit or _unit_of_the_same_axis(cards, columns)
            # A short number counts the sources of this field only.
            if (number := columns.meta.get("name") or "").isdecimal() and len(number) < 7:
                columns.meta["name"] = f"{meta['name']} source {number}".strip()
            columns.meta = meta | columns.meta
            found.append(columns)
    return found


def _unit_of_the_same_axis(cards: Cards, columns: Columns) -> str:
    """A table made from an image may keep the image's header, whose axis then starts among its wavelengths."""
    start, known = cards.number("CRVAL1"), columns.wavelength[columns.wavelength > 0]
    if start is None or not len(known) or not 0.95 * known.min() < start < 1.05 * known.max():
        return ""
    return wavelength_unit(cards.text("CUNIT1")) or ""


def refuse_tables(hdus: Any, options: ReadOptions) -> None:
    """Say what the likeliest table lacks, if there is any."""
    tables = [named for _, named in _tables(hdus)]
    tables.sort(key=lambda named: -len({one.role for one in named.headings} & {"wavelength", "flux"}))
    if tables:
        tables[0].require(find_roles(tables[0].headings, options.columns))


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
    if any((span := hdu.fileinfo()["datSpan"]) < 0 or (span == 0 and hdu.size < 0) for hdu in hdus):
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
