"""DRAC_CLUSTERING: the masked features to cl_data/, and the whole model that new spectra go through."""

from dataclasses import replace
from functools import partial

from astropy.table import Table

from dracula.cluster.confounds import confound_warnings
from dracula.cluster.grouping import Grouping
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.quality_summary import cluster_table
from dracula.core.errors import InputError, located
from dracula.data.rows import are_objects, first_few
from dracula.data.selection import phase_range
from dracula.io.model_files import save_model
from dracula.model import Model
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, RowTable, Step


def _cluster(run: Run, out: Outputs) -> None:

    config, sample, terminal = run.config, contents.sample(run), run.terminal
    reducer = contents.model_part(run, paths.REDUCER).reducer if sources.has_reducer(run) else None
    with located(config.path):
        found = Grouping.of_fit(sample, config.clusterer, config.fit_options, reducer)
    assert found.fit is not None
    out.matrix(paths.LABELS, found.labels)
    out.matrix(paths.CENTRES, found.centres)
    out.table(paths.MEMBERS, found.members())
    out.model(paths.RULE, found.rule)
    if found.probabilities is not None:
        out.matrix(paths.PROBABILITIES, found.probabilities)
    if found.fit.tree is not None:
        from dracula import plots

        out.figures({"plots/dendrogram_{R}_{C}.{PLOT}": plots.dendrogram(Model(grouping=found))})
    aside = sample.members[found.set_aside]
    warnings = confound_warnings(found, contents.preset(run), partial(contents.drawn_spectra, run))
    out.details.update(clusters=found.summary(), notes=found.fit.notes, warnings=warnings, set_aside_rows=aside + 1)
    count = "1 cluster" if len(found.centres) == 1 else f"{len(found.centres)} clusters"
    what = "objects" if are_objects(sample.rows) else "rows"
    terminal.say(f"{found.method} found {count} among {len(found.labels):,} of the {len(sample.rows):,} {what}.")
    terminal.say(config.number_in_use(config.clusterer, CLUSTERERS))
    if are_objects(sample.rows) and phase_range(contents.rows(run), config.settings.MASK_WHERE):
        terminal.say("An object's features hold for all phases, so MASK_WHERE's range of phases is not used.")
    if (sample.census.weights != 1).any():
        terminal.say(f'Each of the {found.census.n_objects:,} objects counts once (COUNT_BY = "object").')
    terminal.say_once(*found.fit.notes)
    terminal.table(cluster_table(out.details["clusters"], {}))
    if len(aside):
        terminal.warn(f"set aside as too extreme to cluster, and labelled -1: {first_few(sample.rows, aside)}.")
    for warning in warnings:
        terminal.warn(warning)


def _members(run: Run) -> Table:

    return contents.grouping(run).members()


def _parts(run: Run) -> Origins:
    """The fitted files that the whole model is put together from."""
    names = [paths.REDUCER, paths.FEATURES, paths.OUTLIER_SCALE]
    names += [paths.RULE, paths.LABELS] if sources.labels_are_fitted(run) else []
    return {(path := run.output(name)).relative_to(run.config.folder).as_posix(): path for name in names}


def _assemble(run: Run, out: Outputs) -> None:

    model = contents.model(run).completed(contents.embedding(run))
    if (reduction := model.require_reduction()).layout.wavelength is None:
        # A ready matrix's wavelengths may be in the config alone.
        model.reduction = replace(reduction, layout=replace(contents.spectra(run).layout, recipe=None))
    save_model(out.path(paths.WHOLE_MODEL), model.content(with_spectra=True))
    out.details["parts"] = run.fingerprinted([_parts])


def whole_model(run: Run) -> Model:
    """The folder's model. It needs no training input, as long as nothing has been fitted since it was put together."""

    try:
        if not sources.has_reducer(run):
            raise InputError(
                "the features are your own, so there is no model for new spectra; run DRAC_REDUCTION without them"
            )
        run.output(paths.WHOLE_MODEL)
    except InputError as error:
        parts = run.record(paths.WHOLE_MODEL).get("details", {}).get("parts", {})
        refitted = any(run.fingerprints.of(run.config.folder / name) != content for name, content in parts.items())
        if refitted or run.why_stale(paths.WHOLE_MODEL, check_inputs=False):
            raise
        run.terminal.say(f"The model is used as it was trained, though: {error}.")
    return Model.load(run.locate(paths.WHOLE_MODEL))


CLUSTERING = Step(
    "clustering_{C}",
    commands.CLUSTERING,
    _cluster,
    inputs=(inputs.features, inputs.MASK, inputs.OBJECTS),
    settings=lambda run: inputs.mask_settings(run) | run.config.keyed(run.config.clusterer) | run.config.picked("SEED"),
    outputs=(paths.LABELS, paths.CENTRES, paths.PROBABILITIES, paths.MEMBERS, paths.RULE),
    row_table=RowTable(paths.MEMBERS, (inputs.rows,), _members),
    in_all=lambda run: sources.wants_clusters(run) and not run.config.has_own_clusters,
)
WHOLE_MODEL = Step(
    "whole_model_{R}_{C}",
    commands.CLUSTERING,
    _assemble,
    inputs=(_parts, inputs.clusters),
    settings=lambda run: (
        run.maker(paths.FEATURES).settings(run)
        | CLUSTERING.settings(run)
        | run.config.picked("MASK_DATA", "REDUCED_DATA_EXTERNAL", "LABELS_DATA_EXTERNAL", "CLUSTERS_DATA_EXTERNAL")
    ),
    outputs=(paths.WHOLE_MODEL,),
    in_all=sources.wants_clusters,
    possible=sources.has_reducer,
    on_demand=True,
)
