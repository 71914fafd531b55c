"""A spectrum with the typer's answer."""

from typing import Any

from matplotlib.figure import Figure

from dracula.analysis.type_supernova import typed_with_sketches
from dracula.core.errors import InputError
from dracula.io.source import Spectra
from dracula.plots.drawing.typed import report


def typed_spectrum(spectrum: Spectra, **known: Any) -> Figure:
    """One spectrum with its type, redshift and age, as in typed/plots/.

    Args:
        spectrum: A Spectrum, or what `read_spectrum` takes.
        **known: The other arguments of `type_supernova`.
    """
    table, sketches = typed_with_sketches(spectrum, 1, **known)
    if len(table) > 1:
        raise InputError(f"there are {len(table):,} spectra; give one")
    return report(sketches[0])
