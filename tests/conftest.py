import os
import shutil
import tarfile
from pathlib import Path

import pytest
from figures import faults_of
from hypothesis import settings
from matplotlib.figure import Figure
from support import Project, planted_project

from dracula.project.tools.demo import write_simulated

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


_SAVE = Figure.savefig


def _save_blank(_, *given, **named):
    _SAVE(Figure((1, 1)), *given, **named)


@pytest.fixture(scope="session", autouse=True)
def _quick():
    """To save time, figures are built but not drawn, workers start only where a test asks, and freed memory is kept."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", _save_blank)
        patch.setattr("dracula.core.workers.core_count", lambda: 1)
        patch.setattr("dracula.project.run.release_memory", lambda: None)
        yield


@pytest.fixture
def real_figures(monkeypatch):
    monkeypatch.setattr(Figure, "savefig", _SAVE)


@pytest.fixture
def legible_figures(monkeypatch):
    """The test fails unless it saves some figure, and none has words on words or off the page."""
    found = []

    def check(figure, target, **named):
        found.append((target, faults_of(figure)))
        _save_blank(figure, target, **named)

    monkeypatch.setattr(Figure, "savefig", check)
    yield
    assert found, "no figure was saved"
    assert not (faults := [f"{target}: {fault}" for target, faults in found for fault in faults]), "\n".join(faults)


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
    return planted_project(tmp_path / "planted")
