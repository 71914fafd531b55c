"""Prepared spectra, with what is known of each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, copy_rows, missing_as_nan, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET
from dracula.core.parameters import checked
from dracula.core.workers import Workers
from dracula.data.columns import column_named
from dracula.data.noise import estimated_errors, with_absent_errors_estimated
from dracula.data.objects import in_groups, told_apart, warnings_of_objects
from dracula.data.rows import by_line, from_records, object_numbers, stacked, texts, with_columns, with_ids, without_ids
from dracula.data.selection import Where, choose_rows
from dracula.data.spectrum import ColumnChoices
from dracula.data.splits import hold_out
from dracula.io.catalog import read_catalog
from dracula.io.entries import spectrum_key
from dracula.io.source import PathLike, Source, Spectra
from dracula.prepare import checks
from dracula.prepare.batch import MATRICES, Batch
from dracula.prepare.checks import IdentifiedRows, TypedSample
from dracula.prepare.continuum import continuum_of, normalised
from dracula.prepare.describing import describe
from dracula.prepare.fitted_lines import apart_from_lines
from dracula.prepare.layout import Layout
from dracula.prepare.planning import TYPED, choose_preset, preparation_for, typed_sample_of
from dracula.prepare.recipe import PreprocessParameters
from dracula.prepare.rejections import (
    groups_among,
    nothing_usable,
    reject_other_kinds,
    rejected_table,
    rejection_table,
    rejection_warnings,
)
from dracula.prepare.smoothing import noise_of_flux_over_derivative
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.presets import choice
from dracula.presets.base import Preset
from dracula.presets.own_lines import Lines, checked_lines

_FEWEST_TYPED = 10
"""With fewer of the typed sample left in a set, its rows are identified instead."""


@dataclass(repr=False, eq=False)
class SpectrumSet:
    """Spectra on one grid. Make one with `read` or `from_arrays`; index it as you would an array.

    Attributes:
        matrix: (spectra, columns), with NaN at missing pixels. It may be a memory map.
        rows: An astropy table of what is known of each spectrum. Its `spectrum_id` and `object_id` stay with a
            spectrum through every selection. Unknown numbers are NaN or masked, and unknown text is empty.
        layout: What the columns stand for: their wavelengths, the recipe and the preset.
        errors: The 1σ of `matrix`, or None.
        flux: (spectra, wavelengths), smoothed and over its median; None for a set made from arrays.
        rejected: A table of the spectra that could not be used, with the `file` and `reason` of each. A selection
            from the set has none.
        binned: Like `flux`, but not smoothed, and with NaN where there are no data.
        lines: A table of what the preset measured on each spectrum's own pixels. A ready matrix has none.
        pixels: (spectra,) Each one as a `Spectrum`, in a set that is on its way to DRAC_TYPE.
        typed_sample: What the shipped models made of a few of them. A model checks new spectra against that.
        own_lines: Your own lines, which are measured beside the preset's.
    """

    matrix: Array
    rows: Table
    layout: Layout
    errors: Array | None = None
    flux: Array | None = None
    rejected: Table = field(default_factory=lambda: rejected_table([]))
    binned: Array | None = None
    lines: Table | None = None
    pixels: Array | None = None
    typed_sample: TypedSample = field(default_factory=dict)
    own_lines: Lines = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        sources: Spectra | Source | None = None,
        *,
        catalog: PathLike | Table | None = None,
        folder: PathLike | None = None,
        redshift: Any = None,
        rest_frame: Any = None,
        catalog_columns: ColumnChoices | None = None,
        read_options: Mapping[str, Any] | None = None,
        lines: Lines | None = None,
        n_jobs: int = -1,
        **settings: Any,
    ) -> Self:
        """Read and prepare spectra, as DRAC_PREPROCESS does. Those that cannot be used are listed in `rejected`.

        Args:
            sources: Files, folders, globs, or spectra in memory. Unset: all in the catalogue.
            catalog: A catalogue's file, or an astropy table like one.
            folder: What the files are relative to. Unset: the catalogue's folder, or the current one.
            redshift: One for all the inputs, or one for each, in place of the catalogue's and the files'.
            rest_frame: Likewise, whether the redshift is already removed.
            catalog_columns: Which column of the catalogue is which, as in CATALOG_COLUMNS.
            read_options: The options of `read_spectra`, such as {"wavelength_unit": "nm"}.
            lines: Your own lines to measure, as in LINES: {"he_ii": {"emission": 4687}}.
            n_jobs: Worker processes; -1 for one per core.
            **settings: The PREPROCESS_ keys without the prefix. Without `preset`, the data choose it.

        Raises:
            InputError: If no spectrum can be used, or the data do not tell which preset they need.
        """
        chosen = checked(PreprocessParameters, settings)
        lines = checked_lines(lines)
        workers = Workers(n_jobs)
        source = Source.of(sources, catalog=catalog, folder=folder, columns=catalog_columns, options=read_options)
        source = source.with_values(redshift=redshift, rest_frame=rest_frame)
        preset = choose_preset(chosen, source)
        preparation = preparation_for(chosen, preset.preset, source, workers, lines)
        parts = preparation.parts_of(source)
        layout = preparation.layout
        batch = Batch.joined(list(workers.map(preparation.of_part, parts, preparation.workers_for(parts))))
        spectra = cls.of_batch(batch, source, layout).unless_empty()
        if layout.preset and not chosen.keep_other_kinds:
            is_kept, rejected = reject_other_kinds(source.table, spectra.rows, spectra.rejected, layout.preset)
            spectra = replace(spectra if is_kept.all() else spectra[is_kept], rejected=rejected).unless_empty()
        spectra.typed_sample = typed_sample_of(source, preset)
        spectra.own_lines = lines
        spectra.rows = with_ids(told_apart(spectra.rows), len(spectra))
        for warning in (*rejection_warnings(len(spectra), spectra.rejected), *warnings_of_objects(spectra.rows)):
            QUIET.warn(warning)
        return spectra

    @classmethod
    def of_batch(cls, batch: Batch, source: Source, layout: Layout) -> Self:
        found, lines = apart_from_lines(from_records(batch.found, ["catalog_row"]))
        rows = describe(source.table, found, source.first_row)
        rejected = rejected_table(batch.rejected)
        arrays: dict[str, Any] = batch.arrays
        return cls(rows=with_ids(rows, len(rows)), layout=layout, rejected=rejected, lines=lines, **arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows, rejected = stacked([without_ids(part.rows) for part in parts]), stacked([part.rejected for part in parts])
        shared = [name for name in (*MATRICES, "pixels") if all(vars(part)[name] is not None for part in parts)]
        arrays: dict[str, Any] = {name: np.concatenate([vars(part)[name] for part in parts]) for name in shared}
        tables = [part.lines for part in parts if part.lines is not None]
        lines = stacked(tables) if len(tables) == len(parts) else None
        rows = told_apart(rows)
        arrays |= {"lines": lines, "own_lines": parts[0].own_lines}
        return cls(rows=with_ids(rows, len(rows)), layout=parts[0].layout, rejected=rejected, **arrays)

    def checked_groups(self) -> list[str]:
        """The categories that a model of these spectra expects of new ones; none, if they are not recognised."""
        preset, recipe = self.layout.preset, self.layout.recipe
        if not (preset and recipe):
            return []
        keys = []
        if self.typed_sample and "catalog_row" in self.rows.colnames:
            keys = list(
                map(spectrum_key, by_line({name: texts(self.rows, name) for name in ("catalog_row", "spectrum")}))
            )
        places = [place for place, key in enumerate(keys) if key in self.typed_sample]
        categories = [self.typed_sample[keys[place]] for place in places]
        if len(places) < min(_FEWEST_TYPED, len(self)):
            places = sample_rows(len(self), TYPED).tolist()
            categories = self.identified(np.array(places)).categories.tolist()
        return groups_among(categories, self.objects[places], texts(self.rows, "label"), preset.kind)

    def identified(self, places: Array) -> IdentifiedRows:
        return checks.shipped_checks().identify_rows(self.layout, self.sharpest_flux_of(places), self.rows[places])

    @property
    def measuring_preset(self) -> Preset | None:
        """The preset with the `own_lines`; None unless there is flux, in the frame that the preset expects."""
        has_flux = self.flux is not None or self.layout.transform not in {None, "minmax"}
        return (self.layout if has_flux else replace(self.layout, wavelength=None)).measuring_preset(self.own_lines)

    def sharpest_flux_of(self, places: Array) -> Array:
        return self.flux_of(places) if self.binned is None else take(self.binned, places)

    @classmethod
    def from_arrays(
        cls,
        matrix: Any,
        wavelength: Any = None,
        *,
        errors: Any = None,
        rows: Table | Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> Self:
        """Take a ready matrix as it is, as ORG_DATA does.

        Args:
            matrix: (spectra, columns). NaN, -9999 or a mask marks a missing pixel.
            wavelength: Of the columns, in Å or as a Quantity. One more than the columns marks a derivative of log flux.
            errors: The 1σ of each value.
            rows: A table or a dict of columns, with one line per spectrum. It is understood as a catalogue is.
            **settings: The PREPROCESS_ keys without the prefix. With `wavelength`, they declare how the matrix was
                made, so that a model of it can take raw spectra. They do not change the matrix.
        """
        matrix = _as_matrix(matrix, "matrix")
        errors = None if errors is None else _as_matrix(errors, "errors")
        if errors is not None and errors.shape != matrix.shape:
            raise InputError(f"the errors have shape {errors.shape}, but the matrix has {matrix.shape}")
        if errors is not None:
            errors, note = with_absent_errors_estimated(matrix, errors)
            if note:
                errors = take(errors, slice(None))
                QUIET.warn(note)
        table = None if rows is None else read_catalog(Table(rows), needs_files=False)
        if table is not None and len(table) != len(matrix):
            raise InputError(f"rows has {len(table):,} lines, but the matrix has {len(matrix):,}; give one per row")
        table = with_ids(table, len(matrix))
        if wavelength is not None:
            wavelength = np.array(wavelength.to_value("AA") if hasattr(wavelength, "to_value") else wavelength, float)
        declared = checked(PreprocessParameters, settings) if settings else None
        return cls(matrix, table, ready_layout(matrix, wavelength, table, declared), errors)

    def unless_empty(self) -> Self:
        if not len(self):
            raise nothing_usable(self.rejected)
        return self

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = f"{len(self):,} spectra of {self.objects.max(initial=-1) + 1:,} objects"
        return (
            f"<SpectrumSet: {counts}, {self.layout.n_columns:,} columns, preset {self.preset}, "
            f"{len(self.rejected):,} rejected>"
        )

    def __getitem__(self, chosen: Any) -> Self:
        places = np.atleast_1d(np.arange(len(self))[chosen])
        arrays = {name: vars(self)[name] for name in MATRICES}
        chosen = {name: copy_rows(values, places) for name, values in arrays.items() if values is not None}
        chosen |= {name: values[places] for name in ("lines", "pixels") if (values := vars(self)[name]) is not None}
        return replace(self, rows=self.rows[places], rejected=self.rejected[:0], **chosen)

    def rejecting(self, reasons: Array) -> Self:
        if (kept := reasons == "").all():
            return self
        return replace(self[kept], rejected=stacked([self.rejected, rejection_table(self.rows, reasons)]))

    @property
    def preset(self) -> str | None:
        """The name of the science case, if it is known."""
        return self.layout.preset_name

    @property
    def wavelength(self) -> Array | None:
        """Of the flux, in Å, if it is known. A derivative of log flux has one column fewer."""
        of_matrix = self.matrix.shape[1] + (self.layout.transform == "log_derivative")
        return self.layout.wavelengths(of_matrix if self.flux is None else self.flux.shape[1])

    @property
    def objects(self) -> Array:
        """(spectra,) One integer for each object, from 0."""
        return object_numbers(self.rows)

    @property
    def is_flux(self) -> bool:
        """Whether `flux_of` gives flux, whose scale means nothing; and not signed rows of unknown meaning."""
        return self.flux is not None or bool(self.layout.transform) or self.layout.is_positive

    def flux_of(self, places: Array) -> Array:
        """Some spectra as flux over its median, whatever the matrix holds.

        Args:
            places: Their indices.
        """
        if self.flux is None:
            return self.layout.as_flux(take(self.matrix, places))
        return normalised(take(self.flux, places))

    def flux_errors_of(self, places: Array) -> Array:
        """The 1σ of `flux_of`, from the matrix's errors, or else from the scatter.

        Args:
            places: Their indices.
        """
        flux = self.flux_of(places)
        layout = self.layout
        if self.errors is None or (layout.transform == "log_derivative" and not layout.recipe):
            return estimated_errors(flux)
        rows, sigma = take(self.matrix, places), take(self.errors, places)
        if layout.recipe and layout.transform == "log_derivative":
            relative = np.fmax(np.pad(sigma, ((0, 0), (1, 0)), "edge"), np.pad(sigma, ((0, 0), (0, 1)), "edge"))
            return np.asarray(np.abs(flux) * relative * noise_of_flux_over_derivative(layout.recipe.smooth_bins))
        errors = (layout.as_flux(rows + sigma / 100, like=rows) - layout.as_flux(rows)) * 100
        if self.flux is not None and layout.recipe and layout.transform in WITHOUT_CONTINUUM:
            errors *= continuum_of(flux, layout.recipe.continuum_bins)
        return errors if errors.shape == flux.shape else estimated_errors(flux)

    def select(self, where: Where | None = None, *, one_per_object: bool = False) -> Self:
        """The spectra that meet some conditions.

        Args:
            where: Conditions on columns or measurements, as in MASK_WHERE: {"phase": (-3, 3), "source": ["cfa"]}.
            one_per_object: Keep each object's spectrum nearest the middle of the range of phases.
        """
        return self[choose_rows(rows_with(self, where or {}), where or {}, one_per_object=one_per_object)]

    def split(self, test_fraction: float = 0.2, *, seed: int = 0) -> tuple[Self, Self]:
        """A training set and a test set, with no object in both.

        Args:
            test_fraction: The share of the objects that go to the test set.
            seed: Chooses which.
        """
        if not 0 < test_fraction < 1:
            raise InputError(f"test_fraction is {test_fraction}; it must lie between 0 and 1")
        held = hold_out(None, self.objects, test_fraction, seed)
        return self[~held], self[held]

    def by_object(self) -> Iterator[tuple[str, Self]]:
        """Each object's id, and its spectra."""
        for places in in_groups(self.objects):
            yield str(self.rows["object_id"][places[0]]), self[places]


