"""Outliers of several objects that are strange in the same way, and stand apart from the ordinary spectra.

A spectrum has two signatures of its strangeness. One is where a model misses it, which shows a feature that no model
has learnt. The other is how it differs from the most similar ordinary spectra, which shows a class like the type Iax.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, median_of_known
from dracula.search.scoring import FittedRows
from dracula.search.verdicts import CANDIDATE_PERCENTILE
from dracula.search.windows import windows_of

FEWEST_OBJECTS = 30
"""In a smaller sample, nothing is both rare and shared."""
FEWEST_MEMBERS = 3
"""Objects in a group."""
_SEARCHED_VALUES = 1_500_000
_FEWEST_SEARCHED = 600
_MOST_SEARCHED = 2500
_NEAREST_ORDINARY = 10
_NOISE_SIGMAS = 2.5
"""This much of each window's miss is put down to noise."""
_LEAST_LIKENESS = 0.5
"""The mean cosine between the signatures of a group's members."""
# A row's strength is how much of a group's signature it has, where the median member has 1. Members have over the
# first. The shoulder reaches from there down to the second, or to so many σ of the ordinary rows' strengths.
_MEMBER_STRENGTH = 0.6
_SHOULDER_STRENGTH = 0.3
_SHOULDER_SIGMAS = 3.5
_HIGHEST_SHOULDER = 0.5
"""If the ordinary rows reach higher, nothing shows the group to stand apart."""
_MOST_CHANCE_OF_A_TAIL = 0.035
_MEMBERS_PER_SHOULDER_ROW = 5
_MOST_MEMBERS_OVER_CORE = 1.5
"""If many more rows have the signature than were found to be alike, it is a common one."""
_LEADING_SHARE = 0.9
_MOST_CHANCE = 0.01
_SHIFTS = 100


@dataclass
class RareGroup:
    members: Array
    """Their places among the rows that were searched."""
    chance: float
    """That so many objects would be as alike, if the features of each lay at a random place."""


@dataclass
class Searched:
    """The strangest rows, and a sample of the others. Each array is (rows,)."""

    fitted: FittedRows
    objects: Array
    scores: Array
    is_artefact: Array
    """Such a row starts no group, though it may join one."""
    stands_for: Array
    """How many of the whole sample's rows each stands for."""


