"""A spectrum with the typer's answer."""

from typing import Any

from matplotlib.figure import Figure

from dracula.analysis.type_supernova import typing_results
from dracula.core.errors import InputError
from dracula.io.source import Spectra
from dracula.plots.drawing.typed import report


def typed_spectrum(spectrum: Spectra, **known: Any) -> Figure:
    """One spectrum with its type, redshift and age, as in typed/plots/.

    Args:
        spectrum: A Spectrum, or what `read_spectrum` takes.
        **known: The other arguments of `type_supernova`.
    """
    found = typing_results(spectrum, 1, **known)
    if len(found.table) > 1:
        raise InputError(f"there are {len(found.table):,} spectra; give one")
    return report(found.sketches[0])
