"""The user's own LINES, in the presets and in DRAC_TYPE."""

import numpy as np
import pytest
from astropy.table import Table
from simulated_survey import OBSERVED, galaxy, profile, quasar
from support import Project, save_spectrum, typical_spectrum, write_csv

from dracula import InputError, Spectrum, SpectrumSet, type_supernova

LINES = {"ca_ir": {"absorption": 8579}, "he_ii": {"emission": 4687}}


def with_helium(seed):
    return galaxy(seed, redshift=0.05123, h_alpha=20, extra=lambda rest: 6 * profile(rest, 4687, 100))


def test_a_galaxys_line_is_parted_from_its_neighbour_and_changes_no_other():
    def extra(rest):
        return 3 * profile(rest, 4364.44, 100) + 12 * profile(rest, 4341.68, 100)

    spectra = [galaxy(seed, redshift=0.1, snr=60, extra=extra) for seed in range(4)]
    plain, found = (
        SpectrumSet.read(spectra, preset="galaxy", lines=one).lines for one in (None, {"o3": {"emission": 4364.4}})
    )
    assert found["o3_ew"].tolist() == pytest.approx([3] * 4, abs=0.6)
    assert found["h_alpha"].tolist() == plain["h_alpha"].tolist()


def test_a_quasars_broad_line_and_a_stars_narrow_one():
    (found,) = SpectrumSet.read([quasar(0, redshift=0.9)], preset="quasar", lines={"mg": {"emission": 2798.75}}).lines
    assert (found["mg_ew"], found["mg_fwhm"]) == pytest.approx((40, 4710), rel=0.1)
    flux = 1 - 2 * profile(OBSERVED, 6709.7 * (1 + 150 / 3e5), 120) + np.random.default_rng(0).normal(0, 0.005, 2600)
    star = Spectrum(OBSERVED, flux, np.full(2600, 0.005))
    (found,) = SpectrumSet.read([star], preset="star", lines={"li": {"absorption": 6709.7}}).lines
    assert (found["li_ew"], found["li_velocity_offset"], found["li_sigma"]) == pytest.approx((2, 150, 120), rel=0.08)


def test_typing_and_a_preset_give_the_same_even_beyond_its_range():
    spectra = [typical_spectrum("Ia-normal", 0.0123), with_helium(0)]
    typed = type_supernova(spectra, redshift=[0.0123, 0.05123], lines=LINES, n_jobs=1)
    supernova = SpectrumSet.read(spectra[:1], redshift=0.0123, preset="supernova", lines=LINES)
    assert 9000 < typed["ca_ir_velocity"][0] == supernova.lines["ca_ir_velocity"][0].round(-1) < 16000
    assert len(supernova.select({"ca_ir_pew": (50, None)})) == 1
    assert typed["he_ii_ew"][1] == SpectrumSet.read(spectra[1:], preset="galaxy", lines=LINES).lines["he_ii_ew"][
        0
    ].round(2)
    assert typed["he_ii_ew"][1] == pytest.approx(6, rel=0.12) and typed["he_ii_ew"].unit == "Angstrom"


def test_the_config_reaches_the_tables_and_a_change_fits_nothing_again(tmp_path):
    given = list(map(with_helium, range(12)))
    for one in given:
        save_spectrum(tmp_path / one.meta["name"], one)
    write_csv(tmp_path / "catalog.csv", [{"file": one.meta["name"]} | one.meta for one in given])
    project = Project(
        tmp_path, CATALOG="catalog.csv", PREPROCESS_preset="galaxy", REDUCTION_METHOD="pca", KMeans_n_clusters=2
    )
    project.run("PREPROCESS REDUCTION CLUSTERING TABLES")
    project.configure(LINES=LINES)
    assert "LINES" in project.refuse("TABLES")
    assert "he_ii emission" in project.run("PREPROCESS QUALITY TABLES", QUALITY_RESAMPLES=0)
    for name in ("spectra", "objects"):
        table = Table.read(tmp_path / f"tables/{name}.ecsv")
        assert np.median(table["he_ii_ew"]) == pytest.approx(6, rel=0.1) and table["he_ii_sigma"].unit == "km/s"
    project.run("TYPE", "G0", "--plots", 0)
    assert float(project.column("typed/types.csv", "he_ii_ew")[0]) == pytest.approx(6, rel=0.12)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ({"he_ii": {"emission": 468.7}}, "from 900 to 55,000 Å"),
        ({"he_ii": {"emision": 4687}}, "'absorption' or 'emission'"),
        ({"he_ii": 4687}, "dictionary"),
        ({"si": {"absorption": 6355}}, "si_pew, which DRACULA has"),
        ({"=cmd": {"emission": 4687}}, "letters, digits"),
    ],
)
def test_a_line_that_cannot_be_meant_is_refused(lines, words):
    with pytest.raises(InputError, match=words):
        SpectrumSet.read([galaxy(0)], preset="galaxy", lines=lines)


def test_lines_are_refused_where_they_cannot_be_measured():
    with pytest.raises(InputError, match="rest frame"):
        SpectrumSet.read([galaxy(0)], preset="galaxy", deredshift=False, lines=LINES)
