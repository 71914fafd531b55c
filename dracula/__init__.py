"""DRACULA: from a folder of spectra to groups you can trust."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dracula.prepare import checks as _checks

if TYPE_CHECKING:
    from dracula.analysis.checking import check_predictions
    from dracula.analysis.mapping import map_features
    from dracula.analysis.quality import measure_quality
    from dracula.analysis.reconstruction import measure_reconstruction
    from dracula.analysis.tables import make_tables
    from dracula.analysis.training import train_classifier, train_typer
    from dracula.analysis.type_supernova import TypingEvidence, type_supernova, type_with_evidence
    from dracula.core.errors import InputError
    from dracula.data.spectrum import Spectrum
    from dracula.embed.estimators import EMPCA, Autoencoder, FactorModel
    from dracula.embed.evolution.estimator import Evolution
    from dracula.io.reading import read_spectra, read_spectrum
    from dracula.model import Model
    from dracula.predict.estimator import PartialGeneralClassifier, PartialGeneralRegressor
    from dracula.prepare.arrays import preprocess
    from dracula.prepare.spectrum_set import SpectrumSet
    from dracula.project.project import Project

__version__ = "0.5.0"
__all__ = [
    "EMPCA",
    "Autoencoder",
    "Evolution",
    "FactorModel",
    "InputError",
    "Model",
    "PartialGeneralClassifier",
    "PartialGeneralRegressor",
    "Project",
    "Spectrum",
    "SpectrumSet",
    "TypingEvidence",
    "check_predictions",
    "make_tables",
    "map_features",
    "measure_quality",
    "measure_reconstruction",
    "plots",
    "preprocess",
    "read_spectra",
    "read_spectrum",
    "train_classifier",
    "train_typer",
    "type_supernova",
    "type_with_evidence",
]

# JAX would take three quarters of a GPU's memory at its first call, whoever else is using it.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Loaded on first use, so that `--help` does not wait for scikit-learn or JAX.
_HOMES = {
    "SpectrumSet": "prepare.spectrum_set",
    "Model": "model",
    "Project": "project.project",
    "measure_quality": "analysis.quality",
    "measure_reconstruction": "analysis.reconstruction",
    "make_tables": "analysis.tables",
    "map_features": "analysis.mapping",
    "train_classifier": "analysis.training",
    "check_predictions": "analysis.checking",
    "train_typer": "analysis.training",
    "type_supernova": "analysis.type_supernova",
    "type_with_evidence": "analysis.type_supernova",
    "TypingEvidence": "analysis.type_supernova",
    "Spectrum": "data.spectrum",
    "read_spectra": "io.reading",
    "read_spectrum": "io.reading",
    "preprocess": "prepare.arrays",
    "Autoencoder": "embed.estimators",
    "EMPCA": "embed.estimators",
    "FactorModel": "embed.estimators",
    "Evolution": "embed.evolution.estimator",
    "PartialGeneralClassifier": "predict.estimator",
    "PartialGeneralRegressor": "predict.estimator",
    "InputError": "core.errors",
}


def _shipped_checks() -> _checks.Checks:
    from dracula.identify import checks

    return checks


def _measured_columns(spectra: "SpectrumSet") -> dict[str, Any]:
    from dracula.prepare import measured

    return measured.table_columns(measured.of_spectra(spectra), spectra.measuring_preset)


_checks.shipped_checks = _shipped_checks
_checks.measured_columns = _measured_columns


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("dracula.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'dracula' has no attribute {name!r}")
    return getattr(import_module(f"dracula.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
