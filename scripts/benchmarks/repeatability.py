"""Whether clusters come out the same from another seed, and whether their stated stability is true."""

import json
import warnings
from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dracula
from benchmarks.discovery import sample_of_each_preset, type_ia
from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac, read_columns
from dracula import Model, SpectrumSet
from dracula.cluster.stability import SHARE_OF_OBJECTS
from dracula.data.rows import numbers, texts

N_SEEDS = 12
N_WHOLE_REFITS = 24


def seeds(bench: Bench) -> Results:
    """The default run on the type Ia, with KMeans among the rebuilt spectra and among the features."""
    spectra = type_ia(bench)
    with warnings.catch_warnings(action="ignore"):
        models = [Model.fit(spectra, where=AT_MAXIMUM, seed=seed) for seed in range(N_SEEDS)]
        by_features = [one.recluster(clusterer_settings={"space": "features"}) for one in models]
    for title, fits in (("The rebuilt spectra", models), ("The features", by_features)):
        pairs = [adjusted_rand_score(a.labels, b.labels) for a, b in combinations(fits, 2)]
        known = [dracula.measure_quality(one, resamples=0).figures["known_labels"] for one in fits]
        by_object, by_spectrum = [one["ami"] for one in known], [one["by_spectrum"]["ami"] for one in known]
        yield f"{title}: mean ARI; the worst pair", f"{np.mean(pairs):.2f}; {min(pairs):.2f}"
        yield (
            "AMI by object; by spectrum",
            "; ".join(f"{np.mean(one):.3f} ({min(one):.3f} to {max(one):.3f})" for one in (by_object, by_spectrum)),
        )
    listed = models[0].outliers(spectra)
    groups = numbers(listed, "rare_group")
    for number in np.unique(groups[np.isfinite(groups)]):
        own = listed[groups == number]
        yield (
            f"Rare group {number:.0f}: {len(own)} spectra, with a chance of {own['rare_group_chance'][0]:.0e}",
            ", ".join(sorted(set(texts(own, "name").tolist()))),
        )


def stability(bench: Bench) -> Results:
    """What DRAC_QUALITY states of each cluster, beside its overlap with those of whole runs on 70% of the objects."""
    for preset, spectra in sample_of_each_preset(bench).items():
        where = AT_MAXIMUM if preset == "supernova" else None
        with warnings.catch_warnings(action="ignore"):
            model = Model.fit(spectra, where=where)
            stated = [one.get("stability") for one in dracula.measure_quality(model, spectra).figures["clusters"]]
            overlaps = [_overlaps(model, spectra, where, seed) for seed in range(N_WHOLE_REFITS)]
        stated, whole = np.array([one for one in stated if one is not None]), np.mean(overlaps, axis=0)
        yield (
            f"{preset}: stated; from whole refits; the largest difference",
            f"{stated.round(2).tolist()}; {whole.round(2).tolist()}; {max(stated - whole, key=abs):+.2f}",
        )


def _overlaps(model: Model, spectra: SpectrumSet, where: dict | None, seed: int) -> list[float]:
    """Each cluster's Jaccard overlap with the best match that a whole new fit gives. Every object counts once."""
    again = Model.fit(spectra.split(1 - SHARE_OF_OBJECTS, seed=seed)[0], where=where, seed=seed + 1)
    grouping, reduction = model.clusters, again.require_reduction()
    features = reduction.reducer.transform(*reduction.input_of(spectra[grouping.sample.members]))
    labels, weights = again.clusters.rule.assign(features.astype(float)), grouping.census.weights

    def overlap(first: np.ndarray, second: np.ndarray) -> float:
        return weights[first & second].sum() / weights[first | second].sum()

    return [
        max(overlap(grouping.labels == one, labels == other) for other in np.unique(labels))
        for one in range(grouping.labels.max() + 1)
    ]


def ages(bench: Bench) -> Results:
    """Stripped supernovae with phases, through DRAC_INIT's config and through a window of ages."""
    rows, stored = read_columns(bench.data / "sn_types/rows.csv"), np.load(bench.data / "sn_types/spectra.npz")
    wavelength, flux = stored["wavelength"], stored["flux"].astype(float)
    more = read_columns(bench.data / "sn_types/more_phases.csv")
    rows["phase"], dated = rows["phase"].astype("U20"), more["phase"] != ""
    rows["phase"][more["row"][dated].astype(int)] = more["phase"][dated]
    folder, lines = bench.project("ages"), ["file,name,redshift,phase,label"]
    for row in np.flatnonzero((rows["group"] == "stripped") & (rows["phase"] != "") & (rows["redshift"] != "")):
        known = np.isfinite(flux[row])
        np.savetxt(folder / f"{row}.dat", np.column_stack((wavelength[known], flux[row, known])), "%.7g")
        lines.append(",".join([f"{row}.dat", *(rows[name][row] for name in ("name", "redshift", "phase", "label"))]))
    (folder / "catalog.csv").write_text("\n".join(lines))
    for keys in ([], ["--set", "REDUCTION_METHOD=Autoencoder"]):
        (folder / "config.py").unlink()
        drac(folder, "INIT", *keys)
        drac(folder, "ALL")
        quality = json.loads((folder / "info/quality.json").read_text())
        yield f"{quality['reduction']}: AMI with the types, by object", f"{quality['known_labels']['ami']:.2f}"
