"""An error that an object's spectra share is counted once, and a copy of a spectrum is no new evidence."""

import numpy as np
import pytest
from support import Project, save_spectrum, typical_spectrum, write_csv

import dracula
from dracula.data.redshifts import Redshift, redshift_of_object
from dracula.data.rows import numbers, with_columns
from dracula.data.simulate import simulate_supernovae


@pytest.fixture(scope="module")
def spectra():
    return dracula.SpectrumSet.read(list(simulate_supernovae(30)), preset="supernova")


def objects_table(spectra, reducer="pca", **settings):
    model = dracula.Model.fit(spectra, reducer, reducer_settings=settings, where={"phase": (-3, 3)})
    return dracula.make_tables(model, spectra).objects


def test_a_redshifts_error_is_a_floor_under_an_objects_velocity(spectra):
    unsure = spectra[:]
    unsure.rows = with_columns(spectra.rows, redshift_error=np.full(len(spectra), 0.005))
    plain, table = objects_table(spectra), objects_table(unsure)
    floor = 299792.458 * 0.005 / (1 + table["redshift"])
    np.testing.assert_allclose(table["si_velocity_error"], np.hypot(floor, plain["si_velocity_error"]), atol=12)
    np.testing.assert_allclose(table["si_velocity"], plain["si_velocity"])


@pytest.mark.parametrize(
    ("reducer", "settings"), [("pca", {}), ("Evolution", {"n_networks": 1, "n_components": 2, "steps": 100})]
)
def test_listing_every_row_twice_changes_no_error(spectra, reducer, settings):
    once, twice = (objects_table(one, reducer, **settings) for one in (spectra, spectra[np.arange(240) // 2]))
    for name in (name for name in once.colnames if name.endswith(("_error", "_velocity"))):
        np.testing.assert_allclose(numbers(twice, name), numbers(once, name), rtol=0.01, err_msg=name)


def test_an_object_whose_epochs_lie_in_several_clusters_is_sure_of_none(spectra):
    tables = dracula.make_tables(dracula.Model.fit(spectra, "pca"), spectra)
    clusters = np.array(tables.spectra["cluster"]).reshape(30, 4)
    shares = (clusters == np.array(tables.objects["cluster"])[:, None]).mean(axis=1)
    assert (shares < 1).sum() > 10
    assert np.median(np.abs(tables.objects["cluster_probability"] - shares)) < 0.02
    np.testing.assert_allclose(sum(tables.objects[f"p_cluster_{label}"] for label in range(4)), 1, atol=0.003)


def test_the_fits_to_an_objects_spectra_are_combined_without_averaging_their_error_away():
    agreeing = [Redshift(value, 0.002) for value in (0.030, 0.031, 0.032)]
    assert (
        redshift_of_object([*agreeing, Redshift(0.3, 0.01)])
        == redshift_of_object(agreeing * 2)
        == Redshift(0.031, 0.0021)
    )
    assert "from 0.030 to 0.300" in redshift_of_object([agreeing[0], Redshift(0.3, 0.002)]).refusal


def test_an_object_gets_one_redshift_and_each_spectrum_its_phase(tmp_path):
    """The spectra of one object lie in different parts, and one is too noisy to be fitted alone."""
    project, rows = (
        Project(tmp_path, CATALOG="catalog.csv", PREPROCESS_preset="transient", PREPROCESS_fit_redshift=True),
        [],
    )
    for number in range(40):
        phase, snr = (-7, 0, 9, 20)[number // 10], 0.7 if number == 10 else 20
        save_spectrum(project / f"{number}.dat", typical_spectrum("Ia-normal", 0.04, phase, snr, number))
        rows.append({"file": f"{number}.dat", "name": f"S{number % 10}", "redshift": "0.0401" if number == 39 else ""})
    write_csv(project / "catalog.csv", rows)
    project.configure(REDUCTION_METHOD="pca", pca_n_components=3).run("PREPROCESS REDUCTION")
    found = dracula.Project(tmp_path, quiet=True).spectra.rows
    redshifts, errors = (numbers(found, name).reshape(4, 10) for name in ("redshift", "redshift_error"))
    assert (
        (redshifts == redshifts[0]).all() and (np.abs(redshifts - 0.04) < 0.004).all() and (errors[:, :9] > 5e-4).all()
    )
    assert (found["redshift_from"][9], redshifts[0, 9]) == ("its object", 0.0401)
    assert np.nanmedian(numbers(found, "phase").reshape(4, 10), axis=1) == pytest.approx([-7, 0, 9, 20], abs=4)
    assert set(found["phase_from"]) == {"fitted", ""}
    assert "mostly follow phase" in project.run("CLUSTERING")

    model = dracula.Project(tmp_path, quiet=True).model
    assert (
        model.apply(catalog=project / "catalog.csv", fit_redshift=True)["redshift"].tolist()
        == redshifts.ravel().tolist()
    )
    write_csv(project / "catalog.csv", [row | {"name": row["file"], "redshift": 0.04} for row in rows])
    project.configure(PREPROCESS_fit_redshift=False)
    assert "most phases are unknown" in project.run("PREPROCESS REDUCTION CLUSTERING")
