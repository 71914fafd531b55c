"""A part of a source to rows, with every spectrum either kept or rejected with its reason."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, concatenated_columns
from dracula.core.errors import InputError, LeftOut
from dracula.core.workers import workers_worth
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import by_line
from dracula.data.spectrum import Spectrum
from dracula.io.entries import Read, Record, header_facts
from dracula.io.source import Source
from dracula.measure.pixels import RestPixels
from dracula.measure.quantities import Measurement
from dracula.prepare.blocks import Prepared, prepare_block
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.fitted_lines import at_rest, marked, measured_on
from dracula.prepare.layout import Layout
from dracula.prepare.observed import as_observed, on_grid
from dracula.prepare.one_spectrum import Incomplete
from dracula.prepare.recipe import Recipe

Reviewer = Callable[[list[Read]], list[Read]]
"""It may give spectra a redshift, or turn them away. What it puts in `meta["review"]` joins their rows."""
MATRICES = ("matrix", "errors", "flux", "binned")
"""The arrays that a recipe gives, by their names in a SpectrumSet."""
_BLOCK_VALUES = 32_000
"""A block holds about this many bins in all, so that it stays in the processor's cache."""
_SMALLEST_SLOW_PART = 32
# What a spectrum takes to read and prepare, alone and with a network's look at it or a fit of its lines.
_SECONDS_TO_PREPARE = 0.002
_SECONDS_TO_REVIEW = 0.01


@dataclass
class Batch:
    """Prepared rows, and the spectra that gave none."""

    arrays: dict[str, Array]
    """Some of the MATRICES, in single precision; and any `pixels`."""
    found: list[Record]
    """For each row: its `catalog_row`, what its file says, and what preparing it found."""
    rejected: list[Record]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        found, rejected = ([one for part in parts for one in vars(part)[name]] for name in ("found", "rejected"))
        return cls(concatenated_columns([part.arrays for part in parts]), found, rejected)


