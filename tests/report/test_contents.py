"""What the page holds, read without a browser; and the static plots."""

import base64
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project

import dracula
from dracula.plots.drawing import som
from dracula.report import explorer, packing


def page_of(project):
    """Its words, and its data."""
    html = (project / "report.html").read_text(encoding="utf-8")
    return html.partition("<script")[0], json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', html)[1])


def unpacked(layer):
    levels = np.frombuffer(base64.b64decode(layer["levels"]), "<u2").reshape(len(layer["low"]), -1)
    values = np.array(layer["low"])[:, None] + (levels - 1.0) * np.array(layer["step"])[:, None]
    return np.where(levels > 0, layer["scale"] * np.sinh(values), np.nan)


@given(st.integers(0, 1000))
def test_packing_keeps_gaps_and_a_huge_value_flattens_nothing(seed):
    rng = np.random.default_rng(seed)
    flux = rng.normal(1, 0.5, (3, 40))
    flux[0, 3], flux[1, rng.integers(40)], flux[2] = 10 ** rng.uniform(0, 20), np.nan, np.nan
    np.testing.assert_allclose(unpacked(packing.packed(flux)), flux, rtol=1e-3, atol=1e-3)


@given(st.integers(0, 1000))
def test_a_sample_has_the_wanted_rows_and_whole_objects_within_its_room(seed):
    rng = np.random.default_rng(seed)
    objects = np.unique(rng.integers(4000, size=12_000), return_inverse=True)[1]
    wanted, cost = rng.integers(12_000, size=100), rng.integers(100, 3000)
    chosen = explorer.choose(objects, np.full(12_000, cost), wanted, rng.random(12_000) < 0.1)
    room = min(explorer.MOST_ROWS, explorer.MOST_FLUX_VALUES // cost)
    assert set(wanted) <= set(chosen) and len(chosen) == room
    partial = np.intersect1d(objects[chosen], np.delete(objects, chosen))
    assert len(np.setdiff1d(partial, objects[wanted])) <= 1


def test_a_sample_of_many_rows_is_stated_and_has_the_outliers(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(9000, 8))
    np.save(tmp_path / "matrix.npy", matrix)
    project = Project(tmp_path, ORG_DATA="matrix.npy", REDUCTION_METHOD="pca", pca_n_components=2, KMeans_n_init=1)
    project.run("REDUCTION CLUSTERING REPORT", QUALITY_METHODS=["vrc"])
    words, data = page_of(project)
    strangest = [row["row"] for row in project.table("red_data/outliers_pca.csv") if float(row["outlier_score"]) > 98]
    assert "A sample of 5,000 of the 9,000 spectra" in words and len(strangest) > 150
    assert [data["id"][one["row"]] for one in data["outliers"]] == [f"row {row}" for row in strangest]
    rows = [int(one.removeprefix("row ")) - 1 for one in data["id"]]
    np.testing.assert_allclose(unpacked(data["curves"]["layers"]["flux"]), matrix[rows], atol=1e-3)


@pytest.mark.parametrize("transform", ["continuum_asinh", "minmax"])
def test_a_reconstruction_gets_back_what_the_transform_took(supernovae, transform):
    supernovae.run("PREPROCESS REDUCTION CLUSTERING REPORT", PREPROCESS_transform=transform, pca_n_components=60)
    layers = page_of(supernovae)[1]["curves"]["layers"]
    np.testing.assert_allclose(unpacked(layers["model"]), supernovae.matrix("prep_data/flux.dat"), atol=0.03)


def test_every_result_has_its_section_until_it_is_out_of_date(supernovae):
    keys = {"SOM_nx": 2, "SOM_ny": 2, "SOM_Niter": 200, "RECONSTRUCTION_n_components": [1, 2]}
    supernovae.configure(**keys, VAR_PAR="KMeans_n_clusters", VAR_VALS=[2], CLASSIFY_preset="paper", CLASSIFY_steps=10)
    supernovae.run("PREPROCESS REDUCTION CLUSTERING SOM_RUN RECONSTRUCTION TRAIN COMPARISON_RUN")
    supernovae.run("APPLY TYPE", "spectra", "--plots", 0)
    supernovae.run("CLASSIFY", "spectra")
    supernovae.run("REPORT")
    optional = {"Predictions", "New spectra", "Typing", "Self-organising map", "Reconstruction", "Comparison"}
    assert optional | {"Classifier"} < set(re.findall(r"<h2[^>]*>(.*?)<", page_of(supernovae)[0]))
    supernovae.run("CLUSTERING REPORT", KMeans_n_clusters=2)
    words = page_of(supernovae)[0]
    assert optional - set(re.findall(r"<h2[^>]*>(.*?)<", words)) == {"New spectra", "Comparison"}
    assert "applied/applied.csv was edited, or made from other" in words and str(supernovae.folder) not in words


def test_an_edited_table_does_not_put_its_numbers_beside_other_rows(supernovae):
    supernovae.run("PREPROCESS REDUCTION CLUSTERING REPORT")
    header, *lines = (supernovae / "tables/spectra.csv").read_text().splitlines()
    assert "si_velocity" in [column["name"] for column in page_of(supernovae)[1]["columns"]]
    (supernovae / "tables/spectra.csv").write_text("\n".join([header, *lines[::-1]]))
    supernovae.run("REPORT")
    assert "si_velocity" not in [column["name"] for column in page_of(supernovae)[1]["columns"]]


def test_mean_spectra_are_offset_and_an_extreme_object_flattens_none():
    rng, x = np.random.default_rng(0), np.linspace(4000, 7000, 200)
    groups = np.repeat([0, 1, 2], 12)
    flux = 1 + 0.3 * np.sin(x / (100 + 30 * groups[:, None])) + rng.normal(0, 0.01, (36, 200))
    flux[0, 100] = 1e4
    spectra = dracula.SpectrumSet.from_arrays(flux, x, rows={"label": np.array(list("abc"))[groups]})
    features = 10 * np.eye(3)[groups] + rng.normal(0, 0.1, (36, 3))
    model = dracula.Model.from_features(features, spectra, clusterer_settings={"n_clusters": 3})
    figure = dracula.plots.mean_spectra(model, spectra)
    assert len(figure.axes) == 5
    for axes in figure.axes:
        curves = np.array([line.get_ydata() for line in axes.lines])
        assert np.ptp(np.percentile(curves[0], [5, 95])) > 0.1 * np.ptp(axes.get_ylim())
    stacked = np.array([line.get_ydata() for line in figure.axes[0].lines])
    assert (stacked[:-1].min(axis=1) > stacked[1:].max(axis=1)).all()


@pytest.mark.parametrize("mapped", ["prep_data/flux.dat", "red_data/reduced_data_pca.dat"])
def test_a_map_of_a_matrix_of_spectra_or_of_their_features_shows_spectra(supernovae, monkeypatch, mapped):
    supernovae.run("PREPROCESS REDUCTION")
    (supernovae / "config_som.py").write_text(f"ORG_DATA = {mapped!r}\nnx = 2\nny = 2\nNiter = 200\n")
    drawn, draw = [], som.cell_grid
    monkeypatch.setattr(som, "cell_grid", lambda *given, **named: drawn.append(given[3]) or draw(*given, **named))
    supernovae.run("SOM")
    np.testing.assert_allclose(drawn[0][1].flux, supernovae.matrix("prep_data/flux.dat"), atol=1e-4)
