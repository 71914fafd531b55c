import numpy as np
import pytest
from support import QUICK_AUTOENCODER, read_csv, write_csv

import dracula
from dracula.data.simulate import simulate_stars, supernova_flux

APPLIED = "applied/applied.csv"


@pytest.mark.parametrize(
    ("reducer", "clusterer"),
    [
        ("Autoencoder", "KMeans"),
        ("pca", "GaussianMixture"),
        ("empca", "AgglomerativeClustering"),
        ("kpca", "DBSCAN"),
        ("isomap", "HDBSCAN"),
    ],
)
def test_the_training_files_get_their_features_and_clusters_back(supernovae, reducer, clusterer):
    supernovae.configure(
        REDUCTION_METHOD=reducer, CLUSTERING_METHOD=clusterer, isomap_n_neighbors=30, **QUICK_AUTOENCODER
    )
    supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    supernovae.run("APPLY", "spectra", "--plots", 1)
    rows, features = supernovae.table(APPLIED), supernovae.matrix(f"red_data/reduced_data_{reducer}.dat")
    applied = [[float(row[f"feature_{n + 1}"]) for n in range(features.shape[1])] for row in rows]
    np.testing.assert_allclose(applied, features, atol=1e-6)
    members = {row["file"]: row["cluster"] for row in supernovae.table(f"cl_data/members_{clusterer}.csv")}
    assert all(row["nearest_cluster"] == members[row["file"]] for row in rows if row["file"] in members)
    assert all(row["flag"] and not row["cluster"] for row in rows if row["file"] not in members)
    assert all(row["nearest_1"] == row["file"] for row in rows)
    scores = supernovae.matrix(f"red_data/outlier_score_{reducer}.dat")
    np.testing.assert_allclose([float(row["outlier_score"]) for row in rows], scores, atol=1)
    assert supernovae.column(f"red_data/outliers_{reducer}.csv", "file")[0] == rows[scores.argmax()]["file"]
    assert len(list((supernovae / "applied/plots").iterdir())) == 1


def test_late_and_alien_spectra_are_flagged_but_noisy_ones_are_not(supernovae):
    supernovae.configure(pca_n_components=6).run("PREPROCESS REDUCTION CLUSTERING")
    wavelength, rng, star = np.arange(3600.0, 7600.0, 4), np.random.default_rng(0), next(simulate_stars(1))
    for name, phase, noise in (("peak", 0, 0.02), ("noisy", 0, 0.15), ("late", 28, 0.02)):
        np.savetxt(
            supernovae / name,
            np.column_stack((wavelength, rng.normal(supernova_flux(wavelength, 10800, 11000, phase), noise))),
        )
    np.savetxt(supernovae / "star", np.column_stack((star.wavelength, star.flux)))
    (supernovae / "junk").write_text("<html>")
    assert "no redshift" in supernovae.refuse("APPLY", "peak")
    supernovae.run("APPLY", "peak", "noisy", "late", "star", "junk", "--redshift", 0)
    peak, noisy, late, star = supernovae.table(APPLIED)
    usual = next(row["cluster"] for row in supernovae.table("cl_data/members_KMeans.csv") if row["label"] == "N")
    assert (peak["cluster"], peak["flag"], noisy["flag"]) == (usual, "", "") and abs(float(peak["phase_estimate"])) < 3
    assert late["cluster"] == "" and "mask" in late["flag"] and float(late["phase_estimate"]) > 10
    assert (star["cluster"], star["flag"]) == ("", "another type than the training spectra: star")
    assert supernovae.column("applied/rejected.csv", "file") == ["junk"]


def test_another_grid_and_a_damaged_model_are_refused(planted):
    planted.run("REDUCTION CLUSTERING")
    np.savetxt(planted / "narrow.dat", planted.matrix("matrix.dat")[:, :11])
    assert "has 11 columns, but the model's grid has 12" in planted.refuse("APPLY", "narrow.dat")
    (planted / "red_data/model_pca.npz").write_bytes(b"PK broken")
    assert "damaged" in planted.refuse("APPLY", "matrix.dat")


def test_catalogue_text_stays_text_in_every_table(supernovae):
    write_csv(
        supernovae / "catalog.csv",
        [row | {"name": f"={row['name']}()"} for row in read_csv(supernovae / "catalog.csv")],
    )
    supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    supernovae.run("APPLY", "--catalog", "catalog.csv", "--plots", 0)
    for table in ("prep_data/rows.csv", "red_data/outliers_pca.csv", "cl_data/members_KMeans.csv", APPLIED):
        assert all(name.startswith("'=SIM") for name in supernovae.column(table, "name"))


@pytest.mark.parametrize("dated", [True, False])
def test_a_mask_file_also_keeps_late_spectra_from_a_cluster(supernovae, dated):
    rows = read_csv(supernovae / "catalog.csv")
    phases = np.array([float(row["phase"]) for row in rows])
    np.savetxt(supernovae / "mask.dat", np.abs(phases) <= 3)
    write_csv(supernovae / "catalog.csv", [row if dated else row | {"phase": ""} for row in rows])
    supernovae.configure(MASK_WHERE={}, MASK_DATA="mask.dat", REDUCTION_METHOD="empca").run(
        "PREPROCESS REDUCTION CLUSTERING"
    )
    supernovae.run("APPLY", "--matrix", "prep_data/matrix.dat", "--plots", 0)
    features = np.float64(supernovae.column(APPLIED, "feature_6"))
    np.testing.assert_allclose(features, supernovae.matrix("red_data/reduced_data_empca.dat")[:, 5], atol=1e-6)
    flagged = np.array(supernovae.column(APPLIED, "flag")) != ""
    assert flagged[phases > 20].mean() > 0.7 and flagged[np.abs(phases) <= 3].mean() < 0.1


def test_no_redshift_is_fitted_to_a_matrix(planted):
    planted.run("REDUCTION CLUSTERING")
    np.save(planted / "new.npy", np.ones((1, dracula.Project(planted.folder).spectra.matrix.shape[1])))
    assert "needs raw spectra" in planted.refuse("APPLY", "new.npy", "--fit-redshift")
