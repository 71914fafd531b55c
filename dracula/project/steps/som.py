"""DRAC_SOM: map the masked features, and draw the map."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from dracula.analysis.mapping import by_cell, map_sample
from dracula.cluster.som.map import USUAL_SEED, Map
from dracula.core.errors import InputError, located
from dracula.predict.parameters import FEWEST_COLUMNS
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.config.loader import SOM_CONFIG, load_config, load_som_config
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, Step


def _seed(run: Run) -> int:

    return run.config.fit_options.seed_or(USUAL_SEED)


def _train(run: Run, out: Outputs) -> None:

    config = run.config
    found = map_sample(contents.sample(run), config.som, _seed(run), config.settings.SET_ASIDE_EXTREMES, run.terminal)
    out.matrix(paths.SOM_INDEX, found.cells)
    out.matrix(paths.SOM_WEIGHTS, found.weights.reshape(-1, found.weights.shape[2]))
    out.matrix(paths.SOM_U_MATRIX, found.u_matrix)
    out.json(
        paths.SOM_QUALITY, {key: vars(found)[key] for key in ("quantisation_error", "topographic_error", "updates")}
    )
    run.terminal.say(
        f"Mapped {len(found.cells):,} rows in {found.updates:,} updates: quantisation error "
        f"{found.quantisation_error:.4g}, topographic error {found.topographic_error:.3f}."
    )


def run_for_map(main: Run) -> Run:
    """The run that the map belongs to: with the folder's config_som.py, if it has one."""

    if not (path := main.config.folder / SOM_CONFIG).exists():
        return main
    return Run(load_som_config(path, main=main.config), main.terminal, main.steps)


def _source_of_features(run: Run) -> Run | None:
    """Where a config_som.py's ORG_DATA is the features that config.py beside it gives, the run of that config."""

    if sources.flux_file(run) or not (path := run.config.folder / "config.py").exists() or path == run.config.path:
        return None
    with suppress(InputError):
        main = Run(load_config(path), run.terminal, run.steps)
        if sources.features_file(main).samefile(sources.features_file(run)) and sources.flux_file(main):
            return main
    return None


def _flux(run: Run) -> Origins:
    return inputs.flux(_source_of_features(run) or run)


def _spectra(run: Run) -> SpectrumSet | None:
    """For the cells. A matrix that is mapped as it is stands for itself, unless it is too narrow to be spectra."""

    sample = contents.sample(run)
    if (spectra := contents.drawn_spectra(_source_of_features(run) or run)) is not None:
        return replace(spectra, rows=sample.rows) if _source_of_features(run) else spectra
    return contents.features_as_spectra(run) if sample.features.shape[1] >= FEWEST_COLUMNS else None


def figures(run: Run, *, labels: bool = True, gaps: tuple[float, float] = (0, 0)) -> tuple[Any, Any]:
    """The two figures of the folder's map: its cells, and its U-matrix."""
    from dracula import plots

    sample = contents.sample(run)
    som = run.config.som
    index = run.output(paths.SOM_INDEX)
    cells = contents.matrix(run, paths.SOM_INDEX)
    cells = cells[contents.subject_alignment(run, sample.mask).lines(index, len(cells))[sample.members]].astype(int)
    weights, distances = (contents.matrix(run, name) for name in (paths.SOM_WEIGHTS, paths.SOM_U_MATRIX))
    found = Map(weights.reshape(som.nx, som.ny, -1), cells, distances, **contents.json(run, paths.SOM_QUALITY))
    with located(index):
        model = by_cell(sample, found, run.config.settings.SET_ASIDE_EXTREMES)
    return plots.som(found, model, _spectra(run), labels=labels, spaces=gaps), plots.u_matrix(found)


def _draw(run: Run, out: Outputs, *, no_label: bool = False, window: bool = False, **spaces: float | None) -> None:
    gaps = (spaces.get("horiz_space") or 0, spaces.get("vert_space") or 0)
    cell_grid, u_matrix = figures(run, labels=not no_label, gaps=gaps)
    out.figures({"som_res/som.pdf": cell_grid, "som_res/u_matrix.pdf": u_matrix}, show=window)


def _wanted(run: Run) -> bool:
    return run.config.sets("SOM") or (run.config.folder / "config_som.py").exists()


SOM = Step(
    "som",
    commands.SOM_RUN,
    _train,
    inputs=(inputs.features, inputs.MASK, inputs.OBJECTS),
    settings=lambda run: inputs.mask_settings(run) | run.config.keyed(run.config.som) | {"SEED": _seed(run)},
    outputs=(paths.SOM_INDEX, paths.SOM_WEIGHTS, paths.SOM_U_MATRIX, paths.SOM_QUALITY),
    in_all=_wanted,
    also_in=commands.SOM,
)
SOM_PLOT = Step(
    "som_plot",
    commands.SOM_PLOT,
    _draw,
    inputs=(
        inputs.made("the cells", paths.SOM_INDEX),
        inputs.made("the map", paths.SOM_WEIGHTS),
        inputs.rows,
        _flux,
    ),
    settings=inputs.layout_settings,
    outputs=("som_res/som.pdf", "som_res/u_matrix.pdf"),
    in_all=_wanted,
    also_in=commands.SOM,
)
