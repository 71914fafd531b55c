"""What is done to a spectrum's own pixels before rebinning: medium, dust, masks and redshift."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.spectrum import Spectrum
from dracula.data.units import convert_medium
from dracula.prepare.recipe import PreprocessParameters, Recipe, Window

Meta = Mapping[str, Any]


@dataclass(frozen=True)
class Corrections:
    """The PREPROCESS_ keys that act on a spectrum's own pixels. Call it with a spectrum."""

    mask_observed: tuple[Window, ...] = ()
    mask_rest: tuple[Window, ...] = ()
    deredden: bool = False
    r_v: float = 3.1
    range: Window | None = None
    """The wavelengths to keep, in Å, as the file has them."""
    medium: str | None = None
    """Either "air" or "vacuum"; None leaves the file's own."""
    deredshift: bool = False
    keeps_disowned: bool = False
    """For a spectrum that is taken as observed: whether a pixel with a huge error counts as any other does."""

    @classmethod
    def of(cls, settings: PreprocessParameters | Recipe, **others: Any) -> Self:
        """The masks and the dust of some settings, with any `others` of the fields."""
        return cls(tuple(settings.mask_observed), tuple(settings.mask_rest), settings.deredden, settings.r_v, **others)

    def __call__(self, spectrum: Spectrum) -> tuple[Array, Array, Array | None, list[Window]]:
        """The wavelength (Å), flux and error, and the masked windows in that frame.

        InputError if the spectrum lacks the redshift or the E(B-V) that is needed.
        """
        meta, flux, error = spectrum.meta, spectrum.flux, spectrum.error
        wavelength = convert_medium(spectrum.wavelength, self.medium and meta.get("medium"), self.medium or "")
        at_rest = bool(meta.get("rest_frame"))
        if self.deredden:
            factor = _dereddening(wavelength, meta, self.r_v)
            flux = flux * factor
            error = None if error is None else error * factor
        if self.deredshift and not at_rest:
            wavelength = wavelength / _one_plus_z(meta, "")
            at_rest = True
        windows = _masked_windows(meta, self.mask_observed, self.mask_rest, at_rest=at_rest)
        windows += [(0, self.range[0]), (self.range[1], np.inf)] if self.range else []
        for low, high in windows:
            flux = np.where((wavelength >= low) & (wavelength <= high), np.nan, flux)
        return wavelength, flux, error, windows


UNCORRECTED = Corrections()


def _dereddening(wavelength: Array, meta: Meta, r_v: float) -> Array:
    """What the flux is multiplied by to remove the Milky Way's dust. The wavelengths (Å) are in the file's frame."""
    import extinction

    if meta.get("ebv") is None:
        raise InputError("no ebv to deredden with; give one in the catalogue")
    observed = wavelength * _one_plus_z(meta, " to deredden with") if meta.get("rest_frame") else wavelength
    return np.asarray(10 ** (0.4 * extinction.fitzpatrick99(observed, r_v * meta["ebv"], r_v)))


def _masked_windows(meta: Meta, observed: Iterable[Window], rest: Iterable[Window], *, at_rest: bool) -> list[Window]:
    """Windows (Å) of both frames in one: the rest frame if `at_rest`, and otherwise the observer's."""
    windows = []
    for low, high in observed:
        shift = _one_plus_z(meta, " to place the observed-frame masks") if at_rest else 1
        windows.append((low / shift, high / shift))
    for low, high in rest:
        shift = 1 if at_rest else _one_plus_z(meta, " to place the rest-frame masks")
        windows.append((low * shift, high * shift))
    return windows


def _one_plus_z(meta: Meta, purpose: str) -> float:
    """1 + z; or an InputError that says what it was needed for."""
    if meta.get("redshift") is not None and not np.isnan(meta["redshift"]):
        return float(1 + meta["redshift"])
    if doubt := meta.get("redshift_doubt"):
        raise InputError(f"a doubted redshift: {doubt}; give one in the catalogue")
    stated = meta.get("unused_redshift")
    hint = f" (the header's {stated:g} may already be removed)" if stated else ""
    raise InputError(f"no redshift{purpose}{hint}; give one in the catalogue, or set its rest_frame to 1")
