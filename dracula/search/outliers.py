"""The training rows, the strangest first."""

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.rows import with_columns, without_ids
from dracula.embed.embedding import Embedding
from dracula.search.earlier_scale import OutlierScale
from dracula.search.outlier_model import OutlierModel

Scale = OutlierModel | OutlierScale
"""What scores a model's rows."""
RANKED_ROWS = 10_000


def ranked_outliers(embedding: Embedding, extreme: Array, scale: Scale, scores: Array) -> Table:
    """The content of outliers_R.csv: the extreme rows and the RANKED_ROWS strangest, with how and where each is."""
    places = np.sort(np.lexsort((-scores, ~extreme))[: RANKED_ROWS + np.count_nonzero(extreme)])
    found = scale.verdict(embedding, places)
    columns = found.columns() | {"outlier_score": scores[places], "set_aside": extreme[places].astype(int)}
    table = with_columns(without_ids(embedding.subjects.rows[places]), **columns)
    return table[np.lexsort((-found.strangeness, ~extreme[places], -scores[places]))]
