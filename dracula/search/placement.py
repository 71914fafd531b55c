"""New spectra as features, with their errors and outlier scores. This much can be done on a worker."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, take, take_with_errors, usable
from dracula.data.rows import are_objects, numbers, stacked, with_columns, without_ids
from dracula.embed.reduction import Reduction
from dracula.embed.registry import embedding_kind
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.outliers import Scale


@dataclass
class Placement:
    """What was found of new spectra, with a line for each row of features."""

    rows: Table
    rejected: Table
    measured: dict[str, Array] = field(default_factory=dict)
    """By name: the `features`, any `covariance` and `flag`, the `coverage`, and the fields of Outliers."""
    strangest: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    """By their lines, the rows to plot: their spectra (spectra, columns), and the phases of those."""
    of_spectra: Table | None = None
    """Where the rows are objects: the spectra that were used."""

    @classmethod
    def of(
        cls, spectra: SpectrumSet, reduction: Reduction, scale: Scale | None, scatter: Array | None, n_kept: int
    ) -> Self:
        """Of a set that fits in memory. The `n_kept` strangest rows keep their spectra."""
        embedding = embedding_kind(reduction).of_new(reduction, spectra, scatter)
        spectra, features = embedding.observed, embedding.features
        if not len(spectra):
            return cls(Table(), spectra.rejected)
        compared = embedding.compared()
        values, errors = take_with_errors(
            compared.matrix, compared.errors if reduction.uses_errors else None, slice(None)
        )
        found = {"features": features, "covariance": embedding.covariance, "flag": embedding.flags}
        measured = {name: one for name, one in found.items() if one is not None}
        measured |= {"coverage": usable(values, errors).mean(axis=1), "strangeness": np.zeros(len(features))}
        if scale is not None:
            measured |= vars(scale.verdict(embedding, np.arange(len(features))))
        self, phases = cls(without_ids(embedding.rows), spectra.rejected, measured), numbers(spectra.rows, "phase")
        if are_objects(embedding.rows):
            self.of_spectra = with_columns(without_ids(spectra.rows), **embedding.spectrum_columns())
        for line in np.argsort(-measured["strangeness"], kind="stable")[: n_kept if scale or self.of_spectra else 0]:
            own = np.flatnonzero(embedding.subjects.owners == line)
            self.strangest[int(line)] = take(spectra.matrix, own), phases[own]
        return self

    @classmethod
    def gathered(cls, parts: Iterable[Self], n_kept: int) -> Self:
        """The placements of several parts as one, which keeps the `n_kept` strangest rows' spectra."""
        kept, rejected, count = [], [], 0
        strangest: list[tuple[float, int, tuple[Array, Array]]] = []
        for part in parts:
            rejected.append(part.rejected)
            strangest += [(-part.measured["strangeness"][i], count + i, own) for i, own in part.strangest.items()]
            strangest, part.strangest = sorted(strangest, key=lambda entry: entry[:2])[:n_kept], {}
            kept += [part] if len(part.rows) else []
            count += len(part.rows)
        names = set.intersection(*(set(part.measured) for part in kept)) if kept else ()
        measured = {name: np.concatenate([part.measured[name] for part in kept]) for name in names}
        rows = stacked([part.rows for part in kept])
        return cls(rows, stacked(rejected), measured, {line: own for _, line, own in strangest})
