"""All that bears on what kind of object a spectrum is: the typer's reading, and the best fit of each kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dracula.core.arrays import Array, mean_of_known, row_windows, rows_of_fields
from dracula.core.stored import Stored
from dracula.data.kinds import KINDS
from dracula.data.redshifts import KnownRedshifts
from dracula.data.spectrum import Spectrum
from dracula.embed.factors.likelihood import Likelihood, Pixels
from dracula.identify.candidates import Ranking, find_candidates, overall_features, ranked
from dracula.identify.line_spectra import N_BINS, STEP, LineSpectra
from dracula.identify.model import Typer
from dracula.identify.posterior import Posterior
from dracula.identify.scan import FIRST_SHIFT, SCATTER, FactorMixture, weights_of
from dracula.nn.layers import Layers
from dracula.prepare.continuum import running_mean

_SMOOTHING = 5
"""In bins. The χ² is of residuals that are smoothed this much, which noise hides less."""
_BROAD_LAG = 8


FITTED_KINDS = KINDS[:4]
"""Those that have models: transient, star, galaxy and quasar."""
_LEAST_CHANCE = 1e-5
_OF_BEST_CANDIDATE = [0, 2, 4, 10, 11]
"""Which of its features: its evidence, its lead over the next, its height above the rest, and its redshift."""


class Fits(NamedTuple):
    """Of some spectra."""

    lines: Array
    """(spectra, N_BINS) In the observed frame; 0 beyond the model's range."""
    gain: Array
    """(spectra,) The logarithm of the likelihood, over that of a spectrum with no lines."""
    misfit: Array
    """(spectra,) The logarithm of the χ² per bin."""


def at_rest(spectra: LineSpectra, shifts: Array, bins: tuple[int, int]) -> Pixels:
    """The lines from one rest bin up to another. `shifts` are ln(1 + z) in bins, and are rounded."""
    starts, length = bins[0] + np.round(shifts).astype(int), bins[1] - bins[0]
    lines = row_windows(spectra.lines, starts, length, 0)
    variance = row_windows(spectra.variance, starts, length, np.inf)
    return Pixels(lines, variance + np.float32(SCATTER / 9), np.ones((len(lines), 1)))


@dataclass(eq=False)
class RestModel(Stored):
    """On the bins of `LineSpectra`, continued to the blue."""

    likelihood: Likelihood
    first_bin: int
    usual_misfits: Array
    """Evenly spaced quantiles of those of spectra that it rightly fitted, and had not seen."""

    def fit(self, spectra: LineSpectra, shifts: Array) -> Fits:
        """At these ln(1 + z), in bins."""
        model = self.likelihood
        starts = -self.first_bin - np.round(shifts).astype(int)
        found = model.fit_once(at_rest(spectra, shifts, (self.first_bin, self.first_bin + len(model.mean))))
        lines = row_windows(found.coefficients.astype(np.float32) @ model.design, starts, N_BINS, 0)
        scatter = row_windows(np.broadcast_to(model.scatter, found.weights.shape), starts, N_BINS, np.inf)
        cost = (found.coefficients[:, 1:] ** 2).sum(axis=1) - np.linalg.slogdet(found.covariance[:, 1:, 1:])[1]
        gain = np.einsum("sb,sb->s", weights_of(spectra) * lines, spectra.lines - lines / 2) - cost / 2
        return Fits(lines, gain, _misfit(spectra.lines - lines + 0 * spectra.flux, spectra.variance, scatter))

    def quality(self, misfit: Array) -> Array:
        """The share of the right fits that are worse: near a half for a usual one, and near 0 for a poor one."""
        return np.asarray(np.interp(misfit, self.usual_misfits, np.linspace(1, 0, len(self.usual_misfits))))


def _misfit(residuals: Array, variance: Array, scatter: Array) -> Array:
    """The mean of two measures. Coarse pixels hide noise from the first, so the second goes by the residuals' own."""
    smooth = running_mean(np.where(np.isfinite(scatter), residuals, np.nan), _SMOOTHING) + 0 * residuals
    lag = _BROAD_LAG
    noise = variance / _SMOOTHING + np.minimum(scatter, 1) / 2 + SCATTER / 9
    bends = np.abs(2 * smooth[:, lag:-lag] - smooth[:, : -2 * lag] - smooth[:, 2 * lag :])
    rough = np.pad(running_mean(bends, 101) ** 2 / 3.8, ((0, 0), (lag, lag)), "edge")
    narrow, broad = (np.log(mean_of_known(smooth**2 / one)[:, 0] + 0.05) for one in (noise, np.maximum(noise, rough)))
    return np.asarray((narrow + broad) / 2)


