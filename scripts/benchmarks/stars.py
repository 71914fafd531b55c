"""The stellar classifier and regressor."""

import json
import tarfile
import zlib
from dataclasses import dataclass

import numpy as np

import dracula
from benchmarks.harness import Bench, Results, drac, numbers, read_columns
from dracula.data.splits import assign_folds
from dracula.data.stellar_types import mk_places, mk_subclass
from dracula.identify.training import invented
from dracula.predict.training import classifier, evaluation

TASKS = (("lamost", "AM"), ("lamost", "FK"), ("miles", "AM"), ("lamost", "AF"), ("lamost", "AFG"), ("miles", "AFGKM"))


@dataclass
class Survey:
    flux: np.ndarray
    wavelength: np.ndarray
    rows: dict[str, np.ndarray]

    @classmethod
    def named(cls, bench: Bench, name: str) -> "Survey":
        keys = _keys(bench, name)
        flux = np.load(keys["ORG_DATA"]).astype(np.float32)
        return cls(flux, np.loadtxt(keys["WAVELENGTH_DATA"]), read_columns(keys["ROWS_DATA"]))

    def __getitem__(self, chosen: np.ndarray) -> "Survey":
        return Survey(self.flux[chosen], self.wavelength, {name: one[chosen] for name, one in self.rows.items()})

    def of_classes(self, classes: str) -> "Survey":
        return self[np.isin(self.rows["label"], list(classes))]

    @property
    def is_reported(self) -> np.ndarray:
        """Half of the stars. The design was chosen by its scores on the other half."""
        return np.array([zlib.crc32(b"dev" + name.encode()) % 2 == 1 for name in self.rows["name"]])

    def folds(self, labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to train on, and to score."""
        folds = assign_folds(labels, np.arange(len(labels)), 4, 0)
        return [(folds != fold, (folds == fold) & self.is_reported) for fold in range(4)]


def _keys(bench: Bench, survey: str) -> dict[str, object]:
    files = {"ORG_DATA": "flux.npy", "ROWS_DATA": "rows.csv", "WAVELENGTH_DATA": "wavelength.dat"}
    return {key: bench.data / "stars" / f"{survey}_{name}" for key, name in files.items()} | {
        "PREPROCESS_preset": "star"
    }


def as_published(bench: Bench) -> Results:
    for survey, classes in TASKS:
        keys = {"CLASSIFY_classes": list(classes), "CLASSIFY_preset": "paper", "CLASSIFY_folds": 4}
        drac(folder := bench.project(f"{survey}_{classes}", **_keys(bench, survey), **keys), "TRAIN")
        folds = json.loads((folder / "class_data" / "metrics.json").read_text())["cross_validation"]
        scores = {"vote": folds["vote"]} | folds["networks"] | folds["baselines"]
        yield (
            f"{survey} {'/'.join(classes)}",
            ", ".join(f"{name} {one['accuracy']:.3f}" for name, one in scores.items()),
        )


def _answers(stars: Survey, names: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """The truth, each classifier's answers and the classes, over four folds."""
    classes, labels = np.unique(names, return_inverse=True)
    parts = []
    for train, test in stars.folds(labels):
        found = dracula.PartialGeneralClassifier().fit(stars.flux[train], names[train]).predict(stars.flux[test])
        others = evaluation.baseline_predictions(stars.flux[train], labels[train], stars.flux[test], 0)
        parts.append({"truth": labels[test], "ours": classes.searchsorted(found)} | others)
    answers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return answers.pop("truth"), answers, classes


def accuracy(bench: Bench) -> Results:
    for survey, letters in TASKS[-2:]:
        stars = Survey.named(bench, survey).of_classes(letters)
        truth, answers, _ = _answers(stars, stars.rows["label"])
        scores = {name: evaluation.scores(truth, one, np.arange(len(truth))) for name, one in answers.items()}
        cells = (
            "{} {accuracy:.3f} ({accuracy_interval[0]:.3f}–{accuracy_interval[1]:.3f})".format(name, **one)
            for name, one in scores.items()
        )
        yield f"{survey} {'/'.join(letters)}, {len(truth)} stars", "; ".join(cells)
    stars = Survey.named(bench, "lamost")
    names = np.array([mk_subclass(one) for one in stars.rows["subclass"]])
    is_learnt = (names[:, None] == names).sum(axis=1) >= 4
    truth, answers, classes = _answers(stars[is_learnt], names[is_learnt])
    errors = {name: evaluation.subtype_error(truth, one, mk_places(classes.tolist())) for name, one in answers.items()}
    yield (
        f"lamost subclasses, {len(truth)} stars",
        "; ".join(f"{name} {one['subtype_error']:.2f}" for name, one in errors.items()),
    )


def parameters(bench: Bench) -> Results:
    stars, listed = Survey.named(bench, "miles"), read_columns(bench.data / "stars/miles_parameters.csv")
    values = np.transpose([numbers(listed[name]) for name in ("teff", "logg", "feh")])
    chosen = (values[:, 0] >= 4000) & (values[:, 0] <= 8000)
    stars, values, parts = (
        stars[[stars.rows["name"].tolist().index(name) for name in listed["name"][chosen]]],
        values[chosen],
        [],
    )
    for train, test in stars.folds(np.zeros(len(values), int)):
        fitted = dracula.PartialGeneralRegressor().fit(stars.flux[train], values[train])
        others = classifier.baselines(stars.flux[train], values[train], stars.flux[test])
        parts.append([values[test], *fitted.predict(stars.flux[test], return_std=True), others["kernel_ridge"]])
    for name, (truth, ours, errors, theirs) in zip(
        ("Teff", "log g", "[Fe/H]"), np.concatenate(parts, axis=1).transpose(2, 0, 1), strict=True
    ):
        found = "median error {median_error:.3g}, {within_error:.0%} of {spectra} within 1σ".format(
            **evaluation.number_scores(truth, ours, errors)
        )
        yield name, f"{found}; kernel ridge {evaluation.number_scores(truth, theirs)['median_error']:.3g}"


def _trained(stars: Survey, **settings: object) -> dracula.Model:
    spectra = dracula.SpectrumSet.from_arrays(stars.flux, stars.wavelength, rows=stars.rows, preset="star")
    return dracula.train_classifier(spectra, **settings).model


def _classified(model: dracula.Model, stars: Survey) -> dict:
    table = model.classify([dracula.Spectrum(stars.wavelength, flux) for flux in stars.flux])
    table["label"] = stars.rows["label"]
    return dracula.check_predictions(model, table).figures


def other_instruments(bench: Bench) -> Results:
    lamost, miles = (Survey.named(bench, name).of_classes("AFGKM") for name in ("lamost", "miles"))
    unseen = lamost.is_reported & (np.arange(len(lamost.flux)) % 2 == 0)
    of_lamost = _trained(lamost[~unseen], test_fraction=0.02)
    trials = {
        "LAMOST on unseen LAMOST": (of_lamost, lamost[unseen]),
        "LAMOST on MILES": (of_lamost, miles[miles.is_reported]),
        "MILES on LAMOST": (_trained(miles, test_fraction=0.02), lamost[lamost.is_reported]),
    }
    for name, (model, stars) in trials.items():
        found = _classified(model, stars)
        known, count = found["known_labels"], found["spectra"]
        shares = f"flagged {found['flagged'] / count:.1%}, sure and wrong {known['sure_and_wrong'] / count:.1%}"
        said = f"accuracy {known['accuracy']:.3f} at {known['mean_probability']:.2f}"
        yield f"{name}, {count}", f"{said}; {shares}; the batch differs: {found['differs_from_training']}"
    for name, spectra in _other_objects(bench, lamost.wavelength).items():
        flags = np.array(
            [flag and "instrument" not in flag for flag in of_lamost.classify(spectra)["flag"].tolist()], bool
        )
        yield f"{len(flags)} {name}", f"{flags.mean():.1%} flagged"
    cool, rng, shares = np.flatnonzero(lamost.rows["label"] == "M"), np.random.default_rng(0), []
    for _ in range(10):
        examples = rng.choice(cool, 5, replace=False)
        others = np.setdiff1d(np.arange(len(lamost.flux)), examples)
        ranking = of_lamost.rank(lamost.flux[others], like=lamost.flux[examples])
        shares.append((lamost.rows["label"][others][ranking["row"][:30] - 1] == "M").mean())
    yield "M stars among the 30 most like five others, ten draws", f"{np.mean(shares):.0%}, at least {min(shares):.0%}"


def _other_objects(bench: Bench, wavelength: np.ndarray) -> dict[str, list]:
    """Every other file; the rest were seen while the design was chosen."""
    folder, rng = bench.project("other_objects"), np.random.default_rng(1)
    for name in ("galaxies/spectra.tar.xz", "sn_types/raw.tar.xz"):
        with tarfile.open(bench.data / name) as archive:
            archive.extractall(folder, filter="data")
    at_rest = [
        dracula.read_spectrum(folder / name) for name in read_columns(bench.data / "galaxies/catalog.csv")["file"][1::2]
    ]
    quasars = [
        dracula.Spectrum(
            wavelength, invented.out_of_distribution(rng, wavelength) + rng.normal(0, 0.05, len(wavelength))
        )
        for _ in range(100)
    ]
    return {
        "SDSS galaxies (all)": sorted(folder.rglob("*.fit*")),
        "6dFGS galaxies at z = 0.01 to 0.12": [
            dracula.Spectrum(one.wavelength * rng.uniform(1.01, 1.12), one.flux) for one in at_rest
        ],
        "6dFGS galaxies in the rest frame": at_rest,
        "supernovae": sorted((folder / "raw").iterdir())[1::2],
        "simulated quasars and artefacts": quasars,
        "of simulated noise": [
            dracula.Spectrum(wavelength, rng.normal(1, size, len(wavelength))) for size in np.geomspace(0.02, 3, 50)
        ],
    }


def speed(bench: Bench) -> Results:
    keys = _keys(bench, "lamost")
    folder = bench.project("classify", **keys)
    yield "DRAC_TRAIN on the 2,298 LAMOST rows", str(drac(folder, "TRAIN"))
    noisy = json.loads((folder / "class_data" / "metrics.json").read_text())["accuracy_by_snr"]["noise_added"]
    yield (
        "Held-out accuracy with simulated noise",
        ", ".join(f"{one['accuracy']:.2f} at S/N {one['snr']}" for one in noisy),
    )
    np.save(folder / "many.npy", many := np.tile(np.load(keys["ORG_DATA"]), (20, 1)))
    timing = drac(folder, "CLASSIFY", "--matrix", "many.npy")
    yield f"DRAC_CLASSIFY on a matrix of {len(many):,} rows", f"{timing}; {len(many) / timing.seconds:,.0f} a second"
