import shutil
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import check_estimator
from support import Project, read_csv, write_csv

import dracula
from dracula.analysis.checking import Tally
from dracula.data.rows import table_of
from dracula.data.simulate import simulate_stars, supernova_flux
from dracula.data.splits import assign_folds, hold_out
from dracula.nn.calibration import vote_weights
from dracula.predict.predictors import Classifier
from dracula.predict.training.evaluation import scores
from dracula.predict.training.labelled import Labelled, class_warnings
from dracula.prepare.layout import Layout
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

    printed = stars.run("CLASSIFY", "--catalog", "catalog.csv")
    assert f"{metrics['train_spectra']} are training spectra" in printed
    scored = stars.json("class_data/scores.json")["known_labels"]
    assert (scored["spectra"], scored["accuracy"]) == (metrics["test_spectra"], metrics["vote"]["accuracy"])
    rows = list(zip(stars.table("class_data/split.csv"), stars.table(PREDICTIONS), strict=True))
    right = [known["label"] == found["predicted"] for known, found in rows if known["used_for"] == "test"]
    assert np.mean(right) == pytest.approx(metrics["vote"]["accuracy"])
    assert all((known["used_for"] == "train") == (found["trained_on"] == "1") for known, found in rows)
    assert all(sum(float(found[f"p_{name}"]) for name in "AFGK") == pytest.approx(1, abs=1e-5) for _, found in rows)
    flags = {name: [found["flag"] for known, found in rows if known["label"] == name] for name in "AFGKM"}
    assert np.mean([bool(flag) for flag in flags.pop("M")]) > 0.8
    assert np.mean([bool(flag) for own in flags.values() for flag in own]) < 0.1
    # A simulated K star has so few lines that the shipped models, which know real ones, may take it for a galaxy.
    assert all(np.mean([bool(flag) and not flag.endswith("galaxy") for flag in own]) < 0.1 for own in flags.values())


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
        ("new/static", "unlike the training spectra"),
        ("new/supernova", "another type than the training spectra: Ia-normal"),
    ]
    reasons = {row["file"]: row["reason"].split(":")[0] for row in stars.table("class_data/rejected.csv")}
    assert reasons == {"new/constant": "constant", "new/short": "range not covered"}