@dataclass
class Evidence:
    """Of some spectra. Each array has a line for each."""

    lines: LineSpectra
    ranking: Ranking
    by_kind: Array
    """(spectra, KINDS) The typer's own probabilities."""
    categories: Array
    shifts: Array
    misfits: Array
    """These are (spectra, FITTED_KINDS): the model that was fitted, at what ln(1 + z) in bins, and its ln χ²."""
    transient_error: Array
    """(spectra,) The 1σ of the first of those shifts."""
    features: Array
    """(spectra, features) All of this, for the network that weighs it."""


@dataclass(eq=False)
class FactorModels(Stored):
    """The shipped models of lines."""

    sky_variance: Array
    mixtures: list[FactorMixture] = field(metadata={"stored_as": "families"})
    """Of galaxies and of quasars."""
    rankers: list[Layers]
    """Each gives the logit that a candidate redshift is right."""
    at_rest: dict[str, RestModel]
    """By `category_of` a type."""

    def fitted(self, lines: LineSpectra, categories: Array, shifts: Array) -> Fits:
        """Each spectrum by the model of its own category. NaN for one that has no model."""
        found = Fits(np.full(lines.lines.shape, np.nan, np.float32), *np.full((2, len(shifts)), np.nan))
        for name in set(categories.tolist()) & self.at_rest.keys():
            rows = np.flatnonzero(categories == name)
            for whole, part in zip(
                found, self.at_rest[name].fit(rows_of_fields(lines, rows), shifts[rows]), strict=True
            ):
                whole[rows] = part
        return found

    def qualities(self, categories: Array, misfits: Array) -> Array:
        """The `fit_quality` of each of those fits."""
        pairs = zip(categories.tolist(), misfits, strict=True)
        return np.array([self.at_rest[name].quality(one) if np.isfinite(one) else np.nan for name, one in pairs])

    def evidence(
        self, spectra: Sequence[Spectrum], typer: Typer, posterior: Posterior, given: KnownRedshifts
    ) -> Evidence:
        """`posterior` is the typer's for these spectra, given their redshifts."""
        lines, (low, high) = LineSpectra.of(spectra, self.sky_variance), (np.log1p(one) / STEP for one in given.bounds)
        ranking = ranked(find_candidates(self.mixtures, lines, self.sky_variance, (low, high)), self.rankers)
        by_type = posterior.mass.sum(axis=1, dtype=float)
        kinds = typer.kinds
        categories = typer.categories
        totals = by_type @ (categories[:, None] == categories)
        names = np.transpose([categories[np.where(kinds == kind, totals, -1).argmax(axis=1)] for kind in FITTED_KINDS])
        found = posterior.solution(posterior.of_types(names[:, :1] == categories), np.zeros(len(by_type), int))
        # A galaxy is made of stars, so its fit also finds a star that moves fast.
        of_stars = np.where(np.abs(ranking.shifts[:, 0]) <= -FIRST_SHIFT + 0.5, ranking.shifts[:, 0], 0)
        shifts = np.column_stack([found.shift * typer.grid.step / STEP, of_stars, ranking.shifts])
        fits = [self.fitted(lines, *of_kind) for of_kind in zip(names.T, shifts.T, strict=True)]
        by_kind = by_type @ (kinds[:, None] == KINDS)
        gains = [one.gain for one in fits]
        misfits = np.transpose([one.misfit for one in fits])
        size = np.max(gains, axis=0).clip(0) + 10
        features = [
            np.log(by_kind + _LEAST_CHANCE) / 4,
            np.arcsinh(ranking.logits / 3),
            ranking.best_features[:, :, _OF_BEST_CANDIDATE].reshape(len(by_kind), -1),
            *(np.arcsinh(one / 5) / 2 for one in gains),
            *(
                np.arcsinh((one - other) / scale) / 2
                for one, other in combinations(gains, 2)
                for scale in (5, size / 10)
            ),
            misfits,
            overall_features(lines),
        ]
        error = found.shift_error * typer.grid.step / STEP
        for_network = np.column_stack(features).astype(np.float32)
        return Evidence(lines, ranking, by_kind, names, shifts, misfits, typer.redshift_factor * error, for_network)
