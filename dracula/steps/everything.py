"""DRAC_ALL: every step that the config calls for, but for those that are up to date."""

from collections.abc import Callable, Iterator
from importlib import import_module

import numpy as np

from dracula import __version__
from dracula.config.loader import SOM_CONFIG, load_som_config
from dracula.config.schema import FILE_KEYS
from dracula.core.census import Census
from dracula.core.errors import located
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.provenance import Stage

Step = tuple[Run, Callable[[Run], Stage], str]
"""The run, the stage, and the function that makes it, which is imported only if it must run."""


def main(run: Run) -> None:
    """Bring every output up to date."""
    for key in FILE_KEYS:
        if not key.startswith("empca_"):
            run.config.file(key)
    checked = False
    for step_run, stage_of, target in _steps(run):
        stage = stage_of(step_run)
        if step_run.out.is_current(stage):
            maker = step_run.out.record(stage.name).get("versions", {}).get("dracula", __version__)
            older = f" DRACULA {maker} made it; run {stage.command} for today's defaults." * (maker != __version__)
            run.terminal.say_once(f"{stage.command}: up to date.{older}")
            continue
        if not checked and stage_of is not stages.preprocessing:
            _check_before_long_work(run)
            checked = True
        run.terminal.say_once(f"== {stage.command}")
        module, _, function = target.partition(".")
        getattr(import_module(f"dracula.steps.{module}"), function or "main")(step_run)
    run.terminal.say_once(f"Report: {run.out.root / paths.REPORT}")


def _steps(run: Run) -> Iterator[Step]:
    """Lazily: which steps are called for can depend on what the earlier ones wrote."""
    config = run.config
    if stages.reads_spectra(run):
        yield run, stages.preprocessing, "preprocess"
    if stages.clusters(run):
        if not config.settings.REDUCED_DATA_EXTERNAL:
            yield run, stages.reduction, "reduction.reduce"
        if stages.model_file(run):
            yield run, stages.outliers, "outliers"
        if not stages.has_own_labels(run):
            yield run, stages.clustering, "clustering"
        yield run, stages.quality, "quality"
        yield run, stages.plot, "plot"
        if stages.flux_inputs(run).get("the flux"):
            yield run, stages.plot_specs, "plot_specs"
    has_som_config = (config.folder / SOM_CONFIG).exists()
    if has_som_config or config.sets("SOM"):
        mapping = _som_run(run) if has_som_config else run
        yield mapping, stages.som, "som.train"
        yield mapping, stages.som_plot, "som.draw"
    if config.sets("RECONSTRUCTION"):
        yield run, stages.reconstruction, "reconstruction"
    if stages.classifies(run):
        yield run, stages.training, "train"
    yield run, stages.report, "report"


def _som_run(run: Run) -> Run:
    return Run.at(load_som_config(run.config.folder / SOM_CONFIG, main=run.config), run.terminal)


def _check_before_long_work(run: Run) -> None:
    """Whatever the later steps would refuse and can be known now."""
    if not stages.clusters(run):
        return
    data, config = Dataset(run), run.config
    objects = data.objects[data.mask]
    if not stages.has_own_labels(run):
        # There are no features yet, so each row stands for its own.
        census = Census.of(np.arange(len(objects))[:, None], objects, config.settings.COUNT_BY)
        with located(config.path):
            config.group(config.settings.CLUSTERING_METHOD).check(census)
    if path := config.file("LABELS_DATA_EXTERNAL"):
        data.per_row(path, data.mask)
    data.highlighted()
    if data.has_spectra:
        data.wavelength(data.flux(data.mask.nonzero()[0][:1]).shape[1])
    if (config.folder / SOM_CONFIG).exists():
        _som_run(run)
