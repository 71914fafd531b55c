"""A spectrum with the typer's answer."""

from typing import Any

from matplotlib.figure import Figure

from dracula.analysis.type_supernova import typed_parts
from dracula.core.errors import InputError
from dracula.data.rows import stacked
from dracula.plots.drawing.typed import report
from dracula.prepare.describing import nothing_usable
from dracula.prepare.sources import Sources


def typed_spectrum(spectrum: Sources, **known: Any) -> Figure:
    """One spectrum with its type, redshift and age, as in typed/plots/.

    Args:
        spectrum: A Spectrum, or what `read_spectrum` takes.
        **known: The other arguments of `type_supernova`.
    """
    parts = typed_parts(spectrum, 1, **known)
    if not (count := sum(len(part.table) for part in parts)):
        raise nothing_usable(stacked([part.rejected for part in parts]))
    if count > 1:
        raise InputError(f"there are {count:,} spectra; give one")
    return report(next(sketch for part in parts for sketch in part.sketches))
