"""Models of every format version keep giving what they gave. docs/architecture.md says how to add a sample."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import Project, cells, read_csv, with_host_lines, write_csv

import dracula
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.data.rows import with_ids
from dracula.data.simulate import simulate_supernovae
from dracula.data.spectrum import Spectrum
from dracula.embed.autoencoder import consensus
from dracula.embed.base import Context
from dracula.embed.embedding import Embedding
from dracula.embed.registry import REDUCERS
from dracula.io.model_files import FORMAT_VERSION, load_model, save_model
from dracula.predict.paper import fit_as_published
from dracula.prepare.blocks import prepare
from dracula.prepare.layout import Layout
from dracula.prepare.recipe import PreprocessParameters

HERE = Path(__file__).parent


def answers(stored):
    """What each stored model makes of the stored, simulated spectrum."""
    prepared = prepare(Spectrum(stored["wavelength"], stored["flux"], None, {"redshift": 0.02}), stored["recipe"])
    rows, errors = prepared.row[None], prepared.error[None]
    results = {"row": rows, "errors": errors}
    for name, model in stored["reducers"].items():
        results[name] = model.transform(rows, errors)
        if "scales" in stored:
            results[f"{name} outlier"] = stored["scales"][name].judge(model, rows, None, results[name]).score
        if model.reconstructs:
            results[f"{name} rebuilt"] = model.inverse_transform(results[name])
    if "outlier_model" in stored:
        spectra = dracula.SpectrumSet(rows, with_ids(None, 1), Layout.of_recipe(stored["recipe"], "supernova"), errors)
        embedding = Embedding(spectra.rows, results["pca"], None, spectra)
        results["strangeness"] = stored["outlier_model"].verdict(embedding, np.arange(1)).strangeness
    results |= {name: rule.assign(results["pca"]) for name, rule in stored["rules"].items()}
    for name, model in stored["classifiers"].items():
        results |= {name: model.predict(rows).probabilities, f"{name} novelty": model.novelty.scores(rows)}
    return results


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_models_give_what_they_gave(version):
    stored = load_model(HERE / f"version_{version}.npz", "")
    for name, values in answers(stored).items():
        np.testing.assert_allclose(
            values, stored["answers"][name], rtol=5e-3, atol=2e-3 * np.abs(values).max(), err_msg=name
        )


@pytest.fixture
def folder_of_version_1(tmp_path):
    """Simulated spectra, some with host lines, and what version 1 made of them; `expected.csv` is its applied.csv."""
    with tarfile.open(HERE / "folder_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    config = (tmp_path / "config.py").read_text()
    project = Project(tmp_path)
    (project / "config.py").write_text(config)
    return project


def applied(project):
    project.run("APPLY", "--catalog", "catalog.csv", "--plots", 0)
    return np.float64([project.column("applied/applied.csv", f"feature_{number}") for number in (1, 2, 3)]).T


def test_a_folder_of_version_1_gives_what_it_gave_and_is_not_refitted(folder_of_version_1):
    project = folder_of_version_1
    fitted = {name: (project / name).read_bytes() for name in ("red_data/model_pca.npz", "cl_data/model_KMeans.npz")}
    assert "DRACULA 0.1.0 made it" in project.run("ALL")
    assert all((project / name).read_bytes() == content for name, content in fitted.items())
    np.testing.assert_allclose(applied(project), project.matrix("red_data/reduced_data_pca.dat"), atol=1e-6)
    for name in ("nearest_cluster", "outlier_score"):
        assert project.column("applied/applied.csv", name) == [row[name] for row in read_csv(project / "expected.csv")]


def test_a_new_model_of_an_old_matrix_keeps_the_matrix_s_recipe(folder_of_version_1):
    project, matrix = folder_of_version_1, folder_of_version_1.matrix("prep_data/matrix.dat")
    project.run("REDUCTION CLUSTERING")
    np.testing.assert_allclose(applied(project), project.matrix("red_data/reduced_data_pca.dat"), atol=1e-6)
    project.run("PREPROCESS REDUCTION CLUSTERING")
    assert np.abs(project.matrix("prep_data/matrix.dat") - matrix).max() > 0.05
    np.testing.assert_allclose(applied(project), project.matrix("red_data/reduced_data_pca.dat"), atol=1e-6)


@pytest.mark.parametrize("change", ["new dates", "a new label"])
def test_a_folder_of_version_1_outlasts_a_copy_and_an_edited_label(folder_of_version_1, change):
    project = folder_of_version_1
    fitted = {path: path.stat().st_mtime_ns for path in project.folder.glob("*_data/*.[nd][pa][zt]")}
    for path in (project / "spectra").iterdir():
        path.touch()
    if change == "a new label":
        write_csv(project / "catalog.csv", [row | {"label": "new"} for row in read_csv(project / "catalog.csv")])
    project.run("ALL")
    assert {path: path.stat().st_mtime_ns for path in fitted} == fitted
    assert ("new" in project.column("cl_data/members_KMeans.csv", "label")) == (change == "a new label")
    assert not list(project.folder.rglob("*.yours*"))


def test_another_model_applied_in_an_old_folder_leaves_it_current(folder_of_version_1):
    (folder_of_version_1 / "info/.lock").touch()
    folder_of_version_1.run("APPLY", "--model", HERE / "exported_3.npz", "--catalog", "catalog.csv", "--plots", 0)
    assert "DRAC_REDUCTION: up to date" in folder_of_version_1.run("ALL")


def test_a_folder_of_version_1_is_stale_if_a_spectrum_did_change(folder_of_version_1):
    path = next((folder_of_version_1 / "spectra").iterdir())
    np.savetxt(path, np.loadtxt(path) * [1.001, 1])
    assert "run DRAC_PREPROCESS" in folder_of_version_1.attempt("CLUSTERING").err


def test_a_folder_of_version_1_applies_and_exports_without_its_spectra(folder_of_version_1, tmp_path_factory):
    project, elsewhere = folder_of_version_1, tmp_path_factory.mktemp("elsewhere")
    for name in ("spectra", "catalog.csv"):
        (project / name).rename(elsewhere / name)
    project.run("EXPORT", elsewhere / "model.npz")
    table = cells(dracula.Model.load(elsewhere / "model.npz").apply(catalog=elsewhere / "catalog.csv"))
    for name in ("nearest_cluster", "outlier_score", "nearest_1"):
        assert [row[name] for row in table] == [row[name] for row in read_csv(project / "expected.csv")]


@pytest.mark.parametrize("name", ["stars_1", "matrix_1", "stars_2", "matrix_2", "stars_3", "objects_3"])
def test_older_folders_give_their_answers_and_refit_nothing(name, tmp_path):
    """Simulated stars with a classifier; a ready matrix with a mask, a map and residuals; and Evolution."""
    with tarfile.open(HERE / ("folders_3.tar.xz" if name.endswith("3") else "folders.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    config = (tmp_path / name / "config.py").read_text()
    project = Project(tmp_path / name)
    (project / "config.py").write_text(config)
    kept = [*project.folder.glob("*_data/*.npz"), *project.folder.glob("*/*.dat"), *project.folder.glob("rec*/*")]
    fitted = {path: path.stat().st_mtime_ns for path in kept}
    project.run("ALL")
    assert {path: path.stat().st_mtime_ns for path in kept} == fitted
    command, inputs, table = ("CLASSIFY", ["spectra"], "class_data/predictions.csv")
    if name.startswith("matrix"):
        command, inputs, table = ("APPLY", ["matrix.dat", "--plots", 0], "applied/applied.csv")
    if name.startswith("objects"):
        command, inputs, table = ("APPLY", ["--catalog", "catalog.csv", "--plots", 0], "applied/applied.csv")
    expected = project.table(table)
    project.run(command, *inputs)
    for column in expected[0].keys() - {"cluster", "flag", "phase_estimate", "phase_spread"}:
        ours, theirs = project.column(table, column), [row[column] for row in expected]
        assert ours == theirs or np.float64(ours) == pytest.approx(np.float64(theirs), abs=1e-4), column


def test_a_users_typer_of_version_3_gives_what_it_gave():
    """One of its classes is AGN, which was then a group by itself."""
    stored = dict(np.load(HERE / "typer_3_answers.npz"))
    wavelength, flux = stored.pop("wavelength"), stored.pop("flux")
    table = dracula.type_supernova([Spectrum(wavelength, one) for one in flux], model=HERE / "typer_3.npz")
    for name, expected in stored.items():
        same = (
            expected.tolist()
            if expected.dtype.kind == "U"
            else pytest.approx(expected, abs=2e-4, rel=0.02, nan_ok=True)
        )
        assert table[name].tolist() == same, name


def test_a_typer_of_version_3_sees_pixels_with_huge_errors_as_it_did(real_data):
    files = real_data / "faults/files"
    (line,) = dracula.type_supernova(files / "SN2007qx.dat", model=files / "own_typer_format_3.npz")
    assert line["group"] == "Ia" and (line["probability"], line["redshift"]) == pytest.approx(
        (0.4533, 0.1951), abs=2e-3
    )


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_an_exported_model_gives_what_it_gave(version):
    model = dracula.Model.load(HERE / f"exported_{version}.npz")
    table = model.apply(list(simulate_supernovae(8)))
    np.testing.assert_allclose(table["feature_2"], model.features[:, 1], atol=1e-5)
    assert (table["nearest_cluster"][model.mask] == model.labels)[model.labels >= 0].all()
    assert model.classifier.classes == ["early", "late"] and len(model.classify(list(simulate_supernovae(1)))) == 4


def write_exported():
    spectra = dracula.SpectrumSet.read(list(simulate_supernovae(8)), step=40)
    model = dracula.Model.fit(
        spectra,
        "empca",
        "GaussianMixture",
        reducer_settings={"n_components": 2},
        clusterer_settings={"n_components": 2},
        where={"phase": (-3, 3)},
    )
    spectra.rows["label"] = np.where(spectra.rows["object_id"] < "sim004", "early", "late")
    model.classifier = dracula.train_classifier(spectra, preset="paper", steps=5).model.classifier
    (path := HERE / f"exported_{FORMAT_VERSION}.npz").touch(exist_ok=False)
    model.save(path)


def write_sample():
    *spectra, probe = simulate_supernovae(8)
    recipe = PreprocessParameters(preset="supernova", step=40).recipe()
    rows = np.array([prepare(spectrum, recipe).row for spectrum in spectra])
    consensus.LEARNER = replace(consensus.LEARNER, encoder=(8,), decoder=(8, 8))
    settings = {name: {"n_components": 2} for name in REDUCERS} | {
        "Autoencoder": {"n_components": 2, "n_networks": 2},
        "DeepLearning": {"hidden": [5, 2, 5]},
        "isomap": {"n_neighbors": 15},
        "PartialGeneral": {},
    }
    reducers = {
        name: kind.fit(rows, None, kind.parameters(**settings[name]), Context())
        for name, kind in REDUCERS.items()
        if not kind.parameters.gives_objects
    }
    labels = np.array([spectrum.meta["phase"] > 0 for spectrum in spectra], int)
    classifiers = {"paper": fit_as_published(rows, labels, 0)}
    stored = {
        "wavelength": probe.wavelength,
        "flux": with_host_lines(probe.wavelength / 1.02, probe.flux),
        "recipe": recipe,
        "reducers": reducers,
        "outlier_model": dracula.Model.fit(dracula.SpectrumSet.read(spectra, step=40), "pca").outlier_scale,
        "rules": {name: method().fit(reducers["pca"].transform(rows)).rule for name, method in CLUSTERERS.items()},
        "classifiers": classifiers,
    }
    path = HERE / f"version_{FORMAT_VERSION}.npz"
    path.touch(exist_ok=False)
    save_model(path, stored | {"answers": answers(stored)})


if __name__ == "__main__":
    write_exported()
    write_sample()
