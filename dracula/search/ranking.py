"""Rank spectra by their likeness to examples, which may be files, or the names or labels of known rows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import nearest
from dracula.data.annotations import Annotation, places_of
from dracula.data.rows import carried, label_key, numbers, stacked, table_of, texts, with_ids, without_ids
from dracula.prepare.new_spectra import NewSpectra, without_unusable
from dracula.prepare.rejections import first_rejections, rejected_table
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.likeness import Exemplars, Likeness, Points
from dracula.search.placing import Placement

MOST_EXAMPLES = 2000
_LABELS_LISTED = 12


@dataclass
class Examples:
    """Those of one side of a search."""

    places: Array
    """Among the known rows."""
    new: NewSpectra | None = None

    @classmethod
    def of(cls, given: Any, rows: Table | None, read: Callable[[Any], NewSpectra]) -> "Examples":
        """Words that name some of the known `rows` stand for those. All else that is `given` is `read` as spectra."""
        words = [given] if isinstance(given, str | os.PathLike) else given
        if (
            given is None
            or not isinstance(words, list | tuple)
            or not all(isinstance(one, str | os.PathLike) for one in words)
        ):
            return cls(np.empty(0, int), None if given is None else read(given))
        named = {word: [] if rows is None else rows_named(rows, word) for word in map(os.fspath, words)}
        files = [word for word, places in named.items() if not places]
        if rows is not None and (unknown := [one for one in files if not os.path.exists(one) and "*" not in one]):  # noqa: PTH110
            labels = sorted(set(texts(rows, "label").tolist()) - {""})
            listed = f"; the labels are {', '.join(labels[:_LABELS_LISTED])}" if labels else ""
            raise InputError(f"{unknown[0]} is no file, nor the name or the label of a spectrum here{listed}")
        return cls(
            np.unique([place for places in named.values() for place in places]).astype(int),
            read(files) if files else None,
        )


def rows_named(rows: Table, word: str) -> list[int]:
    """The rows with this file, id, object's name or label."""
    by_id, by_name = places_of(rows, [Annotation(word, "", "", ""), Annotation("", word, "", "")])
    labels = texts(rows, "label")
    spellings = [label for label in set(labels.tolist()) if label and label_key(label) == label_key(word.strip())]
    by_label: list[int] = np.flatnonzero(np.isin(labels, np.array(spellings, text.TEXT))).tolist()
    if by_label and (by_id or by_name) and set(by_label) != set(by_id or by_name):
        raise InputError(
            f"{word} is both a label and the name of a spectrum; give that spectrum's file, or change the label"
        )
    return by_id or by_name or by_label


@dataclass
class KnownFeatures:
    """A model's own rows, and the way to find the features of others."""

    rows: Table
    features: Array
    scores: Array | None
    place: Callable[[NewSpectra], Placement]

    def _own(self, places: Array | slice) -> tuple[Table, Points]:
        scores = np.full(len(self.rows), np.nan) if self.scores is None else self.scores
        return (rows := self.rows[places]), Points(
            self.features[places], np.column_stack([scores[places], numbers(rows, "snr")])
        )

    def _new(self, spectra: NewSpectra) -> tuple[Table, Points, Table]:
        placed = self.place(spectra)
        rows = with_ids(placed.rows, len(placed.rows))
        features = placed.measured.get("features", self.features[:0])
        scores = placed.measured.get("score", np.full(len(rows), np.nan))
        return rows, Points(features, np.column_stack([scores, numbers(rows, "snr")])), placed.rejected

    def points_of(self, examples: Examples) -> tuple[Array, Points]:
        """The examples' ids and points."""
        parts = [self._own(examples.places)]
        if examples.new:
            rows, points, rejected = self._new(examples.new)
            _require_usable(rejected)
            parts.append((rows, points))
        ids = np.concatenate([texts(rows, "spectrum_id") for rows, _ in parts])
        _require_few(len(ids))
        return ids, Points(*(np.vstack([vars(points)[name] for _, points in parts]) for name in ("features", "traits")))

    def rank(self, spectra: NewSpectra | None, like: Examples, unlike: Examples) -> tuple[Table, Table]:
        """The lines of like.csv, for new `spectra` or else the known rows; and the spectra that were rejected."""
        (names, wanted), (rows, points) = self.points_of(like), self._own(slice(None))
        likeness = Likeness.learn(wanted, self.points_of(unlike)[1], points)
        rejected = rejected_table([])
        if spectra:
            rows, points, rejected = self._new(spectra)
        if not len(rows):
            return Table(), rejected
        examples, others = (one.features.clip(-LARGEST_OFFSET, LARGEST_OFFSET) for one in (wanted, points))
        closest = nearest(examples, others, 1)[1][:, 0]
        lines = _lines(rows, likeness.distance(points), names[closest], None if spectra else (like, unlike))
        return _most_alike_first(lines), rejected


