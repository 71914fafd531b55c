import pytest
from support import Project, save_spectrum, typical_spectrum


@pytest.fixture
def night(tmp_path):
    """A folder with no config."""
    project = Project(tmp_path)
    (project / "config.py").unlink()
    save_spectrum(project / "spectra/ia.dat", typical_spectrum("Ia-normal", 0.05))
    save_spectrum(project / "spectra/ii.dat", typical_spectrum("II", 0.02, 20))
    return project
