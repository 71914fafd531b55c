"""The list of a sample's outliers: how and where each is strange, and which are strange together."""

from collections import Counter

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.rows import numbers, object_numbers, texts, with_columns, without_ids
from dracula.embed.embedding import Embedding
from dracula.search.outlier_model import OutlierModel, Scale
from dracula.search.rare_groups import FEWEST_OBJECTS, Searched, rare_groups, rows_to_search
from dracula.search.verdicts import FLAG_PERCENTILE, NO_OVERLAP, OTHER_KIND, OTHER_REDSHIFT, Outliers

RANKED_ROWS = 10_000
FEATURES_ROW = "features_row"


def ranked_outliers(embedding: Embedding, extreme: Array, scale: Scale, scores: Array) -> Table:
    """The content of outliers_R.csv: the extreme rows and the RANKED_ROWS strangest.

    First come the objects that are strange, then the artefacts, and then the ordinary rows.
    """
    places = np.sort(np.lexsort((-scores, ~extreme))[: RANKED_ROWS + np.count_nonzero(extreme)])
    found = scale.verdict(embedding, places)
    groups, chances = np.zeros(len(places), int), np.full(len(places), np.nan)
    if isinstance(scale, OutlierModel) and not too_few_for_groups(embedding.rows):
        for number, (members, chance) in enumerate(_groups(embedding, scale, scores, places, found), 1):
            groups[members], chances[members] = number, float(f"{chance:.1e}")
            _share_reason(found, members)
    columns = found.columns() | {"outlier_score": scores[places], "set_aside": extreme[places].astype(int)}
    columns |= {"rare_group": np.ma.masked_equal(groups, 0), "rare_group_chance": chances, FEATURES_ROW: places + 1}
    table = with_columns(without_ids(embedding.subjects.rows[places]), **columns)
    is_artefact = np.isfinite(found.artefact_score)
    parts = np.select([is_artefact, (found.kind == "") & ~extreme[places]], [1, 2], 0)
    ranked_by = np.where(is_artefact, found.artefact_score, scores[places])
    return table[np.lexsort((-found.strangeness, ~extreme[places], -ranked_by, parts))]


def too_few_for_groups(rows: Table) -> str:
    """A sentence if there are, or ''."""
    if (count := object_numbers(rows).max() + 1) >= FEWEST_OBJECTS:
        return ""
    return f"Rare groups were not looked for: that takes {FEWEST_OBJECTS} objects, and there are {count}."


def _groups(
    embedding: Embedding, model: OutlierModel, scores: Array, places: Array, found: Outliers
) -> list[tuple[Array, float]]:
    """Each group's members among the `places`, which are those of what was `found`; and its chance."""
    is_artefact, is_mistaken = np.zeros((2, len(scores)), bool)
    is_artefact[places] = np.isfinite(found.artefact_score)
    is_mistaken[places] = np.isin(found.kind, np.array([OTHER_KIND, OTHER_REDSHIFT, NO_OVERLAP], found.kind.dtype))
    spectra = embedding.compared()
    searched, stands_for = rows_to_search(scores, ~is_mistaken, spectra.layout.n_columns)
    if not len(searched):
        return []
    objects = object_numbers(embedding.rows)[searched]
    rows = Searched(model.fitted(spectra, searched), objects, scores[searched], is_artefact[searched], stands_for)
    return [(places.searchsorted(searched[group.members]), group.chance) for group in rare_groups(rows)]


def _share_reason(found: Outliers, members: Array) -> None:
    """A member that was too faint for a reason, or whose feature was put down to the sky, gets the group's."""
    has_own = (found.kind[members] != "") & np.isnan(found.artefact_score[members])
    if has_own.any():
        typical = members[has_own][np.argsort(found.column[members[has_own]])[has_own.sum() // 2]]
        for values in (found.kind, found.column, found.wavelength, found.artefact_score):
            values[members[~has_own]] = values[typical]


def feature_rows(outliers: Table) -> Array:
    """The places of some lines of the list among the rows of features."""
    return np.asarray(numbers(outliers, FEATURES_ROW).astype(int) - 1)


def members_of_groups(outliers: Table) -> dict[int, Array]:
    """By each rare group's number, its lines in the list."""
    groups = numbers(outliers, "rare_group")
    return {int(number): np.flatnonzero(groups == number) for number in np.unique(groups[np.isfinite(groups)])}


def in_words(outliers: Table) -> list[str]:
    """A sentence for each rare group, and for each kind of artefact."""
    kinds = Counter(texts(outliers, "outlier_kind")[numbers(outliers, "artefact_score") > FLAG_PERCENTILE].tolist())
    groups = members_of_groups(outliers)
    return [
        *(f"{len(lines):,} outliers are strange in the same way: rare_group {one}" for one, lines in groups.items()),
        *(f"{count:,} with an artefact_score over {FLAG_PERCENTILE:g}: {kind}" for kind, count in kinds.items()),
    ]
