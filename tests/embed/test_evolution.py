"""Evolution, on simulated objects whose true course is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from dracula import Evolution, InputError
from dracula.data.objects import medians
from dracula.embed.evolution import codes
from dracula.embed.evolution.baseline import Baseline
from dracula.embed.evolution.dating import fit_maximum
from dracula.embed.evolution.series import SpectralSeries
from dracula.nn.layers import new_layers

X = np.linspace(0, 1, 60)


def spectrum(truth, phases):
    """A line that moves and fades with age; the objects differ in its place and depth."""
    place, depth, phases = truth[:, :1], truth[:, 1:], phases[:, None]
    line = np.exp(-0.5 * ((X - 0.4 - 0.04 * place - phases / 200) / 0.07) ** 2)
    return np.cos(3 * X + phases / 15) - (1 + 0.25 * depth) * np.exp(-phases / 80) * line


def observed(count, epochs, seed, noise=0.02):
    rng = np.random.default_rng(seed)
    truth, names = rng.normal(size=(count, 2)), np.arange(count).repeat(epochs)
    phases = rng.uniform(-15, 40, len(names))
    rows = spectrum(truth[names], phases) + rng.normal(0, noise, (len(names), len(X)))
    return rows, {"names": names, "phases": phases, "errors": noise}, truth


@pytest.fixture(scope="module")
def fitted():
    rows, known, _ = observed(80, 5, 0)
    rows[7, 20] = 1e12
    return Evolution(2, n_networks=3, steps=900).fit(rows, **known)


def test_it_predicts_new_objects_and_finds_what_sets_them_apart(fitted):
    rows, known, truth = observed(40, 3, 1)
    features = fitted.transform(rows, **known)
    assert (features[::3] == features[2::3]).all()
    wanted = spectrum(truth, np.zeros(40))
    assert ((fitted.inverse_transform(features[::3], phases=0) - wanted) ** 2).mean() < 0.1 * wanted.var(axis=0).mean()
    assert LinearRegression().fit(features[::3], truth).score(features[::3], truth) > 0.85


def test_features_do_not_depend_on_the_epochs_the_order_or_the_other_objects(fitted):
    rows, known, truth = observed(30, 2, 2)
    early, late = (
        fitted.transform(spectrum(truth, np.full(30, day)), names=range(30), phases=[day] * 30) for day in (-8, 25)
    )
    assert np.median(np.abs(early - late)) < 0.2 * early.std()
    order = np.random.default_rng(0).permutation(40)
    some = fitted.transform(rows[order], names=known["names"][order], phases=known["phases"][order], errors=0.02)
    np.testing.assert_allclose(some, fitted.transform(rows, **known)[order], atol=0.02)


def test_errors_grow_with_noise_gaps_and_fewer_epochs(fitted):
    rows, known, _ = observed(30, 6, 3)
    whole, sigma = fitted.transform(rows, **known, return_std=True)
    lone = {name: values[::6] for name, values in known.items() if name != "errors"}
    holed = np.where(X < 0.42, np.nan, rows)
    for features, errors in (
        fitted.transform(rows[::6], **lone, errors=0.02, return_std=True),
        (one[::6] for one in fitted.transform(holed, **known, return_std=True)),
        (one[::6] for one in fitted.transform(rows, **known | {"errors": 0.5}, return_std=True)),
    ):
        assert np.median(errors / sigma[::6]) > 1.2 and np.median(np.abs(features - whole[::6]) / errors) < 2


def test_the_date_of_maximum(fitted):
    rows, known, _ = observed(8, 3, 4)
    days = known["phases"].reshape(8, 3) + 100
    # A fourth spectrum, far too late for the model, must not pull the others out of it.
    found = [
        fit_maximum(
            fitted.model_, SpectralSeries(np.r_[own, 3 * own[:1] ** 2], None, np.r_[day, 300], np.zeros(4, int))
        )
        for own, day in zip(rows.reshape(8, 3, -1), days, strict=True)
    ]
    assert np.abs(np.array(found)[:, 0] - 100).max() < 1.5


def test_rows_with_no_usable_phase(fitted):
    rows, _, _ = observed(2, 2, 5)
    with pytest.warns(UserWarning, match="3 rows have no phase"):
        features = fitted.transform(rows, names=["SN 2011fe", "2011fe", "b", "b"], phases=[0, 90, np.nan, 90])
    assert (features[0] == features[1]).all() and np.isnan(features[2:]).all()
    with pytest.raises(InputError, match="not 90"):
        fitted.inverse_transform(features[:1], phases=[0, 90])


def test_bad_input_is_refused_before_the_fit():
    rows, known, _ = observed(12, 2, 6)
    for change, message in (
        ({"names": range(24)}, "needs 10 objects with two or more epochs .* has 0"),
        ({"phases": known["phases"] + 100}, "no spectrum has a phase from -15 to 40"),
        ({"phases": [0]}, "one value for each"),
    ):
        with pytest.raises(InputError, match=message):
            clone(Evolution()).fit(rows, **known | change)


def test_the_slopes_of_a_network_are_its_differences():
    rng = np.random.default_rng(0)
    layers, points, times = new_layers(rng, (8, 16, 16, 4)), rng.normal(size=(5, 3)), rng.random(5)
    steps = [
        codes.decode(layers, points + step, times)[0] - codes.decode(layers, points - step, times)[0]
        for step in 0.01 * np.eye(3)
    ]
    np.testing.assert_allclose(codes.decode(layers, points, times)[1], np.transpose(steps, (1, 0, 2)) / 0.02, atol=1e-3)


def test_evidence_is_a_weighted_sum_of_squares_over_the_pixels():
    rows, known, _ = observed(30, 3, 7)
    rng, phases = np.random.default_rng(0), known["phases"]
    baseline, trials = Baseline.fit(rows, None, phases, np.array([-15.0, 40])), rng.normal(size=(2, 90, 48))
    rows[:, 10:25] = np.nan
    found = baseline.evidence(rows, None, phases)
    ours = [np.einsum("ri,rij,rj->r", one, found.curvature, one) - 2 * (one * found.pull).sum(axis=1) for one in trials]
    plain = [
        np.nansum((baseline.rows(one, phases) - rows) ** 2, axis=1) / baseline.scale**2 / 0.15 / 48 for one in trials
    ]
    np.testing.assert_allclose(ours[0] - ours[1], plain[0] - plain[1], atol=1e-3)


@given(st.lists(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=1, max_size=5), min_size=1, max_size=5))
def test_medians_by_object(groups):
    objects = np.repeat(np.arange(len(groups)), [len(one) for one in groups])[::-1]
    plain = [np.nan if np.isnan(one).all() else np.nanmedian(one) for one in groups]
    np.testing.assert_allclose(medians(np.concatenate(groups)[::-1], objects), plain)
