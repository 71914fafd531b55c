"""The rules that keep results right."""

import subprocess
import sys

import numpy as np
import pytest
from support import QUICK_AUTOENCODER, Project, executable, read_csv, write_csv

from dracula.project.provenance import locked

FEATURES, LABELS = "red_data/reduced_data_pca.dat", "cl_data/clustering_KMeans_label.dat"
CHAIN = "PREPROCESS REDUCTION CLUSTERING"


def test_each_output_has_its_provenance_and_methods_live_side_by_side(planted):
    planted.run("REDUCTION CLUSTERING", SEED=5)
    planted.run("REDUCTION", REDUCTION_METHOD="kpca")
    record = planted.json("info/clustering_KMeans.json")
    assert (record["settings"]["SEED"], record["settings"]["KMeans_n_clusters"]) == (5, 3)
    assert record["inputs"]["the feature matrix"] == planted.json("info/reduction_pca.json")["outputs"][FEATURES]
    assert record["versions"]["numpy"] == np.__version__ and record["time"]
    assert "Silhouette" in planted.run("QUALITY", SEED=5)


def test_stale_outputs_are_refused_with_the_command_to_run(supernovae):
    assert "run DRAC_PREPROCESS" in supernovae.refuse("REDUCTION")
    supernovae.run(CHAIN)
    assert "KMeans_n_clusters was 4, and is now 3); run DRAC_CLUSTERING" in supernovae.refuse(
        "PLOT", KMeans_n_clusters=3
    )
    assert "run DRAC_CLUSTERING" in supernovae.refuse("PLOT", MASK_WHERE={"phase": (-2, 2)})
    assert "run DRAC_REDUCTION" in supernovae.refuse("PLOT", pca_n_components=3)
    assert "run DRAC_PREPROCESS" in supernovae.refuse("PLOT", PREPROCESS_smooth=110)
    supernovae.run("REDUCTION", REDUCTION_METHOD="empca")
    assert "run DRAC_CLUSTERING" in supernovae.refuse("PLOT", REDUCTION_METHOD="empca")
    supernovae.configure(pca_n_components=3).run("REDUCTION")
    assert "run DRAC_CLUSTERING" in supernovae.refuse("PLOT")
    with next((supernovae / "spectra").iterdir()).open("a") as file:
        file.write("9000 1e-15 1e-16\n")
    assert "a spectrum file changed); run DRAC_PREPROCESS" in supernovae.refuse("CLUSTERING")


def test_all_skips_what_is_up_to_date(planted):
    assert planted.run("ALL").strip().endswith(str(planted / "report.html"))
    before = planted.snapshot()
    assert "==" not in planted.run("ALL") and planted.snapshot() == before
    printed = planted.run("ALL", KMeans_n_clusters=2)
    assert "DRAC_REDUCTION: up to date" in printed and "== DRAC_CLUSTERING" in printed and "== DRAC_REPORT" in printed


def test_an_edited_matrix_is_the_users_and_what_follows_is_stale(planted):
    planted.run("REDUCTION CLUSTERING")
    np.savetxt(planted / FEATURES, planted.matrix(FEATURES)[::-1])
    edited = (planted / FEATURES).read_bytes()
    assert "run DRAC_CLUSTERING" in planted.refuse("PLOT")
    assert "taken as your own" in planted.run("ALL")
    assert planted.matrix(LABELS)[0] == 2 and (planted / FEATURES).read_bytes() == edited
    assert "no model" in planted.refuse("APPLY", "matrix.dat")
    assert "kept as reduced_data_pca.yours.dat" in planted.run("REDUCTION")
    assert (planted / "red_data/reduced_data_pca.yours.dat").read_bytes() == edited


def test_edited_labels_are_never_plotted_on_new_features(planted):
    planted.run("REDUCTION CLUSTERING")
    np.savetxt(planted / LABELS, np.arange(125) % 2)
    planted.run("QUALITY")
    assert planted.json("info/quality.json")["n_clusters"] == 2
    planted.configure(pca_n_components=2).run("REDUCTION")
    assert "run DRAC_CLUSTERING" in planted.refuse("PLOT")


