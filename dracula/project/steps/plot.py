"""DRAC_PLOT and DRAC_PLOT_SPECS: the features, and each cluster's spectra. The flags are the original DRACULA's."""

from contextlib import nullcontext
from typing import Any

from dracula.core.errors import InputError, located
from dracula.data.rows import DRAWN_AT, are_objects
from dracula.project import commands, contents, inputs, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Step

_CORNER = "plots/plot_{R}_{C}.{PLOT}"
_SPECTRA = "plots/plot_{R}_{C}_specs.{SPECTRA}"


def _features(run: Run, out: Outputs, *, plot_pars: str | None = None, window: bool = False, **flags: Any) -> None:
    from dracula import plots
    from dracula.plots.feature_space import MOST_FEATURES, FlatFeatures, sample_note

    model, highlight = contents.model(run, with_reducer=False), run.config.settings.PLOT_HIGHLIGHT
    words = None if plot_pars is None or plot_pars.strip().upper() == "ALL" else plot_pars.replace(",", " ").split()
    if words is not None and not all(word.isdecimal() for word in words):
        raise InputError(f'--plot_pars {plot_pars!r}: give feature numbers, such as "1 2"')
    if words is None and (count := model.features.shape[1]) > MOST_FEATURES:
        run.terminal.say(f"The first {MOST_FEATURES} of {count} features are drawn; --plot_pars picks others.")
    chosen, colours = None if words is None else [int(word) for word in words], not flags.get("no_colors")
    layout = {
        "diagonal": not flags.get("no_diag"),
        "labels": not flags.get("no_label"),
        "shared_axes": not flags.get("no_fit"),
    }
    layout |= {"horizontal_space": flags.get("horiz_space", 0), "vertical_space": flags.get("vert_space", 0)}
    figures = {_CORNER: plots.corner(model, chosen, colours=colours, **layout)}
    try:
        spectra = contents.drawn_spectra(run) if highlight else None
        figures["plots/plot_{R}_{C}_isomap.{PLOT}"] = plots.isomap(
            model, spectra, highlight, colours=colours, feedback=run.terminal
        )
    except FlatFeatures as reason:
        run.terminal.say(str(reason))
    if not model.mask.all():
        figures["plots/plot_{R}_{C}_mask.{PLOT}"] = plots.mask(model, chosen, colours=colours, **layout)
    out.figures(figures, show=window)
    run.terminal.say_once(*filter(None, [sample_note(model)]))


def _spectra(run: Run, out: Outputs, *, all_spec: bool = False, window: bool = False) -> None:
    from dracula import plots
    from dracula.plots.drawing.style import save_pages

    model, phase = (
        contents.model(run, with_reducer=are_objects(contents.subjects(run).rows)),
        run.config.settings.PLOT_PHASE,
    )
    with located(run.config.place("PLOT_PHASE")) if phase is not None else nullcontext():
        spectra = contents.drawn_spectra(run, phase)
    if spectra is None:
        raise InputError(f"{run.config.path}: there are no spectra to draw; set SPECTRAL_DATA_EXTERNAL")
    out.figures({_SPECTRA: plots.mean_spectra(model, spectra)}, show=window)
    if DRAWN_AT in spectra.rows.meta:
        out.figures({"plots/plot_{R}_{C}_evolution.{SPECTRA}": plots.cluster_evolution(model)}, show=window)
    if all_spec and model.labels.max() >= 0:
        save_pages(plots.every_spectrum(model, spectra), out.path("plots/plot_{R}_{C}_specs_all.pdf"))


def _settings(*keys: str) -> Any:
    return lambda run: inputs.cluster_settings(run) | run.config.picked(*keys) | inputs.layout_settings(run)


PLOT = Step(
    "plot_{R}_{C}",
    commands.PLOT,
    _features,
    inputs=(inputs.clusters, inputs.flux),
    settings=_settings("PLOT_EXT", "PLOT_HIGHLIGHT"),
    outputs=(_CORNER,),
    in_all=sources.wants_clusters,
)
PLOT_SPECS = Step(
    "plot_{R}_{C}_specs",
    commands.PLOT_SPECS,
    _spectra,
    inputs=(inputs.clusters, inputs.flux),
    settings=_settings("PLOT_SPEC_EXT", "PLOT_PHASE"),
    outputs=(_SPECTRA,),
    in_all=lambda run: sources.wants_clusters(run) and bool(sources.flux_file(run)),
)
