"""Which rows are set aside, and how the rest are scored."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dracula import EMPCA
from dracula.core import arrays
from dracula.embed.base import Context
from dracula.embed.extremes import median_row, screen
from dracula.embed.fitting import fit_safely
from dracula.embed.outlier_scale import BADLY_REBUILT, FAR, OutlierScale
from dracula.embed.pca import PcaModel
from dracula.embed.registry import REDUCERS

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


def scale_of(method, matrix, objects=None, **settings):
    model = REDUCERS[method].fit(matrix, None, REDUCERS[method].parameters(n_components=3, **settings), Context())
    scale, found = OutlierScale.fit(model, matrix, None, model.transform(matrix), objects=objects)
    return lambda rows: scale.judge(model, rows, None, model.transform(rows)), found


@pytest.mark.parametrize(("change", "kind", "column"), [(COLUMNS == 37, BADLY_REBUILT, 37), (SHAPES[2], FAR, 80)])
def test_the_score_rises_with_either_kind_of_strangeness_and_says_where(change, kind, column):
    judge, _ = scale_of("pca", sample(300))
    found = judge(sample(300).mean(axis=0) + np.geomspace(0.2, 1e4, 12)[:, None] * change)
    assert (np.diff(found.strangeness[2:]) > 0).all() and found.score[0] < 90 and (found.score[4:] > 98).all()
    assert found.kind[4] == kind and abs(found.column[4] - column) <= 1


def test_two_in_a_hundred_fresh_rows_are_flagged():
    judge, found = scale_of("pca", sample(1000))
    assert (found.score > 98).mean() == 0.02 and 0.01 < (judge(sample(3000, 1)).score > 98).mean() < 0.04


def test_a_strange_object_is_not_excused_by_its_own_spectra():
    matrix = sample(200)
    matrix[:8] = 8 * SHAPES[0] + sample(1) + 0.05 * np.random.default_rng(1).normal(size=(8, 100))
    by_object, by_row = (scale_of("pca", matrix, objects)[1] for objects in (np.maximum(np.arange(200), 7), None))
    assert by_object.score[:8].min() > 95 and np.median(by_row.score[:8]) < 90


def test_a_kernel_that_folds_far_rows_to_the_middle_does_not_hide_them():
    judge, _ = scale_of("kpca", sample(200), kernel="rbf")
    found = judge(sample(1, 1) + 1000 * (COLUMNS == 37))
    assert (found.score[0], found.column[0]) >= (98, 37) and FAR in found.kind[0]
