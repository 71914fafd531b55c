"""A class that a few objects share, and the vetting of the list of outliers."""

import numpy as np
import pytest
import real_spectra
from hypothesis import given
from hypothesis import strategies as st
from simulated_survey import galaxy, profile
from support import Project, save_spectrum, write_csv

import dracula
from dracula import Model, Spectrum, SpectrumSet
from dracula.data.batches import batch_effects
from dracula.data.rows import numbers, table_of, texts
from dracula.search import verdicts
from dracula.search.windows import WindowMisses, windows_of

N_ORDINARY = 190
N_RARE = 10


def with_bump(seed, centre=4687, **meta):
    return galaxy(seed, extra=lambda rest: 16 * profile(rest, centre, 1300), **meta)


def fit(spectra):
    return Model.fit(spectra, "pca", n_components=3, clusterer_settings={"n_init": 1})


def read(spectra):
    return SpectrumSet.read(spectra, preset="galaxy", step=6)


@pytest.fixture(scope="module")
def ordinary():
    return [galaxy(seed, plate=seed % 20) for seed in range(N_ORDINARY)]


@pytest.fixture(scope="module")
def spectra(ordinary):
    return read([*ordinary, *(with_bump(500 + seed, plate=99) for seed in range(N_RARE))])


@pytest.fixture(scope="module")
def model(spectra):
    return fit(spectra)


def test_a_twentieth_of_the_sample_can_share_a_feature_and_stand_out(model, spectra):
    assert set(np.argsort(model.outlier_scores)[-N_RARE - 3 :]) > set(range(N_ORDINARY, len(spectra)))
    listed = model.outliers(spectra)
    is_planted = listed["catalog_row"] > N_ORDINARY
    assert np.nan_to_num(numbers(listed, "rare_group")).tolist() == is_planted.tolist()
    assert numbers(listed, "outlier_wavelength")[is_planted] == pytest.approx(4687, abs=30)


def test_a_group_is_described_and_its_plate_is_named(model, spectra):
    tables = dracula.make_tables(model, spectra)
    (group,) = tables.rare_groups
    assert set(group["members"].split("; ")) == {f"G{500 + seed}" for seed in range(N_RARE)}
    assert group["differs_from"] < 4687 < group["differs_to"] and group["differs_by"] > 0
    assert group["rare_group_chance"] < 1e-4
    assert "10 of its 10 objects are from one plate, 99" in group["observed_together"]
    excess = np.array(tables.composites["rare_group_1"] - tables.composites["rare_group_1_ordinary"])
    offsets = np.abs(tables.composites["wavelength"] - 4687)
    height = 16 * profile(4687, 4687, 1300)
    assert excess[offsets < 6].mean() - excess[(offsets > 80) & (offsets < 150)].mean() == pytest.approx(
        height, rel=0.15
    )
    assert texts(tables.spectra, "outlier_kind")[N_ORDINARY:].all()
    assert numbers(tables.spectra, "rare_group")[N_ORDINARY:].tolist() == [1] * N_RARE


def test_outliers_that_differ_from_each_other_are_no_group(ordinary):
    odd = [with_bump(500 + seed, centre) for seed, centre in enumerate(np.linspace(4100, 6200, N_RARE))]
    listed = fit(spectra := read([*ordinary, *odd])).outliers(spectra)
    assert (numbers(listed, "catalog_row")[:N_RARE] > N_ORDINARY).sum() >= 9
    assert np.isnan(numbers(listed, "rare_group")).all()


def test_the_end_of_a_sequence_is_no_group():
    widths = 4 * np.random.default_rng(0).pareto(1.2, 200).clip(max=60)
    spectra = read([galaxy(seed, h_alpha=width, is_active=True) for seed, width in enumerate(widths)])
    assert np.isnan(numbers(fit(spectra).outliers(spectra), "rare_group")).all()


def test_many_spectra_of_one_object_are_no_group(ordinary):
    spectra = read([*ordinary[:80], *(with_bump(500 + seed, name="one") for seed in range(N_RARE))])
    assert np.isnan(numbers(fit(spectra).outliers(spectra), "rare_group")).all()


def test_an_ordinary_row_gets_no_reason(model, spectra):
    listed = model.outliers(spectra)
    usual = listed[(listed["outlier_score"] <= 90) & np.isnan(numbers(listed, "artefact_score"))]
    assert len(usual) > 160 and not texts(usual, "outlier_kind").any()
    assert np.isnan(numbers(usual, "outlier_wavelength")).all()