def rank_by_coarse_shape(
    known: SpectrumSet | None, spectra: NewSpectra | None, like: Examples, unlike: Examples
) -> tuple[Table, Table]:
    """As `KnownFeatures.rank`, for a model that has no features."""

    def exemplars(examples: Examples) -> Exemplars | None:
        parts = [known[examples.places]] if known is not None and len(examples.places) else []
        parts += [examples.new.whole()] if examples.new else []
        usable = [without_unusable(part, takes_gaps=True, with_errors=False) if len(part) else part for part in parts]
        for part in usable[len(examples.places) > 0 :]:
            _require_usable(part.rejected)
        _require_few(sum(map(len, usable)))
        return Exemplars.of(usable[0] if len(usable) == 1 else SpectrumSet.joined(usable)) if usable else None

    wanted, unwanted = exemplars(like), exemplars(unlike)
    assert wanted is not None
    if spectra is None:
        if known is None:
            raise InputError("this model does not hold its training spectra; give some spectra to rank")
        return _most_alike_first(
            _lines(known.rows, *_by_coarse_shape(wanted, unwanted, known), (like, unlike))
        ), rejected_table([])
    tables, rejected = zip(
        *spectra.on_workers(repeat(partial(_lines_by_coarse_shape, wanted, unwanted)), "Ranking"), strict=True
    )
    return _most_alike_first(stacked(tables)), stacked(rejected)


def _by_coarse_shape(wanted: Exemplars, unwanted: Exemplars | None, spectra: SpectrumSet) -> tuple[Array, Array]:
    distances, names = wanted(spectra)
    return (distances / (distances + unwanted(spectra)[0] + 1e-12) if unwanted else distances), names


def _lines_by_coarse_shape(wanted: Exemplars, unwanted: Exemplars | None, spectra: SpectrumSet) -> tuple[Table, Table]:
    if not len(spectra := without_unusable(spectra, takes_gaps=True, with_errors=False)):
        return Table(), spectra.rejected
    return _lines(spectra.rows, *_by_coarse_shape(wanted, unwanted, spectra), None), spectra.rejected


def _lines(rows: Table, distances: Array, nearest_examples: Array, marked: Sequence[Examples] | None) -> Table:
    ours = {
        "file": texts(rows, "file"),
        "distance": distances.astype(float).round(6),
        "nearest_example": nearest_examples,
    }
    if marked:
        ours["example"] = np.zeros(len(rows), text.TEXT)
        ours["example"][marked[0].places], ours["example"][marked[1].places] = "like", "unlike"
    return table_of(ours | carried(without_ids(rows), {*ours, "rank"}, {"file"}))


def _most_alike_first(table: Table) -> Table:
    if not len(table):
        return table
    table = table[np.argsort(table["distance"], kind="stable")]
    table.add_column(np.arange(1, len(table) + 1), 0, "rank")
    return table


def require_two_sides(rows: Table | None, like: Examples, unlike: Examples) -> None:
    """Refuse a search with nothing wanted, or with a row on both sides."""
    if not (len(like.places) or like.new):
        raise InputError("a search needs at least one example of what is wanted; give it with --like, or like=")
    if rows is not None and len(both := np.intersect1d(like.places, unlike.places)):
        raise InputError(f"{rows['spectrum_id'][both[0]]} is both a wanted and an unwanted example; take it from one")


def _require_usable(rejected: Table) -> None:
    if len(rejected):
        raise InputError(f"some of the examples cannot be used:{first_rejections(rejected)}")


def _require_few(count: int) -> None:
    if count > MOST_EXAMPLES:
        raise InputError(
            f"there are {count:,} examples, and the limit is {MOST_EXAMPLES:,}; train a classifier on them"
        )
