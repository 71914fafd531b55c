"""Evolution, the errors on features, and the measurements, on the real type Ia supernovae."""

import itertools
from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import dracula
from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac, numbers, read_columns
from dracula.data import rows as columns
from dracula.data.objects import in_groups
from dracula.data.selection import choose_rows

PHASES = {"phase": (-15, 40)}
MJD_OF_MAXIMUM = 55000


def supernovae(bench: Bench) -> tuple[dracula.SpectrumSet, np.ndarray]:
    """And which are test spectra."""
    spectra, listed = dracula.Project(bench.prepared.parent, quiet=True).spectra, bench.reference[1]
    return spectra, np.isin(spectra.rows["name"], listed["name"][listed["split"] == "test"])


def _phases(spectra: dracula.SpectrumSet) -> np.ndarray:
    return columns.numbers(spectra.rows, "phase")


def _features(table, suffix: str = "") -> np.ndarray:
    count = sum(name.startswith("feature_") and name.endswith("_error") for name in table.colnames)
    return np.transpose([table[f"feature_{number}{suffix}"] for number in range(1, count + 1)])


def forecast(model: dracula.Model, train: dracula.SpectrumSet, test: dracula.SpectrumSet) -> np.ndarray:
    """The squared errors at maximum of the model, of a simple forecast, and of the mean spectrum."""

    def usual(phases: np.ndarray) -> np.ndarray:
        weights = np.exp(-0.5 * ((_phases(train) - phases[:, None]) / 1.5) ** 2)
        return weights @ train.matrix / weights.sum(axis=1, keepdims=True)

    far, near = test[np.abs(_phases(test)) >= 5], test[np.abs(_phases(test)) <= 3]
    near, placed = near[np.isin(near.rows["name"], far.rows["name"])], model.apply(far)
    lines = [placed["name"].tolist().index(name) for name in near.rows["name"]]
    ours = model.reduction.reducer.at_phases(_features(placed)[lines], _phases(near))
    apart = np.abs(_phases(far) - _phases(near)[:, None]) + 1e3 * (far.rows["name"][None] != near.rows["name"][:, None])
    closest = far[apart.argmin(axis=1)]
    simple = usual(_phases(near)) + 0.6 * (closest.matrix - usual(_phases(closest)))
    return np.array([((one - near.matrix) ** 2).sum() for one in (ours, simple, usual(_phases(near)))])


def _undated(test: dracula.SpectrumSet) -> dracula.SpectrumSet:
    """With dates in place of phases, such that every object's maximum is at MJD_OF_MAXIMUM."""
    rows = test.rows["name", "redshift", "spectrum_id", "object_id"]
    rows["mjd"] = MJD_OF_MAXIMUM + _phases(test) * (1 + np.nan_to_num(columns.numbers(rows, "redshift")))
    return replace(test, rows=rows)


def dates(model: dracula.Model, test: dracula.SpectrumSet) -> np.ndarray:
    """(2, objects) The miss and the error of the date of maximum, for the objects with three or more spectra."""
    placed = model.apply(_undated(test[np.bincount(test.objects)[test.objects] >= 3]))
    return np.array([placed["t_max"] - MJD_OF_MAXIMUM, placed["t_max_error"]])


def _noisier(bench: Bench, spectra: dracula.SpectrumSet, snr: float, rng: np.random.Generator) -> dict:
    """The arguments of `apply`: their files, with simulated noise at this S/N in 10 Å."""
    raw = [dracula.read_spectrum(bench.supernovae["SPECTRA_DIR"] / name) for name in spectra.rows["file"]]
    for one, name in zip(raw, spectra.rows["name"], strict=True):
        sigma = np.nanmedian(one.flux) / snr * np.sqrt(10 / np.gradient(one.wavelength))
        one.flux, one.error, one.meta["name"] = one.flux + sigma * rng.normal(size=len(sigma)), None, str(name)
    return {"spectra": raw} | {name: spectra.rows[name].tolist() for name in ("redshift", "rest_frame", "phase")}


def _pulls(whole, part, key: str) -> np.ndarray:
    """For each feature of each line of `part`, how many of its σ it lies from that in `whole`."""
    lines = [whole[key].tolist().index(name) for name in part[key]]
    return np.abs(_features(part) - _features(whole)[lines]) / _features(part, "_error")


def _within(whole, part, key: str) -> np.ndarray:
    return _pulls(whole, part, key) <= 1


