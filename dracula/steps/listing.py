"""The spectrum files that a catalogue, folders or globs stand for."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dracula.config.values import Config
from dracula.core.errors import InputError
from dracula.core.table import Table
from dracula.spectra.batch import Entry
from dracula.spectra.spectrum import ReadOptions
from dracula.workspace import paths
from dracula.workspace.catalog import read_catalog

_OUR_FILES = {paths.REPORT, paths.COMPARISON_TABLE}


@dataclass
class Listing:
    """A catalogue, and the folder that its files are relative to."""

    table: Table
    folder: Path

    def paths(self) -> Iterator[str]:
        """Each row's file."""
        folder = f"{self.folder}/"
        return (name if name.startswith("/") else folder + name for name in self.table["file"].tolist())

    def entries(self, rows: slice) -> list[Entry]:
        """Some rows, each with its path."""
        part = Listing(self.table.take(rows), self.folder)
        return list(zip(part.paths(), part.table.rows(), strict=True))

    def with_rows_from(self, catalogue: "Listing") -> "Listing":
        """These files, with the redshift and other columns of those that a catalogue lists."""
        wanted = {Path(path).name for path in self.paths()}
        listed: dict[str, list[dict[str, str]]] = {}
        for index, path in enumerate(catalogue.paths()):
            if path.rpartition("/")[2] in wanted:
                listed.setdefault(os.path.realpath(path), []).extend(
                    catalogue.table.take(slice(index, index + 1)).rows()
                )
        files = zip(self.paths(), self.table["file"].tolist(), strict=True)
        rows = [row | {"file": name} for path, name in files for row in listed.get(os.path.realpath(path), [{}])]
        return Listing(Table.from_rows(rows), self.folder)

    def parts(self) -> list[slice]:
        """The rows in pieces small enough to share among workers and to redo after a kill."""
        size = int(np.clip(len(self.table) // 32, 16, 500))
        return [slice(start, start + size) for start in range(0, len(self.table), size)]


def from_catalog(path: Path, config: Config, folder: Path | None = None) -> Listing:
    """The files in a catalogue."""
    return Listing(read_catalog(path, columns=config.settings.CATALOG_COLUMNS), folder or path.absolute().parent)


def from_names(names: Sequence[str], folder: Path, outputs: Path | None = None) -> Listing:
    """Files, folders (with their subfolders) and globs. DRACULA's own files in `outputs` are passed over."""
    files: list[str] = []
    for name in names:
        target = folder / Path(name).expanduser()
        if target.exists():
            matches = [str(Path(name).expanduser())]
        else:
            matches = sorted(glob.glob(os.path.expanduser(name), root_dir=folder, recursive=True))  # noqa: PTH111, PTH207
        found = [file for match in matches for file in _files_under(match, folder, outputs)]
        if not found:
            raise InputError(f"{target}: {'there are no files in it' if matches else 'no such file'}; check the path")
        files += found
    return Listing(Table.from_rows([{"file": file} for file in dict.fromkeys(files)]), folder)


def _files_under(name: str, folder: Path, outputs: Path | None) -> list[str]:
    if not (folder / name).is_dir():
        return [name]
    found = []
    for parent, folders, files in os.walk(folder / name):
        ours = outputs is not None and Path(parent).resolve() == outputs.resolve()
        folders[:] = [sub for sub in folders if not sub.startswith((".", "__")) and not (ours and sub in paths.FOLDERS)]
        prefix = Path(name) / Path(parent).relative_to(folder / name)
        found += [
            (prefix / file).as_posix()
            for file in files
            if not file.startswith(".") and not (ours and (file in _OUR_FILES or file.endswith(".py")))
        ]
    return sorted(found)


def from_config(config: Config) -> Listing:
    """The files that CATALOG or SPECTRA names."""
    settings = config.settings
    folder = config.resolve(settings.SPECTRA_DIR) if settings.SPECTRA_DIR else None
    if folder and not folder.is_dir():
        raise InputError(f"{config.place('SPECTRA_DIR')}: SPECTRA_DIR is {folder}, which is not a folder; correct it")
    if catalog := config.file("CATALOG"):
        return from_catalog(catalog, config, folder)
    if settings.SPECTRA:
        return from_names([settings.SPECTRA], folder or config.folder, config.folder)
    raise InputError(f"{config.path}: there is no input; set CATALOG, SPECTRA or ORG_DATA")


def read_options(config: Config) -> ReadOptions:
    """What the config says of how to read files."""
    settings = config.settings
    if settings.SPECTRA_FORMAT:
        from dracula.spectra.formats.specutils_files import format_names

        if settings.SPECTRA_FORMAT not in (known := format_names()):
            raise InputError(f"{config.place('SPECTRA_FORMAT')}: SPECTRA_FORMAT must be one of: {', '.join(known)}")
    *given, columns = config.picked(*READ_KEYS).values()
    return replace(ReadOptions(*given), columns=columns or {})


READ_KEYS = ("SPECTRA_FORMAT", "SPECTRA_WAVELENGTH_UNIT", "SPECTRA_FLUX_UNIT", "SPECTRA_ERRORS", "SPECTRA_COLUMNS")