def rows_to_search(scores: Array, is_eligible: Array, n_columns: int) -> tuple[Array, Array]:
    """Of a whole sample: the places of the strangest rows and of some others, and how many rows each stands for."""
    ranked = np.flatnonzero(is_eligible)[np.argsort(-scores[is_eligible], kind="stable")]
    count = int(np.clip(_SEARCHED_VALUES // n_columns, _FEWEST_SEARCHED, _MOST_SEARCHED))
    step = 1 if len(ranked) <= count else -(-(len(ranked) - count // 2) // (count // 2))
    places = np.r_[ranked[: count // 2], ranked[count // 2 :: step]]
    stands_for = np.where(np.arange(len(places)) < count // 2, 1, step)
    return np.sort(places), stands_for[np.argsort(places)]


def rare_groups(rows: Searched) -> list[RareGroup]:
    """The surest first. No row is in two."""
    is_candidate = (rows.scores > CANDIDATE_PERCENTILE) & ~rows.is_artefact & (rows.stands_for == 1)
    if len(np.unique(rows.objects[is_candidate])) < FEWEST_MEMBERS:
        return []
    n_columns = rows.fitted.values.shape[1]
    misses = rows.fitted.window_misses
    beyond_noise = misses - misses.clip(-_NOISE_SIGMAS, _NOISE_SIGMAS)
    middle = np.nan_to_num(median_of_known(rows.fitted.model, axis=0))
    departures = np.where(np.isfinite(rows.fitted.model), rows.fitted.values - middle, 0).clip(-1e15, 1e15)
    differences = _from_nearest_ordinary(departures.astype(np.float32), middle, rows)
    found = [
        *_groups_by(misses, beyond_noise, windows_of(n_columns)[1], is_candidate, rows),
        *_groups_by(differences, differences, np.ones(n_columns), is_candidate, rows),
    ]
    groups: list[RareGroup] = []
    is_taken = np.zeros(len(is_candidate), bool)
    found = [one for one in found if not _ends_a_sequence(one.members, departures, differences, rows)]
    for group in sorted(found, key=lambda one: one.chance):
        if is_taken[group.members].mean() < 0.5:  # Otherwise it is an earlier group, found again.
            groups.append(RareGroup(group.members[~is_taken[group.members]], group.chance))
            is_taken[group.members] = True
    return groups


def _ends_a_sequence(members: Array, departures: Array, differences: Array, rows: Searched) -> bool:
    """Whether the ordinary rows most like the members already lead the others in the way that the members differ.

    Galaxies with the strongest [O III] are alike and strange, but they are only the far end of the rest.
    """
    direction = _unit(differences[members]).sum(axis=0)
    of_nearest = np.median((departures[members] - differences[members]) @ direction)
    of_ordinary = departures[rows.scores <= CANDIDATE_PERCENTILE] @ direction
    return bool(np.mean(of_ordinary < of_nearest) > _LEADING_SHARE)


def _from_nearest_ordinary(values: Array, middle: Array, rows: Searched) -> Array:
    """(rows, columns) Each row less the mean of the most similar ordinary rows of other objects; 0 if not known.

    The `values` are the rows' departures from the `middle` of their fits.
    """
    is_known = np.isfinite(rows.fitted.model)
    known = is_known.astype(np.float32)
    ordinary = np.flatnonzero((rows.scores <= CANDIDATE_PERCENTILE) & ~rows.is_artefact)
    if len(ordinary) <= _NEAREST_ORDINARY:
        return np.zeros_like(values)
    # The fits stand for the ordinary rows, so that the nearest are not merely the least noisy.
    fits = np.where(is_known, rows.fitted.model - middle, 0)[ordinary].astype(np.float32)
    shared = known @ known[ordinary].T
    distances = (values**2 @ known[ordinary].T + known @ (fits**2).T - 2 * values @ fits.T) / np.maximum(shared, 1)
    distances[(rows.objects[:, None] == rows.objects[ordinary]) | (shared < known.sum(axis=1)[:, None] / 2)] = np.inf
    nearest = np.argpartition(distances, _NEAREST_ORDINARY, axis=1)[:, :_NEAREST_ORDINARY]
    counts = sum(known[ordinary[one]] for one in nearest.T)
    means = sum(values[ordinary[one]] for one in nearest.T) / np.maximum(counts, 1)
    return np.asarray((values - means) * known * (counts > 0))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors.astype(float), axis=-1, keepdims=True) + 1e-30), np.float32)


def _groups_by(
    signatures: Array, cleaned: Array, widths: Array, is_candidate: Array, rows: Searched
) -> Iterator[RareGroup]:
    """By one kind of signature, which every row has. Once `cleaned`, they hold less noise.

    A signature runs along the spectrum once for each of the `widths` of its entries.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.special import bdtrc

    candidates = np.flatnonzero(is_candidate)
    _, of_object, n_spectra = np.unique(rows.objects[candidates], return_inverse=True, return_counts=True)
    sizes = np.sqrt(np.einsum("rc,rc->r", cleaned, cleaned, dtype=float))
    directions = cleaned / (sizes[:, None] + 1e-30).astype(np.float32)
    likeness = directions[candidates] @ directions[candidates].T
    tree = linkage((1 - likeness[np.triu_indices(len(candidates), 1)]).clip(0), "average")
    branches = fcluster(tree, 1 - _LEAST_LIKENESS, "distance")
    for branch in np.unique(branches):
        core = candidates[branches == branch]
        objects, owners, counts = np.unique(rows.objects[core], return_inverse=True, return_counts=True)
        if len(objects) < FEWEST_MEMBERS:
            continue
        shares = directions[core] / counts[owners, None].astype(np.float32)
        template = _unit(shares.sum(axis=0))
        strengths = signatures @ template
        # A member is compared with the other objects alone, or its own noise would speak for it.
        of_others = _unit((owners[:, None] != owners) @ shares)
        strengths[core] = (signatures[core] * of_others).sum(axis=1)
        cosines = directions @ template
        strange_otherwise = sizes**2 * (1 - cosines**2)
        may_shade = strange_otherwise <= np.median(strange_otherwise[core])
        if (members := _members_if_apart(strengths, cosines, may_shade, core, rows)) is None:
            continue
        runs = np.split(template, np.flatnonzero(np.diff(widths)) + 1)
        moved = [np.concatenate([np.roll(one, len(one) * turn // _SHIFTS) for one in runs]) for turn in range(_SHIFTS)]
        least_likeness = np.quantile((directions[core] * of_others).sum(axis=1), 0.25)
        matches = (np.array(moved) @ directions[candidates].T >= least_likeness).mean(axis=0)
        chance_of_one = np.average(matches, weights=1 / n_spectra[of_object])
        # Any object might be the first of a group, and each of the others matches it with that chance.
        chance = len(n_spectra) / len(objects) * float(bdtrc(len(objects) - 2, len(n_spectra) - 1, chance_of_one))
        if chance < _MOST_CHANCE:
            yield RareGroup(members, chance)


def _members_if_apart(strengths: Array, cosines: Array, may_shade: Array, core: Array, rows: Searched) -> Array | None:
    """The rows with a group's signature; None if other rows shade into them, as at the end of any sequence.

    Only a row that is no stranger in other ways than the group's `core` is part of such a sequence, and `may_shade`.
    """
    from scipy.special import bdtrc

    if (usual := np.median(strengths[core])) <= 0:
        return None
    strengths = strengths / usual
    ordinary = np.abs(strengths[(rows.scores <= CANDIDATE_PERCENTILE) & (strengths != 0)])
    lowest = max(_SHOULDER_STRENGTH, _SHOULDER_SIGMAS * 1.4826 * np.median(ordinary) if len(ordinary) else 0)
    is_member = strengths > _MEMBER_STRENGTH
    is_member[core] |= strengths[core] > lowest  # A noisy spectrum shows less of the same signature.
    is_on_shoulder = (strengths > lowest) & may_shade & ~np.isin(rows.objects, rows.objects[is_member])
    n_members, n_on_shoulder = (round(rows.stands_for[one].sum()) for one in (is_member, is_on_shoulder))
    # A tail has at least as many rows on the shoulder as beyond it.
    is_tail = bdtrc(n_members - 1, n_members + n_on_shoulder, 0.5) > _MOST_CHANCE_OF_A_TAIL
    if is_tail or lowest > _HIGHEST_SHOULDER or n_members < _MEMBERS_PER_SHOULDER_ROW * n_on_shoulder:
        return None
    is_member |= (strengths > _HIGHEST_SHOULDER) & (cosines > _LEAST_LIKENESS)
    members = np.flatnonzero(is_member & (rows.stands_for == 1))
    is_by_its_core = len(members) <= _MOST_MEMBERS_OVER_CORE * len(core)
    return members if is_by_its_core and len(np.unique(rows.objects[members])) >= FEWEST_MEMBERS else None
