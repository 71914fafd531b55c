"""The commands on corrupt rows, repeated objects and spectra of other kinds."""

import tarfile

import numpy as np
import pytest
from support import QUICK_AUTOENCODER, Project, blobs, read_csv, write_csv

from dracula.plots import results
from dracula.plots.drawing import spectra as spectrum_plots
from dracula.project import terminal

LABELS = "cl_data/clustering_KMeans_label.dat"


@pytest.fixture
def prepared(supernovae, tmp_path):
    """Sixty simulated rows as a ready matrix."""
    supernovae.run("PREPROCESS")
    keys = {"ORG_DATA": "matrix.dat", "WAVELENGTH_DATA": supernovae / "prep_data/wavelength.dat", "KMeans_n_init": 10}
    return Project(tmp_path / "ready", **keys, **QUICK_AUTOENCODER), supernovae.matrix("prep_data/matrix.dat")[:60]


@pytest.mark.parametrize("method", ["Autoencoder", "pca", "empca"])
def test_extreme_rows_are_listed_first_and_shape_nothing(prepared, method):
    project, clean = prepared
    np.savetxt(project / "matrix.dat", clean)
    project.configure(REDUCTION_METHOD=method).run("REDUCTION CLUSTERING")
    expected = project.matrix(LABELS)
    corrupt, strange = clean[3] + 1e35 * (np.arange(300) == 120), 0.1 * np.sin(np.arange(300) / 9)
    np.savetxt(project / "matrix.dat", np.vstack([corrupt, clean, strange]))
    assert "too extreme to learn from: row 1, row 62" in project.run("REDUCTION CLUSTERING")
    np.testing.assert_array_equal(project.matrix(LABELS), [-1, *expected, -1])
    *extreme, third = project.table(f"red_data/outliers_{method}.csv")[:3]
    first, second = sorted(extreme, key=lambda row: int(row["row"]))  # Both have the highest score there is.
    assert [(row["row"], row["set_aside"]) for row in (first, second)] == [("1", "1"), ("62", "1")]
    assert float(second["outlier_score"]) > max(98, float(third["outlier_score"])) and third["set_aside"] == "0"
    assert (first["outlier_column"], first["outlier_wavelength"], first["outlier_kind"]) == (
        "121",
        "5210.0",
        "narrow feature",
    )
    project.run("APPLY", "matrix.dat", "--plots", 0)
    assert project.column("applied/applied.csv", "flag")[::61] == ["unlike the training spectra"] * 2


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_step_runs_with_an_extreme_row_unless_told_to_fit_it(prepared):
    project, matrix = prepared
    matrix[5, 100] = 1e6
    np.savetxt(project / "matrix.dat", matrix)
    project.configure(REDUCTION_METHOD="pca", SOM_nx=3, SOM_ny=3, SOM_sigma=1, RECONSTRUCTION_n_components=[6])
    assert "Set aside as extreme, and not drawn: 1" in project.run("ALL", QUALITY_RESAMPLES=2)
    assert project.json("info/quality.json")["set_aside_rows"] == 1
    assert np.abs(project.matrix("som_res/som_weights.dat")).max() < 1
    assert float(project.column("reconstruction/residuals.csv", "residual")[0]) < 0.3
    assert "set aside as extreme, and in no cluster: row 6" in (project / "report.html").read_text()
    project.run("REDUCTION CLUSTERING", SET_ASIDE_EXTREMES=False)
    assert project.matrix(LABELS)[5] == 3 and project.matrix("red_data/outlier_score_pca.dat")[5] > 98


def test_minus_9999_in_a_matrix_is_a_missing_value(prepared):
    project, matrix = prepared
    features = []
    for value in (np.nan, -9999):
        matrix[5, 100] = value
        np.savetxt(project / "matrix.dat", matrix)
        project.run("REDUCTION", REDUCTION_METHOD="empca")
        features.append(project.matrix("red_data/reduced_data_empca.dat"))
    np.testing.assert_array_equal(*features)
    assert "row 6, column 101 is -9999, a missing value" in project.refuse("REDUCTION", REDUCTION_METHOD="pca")


