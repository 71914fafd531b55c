"""FITS images that no survey claims. Their rows may be several spectra, or one spectrum's flux, error and sky."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError, LeftOut
from dracula.data.flux_units import flux_kind
from dracula.data.spectrum import EVERY_ROW, ReadOptions
from dracula.io.checks import are_orders, looks_like_wavelength
from dracula.io.formats.fits_axes import NoAxis, read_axis
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.header_values import is_set, target_name
from dracula.io.formats.headings import understand
from dracula.io.formats.named_columns import Named, filled
from dracula.io.formats.roles import Roles, find_roles, has_role
from dracula.io.interpret import Columns

_NAME_COLUMNS = ("NAME", "OBJECT", "OBJNAME", "TARGNAME", "TARGID", "TARGETID")
_USE_COLUMNS = ("OBJTYPE", "TARGUSE", "TYPE")
_NO_TARGET = {"sky": "a sky fibre", "parked": "an unused fibre", "unused": "an unused fibre", "na": "an unused fibre"}
# The letters of 2dfdr's FIBRES table and of WEAVE's TARGUSE. In any other table an S may be a star.
_LETTERS = {
    "s": "a sky fibre",
    "n": "an unused fibre",
    "u": "an unused fibre",
    "f": "a guide fibre",
    "g": "a guide fibre",
}


_MOST_PARTS = 12
"""Rows that can be the parts of one spectrum."""
_APALL_BANDS = ("spectrum", "raw", "background", "sigma")


def with_fibres(hdus: Any, header: Any, spectra: list[Columns]) -> list[Columns | LeftOut]:
    """Each row's spectrum with its own name; or, for a fibre with no target, that reason in its place."""
    tables = [
        hdu for hdu in hdus if column_names(hdu) & {*_NAME_COLUMNS, *_USE_COLUMNS} and len(hdu.data) == len(spectra)
    ]
    names = [Cards(header).text(f"APID{row}") for row in range(1, len(spectra) + 1)]
    uses, meanings = [""] * len(spectra), _NO_TARGET
    if tables:
        table = tables[0]
        names, uses = _cells(table, _NAME_COLUMNS) or names, _cells(table, _USE_COLUMNS) or uses
        meanings = _NO_TARGET | (_LETTERS if table.name == "FIBRES" or "TARGUSE" in column_names(table) else {})
        if table.name == "FIBRES" and {"RA", "DEC"} <= column_names(table):  # In radians.
            for columns, ra, dec in zip(
                spectra, np.degrees(table.data["RA"]), np.degrees(table.data["DEC"]), strict=True
            ):
                columns.meta |= {"ra": round(float(ra), 7), "dec": round(float(dec), 7)}
    found: list[Columns | LeftOut] = []
    for columns, name, use in zip(spectra, names, uses, strict=True):
        if what := meanings.get(use.lower()) or _NO_TARGET.get(re.sub(r"[\W\d_]", "", name.lower())):
            found.append(LeftOut(f"{what}: it holds no target"))
        else:
            columns.meta |= {"name": name} if tables and (name := target_name(name)) else {}
            found.append(columns)
    return found


def _cells(table: Any, headings: tuple[str, ...]) -> list[str]:
    """The first of these columns that the table has; nothing if it has none."""
    heading = next((one for one in headings if one in column_names(table)), None)
    return [str(cell).strip() for cell in table.data[heading]] if heading else []


def read_images(hdus: Any, options: ReadOptions) -> Sequence[Columns | InputError]:
    """The spectra in the file's flux images; nothing if it has no image."""
    images = [hdu for hdu in hdus if hdu.is_image and hdu.shape]
    if not images:
        return []
    # A number in SPECTRA_COLUMNS counts among all the extensions.
    groups = [images] if _numbers_chosen(options) else _apertures(images)
    found = [columns for group in groups for columns in _read_aperture(hdus, group, options)]
    if len(found) == 1:
        return found
    if _are_calibrated_orders(found):
        return [Columns.joined(found)]
    if not any(Cards(hdu.header).text("CTYPE1").startswith("MULTISPE") for hdu in (hdus[0], *images)):
        for columns in found:
            columns.meta |= dict.fromkeys(("name", "ra", "dec"))  # They are the field's, not each fibre's.
    return with_fibres(hdus, images[0].header, found)


