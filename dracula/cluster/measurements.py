"""The preset's physical quantities for each cluster."""

from typing import Any

import numpy as np

from dracula.cluster.grouping import Grouping
from dracula.core.arrays import Array, take
from dracula.data.census import weighted_percentiles
from dracula.data.rows import numbers, texts
from dracula.measure.lines import fitted_lines_of, measurements_for
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.base import Measurement
from dracula.presets.pixels import NOT_COVERED

_FEWEST_COVERED = 5


def summed_up(spectra: SpectrumSet) -> list[Measurement]:
    """The measurements that are given for each cluster."""
    return [one for one in measurements_for(spectra) if one.by_cluster]


def measured_by_cluster(grouping: Grouping, spectra: SpectrumSet) -> dict[int, dict[str, Any]]:
    """For each cluster and measurement, its median and half its 16–84% range; or None, and a note on why."""
    if not (measurements := summed_up(spectra)) or (wavelength := spectra.wavelength) is None:
        return {}
    drawn = grouping.drawn(spectra)
    rows, labels = grouping.sample.member_rows[drawn.picked], grouping.labels[drawn.picked]
    binned = None if spectra.binned is None else take(spectra.binned, grouping.sample.members[drawn.picked])
    results: dict[int, dict[str, Any]] = {label: {} for label in np.unique(labels).tolist()}
    places = grouping.sample.members[drawn.picked]
    lines = fitted_lines_of(spectra[places]) if any(one.measure is None for one in measurements) else None
    for measurement in measurements:
        if measure := measurement.rough if binned is None else measurement.measure:
            values, reasons = measure(wavelength, drawn.flux if binned is None else binned, rows)[measurement.key]
        elif lines is not None:
            values, reasons = numbers(lines, measurement.key), texts(lines, f"{measurement.key}_note")
        else:
            return {}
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