@pytest.mark.parametrize("method", ["KMeans", "AgglomerativeClustering", "GaussianMixture"])
@pytest.mark.parametrize(("far", "labels"), [([[30, 30, 30]], [-1]), ([[30, 30, 30], [30, 31, 30]], [2, 2])])
def test_one_far_object_takes_no_cluster_but_two_together_do(tmp_path, method, far, labels):
    features, truth = blobs((60, 40) if len(far) > 1 else (60, 40, 25))
    np.savetxt(tmp_path / "features.dat", np.vstack([features, np.array(far) * (1 if len(far) > 1 else 1.2)]))
    count = {f"{method}_n_components" if method == "GaussianMixture" else f"{method}_n_clusters": 3}
    project = Project(tmp_path, REDUCED_DATA_EXTERNAL="features.dat", CLUSTERING_METHOD=method, **count)
    project.run("CLUSTERING")
    assert project.matrix(f"cl_data/clustering_{method}_label.dat").tolist() == [*truth, *labels]


def test_a_row_that_takes_a_cluster_without_being_far_out_is_set_aside(tmp_path):
    np.savetxt(tmp_path / "features.dat", np.vstack([blobs()[0], [[12, 12, 12]]]))
    project = Project(tmp_path, REDUCED_DATA_EXTERNAL="features.dat")
    assert "too extreme to cluster, and labelled -1: row 126" in project.run("CLUSTERING")
    assert project.column("cl_data/members_KMeans.csv", "set_aside") == ["0"] * 125 + ["1"]
    assert np.bincount(project.matrix(LABELS)[:-1].astype(int)).min() > 1


def test_a_cosmic_ray_in_a_raw_spectrum_is_noted_and_changes_no_cluster(supernovae):
    supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    expected, path = supernovae.matrix(LABELS), supernovae / supernovae.column("cl_data/members_KMeans.csv", "file")[0]
    spectrum = np.loadtxt(path)
    spectrum[400, 1] = 100 * np.median(spectrum[:, 1])
    np.savetxt(path, spectrum)
    assert "1 noted in rows.csv: cosmic-ray spikes masked\n" in supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    np.testing.assert_array_equal(supernovae.matrix(LABELS), expected)
    supernovae.run("APPLY", path, "--plots", 0)
    assert "cosmic-ray" in supernovae.column("applied/applied.csv", "read_notes")[0]


def test_fifty_copies_of_one_objects_spectra_change_nothing(supernovae, monkeypatch):
    figures, draw = [], spectrum_plots.cluster_spectra
    monkeypatch.setattr(
        spectrum_plots, "cluster_spectra", lambda *given, **named: figures.append(draw(*given, **named)) or figures[-1]
    )

    def measured(**keys):
        supernovae.run("PREPROCESS REDUCTION CLUSTERING QUALITY PLOT_SPECS", QUALITY_RESAMPLES=3, **keys)
        quality, means = supernovae.json("info/quality.json"), [line.get_ydata() for line in figures[-1].axes[0].lines]
        per_cluster = [
            [line[key] for key in ("median_phase", "si_velocity", "stability")] for line in quality["clusters"]
        ]
        figures_of_merit = [*quality["indices"].values(), quality["known_labels"]["ami"], *np.ravel(per_cluster)]
        return supernovae.matrix(LABELS), np.concatenate([figures_of_merit, *means[:8]])

    rows = read_csv(supernovae / "catalog.csv")
    labels, numbers = measured(KMeans_n_clusters=5)
    write_csv(supernovae / "catalog.csv", rows + 50 * rows[:4])
    copied_labels, copied_numbers = measured(KMeans_n_clusters=5)
    np.testing.assert_array_equal(copied_labels[: len(labels)], labels)
    assert len(copied_labels) >= len(labels) + 100 and (copied_labels >= 0).all()
    np.testing.assert_allclose(copied_numbers, numbers, rtol=1e-6)
    assert not np.allclose(measured(KMeans_n_clusters=5, COUNT_BY="spectrum")[1][:4], numbers[:4], rtol=0.05)


