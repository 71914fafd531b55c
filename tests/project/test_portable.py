"""Models that leave their folder, and the library beside the commands."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table
from support import QUICK_AUTOENCODER, Project, cells, read_csv, write_csv

import dracula
from dracula.project.tools.demo import write_simulated

APPLIED, CHAIN = "applied/applied.csv", "PREPROCESS REDUCTION CLUSTERING"


@pytest.fixture
def elsewhere(simulated_folder, tmp_path):
    """A folder with spectra and no config."""
    shutil.copytree(simulated_folder, tmp_path / "elsewhere")
    project = Project(tmp_path / "elsewhere")
    (project / "config.py").unlink()
    return project


@pytest.mark.parametrize(
    ("reducer", "clusterer"),
    [("Autoencoder", "KMeans"), ("empca", "GaussianMixture"), ("kpca", "AgglomerativeClustering")],
)
def test_an_exported_model_gives_one_table_everywhere(supernovae, elsewhere, reducer, clusterer):
    supernovae.configure(REDUCTION_METHOD=reducer, CLUSTERING_METHOD=clusterer, **QUICK_AUTOENCODER).run(CHAIN)
    supernovae.run("APPLY", "--catalog", "catalog.csv", "--plots", 0)
    supernovae.run("EXPORT", elsewhere / "ia.npz")
    expected, matrix = supernovae.table(APPLIED), supernovae.matrix("prep_data/matrix.dat")
    shutil.rmtree(supernovae.folder)
    assert "Preset: supernova" in elsewhere.run("APPLY", "--model", "ia.npz", "--catalog", "catalog.csv", "--plots", 1)
    assert elsewhere.table(APPLIED) == expected and not (elsewhere / "info").exists()
    table = dracula.Model.load(elsewhere / "ia.npz").apply(catalog=elsewhere / "catalog.csv")
    assert cells(table) == expected
    assert table["cluster"].dtype.kind == "i" and table["redshift"].dtype.kind == "f"
    assert (table["nearest_1_label"] == table["label"]).all() and (table["simulated"] == 1).all()
    with np.load(elsewhere / "ia.npz") as stored:
        rows = [row for array in stored.values() if array.shape[-1:] == (300,) for row in np.atleast_2d(array)]
    assert (
        np.corrcoef(rows, matrix)[: len(rows), len(rows) :][np.isfinite(rows).all(axis=1) & np.any(rows, axis=1)].max()
        < 0.999
    )


def test_a_model_that_is_its_training_spectra_is_exported_only_if_asked(supernovae):
    supernovae.configure(REDUCTION_METHOD="isomap", isomap_n_neighbors=30).run(CHAIN)
    assert "--with-spectra" in supernovae.refuse("EXPORT", "ia.npz")
    supernovae.run("EXPORT", "ia.npz", "--with-spectra")
    model = dracula.Model.load(supernovae / "ia.npz")
    np.testing.assert_allclose(model.training_matrix, supernovae.matrix("prep_data/matrix.dat"), rtol=1e-6)
    np.testing.assert_allclose(model.apply(model.training_matrix)["feature_1"], model.features[:, 0], atol=1e-8)


def test_applying_needs_no_raw_spectra_and_no_unchanged_catalogue(supernovae):
    supernovae.run(CHAIN)
    first, *others = read_csv(supernovae / "catalog.csv")
    shutil.copy(supernovae / first["file"], supernovae / "tonight.dat")
    write_csv(supernovae / "catalog.csv", [first, *others, first | {"file": "tonight.dat"}])

    def placed(*flags):
        supernovae.run("APPLY", "tonight.dat", "--plots", 0, *flags)
        return supernovae.column(APPLIED, "nearest_1")

    assert placed() == [first["file"]]
    supernovae.run("PREPROCESS")
    assert placed() == [first["file"]]
    for name in ("spectra", "prep_data"):
        shutil.rmtree(supernovae / name)
    (supernovae / "catalog.csv").unlink()
    assert placed("--redshift", first["redshift"]) == [first["file"]]
    assert supernovae.attempt("APPLY", "tonight.dat", "--redshift", 0.01, KMeans_n_clusters=2).status == 2


def test_a_model_is_not_applied_once_a_part_of_it_is_refitted(supernovae):
    supernovae.run(CHAIN)
    write_csv(supernovae / "catalog.csv", read_csv(supernovae / "catalog.csv")[4:])
    supernovae.run("PREPROCESS REDUCTION")
    assert "run DRAC_CLUSTERING" in supernovae.refuse("APPLY", "spectra")


def test_the_neighbours_carry_labels_that_were_edited_since(supernovae):
    supernovae.run(CHAIN)
    write_csv(
        supernovae / "catalog.csv",
        [row | {"label": "new", "flag": "x"} for row in read_csv(supernovae / "catalog.csv")],
    )
    supernovae.run("APPLY", "spectra/SIM000_000.dat", "--plots", 0)
    (row,) = supernovae.table(APPLIED)
    assert (row["nearest_2_label"], row["catalog_flag"]) == ("new", "x")


@pytest.mark.parametrize("reducer", ["Autoencoder", "empca", "pca"])
def test_a_short_spectrum_is_placed_from_the_part_that_it_covers(supernovae, reducer):
    supernovae.configure(REDUCTION_METHOD=reducer, **QUICK_AUTOENCODER).run(CHAIN)
    member = supernovae.table("cl_data/members_KMeans.csv")[0]
    spectrum = np.loadtxt(supernovae / member["file"]) / [1 + float(member["redshift"]), 1, 1]
    for end in (6899, 5800, 4500):
        np.savetxt(supernovae / f"{end}.dat", spectrum[spectrum[:, 0] <= end])
    if reducer == "pca":
        assert "range not covered" in supernovae.refuse("APPLY", "6899.dat", "--rest-frame")
        return
    supernovae.run("APPLY", "6899.dat", "5800.dat", "4500.dat", "--rest-frame")
    most, half = supernovae.table(APPLIED)
    assert most["cluster"] == member["cluster"] and float(most["coverage"]) == pytest.approx(0.933, abs=0.01)
    assert half["flag"] and not half["cluster"] and supernovae.column("applied/rejected.csv", "file") == ["4500.dat"]


def test_a_classifier_leaves_its_folder_too(tmp_path, elsewhere):
    stars = Project(
        tmp_path / "stars", CATALOG="catalog.csv", PREPROCESS_points=300, CLASSIFY_preset="paper", CLASSIFY_steps=20
    )
    write_simulated(stars.folder, stars=True, count=40)
    stars.run("TRAIN")
    stars.run("CLASSIFY", "--catalog", "catalog.csv")
    stars.run("EXPORT", elsewhere / "stars.npz")
    expected, catalog = stars.table("class_data/predictions.csv"), stars / "catalog.csv"
    elsewhere.run("CLASSIFY", "--model", "stars.npz", "--catalog", catalog)
    assert elsewhere.table("class_data/predictions.csv") == expected
    trained = dracula.train_classifier(dracula.SpectrumSet.read(catalog=catalog, points=300), preset="paper", steps=20)
    for model in (
        dracula.Model.load(elsewhere / "stars.npz"),
        dracula.Model.load(stars / "class_data/classifier.npz"),
        trained.model,
    ):
        assert cells(model.apply(catalog=catalog)) == expected
    assert "use DRAC_CLASSIFY" in elsewhere.refuse("APPLY", "--model", "stars.npz", "spectra")


@pytest.mark.parametrize("reducer", ["Autoencoder", "pca"])
def test_a_notebook_gets_what_the_commands_give(supernovae, reducer):
    supernovae.configure(REDUCTION_METHOD=reducer, QUALITY_RESAMPLES=3, **QUICK_AUTOENCODER).run(f"{CHAIN} QUALITY")
    settings = {key.partition("_")[2]: value for key, value in supernovae.keys.items() if key.startswith(f"{reducer}_")}
    spectra = dracula.SpectrumSet.read(catalog=supernovae / "catalog.csv")
    model = dracula.Model.fit(
        spectra, reducer, reducer_settings=settings, clusterer_settings={"n_init": 10}, where={"phase": (-3, 3)}
    )
    assert dracula.measure_quality(model, spectra, resamples=3).figures | {"one_cloud": 0} == supernovae.json(
        "info/quality.json"
    ) | {"one_cloud": 0}
    assert cells(model.members) == supernovae.table("cl_data/members_KMeans.csv")
    assert cells(model.outliers(spectra)) == supernovae.table(f"red_data/outliers_{reducer}.csv")
    project = dracula.Project(supernovae.folder)
    np.testing.assert_array_equal(project.model.features, model.features)
    np.testing.assert_array_equal(project.spectra.errors, spectra.errors)
    assert cells(project.spectra.rows) == cells(spectra.rows) and project.quality.ami > 0.5


def test_a_project_runs_commands_with_keys_and_flags(simulated_folder, tmp_path):
    project = dracula.Project(
        tmp_path, quiet=True, CATALOG=simulated_folder / "catalog.csv", REDUCTION_METHOD="pca", N_JOBS=1
    )
    with pytest.raises(dracula.InputError, match="run DRAC_PREPROCESS"):
        project.run("reduction")
    project.run("preprocess", "DRAC_REDUCTION", "Clustering")
    project.run("apply", inputs=[simulated_folder / "spectra/SIM000_000.dat"], plots=0)
    assert Table.read(tmp_path / APPLIED)["nearest_1"].tolist() == ["spectra/SIM000_000.dat"]
    with pytest.raises(dracula.InputError, match="no flag 'plot'"):
        project.run("apply", plot=1)
    with pytest.raises(dracula.InputError, match="did you mean KMeans_n_clusters"):
        dracula.Project(tmp_path, KMeans_clusters=2)


def test_a_script_with_no_main_guard_can_read_in_parallel_after_a_fit(simulated_folder, tmp_path):
    write_csv(tmp_path / "many.csv", read_csv(simulated_folder / "catalog.csv") * 4)
    (tmp_path / "script.py").write_text(
        "import dracula, sklearn\n"
        f"print(len(dracula.SpectrumSet.read(catalog='many.csv', folder={str(simulated_folder)!r}, n_jobs=2)))"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "480\n"
