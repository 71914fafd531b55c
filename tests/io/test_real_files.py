import numpy as np
import pytest
from astropy.io import fits
from support import Project, cells, read_csv, write_csv

from dracula import InputError, preprocess, read_spectra, read_spectrum
from dracula.io.catalog import read_catalog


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
    row = cells(read_catalog(formats / "wiserep_spectra.csv"))[0]
    assert (row["name"], row["redshift"], row["label"], row["mjd"][:8]) == ("2016coi", "0.0036", "SN Ic-BL", "57575.14")
    project = Project(tmp_path, CATALOG=formats / "wiserep_spectra.csv", PREPROCESS_range=(4100, 7000))
    assert "Kept 1 spectrum" in project.run("PREPROCESS")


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
    assert sum("coadd" in name for name in seen) == 5  # Two targets, and three fibres that hold none.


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


@pytest.fixture
def instruments(real_data):
    return real_data / "instruments"


def test_every_instrument_reads_as_expected(instruments):
    settled = {"spec_wavecal.fits": {"columns": {"flux": "Extracted_DRACS"}}, "heading_mag.dat": {"flux_unit": "STmag"}}
    for row in read_csv(instruments / "expected.csv"):
        path = instruments / row["file"]
        if not row["spectra"] or row["file"] in settled:
            with pytest.raises(InputError, match="SPECTRA_"):
                read_spectra(path)
        if not row["spectra"]:
            continue
        first, *others = read_spectra(path, **settled.get(row["file"], {}))
        if row["file"] == "299869.fit":  # The table's median counts this file's stand-ins as flux.
            first.flux[np.isnan(first.flux)] = -2.5e30
        found = {
            "spectra": 1 + len(others),
            "points": len(first.flux),
            "min_angstrom": pytest.approx(first.wavelength[0], abs=0.02, rel=1e-6),
            "max_angstrom": pytest.approx(first.wavelength[-1], abs=0.02, rel=1e-6),
            "median_flux": pytest.approx(np.nanmedian(first.flux), rel=0.003, abs=0),
        }
        assert all(float(row[key]) == value for key, value in found.items() if row[key]), (row, found)
        assert row["has_errors"] in {"", "no" if first.error is None else "yes"}, row


def test_every_heading_gives_the_same_row(instruments):
    def row(name, **options):
        return preprocess([read_spectrum(instruments / f"heading_{name}.dat", **options)], [0.0095])[0]

    for name in ("errfirst", "lohi", "two", "sky", "restw2"):
        np.testing.assert_allclose(row(name), row("ok"), atol=1e-4, err_msg=name)
    np.testing.assert_allclose(row("mag", flux_unit="STmag"), row("ok"), atol=1e-4)


