"""The search for more of a kind, the index, and the map."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from simulated_survey import galaxy
from sklearn.manifold import trustworthiness
from support import Project, blobs, write_csv

from dracula import InputError, Model, SpectrumSet
from dracula.core.neighbours import Neighbours
from dracula.search import tsne

LIKE = "class_data/like.csv"


@pytest.fixture(scope="module")
def model():
    galaxies = [galaxy(seed, is_active=seed % 8 == 0, snr=4 if seed % 8 == 1 else 30) for seed in range(160)]
    spectra = SpectrumSet.read(galaxies, preset="galaxy", step=6)
    spectra.rows["label"] = np.where(np.arange(160) % 8, "", np.where(np.arange(160) < 24, "Seyfert", "hidden"))
    return Model.fit(spectra, clusterer_settings={"n_init": 1})


def numbers_of(ranking):
    return np.array([int(name[1:]) for name in ranking["name"]])


def test_a_few_examples_find_the_rest_of_their_kind(model):
    by_label, by_name = model.rank(like="seyfert"), model.rank(like=["G0", "g8", "spectrum 16"])
    assert (numbers_of(by_label)[:15] % 8 == 0).all() and by_label["name"].tolist() == by_name["name"].tolist()
    assert sorted(by_label["name"][by_label["example"] == "like"]) == ["G0", "G16", "G8"]
    new = [galaxy(seed, is_active=seed == 303, h_alpha=20) for seed in range(300, 310)]
    assert model.rank(new, like=[galaxy(seed, is_active=True) for seed in (400, 401, 402)])["name"][0] == "G303"


def test_one_example_finds_its_nearest_neighbours(model):
    assert numbers_of(model.rank(like="G5"))[:10].tolist() == model.neighbours(model.features[5])[1][0].tolist()


def test_junk_that_is_marked_takes_its_like_down_with_it(model):
    like, junk = [f"G{seed}" for seed in (2, 3, 4, 5, 6)], [f"G{seed}" for seed in range(1, 80, 8)]
    before, after = (np.argsort(numbers_of(model.rank(like=like, unlike=one)))[81::8] for one in (None, junk))
    assert np.median(after) > np.median(before) + 25


def test_examples_that_make_no_sense_are_refused(model):
    with pytest.raises(InputError, match=r"Sefert is no file, nor the name or the label.*Seyfert, hidden"):
        model.rank(like="Sefert")
    with pytest.raises(InputError, match="both a wanted and an unwanted"):
        model.rank(like="Seyfert", unlike="G8")
    with pytest.raises(InputError, match="at least one example"):
        model.rank(like=None, unlike="G8")


def test_the_command_searches_a_project_by_its_annotations_at_any_stage(planted):
    write_csv(planted / "notes.csv", [{"name": f"S{row}", "label": "interesting"} for row in (101, 102, 103)])
    planted.configure(ANNOTATIONS="notes.csv")
    for earlier in ("", "REDUCTION"):
        planted.run(earlier)
        assert "interesting" not in planted.run("CLASSIFY", "--like", "Interesting", "--unlike", "S0", "S1")
        assert {int(name[1:]) for name in planted.column(LIKE, "name")[:25]} == set(range(100, 125))
    planted.run("CLUSTERING")
    planted.run("EXPORT", "model.npz")
    planted.run("CLASSIFY", "matrix.dat", "--model", "model.npz", "--like", "b")
    assert {int(row) for row in planted.column(LIKE, "row")[:40]} == set(range(61, 101))


def test_the_command_searches_features_of_the_user_s_own(tmp_path):
    np.savetxt(tmp_path / "features.dat", blobs()[0])
    Project(tmp_path, REDUCED_DATA_EXTERNAL="features.dat").run("CLASSIFY", "--like", "row 70")
    assert {int(row) for row in Project(tmp_path).column(LIKE, "row")[:40]} == set(range(61, 101))


@given(st.integers(0, 1000), st.integers(1, 30))
def test_every_row_s_neighbours_are_the_nearest_other_objects(seed, n_objects):
    rng = np.random.default_rng(seed)
    points, objects = rng.normal(size=(30, 3)), rng.permutation(30) % n_objects
    for row, found in enumerate(Neighbours(points).of_other_objects(objects, 3)):
        firsts = {objects[row]: -1}
        for place in np.argsort(cdist(points[[row]], points)[0]):
            firsts.setdefault(objects[place], place)
        assert found.tolist() == [*list(firsts.values())[1:], -1, -1, -1][:3]


def test_the_map_keeps_neighbours_together_and_repeats(monkeypatch):
    monkeypatch.setattr(tsne, "_MOST_LANDMARKS", 200)
    features, truth = blobs((200, 100, 50), n_features=5)
    places = tsne.tsne_of(features)
    assert trustworthiness(features, places) > 0.93
    assert (truth[np.argsort(cdist(places, places))[:, 1:6]] == truth[:, None]).all()
    np.testing.assert_allclose(tsne.tsne_of(features[::-1])[::-1], places, atol=0.01)
