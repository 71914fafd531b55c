"""Each cluster's mean spectrum, as a table."""

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_CLUSTERS = 100


def composites_of(grouping: Grouping, spectra: SpectrumSet) -> Table:
    """The content of composites.csv. Without wavelengths, its first column is `column`, from 1."""
    drawn = grouping.drawn(spectra)
    labels, width = grouping.labels[drawn.picked], drawn.flux.shape[1]
    wavelength = spectra.layout.wavelengths(width)
    table = Table({"column": np.arange(1, width + 1)} if wavelength is None else {"wavelength": wavelength.round(4)})
    for label in np.unique(labels[labels >= 0])[:_MOST_CLUSTERS].tolist():
        composite, name = drawn.stack.composite(labels == label), f"cluster_{label}"
        table[name], table[f"{name}_error"] = composite.flux.astype(np.float32), composite.error.astype(np.float32)
        table[f"{name}_count"] = composite.count
    if wavelength is not None:
        table["wavelength"].unit = "Angstrom"
    return table