def test_a_star_and_a_wrong_redshift_rank_after_the_real_outliers(real_data):
    usual = [real_spectra.galaxy(seed, 0.05 + seed / 1000) for seed in range(1, 80)]
    redshifts = [0.03001, 0.1201, *(0.05001 + seed / 1000 for seed in range(1, 80))]
    given = [real_spectra.star(), real_spectra.galaxy(0, 0.1), *usual]
    spectra = SpectrumSet.read(given, redshift=redshifts, preset="galaxy", step=6)
    listed = fit(spectra).outliers(spectra)
    star, moved = (int(np.flatnonzero(listed["catalog_row"] == row)[0]) for row in (1, 2))
    assert texts(listed, "outlier_kind")[[star, moved]].tolist() == [verdicts.OTHER_KIND, verdicts.OTHER_REDSHIFT]
    assert numbers(listed, "better_redshift")[[star, moved]] == pytest.approx([np.nan, 0.1], abs=5e-4, nan_ok=True)
    is_real = (texts(listed, "outlier_kind") != "") & np.isnan(numbers(listed, "artefact_score"))
    assert is_real.any() and np.flatnonzero(is_real).max() < min(star, moved)


def test_a_residual_of_hydroxyl_or_at_an_edge_is_called_so(model):
    at_sky = galaxy(901, redshift=0.22, extra=lambda rest: 15 * profile(rest, 7995.5 / 1.22, 80))
    whole = galaxy(902, redshift=0.1)
    is_kept = whole.wavelength > 4600
    flux = whole.flux * (1 + 0.8 * (whole.wavelength < 4630))
    at_edge = Spectrum(whole.wavelength[is_kept], flux[is_kept], whole.error[is_kept], whole.meta)
    placed = model.apply([at_sky, at_edge])
    assert placed["outlier_kind"].tolist() == [verdicts.SKY, verdicts.EDGE]
    assert (placed["artefact_score"] > 90).all() and (placed["outlier_score"] < placed["artefact_score"]).all()


@pytest.mark.usefixtures("legible_figures")
def test_too_few_objects_for_a_group_is_said_and_the_sheet_is_drawn(tmp_path, ordinary):
    project = Project(tmp_path, CATALOG="catalog.csv", PREPROCESS_preset="galaxy", PREPROCESS_step=6)
    for one in ordinary[:20]:
        save_spectrum(project / f"{one.meta['name']}.dat", Spectrum(one.wavelength, one.flux))
    lines = [{"file": f"{one.meta['name']}.dat", "redshift": one.meta["redshift"]} for one in ordinary[:20]]
    write_csv(project / "catalog.csv", lines)
    printed = project.run("PREPROCESS REDUCTION CLUSTERING TABLES", KMeans_n_init=1)
    assert "Rare groups were not looked for: that takes 30 objects, and there are 20" in printed
    assert list((project / "plots").glob("outliers*"))


@given(st.integers(0, 2**31), st.integers(8, 70))
def test_a_windows_miss_is_its_weighted_mean_less_that_of_its_flanks(seed, n_columns):
    rng = np.random.default_rng(seed)
    residuals, weights = rng.normal(size=(1, n_columns)), rng.uniform(0.5, 2, (1, n_columns))
    found = WindowMisses.of(residuals, weights, 0 * weights)
    for window, (start, width) in enumerate(zip(*windows_of(n_columns), strict=True)):
        offsets = (np.arange(n_columns) - start) / width
        inside = (offsets >= 0) & (offsets < 1)
        flanks = ((offsets >= -2.5) & (offsets < -0.5)) | ((offsets >= 1.5) & (offsets < 3.5))
        parts = [inside, flanks] if flanks.any() else [inside]
        means = [np.average(residuals[0, part], weights=weights[0, part]) for part in parts]
        assert found.values[0, window] == pytest.approx(means[0] - sum(means[1:]), abs=1e-5)
        assert found.variances[0, window] == pytest.approx(sum(1 / weights[0, part].sum() for part in parts), rel=1e-5)


@pytest.mark.parametrize(
    ("column", "own", "words"),
    [("plate", 7, "plate, 7"), ("Instrument", "FAST", "instrument, FAST"), ("mjd", 55001.3, "night, MJD 55001")],
)
def test_a_group_from_one_batch_is_named(column, own, words):
    others = np.array([f"other {row % 9}" for row in range(94)]) if isinstance(own, str) else 100 + np.arange(94) % 9
    rows, groups = table_of({column: np.r_[[own] * 6, others]}), (np.arange(100) >= 7).astype(int)
    assert batch_effects(rows, np.arange(100), groups) == {
        0: f"6 of its 7 objects are from one {words}, which has 0% of the others"
    }
    assert not batch_effects(rows, np.r_[[0] * 6, 6:100], groups)


def test_random_groups_are_seldom_blamed_on_a_batch():
    rng = np.random.default_rng(0)
    rows = table_of({"plate": rng.integers(12, size=80), "survey": rng.choice(["a", "b"], 80)})
    groups = np.repeat(np.arange(4), [55, 14, 6, 5])
    assert sum(bool(batch_effects(rows, np.arange(80), rng.permutation(groups))) for _ in range(200)) <= 8
