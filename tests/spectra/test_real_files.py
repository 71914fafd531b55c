import numpy as np
import pytest
from astropy.io import fits
from support import Project, read_csv

from dracula import InputError, preprocess, read_spectra, read_spectrum
from dracula.workspace.catalog import read_catalog


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def test_every_sample_reads_as_expected(formats):
    for row in read_csv(formats / "expected.csv"):
        if not row["min_angstrom"]:
            with pytest.raises(InputError, match="SNID" if "SNID" in row["note"] else "no line of numbers"):
                read_spectra(formats / row["file"])
            continue
        spectra = read_spectra(formats / row["file"])
        assert len(spectra) == (2 if "DESI" in row["note"] else 1)
        for spectrum in spectra:
            assert spectrum.wavelength[[0, -1]] == pytest.approx(
                [float(row["min_angstrom"]), float(row["max_angstrom"])], abs=0.05
            )
            assert len(spectrum.flux) == int(row["points"] or (9824 - 3600) / 0.8 + 1), row["file"]


def test_copies_of_one_observation_agree(formats):
    cube, text = (read_spectrum(formats / f"SN2021acvc_lacos.at.2nd_corr.{kind}") for kind in ("fits", "txt"))
    np.testing.assert_allclose([cube.wavelength, cube.flux], [text.wavelength, text.flux], rtol=1e-6)
    np.testing.assert_array_equal(cube.error, fits.getdata(formats / "SN2021acvc_lacos.at.2nd_corr.fits")[3, 0])
    old, new = (read_spectrum(formats / f"spec-55859-F5902_sp01-001{release}.fits.gz") for release in ("_dr7", ""))
    np.testing.assert_allclose([old.wavelength, old.flux, old.error], [new.wavelength, new.flux, new.error], rtol=1e-5)


def test_what_the_headers_mean(formats):
    galaxy, star = (
        read_spectrum(formats / name).meta for name in ("spec-0352-51694-0030.fits", "spec-4055-55359-0001.fits")
    )
    assert (galaxy["label"], round(galaxy["redshift"], 5), star["label"]) == ("GALAXY", 0.08181, "F")
    sedm = formats / "tns_2020mt_2020-01-25_03-16-49_P60_SEDM_ZTF.ascii"
    np.testing.assert_allclose(read_spectrum(sedm).error, np.sqrt(np.loadtxt(sedm)[:, 2]))
    assert [one.meta["name"] for one in read_spectra(formats / "coadd-sv3-dark-26065.fits")] == [
        "39627866878511337",
        "39627866878514741",
    ]


@pytest.mark.parametrize(
    ("name", "mask"), [("spec-4055-55359-0001.fits", "and_mask"), ("spec-55859-F5902_sp01-001.fits.gz", "ANDMASK")]
)
def test_a_masked_pixel_changes_nothing(formats, tmp_path, name, mask):
    for value in (1, 1e6):
        with fits.open(formats / name) as hdus:
            hdus[1].data[mask][..., 1500:1504], hdus[1].data["flux"][..., 1500:1504] = 2**25, value
            hdus.writeto(tmp_path / f"{value}.fits", output_verify="ignore")
    matrix, errors, _ = preprocess(sorted(tmp_path.iterdir()), preset="star")
    np.testing.assert_array_equal([matrix[0], errors[0]], [matrix[1], errors[1]])


def test_wiserep_index_is_a_catalogue(formats, tmp_path):
    row = read_catalog(formats / "wiserep_spectra.csv").rows()[0]
    assert (row["name"], row["redshift"], row["label"], row["mjd"][:8]) == ("2016coi", "0.0036", "SN Ic-BL", "57575.14")
    project = Project(tmp_path, CATALOG=formats / "wiserep_spectra.csv", PREPROCESS_range=(4100, 7000))
    assert "Kept 1 spectra" in project.run("PREPROCESS")


def test_a_folder_of_everything_is_kept_or_listed(formats, tmp_path):
    project = Project(
        tmp_path,
        SPECTRA=formats,
        PREPROCESS_deredshift=False,
        PREPROCESS_transform="minmax",
        PREPROCESS_range=(4500, 5500),
    )
    project.run("PREPROCESS")
    seen = project.column("prep_data/rows.csv", "file") + project.column("prep_data/rejected.csv", "file")
    assert set(seen) == {str(path) for path in formats.iterdir()}
    assert sum("coadd" in name for name in seen) == 2


def test_lamost_headers_give_the_catalogues_labels(real_data, tmp_path):
    project = Project(tmp_path, SPECTRA=real_data / "stars" / "lamost_fits", PREPROCESS_preset="star")
    project.run("PREPROCESS")
    expected = {
        str(real_data / "stars" / row["file"]): row["label"]
        for row in read_csv(real_data / "stars" / "lamost_fits.csv")
    }
    rows = project.table("prep_data/rows.csv")
    assert len(rows) >= 118
    assert all(row["label"] == expected[row["file"]] for row in rows)
