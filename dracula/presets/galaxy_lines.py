"""A galaxy's emission lines, fitted together over its starlight; and the 4000 Å break.

scripts/train_starlight.py learns the shapes of that starlight.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import BALMER, VACUUM_WAVELENGTH, wavelengths_of
from dracula.data.noise import middle
from dracula.data.units import LIGHT_SPEED
from dracula.presets.pixels import NO_CONTINUUM, NOT_COVERED, Estimate, RestPixels, gaussians

SHIPPED = Path(__file__).with_name("starlight.npz")
SMOOTH_OVER = 0.04
"""The width in ln λ of the running mean that takes up dust and the flux calibration."""
_MISMATCH = 0.015
"""What the shapes miss in a galaxy with no noise, as a share of its flux."""
_LINE_REACH = 0.0017
"""In ln λ: 500 km/s on each side of an emission line are left out of the fit."""
_EMISSION = np.sort(
    wavelengths_of(
        *(*BALMER, "Hδ", "Hε", "Hζ", "He I 5876", "He I 6678", "Na I 5890", "Na I 5896", "[N I] 5199"),
        *(
            "[O II] 3726",
            "[O II] 3729",
            "[Ne III] 3869",
            "[Ne III] 3967",
            "[O III] 4363",
            "[O III] 4959",
            "[O III] 5007",
        ),
        *("[O I] 6300", "[O I] 6364", "[N II] 6548", "[N II] 6583", "[S II] 6716", "[S II] 6731"),
    )
)
"""In Å, in vacuum. Sodium is among them, since gas absorbs there too."""


LINES = {
    "h_alpha": ("Hα", ("Hα",)),
    "n_ii": ("[N II] 6583", ("[N II] 6583",)),
    "h_beta": ("Hβ", ("Hβ",)),
    "o_iii": ("[O III] 5007", ("[O III] 5007",)),
    "o_ii": ("[O II] 3727", ("[O II] 3727",)),
    "s_ii": ("[S II] 6716, 6731", ("[S II] 6716", "[S II] 6731")),
}
"""By key: the name, and the lines whose widths are added up."""
RATIOS = {"log_n_ii_h_alpha": ("n_ii", "h_alpha"), "log_o_iii_h_beta": ("o_iii", "h_beta")}
# Each fitted amplitude's Gaussians, with their fluxes. Atomic physics fixes two of the pairs, and
# [O II]'s is too close to part.
_PROFILES = {
    "Hα": {"Hα": 1.0},
    "[N II] 6583": {"[N II] 6583": 1.0, "[N II] 6548": 1 / 2.95},
    "Hβ": {"Hβ": 1.0},
    "[O III] 5007": {"[O III] 5007": 1.0, "[O III] 4959": 1 / 2.98},
    "[O II] 3727": {"[O II] 3726": 0.45, "[O II] 3729": 0.55},
    "[S II] 6716": {"[S II] 6716": 1.0},
    "[S II] 6731": {"[S II] 6731": 1.0},
}
_GAUSSIANS = [name for parts in _PROFILES.values() for name in parts]
_CENTRES = wavelengths_of(*_GAUSSIANS)
_MIXING = np.array([[parts.get(name, 0) for name in _GAUSSIANS] for parts in _PROFILES.values()])
_REGIONS = np.array([3705, 3752, 4800, 4925, 4935, 5040, 6450, 6765])
"""The start and end in Å of each stretch that is fitted."""
_BROAD_CENTRES = wavelengths_of("Hα", "Hα", "Hβ", "Hβ")
_BROAD_WIDTHS = np.array([800.0, 2000.0, 800.0, 2000.0])
_BROAD_EVIDENCE = 50.0
"""The fall in χ² at which an active nucleus's broad Balmer lines join the fit."""
_TRIED_VELOCITIES = np.array([0.0, -120, 120, -240, 240, -360, 360])
# The prior on the lines' common velocity (km/s) and width (σ in km/s, and its spread in ln), which weak lines need.
_VELOCITY_SPREAD = 80.0
_USUAL_WIDTH = 110.0
_WIDTH_SPREAD = 0.35
_WIDEST = 600.0
_STEPS = 4
_PROFILE_MISMATCH = 0.05
"""Lines are not quite Gaussian: this share of the excess over the starlight is added to a pixel's error."""
_STARLIGHT_MISMATCH = 0.01
_LEAST_OF_A_LINE = 0.3
"""The share of a line's flux that must fall on good pixels."""
_LEAST_SIGMAS = 3.0
"""A ratio needs both lines this sure, and a width its continuum."""
_BREAK_BANDS = ((3851.1, 3951.1), (4001.1, 4101.2))
"""Those of Balogh et al. 1999, in vacuum."""


