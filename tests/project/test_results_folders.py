"""Where the results for new spectra go, and that no run loses another's."""

import shutil

import pytest
from support import Project, read_csv, save_spectrum, typical_spectrum

import dracula
from dracula.project.provenance import locked


@pytest.fixture
def night(tmp_path):
    project = Project(tmp_path)
    (project / "config.py").unlink()
    for name, kind in zip("abc", ("Ia-normal", "II", "Ic"), strict=True):
        save_spectrum(project / f"{name}.dat", typical_spectrum(kind, 0.03))
    return project


def files_in(folder):
    visible = (path for path in folder.rglob("*.*") if "/." not in f"/{path.relative_to(folder)}")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in visible}


@pytest.mark.parametrize(("folder", "flags"), [("typed", ()), ("tonight", ("--out", "tonight"))])
def test_a_run_on_other_inputs_keeps_what_it_displaces(night, folder, flags):
    night.run("TYPE", "a.dat", "b.dat", *flags)
    (night / folder / "rejected.csv").write_text("my own notes")
    first = files_in(night / folder)
    printed = night.run("TYPE", "c.dat", *flags)
    (kept,) = (night / folder / "earlier").iterdir()
    assert files_in(kept) == first and f"kept in {folder}/earlier/{kept.name}/" in printed
    assert night.column(f"{folder}/types.csv", "file") == ["c.dat"] and len(list(night.folder.glob("*/plots/*"))) == 1
    assert "earlier" not in night.run("TYPE", "c.dat", *flags)
    night.run("TYPE", "a.dat", "--plots", 0, *flags)
    assert len(list((night / folder / "earlier").iterdir())) == 2


def test_apply_and_classify_keep_theirs_too(planted):
    planted.configure(CLASSIFY_preset="paper", CLASSIFY_steps=5).run("REDUCTION CLUSTERING TRAIN")
    (planted / "two.dat").write_text("".join((planted / "matrix.dat").read_text().splitlines(keepends=True)[:2]))
    for command, table in (
        ("APPLY", "applied/earlier/*/applied.csv"),
        ("CLASSIFY", "class_data/earlier/*/predictions.csv"),
    ):
        for matrix in ("matrix.dat", "two.dat"):
            planted.run(command, "--matrix", matrix, *(["--plots", 0] if command == "APPLY" else []))
        assert len(read_csv(next(planted.folder.glob(table)))) == 125
    dracula.Project(planted.folder, quiet=True).run("classify", matrix=planted / "two.dat", out=planted / "mine")
    assert len(planted.table("mine/predictions.csv")) == 2 and (planted / "class_data/classifier.npz").exists()


def test_runs_with_their_own_folders_go_at_once(night):
    runs = [night.start("TYPE", f"{name}.dat", "--out", name, "--plots", 0) for name in "abc"]
    assert [(run.communicate()[0].count("Wrote"), run.returncode) for run in runs] == [(1, 0)] * 3
    assert [night.column(f"{name}/types.csv", "group") for name in "abc"] == [["Ia"], ["II"], ["stripped"]]
    assert not (night / "typed").exists() and not (night / ".dracula").exists()
    night.run("TYPE", ".", "--plots", 0)
    assert len(night.table("typed/types.csv")) == 3 and not night.table("typed/rejected.csv")


def test_they_share_a_projects_model_but_not_one_folder(planted):
    planted.run("REDUCTION CLUSTERING")
    runs = [planted.start("APPLY", "matrix.dat", "--out", name, "--plots", 0) for name in "abc"]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 3
    assert planted.table("a/applied.csv") == planted.table("c/applied.csv") and not (planted / "applied").exists()
    with locked(planted / "a/.dracula_results"):
        assert "another DRACULA command" in planted.refuse("APPLY", "matrix.dat", "--out", "a")


def test_a_copy_of_a_folder_of_results_displaces_only_its_own(night):
    night.run("TYPE", "a.dat", "--out", "first", "--plots", 0)
    before = files_in(night / "first")
    night.run("TYPE", "b.dat", "--out", shutil.copytree(night / "first", night / "second"), "--plots", 0)
    assert files_in(night / "first") == before
    assert "is not a folder" in night.refuse("TYPE", "a.dat", "--out", "b.dat")
