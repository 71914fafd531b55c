"""DRAC_EXPORT: the folder's fitted models as one file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from dracula.project import paths, sources
from dracula.project.step import Command, flag, switch
from dracula.project.steps.clustering import whole_model

if TYPE_CHECKING:
    from dracula.model import Model
    from dracula.project.run import Run


def folder_model(run: Run) -> Model:
    """The clusters and the classifier, as far as the folder has them."""
    from dracula.model import Model
    from dracula.project import contents

    has_classifier = bool(run.record(paths.CLASSIFIER))
    has_clusters = sources.wants_clusters(run) and (not has_classifier or bool(run.record(paths.FEATURES)))
    model = whole_model(run) if has_clusters else Model()
    if has_classifier or not has_clusters:
        model.classifier = contents.model_part(run, paths.CLASSIFIER, check_inputs=False)
    return model


def _export(run: Run, *, file: Path, with_spectra: bool = False) -> None:
    from dracula.io.model_files import save_model
    from dracula.project.request import folder_matrix

    model = folder_model(run)
    if with_spectra and model.reduction:
        model.training_matrix = folder_matrix(run)
        if model.training_matrix is None:
            run.terminal.warn("the matrix that the model was trained on is no longer here, so it is not included.")
    content = model.content(with_spectra=with_spectra)
    with run.publishing_apart(Path(file), EXPORT.name) as path:
        save_model(path, content)
    held = "with" if model.training_matrix is not None else "without"
    run.terminal.say(f"It holds {repr(model)[8:-1]}, {held} the training matrix.")


EXPORT = Command(
    "DRAC_EXPORT",
    "Write the fitted models as one file, for --model and dracula.Model.load.",
    (
        flag("file", type=Path, metavar="FILE", help="by custom, a .npz"),
        switch("--with-spectra", help="include the prepared training spectra"),
    ),
    _export,
    uses_models_only=True,
)
