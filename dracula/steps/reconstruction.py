"""DRAC_RECONSTRUCTION: residual variance of held-out spectra against the number of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.core.arrays import Array, chunks, sample_rows, take, take_with_errors
from dracula.core.errors import InputError, located
from dracula.core.table import Table
from dracula.plotting.curves import residual_curves
from dracula.plotting.spectra import reconstructions
from dracula.plotting.style import save
from dracula.reduction.base import Reducer, check_rows, usable
from dracula.reduction.extremes import screen
from dracula.reduction.pca import PcaModel
from dracula.reduction.registry import REDUCERS
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.drawing import frame_for
from dracula.steps.reduction import fit_reducer
from dracula.steps.run import Run
from dracula.workspace import paths
from dracula.workspace.tables import write_table

_MOST_VALUES = 30_000_000
_EXAMPLES = 6
_COLUMNS = {
    "residual": "all test rows",
    "masked_with_transfer": "trained on all rows",
    "masked_without_transfer": "trained on the masked rows",
}


@dataclass
class _Rows:
    values: Array
    errors: Array | None

    @classmethod
    def of(cls, data: Dataset, method: str, rows: Array) -> "_Rows":
        errors = data.errors(method)
        return cls(*take_with_errors(data.matrix, errors, rows))

    def rebuilt(self, model: Reducer) -> Array:
        return model.inverse_transform(model.transform(self.values, self.errors))

    def residual_variance(self, model: Reducer, mean: Array) -> float:
        """Σ(x − x̂)² / Σ(x − mean)² over the usable pixels, with x̂ decoded from the features alone."""
        left = total = 0.0
        for values, errors in chunks(self.values, self.errors):
            good = usable(values, errors) & np.isfinite(mean)
            left += ((values - _Rows(values, errors).rebuilt(model))[good] ** 2).sum()
            total += ((values - mean)[good] ** 2).sum()
        return round(float(left / total), 5)


def _split(run: Run, data: Dataset) -> tuple[Array, Array, str]:
    """The training rows, the test rows, and a sentence on how they were chosen."""
    table, objects = data.rows, data.objects
    sides = np.strings.lower(table["split"])
    if (sides == "test").any() and (sides == "train").any():
        train, test, how = sides == "train", sides == "test", "The split is the rows' own 'split' column."
        if len(both := np.flatnonzero(test & np.isin(objects, objects[train]))):
            raise InputError(
                f"{table['name'][both[0]]} is in both train and test; keep each name on one side, or drop 'split'"
            )
    else:
        count = objects.max() + 1
        held = max(round(count * run.config.group("RECONSTRUCTION").test_fraction), 1)
        test = np.isin(objects, sample_rows(count, held, run.config.seed()))
        train = ~test
        how = (
            "The split is by name."
            if table.has("name")
            else "There are no names, so the split is by row: near copies may leak."
        )
    if train.sum() < 2:
        raise InputError("too few objects are left to train on; lower RECONSTRUCTION_test_fraction")
    if run.config.settings.SET_ASIDE_EXTREMES and (extreme := _extreme(run, data)).any():
        # One corrupt test row would be all of the variance, and one training row all of the mean.
        train, test, how = train & ~extreme, test & ~extreme, f"{how} Set aside as extreme: {extreme.sum():,}."
        if not test.any():
            raise InputError("every test row is set aside as extreme; raise RECONSTRUCTION_test_fraction")
    limit = _MOST_VALUES // data.matrix.shape[1]
    if len(data) > limit:
        kept = np.isin(np.arange(len(data)), sample_rows(len(data), limit))
        train, test, how = train & kept, test & kept, f"{how} A sample of {limit:,} rows is used."
    return np.flatnonzero(train), np.flatnonzero(test), how


def _extreme(run: Run, data: Dataset) -> Array:
    """The residual is not weighted, so neither is this."""
    return screen(PcaModel, data.matrix, None, _usual_size(run)).extreme


def main(run: Run) -> None:
    """Fit each reducer at each size, with and without transfer learning."""
    stage, data, methods = stages.reconstruction(run), Dataset(run), stages.reconstruction_methods(run)
    for method in methods:
        with located(stages.matrix_file(run)):
            check_rows(REDUCERS[method], method, data.matrix, data.errors(method))
    train, test, how = _split(run, data)
    run.terminal.say(f"Training on {len(train):,} rows and testing on {len(test):,}. {how}")
    masked = [rows[data.mask[rows]] for rows in (train, test)]
    transfer = not data.mask.all() and len(masked[0]) > 1 and len(masked[1]) > 0
    if not transfer:
        run.terminal.say("Transfer learning is not measured: it needs a mask with rows on both sides of the split.")
    examples = _examples(data, test)
    lines: list[dict[str, Any]] = []
    rebuilt: dict[str, Array] = {}
    for method in methods:
        sizes = _sizes(run, method, min(len(train), data.matrix.shape[1]))
        shown = min(sizes, key=lambda size: abs(size - _usual_size(run)))
        parts = [_Rows.of(data, method, rows) for rows in (train, test, *(masked if transfer else ()))]
        for size in sizes:
            line, model = _measure(run, method, size, parts)
            lines.append(line)
            if size == shown:
                rebuilt[f"{method}, {size} features"] = _Rows.of(data, method, examples).rebuilt(model)

    flux, *models = data.with_models(take(data.matrix, examples), *rebuilt.values())
    figures = {
        "reconstruction": residual_curves("Held-out spectra", _curves(lines, {"residual": ""}), how),
        "reconstruction_examples": reconstructions(
            frame_for(data, flux.shape[1]), _titles(data, examples), flux, dict(zip(rebuilt, models, strict=True))
        ),
    }
    if transfer:
        curves = _curves(lines, {key: title for key, title in _COLUMNS.items() if key != "residual"})
        figures["reconstruction_transfer"] = residual_curves("Held-out spectra in the mask", curves, how)
    headings = ["method", "n_components", *(_COLUMNS if transfer else ["residual"])]
    run.terminal.table(headings, ([line.get(key) for key in headings] for line in lines))
    with run.out.publish(stage) as out:
        write_table(out.path(paths.RECONSTRUCTION_TABLE), Table.from_rows(lines, headings))
        for name, figure in figures.items():
            save(figure, out.path(f"plots/{name}{run.config.settings.PLOT_EXT}"))
        out.details.update(split=how, train_rows=len(train), test_rows=len(test))
        run.terminal.say(f"Wrote {', '.join(out.names)}.")


def _usual_size(run: Run) -> int:
    """The examples compare like with like: every method at the main reducer's number of features."""
    return int(run.config.group(run.config.settings.REDUCTION_METHOD).n_features)


