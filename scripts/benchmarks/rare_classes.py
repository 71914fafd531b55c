"""Rare classes that are planted among real galaxies, and the vetting of the strangest rows."""

import warnings

import numpy as np
from astropy.table import Table

from benchmarks.harness import Bench, Results
from benchmarks.survey_samples import Survey
from dracula import Model, Spectrum, SpectrumSet
from dracula.data.rows import numbers, texts
from dracula.search import verdicts

SPLIT = "test"
N_GALAXIES = 430
# Each multiplies the flux by 1 + a Gaussian at rest: its centre and σ in Å, and its height.
FEATURES = ((4686, 20, 0.3), (4686, 20, 0.12), (5500, 50, -0.15), (6088, 3, 0.6))
OTHER_FEATURES = ((4200, 30, 0.2), (5700, 8, -0.3), (6400, 60, 0.12), (5200, 3, 0.6))
SKY_LINES = (5578.9, 6302.0, 7752.8, 7995.5, 8401.5)
"""In vacuum, in Å: two of oxygen and three of hydroxyl."""


def _listed(spectra: SpectrumSet) -> Table:
    """The list of outliers. The reducer changes no score, so the quickest is taken."""
    with warnings.catch_warnings(action="ignore"):
        model = Model.fit(spectra, "pca", clusterer_settings={"n_init": 1})
        return model.outliers(spectra)


def _bright_galaxies(survey: Survey, rng: np.random.Generator) -> np.ndarray:
    """N_GALAXIES in a random order. The test split has 372, so training galaxies come last to make up the number."""
    is_wanted = (survey.redshift < 0.2) & (numbers(survey.rows, "snr") > 12)
    own, others = (one.from_sdss("GALAXY") for one in (survey, Survey(survey.data, "train")))
    others = np.setdiff1d(others, own)
    return np.r_[rng.permutation(own[is_wanted[own]]), rng.permutation(others[is_wanted[others]])][:N_GALAXIES]


def _with_feature(survey: Survey, row: int, centre: float, width: float, height: float) -> Spectrum:
    at_rest = survey.wavelength / (1 + survey.redshift[row])
    return survey.spectrum(row, survey.flux[row] * (1 + height * np.exp(-0.5 * ((at_rest - centre) / width) ** 2)))


def _planted(survey: Survey, rows: np.ndarray, changed: list[Spectrum], preset: str = "galaxy") -> Table:
    """The list of outliers, where the first `rows` are `changed`. Its column `planted` tells which."""
    with warnings.catch_warnings(action="ignore"):
        spectra = SpectrumSet.read([*changed, *map(survey.spectrum, rows[len(changed) :])], preset=preset)
    listed = _listed(spectra)
    listed["planted"] = numbers(listed, "catalog_row") <= len(changed)
    return listed


def rare_classes(bench: Bench) -> Results:
    survey, rng = Survey(bench.data, SPLIT), np.random.default_rng(0)
    for title, features in (("The four features", FEATURES), ("Four others", OTHER_FEATURES)):
        for size, n_draws in ((2, 5), (10, 3), (25, 2)):
            found, by_score, gathered = [], [], []
            for feature in features * n_draws:
                rows = _bright_galaxies(survey, rng)
                listed = _planted(survey, rows, [_with_feature(survey, row, *feature) for row in rows[:size]])
                found.append(listed["planted"][: size + 15].sum())
                by_score.append(listed["planted"][np.argsort(-listed["outlier_score"])[: size + 15]].sum())
                groups = numbers(listed, "rare_group")[listed["planted"]]
                gathered.append(int(np.bincount(groups[np.isfinite(groups)].astype(int), minlength=1).max()))
            shares = f"{np.mean(by_score) / size:.0%}; {np.mean(found) / size:.0%}"
            yield f"{title}, classes of {size}: among the {size + 15} highest scores; first in the list", shares
            if size > 2:
                yield "In one rare group", f"{np.mean(gathered):.1f}: {gathered}"
    n_shuffled, n_real = 0, 0
    for _ in range(20):
        rows = _bright_galaxies(survey, rng)
        places = rng.permutation(np.linspace(4100, 6400, 10))
        changed = [_with_feature(survey, row, place, 20, 0.3) for row, place in zip(rows, places, strict=False)]
        listed = _planted(survey, rows, changed)
        groups = numbers(listed, "rare_group")
        n_shuffled += np.isfinite(groups[listed["planted"]]).sum() > 1
        n_real += np.isfinite(groups).any()
    yield "Ten galaxies with the feature at ten places: draws of 20 with a group of them", str(n_shuffled)
    yield "Draws with any group, even a real one", str(n_real)


def vetting(bench: Bench) -> Results:
    survey, rng = Survey(bench.data, SPLIT), np.random.default_rng(0)
    for label, preset in (("GALAXY", "galaxy"), ("QSO", "quasar")):
        own = survey.from_sdss(label)
        at_sky, moved = [], []
        for _ in range(5):
            rows = rng.permutation(own)
            rows = rows[np.argsort(numbers(survey.rows, "snr")[rows] < 5, kind="stable")]
            offset = 0.015 if preset == "galaxy" else 0.1
            changed = [
                *(_with_residual(survey, row, line, rng) for row, line in zip(rows, SKY_LINES, strict=False)),
                *(survey.spectrum(row, redshift=survey.redshift[row] + offset) for row in rows[5:9]),
            ]
            listed = _planted(survey, rows, changed, preset)
            kinds, number = texts(listed, "outlier_kind"), numbers(listed, "catalog_row")
            # A residual outside the preset's range is never seen.
            at_rest = np.array(SKY_LINES) / (1 + survey.redshift[rows[:5]])
            low, high = SpectrumSet.read(changed[:1], preset=preset).wavelength[[0, -1]]
            is_seen = np.isin(number, 1 + np.flatnonzero((at_rest > low) & (at_rest < high)))
            at_sky += (kinds[is_seen] == verdicts.SKY).tolist()
            moved += (kinds[(number > 5) & (number <= 9)] == verdicts.OTHER_REDSHIFT).tolist()
        yield (
            f"Planted among {len(own)} of the {preset} preset: sky residuals called so",
            f"{sum(at_sky)} of {len(at_sky)}",
        )
        yield f"Redshifts too high by {offset} called so", f"{sum(moved)} of {len(moved)}"


def _with_residual(survey: Survey, row: int, line: float, rng: np.random.Generator) -> Spectrum:
    """A simulated sky line of either sign that was not removed, 15 to 30 times the noise there.

    Its σ is 150 km/s, since one that fills a single pixel is masked as a spike.
    """
    shape = np.exp(-0.5 * ((survey.wavelength - line) / (line / 2000)) ** 2)
    noise = np.nanmedian(survey.error[row, np.abs(survey.wavelength - line) < 5])
    height = np.nan_to_num(noise) * rng.uniform(15, 30) * rng.choice([-1, 1])
    return survey.spectrum(row, survey.flux[row] + height * shape)
