"""Rarer formats, through specutils."""

from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.data.spectrum import ErrorKind, ReadOptions
from dracula.io.formats.fits_header import Cards
from dracula.io.interpret import Columns

_KINDS: dict[str, ErrorKind] = {"std": "sigma", "var": "variance", "ivar": "ivar"}
# Kinds that are left to specutils, by what a card of the first header holds. Importing it takes seconds, so it is
# not asked about every file.
_RECOGNISED = {
    "WiggleZ": ("REFCODE", "2018MNRAS.474.4151D"),
    "OzDES": ("REFERENC", "ozdes"),
}


def format_names() -> list[str]:
    """The formats that specutils reads."""
    from astropy.io import registry
    from specutils import SpectrumList

    return [str(name) for name in registry.get_formats(SpectrumList, "Read")["Format"]]


def read_if_recognised(hdus: Any, options: ReadOptions) -> list[Columns]:
    """The spectra of a FITS file that is left to specutils; nothing if this is not one."""
    cards = Cards(hdus[0].header)
    name = next((name for name, (key, value) in _RECOGNISED.items() if value in cards.text(key)), None)
    found = read_with_specutils(hdus, name) if name else []
    for columns in found:
        columns.meta = cards.common_meta() | columns.meta
    return found


def read_with_specutils(source: Any, name: str) -> list[Columns]:
    """The spectra in a file, or an open FITS file, of a format that specutils knows by `name`."""
    from specutils import SpectrumList

    try:
        spectra = SpectrumList.read(str(source) if isinstance(source, Path) else source, format=name)
    except Exception as error:  # Its many loaders fail in every way.
        raise InputError(f"specutils cannot read it as {name!r}: {str(error).partition(chr(10))[0]}") from None
    found = [columns for spectrum in spectra if _is_of_the_target(spectrum) for columns in from_specutils(spectrum)]
    for columns in found:
        columns.meta["format"] = f"specutils {name}"
    return found


def _is_of_the_target(spectrum: Any) -> bool:
    """Some loaders give the sky, and steps of the reduction, as spectra too."""
    return spectrum.meta.get("purpose", "reduced") in {"reduced", "combined"}


def from_specutils(spectrum: Any) -> list[Columns]:
    """The spectra in a `specutils.Spectrum`, whose flux may have several rows."""
    axis, uncertainty = spectrum.spectral_axis, spectrum.uncertainty

    def rows(values: Any) -> Any:
        whole = np.broadcast_to(values, spectrum.flux.shape)
        return np.moveaxis(whole, spectrum.spectral_axis_index, -1).reshape(-1, len(axis))

    errors = None if uncertainty is None else rows(uncertainty.array)
    masks = None if spectrum.mask is None else rows(spectrum.mask) != 0
    # specutils gives a redshift of zero where none was set. With any other, its axis is as observed.
    redshift = round(float(np.ravel(spectrum.redshift)[0]), 10)
    meta = {"format": "specutils"} | ({"redshift": redshift, "rest_frame": False} if redshift else {})
    return [
        Columns(
            axis.value,
            flux,
            None if errors is None else errors[index],
            None if errors is None else _KINDS.get(uncertainty.uncertainty_type),
            None if masks is None else masks[index],
            str(axis.unit),
            str(spectrum.flux.unit),
            dict(meta),
            "" if errors is None else str(uncertainty.unit or ""),
        )
        for index, flux in enumerate(rows(spectrum.flux.value))
    ]
