"""Each command's help, flags and step. Nothing heavy is imported here, so --help is instant."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dracula import __version__

Flag = tuple[tuple[str, ...], dict[str, Any]]


def _flag(*names: str, **options: Any) -> Flag:
    return names, options


def _switch(*names: str, help: str) -> Flag:
    return _flag(*names, action="store_true", help=help)


def _between(low: float, high: float, kind: type = float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return kind(text)

    return number


_WINDOW = _switch("-w", "--window", help="also show the plots in windows")
_NO_LABEL = _switch("-nl", "--no_label", help="leave out the labels")
_SPACES = (
    _flag(
        "-hs",
        "--horiz_space",
        type=_between(0, 5),
        metavar="F",
        help="horizontal space between panels, as a fraction",
    ),
    _flag(
        "-vs",
        "--vert_space",
        type=_between(0, 5),
        metavar="F",
        help="vertical space between panels, as a fraction",
    ),
)
_INPUT = (
    _flag("inputs", nargs="*", metavar="INPUT", help="spectrum files or folders"),
    _flag("--catalog", metavar="FILE", help="a catalogue of the files, with their redshifts"),
    _flag("--matrix", metavar="FILE", help="a ready matrix on the model's grid"),
    _flag("--redshift", type=_between(-0.02, 15), metavar="Z", help="the redshift of every input"),
    _switch("--rest-frame", help="the inputs are already in the rest frame"),
)


@dataclass(frozen=True)
class Command:
    """A console command."""

    step: str
    """The module in dracula.steps, and its function if that is not `main`."""
    summary: str
    flags: tuple[Flag, ...] = ()


COMMANDS = {
    "DRAC_DEMO": Command(
        "demo",
        "Simulate spectra, and run the whole pipeline on them.",
        (
            _flag(
                "folder",
                nargs="?",
                type=Path,
                metavar="DIR",
                help="where to work (default: demo, or demo_stars)",
            ),
            _switch("--stars", help="show the classifier on simulated stars"),
        ),
    ),
    "DRAC_INIT": Command("init", "Write a commented config.py. It never overwrites one."),
    "DRAC_INSPECT": Command(
        "inspection",
        "Show how spectrum files are understood.",
        (
            _flag("names", nargs="+", metavar="FILE", help="spectrum files or folders"),
            _flag(
                "--plot",
                nargs="?",
                type=Path,
                const=Path("inspect.png"),
                metavar="IMAGE",
                help="draw them (default: inspect.png)",
            ),
            _WINDOW,
        ),
    ),
    "DRAC_ALL": Command("everything", "Run every step that the config calls for, skipping those that are up to date."),
    "DRAC_PREPROCESS": Command("preprocess", "Turn raw spectra into a matrix, in prep_data/."),
    "DRAC_REDUCTION": Command("reduction", "Reduce every row to a few features, in red_data/."),
    "DRAC_CLUSTERING": Command("clustering", "Cluster the masked rows, in cl_data/."),
    "DRAC_QUALITY": Command("quality", "Measure how good and how stable the clusters are, in info/quality.json."),
    "DRAC_PLOT": Command(
        "plot",
        "Plot the features by cluster and by known label.",
        (
            _switch("-nd", "--no_diag", help="leave out the histograms on the diagonal"),
            _switch("-nc", "--no_colors", help="draw every point black"),
            _NO_LABEL,
            _switch("-nf", "--no_fit", help="give each panel its own axes"),
            _flag("-pp", "--plot_pars", metavar='"1 2"', help="the features to plot, counted from 1"),
            *_SPACES,
            _WINDOW,
        ),
    ),
    "DRAC_PLOT_SPECS": Command(
        "plot_specs",
        "Plot each cluster's mean spectrum.",
        (_switch("-a", "--all_spec", help="also write a page per cluster with every spectrum"), _WINDOW),
    ),
    "DRAC_COMPARISON": Command(
        "comparison", "Sweep the keys in VAR_PAR or VAR_GRID, and plot the quality of each case."
    ),
    "DRAC_COMPARISON_RUN": Command("comparison.compute", "Run a sweep without plotting it."),
    "DRAC_COMPARISON_PLOT": Command("comparison.draw", "Plot a finished sweep."),
    "DRAC_SOM": Command(
        "som",
        "Train and plot a self-organising map. Reads config_som.py if there is one.",
        (_NO_LABEL, *_SPACES, _WINDOW),
    ),
    "DRAC_SOM_RUN": Command("som.train", "Train a self-organising map without plotting it."),
    "DRAC_SOM_PLOT": Command("som.draw", "Plot a trained self-organising map.", (_NO_LABEL, *_SPACES, _WINDOW)),
    "DRAC_RECONSTRUCTION": Command(
        "reconstruction", "Measure held-out residual variance against the number of features."
    ),
    "DRAC_APPLY": Command(
        "apply",
        "Put new spectra through the saved preprocessing, reducer and clusters, in applied/.",
        (
            *_INPUT,
            _flag("--errors", metavar="FILE", help="the σ of that matrix"),
            _flag(
                "--phase",
                type=_between(-1e4, 1e4),
                metavar="DAYS",
                help="the phase of every input, if it is known",
            ),
            _flag(
                "--plots",
                type=_between(0, math.inf, int),
                default=50,
                metavar="N",
                help="plot the N strangest (default: 50)",
            ),
        ),
    ),
    "DRAC_REPORT": Command("report", "Write report.html, one file that works offline."),
    "DRAC_TRAIN": Command("train", "Train and test the stellar classifier, in class_data/."),
    "DRAC_CLASSIFY": Command("classify", "Classify new spectra, in class_data/predictions.csv.", _INPUT),
}


def parser_for(name: str) -> argparse.ArgumentParser:
    """A command's parser, with the flags that all share."""
    parser = argparse.ArgumentParser(name, description=COMMANDS[name].summary)
    parser.add_argument("--version", action="version", version=f"DRACULA {__version__}")
    parser.add_argument("--config", type=Path, metavar="PATH", help="the config file (default: ./config.py)")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="KEY=VALUE",
        help="override a key; repeatable",
    )
    parser.add_argument("--quiet", action="store_true", help="print warnings and errors only")
    for names, options in COMMANDS[name].flags:
        parser.add_argument(*names, **options)
    return parser