def _sizes(run: Run, method: str, limit: int) -> list[int]:
    given = run.config.group("RECONSTRUCTION").n_components
    if given and max(given) > limit:
        raise InputError(
            f"RECONSTRUCTION_n_components reaches {max(given)}, but the training rows have room for {limit}"
        )
    usual = range(1, 16) if issubclass(REDUCERS[method], PcaModel) else (2, 3, 4, 6, 8)
    return sorted(set(given or (min(size, limit) for size in usual)))


def _measure(run: Run, method: str, size: int, parts: list[_Rows]) -> tuple[dict[str, Any], Reducer]:
    """`parts` are the training and test rows, then the masked ones among each."""
    settings = run.config.group(method).with_features(size)

    def fitted(rows: _Rows) -> Reducer:
        return fit_reducer(run, method, settings, rows.values, rows.errors, f"{method} with {size} features").model

    def mean(rows: _Rows) -> Array:
        return np.asarray(np.ma.masked_invalid(rows.values).mean(axis=0).filled(np.nan))

    model = fitted(parts[0])
    line = {
        "method": method,
        "n_components": size,
        "residual": parts[1].residual_variance(model, mean(parts[0])),
    }
    if len(parts) > 2:
        line["masked_with_transfer"] = parts[3].residual_variance(model, mean(parts[2]))
        if size < len(parts[2].values):
            line["masked_without_transfer"] = parts[3].residual_variance(fitted(parts[2]), mean(parts[2]))
    return line, model


def _curves(lines: list[dict[str, Any]], columns: dict[str, str]) -> dict[tuple[str, str], Any]:
    curves: dict[tuple[str, str], Any] = {}
    for line in lines:
        for key in filter(line.__contains__, columns):
            curves.setdefault((line["method"], columns[key]), []).append((line["n_components"], line[key]))
    return curves


def _examples(data: Dataset, test: Array) -> Array:
    """Test rows spread evenly over phase, or over the rows; none is picked for how well it fits."""
    ordered = test[np.argsort(data.rows.numbers("phase")[test], kind="stable")]
    dated = np.isfinite(data.rows.numbers("phase")[ordered]).sum()
    places = (np.arange(_EXAMPLES) + 0.3) / _EXAMPLES * (dated if dated >= _EXAMPLES else len(ordered))
    return np.asarray(ordered[np.unique(places.astype(int))])


def _titles(data: Dataset, rows: Array) -> list[str]:
    phases = data.rows.numbers("phase")[rows]
    return [
        title + (f", {phase:+.1f} d" if np.isfinite(phase) else "")
        for title, phase in zip(data.titles(rows), phases, strict=True)
    ]
