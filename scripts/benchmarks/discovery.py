"""Outliers, galaxies and quasars at any redshift, their lines, and the search for more of a kind."""

import time
import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np
from astropy.table import Table
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import dracula
from benchmarks.harness import Bench, Results
from benchmarks.survey_samples import N_INTRUDERS, Survey
from dracula import Model, Spectrum, SpectrumSet
from dracula.data.rows import numbers, texts
from dracula.embed.confounds import shares_of_confounds

SPLIT = "test"


def _fit(spectra: SpectrumSet, reducer: str | None = "pca", **options) -> Model:
    with warnings.catch_warnings(action="ignore"):
        return Model.fit(spectra, reducer, **options)


def _with_snr(model: Model, spectra: SpectrumSet, rows=slice(None)) -> float:
    return spearmanr(model.outlier_scores[rows], numbers(spectra.rows, "snr")[rows], nan_policy="omit")[0]


def type_ia(bench: Bench) -> SpectrumSet:
    return SpectrumSet.read(catalog=bench.supernovae["CATALOG"], folder=bench.supernovae["SPECTRA_DIR"])


def _stars(bench: Bench) -> SpectrumSet:
    wavelength, flux = (
        np.loadtxt(bench.data / "stars/lamost_wavelength.dat"),
        np.load(bench.data / "stars/lamost_flux.npy"),
    )
    return SpectrumSet.read([Spectrum(wavelength, row.astype(float), None, {}) for row in flux[1::2]], preset="star")


def outliers(bench: Bench) -> Results:
    survey, found, correlations, named, false_causes = Survey(bench.data, SPLIT), [], [], [], []
    for seed in range(5):
        spectra = SpectrumSet.read(survey.with_intruders(seed), preset="galaxy")
        spectra.rows["place"] = np.arange(len(spectra)) - len(spectra) + N_INTRUDERS
        listed = (model := _fit(spectra)).outliers(spectra)
        found.append(int(np.sum(listed["place"][np.argsort(-listed["outlier_score"])[:25]] >= 0)))
        correlations.append(_with_snr(model, spectra, slice(-N_INTRUDERS)))
        moved = listed[(listed["place"] >= 4) & (listed["place"] < 8)]
        named += list(np.abs(moved["redshift"] - 0.015 - moved["better_redshift"]) < 0.001)
        false_causes.append(np.isfinite(listed["better_redshift"][listed["place"] < 0]).sum())
    yield f"Intruders among the 25 strangest of {len(spectra)}, in five draws", f"{np.mean(found):.1f} of 12: {found}"
    yield "Rank correlation of the others' scores with S/N", f"{np.mean(correlations):+.2f}"
    yield (
        "Wrong redshifts that are mended; others given a new one",
        f"{sum(named)} of 20; {np.mean(false_causes):.1f} a draw",
    )
    rng, galaxies = np.random.default_rng(0), survey.from_sdss("GALAXY")
    model = _fit(Survey(bench.data, "train").read(Survey(bench.data, "train").from_sdss("GALAXY"), "galaxy"), None)
    for title, make in (
        ("as they are", survey.spectrum),
        ("with noise to S/N 3", lambda row: survey.noisy(row, 3, rng)),
    ):
        scores = model.apply([make(row) for row in galaxies])["outlier_score"]
        yield f"Unseen galaxies that score over 98, {title}", f"{np.mean(scores > 98):.1%}"
    supernovae = type_ia(bench)
    samples = {
        "quasars": survey.read(survey.from_sdss("QSO"), "quasar"),
        "LAMOST stars": _stars(bench),
        "type Ia": supernovae,
    }
    for title, spectra in samples.items():
        yield f"Rank correlation with S/N, {len(spectra):,} {title}", f"{_with_snr(_fit(spectra), spectra):+.2f}"
    for title, sample in (
        ("of all phases", supernovae),
        ("from −10 to +20 days", supernovae.select({"phase": (-10, 20)})),
    ):
        labels, is_found = [], []
        for seed in range(3):
            scores = _fit(spectra := survey.planted_among(sample, seed)).outlier_scores
            labels += texts(spectra.rows, "label")[len(sample) :].tolist()
            is_found += (scores > np.quantile(scores, 0.97))[len(sample) :].tolist()
        shares = (np.mean(is_found, where=np.isin(labels, wanted)) for wanted in (["II", "Ic"], "II", "Ic"))
        yield f"Planted among type Ia {title}, in the top 3%: all; II; Ic", "; ".join(f"{one:.0%}" for one in shares)
    spectra = survey.read(galaxies, "galaxy")
    first, third = _fit(spectra).outlier_scores, np.where(np.arange(len(spectra)) % 3, 1, 3)[:, None]
    for title, factor in (
        ("all 3 times too large", 3),
        ("all too small", 1 / 3),
        ("a third too large", third),
        ("a third too small", 1 / third),
        ("zero", 0),
    ):
        with warnings.catch_warnings(action="ignore"):
            errors = SpectrumSet.from_arrays(spectra.matrix, errors=spectra.errors * factor).errors
        scores = _fit(replace(spectra, errors=errors)).outlier_scores
        same = len(np.intersect1d(np.argsort(-first)[:20], np.argsort(-scores)[:20]))
        yield (
            f"Errors {title}: rank correlation with the true scores; of the top 20, kept",
            f"{spearmanr(first, scores)[0]:.2f}; {same}",
        )


