"""PCA, EMPCA, kernel PCA, Isomap and the partial and general features, against plain implementations."""

import numpy as np
import pytest
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA, KernelPCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import Isomap
from sklearn.utils.estimator_checks import check_estimator
from support import blobs

from dracula import EMPCA, Autoencoder, InputError
from dracula.core import arrays, resources
from dracula.embed.base import Context
from dracula.embed.partial_general import partial_projection, pooling_matrix
from dracula.embed.registry import REDUCERS


def fit(method, matrix, **settings):
    return REDUCERS[method].fit(matrix, None, REDUCERS[method].parameters(**settings), Context())


def assert_same_up_to_sign(ours, theirs, atol=1e-7):
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=atol)


def sloped(n_rows, n_columns, seed=0):
    return 5 + np.random.default_rng(seed).normal(size=(n_rows, n_columns)) * 0.8 ** np.arange(n_columns)


@given(st.integers(0, 1000), st.integers(5, 40), st.integers(4, 40))
def test_pca_is_scikit_learns(seed, n_rows, n_columns):
    matrix = sloped(n_rows, n_columns, seed)
    ours, theirs = fit("pca", matrix, n_components=3), PCA(3, svd_solver="full").fit(matrix)
    assert_same_up_to_sign(ours.transform(matrix), theirs.transform(matrix))
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(
        ours.inverse_transform(ours.transform(matrix)), theirs.inverse_transform(theirs.transform(matrix))
    )


@pytest.mark.parametrize("method", ["pca", "empca"])
def test_chunks_of_a_memory_map_give_the_same(method, tmp_path, monkeypatch):
    matrix = sloped(200, 10)
    expected = fit(method, matrix).transform(matrix)
    np.save(tmp_path / "matrix.npy", matrix)
    mapped = np.load(tmp_path / "matrix.npy", mmap_mode="r")
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 70)
    np.testing.assert_allclose(fit(method, mapped).transform(mapped), expected, atol=1e-8)


def test_empca_with_equal_weights_is_pca():
    matrix = sloped(80, 20)
    model, theirs = EMPCA(4), PCA(4).fit(matrix)
    assert_same_up_to_sign(model.fit_transform(matrix, errors=np.full(matrix.shape, 0.3)), theirs.transform(matrix))
    np.testing.assert_allclose(model.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert model.converged_


@pytest.fixture
def gappy():
    rng, x = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 100)
    planted = np.sin(np.outer([1, 2, 3], x))
    errors = np.where(rng.random((150, 1)) < 0.15, 5.0, 0.1) * rng.uniform(0.5, 2, (150, 100))
    matrix = rng.normal((rng.normal(size=(150, 3)) * [1, 0.6, 0.3]) @ planted, errors)
    errors[np.abs(np.arange(100) - rng.integers(100, size=(150, 1))) < 8] = np.inf
    return planted, matrix, errors


def test_empca_recovers_planted_components_better_than_pca(gappy):
    planted, matrix, errors = gappy
    ours, plain = EMPCA(3).fit(matrix, errors=errors), PCA(3).fit(np.where(np.isinf(errors), 0, matrix))
    assert subspace_angles(ours.components_.T, planted.T).max() < min(
        0.1, subspace_angles(plain.components_.T, planted.T).max() / 5
    )
    assert (np.diff(ours.model_.chi_squared) <= 1e-9).all()
    smooth = EMPCA(3, smooth=15).fit(matrix, errors=errors)
    assert subspace_angles(smooth.components_.T, planted.T).max() < subspace_angles(ours.components_.T, planted.T).max()


@pytest.mark.parametrize("junk", [np.nan, 1e30, -np.inf])
def test_empca_ignores_pixels_of_no_weight(gappy, junk):
    _, matrix, errors = gappy
    errors[:, 7] = np.inf
    spoiled = np.where(np.isinf(errors), junk, matrix)
    features = EMPCA(3).fit_transform(spoiled, errors=errors)
    np.testing.assert_array_equal(features, EMPCA(3).fit_transform(matrix, errors=errors))
    assert np.isfinite(features).all()


def test_empca_features_are_each_rows_weighted_least_squares(gappy):
    _, matrix, errors = gappy
    model = EMPCA(3).fit(matrix, errors=errors)
    plain = [
        np.linalg.lstsq(model.components_.T / sigma[:, None], (row - model.mean_) / sigma)[0]
        for row, sigma in zip(matrix, errors, strict=True)
    ]
    np.testing.assert_allclose(model.transform(matrix, errors=errors), plain, atol=1e-7)
    with pytest.warns(ConvergenceWarning):
        EMPCA(3, n_iter=2).fit(matrix, errors=errors)


