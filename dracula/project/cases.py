"""Run the cases of a sweep. Each keeps its own records, so finished work is not done again."""

from collections.abc import Callable, Sequence
from typing import Any

from dracula.core.errors import InputError, RunError
from dracula.project import contents, paths
from dracula.project.run import Run
from dracula.project.steps.clustering import CLUSTERING
from dracula.project.steps.preprocess import PREPROCESS
from dracula.project.steps.quality import QUALITY
from dracula.project.steps.reduction import REDUCTION
from dracula.project.sweep import Case, swept
from dracula.project.terminal import Terminal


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