def test_a_swapped_in_matrix_does_not_keep_our_errors_or_recipe(supernovae):
    supernovae.configure(REDUCTION_METHOD="empca").run("PREPROCESS")
    np.savetxt(supernovae / "prep_data/matrix.dat", supernovae.matrix("prep_data/matrix.dat")[:, 100:])
    assert "none are used" in supernovae.run("REDUCTION CLUSTERING")
    assert "matrices only" in supernovae.refuse("APPLY", "--catalog", "catalog.csv")


def test_the_users_files_are_kept_and_inputs_never_overwritten(planted):
    (planted / "red_data").mkdir()
    (planted / "red_data/notes.txt").write_text("mine")
    (planted / "matrix.dat").rename(planted / FEATURES)
    assert "one of your inputs" in planted.refuse("REDUCTION", ORG_DATA=FEATURES)
    planted.run("REDUCTION", ORG_DATA=FEATURES, REDUCTION_METHOD="kpca")
    assert (planted / "red_data/notes.txt").read_text() == "mine"


@pytest.fixture
def with_rejects(supernovae):
    """Catalogue rows 1 and 6 cannot be used."""
    rows = read_csv(supernovae / "catalog.csv")
    rows[1]["redshift"], rows[6]["file"] = "", "lost.dat"
    write_csv(supernovae / "catalog.csv", rows)
    assert "1 rejected: no redshift" in supernovae.configure(MASK_WHERE={}).run("PREPROCESS REDUCTION")
    return supernovae, rows


def test_rows_keep_their_identity(with_rejects):
    project, rows = with_rejects
    assert project.column("prep_data/rejected.csv", "file") == [rows[1]["file"], "lost.dat"]
    wanted = np.arange(120) % 3 == 0
    expected = [row["file"] for index, row in enumerate(rows) if wanted[index] and index != 6]
    for mask in (wanted, np.delete(wanted, [1, 6])):
        np.savetxt(project / "mask.dat", mask)
        project.configure(MASK_DATA="mask.dat").run("CLUSTERING")
        assert project.column("cl_data/members_KMeans.csv", "file") == expected

    labels = np.arange(120) // 50
    for given in (labels, np.delete(labels, [1, 6]), np.delete(labels[wanted], 2)):
        np.savetxt(project / "labels.dat", given)
        project.run("QUALITY", LABELS_DATA_EXTERNAL="labels.dat")
        assert [line["spectra"] for line in project.json("info/quality.json")["clusters"]] == [16, 17, 6]
    np.savetxt(project / "labels.dat", labels[:7])
    message = project.refuse("QUALITY", LABELS_DATA_EXTERNAL="labels.dat")
    assert (
        "has 7 rows, but should have 120 (one per catalogue row) or 118 (one per kept row) or 39 (one per masked row)"
        in message
    )


def test_flux_scale_means_nothing(supernovae):
    names = ("prep_data/matrix.dat", "prep_data/errors.dat", "prep_data/flux.dat", FEATURES, LABELS)
    supernovae.run(CHAIN)
    before = [supernovae.matrix(name) for name in names]
    for path in sorted((supernovae / "spectra").iterdir())[:3]:
        np.savetxt(path, np.loadtxt(path) * [1, 1e16, 1e16])
    supernovae.run(CHAIN)
    for name, expected in zip(names, before, strict=True):
        np.testing.assert_allclose(supernovae.matrix(name), expected, rtol=1e-6, atol=1e-8)


def test_a_csp_file_is_not_deredshifted_twice(supernovae):
    row = read_csv(supernovae / "catalog.csv")[0]
    header = f"Redshift: {row['redshift']}\nJDate_of_observation: 2453249.2\nEpoch: 4"
    np.savetxt(
        supernovae / "csp.dat", np.loadtxt(supernovae / row["file"]) / [1 + float(row["redshift"]), 1, 1], header=header
    )
    write_csv(supernovae / "catalog.csv", [row, row | {"file": "csp.dat"}, {"file": "csp.dat"}])
    supernovae.run("PREPROCESS")
    matrix = supernovae.matrix("prep_data/matrix.dat")
    np.testing.assert_allclose(matrix[1:], matrix[[0, 0]], atol=1e-7)
    assert supernovae.column("prep_data/rows.csv", "phase")[2] == "4.0"


