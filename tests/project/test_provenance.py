"""Staleness goes by content, and outputs are whole."""

import errno
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import Project, executable, read_csv, write_csv

from dracula.project import fingerprints, outputs
from dracula.project.steps import preprocess

FEATURES, LABELS = "red_data/reduced_data_pca.dat", "cl_data/clustering_KMeans_label.dat"
CHAIN = "PREPROCESS REDUCTION CLUSTERING"


def fitted(project):
    """When each file that a fit wrote was written."""
    files = [
        *project.folder.glob("*_data/*.npz"),
        *project.folder.glob("*_data/*.dat"),
        *project.folder.glob("som_res/*.dat"),
    ]
    return {path: path.stat().st_mtime_ns for path in files}


def edit_catalogue(project, change):
    write_csv(project / "catalog.csv", [row | change(row) for row in read_csv(project / "catalog.csv")])


def copied(project, target):
    shutil.copytree(project.folder, target, copy_function=shutil.copyfile)
    return Project(target, **project.keys)


def test_a_new_label_or_column_refits_nothing_and_reaches_every_table(supernovae):
    supernovae.configure(SOM_nx=2, SOM_ny=2, SOM_Niter=200, RECONSTRUCTION_n_components=[2]).run("ALL")
    before, ami = fitted(supernovae), supernovae.json("info/quality.json")["known_labels"]["ami"]
    edit_catalogue(supernovae, lambda row: {"label": "AB"[int(row["name"][-1]) % 2], "seeing": 1.5})
    printed = supernovae.run("ALL")
    assert fitted(supernovae) == before and "DRAC_RECONSTRUCTION: up to date" in printed
    assert supernovae.json("info/quality.json")["known_labels"]["ami"] < ami - 0.5
    for table in ("prep_data/rows.csv", "cl_data/members_KMeans.csv", "red_data/outliers_pca.csv"):
        assert {(row["label"], row["seeing"]) for row in supernovae.table(table)} == {("A", "1.5"), ("B", "1.5")}
    edit_catalogue(supernovae, lambda row: {"label": ""})
    supernovae.run("QUALITY")
    assert supernovae.json("info/quality.json")["known_labels"] is None and fitted(supernovae) == before


@pytest.mark.parametrize(
    ("column", "value", "command"),
    [("redshift", "0.0123", "PREPROCESS"), ("phase", "50", "CLUSTERING"), ("name", "another", "CLUSTERING")],
)
def test_a_cell_that_a_fit_reads_does_make_it_stale(supernovae, column, value, command):
    supernovae.run(CHAIN)
    member = supernovae.column("cl_data/members_KMeans.csv", "file")[0]
    edit_catalogue(supernovae, lambda row: {column: value} if row["file"] == member else {})
    assert f"run DRAC_{command}" in supernovae.attempt("PLOT").err


def test_a_copied_folder_is_up_to_date(supernovae, tmp_path):
    supernovae.run("ALL")
    copy = copied(supernovae, tmp_path / "copy")
    shutil.rmtree(supernovae.folder)
    before = copy.snapshot()
    assert "==" not in copy.run("ALL") and copy.snapshot() == before


def test_refused_labels_stay_refused_until_new_ones_are_written(planted, tmp_path):
    planted.run("REDUCTION CLUSTERING")
    np.savetxt(planted / LABELS, np.arange(125) % 2)
    planted.configure(pca_n_components=2).run("REDUCTION")
    (planted / LABELS).chmod(0o600)
    (planted / LABELS).touch()
    for project in (copied(planted, tmp_path / "copy"), planted):
        assert "run DRAC_CLUSTERING" in project.refuse("QUALITY")
    np.savetxt(planted / LABELS, np.arange(125) % 5)
    planted.run("QUALITY")
    assert planted.json("info/quality.json")["n_clusters"] == 5


def test_labels_of_the_users_own_tool_are_tied_to_the_features_that_they_came_with(planted):
    (planted / "cl_data").mkdir()
    for n_features, n_groups in ((3, 2), (2, 4)):
        planted.configure(pca_n_components=n_features).run("REDUCTION")
        assert "run DRAC_CLUSTERING" in planted.refuse("QUALITY")
        np.savetxt(planted / LABELS, np.arange(125) % n_groups)
        planted.run("QUALITY")
        assert planted.json("info/quality.json")["n_clusters"] == n_groups


