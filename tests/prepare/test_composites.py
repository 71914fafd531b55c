"""Mean spectra that are joined by fitted scales."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_survey import quasar

import dracula
from dracula.prepare.composites import Stack


def composite_of(flux, errors, shares=None, is_flux=True):
    shares = np.ones(len(flux)) if shares is None else shares
    return Stack(flux, np.broadcast_to(errors, flux.shape), shares, is_flux).composite(np.ones(len(flux), bool))


@pytest.fixture(scope="module")
def quasars():
    return dracula.SpectrumSet.read([quasar(seed, snr=3 + seed % 20) for seed in range(70)], points=400)


def test_quasars_at_many_redshifts_keep_their_slope_and_lines(quasars):
    model = dracula.Model.fit(quasars, clusterer_settings={"n_clusters": 1})
    table = dracula.make_tables(model, quasars).composites
    assert table.colnames == ["wavelength", "cluster_0", "cluster_0_error", "cluster_0_count"]
    wavelength, flux, error, count = (np.asarray(column, float) for column in table.itercols())
    is_free = (np.abs(np.log(wavelength[:, None] / [1216, 1549, 2799, 4863])) > 0.03).all(axis=1) & np.isfinite(flux)
    slope, level = np.polyfit(np.log(wavelength[is_free]), np.log(flux[is_free]), 1)
    assert slope == pytest.approx(-1.5, abs=0.03)
    continuum = np.exp(level) * wavelength**slope
    assert (flux / continuum)[np.abs(wavelength - 1216).argmin()] > 2.5
    assert 0.5 < np.median((np.abs(flux - continuum) / error)[is_free]) / 0.6745 < 1.6
    assert np.array_equal(count, np.isfinite(quasars.flux[model.labels == 0]).sum(axis=0))


@settings(max_examples=25)
@given(st.integers(0, 1000))
def test_the_spectra_s_scales_change_nothing(seed):
    rng = np.random.default_rng(seed)
    flux = np.where(rng.random((12, 40)) < 0.8, rng.normal(3, 0.3, (12, 40)), np.nan)
    scales = 10 ** rng.uniform(-17, 5, (12, 1))
    np.testing.assert_allclose(composite_of(flux * scales, 0.3 * scales).flux, composite_of(flux, 0.3).flux, rtol=1e-6)


def test_a_noisy_spectrum_a_spike_and_a_lone_end_leave_no_mark():
    rng, errors = np.random.default_rng(0), np.array([0.01] * 19 + [2])[:, None]
    flux = rng.normal(1, errors, (20, 100))
    flux[3, 40], flux[1:, 95:], flux[0, 97] = 500, np.nan, 9
    found = composite_of(flux, errors)
    assert np.abs(found.flux[:95] - 1).max() < 0.02
    assert np.isnan(found.flux[95:]).all() and found.count[95:].tolist() == [1] * 5


def test_objects_weigh_alike():
    flux, shares = np.array([[1.0, 1], [1, np.nan], [4, 4]]), np.array([0.5, 0.5, 1])
    found = composite_of(flux, 1e-6, shares, is_flux=False)
    np.testing.assert_allclose([found.flux, found.spread], [[2.5, 3], [1.5, np.sqrt(2)]])


@pytest.mark.filterwarnings("ignore:EMPCA has not converged")
def test_empca_s_mean_quasar_has_its_lines_in_emission():
    quasars = [quasar(seed, slope=-1.5 + np.sin(seed), snr=3 + 40 * (seed % 3)) for seed in range(70)]
    spectra = dracula.SpectrumSet.read(quasars, points=400)
    mean = dracula.EMPCA(4, n_iter=20).fit(spectra.matrix, errors=spectra.errors).mean_
    assert mean.min() > 0 and mean[np.abs(spectra.wavelength - 1216).argmin()] > 2 * np.median(mean)


def test_the_noisy_end_of_one_spectrum_is_no_line_in_a_small_group():
    flux, errors = np.ones((4, 100)), np.full((4, 100), 0.05)
    flux[1:, 80:], flux[0, 97:], errors[0, 97:] = np.nan, 6, 4
    composite = Stack(flux, errors, np.ones(4)).composite(np.ones(4, bool))
    assert np.isnan(composite.flux[97:]).all() and composite.flux[:97] == pytest.approx(1, abs=0.01)
