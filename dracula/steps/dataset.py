"""The rows of a run: their values, their identity and their spectra, each loaded when first needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, require_finite, take
from dracula.core.census import Census
from dracula.core.errors import InputError, located
from dracula.core.table import Table, object_key
from dracula.spectra.rebin import bin_edges
from dracula.spectra.recipe import Recipe, Transform, normalised, to_flux
from dracula.steps import stages
from dracula.steps.masking import choose_rows
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.catalog import read_catalog
from dracula.workspace.matrices import count_empty_lines, read_named_matrix, read_vector, read_words
from dracula.workspace.own_files import read_own_table

_LISTED = 5


@dataclass
class Dataset:
    """Row i of everything here is the same spectrum."""

    run: Run

    @cached_property
    def _source(self) -> tuple[Path, Array, list[str] | None]:
        """The file that defines the rows: the matrix, or the user's features where there is none."""
        external = not stages.has_matrix(self.run) and self.run.config.settings.REDUCED_DATA_EXTERNAL
        path = stages.features_file(self.run) if external else stages.matrix_file(self.run)
        values, names = (self.run.matrix(path), None) if path in self.run.untouched else read_named_matrix(path)
        return path, self._as_written(values), names

    def _as_written(self, values: Array) -> Array:
        """Prepared rows are float32. Their text reads back a little off, and a new copy of a spectrum must match."""
        return values.astype(np.float32, copy=False) if stages.matrix_is_prepared(self.run) else values

    @property
    def matrix(self) -> Array:
        """(rows, columns); may be a memory map."""
        stages.matrix_file(self.run)
        return self._source[1]

    def errors(self, method: str) -> Array | None:
        """The σ of the matrix, if the reducer uses any."""
        from dracula.reduction.base import check_errors

        if (path := stages.errors_file(self.run, method)) is None:
            return None
        errors = self._as_written(self.run.matrix(path))
        if len(errors) != len(self.matrix):
            errors = np.asarray(errors)[self.positions(path, len(errors))]
        with located(path):
            check_errors(self.matrix, errors)
        return errors

    @cached_property
    def _table(self) -> Table:
        path = stages.rows_file(self.run)
        table = None
        if path and path in self.run.untouched:
            table = read_own_table(path)
            if stages.matrix_is_prepared(self.run):
                return table
        elif path:
            # An edited rows.csv already has the standard names.
            is_given = path in {self.run.config.file("ROWS_DATA"), self.run.config.file("CATALOG")}
            columns = self.run.config.settings.CATALOG_COLUMNS if is_given else None
            table = read_catalog(path, needs_files=False, columns=columns)
            self.run.terminal.say_once(*table.notes)
        source, values, names = self._source
        if table is None:
            table = Table(len(values))
        if len(table) != len(values):
            raise InputError(f"{path} has {len(table):,} rows, but {source} has {len(values):,}; give one line per row")
        return table.adding(name=names) if names and "name" not in table else table

    def __len__(self) -> int:
        return len(self._table)

    def _lengths(self, mask: Array | None) -> dict[int, str]:
        """The lengths that a file with a value per row may have."""
        accepted = {len(self): "row"}
        if "catalog_row" in self._table and stages.reads_spectra(self.run):
            accepted = {len(stages.listing(self.run).table): "catalogue row", len(self): "kept row"}
        if mask is not None:
            accepted.setdefault(int(mask.sum()), "masked row")
        return accepted

    def positions(self, path: Path, length: int, mask: Array | None = None) -> Array:
        """For each row, its line in a per-row file of `length` lines; -1 where a file of masked rows lacks it."""
        if length == len(self):
            return np.arange(length)
        accepted = self._lengths(mask)
        if accepted.get(length) == "catalogue row":
            return np.asarray(self._table.numbers("catalog_row") - 1, int)
        if mask is not None and length in accepted:
            return np.where(mask, np.cumsum(mask) - 1, -1)
        lengths = " or ".join(f"{count} (one per {kind})" for count, kind in accepted.items())
        raise InputError(f"{path} has {length} rows, but should have {lengths}")

    def per_row(self, path: Path, mask: Array | None = None) -> Array:
        """Each row's number in a file of one column; NaN where a file of masked rows lacks it."""
        return self._aligned(path, self.run.vector(path), mask)

    def _aligned(self, path: Path, values: Array, mask: Array | None) -> Array:
        if path not in self.run.untouched and (empty := count_empty_lines(path)):
            self._refuse_two_counts(path, len(values), len(values) + empty, mask)
        return np.asarray(np.append(values, np.nan)[self.positions(path, len(values), mask)])

    def _refuse_two_counts(self, path: Path, without: int, with_empty: int, mask: Array | None) -> None:
        accepted = self._lengths(mask)
        if without != with_empty and without in accepted and with_empty in accepted:
            raise InputError(
                f"{path} has one line per {accepted[with_empty]} if its empty lines count, and one per "
                f"{accepted[without]} if they do not; remove them, or fill them in (N/A for an unknown label)"
            )

    @cached_property
    def mask(self) -> Array:
        """Which rows are to be clustered."""
        given = None
        if path := self.run.config.file("MASK_DATA"):
            values = read_vector(path)
            if len(wrong := np.flatnonzero(~np.isin(values, (0, 1)))):
                raise InputError(f"{path}: value {wrong[0] + 1} is {values[wrong[0]]:g}; a mask holds only 0 and 1")
            given = self._aligned(path, values, None) == 1
        by_label = any(name.lower() == "label" for name in self.run.config.settings.MASK_WHERE)
        return choose_rows(self.run.config, self._with_labels(None) if by_label else self._table, given)

    def _with_labels(self, mask: Array | None) -> Table:
        if (path := self.run.config.file("KNOWN_LABELS_DATA")) is None:
            return self._table
        lines = read_words(path)
        first = next(place for place, word in enumerate(lines) if word is not None)
        if str(lines[first]).lower() in {"label", "labels", "class", "type", "subtype"}:
            lines = lines[first + 1 :]
        # An empty line is an unknown label if the count needs it. Those at the end count only if nothing else fits.
        written, every = [word for word in lines if word is not None], [word or "" for word in lines]
        inner = every[: max((place + 1 for place, word in enumerate(lines) if word is not None), default=0)]
        accepted = self._lengths(mask)
        if inner != written:
            self._refuse_two_counts(path, len(written), len(inner if len(inner) in accepted else every), mask)
        words = next((one for one in (inner, written, every) if len(one) in accepted), written)
        names = {word: _label_name(word) for word in set(words)}
        labels = np.array([*(names[word] for word in words), ""], text.TEXT)
        return self._table.adding(label=labels[self.positions(path, len(words), mask)])

    @cached_property
    def rows(self) -> Table:
        """What is known of each row."""
        return self._with_labels(self.mask if self.run.config.settings.KNOWN_LABELS_DATA else None)

    @cached_property
    def objects(self) -> Array:
        """One integer per object, for each row."""
        return self._table.objects()

    @cached_property
    def reduction_record(self) -> dict[str, Any]:
        """What DRAC_REDUCTION recorded; nothing if the features are the user's own."""
        return self.run.reduced.record(stages.reduction(self.run).name) if stages.model_file(self.run) else {}

    @cached_property
    def set_aside(self) -> Array:
        """Which rows were too extreme for the reducer to learn from."""
        return self.listed_as_set_aside(self.reduction_record)

    def listed_as_set_aside(self, record: dict[str, Any]) -> Array:
        """Which rows a stage's record lists so."""
        return np.isin(np.arange(1, len(self) + 1), record.get("details", {}).get("set_aside_rows", ()))

    def census(self, rows: Array) -> Census:
        """How much each of some rows counts among them."""
        return Census.of(self.features[rows], self.objects[rows], self.run.config.settings.COUNT_BY)

    def identity(self, rows: Array) -> Table:
        """Some rows, with their row numbers where they have no file to go by."""
        table = self.rows.take(rows)
        return table if "file" in table else Table(len(rows), {"row": (rows + 1).astype(text.TEXT)} | table.columns)

    def titles(self, rows: Array) -> list[str]:
        """A short name for each of some rows."""
        table = self.rows.take(rows)
        cells = zip(table["file"].tolist(), table["name"].tolist(), rows.tolist(), strict=True)
        return [file or (f"{name} (row {row + 1})" if name else f"row {row + 1}") for file, name, row in cells]

    def listing(self, rows: Array) -> str:
        """The first few of some rows, for a message."""
        more = f" and {len(rows) - _LISTED:,} more" if len(rows) > _LISTED else ""
        return ", ".join(self.titles(rows[:_LISTED])) + more

    def highlighted(self) -> dict[str, Array]:
        """The rows of each object in PLOT_HIGHLIGHT."""
        config, names = self.run.config, self.rows["name"]
        keys = np.array([object_key(name) for name in names.tolist()] if config.settings.PLOT_HIGHLIGHT else [], str)
        found = {name: np.flatnonzero(keys == object_key(name)) for name in config.settings.PLOT_HIGHLIGHT}
        if absent := [name for name, rows in found.items() if not len(rows)]:
            raise InputError(f"{config.place('PLOT_HIGHLIGHT')}: no row is named {absent[0]!r}; correct PLOT_HIGHLIGHT")
        return found

    @cached_property
    def features(self) -> Array:
        """(rows, features)"""
        path = stages.features_file(self.run)
        values = self.run.matrix(path)
        values = take(values, self.positions(path, len(values)))
        with located(path):
            require_finite(values, "Features must all be numbers; remove the row or mend it.")
        return values

    @cached_property
    def _given_wavelength(self) -> Array | None:
        if (path := self.run.config.file("WAVELENGTH_DATA")) is None:
            return None
        values = read_vector(path)
        if not (np.diff(values) > 0).all() or values[0] <= 0:
            raise InputError(f"{path}: the wavelengths must be positive and ascending, in Å")
        return values

    @cached_property
    def recipe(self) -> Recipe | None:
        """How raw spectra become rows of this matrix, if that is known."""
        config, centres = self.run.config, self._given_wavelength
        settings = config.group("PREPROCESS")
        if stages.reads_spectra(self.run):
            if not stages.matrix_is_prepared(self.run):
                return None
            # A preset may have changed since the matrix was made.
            as_made = self.run.prepared.record("preprocess")["details"].get("recipe", {})
            return cast(Recipe, replace(settings.recipe(), **as_made))
        if centres is None or not config.sets("PREPROCESS") or not stages.has_matrix(self.run):
            return None
        recipe: Recipe = settings.recipe(centres)
        if recipe.n_columns + 1 == self.matrix.shape[1] and recipe.transform == "log_derivative":
            recipe = settings.recipe(bin_edges(centres))
        declared = settings.recipe().centres if settings.range or settings.step or settings.points else recipe.centres
        same_grid = declared.shape == recipe.centres.shape and np.allclose(declared, recipe.centres, 1e-5)
        if recipe.n_columns != self.matrix.shape[1] or not same_grid:
            raise InputError(
                f"{config.file('WAVELENGTH_DATA')} ({len(centres)} wavelengths, {centres[0]:g}–{centres[-1]:g} Å), the "
                f"PREPROCESS_ keys and the matrix ({self.matrix.shape[1]} columns) "
                "do not describe one grid; correct them"
            )
        return recipe

    @cached_property
    def transform(self) -> Transform | None:
        """What the matrix holds, if that is known."""
        if self.recipe:
            return self.recipe.transform
        if stages.reads_spectra(self.run) or not stages.has_matrix(self.run):
            return None
        if (centres := self._given_wavelength) is not None and len(centres) == self.matrix.shape[1] + 1:
            return None if self._matrix_is_positive else "log_derivative"  # Or they are the bins' edges.
        declared: Transform | None = self.run.config.group("PREPROCESS").transform
        return declared

    @cached_property
    def _flux(self) -> tuple[Array, Array] | None:
        if (path := stages.flux_file(self.run)) is None:
            return None
        values = self.run.matrix(path)
        return values, self.positions(path, len(values), None if len(values) == len(self) else self.mask)

    @property
    def has_spectra(self) -> bool:
        """Whether there is anything to draw as a spectrum."""
        return stages.has_matrix(self.run) or self._flux is not None

    @property
    def has_flux(self) -> bool:
        """Whether `flux` gives flux, and not the rows of a matrix of unknown meaning."""
        return self._flux is not None or self.transform is not None

    def flux(self, rows: Array) -> Array:
        """Some rows' spectra, each over its median; NaN for a row that the user's flux file lacks."""
        if self._flux is None:
            return self.as_flux(take(self.matrix, rows))
        values, positions = self._flux
        flux = normalised(take(values, positions[rows]))
        flux[positions[rows] < 0] = np.nan
        return flux

    def as_flux(self, values: Array, like: Array | None = None) -> Array:
        """Rows of the matrix as flux. Signed rows of unknown meaning stay as they are."""
        return to_flux(values, self.transform, like) if self.transform or self._matrix_is_positive else values

    def with_models(self, values: Array, *models: Array) -> list[Array]:
        """Rows of the matrix as flux, then each model of them on the same scale."""
        with_gaps = (np.where(np.isnan(values), np.nan, model) for model in models)
        return [self.as_flux(values), *(self.as_flux(model, like=values) for model in with_gaps)]

    @property
    def flux_name(self) -> str:
        """What to call the rows' own spectra in a legend."""
        smoothed = self.recipe.smooth_bins > 1 if self.recipe else self.transform == "log_derivative"
        return "Smoothed flux" if smoothed else "Binned flux" if self.recipe else "Input"

    @cached_property
    def column_wavelengths(self) -> Array | None:
        """The wavelength (Å) of each column of the matrix, if that is known."""
        width, given = self.matrix.shape[1], self._given_wavelength
        if self.run.config.settings.SPECTRAL_DATA_EXTERNAL and given is not None and abs(len(given) - width) > 1:
            return None  # They are the wavelengths of the user's flux.
        return self.wavelength(width)

    @cached_property
    def _matrix_is_positive(self) -> bool:
        sample = take(self.matrix, slice(200))
        return bool((sample < 0).mean() < 0.1)

    def wavelength(self, length: int) -> Array | None:
        """The wavelengths (Å) of spectra or matrix rows of this length, if they are known."""
        known = [self._given_wavelength, self.recipe.centres if self.recipe else None]
        if stages.reads_spectra(self.run) and (self.run.config.folder / paths.WAVELENGTH).exists():
            known.append(self.run.vector(stages.prepared(self.run, paths.WAVELENGTH)))
        for centres in known:
            if centres is not None and abs(len(centres) - length) <= 1:
                middles = (centres[1:] + centres[:-1]) / 2
                return centres if len(centres) == length else middles if len(middles) == length else bin_edges(centres)
        if self._given_wavelength is not None:
            count = len(self._given_wavelength)
            raise InputError(
                f"{self.run.config.file('WAVELENGTH_DATA')} has {count} wavelengths, "
                f"but the spectra have {length} columns"
            )
        return None

    @property
    def is_supernovae(self) -> bool:
        """Whether to mark supernova lines and measure their velocity."""
        preset = self.run.config.group("PREPROCESS").preset
        if self.recipe:
            return preset != "star" and self.recipe.deredshift
        return preset == "supernova" or (
            preset is None and (self.transform == "log_derivative" or self.rows.has("phase"))
        )


def _label_name(word: str) -> str:
    """numpy.savetxt's 1.000000000000000000e+00 is the label 1."""
    if text.is_blank(word):
        return ""
    return f"{float(word):g}" if text.is_number(word) and "." in word and "," not in word else word
