"""What each rare group is: its members, its composite beside that of ordinary spectra, and where the two differ."""

from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.batches import batch_effects
from dracula.data.columns import section_columns, with_definitions
from dracula.data.rows import from_records, numbers, object_numbers, texts
from dracula.model import Model
from dracula.prepare.composites import Composite, Stack
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.outlier_list import feature_rows, members_of_groups
from dracula.search.verdicts import CANDIDATE_PERCENTILE
from dracula.search.windows import WindowMisses, windows_of

_NEIGHBOURS_TRIED = 60
_ORDINARY_PER_MEMBER = 5
_MOST_STACKED = 200
_MOST_NAMED = 50


def described_groups(model: Model, spectra: SpectrumSet, outliers: Table) -> tuple[Table, dict[str, Array]]:
    """The content of rare_groups.csv, and the groups' columns of composites.csv.

    `spectra` has one for each row of features, and `outliers` is their list.
    """
    rows = model.clusters.sample.rows
    objects = object_numbers(rows)
    lines = members_of_groups(outliers)
    groups = np.full(len(rows), -1)
    for number, own in lines.items():
        groups[feature_rows(outliers)[own]] = number
    batches = batch_effects(rows, objects, groups) if lines else {}
    records = []
    composites: dict[str, Array] = {}
    for number, own in lines.items():
        members = feature_rows(outliers)[own]
        rare = _composite(spectra, members[:_MOST_STACKED], objects)
        ordinary = _composite(spectra, _most_like(model, members[:_MOST_STACKED], groups < 0), objects)
        name = f"rare_group_{number}"
        composites |= {name: rare.flux, f"{name}_error": rare.error, f"{name}_ordinary": ordinary.flux}
        names = np.where(texts(rows[members], "name") == "", rows["spectrum_id"][members], texts(rows[members], "name"))
        distinct = list(dict.fromkeys(names.tolist()))
        record = {"rare_group": number, "group_spectra": len(members), "group_objects": len(set(objects[members]))}
        record |= {"rare_group_chance": numbers(outliers, "rare_group_chance")[own[0]]}
        record |= _largest_difference(rare, ordinary, spectra.layout.wavelengths(len(rare.flux)))
        listed = "; ".join(distinct[:_MOST_NAMED]) + "; and more" * (len(distinct) > _MOST_NAMED)
        records.append(record | {"observed_together": batches.get(number, ""), "members": listed})
    table = from_records(records) if records else Table(names=("rare_group", *section_columns("rare_groups")))
    return with_definitions(table), {name: values.astype(np.float32) for name, values in composites.items()}


def _most_like(model: Model, members: Array, is_eligible: Array) -> Array:
    """Ordinary rows whose features are near the members', so that they differ in little but what is rare."""
    assert model.outlier_scores is not None
    is_ordinary = is_eligible & (model.outlier_scores <= CANDIDATE_PERCENTILE)
    nearest = model.neighbours(model.features[members], _NEIGHBOURS_TRIED)[1]
    is_taken = is_ordinary[nearest] & (is_ordinary[nearest].cumsum(axis=1) <= _ORDINARY_PER_MEMBER)
    return np.unique(nearest[is_taken]) if is_taken.any() else np.flatnonzero(is_ordinary)[:_MOST_STACKED]


def _composite(spectra: SpectrumSet, places: Array, objects: Array) -> Composite:
    places = np.sort(places)
    _, owners, counts = np.unique(objects[places], return_inverse=True, return_counts=True)
    stack = Stack(spectra.flux_of(places), spectra.flux_errors_of(places), 1 / counts[owners], spectra.is_flux)
    return stack.composite(np.ones(len(places), bool))


def _largest_difference(rare: Composite, ordinary: Composite, wavelength: Array | None) -> dict[str, Any]:
    """The window in which two composites differ most surely from how they differ beside it."""
    variance = rare.error**2 + ordinary.error**2
    is_known = np.isfinite(rare.flux - ordinary.flux) & (variance > 0)
    weights = np.where(is_known, 1 / np.where(is_known, variance, 1), 0)[None]
    misses = WindowMisses.of(np.where(is_known, rare.flux - ordinary.flux, 0)[None], weights, 0 * weights)
    window = np.abs(misses.sigmas(0.0)).argmax()
    first, width = (int(one[window]) for one in windows_of(len(variance)))
    last = min(first + width, len(variance)) - 1
    found = {"differs_from": first + 1, "differs_to": last + 1}
    if wavelength is not None:
        found = {"differs_from": round(wavelength[first], 1), "differs_to": round(wavelength[last], 1)}
    return found | {"differs_by": float(f"{misses.values[0, window]:.3g}")}
