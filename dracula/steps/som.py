"""DRAC_SOM: map the masked features, and draw the map."""

import json
from typing import Any

import numpy as np

from dracula.clustering.extremes import isolated
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.groups import Groups
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.atomic import write_json
from dracula.workspace.matrices import write_matrix


def main(run: Run, **flags: Any) -> None:
    """Train, then draw."""
    train(run)
    draw(run, **flags)


def train(run: Run) -> None:
    """DRAC_SOM_RUN."""
    stage, data, settings = stages.som(run), Dataset(run), run.config.group("SOM")
    rows = np.flatnonzero(data.mask)
    features, census = data.features[rows], data.census(rows).without(_set_aside(data, rows))
    n_counted = len(census.unweighted_rows())
    updates = settings.updates(n_counted)
    if updates < n_counted:
        run.terminal.warn(
            f"Niter = {updates} reaches only that many of the {n_counted:,} rows. Raise it, or leave it unset."
        )
    from dracula.som.training import train_map

    with run.out.publish(stage) as out:
        with run.terminal.progress("Training the map") as progress:
            seed = run.config.seed(200) if settings.random_seed is None else settings.random_seed
            found = train_map(features, settings, seed, progress, census)
        write_matrix(out.path(paths.SOM_INDEX), found.cells)
        write_matrix(out.path(paths.SOM_WEIGHTS), found.weights.reshape(-1, features.shape[1]))
        write_matrix(out.path(paths.SOM_U_MATRIX), found.u_matrix)
        errors = {
            "quantisation_error": found.quantisation_error,
            "topographic_error": found.topographic_error,
        }
        write_json(out.path(paths.SOM_QUALITY), errors | {"updates": updates})
    run.terminal.say(
        f"Mapped {len(features):,} rows in {updates:,} updates: quantisation error {found.quantisation_error:.4g}, "
        f"topographic error {found.topographic_error:.3f}. Wrote {paths.SOM_INDEX}."
    )


def _set_aside(data: Dataset, rows: Array) -> Array:
    """Which of the rows must not shape the map. They still get their nearest cell."""
    aside = data.set_aside[rows]
    if data.run.config.settings.SET_ASIDE_EXTREMES:
        aside = aside | isolated(data.features[rows], data.census(rows).without(aside))[1]
    return np.asarray(aside)


def draw(
    run: Run,
    *,
    no_label: bool = False,
    horiz_space: float | None = None,
    vert_space: float | None = None,
    window: bool = False,
) -> None:
    """DRAC_SOM_PLOT."""
    from dracula.plotting.som import cell_grid, u_matrix
    from dracula.plotting.style import save
    from dracula.steps.drawing import frame_for, open_windows

    stage, data, settings = stages.som_plot(run), Dataset(run), run.config.group("SOM")
    index, weights, distances, quality = (
        run.read(run.out, stages.som(run), name)
        for name in (paths.SOM_INDEX, paths.SOM_WEIGHTS, paths.SOM_U_MATRIX, paths.SOM_QUALITY)
    )
    rows, cells = np.flatnonzero(data.mask), run.matrix(index)
    cells = cells[data.positions(index, len(cells), data.mask)[rows]].astype(int)
    if cells.shape[1] != 2 or (cells < 0).any() or (cells >= (settings.nx, settings.ny)).any():
        raise InputError(
            f"{index}: each line must be the x and y of a cell of the {settings.nx} × {settings.ny} map, from 0"
        )
    spectra, note = None, ""
    if data.has_spectra:
        drawn = Groups(data, rows, cells @ (settings.ny, 1), np.empty(0), _set_aside(data, rows)).spectra()
        spectra, note = (
            (frame_for(data, drawn.flux.shape[1]), drawn.flux, drawn.weights, cells[drawn.picked]),
            drawn.note,
        )
    prototypes = run.matrix(weights).reshape(settings.nx, settings.ny, -1)
    errors = json.loads(quality.read_text())
    figures = {
        "som": cell_grid(
            prototypes,
            cells,
            data.rows["label"][rows],
            spectra,
            (horiz_space or 0, vert_space or 0),
            not no_label,
            note,
        ),
        "u_matrix": u_matrix(run.matrix(distances), errors["quantisation_error"], errors["topographic_error"]),
    }
    with run.out.publish(stage) as out:
        for name, figure in figures.items():
            save(figure, out.path(f"som_res/{name}.pdf"))
        run.terminal.say(f"Wrote {', '.join(out.names)}.")
    if window:
        open_windows(run.terminal, list(figures.values()))
