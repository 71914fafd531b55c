"""Galaxies, quasars, stars and impostors, with nothing given; and what the other commands make of that."""

import tarfile

import numpy as np
import pytest
from real_spectra import galaxy, quasar, star
from simulated_survey import OBSERVED
from support import Project, read_csv, save_spectrum, typical_spectrum, write_csv

import dracula
from dracula import InputError, Spectrum, SpectrumSet, type_supernova
from dracula.data.units import LIGHT_SPEED
from dracula.identify.line_spectra import STEP
from dracula.identify.training import invented


def bare(spectrum, **meta):
    return Spectrum(spectrum.wavelength, spectrum.flux, spectrum.error, meta)


def noisy(flux, snr=40, seed=0):
    return Spectrum(OBSERVED, flux / np.median(flux) + np.random.default_rng(seed).normal(0, 1 / snr, len(flux)))


pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize("redshift", [0.0123, 0.31, 0.77])
def test_a_galaxys_redshift_whatever_its_calibration(redshift):
    one = galaxy(1, redshift=redshift, snr=15)
    response, flat = np.exp(-0.5 * (np.log(OBSERVED / 6500) / 0.25) ** 2), one.flux / np.nanmedian(one.flux)
    spectra = [bare(one, medium="vacuum"), *(Spectrum(OBSERVED, flux) for flux in (one.flux * response, flat - 1))]
    table = type_supernova(spectra)
    assert set(table["kind"]) == {"galaxy"} and set(table["group"]) == {"not a supernova"} and table["flag"][0] == ""
    assert np.abs(table["redshift"] - redshift).max() * LIGHT_SPEED / (1 + redshift) < 40
    assert [("in vacuum" in note) for note in table["read_notes"]] == [False, True, True]


def test_wavelengths_in_air_give_the_same_redshift():
    one = galaxy(2, redshift=0.1)
    in_air = Spectrum(
        dracula.data.units.convert_medium(OBSERVED, "vacuum", "air"), one.flux, one.error, {"medium": "air"}
    )
    assert np.ptp(type_supernova([bare(one, medium="vacuum"), in_air])["redshift"]) < 1e-5

    (unsaid,) = type_supernova([Spectrum(in_air.wavelength, one.flux, one.error)])
    assert 0.5 < abs(unsaid["redshift"] - 0.1) / unsaid["redshift_error"] < 1.5


@pytest.mark.parametrize(("redshift", "name"), [(0.9, "quasar"), (2.6, "quasar")])
def test_a_quasars_redshift(redshift, name):
    line = type_supernova(bare(quasar(0, redshift=redshift)))[0]
    assert (line["kind"], line["type"]) == ("quasar", name) and abs(line["redshift"] - redshift) < 0.005 * (
        1 + redshift
    )


def test_a_given_redshift_or_range_is_used_and_checked():
    one = bare(galaxy(3, redshift=0.2))
    right, wrong = type_supernova([one, one], redshift=[0.2001, 0.25])
    assert (right["redshift"], right["redshift_from"], right["flag"]) == (0.2001, "given", "")
    assert wrong["flag"] == "contradicts the given redshift" and wrong["fitted_redshift"] == pytest.approx(
        0.2, abs=2e-4
    )
    inside, outside = (type_supernova(one, redshift_range=limits)[0] for limits in ((0.1, 3), (0.3, 0.6)))
    assert inside["redshift"] == wrong["fitted_redshift"] and inside["flag"] == ""
    assert 0.3 <= outside["redshift"] <= 0.6 and outside["flag"] == "contradicts the given redshift"
    assert outside["free_redshift"] == inside["redshift"] and outside["delta_chi2"] > 25
    at_rest = type_supernova(Spectrum(OBSERVED / 1.2, one.flux), redshift=0.2, rest_frame=True)[0]
    assert (at_rest["kind"], at_rest["flag"]) == ("galaxy", "") and abs(at_rest["fitted_redshift"] - 0.2) < 2e-4


def test_a_redshift_that_noise_decides_is_flagged():
    spectra = [bare(galaxy(seed, redshift=0.6, snr=0.08)) for seed in range(20)]
    table = type_supernova(spectra)
    assert (np.abs(table["redshift"] - 0.6) < 0.005)[table["flag"] == ""].all() and (table["flag"] != "").sum() > 10


