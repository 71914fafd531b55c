"""Quasars from z = 0 to 5, in their rest frames: their lines, their continuum, and the preset."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, runs
from dracula.data.lines import VACUUM_WAVELENGTH, line_marks, wavelengths_of
from dracula.data.units import LIGHT_SPEED
from dracula.presets.base import NOISE_LEVEL, REDSHIFT, Measurement, Preset
from dracula.presets.pixels import NO_CONTINUUM, NOT_COVERED, Estimate, RestPixels, Window, each_alone, gaussians

_CONTINUUM_BANDS = (
    *((1280, 1292), (1345, 1365), (1445, 1465), (1690, 1720), (2150, 2250), (3020, 3045)),
    *((3990, 4050), (4190, 4240), (5080, 5130), (5600, 5750), (6100, 6200)),
)
"""In Å. Emission is weakest in these."""
_BAND_MISMATCH = 0.04
"""How far such a band may lie from the power law in a spectrum with no noise, as a share of its flux."""
_SHORTEST_BASELINE = 1.25
"""A slope needs bands whose wavelengths differ by this factor."""
_LEAST_SIGMAS = 3.0
_BROAD_WIDTHS = np.array([600.0, 1100.0, 2100.0, 4000.0])
"""A broad line is a sum of Gaussians with these σ (km/s), about one centre."""
_NARROW_WIDTHS = np.array([170.0, 400.0])
_TRIED_VELOCITIES = np.array([-2400.0, -1600, -1000, -500, 0, 500, 1000])
_VELOCITIES = np.arange(0, 15_000, 100.0)
_DRAWS = 12
"""Of simulated noise, whose scatter gives an error."""
_LEAST_SIGMAS_FOR_FWHM = 5.0
# The balnicity index of Weymann et al. 1991: absorption of over a tenth, for more than 2,000 km/s on end.
_C_IV = VACUUM_WAVELENGTH["C IV"]
_H_BETA, _O_III_STRONG, _O_III_WEAK = wavelengths_of("Hβ", "[O III] 5007", "[O III] 4959").tolist()
_OUTFLOW = (3000.0, 25_000.0)
_TROUGH_BIN = 250.0
_TROUGH_LEVEL = 0.9
_NARROWEST_TROUGH = 2000.0
_NOISIEST_TROUGH_BIN = 0.35


@dataclass(frozen=True)
class BroadLine:
    """Where a line and the continuum on each side of it lie, in Å."""

    name: str
    centre: float
    fitted: Window
    blue: Window
    red: Window
    narrow: tuple[dict[float, float], ...] = ()
    """Narrow lines that lie on it: for each free amplitude, its wavelengths and their fluxes."""


LINES = {
    "c_iv": BroadLine("C IV", _C_IV, (1490, 1600), (1445, 1465), (1690, 1720)),
    "mg_ii": BroadLine("Mg II", VACUUM_WAVELENGTH["Mg II 2798"], (2735, 2865), (2650, 2700), (3000, 3050)),
    "h_beta": BroadLine(
        "Hβ",
        _H_BETA,
        (4760, 5040),
        (4700, 4760),
        (5080, 5130),
        ({_H_BETA: 1}, {_O_III_STRONG: 1, _O_III_WEAK: 1 / 2.98}),
    ),
}


def fit_lines(pixels: RestPixels) -> dict[str, Estimate]:
    """The slope, each broad line's equivalent width (Å) and FWHM (km/s), and the balnicity index (km/s)."""
    found = {"slope": _slope(pixels), "balnicity": _balnicity(pixels)}
    for key, line in LINES.items():
        found[key], found[f"{key}_fwhm"] = _broad_line(pixels, line)
    return found


@dataclass
class _PowerLaw:
    """ln flux as a straight line in ln λ."""

    coefficients: Array
    """The intercept at 1 Å, and the slope."""
    covariance: Array

    @classmethod
    def through(cls, pixels: RestPixels, bands: list[Window]) -> "_PowerLaw | str":
        """Of the bands (Å) that are covered and bright enough; or the reason why there is none."""
        covered = [band for band in bands if pixels.covers(*band)]
        if len(covered) < 2:
            return NOT_COVERED
        flux, error = np.transpose([pixels.mean(*band) for band in covered])
        if (is_bright := flux > _LEAST_SIGMAS * error).sum() < 2:
            return NO_CONTINUUM
        design = np.vander(np.log(np.mean(covered, axis=1)), 2, increasing=True)[is_bright]
        weighted = design.T / ((error / flux)[is_bright] ** 2 + _BAND_MISMATCH**2)
        covariance = np.linalg.inv(weighted @ design)
        return cls(covariance @ weighted @ np.log(flux[is_bright]), covariance)

    def drawn(self, wavelength: Array) -> Array:
        """(1 + _DRAWS, pixels) The best continuum, and then others that the errors allow."""
        draws = np.vstack([np.zeros(2), np.random.default_rng(0).standard_normal((_DRAWS, 2))])
        coefficients = self.coefficients + draws @ np.linalg.cholesky(self.covariance).T
        return np.asarray(np.exp(coefficients[:, :1] + coefficients[:, 1:] * np.log(wavelength)))


def _with_noise(flux: Array, sigma: Array) -> Array:
    """(1 + _DRAWS, pixels) The flux, and then copies with simulated noise."""
    return np.asarray(np.vstack([flux, flux + sigma * np.random.default_rng(1).standard_normal((_DRAWS, len(flux)))]))


def _with_error(values: Array) -> tuple[float, float]:
    return float(values[0]), float(np.sqrt(np.mean((values[1:] - values[0]) ** 2)))


