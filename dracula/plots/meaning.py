"""What the features mean."""

import numpy as np
from matplotlib.figure import Figure

from dracula.analysis.tables import Tables
from dracula.core.arrays import sample_rows
from dracula.core.errors import InputError
from dracula.data.rows import numbers, texts
from dracula.model import Model
from dracula.plots.drawing import meaning as draw
from dracula.plots.drawing.style import by_cluster
from dracula.plots.frames import matrix_frame

_MOST_FEATURES = 8
_MOST_QUANTITIES = 30
_MOST_POINTS = 5000  # Objects in a diagram.
_PERCENTILES = (5, 25, 50, 75, 95)


def feature_effects(model: Model) -> Figure:
    """The spectrum as each feature runs over the clustered rows' range, with the others at their medians.

    Args:
        model: A model with clusters, whose reducer can reconstruct. With Evolution, three phases are drawn.
    """
    reduction, grouping = model.require_reduction(), model.clusters
    if not reduction.reducer.reconstructs:
        raise InputError(f"{reduction.method} cannot turn features back into spectra")
    levels = np.percentile(grouping.sample.member_features[grouping.census.counted], _PERCENTILES, axis=0)
    count = min(levels.shape[1], _MOST_FEATURES)
    points = np.where(np.eye(levels.shape[1], dtype=bool)[:count, None], levels, np.median(levels, axis=0))
    points = points.reshape(-1, levels.shape[1])
    rows = reduction.reducer.views(points)
    flux = {title: reduction.layout.as_flux(one).reshape(count, len(_PERCENTILES), -1) for title, one in rows.items()}
    frame = matrix_frame(reduction.layout, next(iter(flux.values())).shape[2])
    frame.y_label = "Flux / continuum" if reduction.continuum_bins else frame.y_label
    return draw.effects(frame, flux, _PERCENTILES, f"The first {count} features." if count < levels.shape[1] else "")


def correlations(tables: Tables) -> Figure:
    """Each feature's rank correlation with each quantity, and how well all together predict it.

    Args:
        tables: From `make_tables`.
    """
    if not len(table := tables.correlations[:_MOST_QUANTITIES]):
        raise InputError("no numeric column or measurement is known for enough objects to correlate")
    ranks = np.transpose([numbers(table, name) for name in table.colnames if name.startswith("feature_")][:20])
    names = [
        f"{name[:30]} ({count:,})"
        for name, count in zip(texts(table, "quantity").tolist(), table["objects"].tolist(), strict=True)
    ]
    return draw.correlations(names, ranks, numbers(table, "held_out_r2"))


def diagram(tables: Tables) -> Figure:
    """The objects by cluster in the preset's diagram: that of Branch et al. for type Ia, and BPT for galaxies.

    Args:
        tables: From `make_tables`.
    """
    if not tables.has_diagram:
        raise InputError("these spectra's preset has no diagram, or no object has its measurements")
    assert tables.preset is not None and tables.preset.diagram is not None
    kind = tables.preset.diagram
    objects = tables.objects[np.isfinite(numbers(tables.objects, kind.x) + numbers(tables.objects, kind.y))]
    objects, titles = (
        objects[sample_rows(len(objects), _MOST_POINTS)],
        {one.key: one.title for one in tables.preset.quantities},
    )
    points = [numbers(objects, key + suffix) for suffix in ("", "_error") for key in (kind.x, kind.y)]
    series = by_cluster(np.nan_to_num(numbers(objects, "cluster"), nan=-1).astype(int))
    for one in series:
        one.name = one.name if one.is_group else "In no cluster"
    return draw.diagram(kind, titles[kind.x], titles[kind.y], points, series)
