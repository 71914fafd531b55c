"""Which rows are set aside as too extreme to learn from."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dracula import EMPCA
from dracula.core import arrays
from dracula.embed.base import Context
from dracula.embed.extremes import median_row, screen
from dracula.embed.fitting import fit_safely
from dracula.embed.pca import PcaModel

COLUMNS = np.arange(100)
SHAPES = np.array([np.exp(-0.5 * ((COLUMNS - centre) / 6) ** 2) for centre in (20, 50, 80)])


def sample(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return np.sin(COLUMNS / 10) + rng.normal(size=(n_rows, 3)) @ SHAPES + 0.05 * rng.normal(size=(n_rows, 100))


def extreme(matrix, errors=None):
    return np.flatnonzero(screen(PcaModel, matrix, errors, 3).extreme).tolist()


@given(st.integers(0, 10**6), st.sampled_from([5, 8, 20, 60, 300]))
def test_nothing_is_set_aside_in_a_clean_sample(seed, n_rows):
    assert not extreme(sample(n_rows, seed))


@given(st.integers(0, 10**6), st.floats(2, 300), st.sampled_from([-1, 1]))
def test_a_corrupt_value_of_any_size_is_set_aside(seed, power, sign):
    matrix = sample(40, seed)
    matrix[seed % 40, seed % 100] = sign * 10**power
    assert extreme(matrix) == [seed % 40]


def test_five_rows_are_enough_to_know_a_corrupt_one():
    assert extreme(sample(5) + 1e4 * np.outer(np.arange(5) == 1, COLUMNS == 7)) == [1]


def test_many_corrupt_rows_do_not_hide_each_other_nor_do_copies_of_one():
    matrix = sample(200)
    matrix[np.arange(20), np.arange(20)] = np.geomspace(50, 1e9, 20)
    assert extreme(np.vstack([matrix, matrix[[0] * 5]])) == [*range(20), *range(200, 205)]


@pytest.mark.parametrize("size", [3, 6])
def test_a_small_group_stays(size):
    matrix = sample(200)
    matrix[:size] += 50 * np.cos(COLUMNS / 3)
    assert not extreme(matrix)


def test_gaps_and_known_noise_are_not_extreme_and_hide_no_corrupt_value():
    matrix, errors = sample(60), np.full((60, 100), 0.05)
    matrix[:10, 50:] = np.nan
    matrix[10], errors[10] = np.random.default_rng(0).normal(matrix[10], 5), 5
    matrix[11, 90] = 200
    assert extreme(matrix, errors) == [11] and extreme(matrix) == [10, 11]


@given(st.integers(0, 1000))
def test_the_median_row_is_numpys(seed):
    rows = np.random.default_rng(seed).normal(size=(9, 6))
    rows[1:][rows[1:] > 0.5] = np.nan
    np.testing.assert_allclose(median_row(rows, None), np.nanmedian(rows, axis=0))


def test_a_memory_map_is_fitted_without_its_extreme_row(tmp_path, monkeypatch):
    matrix = sample(80)
    np.save(tmp_path / "matrix.npy", np.insert(matrix, 30, 1e4, axis=0))
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 700)
    mapped, settings = np.load(tmp_path / "matrix.npy", mmap_mode="r"), PcaModel.parameters(n_components=3)
    fit = fit_safely(PcaModel, mapped, None, settings, Context())
    assert fit.set_aside.tolist() == [30]
    np.testing.assert_allclose(fit.model.components, PcaModel.fit(matrix, None, settings, Context()).components)


def test_an_estimator_sets_rows_aside_and_says_so():
    matrix = sample(60)
    spoiled = np.vstack([matrix, matrix[0] + 500 * (COLUMNS == 7)])
    with pytest.warns(UserWarning, match=r"rows \[60\]"):
        model = EMPCA(3).fit(spoiled)
    np.testing.assert_allclose(model.components_, EMPCA(3).fit(matrix).components_, atol=1e-12)
    assert np.abs(EMPCA(3, set_aside_extremes=False).fit(spoiled).components_[0, 7]) > 0.99
