"""Whether clusters merely follow a confounder, such as age or the instrument."""

from collections.abc import Callable
from functools import cache

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping
from dracula.cluster.measurements import measured_for_clusters
from dracula.cluster.methods.base import NOISE
from dracula.core.arrays import Array, sample_rows
from dracula.data.batches import batch_effects
from dracula.data.rows import are_objects, numbers
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.base import NOISE_LEVEL, Confound, Preset

# Of a quantity's variance. Type Ia clusters of all ages take 0.44 to 0.8 of the phase's; at maximum, under 0.1.
_TOO_MUCH = 0.3
# Among fewer rows than this, chance alone can give that much, so more is asked.
_SMALL_SAMPLE = 60
_TOO_MUCH_OF_A_SMALL_SAMPLE = 0.5
_FEWEST_ROWS_PER_CLUSTER = 5
_PHASE = Confound("phase", "phase", "Objects change with age.", is_of_objects=True)


def share_of_quantity(labels: Array, values: Array) -> float:
    """The share of the variance in the ranks of `values` that the clusters explain, beyond chance."""
    from scipy.stats import rankdata

    kept = (labels != NOISE) & np.isfinite(values)
    clusters, compact, sizes = np.unique(labels[kept], return_inverse=True, return_counts=True)
    ranks = rankdata(values[kept])
    if len(clusters) < 2 or kept.sum() < _FEWEST_ROWS_PER_CLUSTER * len(clusters) or not ranks.var():
        return 0.0
    within = ((ranks - (np.bincount(compact, ranks) / sizes)[compact]) ** 2).sum() / (len(ranks) - len(clusters))
    return float(1 - within / ranks.var(ddof=1))


def _unknown_ages(rows: Table) -> str:
    fitting = "" if "phase_from" in rows.colnames else ", or set PREPROCESS_fit_redshift = True to have them fitted"
    return (
        "most phases are unknown, so nothing shows whether these clusters merely follow age, as supernovae's usually "
        f"do. Give phases in the catalogue{fitting}."
    )


def _advice(confound: Confound, labels: Array, values: Array, most: float) -> str:
    """A mask is advised only if it would leave out some rows, and the clusters of the rest would follow less."""
    low, high = confound.narrower or (float(f"{one:.3g}") for one in np.nanpercentile(values, [25, 75]))
    inside = (values >= low) & (values <= (np.inf if high is None else high))
    mask = f'{{"{confound.column}": ({low:g}, {high})}}'
    if inside.sum() == np.isfinite(values).sum():
        return f"They already lie within {mask}; narrow that further, or compare them at equal {confound.title}."
    if not confound.is_of_objects and share_of_quantity(labels[inside], values[inside]) > most:
        return f"A mask would not mend that: they follow it within {mask} too. Compare them at equal {confound.title}."
    return f"Try {mask} in MASK_WHERE."


def confound_warnings(
    grouping: Grouping, preset: Preset | None, spectra: Callable[[], SpectrumSet | None]
) -> list[str]:
    """A sentence for each confounder that the clusters follow more closely than anything measured on the `spectra`."""
    picked = grouping.census.unweighted_rows()
    n_independent = len(picked)
    if n_independent < _SMALL_SAMPLE:  # A few objects can still show it, through their many epochs.
        picked = grouping.census.counted
    picked = picked[sample_rows(len(picked), 50_000)]
    rows, labels = grouping.sample.member_rows[picked], grouping.labels[picked]
    warnings = ["every row is noise; loosen the method's density settings."] if grouping.labels.max() < 0 else []
    is_unmasked = grouping.sample.mask.all() and not are_objects(grouping.sample.rows)

    @cache
    def share_of_measurements() -> float:
        known = spectra()
        measured = {} if known is None else measured_for_clusters(known, grouping.sample.members[picked])
        return max((share_of_quantity(labels, one.value) for one in measured.values()), default=0.0)

    for confound in preset.confounds if preset else (_PHASE, NOISE_LEVEL):
        n_known = np.isfinite(values := numbers(rows, confound.column)).sum()
        if preset and confound.is_of_objects and 2 * n_known < len(rows) and is_unmasked:
            warnings.append(_unknown_ages(rows))
        most = _TOO_MUCH if min(n_known, n_independent) >= _SMALL_SAMPLE else _TOO_MUCH_OF_A_SMALL_SAMPLE
        share = share_of_quantity(labels, values)
        # Bright galaxies are old ones, so clusters that follow D4000 follow S/N too, but less closely.
        if share > most and (confound.is_of_objects or share > share_of_measurements()):
            warnings.append(
                f"the clusters {'mostly' if share > 0.5 else 'partly'} follow {confound.title} ({share:.0%} of its "
                f"variance). {confound.cause} {_advice(confound, labels, values, most)}"
            )
    for cluster, words in batch_effects(rows, grouping.census.objects[picked], labels).items():
        warnings.append(
            f"cluster {cluster} may follow how it was observed: {words}. Check the calibration, or mask that out."
        )
    return warnings
