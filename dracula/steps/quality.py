"""DRAC_QUALITY: how good the clusters are, how sure, and how they compare with known labels."""

import json
from typing import Any

import numpy as np

from dracula.clustering import continuum, stability
from dracula.clustering.quality import INDICES, agreement, score
from dracula.clustering.rules import NOISE
from dracula.core.census import weighted_percentiles
from dracula.spectra.lines import silicon_velocity, typical_velocity
from dracula.steps import stages
from dracula.steps.clustering import confound_warnings
from dracula.steps.dataset import Dataset
from dracula.steps.groups import Groups, cluster_name, load_groups
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.atomic import write_json
from dracula.workspace.provenance import Publication
from dracula.workspace.tables import write_table


def main(run: Run) -> None:
    """Measure the clusters and show the result."""
    stage, groups = stages.quality(run), load_groups(Dataset(run))
    settings, features, table = run.config.settings, groups.features, groups.table
    with run.out.publish(stage) as out:
        scores = {
            name: score(name, features, groups.labels, run.config.group(name).metric, groups.census)
            for name in settings.QUALITY_METHODS
        }
        result: dict[str, Any] = {
            "reduction": "external" if settings.REDUCED_DATA_EXTERNAL else settings.REDUCTION_METHOD,
            "clustering": "external" if stages.has_own_labels(run) else settings.CLUSTERING_METHOD,
            "rows": len(features),
            "n_clusters": len(np.unique(groups.labels[groups.labels != NOISE])),
            "noise_rows": int((groups.labels == NOISE).sum()),
            "set_aside_rows": int(groups.set_aside.sum()),
            "count_by": settings.COUNT_BY,
            "indices": {name: value for name, (value, _) in scores.items()},
            "notes": {name: note for name, (_, note) in scores.items() if note},
            "clusters": groups.summary(),
            "known_labels": agreement(features, groups.labels, table["label"], groups.census),
            "warnings": confound_warnings(groups),
            "stability": None,
            "one_cloud": None,
        }
        _add_velocities(groups, result["clusters"])
        if settings.QUALITY_RESAMPLES and result["n_clusters"]:
            _add_certainty(run, groups, result, out)
        write_json(out.path(paths.QUALITY), result)
    _show(run, result)


def current(run: Run) -> dict[str, Any]:
    """The content of info/quality.json, measured now unless it is up to date."""
    stage, path = stages.quality(run), run.out.root / paths.QUALITY
    if not (run.out.is_current(stage) and run.out.is_ours(stage, path)):
        main(run)
    result: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    return result


def _add_velocities(groups: Groups, clusters: list[dict[str, Any]]) -> None:
    if not (groups.data.has_flux and groups.data.is_supernovae):
        return
    drawn = groups.spectra()
    if (wavelength := groups.data.wavelength(drawn.flux.shape[1])) is None:
        return
    table = groups.table.take(drawn.picked)
    velocities, phases = silicon_velocity(wavelength, drawn.flux, table.numbers("snr")), table.numbers("phase")
    for line in clusters:
        if (members := groups.labels[drawn.picked] == line["cluster"]).any():
            line |= typical_velocity(velocities[members], phases[members], drawn.weights[members])


def _add_certainty(run: Run, groups: Groups, result: dict[str, Any], out: Publication) -> None:
    settings, table, features, each = run.config.settings, groups.table, groups.features, groups.census.one_each()
    if cloud := continuum.against_one_cloud(features[each], groups.labels[each], settings.SEED):
        clustered = {"groups": True, "continuum": False}.get(cloud.outcome)
        result["one_cloud"] = vars(cloud) | {"clustered": clustered, "verdict": cloud.verdict}
    else:
        result["notes"]["one_cloud"] = f"not tested: it takes 2 to {continuum.MOST_CLUSTERS} clusters"
    if not stages.labels_are_fitted(run):
        result["notes"]["stability"] = "not measured: your own labels cannot be refitted"
        return
    method = run.config.group(settings.CLUSTERING_METHOD)
    with run.terminal.progress("Resampling") as progress:
        found = stability.resample(
            method, features, groups.labels, groups.census, settings.QUALITY_RESAMPLES, settings.SEED, progress
        )
    if found is None:
        result["notes"]["stability"] = "not measured: no refit on fewer objects succeeded"
        return
    weights = groups.census.weights
    for line in result["clusters"]:
        if line["cluster"] != NOISE:
            line["stability"] = float(found.jaccard[line["cluster"]])
            members = (groups.labels == line["cluster"]) & (weights > 0)
            line["median_confidence"] = float(
                weighted_percentiles(found.confidence[members], weights[members], [50])[0]
            )
    result["stability"] = {
        "mean": float(found.jaccard.mean()),
        "least": float(found.jaccard.min()),
        "refits": found.refits,
        "rows_per_refit": found.rows_per_refit,
        "resampled": "objects" if table.has("name") else "rows",
    }
    confidence = np.where(groups.set_aside, np.nan, found.confidence.round(3))
    listed = groups.data.identity(groups.rows).adding(cluster=groups.labels, confidence=confidence)
    write_table(out.path(paths.confidence(settings.CLUSTERING_METHOD)), listed)


