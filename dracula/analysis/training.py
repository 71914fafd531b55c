"""DRAC_TRAIN, from Python."""

from collections.abc import Mapping
from typing import Any

from astropy.table import Table

from dracula.analysis.training_summary import Training
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.parameters import checked
from dracula.core.workers import Workers
from dracula.identify.training.own_spectra import trained_typer
from dracula.io.source import PathLike, Source, Spectra
from dracula.predict.parameters import ClassifyParameters
from dracula.predict.training.classifier import trained_classifier, trained_regressor
from dracula.predict.training.labelled import is_numeric
from dracula.prepare.spectrum_set import SpectrumSet


def train_classifier(spectra: SpectrumSet, *, feedback: Feedback = QUIET, **settings: Any) -> Training:
    """Train on most objects and test on the rest, as DRAC_TRAIN does. The model is the one that was tested.

    Args:
        spectra: With a `label` column in their rows, or the `target`. Numbers there give a regressor.
        feedback: Where progress is shown. By default, nowhere.
        **settings: The CLASSIFY_ keys without the prefix.
    """
    chosen = checked(ClassifyParameters, settings)
    if chosen.preset == "typer":
        raise InputError("a typer learns from spectra as they were observed, not from prepared ones; use train_typer")
    train = trained_regressor if is_numeric(spectra.rows, chosen) else trained_classifier
    return Training.of(train(spectra, chosen, feedback))


def train_typer(
    spectra: Spectra | None = None,
    *,
    catalog: PathLike | Table | None = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
    feedback: Feedback = QUIET,
    **settings: Any,
) -> Training:
    """Train the design behind `type_supernova` on most objects and test it on the rest, as DRAC_TRAIN does.

    Args:
        spectra: Files, folders, globs, or spectra in memory, as observed. Unset: all in the catalogue.
        catalog: A catalogue's file or table, with each `label` and `redshift`, and any `name` and `phase`.
        read_options: The options of `read_spectra`.
        n_jobs: Worker processes that read the files; -1 for one per core.
        feedback: Where progress is shown. By default, nowhere.
        **settings: The CLASSIFY_ keys without the prefix, but for `preset`.
    """
    chosen = checked(ClassifyParameters, settings)
    if chosen.preset not in {"default", "typer"}:
        raise InputError(f"the preset {chosen.preset!r} is not a typer's; use train_classifier")
    source = Source.of(spectra, catalog=catalog, options=read_options)
    return Training.of(trained_typer(source, Workers(n_jobs), chosen, feedback))
