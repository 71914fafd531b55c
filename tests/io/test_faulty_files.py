"""Files of real brokers and surveys that were once misread. Their right values are in faults/expected.csv."""

import shutil
import tarfile

import numpy as np
import pytest
from astropy.io import fits
from support import Project, write_csv

from dracula import InputError, SpectrumSet, read_spectra, read_spectrum, type_with_evidence
from dracula.analysis.type_supernova import typing_results
from dracula.identify.words import classification_report


@pytest.fixture
def files(real_data):
    return real_data / "faults/files"


def test_the_tom_toolkits_four_shapes(files):
    first = read_spectrum(files / "tom2_flux_error.json")
    assert len(first.flux) == 327 and first.error[0] == pytest.approx(6.18526e-16, rel=1e-5, abs=0)
    nights = read_spectra(files / "tom2_nounits.csv")
    assert [one.meta["mjd"] for one in nights] == pytest.approx([60370.2, 60374.2], abs=0.01)
    for one in (read_spectrum(files / "tom2_dataproduct.json"), read_spectrum(files / "tom2_dicts.json"), nights[0]):
        assert (one.flux == first.flux).all() and (one.wavelength == first.wavelength).all()
        assert one.meta["name"] == "target 7"


def test_a_hosts_spectrum_is_reported_as_one(files):
    typed_plots = typing_results(files / "skyportal_with_host.json", 2).typed_plots
    of_object, of_host = (
        dict(line.split(": ", 1) for line in classification_report(one).splitlines()) for one in typed_plots
    )
    assert (of_object["Spectrum type"], of_host["Spectrum type"]) == ("Object", "Host")
    assert of_host["Object name"] == of_host["ASCII file"] == of_object["Object name"] == "(fill in)"


@pytest.mark.parametrize("name", ["dragons_table.fits", "energy_axis.fits"])
def test_a_flux_called_data_and_an_axis_in_electronvolts(files, name):
    spectrum = read_spectrum(files / name)
    assert len(spectrum.flux) == 400 and spectrum.wavelength[[0, -1]] == pytest.approx([4000, 8000])
    assert np.isfinite(spectrum.error[np.isfinite(spectrum.flux)]).all()


def test_an_energy_needs_its_unit(tmp_path):
    columns = np.transpose([np.linspace(1.5, 3, 200), np.random.default_rng(0).normal(5, 0.1, 200)])
    np.savetxt(tmp_path / "a.dat", columns, header="Energy(eV) Flux")
    assert read_spectrum(tmp_path / "a.dat").wavelength[[0, -1]] == pytest.approx([12398.42 / 3, 12398.42 / 1.5])
    np.savetxt(tmp_path / "a.dat", columns, header="energy flux")
    with pytest.raises(InputError, match="no unit"):
        read_spectrum(tmp_path / "a.dat")


@pytest.mark.parametrize("unit", ["m", None])
def test_jades_extensions(tmp_path, unit):
    """Simulated."""
    wavelength, flux = np.linspace(0.6e-6, 5.3e-6, 600), np.random.default_rng(0).normal(5e-14, 1e-14, 600)
    images = {
        "DATA": flux,
        "ERR": 1e-14 + 0 * flux,
        "WAVELENGTH": wavelength,
        "DIRTY_DATA": 2 * flux,
        "GTO_FLAG": 0 * flux,
    }
    hdus = fits.HDUList([fits.PrimaryHDU(), *(fits.ImageHDU(one, name=name) for name, one in images.items())])
    hdus["WAVELENGTH"].header.update({"BUNIT": unit} if unit else {})
    hdus.writeto(tmp_path / "jades.fits")
    spectrum = read_spectrum(tmp_path / "jades.fits")
    np.testing.assert_allclose(
        [spectrum.wavelength, spectrum.flux, spectrum.error], [wavelength * 1e10, flux, images["ERR"]]
    )


def test_desis_spectrum_is_the_row_of_its_fibermap(files, tmp_path):
    write_csv(tmp_path / "catalog.csv", [{"file": files / "desi_sky_first.fits", "spectrum": 1}])
    assert type_with_evidence(catalog=tmp_path / "catalog.csv").types["name"].tolist() == ["39627866878511337"]
    with pytest.warns(UserWarning, match="a sky fibre"):
        assert type_with_evidence(files / "desi_sky_first.fits").types["spectrum"].tolist() == ["1", "2"]


def test_desis_fibre_status(files, tmp_path):
    with fits.open(files / "desi_sky_first.fits") as hdus:
        hdus["FIBERMAP"].data["OBJTYPE"], hdus["FIBERMAP"].data["COADD_FIBERSTATUS"] = "TGT", [1 << 9, 1 << 10, 1 << 3]
        hdus.writeto(tmp_path / "coadd.fits")
    with pytest.warns(UserWarning, match="spectrum 0 skipped: a bad fibre: DESI marks it as off its target"):
        poorly_placed, sound = read_spectra(tmp_path / "coadd.fits")
    assert "COADD_FIBERSTATUS = 1024" in poorly_placed.meta["redshift_doubt"] and not sound.meta["notes"][1:]
    assert "redshift_doubt" not in sound.meta


def test_the_redrock_file_beside_a_coadd_gives_its_redshifts(files, tmp_path):
    shutil.copytree(files / "desi_pair", tmp_path / "desi", copy_function=shutil.copyfile)
    for given in (tmp_path / "desi", sorted((tmp_path / "desi").iterdir())):
        spectra = SpectrumSet.read(given, preset="galaxy")
        assert spectra.rows["redshift"].tolist() == pytest.approx([1.29026], abs=1e-5) and not len(spectra.rejected)
    project = Project(tmp_path, SPECTRA="desi", PREPROCESS_preset="galaxy")
    project.run("PREPROCESS")
    with fits.open(redrock := tmp_path / "desi/redrock-main-dark-1.fits", mode="update") as hdus:
        hdus["REDSHIFTS"].data["Z"] = 1.1
    assert "run DRAC_PREPROCESS" in project.attempt("REDUCTION").err
    with pytest.raises(InputError, match="give the coadd"):
        read_spectrum(redrock)


def test_sdss_keeps_the_pixels_under_a_bright_sky(real_data, tmp_path):
    with tarfile.open(real_data / "survey/raw.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    lost = []
    for path in sorted(tmp_path.glob("spec-*.fits"))[::5]:
        table, is_lost = fits.getdata(path, 1), np.isnan(read_spectrum(path).flux)
        assert is_lost[(table["ivar"] == 0) | (table["and_mask"] >> 27 & 1 == 1)].all()
        lost.append(is_lost[table["ivar"] > 0].mean())
    assert np.median(lost) < 0.002
