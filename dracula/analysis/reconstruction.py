"""Residual variance of held-out spectra against the number of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.cluster.arguments import sample_where
from dracula.core.arrays import Array, chunks, sample_rows, take, usable
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback, ProgressOnly
from dracula.core.parameters import checked, spelling_of
from dracula.core.summary import Grid, Summary
from dracula.data.rows import from_records, has, numbers, texts
from dracula.data.selection import Where
from dracula.data.splits import hold_out
from dracula.embed.base import FitOptions, ReducerParameters
from dracula.embed.embedding import Embedding
from dracula.embed.extremes import screen
from dracula.embed.pca import PcaModel
from dracula.embed.reduction import Reduction
from dracula.embed.registry import REBUILDING, REDUCERS, check_input, fit_reduction
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_VALUES = 30_000_000
_EXAMPLES = 6


@dataclass(repr=False)
class Reconstruction(Summary):
    """What `measure_reconstruction` found.

    Attributes:
        table: The content of residuals.csv: each `method` and `n_components`, and the `residual` variance as a
            share of the whole. With a mask, also that of the masked test spectra, with and without transfer learning.
        split: How the spectra were split, in words.
        n_train: The number of training spectra.
        n_test: The number of test spectra.
        examples: A few test spectra, spread over phase. None is picked for how well it fits.
        rebuilt: What each method makes of those, by its name and number of features.
    """

    table: Table
    split: str
    n_train: int
    n_test: int
    examples: SpectrumSet
    rebuilt: dict[str, Array]

    def tables(self) -> list[Grid]:
        rows = zip(*(self.table[name].tolist() for name in self.table.colnames), strict=True)
        return [(self.table.colnames, [[None if cell != cell else cell for cell in row] for row in rows])]

    def findings(self) -> list[str]:
        lines = [f"Trained on {self.n_train:,} rows and tested on {self.n_test:,}. {self.split}"]
        if "masked_with_transfer" not in self.table.colnames:
            lines.append("Transfer learning is not measured: it needs a mask with rows on both sides of the split.")
        return lines


def measure_reconstruction(
    spectra: SpectrumSet,
    reducers: Sequence[str] | Mapping[str, Mapping[str, Any]] = ("pca", "Autoencoder"),
    n_components: Sequence[int] | None = None,
    *,
    where: Where | Array | None = None,
    test_fraction: float = 0.2,
    example_features: int = 4,
    errors: Mapping[str, Array | None] | None = None,
    feedback: Feedback = QUIET,
    **options: Any,
) -> Reconstruction:
    """Fit each reducer at each size, and measure it on objects that it has not seen, as DRAC_RECONSTRUCTION does.

    Args:
        spectra: If their rows have a `split` column of train and test, it is followed.
        reducers: Names of reducers that can reconstruct; or, for each name, its settings.
        n_components: The numbers of features. Unset: 1 to 15 for pca and empca; 2, 3, 4, 6 and 8 for a network.
        where: Spectra, as in `Model.fit`, on which to compare training on all with training on these alone.
        test_fraction: The share of the objects held out.
        example_features: The number of features with which the examples are rebuilt.
        errors: For some of the reducers, the σ to use in place of the set's.
        feedback: Where progress is shown. By default, nowhere.
        **options: As in `Model.fit`.
    """
    shared = checked(FitOptions, options)
    given = reducers if isinstance(reducers, Mapping) else {name: {} for name in reducers}
    methods = {spelling_of(name, REDUCERS): settings for name, settings in given.items()}
    sets = {name: replace(spectra, errors=(errors or {}).get(name, spectra.errors), flux=None) for name in methods}
    for name, one in sets.items():
        require_reconstruction(name)
        check_input(one, checked(REDUCERS[name].parameters, methods[name]))
    mask = sample_where(spectra.rows, ReducerParameters(), where, False, shared).mask
    train, test, how = _split(spectra, test_fraction, example_features, shared)
    splits = [train, test]
    if not mask.all() and mask[train].sum() > 1 and mask[test].any():
        splits += [train[mask[train]], test[mask[test]]]
    examples, lines, rebuilt = _examples(spectra, test), [], {}
    for name, one in sets.items():
        sizes = _sizes(name, n_components, min(len(train), spectra.matrix.shape[1]))
        settings, parts = checked(REDUCERS[name].parameters, methods[name]), [one[rows] for rows in splits]
        for size in sizes:
            line, reduction = _measure(settings.with_features(size), parts, shared, feedback)
            lines.append({"method": name, "n_components": size} | line)
            if size == min(sizes, key=lambda size: abs(size - example_features)):
                features = Embedding.of(reduction, one[examples]).features
                rebuilt[f"{name}, {size} features"] = reduction.rebuilt(features, take(one.matrix, examples))
    columns = ["method", "n_components", "residual", "masked_with_transfer", "masked_without_transfer"]
    table = from_records(lines, columns if len(splits) > 2 else ())
    return Reconstruction(table, how, len(train), len(test), spectra[examples], rebuilt)


def require_reconstruction(method: str) -> None:
    """Refuse a reducer that cannot rebuild its rows."""
    if method not in REBUILDING:
        raise InputError(f"{method} cannot reconstruct; these can: {', '.join(REBUILDING)}")


def _split(spectra: SpectrumSet, fraction: float, n_features: int, options: FitOptions) -> tuple[Array, Array, str]:
    """The training rows, the test rows, and a sentence on how they were chosen."""
    objects, sides = spectra.objects, np.strings.lower(texts(spectra.rows, "split"))
    if (sides == "test").any() and (sides == "train").any():
        train, test, how = sides == "train", sides == "test", "The split is the rows' own 'split' column."
        if len(both := np.flatnonzero(test & np.isin(objects, objects[train]))):
            name = spectra.rows["name"][both[0]]
            raise InputError(f"{name} is in both train and test; keep each name on one side, or drop 'split'")
    else:
        test = hold_out(None, objects, fraction, options.seed_or(0))
        train, how = ~test, "The split is by name."
        if not has(spectra.rows, "name"):
            how = "There are no names, so the split is by row: near copies may leak."
    if train.sum() < 2:
        raise InputError("too few objects are left to train on; lower RECONSTRUCTION_test_fraction")
    # One corrupt test row would be all of the variance. The residual is not weighted, so neither is this.
    if options.set_aside_extremes and (extreme := screen(PcaModel, spectra.matrix, None, n_features).extreme).any():
        train, test, how = train & ~extreme, test & ~extreme, f"{how} Set aside as extreme: {extreme.sum():,}."
        if not test.any():
            raise InputError("every test row is set aside as extreme; raise RECONSTRUCTION_test_fraction")
    if len(spectra) > (limit := _MOST_VALUES // spectra.matrix.shape[1]):
        kept = np.isin(np.arange(len(spectra)), sample_rows(len(spectra), limit))
        train, test, how = train & kept, test & kept, f"{how} A sample of {limit:,} rows is used."
    return np.flatnonzero(train), np.flatnonzero(test), how


def _sizes(method: str, given: Sequence[int] | None, limit: int) -> list[int]:
    if given and max(given) > limit:
        raise InputError(
            f"RECONSTRUCTION_n_components reaches {max(given)}, but the training rows have room for {limit}"
        )
    usual = range(1, 16) if issubclass(REDUCERS[method], PcaModel) else (2, 3, 4, 6, 8)
    return sorted(set(given or (min(size, limit) for size in usual)))


def _measure(
    settings: ReducerParameters, parts: list[SpectrumSet], options: FitOptions, feedback: Feedback
) -> tuple[dict[str, float], Reduction]:
    """`parts` are the training and test spectra, then the masked ones among each."""
    feedback = ProgressOnly(feedback)
    reduction = fit_reduction(parts[0], settings, options, feedback)[0]
    line = {"residual": residual_variance(reduction, *parts[:2])}
    if len(parts) > 2:
        line["masked_with_transfer"] = residual_variance(reduction, *parts[2:])
        if settings.n_features < len(parts[2]):
            alone = fit_reduction(parts[2], settings, options, feedback)[0]
            line["masked_without_transfer"] = residual_variance(alone, *parts[2:])
    return line, reduction


def residual_variance(reduction: Reduction, train: SpectrumSet, test: SpectrumSet) -> float:
    """Σ(x − x̂)² / Σ(x − training mean)² over the test spectra's usable pixels, with x̂ from the features alone."""
    unfilled = replace(reduction, gap_filler=None)
    mean = np.ma.masked_invalid(take(unfilled.input_of(train)[0], slice(None))).mean(axis=0).filled(np.nan)
    reducer, left, total = reduction.reducer, 0.0, 0.0
    for values, errors in chunks(*unfilled.input_of(test)):
        good = usable(values, errors) & np.isfinite(mean)
        decoded = reducer.inverse_transform(reducer.transform(reduction.filled(values), errors))
        left += ((values - reducer.scaled_to(decoded, values, errors))[good] ** 2).sum()
        total += ((values - mean)[good] ** 2).sum()
    return round(float(left / total), 5)


def _examples(spectra: SpectrumSet, test: Array) -> Array:
    phases = numbers(spectra.rows, "phase")[test]
    ordered, n_dated = test[np.argsort(phases, kind="stable")], np.isfinite(phases).sum()
    places = (np.arange(_EXAMPLES) + 0.3) / _EXAMPLES * (n_dated if n_dated >= _EXAMPLES else len(ordered))
    return np.asarray(ordered[np.unique(places.astype(int))])
