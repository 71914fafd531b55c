import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import check_estimator
from support import Project, read_csv, write_csv

import dracula
from dracula.analysis.evaluation import scores
from dracula.data.simulate import simulate_stars, supernova_flux
from dracula.data.splits import assign_folds, hold_out
from dracula.models.classifiers.voting import _calibrate
from dracula.project.tools.demo import write_simulated

PREDICTIONS = "class_data/predictions.csv"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("stars"), CATALOG="catalog.csv", PREPROCESS_points=900, CLASSIFY_steps=200
    )
    write_simulated(project.folder, stars=True, count=150)
    project.configure(CLASSIFY_classes=["A", "F", "G", "K"]).run("ALL")
    return project


@pytest.fixture
def stars(trained, tmp_path):
    return Project(shutil.copytree(trained.folder, tmp_path / "stars"), **trained.keys)


def test_training_measures_what_it_saves(stars):
    metrics = stars.json("class_data/metrics.json")
    assert metrics["vote"]["accuracy"] > 0.8
    assert set(metrics["networks"]) == {"partial", "general", "cnn"} and set(metrics["baselines"]) == {
        "linear",
        "dense_raw_flux",
    }
    assert [one["snr"] for one in metrics["accuracy_by_snr"]["noise_added"]] == [2, 5, 10, 20]
    assert "Classifier" in (stars / "report.html").read_text() and not (stars / "red_data").exists()

    stars.run("CLASSIFY", "--catalog", "catalog.csv")
    rows = list(zip(stars.table("class_data/split.csv"), stars.table(PREDICTIONS), strict=True))
    right = [known["label"] == found["predicted"] for known, found in rows if known["used_for"] == "test"]
    assert np.mean(right) == pytest.approx(metrics["vote"]["accuracy"])
    assert all(sum(float(found[f"p_{name}"]) for name in "AFGK") == pytest.approx(1, abs=1e-5) for _, found in rows)
    flagged = {
        name: np.mean([bool(found["flag"]) for known, found in rows if known["label"] == name]) for name in "AFGKM"
    }
    assert flagged.pop("M") > 0.8 and max(flagged.values()) < 0.1


def test_bad_spectra_are_flagged_or_listed(stars):
    (stars / "new").mkdir()
    wavelength = np.arange(3700.0, 9100.0, 2)
    spectra = {"supernova": supernova_flux(wavelength, 11000, 11000, 0), "constant": 1 + 0 * wavelength}
    spectra["static"] = np.random.default_rng(0).normal(1, 2, len(wavelength))
    for name, flux in spectra.items():
        np.savetxt(stars / "new" / name, np.column_stack((wavelength, flux)))
    np.savetxt(stars / "new" / "short", np.column_stack((wavelength, spectra["supernova"]))[:900])
    stars.run("CLASSIFY", "new")
    assert [(row["file"], row["flag"]) for row in stars.table(PREDICTIONS)] == [
        (f"new/{name}", "unlike the training spectra") for name in ("static", "supernova")
    ]
    reasons = {row["file"]: row["reason"].split(":")[0] for row in stars.table("class_data/rejected.csv")}
    assert reasons == {"new/constant": "constant", "new/short": "range not covered"}


def test_bad_labels(stars):
    assert "no row is labelled 'O'" in stars.refuse("TRAIN", CLASSIFY_classes=["A", "O"])
    stars.configure(CLASSIFY_classes=None, KNOWN_LABELS_DATA="labels.txt")
    for labels, message in (
        (["A"] * 150, "only one class"),
        (["A"] * 148 + ["B"] * 2, "'B' is too small"),
        (["A", "B"], "should have 150"),
    ):
        (stars / "labels.txt").write_text("\n".join(labels))
        assert message in stars.refuse("TRAIN")


