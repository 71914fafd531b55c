"""The likelihood at every redshift, against a plain version of it; and the lines and the noise that it takes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from dracula import Spectrum
from dracula.identify.identifier import shipped_identifier
from dracula.identify.line_spectra import N_BINS, WAVELENGTH, LineSpectra
from dracula.identify.scan import AMPLITUDE_SIGMAS, FIRST_SHIFT, FactorMixture


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(FIRST_SHIFT, 40))
def test_the_scan_is_the_gaussian_likelihood_and_its_fit(seed, shift):
    rng = np.random.default_rng(seed)
    families = FactorMixture(rng.normal(0, 0.1, (1, 3, N_BINS + 40 - FIRST_SHIFT)).astype(np.float16), 40)
    basis, seen = (
        families.components[0, :, 40 - shift :][:, :N_BINS].astype(float),
        rng.choice(N_BINS, 60, replace=False),
    )
    weights, centre = np.zeros(N_BINS), AMPLITUDE_SIGMAS * basis[-1]
    weights[seen] = rng.uniform(20, 200, 60)
    lines = centre + 0.5 * basis[0] + rng.normal(0, 0.1, N_BINS)
    scan, noise = families.scan(np.float32([lines]), np.float32([weights])), np.diag(1 / weights[seen])
    covariance = noise + basis[:, seen].T @ basis[:, seen]
    plain = multivariate_normal(centre[seen], covariance).logpdf(lines[seen]) - multivariate_normal(cov=noise).logpdf(
        lines[seen]
    )
    assert scan.evidence[0, 0, shift - FIRST_SHIFT] == pytest.approx(plain, abs=0.01)
    fit = centre + basis.T @ basis[:, seen] @ np.linalg.solve(covariance, (lines - centre)[seen])
    np.testing.assert_allclose(scan.fitted_lines(np.array([[shift - FIRST_SHIFT]]))[0, 0], fit, atol=1e-3)


@pytest.mark.parametrize("stated", [None, 1, 3, 0.2])
def test_the_noise_is_the_true_one_whatever_the_errors_say(stated):
    sky = shipped_identifier().models.sky_variance
    sigma, is_sky = 0.05 * np.sqrt(1 + 1.5 * sky), (sky > 2) & (WAVELENGTH > 7800) & (WAVELENGTH < 9000)
    flux = 1e-16 * (1 + sigma * np.random.default_rng(0).normal(size=N_BINS))
    found = np.sqrt(LineSpectra.of([Spectrum(WAVELENGTH, flux, stated and stated * 1e-16 * sigma)], sky).variance[0])
    assert np.median(found / sigma) == pytest.approx(1, abs=0.12)
    assert np.median((found / sigma)[is_sky]) == pytest.approx(1, abs=0.3)


@settings(max_examples=15)
@given(st.floats(-20, 20), st.floats(-3, 3))
def test_neither_scale_nor_tilt_changes_the_lines(power, tilt):
    flux = 1 + 2 * np.exp(-0.5 * ((WAVELENGTH - 6000) / 10) ** 2)
    spectra = [Spectrum(WAVELENGTH, one) for one in (flux, flux * 10**power * (WAVELENGTH / 6000) ** tilt)]
    np.testing.assert_allclose(*LineSpectra.of(spectra, np.zeros(N_BINS)).lines[:, 400:1100], atol=0.03)
