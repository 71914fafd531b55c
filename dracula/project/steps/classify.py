"""DRAC_CLASSIFY: new spectra through a saved classifier or regressor; and the search for spectra like some examples."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.data.rows import grid_of, has, stacked, texts
from dracula.io.table_writing import write_table_parts
from dracula.model import Model, known_features, predicted_lines
from dracula.predict.predictors import Predictor
from dracula.prepare.new_spectra import ModelInput, NewSpectra
from dracula.prepare.rejections import report_rejections
from dracula.project import commands, contents, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.request import Request, open_model
from dracula.project.run import Run
from dracula.project.step import Step
from dracula.search.ranking import Examples, KnownFeatures, rank_by_coarse_shape, require_two_sides

_SHOWN_ON_SCREEN = 10


_REJECTED = "class_data/rejected.csv"
_LIKE = "class_data/like.csv"


def planned_search(
    run: Run, out: Outputs, given: Model | None, words: tuple[Any, Any], flags: dict[str, Any]
) -> Callable[[], tuple[Table, Table]]:
    """Read all that is needed of the folder. Calling the result gives like.csv, and the spectra that were rejected.

    Args:
        run: The command's.
        out: Where its inputs are recorded.
        given: The model that --model names.
        words: Those of --like and of --unlike.
        flags: The other flags.
    """
    has_input = any(flags.get(name) for name in ("inputs", "catalog", "matrix"))
    model, own = (given, _features_in(given)) if given else _of_folder(run)
    known = None
    if not (own or given) and (not has_input or not model.classifier or _has_own_matrix(run)):
        known = contents.spectra(run)
    rows = own.rows if own else None if known is None else known.rows

    def read(**chosen: Any) -> NewSpectra:
        model_input = model.model_input if own or model.classifier or known is None else ModelInput(known.layout)
        needs_errors = bool(own and model.reduction and model.reduction.uses_errors)
        request = Request(run, out, **chosen, has_folders_model=not given, wants_labels=True)
        return request.spectra(model_input if own else ModelInput(model_input.layout), needs_errors=needs_errors)

    frame = {name: flags[name] for name in ("redshift", "rest_frame") if name in flags}
    like, unlike = (Examples.of(one or None, rows, lambda files: read(inputs=files, **frame)) for one in words)
    require_two_sides(rows, like, unlike)
    spectra = read(**flags) if has_input else None
    return partial(own.rank if own else partial(rank_by_coarse_shape, known), spectra, like, unlike)


def _features_in(model: Model) -> KnownFeatures | None:
    return known_features(model, model.grouping.sample.rows, model.features) if model.grouping else None


def _of_folder(run: Run) -> tuple[Model, KnownFeatures | None]:
    """The folder's features, if it has any; otherwise its classifier, if it has one, for the grid of new spectra."""
    if not (run.config.settings.REDUCED_DATA_EXTERNAL or run.record(paths.FEATURES)):
        is_trained = bool(run.record(paths.CLASSIFIER))
        return Model(
            classifier=contents.model_part(run, paths.CLASSIFIER, check_inputs=False) if is_trained else None
        ), None
    model = Model()
    if sources.has_reducer(run):
        scores = np.array(contents.matrix(run, paths.OUTLIER_SCORES), float).ravel()
        model = Model(
            contents.model_part(run, paths.REDUCER), None, contents.model_part(run, paths.OUTLIER_SCALE), scores
        )
    return model, known_features(model, contents.subjects(run).rows, contents.features(run))


def _has_own_matrix(run: Run) -> bool:
    """A classifier goes on working after its training spectra are taken away."""
    ready = run.config.settings.ORG_DATA
    return (run.config.resolve(ready) if ready else run.locate(paths.MATRIX)).exists()


def show_ranking(run: Run, ranking: Table) -> None:
    """The first lines that are not examples themselves."""
    if "example" in ranking.colnames:
        ranking = ranking[np.flatnonzero(texts(ranking, "example") == "")[:_SHOWN_ON_SCREEN]]
    names = [name for name in ("rank", "file", "row", "name", "label", "subclass", "distance") if has(ranking, name)]
    run.terminal.table(grid_of(ranking[:_SHOWN_ON_SCREEN], names))


def _classify(
    run: Run, out: Outputs, *, model: Path | None = None, like: Any = None, unlike: Any = None, **flags: Any
) -> None:
    given = open_model(run, out, model) if model else None
    has_input = any(flags.get(name) for name in ("inputs", "catalog", "matrix"))
    search = planned_search(run, out, given, (like, unlike), flags) if like or unlike else None
    has_classifier = given.classifier if given else run.record(paths.CLASSIFIER)
    if classifies := not search or bool(has_classifier and has_input):
        request = Request(run, out, **flags, has_folders_model=not model, wants_labels=True)
        predictor = (
            given.require_classifier() if given else contents.model_part(run, paths.CLASSIFIER, check_inputs=False)
        )
        out.details["model"] = run.fingerprints.of(Path(model or run.locate(paths.CLASSIFIER)))
        spectra = request.spectra(predictor.model_input)
    run.release_folder()
    if classifies:
        _predict(run, out, predictor, spectra)
    if search:
        ranking, rejected = search()
        if has_input and not classifies:
            report_rejections(run.terminal, len(ranking), rejected, run.shown(_REJECTED))
            out.table(_REJECTED, rejected)
        out.table(_LIKE, ranking)
        show_ranking(run, ranking)


def _predict(run: Run, out: Outputs, predictor: Predictor, spectra: NewSpectra) -> None:
    from dracula.analysis.checking import Tally

    tally = Tally(predictor)
    rejected: list[Table] = []

    def tables() -> Iterator[Table]:
        for table in predicted_lines(predictor, spectra, rejected, out.path(paths.PREDICTIONS).parent):
            tally.add(table)
            yield table

    write_table_parts(out.path(paths.PREDICTIONS), tables())
    report_rejections(run.terminal, tally.counts["spectra"], stacked(rejected), run.shown(_REJECTED))
    out.table(_REJECTED, stacked(rejected))
    out.json(paths.SCORES, (check := tally.check()).figures)
    run.terminal.summary(check)
    for warning in check.warnings:
        run.terminal.warn(warning)


CLASSIFY = Step(
    "classify",
    commands.CLASSIFY,
    _classify,
    inputs=(),
    outputs=(paths.PREDICTIONS, _REJECTED, paths.SCORES, _LIKE),
    scope="results",
)
