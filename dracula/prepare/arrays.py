"""`dracula.preprocess`: spectra to plain arrays."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.rows import texts
from dracula.data.spectrum import Spectrum
from dracula.io.reading import read_spectrum
from dracula.io.source import PathLike, Source
from dracula.prepare.rejections import first_rejections
from dracula.prepare.spectrum_set import SpectrumSet


def preprocess(
    spectra: Iterable[Spectrum | PathLike | Any], redshifts: Iterable[float | None] | None = None, **settings: Any
) -> tuple[Array, Array, Array]:
    """Prepare spectra as plain arrays, with exactly one row for each. `SpectrumSet.read` goes on past bad ones.

    Args:
        spectra: Spectrum objects, or what `read_spectrum` takes, each of which is one spectrum.
        redshifts: One for each spectrum, in place of its own; None leaves it.
        **settings: The PREPROCESS_ keys without the prefix. Here the preset is "supernova" unless it is given.

    Returns:
        The matrix (spectra, columns), its 1σ errors, and the centres of the bins in Å.

    Raises:
        InputError: With every spectrum that cannot be used, and why.
    """
    if settings.get("fit_redshift"):
        raise InputError("plain arrays cannot say which redshifts were fitted; use SpectrumSet.read")
    given = [one if isinstance(one, str | os.PathLike | Spectrum) else read_spectrum(one) for one in spectra]
    names = [f"spectrum {i}" if isinstance(one, Spectrum) else os.fspath(one) for i, one in enumerate(given)]
    source = Source(
        Table({"file": names}), Path.cwd(), in_memory=[one if isinstance(one, Spectrum) else None for one in given]
    )
    settings |= {"preset": settings.get("preset") or "supernova", "keep_other_kinds": True}
    with warnings.catch_warnings(action="ignore"):
        found = SpectrumSet.read(source, redshift=None if redshifts is None else list(redshifts), **settings)
    if len(several := found.rows["file"][texts(found.rows, "spectrum") != ""]):
        raise InputError(f"{several[0]} holds several spectra; use read_spectra, or SpectrumSet.read")
    if len(found.rejected):
        raise InputError(
            f"{len(found.rejected):,} of the {len(given):,} spectra cannot be used; SpectrumSet.read would list "
            f"them and keep the rest:{first_rejections(found.rejected)}"
        )
    return np.asarray(found.matrix, float), np.asarray(found.errors, float), np.asarray(found.layout.wavelength)