def test_the_papers_preset_with_folds_and_test_rows_that_teach_nothing(stars):
    np.save(stars / "flux.npy", matrix := stars.matrix("prep_data/matrix.dat"))
    keys = {
        "ORG_DATA": "flux.npy",
        "ROWS_DATA": "catalog.csv",
        "CLASSIFY_classes": ["A", "M"],
        "CLASSIFY_preset": "paper",
    }
    project = Project(stars.folder, **keys)
    project.run("TRAIN", CLASSIFY_folds=2)
    folds = project.json("class_data/metrics.json")["cross_validation"]
    assert folds["vote"]["accuracy"] == 1 and folds["vote"]["spectra"] == 60
    model = (project / "class_data/classifier.npz").read_bytes()
    held = np.array(project.column("class_data/split.csv", "used_for")) == "test"
    np.save(stars / "flux.npy", np.where(held[:, None], matrix[:, ::-1], matrix))
    project.run("TRAIN")
    assert (project / "class_data/classifier.npz").read_bytes() == model
    assert "takes matrices only" in project.refuse("CLASSIFY", "spectra/SIMSTAR000_000.dat")


def test_partial_and_general_features_can_be_clustered(stars):
    write_csv(stars / "catalog.csv", [row for row in read_csv(stars / "catalog.csv") if row["label"] in "AGM"])
    stars.run("PREPROCESS REDUCTION CLUSTERING QUALITY", REDUCTION_METHOD="PartialGeneral", KMeans_n_clusters=3)
    assert stars.matrix("red_data/reduced_data_PartialGeneral.dat").shape == (90, 19)
    assert stars.json("info/quality.json")["known_labels"]["ari"] > 0.9


def test_the_papers_vote_is_the_majority_and_scale_means_nothing():
    spectra = list(simulate_stars(100))
    matrix, labels = dracula.preprocess(spectra, preset="star", points=500)[0], [one.meta["label"] for one in spectra]
    model = dracula.PartialGeneralClassifier("paper", steps=30).fit(matrix, labels)
    prediction = model.model_.predict(matrix)
    ranked = np.sort(prediction.votes, axis=1)
    decided = (np.diff(ranked, axis=1) == 0).any(axis=1)
    assert (ranked[:, 0] != ranked[:, 2]).any() and (prediction.predicted == ranked[:, 1])[decided].all()
    np.testing.assert_allclose(model.predict_proba(1e-16 * matrix), model.predict_proba(matrix), atol=1e-4)


def test_calibration_finds_the_informative_network_and_its_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(6000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    weights, _ = _calibrate(np.array([4 * logits, *rng.normal(size=(2, 6000, 3))]), labels)
    assert weights == pytest.approx([0.25, 0, 0], abs=0.03)


@given(st.integers(0, 1000))
def test_splits_are_stratified_and_keep_objects_whole(seed):
    rng = np.random.default_rng(seed)
    classes = np.repeat([0, 1, 2], rng.integers(4, 30, 3))
    objects = rng.permutation(np.repeat(np.arange(len(classes)), rng.integers(1, 4, len(classes))))
    folds, held = assign_folds(classes[objects], objects, 4, seed), hold_out(classes[objects], objects, 0.25, seed)
    assert len(set(zip(objects, folds, held, strict=True))) == len(classes)
    for label in range(3):
        first = np.unique(objects, return_index=True)[1][classes == label]
        assert np.ptp(np.bincount(folds[first], minlength=4)) <= 1 and abs(held[first].sum() - len(first) / 4) <= 0.5


def test_scores_and_their_intervals():
    truth, predicted = np.repeat([0, 1], [90, 10]), np.repeat([0, 1], [95, 5])
    alone, copies = (scores(truth, predicted, objects) for objects in (np.arange(100), np.arange(100) // 5))
    assert alone["balanced_accuracy"] == balanced_accuracy_score(truth, predicted)
    assert alone["accuracy_interval"] == pytest.approx([0.894, 0.981], abs=0.001)
    assert np.ptp(copies["accuracy_interval"]) > 2 * np.ptp(alone["accuracy_interval"])


def test_it_is_an_estimator():
    check_estimator(dracula.PartialGeneralClassifier(steps=40), on_skip=None)


def test_masked_pixels_and_labels_are_refused():
    rows, labels = np.random.default_rng(0).random((20, 5)), np.arange(20) % 2
    masked, model = np.ma.masked_greater(rows, 0.9), dracula.PartialGeneralClassifier(steps=5).fit(rows, labels)
    for call in (model.predict, model.is_unfamiliar, lambda X: dracula.PartialGeneralClassifier().fit(X, labels)):
        with pytest.raises(ValueError, match="cannot take masked or missing pixels"):
            call(masked)
    with pytest.raises(ValueError, match="y has masked entries"):
        dracula.PartialGeneralClassifier().fit(rows, np.ma.masked_equal(labels, 1))
