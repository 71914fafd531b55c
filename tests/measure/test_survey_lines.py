"""The lines of galaxies and quasars: simulated ones whose strengths are known, and the SDSS pipeline's."""

import tarfile

import numpy as np
import pytest
from astropy.table import Table
from simulated_survey import OBSERVED, galaxy, profile, quasar
from support import Project, save_spectrum, write_csv

from dracula import Model, Spectrum, SpectrumSet, make_tables
from dracula.data.rows import numbers, texts
from dracula.presets.galaxy import GALAXY, bpt_region


def lines_of(spectra, preset="galaxy"):
    return SpectrumSet.read(spectra, preset=preset, n_jobs=1).lines


def test_single_lines_are_measured_with_honest_errors():
    found = lines_of([galaxy(seed, h_alpha=20, is_active=True, snr=8) for seed in range(40)])
    # The simulated stars have no Balmer absorption, for which the fit allows about 1 Å.
    for key, width in {"n_ii": 24, "o_iii": 30, "s_ii": 7, "h_alpha": 21}.items():
        assert np.median(found[key]) == pytest.approx(width, rel=0.08)
        assert 0.6 < np.std(found[key]) / np.median(found[f"{key}_error"]) < 1.5
    assert set(bpt_region(found["log_n_ii_h_alpha"], found["log_o_iii_h_beta"])) == {"AGN"}


def test_the_classes_lie_where_the_papers_draw_them():
    x, y = np.transpose([(-0.5, 0), (-0.2, -0.3), (0.1, 0.5), (-1.2, 0.7), (-1.2, 1), (0.6, -2), (np.nan, 0)])
    assert bpt_region(x, y).tolist() == ["star-forming", "composite", "AGN", "star-forming", "AGN", "AGN", ""]


def test_weak_hydrogen_is_retired_and_a_nucleus_is_a_seyfert_or_a_liner():
    names = "h_alpha", "h_alpha_error", "log_n_ii_h_alpha", "log_s_ii_h_alpha", "log_o_iii_h_beta"
    cases = {
        (2, 0.3, 0.1, 0, 0.5): ("retired", ""),
        (0.2, 0.3, np.nan, np.nan, np.nan): ("retired", ""),
        (1, 4, np.nan, np.nan, np.nan): ("", ""),
        (20, 1, 0.1, -0.3, 0.9): ("AGN", "Seyfert"),
        (6, 1, 0.2, 0.1, 0.3): ("AGN", "LINER"),
        (6, 1, 0.2, np.nan, 0.3): ("AGN", "LINER"),
        (20, 1, -0.5, -0.5, 0): ("star-forming", ""),
    }
    found = GALAXY.classes(dict(zip(names, np.transpose(list(cases)), strict=True)))
    assert list(zip(found["bpt_class"], found["agn_class"], strict=True)) == list(cases.values())


def test_a_masked_pixel_blanks_nothing_and_a_blank_has_its_reason():
    whole = galaxy(0, redshift=0.1, h_alpha=30)
    centre = np.abs(OBSERVED - 1.1 * 6564.61).argmin()

    def masked(reach):
        flux = np.where(np.abs(np.arange(len(OBSERVED)) - centre) <= reach, np.nan, whole.flux)
        return Spectrum(OBSERVED, flux, whole.error, whole.meta)

    found = lines_of([whole, masked(0), masked(4), galaxy(0, redshift=0.6), galaxy(0, h_alpha=0, snr=5)])
    assert found["h_alpha"][1] == pytest.approx(found["h_alpha"][0], rel=0.04)
    assert found["h_alpha_note"].tolist() == ["", "", "its pixels are masked", "not covered", ""]
    assert found["log_n_ii_h_alpha_note"][4] == "[N II] 6583 is under 3σ" and found["o_ii"][3] > 0


def test_an_unresolved_line_is_no_cosmic_ray():
    wavelength = np.geomspace(3800, 9200, 1920)  # 138 km/s
    centre = wavelength[np.abs(wavelength - 6564.61).argmin()]
    flux = 1 + 50 * profile(wavelength, centre, 65) + np.random.default_rng(0).normal(0, 0.02, 1920)
    spectrum = Spectrum(wavelength, flux, np.full(1920, 0.02), {"redshift": 0.0, "medium": "vacuum"})
    assert lines_of([spectrum])["h_alpha"][0] == pytest.approx(51, rel=0.08)


def test_a_broad_line_does_not_pass_for_nitrogen():
    plain, broad = (
        galaxy(1, h_alpha=20, extra=lambda rest, size=size: size * profile(rest, 6564.61, 1500)) for size in (0, 150)
    )
    found = lines_of([plain, broad])
    assert found["log_n_ii_h_alpha"][1] == pytest.approx(found["log_n_ii_h_alpha"][0], abs=0.08)
    assert found["h_alpha_note"].tolist() == ["", "it stands on a broad line, which is not counted"]


