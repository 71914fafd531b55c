"""The training rows, the strangest first."""

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, row_slices, take_with_errors
from dracula.data.rows import with_columns, without_ids
from dracula.embed.outlier_scale import Outliers, OutlierScale, place_columns
from dracula.embed.reduction import Reduction
from dracula.prepare.spectrum_set import SpectrumSet

RANKED_ROWS = 10_000


def score_outliers(
    reduction: Reduction, spectra: SpectrumSet, features: Array, extreme: Array
) -> tuple[OutlierScale, Outliers]:
    """The scale that the rows set, but for the `extreme` ones (True), and the verdict on each row."""
    spectra = reduction.subjects(spectra, features)
    return OutlierScale.fit(reduction.reducer, *reduction.input_of(spectra), features, spectra.objects, extreme)


def verdict_on(
    reduction: Reduction, subjects: SpectrumSet, features: Array, scale: OutlierScale, places: Array
) -> Outliers:
    """On some of the training rows. `subjects` has a row for each row of `features`."""
    matrix, errors = reduction.input_of(subjects[places])
    parts = [
        vars(scale.judge(reduction.reducer, *take_with_errors(matrix, errors, rows), features[places[rows]]))
        for rows in row_slices(*matrix.shape)
    ]
    return Outliers(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def ranked(
    reduction: Reduction,
    spectra: SpectrumSet,
    features: Array,
    extreme: Array,
    scale: OutlierScale,
    scores: Array,
    verdict: Outliers | None = None,
) -> Table:
    """The content of outliers_R.csv: the extreme rows and the RANKED_ROWS strangest, with how and where each is.

    Without the `verdict` on every row, that on these is worked out again.
    """
    spectra = reduction.subjects(spectra, features)
    places = np.sort(np.lexsort((-scores, ~extreme))[: RANKED_ROWS + np.count_nonzero(extreme)])
    if verdict is None:
        found = vars(verdict_on(reduction, spectra, features, scale, places))
    else:
        found = {name: values[places] for name, values in vars(verdict).items()}
    table = with_columns(
        without_ids(spectra.rows[places]),
        outlier_score=scores[places],
        outlier_kind=found["kind"],
        **place_columns(spectra.layout.column_wavelengths, found["column"]),
        set_aside=extreme[places].astype(int),
    )
    return table[np.lexsort((-found["strangeness"], ~extreme[places], -scores[places]))]
