"""What each cluster is like: its mean spectrum, and the preset's physical quantities."""

from typing import Any

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping
from dracula.core.arrays import Array
from dracula.data.census import weighted_percentiles
from dracula.data.columns import with_definitions
from dracula.measure.quantities import NOT_COVERED, OF_OTHER_TYPES, Quantity
from dracula.prepare.measured import Measured, of_spectra
from dracula.prepare.spectrum_set import SpectrumSet

_FEWEST_COVERED = 5
_LEAST_OF_A_CLUSTER = 0.2
"""The share of its members that must be of the types which have a line, for a cluster to show it."""
_MOST_CLUSTERS = 100


def summed_up(spectra: SpectrumSet) -> list[Quantity]:
    """The quantities that are given for each cluster."""
    preset = spectra.measuring_preset
    return [one for one in preset.quantities if one.key in preset.by_cluster] if preset else []


def measured_for_clusters(spectra: SpectrumSet, places: Array) -> Measured:
    """Of some spectra, each quantity that is `summed_up`, unless it is only of other types than theirs."""
    if not (keys := [one.key for one in summed_up(spectra)]):
        return {}
    measured = of_spectra(spectra[places], keys)
    return {key: measured[key] for key in keys if key in measured and not _is_of_other_types(measured[key].note).all()}


def _is_of_other_types(notes: Array) -> Array:
    return np.asarray(np.strings.startswith(notes, OF_OTHER_TYPES))


def measured_by_cluster(grouping: Grouping, spectra: SpectrumSet) -> dict[int, dict[str, Any]]:
    """For each cluster and quantity, its median and half its 16–84% range; or None, and a note on why."""
    if not (quantities := summed_up(spectra)):
        return {}
    drawn = grouping.drawn(spectra)
    measured = measured_for_clusters(spectra, grouping.sample.members[drawn.picked])
    labels = grouping.labels[drawn.picked]
    results: dict[int, dict[str, Any]] = {label: {} for label in np.unique(labels).tolist()}
    for quantity in (one for one in quantities if one.key in measured):
        values, _, reasons = measured[quantity.key]
        for label, result in results.items():
            members = labels == label
            weights = drawn.stack.shares * (members & ~_is_of_other_types(reasons))
            if weights.sum() >= _LEAST_OF_A_CLUSTER * drawn.stack.shares[members].sum() and weights.any():
                result |= _typical(quantity, values[weights > 0], reasons[weights > 0], weights[weights > 0])
            else:
                result |= {quantity.key: None, f"{quantity.key}_spread": None}
    return results


def _typical(quantity: Quantity, values: Array, reasons: Array, weights: Array) -> dict[str, Any]:
    key, known = quantity.key, np.isfinite(values)
    # That a line lies outside a spectrum says nothing of its strength, as its being too weak to measure does.
    counted = reasons != NOT_COVERED if known.sum() >= _FEWEST_COVERED else np.ones(len(known), bool)
    if weights[known].sum() <= weights[known | counted].sum() / 2:
        names, codes = np.unique(reasons[~known], return_inverse=True)
        return {
            key: None,
            f"{key}_spread": None,
            f"{key}_note": f"mostly {names[np.bincount(codes, weights[~known]).argmax()]}",
        }
    low, middle, high = weighted_percentiles(values[known], weights[known], [16, 50, 84]).tolist()
    return {key: round(middle, quantity.decimals), f"{key}_spread": round((high - low) / 2, quantity.decimals)}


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
    return with_definitions(table)
