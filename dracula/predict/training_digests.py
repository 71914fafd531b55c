"""How a classifier knows its own training spectra again, without holding them or their names."""

import hashlib

import numpy as np

from dracula.core.arrays import Array, chunks, row_hashes
from dracula.data.rows import object_key, texts
from dracula.prepare.spectrum_set import SpectrumSet

COLUMN = "trained_on"
"""In predictions.csv: 1 for a training spectrum, or another spectrum of a training object."""


def _digests(spectra: SpectrumSet) -> tuple[Array, Array]:
    """64 bits for each row's values, and for its object's name; 0 for no name."""
    with np.errstate(over="ignore"):
        values = [row_hashes(np.nan_to_num(rows.astype(np.float32))) for rows, _ in chunks(spectra.matrix)]
    names = texts(spectra.rows, "name").tolist()
    by_name = {name: int.from_bytes(hashlib.sha256(object_key(name).encode()).digest()[:8]) for name in set(names)}
    return np.concatenate(values), np.array([by_name[name] if name else 0 for name in names], np.uint64)


def digests_of(training: SpectrumSet) -> Array:
    """The sorted 64-bit digests of the training spectra's values and of their objects' names."""
    return np.setdiff1d(np.concatenate(_digests(training)), np.zeros(1, np.uint64))


def training_column(digests: Array | None, spectra: SpectrumSet) -> dict[str, Array]:
    """The COLUMN for some spectra; nothing for a model that kept no `digests`."""
    return {} if digests is None else {COLUMN: np.isin(_digests(spectra), digests).any(axis=0).astype(int)}