def test_clumps_of_one_objects_spectra_are_not_groups(tmp_path):
    rng, objects = np.random.default_rng(0), np.repeat(np.arange(40), 25)
    np.savetxt(tmp_path / "features.dat", rng.normal(size=(40, 3))[objects] + 0.01 * rng.normal(size=(1000, 3)))
    write_csv(tmp_path / "rows.csv", [{"name": f"S{number}"} for number in objects])
    project = Project(tmp_path, REDUCED_DATA_EXTERNAL="features.dat", ROWS_DATA="rows.csv", QUALITY_RESAMPLES=1)
    project.run("CLUSTERING QUALITY")
    cloud = project.json("info/quality.json")["one_cloud"]
    assert cloud["n_objects"] == 40 and not cloud["clustered"]


def test_late_clusters_have_no_velocity_and_say_why(supernovae):
    printed = supernovae.run("PREPROCESS REDUCTION CLUSTERING QUALITY", MASK_WHERE={"phase": (18, 40)})
    assert "mostly too late: past +15 d" in printed
    assert all(line["si_velocity"] is None for line in supernovae.json("info/quality.json")["clusters"])


def test_example_reconstructions_are_on_the_scale_of_the_smoothed_flux(supernovae, monkeypatch):
    figures, draw = [], spectrum_plots.reconstructions
    monkeypatch.setattr(
        results, "reconstructions", lambda *given, **named: figures.append(draw(*given, **named)) or figures[-1]
    )
    supernovae.run("PREPROCESS RECONSTRUCTION", PREPROCESS_transform="median", RECONSTRUCTION_n_components=[1])
    curves = [axes.lines[:2] for axes in figures[0].axes]
    assert curves[0][0].get_label() == "Smoothed flux"
    # Rebuilt from one component, on a common scale, they all lie along one line.
    rebuilt = np.array([model.get_ydata() for _, model in curves])
    assert np.linalg.matrix_rank(rebuilt - rebuilt[0], tol=1e-5) == 1


def test_the_time_left_ignores_a_slow_start(monkeypatch):
    clock, shown = [0.0], []
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])
    update = terminal._every(15, lambda fraction, left: shown.append(left))
    for clock[0], fraction in ((16, 0.0006), (20, 0.02), (38, 0.12)):
        update(fraction)
    assert shown == ["", "about 158 s left"]


@pytest.fixture
def galaxies(real_data, tmp_path):
    with tarfile.open(real_data / "galaxies" / "spectra.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    keys = {"CATALOG": real_data / "galaxies/catalog.csv", "SPECTRA_DIR": ".", "PREPROCESS_range": (4050, 6900)}
    return Project(tmp_path, **keys, **QUICK_AUTOENCODER)


@pytest.mark.parametrize("method", ["Autoencoder", "pca", "empca"])
def test_the_strangest_galaxies_lead_the_list(galaxies, method):
    galaxies.run(
        "PREPROCESS REDUCTION",
        PREPROCESS_preset="star",
        PREPROCESS_points=950,
        REDUCTION_METHOD=method,
        REDUCTION_divide_continuum=False,
    )
    matrix, scores = galaxies.matrix("prep_data/matrix.dat"), galaxies.matrix(f"red_data/outlier_score_{method}.dat")
    furthest = np.argsort(-np.linalg.norm(matrix - np.median(matrix, axis=0), axis=1))[:5]
    assert (scores >= scores[furthest].min()).sum() <= 15


def test_emission_line_galaxies_survive_smoothing(galaxies):
    galaxies.run("PREPROCESS", PREPROCESS_preset="supernova")
    refused = [row["file"] for row in galaxies.table("prep_data/rejected.csv") if "not positive" in row["reason"]]
    assert refused == ["6df/g0206104-603635.dat"], "its median flux is negative"