def rewrite_in_place(path, old, new):
    status = path.stat()
    content = path.read_bytes()
    assert len(old) == len(new) and old in content
    path.write_bytes(content.replace(old, new, 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_an_input_that_keeps_its_size_and_date_is_still_seen_to_change(supernovae, planted, monkeypatch):
    monkeypatch.setattr(fingerprints, "_SETTLED_NS", 0)
    np.savetxt(planted / "matrix.dat", np.tile(planted.matrix("matrix.dat"), 40))
    planted.run("REDUCTION")
    supernovae.run("PREPROCESS")
    assert (planted / "info/.fingerprints").exists() and (supernovae / "info/.fingerprints").exists()
    time.sleep(0.02)
    rewrite_in_place(planted / "matrix.dat", b"e+00", b"e+01")
    rewrite_in_place(next((supernovae / "spectra").iterdir()), b"e-1", b"e-0")
    assert "the matrix changed" in planted.refuse("CLUSTERING")
    assert "a spectrum file changed" in supernovae.refuse("REDUCTION")


@pytest.mark.parametrize("name", ["red_data/model_pca.npz", "cl_data/model_KMeans.npz", "info/quality.json"])
def test_a_truncated_output_is_made_again(planted, name):
    planted.run("ALL")
    whole = (planted / name).read_bytes()
    (planted / name).write_bytes(whole[:100])
    planted.run("ALL")
    assert (planted / name).read_bytes() == whole


def test_a_file_named_plots_changes_nothing(planted):
    planted.run("REDUCTION")
    shutil.rmtree(planted / "plots")
    (planted / "plots").write_text("mine")
    for command in ("REDUCTION", "ALL"):
        assert "plots is not a folder" in planted.refuse(command, pca_n_components=2)


def test_a_read_only_folder_changes_nothing(planted, monkeypatch):
    planted.run("REDUCTION")
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "plots")  # A superuser may write anywhere.
    assert "plots is read-only" in planted.refuse("REDUCTION", pca_n_components=2)


def test_outputs_are_written_on_the_disk_that_they_are_linked_to(supernovae, tmp_path, monkeypatch):
    (other := tmp_path / "other_disk").mkdir()
    (supernovae / "prep_data").symlink_to(other)
    supernovae.run("PREPROCESS")
    before, write = {path: path.read_bytes() for path in other.iterdir()}, outputs.write_table

    def filling(path, table):
        if path.resolve().parent == other and "rejected" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, table)

    monkeypatch.setattr(outputs, "write_table", filling)
    outcome = supernovae.attempt("PREPROCESS", PREPROCESS_smooth=110)
    assert outcome.status == 1 and "Earlier outputs are unchanged" in outcome.err
    assert {path: path.read_bytes() for path in other.iterdir()} == before


@pytest.mark.parametrize("failing", ["clustering_KMeans_label.dat", "members_KMeans.csv", "clustering_KMeans.json"])
def test_a_rename_that_fails_undoes_the_others(planted, monkeypatch, failing):
    planted.run("REDUCTION CLUSTERING")
    before, rename = planted.snapshot(), Path.replace

    def refusing(path, target):
        if path.name == f".new.{failing}":
            raise OSError(errno.EIO, "Input/output error")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    assert "Earlier outputs are unchanged" in planted.attempt("CLUSTERING", KMeans_n_clusters=2).err
    assert planted.snapshot() == before


def test_a_failure_says_what_had_already_been_written(planted, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(outputs, "write_table", full)
    message = planted.attempt("ALL").err
    assert "reduced_data_pca.dat" in message and "unchanged" not in message


def test_no_input_is_written_over_even_if_a_step_once_wrote_it(supernovae):
    supernovae.run(CHAIN)
    assert "one of your inputs" in supernovae.refuse("PREPROCESS", CATALOG="prep_data/rows.csv", SPECTRA_DIR=".")
    assert "one of your inputs" in supernovae.refuse("CLUSTERING", KNOWN_LABELS_DATA=LABELS, KMeans_n_clusters=2)
    assert "one of your inputs" in supernovae.refuse("EXPORT", "catalog.csv")
    supernovae.run("APPLY", "spectra", "--plots", 0)
    again = ("--catalog", "applied/applied.csv", "--plots", 0)
    assert "one of your inputs" in supernovae.refuse("APPLY", *again, SPECTRA_DIR=".")


@pytest.mark.parametrize("has_config", [True, False])
def test_a_users_inspect_png_is_kept_and_our_own_is_replaced(supernovae, has_config):
    if not has_config:
        (supernovae / "config.py").unlink()
    (supernovae / "inspect.png").write_text("mine")
    for name in ("SIM000_000", "SIM000_001"):
        supernovae.run("INSPECT", f"spectra/{name}.dat", "--plot")
    assert sorted(path.name for path in supernovae.folder.glob("inspect*")) == ["inspect.png", "inspect.yours.png"]
    assert (supernovae / "inspect.yours.png").read_text() == "mine" and (supernovae / "info").exists() == has_config


def test_a_reader_that_stops_reading_costs_no_result(planted):
    reading, writing = os.pipe()
    os.close(reading)
    process = subprocess.run([executable("DRAC_ALL")], cwd=planted.folder, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (process.returncode, process.stderr) == (0, b"") and (planted / "report.html").exists()


def test_the_threads_that_write_the_matrices_read_their_parts_in_turn(supernovae, monkeypatch):
    readers, counts, load = [], [], preprocess.load_model

    def slowly(*arguments, **options):
        readers.append(None)
        time.sleep(0.005)
        counts.append(len(readers))
        readers.pop()
        return load(*arguments, **options)

    monkeypatch.setattr(preprocess, "load_model", slowly)
    supernovae.run("PREPROCESS")
    assert max(counts) == 1
