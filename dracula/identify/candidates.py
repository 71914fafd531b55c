"""The few redshifts at which a spectrum fits a galaxy or a quasar best, and the chance that each is the right one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, concatenated
from dracula.data.redshifts import KnownRedshifts
from dracula.identify.candidate_features import of_evidence, of_fits, overall_features
from dracula.identify.line_spectra import STEP, LineSpectra
from dracula.identify.scan import Families, weights_of
from dracula.nn.layers import Layers, dense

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
    odds, of_kinds = np.exp(logits), [IS_FREE & (kind == KIND_OF_CANDIDATE) for kind in range(len(SCANNED_KINDS))]
    best = np.transpose([np.where(own, logits, -np.inf).argmax(axis=1) for own in of_kinds])
    return Ranking(candidates, odds / (1 + odds @ IS_FREE)[:, None], best, np.log(odds @ np.transpose(of_kinds)))


def find_candidates(
    families: Sequence[Families], spectra: LineSpectra, sky_variance: Array, bounds: tuple[Array, Array]
) -> Candidates:
    """`families` are of the SCANNED_KINDS. `bounds` are each spectrum's lowest and highest shift, or NaN."""
    weights, limits = weights_of(spectra), np.transpose(bounds)
    parts = (slice(start, start + _SCANNED_AT_ONCE) for start in range(0, len(weights), _SCANNED_AT_ONCE))
    found = concatenated(
        [_of_few(families, spectra.lines[rows], weights[rows], sky_variance, limits[rows]) for rows in parts]
    )
    shared = np.broadcast_to((overall := overall_features(spectra))[:, None], (*found.shift.shape, overall.shape[1]))
    found.features = np.concatenate([found.features, shared], axis=2, dtype=np.float32)
    return found


def _of_few(families: Sequence[Families], lines: Array, weights: Array, sky: Array, limits: Array) -> Candidates:
    scans = [one.scan(lines, weights) for one in families]
    curves = [scan.evidence.max(axis=1) for scan in scans]
    highest, shifts, features = [curve.max(axis=1, keepdims=True) for curve in curves], [], []
    n_bounded = N_BOUNDED * bool(np.isfinite(limits).any())
    for kind, (scan, curve, apart) in enumerate(zip(scans, curves, SAME_REDSHIFT, strict=True)):
        every = scan.families.shifts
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
    left, places, rows = curves.copy(), np.empty((len(curves), count), int), np.arange(len(curves))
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
    shifts, chances, rows = ranking.candidates.shift, ranking.chances, np.arange(len(kinds))
    low, high = (np.log1p(one)[:, None] / STEP for one in given.bounds)
    margin, is_own = SAME_REDSHIFT[kinds][:, None], kinds[:, None] == KIND_OF_CANDIDATE
    is_within = (shifts >= low - margin) & (shifts <= high + margin)
    # A bounded candidate may be one of the free ones again.
    is_repeated = (np.abs(shifts[:, :, None] - shifts[:, None, IS_FREE]) < 1.5) & (
        KIND_OF_CANDIDATE[:, None] == KIND_OF_CANDIDATE[IS_FREE]
    )
    counted = chances * np.where(np.isnan(low), IS_FREE, is_within & (IS_FREE | ~is_repeated.any(axis=2)))
    best, free = np.where(is_own, counted, -1).argmax(axis=1), ranking.best[rows, kinds]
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
