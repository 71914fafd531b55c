"""The map, the residuals and the classifier's scores."""

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from dracula.analysis.reconstruction import Reconstruction
from dracula.analysis.training_summary import Training
from dracula.cluster.indices import INDICES
from dracula.cluster.som.map import Map
from dracula.cluster.sweeps import Sweep
from dracula.core.arrays import take
from dracula.core.errors import InputError
from dracula.data.rows import known_labels, numbers
from dracula.io.replacing import plain
from dracula.model import Model
from dracula.plots.drawing import som as draw_map
from dracula.plots.drawing.merit import FIGURES, Points, against_truth, residual_curves, sweep
from dracula.plots.drawing.spectra import reconstructions
from dracula.plots.frames import flux_frame, matrix_frame
from dracula.prepare.spectrum_set import SpectrumSet

_TRANSFER = {"masked_with_transfer": "trained on all rows", "masked_without_transfer": "trained on the masked rows"}


def som(
    found: Map,
    model: Model,
    spectra: SpectrumSet | None = None,
    *,
    labels: bool = True,
    spaces: tuple[float, float] = (0, 0),
) -> Figure:
    """Each cell of a map, with its mean spectrum, its count and its most common label.

    Args:
        found: From `map_features`.
        model: The model whose features were mapped.
        spectra: Its training spectra. Without them, each cell shows its prototype.
        labels: False leaves out the counts and labels.
        spaces: Across and up between the cells, as shares of a cell.
    """
    grouping, drawn_spectra, note = model.clusters, None, ""
    if len(found.cells) != len(grouping.labels):
        raise InputError(f"the map has {len(found.cells):,} rows, but the model's mask has {len(grouping.labels):,}")
    if spectra is not None:
        spectra = model.embedding().drawn(spectra)
        drawn = grouping.relabelled(found.cells @ (found.weights.shape[1], 1)).drawn(spectra)
        frame = flux_frame(spectra, drawn.flux.shape[1])
        drawn_spectra, note = (frame, drawn.stack, found.cells[drawn.picked]), drawn.note
    known = known_labels(grouping.sample.member_rows)
    return draw_map.cell_grid(
        found.weights, found.cells, known, drawn_spectra, spaces=spaces, annotate=labels, note=note
    )


def u_matrix(found: Map) -> Figure:
    """How far each cell of a map is from its neighbours: ridges part groups.

    Args:
        found: From `map_features`.
    """
    return draw_map.u_matrix(found.u_matrix, found.quantisation_error, found.topographic_error)


def reconstruction(result: Reconstruction) -> dict[str, Figure]:
    """The "residuals" against the number of features, some "examples", and the gain from "transfer" learning.

    Args:
        result: From `measure_reconstruction`.
    """
    examples = result.examples
    flux, *models = examples.layout.with_models(take(examples.matrix, slice(None)), *result.rebuilt.values())
    titles = [
        title + (f", {phase:+.1f} d" if np.isfinite(phase) else "")
        for title, phase in zip(examples.rows["spectrum_id"].tolist(), numbers(examples.rows, "phase"), strict=True)
    ]
    frame, rebuilt = matrix_frame(examples.layout, flux.shape[1]), dict(zip(result.rebuilt, models, strict=True))
    figures = {
        "residuals": residual_curves_of(result.table, result.split),
        "examples": reconstructions(frame, titles, flux, rebuilt),
    }
    if _TRANSFER.keys() <= set(result.table.colnames):
        figures["transfer"] = residual_curves(
            "Held-out spectra in the mask", _curves(result.table, _TRANSFER), result.split
        )
    return figures


def residual_curves_of(table: Table, split: str) -> Figure:
    """From the content of residuals.csv, and how the spectra were split."""
    return residual_curves("Held-out spectra", _curves(table, {"residual": ""}), split)


def _curves(table: Table, columns: dict[str, str]) -> dict[tuple[str, str], Points]:
    curves: dict[tuple[str, str], Points] = {}
    for column, variant in columns.items():
        for line, value in zip(table, numbers(table, column), strict=True):
            if np.isfinite(value):
                curves.setdefault((str(line["method"]), variant), []).append((line["n_components"], value))
    return curves


def classifier_scores(training: Training) -> dict[str, Figure]:
    """The classifier's "accuracy", its "confusion" matrix, its "training" curves, and its accuracy by "snr".

    Args:
        training: From `train_classifier`; or from `train_typer`, which gives the first two. A regressor has
            its "accuracy" and its "training".
    """
    if "targets" in training.metrics:
        return {"accuracy": against_truth(training.metrics), "training": FIGURES["training"](training.metrics)}
    names = ("accuracy", "confusion") if training.metrics["preset"] == "typer" else FIGURES
    return {name: FIGURES[name](training.metrics) for name in names}


def sweep_curves(result: Sweep, key: str | None) -> Figure:
    """Each figure of merit against one swept `key`; unset, the one with the most values."""
    key = key or max(result.grid, key=lambda name: len(result.grid[name]))
    kinds = {name: (INDICES[name].title, INDICES[name].higher_is_better) for name in result.indices}
    if key in result.keys_of_features:  # The indices cannot be compared between them.
        kinds = {"ami": ("AMI with the known labels", True)} if "ami" in result.figure_names else {}
    if "stability" in result.figure_names or not kinds:
        kinds["stability"] = ("Mean stability", True)

    def curves(name: str) -> dict[str, Points]:
        points = [(case["values"][key], case["figures"][name]) for case in result.cases]
        return {others: [points[place] for place in family] for others, family in result.families(key).items()}

    panels = {title: (higher_is_better, curves(name)) for name, (title, higher_is_better) in kinds.items()}
    failed = len(result.failures())
    return sweep(key, plain(result.grid[key]), panels, f"Failed and not drawn: {failed}." if failed else "")