def _pulls_from_half(model: dracula.Model, test: dracula.SpectrumSet, whole, rng: np.random.Generator) -> np.ndarray:
    """For three random halves of each object's epochs."""
    halves = [
        np.concatenate([rng.permutation(own)[: len(own) // 2] for own in in_groups(test.objects)]) for _ in range(3)
    ]
    return np.concatenate([_pulls(whole, model.apply(test[half]), "name") for half in halves])


def coverage(bench: Bench, model: dracula.Model, test: dracula.SpectrumSet) -> dict[str, np.ndarray]:
    rng, whole = np.random.default_rng(0), model.apply(test)
    found = {"half of the epochs": _pulls_from_half(model, test, whole, rng) <= 1}
    for snr in (10, 4):
        found[f"simulated noise at S/N {snr}"] = _within(whole, model.apply(**_noisier(bench, test, snr, rng)), "name")
    return found


def small_samples(bench: Bench) -> Results:
    """Whether errors, flags and dates hold for unseen objects, however few the model has learnt from."""
    spectra, is_test = supernovae(bench)
    train, test = spectra[~is_test].select(PHASES), spectra[is_test].select(PHASES)
    n_objects = len(np.unique(train.objects))
    for count, seed in [*itertools.product((25, 40), range(3)), (n_objects, 0)]:
        rng = np.random.default_rng(seed)
        model = dracula.Model.fit(train[np.isin(train.objects, rng.permutation(n_objects)[:count])], "Evolution")
        whole, dated = model.apply(test), model.apply(_undated(test))
        pulls, misses = _pulls_from_half(model, test, whole, rng), np.abs(dated["t_max"] - MJD_OF_MAXIMUM)
        is_misdated = (misses > 3 * dated["t_max_error"]) & (dated["flag"] == "")
        yield (
            f"{count} training objects, draw {seed}",
            f"within 1σ {np.mean(pulls <= 1):.0%}; beyond 3σ {np.mean(pulls > 3):.1%}; "
            f"normal ones flagged {np.mean(whole['flag'][whole['label'] == 'N'] != ''):.0%}; "
            f"dates off by {np.median(misses):.1f} d, over 3σ and unflagged {is_misdated.sum()} of {len(dated)}, "
            f"flagged {np.mean(dated['flag'] != ''):.0%}, dropped {len(whole) - len(dated)}",
        )


def held_out(bench: Bench) -> Results:
    spectra, is_test = supernovae(bench)
    train, test = spectra[~is_test].select(PHASES), spectra[is_test].select(PHASES)
    model = dracula.Model.fit(train, "Evolution")
    ours, simple, usual = forecast(model, train, test)
    yield "Forecast error at maximum", f"{ours / usual:.3f}; the simple forecast: {simple / usual:.3f}"
    misses, errors = dates(model, test)
    inside = (np.abs(misses) <= errors).mean()
    yield (
        f"Date of maximum of {len(misses)} objects",
        f"median error {np.median(np.abs(misses)):.2f} d, {inside:.0%} within 1σ",
    )
    for name, within in coverage(bench, model, test).items():
        yield f"Features within 1σ, from {name}", f"{within.mean():.0%}"
    train, test = spectra[~is_test], spectra[is_test].select(AT_MAXIMUM)
    for method in ("Autoencoder", "empca", "pca"):
        model = dracula.Model.fit(train, method, where=AT_MAXIMUM)
        yield method, "; ".join(f"{name}: {share:.0%}" for name, share in by_spectrum(bench, model, test).items())


def by_spectrum(bench: Bench, model: dracula.Model, test: dracula.SpectrumSet) -> dict[str, float]:
    """The share of the features within 1σ, and of the clusters that stay beside the share that is expected to."""
    rng, whole, found = np.random.default_rng(0), model.apply(test), {}
    whole["file"] = [f"spectrum {row}" for row in range(len(whole))]
    found["noise at S/N 4"] = _within(whole, model.apply(**_noisier(bench, test, 4, rng)), "file").mean()
    if model.reduction.reducer.weighted:
        cut = replace(test, matrix=np.where(np.arange(300) < 60, np.nan, test.matrix))
        found["no data under 4600 Å"] = _within(model.apply(test), model.apply(cut), "file").mean()
    test = test[test.rows["rest_frame"] == 0]
    catalog = test.rows["file", "phase"]
    catalog["file"] = [str(bench.supernovae["SPECTRA_DIR"] / name) for name in catalog["file"]]
    catalog["redshift"], catalog["redshift_error"] = test.rows["redshift"], 0.005
    unchecked = replace(model, supernova_groups=())
    whole = unchecked.apply(catalog=catalog)
    catalog["redshift"] += rng.normal(0, 0.005, len(catalog))
    moved = unchecked.apply(catalog=catalog)
    before = whole[np.isin(whole["file"], moved["file"])]
    moved, before = (one[np.isin(one["file"], before["file"])] for one in (moved, before))
    found["a redshift error of 0.005"] = _within(whole, moved, "file").mean()
    placed = moved["flag"] == ""
    found["clusters kept"] = (moved["nearest_cluster"] == before["nearest_cluster"])[placed].mean()
    return found | {"their mean probability": moved["cluster_probability"][placed].mean()}


def _decline_rate(features: np.ndarray, dm15: np.ndarray) -> float:
    known, folds = np.isfinite(dm15), KFold(10, shuffle=True, random_state=0)
    fitted = cross_val_predict(
        SVR(epsilon=0.05), StandardScaler().fit_transform(features[known]), dm15[known], cv=folds
    )
    return float(np.sqrt(np.mean((fitted - dm15[known]) ** 2)))


def _subtypes(features: np.ndarray, labels: np.ndarray) -> str:
    """Intervals are from clustering resampled objects anew, and scoring all of them."""

    def scores(rows: np.ndarray) -> list[float]:
        clusters = KMeans(4, n_init=30, random_state=0).fit(features[rows]).predict(features)[labels != ""]
        known = labels[labels != ""]
        best = np.bincount(clusters[known == "91T"]).argmax()
        hot = [(clusters[known == "91T"] == best).mean(), (known[clusters == best] == "91T").mean()]
        return [adjusted_mutual_info_score(known, clusters), *hot]

    draws = np.random.default_rng(0).integers(len(labels), size=(100, len(labels)))
    low, high = np.quantile([scores(draw) for draw in draws], [0.025, 0.975], axis=0)
    names = ("AMI", "91T in one cluster", "that cluster's share of 91T")
    parts = zip(names, scores(np.arange(len(labels))), low, high, strict=True)
    return f"{len(labels)} objects: " + "; ".join("{} {:.2f} ({:.2f}–{:.2f})".format(*part) for part in parts)


def objects(bench: Bench) -> Results:
    keys = {**bench.supernovae, "OBJECTS_DATA": bench.data / "snia/objects.csv"}
    folder, labelings = bench.project("evolution", **keys, REDUCTION_METHOD="Evolution"), []
    drac(folder, "PREPROCESS")
    for seed in (2, 1, 0):
        timing = drac(folder, "REDUCTION", "--set", f"SEED={seed}")
        drac(folder, "CLUSTERING", "--set", f"SEED={seed}")
        labelings.append(np.loadtxt(folder / "cl_data/clustering_KMeans_label.dat"))
    yield "DRAC_REDUCTION", str(timing)
    yield "DRAC_TABLES", str(drac(folder, "TABLES", "--set", "SEED=0"))
    agreements = [adjusted_rand_score(*pair) for pair in itertools.combinations(labelings, 2)]
    yield "ARI between three seeds", f"{min(agreements):.2f} to {max(agreements):.2f}"
    table, spectra = read_columns(folder / "tables/objects.csv"), supernovae(bench)[0]
    placed = {name: column[table["cluster"] != ""] for name, column in table.items()}
    features, labels = np.transpose([numbers(placed[f"feature_{n}"]) for n in range(1, 7)]), placed["label"]
    known = read_columns(folder / "cl_data/members_KMeans.csv")["label"]
    scores = (adjusted_mutual_info_score(known[known != ""], one[known != ""]) for one in labelings)
    yield "AMI, by seed", ", ".join(f"{score:.3f}" for score in scores)
    yield "Evolution", _subtypes(features, labels)
    yield "Δm15 from its features", f"{_decline_rate(features, numbers(placed['dm15'])):.3f} mag"
    single = dracula.Model.fit(spectra, where=AT_MAXIMUM).features
    for days in (3, 5, 10, 40):
        chosen = choose_rows(spectra.rows, {"phase": (-min(days, 15), days)}) & _nearest_maximum(spectra)
        yield (
            f"Autoencoder, one spectrum within {days} d",
            _subtypes(single[chosen], np.array(spectra.rows["label"])[chosen]),
        )
    dm15 = numbers(table["dm15"])[spectra.objects[chosen]]
    yield "Δm15 from the last of those", f"{_decline_rate(single[chosen], dm15):.3f} mag"
    for ours, theirs, unit in (("si_velocity", "v_si", 1000), ("si_pew", "pew6355", 1), ("si_5972_pew", "pew5972", 1)):
        found, listed = numbers(table[ours]), unit * numbers(table[theirs])
        misses, listed = (found - listed)[both := np.isfinite(found + listed)], listed[both]
        sizes = (
            f"{np.median(np.abs(misses)):.3g} ({np.median(np.abs(misses) / listed):.1%}), bias {np.median(misses):.3g}"
        )
        yield f"{ours} against the catalogue's, for {both.sum()}", f"median difference {sizes}"
    both = (table["branch"] != "") & (table["branch_class"] != "")
    yield f"The same Branch class, of {both.sum()}", f"{(table['branch'] == table['branch_class'])[both].mean():.0%}"


def _nearest_maximum(spectra: dracula.SpectrumSet) -> np.ndarray:
    return choose_rows(spectra.rows, {"phase": (-40, 40)}, one_per_object=True)