def _hidden_fifth(spectra: SpectrumSet) -> tuple[np.ndarray, np.ndarray]:
    """The matrix without one stretch of a fifth of each row's pixels, and those pixels."""
    known, rng = np.isfinite(spectra.matrix), np.random.default_rng(0)
    place, start = np.cumsum(known, axis=1) / known.sum(axis=1, keepdims=True), rng.uniform(0, 0.8, (len(known), 1))
    is_hidden = known & (place > start) & (place <= start + 0.2)
    return np.where(is_hidden, np.nan, spectra.matrix), is_hidden


def _hidden_fifth_chi2(model: Model, spectra: SpectrumSet) -> np.ndarray:
    """Each row's χ² per hidden pixel, from its features alone."""
    seen, is_hidden = _hidden_fifth(spectra)
    reduction = model.require_reduction()
    features = reduction.reducer.transform(*reduction.input_of(replace(spectra, matrix=seen)))
    rebuilt = reduction.rebuilt(features, spectra.matrix if reduction.continuum_bins else seen)
    return np.mean(((spectra.matrix - rebuilt) / spectra.errors) ** 2, axis=1, where=is_hidden)


def galaxies_and_quasars(bench: Bench) -> Results:
    survey, training = Survey(bench.data, SPLIT), Survey(bench.data, "train")
    for label, preset in (("GALAXY", "galaxy"), ("QSO", "quasar")):
        spectra = survey.read(places := survey.places(label), preset)
        yield f"Kept by the {preset} preset, of {len(places)} from every survey", f"{len(spectra) / len(places):.1%}"
        model = _fit(known := training.read(training.from_sdss(label), preset), None)
        shares = shares_of_confounds(model.embedding(known))
        yield (
            "Its features' variance that follows redshift; coverage",
            "; ".join(f"{one:.0%}" for one in shares.values()),
        )
        size, unseen = model.features.shape[1], survey.read(survey.from_sdss(label), preset)
        for title, one in (
            ("factors", model),
            ("empca", _fit(known, "empca", reducer_settings={"n_components": size})),
        ):
            misses = _hidden_fifth_chi2(one, unseen)
            yield f"χ² of a hidden fifth, {title} {size}: median; mean", f"{np.median(misses):.2f}; {misses.mean():.2f}"
    composite = dracula.make_tables(model.recluster(clusterer_settings={"n_clusters": 1}), known).composites
    bands = [np.abs(composite["wavelength"] - centre) < 12 for centre in (1355, 1455, 1705, 2200, 3030, 4020, 4215)]
    slope = np.polyfit(
        *np.log([[np.nanmean(composite[name][band]) for band in bands] for name in ("wavelength", "cluster_0")]), 1
    )[0]
    yield (
        "Slope of the quasars' composite, 1350–4200 Å; their own median",
        f"{slope:.2f}; {np.nanmedian(numbers(known.lines, 'slope')):.2f}",
    )
    for title, sample in (("test", survey), ("training", training)):
        spectra = sample.read(sample.from_sdss("GALAXY"), "galaxy")
        # The pipeline's BROADLINE marks wide absorption lines as often as emission, so it is no class of its own.
        classes = np.strings.strip(np.strings.replace(texts(spectra.rows, "subclass"), "BROADLINE", "")).astype("U20")
        is_bright = numbers(spectra.rows, "snr") > 8
        for reducer in (None, "empca"):
            agreements = [
                adjusted_mutual_info_score(classes[rows], _fit(spectra[rows], reducer).labels)
                for rows in (slice(None), is_bright)
            ]
            yield (
                f"AMI with the subclasses of {len(spectra):,} {title} galaxies, {reducer or 'default'}: all; S/N > 8",
                "; ".join(f"{one:.2f}" for one in agreements),
            )


