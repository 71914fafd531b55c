"""The autoencoder: how well, how repeatably and how fast, beside PCA and H2O."""

import time
from itertools import combinations, pairwise

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import dracula
from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac, median_of, numbers, read_columns
from dracula.steps.saved import REDUCER_TYPES
from dracula.workspace.models import load_model

SEEDS = range(5)
# The least that the loop trains: one network, for one block of 100 steps.
QUICK = {"Autoencoder_n_networks": 1, "Autoencoder_steps": 33, "Autoencoder_refine_steps": 0}


def _residual(model, train, test) -> float:
    rebuilt = model.inverse_transform(model.transform(test))
    return float(((test - rebuilt) ** 2).sum() / ((test - train.mean(axis=0)) ** 2).sum())


def _spread(values) -> str:
    return f"{np.mean(values):.4f} ({min(values):.4f} to {max(values):.4f})"


def _clusters(features, rows):
    """KMeans on the spectra at maximum, and its AMI with the labels of those that have one."""
    at_maximum = np.abs(numbers(rows["phase"])) <= 3
    found, labels = KMeans(4, n_init=100, random_state=0).fit_predict(features[at_maximum]), rows["label"][at_maximum]
    return found, adjusted_mutual_info_score(labels[labels != ""], found[labels != ""])


def _agreement(title, matrix, errors, rows) -> Results:
    results, times = [], []
    for seed in SEEDS:
        started = time.perf_counter()
        features = dracula.Autoencoder(random_state=seed).fit_transform(matrix, errors=errors)
        times.append(time.perf_counter() - started)
        results.append(_clusters(features, rows))
    yield f"Agreement, {title}", _spread([ami for _, ami in results])
    yield f"Repeatability, {title}", _spread([adjusted_rand_score(a, b) for (a, _), (b, _) in combinations(results, 2)])
    yield f"Fit and transform, {title}", f"{np.median(times):.1f} s"


def _split(bench: Bench):
    matrix, rows = bench.reference
    return matrix[rows["split"] == "train"], matrix[rows["split"] == "test"]


def quality(bench: Bench) -> Results:
    matrix, rows = bench.reference
    train, test = _split(bench)
    for count in (4, 10, 15):
        yield f"Residual, PCA {count}", f"{_residual(PCA(count).fit(train), train, test):.4f}"
    residuals = [_residual(dracula.Autoencoder(random_state=seed).fit(train), train, test) for seed in SEEDS[:3]]
    yield "Residual, Autoencoder 4 (3 seeds)", _spread(residuals)
    yield from _agreement("reference matrix (5 seeds)", matrix, None, rows)
    raw = [np.loadtxt(bench.prepared / name) for name in ("matrix.dat", "errors.dat")]
    yield from _agreement("raw files with errors (5 seeds)", *raw, read_columns(bench.prepared / "rows.csv"))


def new_spectra(bench: Bench) -> Results:
    """Train on the training supernovae's raw files; apply to the others, and to stars."""
    rows = bench.reference[1]
    unseen = set(rows["name"][rows["split"] == "test"])
    header, *lines = bench.supernovae["CATALOG"].read_text().splitlines()
    folder = bench.project(
        "apply", CATALOG="train.csv", SPECTRA_DIR=bench.supernovae["SPECTRA_DIR"], MASK_WHERE=AT_MAXIMUM
    )
    for name, wanted in (("train.csv", False), ("test.csv", True)):
        (folder / name).write_text(
            "\n".join([header, *(line for line in lines if (line.split(",")[1] in unseen) == wanted)])
        )
    for step in ("PREPROCESS", "REDUCTION", "CLUSTERING"):
        drac(folder, step)

    def applied(*arguments):
        drac(folder, "APPLY", *arguments, "--plots", 0)
        result = read_columns(folder / "applied" / "applied.csv")
        strange = result["flag"] == "unlike the training spectra"
        return result, f"{strange.mean():.1%} of {len(strange)}"

    result, flagged = applied("--catalog", "test.csv")
    phase = numbers(result["phase"])
    error = np.abs(numbers(result["phase_estimate"]) - phase)[(phase >= -10) & (phase <= 30)]
    yield (
        "Median phase error of unseen supernovae, −10 to +30 days",
        f"{np.median(error):.2f} days ({len(error)} spectra)",
    )
    yield "Unseen supernovae flagged as outliers", flagged

    (folder / "stars").mkdir()
    wavelength = np.loadtxt(bench.data / "stars" / "lamost_wavelength.dat")
    # Every fifth star, from the first, took part in choosing the score.
    for index, flux in list(enumerate(np.load(bench.data / "stars" / "lamost_flux.npy")))[2::5]:
        np.savetxt(folder / "stars" / f"{index}.dat", np.column_stack((wavelength, flux)), "%.6g")
    yield "LAMOST stars flagged as outliers", applied("stars", "--rest-frame")[1]


