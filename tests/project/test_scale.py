"""Workers, resuming, memory maps and Dask."""

import re
import shutil
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
from support import Project, read_csv, wait_until, write_csv

from dracula.project import outputs
from dracula.project.tools.demo import write_simulated

PREPARED = [f"prep_data/{name}" for name in ("matrix.dat", "errors.dat", "flux.dat", "rows.csv", "rejected.csv")]


def contents(project, names):
    return [(project / name).read_bytes() for name in names]


@pytest.fixture
def many(supernovae):
    """2,400 catalogue rows, and what one process makes of them."""
    write_csv(supernovae / "catalog.csv", read_csv(supernovae / "catalog.csv") * 20)
    supernovae.run("PREPROCESS")
    return supernovae, contents(supernovae, PREPARED)


def parts_done(project):
    return len(list((project / "info/.parts").glob("*/[0-9]*.npz")))


def test_a_killed_parallel_run_leaves_no_worker_and_resumes(many):
    project, expected = many
    process = project.start("PREPROCESS", "--set", "N_JOBS=2")
    wait_until(lambda: parts_done(project) >= 2)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()
    assert len(workers) == 2 and contents(project, PREPARED) == expected
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers), 10)
    assert "Resuming" in project.start("PREPROCESS", "--set", "N_JOBS=2").communicate()[0]
    assert contents(project, PREPARED) == expected and not parts_done(project)


def test_large_matrices_become_memory_maps(supernovae, monkeypatch):
    supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    matrix, labels = supernovae.matrix("prep_data/matrix.dat"), supernovae.matrix("cl_data/clustering_KMeans_label.dat")
    monkeypatch.setattr(outputs, "TEXT_UP_TO", 400)
    assert "memory-mapped .npy" in supernovae.run("PREPROCESS ALL")
    np.testing.assert_array_equal(np.load(supernovae / "prep_data/matrix.npy"), np.float32(matrix))
    np.testing.assert_array_equal(supernovae.matrix("cl_data/clustering_KMeans_label.dat"), labels)
    assert (
        not (supernovae / "prep_data/matrix.dat").exists() and (supernovae / "red_data/reduced_data_pca.npy").exists()
    )


def test_samples_are_announced(tmp_path):
    np.save(tmp_path / "matrix.npy", np.random.default_rng(0).normal(size=(21_000, 3)))
    project = Project(
        tmp_path,
        ORG_DATA="matrix.npy",
        REDUCTION_METHOD="kpca",
        kpca_landmarks=100,
        kpca_n_components=2,
        KMeans_n_init=1,
    )
    printed = project.run("ALL", QUALITY_METHODS=["Dunn_index"])
    assert all(
        note in printed
        for note in ("100 landmarks", "from a sample of 20,000 rows", "A sample of 10,000 of the 21,000")
    )
    assert "A sample of 5,000 of the 21,000 spectra" in (project / "report.html").read_text()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes on loopback."""

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    file = tmp_path / "scheduler.json"
    processes = [start("scheduler", "--port", "0", "--scheduler-file", file)]
    try:
        address = wait_until(lambda: file.exists() and re.search(r"tcp://[\d.:]+", file.read_text()))[0]
        processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_local_results_even_when_a_worker_dies(many, cluster, tmp_path):
    (project, expected), (address, (_, *workers)) = many, cluster
    process = project.start("PREPROCESS", "--set", f"DASK_SCHEDULER={address}")
    wait_until(lambda: parts_done(project) >= 3)
    workers[0].kill()
    assert parts_done(project) < 25
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert contents(project, PREPARED) == expected

    write_csv(project / "catalog.csv", read_csv(project / "catalog.csv")[:120])
    project.configure(VAR_PAR="pca_n_components", VAR_VALS=[2, 3]).run("PREPROCESS REDUCTION CLUSTERING")
    stars = Project(
        tmp_path / "stars", CATALOG="catalog.csv", PREPROCESS_points=300, CLASSIFY_preset="paper", CLASSIFY_steps=20
    )
    write_simulated(stars.folder, stars=True, count=40)
    stars.run("TRAIN")
    results = []
    for scheduler in (address, None):
        project.run("COMPARISON_RUN", DASK_SCHEDULER=scheduler)
        project.run("APPLY", "spectra", "--plots", 0, DASK_SCHEDULER=scheduler)
        stars.run("CLASSIFY", "spectra", DASK_SCHEDULER=scheduler)
        project.run("TYPE", "spectra", "--plots", 1, "--config", "config.py", DASK_SCHEDULER=scheduler)
        results.append(
            contents(project, ["quality_comparison.dat", "applied/applied.csv", "typed/types.csv"])
            + contents(stars, ["class_data/predictions.csv"])
        )
        shutil.rmtree(project / "comparison")
    assert results[0] == results[1]

    workers[1].kill()
    outcome = project.attempt("PREPROCESS", DASK_SCHEDULER=address, DASK_TIMEOUT=1)
    assert outcome.status == 1 and "no workers" in outcome.err


def test_a_scheduler_that_dies_gives_one_line(many, cluster):
    (project, expected), (address, (scheduler, *_)) = many, cluster
    process = project.start("PREPROCESS", "--quiet", "--set", f"DASK_SCHEDULER={address}")
    wait_until(lambda: parts_done(project) >= 2)
    scheduler.kill()
    (line,) = process.communicate(timeout=120)[0].splitlines()
    assert process.returncode == 1 and "the Dask cluster" in line and contents(project, PREPARED) == expected


def test_an_unreachable_scheduler(supernovae):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in supernovae.refuse(
            "PREPROCESS", DASK_SCHEDULER=f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        )
