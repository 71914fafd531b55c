"""Models of every format version keep giving what they gave. docs/architecture.md says how to add a sample."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import Project, read_csv, with_host_lines

from dracula.data.simulate import simulate_supernovae
from dracula.data.spectrum import Spectrum
from dracula.io.migrations import FORMAT_VERSION
from dracula.io.model_files import save_model
from dracula.models import storage
from dracula.models.classifiers.parameters import DEFAULT, PAPER
from dracula.models.classifiers.voting import fit_classifier
from dracula.models.clusterers.registry import CLUSTERERS
from dracula.models.outliers import OutlierScale
from dracula.models.reducers.autoencoder import consensus
from dracula.models.reducers.base import Context
from dracula.models.reducers.registry import REDUCERS
from dracula.prepare.one_spectrum import prepare
from dracula.prepare.recipe import PreprocessParameters

HERE = Path(__file__).parent


def answers(stored):
    """What each stored model makes of the stored, simulated spectrum."""
    prepared = prepare(Spectrum(stored["wavelength"], stored["flux"], None, {"redshift": 0.02}), stored["recipe"])
    rows, errors = prepared.row[None], prepared.error[None]
    results = {"row": rows, "errors": errors}
    for name, model in stored["reducers"].items():
        results[name] = model.transform(rows, errors)
        results[f"{name} outlier"] = stored["scales"][name].judge(model, rows, None, results[name]).score
        if model.reconstructs:
            results[f"{name} rebuilt"] = model.inverse_transform(results[name])
    results |= {name: rule.assign(results["pca"]) for name, rule in stored["rules"].items()}
    for name, model in stored["classifiers"].items():
        results |= {name: model.predict(rows).probabilities, f"{name} novelty": model.novelty.scores(rows)}
    return results


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_models_give_what_they_gave(version):
    stored = storage.load(HERE / f"version_{version}.npz", "")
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
        name: kind.fit(rows, None, kind.parameters(**settings[name]), Context()) for name, kind in REDUCERS.items()
    }
    labels = np.array([spectrum.meta["phase"] > 0 for spectrum in spectra], int)
    classifiers = {}
    for name, design in {"paper": PAPER, "default": replace(DEFAULT, folds=2)}.items():
        small = replace(design, networks=tuple(replace(network, hidden=(4,)) for network in design.networks))
        classifiers[name] = fit_classifier(rows, labels, np.arange(len(rows)), small, 0)
    stored = {
        "wavelength": probe.wavelength,
        "flux": with_host_lines(probe.wavelength / 1.02, probe.flux),
        "recipe": recipe,
        "reducers": reducers,
        "scales": {
            name: OutlierScale.fit(model, rows, None, model.transform(rows))[0] for name, model in reducers.items()
        },
        "rules": {name: method().fit(reducers["pca"].transform(rows)).rule for name, method in CLUSTERERS.items()},
        "classifiers": classifiers,
    }
    path = HERE / f"version_{FORMAT_VERSION}.npz"
    path.touch(exist_ok=False)
    save_model(path, stored | {"answers": answers(stored)})


if __name__ == "__main__":
    write_sample()