def test_spectra_are_not_objects(supernovae):
    supernovae.run(CHAIN + " QUALITY", KMeans_n_clusters=1)
    near = [row for row in read_csv(supernovae / "catalog.csv") if abs(float(row["phase"])) <= 3]
    (line,) = supernovae.json("info/quality.json")["clusters"]
    assert (line["spectra"], line["objects"]) == (len(near), 30)
    supernovae.run("CLUSTERING", MASK_ONE_PER_OBJECT=True, MASK_WHERE={"Phase": (-3, 5)})
    for member in (members := supernovae.table("cl_data/members_KMeans.csv")):
        phases = [float(row["phase"]) for row in read_csv(supernovae / "catalog.csv") if row["name"] == member["name"]]
        assert float(member["phase"]) == min(phases, key=lambda phase: abs(phase - 1))
    assert len(members) == 30


def test_a_model_remembers_its_preprocessing(supernovae, tmp_path):
    supernovae.run("PREPROCESS")
    prepared = supernovae / "prep_data"
    project = Project(
        tmp_path / "ready",
        ORG_DATA=prepared / "matrix.dat",
        WAVELENGTH_DATA=prepared / "wavelength.dat",
        REDUCTION_METHOD="pca",
    )
    project.run("REDUCTION CLUSTERING")
    assert "takes matrices only" in project.refuse("APPLY", next((supernovae / "spectra").iterdir()))
    assert "do not describe one grid" in project.refuse("REDUCTION", PREPROCESS_range=(4100, 7100))
    project.configure(PREPROCESS_preset="supernova").run("REDUCTION CLUSTERING")
    project.run("APPLY", "--catalog", supernovae / "catalog.csv", "--plots", 0)
    np.testing.assert_allclose(
        np.float64(project.column("applied/applied.csv", "feature_1")), project.matrix(FEATURES)[:, 0], atol=1e-6
    )


def test_labels_never_reach_the_fit_and_a_methods_own_seed_wins(planted):
    def features(**keys):
        planted.run(
            "REDUCTION", REDUCTION_METHOD="Autoencoder", **QUICK_AUTOENCODER | {"Autoencoder_steps": 20}, **keys
        )
        return (planted / "red_data/reduced_data_Autoencoder.dat").read_bytes()

    assert features(SEED=1) == features(SEED=2, Autoencoder_seed=1, ROWS_DATA=None, MASK_WHERE={}) != features(SEED=2)


@pytest.mark.parametrize("renames", [0, 1, 4, 9])
def test_a_kill_between_two_files_is_completed_by_the_next_command(planted, renames):
    planted.run("REDUCTION CLUSTERING")
    dying = f"""
import os, pathlib
from dracula.cli import main
rename, done = pathlib.Path.replace, []
def replace(path, target):
    if path.name.startswith(".new.") or target.name.startswith(".old."):
        if len(done) == {renames}:
            os._exit(9)
        done.append(path)
    return rename(path, target)
pathlib.Path.replace = replace
main("DRAC_CLUSTERING", ["--set", "KMeans_n_clusters=2"])
"""
    assert subprocess.run([sys.executable, "-c", dying], cwd=planted.folder, capture_output=True).returncode == 9
    assert "your own" not in planted.run("QUALITY", KMeans_n_clusters=2)
    assert planted.matrix(LABELS).max() == 1 and len(planted.matrix("cl_data/clustering_KMeans.dat")) == 2
    assert not list(planted.folder.rglob(".old.*")) and not list(planted.folder.rglob(".new.*"))


def test_a_full_disk_leaves_earlier_outputs_whole(supernovae):
    supernovae.run("PREPROCESS")
    before = supernovae.snapshot()
    process = subprocess.run(
        ["bash", "-c", 'ulimit -f 200; exec "$0" --set PREPROCESS_smooth=110', executable("DRAC_PREPROCESS")],
        cwd=supernovae.folder,
        capture_output=True,
        text=True,
    )
    output = process.stderr
    assert process.returncode == 1 and "the disk is full" in output and "Traceback" not in output
    assert supernovae.snapshot() == before


def test_two_runs_in_one_folder(planted):
    with locked(planted / "info"):
        process = planted.start("REDUCTION")
        assert "another DRACULA command is running" in process.communicate()[0] and process.returncode == 2
