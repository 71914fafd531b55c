import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics
from support import blobs

from dracula.cluster import stability
from dracula.cluster.indices import INDICES, agreement, score
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.core import arrays, resources
from dracula.core.errors import InputError
from dracula.data.census import Census

FEATURES, TRUTH = blobs()
KMeans = CLUSTERERS["KMeans"]
SETTINGS = {
    "KMeans": {"n_clusters": 3},
    "MeanShift": {},
    "AgglomerativeClustering": {"n_clusters": 3},
    "AffinityPropagation": {"damping": 0.9, "preference": -300},
    "DBSCAN": {},
    "HDBSCAN": {},
    "GaussianMixture": {"n_components": 3},
}


@pytest.mark.parametrize("name", CLUSTERERS)
def test_planted_groups_are_found_numbered_by_size_and_assigned_again(name):
    found = CLUSTERERS[name](**SETTINGS[name]).fit(FEATURES[::-1])
    labels = found.labels[::-1]
    assert (labels[labels >= 0] == TRUTH[labels >= 0]).all() and (labels >= 0).mean() > 0.85
    np.testing.assert_allclose(found.centres, 12 * np.eye(3), atol=1.2)
    np.testing.assert_array_equal(found.rule.assign(FEATURES), labels)
    assert found.rule.assign(12 * np.eye(3)).tolist() == [0, 1, 2]
    assert (found.rule.assign(np.full((1, 3), 99.0))[0] == -1) == name.endswith("DBSCAN")


@pytest.mark.parametrize("name", ["DBSCAN", "GaussianMixture"])
def test_defaults_follow_the_scale_of_the_features(name):
    method = CLUSTERERS[name](**SETTINGS[name])
    np.testing.assert_array_equal(method.fit(FEATURES * 2.0**-20).labels, method.fit(FEATURES).labels)


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_mixture_probabilities_follow_the_numbering(shape):
    cloud = np.random.default_rng(0).normal(size=(200, 3)) * [3, 1, 1]
    found = CLUSTERERS["GaussianMixture"](covariance_type=shape, n_init=1).fit(cloud)
    np.testing.assert_array_equal([found.probabilities.argmax(axis=1), found.rule.assign(cloud)], [found.labels] * 2)


@pytest.mark.parametrize("name", ["KMeans", "MeanShift", "AffinityPropagation", "GaussianMixture"])
def test_a_fit_that_did_not_converge_is_an_error(name):
    with pytest.raises(InputError, match=f"did not converge.*{name}_max_iter"):
        CLUSTERERS[name](max_iter=1).fit(np.random.default_rng(0).normal(size=(200, 3)))


def test_quadratic_memory_is_estimated_first(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 1e9)
    many = np.random.default_rng(0).random((30_000, 2))
    for name, settings in (("AgglomerativeClustering", {}), ("AffinityPropagation", {}), ("DBSCAN", {"eps": 5})):
        with pytest.raises(InputError, match=r"needs about [\d.]+ GB.*KMeans"):
            CLUSTERERS[name](**settings).fit(many)


def test_kmeans_on_many_rows_finishes_on_all_of_them():
    features, truth = blobs((15_000, 9_000, 3_000))
    found = KMeans(n_clusters=3, n_init=3).fit(features)
    np.testing.assert_allclose(found.centres, [features[truth == group].mean(axis=0) for group in range(3)], atol=1e-6)


@pytest.mark.parametrize(("count", "least"), [(2, 0.98), (3, 0.98), (4, 0.90)])
def test_kmeans_gives_the_papers_clusters(real_data, count, least):
    paper = real_data / "paper"
    features = np.loadtxt(paper / "DL_4features_all_epochs.dat")[np.loadtxt(paper / "mask.dat") == 1]
    theirs = np.loadtxt(paper / f"clustering_KMeans_label_4features_{count}groups.dat")
    assert metrics.adjusted_rand_score(theirs, KMeans(n_clusters=count).fit(features).labels) >= least


@given(st.integers(0, 1000), st.integers(2, 5))
def test_indices_match_their_definitions_and_skip_noise(seed, n_clusters):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(40, 3)), rng.permutation(np.arange(40) % (n_clusters + 1) - 1)
    kept = features[labels >= 0], labels[labels >= 0]
    distances, same = squareform(pdist(kept[0])), kept[1][:, None] == kept[1]
    expected = {
        "silhouette_index": metrics.silhouette_score(distances, kept[1], metric="precomputed"),
        "Dunn_index": distances[~same].min() / distances[same].max(),
        "DavisBouldin_index": metrics.davies_bouldin_score(*kept),
        "vrc": metrics.calinski_harabasz_score(*kept),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "CHUNK_VALUES", 100)
        assert {name: score(name, features, labels)[0] for name in INDICES} == pytest.approx(expected)


@pytest.mark.parametrize("name", INDICES)
def test_an_undefined_index_says_so(name):
    assert score(name, FEATURES, np.minimum(TRUTH - 1, 0)) == (None, "undefined: there is one cluster")


