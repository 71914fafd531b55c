"""The autoencoder: how well, how repeatably and how fast, beside PCA and H2O."""

import json
import time
from itertools import combinations, pairwise

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import dracula
from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac, median_of, numbers, read_columns

SEEDS = range(5)
# The least that the loop trains: one network, for one block of 100 steps.
QUICK = {"Autoencoder_n_networks": 1, "Autoencoder_steps": 50, "Autoencoder_refine_steps": 0}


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


def _split(bench: Bench):
    matrix, rows = bench.reference
    return matrix[rows["split"] == "train"], matrix[rows["split"] == "test"]


def quality(bench: Bench) -> Results:
    matrix, rows = bench.reference
    train, test = _split(bench)
    for count in (4, 10, 15):
        agreement = _clusters(PCA(count).fit_transform(matrix), rows)[1]
        yield (
            f"Residual; agreement, PCA {count}",
            f"{_residual(PCA(count).fit(train), train, test):.4f}; {agreement:.3f}",
        )
    residuals = [_residual(dracula.Autoencoder(random_state=seed).fit(train), train, test) for seed in SEEDS[:3]]
    yield "Residual, Autoencoder 4 (3 seeds)", _spread(residuals)
    results = [_clusters(dracula.Autoencoder(random_state=seed).fit_transform(matrix), rows) for seed in SEEDS]
    yield "Agreement (5 seeds)", _spread([ami for _, ami in results])
    yield "Repeatability", _spread([adjusted_rand_score(a, b) for (a, _), (b, _) in combinations(results, 2)])


def subtypes(bench: Bench) -> Results:
    """From raw files, the AMI of the linear reducers with the Wang subtypes. The suite `seeds` has the default's."""
    folder = bench.project("subtypes", **bench.supernovae, MASK_WHERE=AT_MAXIMUM, QUALITY_RESAMPLES=0)
    drac(folder, "PREPROCESS")

    def clustered(**keys):
        flags = [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
        for step in ("REDUCTION", "CLUSTERING", "QUALITY"):
            drac(folder, step, *flags)
        return json.loads((folder / "info" / "quality.json").read_text())["known_labels"]

    for method in ("pca", "empca"):
        for count in (4, 6, 10, 15):
            known = clustered(REDUCTION_METHOD=method, **{f"{method}_n_components": count})
            yield (
                f"AMI by object; by spectrum, {method} {count}",
                f"{known['ami']:.3f}; {known['by_spectrum']['ami']:.3f}",
            )


def new_spectra(bench: Bench) -> Results:
    """Train on the training supernovae's raw files; apply to the others, and to stars."""
    (stars := bench.work / "stars").mkdir(parents=True, exist_ok=True)
    wavelength = np.loadtxt(bench.data / "stars" / "lamost_wavelength.dat")
    # Every fifth star, from the first, took part in choosing the score.
    for index, flux in list(enumerate(np.load(bench.data / "stars" / "lamost_flux.npy")))[2::5]:
        np.savetxt(stars / f"{index}.dat", np.column_stack((wavelength, flux)), "%.6g")

    for method, count in (("Autoencoder", None), ("pca", 4), ("pca", 6), ("pca", 15), ("empca", 15)):
        folder = bench.trained(method, **({f"{method}_n_components": count} if count else {}))
        title = f"{method} {count or 4}"
        result, flagged = _applied(folder, "--catalog", "test.csv")
        phase = numbers(result["phase"])
        error = np.abs(numbers(result["phase_estimate"]) - phase)[(phase >= -10) & (phase <= 30)]
        # A spectrum that is given no date counts as wrong, so leaving the hard ones blank gains nothing.
        yield (
            f"Median phase error of unseen supernovae, −10 to +30 days, {title}",
            f"{np.median(np.nan_to_num(error, nan=np.inf)):.2f} days ({np.isnan(error).sum()} of {len(error)} undated)",
        )
        yield f"Unseen supernovae flagged as outliers, {title}", flagged
        yield f"LAMOST stars flagged as outliers, {title}", _applied(folder, stars, "--rest-frame")[1]


def _applied(folder, *arguments):
    drac(folder, "APPLY", *arguments, "--plots", 0)
    result = read_columns(folder / "applied" / "applied.csv")
    strange, is_flagged = numbers(result["outlier_score"]) > 98, result["flag"] != ""
    return result, f"{strange.mean():.1%} of {len(strange)} score over 98, and {is_flagged.mean():.1%} have some flag"


def training_rate(bench: Bench) -> Results:
    import jax

    from dracula.embed.autoencoder import consensus
    from dracula.embed.autoencoder.compression import Compression

    square, product = jax.numpy.ones((2048, 2048), "float32"), jax.jit(lambda a: a @ a)
    times = []
    for _ in range(12):
        started = time.perf_counter()
        product(square).block_until_ready()
        times.append(time.perf_counter() - started)
    peak = 2 * 2048**3 / min(times)
    yield "float32 matrix product, 2048 square", f"{peak / 1e9:.0f} GFLOP/s"

    data = Compression.fit(bench.reference[0].astype(float), None)[1:]
    plan = consensus.TrainingPlan(4, 32, 4, 1500, 0)
    consensus.train_consensus(*data, consensus.TrainingPlan(4, 2, 1, 1, 0), lambda _: None)
    started = time.perf_counter()
    consensus.train_consensus(*data, plan, lambda _: None)
    seconds, operations = time.perf_counter() - started, 0
    for design, count in ((consensus.VOTER, plan.n_networks), (consensus.LEARNER, plan.n_decoders)):
        weights = sum(
            a * b for a, b in pairwise((design.n_inputs, *design.encoder, 4, *design.decoder, design.n_inputs))
        )
        operations += 6 * weights * design.batch_size * plan.steps * design.step_factor * count
    yield "The training loop", f"{operations / seconds / 1e9:.0f} GFLOP/s, {operations / seconds / peak:.0%} of that"


def against_h2o(bench: Bench) -> Results:
    train, test = _split(bench)
    bench.work.mkdir(parents=True, exist_ok=True)
    np.save(bench.work / "train.npy", train)

    def fit(method, **keys):
        folder = bench.project(f"fit_{method}", ORG_DATA=bench.work / "train.npy", REDUCTION_METHOD=method, **keys)
        return drac(folder, "REDUCTION")

    def model(method):
        return dracula.Model.load(bench.work / f"fit_{method}" / "red_data" / f"model_{method}.npz").reduction.reducer

    # H2O does not repeat, and more epochs need not help, so each length is a run of its own.
    for epochs in (1, 3, 10, 30, 100):
        timing = fit("DeepLearning", DeepLearning_epochs=epochs)
        residual = _residual(model("DeepLearning"), train, test)
        agreement = _clusters(model("DeepLearning").transform(bench.reference[0]), bench.reference[1])[1]
        yield (
            f"H2O, the paper's network, {epochs} epochs",
            f"{timing}; residual {residual:.4f}; agreement {agreement:.3f}",
        )
    for title, keys, repeats in (("the default", {}, 1), ("one network, briefly", QUICK, 3)):
        ours = median_of(repeats, lambda keys=keys: fit("Autoencoder", **keys))
        yield f"Autoencoder, {title}", f"{ours}; residual {_residual(model('Autoencoder'), train, test):.4f}"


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
