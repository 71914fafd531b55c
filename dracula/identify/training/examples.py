"""The spectra that the typer learns from, and how often each is drawn."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dracula.core.arrays import Array
from dracula.data.transient_types import FEATURELESS, UNKNOWN, group_of, is_transient, standard_name
from dracula.identify.grid import GRID

# A group is drawn by this power of its number of objects, and an object by this power of its number of spectra.
_DRAWN_BY_OBJECTS = 0.55
_DRAWN_BY_SPECTRA = 0.35
# Rows with a coarse label teach nothing of the subtypes.
_DRAWN_IF_COARSE = 0.6
# A type with under this share of the objects of its group's commonest is drawn more often, by up to this factor.
_RARE_WITHIN_GROUP = 0.25
_MOST_EMPHASIS = 4.0
# Answers assume that groups are as common as this power of their numbers: nearly as in training, but a little kinder
# to the rare ones, which observers single out.
_EXPECTED_BY_OBJECTS = 0.85
_OTHER_SHARES = {
    "star": (0.04, 0.03),
    "WD": (0.01, 0.003),
    "CV": (0.015, 0.008),
    "nova": (0.01, 0.004),
    "galaxy": (0.11, 0.08),
    "AGN": (0.025, 0.015),
    "quasar": (0.045, 0.03),
    "noise": (0.02, 0.02),
    FEATURELESS: (0.012, 0.003),
    UNKNOWN: (0.018, 0.01),
}
"""Drawn, and expected."""
_INVENTED = 40
# The error of a redshift; and of one with two decimals, which mostly comes from a fit to the supernova itself.
_PRECISE = 0.0003
_ROUNDED = 0.003
_BY_ROW = ("flux", "redshift", "redshift_error", "phase", "labels", "objects")


def redshift_errors(is_rounded: Array) -> Array:
    return np.where(is_rounded, _ROUNDED, _PRECISE)


@dataclass
class TyperExamples:
    """Labelled spectra on the typer's grid."""

    flux: Array
    """(rows, bins), with NaN where there is none."""
    redshift: Array
    """Of the spectrum as it is: 0 in the rest frame, NaN if unknown."""
    redshift_error: Array
    phase: Array
    """Days from maximum light, or NaN."""
    labels: Array
    """(rows, types) The chance that each type would have been given the row's label."""
    objects: Array
    types: list[str]

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(map(group_of, self.types)))

    @property
    def group_numbers(self) -> Array:
        """(rows,) Each row's place in `groups`."""
        of_type = np.array([self.groups.index(group_of(name)) for name in self.types])
        return np.asarray(of_type[self.labels.argmax(axis=1)])

    @cached_property
    def is_transient(self) -> Array:
        return np.array([is_transient(group) for group in self.groups])[self.group_numbers]

    @cached_property
    def is_real(self) -> Array:
        return np.asarray(np.isfinite(self.flux).any(axis=1))

    def with_invented(self, *names: str) -> Self:
        """With empty rows of these types, which stand for spectra that are simulated as they are drawn."""
        types = list(dict.fromkeys([*self.types, *names]))
        labels = np.eye(len(types), dtype=np.float32)[[types.index(name) for name in names]].repeat(_INVENTED, axis=0)
        unknown = np.full(len(labels), np.nan)
        return type(self)(
            np.concatenate([self.flux, np.full((len(labels), GRID.n_bins), np.nan, np.float32)]),
            np.concatenate([self.redshift, unknown]),
            np.concatenate([self.redshift_error, np.full(len(labels), _PRECISE)]),
            np.concatenate([self.phase, unknown]),
            np.concatenate([np.pad(self.labels, ((0, 0), (0, len(types) - len(self.types)))), labels]),
            np.concatenate([self.objects, self.objects.max() + 1 + np.arange(len(labels))]),
            types,
        )

    def once_each(self) -> Array:
        """(rows,) Weights by which every object counts once."""
        return np.asarray(1 / np.bincount(self.objects)[self.objects])

    def shares(self) -> tuple[Array, Array]:
        """(types,) How often each type's group is drawn in training, and how common answers take it to be."""
        counts = np.bincount(self.group_numbers, self.once_each() * self.is_transient, len(self.groups))
        results = []
        for side, power in enumerate((_DRAWN_BY_OBJECTS, _EXPECTED_BY_OBJECTS)):
            others = {name: share[side] for name in self.types if (share := _OTHER_SHARES.get(standard_name(name)))}
            by_group = counts**power / (counts**power).sum() * (1 - sum(others.values()))
            results.append(
                np.array([others.get(name) or by_group[self.groups.index(group_of(name))] for name in self.types])
            )
        return results[0], results[1]

    def emphasis(self) -> Array:
        """(types,) How much more often than its numbers warrant a rare type is drawn, within its group."""
        is_exact = (self.labels > 0).sum(axis=1) == 1
        counts = np.bincount(self.labels.argmax(axis=1), self.once_each() * is_exact, len(self.types))
        groups = np.array([group_of(name) for name in self.types])
        most = np.array([counts[groups == group].max() * is_transient(group) for group in groups])
        return np.asarray(np.clip(_RARE_WITHIN_GROUP * most / np.maximum(counts, 1), 1, _MOST_EMPHASIS))

    def chances(self) -> Array:
        """(rows,) How often each row is drawn."""
        best, once = self.labels.argmax(axis=1), self.once_each()
        weights = once ** (1 - _DRAWN_BY_SPECTRA) * np.where((self.labels > 0).sum(axis=1) > 1, _DRAWN_IF_COARSE, 1)
        weights *= np.where((self.labels > 0).sum(axis=1) > 1, 1, self.emphasis()[best])
        pools = np.where(self.is_transient, self.group_numbers, len(self.groups) + best)
        chances = weights / np.bincount(pools, weights)[pools] * self.shares()[0][best]
        return np.asarray(chances / chances.sum())
