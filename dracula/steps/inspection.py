"""DRAC_INSPECT: how files are understood, before a long run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dracula.config.values import Config
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.spectra.batch import read_entry
from dracula.spectra.prepare import prepare
from dracula.spectra.spectrum import Spectrum
from dracula.steps import listing
from dracula.steps.terminal import Terminal
from dracula.workspace.atomic import replacing

_MOST_PLOTTED = 24
_ERRORS = {
    "sigma": "σ",
    "variance": "a variance, turned into σ",
    "ivar": "an inverse variance, turned into σ",
}


def main(config: Config, terminal: Terminal, names: Sequence[str], *, plot: Path | None, window: bool) -> None:
    """Describe each spectrum. Files that the config's catalogue lists get its values, as in a run."""
    if plot and plot.suffix.lower() not in {".png", ".pdf", ".svg"}:
        raise InputError(f"--plot {plot}: give a file name that ends in .png, .pdf or .svg")
    files = listing.from_names(names, Path.cwd(), config.folder)
    if config.settings.CATALOG and config.resolve(config.settings.CATALOG).exists():
        catalogue = listing.from_config(config)
        terminal.say_once(*catalogue.table.notes)
        files = files.with_rows_from(catalogue)
    options, unreadable = listing.read_options(config), []
    drawn: list[tuple[str, Array, Array, Array | None]] = []
    for path, row in files.entries(slice(None)):
        for known, spectrum in read_entry(path, row, options):
            title = known["file"] + (f", spectrum {known['spectrum']}" if known.get("spectrum") else "")
            if isinstance(spectrum, InputError):
                unreadable.append(f"{title}: {spectrum}")
                continue
            facts = _facts(spectrum) | {"preprocessing": _outcome(spectrum, config)}
            terminal.say("\n".join([title, *(f"  {key + ':':<15}{value}" for key, value in facts.items() if value)]))
            drawn += [(title, spectrum.wavelength, spectrum.flux, spectrum.error)] * (len(drawn) < _MOST_PLOTTED)
    if drawn and (plot or window):
        from dracula.plotting.spectra import as_read
        from dracula.plotting.style import save
        from dracula.steps.drawing import open_windows

        figure = as_read(drawn)
        if plot:
            with replacing(plot) as scratch:
                save(figure, scratch)
            terminal.say(
                f"Wrote {plot}" + (f" (the first {len(drawn)} spectra)." if len(drawn) == _MOST_PLOTTED else ".")
            )
        if window:
            open_windows(terminal, [figure])
    if unreadable:
        raise InputError("\n".join(unreadable))


def _facts(spectrum: Spectrum) -> dict[str, object]:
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


def _outcome(spectrum: Spectrum, config: Config) -> str:
    if all(key.startswith("SPECTRA_") for key in config.values):
        return ""
    try:
        prepare(spectrum, config.group("PREPROCESS").recipe())
    except InputError as error:
        return f"would be rejected: {error}"
    return "would be kept"
