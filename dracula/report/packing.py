"""Numbers in the forms that the page holds and shows them in."""

import base64
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.rows import as_text

MOST_COLUMNS = 750
_MOST_DECIMALS = 6
_MOST_TABLE_BYTES = 3_500_000


def bins_averaged(length: int) -> int:
    """How many neighbouring columns `coarse` makes one of."""
    return -(-length // MOST_COLUMNS)


def coarse(values: Array) -> Array:
    """Averages of neighbouring columns, leaving out NaN, so that there are at most MOST_COLUMNS."""
    starts, known = np.arange(0, values.shape[-1], bins_averaged(values.shape[-1])), np.isfinite(values)
    totals, counts = (np.add.reduceat(one, starts, axis=-1, dtype=float) for one in (np.where(known, values, 0), known))
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def packed(spectra: Array) -> dict[str, Any]:
    """Rows of flux over its median at two bytes a value: 1 to 65535 spans each row's range, and 0 is a missing pixel.

    The levels are even in asinh(flux / scale), so that one huge value does not leave the rest a flat line.
    """
    spectra = coarse(spectra)
    known = np.isfinite(spectra)
    scale = float(np.median(np.abs(spectra[known & (spectra != 0)]))) if spectra[known].any() else 1.0
    spectra = np.arcsinh(spectra / scale)
    low = np.nan_to_num(spectra.min(axis=1, where=known, initial=np.inf), posinf=0)
    step = np.maximum(spectra.max(axis=1, where=known, initial=-np.inf) - low, 1e-300) / 65534
    levels = np.where(known, 1 + np.round((spectra - low[:, None]) / step[:, None]), 0).astype("<u2")
    text = base64.b64encode(levels.tobytes()).decode()
    return {"levels": text, "scale": scale, "low": rounded(low), "step": rounded(step)}


def rounded(values: Array) -> list[float | None]:
    """Numbers as short JSON, with null for NaN."""
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values.tolist()]


def even_decimals(values: Array) -> int | None:
    """Those that give the larger values three or four digits, unless all have fewer. None if they need an exponent."""
    values = values[np.isfinite(values) & (values != 0)]
    if not len(values):
        return 0
    size = float(np.quantile(np.abs(values), 0.9, method="lower"))
    if not 1e-4 <= size < 1e12:
        return None
    most = 3 - max(np.floor(np.log10(size)), 0) if size >= 0.1 else 2 - np.floor(np.log10(size))
    if spread := np.ptp(values):  # Dates and positions differ only far from their first digit.
        most = max(most, 1 - np.floor(np.log10(spread)))
    most = int(np.clip(most, 0, _MOST_DECIMALS))
    return next((fewer for fewer in range(most) if np.allclose(values, values.round(fewer), 1e-9, 0)), most)


def described(columns: Mapping[str, Any], needed: Container[str]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each column as the cells that a table of ours would hold; and the names of those that there is no room for."""
    found, left_out, size = [], [], 0
    for name, column in columns.items():
        cells, is_number = as_text(column), column.dtype.kind in "fiub"
        if name != "label" and not (cells != "").any():
            continue
        own_size = int(np.strings.str_len(cells).sum()) + 3 * len(cells)
        if size + own_size > _MOST_TABLE_BYTES and name not in needed:
            left_out.append(name)
            continue
        size += own_size
        decimals = even_decimals(np.asarray(column)) if column.dtype.kind == "f" else 0
        if name.startswith("feature_") and "feature_1" in columns:  # They and their errors are in one unit.
            decimals = even_decimals(np.asarray(columns["feature_1"]))
        found.append({"name": name, "cells": cells.tolist(), "isNumber": is_number, "decimals": decimals})
    return found, left_out