@pytest.mark.parametrize("velocity", [-420, 35])
def test_a_stars_radial_velocity(velocity):
    line = type_supernova(star(velocity))[0]
    assert line["kind"] == "star" and line["subclass"][0] in "FGK" and np.isnan(line["phase"])
    assert abs(line["radial_velocity"] - velocity) < 25 and line["redshift"] == pytest.approx(
        velocity / LIGHT_SPEED, abs=9e-5
    )
    assert type_supernova(star(), redshift=0.05)["flag"][0] == "contradicts the given redshift"


@pytest.mark.parametrize(
    ("simulate", "kind", "name"),
    [(invented.white_dwarf, "star", "WD"), (invented.featureless, "unknown", "blue and featureless")],
)
def test_what_has_no_redshift(simulate, kind, name):
    rng = np.random.default_rng(0)
    table = type_supernova([noisy(simulate(rng, OBSERVED), seed=seed) for seed in range(10)])
    named = table[table["type"] == name]
    assert len(named) >= 8 and set(named["kind"]) == {kind} and np.isnan([*named["redshift"], *named["teff"]]).all()


def test_a_poor_fit_is_flagged_whatever_the_kind():
    one = galaxy(4, redshift=0.05, snr=60)
    bands = 1 + 0.35 * np.sign(np.sin(np.log(OBSERVED) / STEP / 12))
    good, poor = type_supernova([bare(one), Spectrum(OBSERVED, one.flux * bands, one.error)])
    assert good["fit_quality"] > 0.02 and good["flag"] == ""
    assert "a poor fit" in poor["flag"] or "unlike anything" in poor["flag"]


def test_each_kind_has_its_plot_and_its_lines():
    for spectrum, line, rest, redshift in (
        (bare(galaxy(5, redshift=0.2)), "[O III]", 5007, 0.2),
        (bare(quasar(1, redshift=2.6)), "C IV", 1549, 2.6),
        (star(), "Mg b", 5176, 0),
    ):
        axes = dracula.plots.typed_spectrum(spectrum).axes[0]
        marked = {text.get_text(): text.get_position()[0] for text in axes.texts}
        assert marked[line] == pytest.approx(rest * (1 + redshift), rel=0.015) and "Si II 6355" not in marked
        data, model = (
            next(one for one in axes.lines if one.get_label().startswith(name)).get_ydata() for name in ("Data", "Fit")
        )
        assert np.nanmedian(np.abs(model / data - 1)) < 0.08


@pytest.fixture
def plate(tmp_path):
    """Simulated files of three kinds, with no headers."""
    project = Project(tmp_path)
    (project / "config.py").unlink()
    for seed in range(6):
        save_spectrum(project / f"spectra/g{seed}.dat", galaxy(seed, redshift=0.05 * (1 + seed)))
        save_spectrum(project / f"spectra/s{seed // 2}.dat", star(30 * seed, seed))
    save_spectrum(project / "spectra/q.dat", quasar(0, redshift=2.6))
    return project


def test_a_mixed_plate_is_counted_and_each_kind_can_be_taken(plate):
    printed = plate.run("INIT")
    command = "DRAC_INIT --preset galaxy --set PREPROCESS_fit_redshift=True"
    assert "(6 galaxy, 3 star, 1 quasar)" in printed and command in printed
    (plate / "config.py").unlink()
    plate.run("INIT", *command.split()[1:])
    plate.run("PREPROCESS")
    found = np.float64(plate.column("prep_data/rows.csv", "redshift"))
    np.testing.assert_allclose(found, 0.05 * np.arange(1, 7), atol=2e-4)
    reasons = [reason.partition(":")[0] for reason in plate.column("prep_data/rejected.csv", "reason")]
    assert reasons == ["typed as quasar", *["typed as star"] * 3]
    assert len(SpectrumSet.read(plate / "spectra", preset="quasar", fit_redshift=True, keep_other_kinds=True)) == 7


def test_a_labelled_plate_gets_its_commonest_kind_and_is_told_of_the_rest(plate):
    labels = {"g0": "GALAXY", "g1": "GALAXY", "q": "QSO"}
    write_csv(plate / "catalog.csv", [{"file": f"spectra/{name}.dat", "label": one} for name, one in labels.items()])
    printed = plate.run("INIT")
    assert "Preset: galaxy" in printed and "(2 galaxy, 1 quasar)" in printed and "DRAC_INIT --preset quasar" in printed


