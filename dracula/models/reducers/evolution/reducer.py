"""The fitted model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator

from dracula.core.arrays import Array, Progress, no_progress, part_of, row_slices, take, take_with_errors
from dracula.core.errors import InputError
from dracula.core.parameters import Count, Seed
from dracula.data.noise import ONE_SIGMA
from dracula.data.objects import in_groups
from dracula.models.reducers.base import Context, Reducer, ReducerParameters
from dracula.models.reducers.evolution import codes
from dracula.models.reducers.evolution.baseline import N_KNOTS, Baseline, clock, knot_weights
from dracula.models.reducers.evolution.codes import Epochs, Layers
from dracula.models.reducers.evolution.decoder import Decoder

_FEWEST_OBJECTS, _MOST_ROWS, _MOST_VALUES = 10, 20_000, 30_000_000
_ROWS_AT_ONCE = 500
_LEAST_CODE, _SPARE_CODE = 10, 4
_USUAL_STEPS, _PASSES = 1500, 50
# Objects that the networks have not seen scatter 1.3 times as far as their own do. This serves both.
_UNSEEN = 1.2


class EvolutionParameters(ReducerParameters):
    """One set of features for each object, from all its epochs. It uses errors and takes missing pixels."""

    n_components: Annotated[Count, Field(le=20)] = 6
    """Number of features."""
    phases: tuple[float, float] = (-15, 40)
    """The first and last phase to use, in days."""
    n_networks: Count = 16
    """Networks, whose answers are averaged."""
    steps: Count | None = None
    """Training steps of each. Unset: 1,500, and more beyond 3,800 spectra."""
    seed: Seed | None = None
    """Unset: SEED."""

    @field_validator("phases")
    @classmethod
    def _ascending(cls, phases: tuple[float, float]) -> tuple[float, float]:
        if not -1e4 <= phases[0] < phases[1] <= 1e4:
            raise ValueError("give the first phase and then a later one, in days")
        return phases


@dataclass
class Series:
    """Spectra of objects, every one with a phase inside the model's range."""

    matrix: Array
    errors: Array | None
    phases: Array
    objects: Array
    """(rows,) Numbered from 0, with no gap."""

    def __getitem__(self, rows: Array) -> Self:
        """In memory, with the objects numbered anew in the same order."""
        objects = np.unique(self.objects[rows], return_inverse=True)[1]
        return type(self)(*take_with_errors(self.matrix, self.errors, rows), self.phases[rows], objects)

    def batches(self) -> Iterator[Array]:
        """The rows in order of object, a few whole objects at a time."""
        order = np.argsort(self.objects, kind="stable")
        # Following an object through every knot takes about as much memory as fitting a few more spectra.
        batch = (np.cumsum(np.bincount(self.objects) + 3) // _ROWS_AT_ONCE)[self.objects[order]]
        yield from np.split(order, np.flatnonzero(np.diff(batch)) + 1)


@dataclass
class Placed:
    """For each object."""

    features: Array
    covariance: Array
    """(objects, features, features), from noise and from missing pixels and epochs."""
    by_shift: Array
    """The features' change with a shift of all the object's rows in ln λ."""
    misfit: Array
    """For each spectrum: about 1 where it is fitted as well as a usual training spectrum."""

    def covariance_with(self, shift_errors: Array) -> Array:
        """With each object's error in ln λ added."""
        changes = self.by_shift * shift_errors[:, None]
        return np.asarray(self.covariance + changes[:, :, None] * changes[:, None])


@dataclass
class EvolutionModel(Reducer):
    """Networks that fill in each object's course through time, and a decoder of that course's features."""

    parameters = EvolutionParameters
    weighted = True
    by_object = True
    has_errors = True
    needs_continuum = True

    baseline: Baseline
    networks: list[Layers]
    decoder: Decoder
    error_factors: Array
    """(features,) Set by how far the features from half of an object's epochs lie from those from all."""
    usual_misfit: float

    @classmethod
    def fit_series(cls, series: Series, settings: EvolutionParameters, context: Context) -> Self:
        from dracula.models.reducers.evolution.training import train_networks

        seed = context.seed if settings.seed is None else settings.seed
        margin = 0.04 * (settings.phases[1] - settings.phases[0])
        limits = np.clip([series.phases.min() - margin, series.phases.max() + margin], *settings.phases).round(6)
        series = _training_rows(series, settings, seed, context)
        baseline = Baseline.fit(series.matrix, series.errors, series.phases, limits)
        size = max(_LEAST_CODE, settings.n_components + _SPARE_CODE)
        steps = settings.steps or max(_USUAL_STEPS, _PASSES * len(series.phases) // 128)
        progress = part_of(context.progress, 0, 0.7)
        networks = train_networks(_epochs(baseline, series), size, settings.n_networks, steps, seed, progress)
        found = [_courses(baseline, networks, series[rows]) for rows in series.batches()]
        courses, misfits = (np.concatenate(parts) for parts in zip(*found, strict=True))
        context.progress(0.9)
        decoder = Decoder.fit(courses, settings.n_components, float(clock(np.zeros(1), limits)[0]))
        features = decoder.features(decoder.digest(courses - decoder.mean))[0]
        model = cls(baseline, networks, decoder, np.ones(settings.n_components), float(np.median(misfits)) or 1)
        return replace(model, error_factors=model._calibration(series, features, seed))

    def _calibration(self, series: Series, features: Array, seed: int) -> Array:
        counts, shuffled = np.bincount(series.objects), np.random.default_rng(seed).permutation(len(series.objects))
        shuffled = shuffled[np.argsort(series.objects[shuffled], kind="stable")]
        ranks = np.arange(len(shuffled)) - (np.cumsum(counts) - counts)[series.objects[shuffled]]
        halves = self.place(series[shuffled[ranks < (counts // 2)[series.objects[shuffled]]]])
        ratios = np.abs(halves.features - features[counts > 1]) / np.sqrt(np.einsum("okk->ok", halves.covariance))
        # Each feature's own, drawn towards that of all as far as the objects are few.
        own, common, share = (
            np.quantile(ratios, ONE_SIGMA, 0),
            np.quantile(ratios, ONE_SIGMA),
            50 / (50 + len(ratios)),
        )
        return np.asarray(_UNSEEN * (share * common + (1 - share) * own))

    @property
    def limits(self) -> Array:
        """(2,) The phases that it knows, in days."""
        return self.baseline.limits

    def place(self, series: Series, slopes: Any = None, progress: Progress = no_progress) -> Placed:
        """Fit each object's spectra together. `slopes` gives some rows' change with a shift in ln λ."""
        parts, misfit = [], np.empty(len(series.objects))
        for rows in series.batches():
            some = series[rows]
            parts.append(self._place(_epochs(self.baseline, some, slopes and slopes(some.matrix))))
            misfit[rows] = parts[-1].misfit
            progress((series.objects[rows[-1]] + 1) / (series.objects.max() + 1))
        features, covariance, by_shift, _ = map(
            np.concatenate, zip(*(vars(one).values() for one in parts), strict=True)
        )
        return Placed(features, covariance, by_shift, misfit)

    def _place(self, epochs: Epochs) -> Placed:
        decoder, fits = self.decoder, [codes.fit_codes(layers, epochs) for layers in self.networks]
        found = [_course(layers, fit.codes) for layers, fit in zip(self.networks, fits, strict=True)]
        courses, slopes = (np.array(one) for one in zip(*found, strict=True))
        digests = decoder.digest(courses - decoder.mean)
        features, response = decoder.features(digests.mean(axis=0))
        # Each is (networks, objects, ..., features).
        slopes = slopes @ decoder.undigested(response).astype(np.float32)
        apart = (digests - digests.mean(axis=0))[:, :, None] @ response.transpose(0, 2, 1)
        spread = np.linalg.solve(np.array([fit.curvature for fit in fits]), slopes)
        covariance = (slopes.transpose(0, 1, 3, 2) @ spread + apart.transpose(0, 1, 3, 2) @ apart).mean(axis=0)
        by_shift = (np.array([fit.shift_gradient for fit in fits])[:, :, None] @ spread)[:, :, 0].mean(axis=0)
        misfit = np.mean([fit.misfit for fit in fits], axis=0) / self.usual_misfit
        return Placed(features, covariance * np.outer(self.error_factors, self.error_factors), by_shift, misfit)

    def at_phases(self, features: Array, phases: Array) -> Array:
        """The row that each of some features stands for, at its own phase."""
        if len(outside := phases[~((phases >= self.limits[0]) & (phases <= self.limits[1]))]):
            raise InputError(
                f"the model knows phases from {self.limits[0]:g} to {self.limits[1]:g} days, not {outside[0]:g}"
            )
        parts = []
        for rows in row_slices(len(features), len(self.decoder.weights) * features.shape[1]):
            knots = knot_weights(clock(phases[rows], self.limits))
            parts.append((knots[:, None] @ self.decoder.courses(take(features, rows)))[:, 0])
        return self.baseline.rows(np.concatenate(parts), phases)

    @property
    def usual_phase(self) -> float:
        """Maximum light, or the nearest to it that the model knows."""
        return float(np.clip(0, *self.limits))

    def inverse_transform(self, features: Array) -> Array:
        return self.at_phases(features, np.full(len(features), self.usual_phase))

    def summary(self) -> dict[str, Any]:
        return {"phases": self.limits.tolist()}


def _training_rows(series: Series, settings: EvolutionParameters, seed: int, context: Context) -> Series:
    counts = np.bincount(series.objects)
    several = sum(len(set(series.phases[rows].round(1))) > 1 for rows in in_groups(series.objects))
    if several < (needed := max(_FEWEST_OBJECTS, settings.n_components + 1)):
        raise InputError(
            f"Evolution needs {needed} objects with two or more epochs from {settings.phases[0]:g} to "
            f"{settings.phases[1]:g} days, and has {several}; add spectra, or use another reducer"
        )
    # Objects with one spectrum say nothing of change, so they are the first to go.
    order = np.lexsort((np.random.default_rng(seed).random(len(counts)), counts == 1))
    room = min(_MOST_ROWS, _MOST_VALUES // series.matrix.shape[1])
    chosen = order[: max(int(np.cumsum(counts[order]).searchsorted(room, "right")), needed)]
    if len(chosen) < len(counts):
        context.say(f"Evolution trains on {len(chosen):,} objects drawn from the {len(counts):,}.")
    rows = np.flatnonzero(np.isin(series.objects, chosen))
    return series[rows[np.argsort(series.objects[rows], kind="stable")]]


def _epochs(baseline: Baseline, series: Series, slopes: Array | None = None) -> Epochs:
    evidence = baseline.evidence(series.matrix, series.errors, series.phases, slopes)
    return Epochs(evidence, clock(series.phases, baseline.limits), series.objects, codes.worth(series.objects))


def _course(layers: Layers, fitted: Array) -> tuple[Array, Array]:
    """(objects, N_KNOTS × coefficients), and its slopes along the code."""
    values, slopes = codes.decode(
        layers, fitted.repeat(N_KNOTS, axis=0), np.tile(np.linspace(0, 1, N_KNOTS), len(fitted))
    )
    slopes = slopes.reshape(len(fitted), N_KNOTS, fitted.shape[1], -1).transpose(0, 2, 1, 3)
    return values.reshape(len(fitted), -1), slopes.reshape(*fitted.shape, -1)


def _courses(baseline: Baseline, networks: list[Layers], series: Series) -> tuple[Array, Array]:
    """The networks' mean course of each object, and misfit of each spectrum."""
    epochs = _epochs(baseline, series)
    fits = [codes.fit_codes(layers, epochs) for layers in networks]
    courses = [_course(layers, fitted.codes)[0] for layers, fitted in zip(networks, fits, strict=True)]
    return np.mean(courses, axis=0, dtype=float), np.mean([fitted.misfit for fitted in fits], axis=0)
