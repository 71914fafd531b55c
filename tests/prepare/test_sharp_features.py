"""Cosmic-ray spikes and narrow lines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import with_host_lines

import dracula
from dracula.data.simulate import simulate_stars, simulate_supernovae, supernova_flux
from dracula.data.spectrum import Spectrum
from dracula.prepare.blocks import prepare
from dracula.prepare.recipe import PreprocessParameters

WAVELENGTH = np.arange(3700.0, 9100.0, 1.5)
SUPERNOVA = supernova_flux(WAVELENGTH, 11000, 11000, 0)
CENTRES = np.arange(4000.0, 7001, 10)


def prepared(flux, wavelength=WAVELENGTH, **settings):
    return prepare(
        Spectrum(wavelength, flux, None, {"rest_frame": True}),
        PreprocessParameters(**{"preset": "supernova"} | settings).recipe(),
    )


def line(centre, width, wavelength=WAVELENGTH):
    return np.exp(-0.5 * ((wavelength - centre) / (width / 2.355)) ** 2)


def noisy(flux, sigma=0.02):
    return np.random.default_rng(0).normal(flux, sigma)


@pytest.mark.parametrize("preset", ["supernova", "star"])
@pytest.mark.parametrize("heights", [[100], [3], [60, 40], [-50]])
def test_a_spike_is_masked_and_noted(preset, heights):
    flux, pixels = noisy(SUPERNOVA), slice(1000, 1000 + len(heights))
    spiked, masked = flux.copy(), flux.copy()
    spiked[pixels], masked[pixels] = flux[pixels] + heights, np.nan
    result = prepared(spiked, preset=preset)
    np.testing.assert_allclose(result.row, prepared(masked, preset=preset).row, atol=1e-12)
    assert result.notes[0].startswith("cosmic-ray spikes masked (at 5200")
    assert not any("cosmic" in note for note in prepared(spiked, preset=preset, mask_spikes=False).notes)


@given(st.floats(4100, 6900), st.floats(3, 12), st.floats(-1, 2.5))
def test_a_line_two_pixels_wide_is_no_spike(centre, width, log_height):
    assert not prepared(noisy(1 + 10**log_height * line(centre, width)), preset="star").notes


def test_where_pixels_are_coarse_only_the_known_lines_are_spared():
    wavelength = np.arange(3703.0, 9100, 10)
    flux = noisy(1 + 30 * line(6563, 3, wavelength) + 30 * line(5403, 3, wavelength))
    assert prepared(flux, wavelength, preset="star").notes == ["cosmic-ray spikes masked (at 5403 Å)"]


def test_ordinary_spectra_are_left_alone():
    plain = PreprocessParameters(preset="supernova", narrow_lines="smooth", mask_spikes=False).recipe()
    for spectrum in simulate_supernovae(10):
        result = prepare(
            spectrum,
            PreprocessParameters(
                preset="supernova",
            ).recipe(),
        )
        np.testing.assert_array_equal(result.row, prepare(spectrum, plain).row)
    assert not any(prepare(star, PreprocessParameters(preset="star").recipe()).notes for star in simulate_stars(20))


@pytest.mark.parametrize(("equivalent_width", "width"), [(100, 4), (100, 12), (2000, 10)])
def test_host_lines_do_not_distort_the_supernova(equivalent_width, width):
    flux = with_host_lines(WAVELENGTH, noisy(SUPERNOVA), equivalent_width, width)
    result, expected = prepared(flux), prepared(noisy(SUPERNOVA)).flux
    np.testing.assert_allclose(result.flux, expected, rtol=0.05)
    assert "narrow lines bridged" in result.notes[0] and "6560" in result.notes[0]
    assert np.abs(prepared(flux, narrow_lines="smooth", transform="median").flux / expected - 1).max() > 0.5


def test_a_kept_line_keeps_its_flux_and_its_surroundings():
    flux = prepared(1 + 40 * line(5500, 12), narrow_lines="keep", transform="median").flux
    assert (flux - 1).sum() * 10 == pytest.approx(40 * 12 * 1.0645, rel=0.01)
    np.testing.assert_allclose(flux[np.abs(CENTRES - 5500) > 30], 1, atol=0.01)


@given(st.lists(st.tuples(st.floats(3850, 7150), st.floats(3, 250), st.floats(-1, 3.5)), min_size=1, max_size=6))
def test_emission_of_any_width_digs_no_deep_trough_and_costs_no_place(lines):
    flux = 1 + sum(10**log_height * line(centre, width) for centre, width, log_height in lines)
    assert prepared(flux, transform="none").row.min() > 0.75
    assert np.isfinite(prepared(flux).row).all()


def test_a_type_iin_supernova_is_kept(real_data):
    path = real_data / "faults" / "IIn_narrow_lines.dat"
    assert np.isfinite(dracula.preprocess([path], [0.007])[0]).all()
    with pytest.raises(dracula.InputError, match="not positive"):
        dracula.preprocess([path], [0.007], narrow_lines="smooth")
