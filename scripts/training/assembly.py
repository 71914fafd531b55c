"""Train all that stands beside the typer. Each part learns from what earlier ones say of unseen objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dracula.core.arrays import Array, concatenated
from dracula.core.workers import Workers, one_thread
from dracula.data.kinds import KINDS, category_of, kind_of_type
from dracula.data.redshifts import KnownRedshifts
from dracula.identify.answers import ROWS_AT_ONCE
from dracula.identify.candidates import IS_FREE, SCANNED_KINDS, find_candidates
from dracula.identify.evidence import FactorModels
from dracula.identify.identifier import Identifier
from dracula.identify.line_spectra import LineSpectra
from dracula.identify.refining import RedshiftTemplate
from dracula.identify.scan import FactorMixture
from dracula.nn.layers import Layers
from dracula.nn.network import Architecture
from dracula.nn.training import train_network
from dracula.prepare.observed import on_grid
from training import families
from training.labelled_spectra import LabelledSpectrum
from training.material import Material
from training.ranker import fit_ranker, rightness
from training.rest_models import fit_rest_models
from training.sharp_models import sharp_models, with_true_errors
from training.simulated_surveys import SimulatedSurvey

_RANKED_SPECTRA = 36_000
_JUDGED_SPECTRA = 30_000
"""How many teach the networks that rank redshifts, and those that weigh the kinds."""
_COPIES = 3
"""Of each of those networks."""
_ARBITER = Architecture((64, 48), 3e-3, weight_decay=0.3, steps=4000, noise=0.03, batch_size=128)
_CALIBRATING = 1200
"""Real spectra of each kind that set the errors of redshifts."""


def _in_blocks(spectra: Sequence[LabelledSpectrum]) -> list[Sequence[LabelledSpectrum]]:
    return [spectra[start : start + ROWS_AT_ONCE] for start in range(0, len(spectra), ROWS_AT_ONCE)]


def _families_of(survey: SimulatedSurvey) -> list[FactorMixture]:
    return [families.galaxy_families(survey.galaxies, survey.templates), families.quasar_families(survey.quasars)]


def _models_of(material: Material, folds: Sequence[int]) -> FactorModels:
    """With no rankers yet."""
    with one_thread():
        corpus = material.of_folds(folds, seed=0)
        return FactorModels(
            material.sky_variance, _families_of(corpus.survey), [], fit_rest_models(corpus, material.sky_variance)
        )


def _ranking_examples(material: Material, task: tuple[Sequence[int], FactorModels]) -> tuple[Array, Array]:
    """The candidates of some folds' galaxies and quasars, by other folds' models: their features, and rightness."""
    (folds, models), parts = task, []
    corpus = material.of_folds(folds, seed=1)
    for block in _in_blocks(corpus.draw(_RANKED_SPECTRA // 2, SCANNED_KINDS)):
        nothing = np.full(len(block), np.nan)
        with one_thread():
            lines = LineSpectra.of([one.spectrum for one in block], models.sky_variance)
            found = find_candidates(models.mixtures, lines, models.sky_variance, (nothing, nothing))
        parts.append((found.features[:, IS_FREE], rightness(found, block)))
    features, right = map(np.concatenate, zip(*parts, strict=True))
    return features, right


@dataclass
class Judged:
    """Some spectra of the corpus, as models that had not seen their objects fit them. Each has a line for each."""

    features: Array
    labels: Array
    misfits: Array
    """By the model of its true category, at the redshift that was found; NaN if another was fitted."""


def _judged(material: Material, task: tuple[int, FactorModels]) -> Judged:
    (fold, models), parts = task, []
    typer = replace(material.typer, networks=[material.typer.networks[fold]])
    for block in _in_blocks(material.of_folds([fold], seed=2).draw(_JUDGED_SPECTRA // len(material.typer.networks))):
        spectra, labels = [one.spectrum for one in block], np.array([one.label for one in block])
        with one_thread():
            posterior = typer.read(np.array([on_grid(one, typer.grid.edges) for one in spectra]))
            found = models.evidence(spectra, typer, posterior, KnownRedshifts.nothing(len(block)))
        is_right = found.categories == np.array([[category_of(label)] for label in labels])
        misfits = np.where(is_right.any(axis=1), (found.misfits * is_right).sum(axis=1), np.nan)
        parts.append(Judged(found.features, labels, misfits))
    return concatenated(parts)


def fit_kind_classifiers(judged: Judged) -> list[Layers]:
    targets = (np.array([[kind_of_type(label)] for label in judged.labels]) == KINDS).astype(np.float32)
    rows = np.arange(len(targets))
    return [
        train_network(judged.features, targets, rows, _ARBITER, steps=_ARBITER.steps, seed=[copy])[0].layers
        for copy in range(_COPIES)
    ]


def fit_identifier(material: Material, workers: Workers, say: Callable[[str], None]) -> Identifier:
    """All but its model of stars."""
    folds = list(range(len(material.typer.networks)))
    halves = folds[0::2], folds[1::2]
    say("Learning the factor models.")
    *of_halves, models = workers.map(partial(_models_of, material), [*halves, folds], 3)
    say("Learning to rank redshifts.")
    parts = workers.map(partial(_ranking_examples, material), list(zip(halves, of_halves[::-1], strict=True)), 2)
    features, right = map(np.concatenate, zip(*parts, strict=True))
    for one in (*of_halves, models):
        one.rankers = of_halves[0].rankers or [fit_ranker(features, right, seed) for seed in range(_COPIES)]
    say("Learning to weigh the kinds.")
    judged = concatenated(
        list(workers.map(partial(_judged, material), [(fold, of_halves[1 - fold % 2]) for fold in folds], len(folds)))
    )
    categories = np.array([category_of(label) for label in judged.labels])
    for name, model in models.at_rest.items():
        own = judged.misfits[(categories == name) & np.isfinite(judged.misfits)]
        # A rare category's own misfits are too few to show their tail.
        of_all = np.nanquantile(judged.misfits, np.linspace(0, 1, 200)) - np.nanmedian(judged.misfits)
        own = np.r_[own, of_all + np.median(own)]
        model.usual_misfits = np.quantile(own, np.linspace(0, 1, 401)).astype(np.float32)
    return Identifier(models, _calibrated_sharp_models(material), fit_kind_classifiers(judged))


def _calibrated_sharp_models(material: Material) -> dict[str, RedshiftTemplate]:
    models = sharp_models(material.galaxies, material.galaxy_templates, material.quasars, material.star_templates)
    survey, found = material.of_folds(range(len(material.typer.networks)), seed=3).survey, {}
    simulations: dict[str, Callable[[], LabelledSpectrum]] = {
        "galaxy": survey.galaxy,
        "quasar": survey.quasar,
        "star": partial(survey.star, material.star_templates),
    }
    for name, model in models.items():
        # A survey's own redshift shares the spectrum's noise. Simulated noise shows what that does.
        real = [one for one in material.real if one.label == name and np.isfinite(one.redshift)][-_CALIBRATING:]
        simulated = [simulations[name]() for _ in range(_CALIBRATING // 2)]
        found[name] = with_true_errors(model, [*real, *simulated], material.sky_variance)
    return found