@cache
def _shapes() -> tuple[Array, Array]:
    """The ln λ of a grid, and on it (1 + components, grid) the mean and the components, of flux over its continuum."""
    with np.load(SHIPPED) as stored:
        return np.log(stored["wavelength"]), stored["shapes"].astype(float)


def is_free_of_lines(wavelength: Array) -> Array:
    """True for each pixel (Å, in vacuum) that no narrow emission line reaches."""
    edges = np.log(_EMISSION)[:, None] + [-_LINE_REACH, _LINE_REACH]
    started, ended = (np.searchsorted(side, np.log(wavelength)) for side in edges.T)
    return np.asarray(started == ended)


def smooth_ratio(wavelength: Array, flux: Array, model: Array, weights: Array) -> Array:
    """What `model` must be multiplied by to follow the flux, by least squares in a running window."""
    logarithm = np.log(wavelength)
    first, last = (np.searchsorted(logarithm, logarithm + side * SMOOTH_OVER / 2) for side in (-1, 1))
    totals = np.zeros((2, len(flux) + 1))
    np.cumsum([weights * model * flux, weights * model**2], axis=1, out=totals[:, 1:])
    top, bottom = totals[:, last] - totals[:, first]
    return np.asarray(top / np.maximum(bottom, 1e-12 * totals[1, -1] + 1e-300))


def starlight(pixels: RestPixels) -> tuple[Array, Array]:
    """At each pixel: the starlight with its absorption lines, and its smooth level, which widths are measured by."""
    grid, shapes = _shapes()
    wavelength, flux = pixels.wavelength, pixels.flux
    place = ((np.log(wavelength) - grid[0]) / (grid[1] - grid[0])).clip(0, len(grid) - 1.001)
    before = place.astype(int)
    shapes = shapes[:, before] + (place - before) * (shapes[:, before + 1] - shapes[:, before])
    mean, components = shapes[0], shapes[1:]
    weights = is_free_of_lines(wavelength) / (pixels.sigma**2 + _MISMATCH**2)
    model = mean
    level = smooth_ratio(wavelength, flux, mean, weights)
    for _ in range(2):
        # A broad line or a bad pixel must not lift the level.
        used = weights / np.maximum((flux - level * model) ** 2 * weights / 9, 1)
        weighted = components * (used * level)
        normal = (weighted * level) @ components.T + np.eye(len(components))
        model = mean + np.linalg.solve(normal, weighted @ (flux - level * mean)) @ components
        level = smooth_ratio(wavelength, flux, model, used)
    return level * model, level


@dataclass
class _LineFit:
    """The fluxes of the _PROFILES, and then of any broad lines."""

    fluxes: Array
    covariance: Array
    velocity: float
    width: float
    chi_squared: float


