import subprocess
import sys

import numpy as np
import pytest
from support import QUICK_AUTOENCODER, ROOT, Project, read_csv, write_csv

from dracula.plots.drawing import features as feature_plots

LABELS = "cl_data/clustering_KMeans_label.dat"


def test_the_demo_finds_its_simulated_subtypes_and_overwrites_nothing(tmp_path):
    project = Project(tmp_path)
    printed = project.run("DEMO", **QUICK_AUTOENCODER | {"Autoencoder_steps": 300}, QUALITY_RESAMPLES=3, N_JOBS=1)
    assert "simulated" in printed and printed.strip().endswith("demo/report.html")
    quality = project.json("demo/info/quality.json")
    assert quality["known_labels"]["ami"] > 0.85 and quality["one_cloud"]["clustered"]
    assert project.matrix("demo/prep_data/matrix.dat").shape == (480, 300)
    assert "writes over nothing" in project.refuse("DEMO", ".")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        ("", "matrix.dat: the file is empty"),
        ("1 2 3\n4 5\n6 7 8\n", "matrix.dat: line 2 has 2 values"),
        ("1 2 3\n4 x 6\n", "matrix.dat: line 2, column 2"),
        ("1 2 3\n4 5 nan\n7 1 1\n", "row 2, column 3 is not a finite number (NaN or inf). pca cannot"),
        ("1 2\n3 1\n", "pca_n_components is 3"),
        ("1 2 1\n1 2 1\n1 2 1\n", "every row is the same"),
    ],
)
def test_bad_matrices(planted, content, message):
    planted.configure(ROWS_DATA=None).run("REDUCTION")
    (planted / "matrix.dat").unlink() if content is None else (planted / "matrix.dat").write_text(content)
    assert message in planted.refuse("REDUCTION")


@pytest.mark.parametrize(
    ("mask", "keys", "message"),
    [
        (np.ones(7), {}, "mask.dat has 7 rows, but should have 125"),
        (np.zeros(125), {}, "selects no rows"),
        (np.full(125, 2), {}, "only 0 and 1"),
        (np.arange(125) < 2, {}, "KMeans_n_clusters is 3, but there are only 2 rows"),
        (np.ones(125), {"MASK_WHERE": {"phase": (-3, 3)}}, "columns are: name, label"),
        (np.ones(125), {"MASK_WHERE": {"label": ["a", "z"]}}, "no rows with label 'z'"),
        (np.ones(125), {"LABELS_DATA_EXTERNAL": "nowhere"}, "does not exist"),
        (np.ones(125), {"PLOT_HIGHLIGHT": ["nobody"]}, "no row is named 'nobody'"),
    ],
)
def test_bad_input_is_refused_before_any_long_work(planted, mask, keys, message):
    np.savetxt(planted / "mask.dat", mask)
    assert message in planted.refuse("ALL", MASK_DATA="mask.dat", **keys)


def test_no_usable_spectrum_shows_the_reasons(supernovae):
    assert "SIM000_000.dat: no redshift" in supernovae.refuse(
        "PREPROCESS", CATALOG=None, SPECTRA="spectra/*.dat", PREPROCESS_preset="supernova"
    )


@pytest.mark.parametrize(
    ("column", "words"), [("phase", "mostly follow phase"), ("snr", "mostly follow S/N"), ("source", "from one source")]
)
def test_clusters_that_follow_something_dull_are_called_out(planted, column, words):
    rows, rng = read_csv(planted / "rows.csv"), np.random.default_rng(0)
    values = np.repeat([10, 20, 30], [60, 40, 25]) + (0 if column == "source" else rng.random(125))
    for order, warned in ((values, True), (rng.permutation(values), False)):
        write_csv(planted / "rows.csv", [row | {column: value} for row, value in zip(rows, order, strict=True)])
        assert (words in planted.run("REDUCTION CLUSTERING")) == warned


