import numpy as np
import pytest
from minisom import MiniSom
from support import Project, blobs

from dracula.cluster.som.map import SomParameters
from dracula.cluster.som.training import run_updates, sample_order, train_map
from dracula.data.census import Census
from dracula.plots.drawing import som as som_plots
from dracula.plots.drawing.som import cell_grid, majority


@pytest.mark.parametrize(("nx", "ny", "n_features"), [(10, 10, 4), (7, 3, 20)])
def test_the_compiled_loop_gives_minisoms_map(nx, ny, n_features):
    features = np.random.default_rng(0).normal(size=(90, n_features))
    theirs = MiniSom(nx, ny, n_features, sigma=2.5, learning_rate=0.5, random_seed=7)
    theirs.random_weights_init(features)
    theirs.train_batch(features, 9000)
    ours = train_map(features, SomParameters(nx=nx, ny=ny, sigma=2.5, Niter=9000, som_type="batch"), 7)
    np.testing.assert_allclose(ours.weights, theirs.get_weights(), atol=1e-10)
    assert ours.cells.tolist() == [list(theirs.winner(row)) for row in features]
    assert ours.quantisation_error == pytest.approx(theirs.quantization_error(features))
    assert ours.topographic_error == pytest.approx(theirs.topographic_error(features))


def test_any_sample_order_gives_minisoms_weights():
    rng = np.random.default_rng(0)
    features, order = rng.normal(size=(50, 3)), rng.integers(50, size=700)
    theirs = MiniSom(10, 10, 3, sigma=4.5, learning_rate=0.5, random_seed=0)
    ours = run_updates(theirs.get_weights().copy(), features, np.split(order, [1, 300]), 700, SomParameters())
    theirs.train_batch(features[order], 700)
    np.testing.assert_allclose(ours, theirs.get_weights(), atol=1e-12)


def test_every_row_is_seen():
    assert np.concatenate(list(sample_order(1000, 100, np.random.default_rng(0)))).max() > 900
    assert set(np.bincount(np.concatenate(list(sample_order(9000, 27_000, np.random.default_rng(0)))))) == {3}
    assert all(SomParameters().updates(n_rows) >= 20 * n_rows for n_rows in (10, 4000, 10**6))


def test_a_much_observed_object_takes_no_more_of_the_map():
    rng, settings = np.random.default_rng(0), SomParameters(nx=5, ny=5, sigma=1.5, Niter=20_000)
    features = np.vstack([rng.normal(size=(60, 2)), rng.normal(8, 0.3, (300, 2))])
    objects = np.minimum(np.arange(360), 60)
    maps = [train_map(features, settings, 0, census=Census.of(features, objects, by)) for by in ("object", "spectrum")]
    by_object, by_spectrum = (np.count_nonzero(one.weights.min(axis=2) > 6) for one in maps)
    assert by_object <= 3 and by_spectrum >= 10


def test_both_labels_show_on_a_tie():
    assert [majority(np.array(labels)) for labels in (["N", "HV", "N"], ["N", "", "", "HV"], [""])] == ["N", "HV/N", ""]


def test_the_originals_config_som(tmp_path, monkeypatch):
    project, (features, truth) = Project(tmp_path), blobs()
    (tmp_path / "config.py").unlink()
    np.savetxt(tmp_path / "features.dat", features)
    np.savetxt(tmp_path / "mask.dat", truth < 2)
    np.savetxt(tmp_path / "flux.dat", 1 + np.abs(features) @ np.random.default_rng(0).random((3, 30)))
    (tmp_path / "config_som.py").write_text(
        "ORG_DATA\t= 'features.dat'\nMASK_DATA = 'mask.dat'\nnx, ny = 4, "
        "3\nsigma = 1\nNiter = 2000\nsom_type = 'random'\n"
    )
    assert "run DRAC_SOM_RUN" in project.refuse("SOM_PLOT")
    project.run("SOM_RUN")
    cells = project.matrix("som_res/som_index.dat") @ [3, 1]
    assert len(cells) == 100 and not set(cells[:60]) & set(cells[60:])
    figures = []
    monkeypatch.setattr(
        som_plots, "cell_grid", lambda *given, **named: figures.append(cell_grid(*given, **named)) or figures[-1]
    )
    project.run("SOM_PLOT")
    (axes,) = figures[0].axes
    assert [int(caption.get_text()) for caption in axes.texts] == np.bincount(cells.astype(int), minlength=12).tolist()
    drawn = np.array([line.get_ydata() - cell % 3 for cell, line in enumerate(axes.lines)])
    assert np.corrcoef(drawn.ravel(), project.matrix("som_res/som_weights.dat").ravel())[0, 1] == pytest.approx(1)

    project.run("SOM", "-nl", "-hs", 0.1, "-vs", 0.1, SPECTRAL_DATA_EXTERNAL="flux.dat")
    (axes,), flux = figures[1].axes, project.matrix("flux.dat")[:100]
    means = [(flux / np.median(flux, axis=1, keepdims=True))[cells == cell].mean(axis=0) for cell in np.unique(cells)]
    drawn = [line.get_ydata() - cell % 3 for cell, line in zip(np.unique(cells), axes.lines, strict=True)]
    assert not axes.texts and np.corrcoef(np.ravel(drawn), np.ravel(means))[0, 1] > 0.999
    assert "SOM_nx was 4" in project.refuse("SOM_PLOT", nx=5)
    assert "reaches only" in project.run("SOM_RUN", Niter=10)
    np.savetxt(tmp_path / "features.dat", np.where(features > 14, np.nan, features))
    assert "not a finite number" in project.refuse("SOM")


def test_without_its_own_config_it_maps_the_masked_features(planted):
    planted.configure(MASK_WHERE={"label": ["a"]}, SOM_nx=3, SOM_ny=3).run("REDUCTION SOM")
    assert planted.matrix("som_res/som_index.dat").shape == (60, 2)
    assert planted.matrix("som_res/u_matrix.dat").shape == (3, 3)