def fit_lines(pixels: RestPixels) -> dict[str, Estimate]:
    """Equivalent widths in Å with emission positive, the logarithms of two flux ratios, and D4000."""
    found: dict[str, Estimate] = dict.fromkeys([*LINES, *RATIOS], NOT_COVERED) | {"d4000": _break_strength(pixels)}
    near = np.searchsorted(_REGIONS, pixels.wavelength) % 2 == 1
    if near.sum() < 5:
        return found
    stars, level = starlight(pixels)
    excess = (pixels.flux - stars)[near]
    # The running median, since an error that followed each pixel's own noise would bias the fit.
    typical = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(excess, 1, "edge"), 3), axis=1)
    sigma = np.sqrt(pixels.sigma[near] ** 2 + (_STARLIGHT_MISMATCH * level[near]) ** 2)
    lines = RestPixels(pixels.wavelength[near], excess, np.hypot(sigma, _PROFILE_MISMATCH * typical))
    fit = _best_fit(lines)
    fluxes = {}
    # Errors that the residuals show to be too small are widened.
    covariance = fit.covariance * max(fit.chi_squared / len(excess), 1)
    for key, (_, names) in LINES.items():
        centres = [VACUUM_WAVELENGTH[name] for name in names]
        if reason := next(filter(None, (_why_unseen(pixels, centre, fit) for centre in centres)), None):
            found[key] = reason
            continue
        own = np.pad([name in names for name in _PROFILES], (0, len(fit.fluxes) - len(_PROFILES)))
        fluxes[key] = flux, error = float(fit.fluxes[own].sum()), float(np.sqrt(own @ covariance @ own))
        around = pixels.within(0.98 * centres[0], 1.02 * centres[0])
        continuum = float(np.interp(centres[0], pixels.wavelength, level))
        unsure = middle(around.sigma) / np.sqrt(len(around.flux))
        found[key] = NO_CONTINUUM
        if continuum > _LEAST_SIGMAS * unsure:
            found[key] = flux / continuum, float(np.hypot(error, flux * unsure / continuum)) / continuum
    return found | {key: _log_ratio(pair, fluxes, found) for key, pair in RATIOS.items()}


def _best_fit(lines: RestPixels) -> _LineFit:
    """One velocity and one width for all the narrow lines, with broad ones beneath only where they are plain."""
    start = max(_USUAL_WIDTH, 0.6 * lines.step)
    centres = _CENTRES * (1 + _TRIED_VELOCITIES[:, None] / LIGHT_SPEED)
    profiles = _MIXING @ gaussians(lines.wavelength, centres, start) / lines.sigma
    evidence = (profiles @ (lines.flux / lines.sigma)).clip(0) ** 2 / ((profiles**2).sum(axis=2) + 1e-12)
    velocity = _TRIED_VELOCITIES[np.argmax(evidence.sum(axis=1) - (_TRIED_VELOCITIES / _VELOCITY_SPREAD) ** 2)]
    narrow = _refined(lines, velocity, start, np.empty((0, len(lines.flux))))
    if narrow.chi_squared - len(lines.flux) / 2 < _BROAD_EVIDENCE:
        return narrow
    both = _refined(
        lines,
        narrow.velocity,
        min(narrow.width, 1.5 * start),
        gaussians(lines.wavelength, _BROAD_CENTRES, _BROAD_WIDTHS),
    )
    gain = (narrow.chi_squared - both.chi_squared) / max(both.chi_squared / len(lines.flux), 1)
    broad_flux = both.fluxes[len(_PROFILES) :]
    return both if gain > _BROAD_EVIDENCE and broad_flux.sum() > 0.5 * both.fluxes[[0, 2]].sum() else narrow


