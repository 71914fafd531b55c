"""The user's own lines in spectra that were identified, each measured as the preset for its kind would."""

from collections.abc import Sequence

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import Spectrum
from dracula.identify.evidence import FITTED_KINDS
from dracula.measure.quantities import OF_OTHER_TYPES, Estimates, Quantity
from dracula.prepare.fitted_lines import as_reported, at_rest, measured_on, rounded
from dracula.presets.own_lines import Lines, own_measurements
from dracula.presets.registry import PRESETS


def own_columns(lines: Lines, spectra: Sequence[Spectrum], answers: dict[str, Array]) -> dict[str, Array]:
    """Of spectra that are `as_observed`, with the columns of their `answers`. A star's lines are as observed."""
    found: dict[str, tuple[Quantity, Estimates]] = {}
    redshifts = np.where(answers["kind"] == "star", 0, answers["redshift"])
    has_frame = np.isfinite(redshifts) | np.array([bool(one.meta.get("rest_frame")) for one in spectra])
    reasons = np.where(has_frame, OF_OTHER_TYPES + answers["kind"], "it has no redshift").tolist()
    for kind in FITTED_KINDS:
        rows, medium = np.flatnonzero((answers["kind"] == kind) & has_frame), PRESETS[kind].recipe["medium"]
        pixels = [
            at_rest(spectra[row], redshifts[row], answers["redshift_error"][row], medium) for row in rows.tolist()
        ]
        measurements = own_measurements(lines, kind)
        columns, errors = measured_on(measurements, pixels), np.array([one.velocity_error for one in pixels])
        for quantity in (one for measurement in measurements for one in measurement.quantities):
            estimates = found.setdefault(quantity.key, (quantity, Estimates.of_each(reasons)))[1]
            estimates.put(rows, as_reported(quantity, columns, np.zeros(len(rows)), errors))
    return {name: values for pair in found.values() for name, values in rounded(*pair).items()}
