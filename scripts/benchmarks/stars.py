"""The stellar classifier."""

import json

import numpy as np

from benchmarks.harness import Bench, Results, drac, read_columns

TASKS = (("lamost", "AM"), ("lamost", "FK"), ("miles", "AM"), ("lamost", "AF"), ("lamost", "AFG"), ("miles", "AFGKM"))


def _keys(bench: Bench, survey: str) -> dict[str, object]:
    files = {"ORG_DATA": "flux.npy", "ROWS_DATA": "rows.csv", "WAVELENGTH_DATA": "wavelength.dat"}
    return {key: bench.data / "stars" / f"{survey}_{name}" for key, name in files.items()} | {
        "PREPROCESS_preset": "star"
    }


def accuracy(bench: Bench) -> Results:
    for survey, classes in TASKS:
        for preset in ("default", "paper"):
            keys = {"CLASSIFY_classes": list(classes), "CLASSIFY_preset": preset, "CLASSIFY_folds": 4}
            folder = bench.project(f"{survey}_{classes}_{preset}", **_keys(bench, survey), **keys)
            drac(folder, "TRAIN")
            folds = json.loads((folder / "class_data" / "metrics.json").read_text())["cross_validation"]
            others = ", ".join(
                f"{name} {score['accuracy']:.3f}" for name, score in (folds["networks"] | folds["baselines"]).items()
            )
            low, high = folds["vote"]["accuracy_interval"]
            vote = f"vote {folds['vote']['accuracy']:.3f} ({low:.3f} to {high:.3f})"
            yield (
                f"{survey} {'/'.join(classes)}, {preset}",
                f"{vote}; {others}; calibration error {folds['calibration_error']:.3f}",
            )


def speed(bench: Bench) -> Results:
    keys = _keys(bench, "lamost")
    folder = bench.project("classify", **keys)
    yield "DRAC_TRAIN on the 2,298 LAMOST rows", str(drac(folder, "TRAIN"))
    metrics = json.loads((folder / "class_data" / "metrics.json").read_text())
    yield "Held-out stars flagged as unfamiliar", f"{metrics['flagged_unfamiliar']:.1%}"
    many = np.tile(np.load(keys["ORG_DATA"]), (20, 1))
    np.save(folder / "many.npy", many)
    timing = drac(folder, "CLASSIFY", "--matrix", "many.npy")
    yield (
        f"DRAC_CLASSIFY on a matrix of {len(many):,} rows",
        f"{timing}; {len(many) / timing.seconds:,.0f} spectra a second",
    )
    drac(folder, "CLASSIFY", bench.supernovae["SPECTRA_DIR"] / "bsnip")
    flags = read_columns(folder / "class_data" / "predictions.csv")["flag"]
    yield "Supernovae flagged as unfamiliar", f"{(flags != '').mean():.1%} of {len(flags)}"
