"""The preset's physical quantities, for each cluster."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.census import weighted_percentiles
from dracula.models.grouping import Grouping
from dracula.presets.base import Measurement
from dracula.sets.spectrum_set import SpectrumSet


def measurements_for(spectra: SpectrumSet) -> tuple[Measurement, ...]:
    """Those that can be made: they need a preset, flux, and wavelengths in the frame that the preset expects."""
    layout = spectra.layout
    has_flux = spectra.flux is not None or layout.transform not in {None, "minmax"}
    return layout.preset.measurements if layout.preset and layout.lines_apply and has_flux else ()


def by_cluster(grouping: Grouping, spectra: SpectrumSet) -> dict[int, dict[str, Any]]:
    """For each cluster and measurement, its median and half its 16–84% range; or None, and a note on why."""
    if not (measurements := measurements_for(spectra)) or (wavelength := spectra.wavelength) is None:
        return {}
    drawn = grouping.drawn(spectra)
    rows, labels = grouping.sample.member_rows[drawn.picked], grouping.labels[drawn.picked]
    results: dict[int, dict[str, Any]] = {label: {} for label in np.unique(labels).tolist()}
    for measurement in measurements:
        values, reasons = measurement.measure(wavelength, drawn.flux, rows)
        for label, result in results.items():
            members = labels == label
            result |= _typical(measurement, values[members], reasons[members], drawn.weights[members])
    return results


def _typical(measurement: Measurement, values: Array, reasons: Array, weights: Array) -> dict[str, Any]:
    key, known = measurement.key, np.isfinite(values)
    if weights[known].sum() <= weights.sum() / 2:
        names, codes = np.unique(reasons[~known], return_inverse=True)
        return {
            key: None,
            f"{key}_spread": None,
            f"{key}_note": str(names[np.bincount(codes, weights[~known]).argmax()]),
        }
    low, middle, high = weighted_percentiles(values[known], weights[known], [16, 50, 84]).tolist()
    return {key: round(middle, measurement.decimals), f"{key}_spread": round((high - low) / 2, measurement.decimals)}