def test_the_users_own_features_centres_and_known_labels(planted, tmp_path):
    planted.run("REDUCTION CLUSTERING")
    project = Project(
        tmp_path / "own",
        REDUCED_DATA_EXTERNAL=planted / "red_data/reduced_data_pca.dat",
        KNOWN_LABELS_DATA=planted / LABELS,
    )
    project.run("ALL", CLUSTERS_DATA_EXTERNAL=str(planted / "cl_data/clustering_KMeans.dat"))
    assert project.json("info/quality.json")["known_labels"]["cross_table"] == np.diag([60, 40, 25]).tolist()
    assert not (project / "red_data").exists() and not (project / "cl_data").exists()


def test_partial_spectra_reach_every_method(supernovae):
    path = sorted((supernovae / "spectra").iterdir())[0]
    np.savetxt(path, np.loadtxt(path)[np.loadtxt(path)[:, 0] < 6500])
    supernovae.configure(PREPROCESS_keep_partial=True).run("PREPROCESS")
    assert np.isnan(supernovae.matrix("prep_data/matrix.dat")).any(axis=1).tolist() == [True] + [False] * 119
    assert "a factor model fills in" in supernovae.run("REDUCTION")
    assert "weighted by their errors" in supernovae.run("ALL", REDUCTION_METHOD="empca", MASK_WHERE={})


@pytest.mark.usefixtures("legible_figures")
def test_each_methods_extra_outputs(planted):
    planted.run("REDUCTION")
    planted.run("CLUSTERING", CLUSTERING_METHOD="AgglomerativeClustering")
    planted.run("CLUSTERING", CLUSTERING_METHOD="GaussianMixture")
    assert {path.name for path in (planted / "plots").iterdir()} == {
        "eigenspectra_pca.png",
        "dendrogram_pca_AgglomerativeClustering.png",
    }
    np.testing.assert_allclose(planted.matrix("cl_data/clustering_GaussianMixture_probability.dat").sum(axis=1), 1)
    assert "DBSCAN_eps is estimated" in planted.run("CLUSTERING", CLUSTERING_METHOD="DBSCAN")
    assert "every row is noise" in planted.run("ALL", CLUSTERING_METHOD="DBSCAN", DBSCAN_eps=1e-6, QUALITY_RESAMPLES=2)
    assert planted.json("info/quality.json")["n_clusters"] == 0


@pytest.mark.usefixtures("legible_figures")
def test_the_original_plot_flags_and_awkward_names(supernovae, monkeypatch):
    rows = [
        row | {"name": f"${row['name']}^{{$", "label": f"_$\\{row['label']}$"}
        for row in read_csv(supernovae / "catalog.csv")
    ]
    write_csv(supernovae / "catalog.csv", rows)
    supernovae.configure(PLOT_HIGHLIGHT=["$SIM003^{$"]).run("PREPROCESS REDUCTION CLUSTERING")
    drawn, draw = [], feature_plots.corner
    monkeypatch.setattr(feature_plots, "corner", lambda *arguments: drawn.append(draw(*arguments)) or drawn[-1])

    def labels(*flags):
        drawn.clear()
        supernovae.run("PLOT", *flags)
        return [(axes.get_xlabel(), axes.get_ylabel()) for axes in drawn[0].axes]

    assert len(labels()) == 2 * 10
    assert (
        "_$\\N$"
        in drawn[0].subfigs[1].legends[0].get_texts()[0].get_text()
        + drawn[0].subfigs[1].legends[0].get_texts()[1].get_text()
    )
    assert labels("-nd", "-nc", "-pp", "1 3") == [("Feature 1", "Feature 3")]
    assert set(labels("-nl", "-nf", "-hs", 0.2, "-vs", 0.2, "-pp", "1 2")) == {("", "")}
    assert "from 1 to 4" in supernovae.refuse("PLOT", "-pp", "0 9")
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert "no display" in supernovae.run("PLOT_SPECS", "-a", "-w")
    assert b"/Count 4" in (supernovae / "plots/plot_pca_KMeans_specs_all.pdf").read_bytes()


