"""Data that is not clean: corrupt rows, galaxies and host lines; and the error rates of the test against one cloud."""

import tarfile
from collections import Counter

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dracula
from benchmarks.harness import Bench, Results, drac, numbers, read_columns
from dracula.cluster.gaps import PLAIN_GAP, PLAIN_GROUP, against_one_cloud
from dracula.cluster.methods.kmeans import KMeans
from dracula.core.workers import Workers

REDUCERS = ("Autoencoder", "pca", "empca")
# Rest wavelength (Å) and flux relative to Hα, as in a star-forming galaxy.
HOST_LINES = {6562.8: 1, 6583.5: 0.3, 6548: 0.1, 6716.4: 0.2, 6730.8: 0.15, 4861.3: 0.33, 5006.8: 0.4, 4958.9: 0.13}
TRIALS = 200


def corrupt_rows(bench: Bench) -> Results:
    """Real rows, and one simulated bad one among them: a value of 100σ, or a sine of 10σ."""
    real, rng = bench.reference[0].astype(float), np.random.default_rng(0)
    for n_rows in (60, 400, 4000):
        clean = real[rng.choice(len(real), n_rows, replace=False)]
        sigma, columns = clean.std(axis=0).mean(), np.arange(clean.shape[1])
        faults = {"value": clean[0] + 100 * sigma * (columns == 150), "row": 10 * sigma * np.sin(columns / 9)}
        for method in REDUCERS:
            expected, results = _scores_and_labels(bench, method, clean)[1], []
            for name, row in faults.items():
                scores, labels = _scores_and_labels(bench, method, np.insert(clean, 7, row, axis=0))
                agreement = adjusted_rand_score(expected, np.delete(labels, 7))
                results.append(f"bad {name}: score {scores[7]:.2f}, label {labels[7]:.0f}, ARI {agreement:.3f}")
            yield f"{n_rows:,} rows, {method}", "; ".join(results)


def _scores_and_labels(bench: Bench, method: str, matrix):
    folder = bench.project("corrupt", ORG_DATA="matrix.npy", REDUCTION_METHOD=method)
    np.save(folder / "matrix.npy", matrix)
    drac(folder, "REDUCTION")
    drac(folder, "CLUSTERING")
    names = (f"red_data/outlier_score_{method}.dat", "cl_data/clustering_KMeans_label.dat")
    return [np.loadtxt(folder / name) for name in names]


def galaxies(bench: Bench) -> Results:
    grid = {"PREPROCESS_preset": "star", "PREPROCESS_range": (4050, 6900), "PREPROCESS_points": 950}
    grid["REDUCTION_divide_continuum"] = False
    folder = bench.project("galaxies", CATALOG=bench.data / "galaxies/catalog.csv", SPECTRA_DIR=".", **grid)
    with tarfile.open(bench.data / "galaxies" / "spectra.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    drac(folder, "PREPROCESS")
    matrix, files = np.loadtxt(folder / "prep_data/matrix.dat"), read_columns(folder / "prep_data/rows.csv")["file"]
    furthest = files[np.argsort(-np.linalg.norm(matrix - np.median(matrix, axis=0), axis=1))[:5]]
    for method in REDUCERS:
        drac(folder, "REDUCTION", "--set", f"REDUCTION_METHOD={method}")
        ranked = read_columns(folder / "red_data" / f"outliers_{method}.csv")
        places = [ranked["file"].tolist().index(file) + 1 for file in furthest]
        yield (
            f"Ranks of the five galaxies furthest from the median, {method}",
            f"{places} of {len(files)}; {(ranked['set_aside'] == '1').sum()} set aside",
        )


def host_lines(bench: Bench) -> Results:
    """Real supernovae at maximum that the model has not seen, with simulated lines of Hα equivalent width 100 Å."""
    folder = bench.trained("Autoencoder")
    rows = read_columns(folder / "test.csv")
    chosen = np.flatnonzero((np.abs(numbers(rows["phase"])) <= 3) & (rows["redshift"] != ""))

    def applied(width: float) -> dict[str, str]:
        (target := folder / f"hosts_{width}").mkdir(exist_ok=True)
        for row in chosen:
            spectrum = dracula.read_spectrum(bench.supernovae["SPECTRA_DIR"] / rows["file"][row])
            rest = spectrum.wavelength / (1 if rows["rest_frame"][row] == "1" else 1 + float(rows["redshift"][row]))
            flux, sigma = spectrum.flux.copy(), width / 2.355
            level = np.median(np.nan_to_num(flux[np.abs(rest - 6563).argsort()[:60]]))
            for centre, strength in HOST_LINES.items() if width else ():
                flux += 100 * level * strength * np.exp(-0.5 * ((rest - centre) / sigma) ** 2) / (sigma * 2.5066)
            errors = [] if spectrum.error is None else [spectrum.error]
            np.savetxt(target / f"{row}.dat", np.column_stack((rest, flux, *errors)))
        drac(folder, "APPLY", target.name, "--rest-frame", "--plots", 0)
        result = read_columns(folder / "applied" / "applied.csv")
        return {
            file.partition("/")[2]: cluster for file, cluster in zip(result["file"], result["cluster"], strict=True)
        }

    before = {file: cluster for file, cluster in applied(0).items() if cluster}
    for width in (5, 10, 20):
        after = applied(width)
        kept = sum(after.get(file) == cluster for file, cluster in before.items())
        yield f"Keep their cluster, unflagged, with lines {width} Å wide", f"{kept} of {len(before)}"


def _outcome(case: tuple[str, int, int]) -> str:
    """Four features, cut by KMeans into two clusters or four, in turn."""
    shape, n_objects, trial = case
    rng = np.random.default_rng([trial, n_objects])
    features = rng.uniform(size=(n_objects, 4)) if shape == "uniform" else rng.normal(size=(n_objects, 4))
    if shape == "two groups":
        features[: min(PLAIN_GROUP, n_objects // 2), 0] += PLAIN_GAP
    labels = KMeans(n_clusters=2 + 2 * (trial % 2), n_init=10).fit(features).labels
    return against_one_cloud(features, labels, trial).outcome


def gaps(bench: Bench) -> Results:
    for n_objects in (12, 20, 30, 100, 1000):
        for shape in ("two groups", "Gaussian", "uniform"):
            counts = Counter(Workers().map(_outcome, [(shape, n_objects, trial) for trial in range(TRIALS)], TRIALS))
            shares = ", ".join(f"{outcome} {count / TRIALS:.1%}" for outcome, count in sorted(counts.items()))
            yield f"{n_objects:,} simulated objects, {shape}", shares
