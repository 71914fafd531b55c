"""Each command again and again on a busy machine, where a race between threads or processes would show."""

import hashlib
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac
from dracula.core.resources import core_count

REPEATS = int(os.environ.get("DRACULA_REPEATS", "30"))
STEPS = ("PREPROCESS", "REDUCTION", "CLUSTERING", "QUALITY", "PLOT", "PLOT_SPECS", "TABLES", "REPORT")


@contextmanager
def busy_machine() -> Iterator[None]:
    """With a process that only spins on each core."""
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(core_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _samples(bench: Bench) -> dict[str, dict[str, object]]:
    with tarfile.open(bench.data / "survey/raw.tar.xz") as archive:
        archive.extractall(bench.work / "sdss", filter="data")
    return {
        "supernovae": {**bench.supernovae, "MASK_WHERE": AT_MAXIMUM},
        "galaxies": {"SPECTRA": bench.work / "sdss", "PREPROCESS_preset": "galaxy"},
    }


def _repeated(folder_for, table: str, name: str, *arguments: object) -> str:
    """How many runs failed, and how many different tables the others wrote."""
    failures, contents = [], set()
    for _ in range(REPEATS):
        folder: Path = folder_for()
        try:
            drac(folder, name, *arguments)
            contents.add(hashlib.sha256((folder / table).read_bytes()).digest())
        except RuntimeError as error:
            failures.append(str(error).strip().splitlines()[-1])
    return f"{len(failures)} of {REPEATS} failed; {len(contents)} distinct {table}" + "".join(
        f"; {one}" for one in set(failures)
    )


def whole_runs(bench: Bench) -> Results:
    with busy_machine():
        for title, keys in _samples(bench).items():
            yield (
                f"DRAC_ALL on the {title}",
                _repeated(lambda keys=keys: bench.project("load", **keys), "tables/spectra.csv", "ALL"),
            )


def each_command(bench: Bench) -> Results:
    keys = _samples(bench)["galaxies"] | {
        "CLASSIFY_target": "redshift",
        "CLASSIFY_steps": 100,
        "REDUCTION_METHOD": "factors",
    }
    folder, files = bench.project("load_commands", **keys), bench.work / "sdss"
    drac(folder, "ALL")
    with busy_machine():
        for name in (*STEPS, "TRAIN"):
            yield f"DRAC_{name}", _repeated(lambda: folder, "tables/spectra.csv", name)
        for name, table in (
            ("APPLY", "applied/applied.csv"),
            ("CLASSIFY", "class_data/predictions.csv"),
            ("TYPE", "typed/types.csv"),
        ):
            yield f"DRAC_{name}", _repeated(lambda: folder, table, name, files)
