"""What each cluster is like: its mean spectrum, and the preset's physical quantities."""

from typing import Any

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping
from dracula.core.arrays import Array
from dracula.data.census import weighted_percentiles
from dracula.data.columns import with_definitions
from dracula.data.rows import numbers, texts
from dracula.measure.lines import fitted_lines_of, measurements_for
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.base import Measurement
from dracula.presets.pixels import NOT_COVERED

_FEWEST_COVERED = 5


_MOST_CLUSTERS = 100


def summed_up(spectra: SpectrumSet) -> list[Measurement]:
    """The measurements that are given for each cluster."""
    return [one for one in measurements_for(spectra) if one.by_cluster]


def measured_for_clusters(spectra: SpectrumSet, places: Array) -> dict[str, tuple[Array, Array]]:
    """Of some spectra, by the key of each measurement that is `summed_up`: its values, and why any is NaN."""
    if not (measurements := summed_up(spectra)) or (wavelength := spectra.wavelength) is None:
        return {}
    lines = fitted_lines_of(spectra[places]) if any(one.measure is None for one in measurements) else None
    found = {}
    for one in measurements:
        if one.measure:
            found[one.key] = one.measure(wavelength, spectra.sharpest_flux_of(places), spectra.rows[places])[one.key]
        elif lines is not None:
            found[one.key] = numbers(lines, one.key), texts(lines, f"{one.key}_note")
    return found


def measured_by_cluster(grouping: Grouping, spectra: SpectrumSet) -> dict[int, dict[str, Any]]:
    """For each cluster and measurement, its median and half its 16–84% range; or None, and a note on why."""
    if not (measurements := summed_up(spectra)):
        return {}
    drawn = grouping.drawn(spectra)
    measured, labels = (
        measured_for_clusters(spectra, grouping.sample.members[drawn.picked]),
        grouping.labels[drawn.picked],
    )
    if len(measured) < len(measurements):
        return {}
    results: dict[int, dict[str, Any]] = {label: {} for label in np.unique(labels).tolist()}
    for measurement in measurements:
        values, reasons = measured[measurement.key]
        for label, result in results.items():
            members = labels == label
            result |= _typical(measurement, values[members], reasons[members], drawn.stack.shares[members])
    return results


def _typical(measurement: Measurement, values: Array, reasons: Array, weights: Array) -> dict[str, Any]:
    key, known = measurement.key, np.isfinite(values)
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
    return {key: round(middle, measurement.decimals), f"{key}_spread": round((high - low) / 2, measurement.decimals)}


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
