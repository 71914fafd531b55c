"""Run whole processes, and measure their time and peak memory."""

import csv
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil

Results = Iterator[tuple[str, str]]
AT_MAXIMUM = {"phase": (-3, 3)}


@dataclass
class Timing:
    seconds: float
    gigabytes: float
    """Peak resident memory of the process and its children together, sampled ten times a second."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 1}f} s, {self.gigabytes:.2f} GB"


def timed(folder: Path, *command: object) -> Timing:
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen([str(part) for part in command], cwd=folder, stdout=log, stderr=log)
        watched, family, looks = psutil.Process(process.pid), [], 0
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.Error):
                family = watched.children(recursive=True) if looks % 10 == 9 else family
                peak = max(peak, sum(member.memory_info().rss for member in [watched, *family]))
            looks += 1
            waiter.join(0.1)
        seconds = time.perf_counter() - started
        log.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{log.read()}")
        return Timing(seconds, peak / 1e9, log.read())


def drac(folder: Path, name: str, *arguments: object) -> Timing:
    return timed(folder, Path(sys.executable).with_name(f"DRAC_{name}"), *arguments)


def peer(folder: Path, name: str, *arguments: object) -> Timing:
    return timed(folder, sys.executable, Path(__file__).parent / "peers" / f"{name}.py", *arguments)


def median_of(count: int, measure) -> Timing:
    return sorted((measure() for _ in range(count)), key=lambda timing: timing.seconds)[count // 2]


def read_columns(path: Path) -> dict[str, np.ndarray]:
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def numbers(column: np.ndarray) -> np.ndarray:
    return np.where(column == "", "nan", column).astype(float)


@dataclass
class Bench:
    data: Path
    work: Path
    _trained: set[str] = field(default_factory=set)

    def project(self, name: str, **keys: object) -> Path:
        """An empty folder with a config."""
        folder = self.work / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        values = {key: str(value) if isinstance(value, Path) else value for key, value in keys.items()}
        (folder / "config.py").write_text("".join(f"{key} = {value!r}\n" for key, value in values.items()))
        return folder

    @cached_property
    def supernovae(self) -> dict[str, Path]:
        """The keys that select the raw supernova spectra."""
        folder = self.work / "snia"
        for survey in ("cfa", "bsnip", "csp"):
            if not (folder / survey).exists():
                with tarfile.open(self.data / "snia" / f"{survey}.tar.xz") as archive:
                    archive.extractall(folder, filter="data")
        return {"CATALOG": self.data / "snia" / "catalog.csv", "SPECTRA_DIR": folder}

    @cached_property
    def prepared(self) -> Path:
        """Their prep_data/."""
        folder = self.project("prepared", **self.supernovae)
        drac(folder, "PREPROCESS")
        return folder / "prep_data"

    def trained(self, method: str, **keys: object) -> Path:
        """A folder with clusters from the training supernovae's raw files, and the others listed in test.csv."""
        name = "_".join(["trained", method, *map(str, keys.values())])
        if name in self._trained:
            return self.work / name
        rows = self.reference[1]
        unseen = set(rows["name"][rows["split"] == "test"])
        header, *lines = self.supernovae["CATALOG"].read_text().splitlines()
        keys |= {"SPECTRA_DIR": self.supernovae["SPECTRA_DIR"], "MASK_WHERE": AT_MAXIMUM, "REDUCTION_METHOD": method}
        folder = self.project(name, CATALOG="train.csv", **keys)
        for file, wanted in (("train.csv", False), ("test.csv", True)):
            chosen = (line for line in lines if (line.split(",")[1] in unseen) == wanted)
            (folder / file).write_text("\n".join([header, *chosen]))
        for step in ("PREPROCESS", "REDUCTION", "CLUSTERING"):
            drac(folder, step)
        self._trained.add(name)
        return folder

    @cached_property
    def reference(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The reference matrix and its rows."""
        folder = self.data / "snia"
        return np.load(folder / "reference_matrix.npy"), read_columns(folder / "reference_rows.csv")
