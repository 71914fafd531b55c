"""DRACULA's own files are known by its records of them, and the user's are never passed over for their names."""

import pytest
from support import Project, save_spectrum, typical_spectrum

from dracula import type_supernova


@pytest.fixture
def night(tmp_path):
    for folder in ("comparison", "plots", "earlier", "typed"):
        (tmp_path / "spectra").mkdir(exist_ok=True)
        save_spectrum(tmp_path / f"spectra/{folder}/ia.dat", typical_spectrum("Ia-normal", 0.05))
    return Project(tmp_path)


def test_results_inside_the_input_are_not_read_and_the_users_folders_are(night):
    inside, theirs = (
        Project(night / "spectra"),
        [f"{one}/ia.dat" for one in ("comparison", "earlier", "plots", "typed")],
    )
    inside.run("TYPE", ".", "--plots", 1)
    inside.run("TYPE", ".", "--plots", 1, "--redshift", 0.05)
    inside.run("TYPE", ".", "--plots", 1, "--out", "mine")
    assert list((inside / "typed/earlier").rglob("*.dat")) and (inside / "mine/host_removed/1_ia.dat").exists()
    assert inside.column("mine/types.csv", "file") == theirs and not inside.table("mine/rejected.csv")
    for words in (["spectra"], ["spectra/**/*.dat"], [f"spectra/{one.partition('/')[0]}" for one in theirs]):
        night.run("TYPE", *words, "--plots", 0)
        assert night.column("typed/types.csv", "file") == [f"spectra/{one}" for one in theirs]
        assert not night.table("typed/rejected.csv")
    assert len(type_supernova(night / "spectra")) == 4


def test_our_own_files_are_read_when_they_are_asked_for(night):
    night.run("TYPE", "spectra/plots", "--out", "first")
    assert len(type_supernova(night / "first/host_removed")) == 1
    assert len(type_supernova([night / "first/host_removed/1_ia.dat", night / "spectra/plots"])) == 2
    assert "first is passed over" in night.run("TYPE", "first", "spectra/plots", "--plots", 0)


def test_a_project_among_its_spectra_stays_up_to_date(supernovae):
    (supernovae / "catalog.csv").unlink()
    del supernovae.keys["CATALOG"]
    supernovae.configure(SPECTRA=".", PREPROCESS_preset="supernova", PREPROCESS_deredshift=False, MASK_WHERE={})
    supernovae.run("ALL")
    assert "DRAC_PREPROCESS: up to date" in supernovae.run("ALL") and not supernovae.table("prep_data/rejected.csv")