def test_d4000_is_of_flux_per_frequency():
    flux = np.where(OBSERVED > 1.1 * 3975, 1.8, 1) / OBSERVED**2
    assert lines_of([Spectrum(OBSERVED, flux, flux / 50, {"redshift": 0.1})])["d4000"][0] == pytest.approx(1.8, 1e-3)


def test_a_quasar_s_slope_lines_and_trough():
    found = lines_of(
        [quasar(0, redshift=2.1), quasar(1, redshift=0.6, slope=-0.5), quasar(2, redshift=2.1, trough=0.55)], "quasar"
    )
    np.testing.assert_allclose(found["slope"][:2], [-1.5, -0.5], atol=0.05)
    for row, key in ((0, "c_iv"), (1, "mg_ii"), (1, "h_beta")):
        assert (found[key][row], found[f"{key}_fwhm"][row]) == pytest.approx((40, 4710), rel=0.12)
    # The first 2,000 km/s of the trough do not count, and the rest is half of nine tenths of the continuum.
    assert found["balnicity"][0] == 0 and found["balnicity"][2] == pytest.approx(4000 * 0.5, rel=0.15)
    assert found["c_iv_note"][1] == found["balnicity_note"][1] == "not covered"


def test_real_sdss_files_from_the_folder_to_their_tables(real_data, tmp_path):
    with tarfile.open(real_data / "survey/raw.tar.xz") as archive:
        archive.extractall(tmp_path / "spectra", filter="data")
    keys = {"PREPROCESS_preset": "galaxy", "TABLES_FORMATS": ["FITS", "votable", "parquet"]}
    project = Project(tmp_path, SPECTRA="spectra", KMeans_n_clusters=2, **keys)
    assert "Fitting factors" in project.run("ALL") and (tmp_path / "plots/diagram_factors_KMeans.png").exists()
    ours, rows = Table.read(tmp_path / "tables/spectra.fits"), Table.read(real_data / "survey/rows.csv")
    assert len(ours) >= 55 and set(project.json("info/quality.json")["known_labels"]["labels"]) > {"STARFORMING"}
    ids = [f"sdss-{line['plate']:04}-{line['mjd']:.0f}-{line['fibre']:04}" for line in ours]
    places = {name: place for place, name in enumerate(texts(rows, "name").tolist())}
    theirs = {line["row"]: line for line in Table.read(real_data / "survey/lines.csv")}
    pairs = [(own, theirs[places[name]]) for name, own in zip(ids, ours, strict=True) if places.get(name) in theirs]
    for key in ("o_iii", "n_ii"):
        ratios = [own[key] / other[f"{key}_ew"] for own, other in pairs if other[f"{key}_snr"] > 5]
        assert len(ratios) > 10 and np.median(np.abs(np.subtract(ratios, 1))) < 0.15
    assert np.nanmin(numbers(ours, "o_iii") / numbers(ours, "o_iii_error")) > -4


def test_lines_of_an_earlier_release_are_kept_and_completed_from_the_bins():
    spectra = SpectrumSet.read([galaxy(seed, h_alpha=20, snr=60) for seed in range(8)], preset="galaxy")
    right, model = spectra.lines, Model.fit(spectra, "pca", n_clusters=2)
    assert "earlier release" not in str(make_tables(model, spectra))
    spectra.lines = Table({"h_alpha": np.full(8, 7.0), "h_alpha_error": np.ones(8), "h_alpha_note": [""] * 8})
    tables = make_tables(model, spectra)
    assert "earlier release" in str(tables) and set(tables.spectra["h_alpha"]) == {7}
    assert tables.spectra["n_ii"].tolist() == pytest.approx(right["n_ii"].tolist(), rel=0.15)
    assert set(tables.spectra["h_alpha_flux_note"]) == {"the flux's scale is not known"}


def test_a_mask_and_a_selection_take_measured_columns(tmp_path):
    widths, is_active = np.tile([5, 25], 10), np.arange(20) < 8
    given = [galaxy(seed, h_alpha=widths[seed], is_active=is_active[seed]) for seed in range(20)]
    names = np.array([one.meta["name"] for one in given])
    spectra = SpectrumSet.read(given, preset="galaxy", step=6)
    assert spectra.select({"h_alpha": (15, None)}).rows["name"].tolist() == names[1::2].tolist()
    assert len(Model.fit(spectra, "pca", where={"h_alpha": (None, 15)}, n_clusters=2).labels) == 10

    project = Project(tmp_path, CATALOG="catalog.csv", PREPROCESS_preset="galaxy", PREPROCESS_step=6)
    for name, one in zip(names, given, strict=True):
        save_spectrum(project / name, one)
    write_csv(project / "catalog.csv", [{"file": one.meta["name"]} | one.meta for one in given])
    project.configure(MASK_WHERE={"bpt_class": ["star-forming"], "h_alpha": (15, None)}, KMeans_n_clusters=2)
    project.run("PREPROCESS REDUCTION CLUSTERING")
    assert project.column("cl_data/members_KMeans.csv", "name") == names[9::2].tolist()
    assert "h_alpha" in project.refuse("CLUSTERING", MASK_WHERE={"h_alfa": (1, 2)})
