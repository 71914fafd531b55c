"""Noise from a spectrum's own scatter, and what an unnamed error column is."""

import numpy as np

from dracula.core.arrays import Array, check_errors, chunks, lazy_rows, median_of_known, take
from dracula.data.spectrum import ErrorKind

# The median of |2b - a - c| is 0.6745 * sqrt(6) times the σ of independent a, b and c.
_MEDIAN_TO_SIGMA = 1 / (0.6745 * np.sqrt(6))
_STRETCH = 32
_BINS_PER_ESTIMATE = 75
"""A row's noise is estimated in stretches of about this many columns."""
FEWEST_FOR_NOISE = 30
"""Rows with fewer columns show too little of their own scatter, and are hardly spectra."""
ONE_SIGMA = 0.683
"""The share of a normal distribution that lies within 1σ."""
UNLIKE_THE_SCATTER = "error column ignored: it does not match the scatter (SPECTRA_ERRORS overrules)"


def middle(values: Array) -> float:
    """The upper median. `numpy.median` costs several times more on arrays this small."""
    ranked = values.copy()
    ranked.partition(len(ranked) // 2)
    return float(ranked[len(ranked) // 2])


def _curvature(flux: Array, lag: int) -> Array:
    bends = 2 * flux[..., lag:-lag] - flux[..., : -2 * lag] - flux[..., 2 * lag :]
    return np.asarray(np.abs(bends) * _MEDIAN_TO_SIGMA)


def scatter_of_rows(flux: Array, n_parts: int = 1) -> Array:
    """The σ of each bin, as `scatter` finds it in each of so many parts of its row; NaN where a part has no data."""
    bends = np.pad(_curvature(flux, 2), ((0, 0), (2, 2)), constant_values=np.nan)
    parts = np.array_split(bends, n_parts, axis=1)
    levels = [median_of_known(part, axis=1) for part in parts]
    return np.repeat(np.transpose(levels), [part.shape[1] for part in parts], axis=1)


def estimated_errors(rows: Array) -> Array:
    """The 1σ of each value of some rows, from the scatter between its neighbours; 0 where that cannot be told."""
    if rows.shape[1] < FEWEST_FOR_NOISE:
        return np.zeros_like(rows)
    sigma = scatter_of_rows(rows, max(rows.shape[1] // _BINS_PER_ESTIMATE, 1))
    return np.nan_to_num(np.where(np.isnan(sigma), np.fmax.reduce(sigma, axis=1, keepdims=True), sigma))


def with_absent_errors_estimated(matrix: Array, errors: Array) -> tuple[Array, str]:
    """A matrix's errors, with estimates for those that are 0 and for a row that has none; and a note, if any are."""
    check_errors(matrix, errors, may_be_zero=matrix.shape[1] >= FEWEST_FOR_NOISE)

    def absent(sigma: Array) -> Array:
        return np.asarray((sigma == 0) | np.isnan(sigma).all(axis=1, keepdims=True))

    def read(rows: slice | Array) -> Array:
        values, sigma = take(matrix, rows), take(errors, rows)
        # A row with no scatter at all must still have an error.
        least = 1e-6 * np.nan_to_num(np.fmax.reduce(np.abs(values), axis=1, keepdims=True)) + 1e-100
        return np.where(absent(sigma), np.maximum(estimated_errors(values), least), sigma)

    count = sum(int(absent(sigma).any(axis=1).sum()) for sigma, _ in chunks(errors))
    if not count or matrix.shape[1] < FEWEST_FOR_NOISE:
        return errors, ""
    note = f"the errors of {count:,} rows are zero or absent, in whole or in part, and are estimated from the scatter."
    return lazy_rows(read, matrix.shape), note


def scatter(flux: Array, sigma: Array | None = None) -> float:
    """One σ for finite flux, from pixels two apart (the DER_SNR recipe of Stoehr et al. 2008).

    With each pixel's `sigma`, it is in units of those.
    """
    if len(flux) <= 4:
        return 0.0
    return middle(_curvature(flux, 2) / (1 if sigma is None else sigma[2:-2]))


def pixel_noise(wavelength: Array, flux: Array, error: Array | None, bin_width: float) -> Array:
    """Each pixel's σ: the file's where it has one that the scatter bears out, otherwise from the scatter.

    The flux is NaN where it is masked. `bin_width` (Å) is as in `_local_scatter`.
    """
    good = ~np.isnan(flux)
    if error is not None and not np.isnan(stated := error[good]).any() and 3 * middle(stated) > scatter(flux[good]):
        return error
    estimate = np.full(len(flux), np.nan)
    estimate[good] = _local_scatter(wavelength[good], flux[good], bin_width)
    return estimate if error is None else np.fmax(error, estimate)


def _rare_scatter(flux: Array) -> float:
    """The σ that the roughest twentieth of the pixels point to."""
    return float(np.quantile(_curvature(flux, 2), 0.95) * 0.6745 / 1.96) if len(flux) > 4 else 0.0


def _local_scatter(wavelength: Array, flux: Array, bin_width: float) -> Array:
    """Each pixel's σ, from the scatter around it. The flux must be finite.

    Pixels are first averaged to `bin_width` (Å): reductions that resample make neighbours
    alike, and their differences alone would understate the noise in a bin.
    """
    pixel = (wavelength[-1] - wavelength[0]) / (len(flux) - 1)
    group = int(max(1, min(round(bin_width / pixel), len(flux) // _STRETCH)))
    means = flux[: len(flux) // group * group].reshape(-1, group) @ np.full(group, 1 / group)
    lag = 1 if pixel * group >= 5 else 2
    if len(means) <= 2 * lag:
        return np.zeros(len(flux))
    curvature = _curvature(means, lag)
    length = min(_STRETCH, len(curvature))
    starts = np.arange(0, len(curvature) - length + 1, length // 2 or 1)
    stretches = np.sort(curvature[starts[:, None] + np.arange(length)], axis=1)
    centres = wavelength[(starts + length // 2 + lag) * group]
    return np.asarray(
        np.interp(
            wavelength, centres, (stretches[:, length // 2] + stretches[:, (length - 1) // 2]) / 2 * np.sqrt(group)
        )
    )


def as_sigma(column: Array, kind: ErrorKind) -> Array:
    """A column of errors as σ; NaN where it is not positive."""
    positive = np.where((column > 0) & np.isfinite(column), column, np.nan)
    return positive if kind == "sigma" else positive ** (0.5 if kind == "variance" else -0.5)


def _rises_with_scatter(flux: Array, column: Array) -> bool:
    """Whether the flux is noisier where the column is larger, as it never is for an inverse variance."""
    if len(flux) < 200:
        return False
    ranked = _curvature(flux, 2)[np.argsort(np.nan_to_num(column[2:-2]), kind="stable")]
    quarter = len(ranked) // 4
    return len(np.unique(column)) > 10 and middle(ranked[-quarter:]) > 1.3 * middle(ranked[:quarter])


def judge_errors(flux: Array, column: Array, stated: ErrorKind | None) -> tuple[ErrorKind, str]:
    """What a column beside the flux is, by comparing it with the flux's scatter, and a note if one is due."""
    finite = np.isfinite(flux)
    flux, column = flux[finite], column[finite]
    usable = column[(column > 0) & np.isfinite(column)]
    # A named column may cover only the part that was observed, as CALSPEC's do.
    if len(usable) < max(len(column) * (0 if stated == "ivar" else 0.1 if stated else 0.5), 1):
        return "none", "error column ignored: most of it is zero, negative or missing"
    typical = middle(usable)
    noise = scatter(flux)
    level = middle(np.abs(flux))
    constant = 3 * np.count_nonzero(usable == typical) > len(usable)
    readings: dict[ErrorKind, float] = {"sigma": typical, "variance": typical**0.5, "ivar": typical**-0.5}
    factors = {kind: max(s / noise, noise / s) if noise else np.inf for kind, s in readings.items()}
    placeholder = "error column ignored: it is a placeholder"
    if stated:
        if factors[stated] > 2 and constant and typical == 1:
            return "none", placeholder
        # Where most pixels have no count, only the few that have one show the noise.
        if factors[stated] > 10 and readings[stated] > max(level, 10 * _rare_scatter(flux)):
            return "none", "error column ignored: it is far larger than the flux and its scatter"
        return stated, ""
    if factors["ivar"] < 1e3 and _rises_with_scatter(flux, column):
        factors["ivar"] = np.inf
    sigma = factors.pop("sigma")
    other = min(factors, key=factors.__getitem__)
    # Near σ = 1 every reading fits. σ is by far the most common, so the nearer it is, the better another must fit.
    tolerance = (
        1.0 if sigma < 1.6 else 1.15 if sigma < 2.5 else 2 if sigma < 30 or constant else 6 if sigma < 1e6 else 1e3
    )
    if factors[other] < tolerance:
        name = "a variance" if other == "variance" else "an inverse variance"
        return other, f"error column read as {name} (SPECTRA_ERRORS overrules)"
    if sigma < (2 if constant else 6):
        return "sigma", ""
    if noise < 1e-3 * level and typical < 0.3 * level and not (constant and typical == 1):
        return "sigma", "error column taken as σ, though the flux has no scatter to check it against"
    if constant:
        return "none", placeholder
    return "none", UNLIKE_THE_SCATTER
