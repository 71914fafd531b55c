"""EMPCA, the SOM, the paper's clusters, and every pairing of methods."""

import json

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac, peer
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.embed.registry import REDUCERS

SOM_UPDATES = 10_000_000


def empca(bench: Bench) -> Results:
    folder = bench.project("empca", **bench.supernovae, REDUCTION_METHOD="empca")
    drac(folder, "PREPROCESS")
    yield "DRAC_REDUCTION with empca, 6 components", str(drac(folder, "REDUCTION"))
    for name in ("dracula", "wpca"):
        timing = peer(folder, "empca_fit", name)
        yield f"Load, fit and reconstruct with {name}", f"{timing}; χ² per pixel {float(timing.output.split()[-1]):.2f}"


def _papers_features(bench: Bench) -> dict[str, object]:
    folder = bench.data / "paper"
    return {"REDUCED_DATA_EXTERNAL": folder / "DL_4features_all_epochs.dat", "MASK_DATA": folder / "mask.dat"}


def som(bench: Bench) -> Results:
    keys, timings = _papers_features(bench), {}
    for updates in (SOM_UPDATES // 10, SOM_UPDATES):
        folder = bench.project("som", **keys, SOM_Niter=updates)
        timings[updates] = drac(folder, "SOM_RUN")
        error = json.loads((folder / "som_res" / "som_quality.json").read_text())["quantisation_error"]
        yield f"DRAC_SOM_RUN, {updates:,} updates", f"{timings[updates]}; quantisation error {error:.4f}"
    theirs = peer(folder, "minisom_map", *keys.values(), SOM_UPDATES)
    ratio, error = theirs.seconds / timings[SOM_UPDATES].seconds, float(theirs.output.split()[-1])
    yield f"MiniSom, {SOM_UPDATES:,} updates", f"{theirs}; quantisation error {error:.4f}; {ratio:.0f} times ours"


def papers_clusters(bench: Bench) -> Results:
    folder = bench.project("paper", **_papers_features(bench))
    for count in (2, 3, 4):
        drac(folder, "CLUSTERING", "--set", f"KMeans_n_clusters={count}")
        theirs = np.loadtxt(bench.data / "paper" / f"clustering_KMeans_label_4features_{count}groups.dat")
        ours = np.loadtxt(folder / "cl_data" / "clustering_KMeans_label.dat")
        yield f"ARI with the paper's {count} clusters, on its features", f"{adjusted_rand_score(theirs, ours):.3f}"


def every_pair(bench: Bench) -> Results:
    grid = {"REDUCTION_METHOD": list(REDUCERS), "CLUSTERING_METHOD": list(CLUSTERERS)}
    small_h2o = {"DeepLearning_hidden": [30, 4, 30], "DeepLearning_epochs": 5}
    folder = bench.project("methods", **bench.supernovae, MASK_WHERE=AT_MAXIMUM, VAR_GRID=grid, **small_h2o)
    drac(folder, "PREPROCESS")
    timing = drac(folder, "COMPARISON")
    cases = json.loads((folder / "comparison" / "results.json").read_text())
    yield "Every reducer × every clusterer", f"{timing}; {sum(not case['error'] for case in cases)} of {len(cases)} ran"
    for case in cases:
        if case["error"]:
            yield " × ".join(case["values"].values()), "refused: " + case["error"].removeprefix(f"{folder}/config.py: ")
