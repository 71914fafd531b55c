"""Outlier scores from the likelihood: what they find, what they excuse, and the causes that they give."""

from dataclasses import replace

import numpy as np
import pytest
import real_spectra
from scipy.stats import spearmanr
from simulated_survey import galaxy, profile

from dracula import Model, Spectrum, SpectrumSet
from dracula.data.simulate import simulate_supernovae, supernova_flux
from dracula.search import verdicts

N_ORDINARY = 200
STRANGE = {
    verdicts.NARROW: galaxy(901, extra=lambda rest: 12 * profile(rest, 4687, 120)),
    verdicts.BROAD: galaxy(902, extra=lambda rest: 40 * profile(rest, 4650, 4000)),
    verdicts.SKY: galaxy(903, redshift=0.1, extra=lambda rest: 15 * profile(rest, 5578.5 / 1.1, 120)),
}


def fit(spectra, reducer="factors"):
    return Model.fit(spectra, reducer, reducer_settings={"n_components": 3}, clusterer_settings={"n_init": 1})


@pytest.fixture(scope="module")
def spectra():
    ordinary = [galaxy(seed, snr=np.geomspace(3, 60, N_ORDINARY)[seed]) for seed in range(N_ORDINARY)]
    return SpectrumSet.read([*ordinary, *STRANGE.values()], preset="galaxy", step=6)


@pytest.fixture(scope="module")
def model(spectra):
    return fit(spectra)


@pytest.fixture(scope="module")
def listed(model, spectra):
    return {line["name"]: line for line in model.outliers(spectra)}


def test_strange_spectra_come_first_whatever_the_noise_of_the_rest(model, spectra, listed):
    assert set(list(listed)[:2]) == {"G901", "G902"}
    assert abs(spearmanr(model.outlier_scores[:N_ORDINARY], spectra.rows["snr"][:N_ORDINARY])[0]) < 0.2


def test_each_has_its_cause_and_place(listed):
    assert [listed[one.meta["name"]]["outlier_kind"] for one in STRANGE.values()] == list(STRANGE)
    assert listed["G901"]["outlier_wavelength"] == pytest.approx(4686, abs=7)
    assert listed["G902"]["outlier_wavelength"] == pytest.approx(4650, abs=70)
    assert not any(np.isfinite(line["better_redshift"]) for line in listed.values())


def test_a_wrong_redshift_is_named_with_the_right_one(real_data):
    ordinary = [real_spectra.galaxy(seed, 0.05 + seed / 1000) for seed in range(1, 100)]
    wrong = real_spectra.galaxy(0, 0.1)
    redshifts = [0.1201, *(0.05001 + seed / 1000 for seed in range(1, 100))]
    spectra = SpectrumSet.read([wrong, *ordinary], redshift=redshifts, preset="galaxy", step=6)
    model = fit(spectra)
    listed = model.outliers(spectra)
    first, *others = listed[np.argsort(listed["catalog_row"])]
    assert (
        first["outlier_kind"] == verdicts.OTHER_REDSHIFT and np.isnan([one["better_redshift"] for one in others]).all()
    )
    (applied,) = model.apply(wrong, redshift=0.1201)
    assert applied["flag"] == "contradicts the given redshift: 0.100 fits better"
    assert [first["better_redshift"], applied["better_redshift"]] == pytest.approx([0.1, 0.1], abs=0.0005)


def test_a_residual_of_the_sky_ranks_apart(listed):
    assert listed["G903"]["artefact_score"] > 98 > listed["G903"]["outlier_score"]
    assert np.isnan(listed["G901"]["artefact_score"])


def test_too_much_of_an_ordinary_thing_is_extreme(model):
    line = model.apply([galaxy(905, h_alpha=55, snr=8)])[0]
    assert line["outlier_score"] > 90 and line["outlier_kind"] == verdicts.EXTREME
    assert min(abs(line["outlier_wavelength"] - centre) for centre in (3727, 4861, 5007, 6563, 6583, 6716)) < 10


def test_few_new_spectra_are_flagged_however_noisy(model):
    for snr in (30, 3, 1.5):
        scores = model.apply([galaxy(seed, snr=snr) for seed in range(1000, 1060)])["outlier_score"]
        assert (scores > 98).mean() <= 0.04 and np.median(scores) < 85


