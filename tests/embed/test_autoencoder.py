import os
import platform
import subprocess
import sys
import warnings
from dataclasses import replace

import jax
import numpy as np
import optax
import pytest
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

from dracula import Autoencoder
from dracula.embed.autoencoder import reducer
from dracula.nn.layers import convolve, dense, new_layers
from dracula.nn.training import Schedule, train

SMALL = {"n_components": 2, "n_networks": 6, "n_decoders": 2, "steps": 300}


def moving_line(n_rows, seed):
    """A line that moves and deepens: two numbers, which PCA needs many components for."""
    rng = np.random.default_rng(seed)
    centre, depth = rng.uniform(20, 60, (n_rows, 1)), rng.uniform(0.7, 1.3, (n_rows, 1))
    return 1 - depth * np.exp(-0.5 * ((np.arange(80) - centre) / 7) ** 2)


TRAIN, TEST = moving_line(500, 0), moving_line(100, 1)


def residual(rebuilt):
    return ((TEST - rebuilt) ** 2).sum() / ((TEST - TRAIN.mean(axis=0)) ** 2).sum()


@pytest.fixture(scope="module")
def model():
    return Autoencoder(**SMALL).fit(TRAIN)


def test_it_beats_pca_on_curved_data(model):
    linear = PCA(2).fit(TRAIN)
    assert (
        residual(model.inverse_transform(model.transform(TEST)))
        < residual(linear.inverse_transform(linear.transform(TEST))) / 5
    )


def test_refinement_rebuilds_rows_better_than_the_encoders_alone(model):
    unrefined = replace(model.model_, refine_steps=0)
    errors = [((TEST - one.inverse_transform(one.transform(TEST))) ** 2).sum(axis=1) for one in (model, unrefined)]
    assert errors[0].sum() < 0.9 * errors[1].sum() and (errors[0] <= errors[1] + 1e-6).all()


def test_a_fit_that_is_worse_than_pca_says_so():
    with pytest.warns(UserWarning, match="rebuilds its rows worse than PCA"):
        Autoencoder(2, n_networks=1, steps=1).fit(TRAIN)
    with warnings.catch_warnings(action="error"):
        Autoencoder(**SMALL).fit(TRAIN)


def test_the_same_seed_gives_the_same_and_another_the_same_order_and_sign(model):
    features = model.transform(TEST)
    np.testing.assert_array_equal(Autoencoder(**SMALL).fit(TRAIN).transform(TEST), features)
    other = Autoencoder(**SMALL, random_state=1).fit(TRAIN).transform(TEST)
    assert not np.array_equal(other, features)
    assert all(np.corrcoef(other[:, i], features[:, i])[0, 1] > 0.9 for i in range(2))
    assert features[:, 0].var() > features[:, 1].var()


def test_a_rows_features_do_not_depend_on_its_neighbours(model):
    np.testing.assert_allclose(model.transform(TEST[7:8]), model.transform(TEST)[7:8], atol=1e-5)


def test_missing_and_noisy_pixels_are_weighted_out():
    rng = np.random.default_rng(2)

    def spoil(rows):
        errors = np.where(rng.random(rows.shape) < 0.15, 5.0, 0.01)
        errors[np.abs(np.arange(80) - rng.integers(80, size=(len(rows), 1))) < 4] = np.nan
        return rng.normal(rows, np.nan_to_num(errors)), errors

    (train_rows, train_errors), (rows, errors) = spoil(TRAIN), spoil(TEST)
    weighted = Autoencoder(**SMALL).fit(train_rows, errors=train_errors)
    features = weighted.transform(rows, errors=errors)
    assert residual(weighted.inverse_transform(features)) < 0.05
    np.testing.assert_array_equal(weighted.transform(np.where(np.isnan(errors), 1e9, rows), errors=errors), features)


def test_units_mean_nothing(model):
    scaled = Autoencoder(**SMALL).fit(TRAIN * 2.0**-53)
    np.testing.assert_allclose(scaled.transform(TEST * 2.0**-53), model.transform(TEST), atol=0.05)


@pytest.mark.filterwarnings("ignore:Autoencoder")
def test_it_is_an_estimator():
    check_estimator(Autoencoder(2, n_networks=2, n_decoders=1, steps=10, refine_steps=1), on_skip=None)


def test_decoder_slopes_are_jaxs_own():
    rng = np.random.default_rng(0)
    decoders, features = [new_layers(rng, (3, 8, 8, 5)) for _ in range(2)], rng.normal(size=(6, 3)).astype(np.float32)
    expected = jax.vmap(jax.jacfwd(lambda row: (dense(decoders[0], row) + dense(decoders[1], row)) / 2))(features)
    np.testing.assert_allclose(
        np.transpose(reducer._decode_with_slopes(decoders, features)[1:], (1, 2, 0)), expected, atol=1e-6
    )


def test_convolution_is_jaxs_own():
    rng = np.random.default_rng(0)
    (layer,), values = new_layers(rng, (8 * 3, 5)), rng.normal(size=(2, 41, 3)).astype(np.float32)
    expected = jax.lax.conv_general_dilated(
        values, layer[0].reshape(8, 3, 5), (4,), "VALID", dimension_numbers=("NWC", "WIO", "NWC")
    )
    np.testing.assert_allclose(convolve(layer, values, 4), jax.nn.leaky_relu(expected, 0.1), atol=1e-5)


def test_training_in_blocks_is_one_step_after_another():
    def loss(weights, target):
        return ((weights - target) ** 2).sum()

    schedule, target = Schedule(25, 0.1, 0.2, block=10), np.float32([1, -2])
    *_, (ours, _) = train(loss, np.zeros(2, np.float32), lambda count: np.tile(target, (count, 1)), schedule)
    optimiser, weights = schedule.optimiser(), np.zeros(2, np.float32)
    state = optimiser.init(weights)
    for _ in range(25):
        updates, state = optimiser.update(jax.grad(loss)(weights, target), state, weights)
        weights = optax.apply_updates(weights, updates)
    np.testing.assert_allclose(ours, weights, rtol=1e-5)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 kernel")
def test_a_rows_last_digits_do_not_depend_on_its_place_where_blas_rounds_by_that():
    code = (
        "import numpy as np; from dracula.nn.layers import dense, in_batches, new_layers;"
        "rng = np.random.default_rng(0); layers = new_layers(rng, (300, 96, 4)); rows = rng.normal(size=(500, 300));"
        "run = lambda rows: in_batches(lambda batch: dense(layers, batch), [rows]); order = rng.permutation(500)[:77];"
        "assert np.array_equal(run(rows)[order], run(rows[order]))"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"OPENBLAS_CORETYPE": "Haswell"}, check=True)
