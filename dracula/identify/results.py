"""All the input through the typer: the tables of its spectra, of their matches and of their objects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from operator import itemgetter
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns
from dracula.data.columns import with_definitions
from dracula.data.objects import told_apart
from dracula.data.rows import as_records, numbers, stacked, table_of, texts, with_columns
from dracula.identify.choices import Choices
from dracula.identify.objects import joined_arms, named_groups, objects_table, sets_of_arms, sure_answers
from dracula.identify.one_part import TypedPart, type_part
from dracula.identify.typed_plot import TypedPlot
from dracula.prepare.new_spectra import NewSpectra
from dracula.prepare.observed import on_grid
from dracula.prepare.rejections import nothing_usable
from dracula.prepare.spectrum_set import SpectrumSet


@dataclass
class TypingResults:
    """What DRAC_TYPE finds."""

    choices: Choices
    table: Table
    """The lines of types.csv."""
    rejected: Table
    arrays: dict[str, Array]
    """Those of a `TypedPart`, and the `part` that each line is from."""
    typed_plots: list[TypedPlot]
    """Of the first few lines."""

    @classmethod
    def of(cls, spectra: NewSpectra, choices: Choices, n_plots: int = 0) -> Self:
        """InputError if no spectrum can be used."""
        parts: list[TypedPart] = []
        typed_plots: list[TypedPlot] = []
        # Lazily, so that parts are asked for no more plots once there are enough.
        work = (partial(type_part, choices=choices, n_plots=n_plots - len(typed_plots)) for _ in spectra.parts)
        for part in spectra.on_workers(work, "Typing"):
            typed_plots += part.typed_plots[: n_plots - len(typed_plots)]
            parts.append(replace(part, typed_plots=[]))
        table, rejected = stacked([part.table for part in parts]), stacked([part.rejected for part in parts])
        if not len(table):
            raise nothing_usable(rejected)
        arrays = [
            one.arrays | {"part": np.full(len(one.table), number)} for number, one in enumerate(parts) if one.arrays
        ]
        self = cls(choices, table, rejected, concatenated_columns(arrays), typed_plots)
        if not choices.own:
            self._join_arms(spectra)
        names = texts(told_apart(self._with_positions(), sure_answers(self.table)), "name")
        self.table = with_definitions(with_columns(self.table, name=names))
        for typed_plot, name in zip(self.typed_plots, names.tolist(), strict=False):
            typed_plot.line["name"] = name
        return self

    def _with_positions(self) -> Table:
        """The table, with what else tells which spectra are of one object."""
        return with_columns(self.table, **{name: self.arrays[name] for name in ("name_from", "ra", "dec")})

    def _join_arms(self, spectra: NewSpectra) -> None:
        """Arms may be in different parts, so they are read again. Each arm's line gets the answer for the whole."""
        objects = np.arange(len(self.table))
        mjd = numbers(self.table, "mjd")
        no_redshifts = np.full(len(objects), np.nan)  # One arm's alone is not to be trusted.
        for own in named_groups(told_apart(self._with_positions(), (no_redshifts, no_redshifts))):
            objects[own] = own[0]
        # Without dates, one phase says that it was one night.
        sets = sets_of_arms(objects, np.where(np.isnan(mjd), self.arrays["given_phase"], mjd), self.arrays["span"])
        others = np.zeros(len(objects), text.TEXT)
        files = texts(self.table, "file")
        if sets:
            arms = self._read_again(spectra, lines := np.sort(np.concatenate(sets)))
            assert arms.pixels is not None
            for own in sets:
                places = lines.searchsorted(own)
                whole = joined_arms(arms.pixels[places].tolist())
                arms.pixels[places], arms.matrix[places] = whole, on_grid(whole, self.choices.typer.grid.edges)
                others[own] = ["; ".join(files[own[own != line]].tolist()) for line in own]
            self._replace(lines, type_part(arms, self.choices, int((lines < len(self.typed_plots)).sum())))
        self.table = with_columns(self.table, joined_with=others)

    def _read_again(self, spectra: NewSpectra, lines: Array) -> SpectrumSet:
        parts, places = self.arrays["part"][lines], self.arrays["place"][lines]
        needed = replace(spectra, parts=[spectra.parts[number] for number in np.unique(parts)])
        chosen = (itemgetter(places[parts == number]) for number in np.unique(parts))
        return SpectrumSet.joined(list(needed.on_workers(chosen, "Joining arms")))

    def _replace(self, lines: Array, again: TypedPart) -> None:
        order = np.arange(len(self.table))
        lines = lines[again.arrays["place"]]
        order[lines] = len(order) + np.arange(len(lines))
        self.table = stacked([self.table, again.table])[order]
        for name in again.arrays.keys() - {"place"}:
            self.arrays[name][lines] = again.arrays[name]
        for line, typed_plot in zip(lines[lines < len(self.typed_plots)].tolist(), again.typed_plots, strict=False):
            self.typed_plots[line] = typed_plot

    @cached_property
    def objects(self) -> Table:
        """The lines of objects.csv."""
        return objects_table(self.choices.typer, self._with_positions(), self.arrays["span"], self.choices.assumed)

    @cached_property
    def matches(self) -> Table:
        """The lines of matches.csv."""
        lines, ranks = np.nonzero(self.arrays["matches"] >= 0)
        places = self.arrays["matches"][lines, ranks]
        known = vars(self.choices.known_spectra().known) if len(lines) else {}

        def of_library(name: str) -> Array:
            return np.asarray(known[name][places] if known else np.zeros(0, text.TEXT))

        return table_of(
            {
                "file": texts(self.table, "file")[lines],
                "rank": ranks + 1,
                "name": of_library("name"),
                "type": of_library("type"),
                "phase": of_library("phase").astype(float).round(1),
                "redshift": self.arrays["match_redshift"][lines],
                "similarity": self.arrays["similarity"][lines, ranks].round(3),
                "reference": of_library("reference"),
                "phase_from": of_library("phase_from"),
                "spectrum": texts(self.table, "spectrum")[lines],
            }
        )

    def records(self) -> Iterator[dict[str, Any]]:
        """For `json.dumps`: each line with its `matches` and its `object`, and then each rejection's `reason`."""
        matches = iter(as_records(self.matches, without=("file", "spectrum")))
        of_line = {
            line: one
            for own, one in zip(named_groups(self.table), as_records(self.objects), strict=True)
            for line in own.tolist()
        }
        counts = (self.arrays["matches"] >= 0).sum(axis=1).tolist()
        for line, record in enumerate(as_records(self.table)):
            yield record | {"matches": list(islice(matches, counts[line])), "object": of_line.get(line)}
        yield from as_records(self.rejected)
