"""DRAC_REDUCTION: the matrix to features, a model, and a ranking of outliers."""

from dataclasses import replace
from typing import Any

from astropy.table import Table

from dracula.core.errors import located
from dracula.data.rows import first_few
from dracula.embed.confounds import confound_warnings_of_features
from dracula.embed.embedding import Embedding
from dracula.embed.pca import PcaModel
from dracula.embed.reduction import seed_of
from dracula.embed.registry import REDUCERS, embedding_kind, fit_reduction, reducer_with
from dracula.io.model_files import save_model
from dracula.model import Model
from dracula.prepare.rejections import count_reasons, rejection_table
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, RowTable, Step
from dracula.search.outlier_list import in_words, ranked_outliers, too_few_for_groups
from dracula.search.outlier_model import OutlierModel


def _settings(run: Run) -> dict[str, Any]:

    config = run.config
    seed = seed_of(reducer_with(config.reducer), config.reducer, config.fit_options)
    return config.keyed(config.reducer) | {"SEED": seed} | inputs.layout_settings(run) | config.fit_settings


def _reduce(run: Run, out: Outputs) -> None:
    """Fit the reducer to every row, whatever the mask."""

    config = run.config
    spectra = contents.spectra(run, with_errors=True)
    terminal = run.terminal
    method = config.settings.REDUCTION_METHOD
    if config.source_of_features.gives_objects:
        _list_objects(run, out)
    with located(sources.matrix_file(run)):
        reduction, fit = fit_reduction(spectra, config.reducer, config.fit_options, terminal)
    with terminal.progress("Finding each row's features") as progress:
        embedding = embedding_kind(reduction).of(reduction, spectra, progress)
    features = embedding.features
    warnings = [f"{method} {warning}" for warning in (*fit.warnings, *confound_warnings_of_features(embedding))]
    out.matrix(paths.FEATURES, features)
    save_model(out.path(paths.REDUCER), {"model": reduction, "scatter": embedding.missing_pixel_scatter()})
    out.details.update(
        fit.model.summary(), rows=len(features), features=features.shape[1], single=features.itemsize == 4
    )
    out.details.update(set_aside_rows=fit.set_aside + 1, repeated_rows=fit.n_repeats, warnings=warnings)
    if isinstance(fit.model, PcaModel):
        from dracula import plots

        out.matrix("red_data/explained_variance_{R}.dat", fit.model.explained)
        out.figures({"plots/eigenspectra_{R}.{PLOT}": plots.eigenspectra(Model(reduction))})
    terminal.say(f"{method} gives {features.shape[1]} features. {config.number_in_use(config.reducer, REDUCERS)}")
    for key, value in fit.model.summary().items():
        terminal.say(f"  {key.replace('_', ' ')}: {f'{value:.4g}' if isinstance(value, float) else value}")
    if fit.n_repeats:
        terminal.say(f"  exact copies of other rows, learnt from once: {fit.n_repeats:,}")
    if len(fit.set_aside):
        terminal.warn(f"set aside as too extreme to learn from: {first_few(spectra.rows, fit.set_aside)}.")
    for warning in warnings:
        terminal.warn(warning)


def _list_objects(run: Run, out: Outputs) -> None:

    dated = contents.subjects(run)
    left_out = rejection_table(contents.rows(run), dated.reasons)
    out.table(paths.OBJECTS, dated.rows["name", "n_spectra", "first_phase", "last_phase"])
    out.table(paths.LEFT_OUT, left_out)
    for reason, count in count_reasons(left_out):
        run.terminal.say(f"{count:,} spectra are left out (see {run.config.fill(paths.LEFT_OUT)}): {reason}.")


def _score(run: Run, out: Outputs) -> None:

    embedding = contents.embedding(run)
    extreme = contents.set_aside(run, paths.FEATURES)
    scale, scores, warnings = OutlierModel.fit(embedding, extreme)
    out.record["inputs"] = out.record["inputs"] | run.fingerprinted([_noise_and_frames])
    out.details.update(by_likelihood=True, warnings=warnings)
    out.model(paths.OUTLIER_SCALE, scale)
    out.matrix(paths.OUTLIER_SCORES, scores)
    out.table(paths.OUTLIERS, ranked := ranked_outliers(_with_flux(run, embedding), extreme, scale, scores))
    for finding in in_words(ranked):
        run.terminal.say(f"  {finding} (see {run.shown(paths.OUTLIERS)}).")
    run.terminal.say_once(*filter(None, [too_few_for_groups(embedding.rows)]))
    if embedding.observed.errors is None:
        run.terminal.say("The matrix has no errors, so the outlier scores estimate them from each row's scatter.")
    for warning in warnings:
        run.terminal.warn(warning)


def _with_flux(run: Run, embedding: Embedding) -> Embedding:
    """With the flux before smoothing, by which the strangest rows are identified."""
    binned = contents.matrix(run, paths.BINNED) if sources.binned_file(run) else None
    return replace(embedding, spectra=replace(embedding.observed, binned=binned))


def _noise_and_frames(run: Run) -> Origins:
    """Scores use the errors whatever the reducer, and the redshifts to tell where the sky lies."""
    errors = sources.errors_file(run, sources.weighted_method(run))
    return {"the errors of the scores": errors, "the redshifts": contents.fingerprint_of(run, "redshift")}


def _as_recorded(run: Run) -> Origins:
    return _noise_and_frames(run) if run.record(paths.OUTLIER_SCORES).get("details", {}).get("by_likelihood") else {}


def _ranked(run: Run) -> Table:

    scores = contents.matrix(run, paths.OUTLIER_SCORES).ravel()
    extreme = contents.set_aside(run, paths.FEATURES)
    scale = contents.model_part(run, paths.OUTLIER_SCALE)
    return ranked_outliers(_with_flux(run, contents.embedding(run)), extreme, scale, scores)


REDUCTION = Step(
    "reduction_{R}",
    commands.REDUCTION,
    _reduce,
    inputs=(inputs.matrix, inputs.errors, inputs.epochs, inputs.given("WAVELENGTH_DATA")),
    settings=_settings,
    outputs=(paths.FEATURES, paths.REDUCER, paths.OBJECTS, paths.LEFT_OUT),
    in_all=lambda run: sources.wants_clusters(run) and not run.config.settings.REDUCED_DATA_EXTERNAL,
    scope="reduced",
)
OUTLIERS = Step(
    "outliers_{R}",
    commands.REDUCTION,
    _score,
    inputs=(inputs.made("the features", paths.FEATURES), inputs.matrix, inputs.errors, inputs.OBJECTS, _as_recorded),
    outputs=(paths.OUTLIER_SCORES, paths.OUTLIER_SCALE, paths.OUTLIERS),
    row_table=RowTable(paths.OUTLIERS, (inputs.rows,), _ranked),
    in_all=sources.wants_clusters,
    possible=sources.has_reducer,
    on_demand=True,
    scope="reduced",
)