def training_rate(bench: Bench) -> Results:
    import jax

    from dracula.reduction import consensus
    from dracula.reduction.compression import Compression

    square, product = jax.numpy.ones((2048, 2048), "float32"), jax.jit(lambda a: a @ a)
    times = []
    for _ in range(12):
        started = time.perf_counter()
        product(square).block_until_ready()
        times.append(time.perf_counter() - started)
    peak = 2 * 2048**3 / min(times)
    yield "float32 matrix product, 2048 square", f"{peak / 1e9:.0f} GFLOP/s"

    data = Compression.fit(bench.reference[0].astype(float), None)[1:]
    effort = consensus.Effort(4, 64, 4, 1500, 0)
    consensus.train_consensus(*data, consensus.Effort(4, 2, 1, 1, 0), lambda _: None)
    started = time.perf_counter()
    consensus.train_consensus(*data, effort, lambda _: None)
    seconds, operations = time.perf_counter() - started, 0
    for design, count in ((consensus.VOTER, effort.n_networks), (consensus.LEARNER, effort.n_decoders)):
        weights = sum(
            a * b for a, b in pairwise((design.n_inputs, *design.encoder, 4, *design.decoder, design.n_inputs))
        )
        operations += 6 * weights * design.batch_size * effort.steps * design.step_factor * count
    yield "The training loop", f"{operations / seconds / 1e9:.0f} GFLOP/s, {operations / seconds / peak:.0%} of that"


def against_h2o(bench: Bench) -> Results:
    train, test = _split(bench)
    bench.work.mkdir(parents=True, exist_ok=True)
    np.save(bench.work / "train.npy", train)

    def fit(method, **keys):
        folder = bench.project(f"fit_{method}", ORG_DATA=bench.work / "train.npy", REDUCTION_METHOD=method, **keys)
        return drac(folder, "REDUCTION")

    def model(method):
        return load_model(bench.work / f"fit_{method}" / "red_data" / f"model_{method}.npz", REDUCER_TYPES, "")["model"]

    h2o = fit("DeepLearning")
    yield "H2O, the paper's network, 100 epochs", f"{h2o}; residual {_residual(model('DeepLearning'), train, test):.4f}"
    yield (
        "Its agreement",
        f"{_clusters(model('DeepLearning').transform(bench.reference[0]), bench.reference[1])[1]:.3f}",
    )
    for title, keys, repeats in (("the default", {}, 1), ("one network, briefly", QUICK, 3)):
        ours = median_of(repeats, lambda keys=keys: fit("Autoencoder", **keys))
        residual = _residual(model("Autoencoder"), train, test)
        yield f"Autoencoder, {title}", f"{ours}; residual {residual:.4f}; {h2o.seconds / ours.seconds:.0f} times faster"


def on_this_device(bench: Bench) -> Results:
    """Run it again with JAX_PLATFORMS=cpu to compare a GPU with its host. The times include compilation."""
    import jax

    def seconds(work) -> str:
        started = time.perf_counter()
        work()
        return f"{time.perf_counter() - started:.1f} s"

    yield "Device", jax.devices()[0].device_kind
    (train, test), model, classifier = _split(bench), dracula.Autoencoder(), dracula.PartialGeneralClassifier()
    yield "Autoencoder fit", f"{seconds(lambda: model.fit(train))}; residual {_residual(model, train, test):.4f}"
    many = np.resize(test, (200_000, test.shape[1]))
    yield "Transform of 200,000 rows", seconds(lambda: model.transform(many))
    flux, labels = (
        np.load(bench.data / "stars/lamost_flux.npy"),
        read_columns(bench.data / "stars/lamost_rows.csv")["label"],
    )
    yield "Classifier fit, 2,298 rows", seconds(lambda: classifier.fit(flux, labels))
