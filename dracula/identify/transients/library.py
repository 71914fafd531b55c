"""Known supernovae, and which of them a spectrum is most like."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.data.rows import object_key
from dracula.data.transient_types import types_of
from dracula.embed.factors.likelihood import Pixels
from dracula.identify.grid import age_of, phase_of
from dracula.identify.transients.rest_frame import N_REST_BINS

N_MATCHES = 10
_SCATTER = 0.003
"""The variance by which the lines of two supernovae that are alike differ. It caps the weight of a bin."""
_BY_LIKENESS = 4
"""A match's weight falls by this power of 1 less its similarity."""
_CANDIDATES = 150
"""The likest spectra, among which the likest objects are looked for."""


@dataclass(eq=False)
class KnownSpectra(Stored):
    """What is known of a library's spectra. Each array is (spectra,)."""

    name: Array
    type: Array
    phase: Array
    """Days from maximum light, or NaN."""
    phase_from: Array
    reference: Array
    first_bin: Array
    end_bin: Array
    """The rest bins that each covers."""

    @classmethod
    def covering(cls, lines: Pixels, **known: Array) -> Self:
        ends = lines.known.argmax(axis=1), N_REST_BINS - lines.known[:, ::-1].argmax(axis=1)
        return cls(**known, first_bin=ends[0].astype(np.int16), end_bin=ends[1].astype(np.int16))


class Matches(NamedTuple):
    """(spectra, N_MATCHES) The likest spectrum of each of the likest objects, the best first."""

    places: Array
    """In the library; -1 where it has too few."""
    similarity: Array

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full((count, N_MATCHES), -1), np.full((count, N_MATCHES), np.nan))


@dataclass(eq=False)
class Library:
    """Spectra to match against."""

    known: KnownSpectra
    lines: Array
    """(spectra, N_REST_BINS) As `RestFlux.lines` gives them, with 0 where there are none."""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _squares(self) -> Array:
        return np.asarray(self.lines**2)

    @cached_property
    def objects(self) -> Array:
        """(spectra,) A number for each object."""
        return np.unique([object_key(name) for name in self.known.name.tolist()], return_inverse=True)[1]

    @cached_property
    def _is_dated(self) -> Array:
        return np.asarray(self.known.phase_from == "given")

    @cached_property
    def _types(self) -> tuple[Array, Array]:
        """The distinct ones, and (spectra,) which is each spectrum's."""
        return np.unique(self.known.type, return_inverse=True)

    def among(self, *labels: str) -> Array:
        """(spectra,) Which are of some types or groups. One that is only called Ia is of no subtype."""
        allowed, (names, which) = {one for label in labels for one in types_of(label)}, self._types
        return np.array([bool(types_of(name)) and types_of(name).keys() <= allowed for name in names.tolist()])[which]

    def with_more(self, other: Self) -> Self:
        """The `other`'s spectra come last."""
        known = [np.r_[vars(self.known)[one.name], vars(other.known)[one.name]] for one in fields(KnownSpectra)]
        return type(self)(KnownSpectra(*known), np.concatenate([self.lines, other.lines]))

    def similarities(self, spectra: Pixels) -> Array:
        """(spectra, library) The weighted correlation of the lines, from -1 to 1.

        What a known spectrum does not cover counts against it, as if it had no lines there, and then once more.
        """
        weights = 1 / (spectra.variance + np.float32(_SCATTER))
        power = np.pad(np.cumsum(weights * spectra.values**2, axis=1), ((0, 0), (1, 0)))
        covered = (power[:, self.known.end_bin] - power[:, self.known.first_bin]) / (power[:, -1:] + 1e-9)
        sizes = (weights @ self._squares.T) * power[:, -1:] + np.float32(1e-9)
        return np.asarray((weights * spectra.values) @ self.lines.T * np.sqrt(covered.clip(0) / sizes))

    def best(self, similarities: Array) -> Matches:
        """A spectrum whose similarity is 0 or less is no match."""
        found, count = Matches.none(len(similarities)), min(_CANDIDATES, len(self))
        for row, values in enumerate(similarities):
            likest = np.argpartition(-values, count - 1)[:count]
            likest = likest[np.lexsort((likest, -values[likest]))]
            likest = likest[np.sort(np.unique(self.objects[likest], return_index=True)[1])][:N_MATCHES]
            likest = likest[values[likest] > 0]
            found.places[row, : len(likest)], found.similarity[row, : len(likest)] = likest, values[likest]
        return found

    def phases(self, similarities: Array) -> Array:
        """(spectra,) In days: the mean of the best matches that have a given phase, in which the likest count most."""
        found = self.best(similarities * self._is_dated)
        unlikeness = 1.001 - np.nan_to_num(found.similarity)
        weights = (found.places >= 0) * (unlikeness[:, :1] / unlikeness) ** _BY_LIKENESS
        ages = np.where(found.places >= 0, age_of(self.known.phase[found.places]), 0)
        return phase_of((weights * ages).sum(axis=1) / np.where(weights.any(axis=1), weights.sum(axis=1), np.nan))


@dataclass(eq=False)
class ModelledLibrary(Stored):
    """The shipped library. It holds no spectrum: each is some coefficients of its group's factor model."""

    known: KnownSpectra
    designs: Array
    """(groups, 1 + features, N_REST_BINS) Each group's mean over its components."""
    groups: Array
    """(spectra,) Which design is each one's."""
    coefficients: Array
    """(spectra, 1 + features)"""

    @cached_property
    def expanded(self) -> Library:
        lines, bins = np.empty((len(self.groups), N_REST_BINS), np.float32), np.arange(N_REST_BINS)
        for group, design in enumerate(self.designs.astype(np.float32)):
            lines[self.groups == group] = self.coefficients[self.groups == group].astype(np.float32) @ design
        lines *= (bins >= self.known.first_bin[:, None]) & (bins < self.known.end_bin[:, None])
        # Text is stored at a byte for each letter.
        known = (one.astype(text.TEXT) if one.dtype.kind == "S" else one for one in vars(self.known).values())
        return Library(KnownSpectra(*known), lines)