def ready_layout(matrix: Array, wavelength: Array | None, rows: Table, declared: PreprocessParameters | None) -> Layout:
    """The layout of a matrix that was made elsewhere, from its wavelengths, its rows and what the user `declared`."""
    settings = declared or PreprocessParameters()
    preset = settings.preset
    with suppress(choice.NoPreset):  # Nothing is prepared, so rows of mixed kinds need no preset.
        preset = preset or getattr(choice.from_rows(rows), "preset", None)
    layout = Layout.of_matrix(matrix, wavelength, settings.transform, preset)
    if declared is None or wavelength is None:
        return layout
    if layout.preset_name is None:
        raise choice.NoPreset.because("the rows have no labels or phases")
    return layout.declared(declared.with_preset(layout.preset_name))


def _as_matrix(values: Any, name: str) -> Array:
    matrix: Array = values if isinstance(values, np.memmap) else np.asarray(missing_as_nan(values))
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise InputError(f"{name} must be rows of numbers, but has shape {matrix.shape} of {matrix.dtype}")
    return matrix


def rows_with(spectra: SpectrumSet, names: Iterable[str]) -> Table:
    """A set's rows, with the preset's measurements beside them if one of the `names` is not among their columns."""
    rows = spectra.rows
    if all(column_named(rows.colnames, name) for name in names):
        return rows
    columns = checks.measured_columns(spectra)
    return with_columns(rows, **{name: values for name, values in columns.items() if name not in rows.colnames})
