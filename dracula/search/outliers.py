"""The training rows, the strangest first."""

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, concatenated, row_slices, take_with_errors
from dracula.data.rows import with_columns, without_ids
from dracula.embed.embedding import Embedding
from dracula.embed.outlier_scale import Outliers, OutlierScale, place_columns

RANKED_ROWS = 10_000


def score_outliers(embedding: Embedding, extreme: Array) -> tuple[OutlierScale, Outliers]:
    """The scale that the rows set, but for the `extreme` ones (True), and the verdict on each row."""
    reduction, spectra = embedding.fitted, embedding.compared()
    return OutlierScale.fit(
        reduction.reducer, *reduction.input_of(spectra), embedding.features, objects=spectra.objects, set_aside=extreme
    )


def verdict_on(embedding: Embedding, scale: OutlierScale, places: Array) -> Outliers:
    """How, where and how much the rows at some `places` are strange."""
    reduction, features = embedding.fitted, embedding.features[places]
    matrix, errors = reduction.input_of(embedding.compared()[places])
    parts = row_slices(*matrix.shape)
    return concatenated(
        [scale.judge(reduction.reducer, *take_with_errors(matrix, errors, rows), features[rows]) for rows in parts]
    )


def ranked_outliers(embedding: Embedding, extreme: Array, scale: OutlierScale, scores: Array) -> Table:
    """The content of outliers_R.csv: the extreme rows and the RANKED_ROWS strangest, with how and where each is."""
    places = np.sort(np.lexsort((-scores, ~extreme))[: RANKED_ROWS + np.count_nonzero(extreme)])
    found = verdict_on(embedding, scale, places)
    table = with_columns(
        without_ids(embedding.subjects.rows[places]),
        outlier_score=scores[places],
        outlier_kind=found.kind,
        **place_columns(embedding.observed.layout.column_wavelengths, found.column),
        set_aside=extreme[places].astype(int),
    )
    return table[np.lexsort((-found.strangeness, ~extreme[places], -scores[places]))]
