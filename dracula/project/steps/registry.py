"""Every step in its order; and DRAC_ALL, which runs those that the config calls for and that are out of date."""

from collections.abc import Callable

from dracula import __version__
from dracula.core.errors import located
from dracula.data.census import Census
from dracula.data.rows import object_numbers
from dracula.data.selection import rows_of_objects
from dracula.project import contents, paths, sources
from dracula.project.config.schema import FILE_KEYS
from dracula.project.run import Run
from dracula.project.steps.apply import APPLY
from dracula.project.steps.classify import CLASSIFY
from dracula.project.steps.clustering import CLUSTERING, WHOLE_MODEL
from dracula.project.steps.comparison import COMPARISON, COMPARISON_PLOT
from dracula.project.steps.export import export_model
from dracula.project.steps.plot import PLOT, PLOT_SPECS
from dracula.project.steps.preprocess import PREPROCESS
from dracula.project.steps.quality import QUALITY
from dracula.project.steps.reconstruction import RECONSTRUCTION
from dracula.project.steps.reduction import OUTLIERS, REDUCTION
from dracula.project.steps.report import REPORT
from dracula.project.steps.som import SOM, SOM_PLOT, run_for_map
from dracula.project.steps.tables import TABLES
from dracula.project.steps.train import TRAIN
from dracula.project.steps.typing import TYPE


def bring_up_to_date(main: Run) -> None:

    config = main.config
    for key in (key for key in FILE_KEYS if not key.startswith("empca_")):
        config.file(key)
    mapping = run_for_map(main)
    is_checked = False
    command = None
    for step in main.steps:
        run = mapping if step.command.reads_som_config else main
        run.follow_preset()
        if not (step.in_all(run) and step.possible(run)):
            continue
        leads = step.command is not command
        command = step.command
        if run.is_current(step):
            maker = run.record(step.outputs[0]).get("versions", {}).get("dracula", __version__)
            older = (
                "" if maker == __version__ else f" DRACULA {maker} made it; run {command.name} for today's defaults."
            )
            run.terminal.say_once(*([f"{command.name}: up to date.{older}"] if leads else []))
            run.relist(step)
            continue
        if not is_checked and step.scope != "prepared":
            main.follow_preset()
            _check_before_long_work(main)
            is_checked = True
        run.terminal.say_once(*([f"== {command.name}"] if leads else []))
        run.execute(step)
    main.terminal.say(f"Report: {main.locate(paths.REPORT)}")


def _check_before_long_work(run: Run) -> None:
    """Whatever the later steps would refuse and can be known now."""

    config = run.config
    for step in (step for step in run.steps if step.scope != "prepared" and step.in_all(run)):
        run.check_outputs(step)
    if not sources.wants_clusters(run):
        return
    rows = contents.subjects(run).rows
    of_spectra = contents.mask(run)
    with located(config.path):
        mask = contents.subjects(run).with_any(of_spectra)
        if not config.has_own_clusters:
            config.clusterer.check(Census.of_objects(object_numbers(rows)[mask], config.settings.COUNT_BY))
    if path := config.file("LABELS_DATA_EXTERNAL"):
        contents.subject_alignment(run, mask).numbers(path)
    with located(f"{config.place('PLOT_HIGHLIGHT')}: PLOT_HIGHLIGHT"):
        rows_of_objects(rows, config.settings.PLOT_HIGHLIGHT)
    contents.observed_spectra(run)


STEPS = (
    *(PREPROCESS, REDUCTION, OUTLIERS, CLUSTERING, WHOLE_MODEL, QUALITY, PLOT, PLOT_SPECS),
    *(TABLES, SOM, SOM_PLOT, RECONSTRUCTION, TRAIN, REPORT, COMPARISON, COMPARISON_PLOT, APPLY, CLASSIFY, TYPE),
)
FUNCTIONS: dict[str, Callable[..., None]] = {"DRAC_ALL": bring_up_to_date, "DRAC_EXPORT": export_model}
"""Of the commands that are no step's. Each takes the Run and the command's flags."""
