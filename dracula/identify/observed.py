"""Spectra as the typer sees them: in the observed frame, on a grid in which a redshift is a shift."""

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.noise import scatter_of_rows
from dracula.data.spectrum import Spectrum
from dracula.prepare.rebin import mark_holes, rebin

N_BINS = 1000
EDGES = np.geomspace(3000, 10500, N_BINS + 1)
WAVELENGTH = np.sqrt(EDGES[1:] * EDGES[:-1])
STEP = float(np.log(EDGES[1] / EDGES[0]))
"""Of ln λ: 376 km/s."""
N_CHANNELS = 4

_FEWEST_BINS = 60
_DISOWNING_ERROR = 1000
"""In units of the usual σ, or of a tenth of the flux if that is more."""
_CONTINUUM_BINS, _NOISE_BINS = 121, 41


def shift_of(redshift: float | Array) -> Array:
    """A redshift in bins."""
    return np.asarray(np.log1p(redshift) / STEP)


def redshift_of(shift: float | Array) -> Array:
    return np.asarray(np.expm1(np.asarray(shift) * STEP))


def age_of(phase: Array) -> Array:
    """The networks' measure of age, in which the days around maximum light count for more."""
    return np.asarray(np.arcsinh(phase / 10))


def phase_of(age: Array) -> Array:
    """In days."""
    return np.asarray(10 * np.sinh(age.astype(float)))


def on_grid(spectrum: Spectrum) -> Array:
    """(N_BINS,) The mean flux in each bin over its usual size, with NaN where there is none."""
    flux, error = spectrum.flux, spectrum.error
    if error is not None and len(stated := error[np.isfinite(error) & np.isfinite(flux)]):
        # The networks take no errors, so a pixel that a huge one disowns is left out.
        usual = max(np.quantile(stated, 0.25), np.nanmedian(np.abs(flux)) / 10)
        flux = np.where(error > _DISOWNING_ERROR * usual, np.nan, flux)
    wavelength, flux, _ = mark_holes(spectrum.wavelength, flux, flux)
    flux = np.where(np.isfinite(flux), flux, np.nan)
    binned = rebin(wavelength, flux / (np.fmax.reduce(np.abs(flux)) or 1), np.zeros(len(flux)), EDGES)
    values = np.where(binned.coverage > 0.25, binned.flux, np.nan)
    if (known := np.isfinite(values)).sum() < _FEWEST_BINS:
        span = f"{spectrum.wavelength[0]:.0f}–{spectrum.wavelength[-1]:.0f} Å"
        raise InputError(f"range not covered: the data span {span}, and too little of that is within 3000–10500 Å")
    level = np.median(np.abs(values[known])) or np.abs(values[known]).max() or 1
    return np.asarray(np.clip(values / level, -1e4, 1e4), np.float32)


def _running_sum(values: Array, width: int) -> Array:
    totals = np.cumsum(np.pad(values, ((0, 0), (width // 2 + 1, width // 2))), axis=1, dtype=np.float32)
    return np.asarray(totals[:, width:] - totals[:, :-width])


def split(flux: Array) -> tuple[Array, Array, Array]:
    """Rows (rows, N_BINS) as their lines, the continuum that those are over, and which bins are known."""
    known = np.isfinite(flux)
    values = np.where(known, flux, np.float32(0))
    # The mean of roots, which neither a spike nor a noisy end can carry off.
    level = np.maximum(
        (np.sqrt(np.abs(values)).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)) ** 2,
        1e-20,
    )
    level = level.astype(np.float32)
    counts = np.maximum(_running_sum(known, _CONTINUUM_BINS), 1)
    continuum = np.maximum(_running_sum(np.clip(values / level, -2, 8), _CONTINUUM_BINS) / counts, 0.08) * level
    return np.where(known, values / continuum - 1, 0), continuum, known


def channels(flux: Array) -> Array:
    """(rows, N_BINS, N_CHANNELS): the lines, the continuum's shape, the coverage and the noise."""
    lines, continuum, known = split(flux)
    lines = np.arcsinh(4 * np.clip(lines, -8, 50))
    shape = np.log(continuum) * known
    shape -= shape.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    steps = np.abs(np.diff(lines, axis=1, prepend=lines[:, :1]))
    noise = np.log(0.02 + _running_sum(steps * known, _NOISE_BINS) / np.maximum(_running_sum(known, _NOISE_BINS), 1))
    return np.stack([lines, shape * known, known, (0.5 * noise + 0.8) * known], axis=2, dtype=np.float32)


def signal_to_noise(flux: Array) -> Array:
    """Of each row, in a bin: its median flux over the scatter of bins two apart."""
    noise = np.nan_to_num(scatter_of_rows(flux)[:, 0], nan=np.inf)
    return np.asarray(np.nanmedian(flux, axis=1) / np.maximum(noise, 1e-4))
