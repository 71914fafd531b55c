"""DRAC_REDUCTION: the matrix to features, a model, and a ranking of outliers."""

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import located
from dracula.reduction.base import Context, Reducer, check_rows
from dracula.reduction.outliers import OutlierScale
from dracula.reduction.pca import PcaModel
from dracula.reduction.registry import REDUCERS
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.run import Run
from dracula.steps.saved import Saved, saved_reducer
from dracula.workspace import paths
from dracula.workspace.matrices import write_matrix
from dracula.workspace.models import save_model
from dracula.workspace.tables import write_table

RANKED_ROWS = 10_000


def fit_reducer(run: Run, method: str, settings: object, matrix: Array, errors: Array | None, title: str) -> Reducer:
    """Fit a reducer, with a progress bar."""
    with run.terminal.progress(title) as progress:
        context = Context(stages.reduction_seed(run, method), progress, run.terminal.say, run.config.settings.H2O_URL)
        return REDUCERS[method].fit(matrix, errors, settings, context)


def main(run: Run) -> None:
    """Reduce, then rank the outliers."""
    reduce(run)
    if stages.model_file(run):
        rank_outliers(run)


def reduce(run: Run) -> None:
    """Fit the reducer to every row, whatever the mask."""
    method, stage, data = run.config.settings.REDUCTION_METHOD, stages.reduction(run), Dataset(run)
    matrix, errors, recipe = data.matrix, data.errors(method), data.recipe
    axis = data.wavelength(matrix.shape[1]) if len(data) and not run.config.settings.SPECTRAL_DATA_EXTERNAL else None
    with located(stages.matrix_file(run)):
        check_rows(REDUCERS[method], method, matrix, errors)
    weights = ", weighted by their errors" if errors is not None else ""
    run.terminal.say(f"Fitting {method} to {len(matrix):,} rows of {matrix.shape[1]:,} columns{weights}.")
    with run.reduced.publish(stage) as out:
        model = fit_reducer(run, method, run.config.group(method), matrix, errors, f"Fitting {method}")
        with run.terminal.progress("Finding each row's features") as progress:
            features = model.transform(matrix, errors, progress)
        name = paths.features(method) + run.matrix_suffix(features.size)
        write_matrix(out.path(name), features)
        save_model(
            out.path(paths.reducer_model(method)),
            vars(Saved(model, matrix.shape[1], recipe, errors is not None)),
        )
        out.details.update(model.summary(), rows=len(matrix), features=features.shape[1])
        if isinstance(model, PcaModel):
            from dracula.plotting.spectra import eigenspectra
            from dracula.plotting.style import save

            write_matrix(out.path(f"red_data/explained_variance_{method}.dat"), model.explained)
            figure = eigenspectra(axis, model.mean, model.components, model.explained)
            save(figure, out.path(f"plots/eigenspectra_{method}{run.config.settings.PLOT_EXT}"))
    for key, value in model.summary().items():
        shown = f"{value:.4g}" if isinstance(value, float) else value
        run.terminal.say(f"  {key.replace('_', ' ')}: {shown}")
    run.terminal.say(f"Wrote {name} ({features.shape[1]} features).")


def rank_outliers(run: Run) -> None:
    """Score every row against the others, and list the strangest first."""
    method, data = run.config.settings.REDUCTION_METHOD, Dataset(run)
    name = f"red_data/outliers_{method}.csv"
    with run.reduced.publish(stages.outliers(run)) as out:
        scale, scores = OutlierScale.fit(saved_reducer(run).model, data.matrix, data.errors(method), data.features)
        save_model(out.path(paths.outlier_model(method)), {"model": scale})
        write_matrix(out.path(paths.outlier_scores(method) + run.matrix_suffix(scores.size)), scores)
        strangest = np.argsort(-scores, kind="stable")[:RANKED_ROWS]
        write_table(out.path(name), data.identity(strangest).adding(outlier_score=scores[strangest]))
    run.terminal.say(f"Wrote {name}, the strangest rows first.")
