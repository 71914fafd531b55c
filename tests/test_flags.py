"""Each flag has a case that trips it and one that does not. The cases are made up, so no fit's last digits matter."""

from dataclasses import replace

import numpy as np
import pytest
from support import typical_spectrum

import dracula
from dracula.cluster.grouping import Grouping, Sample
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import table_of, with_ids
from dracula.embed.base import FitOptions
from dracula.embed.pca import PcaModel
from dracula.embed.reduction import Reduction
from dracula.identify.answers import decide
from dracula.identify.grid import GRID
from dracula.identify.model import shipped
from dracula.identify.posterior import Posterior
from dracula.predict.ensemble import Ensemble
from dracula.prepare.layout import Layout
from dracula.prepare.observed import on_grid
from dracula.search import placing
from dracula.search.placing import Placement
from dracula.search.verdicts import Outliers


def typed(chances, *, shifts=(40.0, 40.0), redshift=np.nan, snr=60, bins=slice(None)):
    """The answer where two networks give these probabilities of types, each at its own shift."""
    typer = shipped()
    mass, centres = (
        np.full((2, len(GRID.positions), len(typer.types)), 1e-12, np.float32),
        np.tile(GRID.stride * GRID.positions, (2, 1)) * 1.0,
    )
    for network, shift in enumerate(shifts):
        centres[network, position := round(shift / GRID.stride) - GRID.positions[0]] = shift
        for name, chance in chances.items():
            mass[network, position, typer.types.index(name)] = chance * (0.6, 0.4)[network]
    ages = np.ones((1, centres.size, len(typer.groups)))
    posterior = Posterior(
        GRID,
        mass.reshape(1, centres.size, -1),
        centres.reshape(1, -1),
        np.ones((1, centres.size)),
        0 * ages,
        0.2 * ages,
    )
    flux = np.full((1, 1000), np.nan)
    flux[0, bins] = on_grid(typical_spectrum("Ia-normal", 0.05, snr=snr), GRID.edges)[bins]
    columns = decide(typer, posterior, flux, KnownRedshifts.of_meta([{"redshift": redshift}])).columns
    return {name: values[0] for name, values in columns.items()}


IA = {"Ia-normal": 1}


@pytest.mark.parametrize(
    ("flag", "trips", "passes"),
    [
        ("too noisy", {"chances": IA, "snr": 0.7}, {"chances": IA, "snr": 4}),
        ("too short", {"chances": IA, "bins": slice(300, 590)}, {"chances": IA, "bins": slice(300, 610)}),
        ("unlike anything known", {"chances": {"II": 0.7, "unknown": 0.3}}, {"chances": {"II": 0.8, "unknown": 0.2}}),
        ("may be no supernova", {"chances": {"II": 0.95, "galaxy": 0.05}}, {"chances": {"II": 0.98, "galaxy": 0.02}}),
        ("unsure of the group", {"chances": {"II": 0.4, "Ic": 0.3, "IIn": 0.3}}, {"chances": {"II": 0.6, "Ic": 0.4}}),
        ("contradicts the given redshift", {"chances": IA, "redshift": 0.0651}, {"chances": IA, "redshift": 0.0521}),
        ("the given redshift is over 1", {"chances": IA, "redshift": 1.2}, {"chances": IA, "redshift": 0.0521}),
    ],
)
def test_the_typers_flags(flag, trips, passes):
    assert (typed(**trips)["flag"], typed(**passes)["flag"]) == (flag, "")


def test_between_two_peaks_the_redshift_is_the_higher_and_its_error_covers_both():
    two, merged = typed(IA, shifts=(36.0, 48.0)), typed(IA, shifts=(40.0, 41.0))
    assert two["redshift"] == pytest.approx(GRID.redshift_of(36), abs=4e-4)
    assert two["redshift_error"] > 0.5 * (GRID.redshift_of(48) - GRID.redshift_of(36))
    assert merged["redshift"] == pytest.approx(GRID.redshift_of(40.4), abs=1e-4)


@pytest.fixture(scope="module")
def grouping():
    """Feature 1 is the phase, but from 200 on, where phases are mixed. The mask is ±3 days, at feature 2 near 0."""
    rng = np.random.default_rng(0)
    phases = np.r_[np.linspace(-15, 60, 600), rng.uniform(-15, 90, 100), np.zeros(30)]
    features = np.c_[
        np.r_[phases[:600], rng.uniform(200, 210, 100), np.zeros(30)], np.r_[np.zeros(700), np.full(30, 50)]
    ]
    features += rng.normal(0, 0.05, features.shape)
    rows, mask = with_ids(table_of({"phase": phases}), 730), (np.abs(phases) <= 3) & (np.arange(730) < 600)
    return Grouping.of_fit(
        Sample(rows, features, mask, np.zeros(730, bool), phases=(-3, 3)),
        CLUSTERERS["KMeans"](n_init=1),
        FitOptions(),
        None,
    )


