"""DRAC_COMPARISON: run every case of a sweep, and compare them."""

import json
from typing import Any

import numpy as np

from dracula.clustering.quality import INDICES
from dracula.core.errors import InputError, RunError
from dracula.steps import clustering, quality, reduction, stages
from dracula.steps.dataset import Dataset
from dracula.steps.groups import load_groups
from dracula.steps.run import Run
from dracula.steps.sweep import Case, plan, swept, varies_cluster_count
from dracula.steps.terminal import Terminal
from dracula.steps.workers import run_tasks
from dracula.workspace import paths
from dracula.workspace.atomic import write_json
from dracula.workspace.provenance import Stage

_MOST_LEVELS = 10


def main(run: Run) -> None:
    """Run the sweep, then draw it."""
    compute(run)
    draw(run)


def _stage(run: Run) -> Stage:
    settings = {
        key: repr(value) for key, value in run.config.values.items() if not key.startswith(("PLOT_", "N_JOBS", "DASK_"))
    }
    inputs = stages.row_inputs(run) | stages.user_files(run, "MASK_DATA", "REDUCED_DATA_EXTERNAL", "ERRORS_DATA")
    if not run.config.settings.REDUCED_DATA_EXTERNAL:
        inputs |= stages.matrix_inputs(run, run.config.settings.REDUCTION_METHOD)
    return Stage("comparison", "DRAC_COMPARISON_RUN", settings, inputs)


def _reduce_case(case: Case) -> str:
    """Why the case's reduction failed, or ''."""
    try:
        reduction.reduce(case.run(Terminal(quiet=True, warnings=False)))
    except (InputError, RunError, MemoryError) as error:
        return str(error) or "out of memory"
    return ""


def _cluster_case(case: Case) -> dict[str, Any]:
    run = case.run(Terminal(quiet=True, warnings=False))
    try:
        if not run.out.is_current(stages.clustering(run)):
            clustering.main(run)
        return quality.current(run)
    except (InputError, RunError, MemoryError) as error:
        return {"error": str(error) or "out of memory"}


def _case_run(run: Run, case: Case) -> Run:
    """In this process, so the listing of the spectra is shared."""
    found = case.run(run.terminal)
    found.memo = run.memo
    return found


def _is_done(run: Run) -> bool:
    try:
        return run.out.is_current(stages.quality(run))
    except InputError:
        return False


def compute(run: Run) -> None:
    """DRAC_COMPARISON_RUN. Each case keeps its own records, so finished work is not done again."""
    cases, stage = plan(run), _stage(run)
    if not any(key.startswith("MASK_") for key in swept(run.config)):
        Dataset(run).mask.any()
    shared = {case.reduced: case for case in cases if case.reduced}
    runs = {folder: _case_run(run, case) for folder, case in shared.items()}
    waiting = [shared[folder] for folder, one in runs.items() if not one.reduced.is_current(stages.reduction(one))]
    with run.terminal.progress("Reducing") as progress:
        for done, (first, error) in enumerate(
            zip(waiting, run_tasks(run, _reduce_case, waiting, len(waiting)), strict=True), 1
        ):
            for case in cases:
                case.error = case.error or (error if case.reduced == first.reduced else "")
            progress(done / len(waiting))

    results = {case.folder: {"error": case.error} for case in cases if case.error}
    results |= {case.folder: _cluster_case(case) for case in cases if not case.error and _is_done(_case_run(run, case))}
    todo = [case for case in cases if case.folder not in results]
    run.terminal.say(f"{len(cases)} cases, {len(todo)} to run; reductions computed: {len(waiting)}.")
    with run.terminal.progress("Clustering") as progress:
        for done, (case, result) in enumerate(
            zip(todo, run_tasks(run, _cluster_case, todo, len(todo)), strict=True), 1
        ):
            results[case.folder] = result
            progress(done / len(todo))

    lines = [
        {"values": case.values, "folder": case.folder.name, **_figures(run, results[case.folder])} for case in cases
    ]
    failures = [
        f"{case.title} failed: {line['error']}" for case, line in zip(cases, lines, strict=True) if line["error"]
    ]
    if len(failures) == len(cases):
        raise InputError(f"every case failed. {failures[0]}")
    names = [
        name
        for name in lines[0]["figures"]
        if name in INDICES or any(line["figures"][name] is not None for line in lines)
    ]
    with run.out.publish(stage) as out:
        write_json(out.path(paths.COMPARISON_RESULTS), lines)
        out.path(paths.COMPARISON_TABLE).write_text(
            _table_text(swept(run.config), cases, lines, names), encoding="utf-8"
        )
    rows = ([*map(str, line["values"].values()), *(line["figures"][name] for name in names)] for line in lines)
    run.terminal.table([*swept(run.config), *names], rows)
    for failure in failures:
        run.terminal.warn(failure)
    run.terminal.say(f"Wrote {paths.COMPARISON_TABLE}; each case's outputs are in {paths.COMPARISON_CASES}/.")


