"""Fit any reducer with the same safeguards, for the commands and the estimators alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dracula.core.arrays import Array, lazy_rows, sample_rows, some_rows, take, take_with_errors, usable
from dracula.core.errors import InputError
from dracula.embed.base import Context, Reducer, ReducerParameters
from dracula.embed.extremes import screen
from dracula.embed.factors.reducer import has_free_scale
from dracula.embed.pca import PcaModel, principal_axes
from dracula.prepare.continuum import level_of

_CHECKED_VALUES = 300_000
# A shortfall under both of these is too small to mention.
_WORSE_BY_FACTOR = 1.05
_WORSE_BY_SHARE = 0.005


@dataclass
class Fit:
    """A reducer, and what is to be said of how it was fitted."""

    model: Reducer
    set_aside: Array
    """The indices of the rows that were too extreme to learn from."""
    n_repeats: int
    """Exact copies of other rows, which were not learnt from again."""
    warnings: list[str]
    """Each goes on from the method's name."""

    def extreme(self, n_rows: int) -> Array:
        """(rows,) True for each that was set aside."""
        return np.isin(np.arange(n_rows), self.set_aside)


def fit_safely(
    method: type[Reducer],
    matrix: Array,
    errors: Array | None,
    settings: ReducerParameters,
    context: Context,
    *,
    set_aside: bool = True,
    skip_repeats: bool = True,
) -> Fit:
    """Fit to the rows of `matrix` that should shape the model, and compare the result with PCA."""
    extreme = repeated = np.zeros(len(matrix), bool)
    if set_aside or skip_repeats:
        found = screen(method, *_without_scale(method, matrix, errors, settings), settings.n_features)
        if len(matrix) > 1 and found.repeated[1:].all():
            raise InputError("every row is the same, so there is nothing to reduce")
        extreme, repeated = found.extreme & set_aside, found.repeated & skip_repeats
    if (extreme | repeated).any():
        kept = np.flatnonzero(~extreme & ~repeated)
        matrix, errors = some_rows(matrix, kept), None if errors is None else some_rows(errors, kept)
        context = replace(context, objects=None if context.objects is None else context.objects[kept])
    model = method.fit(matrix, errors, settings, context)
    # A free scale takes a degree of freedom from PCA's account of the rows, so the two cannot be compared.
    compared = method.reconstructs and method is not PcaModel and not method.has_free_scale
    warnings = _against_pca(model, matrix, errors, settings.n_features) if compared else []
    return Fit(model, np.flatnonzero(extreme), int((repeated & ~extreme).sum()), warnings)


def _without_scale(
    method: type[Reducer], matrix: Array, errors: Array | None, settings: Any
) -> tuple[Array, Array | None]:
    """Where the method leaves the scale free, a bright row is not an extreme one."""
    if not method.has_free_scale or not (
        has_free_scale(matrix) if settings.free_scale is None else settings.free_scale
    ):
        return matrix, errors

    def divided(values: Array) -> Array:
        return lazy_rows(lambda rows: take(values, rows) / level_of(take(matrix, rows)), matrix.shape)

    return divided(matrix), None if errors is None else divided(errors)


def _against_pca(model: Reducer, matrix: Array, errors: Array | None, size: int) -> list[str]:
    """A sentence if the model rebuilds its own rows worse than that many principal components do."""
    n_checked = max(_CHECKED_VALUES // matrix.shape[1], 50 * size)
    rows, errors = take_with_errors(matrix, errors, sample_rows(len(matrix), n_checked))
    good = usable(rows, errors)
    ours = model.inverse_transform(model.transform(rows, errors))
    # Filling the gaps from the model flatters PCA a little, and only the pixels with values are scored.
    filled = np.where(good, rows, ours)
    if not np.isfinite(ours).all():
        return ["rebuilds its rows worse than PCA: some come out as no number at all. Use another reducer."]
    mean, axes, _, _ = principal_axes(filled, min(size, *rows.shape))
    theirs = mean + (filled - mean) @ axes.T @ axes

    def left_by_each(weights: Array) -> tuple[float, float]:
        total = max(float((weights * (filled - mean) ** 2).sum()), 1e-300)
        return (weights * (filled - ours) ** 2).sum() / total, (weights * (filled - theirs) ** 2).sum() / total

    # A weighted fit gives up noisy pixels on purpose, so it must be worse by χ² as well.
    shares = [left_by_each(good), *([] if errors is None else [left_by_each(np.where(good, errors**-2.0, 0))])]
    if not all(left > max(_WORSE_BY_FACTOR * by_pca, by_pca + _WORSE_BY_SHARE) for left, by_pca in shares):
        return []
    left, by_pca = shares[0]
    return [
        f"rebuilds its rows worse than PCA of the same size: {left:.1%} of the variance is left, against "
        f"{by_pca:.1%}. Use pca, or train for longer."
    ]
