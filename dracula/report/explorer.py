"""The data of the report's interactive view."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array, sample_rows, take
from dracula.data.rows import has, numbers, texts
from dracula.models.grouping import Grouping
from dracula.models.model import Model
from dracula.plots.drawing.style import GREY, Series, by_cluster, by_label
from dracula.plots.frames import flux_frame, matrix_frame
from dracula.report import page
from dracula.sets.spectrum_set import SpectrumSet

_MOST_POINTS = 5000
_MOST_FEATURES = 32


def explorer_data(model: Model, spectra: SpectrumSet | None) -> tuple[dict[str, Any], str]:
    """The masked rows first, then others as far as the page has room; and a note if that is not all."""
    grouping, sample = model.clusters, model.clusters.sample
    width = 1 if spectra is None else page.coarse(spectra.flux_of(sample.members[:1])).shape[1]
    room, outside = min(_MOST_POINTS, page.SPECTRUM_VALUES // width), np.flatnonzero(~sample.mask)
    inside = sample.members[sample_rows(len(sample.members), room)]
    shown = np.union1d(inside, outside[sample_rows(len(outside), room - len(inside))])
    rows, masked, aside = sample.rows[shown], sample.mask[shown], grouping.all_set_aside()[shown]
    labels, known = _cluster_of_each(grouping)[shown], texts(rows, "label")
    clusters = [Series(one.name, one.members & masked & ~aside, one.colour) for one in by_cluster(labels)]
    clusters += [Series("Set aside", aside & masked, "#000000")] if (aside & masked).any() else []
    categories = {
        "cluster": [Series("Outside the mask", ~masked, "#DDDDDD"), *clusters],
        "label": sorted(by_label(known), key=lambda one: one.colour != GREY),
    }
    quantities = {name: numbers(rows, name) for name in ("phase", "snr") if has(rows, name)}
    quantities |= {} if model.outlier_scores is None else {"outlier score": model.outlier_scores[shown]}
    places = np.select([aside, ~masked, labels < 0], ["set aside", "outside the mask", "noise"], "")

    def facts(row: int, name: str) -> str:
        amounts = (f"{title} {values[row]:.1f}" for title, values in quantities.items() if np.isfinite(values[row]))
        return ", ".join(filter(None, [name, known[row], places[row] or f"cluster {labels[row]}", *amounts]))

    data = {
        "title": rows["spectrum_id"].tolist(),
        "facts": [facts(row, name) for row, name in enumerate(texts(rows, "name").tolist())],
        "masked": masked.astype(int).tolist(),
        "aside": aside.astype(int).tolist(),
        "features": [page.rounded(column) for column in sample.features[shown].T[:_MOST_FEATURES]],
        "colourings": [name for name, series in categories.items() if series] + list(quantities),
        "categories": {
            name: [
                {"name": one.name, "colour": one.colour, "rows": np.flatnonzero(one.members).tolist()} for one in series
            ]
            for name, series in categories.items()
        },
        "quantities": {name: page.rounded(values) for name, values in quantities.items()},
    }
    note = (
        f"A sample of {len(shown):,} of the {len(sample.mask):,} rows is shown."
        if len(shown) < len(sample.mask)
        else ""
    )
    return data | ({} if spectra is None else _spectra(model, spectra, shown)), note


def _cluster_of_each(grouping: Grouping) -> Array:
    labels = np.full(len(grouping.sample.mask), -1)
    labels[grouping.sample.members] = grouping.labels
    return labels


def _spectra(model: Model, spectra: SpectrumSet, shown: Array) -> dict[str, Any]:
    reduction, layout = model.reduction, spectra.layout
    if reduction and reduction.reducer.reconstructs and (layout.transform or spectra.flux is None):
        # Both come from the matrix, so that they are in the same units whatever the set's flux holds.
        values = take(spectra.matrix, shown)
        flux, rebuilt = layout.with_models(values, reduction.rebuilt(model.features[shown], values))
        frame, packed = matrix_frame(layout, flux.shape[1]), {"model": page.packed(rebuilt)}
    else:
        flux = spectra.flux_of(shown)
        frame, packed = flux_frame(spectra, flux.shape[1]), {}
    axes = {"x": page.rounded(page.coarse(frame.x)), "x_label": frame.x_label, "y_label": frame.y_label}
    return axes | packed | {"flux": page.packed(flux), "flux_name": frame.flux_name}