@pytest.mark.parametrize(
    ("flag", "change"),
    [
        ("", {}),
        ("", {"phase": np.nan, "score": 97.9}),
        ("covers too little of the range", {"is_short": True}),
        ("unlike the training spectra", {"score": 98.1}),
        ("unlike the masked rows", {"features": (0, 50)}),
        ("unlike the spectra of its phase", {"features": (30, 0)}),
        ("phase outside the mask", {"phase": 3.5}),
        ("estimated phase outside the mask", {"phase": np.nan, "features": (12, 0)}),
        ("too uncertain a phase for the mask", {"phase": np.nan, "features": (205, 0)}),
    ],
)
def test_the_flags_of_new_spectra(grouping, flag, change):
    case = {"phase": 0.0, "features": (0, 0), "score": 50, "is_short": False} | change
    measured = {"features": case["features"], "score": case["score"], "coverage": 0.5 if case["is_short"] else 1.0}
    measured = {
        name: np.array([value]) for name, value in (dict.fromkeys(Outliers.__dataclass_fields__, 0) | measured).items()
    }
    reduction = Reduction(PcaModel(np.zeros(2), np.eye(2), np.ones(2)), Layout(2), uses_errors=False)
    new = Placement(table_of({"phase": [case["phase"]]}), table_of({}), measured)
    placed = placing.applied_table(reduction, grouping, new, slice(None))
    assert placed["flag"][0] == flag and placed["cluster"].mask[0] == bool(flag)


def test_a_partial_spectrum_gets_no_cluster_that_its_missing_range_could_change():
    """Two groups differ in a blue line alone, so only rows that lack the blue lose their cluster."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 100)
    depths = np.repeat([0.2, 0.5], 60) + rng.normal(0, 0.02, 120)
    rows = 1 - depths[:, None] * np.exp(-0.5 * ((x - 0.05) / 0.02) ** 2) + rng.normal(0, 0.01, (120, 100))
    spectra = dracula.SpectrumSet.from_arrays(rows, errors=np.full(rows.shape, 0.01))
    settings = {"reducer_settings": {"n_components": 1}, "clusterer_settings": {"n_clusters": 2}}
    model = dracula.Model.fit(spectra, "empca", "KMeans", **settings)
    flags = {}
    for name, kept in (("no blue", x > 0.15), ("no red", x < 0.85)):
        cut = dracula.SpectrumSet.from_arrays(np.where(kept, rows, np.nan), errors=spectra.errors)
        flags[name] = list(model.apply(cut)["flag"])
    assert flags["no blue"].count("the missing range could change its cluster") > 110
    assert flags["no red"].count("") > 110


def test_a_regressors_errors_and_flags_follow_its_doubts(monkeypatch):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 100)
    depths = rng.uniform(0.1, 0.6, 80)
    rows = 1 - depths[:, None] * np.exp(-0.5 * ((x - 0.3) / 0.03) ** 2) + rng.normal(0, 0.01, (80, 100))
    spectra = dracula.SpectrumSet.from_arrays(rows, rows={"depth": depths})
    model, predict = dracula.train_classifier(spectra, target="depth", steps=100).model, Ensemble.predict

    def answer(limits=(-9.0, 9.0), **doubts):
        def doubting(ensemble, matrix):
            outputs, doubt = predict(ensemble, matrix)
            return outputs, doubt._replace(**{name: np.full(1, doubts.get(name, 0.0)) for name in doubt._fields})

        monkeypatch.setattr(Ensemble, "predict", doubting)
        head = replace(model.classifier.head, limits=np.array(limits)[:, None])
        return replace(model, classifier=replace(model.classifier, head=head)).classify(rows[:1])[0]

    usual, elsewhere = answer(), answer(elsewhere=1.0)
    assert elsewhere["predicted_depth_error"] == pytest.approx(2 * usual["predicted_depth_error"], rel=0.1)
    assert [answer(novelty=score)["flag"] for score in (1.4, 1.6)] == ["", "unlike the training spectra"]
    assert answer(limits=(usual["predicted_depth"], 9.0))["flag"] == "at or beyond the end of the training range: depth"