def _figures(run: Run, result: dict[str, Any]) -> dict[str, Any]:
    figures = {name: result.get("indices", {}).get(name) for name in run.config.settings.QUALITY_METHODS}
    figures["clusters"] = result.get("n_clusters")
    figures["stability"] = (result.get("stability") or {}).get("mean")
    figures["ami"] = (result.get("known_labels") or {}).get("ami")
    return {"figures": figures, "error": result.get("error", "")}


def _table_text(grid: dict[str, list[Any]], cases: list[Case], lines: list[dict[str, Any]], names: list[str]) -> str:
    """Numbers that numpy.loadtxt reads. A value that is no number stands as its place in the list, from 0."""
    numeric = {key: all(isinstance(value, int | float) for value in values) for key, values in grid.items()}
    text = ["# " + " ".join([*grid, *names])]
    for case, line in zip(cases, lines, strict=True):
        numbers = [value if numeric[key] else grid[key].index(value) for key, value in case.values.items()]
        numbers += [np.nan if line["figures"][name] is None else line["figures"][name] for name in names]
        comment = " ".join(f"{case.title} {line['error'] and 'FAILED: '}{line['error']}".split())
        text.append(" ".join(f"{number:.10g}" for number in numbers) + f"  # {comment}")
    return "\n".join(text) + "\n"


def draw(run: Run) -> None:
    """DRAC_COMPARISON_PLOT."""
    from dracula.plotting.curves import sweep
    from dracula.plotting.style import save

    results = run.read(run.out, _stage(run), paths.COMPARISON_RESULTS)
    cases, lines, grid = plan(run), json.loads(results.read_text(encoding="utf-8")), swept(run.config)
    key = varies_cluster_count(run.config) or max(grid, key=lambda name: len(grid[name]))
    kinds = {
        name: (INDICES[name].title, INDICES[name].higher_is_better) for name in run.config.settings.QUALITY_METHODS
    }
    if any(line["figures"]["stability"] is not None for line in lines) or not kinds:
        kinds["stability"] = ("Mean stability", True)
    panels: dict[str, Any] = {title: (higher, {}) for title, higher in kinds.values()}
    families: dict[str, list[Case]] = {}
    for case, line in zip(cases, lines, strict=True):
        others = ", ".join(f"{name}={value}" for name, value in case.values.items() if name != key)
        families.setdefault(others, []).extend([] if line["error"] else [case])
        for name, (title, _) in kinds.items():
            panels[title][1].setdefault(others, []).append((case.values[key], line["figures"][name]))
    failed = sum(bool(line["error"]) for line in lines)
    figures = {"quality": sweep(key, grid[key], panels, f"Failed and not drawn: {failed}." if failed else "")}
    for number, (others, family) in enumerate(families.items() if varies_cluster_count(run.config) else (), 1):
        if family:
            family = sorted(family, key=lambda case: int(case.values[key]))[:_MOST_LEVELS]
            figures[f"hierarchy_{number}" if others else "hierarchy"] = _hierarchy(run, family, others)
    stage = Stage(
        "comparison_plot", "DRAC_COMPARISON_PLOT", run.config.picked("PLOT_QUA_EXT"), {"the results": results}
    )
    with run.out.publish(stage) as out:
        for name, figure in figures.items():
            save(figure, out.path(f"plots/{name}{run.config.settings.PLOT_QUA_EXT}"))
        run.terminal.say(f"Wrote {', '.join(out.names)}.")


def _hierarchy(run: Run, family: list[Case], title: str) -> Any:
    from dracula.plotting.hierarchy import splitting
    from dracula.plotting.style import by_label
    from dracula.steps.drawing import frame_for

    first = load_groups(Dataset(_case_run(run, family[0])))
    labelings = [first.labels, *(load_groups(Dataset(_case_run(run, case))).labels for case in family[1:])]
    if first.labels.max() > 0:
        labelings.insert(0, np.zeros_like(first.labels))
    if not first.data.has_spectra:
        return splitting(None, None, first.census.weights, labelings, [], title)
    drawn = first.spectra()
    return splitting(
        frame_for(first.data, drawn.flux.shape[1]),
        drawn.flux,
        drawn.weights,
        [one[drawn.picked] for one in labelings],
        by_label(first.table["label"][drawn.picked]),
        f"{title} {drawn.note}".strip(),
    )
