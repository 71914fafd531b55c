"""The user's own scikit-learn estimators, and a matrix that is not spectra."""

import warnings

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, KMeans, SpectralClustering
from sklearn.datasets import load_wine, make_moons
from sklearn.decomposition import PCA, FastICA, KernelPCA
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import blobs

import dracula
from dracula import InputError, Model

MATRIX, TRUTH = blobs(n_features=6)
NEW, NEW_TRUTH = blobs(n_features=6, seed=1)


def reloaded(model, folder):
    model.save(folder / "model.npz")
    with np.load(folder / "model.npz", allow_pickle=False) as stored:
        assert all(stored[name].dtype != object for name in stored)
    return Model.load(folder / "model.npz")


def features_of(table, count):
    return np.column_stack([table[f"feature_{number + 1}"] for number in range(count)])


@pytest.mark.parametrize("reducer", [FastICA(2, random_state=0), make_pipeline(StandardScaler(), PCA(2))])
def test_a_linear_estimator_gives_its_own_features_of_new_rows(reducer, tmp_path):
    model = reloaded(Model.fit(MATRIX, reducer, n_clusters=3), tmp_path)
    theirs = reducer.fit(MATRIX)
    assert model.features == pytest.approx(theirs.transform(MATRIX), abs=1e-4)
    assert features_of(model.apply(NEW), 2) == pytest.approx(theirs.transform(NEW), abs=1e-4)


def test_a_regression_stands_in_for_one_that_is_not_linear(tmp_path):
    reducer = KernelPCA(2, kernel="rbf", gamma=0.005)
    model = reloaded(Model.fit(MATRIX, reducer, n_clusters=3), tmp_path)
    assert model.features == pytest.approx(reducer.fit_transform(MATRIX), abs=1e-5)
    assert features_of(model.apply(NEW), 2) == pytest.approx(reducer.transform(NEW), abs=0.03)


@pytest.mark.filterwarnings("ignore")
def test_one_with_no_transform_and_one_with_no_predict_still_place_new_rows(tmp_path):
    model = Model.fit(MATRIX, SpectralEmbedding(2, n_neighbors=50), SpectralClustering(3, gamma=1000))
    placed = reloaded(model, tmp_path).apply(NEW)
    assert adjusted_rand_score(model.labels, TRUTH) > 0.9 < adjusted_rand_score(placed["nearest_cluster"], NEW_TRUTH)


def test_clusters_of_any_shape_are_the_estimators_own():
    (points, _), (new, new_truth) = (make_moons(200, noise=0.04, random_state=seed) for seed in (0, 1))
    model = Model.from_features(points, clusterer=DBSCAN(0.2))
    assert adjusted_rand_score(model.labels, DBSCAN(0.2).fit_predict(points)) == 1
    assert adjusted_rand_score(model.clusters.rule.assign(new), new_truth) == 1


def test_our_own_estimators_are_our_methods():
    by_name, by_estimator = Model.fit(MATRIX, "empca", n_components=2), Model.fit(MATRIX, dracula.EMPCA(2))
    assert np.array_equal(by_name.features, by_estimator.features) and by_estimator.reduction.method == "empca"


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ((DBSCAN(),), "DBSCAN has no transform or fit_transform"),
        ((PCA(50),), r"PCA failed \(ValueError: n_components=50"),
        ((FunctionTransformer(lambda rows: rows * np.nan),), "FunctionTransformer gave NaN or infinity for 125 rows"),
        ((PCA,), r"PCA is a class; give an estimator, as in PCA\(3\)"),
        (("pca", PCA(2)), "PCA has no fit_predict, predict or labels_"),
        (("pca", KMeans(2, init="none")), "KMeans failed"),
        ((3,), "a method is a name, or a scikit-learn estimator"),
    ],
)
def test_a_bad_estimator_is_named(methods, message):
    with pytest.raises(InputError, match=message):
        Model.fit(MATRIX, *methods)


def test_a_config_takes_them_through_every_step_and_a_sweep(planted):
    for key in ("REDUCTION_METHOD", "pca_n_components", "KMeans_n_clusters", "KMeans_n_init"):
        del planted.keys[key]
    planted.configure(QUALITY_RESAMPLES=3, VAR_PAR="Birch_n_clusters", VAR_VALS=[2, 3])
    start = (planted / "config.py").read_text() + "from sklearn import cluster, decomposition\n"
    start += "CLUSTERING_METHOD = cluster.Birch(n_clusters=3)\n"
    (planted / "config.py").write_text(start + "REDUCTION_METHOD = decomposition.FastICA(2)\n")
    printed = planted.run("ALL COMPARISON")
    assert planted.matrix("red_data/reduced_data_FastICA.dat").shape == (125, 2)
    assert planted.json("info/quality.json")["known_labels"]["ami"] == 1 and "stands in for Birch" in printed
    assert planted.matrix("quality_comparison.dat")[:, 0].tolist() == [2, 3]
    planted.run("APPLY", "--matrix", "matrix.dat", "--plots", 0)
    assert planted.column("applied/applied.csv", "nearest_cluster") == planted.column("tables/spectra.csv", "cluster")
    (planted / "config.py").write_text(start + "REDUCTION_METHOD = decomposition.FastICA(3)\n")
    assert "DRAC_REDUCTION" in planted.refuse("CLUSTERING")


def test_columns_with_different_units_are_warned_of_and_can_be_scaled():
    matrix, truth = load_wine(return_X_y=True)
    with pytest.warns(UserWarning, match="largely follow column 13.*REDUCTION_scale"):
        plain = Model.fit(matrix, "pca", n_components=2, n_clusters=3)
    with warnings.catch_warnings(action="error"):
        scaled = Model.fit(matrix, "pca", n_components=2, n_clusters=3, scale=True)
    assert (
        adjusted_mutual_info_score(truth, plain.labels) < 0.5 < 0.85 < adjusted_mutual_info_score(truth, scaled.labels)
    )
    theirs = make_pipeline(StandardScaler(), PCA(2)).fit_transform(matrix)
    assert np.abs(features_of(scaled.apply(matrix), 2)) == pytest.approx(np.abs(theirs), abs=1e-4)


def test_natural_calls_work_or_name_the_right_one():
    model = Model.fit(MATRIX, "pca").recluster(n_clusters=3)
    assert adjusted_rand_score(model.labels, TRUTH) == 1
    with pytest.raises(InputError, match=r"SpectrumSet\.read"):
        Model.fit(["a.dat", "b.dat"], "pca")
