"""What is done to a spectrum's own pixels before rebinning: medium, dust, masks and redshift."""

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.spectrum import Spectrum
from dracula.data.units import convert_medium
from dracula.prepare.recipe import Recipe, Window


def correct(spectrum: Spectrum, recipe: Recipe) -> tuple[Array, Array, Array | None, list[Window]]:
    """Wavelength (Å, in the grid's frame and medium), flux, error, and the masked windows in that frame."""
    meta = spectrum.meta
    at_rest = bool(meta.get("rest_frame"))

    def stretch(purpose: str) -> float:
        if meta.get("redshift") is None or np.isnan(meta["redshift"]):
            stated = meta.get("unused_redshift")
            hint = f" (the header's {stated:g} may already be removed)" if stated else ""
            raise InputError(f"no redshift{purpose}{hint}; give one in the catalogue, or set its rest_frame to 1")
        return float(1 + meta["redshift"])

    wavelength = convert_medium(spectrum.wavelength, meta.get("medium"), recipe.medium)
    flux, error = spectrum.flux, spectrum.error
    if recipe.deredden:
        import extinction

        if meta.get("ebv") is None:
            raise InputError("no ebv to deredden with; give one in the catalogue")
        observed = wavelength * stretch(" to deredden with") if at_rest else wavelength
        factor = 10 ** (0.4 * extinction.fitzpatrick99(observed, recipe.r_v * meta["ebv"], recipe.r_v))
        flux, error = flux * factor, None if error is None else error * factor
    if recipe.deredshift and not at_rest:
        wavelength, at_rest = wavelength / stretch(""), True

    windows = []
    for low, high in recipe.mask_observed:
        shift = stretch(" to place the observed-frame masks") if at_rest else 1
        windows.append((low / shift, high / shift))
    for low, high in recipe.mask_rest:
        shift = 1 if at_rest else stretch(" to place the rest-frame masks")
        windows.append((low * shift, high * shift))
    for low, high in windows:
        flux = np.where((wavelength >= low) & (wavelength <= high), np.nan, flux)
    return wavelength, flux, error, windows
