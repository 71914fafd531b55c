"""Clusters that do not depend on the seed, and a stability that includes the reducer."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from support import blobs

import dracula
from dracula import InputError, Model, SpectrumSet
from dracula.data.simulate import simulate_supernovae


@pytest.fixture(scope="module")
def spectra():
    return SpectrumSet.read(simulate_supernovae(30))


@pytest.fixture(scope="module")
def model(spectra):
    quick = {"n_networks": 3, "n_decoders": 2, "steps": 100}
    return Model.fit(spectra, reducer_settings=quick, clusterer_settings={"n_init": 20}, set_aside_extremes=False)


def plain_kmeans(model, points):
    return KMeans(4, n_init=50, random_state=0).fit_predict(points, sample_weight=model.clusters.census.weights)


def test_kmeans_cuts_the_rebuilt_spectra_unless_the_features_are_asked_for(model):
    rebuilt = model.reduction.reducer.inverse_transform(model.features)
    assert adjusted_rand_score(model.labels, plain_kmeans(model, rebuilt)) > 0.85
    by_features = model.recluster(clusterer_settings={"space": "features"}, set_aside_extremes=False)
    assert adjusted_rand_score(by_features.labels, plain_kmeans(model, model.features)) > 0.85


def test_a_warp_of_the_features_that_the_decoders_undo_changes_no_cluster(model):
    stretch = np.array([0.01, 1, 30, 1], np.float32)
    reducer, sample = model.reduction.reducer, model.clusters.sample
    decoders = [[[first[0] / stretch[:, None], first[1]], *rest] for first, *rest in reducer.decoders]
    warped = replace(
        model,
        reduction=replace(model.reduction, reducer=replace(reducer, decoders=decoders)),
        grouping=replace(model.clusters, sample=replace(sample, features=sample.features * stretch)),
    )

    def agreement(**settings):
        first, second = (
            one.recluster(clusterer_settings=settings, set_aside_extremes=False) for one in (model, warped)
        )
        return adjusted_rand_score(first.labels, second.labels)

    assert agreement() > 0.97 and agreement(space="features") < 0.8


def test_a_stored_model_gives_its_own_rows_their_clusters(model, tmp_path):
    model.save(tmp_path / "model.npz")
    assert np.array_equal(Model.load(tmp_path / "model.npz").clusters.rule.assign(model.features), model.labels)


def test_only_the_autoencoder_has_rebuilt_spectra_to_cluster(spectra):
    with pytest.raises(InputError, match="needs the features of Autoencoder"):
        Model.fit(spectra, "pca", clusterer_settings={"space": "spectra"})


def stability(model, spectra=None):
    return dracula.measure_quality(model, spectra, resamples=16).figures


def test_a_cut_along_an_arbitrary_component_is_not_called_stable():
    noise = SpectrumSet.from_arrays(np.random.default_rng(0).normal(size=(150, 40)))
    model = Model.fit(noise, "pca", n_components=1, n_clusters=2)
    held_fixed, refitted = stability(model), stability(model, noise)
    assert held_fixed["stability"]["mean"] > 0.85 and "features are held fixed" in held_fixed["notes"]["stability"]
    assert refitted["stability"]["mean"] < 0.7 and refitted["stability"]["reducer_refits"] == 8


@pytest.mark.parametrize("reducer", ["pca", "empca", "factors"])
def test_real_groups_stay_stable_when_the_reducer_is_refitted(reducer):
    groups = SpectrumSet.from_arrays(blobs(n_features=8)[0])
    found = stability(Model.fit(groups, reducer, n_components=2, n_clusters=3), groups)["stability"]
    assert found["least"] > 0.98 and found["reducer_refits"] == 2
