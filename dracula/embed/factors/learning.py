"""Learn a `Likelihood` from rows, by alternating least squares with robust weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dracula.core.arrays import Array, Progress, largest_entry_signs, median_of_known, no_progress, usable
from dracula.embed.factors.likelihood import (
    Likelihood,
    Pixels,
    RowFits,
    pairs_of,
    roughness,
    symmetric_from_pairs,
    with_error_factors,
)
from dracula.prepare.composites import joined_by_scales
from dracula.prepare.continuum import running_mean

ROWS_PER_FEATURE = 4
"""A model that chooses its own size has at least this many training rows for each feature."""
MOST_FEATURES = 24
_WORTHWHILE_GAIN = 0.02
"""The size is the smallest that comes within this share of the best one's gain in held-out likelihood."""
_UNUSUAL = 2.0
"""A row counts for less once its χ², or the size of its features, is this many times the usual one."""
_LEAST_SCATTER = 0.1
"""As a share of the median column's. Otherwise a component can lock on to one column, and leave it no scatter."""
_PRIOR_ROWS = 3.0
"""The scatter of a column that few rows cover is drawn to its neighbours', with the weight of this many rows."""


@dataclass
class FittedFactors:
    """A likelihood, and how its fit went."""

    likelihood: Likelihood
    n_iterations: int
    converged: bool


@dataclass
class TrainingRows:
    """Rows in units that suit a model of them. `zero` and `unit` are those of a `Likelihood`."""

    pixels: Pixels
    zero: Array
    unit: float | None

    @classmethod
    def of(cls, rows: Array, errors: Array | None, *, free_scale: bool) -> Self:
        zero, unit = np.zeros(rows.shape[1]), None
        if not free_scale:
            known = np.where(usable(rows, errors), rows, np.nan)
            zero = np.nan_to_num(median_of_known(known, axis=0))
            offsets = np.abs(known - zero)
            unit = float(np.median(offsets[offsets > 0])) if (offsets > 0).any() else 1.0
        return cls(Pixels.of(rows, errors, zero, unit), zero, unit)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, pixels=self.pixels[rows])


def learn(
    rows: TrainingRows,
    n_features: int,
    *,
    most_iterations: int = 25,
    tolerance: float = 5e-3,
    progress: Progress = no_progress,
) -> FittedFactors:
    """Improve a model until the log likelihood of a pixel changes by less than `tolerance` in an iteration."""
    pixels, model = rows.pixels, _first_guess(rows.pixels, n_features, rows.zero, rows.unit)
    fits = model.fit_once(pixels)
    rough = roughness(fits, pixels)
    if np.isfinite(rough).any():
        model = replace(model, usual_roughness=float(np.nanmedian(rough)))
        pixels = with_error_factors(pixels, model.error_factors(rough))
    n_pixels, before, converged, iteration = np.maximum(pixels.known.sum(axis=1), 1), None, False, 0
    while iteration < most_iterations and not converged:
        fits = model.fit_once(pixels, fits)
        trust, now = _trust(fits, n_pixels), model.log_likelihood(fits) / n_pixels
        converged = before is not None and abs(np.average(now - before, weights=trust)) < tolerance
        model, before, iteration = _improved(model, pixels, fits, trust), now, iteration + 1
        progress(iteration / most_iterations)
    if model.usual_roughness:  # The first guess left more than the noise.
        model = replace(model, usual_roughness=float(np.nanmedian(roughness(fits, rows.pixels))))
    return FittedFactors(_finished(model, pixels, fits), iteration, bool(converged))


