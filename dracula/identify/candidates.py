"""The few redshifts at which a spectrum fits a galaxy or a quasar best, and the chance that each is the right one.

A small network ranks them, by features that are all near 1 in size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, concatenated, mean_of_known
from dracula.data.redshifts import KnownRedshifts
from dracula.identify.line_spectra import N_BINS, STEP, LineSpectra
from dracula.identify.scan import FactorMixture, Scan, weights_of
from dracula.nn.layers import Layers, dense

_CELL = 3
"""In bins. What a fit gains and misses is added up in cells this wide."""
_MOST_MODELS = 10
_LAGS = (1, 2, 4, 10, 30)


SCANNED_KINDS = ("galaxy", "quasar")
N_FREE = (6, 3)
"""For each of those: the candidates at any redshift."""
N_BOUNDED = 2
"""For each kind: those within the redshifts that the user allows."""
SAME_REDSHIFT = np.array([4, 12])
"""For each kind, in bins: candidates that are nearer than this are one."""
_LINE_CELLS = (3, 9)
"""For each kind: the width of one line, in cells of three bins."""
_SCANNED_AT_ONCE = 8


def overall_features(spectra: LineSpectra) -> Array:
    """(spectra, features) Its noise, how far its lines stand above that and how wide they are, and its coverage."""
    weights = weights_of(spectra)
    gaps = 0 * spectra.flux
    misses = np.arcsinh(spectra.lines * np.sqrt(weights) / 3) + gaps
    power = mean_of_known(misses**2) + 1e-9
    alike = [2 * mean_of_known(misses[:, lag:] * misses[:, :-lag]) / power for lag in _LAGS]
    known = np.isfinite(gaps)
    ends = [2 * one.argmax(axis=1)[:, None] / N_BINS for one in (known, known[:, ::-1])]
    noise = np.log(mean_of_known(weights + gaps) + 1e-3) / 2
    continuum = mean_of_known(spectra.mean / spectra.continuum + gaps)
    return np.hstack([np.log(9 * power), *alike, *ends, noise - 2, continuum])


def of_evidence(scan: Scan, places: Array, highest: tuple[Array, Array], apart: int) -> list[Array]:
    """Each is (spectra, places): the evidence there, against that elsewhere; and which models fit.

    `highest` (spectra, 1) are the most for this kind and for the other. A rival lies over `apart` bins away.
    """
    curves = scan.evidence.max(axis=1)
    shifts = scan.mixture.shifts[places]
    own = np.take_along_axis(curves, places, 1)
    count = curves.shape[1]
    best = curves.argmax(axis=1)[:, None]
    middle, upper = np.sort(curves, axis=1)[:, [count // 2, count * 9 // 10]].T[:, :, None]
    of_all = np.maximum(*highest)
    spread, size = upper - middle + 0.5, np.abs(of_all - middle) + 5
    next_best = np.where(np.abs(np.arange(count) - best) > apart, curves, -np.inf).max(axis=1, keepdims=True)
    rival = np.where(np.abs(places - best) <= apart, next_best, highest[0])
    of_models = np.take_along_axis(scan.evidence, places[:, None], 2).swapaxes(0, 1)
    differences = [own, own - of_all, own - rival, own - highest[1]]
    return [
        *(np.arcsinh(one / 3) / 2 for one in differences),
        *(np.arcsinh(one / spread) for one in (own - middle, *differences[1:3])),
        *(np.arcsinh(4 * one / size) for one in differences[1:]),
        2 * STEP * shifts,
        np.exp(-shifts.clip(0) / 10),
        np.exp(-shifts.clip(0) / 100),
        *np.exp((of_models - own) / (2 + 0.05 * np.abs(own))),
        *np.zeros((_MOST_MODELS - len(of_models), *own.shape)),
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
    total = gains.sum(axis=2)
    in_absorption = np.einsum("spb,spb->sp", gains, (models < 0).astype(np.float32))
    nearby = uniform_filter1d(_sums(gains, _CELL), width, mode="constant") * width
    strongest = []
    first = _CELL * nearby.argmax(axis=2)[:, :, None] + _CELL // 2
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


@dataclass
class Candidates:
    """Each array is (spectra, candidates, ...). Those at any redshift come first, and then the bounded ones."""

    shift: Array
    """ln(1 + z), in bins. NaN where there is no such candidate."""
    features: Array
    """(..., features) All that is known of how well it fits."""
    curves: Array
    """(spectra,) For each, the evidence for each kind, at each of its shifts."""


KIND_OF_CANDIDATE = np.repeat([0, 1, 0, 1], [*N_FREE, N_BOUNDED, N_BOUNDED])
IS_FREE = np.arange(len(KIND_OF_CANDIDATE)) < sum(N_FREE)


@dataclass
class Ranking:
    """The candidates of some spectra, with the chance that each is right."""

    candidates: Candidates
    chances: Array
    """(spectra, candidates) If it is a galaxy or a quasar. The free ones add up to 1, less the chance that none is."""
    best: Array
    """(spectra, SCANNED_KINDS) The place of the likeliest of each kind, at any redshift."""
    logits: Array
    """Likewise: how much likelier, in ln, it is that one of that kind is right than that none is."""

    @property
    def shifts(self) -> Array:
        return np.asarray(np.nan_to_num(np.take_along_axis(self.candidates.shift, self.best, 1)))

    @property
    def best_features(self) -> Array:
        return np.take_along_axis(self.candidates.features, self.best[:, :, None], 1)


def ranked(candidates: Candidates, rankers: list[Layers]) -> Ranking:
    logits = np.mean([dense(layers, candidates.features)[:, :, 0] for layers in rankers], axis=0, dtype=float)
    logits = np.where(np.isnan(candidates.shift), -60, logits.clip(-60, 60))
    odds = np.exp(logits)
    of_kinds = [IS_FREE & (kind == KIND_OF_CANDIDATE) for kind in range(len(SCANNED_KINDS))]
    best = np.transpose([np.where(own, logits, -np.inf).argmax(axis=1) for own in of_kinds])
    return Ranking(candidates, odds / (1 + odds @ IS_FREE)[:, None], best, np.log(odds @ np.transpose(of_kinds)))


def find_candidates(
    mixtures: Sequence[FactorMixture], spectra: LineSpectra, sky_variance: Array, bounds: tuple[Array, Array]
) -> Candidates:
    """`mixtures` are of the SCANNED_KINDS. `bounds` are each spectrum's lowest and highest shift, or NaN."""
    weights = weights_of(spectra)
    limits = np.transpose(bounds)
    parts = (slice(start, start + _SCANNED_AT_ONCE) for start in range(0, len(weights), _SCANNED_AT_ONCE))
    found = concatenated(
        [_of_few(mixtures, spectra.lines[rows], weights[rows], sky_variance, limits[rows]) for rows in parts]
    )
    shared = np.broadcast_to((overall := overall_features(spectra))[:, None], (*found.shift.shape, overall.shape[1]))
    found.features = np.concatenate([found.features, shared], axis=2, dtype=np.float32)
    return found


