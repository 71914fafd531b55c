"""How good the clusters are, how sure, and how they compare with known labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.cluster import gaps, stability
from dracula.cluster.confounds import confound_warnings
from dracula.cluster.grouping import Grouping
from dracula.cluster.indices import INDICES, IndexParameters, agreement, score
from dracula.cluster.measurements import measured_by_cluster, summed_up
from dracula.cluster.methods.base import NOISE
from dracula.cluster.quality_summary import Quality
from dracula.cluster.rebuilt import NearestRebuilt
from dracula.cluster.refitted_features import refitted_features, why_held_fixed
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.parameters import checked, spelling_of
from dracula.data.census import weighted_percentiles
from dracula.data.rows import has, known_labels
from dracula.model import Model
from dracula.prepare.spectrum_set import SpectrumSet

# Of the reducer, which takes far longer than the clusterer.
_FIRST_REFITS = 2
_MOST_REFITS = 8
_STEADY = 0.85


def measure_quality(
    model: Model,
    spectra: SpectrumSet | None = None,
    *,
    indices: Sequence[str] | Mapping[str, str] = tuple(INDICES),
    resamples: int = 30,
    seed: int | None = None,
    reduced: SpectrumSet | None = None,
    feedback: Feedback = QUIET,
) -> Quality:
    """Measure a model's clusters, as DRAC_QUALITY does.

    Args:
        model: A model with clusters.
        spectra: Its training spectra, for the preset's measurements of each cluster, and to refit the reducer.
        indices: Some QUALITY_METHODS; or, for each of them, the metric to use in place of "euclidean".
        resamples: Refits that measure stability; 0 skips them and the test against one cloud.
        seed: For the refits and the simulated clouds. Unset: the clusters' own.
        reduced: The matrix and errors that the reducer learnt from, if they are not those of `spectra`.
        feedback: Where progress is shown. By default, nowhere.
    """
    grouping = model.clusters
    reduced = spectra if reduced is None else reduced
    spectra = spectra and model.embedding().drawn(spectra)
    features, labels, census = grouping.sample.member_features, grouping.labels, grouping.census
    metrics = indices if isinstance(indices, Mapping) else dict.fromkeys(indices, "euclidean")
    metrics = {
        spelling_of(name, INDICES): checked(IndexParameters, {"metric": metrics[name]}).metric for name in metrics
    }
    scores = {name: score(name, features, labels, metric, census) for name, metric in metrics.items()}
    layout = spectra.layout if spectra is not None else model.reduction.layout if model.reduction else None
    measured = {} if spectra is None else measured_by_cluster(grouping, spectra)
    made = summed_up(spectra) if spectra is not None else []
    figures: dict[str, Any] = {
        "reduction": model.reduction.method if model.reduction else "external",
        "clustering": grouping.method,
        "rows": len(features),
        "n_clusters": len(np.unique(labels[labels != NOISE])),
        "noise_rows": int((labels == NOISE).sum()),
        "set_aside_rows": int(grouping.set_aside.sum()),
        "count_by": census.count_by,
        "indices": {name: value for name, (value, _) in scores.items()},
        "notes": {name: note for name, (_, note) in scores.items() if note},
        "clusters": [line | measured.get(line["cluster"], {}) for line in grouping.summary()],
        "measurements": {one.key: one.title for one in made if any(one.key in line for line in measured.values())},
        "known_labels": agreement(
            features, labels, known_labels(grouping.sample.member_rows), census, grouping.sample.noun
        ),
        "warnings": confound_warnings(grouping, layout.preset if layout else None, lambda: spectra),
        "stability": None,
        "one_cloud": None,
    }
    if not (resamples and figures["n_clusters"]):
        return Quality(figures)
    seed = grouping.seed if seed is None else seed
    _test_against_one_cloud(grouping, seed, figures)
    return Quality(figures, _resample(model, reduced, resamples, seed, figures, feedback=feedback))


def _test_against_one_cloud(grouping: Grouping, seed: int, figures: dict[str, Any]) -> None:
    each = grouping.census.one_each()
    if cloud := gaps.against_one_cloud(grouping.sample.member_features[each], grouping.labels[each], seed):
        is_split = {"groups": True, "continuum": False}.get(cloud.outcome)
        figures["one_cloud"] = vars(cloud) | {"clustered": is_split, "verdict": cloud.verdict}
    else:
        figures["notes"]["one_cloud"] = f"not tested: it takes 2 to {gaps.MOST_CLUSTERS} clusters"


def _resample(
    model: Model, spectra: SpectrumSet | None, count: int, seed: int, figures: dict[str, Any], *, feedback: Feedback
) -> Table | None:
    """Add the stability to the `figures`, and give each masked row's confidence."""
    grouping = model.clusters
    if grouping.clusterer is None:
        figures["notes"]["stability"] = "not measured: your own labels cannot be refitted"
        return None
    sample, labels, census = grouping.sample, grouping.labels, grouping.census
    resample = partial(stability.resample, grouping.clusterer, labels=labels, census=census, seed=seed)
    feature_sets = [grouping.rule.clustered_points(sample.member_features)]
    reason = why_held_fixed(model.reduction, sample, spectra)
    with feedback.progress("Resampling") as progress:
        if not reason:
            assert model.reduction is not None and spectra is not None
            try:
                feature_sets = _enough_refits(
                    refitted_features(model.reduction, sample, spectra, seed), resample, count
                )
            except InputError:
                reason = "the reducer cannot be fitted to fewer objects"
        found = resample(feature_sets, progress=progress, n_resamples=count)
    if found is None:
        figures["notes"]["stability"] = "not measured: no refit on fewer objects succeeded"
        return None
    for line in figures["clusters"]:
        if line["cluster"] != NOISE:
            members = (labels == line["cluster"]) & (census.weights > 0)
            median = weighted_percentiles(found.confidence[members], census.weights[members], [50])[0]
            line |= {"stability": float(found.jaccard[line["cluster"]]), "median_confidence": float(median)}
    figures["stability"] = {
        "mean": float(found.jaccard.mean()),
        "least": float(found.jaccard.min()),
        "refits": found.refits,
        "rows_per_refit": found.rows_per_refit,
        "reducer_refits": 0 if reason else len(feature_sets),
        "resampled": "objects" if has(grouping.sample.member_rows, "name") else "rows",
    }
    if reason and not isinstance(grouping.rule, NearestRebuilt):
        figures["notes"]["stability"] = f"it may be too high, since the features are held fixed: {reason}"
    return grouping.table(confidence=np.where(grouping.set_aside, np.nan, found.confidence.round(3)))


def _enough_refits(
    refits: Iterator[Array], resample: Callable[..., stability.Stability | None], most: int
) -> list[Array]:
    """The features from a few fits of the reducer; and from more, unless those leave every cluster steady."""
    feature_sets = list(islice(refits, min(_FIRST_REFITS, most)))
    trial = resample(feature_sets, n_resamples=2 * len(feature_sets))
    is_steady = trial is not None and trial.jaccard.min() > _STEADY
    return feature_sets if is_steady else [*feature_sets, *islice(refits, min(_MOST_REFITS, most) - len(feature_sets))]
