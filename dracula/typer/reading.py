"""Spectra from a listing, on the typer's grid."""

from collections.abc import Sequence

import numpy as np

from dracula.core.errors import InputError
from dracula.data.spectrum import ReadOptions
from dracula.io.listing import Entry
from dracula.prepare.batch import Batch, header_facts, read_in_blocks, readable, rejection
from dracula.typer.observed import N_BINS, on_grid


def grid_entries(entries: Sequence[Entry], options: ReadOptions) -> Batch:
    """As `prepare_entries`, but in the observed frame and with whatever range each has. It gives no errors or flux."""
    rows, found, rejected = [], [], []
    for identity, read in (one for block in read_in_blocks(entries, options) for one in block):
        try:
            rows.append(on_grid(spectrum := readable(read)))
            found.append(header_facts(identity, spectrum) | {"read_notes": "; ".join(spectrum.meta["notes"])})
        except InputError as error:
            rejected.append(rejection(identity, error))
    matrix = np.array(rows, np.float32).reshape(-1, N_BINS)
    return Batch(matrix, matrix[:, :0], matrix[:, :0], matrix[:, :0], found, rejected)
