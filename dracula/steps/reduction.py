"""DRAC_REDUCTION: the matrix to features, a model, and a ranking of outliers."""

from dracula.core.arrays import Array
from dracula.core.errors import located
from dracula.reduction.base import Context, ReducerParameters, check_rows
from dracula.reduction.fitting import Fit, fit_safely
from dracula.reduction.pca import PcaModel
from dracula.reduction.registry import REDUCERS
from dracula.steps import outliers, stages
from dracula.steps.dataset import Dataset
from dracula.steps.run import Run
from dracula.steps.saved import Saved
from dracula.workspace import paths
from dracula.workspace.matrices import write_matrix
from dracula.workspace.models import save_model


def fit_reducer(
    run: Run, method: str, settings: ReducerParameters, matrix: Array, errors: Array | None, title: str
) -> Fit:
    """Fit a reducer, with a progress bar."""
    chosen = run.config.settings
    with run.terminal.progress(title) as progress:
        return fit_safely(
            REDUCERS[method],
            matrix,
            errors,
            settings,
            Context(stages.reduction_seed(run, method), progress, run.terminal.say, chosen.H2O_URL),
            set_aside=chosen.SET_ASIDE_EXTREMES,
            skip_repeats=chosen.COUNT_BY == "object",
        )


def main(run: Run) -> None:
    """Reduce, then rank the outliers."""
    reduce(run)
    if stages.model_file(run):
        outliers.main(run)


def reduce(run: Run) -> None:
    """Fit the reducer to every row, whatever the mask."""
    method, stage, data = run.config.settings.REDUCTION_METHOD, stages.reduction(run), Dataset(run)
    matrix, errors, recipe = data.matrix, data.errors(method), data.recipe
    axis = data.column_wavelengths
    with located(stages.matrix_file(run)):
        check_rows(REDUCERS[method], method, matrix, errors)
    weights = ", weighted by their errors" if errors is not None else ""
    run.terminal.say(f"Fitting {method} to {len(matrix):,} rows of {matrix.shape[1]:,} columns{weights}.")
    with run.reduced.publish(stage) as out:
        fit = fit_reducer(run, method, run.config.group(method), matrix, errors, f"Fitting {method}")
        model, warnings = fit.model, [f"{method} {warning}" for warning in fit.warnings]
        with run.terminal.progress("Finding each row's features") as progress:
            features = model.transform(matrix, errors, progress)
        name = paths.features(method) + run.matrix_suffix(features.size)
        write_matrix(out.path(name), features)
        save_model(
            out.path(paths.reducer_model(method)),
            vars(Saved(model, matrix.shape[1], recipe, errors is not None)),
        )
        out.details.update(model.summary(), rows=len(matrix), features=features.shape[1])
        out.details.update(set_aside_rows=fit.set_aside + 1, repeated_rows=fit.n_repeats, warnings=warnings)
        if isinstance(model, PcaModel):
            from dracula.plotting.spectra import eigenspectra
            from dracula.plotting.style import save

            write_matrix(out.path(f"red_data/explained_variance_{method}.dat"), model.explained)
            figure = eigenspectra(axis, model.mean, model.components, model.explained)
            save(figure, out.path(f"plots/eigenspectra_{method}{run.config.settings.PLOT_EXT}"))
    for key, value in model.summary().items():
        shown = f"{value:.4g}" if isinstance(value, float) else value
        run.terminal.say(f"  {key.replace('_', ' ')}: {shown}")
    if fit.n_repeats:
        run.terminal.say(f"  exact copies of other rows, learnt from once: {fit.n_repeats:,}")
    if len(fit.set_aside):
        run.terminal.warn(f"set aside as too extreme to learn from: {data.listing(fit.set_aside)}.")
    for warning in warnings:
        run.terminal.warn(warning)
    run.terminal.say(f"Wrote {name} ({features.shape[1]} features).")