def _of_few(mixtures: Sequence[FactorMixture], lines: Array, weights: Array, sky: Array, limits: Array) -> Candidates:
    scans = [one.scan(lines, weights) for one in mixtures]
    curves = [scan.evidence.max(axis=1) for scan in scans]
    highest = [curve.max(axis=1, keepdims=True) for curve in curves]
    shifts = []
    features = []
    n_bounded = N_BOUNDED * bool(np.isfinite(limits).any())
    for kind, (scan, curve, apart) in enumerate(zip(scans, curves, SAME_REDSHIFT, strict=True)):
        every = scan.mixture.shifts
        allowed = np.where((every >= limits[:, :1] - apart / 2) & (every <= limits[:, 1:] + apart / 2), curve, -np.inf)
        places = np.hstack([_peaks(curve, N_FREE[kind], apart), _peaks(allowed, n_bounded, apart)])
        found = [
            *of_evidence(scan, places, (highest[kind], highest[1 - kind]), SAME_REDSHIFT.max()),
            *of_fits(scan.fitted_lines(places % len(every)), (lines, weights), sky, every[places], _LINE_CELLS[kind]),
            np.full(places.shape, 2 * kind - 1),
        ]
        shifts.append(np.full((len(lines), N_FREE[kind] + N_BOUNDED), np.nan))
        features.append(np.zeros((*shifts[-1].shape, len(found)), np.float32))
        shifts[-1][:, : places.shape[1]] = np.where(places < 0, np.nan, every[places] + _vertex(curve, places))
        features[-1][:, : places.shape[1]] = np.stack(found, axis=2)
    held = np.fromiter(zip(*curves, strict=True), object)

    def in_order(parts: list[Array]) -> Array:
        return np.hstack([*(part[:, :-N_BOUNDED] for part in parts), *(part[:, -N_BOUNDED:] for part in parts)])

    return Candidates(in_order(shifts), in_order(features), held)


