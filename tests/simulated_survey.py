"""Simulated galaxies and quasars, whose lines are known."""

import numpy as np

from dracula import Spectrum

OBSERVED = np.geomspace(3800, 9200, 2600)
LIGHT_SPEED = 299792.458
_ABSORPTION = {3934.8: 9, 3969.6: 8, 4305.3: 5, 5176.7: 5, 5270.0: 3, 5894.6: 4}
_WEAK_LINES = np.random.default_rng(0).uniform(3500, 6400, 60)


def profile(rest, centre, velocity_sigma):
    sigma = centre * velocity_sigma / LIGHT_SPEED
    return np.exp(-0.5 * ((rest - centre) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def _observed(flux, redshift, snr, rng, **meta):
    error = np.full(len(flux), np.median(flux) / snr)
    meta |= {"redshift": redshift, "medium": "vacuum"}
    return Spectrum(OBSERVED, flux + error * rng.normal(size=len(flux)), error, meta)


def galaxy(seed, *, redshift=None, snr=30.0, h_alpha=None, is_active=False, extra=None, **meta):
    """With Hα of that equivalent width in Å. `extra` gives more flux, from the rest wavelengths."""
    rng = np.random.default_rng(seed)
    age, strength, own_redshift = rng.uniform(), rng.uniform(3, 30), rng.uniform(0.02, 0.25)
    redshift, h_alpha = own_redshift if redshift is None else redshift, strength if h_alpha is None else h_alpha
    rest = OBSERVED / (1 + redshift)
    widths = _ABSORPTION | dict.fromkeys(_WEAK_LINES, 1.0)
    lines = -(0.4 + age) * sum(width * profile(rest, centre, 300) for centre, width in widths.items())
    n_ii, o_iii = (1.2, 1.5) if is_active else (rng.uniform(0.25, 0.35), rng.uniform(0.1, 0.2))
    emission = {6564.61: 1, 6585.27: n_ii, 6549.86: n_ii / 2.95, 4862.68: 0.3, 5008.24: o_iii, 4960.3: o_iii / 2.98}
    emission |= {6718.29: 0.2, 6732.67: 0.15, 3727.09: 0.3, 3729.88: 0.35}
    lines += h_alpha * sum(share * profile(rest, centre, 100) for centre, share in emission.items())
    flux = (rest / 5500) ** (0.5 * age - 0.25) * (1 + lines + (extra(rest) if extra else 0))
    return _observed(10 ** rng.uniform(-17, -15) * flux, redshift, snr, rng, **{"name": f"G{seed}"} | meta)


def quasar(seed, *, redshift=None, slope=-1.5, snr=20.0, trough=0.0):
    """Its broad lines have a width of 40 Å and an FWHM of 4,710 km/s. A `trough` that deep spans 6,000 km/s."""
    rng = np.random.default_rng(seed)
    redshift = rng.uniform(0.1, 3.5) if redshift is None else redshift
    rest = OBSERVED / (1 + redshift)
    continuum = (rest / 2000) ** slope
    lines = sum(40 * (one / 2000) ** slope * profile(rest, one, 2000) for one in (1215.67, 1549.06, 2798.75, 4862.68))
    outflow = LIGHT_SPEED * (1 - rest / 1549.06)
    flux = (continuum + lines) * np.where((outflow > 9000) & (outflow < 15000), 1 - trough, 1)
    return _observed(flux, redshift, snr, rng, name=f"Q{seed}", label="QSO")