def test_empca_is_an_estimator():
    check_estimator(EMPCA(), on_skip=None)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
def test_kernel_pca_is_scikit_learns(kernel):
    matrix, new = sloped(60, 8), sloped(10, 8, 1)
    theirs = KernelPCA(3, kernel=kernel).fit(matrix).transform(new)
    assert_same_up_to_sign(fit("kpca", matrix, n_components=3, kernel=kernel).transform(new), theirs, 1e-6)


def test_isomap_is_scikit_learns():
    matrix, new = sloped(120, 4), sloped(10, 4, 1)
    ours, theirs = fit("isomap", matrix, n_neighbors=8), Isomap(n_neighbors=8).fit(matrix)
    assert_same_up_to_sign(ours.transform(matrix), theirs.embedding_)
    assert_same_up_to_sign(ours.transform(new), theirs.transform(new))


def test_landmarks_place_the_other_rows():
    matrix = sloped(1000, 6) * [3, 1, 0.1, 0.1, 0.1, 0.1]
    for method in ("kpca", "isomap"):
        model = fit(method, matrix, n_components=2, landmarks=200)
        assert len(model.landmarks) == (2 if method == "kpca" else 200), "a linear kernel keeps no row"
        assert abs(np.corrcoef(model.transform(matrix)[:, 0], matrix[:, 0])[0, 1]) > 0.98


def test_meaningless_and_oversized_fits_are_refused(monkeypatch):
    with pytest.raises(InputError, match="3 unconnected groups"):
        fit("isomap", blobs()[0])
    with pytest.raises(InputError, match="kpca_kernel"):
        fit("kpca", 100 * sloped(40, 8), kernel="sigmoid")
    monkeypatch.setattr(resources, "available_memory", lambda: 1e9)
    for method in ("kpca", "isomap"):
        with pytest.raises(InputError, match=r"80.0 GB.*pca or Autoencoder"):
            fit(method, np.zeros((50_000, 2)), landmarks=0)


def test_partial_features_are_the_papers_three_steps():
    rows = sloped(80, 30)
    denoiser = PCA(10).fit(rows)
    plain = PCA(4).fit_transform(np.diff(denoiser.inverse_transform(denoiser.transform(rows)), axis=1))
    mean, projection = partial_projection(rows, 10, 4)
    assert_same_up_to_sign((rows - mean) @ projection, plain)
    assert not partial_projection(rows, 2, 12)[1][:, 2:].any()


def test_general_features_are_four_poolings_after_a_fixed_drop():
    pooling, row = pooling_matrix(3522, 7, 0), np.random.default_rng(0).random(3522)
    pooled = row[pooling.any(axis=1)]
    for width in (5, 5, 5, 4):
        pooled = pooled.reshape(-1, width).mean(axis=1)
    np.testing.assert_allclose(row @ pooling, pooled)
    np.testing.assert_array_equal(pooling, pooling_matrix(3522, 7, 0))


@pytest.mark.parametrize("estimator", [EMPCA(3), Autoencoder(2, n_networks=2, n_decoders=1, steps=20)])
@pytest.mark.filterwarnings("ignore:Autoencoder")
def test_masks_and_minus_9999_are_missing_values(estimator):
    matrix = sloped(60, 12)
    gaps = np.random.default_rng(1).random(matrix.shape) < 0.05
    junk, errors = np.where(gaps, 8, matrix), np.ones(matrix.shape)
    expected = estimator.fit_transform(np.where(gaps, np.nan, matrix))
    masked = np.ma.masked_array(junk, gaps)
    for given_as in (masked, list(masked), Masked(junk, gaps), np.where(gaps, -9999, matrix)):
        np.testing.assert_array_equal(estimator.fit_transform(given_as), expected)
    np.testing.assert_array_equal(
        estimator.fit_transform(junk, errors=np.ma.masked_array(errors, gaps)),
        estimator.fit_transform(matrix, errors=np.where(gaps, np.nan, errors)),
    )


def test_errors_may_be_one_for_all_for_each_column_or_for_each_row():
    matrix = sloped(20, 12)
    for errors in (0.1, np.linspace(1, 2, 12), np.linspace(1, 2, 20)[:, None]):
        expected = EMPCA(3).fit_transform(matrix, errors=errors * np.ones(matrix.shape))
        np.testing.assert_array_equal(EMPCA(3).fit_transform(matrix, errors=errors), expected)
    with pytest.raises(InputError, match=r"give shape \(20, 1\)"):
        EMPCA(3).fit(matrix, errors=np.ones(20))
    with pytest.raises(InputError, match="not positive"):
        EMPCA(3).fit(matrix, errors=0)