@dataclass(frozen=True)
class Preparation:
    """How spectra become rows of some layout. Call it with what `Source.read` gives."""

    layout: Layout
    keeps_partial: bool = False
    """Whether a spectrum that the recipe finds incomplete keeps what it has."""
    review: Reviewer | None = None
    corrections: Corrections = UNCORRECTED
    """For a layout with no recipe."""
    measurements: tuple[Measurement, ...] = ()
    """What is measured on each spectrum's own pixels."""
    keeps_pixels: bool = False
    """For a layout with no recipe: whether each spectrum is kept too, `as_observed`."""

    is_slow: bool = False
    """Whether every spectrum is identified, or has many lines fitted."""

    def __call__(self, reads: Iterable[Read]) -> Batch:
        reads = iter(reads)
        size = max(_BLOCK_VALUES // self.layout.n_columns, 16)
        blocks = iter(lambda: list(islice(reads, size)), [])
        return Batch.joined([self._of_block((self.review or list)(block)) for block in blocks] or [self._of_block([])])

    def parts_of(self, source: Source) -> list[Source]:
        """Those of a training sample. Lines are fitted faster in larger blocks."""
        return source.parts(_SMALLEST_SLOW_PART) if self.is_slow else source.parts()

    def of_part(self, part: Source) -> Batch:
        return self(part.read())

    def workers_for(self, parts: Sequence[Source]) -> int:
        """How many processes are worth starting."""
        each = _SECONDS_TO_REVIEW if self.is_slow or self.layout.is_as_observed else _SECONDS_TO_PREPARE
        return min(workers_worth(each * sum(part.size for part in parts)), len(parts))

    def _of_block(self, reads: list[Read]) -> Batch:
        spectra = [_readable(read) for _, read in reads]
        recipe = self.layout.recipe
        spectra = list(map(self._with_own_pixels, spectra)) if self.keeps_pixels else spectra
        results: Sequence[Any] = self._by_recipe(spectra, recipe) if recipe else list(map(self._as_observed, spectra))
        kept, found, rejected = [], [], []
        for (identity, read), result in zip(reads, results, strict=True):
            meta = read.meta if isinstance(read, Spectrum) else {}
            if isinstance(result, InputError):
                known = {key: meta[key] for key in ("label", "redshift") if recipe and meta.get(key)}
                rejected.append({"file": identity["file"], "reason": str(result)} | identity | known)
            else:
                kept.append((result.row, result.error, result.flux, result.binned) if recipe else (result,))
                found.append(header_facts(identity, meta) | _findings(meta, read, result if recipe else None))
        if self.measurements and recipe:
            pairs = zip(spectra, results, strict=True)
            usable = [one for one, row in pairs if isinstance(one, Spectrum) and not isinstance(row, InputError)]
            lines = by_line(marked(measured_on(self.measurements, _at_rest(usable, recipe))))
            found = [facts | cells for facts, cells in zip(found, lines, strict=True)]
        widths = (recipe.n_columns,) * 2 + (len(recipe.centres),) * 2 if recipe else (self.layout.n_columns,)
        arrays = [np.array([one[i] for one in kept], np.float32).reshape(-1, width) for i, width in enumerate(widths)]
        named = dict(zip(MATRICES, arrays, strict=False))
        if self.keeps_pixels:
            pairs = zip(spectra, results, strict=True)
            named["pixels"] = np.array([one for one, row in pairs if not isinstance(row, InputError)], object)
        return Batch(named, found, rejected)

    def _with_own_pixels(self, spectrum: Spectrum | InputError) -> Spectrum | InputError:
        try:
            return spectrum if isinstance(spectrum, InputError) else as_observed(spectrum, self.corrections)
        except InputError as error:
            return error

    def _by_recipe(self, spectra: list[Spectrum | InputError], recipe: Recipe) -> list[Prepared | InputError]:
        # The recipe as it is comes first, so that a training spectrum gets the row that it had.
        results = prepare_block(spectra, recipe)
        short = [row for row, result in enumerate(results) if self.keeps_partial and isinstance(result, Incomplete)]
        if short:
            partial_rows = prepare_block([spectra[row] for row in short], replace(recipe, keep_partial=True))
            for row, result in zip(short, partial_rows, strict=True):
                results[row] = result
        return results

    def _as_observed(self, spectrum: Spectrum | InputError) -> Array | InputError:
        edges = self.layout.observed_edges
        assert edges is not None
        corrections = UNCORRECTED if self.keeps_pixels else self.corrections
        try:
            return spectrum if isinstance(spectrum, InputError) else on_grid(spectrum, edges, corrections)
        except InputError as error:
            return error


def _at_rest(spectra: list[Spectrum], recipe: Recipe) -> list[RestPixels]:
    """Over their whole range, as DRAC_TYPE takes them. A recipe that removes no redshift leaves them as they are."""
    known, corrections = KnownRedshifts.of_spectra(spectra), Corrections.of(recipe)
    redshifts = np.where(recipe.deredshift | known.at_rest, (known.redshift, known.error), 0).T
    return [
        at_rest(as_observed(one, corrections), redshift, error, recipe.medium, masks_spikes=recipe.mask_spikes)
        for one, (redshift, error) in zip(spectra, redshifts, strict=True)
    ]


def _readable(read: Spectrum | InputError) -> Spectrum | InputError:
    return InputError(f"unreadable: {read}") if isinstance(read, InputError) and not isinstance(read, LeftOut) else read


def _findings(meta: Record, read: Any, prepared: Prepared | None) -> Record:
    """The columns of a row that come of preparing it."""
    if prepared is None:
        return {"read_notes": "; ".join(meta["notes"])}
    return {
        "snr": meta.get("snr", round(prepared.snr, 2) if math.isfinite(prepared.snr) else None),
        "errors_from": "scatter" if read.error is None else "file",
        "bridged_angstrom": round(prepared.bridged),
        "read_notes": "; ".join([*meta["notes"], *prepared.notes]),
        **meta.get("review", {}),
    }
