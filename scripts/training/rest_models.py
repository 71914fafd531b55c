"""Learn a factor model of each category of object."""

from collections.abc import Sequence

import numpy as np

from dracula.core.arrays import Array
from dracula.data.kinds import KINDS, category_of, kind_of_type
from dracula.embed.factors.learning import TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood
from dracula.identify.evidence import RestModel, at_rest
from dracula.identify.line_spectra import EDGES, N_BINS, STEP, LineSpectra
from training.corpus import Corpus
from training.labelled_spectra import LabelledSpectrum

_MODELLED_SPECTRA = 6000
_MOST_OF_A_CATEGORY = 900
_N_FEATURES = 14
_BLUEST = {"galaxy": 1400, "quasar": 850, "star": 3000, "WD": 3000, "CV": 3000, "nova": 3000}
"""In Å at rest: where each category's model starts."""
_BLUEST_OF_TRANSIENTS = 2200


def _rest_model(category: str, spectra: Sequence[LabelledSpectrum], sky_variance: Array) -> RestModel:
    bins = round(np.log(_BLUEST.get(category, _BLUEST_OF_TRANSIENTS) / EDGES[0]) / STEP), N_BINS
    shifts = np.log1p([one.redshift for one in spectra]) / STEP
    pixels = at_rest(LineSpectra.of([one.spectrum for one in spectra], sky_variance), shifts, bins)
    size = int(np.clip(len({one.name for one in spectra}) // 3, 6, _N_FEATURES))
    model = learn(TrainingRows(pixels, np.zeros(bins[1] - bins[0]), 1.0), size, most_iterations=8).likelihood
    small = Likelihood(
        model.mean.astype(np.float16),
        model.basis.astype(np.float16),
        model.scatter.astype(np.float32),
        np.zeros(1),
        1.0,
    )
    return RestModel(small, bins[0], np.zeros(1))


def fit_rest_models(corpus: Corpus, sky_variance: Array) -> dict[str, RestModel]:
    """A rare category has its own spectra drawn, since the corpus would hold too few."""
    drawn = corpus.draw(_MODELLED_SPECTRA)
    found: dict[str, list[LabelledSpectrum]] = {}
    for one in (*drawn, *corpus.draw_rare(_MOST_OF_A_CATEGORY // 5)):
        if np.isfinite(one.redshift) and kind_of_type(one.label) in KINDS[:4]:
            found.setdefault(category_of(one.label), []).append(one)
    return {name: _rest_model(name, own[:_MOST_OF_A_CATEGORY], sky_variance) for name, own in found.items()}
