"""The factor model, against the textbook's Gaussian and on simulated rows whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from simulated_survey import galaxy, quasar
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from dracula import EMPCA, FactorModel, InputError, Model, SpectrumSet
from dracula.core import arrays
from dracula.embed.factors import likelihood

X = np.linspace(0, 1, 120)
MEAN = 2 - X
SHAPES = np.array([size * np.sin(np.pi * waves * X) for waves, size in ((4, 0.2), (9, 0.1), (14, 0.05))])


def sample(n_rows, seed=0, scales=1.0):
    """Rows that each cover two thirds of the columns, their errors, and their true values."""
    rng = np.random.default_rng(seed)
    truth = (MEAN + rng.normal(size=(n_rows, 3)) @ SHAPES) * scales
    errors = np.broadcast_to(rng.uniform(0.01, 0.1, (n_rows, 1)) * scales, truth.shape)
    start = rng.uniform(-0.1, 0.45, (n_rows, 1))
    return np.where((start < X) & (start + 0.67 > X), rng.normal(truth, errors), np.nan), errors, truth


@pytest.fixture(scope="module")
def fitted():
    rows, errors, _ = sample(500)
    return FactorModel().fit(rows, errors=errors)


def test_it_is_a_scikit_learn_estimator():
    check_estimator(FactorModel(1), on_skip=None)


def test_it_finds_its_size_and_the_true_shapes(fitted):
    assert fitted.n_components_ == 3 and fitted.converged_
    angles = subspace_angles(np.vstack([fitted.mean_, fitted.components_]).T, np.vstack([MEAN, SHAPES]).T)
    assert np.degrees(angles).max() < 8


def test_it_predicts_missing_pixels_better_than_empca(fitted):
    (known, known_errors, _), (rows, errors, truth) = sample(500), sample(200, 1)
    scales = np.random.default_rng(0).lognormal(0, 0.3, (500, 1))
    rival = EMPCA(3).fit(known * scales, errors=known_errors * scales)
    theirs = rival.inverse_transform(rival.transform(rows, errors))
    misses = [np.std((one - truth)[np.isnan(rows)]) for one in (fitted.reconstruct(rows, errors), theirs)]
    assert misses[0] < 0.03 and misses[0] < misses[1]


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(-30, 30))
def test_a_row_s_scale_changes_no_feature(fitted, seed, power):
    rows, errors, _ = sample(3, seed)
    scaled = fitted.transform(rows * 10**power, errors * 10**power)
    np.testing.assert_allclose(scaled, fitted.transform(rows, errors), atol=1e-3)


def test_rows_of_any_scale_give_one_model(fitted):
    rows, errors, _ = sample(500, scales=10 ** np.random.default_rng(5).uniform(-17, 3, (500, 1)))
    model = FactorModel(3).fit(rows, errors=errors)
    assert not len(model.set_aside_)
    assert np.degrees(subspace_angles(model.components_.T, fitted.components_.T)).max() < 3


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_the_likelihood_and_the_features_are_those_of_the_full_gaussian(seed):
    rng = np.random.default_rng(seed)
    basis, scatter, sigma = rng.normal(size=(2, 9)), rng.uniform(0.5, 1, 9), rng.uniform(0.5, 1, (1, 9))
    model, seen = likelihood.Likelihood(np.zeros(9), basis, scatter, np.zeros(9), 1.0), np.arange(9) != seed % 9
    row = np.where(seen, rng.normal(size=2) @ basis + 0.2 * rng.normal(size=9), np.nan)[None]
    covariance = (basis.T @ basis + np.diag(scatter + sigma[0] ** 2))[np.ix_(seen, seen)]
    fits = model.fit_once(model.pixels(row, sigma))
    np.testing.assert_allclose(fits.features[0], basis[:, seen] @ np.linalg.solve(covariance, row[0, seen]), atol=1e-4)
    expected = multivariate_normal(cov=covariance).logpdf(row[0, seen]) + 4 * np.log(2 * np.pi)
    assert model.log_likelihood(fits)[0] == pytest.approx(expected, abs=0.02)


def test_the_features_errors_are_honest(fitted):
    (rows, errors, truth), reducer = sample(400, 2), fitted.model_
    misses = reducer.transform(rows, errors) - reducer.transform(truth, errors / 100)
    sigma = np.sqrt(np.einsum("rkk->rk", reducer.feature_covariance(rows, errors)))
    assert 0.58 < (np.abs(misses) < sigma).mean() < 0.8


def test_wild_pixels_and_rows_do_not_shape_it(fitted):
    rows, errors, _ = sample(500)
    rng = np.random.default_rng(3)
    rows += 30 * (rng.random(rows.shape) < 0.002)
    rows[:5] += np.sin(60 * X)
    model = FactorModel(3, set_aside_extremes=False).fit(rows, errors=errors)
    assert np.degrees(subspace_angles(model.components_.T, fitted.components_.T)).max() < 8


def test_it_says_what_it_cannot_do():
    rows, errors, _ = sample(60)
    with pytest.warns(ConvergenceWarning, match="not converged after 2"):
        assert not FactorModel(2, n_iter=2).fit(rows, errors=errors).converged_
    with pytest.raises(InputError, match="needs 8 rows to choose its size, and there are 5"):
        FactorModel().fit(rows[:5])
    with pytest.raises(InputError, match="room for 4"):
        FactorModel(5).fit(rows[:5])
    with pytest.warns(UserWarning, match="errors of 60 rows are zero or absent"):
        FactorModel(2).fit(rows, errors=0.0)


def test_a_memory_map_in_chunks_gives_the_same_features(tmp_path, monkeypatch):
    np.save(tmp_path / "rows.npy", rows := sample(90)[0])
    expected = FactorModel(2).fit_transform(rows)
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 1000)
    found = FactorModel(2).fit_transform(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.fixture(scope="module")
def galaxies():
    return SpectrumSet.read([galaxy(seed, redshift=0.02 + seed / 100) for seed in range(60)], preset="galaxy", step=8)


@pytest.mark.filterwarnings("ignore:.*largely follow")
@pytest.mark.parametrize("reducer", [None, "pca"])
def test_partial_spectra_go_through_any_reducer_and_its_file(galaxies, reducer, tmp_path):
    assert len(galaxies) == 60 and np.isnan(galaxies.matrix).any(axis=1).sum() > 30
    Model.fit(galaxies, reducer, clusterer_settings={"n_init": 3}).save(tmp_path / "model.npz")
    model = Model.load(tmp_path / "model.npz")
    assert model.reduction.method == (reducer or "factors")
    table = model.apply([galaxy(seed, redshift=0.02 + seed / 100) for seed in (3, 55)])
    np.testing.assert_allclose(table["feature_1"], model.features[[3, 55], 0], atol=1e-3)
    np.testing.assert_allclose(table["outlier_score"], model.outlier_scores[[3, 55]], atol=0.5)


def test_features_that_follow_redshift_get_a_warning(recwarn):
    quasars = [quasar(seed, slope=-1.5 + 0.3 * np.sin(seed)) for seed in range(80)]
    spectra = SpectrumSet.read(quasars, points=300)
    Model.fit(spectra, clusterer_settings={"n_init": 1})
    assert spectra.preset == "quasar" and not [one for one in recwarn if "largely follow" in str(one.message)]
    with pytest.warns(UserWarning, match="pca gives features that largely follow redshift"):
        Model.fit(replace(spectra, matrix=np.nan_to_num(spectra.matrix), errors=None), "pca")