def _first_guess(pixels: Pixels, n_features: int, zero: Array, unit: float | None) -> Likelihood:
    """Principal components of the rows with their wildest values cut off, which need no seed."""
    known, values = pixels.known, pixels.values
    scales = np.ones((len(values), 1), np.float32)
    if unit is None:
        scales = joined_by_scales(values, 1 / (pixels.variance + 0.01 * np.maximum(values**2, 1)))[1][:, None]
    values = np.where(known, values / scales, np.nan)
    mean = np.nan_to_num(median_of_known(values, axis=0))
    offsets = np.nan_to_num(values - mean)
    tilts = np.empty((0, len(mean)))
    if unit is None and n_features > 1:
        offsets, tilts = _without_tilts(offsets, known, mean)
    sizes = np.sqrt((offsets**2).sum(axis=1) / np.maximum(known.sum(axis=1), 1))
    usual = max(float(np.median(sizes)), 1e-3 * float(sizes.mean()), 1e-6)
    offsets *= (usual / np.maximum(sizes, usual))[:, None] / (1 + pixels.variance / (scales * usual) ** 2)
    axes = np.random.default_rng(0).standard_normal((values.shape[1], n_features + 4), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(offsets.T @ (offsets @ axes))[0]
    _, spreads, turn = np.linalg.svd(offsets @ axes, full_matrices=False)
    basis = np.vstack([tilts, spreads[:, None] * turn @ axes.T / np.sqrt(len(values))])[:n_features]
    basis = np.pad(basis, ((0, n_features - len(basis)), (0, 0)))
    scatter = np.where(known.any(axis=0), 0.1 * usual**2, np.inf)
    return Likelihood(mean.astype(float), basis.astype(float), scatter, zero, unit)


def _without_tilts(offsets: Array, known: Array, mean: Array) -> tuple[Array, Array]:
    """Offsets from the mean without each row's own tilt, and (1, columns) the usual tilt as a component.

    Rows that share no columns cannot show whether their tilts go together, and principal components might join a blue
    tilt at one end to a red one at the other.
    """
    places = np.linspace(-1, 1, len(mean), dtype=np.float32)
    shapes = known * mean * (places - (known @ (mean**2 * places) / (known @ mean**2 + 1e-30))[:, None])
    tilts = (shapes * offsets).sum(axis=1) / ((shapes**2).sum(axis=1) + 1e-30)
    return offsets - tilts[:, None] * shapes, (1.4826 * np.median(np.abs(tilts)) * mean * places)[None]


def _trust(fits: RowFits, n_pixels: Array) -> Array:
    """(rows,) What each row counts for. One that is unlike the rest must not take a component for itself."""
    misfit, size = (fits.misses**2).sum(axis=1) / n_pixels, (fits.coefficients[:, 1:] ** 2).mean(axis=1)
    excess = np.maximum(misfit / max(np.median(misfit), 1e-30), size / 2)
    return np.asarray(_UNUSUAL / np.maximum(excess, _UNUSUAL), np.float32)


def _improved(model: Likelihood, pixels: Pixels, fits: RowFits, trust: Array) -> Likelihood:
    """The mean, basis and scatter that suit the rows' present features best."""
    weights, found = fits.robust_weights() * trust[:, None], fits.coefficients
    moments, design = fits.covariance + found[:, :, None] * found[:, None], model.design.T.astype(float)
    normal = symmetric_from_pairs(weights.T @ pairs_of(moments))
    right = (weights * (pixels.values / fits.unit)).T @ found.astype(np.float32)
    # Where few rows reach, a component is drawn to 0, and the mean stays as it is.
    is_learnt = np.isfinite(model.scatter)
    spreads = (design[is_learnt, 1:] ** 2).mean(axis=0) + 1e-3 * np.median(model.scatter[is_learnt])
    precision = np.r_[1e-3 / spreads.sum(), 1 / spreads]
    right[:, 0] += precision[0] * design[:, 0]
    np.einsum("ckk->ck", normal)[:] += precision
    mean, basis = np.split(np.linalg.solve(normal, right[:, :, None])[:, :, 0].T, [1])
    scatter, noise_factor = _variances(model, pixels, fits, trust)
    # The features are centred and whitened, and whatever part of the scale goes with them is left to the basis.
    centre = np.average(found, axis=0, weights=trust)
    spread = np.average(moments, axis=0, weights=trust) - np.outer(centre, centre)
    root = np.linalg.cholesky(spread[1:, 1:])
    new_basis = root.T @ basis + np.linalg.solve(root, spread[1:, :1]) * mean
    new_mean = centre[0] * mean[0] + centre[1:] @ basis
    return replace(model, mean=new_mean, basis=new_basis, scatter=scatter, noise_factor=noise_factor)


def _variances(model: Likelihood, pixels: Pixels, fits: RowFits, trust: Array) -> tuple[Array, float]:
    """The scatter and the noise factor, after one step of Fisher scoring."""
    doubled = 2 * fits.covariance - fits.covariance * np.eye(len(model.design))
    # What the fit took up of each residual is added back. A far miss counts only as far as its robust weight allows.
    shares = fits.robust_weights() * fits.residuals**2 + fits.weights * (pairs_of(doubled) @ model.products) - 1
    weights = fits.weights * trust[:, None]
    information, is_learnt = (weights * fits.weights).sum(axis=0, dtype=float), np.isfinite(model.scatter)
    before = np.where(is_learnt, model.scatter, np.nan)
    own = np.maximum(before + (weights * shares).sum(axis=0) / np.maximum(information, 1e-300), before / 4)
    n_rows = information * before**2
    nearby = np.exp(running_mean(np.log(own)[None], len(own) / 30)[0])
    scatter = (n_rows * own + _PRIOR_ROWS * nearby) / (n_rows + _PRIOR_ROWS)
    least = max(_LEAST_SCATTER * np.nanmedian(scatter), 1e-6 * (model.basis**2).sum(axis=0).mean(), 1e-12)
    noise_shares = (1 - fits.weights * np.nan_to_num(before).astype(np.float32)) * (fits.weights > 0)
    # The scatter moves too, so only half a step is taken.
    step = trust @ (noise_shares * shares).sum(axis=1) / (trust @ (noise_shares**2).sum(axis=1) + 1) / 2
    noise_factor = float(np.clip(model.noise_factor * (1 + np.clip(step, -0.5, 2)), 1e-4, 1e4))
    return np.where(is_learnt, np.maximum(scatter, least), np.inf), noise_factor


def visible_variance(model: Likelihood, pixels: Pixels) -> tuple[Array, float]:
    """(features, features) How much the components change what a row covers, on average; and the scatter there.

    With a free scale, flux counts by its share of the mean, or a quasar's Lyα would be all; and a change that is only
    one of scale within a row's own range counts for nothing.
    """
    weights = np.isfinite(model.scatter) / (1 if model.unit else np.maximum(np.abs(model.mean), 0.3) ** 2)
    each = symmetric_from_pairs((pixels.known * weights.astype(np.float32)) @ model.products.T)
    of_scale = 0 if model.unit else each[:, 1:, :1] * each[:, :1, 1:] / (each[:, :1, :1] + 1e-30)
    left = np.where(weights > 0, model.scatter, 0) * weights @ pixels.known.mean(axis=0)
    return (each[:, 1:, 1:] - of_scale).mean(axis=0), float(left)


def _finished(model: Likelihood, pixels: Pixels, fits: RowFits) -> Likelihood:
    """With its components in order of their variance, and with what is not known of them added to the scatter."""
    turned = np.linalg.eigh(visible_variance(model, pixels)[0])[1][:, ::-1].T @ model.basis
    normal = symmetric_from_pairs(fits.weights.T @ pairs_of(fits.coefficients[:, :, None] * fits.coefficients[:, None]))
    spreads = (model.basis**2).mean(axis=1) + 1e-12
    np.einsum("ckk->ck", normal)[:] += np.r_[1e-3 / spreads.sum(), 1 / spreads]
    unknown = np.einsum("ckk->c", np.linalg.inv(normal))
    return replace(model, basis=turned * largest_entry_signs(turned), scatter=model.scatter + unknown)


def _truncated(model: Likelihood, n_features: int) -> Likelihood:
    """With its first components alone. The others become scatter."""
    dropped = (model.basis[n_features:] ** 2).sum(axis=0)
    return replace(model, basis=model.basis[:n_features], scatter=model.scatter + dropped)


def best_size(model: Likelihood, held_out: Pixels) -> int:
    """How many of a model's components are worth keeping, by the likelihood of rows that it has not seen."""
    sizes = [size for size in (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20) if size < len(model.basis)] + [len(model.basis)]
    candidates = (_truncated(model, size) for size in sizes)
    held_out = with_error_factors(held_out, model.fit(held_out)[1])
    each = np.array([one.log_likelihood(one.fit_once(held_out)) for one in candidates])
    # A few strange rows must not decide it.
    gains = each - each[0]
    largest = np.abs(gains).max(axis=0)
    gains = (gains / np.maximum(largest / (np.quantile(largest, 0.8) + 1e-30), 1)).mean(axis=1)
    return max(sizes[int(np.argmax(gains >= (1 - _WORTHWHILE_GAIN) * gains.max()))], 1)