def _peaks(curves: Array, count: int, apart: int) -> Array:
    """(curves, count) The places of the highest, each over `apart` from any higher one; -1 where there are too few."""
    left = curves.copy()
    places = np.empty((len(curves), count), int)
    rows = np.arange(len(curves))
    left[:, 1:-1][(curves[:, 1:-1] < curves[:, 2:]) | (curves[:, 1:-1] < curves[:, :-2])] = -np.inf
    for number in range(count):
        places[:, number] = np.where(left[rows, place := left.argmax(axis=1)] > -np.inf, place, -1)
        left[rows[:, None], (place[:, None] + np.arange(-apart, apart + 1)).clip(0, left.shape[1] - 1)] = -np.inf
    return places


def _vertex(curves: Array, places: Array) -> Array:
    """How far from each place, in bins, a parabola through it and its neighbours peaks."""
    left, middle, right = (
        np.take_along_axis(curves, (places + step).clip(0, curves.shape[1] - 1), 1) for step in (-1, 0, 1)
    )
    return np.asarray(((right - left) / np.maximum(2 * (2 * middle - left - right), 1e-6)).clip(-0.5, 0.5))


SURE_OF_REDSHIFT = 0.95
_LEAST_CHANCE_WITHIN = 0.01
"""A spectrum that is sure of one redshift contradicts others that have less than this chance."""


@dataclass
class BestCandidates:
    """For each spectrum, taken as a galaxy or as a quasar. Shifts are ln(1 + z) in bins, and each is (spectra,)."""

    shift: Array
    """The best within the redshifts that are allowed."""
    chance: Array
    """That it is right, if those are."""
    free_shift: Array
    """The best of all."""
    is_contradicted: Array
    other_shift: Array
    other_chance: Array
    other_kind: Array
    """Of the likeliest candidate at another redshift: its shift, its chance, and its place in SCANNED_KINDS."""


def best_candidates(ranking: Ranking, kinds: Array, given: KnownRedshifts) -> BestCandidates:
    """`kinds` (spectra,) are places in SCANNED_KINDS."""
    shifts = ranking.candidates.shift
    chances = ranking.chances
    rows = np.arange(len(kinds))
    low, high = (np.log1p(one)[:, None] / STEP for one in given.bounds)
    margin = SAME_REDSHIFT[kinds][:, None]
    is_own = kinds[:, None] == KIND_OF_CANDIDATE
    is_within = (shifts >= low - margin) & (shifts <= high + margin)
    # A bounded candidate may be one of the free ones again.
    is_repeated = (np.abs(shifts[:, :, None] - shifts[:, None, IS_FREE]) < 1.5) & (
        KIND_OF_CANDIDATE[:, None] == KIND_OF_CANDIDATE[IS_FREE]
    )
    counted = chances * np.where(np.isnan(low), IS_FREE, is_within & (IS_FREE | ~is_repeated.any(axis=2)))
    best = np.where(is_own, counted, -1).argmax(axis=1)
    free = ranking.best[rows, kinds]
    is_same, is_as_free = (np.abs(shifts - shifts[rows, one, None]) <= margin for one in (best, free))
    total = counted.sum(axis=1) + (1 - chances @ IS_FREE).clip(1e-12)
    other = np.where(is_same, -1, counted).argmax(axis=1)
    is_sure = (chances * is_as_free) @ IS_FREE > SURE_OF_REDSHIFT
    return BestCandidates(
        np.where(counted[rows, best] > 0, shifts[rows, best], np.nan),
        (counted * is_same).sum(axis=1) / total,
        shifts[rows, free],
        np.isfinite(low[:, 0]) & is_sure & ~is_within[rows, free] & (counted.sum(axis=1) < _LEAST_CHANCE_WITHIN),
        shifts[rows, other],
        np.where(is_same, 0, counted)[rows, other] / total,
        KIND_OF_CANDIDATE[other],
    )
