"""What each of the three networks sees of a spectrum."""

from dataclasses import dataclass

import numpy as np

from dracula.classification.parameters import Design
from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.reduction.partial_general import min_max, partial_projection, pooling_matrix

# The continuum is a running mean over this share of the columns: about 300 Å on the star grid.
_CONTINUUM_WIDTH = 1 / 18
FEWEST_COLUMNS = 64
"""Shorter rows are not spectra, and reach the networks as they are."""


def _running_mean(rows: Array, width: int) -> Array:
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(rows, width | 1, axis=1))


def split_continuum(rows: Array) -> tuple[Array, Array]:
    """Each row's lines (flux over continuum, minus 1) and the log of its continuum. Flux scale drops out."""
    level = np.abs(rows).mean(axis=1, keepdims=True)
    flux = (rows / np.where(level > 0, level, 1)).astype(np.float32)
    width = int(rows.shape[1] * _CONTINUUM_WIDTH)
    rough = _running_mean(flux, width)
    # Cosmic rays and sky residuals are clipped before they can lift the continuum.
    continuum = np.maximum(_running_mean(np.clip(flux, -0.1, 2 * np.abs(rough) + 0.1), width), 0.03)
    shape = np.log(continuum)
    return np.clip(flux / continuum - 1, -1, 0.5), shape - shape.mean(axis=1, keepdims=True)


def _layers_of(rows: Array, as_published: bool) -> tuple[Array, Array]:
    """The arrays from which the partial and the general features are taken."""
    if rows.shape[1] < FEWEST_COLUMNS:
        return rows, rows
    return (min_max(rows).astype(np.float32),) * 2 if as_published else split_continuum(rows)


@dataclass
class Views(Stored):
    """The projections and scalings, fitted on training rows alone."""

    as_published: bool
    partial: Array
    general: Array
    centres: list[Array]
    scales: list[Array]

    @classmethod
    def fit(cls, rows: Array, design: Design, seed: int) -> "Views":
        """Fit to training rows."""
        lines, shape = _layers_of(rows, design.as_published)
        if rows.shape[1] < FEWEST_COLUMNS:
            partial = np.eye(rows.shape[1])
        else:
            smooth = lines if design.as_published else _running_mean(lines, 5)
            partial = partial_projection(smooth, design.denoise_rank, design.n_partial)[1]
        general = pooling_matrix(rows.shape[1], design.n_general, seed)
        centres, scales = [], []
        for values in (lines @ partial, shape @ general):
            if design.as_published:
                centre, scale = values.min(axis=0), np.ptp(values, axis=0)
            else:
                # Halfway to whitening: weak features count for more, but noise is not blown up.
                centre, scale = (
                    values.mean(axis=0),
                    np.sqrt(values.std(axis=0) * values.std(axis=0).max()) / 1.5,
                )
            centres.append(centre)
            scales.append(np.where(scale > 0, scale, 1))
        centres.append(np.zeros(1) if design.as_published else lines.mean(axis=0))
        scales.append(np.array([1 if design.as_published else (lines - centres[2]).std() or 1]))
        single = [[array.astype(np.float32) for array in arrays] for arrays in ([partial, general], centres, scales)]
        return cls(design.as_published, single[0][0], single[0][1], single[1], single[2])

    def __call__(self, rows: Array) -> list[Array]:
        """The inputs (float32) of the partial, general and convolutional networks."""
        lines, shape = _layers_of(rows, self.as_published)
        parts = zip((lines @ self.partial, shape @ self.general, lines), self.centres, self.scales, strict=True)
        return [((values - centre) / scale).astype(np.float32, copy=False) for values, centre, scale in parts]
