"""What each of the paper's three networks sees of a spectrum."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.embed.partial_general import min_max, partial_projection, pooling_matrix
from dracula.predict.parameters import FEWEST_COLUMNS
from dracula.prepare.continuum import Continuum

_CONTINUUM = 1 / 4
"""The width of a running mean, as a share of the columns."""


def split_continuum(rows: Array, share: float = _CONTINUUM) -> tuple[Array, Array]:
    """Each row's lines (flux over continuum, minus 1), and its flux without spikes. Flux scale drops out."""
    level = np.abs(rows).mean(axis=1, keepdims=True)
    flux = (rows / np.where(level > 0, level, 1)).astype(np.float32)
    continuum = Continuum(lowest=-0.5, highest=6, floor=0.03, reflects=True)(flux, share * flux.shape[1])
    lines = np.clip(flux / continuum - 1, -1, 0.5)
    return lines, continuum * (1 + lines)


def _sources(rows: Array, as_published: bool) -> tuple[Array, Array]:
    """The arrays from which the partial and the general features are taken. The CNN sees the first."""
    if rows.shape[1] < FEWEST_COLUMNS:
        return rows, rows
    return (min_max(rows).astype(np.float32),) * 2 if as_published else split_continuum(rows)


@dataclass
class Views(Stored):
    """The projections and scalings, fitted on training rows alone."""

    as_published: bool
    """False only in the default models of format versions 1 and 2."""
    projections: list[Array]
    centres: list[Array]
    scales: list[Array]

    @classmethod
    def fit(cls, rows: Array, seed: int) -> "Views":
        """Find the paper's partial and general projections from rows of flux (rows, columns)."""
        flux, n_columns = _sources(rows, True)[0], rows.shape[1]
        projections = [np.eye(n_columns)] * 2
        if n_columns >= FEWEST_COLUMNS:
            projections = [partial_projection(flux, 2, 12)[1], pooling_matrix(n_columns, 7, seed)]
        projections = [matrix.astype(np.float32) for matrix in projections]
        features = [flux @ matrix for matrix in projections]
        scales = [*(np.ptp(values, axis=0) for values in features), np.ones(1, np.float32)]
        centres = [*(values.min(axis=0) for values in features), 0 * flux[0]]
        return cls(True, projections, centres, [np.where(scale > 0, scale, 1) for scale in scales])

    def __call__(self, rows: Array) -> list[Array]:
        """The inputs (float32) of the partial, general and convolutional networks."""
        sources = _sources(rows, self.as_published)
        parts = zip((*map(np.matmul, sources, self.projections), sources[0]), self.centres, self.scales, strict=True)
        return [((values - centre) / scale).astype(np.float32, copy=False) for values, centre, scale in parts]
