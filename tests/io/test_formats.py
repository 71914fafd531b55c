import gzip
import json

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from sample_spectrum import FLUX, SIGMA, WAVELENGTH, check, write_text

from dracula import InputError, read_spectra, read_spectrum
from dracula.data.stellar_types import mk_letter
from dracula.io import reading


@pytest.fixture
def path(tmp_path):
    """No suffix: formats are told by their content."""
    return tmp_path / "spectrum"


@pytest.mark.parametrize("scale", [1, 1e16, 3e17])
@pytest.mark.parametrize("power", [1, 2, -2])
def test_sigma_variance_and_inverse_variance_are_told_apart(path, scale, power):
    scale *= 10
    check(
        read_spectrum(write_text(path, WAVELENGTH, scale * FLUX, (scale * SIGMA) ** power)),
        flux=scale * FLUX,
        error=scale * SIGMA,
    )


@pytest.mark.parametrize("column", [0 * SIGMA, 1 + 0 * SIGMA, -SIGMA, np.nan * SIGMA, WAVELENGTH, 50 * FLUX])
def test_false_error_columns_are_ignored_and_noted(path, column):
    spectrum = read_spectrum(write_text(path, WAVELENGTH, FLUX, column))
    check(spectrum, error=None)
    assert "ignored" in spectrum.meta["notes"][0]


@pytest.mark.parametrize(
    ("header", "columns", "delimiter"),
    [
        ("", (WAVELENGTH / 10, FLUX, SIGMA), " "),
        ("", (WAVELENGTH[::-1] / 1e4, FLUX[::-1], SIGMA[::-1]), "\t"),
        ("FLUX,Sky,Wavelength (nm),VAR", (FLUX, 0 * FLUX, WAVELENGTH / 10, SIGMA**2), ","),
        ("# a note\n# lambda flux flux_err", (WAVELENGTH, FLUX, SIGMA), " "),
        ("wave;flux;ivar\nmicron;erg/s/cm2/A;-", (WAVELENGTH / 1e4, FLUX, SIGMA**-2), ";"),
        ("loglam flux err", (np.log10(WAVELENGTH), FLUX, SIGMA), " "),
    ],
)
def test_text_layouts(path, header, columns, delimiter):
    check(read_spectrum(write_text(path, *columns, header=header, delimiter=delimiter)))
    path.write_bytes(gzip.compress(path.read_bytes()))
    check(read_spectrum(path))


@pytest.mark.parametrize("header", ["wave flux[mJy] err", "wave flux err\nAA mJy mJy", "# BUNIT = 'mJy'"])
def test_flux_per_frequency_is_converted_as_astropy_would(path, header):
    factor = (1 * u.erg / u.s / u.cm**2 / u.AA).to_value(u.mJy, u.spectral_density(WAVELENGTH * u.AA))
    check(read_spectrum(write_text(path, WAVELENGTH, FLUX * factor, SIGMA * factor, header=header)))


def test_an_ambiguous_range_names_the_key_that_settles_it(path):
    write_text(path, WAVELENGTH / 3, FLUX)
    with pytest.raises(InputError, match=r"Angstrom or nm.*SPECTRA_WAVELENGTH_UNIT"):
        read_spectrum(path)
    check(read_spectrum(path, wavelength_unit="nm"), WAVELENGTH / 0.3, error=None)


def test_repeated_and_missing_wavelengths(path):
    spectrum = read_spectrum(write_text(path, [4000, 4010, 4010, 0, 4020], [1, 2, 4, 9, np.nan]))
    check(spectrum, [4000, 4010, 4020], [1, 3, np.nan], None)


def test_a_header_redshift_counts_only_where_the_frame_is_known(path):
    assert "redshift" not in read_spectrum(write_text(path, WAVELENGTH, FLUX, header="# Redshift: 0.02")).meta
    header = "#Object: SN1\n#Redshift: 0.02\n#JDate_of_max: 2453239.0\n#JDate_of_observation: 2453249.2\n#Epoch: 10"
    meta = read_spectrum(write_text(path, WAVELENGTH, FLUX, header=header)).meta
    assert (meta["name"], meta["redshift"], meta["rest_frame"], meta["phase"]) == ("SN1", 0.02, True, 10)


@pytest.mark.parametrize("layout", ["ascii.ecsv", "fits"])
@pytest.mark.parametrize("one_row", [False, True])
def test_tables(path, layout, one_row):
    columns = {"WAVE": WAVELENGTH / 10 * u.nm, "FLUX": FLUX, "ERR": SIGMA, "QUAL": (WAVELENGTH == 5000).astype(int)}
    Table({name: values[None] if one_row else values for name, values in columns.items()}).write(path, format=layout)
    check(
        read_spectrum(path),
        flux=np.where(WAVELENGTH == 5000, np.nan, FLUX),
        error=np.where(WAVELENGTH == 5000, np.nan, SIGMA),
    )


@pytest.mark.parametrize(
    "cards",
    [
        {"CRVAL1": 4500.0, "CRPIX1": 101, "CDELT1": 5.0},
        {"CRVAL1": 400.0, "CRPIX1": 1, "CD1_1": 0.5, "CDELT1": 1.0, "CUNIT1": "nm"},
        {"CRVAL1": 4000.0, "CRPIX1": -3, "CDELT1": 2.0, "PC1_1": 2.0},
        {"CRVAL1": 4000.0, "CRPIX1": 5, "CDELT1": 3.0, "CTYPE1": "WAVE-LOG", "CUNIT1": "Angstrom"},
    ],
)
def test_image_axes_agree_with_wcslib(path, cards):
    fits.writeto(path, FLUX, fits.Header(cards))
    axis = WCS(fits.Header(cards)).pixel_to_world(np.arange(len(FLUX)))
    check(read_spectrum(path), axis.to_value(u.AA) if "CUNIT1" in cards else axis.value, error=None)