def test_what_the_instruments_mean(instruments):
    def read(name, **options):
        return read_spectra(instruments / name, **options)

    boss, sky = (read(name)[0].meta for name in ("boss_galaxy.fits", "spec-1942-53415-0005.fits"))
    assert (boss["label"], round(boss["redshift"], 4)) == ("GALAXY", 0.55) and {"label", "redshift"}.isdisjoint(sky)
    assert [len(one.flux) for one in read("jwst_wfss_x1d.fits")] == [300, 250]
    assert read("iraf_nw.fits")[1].wavelength[-1] == 6495
    assert np.isnan(read("pypeit_coadd_flagged.fits")[0].flux).sum() == 34
    assert np.isnan(read("299869.fit")[0].flux).sum() == 41
    assert np.isnan(read("osc_exclude.json")[0].flux).sum() == 75
    assert not any("t_max" in one.meta for one in read("SN1960H.json"))
    assert read("g0022390-240737.ir.fits")[0].meta["rest_frame"]
    assert "****" in read("tns_2016grz_overflow.dat")[0].meta["notes"][0]
    (magnitudes,) = read("stmag.txt", flux_unit="STmag")
    assert np.interp(6150, magnitudes.wavelength, magnitudes.flux) / magnitudes.flux[0] == pytest.approx(0.5, abs=0.01)
    (galah,), raw = read("1704070052012671.fits"), fits.open(instruments / "1704070052012671.fits")
    np.testing.assert_allclose(galah.error[:100], (raw[0].data * raw[1].data)[:100], rtol=1e-6)
    assert len(read("sed_series.dat", columns={"phase": 1, "wavelength": 2, "flux": 3})) == 21


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("G12_Y2_009_044.fit", "GAMA"),
        ("all-c0022498-344732r_spectrum0.fits", "6dFGS-split"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_specutils_agrees(instruments, name, kind):
    ours, theirs = read_spectrum(instruments / name), read_spectra(instruments / name, format=kind)[0]
    np.testing.assert_allclose(ours.wavelength, theirs.wavelength, rtol=1e-6)
    both = np.isfinite(ours.flux) & np.isfinite(theirs.flux)
    assert both.mean() > 0.8
    np.testing.assert_allclose(ours.flux[both], theirs.flux[both], rtol=1e-6)


def test_desi_is_dereddened_as_desi_does_it(formats):
    import extinction

    path, wavelength = formats / "coadd-sv3-dark-26065.fits", np.array([4000.0, 1e4])
    law = extinction.fitzpatrick99(wavelength, 3.1, 3.1)
    theirs = law / law[1] * 1.029 * fits.getdata(path, "FIBERMAP")["EBV"][2]
    np.testing.assert_allclose(law * read_spectra(path)[0].meta["ebv"], theirs, rtol=1e-3)


def test_lamost_files_with_rejects_run_to_a_report_with_positions(real_data, formats, tmp_path):
    files = [*sorted((real_data / "stars" / "lamost_fits").iterdir())[:30], formats / "sn1994S.lnw"]
    write_csv(tmp_path / "catalog.csv", [{"file": file} for file in files])
    project = Project(tmp_path, CATALOG="catalog.csv", PREPROCESS_preset="star", REDUCTION_METHOD="pca")
    project.run("ALL")
    row = project.table("prep_data/rows.csv")[0]
    header = fits.getheader(row["file"])
    assert (float(row["ra"]), float(row["dec"])) == pytest.approx((header["RA"], header["DEC"]), abs=1e-6)
    assert "SNID template" in (project / "report.html").read_text()


def test_the_faulty_catalogues(real_data):
    def rows(name):
        return cells(read_catalog(real_data / "faults" / name))

    assert [round(float(row["phase"]), 1) for row in rows("epoch_is_a_counter.csv")] == [0, 19.9, 39.4]
    assert rows("z_is_a_magnitude.csv")[0]["redshift"] == "0.02"
    assert not any({"name", "phase"} & row.keys() for row in rows("sn_is_signal_to_noise.csv"))
    assert [(row["phase"], row["label"]) for row in rows("wiserep_from_and_host.csv")] == [("", "SN Ia"), ("", "Host")]
    for name, cause in (("yymmdd.csv", "YYMMDD"), ("unclosed_quote.csv", "line 3")):
        with pytest.raises(InputError, match=cause):
            rows(name)
    expected = [
        {"file": f"{'abc'[n - 1]}.dat", "name": f"SN{n}", "redshift": f"0.0{n}", "phase": f"{n}.0"} for n in (1, 2, 3)
    ]
    assert all(rows(f"catalog.{kind}") == expected for kind in ("vot", "mrt", "tbl"))


@pytest.mark.filterwarnings("ignore:.*fibre")
def test_every_file_of_the_readers_reads_as_expected(real_data):
    found = {}
    for row in read_csv(real_data / "readers/expected.csv"):
        found[row["file"].partition(".")[0]] = spectra = read_spectra(real_data / "readers" / row["file"])
        first = spectra[0]
        # Its scale is free.
        scale = 1e8 if row["file"] == "photons_per_m2.fits" else 1
        ours = {
            "points": len(first.flux),
            "min_angstrom": pytest.approx(first.wavelength[0], abs=0.02),
            "max_angstrom": pytest.approx(first.wavelength[-1], abs=0.02),
            "has_errors": first.error is not None,
            "median_flux": pytest.approx(scale * np.nanmedian(first.flux), rel=1e-4, abs=0),
        }
        assert all(float(row[key]) == value for key, value in ours.items() if row[key]), (row, ours)
    counts = {"twodfdr_fibres": 10, "su_2d_tabular": 3, "dragons_two_apertures": 2, "mwmVisit": 2}
    assert {name: len(one) for name, one in found.items() if len(one) > 1} == counts | {"desi_trimmed_fibermap": 2}
    facts = {
        "gaia_xp_individual": {"name": "Gaia 5937083312263887616", "medium": "vacuum", "rest_frame": False},
        "gaia_rvs_raw": {"rest_frame": True},
        "gaia_rvs_individual": {"rest_frame": True},
        "desi_with_redshifts": {"redshift": pytest.approx(1.29026, abs=1e-5), "label": "GALAXY"},
        "jwst_targname_unknown_x1d": {"name": "J0100+2802 source 9"},
        "sedm_name": {"name": "ZTF19adcecwu"},
        "mwmStar": {"medium": "vacuum", "rest_frame": True},
    }
    assert {name: {key: found[name][0].meta[key] for key in wanted} for name, wanted in facts.items()} == facts
    assert [np.isnan(found[name][0].flux).sum() for name in ("euclid_q1_rgs", "xshooter_bpmap")] == [63, 101]
    np.testing.assert_allclose(found["uncertainty_is_ivar"][0].error, found["error_other_unit"][0].error, rtol=1e-6)
    np.testing.assert_allclose(found["error_other_unit"][0].error, found["vacuum_1"][0].error, rtol=1e-6)
