"""Errors on features, measurements, and the tables that hold them, on simulated spectra."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from support import QUICK_AUTOENCODER, read_csv, write_csv

import dracula
from dracula import Model, Spectrum, SpectrumSet
from dracula.data.simulate import simulate_supernovae, supernova_flux
from dracula.data.units import blueshifted
from dracula.embed.registry import REDUCERS
from dracula.measure import correlations as meaning
from dracula.prepare import measured as measurements

WAVELENGTH = np.arange(3600.0, 7800, 3)


def noisy_copies(flux, count, noise, **meta):
    draws = np.random.default_rng(0).normal(0, noise, (count, len(WAVELENGTH)))
    return [Spectrum(WAVELENGTH, flux + one, np.full(len(one), noise), {"rest_frame": True} | meta) for one in draws]


def features(table, suffix=""):
    return np.transpose([table[f"feature_{number}{suffix}"] for number in (1, 2, 3)])


@pytest.fixture(scope="module", params=["pca", "empca", "Autoencoder"])
def model(request):
    quick = {"n_networks": 3, "n_decoders": 2, "steps": 300} if request.param == "Autoencoder" else {}
    spectra = SpectrumSet.read(list(simulate_supernovae(40)))
    return replace(Model.fit(spectra, request.param, reducer_settings={"n_components": 3} | quick), supernova_groups=())


def test_errors_are_the_scatter_of_noisy_copies(model):
    never_strange = replace(model.outlier_scale.percentiles, percents=0 * model.outlier_scale.percentiles.percents)
    model = replace(model, outlier_scale=replace(model.outlier_scale, percentiles=never_strange))
    table = model.apply(noisy_copies(supernova_flux(WAVELENGTH, 12500, 11000, 0), 150, 0.1))
    assert np.median(features(table, "_error"), axis=0) == pytest.approx(features(table).std(axis=0), rel=0.3)
    placed = table[table["flag"] == ""]
    shares = np.bincount(placed["cluster"], minlength=4) / len(placed)
    assert [placed[f"p_cluster_{label}"].mean() for label in range(4)] == pytest.approx(shares, abs=0.15)


def test_a_redshift_error_is_what_that_shift_does(model):
    def at(redshift, error):
        flux = supernova_flux(WAVELENGTH / 1.02, 12000, 11000, 0)
        spectra = model.prepare(Spectrum(WAVELENGTH, flux), redshift=redshift)
        spectra.rows["redshift_error"] = error
        return model.apply(spectra)

    moved = np.linalg.norm(features(at(0.023, 1e-9)) - features(at(0.017, 1e-9))) / 2
    plain, doubtful = at(0.02, 1e-9), at(0.02, 0.003)
    added = np.sqrt((features(doubtful, "_error") ** 2 - features(plain, "_error") ** 2).sum())
    assert added == pytest.approx(moved, rel=0.3)
    assert features(at(0.02, np.nan), "_error") == pytest.approx(features(doubtful, "_error"), rel=0.06), (
        "it is rounded"
    )
    assert at(0.02, 0.02)["cluster_probability"][0] < 0.9 < plain["cluster_probability"][0]


def test_missing_pixels_widen_the_errors(model):
    if not model.reduction.reducer.weighted:
        return
    whole = model.prepare(list(simulate_supernovae(10)))
    cut = model.apply(replace(whole, matrix=np.where(np.arange(300) < 120, np.nan, whole.matrix)))
    misses = np.abs(features(cut) - features(model.apply(whole))) / features(cut, "_error")
    assert 0.25 < np.median(misses) < 2


def two_lines(velocity, depths):
    """Gaussian troughs, whose widths are known, on a slope."""
    centres = blueshifted(np.array([[6355], [5972]]), velocity)
    troughs = np.array(depths)[:, None] * np.exp(-0.5 * ((WAVELENGTH - centres) / np.array([[60], [40]])) ** 2)
    return (2.5 - WAVELENGTH / 4000) * (1 - troughs.sum(axis=0))


def measured(spectra):
    prepared = SpectrumSet.read(spectra, preset="supernova")
    return measurements.table_columns(measurements.of_spectra(prepared), prepared.measuring_preset)


@pytest.mark.parametrize("velocity", [9000, 14000])
def test_the_silicon_lines_and_their_errors(velocity):
    found = measured(noisy_copies(two_lines(velocity, (0.6, 0.25)), 80, 0.02))
    truth = {"si_velocity": velocity, "si_5972_velocity": velocity}
    truth |= {"si_pew": 0.6 * 60 * np.sqrt(2 * np.pi), "si_5972_pew": 0.25 * 40 * np.sqrt(2 * np.pi)}
    for key, value in truth.items():
        assert np.median(found[key]) == pytest.approx(value, rel=0.08 if "pew" in key else 0.02), key
        calibration = 80 * ("velocity" in key)  # The copies share their wavelengths.
        scatter = np.hypot(found[key].std(), calibration)
        assert 0.6 < np.median(found[f"{key}_error"]) / scatter < (2.3 if "pew" in key else 1.6), key


def test_only_lines_that_are_there_are_measured():
    spectra = [
        *noisy_copies(two_lines(11000, (0.6, 0)), 1, 0.02),
        *noisy_copies(two_lines(11000, (0.6, 0.25)), 1, 0.02, phase=12),
        *noisy_copies(two_lines(11000, (0.6, 0.25)), 1, 0.02, phase=20),
        *noisy_copies(two_lines(11000, (0, 0)), 20, 0.1),
    ]
    found = measured(spectra)
    assert np.isfinite(found["si_velocity"]).tolist() == [True, True] + [False] * 21
    assert np.isnan(found["si_5972_velocity"]).all()


def test_an_objects_velocity_is_that_at_maximum():
    spectra = [
        spectrum
        for number in range(20)
        for day in ((-4, 0, 4) if number else (3, 5, 12))
        for spectrum in noisy_copies(two_lines(12000 - 150 * day, (0.6, 0.2)), 1, 0.005, phase=day, name=f"S{number}")
    ]
    prepared = SpectrumSet.read(spectra, preset="supernova")
    velocities = measurements.of_objects(measurements.of_spectra(prepared), prepared)["si_velocity"].value
    assert velocities[0] == pytest.approx(velocities[1], abs=80)


def test_correlations_are_of_held_out_objects():
    from scipy.stats import spearmanr

    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 4))
    known = {"noise": rng.normal(size=200), "curved": points[:, 1] ** 2, "rare": np.r_[1:9, np.full(192, np.nan)]}
    curved, noise = meaning.correlate(points, known)
    assert curved["held_out_r2"] > 0.7 and noise["held_out_r2"] < 0.02
    assert noise["feature_3"] == pytest.approx(spearmanr(known["noise"], points[:, 2])[0], abs=1e-3)


@pytest.mark.parametrize("method", [name for name in REDUCERS if name not in {"DeepLearning", "Evolution"}])
def test_every_reducer_has_tables(supernovae, method):
    supernovae.configure(REDUCTION_METHOD=method, **QUICK_AUTOENCODER, isomap_n_neighbors=40)
    printed = supernovae.run("PREPROCESS REDUCTION CLUSTERING TABLES")
    spectra, objects = supernovae.table("tables/spectra.csv"), supernovae.table("tables/objects.csv")
    stored = supernovae.matrix(f"red_data/reduced_data_{method}.dat")
    np.testing.assert_allclose([float(row["feature_2"]) for row in spectra], stored[:, 1], rtol=1e-6)
    assert [row["cluster"] for row in spectra if row["in_mask"] == "1"] == supernovae.column(
        "cl_data/members_KMeans.csv", "cluster"
    )
    for line in objects:
        own = next(row for row in spectra if row["file"] == line["features_from"])
        assert all(own[key] == line[key] for key in ("name", "cluster", "feature_1", "feature_1_error"))
    assert bool(objects[0]["feature_1_error"]) == REDUCERS[method].has_errors != ("have no errors" in printed)


def test_a_table_of_objects_is_joined_and_nothing_is_refitted(supernovae):
    supernovae.run("ALL")
    names = supernovae.column("tables/objects.csv", "name")
    speeds = supernovae.column("tables/objects.csv", "si_velocity")
    listed = [
        {"Object": f" {name.upper()}", "speed": speed, "cluster": "=Virgo"}
        for name, speed in zip(names, speeds, strict=True)
    ]
    write_csv(supernovae / "objects.csv", listed[:0:-1])
    assert "DRAC_CLUSTERING: up to date" in supernovae.configure(OBJECTS_DATA="objects.csv").run("ALL")
    table = Table.read(supernovae / "tables/objects.ecsv")
    np.testing.assert_array_equal(np.ma.filled(table["speed"], np.nan), [np.nan, *table["si_velocity"][1:]])
    assert table["si_pew_error"].unit == "Angstrom"
    assert (
        table["catalog_cluster"][1] == "=Virgo"
        and supernovae.table("tables/objects.csv")[1]["catalog_cluster"] == "'=Virgo"
    )
    assert {"speed", "si_velocity"} <= set(supernovae.column("tables/correlations.csv", "quantity"))
    assert all(
        (supernovae / f"plots/{name}.png").exists()
        for name in ("feature_effects_pca", "correlations_pca", "diagram_pca_KMeans")
    )
    opened = dracula.Project(supernovae.folder, quiet=True)
    np.testing.assert_allclose(
        dracula.make_tables(opened.model, opened.spectra).objects["feature_1_error"], table["feature_1_error"]
    )
    for rows, message in ((listed + listed[:1], "listed twice"), ([{"name": "other", "x": 1}], "none of its names")):
        write_csv(supernovae / "objects.csv", rows)
        assert message in supernovae.refuse("TABLES")


def test_a_bare_matrix_and_features_of_your_own_have_tables_too(planted):
    assert "the matrix has none" in planted.run("REDUCTION CLUSTERING TABLES")
    assert planted.column("tables/objects.csv", "cluster") == planted.column("cl_data/members_KMeans.csv", "cluster")
    np.savetxt(planted / "own.dat", planted.matrix("matrix.dat")[:, :2])
    planted.run("CLUSTERING TABLES", ORG_DATA=None, ROWS_DATA=None, REDUCED_DATA_EXTERNAL="own.dat")
    assert len(read_csv(planted / "tables/objects.csv")) == 125
