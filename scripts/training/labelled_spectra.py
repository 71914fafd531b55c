"""A real spectrum with what is known of it, for training and testing the shipped models."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from dracula.data.spectrum import Spectrum


@dataclass
class LabelledSpectrum:
    """The spectrum's own `meta` holds none of this."""

    spectrum: Spectrum
    name: str
    label: str
    """One of the typer's types."""
    survey: str
    _: KW_ONLY
    is_test: bool = False
    redshift: float = np.nan
    subclass: str = ""
    snr: float = np.nan
    parameters: tuple[float, ...] = (np.nan,) * 3
    """A star's Teff (K), log g and [Fe/H]."""
