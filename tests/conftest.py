import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from support import Project, blobs, write_csv

from dracula.project.tools.demo import write_simulated

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def blank_figures():
    """For tests that look at no picture. Figures are still built, but a blank is saved: drawing is most of the time."""
    from matplotlib.figure import Figure

    save = Figure.savefig
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda _, *given, **named: save(Figure((1, 1)), *given, **named))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DRACULA_DATA"):
        pytest.skip("DRACULA_DATA is not set, and the real spectra may not be redistributed")
    folder = Path(os.environ["DRACULA_DATA"]).absolute()
    assert (folder / "snia").is_dir(), f"DRACULA_DATA is set, but {folder} does not hold the data"
    return folder


@pytest.fixture(scope="session")
def real_supernovae(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snia")
    for survey in ("cfa", "bsnip", "csp"):
        with tarfile.open(real_data / "snia" / f"{survey}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def simulated_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    write_simulated(folder, stars=False, count=30)
    return folder


@pytest.fixture
def supernovae(simulated_folder, tmp_path):
    """120 simulated spectra of 30 supernovae, set up for quick methods."""
    shutil.copytree(simulated_folder, tmp_path / "project")
    keys = {"CATALOG": "catalog.csv", "MASK_WHERE": {"phase": (-3, 3)}, "REDUCTION_METHOD": "pca"}
    return Project(tmp_path / "project", **keys, pca_n_components=4, KMeans_n_init=10)


@pytest.fixture
def planted(tmp_path):
    """A ready matrix with three planted groups of 60, 40 and 25 rows."""
    features, truth = blobs()
    mixing = np.linalg.qr(np.random.default_rng(1).normal(size=(12, 3)))[0].T
    keys = {"ORG_DATA": "matrix.dat", "ROWS_DATA": "rows.csv", "REDUCTION_METHOD": "pca", "pca_n_components": 3}
    project = Project(tmp_path / "planted", **keys, KMeans_n_clusters=3, KMeans_n_init=10)
    np.savetxt(project / "matrix.dat", features @ mixing + 0.01 * np.random.default_rng(2).normal(size=(125, 12)))
    write_csv(project / "rows.csv", [{"name": f"S{row}", "label": "abc"[group]} for row, group in enumerate(truth)])
    return project
