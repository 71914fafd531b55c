"""DRAC_COMPARISON: run every case of a sweep, and compare them."""

from typing import Any

from dracula.cluster.sweeps import Sweep
from dracula.core.errors import InputError
from dracula.project import commands, contents, inputs, paths
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, Step
from dracula.project.sweep import plan, swept, varies_cluster_count

_MOST_LEVELS = 10


def _sources(run: Run) -> Origins:
    own = inputs.given("MASK_DATA", "REDUCED_DATA_EXTERNAL", "ERRORS_DATA")(run)
    reduced = {} if run.config.settings.REDUCED_DATA_EXTERNAL else {**inputs.matrix(run), **inputs.errors(run)}
    return {**inputs.rows(run), **own, **reduced}


def _settings(run: Run) -> dict[str, Any]:
    return {
        key: repr(value) for key, value in run.config.values.items() if not key.startswith(("PLOT_", "N_JOBS", "DASK_"))
    }


def _compute(run: Run, out: Outputs) -> None:
    from dracula.project.cases import run_cases

    cases = plan(run)
    sweep = Sweep(swept(run.config), run.config.settings.QUALITY_METHODS, count_key=varies_cluster_count(run.config))
    for case, result in zip(cases, run_cases(run, cases), strict=True):
        sweep.add(case.values, case.folder.name, result)
    if len(failures := sweep.failures()) == len(cases):
        raise InputError(f"every case failed. {failures[0]}")
    out.json(paths.COMPARISON_RESULTS, sweep.cases)
    if found := sweep.recommendations():
        out.json(paths.RECOMMENDATION, [{"with": others} | vars(one) for others, one in found.items()])
    out.path(paths.COMPARISON_TABLE).write_text(sweep.as_numbers(), encoding="utf-8")
    run.terminal.summary(sweep)
    for failure in failures:
        run.terminal.warn(failure)


def _draw(run: Run, out: Outputs) -> None:
    from dracula import plots
    from dracula.plots.results import sweep_curves
    from dracula.project.cases import case_run

    sweep = Sweep(swept(run.config), run.config.settings.QUALITY_METHODS, contents.json(run, paths.COMPARISON_RESULTS))
    count_key, cases = varies_cluster_count(run.config), plan(run)
    out.figures({"plots/quality.{SWEEP}": sweep_curves(sweep, count_key)})
    for number, (others, family) in enumerate(sweep.families(count_key).items() if count_key else (), 1):
        ran = sorted(
            (cases[i] for i in family if not sweep.cases[i]["error"]), key=lambda case: case.values[count_key or ""]
        )
        if runs := [case_run(case, run) for case in ran[:_MOST_LEVELS]]:
            models = [contents.model(one, with_reducer=False) for one in runs]
            name = f"plots/hierarchy_{number}.{{SWEEP}}" if others else "plots/hierarchy.{SWEEP}"
            out.figures({name: plots.hierarchy(models, contents.drawn_spectra(runs[0]), others)})


COMPARISON = Step(
    "comparison",
    commands.COMPARISON_RUN,
    _compute,
    inputs=(_sources,),
    settings=_settings,
    outputs=(paths.COMPARISON_RESULTS, paths.COMPARISON_TABLE, paths.RECOMMENDATION),
    also_in=commands.COMPARISON,
)
COMPARISON_PLOT = Step(
    "comparison_plot",
    commands.COMPARISON_PLOT,
    _draw,
    inputs=(inputs.made("the results", paths.COMPARISON_RESULTS),),
    settings=lambda run: run.config.picked("PLOT_QUA_EXT"),
    outputs=("plots/quality.{SWEEP}",),
    also_in=commands.COMPARISON,
)
