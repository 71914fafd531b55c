"""What the small network that ranks candidate redshifts is told of each. The features are all near 1 in size."""

import numpy as np

from dracula.core.arrays import Array, mean_of_known
from dracula.identify.line_spectra import N_BINS, STEP, LineSpectra
from dracula.identify.scan import Scan, weights_of

_CELL = 3
"""In bins. What a fit gains and misses is added up in cells this wide."""
_MOST_FAMILIES = 10
_LAGS = (1, 2, 4, 10, 30)


def overall_features(spectra: LineSpectra) -> Array:
    """(spectra, features) Its noise, how far its lines stand above that and how wide they are, and its coverage."""
    weights, gaps = weights_of(spectra), 0 * spectra.flux
    misses = np.arcsinh(spectra.lines * np.sqrt(weights) / 3) + gaps
    power = mean_of_known(misses**2) + 1e-9
    alike = [2 * mean_of_known(misses[:, lag:] * misses[:, :-lag]) / power for lag in _LAGS]
    known = np.isfinite(gaps)
    ends = [2 * one.argmax(axis=1)[:, None] / N_BINS for one in (known, known[:, ::-1])]
    noise, continuum = (
        np.log(mean_of_known(weights + gaps) + 1e-3) / 2,
        mean_of_known(spectra.mean / spectra.continuum + gaps),
    )
    return np.hstack([np.log(9 * power), *alike, *ends, noise - 2, continuum])


def of_evidence(scan: Scan, places: Array, highest: tuple[Array, Array], apart: int) -> list[Array]:
    """Each is (spectra, places): the evidence there, against that elsewhere; and which families fit.

    `highest` (spectra, 1) are the most for this kind and for the other. A rival lies over `apart` bins away.
    """
    curves, shifts = scan.evidence.max(axis=1), scan.families.shifts[places]
    own, count, best = np.take_along_axis(curves, places, 1), curves.shape[1], curves.argmax(axis=1)[:, None]
    middle, upper = np.sort(curves, axis=1)[:, [count // 2, count * 9 // 10]].T[:, :, None]
    of_all = np.maximum(*highest)
    spread, size = upper - middle + 0.5, np.abs(of_all - middle) + 5
    next_best = np.where(np.abs(np.arange(count) - best) > apart, curves, -np.inf).max(axis=1, keepdims=True)
    rival = np.where(np.abs(places - best) <= apart, next_best, highest[0])
    of_families = np.take_along_axis(scan.evidence, places[:, None], 2).swapaxes(0, 1)
    differences = [own, own - of_all, own - rival, own - highest[1]]
    return [
        *(np.arcsinh(one / 3) / 2 for one in differences),
        *(np.arcsinh(one / spread) for one in (own - middle, *differences[1:3])),
        *(np.arcsinh(4 * one / size) for one in differences[1:]),
        2 * STEP * shifts,
        np.exp(-shifts.clip(0) / 10),
        np.exp(-shifts.clip(0) / 100),
        *np.exp((of_families - own) / (2 + 0.05 * np.abs(own))),
        *np.zeros((_MOST_FAMILIES - len(of_families), *own.shape)),
    ]


def _sums(values: Array, size: int) -> Array:
    """Over each `size` bins, along the last axis."""
    return np.asarray(values.reshape(-1, size) @ np.ones(size, np.float32)).reshape(*values.shape[:-1], -1)


def of_fits(models: Array, data: tuple[Array, Array], sky: Array, shifts: Array, width: int) -> list[Array]:
    """Each is (spectra, places): whether one line gives all the evidence, where that lies, and what the fit leaves.

    `models` are (spectra, places, N_BINS), and `data` the lines and their weights. A line is `width` cells wide.
    """
    from scipy.ndimage import uniform_filter1d

    def at(values: Array, bins: Array) -> Array:
        return np.take_along_axis(values, bins, 2)

    lines, weights = (one[:, None] for one in data)
    gains, misses = (weights * models) * (lines - models / 2), (lines - models) * np.sqrt(weights)
    total, in_absorption = gains.sum(axis=2), np.einsum("spb,spb->sp", gains, (models < 0).astype(np.float32))
    nearby = uniform_filter1d(_sums(gains, _CELL), width, mode="constant") * width
    strongest, first = [], _CELL * nearby.argmax(axis=2)[:, :, None] + _CELL // 2
    for _ in range(3):
        strongest.append(at(nearby, place := nearby.argmax(axis=2)[:, :, None])[:, :, 0])
        np.put_along_axis(nearby, (place + np.arange(1 - width, width)).clip(0, nearby.shape[2] - 1), 0, 2)
    left = [_sums(misses, size) / size**0.5 for size in (_CELL, 20)]
    count, power = np.count_nonzero(weights, axis=2) + 1, (weights * lines**2).sum(axis=2) + 1
    around = (first + np.arange(_CELL * width) - _CELL * width // 2).clip(0, N_BINS - 1)
    # A cosmic ray is sharper than the line that is fitted to it.
    sharpness = np.abs(at(misses, around)).max(axis=2) / np.sqrt(np.abs(strongest[0]) + 1)
    amounts = [total, in_absorption, *strongest, total - strongest[0], total - sum(strongest)]
    return [
        *(np.arcsinh(one / 3) / 2 for one in amounts),
        *(np.arcsinh(one / (np.abs(total) + 3)) for one in amounts[1:4]),
        np.log(1.01 - (2 * total / power).clip(-1, 1)),
        *(np.log(0.05 + np.einsum("spc,spc->sp", one, one) * (N_BINS / one.shape[2] / count)) / 2 for one in left),
        *(np.log(0.3 + np.maximum(most, 0) / 3) for one in left for most in (one.max(axis=2), -one.min(axis=2))),
        np.arcsinh(sharpness),
        np.arcsinh(at(models, around).max(axis=2)),
        np.log1p(sky[around].mean(axis=2)),
        (at(weights, around) == 0).mean(axis=2),
        np.log(at(weights, first)[:, :, 0] / (weights.sum(axis=2) / count + 1e-9) + 0.02) / 2,
        2 * first[:, :, 0] / N_BINS - 1,
        2 * STEP * (first[:, :, 0] - shifts),
    ]