def test_smoothed_spectra_that_are_noisier_than_any_in_training_are_not_flagged():
    model, rng = fit(SpectrumSet.read(simulate_supernovae(30)), "pca"), np.random.default_rng(0)
    wavelength = np.arange(3600.0, 7600.0, 4)
    noisy = rng.normal(supernova_flux(wavelength, 10800, 11000, 0), np.linspace(0.05, 0.3, 60)[:, None])
    assert (model.apply((wavelength, noisy), redshift=0)["outlier_score"] > 98).mean() <= 0.05


def test_the_reducer_and_the_order_of_the_rows_change_no_score(model, spectra):
    reversed_order = fit(spectra[::-1], "empca").outlier_scores[::-1]
    assert spearmanr(reversed_order, model.outlier_scores)[0] > 0.97


def test_an_object_is_not_excused_by_its_own_spectra(spectra):
    def extra(rest):
        return 25 * profile(rest, 4650, 4000)

    def scores(**meta):
        own = SpectrumSet.read([galaxy(seed, extra=extra, **meta) for seed in range(500, 520)], preset="galaxy", step=6)
        return fit(SpectrumSet.joined([spectra[100:N_ORDINARY], own])).outlier_scores

    # As twenty objects they teach the model, and are ordinary.
    one_object, twenty = scores(name="one"), scores()
    assert one_object[100:].min() > np.sort(one_object[:100])[-2] and np.median(twenty[100:]) < 85


@pytest.mark.parametrize(
    ("factor", "note"),
    [
        (3, "0.[34].? times the errors"),
        (1 / 3, "[23].*times the errors"),
        (np.arange(203) % 4 // 3 * 2 + 1, "do not match"),
    ],
)
def test_wrong_errors_change_little_and_are_noted(model, spectra, factor, note):
    with pytest.warns(UserWarning, match=note):
        scores = fit(replace(spectra, errors=spectra.errors * np.reshape(factor, (-1, 1)))).outlier_scores
    assert set(np.argsort(scores)[-2:]) == {200, 201} and spearmanr(scores, model.outlier_scores)[0] > 0.6


def test_errors_that_are_zero_or_absent_are_estimated(spectra):
    with pytest.warns(UserWarning, match="errors of 203 rows are zero or absent"):
        ready = SpectrumSet.from_arrays(spectra.matrix, errors=np.zeros(spectra.matrix.shape))
    for given in (ready, replace(ready, errors=None)):
        assert set(np.argsort(fit(given).outlier_scores)[-3:]) == {200, 201, 202}


def test_a_spectrum_that_shares_no_wavelength_is_listed(spectra):
    matrix = np.array(spectra.matrix[:60])
    matrix[1:, 400:], matrix[0, :400] = np.nan, np.nan
    with pytest.warns(UserWarning, match="1 spectra have no wavelengths in common.*spectrum 0"):
        model = fit(alone := replace(spectra[:60], matrix=matrix))
    listed = model.outliers(alone)
    assert listed["outlier_kind"][np.argmax(listed["outlier_score"])] == verdicts.NO_OVERLAP


def test_a_line_in_a_derivative_is_placed_at_its_centre():
    *ordinary, last = simulate_supernovae(30)
    rest = last.wavelength / (1 + last.meta["redshift"] * (not last.meta.get("rest_frame")))
    odd = Spectrum(last.wavelength, last.flux * (1 + 150 * profile(rest, 6600, 3500)), last.error, last.meta)
    assert fit(SpectrumSet.read(ordinary), "pca").apply([odd])["outlier_wavelength"][0] == pytest.approx(6600, abs=35)


@pytest.mark.parametrize("n_rows", [2, 3, 7])
def test_a_tiny_sample_gets_scores(spectra, n_rows):
    one = {"reducer_settings": {"n_components": 1}, "clusterer_settings": {"n_clusters": 1}}
    scores = Model.fit(spectra[150 : 150 + n_rows], "factors", **one).outlier_scores
    assert ((scores >= 0) & (scores <= 98)).all()
