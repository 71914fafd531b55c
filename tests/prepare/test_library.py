"""Sets, models and plots with no config and no folder."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from figures import faults_of
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from support import blobs, cells

import dracula
from dracula import InputError, Model, Spectrum, SpectrumSet, plots
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.data.rows import from_records, numbers, stacked, texts
from dracula.data.simulate import simulate_stars, simulate_supernovae

RAW = list(simulate_supernovae(20))


@pytest.fixture(scope="module")
def spectra():
    return SpectrumSet.read(RAW)


@pytest.fixture(scope="module")
def model(spectra):
    return Model.fit(spectra, "PCA", clusterer_settings={"n_init": 5}, where={"phase": (-3, 3)})


def test_a_bad_spectrum_is_listed_and_the_rest_are_kept(tmp_path):
    (tmp_path / "empty.dat").touch()
    short = Spectrum(RAW[0].wavelength[:200], RAW[0].flux[:200], meta=RAW[0].meta)
    found = SpectrumSet.read([RAW[0], tmp_path / "empty.dat", short, RAW[1]])
    assert found.rows["phase"].tolist() == [RAW[0].meta["phase"], RAW[1].meta["phase"]] and found.preset == "supernova"
    assert [reason.partition(":")[0] for reason in found.rejected["reason"]] == ["unreadable", "range not covered"]
    with pytest.raises(InputError, match=r"(?s)2 of the 3 spectra.*empty.dat.*spectrum 2"):
        dracula.preprocess([RAW[0], tmp_path / "empty.dat", short])
    np.testing.assert_allclose(dracula.preprocess(RAW[:2])[0], found.matrix, rtol=1e-6)


def test_rows_keep_their_ids_through_selections_and_splits(spectra):
    near = spectra.select({"phase": (-3, 3)}, one_per_object=True)
    places = [spectra.rows["spectrum_id"].tolist().index(one) for one in near.rows["spectrum_id"]]
    assert len(near) == 20 and np.array_equal(near.matrix, spectra.matrix[places])
    train, test = spectra.split(0.25)
    assert (len(train), len(test)) == (60, 20) and not set(train.rows["object_id"]) & set(test.rows["object_id"])
    assert [(name, len(own)) for name, own in test.by_object()] == [
        (name, 4) for name in dict.fromkeys(test.rows["object_id"])
    ]


def test_columns_have_types_and_a_misspelt_one_is_an_error():
    columns = {"z": ["0.1", "N/A"], "id": ["007", "8"], "n": ["3", ""], "fibre": ["5.1", "5.10"], "dm15": ["1,5", "2"]}
    rows = SpectrumSet.from_arrays(np.eye(2), rows=columns).rows
    assert {name: rows[name].tolist() for name in ("id", "n", "fibre", "dm15")} == {
        "id": ["007", "8"],
        "n": [3, None],
        "fibre": ["5.1", "5.10"],
        "dm15": [1.5, 2.0],
    }
    np.testing.assert_array_equal(rows["redshift"], [0.1, np.nan])
    for read in (numbers, texts):
        with pytest.raises(InputError, match="no column 'dm16'"):
            read(rows, "dm16")


CELLS = st.one_of(
    st.integers(-(10**19), 10**19).map(str), st.floats(allow_nan=False).map(repr), st.text("0123.e-, x", max_size=5)
)


@given(st.lists(CELLS, min_size=1, max_size=5), st.integers(0, 5))
def test_typing_a_column_merges_no_two_values_and_changes_no_number(column, cut):
    parts = [from_records([{"any": cell} for cell in part]) for part in (column[:cut], column[cut:]) if part]
    for table in (from_records([{"any": cell} for cell in column]), stacked(parts)):
        for before, after in zip(column, texts(table, "any").tolist(), strict=True):
            if before != after and after:
                assert float(before.replace(",", ".")) == float(after) or float(before.replace(",", "")) == float(after)
            assert after or before.strip() in {"", "-", "--", "---", "..."}


def test_a_model_of_arrays_is_plain_pca_and_takes_arrays(spectra):
    ready = SpectrumSet.from_arrays(spectra.matrix, spectra.wavelength / 10 * u.nm)
    model = Model.fit(ready, "pca", clusterer_settings={"n_init": 1})
    theirs = PCA(6, svd_solver="full").fit_transform(spectra.matrix.astype(float))
    np.testing.assert_allclose(np.abs(model.features), np.abs(theirs), atol=1e-9)
    assert model.apply(spectra.matrix[7])["nearest_1"].tolist() == ["row 8"]
    with pytest.raises(InputError, match="matrices only"):
        model.apply(RAW[0])
    declared = SpectrumSet.from_arrays(spectra.matrix, spectra.wavelength, preset="supernova")
    assert Model.fit(declared, "pca", clusterer_settings={"n_init": 1}).apply(RAW[7])["nearest_1"][0] == "row 8"


@pytest.mark.parametrize("clusterer", CLUSTERERS)
def test_every_clusterer_survives_a_file(model, spectra, clusterer, tmp_path):
    other = model.recluster(clusterer, clusterer_settings={"damping": 0.9} if clusterer.startswith("Aff") else {})
    other.save(tmp_path / "model.npz")
    loaded = Model.load(tmp_path / "model.npz")
    assert (
        cells(loaded.apply(spectra)) == cells(other.apply(spectra))
        and loaded.clusters.clusterer == other.clusters.clusterer
    )
    assert dracula.measure_quality(loaded, resamples=0).ami == dracula.measure_quality(other, resamples=0).ami


def test_apply_takes_what_is_known_and_lists_what_it_leaves_out(model, tmp_path):
    bare = [Spectrum(one.wavelength, one.flux, one.error) for one in RAW[:3]]
    with pytest.warns(UserWarning, match="1 spectra were left out"):
        table = model.apply(bare, redshift=[RAW[0].meta["redshift"], None, RAW[2].meta["redshift"]], phase=2 * u.day)
    assert table["nearest_1"].tolist() == ["spectrum 0", "spectrum 2"] and table["phase"].tolist() == [2, 2]
    assert table.meta["rejected"][0].startswith("spectrum 1: no redshift") and "redshift" not in bare[0].meta
    table.write(tmp_path / "applied.fits")
    assert Table.read(tmp_path / "applied.fits")["feature_1"].tolist() == table["feature_1"].tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda spectra, model: Model.fit(spectra, "umap"), "known ones are Autoencoder"),
        (lambda spectra, model: Model.fit(spectra, "pca", reducer_settings={"n": 2}), "the settings are n_components"),
        (lambda spectra, model: Model.fit(spectra, clusterer_settings={"n_clusters": 99}), "only 80 rows"),
        (lambda spectra, model: Model.fit(spectra, where={"phaze": (0, 1)}), "asks for 'phaze'"),
        (lambda spectra, model: Model.fit(spectra, where=[0, 1]), "True or False for each of the 80"),
        (lambda spectra, model: model.apply(RAW[:2], redshift=[0.1]), "1 values, for 2 inputs"),
        (lambda spectra, model: model.apply(RAW[0], redshift=6000), "not a velocity"),
        (lambda spectra, model: model.apply(spectra, redshift=0.1), "already prepared"),
        (lambda spectra, model: model.apply(SpectrumSet.read(RAW[:2], smooth=110)), "differ.*smooth_bins"),
        (lambda spectra, model: model.apply(spectra.matrix[:, 1:]), "299 columns"),
        (lambda spectra, model: model.classify(spectra), "no classifier"),
        (lambda spectra, model: plots.mean_spectra(model, spectra[::-1]), "not the 80 that the model was fitted to"),
        (lambda spectra, model: Model.from_features(blobs()[0]).apply(spectra), "features are your own"),
    ],
)
def test_mistakes_are_named(spectra, model, call, message):
    with pytest.raises(InputError, match=message):
        call(spectra, model)


def test_every_plot_is_a_figure_that_a_notebook_shows(spectra, model):
    found, tree = dracula.map_features(model, nx=3, ny=2, Niter=500), model.recluster("AgglomerativeClustering")
    residuals = dracula.measure_reconstruction(spectra, ["pca"], [2, 4], where={"phase": (-3, 3)})
    stars = SpectrumSet.read(list(simulate_stars(20)), points=200)
    quick = {"n_components": 2, "n_networks": 1, "steps": 100}
    evolution, tables = Model.fit(spectra, "Evolution", reducer_settings=quick), dracula.make_tables(model, spectra)
    scores = plots.classifier_scores(dracula.train_classifier(stars, preset="paper", steps=5))
    figures = {
        "cluster_evolution": plots.cluster_evolution(evolution),
        "new_object": plots.new_object(evolution, RAW[:4]),
        "feature_effects": plots.feature_effects(model),
        "correlations": plots.correlations(tables),
        "diagram": plots.diagram(tables),
        "outliers": plots.outliers(model, spectra, tables),
        "typed_spectrum": plots.typed_spectrum(RAW[0]),
        "corner": plots.corner(model),
        "mask": plots.mask(model, [1, 2]),
        "isomap": plots.isomap(model, spectra, ["sim 003"]),
        "dendrogram": plots.dendrogram(tree),
        "mean_spectra": plots.mean_spectra(model, spectra),
        "every_spectrum": next(plots.every_spectrum(model, spectra)),
        "hierarchy": plots.hierarchy([model, tree], spectra),
        "eigenspectra": plots.eigenspectra(model),
        "new_spectrum": plots.new_spectrum(model, model.prepare(RAW[0])),
        "som": plots.som(found, model, spectra),
        "u_matrix": plots.u_matrix(found),
        "reconstruction": plots.reconstruction(residuals)["transfer"],
        "classifier_scores": scores["confusion"],
    }
    assert figures.keys() == set(plots.__all__) and all(
        isinstance(one, Figure) and one.axes for one in figures.values()
    )
    assert {name: faults for name, one in (figures | scores).items() if (faults := faults_of(one))} == {}
    assert figures["corner"]._repr_png_().startswith(b"\x89PNG") and "split is by name" in repr(residuals)
