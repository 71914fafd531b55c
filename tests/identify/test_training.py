"""scripts/train_typer.py from end to end, on a little of the real data and for a few steps."""

import sys
from dataclasses import replace
from importlib import import_module

import numpy as np
from support import ROOT
from training import assembly, ranker, rest_models, stars

from dracula import Spectrum, type_supernova
from dracula.identify import identifier
from dracula.identify.training.fitting import Plan
from dracula.io.model_files import load_model
from dracula.nn import training


def test_the_shipped_models_can_be_trained_again(real_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script, survey_data = import_module("train_typer"), import_module("survey_data")
    monkeypatch.setattr(script, "PLAN", Plan(steps=150, members=2))
    monkeypatch.setattr(sys, "argv", ["train_typer.py", str(real_data), "--output", str(tmp_path)])
    smaller = {"_RANKED_SPECTRA": 1200, "_JUDGED_SPECTRA": 1500, "_COPIES": 1, "_CALIBRATING": 100}
    for module, values in ((assembly, smaller), (rest_models, {"_MODELLED_SPECTRA": 600, "_MOST_OF_A_CATEGORY": 100})):
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(stars, "_COPIES", 1500)
    whole = training.Schedule.__init__
    monkeypatch.setattr(
        training.Schedule, "__init__", lambda self, steps, *rest, **more: whole(self, min(steps, 400), *rest, **more)
    )
    monkeypatch.setattr(ranker, "_SCHEDULE", replace(ranker._SCHEDULE))
    script.main()

    models = load_model(tmp_path / "models.npz", "")["model"]
    monkeypatch.setattr(identifier, "shipped_identifier", lambda: models)
    unseen = [one for one in survey_data.scored(real_data) if one.is_test and one.label == "galaxy"][::10]
    table = type_supernova([Spectrum(one.spectrum.wavelength, one.spectrum.flux) for one in unseen])
    assert (np.abs(table["redshift"] - [one.redshift for one in unseen]) < 0.003).mean() > 0.6
    assert len(load_model(tmp_path / "weights.npz", "")["model"].networks) == 2
