"""Units of flux and of errors, wherever a file states them and however it spells them. The spectra are simulated."""

import astropy.units as u
import numpy as np
import pytest
from astropy.nddata import InverseVariance, StdDevUncertainty, VarianceUncertainty
from astropy.table import Table
from sample_spectrum import FLUX, SIGMA, WAVELENGTH, check

from dracula import InputError, Spectrum, read_spectra, read_spectrum

W = WAVELENGTH
# What a flux per wavelength is multiplied by, to within a constant.
SHAPES = {"flam": 1, "fnu": W**2, "nufnu": W, "photlam": W, "photnu": W**3}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "spectrum"


def check_shape(spectrum):
    np.testing.assert_allclose(spectrum.wavelength, W)
    np.testing.assert_allclose(spectrum.flux / spectrum.flux[0], FLUX / FLUX[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("unit", "kind"),
    [
        *(
            ("erg/s/cm2/A", "flam"),
            ("1E-17 ergs/cm^2/sec/Ang", "flam"),
            ("W m-2 nm-1", "flam"),
            ("W/m2/micron", "flam"),
        ),
        *(("erg cm(-2) sec(-1) Ang(-1)", "flam"), ("erg/s/Angstrom", "flam"), ("erg/s/cm2/pix", "flam")),
        *(("counts/s", "flam"), ("erg/cm2", "flam"), (r"erg s$^{-1}$ cm$^{-2}$ \AA$^{-1}$", "flam")),
        *(("microJansky", "fnu"), ("MJy/sr", "fnu"), ("W m-2 Hz-1", "fnu"), ("erg/s/cm2/keV", "fnu")),
        *(("W/m2", "nufnu"), ("erg s-1 cm-2", "nufnu"), ("1e-13 erg/cm^2/s", "nufnu"), ("W m-2 sr-1", "nufnu")),
        *(("ph/s/m2/micron/arcsec2", "photlam"), ("photons m-2 s-1 nm-1", "photlam"), ("phot/s/A", "photlam")),
        *(("ph / (Hz s m2)", "photnu"), ("PHOTLAM", "photlam")),
    ],
)
def test_each_spelling_gives_the_shape_per_wavelength(path, unit, kind):
    np.savetxt(path, np.transpose([W, FLUX * SHAPES[kind]]), header=f"wavelength[Angstrom]\tflux[{unit}]")
    check_shape(read_spectrum(path))


def test_a_column_named_flam_is_not_converted_for_a_unit_that_lost_its_end(path):
    np.savetxt(path, np.transpose([W, FLUX]), header="wave flam(erg/s/cm2)")
    check_shape(read_spectrum(path))


@pytest.mark.parametrize(
    ("remark", "kind"),
    [
        ("Wavelength in nm, Data in Jy\nwavelength data", "fnu"),
        ("Units: nm, mJy\nwavelength flux", "fnu"),
        ("units = nm erg/s/cm2/Hz", "fnu"),
        ("The wavelengths are given in nm and the flux is in units of 1e-29 erg/s/cm2/Hz.", "fnu"),
        ("Wavelength: nanometres\nFlux density: uJy\nobserved last night", "fnu"),
        ("wavelength in nm\nPeak flux in mJy = 3.2\nflux: 3 mJy at 5 GHz", "flam"),
        ("wavelength in nm\nwavelength step in Angstrom\nsky flux in Jy", "flam"),
    ],
)
def test_units_in_a_comment(path, remark, kind):
    np.savetxt(path, np.transpose([W / 10, FLUX * SHAPES[kind]]), header=remark)
    check_shape(read_spectrum(path))


@pytest.mark.parametrize(
    ("header", "medium"),
    [
        ("Wavelengths are in vacuum", "vacuum"),
        ("wavelength(Angstrom, air)\tflux\terror", "air"),
        ("VACUUM = 1", "vacuum"),
        ("wl(A)   flm    er(optional)", None),
    ],
)
def test_a_remark_in_a_units_place_is_no_unit(path, header, medium):
    np.savetxt(path, np.transpose([W, FLUX, SIGMA]), header=header)
    check(spectrum := read_spectrum(path))
    assert spectrum.meta.get("medium") == medium


def test_berkeleys_heading_over_two_columns(path):
    np.savetxt(path, np.transpose([W, FLUX]), header="wl(A) flm er(optional)")
    check(read_spectrum(path), error=None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16"])
@pytest.mark.parametrize("mark", ["# ", ""])
def test_text_is_decoded_alike_on_every_path(path, encoding, mark):
    lines = "".join(f"{one / 1e4!r} {other!r}\n" for one, other in zip(W.tolist(), (FLUX * W**2).tolist(), strict=True))
    path.write_bytes(f"{mark}wavelength(µm) flux(µJy)\n{lines}".encode(encoding))
    check_shape(read_spectrum(path))


FLAM = u.Unit("1e-17 erg / (s cm2 AA)")


@pytest.mark.parametrize(
    "error",
    [
        (SIGMA * FLAM).to("W / (m2 nm)"),
        (SIGMA * FLAM) ** 2,
        ((SIGMA * FLAM) ** -2).to("cm4 AA2 s2 / erg2"),
        (SIGMA * FLAM).to("mJy", u.spectral_density(W * u.AA)),
        100 * SIGMA / np.abs(FLUX) * u.percent,
    ],
    ids=["another scale", "variance", "inverse variance", "per frequency", "per cent"],
)
def test_an_error_column_has_its_own_unit(path, error):
    Table({"wavelength": W * u.AA, "flux": FLUX * FLAM, "uncertainty": error}).write(path, format="ascii.ecsv")
    check(read_spectrum(path))


def test_a_variance_that_repeats_the_fluxs_unit_stays_a_variance(path):
    Table({"wavelength": W * u.AA, "flux": FLUX * FLAM, "var": SIGMA**2 * FLAM}).write(path, format="ascii.ecsv")
    check(read_spectrum(path))


def test_an_infinite_error_makes_a_pixel_unusable(path):
    is_void = (W > 5000) & (W < 6800)
    np.savetxt(path, np.transpose([W, np.where(is_void, 1e3, FLUX), np.where(is_void, np.inf, SIGMA)]))
    for spectrum in (read_spectrum(path), Spectrum(*np.loadtxt(path).T)):
        assert (np.isnan(spectrum.flux) == is_void).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("writer", ["tabular-fits", "wcs1d-fits"])
@pytest.mark.parametrize("kind", [StdDevUncertainty, VarianceUncertainty, InverseVariance])
@pytest.mark.parametrize("count", [1, 3])
def test_what_specutils_writes(path, writer, kind, count):
    from astropy.wcs import WCS
    from specutils import Spectrum as Theirs

    scales, mask = np.arange(1.0, count + 1)[:, None].squeeze(axis=(0, 1) if count == 1 else ()), W == 5000
    uncertainty = StdDevUncertainty(scales * SIGMA, unit=FLAM).represent_as(kind)
    cards = {"CTYPE1": "WAVE", "CUNIT1": "Angstrom", "CRVAL1": 4000.0, "CDELT1": 5.0, "CRPIX1": 1}
    axis = {"spectral_axis": W * u.AA} if writer == "tabular-fits" else {"wcs": WCS(cards), "spectral_axis_index": -1}
    theirs = Theirs(flux=scales * FLUX * FLAM, uncertainty=uncertainty, mask=mask & (scales > 0), **axis)
    theirs.write(path.with_suffix(".fits"), format=writer)
    found = read_spectra(path.with_suffix(".fits"))
    assert len(found) == count
    check(found[-1], flux=np.where(mask, np.nan, count * FLUX), error=np.where(mask, np.nan, count * SIGMA))


def test_a_specutils_spectrum_keeps_its_redshift():
    from specutils import Spectrum as Theirs

    assert read_spectrum(Theirs(flux=FLUX * FLAM, spectral_axis=W * u.AA, redshift=0.031)).meta["redshift"] == 0.031
    assert "redshift" not in read_spectrum(Theirs(flux=FLUX * FLAM, spectral_axis=W * u.AA)).meta


def test_advice_gives_no_unit_as_the_likely_one(path):
    np.savetxt(path, np.transpose([np.log10(W), FLUX]))
    with pytest.raises(InputError, match="the right one of 'um', 'log10'"):
        read_spectrum(path)