def _apertures(images: list[Any]) -> list[list[Any]]:
    """The extensions of each aperture, where their names repeat: SCI, VAR and DQ by EXTVER, or FLUX1, ERR1, FLUX2..."""
    stems = [re.sub(r"[\W_]*\d+$", "", _name(hdu)) for hdu in images]
    fluxes = [stem for stem in stems if understand(stem).role == "flux"]
    if not fluxes or (count := stems.count(fluxes[0])) == 1:
        return [images]
    by_stem = {stem: [hdu for hdu, own in zip(images, stems, strict=True) if own == stem] for stem in stems}
    # An extension that stands only once, such as the wavelengths, serves them all.
    return [[own[number % len(own)] for own in by_stem.values() if len(own) in {1, count}] for number in range(count)]


def _are_calibrated_orders(found: list[Columns]) -> bool:
    """An echelle's orders are one spectrum, once their blaze is calibrated out."""
    unit = found[0].flux_unit
    is_calibrated = flux_kind(unit) and not re.search("(?i)count|adu", unit)
    return bool(is_calibrated) and are_orders([columns.wavelength for columns in found])


def _read_aperture(hdus: Any, images: list[Any], options: ReadOptions) -> list[Columns]:
    extensions = Named.of(
        [_name(hdu) for hdu in images], [_unit(hdus, hdu) for hdu in images], lambda index: filled(images[index].data)
    )
    # Numbers in SPECTRA_COLUMNS count the rows of an image that has several, and otherwise the extensions.
    choices = options.columns if _is_flat(images[0]) and options.columns.get("flux") != EVERY_ROW else {}
    has_plain_flux = any(one.role == "flux" and not one.qualifiers for one in extensions.headings)
    if images[0] is hdus[0] and not (has_plain_flux or extensions.headings[0].role):
        choices = {"flux": 1, **choices}  # RAW_FLUX beside the first image is a step towards it.
    roles = find_roles(extensions.headings, choices)
    unclaimed = [index for index, one in enumerate(extensions.headings) if not one.role and index not in roles.values()]
    if "flux" not in roles and len(unclaimed) == 1:
        roles["flux"] = unclaimed[0]
    extensions.require({"wavelength": -1} | roles)
    flux = images[roles["flux"]]
    roles = {role: i for role, i in roles.items() if images[i].shape in {flux.shape, flux.shape[-1:]}}
    if _is_flat(flux) or _rows_are_spectra(hdus, flux, roles, options):
        found = _by_extension(hdus, images, extensions, roles, options)
    else:
        found = read_parts(hdus, flux, _row_names(hdus, flux, options), options)
    meta = Cards(flux.header, hdus[0].header).common_meta() | {"format": "FITS image"}
    for columns in found:
        columns.meta = meta | columns.meta
    return found


def _name(hdu: Any) -> str:
    return "" if hdu.name == "PRIMARY" else str(hdu.name)


def _unit(hdus: Any, hdu: Any) -> str:
    """Marz's files say in the primary header that their WAVELENGTH extension holds logarithms."""
    is_logarithm = understand(_name(hdu)).role == "wavelength" and is_set(
        Cards(hdu.header, hdus[0].header).text("LOGSCALE")
    )
    return "log10" if is_logarithm and np.nanmax(hdu.data) < 10 else Cards(hdu.header).text("BUNIT")


def _is_flat(hdu: Any) -> bool:
    return bool(np.prod(hdu.shape) == hdu.shape[-1])


def _stated_names(cards: Cards, count: int) -> list[str]:
    """IRAF's read like "sigma - background fit, weights variance"."""
    names = (cards.text(f"BANDID{row}", f"ROW{row}", f"ARRAY{row}") for row in range(1, min(count, _MOST_PARTS) + 1))
    return [name.replace(":", " -").partition(" -")[0] for name in names]


def _rows_are_spectra(hdus: Any, flux: Any, roles: Roles, options: ReadOptions) -> bool:
    cards = Cards(flux.header, hdus[0].header)
    if options.columns.get("flux") == EVERY_ROW:
        return True
    if len(flux.shape) != 2 or _numbers_chosen(options) or any(_stated_names(cards, len(flux.data))[1:]):
        return False
    if len(flux.data) <= _MOST_PARTS and any(looks_like_wavelength(filled(row)) for row in flux.data):
        return False
    if cards.text(f"APNUM{len(flux.data)}") or cards.text("CTYPE1").startswith("MULTISPE"):
        return True
    # With an error for each pixel in another extension, no row is an error. But the rows may run along a slit.
    along_slit = cards.text("DISPAXIS") or cards.text("CUNIT2").lower().startswith(("arc", "deg"))
    return len(roles) > 1 and not along_slit


