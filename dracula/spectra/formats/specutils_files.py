"""Rarer formats, through specutils."""

from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.spectra.interpret import Columns
from dracula.spectra.spectrum import ErrorKind

_KINDS: dict[str, ErrorKind] = {"std": "sigma", "var": "variance", "ivar": "ivar"}


def format_names() -> list[str]:
    """The formats that specutils reads."""
    from astropy.io import registry
    from specutils import SpectrumList

    return [str(name) for name in registry.get_formats(SpectrumList, "Read")["Format"]]


def read_with_specutils(path: Path, name: str) -> list[Columns]:
    """The spectra in a file of a format that specutils knows by `name`."""
    from specutils import SpectrumList

    try:
        spectra = SpectrumList.read(str(path), format=name)
    except Exception as error:  # Its many loaders fail in every way.
        raise InputError(f"specutils cannot read it as {name!r}: {str(error).partition(chr(10))[0]}") from None
    found = [columns for spectrum in spectra for columns in from_specutils(spectrum)]
    for columns in found:
        columns.meta["format"] = f"specutils {name}"
    return found


def from_specutils(spectrum: Any) -> list[Columns]:
    """The spectra in a `specutils.Spectrum`, whose flux may have several rows."""
    if not hasattr(spectrum, "spectral_axis"):
        raise InputError(f"expected a path or a specutils spectrum, not {type(spectrum).__name__}")
    axis, uncertainty = spectrum.spectral_axis, spectrum.uncertainty

    def rows(values: Any) -> Any:
        whole = np.broadcast_to(values, spectrum.flux.shape)
        return np.moveaxis(whole, spectrum.spectral_axis_index, -1).reshape(-1, len(axis))

    errors = None if uncertainty is None else rows(uncertainty.array)
    masks = None if spectrum.mask is None else rows(spectrum.mask) != 0
    # specutils gives a redshift of zero where none was set, and does not say which frame the axis is in.
    return [
        Columns(
            axis.value,
            flux,
            None if errors is None else errors[index],
            None if errors is None else _KINDS.get(uncertainty.uncertainty_type),
            None if masks is None else masks[index],
            str(axis.unit),
            str(spectrum.flux.unit),
            {"format": "specutils"},
        )
        for index, flux in enumerate(rows(spectrum.flux.value))
    ]