def _slope(pixels: RestPixels) -> Estimate:
    """The α of flux per Å ∝ λ^α."""
    bands = [band for band in _CONTINUUM_BANDS if pixels.covers(*band)]
    if not bands or bands[-1][1] < _SHORTEST_BASELINE * bands[0][0]:
        return "too short a range"
    if isinstance(law := _PowerLaw.through(pixels, list(bands)), str):
        return law
    return float(law.coefficients[1]), float(np.sqrt(law.covariance[1, 1]))


def _broad_line(pixels: RestPixels, line: BroadLine) -> tuple[Estimate, Estimate]:
    """The equivalent width and the FWHM of the broad part alone."""
    from scipy.optimize import nnls

    law = _PowerLaw.through(pixels, [line.blue, line.red]) if pixels.covers(*line.fitted) else NOT_COVERED
    if isinstance(law, str):
        return law, law
    near = pixels.within(*line.fitted)
    continua = law.drawn(near.wavelength)
    excess = _with_noise(near.flux, near.sigma) - continua
    sigma = np.hypot(near.sigma, 0.03 * continua[0])
    narrow = [
        np.array(list(parts.values())) @ gaussians(near.wavelength, np.array(list(parts)), max(width, near.step / 2))
        for parts in line.narrow
        for width in _NARROW_WIDTHS
    ]
    centres = line.centre * (1 + _TRIED_VELOCITIES / LIGHT_SPEED)
    broad = gaussians(near.wavelength, np.repeat(centres[:, None], len(_BROAD_WIDTHS), axis=1), _BROAD_WIDTHS)
    designs = [np.vstack([one, *narrow]).T for one in broad]
    design = min(designs, key=lambda one: nnls(one / sigma[:, None], excess[0] / sigma)[1])
    # Narrow absorption is common, and would cut into the line.
    is_absorbed = excess[0] - design @ nnls(design / sigma[:, None], excess[0] / sigma)[0] < -3 * sigma
    weights = np.where(is_absorbed, 1e-3, 1) / sigma
    fluxes = np.array([nnls(design * weights[:, None], one * weights)[0][: len(_BROAD_WIDTHS)] for one in excess])
    width = _with_error(fluxes.sum(axis=1) / law.drawn(np.array([line.centre]))[:, 0])
    if fluxes[0].sum() <= _LEAST_SIGMAS_FOR_FWHM * _with_error(fluxes.sum(axis=1))[1] / 2:
        return width, "the line is too weak"
    profiles = fluxes @ (np.exp(-0.5 * (_VELOCITIES / _BROAD_WIDTHS[:, None]) ** 2) / _BROAD_WIDTHS[:, None])
    return width, _with_error(np.array([2 * np.interp(-one[0] / 2, -one, _VELOCITIES) for one in profiles]))


def _balnicity(pixels: RestPixels) -> Estimate:
    edges = _C_IV * (1 - np.arange(_OUTFLOW[0], _OUTFLOW[1] + 1, _TROUGH_BIN) / LIGHT_SPEED)
    if not pixels.covers(edges[-1], edges[0], 0.8):
        return NOT_COVERED
    # The band at 1450 Å may lie in the trough.
    bands: list[Window] = [band for band in _CONTINUUM_BANDS[:5] if band[0] != 1445]
    if isinstance(law := _PowerLaw.through(pixels, bands), str):
        return law
    near = pixels.within(edges[-1], edges[0])
    continua = law.drawn(near.wavelength)
    middles = (edges[1:] + edges[:-1]) / 2
    smoothing = gaussians(near.wavelength, middles, max(_TROUGH_BIN, near.step / 2))
    smoothing /= smoothing.sum(axis=1, keepdims=True)
    if np.median(np.sqrt(smoothing**2 @ (near.sigma / continua[0]) ** 2)) > _NOISIEST_TROUGH_BIN:
        return "too noisy"
    depths = 1 - (_with_noise(near.flux, near.sigma) / continua @ smoothing.T).clip(0) / _TROUGH_LEVEL
    skipped = round(_NARROWEST_TROUGH / _TROUGH_BIN)
    totals = [sum(one[start + skipped : end].sum() for start, end in runs(one > 0)) for one in depths]
    return _with_error(_TROUGH_BIN * np.array(totals))


QUASAR = Preset(
    name="quasar",
    subject="quasars",
    kind="quasar",
    recipe={
        # From Lyα to Hα. The forest to the blue of Lyα tells of the redshift, and not of the quasar.
        "range": (1190.0, 6800.0),
        "points": 1200,
        "spacing": "log",
        "smooth": 0.0,
        "transform": "median",
        "continuum_width": 400.0,
        "narrow_lines": "keep",
        "deredshift": True,
        "medium": "vacuum",
        "max_gap": 0.0,
        "max_edge": 0.0,
        "keep_partial": True,
        "min_coverage": 0.08,
    },
    lines=line_marks("Lyα", "Si IV", "C IV", "C III]", "Mg II 2798", "Hγ", "Hβ", "[O III] 5007", "Hα", medium="vacuum"),
    measurements=(
        Measurement("slope", "Continuum slope", 2, by_cluster=True, needs_continuum=True),
        *(
            one
            for key, line in LINES.items()
            for one in (
                Measurement(key, f"{line.name} emission", 1, by_cluster=key != "h_beta"),
                Measurement(f"{key}_fwhm", f"{line.name} FWHM", -1),
            )
        ),
        Measurement("balnicity", "Balnicity index", -1),
    ),
    fit_lines=each_alone(fit_lines),
    confounds=(REDSHIFT, NOISE_LEVEL),
    reducer="factors",
    mask={"snr": (2, None)},
    mask_reason="The noisiest spectra say little of their features, so they are left out of the clusters.",
)