def search(bench: Bench) -> Results:
    """Test galaxies alone hold too few AGN for two rounds of 30, so both splits are searched."""
    surveys = [Survey(bench.data, split) for split in dict.fromkeys(("train", SPLIT))]
    spectra = surveys[0].read(np.concatenate([one.from_sdss("GALAXY") for one in surveys]), "galaxy")
    model, ids = _fit(spectra, None), texts(spectra.rows, "spectrum_id")
    agn, shares = ids[np.strings.startswith(texts(spectra.rows, "subclass"), "AGN")], []
    for seed in range(20):
        like = np.random.default_rng(seed).choice(agn, 5, replace=False).tolist()

        def first_30(ranking: Table, without: list[str]) -> np.ndarray:
            return texts(ranking, "file")[~np.isin(texts(ranking, "file"), np.array(without, ids.dtype))][:30]

        first = first_30(model.rank(like=like), like)
        is_agn = np.isin(first, agn)
        second = model.rank(like=[*like, *first[is_agn].tolist()], unlike=first[~is_agn].tolist())
        rounds = first, first_30(second, like), first_30(second, [*like, *first.tolist()])
        shares.append([np.isin(one, agn).mean() for one in rounds])
    yield (
        f"AGN in the first 30 of {len(ids):,}, from five; once those are labelled; in the next 30",
        "; ".join(f"{one:.0%}" for one in np.mean(shares, axis=0)),
    )
    rng = np.random.default_rng(0)
    features = rng.choice(model.features, 10**6) + 0.4 * model.features.std(axis=0) * rng.normal(
        size=(10**6, model.features.shape[1])
    )
    large = Model.from_features(features, clusterer_settings={"n_clusters": 1, "n_init": 1}, set_aside_extremes=False)
    times, recalls = [], []
    for point in features[:51] + 0.01:
        started = time.perf_counter()
        found = large.neighbours(point)[1][0]
        times.append(time.perf_counter() - started)
        recalls.append(np.isin(np.argpartition(((features - point) ** 2).sum(axis=1), 10)[:10], found).mean())
    yield (
        f"A million simulated rows of {features.shape[1]} features: first query; others; recall of ten",
        f"{times[0]:.1f} s; {np.median(times[1:]) * 1e3:.1f} ms; {np.mean(recalls):.2f}",
    )


def sample_of_each_preset(bench: Bench) -> dict[str, SpectrumSet]:
    survey = Survey(bench.data, "train")
    return {
        "galaxy": survey.read(survey.from_sdss("GALAXY"), "galaxy"),
        "quasar": survey.read(survey.from_sdss("QSO"), "quasar"),
        "star": _stars(bench),
        "transient": SpectrumSet.read(
            [survey.transient(row) for row in range(0, len(survey.transients[0]), 3)],
            preset="transient",
            keep_other_kinds=True,
        ),
        "supernova": type_ia(bench),
    }


def default_reducers(bench: Bench) -> Results:
    """On training rows alone. Each reducer has its default size."""
    for preset, spectra in sample_of_each_preset(bench).items():
        known, unseen = spectra.split()
        for reducer in ("factors", "Autoencoder", "empca"):
            models = [_fit(known.split(seed=seed)[0], reducer, seed=seed) for seed in range(3)]
            features = [one.reduction.reducer.transform(*one.reduction.input_of(unseen)) for one in models]
            labels = [
                KMeans(4, n_init=30, random_state=0).fit(one.features).predict(new.astype(float))
                for one, new in zip(models, features, strict=True)
            ]
            repeatability = np.mean([adjusted_rand_score(*pair) for pair in combinations(labels, 2)])
            misses = np.median(_hidden_fifth_chi2(models[0], unseen))
            yield (
                f"{preset}, {reducer} {features[0].shape[1]}: median χ² of a hidden fifth; ARI between refits",
                f"{misses:.2f}; {repeatability:.2f}",
            )
