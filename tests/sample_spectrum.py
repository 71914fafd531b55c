"""One simulated spectrum, for the tests of the readers."""

import ast
import re

import numpy as np
import pytest

from dracula import InputError, read_spectra

WAVELENGTH = np.arange(4000.0, 7000.0, 5.0)
SIGMA = 1e-16 * np.linspace(0.5, 1.5, len(WAVELENGTH))
FLUX = np.random.default_rng(0).normal(2e-15 + 5e-16 * np.sin(WAVELENGTH / 300), SIGMA)
SKY = 3e-15 * (1.2 + np.cos(WAVELENGTH / 37))


def write_text(path, *columns, header="", **options):
    np.savetxt(path, np.column_stack(columns), header=header, comments="", **options)
    return path


def check(spectrum, wavelength=WAVELENGTH, flux=FLUX, error=SIGMA):
    np.testing.assert_allclose(spectrum.wavelength, wavelength, rtol=1e-9)
    np.testing.assert_allclose(spectrum.flux, flux, rtol=1e-6)
    if error is None:
        assert spectrum.error is None
    else:
        np.testing.assert_allclose(spectrum.error, error, rtol=1e-6)


def advised(message):
    """The settings that a message spells out, in order."""
    return [(key, ast.literal_eval(value)) for key, value in re.findall(r"([A-Z_]{6,}) = (\{.*?\}|'.*?')", message)]


def read_as_advised(path, cause, which=0):
    """The file must be refused for that cause; then read it with the setting that the message gives."""
    with pytest.raises(InputError, match=cause) as refusal:
        read_spectra(path)
    key, value = advised(str(refusal.value))[which]
    return read_spectra(path, **{key.removeprefix("SPECTRA_").lower(): value})
