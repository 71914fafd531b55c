"""DRAC_CLUSTERING: the masked features to cl_data/."""

import numpy as np

from dracula.clustering import confounds
from dracula.clustering.base import Clusterer
from dracula.clustering.extremes import fit_without_extremes
from dracula.core.arrays import sample_rows
from dracula.core.errors import located
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.groups import Groups, cluster_name
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.catalog_columns import column_named
from dracula.workspace.matrices import write_matrix
from dracula.workspace.models import save_model
from dracula.workspace.tables import write_table

_SURVEY_COLUMNS = ("source", "survey", "instrument", "telescope")


def main(run: Run) -> None:
    """Cluster the masked rows."""
    settings, stage, data = run.config.settings, stages.clustering(run), Dataset(run)
    name = settings.CLUSTERING_METHOD
    method: Clusterer = run.config.group(name)
    rows = np.flatnonzero(data.mask)
    features, census, aside = data.features[rows], data.census(rows), data.set_aside[rows]
    with run.out.publish(stage) as out:
        with located(run.config.path):
            if settings.SET_ASIDE_EXTREMES:
                found, aside = fit_without_extremes(method, features, census, run.config.seed(), aside)
            else:
                found = method.fit(features, run.config.seed(), census)
        groups = Groups(data, rows, found.labels, found.centres, aside)
        members = data.identity(rows).adding(cluster=found.labels)
        write_matrix(out.path(paths.centres(name)), found.centres)
        write_matrix(out.path(paths.labels(name)), found.labels)
        save_model(out.path(paths.cluster_model(name)), {"model": found.rule})
        if found.probabilities is not None:
            write_matrix(out.path(f"cl_data/clustering_{name}_probability.dat"), found.probabilities)
            members = members.adding(probability=found.probabilities.max(axis=1).round(4))
        write_table(out.path(paths.members(name)), members.adding(set_aside=aside.astype(int)))
        if found.tree is not None:
            from dracula.plotting.hierarchy import dendrogram
            from dracula.plotting.style import save

            figure = dendrogram(found.tree, found.labels[found.fitted_rows])
            save(figure, out.path(f"plots/dendrogram_{settings.REDUCTION_METHOD}_{name}{settings.PLOT_EXT}"))
        summary, warnings = groups.summary(), confound_warnings(groups)
        out.details.update(clusters=summary, notes=found.notes, warnings=warnings, set_aside_rows=rows[aside] + 1)

    count = len(found.centres)
    run.terminal.say(f"{name} found {count} cluster{'s' * (count != 1)} among {len(rows):,} of the {len(data):,} rows.")
    if (census.weights != 1).any():
        run.terminal.say(f'Each of the {groups.census.n_objects:,} objects counts once (COUNT_BY = "object").')
    for note in found.notes:
        run.terminal.say(note)
    run.terminal.table(
        ("cluster", "spectra", "objects", "median phase (d)"),
        ((cluster_name(line), line["spectra"], line["objects"], line["median_phase"]) for line in summary),
    )
    if aside.any():
        run.terminal.warn(f"set aside as too extreme to cluster, and labelled -1: {data.listing(rows[aside])}.")
    for warning in warnings:
        run.terminal.warn(warning)
    run.terminal.say(f"Wrote {paths.members(name)}, with the labels and centres beside it.")


def confound_warnings(groups: Groups) -> list[str]:
    """A sentence for each dull quantity that the clusters mostly follow."""
    picked = groups.census.unweighted_rows()
    picked = picked[sample_rows(len(picked), 50_000)]
    table, labels = groups.table.take(picked), groups.labels[picked]
    warnings = ["every row is noise; loosen the method's density settings."] if groups.labels.max() < 0 else []
    for column, title, mend in (
        (
            "phase",
            "phase",
            'Supernovae cluster by age unless MASK_WHERE narrows it, say to {"phase": (-3, 3)}.',
        ),
        ("snr", "S/N", 'Try leaving out noisy spectra with MASK_WHERE, say {"snr": (10, None)}.'),
    ):
        if (share := confounds.share_of_quantity(labels, table.numbers(column))) > confounds.MOSTLY:
            warnings.append(f"the clusters mostly follow {title} ({share:.0%} of its variance). {mend}")
    for survey in filter(None, (column_named(table, name) for name in _SURVEY_COLUMNS)):
        if (share := confounds.share_of_category(labels, table[survey])) > confounds.MOSTLY:
            warnings.append(
                f"the clusters mostly follow the survey (column {survey}, {share:.0%} of the information). "
                "Check the calibration, or mask to one survey."
            )
    return warnings