def test_bad_labels(stars):
    assert "no row is labelled 'O'" in stars.refuse("TRAIN", CLASSIFY_classes=["A", "O"])
    stars.configure(CLASSIFY_classes=None, KNOWN_LABELS_DATA="labels.txt")
    for labels, message in (
        (["A"] * 150, "only one class"),
        (["A"] * 148 + ["B"] * 2, "only one class (A) of 3 or more objects"),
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
    weights, _ = vote_weights(np.array([4 * logits, *rng.normal(size=(2, 6000, 3))]), labels)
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


@pytest.mark.parametrize("kind", [dracula.PartialGeneralClassifier, dracula.PartialGeneralRegressor])
def test_they_are_estimators(kind):
    check_estimator(kind(steps=50), on_skip=None)


def test_masked_labels_are_refused_and_so_are_gaps_by_the_papers_preset():
    rows, labels = np.random.default_rng(0).random((20, 5)), np.arange(20) % 2
    with pytest.raises(ValueError, match="cannot take masked or missing pixels"):
        dracula.PartialGeneralClassifier("paper").fit(np.ma.masked_greater(rows, 0.9), labels)
    with pytest.raises(ValueError, match="y has masked entries"):
        dracula.PartialGeneralClassifier().fit(rows, np.ma.masked_equal(labels, 1))


def test_another_instrument_is_classified_with_more_doubt_and_scored(stars):
    rows = []
    for number, star in enumerate(one for one in simulate_stars(40, seed=1) if one.meta["label"] != "M"):
        flux = np.convolve(star.flux, np.ones(9) / 9, "same") * (star.wavelength / 6000) ** 0.7
        np.savetxt(stars / f"{number}.dat", np.transpose([star.wavelength, flux])[star.wavelength < 7400][9:])
        rows.append({"file": f"{number}.dat", "label": star.meta["label"] + "2V", "ra": number, "flag": "mine"})
    write_csv(stars / "other.csv", rows)
    printed, table = stars.run("CLASSIFY", "--catalog", "other.csv"), stars.table(PREDICTIONS)
    known = stars.json("class_data/scores.json")["known_labels"]
    right = [line["predicted"] == line["label"][0] for line in table]
    assert known["accuracy"] == np.mean(right) > 0.7 and np.trace(known["confusion_matrix"]) == sum(right)
    assert "this batch differs from the training set" in printed and known["mean_probability"] < 0.85
    assert (table[3]["ra"], table[3]["catalog_flag"]) == ("3", "mine") and float(table[3]["coverage"]) < 0.8
    assert "differs" not in stars.run("CLASSIFY", "--catalog", "catalog.csv")


def test_a_few_examples_find_their_like_though_the_model_never_saw_the_class(stars):
    cool = [row["file"] for row in stars.table("catalog.csv") if row["label"] == "M"]
    stars.run("CLASSIFY", "--catalog", "catalog.csv", "--like", *cool[:3])
    ranking = stars.table("class_data/like.csv")
    assert len(ranking) == 150 and [line["label"] for line in ranking[:20]] == ["M"] * 20
    model, files = dracula.Model.load(stars / "class_data/classifier.npz"), [stars / name for name in cool[:3]]
    assert model.rank(stars / "spectra", like=files)["distance"].tolist() == pytest.approx(
        [float(line["distance"]) for line in ranking], abs=1e-5
    )
    assert "examples cannot be used" in stars.refuse("CLASSIFY", "spectra", "--like", "catalog.csv")


def test_subclasses_are_ordered_and_small_ones_are_set_aside(stars):
    rows = read_csv(stars / "catalog.csv")
    subclasses = [
        f"{row['label']}{2 + 5 * (number % 2)}{'V' if number % 3 else ' III'}" for number, row in enumerate(rows)
    ]
    write_csv(
        stars / "catalog.csv", [row | {"subclass": one} for row, one in zip(rows, ["B1", *subclasses[1:]], strict=True)]
    )
    printed = stars.run("TRAIN", CLASSIFY_target="SubClass", CLASSIFY_classes=None)
    metrics = stars.json("class_data/metrics.json")
    assert len(metrics["classes"]) == 10 and metrics["subtype_error"] < 4.5
    assert "too small to learn, and set aside: B1" in printed and "subtypes" in printed
    assert stars.column("class_data/split.csv", "used_for")[0] == "left out: its class has under 3 objects"


def test_thin_and_never_predicted_classes_are_named():
    labels, held = np.repeat([0, 1], [100, 8]), np.arange(108) % 4 == 0
    sample = Labelled(None, None, labels, np.arange(108), ["G", "K"], None)
    assert [warning.split(";")[0] for warning in class_warnings(sample, held, [[25, 0], [2, 0]])] == [
        *("few training objects are of K (6)", "never predicted for a held-out spectrum: K.")
    ]


def test_numbers_are_measured_from_partial_rows_with_blanks(tmp_path):
    rng, x = np.random.default_rng(7), np.linspace(0, 1, 200)

    def made(depth, place):
        lines = depth[:, None] * np.exp(-0.5 * ((x - 0.3) / 0.01) ** 2) + 0.4 * np.exp(
            -0.5 * ((x - place[:, None]) / 0.02) ** 2
        )
        return 1 - lines + rng.normal(0, 0.01, lines.shape)

    depth, place = rng.uniform(0.1, 0.6, 240), rng.uniform(0.5, 0.56, 240)
    np.save(tmp_path / "flux.npy", np.where((np.arange(240)[:, None] % 5 == 0) & (x > 0.7), np.nan, made(depth, place)))
    rows = [
        {"Teff": 1e4 * one, "place": "" if row % 3 else other}
        for row, (one, other) in enumerate(zip(depth, place, strict=True))
    ]
    write_csv(tmp_path / "rows.csv", rows)
    project = Project(
        tmp_path, ORG_DATA="flux.npy", ROWS_DATA="rows.csv", CLASSIFY_target=["teff", "place"], CLASSIFY_steps=400
    )
    project.run("ALL")
    targets = project.json("class_data/metrics.json")["targets"]
    assert targets["Teff"]["vote"]["median_error"] < 200 and targets["place"]["vote"]["median_error"] < 0.004
    assert targets["Teff"]["vote"]["spectra"] == 60 and 0.5 < targets["Teff"]["vote"]["within_error"] < 0.9
    assert "within 1σ" in project.run("CLASSIFY", "--matrix", "flux.npy")
    assert project.json("class_data/scores.json")["known_values"]["Teff"]["spectra"] == 60
    np.save(tmp_path / "new.npy", made(np.array([0.3, 0.75]), np.array([0.53, 0.53])))
    project.run("CLASSIFY", "--matrix", "new.npy")
    inside, beyond = project.table(PREDICTIONS)
    assert (
        abs(float(inside["predicted_Teff"]) - 3000) < 4 * float(inside["predicted_Teff_error"]) and not inside["flag"]
    )
    assert beyond["flag"] and "Regression" in (project / "report.html").read_text()
    assert "the rows' columns are" in project.refuse("TRAIN", CLASSIFY_target="mass")
    assert "leave CLASSIFY_preset" in project.refuse("TRAIN", CLASSIFY_target="Teff", CLASSIFY_preset="paper")


def test_a_model_of_supernovae_flags_stars(supernovae):
    supernovae.run("TRAIN", CLASSIFY_steps=100)
    model = dracula.Model.load(supernovae / "class_data/classifier.npz")
    assert (model.classify(list(simulate_stars(30)), rest_frame=True)["flag"] != "").mean() > 0.9
    assert supernovae.json("class_data/metrics.json")["flagged_unfamiliar"] < 0.15


def test_most_real_galaxies_in_the_rest_frame_are_not_taken_for_stars(real_data, tmp_path):
    with tarfile.open(real_data / "galaxies/spectra.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    flux, grid = np.load(real_data / "stars/miles_flux.npy"), np.loadtxt(real_data / "stars/miles_wavelength.dat")
    rows = read_csv(real_data / "galaxies/catalog.csv")[::2]
    read = [dracula.read_spectrum(tmp_path / row["file"]) for row in rows]
    galaxies = np.array([np.interp(grid, one.wavelength, one.flux, np.nan, np.nan) for one in read])
    labels = [row["label"] for row in read_csv(real_data / "stars/miles_rows.csv")]
    model = dracula.PartialGeneralClassifier(steps=1).fit(flux[::2], labels[::2])
    assert model.is_unfamiliar(galaxies).mean() > 0.55 and model.is_unfamiliar(flux[1::2]).mean() < 0.03


def test_predictions_that_arrive_in_parts_are_scored_as_a_whole():
    rng, classes = np.random.default_rng(0), ["A", "B"]
    chances, labels = rng.random(40), np.where(np.arange(40) < 15, "", rng.choice(classes, 40))
    known = {"file": [f"{row}.dat" for row in range(40)], "name": [""] * 40, "label": labels}
    found = {"predicted": np.where(chances > 0.5, "A", "B"), "p_A": chances, "p_B": 1 - chances}
    table = table_of(known | found | {"flag": rng.choice(["", "odd"], 40), "trained_on": rng.integers(2, size=40)})
    tally = Tally(Classifier(None, classes, Layout(1)))
    for start in (0, 10, 20, 30):
        tally.add(table[start : start + 10])
    figures, scored = tally.check().figures, (labels != "") & (table["trained_on"] == 0)
    assert figures["predicted"] == [(chances > 0.5).sum(), (chances <= 0.5).sum()]
    assert figures["flagged"] == sum(figures["flagged_by_class"]) == (table["flag"] != "").sum()
    assert figures["known_labels"]["accuracy"] == pytest.approx((labels == table["predicted"])[scored].mean())


def test_what_the_warnings_know_is_in_each_row(real_data):
    """LAMOST stars, four of them K, against those of SDSS. Untreated, half are wrong at a probability of 0.8."""
    wavelength, flux = (
        np.loadtxt(real_data / "stars/lamost_wavelength.dat"),
        np.load(real_data / "stars/lamost_flux.npy"),
    )
    labels = np.array([row["label"] for row in read_csv(real_data / "stars/lamost_rows.csv")])
    stars = np.array(
        [dracula.Spectrum(wavelength, one, None, {"label": name}) for one, name in zip(flux, labels, strict=True)]
    )
    is_k = labels == "K"
    trained = [*stars[~is_k][::4], *stars[is_k][:4]]
    with pytest.warns(UserWarning, match="few training objects are of K|never predicted"):
        model = dracula.train_classifier(dracula.SpectrumSet.read(trained, preset="star"), steps=600).model

    stored = dict(np.load(real_data / "survey/spectra.npz"))
    rows = zip(read_csv(real_data / "survey/rows.csv"), stored["flux"], strict=True)
    others = [
        dracula.Spectrum(stored["wavelength"], one, None, {"label": row["subclass"][0]})
        for row, one in rows
        if row["label"] == "STAR" and row["split"] == "test" and row["subclass"][:1] in tuple("AFGKM")
    ]
    table = model.classify(others)
    figures = dracula.check_predictions(model, table).figures
    assert figures["differs_from_training"] and (table["flag"] != "").all()
    assert figures["known_labels"]["mean_probability"] < figures["known_labels"]["accuracy"] + 0.17

    table = model.classify([*stars[~is_k][1::4], *stars[is_k][4:]])
    is_missed = (table["label"] == "K") & (table["predicted"] != "K")
    assert (table["flag"][table["label"] != "K"] != "").mean() < 0.12
    assert (table["flag"][is_missed] != "").mean() > 0.35 and np.mean(table["p_K"][is_missed]) > 0.1
    assert "may be K, of which few were trained on" in table["flag"][is_missed].tolist()
