"""Every key is obeyed, refused, or plainly another step's."""

import numpy as np
import pytest
from support import Project, save_spectrum, typical_spectrum

import dracula
from dracula.identify.grid import GRID
from dracula.project.config.schema import GROUPS, KEYS, Settings
from dracula.project.config.values import Config
from dracula.project.request import AS_OBSERVED_KEYS, OBEYED_KEYS, corrections_for
from dracula.project.run import Run
from dracula.project.steps.registry import STEPS
from dracula.project.terminal import Terminal

# A value of each that differs from the supernova preset's.
OTHER_RECIPE = {
    **{"preset": "transient", "range": (4200, 7000), "step": 20, "points": 200, "spacing": "log", "smooth": 110},
    **{"narrow_lines": "keep", "mask_spikes": False, "transform": "median", "continuum_width": 500},
    **{"deredshift": False, "medium": "vacuum", "max_gap": 10, "max_edge": 50, "keep_partial": True},
    **{"min_coverage": 0.9, "error_floor": 0.1, "deredden": True, "r_v": 2.5},
    **{"mask_observed": [(5000, 5100)], "mask_rest": [(5000, 5100)]},
}
OF_ROWS = {"fit_redshift": True, "keep_other_kinds": True}


def default_of(key):
    prefix, name = KEYS[key]
    return GROUPS.get(prefix, Settings).model_fields[name].default


@pytest.fixture(scope="module")
def layouts():
    return {
        "typer": GRID.layout,
        "model": dracula.SpectrumSet.read(typical_spectrum("Ia-normal", 0), rest_frame=True, preset="supernova").layout,
    }


def outcome(layout, **keys):
    try:
        return corrections_for(Run(Config.without_a_file(keys), Terminal(quiet=True), STEPS), layout, is_folders=False)
    except dracula.InputError as error:
        return str(error)


@pytest.mark.parametrize("kind", ["typer", "model"])
def test_a_finished_model_refuses_every_key_that_it_cannot_obey(layouts, kind):
    assert {f"PREPROCESS_{name}" for name in OTHER_RECIPE | OF_ROWS} == {
        key for key in KEYS if KEYS[key][0] == "PREPROCESS"
    }
    plain = outcome(layouts[kind])
    for key in KEYS.keys() - set(OBEYED_KEYS):
        name = key.removeprefix("PREPROCESS_")
        found = outcome(layouts[kind], **{key: (OTHER_RECIPE | OF_ROWS).get(name, default_of(key))})
        if kind == "typer" and key in AS_OBSERVED_KEYS:
            assert not isinstance(found, str) and found != plain, key
        elif not (kind == "model" and name in OF_ROWS):
            assert key in found


def test_a_models_own_recipe_may_be_repeated(layouts):
    own = {"preset": "supernova", "range": (4000, 7000), "step": 10, "smooth": 210, "deredden": False, "mask_rest": []}
    assert not isinstance(outcome(layouts["model"], **{f"PREPROCESS_{name}": one for name, one in own.items()}), str)


def test_each_preprocessing_key_changes_the_recipe_or_is_refused():
    def recipe(**keys):
        return str(vars(GROUPS["PREPROCESS"](**keys).with_preset("supernova").new_recipe()))

    for name, value in OTHER_RECIPE.items():
        if name in {"spacing", "r_v"}:
            with pytest.raises(dracula.InputError, match=f"PREPROCESS_{name}"):
                recipe(**{name: value})
        else:
            assert recipe(**{name: value}) != recipe(), name


def test_every_key_is_recorded_by_a_step_or_only_says_how_to_work(planted):
    """A key that no step records could change, and leave every output looking current."""
    files = {key for key in KEYS if key.endswith(("_DATA", "_EXTERNAL", "_file"))} | {
        "CATALOG",
        "SPECTRA",
        "ANNOTATIONS",
    }
    of_work = {"N_JOBS", "DASK_SCHEDULER", "DASK_TIMEOUT", "H2O_URL", "SPECTRA_DIR", "CATALOG_COLUMNS"}
    of_sweeps = {key for key in KEYS if key.startswith("VAR_")}
    changed = {"COUNT_BY": "spectrum", "SET_ASIDE_EXTREMES": False, "REDUCTION_divide_continuum": True}
    changed |= {"REDUCTION_scale": True}
    run = Run(Config(planted / "config.py", planted.keys | changed), Terminal(quiet=True), STEPS)
    recorded = {key for step in STEPS if step.name not in {"comparison", "report"} for key in step.settings(run)}
    for prefix, group in GROUPS.items():
        # Those of a method count once it is chosen, and some only beside certain others.
        is_method = prefix not in {"PREPROCESS", "SOM", "RECONSTRUCTION", "CLASSIFY"}
        recorded |= {f"{prefix}_{name}" for name in (group.model_fields if is_method else group().unused())}
    assert KEYS.keys() - recorded - files - of_work - of_sweeps == set()


@pytest.fixture
def night(tmp_path):
    project = Project(tmp_path)
    (project / "config.py").unlink()
    clean = typical_spectrum("Ia-normal", 0.05)
    save_spectrum(project / "clean.dat", clean)
    clean.flux[clean.wavelength > 7500] *= 1 + 30 * np.sin(clean.wavelength[clean.wavelength > 7500] / 40) ** 2
    save_spectrum(project / "spoilt.dat", clean)
    return project


@pytest.mark.parametrize("keys", [{"PREPROCESS_mask_observed": [(7500, 9100)]}, {"PREPROCESS_range": (3000, 7500)}])
def test_the_typer_leaves_out_what_it_is_told_to(night, keys):
    def answers(**keys):
        night.run("TYPE", "clean.dat", "spoilt.dat", "--plots", 0, **keys)
        return [row | {"file": ""} for row in night.table("typed/types.csv")]

    (clean, spoilt), (clean_part, spoilt_part) = answers(), answers(**keys)
    assert clean != spoilt and clean_part == spoilt_part != clean


def test_the_commands_refuse_through_the_same_door(night, supernovae):
    assert "PREPROCESS_smooth makes no difference" in night.refuse("TYPE", "clean.dat", PREPROCESS_smooth=50)
    assert "no ebv" in night.refuse("TYPE", "clean.dat", PREPROCESS_deredden=True)
    supernovae.configure(CLASSIFY_preset="paper", CLASSIFY_steps=5).run("PREPROCESS REDUCTION CLUSTERING TRAIN")
    supernovae.run("EXPORT", night / "model.npz")
    for command in ("APPLY", "CLASSIFY"):
        message = night.refuse(command, "clean.dat", "--model", "model.npz", PREPROCESS_deredden=True)
        assert "PREPROCESS_deredden is True, but for the model's training spectra it was False" in message
        assert "other settings" in supernovae.refuse(command, night / "clean.dat", PREPROCESS_deredden=True)
