"""Survey scale, on simulated matrices: real rows, resampled, with noise added."""

import numpy as np

from benchmarks.harness import Bench, Results, drac

BLOCK = 50_000


def million_rows(bench: Bench) -> Results:
    real, rng, timings = bench.reference[0], np.random.default_rng(0), []
    for n_rows in (100_000, 1_000_000):
        folder = bench.project("scale", ORG_DATA="simulated.npy")
        matrix = np.lib.format.open_memmap(folder / "simulated.npy", "w+", np.float32, (n_rows, real.shape[1]))
        for start in range(0, n_rows, BLOCK):
            noise = 0.2 * real.std() * rng.standard_normal((BLOCK, real.shape[1]), np.float32)
            matrix[start : start + BLOCK] = real[rng.integers(len(real), size=BLOCK)] + noise
        del matrix
        timings.append(drac(folder, "ALL"))
        yield f"DRAC_ALL on {n_rows:,} × 300 simulated rows", str(timings[-1])
    yield "Their report", f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB"
    yield "Growth in time", f"{timings[1].seconds / timings[0].seconds:.1f}-fold"
    yield "DRAC_ALL again, with nothing to do", str(drac(folder, "ALL"))
    snia = bench.data / "snia"
    trained = bench.project(
        "scale_classifier", ORG_DATA=snia / "reference_matrix.npy", ROWS_DATA=snia / "reference_rows.csv"
    )
    drac(trained, "TRAIN")
    np.save(trained / "tenth.npy", np.load(folder / "simulated.npy", mmap_mode="r")[:100_000])
    for n_rows, matrix in ((100_000, trained / "tenth.npy"), (1_000_000, folder / "simulated.npy")):
        yield f"DRAC_CLASSIFY on {n_rows:,} of them", str(drac(trained, "CLASSIFY", matrix))
