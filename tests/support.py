"""Helpers that the tests share."""

import contextlib
import csv
import io
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dracula.cli import main
from dracula.identify.grid import GRID
from dracula.io.table_writing import write_table

ROOT = Path(__file__).parent.parent
QUICK_AUTOENCODER = {"Autoencoder_n_networks": 3, "Autoencoder_n_decoders": 2, "Autoencoder_steps": 100}


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Project:
    """A user's folder, in which commands run in this process."""

    def __init__(self, folder, **keys):
        self.folder, self.keys = Path(folder), {}
        self.folder.mkdir(parents=True, exist_ok=True)
        self.configure(**{"N_JOBS": 1, "QUALITY_RESAMPLES": 0} | keys)

    def __truediv__(self, name):
        return self.folder / name

    def configure(self, **keys):
        self.keys |= {key: str(value) if isinstance(value, Path) else value for key, value in keys.items()}
        (self / "config.py").write_text("".join(f"{key} = {value!r}\n" for key, value in self.keys.items()))
        return self

    def copied_to(self, folder):
        return Project(shutil.copytree(self.folder, folder), **self.keys)

    def attempt(self, command, *arguments, **keys):
        words = [*map(str, arguments), *(word for key, value in keys.items() for word in ("--set", f"{key}={value!r}"))]
        out, err = io.StringIO(), io.StringIO()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            return Outcome(main(f"DRAC_{command}", words), out.getvalue(), err.getvalue())

    def run(self, commands, *arguments, **keys):
        """Run one or more commands, which must succeed, and give what they printed."""
        printed = ""
        for command in commands.split():
            outcome = self.attempt(command, *arguments, **keys)
            assert outcome.status == 0, outcome.err
            printed += outcome.out
        return printed

    def refuse(self, command, *arguments, **keys):
        """Run a command that must exit with status 2 and change no output, and give its message."""
        before = self.snapshot()
        outcome = self.attempt(command, *arguments, **keys)
        assert outcome.status == 2, outcome
        assert self.snapshot() == before
        return outcome.err

    def start(self, command, *arguments, **options):
        """Start a command as a process of its own."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.Popen([executable(f"DRAC_{command}"), *map(str, arguments)], cwd=self.folder, **options)

    def snapshot(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        visible = (path for path in files if "/." not in f"/{path.relative_to(self.folder)}")
        return {path: path.read_bytes() for path in visible}

    def matrix(self, name):
        return np.loadtxt(self / name)

    def json(self, name):
        return json.loads((self / name).read_text())

    def table(self, name):
        return read_csv(self / name)

    def column(self, name, column):
        return [row[column] for row in self.table(name)]


def executable(name):
    return str(Path(sys.executable).with_name(name))


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


def blobs(sizes=(60, 40, 25), n_features=3, seed=0):
    """Well separated groups, largest first, and their numbers."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = 12 * np.eye(max(len(sizes), n_features))[: len(sizes), :n_features]
    return centres[truth] + np.random.default_rng(seed).normal(size=(len(truth), n_features)), truth


def with_host_lines(wavelength, flux, equivalent_width=100, width=10):
    """Rest-frame flux with simulated Balmer and forbidden lines. Hα has that equivalent width; both are in Å."""
    lines = {6562.8: 1, 6583.5: 0.3, 6548: 0.1, 6716.4: 0.2, 6730.8: 0.15, 4861.3: 0.33, 5006.8: 0.4, 4958.9: 0.13}
    sigma, level = width / 2.355, np.nanmedian(flux[np.abs(wavelength - 6563) < 80])
    profile = sum(share * np.exp(-0.5 * ((wavelength - centre) / sigma) ** 2) for centre, share in lines.items())
    return flux + level * equivalent_width * profile / (sigma * np.sqrt(2 * np.pi))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def cells(table):
    """An astropy table's rows as the text that a CSV file would hold."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "table.csv"), table)
        return read_csv(Path(folder, "table.csv"))


def typical_spectrum(name, redshift, phase=0.0, snr=60, seed=0):
    """A simulated supernova: the shipped typer's mean lines for a type, on a smooth continuum, with noise."""
    from dracula.data.spectrum import Spectrum
    from dracula.identify.grid import age_of
    from dracula.identify.model import shipped

    lines = shipped().typical[shipped().types.index(name), np.abs(GRID.ages - age_of(phase)).argmin()].astype(float)
    rest, observed = GRID.wavelength[0] * np.exp(GRID.step * GRID.rest_bins), np.arange(3700.0, 9000, 3)
    continuum = rest**-5 / np.expm1(14400 / rest) * np.exp(-((3500 / rest) ** 6))
    flux = np.interp(observed, rest * (1 + redshift), (1 + np.nan_to_num(lines)) * continuum)
    return Spectrum(observed, flux / np.median(flux) + np.random.default_rng(seed).normal(0, 1 / snr, len(flux)))


def save_spectrum(path, spectrum):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, np.transpose([spectrum.wavelength, spectrum.flux]), "%.7g")


def planted_project(folder):
    """A ready matrix with three planted groups of 60, 40 and 25 rows."""
    features, truth = blobs()
    mixing = np.linalg.qr(np.random.default_rng(1).normal(size=(12, 3)))[0].T
    keys = {"ORG_DATA": "matrix.dat", "ROWS_DATA": "rows.csv", "REDUCTION_METHOD": "pca", "pca_n_components": 3}
    project = Project(folder, **keys, KMeans_n_clusters=3, KMeans_n_init=10)
    np.savetxt(project / "matrix.dat", features @ mixing + 0.01 * np.random.default_rng(2).normal(size=(125, 12)))
    write_csv(project / "rows.csv", [{"name": f"S{row}", "label": "abc"[group]} for row, group in enumerate(truth)])
    return project
