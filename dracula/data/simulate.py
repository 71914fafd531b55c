"""Simulated supernovae and stars for the demo: simple physics, not for science."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import Spectrum
from dracula.data.units import blueshifted

# Share of objects, velocity at maximum (km/s) and temperature (K).
_SUBTYPES = {
    "N": (0.40, 10800, 11000),
    "HV": (0.25, 14500, 11000),
    "91T": (0.18, 10500, 14500),
    "91bg": (0.17, 9500, 7500),
}
# Rest wavelength (Å), peak optical depth, and the temperature (K) at which it peaks.
_SUPERNOVA_LINES = (
    (3945, 1.6, 9000),
    (4130, 0.45, 9500),
    (4395, 1.1, 6000),
    (4481, 0.55, 11000),
    (4420, 0.5, 16000),
    (4924, 0.45, 8500),
    (5129, 0.7, 15000),
    (5169, 0.55, 8500),
    (5454, 0.35, 11000),
    (5640, 0.38, 11000),
    (5972, 0.5, 7000),
    (6355, 1.2, 9000),
    (7774, 0.6, 7500),
)
_STAR_TEMPERATURES = {
    "A": (7500, 9800),
    "F": (6100, 7300),
    "G": (5300, 6000),
    "K": (4000, 5200),
    "M": (3000, 3850),
}
# As above, with the line's width (Å) last.
_STELLAR_LINES = (
    *((wavelength, 0.9, 9500, 9) for wavelength in (3890, 3971, 4103, 4342, 4863, 6565)),
    *((wavelength, 1.3, 4800, 7) for wavelength in (3935, 3970)),
    *((wavelength, 0.45, 4700, 5) for wavelength in (4228, 4305, 4385, 5176, 5271, 5894, 8500, 8544, 8665)),
    *((wavelength, 0.9, 2700, 70) for wavelength in (4980, 5480, 6230, 6750, 7130, 7720)),
)


def _blackbody(wavelength: Array, temperature: float) -> Array:
    flux = wavelength**-5 / np.expm1(1.4388e8 / (wavelength * temperature))
    return np.asarray(flux / np.median(flux))


def _strength(temperature: float, peak: float) -> float:
    return float(np.exp(-0.5 * (np.log(temperature / peak) / 0.25) ** 2))


def _bump(wavelength: Array, centre: float | Array, width: float) -> Array:
    return np.asarray(np.exp(-0.5 * ((wavelength - centre) / width) ** 2))


def supernova_flux(wavelength: Array, velocity: float, temperature: float, phase: float) -> Array:
    """Rest-frame flux: a blackbody with P-Cygni lines. The photosphere slows and cools with `phase` (days)."""
    velocity *= np.exp(-phase / 110)
    temperature *= np.exp(-max(phase, 0) / 70)
    flux = _blackbody(wavelength, temperature)
    for rest, depth, peak in _SUPERNOVA_LINES:
        tau = depth * _strength(temperature, peak)
        width = rest * velocity / 1.05e6
        flux = flux * np.exp(-tau * _bump(wavelength, blueshifted(rest, velocity), width))
        flux = flux * (1 + tau * max(0.2 + phase / 60, 0) * _bump(wavelength, rest, 1.6 * width))
    return flux


def _observe(wavelength: Array, flux: Array, *, ebv: float, snr: float, rng: Any, meta: dict[str, Any]) -> Spectrum:
    import extinction

    flux = flux * 10 ** (-0.4 * extinction.fitzpatrick99(wavelength, 3.1 * ebv)) * 10 ** rng.uniform(-16, -14)
    error = np.sqrt(flux * np.median(flux)) / snr
    return Spectrum(wavelength, flux + error * rng.normal(size=len(flux)), error, meta)


def simulate_supernovae(n_objects: int, seed: int = 0) -> Iterator[Spectrum]:
    """Four observed-frame spectra of each object, two of them near maximum."""
    rng = np.random.default_rng(seed)
    for number in range(n_objects):
        label = str(rng.choice(list(_SUBTYPES), p=[share for share, _, _ in _SUBTYPES.values()]))
        velocity, temperature = np.array(_SUBTYPES[label][1:]) * rng.lognormal(0, 0.035, 2)
        redshift, ebv = round(rng.uniform(0.004, 0.05), 5), rng.exponential(0.06)
        for phase in np.sort(np.r_[rng.uniform(-3, 3, 2), rng.uniform(-12, 35, 2)]).round(2):
            wavelength = np.arange(rng.uniform(3500, 3850), rng.uniform(7600, 8200), rng.uniform(3, 6))
            flux = supernova_flux(wavelength / (1 + redshift), velocity, temperature, phase)
            meta = {"name": f"SIM{number:03}", "redshift": redshift, "phase": phase, "label": label}
            yield _observe(wavelength, flux, ebv=ebv, snr=rng.uniform(12, 60), rng=rng, meta=meta)


def simulate_stars(n_stars: int, seed: int = 0) -> Iterator[Spectrum]:
    """Stars of classes A to M: a blackbody with Balmer lines, metal lines and molecular bands."""
    rng = np.random.default_rng(seed)
    wavelength = np.geomspace(3750, 9050, 2200)
    for number in range(n_stars):
        label = list(_STAR_TEMPERATURES)[number % len(_STAR_TEMPERATURES)]
        temperature = rng.uniform(*_STAR_TEMPERATURES[label])
        depth = sum(
            tau * _strength(temperature, peak) * rng.lognormal(0, 0.15) * _bump(wavelength, centre, width)
            for centre, tau, peak, width in _STELLAR_LINES
        )
        flux = _blackbody(wavelength, temperature) * np.exp(-depth)
        meta = {"name": f"SIMSTAR{number:03}", "label": label}
        yield _observe(wavelength, flux, ebv=rng.exponential(0.05), snr=rng.uniform(10, 80), rng=rng, meta=meta)