def index_table(result: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """Headings and rows of the indices."""
    return ["index", "value", "better", "note"], [
        [
            INDICES[name].title,
            value,
            "higher" if INDICES[name].higher_is_better else "lower",
            result["notes"].get(name, ""),
        ]
        for name, value in result["indices"].items()
    ]


def cluster_table(result: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """Headings and rows of the clusters, without the columns that are empty."""

    def cells(line: dict[str, Any]) -> dict[str, Any]:
        overlap, velocity = line.get("stability"), line.get("si_velocity")
        return {
            "cluster": cluster_name(line),
            "spectra": line["spectra"],
            "objects": line["objects"],
            "median phase (d)": line["median_phase"],
            "Si II 6355 (km/s)": f"{velocity:,.0f} ± {line['si_velocity_spread']:,.0f}"
            if velocity
            else line.get("si_velocity_note"),
            "stability": None
            if overlap is None
            else f"{overlap:.2f} ({'' if overlap >= stability.STABLE else 'un'}stable)",
            "median confidence": line.get("median_confidence"),
        }

    rows = [cells(line) for line in result["clusters"]]
    headings = [heading for heading in rows[0] if any(row[heading] is not None for row in rows)]
    return headings, [[row[heading] for heading in headings] for row in rows]


def cross_table(known: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """Headings and rows of the clusters against the known labels."""
    rows = zip(known["clusters"], known["cross_table"], strict=True)
    return [f"{known['counted']} in cluster", *known["labels"]], [[cluster, *counts] for cluster, counts in rows]


def _agreement(known: dict[str, Any]) -> str:
    return "AMI and ARI are undefined" if known["ami"] is None else f"AMI {known['ami']:.3f}, ARI {known['ari']:.3f}"


def findings(result: dict[str, Any]) -> list[str]:
    """The conclusions, as sentences."""
    lines = []
    if known := result["known_labels"]:
        if by_spectrum := known.get("by_spectrum"):
            lines.append(
                f"Against the known labels of {known['objects']:,} objects: {_agreement(known)}. "
                f"Counting their {known['rows']:,} spectra: {_agreement(by_spectrum)}."
            )
        else:
            lines.append(f"Against the known labels of {known['rows']:,} spectra: {_agreement(known)}.")
    if sure := result["stability"]:
        lines.append(
            f"Stability is from {sure['refits']} refits on resampled {sure['resampled']}, "
            f"of about {sure['rows_per_refit']:,} rows each."
        )
    if (cloud := result["one_cloud"]) and cloud["deepest_dip"] is not None:
        lines.append(
            f"{cloud['verdict']} (Deepest dip {cloud['deepest_dip']:.1f}σ, {cloud['dip_needed']:.1f}σ "
            f"needed; p = {cloud['p_gaussian']:.2f} for one Gaussian.)"
        )
    elif cloud:
        lines.append(cloud["verdict"])
    titles = {"stability": "Stability", "one_cloud": "One cloud or several"}
    return lines + [f"{title}: {result['notes'][key]}." for key, title in titles.items() if key in result["notes"]]


def _show(run: Run, result: dict[str, Any]) -> None:
    run.terminal.table(*index_table(result))
    run.terminal.table(*cluster_table(result))
    if result["known_labels"]:
        run.terminal.table(*cross_table(result["known_labels"]))
    for line in findings(result):
        run.terminal.say(line)
    run.terminal.say(f"Wrote {paths.QUALITY}.")
