"""DRAC_TABLES: tables of spectra and of objects, and what the features mean."""

from collections.abc import Callable
from itertools import product
from typing import Any

from dracula.analysis.tables import Tables, make_tables
from dracula.io.table_writing import SUFFIXES, write_as, write_ecsv
from dracula.model import Model
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, Step
from dracula.search.outlier_model import OutlierModel

_ECSV = {name: name.replace(".csv", ".ecsv") for name in (paths.SPECTRA_TABLE, paths.OBJECTS_TABLE)}


def _model(run: Run) -> Origins:
    if not sources.has_reducer(run):
        return {}
    found = {"the reducer": run.output(paths.REDUCER), "the outlier scores": run.output(paths.OUTLIER_SCORES)}
    return {**found, **inputs.matrix(run), "the errors": sources.errors_file(run, sources.weighted_method(run))}


def _settings(run: Run) -> dict[str, Any]:
    formats = {"TABLES_FORMATS": sorted(set(run.config.settings.TABLES_FORMATS)) or None}
    return (
        inputs.cluster_settings(run)
        | run.config.picked("PLOT_EXT")
        | inputs.layout_settings(run)
        | formats
        | inputs.own_lines(run)
    )


def plots_of_meaning(model: Model, tables: Tables) -> dict[str, tuple[str, Callable[[], Any]]]:
    """By their files, the title of each that can be drawn, and what draws it."""
    from dracula import plots

    found: dict[str, tuple[str, Callable[[], Any]]] = {}
    if model.reduction and model.reduction.reducer.reconstructs:
        found["plots/feature_effects_{R}.{PLOT}"] = "What each feature does", lambda: plots.feature_effects(model)
    if len(tables.correlations):
        found["plots/correlations_{R}.{PLOT}"] = "What the features go with", lambda: plots.correlations(tables)
    if tables.has_diagram:
        found["plots/diagram_{R}_{C}.{PLOT}"] = "The clusters in the preset's diagram", lambda: plots.diagram(tables)
    return found


def _write(run: Run, out: Outputs) -> None:
    model = contents.model(run)
    spectra = contents.training_spectra(run)
    tables = make_tables(model, spectra, contents.outliers(run))
    for name, table in ((paths.SPECTRA_TABLE, tables.spectra), (paths.OBJECTS_TABLE, tables.objects)):
        out.table(name, table)
        write_ecsv(out.path(_ECSV[name]), table)
    out.table(paths.CORRELATIONS, tables.correlations)
    written = {paths.SPECTRA_TABLE: tables.spectra, paths.OBJECTS_TABLE: tables.objects}
    if tables.composites is not None:
        out.table(paths.COMPOSITES, written.setdefault(paths.COMPOSITES, tables.composites))
    if tables.rare_groups is not None:
        from dracula import plots

        out.table(paths.RARE_GROUPS, tables.rare_groups)
        if isinstance(model.outlier_scale, OutlierModel):  # The scores of format 3 and before have no fit to show.
            out.figures({paths.CONTACT_SHEET: plots.outliers(model, spectra, tables)})
    for (name, table), file_format in product(written.items(), set(run.config.settings.TABLES_FORMATS)):
        write_as(out.path(name.replace(".csv", SUFFIXES[file_format])), table, file_format)
    out.figures({name: draw() for name, (_, draw) in plots_of_meaning(model, tables).items()})
    run.terminal.summary(tables)


TABLES = Step(
    "tables",
    commands.TABLES,
    _write,
    inputs=(inputs.clusters, inputs.binned, _model),
    settings=_settings,
    outputs=(
        paths.SPECTRA_TABLE,
        paths.OBJECTS_TABLE,
        *_ECSV.values(),
        paths.CORRELATIONS,
        paths.COMPOSITES,
        paths.RARE_GROUPS,
    ),
    in_all=sources.wants_clusters,
    on_demand=True,
)
