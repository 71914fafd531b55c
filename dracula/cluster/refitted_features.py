"""The features that a reducer would have given, had it learnt from other objects."""

from collections.abc import Iterator

import numpy as np

from dracula.cluster.grouping import Sample
from dracula.cluster.stability import SHARE_OF_OBJECTS, draws_of_objects
from dracula.core.arrays import Array, some_rows
from dracula.data.rows import object_numbers
from dracula.embed.base import Context
from dracula.embed.reduction import Reduction
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_LEARNT_VALUES = 1_500_000
_MOST_VALUES = 5_000_000
"""Of the masked rows. The components of so many spectra hardly depend on which they are."""


def why_held_fixed(reduction: Reduction | None, sample: Sample, spectra: SpectrumSet | None) -> str | None:
    """Why the reducer is not fitted again; None if it is."""
    if reduction is None:
        return "they are your own"
    if reduction.reducer.refit_settings() is None:
        return f"{reduction.method} is not refitted. To see how much it matters, sweep SEED"
    if spectra is None:
        return "give the training spectra to refit them too"
    if len(sample.members) * reduction.layout.n_columns > _MOST_VALUES:
        return "with so many rows they hardly vary"
    return None


def refitted_features(reduction: Reduction, sample: Sample, spectra: SpectrumSet, seed: int) -> Iterator[Array]:
    """Without end, the masked rows' features (rows, features) from a fit to a random share of the objects."""
    rng = np.random.default_rng(seed)
    reducer, settings = reduction.reducer, reduction.reducer.refit_settings()
    matrix, errors = reduction.input_of(spectra)
    ordinary = np.flatnonzero(~sample.extreme)
    objects = object_numbers(sample.rows)[ordinary]
    share = min(SHARE_OF_OBJECTS, _MOST_LEARNT_VALUES / (len(ordinary) * matrix.shape[1]))

    def input_of(places: Array) -> tuple[Array, Array | None]:
        return some_rows(matrix, places), None if errors is None else some_rows(errors, places)

    for is_drawn in draws_of_objects(objects, share, rng):
        learnt = ordinary[is_drawn]
        again = type(reducer).fit(*input_of(learnt), settings, Context(int(rng.integers(2**31))))
        yield again.transform(*input_of(sample.members))
