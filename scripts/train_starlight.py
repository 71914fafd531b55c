#!/usr/bin/env python3
"""Rebuild the shapes of starlight that galaxies' emission lines are fitted over: see docs/lines.md.

Each bright training galaxy is fitted, away from its emission lines, as a mixture of stars. Those mixtures hold no gas,
so their principal components tell the absorption under Hβ and Hα from the rest of the spectrum.
"""

import argparse
from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.optimize import nnls

from dracula.data.rows import numbers, texts
from dracula.embed.pca import principal_axes
from dracula.measure.continua import SMOOTH_OVER, STARLIGHT, is_free_of_lines, running_ratio

RANGE = (3660.0, 6950.0)
N_COMPONENTS = 8
LEAST_SNR = 20.0
DISPERSIONS = (1.0, 90.0, 150.0, 210.0, 280.0)
"""In km/s."""


def stars_at_rest(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """A grid (Å) with half the templates' step, and on it the templates of types B to early M that cover it."""
    stored = np.load(data / "survey/star_templates.npz")
    own, grid = (
        stored["wavelength"],
        np.exp(np.arange(*np.log(RANGE), np.log(stored["wavelength"][1] / stored["wavelength"][0]) / 2)),
    )
    stars = []
    for name, flux in zip(stored["name"], stored["flux"].astype(float), strict=True):
        known = np.isfinite(flux)
        if (name[0] in "BAFGK" or name[:2] in {"M0", "M1", "M2", "M3"}) and own[known][0] < RANGE[0] + 10:
            stars.append(np.interp(grid, own[known], flux[known]))
    return grid, np.array(stars) / np.median(stars, axis=1, keepdims=True)


def mixture_for(grid: np.ndarray, flux: np.ndarray, sigma: np.ndarray, libraries: list[np.ndarray]) -> np.ndarray:
    """The best non-negative sum of the stars of one of the `libraries`, which differ in their velocity dispersion."""
    good = np.isfinite(flux + sigma)
    weights = np.where(good & is_free_of_lines(np.log(grid)), 1 / (sigma**2 + 0.01**2), 0)
    flux, root = np.nan_to_num(flux), np.sqrt(weights)
    smooth_ratio = running_ratio(np.log(grid), flux)

    def fitted(stars: np.ndarray, ratio: np.ndarray) -> tuple[float, np.ndarray]:
        design = stars * (ratio * root)
        factor = np.linalg.cholesky(design @ design.T + 1e-3 * np.eye(len(stars)))
        model = nnls(factor.T, np.linalg.solve(factor, design @ (flux * root)), maxiter=10_000)[0] @ stars
        return float(weights @ (flux - smooth_ratio(model, weights) * model) ** 2), model

    model = fitted(libraries[1], np.ones(len(grid)))[1]
    for _ in range(3):
        model = fitted(libraries[1], smooth_ratio(model, weights))[1]
    ratio = smooth_ratio(model, weights)
    return min((fitted(stars, ratio) for stars in libraries), key=lambda fit: fit[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with survey/")
    parser.add_argument("--output", type=Path, default=STARLIGHT, help="default: the package's own file")
    arguments = parser.parse_args()
    rows, stored = Table.read(arguments.data / "survey/rows.csv"), dict(np.load(arguments.data / "survey/spectra.npz"))
    grid, stars = stars_at_rest(arguments.data)
    step = np.log(grid[1] / grid[0])
    libraries = [gaussian_filter1d(stars, dispersion / 299792.458 / step, axis=1) for dispersion in DISPERSIONS]
    chosen = (texts(rows, "label") == "GALAXY") & (texts(rows, "split") == "train") & (numbers(rows, "scored") == 1)
    mixtures = []
    for row in np.flatnonzero(chosen & (numbers(rows, "snr") > LEAST_SNR)):
        rest = stored["wavelength"] / (1 + rows["redshift"][row])
        flux, sigma = (np.interp(grid, rest, stored[name][row], np.nan, np.nan) for name in ("flux", "error"))
        if np.isfinite(flux + sigma).mean() > 0.9:
            mixtures.append(mixture_for(grid, flux, sigma, libraries))
    over_continuum = mixtures / uniform_filter1d(mixtures, int(SMOOTH_OVER / step) | 1, mode="nearest")
    mean, axes, variances, total = principal_axes(over_continuum, N_COMPONENTS)
    shapes = np.vstack([mean, axes * np.sqrt(variances)[:, None]])
    np.savez_compressed(arguments.output, wavelength=grid, shapes=shapes.astype(np.float32))
    print(f"Wrote {arguments.output}, from {len(mixtures):,} galaxies: {variances.sum() / total:.1%} of the variance.")


if __name__ == "__main__":
    main()