def test_iraf_log_axis_with_a_stray_card_and_a_sigma_band(path):
    cards = {
        "CRVAL1": 3.6,
        "CD1_1": 1e-4,
        "CRPIX1": 1,
        "DC-FLAG": 1,
        "BANDID1": "spectrum",
        "BANDID3": "sigma - x",
        "OBJECT": "x",
    }
    fits.writeto(path, np.array([FLUX, 2 * FLUX, SIGMA])[:, None], fits.Header(cards))
    path.write_bytes(path.read_bytes().replace(b"OBJECT  = 'x       '", b"OBJECT  = no quotes'"))
    check(read_spectrum(path), 10 ** (3.6 + 1e-4 * np.arange(len(FLUX))))


def test_iraf_multispec_apertures(path):
    text = (
        'wtype=multispec spec1 = "1 1 0 4000. 5. 600 0. 1. 2." spec2 = "2 2 2 1. '
        '1. 600 0. 1. 2. 1. 0. 1 2 1. 600. 5497.5 1497.5"'
    )
    fits.writeto(
        path, np.array([FLUX, FLUX]), fits.Header({"CTYPE1": "MULTISPE", "WAT2_001": text[:68], "WAT2_002": text[68:]})
    )
    for spectrum in read_spectra(path):
        check(spectrum, error=None)
    with pytest.raises(InputError, match="holds 2 spectra"):
        read_spectrum(path)


def test_open_supernova_catalog(path):
    entry = {"data": np.column_stack((WAVELENGTH, FLUX)).astype(str).tolist(), "u_wavelengths": "Angstrom"}
    path.write_text(
        json.dumps({"SN1": {"redshift": [{"value": "0.01"}], "spectra": [entry, entry | {"deredshifted": True}, {}]}})
    )
    with pytest.warns(UserWarning, match="spectrum 2 skipped"):
        spectra = read_spectra(path)
    check(spectra[0], error=None)
    assert [(one.meta["redshift"], one.meta["rest_frame"]) for one in spectra] == [(0.01, False), (0.01, True)]


def test_specutils_objects_and_formats(path):
    import specutils
    from astropy.nddata import StdDevUncertainty, VarianceUncertainty

    axis, flux = WAVELENGTH / 10 * u.nm, FLUX * u.Unit("erg / (s cm2 AA)")
    check(read_spectrum(specutils.Spectrum(flux=flux, spectral_axis=axis, uncertainty=VarianceUncertainty(SIGMA**2))))
    specutils.Spectrum(flux=flux, spectral_axis=axis, uncertainty=StdDevUncertainty(SIGMA)).write(
        path, format="tabular-fits"
    )
    check(read_spectrum(path, format="tabular-fits"))


def fits_bytes(path, data, **cards):
    fits.writeto(path, data, fits.Header(cards))
    return path.read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda path: b"", "empty"),
        (lambda path: b"\n<!DOCTYPE html><html>404</html>", "HTML"),
        (lambda path: np.random.default_rng(0).bytes(3000), "binary"),
        (lambda path: fits_bytes(path, FLUX, CRVAL1=4000, CDELT1=5)[:5000], "truncated"),
        (lambda path: fits_bytes(path, FLUX, CRVAL1=4000, CDELT1=5)[:500], "truncated"),
        (lambda path: gzip.compress(fits_bytes(path, FLUX))[:900], "truncated"),
        (lambda path: fits_bytes(path, np.ones((50, 60)), CRVAL1=150, CDELT1=1e-4), "not an extracted spectrum"),
        (lambda path: fits_bytes(path, FLUX).replace(b" 600", b"-600"), "damaged"),
        (lambda path: fits_bytes(path, FLUX), "no wavelength axis"),
        (lambda path: fits_bytes(path, np.nan * FLUX, CRVAL1=4000, CDELT1=5), "every pixel is masked"),
        (lambda path: b'{"SN1": {"spec', "truncated"),
        (lambda path: b"1\n2\n3\n", "one column"),
    ],
)
def test_bad_files_are_refused_by_name_with_the_cause(path, content, cause):
    path.write_bytes(content(path))
    with pytest.raises(InputError, match=f"^{path}: .*{cause}"):
        read_spectrum(path)


def test_size_limits(path, monkeypatch):
    with path.open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(InputError, match="size limit"):
        read_spectrum(path)
    monkeypatch.setattr(reading, "MAX_BYTES", 2**21)
    path.write_bytes(gzip.compress(b"4000 1\n" * 10**6))
    with pytest.raises(InputError, match="unpacks to over the size limit"):
        read_spectrum(path)


def test_mk_letters():
    expected = {"dM5": "M", "A2IV": "A", "F3/F5V (30743)": "F", "gK0": "K", "G": "G", "sdB": "B"}
    expected |= dict.fromkeys(["Non", "Binary", "AGN", "GALAXY", "CV", "DA", "Carbon", "BROADLINE", ""])
    assert {subclass: mk_letter(subclass) for subclass in expected} == expected


def test_empty_and_text_columns_do_not_shift_the_others(path):
    lines = (f"{flux:.17g},,{wavelength},fine\n" for wavelength, flux in zip(WAVELENGTH, FLUX, strict=True))
    path.write_text("flux,error,wavelength,remarks\n" + "".join(lines))
    check(read_spectrum(path), error=None)
