import astropy.units as u
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

import dracula
from dracula.core.errors import InputError
from dracula.data.simulate import supernova_flux
from dracula.data.spectrum import Spectrum
from dracula.data.units import blueshifted, convert_medium
from dracula.prepare.blocks import prepare
from dracula.prepare.rebin import bin_edges, rebin
from dracula.prepare.recipe import PreprocessParameters
from dracula.prepare.transforms import to_flux

WAVELENGTH = np.arange(3500.0, 7800.0, 2.0)
FLUX = supernova_flux(WAVELENGTH, 11000, 11000, 0)


def prepared(wavelength=WAVELENGTH, flux=FLUX, error=None, meta=None, **settings):
    spectrum = Spectrum(wavelength, flux, error, {"rest_frame": True} if meta is None else meta)
    return prepare(spectrum, PreprocessParameters(preset="supernova", **settings).recipe())


@given(st.integers(0, 10**6), st.integers(2, 300), st.integers(1, 300))
def test_rebinning_conserves_flux_on_uneven_grids(seed, n_pixels, n_bins):
    rng = np.random.default_rng(seed)
    wavelength, flux = 4000 + np.cumsum(rng.uniform(0.1, 20, n_pixels)), rng.normal(size=n_pixels)
    old = bin_edges(wavelength)
    edges = np.r_[old[0], np.sort(rng.uniform(old[0], old[-1], n_bins - 1)), old[-1]]
    binned = rebin(wavelength, flux, np.ones(n_pixels), edges, most_lag=n_bins)
    assert binned.flux[0] @ np.diff(edges) == pytest.approx(flux @ np.diff(old), abs=1e-8)
    # The total's variance is conserved too, but only if the covariances between bins are right.
    widths = np.diff(edges)
    variance = sum(
        (1 + (lag > 0)) * band[: n_bins - lag] @ (widths[: n_bins - lag] * widths[lag:])
        for lag, band in enumerate(binned.covariance[0, :n_bins])
    )
    assert variance == pytest.approx((np.diff(old) ** 2).sum())


def test_rebinning_agrees_with_specutils():
    import specutils
    from specutils.manipulation import FluxConservingResampler

    rng = np.random.default_rng(0)
    wavelength, flux = 3900 + np.cumsum(rng.uniform(1, 6, 400)), rng.uniform(1, 2, 400)
    centres = 4000 + np.cumsum(rng.uniform(2, 15, 100))
    theirs = FluxConservingResampler()(
        specutils.Spectrum(flux=flux * u.one, spectral_axis=wavelength * u.AA), centres * u.AA
    )
    np.testing.assert_allclose(rebin(wavelength, flux, flux, bin_edges(centres)).flux[0], theirs.flux.value, rtol=1e-9)


@pytest.mark.parametrize("start", [3900, 3960, 4000])
def test_the_row_is_scipys_filter_of_the_data_that_there_is(start):
    wavelength = np.arange(start, 7101.0, 10)
    flux = np.random.default_rng(0).uniform(1, 2, len(wavelength))
    expected = np.diff(np.log(savgol_filter(flux, 21, 2)[(wavelength >= 4000) & (wavelength <= 7000)]))
    assert len(expected) == 300
    np.testing.assert_allclose(prepared(wavelength, flux).row, expected, atol=1e-12)


@pytest.mark.parametrize("pixel", [2.0, 7.0, 26.0])
@pytest.mark.parametrize("transform", ["log_derivative", "none"])
def test_errors_are_the_scatter_of_the_rows(pixel, transform):
    wavelength, rng = np.arange(3960.0, 7300.0, pixel), np.random.default_rng(0)
    flux, error = supernova_flux(wavelength, 11000, 11000, 0), np.full(len(wavelength), 0.04)
    draws = [prepared(wavelength, rng.normal(flux, error), error, transform=transform) for _ in range(300)]
    ratio = np.std([draw.row for draw in draws], axis=0) / np.mean([draw.error for draw in draws], axis=0)
    assert ratio.mean() == pytest.approx(1, abs=0.03)
    assert np.abs(ratio - 1).max() < 0.2


def test_missing_errors_come_from_the_scatter_and_are_floored():
    error = np.linspace(0.02, 0.1, len(FLUX))
    noisy, *draws = np.random.default_rng(0).normal(FLUX, error, (31, len(FLUX)))
    ratio = np.mean([prepared(flux=draw).error / prepared(flux=draw, error=error).error for draw in draws], axis=0)
    assert [np.median(half) for half in np.split(ratio, 2)] == pytest.approx([1, 1], abs=0.1)
    np.testing.assert_allclose(prepared(flux=noisy, error=1e-6 * error).error, prepared(flux=noisy).error)
    floored, bare = (prepared(error=1e-9 * FLUX, error_floor=floor).error for floor in (0.005, 0))
    assert (floored / bare).max() > 100


def test_redshift_is_removed_once_and_never_assumed():
    np.testing.assert_allclose(prepared(WAVELENGTH * 1.04, meta={"redshift": 0.04}).row, prepared().row, atol=1e-9)
    np.testing.assert_array_equal(prepared(meta={"redshift": 0.04, "rest_frame": True}).row, prepared().row)
    with pytest.raises(InputError, match="no redshift"):
        prepared(meta={})


def without(low, high):
    kept = (low > WAVELENGTH) | (high < WAVELENGTH)
    return WAVELENGTH[kept], FLUX[kept]


