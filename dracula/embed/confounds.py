"""Whether features merely say where a spectrum's data lie, or repeat one column."""

import numpy as np

from dracula.core.arrays import Array, median_of_known, sample_rows, take
from dracula.data.rows import are_objects, numbers
from dracula.embed.embedding import Embedding

_MOST_VALUES = 3_000_000
_FEWEST_ROWS = 40
_ROWS_PER_BIN = 20
_MOST_BINS = 12
_TOO_MUCH = 0.4
"""Of the features' variance."""
_MOST_FOR_ONE_COLUMN = 0.8
"""Of the matrix's variance."""
_ADVICE = "Narrow PREPROCESS_range to what most spectra cover, or the redshifts with MASK_WHERE."


def share_explained(features: Array, quantity: Array) -> float:
    """The share of the features' variance that their means in bins of a quantity account for, beyond chance."""
    known = np.isfinite(quantity)
    if known.sum() < _FEWEST_ROWS:
        return 0.0
    # A few extreme rows must not be all of the variance.
    features = features[known].clip(*np.quantile(features[known], [0.02, 0.98], axis=0))
    edges = np.quantile(quantity[known], np.linspace(0, 1, min(known.sum() // _ROWS_PER_BIN, _MOST_BINS) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, quantity[known]), return_inverse=True)[1]
    means = np.transpose([np.bincount(bins, column) for column in features.T]) / np.bincount(bins)[:, None]
    within = ((features - means[bins]) ** 2).sum() / (len(bins) - len(means))
    return float(1 - within / total) if (total := features.var(axis=0, ddof=1).sum()) else 0.0


def shares_of_confounds(embedding: Embedding) -> dict[str, float]:
    """`share_explained` by the redshift, and by the first and the last column that a row covers."""
    spectra = embedding.observed
    chosen = sample_rows(len(spectra), max(_MOST_VALUES // spectra.layout.n_columns, 500))
    features, known = embedding.features[chosen].astype(float), np.isfinite(take(spectra.matrix, chosen))
    of_ends = (share_explained(features, one.argmax(axis=1).astype(float)) for one in (known, known[:, ::-1]))
    return {"redshift": share_explained(features, numbers(spectra.rows, "redshift")[chosen]), "coverage": max(of_ends)}


def confound_warnings_of_features(embedding: Embedding) -> list[str]:
    """Sentences that go on from the reducer's name, if the features mostly follow redshift, coverage or one column."""
    shares = {} if are_objects(embedding.rows) else shares_of_confounds(embedding)
    followed = [f"{name} ({share:.0%} of their variance)" for name, share in shares.items() if share > _TOO_MUCH]
    warnings = [f"gives features that largely follow {' and '.join(followed)}. {_ADVICE}"] if followed else []
    return warnings + ([] if are_objects(embedding.rows) else _of_one_column(embedding))


def _of_one_column(embedding: Embedding) -> list[str]:
    """In a matrix that is not spectra, the columns may have any units."""
    spectra = embedding.observed
    if spectra.layout.wavelength is not None or embedding.fitted.standardisation is not None:
        return []
    chosen = sample_rows(len(spectra), max(_MOST_VALUES // spectra.layout.n_columns, 500))
    rows = take(spectra.matrix, chosen).clip(-1e100, 1e100)
    # Half the rows must show it, and not one corrupt value.
    variances = np.nan_to_num(median_of_known((rows - median_of_known(rows, axis=0)) ** 2, axis=0))
    column = int(variances.argmax())
    share = variances[column] / (variances.sum() + 1e-300)
    if len(variances) < 2 or share < _MOST_FOR_ONE_COLUMN:
        return []
    if share_explained(embedding.features[chosen].astype(float), rows[:, column]) < _TOO_MUCH:
        return []
    return [
        f"gives features that largely follow column {column + 1}, which has {share:.0%} of the matrix's variance. "
        "If the columns have different units, set REDUCTION_scale = True."
    ]
