"""The contact sheet of a sample's outliers, its artefacts and its rare groups."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dracula.analysis.tables import Tables, make_tables
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.rows import numbers, texts
from dracula.model import Model
from dracula.plots.drawing.spectra import Frame
from dracula.plots.drawing.style import COLOURS, new_figure, styled
from dracula.plots.frames import matrix_frame
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.outlier_list import feature_rows
from dracula.search.outlier_model import OutlierModel
from dracula.search.verdicts import FLAG_PERCENTILE

_COLUMNS = 3
_MOST_OUTLIERS = 12
_MOST_ARTEFACTS = 6
_MOST_GROUPS = 6
_PANEL = (4.4, 1.9)
"""In inches, with its labels."""
_MARK_SHARE = 0.012
"""Of the wavelength: how far the mark reaches to each side of a place."""
_LEGEND = (
    "Black: the spectrum as the outlier model sees it, or a group's composite. Orange: a model that has not seen the "
    "object, or the nearest ordinary spectra.\nGrey, below: their difference, on the same scale. Shaded: where it is "
    "strangest."
)


@dataclass
class _Panel:
    title: str
    x: Array
    data: Array
    model: Array
    marked: tuple[float, float]


def outliers(model: Model, spectra: SpectrumSet, tables: Tables | None = None) -> Figure:
    """The strangest spectra, the worst artefacts and the rare groups, each with its model and their difference.

    Args:
        model: A model with a reducer.
        spectra: Its training spectra.
        tables: `make_tables(model, spectra)`, if you have them already.
    """
    tables = tables or make_tables(model, spectra)
    if not isinstance(scale := model.outlier_scale, OutlierModel) or tables.outliers is None:
        raise InputError("this model holds no fits of its outliers; fit it again, with a reducer")
    listed = tables.outliers
    artefact_scores = numbers(listed, "artefact_score")
    strangest = np.flatnonzero(np.isnan(artefact_scores))[:_MOST_OUTLIERS]
    listed = listed[np.r_[strangest, np.flatnonzero(artefact_scores > FLAG_PERCENTILE)[:_MOST_ARTEFACTS]]]
    typical = scale.typical_spectra(model.embedding(spectra), feature_rows(listed))[0]
    fitted = scale.fitted(spectra, typical)
    frame = matrix_frame(spectra.layout, spectra.layout.n_columns)
    wavelengths = scale.view.wavelengths(spectra.layout)
    x = frame.x if wavelengths is None else wavelengths
    places = numbers(listed, "outlier_column" if wavelengths is None else "outlier_wavelength")
    reach = np.full(len(places), 0.5) if wavelengths is None else _MARK_SHARE * places
    titles = _titles(listed, spectra.rows[typical])
    panels = [
        _Panel(title, x, fitted.values[line], fitted.model[line], (place - reach[line], place + reach[line]))
        for line, (title, place) in enumerate(zip(titles, places, strict=True))
    ]
    return _sheet(frame, [*panels, *(_of_group(tables, line) for line in (tables.rare_groups or [])[:_MOST_GROUPS])])


def _titles(listed: Table, rows: Table) -> list[str]:
    titles = []
    for line, row in enumerate(rows):
        name = texts(rows, "name")[line] or PurePath(row["spectrum_id"]).name
        phase, artefact = numbers(rows, "phase")[line], numbers(listed, "artefact_score")[line]
        group, redshift = numbers(listed, "rare_group")[line], numbers(listed, "better_redshift")[line]
        title = f"{'Artefact' if artefact > 0 else f'No. {line + 1}'}: {name[-32:]}"
        title += f" at {phase:+.0f} d" * bool(np.isfinite(phase)) + f", rare group {group:.0f}" * bool(group > 0)
        reason = (texts(listed, "outlier_kind")[line] or "ordinary") + f": {redshift:g}" * bool(redshift >= 0)
        titles.append(f"{title}\nscore {np.fmax(numbers(listed, 'outlier_score')[line], artefact):g}, {reason}")
    return titles


def _of_group(tables: Tables, line: Any) -> _Panel:
    assert tables.composites is not None
    name = f"rare_group_{line['rare_group']}"
    title = f"Rare group {line['rare_group']}: {line['group_objects']} objects\nchance {line['rare_group_chance']:.0e}"
    title += "; they were observed together" * bool(line["observed_together"])
    curves = (numbers(tables.composites, one) for one in (tables.composites.colnames[0], name, f"{name}_ordinary"))
    x, rare, ordinary = curves
    return _Panel(title, x, rare, ordinary, (line["differs_from"], line["differs_to"]))


@styled
def _sheet(frame: Frame, panels: list[_Panel]) -> Figure:
    """The places are fixed by hand, since an automatic layout of so many axes takes longer than drawing them."""
    n_rows = -(-len(panels) // _COLUMNS)
    width, height = _COLUMNS * _PANEL[0], n_rows * _PANEL[1] + 0.8
    figure = new_figure(width, height, layout=None)
    for number, panel in enumerate(panels):
        row, column = divmod(number, _COLUMNS)
        left, bottom = column * _PANEL[0] + 0.2, height - (row + 1) * _PANEL[1] + 0.22
        axes = figure.add_axes((left / width, bottom / height, (_PANEL[0] - 0.4) / width, (_PANEL[1] - 0.65) / height))
        _draw(axes, panel)
        figure.text(left / width, (bottom + _PANEL[1] - 0.61) / height, panel.title, fontsize=8, va="bottom")
    figure.text(0.5, 0.6 / height, frame.x_label, ha="center")
    figure.text(0.5, 0.15 / height, _LEGEND, ha="center", fontsize=8, color="#555555")
    return figure


def _draw(axes: Any, panel: _Panel) -> None:
    is_known = np.isfinite(panel.data)
    axes.set_yticks([])
    axes.tick_params(labelsize=7)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if is_known.sum() < 2:
        return
    # The marked place is shown whole, and other narrow lines may be cut off.
    is_marked = is_known & (panel.x >= panel.marked[0]) & (panel.x <= panel.marked[1])
    shown = np.r_[np.percentile(panel.data[is_known], [0.5, 99.5]), panel.data[is_marked]]
    span = np.ptp(shown) or 1.0
    zero = shown.min() - 0.35 * span
    axes.plot(panel.x, panel.data - panel.model + zero, color="#888888", lw=0.5)
    axes.plot(panel.x, panel.model, color=COLOURS[1], lw=1.2)
    axes.plot(panel.x, panel.data, color="black", lw=0.5)
    if np.isfinite(panel.marked).all():
        axes.axvspan(*panel.marked, color=COLOURS[4], alpha=0.3, lw=0)
    axes.set_ylim(zero - 0.3 * span, shown.max() + 0.08 * span)
    axes.set_xlim(*panel.x[is_known][[0, -1]])
