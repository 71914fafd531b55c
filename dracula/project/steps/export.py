"""DRAC_EXPORT: the folder's fitted models as one file."""

from pathlib import Path

from dracula.io.model_files import save_model
from dracula.model import Model
from dracula.project import commands, contents, paths, sources
from dracula.project.request import folder_matrix
from dracula.project.run import Run
from dracula.project.steps.clustering import whole_model


def folder_model(run: Run) -> Model:
    """The clusters and the classifier, as far as the folder has them."""

    has_classifier = bool(run.record(paths.CLASSIFIER))
    has_clusters = sources.wants_clusters(run) and (not has_classifier or bool(run.record(paths.FEATURES)))
    model = whole_model(run) if has_clusters else Model()
    if has_classifier or not has_clusters:
        model.classifier = contents.model_part(run, paths.CLASSIFIER, check_inputs=False)
    return model


def export_model(run: Run, *, file: Path, with_spectra: bool = False) -> None:

    model = folder_model(run)
    if with_spectra and model.reduction:
        model.training_matrix = folder_matrix(run)
        if model.training_matrix is None:
            run.terminal.warn("the matrix that the model was trained on is no longer here, so it is not included.")
    content = model.content(with_spectra=with_spectra)
    with run.publishing_apart(Path(file), commands.EXPORT.name) as path:
        save_model(path, content)
    held = "with" if model.training_matrix is not None else "without"
    run.terminal.say(f"It holds {repr(model)[8:-1]}, {held} the training matrix.")
