"""Every command, on an input of which a whole part is rejected: the first, one in the middle, or the last."""

import shutil

import pytest
from support import Project, save_spectrum, typical_spectrum, write_csv

N_BAD = 48
"""As many as the largest of the smallest parts, and the good ones come in such runs too."""


@pytest.fixture(scope="module")
def models(simulated_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    project = Project(shutil.copytree(simulated_folder, folder / "project"), CATALOG="catalog.csv")
    project.configure(REDUCTION_METHOD="pca", CLASSIFY_steps=5, CLASSIFY_target="phase")
    project.run("PREPROCESS REDUCTION CLUSTERING TRAIN")
    project.run("EXPORT", folder / "spectra.npz")
    project.configure(REDUCTION_METHOD="Evolution", Evolution_steps=20, Evolution_n_networks=1)
    project.run("REDUCTION CLUSTERING")
    project.run("EXPORT", folder / "objects.npz")
    return folder


@pytest.fixture(params=["first", "middle", "last"])
def mixed(request, tmp_path):
    project = Project(tmp_path, CATALOG="catalog.csv", PREPROCESS_preset="supernova", PREPROCESS_fit_redshift=True)
    for number in range(2):
        save_spectrum(project / f"{number}.dat", typical_spectrum("Ia-normal", 0.03, seed=number))
    (project / "notes.txt").write_text("Clouds came at midnight.")
    good = [{"file": f"{row % 2}.dat", "name": f"S{row}", "phase": 0, "redshift": 0.0301} for row in range(2 * N_BAD)]
    start = {"first": 0, "middle": N_BAD, "last": 2 * N_BAD}[request.param]
    write_csv(project / "catalog.csv", [*good[:start], *[{"file": "notes.txt"}] * N_BAD, *good[start:]])
    return project


@pytest.mark.parametrize(
    ("command", "flags", "table"),
    [
        ("TYPE", ["--plots", 0], "types.csv"),
        ("APPLY", ["--model", "ia", "--plots", 1], "applied.csv"),
        ("APPLY", ["--model", "spectra.npz", "--plots", 1], "applied.csv"),
        ("APPLY", ["--model", "objects.npz", "--plots", 1], "applied.csv"),
        ("CLASSIFY", ["--model", "spectra.npz"], "predictions.csv"),
        ("CLASSIFY", ["--model", "spectra.npz", "--like", "SIM001"], "like.csv"),
    ],
)
def test_new_spectra(mixed, models, command, flags, table):
    flags = [models / word if str(word).endswith(".npz") else word for word in flags]
    mixed.run(command, "--catalog", "catalog.csv", "--out", "out", *flags)
    assert mixed.column(f"out/{table}", "name") and len(mixed.table(f"out/{table}")) == 2 * N_BAD
    assert mixed.column("out/rejected.csv", "file") == ["notes.txt"] * N_BAD
    assert "none of the 1 spectra can be used" in mixed.attempt(command, "notes.txt", "--out", "none", *flags).err


def test_training_spectra(mixed):
    mixed.run("PREPROCESS")
    assert len(mixed.matrix("prep_data/matrix.dat")) == len(mixed.table("prep_data/rows.csv")) == 2 * N_BAD
    assert mixed.column("prep_data/rejected.csv", "file") == ["notes.txt"] * N_BAD


def test_the_atlas_says_why_it_cannot_take_a_blackbody(real_data, tmp_path):
    outcome = Project(tmp_path).attempt("APPLY", "--model", "ia", real_data / "faults/blackbody.dat")
    assert outcome.status == 2 and "blue and featureless" in outcome.err
