import numpy as np
import pytest
from support import blobs

from dracula.cluster.gaps import against_one_cloud
from dracula.cluster.methods.kmeans import KMeans


def cloud_test(features, n_clusters):
    return against_one_cloud(features, KMeans(n_clusters=n_clusters, n_init=5).fit(features).labels, 0)


def two_groups(sizes, gap, seed=0):
    features = np.random.default_rng(seed).normal(size=(sum(sizes), 4))
    features[: sizes[1], 0] += gap
    return features


@pytest.mark.parametrize(("draw", "n_clusters"), [("normal", 2), ("normal", 4), ("uniform", 3), ("exponential", 4)])
def test_one_cloud_is_called_a_continuum(draw, n_clusters):
    result = cloud_test(getattr(np.random.default_rng(1), draw)(size=(400, 3)) * [3, 1, 1], n_clusters)
    assert result.outcome == "continuum" and "continuum" in result.verdict
    assert draw == "exponential" or (result.p_gaussian > 0.05) == (draw == "normal")


def test_a_curved_cloud_is_a_continuum_too():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 4.5, 1000)
    assert cloud_test(rng.normal(np.column_stack((np.cos(angle), np.sin(angle))), 0.08), 5).outcome == "continuum"


@pytest.mark.parametrize("n_clusters", [3, 4, 5])
def test_planted_groups_are_called_separate_even_when_overcut(n_clusters):
    assert len(cloud_test(blobs((150, 100, 60))[0], n_clusters).groups) == 3


@pytest.mark.parametrize("n_clusters", [2, 4])
@pytest.mark.parametrize(("sizes", "gap"), [((20, 20), 50), ((200, 6), 50), ((15, 15), 10), ((300, 15), 10)])
def test_plain_gaps_are_found(sizes, gap, n_clusters):
    result = cloud_test(two_groups(sizes, gap), n_clusters)
    assert result.outcome == "groups" and len(result.groups) == 2


@pytest.mark.parametrize("name", ["two_groups", "rare_group"])
def test_the_reported_samples(real_data, name):
    assert len(cloud_test(np.loadtxt(real_data / "faults" / f"{name}.dat"), 4).groups) == 2


def test_a_gap_is_found_where_the_clusters_miss_it():
    features = two_groups((300, 30), 12)
    result = against_one_cloud(features, (features[:, 1] > 0).astype(int), 0)
    assert result.groups == [[0, 1], [0, 1]] and "A gap runs through cluster 0" in result.verdict


@pytest.mark.parametrize(
    ("sizes", "gap", "reason"),
    [((5, 0), 0, "with 5 objects"), ((16, 0), 0, "with 16 objects"), ((200, 2), 50, "cluster 1 lies apart")],
)
def test_too_few_to_tell_is_a_verdict(sizes, gap, reason):
    result = cloud_test(two_groups(sizes, gap), 2)
    assert result.outcome == "too few to tell" and reason in result.verdict and "continuum" not in result.verdict


def test_noise_rows_may_fill_a_gap():
    features = np.random.default_rng(0).uniform(-1, 1, (600, 2)) * [4, 1]
    labels = np.where(np.abs(features[:, 0]) < 2, -1, features[:, 0] > 0)
    assert against_one_cloud(features, labels, 0).outcome == "continuum"
    assert against_one_cloud(features[labels >= 0], labels[labels >= 0], 0).outcome == "groups"