def test_holes_are_bridged_refused_or_left_missing():
    narrow = prepared(*without(6700, 6770))
    np.testing.assert_allclose(narrow.row, prepared().row, atol=2e-3)
    assert narrow.bridged == pytest.approx(70, abs=11)
    assert narrow.error[270:278].mean() > 3 * prepared().error[270:278].mean()
    for arguments in (without(5000, 5500), (WAVELENGTH, np.where(np.abs(WAVELENGTH - 5250) < 250, np.nan, FLUX))):
        with pytest.raises(InputError, match="hole too wide"):
            prepared(*arguments)
    with pytest.raises(InputError, match="range not covered"):
        prepared(*without(6500, 9000))
    partial = prepared(*without(6500, 9000), keep_partial=True)
    assert np.isnan(partial.row[252:]).all() and np.isnan(partial.error[252:]).all()
    np.testing.assert_allclose(partial.row[:235], prepared().row[:235], atol=1e-9)
    # No value is left that the filter made from one side alone.
    assert np.nanmax(np.abs(partial.row - prepared().row)) < 5e-4
    with pytest.raises(InputError, match="range not covered"):
        prepared(*without(4800, 9000), keep_partial=True)


def test_negative_flux_is_refused_only_if_it_survives_smoothing():
    spiked = FLUX.copy()
    spiked[900] = -1
    assert np.isfinite(prepared(flux=spiked).row).all()
    with pytest.raises(InputError, match="not positive after smoothing"):
        prepared(flux=FLUX - 0.8)


@pytest.mark.parametrize(("key", "stretch"), [("mask_observed", 1.0), ("mask_rest", 1.05)])
def test_a_masked_window_hides_what_is_in_it(key, stretch):
    observed, settings = WAVELENGTH * 1.05, {key: [(6300, 6500)], "meta": {"redshift": 0.05}}
    spoiled = np.where((observed > 6300 * stretch) & (observed < 6500 * stretch), 50, FLUX)
    np.testing.assert_array_equal(prepared(observed, spoiled, **settings).row, prepared(observed, **settings).row)


@pytest.mark.parametrize("at_rest", [False, True])
def test_dereddening_undoes_milky_way_dust(at_rest):
    import extinction

    reddened = extinction.apply(extinction.fitzpatrick99(WAVELENGTH * 1.03, 3.1 * 0.3), FLUX)
    meta = {"redshift": 0.03, "ebv": 0.3, "rest_frame": at_rest}
    row = prepared(WAVELENGTH * (1 if at_rest else 1.03), reddened, meta=meta, deredden=True).row
    np.testing.assert_allclose(row, prepared().row, atol=1e-9)


def test_air_and_vacuum_meet_on_one_grid():
    assert convert_medium(np.array([6564.614]), "vacuum", "air")[0] == pytest.approx(6562.801, abs=0.003)
    vacuum = convert_medium(WAVELENGTH, "air", "vacuum")
    np.testing.assert_allclose(
        prepared(vacuum, meta={"rest_frame": True, "medium": "vacuum"}).row, prepared().row, atol=1e-7
    )


def test_rows_turn_back_into_flux_with_the_line_in_its_place():
    flux = 1 - 0.5 * np.exp(-0.5 * ((WAVELENGTH - blueshifted(6355.0, 12340)) / 70) ** 2)
    result, centres = prepared(flux=flux), np.arange(4000.0, 7001, 10)
    np.testing.assert_allclose(to_flux(result.row[None], "log_derivative")[0], result.flux)
    near = result.flux.argmin() + np.arange(-1, 2)
    curvature, slope, _ = np.polyfit(centres[near], result.flux[near], 2)
    assert blueshifted(6355.0, 12340 + 30) < -slope / (2 * curvature) < blueshifted(6355.0, 12340 - 30)


def test_the_star_preset_and_the_array_interface():
    wavelength = np.arange(3700.0, 9100.0)
    matrix, errors, centres = dracula.preprocess([Spectrum(wavelength, 1e-16 * wavelength)], preset="star")
    np.testing.assert_allclose(centres, np.geomspace(3800, 9000, 3522))
    np.testing.assert_allclose(matrix[0], centres / np.median(centres), rtol=1e-4)
    assert errors.shape == matrix.shape


def test_a_masked_array_keeps_its_mask():
    hole = np.abs(WAVELENGTH - 5000) < 20
    expected = prepared(flux=np.where(hole, np.nan, FLUX)).row
    for flux in (np.ma.masked_array(np.where(hole, 1.3, FLUX), hole), np.where(hole, -9999, FLUX)):
        np.testing.assert_array_equal(prepared(flux=flux).row, expected)


def test_reconstructions_share_the_scale_of_their_rows():
    rows = np.array([[1.0, 2, 2, 23, 2]])
    np.testing.assert_allclose(to_flux(rows - 1, "median", like=rows), (rows - 1) / 2)
    # The median of this flux lies on the step, where a small change moves it far.
    flux = np.array([[1, 1, 1, 1, 1.2, 9, 9, 9, 9]])
    model = np.where(flux == 1.2, 2, flux)
    rebuilt = to_flux(np.diff(np.log(model)), "log_derivative", like=np.diff(np.log(flux)))
    assert rebuilt.max() == pytest.approx(9 / 1.2, rel=0.06)