def names(*words):
    return np.array(words, np.dtypes.StringDType())


def test_agreement_counts_only_labelled_clustered_rows():
    features = np.arange(6.0)[:, None]
    result = agreement(features, np.array([0, 0, 1, 1, -1, 1]), names("a", "a", "b", "b", "a", ""), Census.of(features))
    assert (result["rows"], result["cross_table"], result["ari"]) == (4, [[2, 0], [0, 2]], 1)


def test_agreement_counts_each_object_once_in_the_cluster_of_most_of_its_spectra():
    features, objects = np.array([[0.0], [1], [9], [2], [10], [11]]), np.array([0, 0, 0, 1, 2, 3])
    labels, known = np.array([0, 0, 1, 0, 1, 1]), names(*"aaaabb")
    result = agreement(features, labels, known, Census.of(features, objects))
    assert (result["objects"], result["cross_table"], result["ami"]) == (4, [[2, 0], [0, 2]], 1)
    assert result["by_spectrum"]["cross_table"] == [[3, 0], [1, 2]]
    assert agreement(features, labels, known, Census.of(features, objects, "spectrum"))["cross_table"] == [
        [3, 0],
        [1, 2],
    ]


@pytest.mark.parametrize("name", INDICES)
def test_indices_by_object_are_those_of_one_spectrum_each_when_the_spectra_are_alike(name):
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(30, 3)), np.arange(30) % 3
    objects = np.repeat(np.arange(30), rng.integers(1, 9, 30))
    spectra = features[objects] + 1e-5 * rng.normal(size=(len(objects), 3))
    weighted = score(name, spectra, labels[objects], census=Census.of(spectra, objects))[0]
    assert weighted == pytest.approx(score(name, features, labels)[0], rel=1e-3)
    assert name == "Dunn_index" or weighted != pytest.approx(score(name, spectra, labels[objects])[0], rel=1e-2)


@pytest.mark.parametrize("name", CLUSTERERS)
def test_a_much_observed_object_moves_no_other(name):
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(120, 2)) * [3, 1] + 8 * (np.arange(120) < 40)[:, None]
    objects = np.arange(120) // 2
    method = CLUSTERERS[name](**{"AffinityPropagation": {"damping": 0.9}}.get(name, {}))
    before = method.fit(cloud, 0, Census.of(cloud, objects))
    rows = np.r_[np.arange(120), np.tile([118, 119], 50)]
    after = method.fit(cloud[rows], 0, Census.of(cloud[rows], objects[rows]))
    np.testing.assert_array_equal(after.labels, before.labels[rows])
    np.testing.assert_allclose(after.centres, before.centres)


def test_kmeans_centres_weigh_objects_alike_unless_spectra_are_counted():
    features, objects = np.array([[0.0], [0.1], [-0.1], [3], [100], [101]]), np.array([0, 0, 0, 1, 2, 3])
    centres = [
        KMeans(n_clusters=2).fit(features, 0, Census.of(features, objects, count_by)).centres.min()
        for count_by in ("object", "spectrum")
    ]
    assert centres == pytest.approx([1.5, 0.75])


def test_too_few_objects_for_a_method_that_takes_one_spectrum_each():
    features, method = np.arange(20.0)[:, None], CLUSTERERS["AgglomerativeClustering"](n_clusters=3)
    with pytest.raises(InputError, match=r"only 2 objects.*COUNT_BY"):
        method.fit(features, 0, Census.of(features, np.arange(20) % 2))
    assert method.fit(features, 0, Census.of(features, np.arange(20) % 2, "spectrum")).labels.max() == 2


def resampled(n_clusters, features=FEATURES):
    method = KMeans(n_clusters=n_clusters, n_init=5)
    return stability.resample(
        method, [features], method.fit(features).labels, Census.of(features), n_resamples=15, seed=0
    )


def test_a_cluster_of_one_is_never_stable():
    found = resampled(4, np.vstack([FEATURES, [[60, 60, 60]]]))
    assert found.jaccard[3] == found.confidence[-1] == 0


def test_planted_clusters_are_stable_only_with_the_right_k():
    right = resampled(3)
    assert right.jaccard.min() == right.confidence.min() == 1
    assert resampled(6).jaccard.min() < stability.STABLE


def test_resampling_takes_or_leaves_whole_objects():
    rng = np.random.default_rng(0)
    objects = np.repeat(np.arange(30), 12)
    features = rng.normal(size=(30, 4))[objects] + 0.01 * rng.normal(size=(360, 4))
    seen = []

    class Watched(KMeans):
        def fit(self, rows, seed=0, census=None):
            seen.append(np.bincount(objects[census.counted]))
            return super().fit(rows, seed, census)

    stability.resample(Watched(n_init=1), [features], objects % 4, Census.of(features, objects), n_resamples=5, seed=0)
    assert len(seen) == 5 and all(set(counts) == {0, 12} for counts in seen)
