"""Spectra that are given to a Python call as arrays or tables."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable, Table
from astropy.utils.masked import Masked
from sample_spectrum import FLUX, SIGMA, WAVELENGTH, check
from support import typical_spectrum

import dracula
from dracula import InputError, read_spectra, read_spectrum

FLAM = u.erg / u.s / u.cm**2 / u.AA
IN_NM = (WAVELENGTH * u.AA).to(u.nm)
FNU, FNU_SIGMA = ((values * FLAM).to(u.Jy, u.spectral_density(IN_NM)) for values in (FLUX, SIGMA))


@pytest.mark.parametrize(
    "given",
    [
        (WAVELENGTH, FLUX, SIGMA),
        [WAVELENGTH.tolist(), FLUX.tolist(), SIGMA.tolist()],
        (WAVELENGTH[::-1], FLUX[::-1], SIGMA[::-1]),
        (IN_NM, FNU, FNU_SIGMA.to(u.mJy)),
        Table({"err": SIGMA, "wave": WAVELENGTH, "flux": FLUX}),
        QTable({"wavelength": IN_NM, "flux": FNU, "ivar": FNU_SIGMA**-2}),
        tuple(Table([IN_NM, FNU, FNU_SIGMA]).columns.values()),
    ],
)
def test_every_form_gives_the_same_spectrum(given):
    check(read_spectrum(given))


@pytest.mark.parametrize("masked", [np.ma.array, lambda flux, mask: Masked(flux * FLAM, mask=mask)])
def test_a_masked_pixel_is_unusable(masked):
    spectrum = read_spectrum((WAVELENGTH, masked(FLUX, mask=WAVELENGTH == 5000)))
    check(spectrum, flux=np.where(WAVELENGTH == 5000, np.nan, FLUX), error=None)


def test_a_matrix_on_one_grid_gives_what_its_rows_give_and_lists_the_empty_one():
    spectra = [typical_spectrum("Ia-normal", 0.03, seed=seed) for seed in range(3)]
    wavelength, flux = spectra[0].wavelength, np.array([one.flux for one in spectra])
    expected = dracula.SpectrumSet.read(spectra, redshift=0.03, preset="supernova").matrix
    for given in ((wavelength, flux), [(wavelength, row) for row in flux]):
        np.testing.assert_array_equal(
            dracula.SpectrumSet.read(given, redshift=0.03, preset="supernova").matrix, expected
        )
    flux[1] = np.nan
    found = dracula.SpectrumSet.read((wavelength, flux), redshift=[0.03, 0.5, 0.03], preset="supernova")
    np.testing.assert_array_equal(found.matrix, expected[[0, 2]])
    assert found.rejected["file"].tolist() == ["spectrum 1"]


def test_the_typer_takes_arrays_and_obeys_the_read_options():
    spectrum = typical_spectrum("II", 0.04)
    given = (np.log10(spectrum.wavelength), spectrum.flux)
    (line,) = dracula.type_supernova(given, read_options={"wavelength_unit": "log10"})
    assert (line["group"], line["redshift"]) == ("II", dracula.type_supernova(spectrum)["redshift"][0])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((WAVELENGTH, FLUX[1:]), "600 wavelengths"),
        ((WAVELENGTH, FLUX, SIGMA[1:]), "sigma has shape"),
        ((FLUX, WAVELENGTH), "wavelength"),
        ((WAVELENGTH, "flux"), "array of numbers"),
        (Table({"file": ["a.dat"]}), "give it as catalog="),
        ({"flux": FLUX}, "not dict"),
    ],
)
def test_what_is_no_spectrum(given, cause):
    with pytest.raises(InputError, match=cause):
        read_spectra(given)
