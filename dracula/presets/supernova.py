"""Type Ia supernovae, prepared as Sasdelli et al. 2016 did."""

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data.rows import numbers
from dracula.data.units import LIGHT_SPEED, blueshifted
from dracula.presets.base import NOISE_LEVEL, Confound, Measurement, Preset

SUPERNOVA_LINES = {
    "Ca II": 3945.0,
    "Mg II": 4481.0,
    "Fe II": 5084.0,
    "S II": 5550.0,
    "Si II 5972": 5972.0,
    "Si II 6355": 6355.0,
    "O I": 7774.0,
}
"""Rest wavelengths in Å; blends are given by their mean."""
TYPICAL_VELOCITY = 11000.0
"""km/s, of the absorption near maximum light."""
LATEST_PHASE = 15.0
"""Days from maximum light. Later, the trough is a blend with iron."""
_LEAST_DEPTH = 0.08
# Of the flux near 6530 Å over the line's own emission peak. Beyond it the spectrum is old, or has hydrogen.
_HIGHEST_RED_PEAK = 1.1


def silicon_velocity(wavelength: Array, flux: Array, snr: Array | None = None) -> Array:
    """The velocity (km/s) of the Si II 6355 flux minimum in each row of smoothed rest-frame flux.

    NaN where no such line absorbs between 5,000 and 21,000 km/s. The lower a row's `snr`, the deeper it must be.
    """
    rest = SUPERNOVA_LINES["Si II 6355"]
    window = (wavelength >= blueshifted(rest, 21000)) & (wavelength <= blueshifted(rest, 5000))
    if window.sum() < 5:
        return np.full(len(flux), np.nan)
    centres, trough = wavelength[window], flux[:, window]
    lowest = np.nan_to_num(trough, nan=-np.inf).argmin(axis=1)
    inner = np.clip(lowest, 1, len(centres) - 2)
    left, low, right = (trough[np.arange(len(flux)), inner + offset] for offset in (-1, 0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        vertex = inner + 0.5 * (left - right) / (left - 2 * low + right)
    minimum = np.interp(vertex, np.arange(len(centres)), centres)

    def highest(start: float | Array, end: float | Array) -> Array:
        inside = (wavelength >= np.reshape(start, (-1, 1))) & (wavelength <= np.reshape(end, (-1, 1)))
        return np.asarray(flux.max(axis=1, where=inside & np.isfinite(flux), initial=0))

    shoulders = np.minimum(highest(minimum - 330, minimum), highest(minimum, minimum + 400))
    # Smoothed noise alone leaves troughs about this deep.
    noise = 0 if snr is None else np.nan_to_num(0.5 / np.maximum(snr, 0.5))
    is_deep = low < (1 - _LEAST_DEPTH - noise) * shoulders
    is_young = highest(6450, 6620) <= _HIGHEST_RED_PEAK * highest(6250, 6400)
    ratio = (minimum / rest) ** 2
    return np.where((inner == lowest) & is_deep & is_young, LIGHT_SPEED * (1 - ratio) / (1 + ratio), np.nan)


def _velocity_while_young(wavelength: Array, flux: Array, rows: Table) -> tuple[Array, Array]:
    is_late = numbers(rows, "phase") > LATEST_PHASE
    reasons = np.array(["most show no Si II 6355 line", f"too late: most are past +{LATEST_PHASE:.0f} d"], text.TEXT)
    velocities = silicon_velocity(wavelength, flux, numbers(rows, "snr"))
    return np.where(is_late, np.nan, velocities), reasons[is_late.astype(int)]


AGE = Confound("phase", "phase", 'Supernovae cluster by age unless MASK_WHERE narrows it, say to {"phase": (-3, 3)}.')

SUPERNOVA = Preset(
    name="supernova",
    subject="type Ia supernovae",
    recipe={
        "range": (4000.0, 7000.0),
        "step": 10.0,
        "spacing": "linear",
        "smooth": 210.0,
        "transform": "log_derivative",
        "continuum_width": 1000.0,
        "deredshift": True,
        "medium": "air",
        "max_gap": 100.0,
        "max_edge": 0.0,
        "narrow_lines": "remove",
    },
    lines={name: float(blueshifted(rest, TYPICAL_VELOCITY)) for name, rest in SUPERNOVA_LINES.items()},
    lines_note=f"Lines are marked where they absorb at {TYPICAL_VELOCITY:,.0f} km/s.",
    measurements=(Measurement("si_velocity", "Si II 6355 (km/s)", -1, _velocity_while_young),),
    confounds=(AGE, NOISE_LEVEL),
    mask={"phase": (-3, 3)},
    mask_reason="Supernovae of all ages cluster by age, so only those near maximum light are clustered.",
)
