"""Which config keys count when a finished model is given new spectra. Each is obeyed, or else refused."""

from dracula.core.errors import InputError
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.layout import Layout
from dracula.project.config.values import READ_KEYS, Config
from dracula.project.run import Run

AS_OBSERVED_KEYS = tuple(f"PREPROCESS_{name}" for name in ("range", "mask_observed", "mask_rest", "deredden", "r_v"))
"""The only PREPROCESS_ keys that a model can obey if it takes spectra as they were observed."""
OBEYED_KEYS = (
    *READ_KEYS,
    *("CATALOG", "CATALOG_COLUMNS", "SPECTRA_DIR", "ANNOTATIONS"),
    *("PLOT_EXT", "N_JOBS", "DASK_SCHEDULER", "DASK_TIMEOUT"),
)
"""Those that describe the input, the plots or the workers."""


def corrections_for(run: Run, layout: Layout, *, is_folders: bool) -> Corrections:
    """What the config asks to be done to spectra that a model takes as observed; nothing, for a model with a recipe.

    `is_folders` says that the config made the model. Its `PREPROCESS_range` is then that of its matrix alone.
    """
    config = run.config
    if is_folders:
        return Corrections.of(config.preprocess) if layout.is_as_observed else UNCORRECTED
    _refuse_other_steps_keys(config, layout)
    if not layout.is_as_observed:
        _refuse_another_recipe(config, layout)
        return UNCORRECTED
    if config.preprocess.range:
        low, high = config.preprocess.range
        run.terminal.say_once(f"Only {low:g} to {high:g} Å of each file, as it stands, is used (PREPROCESS_range).")
    if others := [key for key in config.values if key.startswith("PREPROCESS_") and key not in AS_OBSERVED_KEYS]:
        run.terminal.say_once(f"These keys are for DRAC_PREPROCESS, and play no part in typing: {', '.join(others)}.")
    return Corrections.of(config.preprocess, range=config.preprocess.range)


def _refuse_other_steps_keys(config: Config, layout: Layout) -> None:
    """A config file serves many steps. Without one, every key was given for this command."""
    for key in () if config.has_file else config.values:
        is_for_input = key in AS_OBSERVED_KEYS if layout.is_as_observed else key.startswith("PREPROCESS_")
        if not is_for_input and key not in OBEYED_KEYS:
            advice = "; leave it out"
            if key.startswith("PREPROCESS_"):
                advice = f", which takes spectra as they were observed; it obeys {', '.join(AS_OBSERVED_KEYS)}"
            raise InputError(f"{config.place(key)}: {key} makes no difference to a finished model{advice}")


def _refuse_another_recipe(config: Config, layout: Layout) -> None:
    """New spectra must be prepared as the training spectra were, or their features would mean something else."""
    settings = config.preprocess
    if layout.recipe is None or layout.preset_name is None:
        differing = dict.fromkeys(() if config.has_file else settings.model_fields_set, "not known")
    else:
        differing = settings.differences_from(layout.recipe, layout.preset_name)
    for name, value in differing.items():
        key = f"PREPROCESS_{name}"
        raise InputError(
            f"{config.place(key)}: {key} is {config.values[key]!r}, but for the model's training spectra it was "
            f"{value}, and new ones are prepared as those were; leave it out, or train a model with it"
        )