def test_the_shipped_models_choose_the_preset():
    assert SpectrumSet.read([star(seed=seed) for seed in range(3)], points=99).preset == "star"
    assert (
        SpectrumSet.read([bare(quasar(seed, redshift=2.6)) for seed in range(3)], fit_redshift=True).preset == "quasar"
    )
    with pytest.raises(InputError, match=r"[01] of 3 spectra could be typed. Set PREPROCESS_preset"):
        SpectrumSet.read([noisy(np.ones(len(OBSERVED)), 1, seed) for seed in range(3)])


def test_a_galaxys_spectra_share_one_redshift_only_if_they_agree():
    spectra = [
        bare(galaxy(seed, redshift=z), name=name)
        for seed, (name, z) in enumerate([("a", 0.1), ("a", 0.1), ("b", 0.1), ("b", 0.11)])
    ]
    found = SpectrumSet.read(spectra, preset="galaxy", fit_redshift=True)
    assert len(set(found.rows["redshift"])) == 1 and abs(found.rows["redshift"][0] - 0.1) < 1e-4 and len(found) == 2


def test_a_classifier_of_stars_flags_a_white_dwarf_and_a_galaxy(real_data, tmp_path):
    project = Project(tmp_path, SPECTRA=real_data / "stars/lamost_fits", CLASSIFY_steps=10, PREPROCESS_points=600)
    project.run("TRAIN")
    with tarfile.open(real_data / "galaxies/spectra.tar.xz") as archive:
        archive.extractall(tmp_path / "galaxies", filter="data")
    model, rng = dracula.Model.load(project / "class_data/classifier.npz"), np.random.default_rng(0)
    files = [tmp_path / "galaxies" / row["file"] for row in read_csv(real_data / "galaxies/catalog.csv")[::4]]
    for spectra, name in (([noisy(invented.white_dwarf(rng, OBSERVED)) for _ in range(10)], "WD"), (files, "galaxy")):
        flags = model.classify(spectra)["flag"].tolist()
        assert np.mean([flag == f"another type than the training spectra: {name}" for flag in flags]) >= 0.6
    assert sum("another type" in flag for flag in model.classify(real_data / "stars/lamost_fits")["flag"].tolist()) <= 2


def test_real_survey_files_with_their_headers_removed(real_data, tmp_path):
    with tarfile.open(real_data / "survey/raw.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = [row for row in read_csv(real_data / "survey/rows.csv") if row["raw_file"] and row["split"] == "test"]
    rows = [row for row in rows if row["scored"] == "1"]
    table = type_supernova([bare(dracula.read_spectrum(tmp_path / row["raw_file"])) for row in rows])
    kinds = np.array([{"GALAXY": "galaxy", "QSO": "quasar", "SKY": "noise"}[row["label"]] for row in rows])
    assert (table["kind"] == kinds).mean() > 0.95
    misses = (table["redshift"] - [float(row["redshift"] or "nan") for row in rows])[kinds == "galaxy"]
    assert np.median(np.nan_to_num(np.abs(misses), nan=1)) * LIGHT_SPEED < 20


def test_a_blackbody_has_no_type_of_supernova(real_data):
    line = type_supernova(real_data / "faults/blackbody.dat")[0]
    assert line["type"] == "blue and featureless" and np.isnan(line["redshift"])


def test_a_supernova_in_a_bright_galaxy_is_a_transient():
    supernova, host = typical_spectrum("Ia-normal", 0.05), galaxy(6, redshift=0.05, snr=100)
    light = np.interp(supernova.wavelength, OBSERVED, host.flux / np.nanmedian(host.flux))
    both, alone = type_supernova(
        [Spectrum(supernova.wavelength, flux) for flux in (0.3 * supernova.flux + 0.7 * light, light)]
    )
    assert (both["kind"], both["group"], alone["kind"]) == ("transient", "Ia", "galaxy")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "flux", [0 * OBSERVED, -1e300 + 0 * OBSERVED, np.where(np.arange(len(OBSERVED)) == 900, 1e12, 0)]
)
def test_a_spectrum_of_nothing_has_no_redshift(flux):
    line = type_supernova(Spectrum(OBSERVED, flux))[0]
    assert line["kind"] in {"noise", "unknown"} and np.isnan(line["redshift"])
