"""DRAC_INSPECT: how files are understood, before a long run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.data.spectrum import Spectrum
from dracula.io.source import Source
from dracula.prepare.blocks import outcome
from dracula.prepare.describing import as_catalogued
from dracula.prepare.planning import choose_preset
from dracula.prepare.recipe import Recipe
from dracula.project import commands, sources
from dracula.project.config.loader import load_config, parse_overrides
from dracula.project.config.values import Config
from dracula.project.run import Run
from dracula.project.steps.registry import STEPS
from dracula.project.terminal import Terminal

_ERRORS = {
    "sigma": "σ",
    "variance": "a variance, turned into σ",
    "ivar": "an inverse variance, turned into σ",
}


_MOST_PLOTTED = 24


def how_it_was_read(spectrum: Spectrum) -> dict[str, object]:
    """By title. What is not known is empty or False."""
    meta, wavelength = spectrum.meta, spectrum.wavelength
    frame = (
        "rest frame"
        if meta.get("rest_frame")
        else "observed frame"
        if "rest_frame" in meta
        else "taken as observed frame"
    )
    redshift = f"{meta['redshift']:.6g}" if "redshift" in meta else "unknown"
    if meta.get("unused_redshift") and "redshift" not in meta:
        redshift += f" (the header says {meta['unused_redshift']:g}, but not whether it was removed)"
    return {
        "format": meta["format"],
        "columns": ", ".join(f"{role} from {name}" for role, name in meta.get("columns", {}).items()),
        "pixels": f"{len(wavelength)}, of which {np.isnan(spectrum.flux).sum()} masked",
        "range": f"{wavelength[0]:.2f} to {wavelength[-1]:.2f} Å, {meta.get('medium', 'air or vacuum not stated')}",
        "units": f"{meta['wavelength_unit']} (from {meta['wavelength_unit_from']})",
        "flux units": meta.get("flux_unit", "not stated; taken as per wavelength"),
        "errors": _ERRORS.get(meta.get("error_kind", ""), "none; they will be estimated from the scatter"),
        "redshift": f"{redshift}, {frame}",
        "object": meta.get("name"),
        "position": "ra" in meta and f"RA {meta['ra']:.5f}°, Dec {meta['dec']:+.5f}°",
        "class": ", ".join(dict.fromkeys(filter(None, (meta.get("label"), meta.get("subclass"))))),
        "S/N": "snr" in meta and f"{meta['snr']:.4g}",
        "phase": "phase" in meta and f"{meta['phase']:g} days",
        "notes": "; ".join(meta["notes"]),
    }


def inspect_files(
    given: Path | None,
    overrides: Sequence[str],
    terminal: Terminal,
    *,
    names: list[str],
    plot: Path | None,
    window: bool,
) -> None:
    """Describe each spectrum. Files that the config's catalogue lists get its values, as in a run."""

    if plot and plot.suffix.lower() not in {".png", ".pdf", ".svg"}:
        raise InputError(f"--plot {plot}: give a file name that ends in .png, .pdf or .svg")
    path = given or Path("config.py")
    config = (
        load_config(path, overrides) if given or path.exists() else Config.without_a_file(parse_overrides(overrides))
    )
    run = Run(config, terminal, STEPS)
    files = sample = sources.named_spectra(run, names, Path.cwd())
    if config.settings.CATALOG and config.resolve(config.settings.CATALOG).exists():
        files = files.with_rows_from(sample := sources.source(run))
    recipe, unreadable = _recipe(run, sample), []
    drawn: list[Any] = []
    for title, spectrum in as_catalogued(files):
        if isinstance(spectrum, InputError):
            unreadable.append(f"{title}: {spectrum}")
            continue
        facts = how_it_was_read(spectrum) | {"preprocessing": recipe and outcome(spectrum, recipe)}
        terminal.say("\n".join([title, *(f"  {key + ':':<15}{value}" for key, value in facts.items() if value)]))
        if len(drawn) < _MOST_PLOTTED:
            drawn.append((title, spectrum.wavelength, spectrum.flux, spectrum.error))
    if drawn and (plot or window):
        _draw(run, drawn, plot, window)
    if unreadable:
        raise InputError("\n".join(unreadable))


def _recipe(run: Run, sample: Source) -> Recipe | None:
    """The recipe that a run would use; None unless there is a config that prepares spectra."""

    if all(key.startswith("SPECTRA_") for key in run.config.values):
        return None
    try:
        choice = choose_preset(run.config.preprocess, sample)
    except InputError as error:
        run.terminal.warn(f"{error}.")
        return None
    run.terminal.say(str(choice))
    return run.config.preprocess.with_preset(choice.preset).recipe()


def _draw(run: Run, drawn: list[Any], plot: Path | None, window: bool) -> None:
    from dracula.plots.drawing.spectra import as_read
    from dracula.plots.drawing.style import save

    figure = as_read(drawn)
    if len(drawn) == _MOST_PLOTTED:
        run.terminal.say(f"The first {_MOST_PLOTTED} spectra are drawn.")
    if plot:
        with run.publishing_apart(plot, commands.INSPECT.name) as path:
            save(figure, path)
    if window:
        run.terminal.show([figure])
