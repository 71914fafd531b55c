"""DRACULA: from a folder of spectra to groups you can trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dracula.classification.estimator import PartialGeneralClassifier
    from dracula.core.errors import InputError
    from dracula.reduction.estimators import EMPCA, Autoencoder
    from dracula.spectra.batch import preprocess
    from dracula.spectra.reading import read_spectra, read_spectrum
    from dracula.spectra.spectrum import Spectrum

__version__ = "0.2.0"
__all__ = [
    "EMPCA",
    "Autoencoder",
    "InputError",
    "PartialGeneralClassifier",
    "Spectrum",
    "preprocess",
    "read_spectra",
    "read_spectrum",
]

# Loaded on first use, so that `--help` does not wait for scikit-learn or JAX.
_HOMES = {
    "EMPCA": "reduction.estimators",
    "Autoencoder": "reduction.estimators",
    "InputError": "core.errors",
    "PartialGeneralClassifier": "classification.estimator",
    "Spectrum": "spectra.spectrum",
    "preprocess": "spectra.batch",
    "read_spectra": "spectra.reading",
    "read_spectrum": "spectra.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dracula' has no attribute {name!r}")
    return getattr(import_module(f"dracula.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
