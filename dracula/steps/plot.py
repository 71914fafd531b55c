"""DRAC_PLOT: the corner plot, the Isomap view, and the masked rows among all."""

import re
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.plotting.features import CornerLayout, Highlight, corner, isomap_panels
from dracula.plotting.style import COLOURS, GREY, Series, by_cluster, by_label, save
from dracula.reduction.isomap import isomap_view
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.drawing import frame_for, open_windows
from dracula.steps.groups import Groups, load_groups
from dracula.steps.run import Run

DRAWN_POINTS = 10_000
_MOST_FEATURES = 8


def main(
    run: Run,
    *,
    no_diag: bool = False,
    no_colors: bool = False,
    no_label: bool = False,
    no_fit: bool = False,
    plot_pars: str | None = None,
    horiz_space: float | None = None,
    vert_space: float | None = None,
    window: bool = False,
) -> None:
    """Draw the features. The options are the original DRACULA's flags."""
    stage, groups = stages.plot(run), load_groups(Dataset(run))
    data, layout = groups.data, CornerLayout(not no_diag, not no_label, not no_fit, horiz_space, vert_space)
    numbers = _feature_numbers(run, plot_pars, data.features.shape[1])
    marked = _highlighted(groups)
    # One extreme row would squeeze all the others into a dot.
    shown = np.flatnonzero(~groups.set_aside)
    wanted = [row for rows in marked.values() for row in rows]
    picked = np.union1d(shown[sample_rows(len(shown), DRAWN_POINTS)], wanted).astype(int)
    note = _sample_note(len(picked), len(shown), len(groups.rows))
    features, columns = groups.features[picked], np.array(numbers) - 1
    panels = {
        "Clusters": by_cluster(groups.labels[picked]),
        "Known labels": by_label(groups.table["label"][picked]),
    }
    panels = {title: series for title, series in panels.items() if series}
    if no_colors:
        panels = {"": [Series("Spectra", np.ones(len(picked), bool), "black")]}

    figures = {"": corner(features[:, columns], numbers, panels, layout, note)}
    try:
        figures["_isomap"] = _isomap_figure(groups, picked, panels, marked, note)
    except InputError:
        run.terminal.say("There is no Isomap view: the features do not span two dimensions.")
    if not data.mask.all():
        shown = np.setdiff1d(np.flatnonzero(~data.set_aside), groups.rows[groups.set_aside])
        rows = shown[sample_rows(len(shown), DRAWN_POINTS)]
        inside = Series("In the mask", data.mask[rows], "black" if no_colors else COLOURS[5])
        series = [
            inside,
            replace(
                inside,
                name="The other rows",
                members=~inside.members,
                colour=GREY,
                marker=".",
                is_group=False,
            ),
        ]
        panel = {"The masked rows among all": series}
        figures["_mask"] = corner(
            data.features[rows][:, columns], numbers, panel, layout, _sample_note(len(rows), len(shown), len(data))
        )
    with run.out.publish(stage) as out:
        for suffix, figure in figures.items():
            save(figure, out.path(f"plots/{stage.name}{suffix}{run.config.settings.PLOT_EXT}"))
        run.terminal.say(f"Wrote {', '.join(out.names)}. {note}".strip())
    if window:
        open_windows(run.terminal, list(figures.values()))


def _sample_note(drawn: int, usual: int, total: int) -> str:
    sample = f"A sample of {drawn:,} of the {total:,} rows is drawn." if drawn < usual else ""
    return f"{sample} Set aside as extreme, and not drawn: {total - usual:,}.".strip() if usual < total else sample


def _feature_numbers(run: Run, listed: str | None, n_features: int) -> list[int]:
    if listed is None or listed.strip().upper() == "ALL":
        if n_features > _MOST_FEATURES:
            run.terminal.say(
                f"The first {_MOST_FEATURES} of {n_features} features are drawn; --plot_pars picks others."
            )
        return list(range(1, min(n_features, _MOST_FEATURES) + 1))
    words = re.findall(r"[^\s,]+", listed)
    if not 0 < len(words) <= 16 or not all(word.isdecimal() and 1 <= int(word) <= n_features for word in words):
        raise InputError(f'--plot_pars {listed!r}: give up to 16 feature numbers from 1 to {n_features}, such as "1 2"')
    return list(dict.fromkeys(map(int, words)))


def _highlighted(groups: Groups) -> dict[str, Array]:
    """Each named object's places among the masked rows, the one nearest maximum light first."""
    distance = np.abs(groups.table.numbers("phase"))
    marked = {}
    for name, everywhere in groups.data.highlighted().items():
        if len(rows := np.flatnonzero(np.isin(groups.rows, everywhere) & ~groups.set_aside)):
            marked[name] = rows[np.argsort(distance[rows], kind="stable")]
        else:
            groups.data.run.terminal.warn(
                f"{name} has no spectrum in the mask, or none that is not set aside; it is not marked."
            )
    return marked


def _isomap_figure(
    groups: Groups, picked: Array, panels: dict[str, list[Series]], marked: dict[str, Array], note: str
) -> Figure:
    data = groups.data
    points, n_neighbors = isomap_view(groups.features[picked])
    highlights = [
        Highlight(
            name,
            points[np.searchsorted(picked, rows)],
            data.flux(groups.rows[rows[:1]])[0] if data.has_spectra else None,
        )
        for name, rows in marked.items()
    ]
    frame = frame_for(data, len(highlights[0].flux)) if highlights and highlights[0].flux is not None else None
    axis = (frame.x, frame.x_label) if frame else None
    return isomap_panels(points, panels, highlights, axis, f"Isomap with {n_neighbors} neighbours. {note}")