def _refined(lines: RestPixels, velocity: float, width: float, others: Array) -> _LineFit:
    """Gauss-Newton steps in the velocity and the width. The fluxes, and those of `others`, are linear."""
    target, narrowest = lines.flux / lines.sigma, 0.45 * lines.step
    usual = max(_USUAL_WIDTH, 0.6 * lines.step)
    for step in range(_STEPS):
        centres = _CENTRES * (1 + velocity / LIGHT_SPEED)
        each = gaussians(lines.wavelength, centres, width) / lines.sigma
        design = np.vstack([_MIXING @ each, others / lines.sigma])
        ridge = np.full(len(design), 1e-8)  # It gives a line that no pixel sees a flux of 0.
        fluxes = np.linalg.solve(design @ design.T + np.diag(ridge), design @ target)
        residuals = target - fluxes @ design
        # Only emission says where the gas is.
        heights = (fluxes[: len(_PROFILES)].clip(0) @ _MIXING)[:, None] * each
        offsets = (lines.wavelength / centres[:, None] - 1) * (LIGHT_SPEED / width)
        design = np.vstack([design, (heights * offsets).sum(axis=0) / width, (heights * (offsets**2 - 1)).sum(axis=0)])
        prior = np.r_[ridge, _VELOCITY_SPREAD**-2, _WIDTH_SPREAD**-2]
        covariance = np.linalg.inv(design @ design.T + np.diag(prior))
        if step < _STEPS - 1:
            change = covariance[-2:] @ (design @ residuals - prior * np.r_[0 * ridge, velocity, np.log(width / usual)])
            velocity += min(max(change[0], -width), width)
            width = min(max(width * np.exp(min(max(change[1], -0.5), 0.5)), narrowest), max(_WIDEST, usual))
    return _LineFit(fluxes, covariance[:-2, :-2], velocity, width, float(residuals @ residuals))


def _why_unseen(pixels: RestPixels, centre: float, fit: _LineFit) -> str:
    """Why too little of a line falls on good pixels; '' if enough does."""
    centre *= 1 + fit.velocity / LIGHT_SPEED
    if not pixels.wavelength[0] < centre < pixels.wavelength[-1]:
        return NOT_COVERED
    around = pixels.within(0.99 * centre, 1.01 * centre)
    if len(around.flux) < 3:
        return "its pixels are masked"
    seen = gaussians(around.wavelength, np.array(centre), fit.width).sum() * centre * around.step / LIGHT_SPEED
    return "" if seen >= _LEAST_OF_A_LINE else "its pixels are masked"


def _log_ratio(pair: tuple[str, str], fluxes: dict[str, tuple[float, float]], found: dict[str, Estimate]) -> Estimate:
    for key in pair:
        if key not in fluxes:
            return f"{LINES[key][0]}: {found[key]}"
        if fluxes[key][0] < _LEAST_SIGMAS * fluxes[key][1]:
            return f"{LINES[key][0]} is under {_LEAST_SIGMAS:g}σ"
    (top, top_error), (bottom, bottom_error) = (fluxes[key] for key in pair)
    return float(np.log10(top / bottom)), float(np.hypot(top_error / top, bottom_error / bottom) / np.log(10))


def _break_strength(pixels: RestPixels) -> Estimate:
    """The mean flux per unit frequency to the red of the break, over that to the blue."""
    if not all(pixels.covers(*band) for band in _BREAK_BANDS):
        return NOT_COVERED
    squares = pixels.wavelength**2
    per_frequency = RestPixels(pixels.wavelength, pixels.flux * squares, pixels.sigma * squares)
    (blue, blue_error), (red, red_error) = (per_frequency.mean(*band) for band in _BREAK_BANDS)
    if min(blue / blue_error, red / red_error) < _LEAST_SIGMAS:
        return NO_CONTINUUM
    return red / blue, red / blue * float(np.hypot(blue_error / blue, red_error / red))


def bpt_class(log_n_ii_h_alpha: Array, log_o_iii_h_beta: Array) -> Array:
    """By the curves of Kauffmann et al. 2003 and Kewley et al. 2001; '' without both ratios."""
    x, y = log_n_ii_h_alpha, log_o_iii_h_beta
    with np.errstate(divide="ignore", invalid="ignore"):
        under = (x < 0.05) & (y < 0.61 / (x - 0.05) + 1.3), (x < 0.47) & (y < 0.61 / (x - 0.47) + 1.19)
    # At the far left the two curves cross. What lies above Kewley's is an active nucleus there too.
    return np.select([np.isnan(x + y), ~under[1], under[0]], ["", "AGN", "star-forming"], "composite")
