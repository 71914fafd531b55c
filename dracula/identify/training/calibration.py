"""From trained networks to a typer. Each row is judged by the one network that has not seen its object."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from dracula.core.arrays import Array
from dracula.identify.answers import ROWS_AT_ONCE
from dracula.identify.grid import GRID, age_of, signal_to_noise
from dracula.identify.model import Typer
from dracula.identify.network import Weights
from dracula.identify.posterior import Posterior
from dracula.identify.training.examples import TyperExamples
from dracula.nn.calibration import error_factor

_FEWEST_DATED = 9  # Objects of known phase that a type needs before its ages are given.
_LEAST_GAIN_IN_AGE = 0.7  # Their mean miss must be under this share of that of the median age.
_LATE = 150  # Days from maximum light.
_KINDNESS = 0.75  # Each group counts by this power of its number of objects, since observers single out the rare.
_PULL_OF_OFFSETS = 2.0
_FEWEST_AVERAGED = 5  # Objects in each bin of a typical spectrum.
_FEWEST_TO_CALIBRATE = 20  # With fewer spectra, errors are left as the networks give them.
_WRONG_SOLUTION = 16
_AGE_WIDTH = 0.3


def unseen_posterior(typer: Typer, flux: Array, folds: Array) -> Posterior:
    """Each row as the network of its fold reads it."""
    parts, order = [], np.argsort(folds, kind="stable")
    for fold, weights in enumerate(typer.networks):
        member, rows = replace(typer, networks=[weights]), flux[folds == fold]
        parts += [member.read(rows[start : start + ROWS_AT_ONCE]) for start in range(0, len(rows), ROWS_AT_ONCE)]
    return Posterior(typer.grid, *map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))[
        order.argsort()
    ]


def calibrated(networks: list[Weights], examples: TyperExamples, folds: Array) -> Typer:
    """With probabilities and errors that hold for new objects, and with the typical spectra."""
    drawn, expected = examples.shares()
    offsets = np.log(expected / drawn / np.sqrt(examples.emphasis()))
    folds, examples = folds[examples.is_real], examples[examples.is_real]
    typer = Typer(examples.types, networks, np.zeros(len(offsets)))
    temperature = _temperature(unseen_posterior(typer, examples.flux, folds), offsets, examples, typer.membership)
    typer = replace(typer, offsets=offsets, temperature=temperature)
    by_group = unseen_posterior(typer, examples.flux, folds).mass.sum(axis=1, dtype=float) @ typer.membership.T
    typer = replace(typer, offsets=offsets + _group_offsets(by_group, examples) @ typer.membership)
    posterior, group = unseen_posterior(typer, examples.flux, folds), examples.group_numbers
    found = posterior.solution(posterior.of_types(typer.membership[group]), group)
    types = (posterior.mass.sum(axis=1) * examples.labels).argmax(axis=1)
    shifts = GRID.shift_of(examples.redshift)
    is_placed = examples.is_transient & (np.abs(found.shift - shifts) < _WRONG_SOLUTION)
    is_dated, once = is_placed & np.isfinite(examples.phase), examples.once_each()
    ages = np.where(is_dated, age_of(examples.phase), found.age)
    return replace(
        typer,
        # Spectra in the rest frame are easier than those that users bring.
        redshift_factor=_factor(found.shift - shifts, found.shift_error, once * is_placed * (shifts != 0)),
        age_factor=_factor(found.age - ages, found.age_error, once * is_dated),
        also_placed=sorted(
            {"galaxy", *np.array(typer.types)[types[~examples.is_transient & np.isfinite(shifts)]].tolist()}
        ),
        tells_nebular=len(np.unique(examples.objects[is_dated & (examples.phase > _LATE)])) >= 3 * _FEWEST_DATED,
        dated=[
            name
            for kind, name in enumerate(typer.types)
            if _are_borne_out(*(one[is_dated & (types == kind)] for one in (found.age, ages, examples.objects)))
        ],
        typical=np.array(
            [_typical(examples[rows], ages[rows]) for rows in is_placed & (types == np.arange(len(offsets))[:, None])],
            np.float16,
        ),
    )


def _are_borne_out(found: Array, true: Array, objects: Array) -> bool:
    """Whether one type's ages, for unseen spectra of enough objects, are clearly better than one guess for all."""
    _, owners, counts = np.unique(objects, return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_DATED:
        return False
    misses, of_guess = (np.average(np.abs(one - true), weights=1 / counts[owners]) for one in (found, np.median(true)))
    return bool(misses < _LEAST_GAIN_IN_AGE * of_guess)


def _temperature(plain: Posterior, offsets: Array, examples: TyperExamples, membership: Array) -> float:
    """The one that makes the transients' true groups likeliest."""
    chosen = examples.is_transient
    logits, truth = np.log(plain.mass[chosen]), membership[examples.group_numbers[chosen]]

    def loss(temperature: float) -> float:
        odds = np.exp(logits / temperature + offsets).sum(axis=1)
        right = (odds * truth).sum(axis=1) / odds.sum(axis=1)
        return float(-np.average(np.log(right + 1e-3), weights=examples.once_each()[chosen]))

    return round(float(minimize_scalar(loss, bounds=(0.7, 4), options={"xatol": 0.005}).x), 2)


def _group_offsets(by_group: Array, examples: TyperExamples) -> Array:
    """(groups,) What makes the transients' groups likeliest. Networks learn a rare group's few objects by heart, and so
    give too little to a new one.
    """
    chosen = examples.is_transient
    logs, groups, once = np.log(by_group[chosen] + 1e-12), examples.group_numbers[chosen], examples.once_each()[chosen]
    counts = np.bincount(groups, once, by_group.shape[1])
    weights = once * (counts[groups] / counts.max()) ** (_KINDNESS - 1)

    def loss(offsets: Array) -> float:
        right = softmax(logs + offsets * (counts > 0), axis=1)[np.arange(len(groups)), groups]
        return float(-weights @ np.log(right + 1e-2) + _PULL_OF_OFFSETS * offsets @ offsets)

    found = minimize(loss, np.zeros(len(counts))).x
    return np.asarray((found - np.average(found, weights=counts)) * (counts > 0))


def _factor(misses: Array, errors: Array, weights: Array) -> float:
    if (used := weights > 0).sum() < _FEWEST_TO_CALIBRATE:
        return 1.0
    return round(float(error_factor(misses[used] / errors[used], weights[used])), 3)


def _typical(examples: TyperExamples, ages: Array) -> Array:
    """(ages, rest bins) The mean lines of one type. No mean rests on so few objects that it gives one of them away."""
    if not len(examples):
        return np.full((len(GRID.ages), len(GRID.rest_bins)), np.nan)
    lines, _, known = GRID.split(examples.flux)
    places = GRID.rest_bins + GRID.shift_of(examples.redshift).round().astype(int)[:, None]
    inside, places = (places >= 0) & (places < GRID.n_bins), places.clip(0, GRID.n_bins - 1)
    lines, known = np.take_along_axis(lines.clip(-1, 8), places, 1), np.take_along_axis(known, places, 1) & inside
    quality = np.clip(signal_to_noise(examples.flux) / 15, 0.05, 1)
    objects = np.unique(examples.objects, return_inverse=True)[1]
    means = []
    for age in GRID.ages:
        nearness = (1 + ((ages - age) / _AGE_WIDTH) ** 2) ** -2
        weights = known * (quality * nearness / np.maximum(np.bincount(objects, nearness), 1)[objects])[:, None]
        by_object = np.zeros((objects.max() + 1, len(GRID.rest_bins)))
        np.add.at(by_object, objects, weights)
        # The heaviest few objects weigh the same, so none is more than a fifth of a mean.
        most = np.sort(by_object, axis=0)[-_FEWEST_AVERAGED] if len(by_object) >= _FEWEST_AVERAGED else 0
        weights *= np.minimum(most / np.maximum(by_object, 1e-30), 1)[objects]
        total = weights.sum(axis=0)
        means.append((weights * lines).sum(axis=0) / np.where(total > 0, total, np.nan))
    return np.array(means)