@pytest.mark.usefixtures("legible_figures")
def test_reconstruction_is_measured_on_held_out_objects(supernovae):
    from sklearn.decomposition import PCA

    rows = read_csv(supernovae / "catalog.csv")
    supernovae.configure(RECONSTRUCTION_n_components=[2, 5])
    assert "split is by name" in supernovae.run("PREPROCESS RECONSTRUCTION")
    test = np.arange(120) >= 96
    write_csv(
        supernovae / "catalog.csv",
        [row | {"split": "test" if held else "train"} for row, held in zip(rows, test, strict=True)],
    )
    supernovae.run("PREPROCESS RECONSTRUCTION")
    matrix = supernovae.matrix("prep_data/matrix.dat")
    plain = PCA(5, svd_solver="full").fit(matrix[~test])
    expected = ((matrix[test] - plain.inverse_transform(plain.transform(matrix[test]))) ** 2).sum() / (
        (matrix[test] - plain.mean_) ** 2
    ).sum()
    line = supernovae.table("reconstruction/residuals.csv")[1]
    assert float(line["residual"]) == pytest.approx(expected, abs=1e-5) and line["masked_without_transfer"]
    assert "cannot reconstruct" in supernovae.refuse("RECONSTRUCTION", RECONSTRUCTION_methods=["isomap"])
    write_csv(
        supernovae / "catalog.csv", [row | {"split": ["train", "test"][index % 2]} for index, row in enumerate(rows)]
    )
    supernovae.run("PREPROCESS")
    assert "in both train and test" in supernovae.refuse("RECONSTRUCTION")


def test_reconstruction_without_names_says_so(planted):
    assert "split is by row" in planted.run("RECONSTRUCTION", ROWS_DATA=None, RECONSTRUCTION_n_components=[3])


@pytest.mark.usefixtures("legible_figures")
def test_inspect(supernovae):
    printed = supernovae.run("INSPECT", "spectra/SIM000_000.dat", "--plot")
    redshift = read_csv(supernovae / "catalog.csv")[0]["redshift"]
    assert all(fact in printed for fact in ("text", "Angstrom (from the range)", "σ", redshift, "would be kept"))
    assert (supernovae / "inspect.png").exists()
    (supernovae / "failed.fits").write_text("<html>Not found</html>")
    assert "failed.fits: this is an HTML" in supernovae.refuse("INSPECT", "failed.fits")


def test_the_cfa_tables_become_a_catalogue(simulated_folder, tmp_path):
    (tmp_path / "cfa" / "sn1994D").mkdir(parents=True)
    (tmp_path / "cfa/sn1994D/sn1994D-1.flm").write_bytes(next((simulated_folder / "spectra").iterdir()).read_bytes())
    (tmp_path / "cfa/cfasnIa_param.dat").write_text(
        "# simulated\n1994D 0.02 50000.0 0.1 B 1.2\nSNF20080514-002 0.03 99999.9 9.9 N/A 9.99\n"
    )
    (tmp_path / "cfa/cfasnIa_mjdspec.dat").write_text(
        "#Filename MJD\nsn1994D-1.flm 50010.2\nsnf20080514-002-2.flm 54600\n"
    )
    command = [sys.executable, ROOT / "scripts" / "cfa_catalog.py", "cfa"]
    assert [subprocess.run(command, cwd=tmp_path, capture_output=True).returncode for _ in range(2)] == [0, 2]
    assert [(row["name"], row["t_max"]) for row in read_csv(tmp_path / "catalog.csv")] == [
        ("SN1994D", "50000.0"),
        ("SNF20080514-002", ""),
    ]
    project = Project(tmp_path, CATALOG="catalog.csv")
    project.run("PREPROCESS")
    assert project.column("prep_data/rows.csv", "phase") == ["10.0"]
