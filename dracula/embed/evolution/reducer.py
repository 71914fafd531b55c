"""The fitted model: from an object's spectra to its features, and from features to a spectrum at any phase."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from astropy.table import Table
from pydantic import Field, field_validator

from dracula.core.arrays import Array, Progress, concatenated, no_progress, row_slices, take
from dracula.core.errors import InputError
from dracula.core.parameters import Count, Seed
from dracula.data.columns import column_named
from dracula.data.selection import Where
from dracula.embed.base import Reducer, ReducerParameters
from dracula.embed.evolution import codes
from dracula.embed.evolution.baseline import Baseline, clock, knot_weights
from dracula.embed.evolution.codes import Epochs, Layers
from dracula.embed.evolution.decoder import Decoder
from dracula.embed.evolution.series import Dated, ObjectFeatures, SpectralSeries


class EvolutionParameters(ReducerParameters):
    """One set of features for each object, from all its epochs. It uses errors and takes missing pixels."""

    gives_objects = True

    n_components: Annotated[Count, Field(le=20)] = 6
    """Number of features."""
    phases: tuple[float, float] = (-15, 40)
    """The first and last phase to use, in days."""
    n_networks: Count = 16
    """Networks, whose answers are averaged."""
    steps: Count | None = None
    """Training steps of each. Unset: from 100 for a few dozen spectra to 1,500, and more beyond 3,800."""
    seed: Seed | None = None
    """Unset: SEED."""

    @field_validator("phases")
    @classmethod
    def _ascending(cls, phases: tuple[float, float]) -> tuple[float, float]:
        if not -1e4 <= phases[0] < phases[1] <= 1e4:
            raise ValueError("give the first phase and then a later one, in days")
        return phases

    def subjects(self, rows: Table) -> Dated:
        return Dated.of(rows, self.phases)

    def mask_rules(self, rows: Table, where: Where, one_per_object: bool) -> tuple[Where, bool]:
        """A range of phases means nothing for a whole object, and each has one row of features anyway."""
        return {name: value for name, value in where.items() if column_named(rows.colnames, name) != "phase"}, False


@dataclass
class EvolutionModel(Reducer):
    """Networks that fill in each object's trajectory through time, and a decoder of that trajectory's features."""

    name = "Evolution"
    parameters = EvolutionParameters
    weighted = True
    has_errors = True
    needs_continuum = True

    baseline: Baseline
    networks: list[Layers]
    decoder: Decoder
    error_factors: Array
    """(features,) What the features' errors are multiplied by. `calibration.py` sets it, and the fields below."""
    usual_misfit: float
    """The median misfit of a spectrum."""
    date_error_factor: float = 1.0
    """What the error of a fitted date of maximum is multiplied by."""

    @property
    def limits(self) -> Array:
        """(2,) The phases that it knows, in days."""
        return self.baseline.limits

    def place(self, series: SpectralSeries, slopes: Any = None, progress: Progress = no_progress) -> ObjectFeatures:
        """Fit each object's spectra together. `slopes` gives some rows' change with a shift in ln λ."""
        parts, misfit = [], np.empty(len(series.objects))
        for rows in series.batches():
            some = series[rows]
            parts.append(self._place(Epochs.of(self.baseline, some, slopes and slopes(some.matrix))))
            misfit[rows] = parts[-1].misfit
            progress((series.objects[rows[-1]] + 1) / (series.objects.max() + 1))
        return replace(concatenated(parts), misfit=misfit)

    def _place(self, epochs: Epochs) -> ObjectFeatures:
        decoder, fits = self.decoder, [codes.fit_codes(layers, epochs) for layers in self.networks]
        found = [codes.trajectory(layers, fit.codes) for layers, fit in zip(self.networks, fits, strict=True)]
        trajectories, slopes = (np.array(one) for one in zip(*found, strict=True))
        digests = decoder.digest(trajectories - decoder.mean)
        features, response = decoder.features(digests.mean(axis=0))
        # Each is (networks, objects, ..., features).
        slopes = slopes @ decoder.undigested(response).astype(np.float32)
        apart = (digests - digests.mean(axis=0))[:, :, None] @ response.transpose(0, 2, 1)
        spread = np.linalg.solve(np.array([fit.curvature for fit in fits]), slopes)
        covariance = (slopes.transpose(0, 1, 3, 2) @ spread + apart.transpose(0, 1, 3, 2) @ apart).mean(axis=0)
        by_shift = (np.array([fit.shift_gradient for fit in fits])[:, :, None] @ spread)[:, :, 0].mean(axis=0)
        misfit = np.mean([fit.misfit for fit in fits], axis=0) / self.usual_misfit
        return ObjectFeatures(features, covariance * np.outer(self.error_factors, self.error_factors), by_shift, misfit)

    def median_residuals(self, series: SpectralSeries, features: Array) -> tuple[Array, Array]:
        """For each object, the row of its spectrum with the median misfit; and that spectrum less the model."""

        def residuals(rows: Array) -> Array:
            return np.asarray(
                take(series.matrix, rows) - self.at_phases(features[series.objects[rows]], series.phases[rows])
            )

        originals = np.flatnonzero(series.originals())
        parts = (residuals(originals[part]) for part in row_slices(len(originals), series.matrix.shape[1]))
        sizes = np.concatenate([np.nanmean(part.clip(-1e100, 1e100) ** 2, axis=1) for part in parts])
        counts = np.bincount(objects := series.objects[originals])
        middles = originals[np.lexsort((sizes, objects))[np.cumsum(counts) - counts + (counts - 1) // 2]]
        return middles, residuals(middles)

    def at_phases(self, features: Array, phases: Array) -> Array:
        """The row that each of some features stands for, at its own phase."""
        if len(outside := phases[~((phases >= self.limits[0]) & (phases <= self.limits[1]))]):
            raise InputError(
                f"the model knows phases from {self.limits[0]:g} to {self.limits[1]:g} days, not {outside[0]:g}"
            )
        parts = []
        for rows in row_slices(len(features), len(self.decoder.weights) * features.shape[1]):
            knots = knot_weights(clock(phases[rows], self.limits))
            parts.append((knots[:, None] @ self.decoder.trajectories(take(features, rows)))[:, 0])
        return self.baseline.rows(np.concatenate(parts), phases)

    @property
    def usual_phase(self) -> float:
        """Maximum light, or the nearest to it that the model knows."""
        return float(np.clip(0, *self.limits))

    def inverse_transform(self, features: Array) -> Array:
        return self.at_phases(features, np.full(len(features), self.usual_phase))

    def views(self, features: Array) -> dict[str, Array]:
        """At maximum light, and halfway from there to the first and the last phase."""
        days = np.unique(np.round([(self.usual_phase + end) / 2 for end in (*self.limits, self.usual_phase)], 1))
        return {f"{day:+g} d": self.at_phases(features, np.full(len(features), day)) for day in days.tolist()}

    def summary(self) -> dict[str, Any]:
        return {"phases": self.limits.tolist()}
