"""What --like and --unlike search through: a model's features, or else the outlines of the folder's spectra."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.data.rows import grid_of, has, texts
from dracula.model import Model, known_features
from dracula.prepare.new_spectra import Intake, NewSpectra
from dracula.project import contents, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.request import Request
from dracula.project.run import Run
from dracula.search.ranking import Examples, KnownFeatures, rank_by_outline, require_two_sides

_SHOWN_ON_SCREEN = 10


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
        intake = model.intake if own or model.classifier or known is None else Intake(known.layout)
        needs_errors = bool(own and model.reduction and model.reduction.uses_errors)
        request = Request(run, out, **chosen, has_folders_model=not given, wants_labels=True)
        return request.spectra(intake if own else Intake(intake.layout), needs_errors=needs_errors)

    frame = {name: flags[name] for name in ("redshift", "rest_frame") if name in flags}
    like, unlike = (Examples.of(one or None, rows, lambda files: read(inputs=files, **frame)) for one in words)
    require_two_sides(rows, like, unlike)
    spectra = read(**flags) if has_input else None
    return partial(own.rank if own else partial(rank_by_outline, known), spectra, like, unlike)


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
