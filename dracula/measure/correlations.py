"""What the features mean: how they go with each known quantity, over objects."""

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, sample_rows
from dracula.data.rows import from_records

_FEWEST_OBJECTS = 15  # A quantity that fewer have is left out.
_MOST_OBJECTS = 20_000  # In a rank correlation.
_MOST_FITTED = 1000  # The support vector machine's time grows with their square.
_FOLDS = 10  # Of its cross-validation.
_FEWEST_VALUES = 3


def correlate(features: Array, quantities: dict[str, Array]) -> Table:
    """A line for each quantity that enough objects have. `features` and each quantity have a row for each object."""
    from scipy.stats import rankdata

    lines = []
    for name, values in quantities.items():
        known = np.flatnonzero(np.isfinite(values) & np.isfinite(features).all(axis=1))
        known = known[sample_rows(len(known), _MOST_OBJECTS)]
        if len(known) < _FEWEST_OBJECTS or len(np.unique(values[known])) < _FEWEST_VALUES:
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            ranks = np.corrcoef(rankdata(np.column_stack([values[known], features[known]]), axis=0).T)[0, 1:]
        fitted = known[sample_rows(len(known), _MOST_FITTED)]
        scatter, error = float(values[fitted].std()), held_out_error(features[fitted], values[fitted])
        line = {"quantity": name, "objects": len(known)}
        line |= {f"feature_{number}": round(rank, 3) for number, rank in enumerate(ranks.tolist(), 1)}
        line |= {"scatter": f"{scatter:.4g}", "held_out_rms": f"{error:.4g}"}
        lines.append(line | {"held_out_r2": round(1 - (error / (scatter or 1)) ** 2, 3)})
    table = from_records(lines, ("quantity", "objects"))
    return table[np.argsort(-table["held_out_r2"], kind="stable")] if lines else table


def held_out_error(features: Array, values: Array) -> float:
    """The rms by which a support vector machine misses the values of objects that it has not seen."""
    from sklearn.svm import SVR

    unit, folds = values.std() or 1, np.random.default_rng(0).permutation(len(values)) % _FOLDS
    inputs, misses = features / (features.std(axis=0) + 1e-300), np.empty(len(values))
    for held in folds == np.arange(_FOLDS)[:, None]:
        centre = values[~held].mean()
        fitted = SVR(C=2, epsilon=0.15, gamma=0.5 / features.shape[1]).fit(
            inputs[~held], (values[~held] - centre) / unit
        )
        misses[held] = centre + unit * fitted.predict(inputs[held]) - values[held]
    return float(np.sqrt((misses**2).mean()))
