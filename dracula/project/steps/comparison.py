"""DRAC_COMPARISON: run every case of a sweep, and compare them.

Each case keeps its own records, so finished work is not done again.
"""

from collections.abc import Callable, Sequence
from typing import Any

from dracula.cluster.sweeps import Sweep
from dracula.core.errors import InputError, RunError
from dracula.project import commands, contents, inputs, paths
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, Step
from dracula.project.steps.clustering import CLUSTERING
from dracula.project.steps.preprocess import PREPROCESS
from dracula.project.steps.quality import QUALITY
from dracula.project.steps.reduction import REDUCTION
from dracula.project.sweep import Case, keys_of_features, plan, shown, swept, varies_cluster_count
from dracula.project.terminal import Terminal

_MOST_LEVELS = 10


def case_run(case: Case, main: Run | None = None) -> Run:
    """A run whose outputs go to the case's own folders. In the `main` run's process, it shares what that has read."""
    assert case.config is not None
    steps = (PREPROCESS, REDUCTION, CLUSTERING, QUALITY)
    run = Run(case.config, Terminal(quiet=True, warnings=False), steps, reduced=case.reduced, out=case.folder)
    # The main run has checked the raw spectra.
    run.trusts_prepared, run.lasting = True, main.lasting if main else {}
    return run


def _reduce(case: Case) -> dict[str, Any]:
    try:
        case_run(case).execute(REDUCTION)
    except (InputError, RunError, MemoryError) as error:
        return {"error": str(error) or "out of memory"}
    return {}


def _cluster(case: Case) -> dict[str, Any]:
    try:
        (run := case_run(case)).ensure(CLUSTERING)
        return dict(contents.json(run, paths.QUALITY))
    except (InputError, RunError, MemoryError) as error:
        return {"error": str(error) or "out of memory"}


def _is_done(run: Run) -> bool:
    try:
        return run.is_current(QUALITY)
    except InputError:
        return False


def run_cases(run: Run, cases: Sequence[Case]) -> list[dict[str, Any]]:
    """Each case's quality.json, or its `error`."""

    def each(work: Callable[[Case], dict[str, Any]], todo: list[Case], title: str) -> list[tuple[Case, dict[str, Any]]]:
        results = []
        with run.terminal.progress(title) as progress:
            for result in zip(todo, run.config.workers.map(work, todo, len(todo)), strict=True):
                results.append(result)
                progress(len(results) / len(todo))
        return results

    if not any(key.startswith("MASK_") for key in swept(run.config)):
        contents.mask(run)
    runs = {case.folder: case_run(case, run) for case in cases if case.config}
    for workspace in (one.workspaces[scope] for one in runs.values() for scope in ("reduced", "out")):
        workspace.recover()
    shared = {case.reduced: case for case in cases if case.reduced}
    waiting = [case for case in shared.values() if not runs[case.folder].is_current(REDUCTION)]
    failed = {case.reduced: result for case, result in each(_reduce, waiting, "Reducing") if result}
    results = {
        case.folder: failed.get(case.reduced) or {"error": case.error}
        for case in cases
        if case.error or case.reduced in failed
    }
    finished = (folder for folder, one in runs.items() if folder not in results and _is_done(one))
    results |= {folder: contents.json(runs[folder], paths.QUALITY) for folder in finished}
    todo = [case for case in cases if case.folder not in results]
    run.terminal.say(f"{len(cases)} cases, {len(todo)} to run; reductions computed: {len(waiting)}.")
    results |= {case.folder: result for case, result in each(_cluster, todo, "Clustering")}
    return [results[case.folder] for case in cases]


def _sources(run: Run) -> Origins:
    own = inputs.given("MASK_DATA", "REDUCED_DATA_EXTERNAL", "ERRORS_DATA")(run)
    reduced = {} if run.config.settings.REDUCED_DATA_EXTERNAL else {**inputs.matrix(run), **inputs.errors(run)}
    return {**inputs.rows(run), **own, **reduced}


def _settings(run: Run) -> dict[str, Any]:
    return {
        key: repr(value) for key, value in run.config.values.items() if not key.startswith(("PLOT_", "N_JOBS", "DASK_"))
    }


def sweep_of(run: Run, cases: list[dict[str, Any]]) -> Sweep:
    config = run.config
    grid = {key: list(map(shown, values)) for key, values in swept(config).items()}
    return Sweep(grid, config.settings.QUALITY_METHODS, cases, varies_cluster_count(config), keys_of_features(config))


def _compute(run: Run, out: Outputs) -> None:

    cases = plan(run)
    sweep = sweep_of(run, [])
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

    sweep = sweep_of(run, contents.json(run, paths.COMPARISON_RESULTS))
    count_key = varies_cluster_count(run.config)
    cases = plan(run)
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