def _numbers_chosen(options: ReadOptions) -> bool:
    return isinstance(options.columns.get("flux"), int)


def _by_extension(hdus: Any, images: list[Any], extensions: Named, roles: Roles, options: ReadOptions) -> list[Columns]:
    flux, found = images[roles["flux"]], []
    for line in range(int(np.prod(flux.shape[:-1]))):

        def values(index: int, line: int = line) -> Array:
            rows = images[index].data.reshape(-1, flux.shape[-1])
            return filled(rows[line % len(rows)])

        found.append(_on_axis(hdus, flux, line, Named(extensions.headings, values), roles, options=options))
    return found


def _on_axis(hdus: Any, flux: Any, line: int, named: Named, roles: Roles, *, options: ReadOptions) -> Columns:
    """The spectrum in `named`, with the header's wavelengths unless it has its own."""
    roles = {role: index for role, index in roles.items() if role not in {"spectrum", "phase"}}
    if has_role(roles, "wavelength"):
        return named.spectra(roles, "mask" in options.columns)[0]
    axis = read_axis(hdus, flux, line, options.wavelength_unit)
    columns = named.spectra(roles | {"wavelength": roles["flux"]}, "mask" in options.columns)[0]
    columns.meta["columns"]["wavelength"] = "the header"
    return axis.give_to(columns)


def _row_names(hdus: Any, flux: Any, options: ReadOptions) -> list[str]:
    """What each row, or each band of a cube, is; '' where that is unknown."""
    count = min(flux.shape) if len(flux.shape) == 2 else flux.shape[0]
    names = _stated_names(Cards(flux.header, hdus[0].header), count)
    if len(flux.shape) > 3 or count > _MOST_PARTS:
        raise _not_extracted(flux)
    if any(names) or _numbers_chosen(options):
        return names
    if len(flux.shape) == 3 and (count == 1 or (flux.shape[1] == 1 and count <= 5)):
        return list(_APALL_BANDS) if count == 4 else ["spectrum", *names[1:]]
    if len(flux.shape) == 2 and count <= 3 and looks_like_wavelength(filled(_parts(flux)[0, 0])):
        return ["wavelength", "flux", ""][:count]
    raise _not_extracted(flux)


def _not_extracted(flux: Any) -> InputError:
    size = " × ".join(map(str, flux.shape[::-1]))
    each = f"if each row is a spectrum, set SPECTRA_COLUMNS = {{'flux': {EVERY_ROW!r}}}"
    if len(flux.shape) != 2 or min(flux.shape) > _MOST_PARTS:
        return InputError(f"this is a {size} image, not an extracted spectrum; {each}")
    axes = [row for row, values in enumerate(_parts(flux)[:, 0], 1) if looks_like_wavelength(filled(values))]
    example = {"wavelength": axes[0], "flux": 1 + (axes[0] == 1)} if axes else {"flux": 1}
    return InputError(
        f"the {min(flux.shape)} rows of this {size} image have no names; if they are one spectrum's parts, number "
        f"them, as in SPECTRA_COLUMNS = {example}; {each}"
    )


def _parts(flux: Any) -> Array:
    """(parts, apertures, pixels)"""
    data = flux.data
    return np.asarray(data if data.ndim == 3 else (data.T if len(data) > data.shape[1] else data)[:, None])


def read_parts(hdus: Any, flux: Any, names: list[str], options: ReadOptions) -> list[Columns]:
    """The spectrum whose parts are an image's rows, with these `names`; or one for each aperture of an IRAF cube."""
    parts, found = _parts(flux), []
    unit = Cards(flux.header, hdus[0].header).text("BUNIT", "YUNITS")
    for line in range(parts.shape[1]):
        named = Named.of(names, [""] * len(names), lambda index, line=line: filled(parts[index, line]))  # type: ignore[misc]
        roles = find_roles(named.headings, options.columns)
        if "flux" not in roles and names[0] and not named.headings[0].role and 0 not in roles.values():
            roles["flux"] = 0  # IRAF names the first band after how it was extracted.
        if names == ["wavelength", "flux", ""] and len(roles) == 2:
            roles["error"] = 2
        named.require({"wavelength": -1} | roles)
        try:
            columns = _on_axis(hdus, flux, line, named, roles, options=options)
        except NoAxis:
            named.require(roles)
            raise
        columns.flux_unit = columns.flux_unit or unit
        columns.meta |= {"format": "IRAF cube"} if len(flux.shape) == 3 else {}
        found.append(columns)
    return found
