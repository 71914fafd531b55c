"""The public spectra that the shipped typer is trained and tested on. docs/typing.md gives their sources."""

import csv
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import dracula
from dracula.data.rows import object_key
from dracula.data.transient_types import TYPES, UNKNOWN, types_of
from dracula.identify.grid import GRID
from dracula.identify.training.augmentation import HOST_MARGIN
from dracula.identify.training.examples import TyperExamples, redshift_errors
from dracula.prepare.observed import on_grid

_UNTYPED_IA = "SN Ia"
"""For those that Blondin et al. do not list, which says nothing of their subtypes."""


@dataclass
class Row:
    flux: np.ndarray
    name: str
    label: str
    is_test: bool
    redshift: str = ""
    phase: str = ""


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _one_in_five(name: str, remainder: int) -> bool:
    """Stars and galaxies come with no split."""
    return zlib.crc32(name.encode()) % 5 == remainder


def all_types(data: Path) -> list[Row]:
    flux, rows = np.load(data / "sn_types/spectra.npz")["flux"].astype(np.float32), table(data / "sn_types/rows.csv")

    def label(row: dict[str, str]) -> str:
        if (row["label"] == "Ia" and types_of(row["subtype"])) or row["subtype"] == "Galaxy":
            return row["subtype"]
        return row["label"] if types_of(row["label"]) else "other"

    return [
        Row(one, row["name"], label(row), row["split"] == "test", row["redshift"], row["phase"])
        for one, row in zip(flux, rows, strict=True)
    ]


def _unpacked(archives: list[Path], catalogue: list[dict[str, str]]) -> Iterator[tuple[np.ndarray, dict[str, str]]]:
    with tempfile.TemporaryDirectory() as folder:
        for path in archives:
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        for row in catalogue:
            with suppress(dracula.InputError):
                yield on_grid(dracula.read_spectrum(Path(folder) / row["file"]), GRID.edges), row


def type_ia(data: Path) -> Iterator[Row]:
    """Only supernovae that the reference rows put in `train` are trained on."""
    sides = {row["name"]: row["split"] for row in table(data / "snia/reference_rows.csv")}
    listed = [row for row in table(data / "snia/catalog.csv") if row["name"] in sides]
    for flux, row in _unpacked(sorted((data / "snia").glob("*.tar.xz")), listed):
        redshift = "0.00000" if row["rest_frame"] == "1" else row["redshift"]
        yield Row(flux, row["name"], row["label"] or _UNTYPED_IA, sides[row["name"]] == "test", redshift, row["phase"])


def stars(data: Path) -> Iterator[Row]:
    for survey in ("lamost", "miles"):
        wavelength, rows = np.loadtxt(data / f"stars/{survey}_wavelength.dat"), table(data / f"stars/{survey}_rows.csv")
        for flux, row in zip(np.load(data / f"stars/{survey}_flux.npy"), rows, strict=True):
            yield Row(
                on_grid(dracula.Spectrum(wavelength, flux), GRID.edges),
                row["name"],
                "star",
                _one_in_five(row["name"], 1),
            )


def galaxies(data: Path) -> Iterator[Row]:
    for flux, row in _unpacked([data / "galaxies/spectra.tar.xz"], table(data / "galaxies/catalog.csv")):
        yield Row(flux, row["name"], "galaxy", _one_in_five(row["name"], 0), "0.00000")


def hosts(data: Path) -> np.ndarray:
    """The templates of Kinney et al. 1996, each over its mean. They end near 9900 Å, and are continued level."""
    fine = GRID.wavelength[0] * np.exp(GRID.step * (np.arange(-5 * HOST_MARGIN, 5 * GRID.n_bins) - 2) / 5)
    templates = []
    for path in sorted((data / "sn_types/hosts").iterdir()):
        wavelength, flux = np.loadtxt(path).T
        level = np.median(flux[(wavelength > 9600) & (wavelength < 9850)])
        templates.append(np.where(fine < 9850, np.interp(fine, wavelength, flux), level).reshape(-1, 5).mean(axis=1))
    return np.array([one / one[HOST_MARGIN:].mean() for one in templates], np.float32)


def every_row(data: Path) -> list[Row]:
    """An object that is a test object anywhere is one everywhere."""
    rows = [*all_types(data), *type_ia(data), *stars(data), *galaxies(data)]
    unseen = {object_key(row.name) for row in rows if row.is_test}
    for row in rows:
        row.is_test = object_key(row.name) in unseen
    return rows


def examples_of(rows: list[Row]) -> TyperExamples:
    types = list(TYPES)
    labels = np.array([[types_of(row.label).get(name, 0) for name in types] for row in rows], np.float32)
    labels[[row.label == _UNTYPED_IA for row in rows]] = [name in types_of("Ia") for name in types]
    redshift, phase = (np.array([float(getattr(row, name) or "nan") for row in rows]) for name in ("redshift", "phase"))
    redshift[(labels[:, types.index(UNKNOWN)] > 0) | (labels[:, types.index("star")] > 0)] = np.nan
    error = redshift_errors(np.array([len(row.redshift.partition(".")[2]) < 3 for row in rows]))
    objects = np.unique([object_key(row.name) for row in rows], return_inverse=True)[1]
    flux = np.array([row.flux for row in rows], np.float32)
    return TyperExamples(flux, redshift, error, phase, labels, objects, types).with_invented("noise")
