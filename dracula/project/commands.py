"""Every command, with its flags. Nothing heavy is imported here, so --help is instant."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Flag = tuple[tuple[str, ...], dict[str, Any]]


def flag(*names: str, **options: Any) -> Flag:
    """The arguments of argparse's `add_argument`."""
    return names, options


def switch(*names: str, help: str) -> Flag:
    return flag(*names, action="store_true", help=help)


def between(low: float, high: float, kind: type = float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return kind(text)

    return number


WINDOW = switch("-w", "--window", help="also show the plots in windows")
OUT = flag(
    "--out", type=Path, metavar="DIR", help="write the results here; runs with different DIR do not wait for each other"
)
LAYOUT = (
    switch("-nl", "--no_label", help="leave out the labels"),
    flag(
        "-hs", "--horiz_space", type=between(0, 5), metavar="F", help="horizontal space between panels, as a fraction"
    ),
    flag("-vs", "--vert_space", type=between(0, 5), metavar="F", help="vertical space between panels, as a fraction"),
    WINDOW,
)


@dataclass(frozen=True)
class Command:
    """A console command. It runs the steps that name it, or else a function of its own."""

    name: str
    summary: str
    flags: tuple[Flag, ...] = ()
    reads_som_config: bool = False
    uses_models_only: bool = False
    """Whether it must work without the raw training spectra, and with a catalogue that has since changed."""
    needs_config: bool = True
    """If not, it reads one only when --config names it, but for its LINES."""


_NEW_SPECTRA = (
    flag("inputs", nargs="*", metavar="INPUT", help="spectrum files or folders"),
    flag(
        "--model",
        type=Path,
        metavar="FILE",
        help="a model from DRAC_EXPORT, or ia for the atlas of type Ia; no config is then needed",
    ),
    flag("--catalog", metavar="FILE", help="a catalogue of the files, with their redshifts"),
    flag("--matrix", metavar="FILE", help="a ready matrix on the model's grid"),
    flag("--rows", metavar="FILE", help="a table with a line for each row of that matrix"),
    flag("--redshift", type=between(-0.02, 15), metavar="Z", help="the redshift of every input"),
    switch("--rest-frame", help="the inputs are already in the rest frame"),
    OUT,
)
TYPED_PLOTS = 200
APPLIED_PLOTS = 50

DEMO = Command(
    "DRAC_DEMO",
    "Simulate spectra, and run the whole pipeline on them.",
    (
        flag("folder", nargs="?", type=Path, metavar="DIR", help="where to work (default: demo, or demo_stars)"),
        switch("--stars", help="show the classifier on simulated stars"),
    ),
)
INIT = Command(
    "DRAC_INIT",
    "Write a short config.py for the catalogue or the spectra beside it. It never overwrites one.",
    (
        flag(
            "--preset",
            metavar="NAME",
            help="one of {presets} (default: what the data point to)",
        ),
        switch("--full", help="list every key, with its meaning and default"),
    ),
)
INSPECT = Command(
    "DRAC_INSPECT",
    "Show how spectrum files are understood.",
    (
        flag("names", nargs="+", metavar="FILE", help="spectrum files or folders"),
        flag(
            "--plot",
            nargs="?",
            type=Path,
            const=Path("inspect.png"),
            metavar="IMAGE",
            help="draw them (default: inspect.png)",
        ),
        WINDOW,
    ),
)
ALL = Command("DRAC_ALL", "Run every step that the config calls for, skipping those that are up to date.")
PREPROCESS = Command("DRAC_PREPROCESS", "Turn raw spectra into a matrix, in prep_data/.")
REDUCTION = Command("DRAC_REDUCTION", "Reduce every row to a few features, in red_data/.")
CLUSTERING = Command("DRAC_CLUSTERING", "Cluster the masked rows, in cl_data/.")
QUALITY = Command("DRAC_QUALITY", "Measure how good and how stable the clusters are, in info/quality.json.")
PLOT = Command(
    "DRAC_PLOT",
    "Plot the features by cluster and by known label.",
    (
        switch("-nd", "--no_diag", help="leave out the histograms on the diagonal"),
        switch("-nc", "--no_colors", help="draw every point black"),
        switch("-nf", "--no_fit", help="give each panel its own axes"),
        flag("-pp", "--plot_pars", metavar='"1 2"', help="the features to plot, counted from 1"),
        *LAYOUT,
    ),
)
PLOT_SPECS = Command(
    "DRAC_PLOT_SPECS",
    "Plot each cluster's mean spectrum.",
    (switch("-a", "--all_spec", help="also write a page per cluster with every spectrum"), WINDOW),
)
TABLES = Command("DRAC_TABLES", "Write features, clusters and measurements with their errors, in tables/.")
SOM = Command(
    "DRAC_SOM",
    "Train and plot a self-organising map. Reads config_som.py if there is one.",
    LAYOUT,
    reads_som_config=True,
)
SOM_RUN = Command("DRAC_SOM_RUN", "Train a self-organising map without plotting it.", reads_som_config=True)
SOM_PLOT = Command("DRAC_SOM_PLOT", "Plot a trained self-organising map.", LAYOUT, reads_som_config=True)
RECONSTRUCTION = Command("DRAC_RECONSTRUCTION", "Measure held-out residual variance against the number of features.")
TRAIN = Command("DRAC_TRAIN", "Train and test a classifier or a regressor, in class_data/.")
REPORT = Command("DRAC_REPORT", "Write report.html, one file that works offline.")
COMPARISON = Command("DRAC_COMPARISON", "Sweep the keys in VAR_PAR or VAR_GRID, and plot the quality of each case.")
COMPARISON_RUN = Command("DRAC_COMPARISON_RUN", "Run a sweep without plotting it.")
COMPARISON_PLOT = Command("DRAC_COMPARISON_PLOT", "Plot a finished sweep.")
EXPORT = Command(
    "DRAC_EXPORT",
    "Write the fitted models as one file, for --model and dracula.Model.load.",
    (
        flag("file", type=Path, metavar="FILE", help="by custom, a .npz"),
        switch("--with-spectra", help="include the prepared training spectra"),
    ),
    uses_models_only=True,
)
APPLY = Command(
    "DRAC_APPLY",
    "Put new spectra through the saved preprocessing, reducer and clusters, in applied/.",
    (
        *_NEW_SPECTRA,
        switch("--fit-redshift", help="fit the redshift of spectra that have none"),
        flag("--name", help="the object that every input is of"),
        flag("--errors", metavar="FILE", help="the σ of that matrix"),
        flag("--phase", type=between(-1e4, 1e4), metavar="DAYS", help="the phase of every input, if it is known"),
        flag(
            "--plots",
            type=between(0, 1e9, int),
            default=APPLIED_PLOTS,
            metavar="N",
            help=f"plot the N strangest (default: {APPLIED_PLOTS})",
        ),
    ),
    uses_models_only=True,
)
CLASSIFY = Command(
    "DRAC_CLASSIFY",
    "Classify or measure new spectra, in class_data/predictions.csv; or search for spectra like some examples.",
    (
        *_NEW_SPECTRA,
        flag(
            "--like",
            nargs="+",
            metavar="EXAMPLE",
            help="rank the input, or else the project's own spectra, by likeness to these files, names or labels",
        ),
        flag(
            "--unlike", nargs="+", metavar="EXAMPLE", help="files, names or labels of what that search should not find"
        ),
    ),
    uses_models_only=True,
)
TYPE = Command(
    "DRAC_TYPE",
    "Name each spectrum (transient, star, galaxy or quasar) and find its redshift, in typed/. It needs no config.",
    (
        flag("inputs", nargs="*", metavar="INPUT", help="spectrum files or folders"),
        flag("--catalog", metavar="FILE", help="a catalogue of the files, with any redshifts that are known"),
        flag("--redshift", type=between(-0.02, 5), metavar="Z", help="the redshift of every input"),
        flag(
            "--redshift-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="give the best solution within these"
        ),
        flag("--type", metavar="T", help="give the best solution of this type or group, such as Ic or galaxy"),
        flag(
            "--mask",
            type=float,
            nargs=2,
            action="append",
            metavar=("LOW", "HIGH"),
            help="leave out these observed wavelengths, in Å; repeatable",
        ),
        flag("--host", metavar="FILE", help="the host galaxy's own spectrum, to fit and take out"),
        flag("--library", metavar="CATALOG", help="a catalogue of your own spectra, to match beside the known ones"),
        flag("--name", help="the object that every input is of"),
        switch("--json", help="print a line of JSON for each spectrum, and nothing else"),
        switch("--rest-frame", help="the inputs are already in the rest frame"),
        OUT,
        flag("--model", type=Path, metavar="FILE", help="a typer of your own, from DRAC_TRAIN"),
        flag(
            "--plots",
            type=between(0, 1e9, int),
            default=TYPED_PLOTS,
            metavar="N",
            help=f"plot the first N (default: {TYPED_PLOTS})",
        ),
    ),
    uses_models_only=True,
    needs_config=False,
)
COMMANDS = {one.name: one for one in list(vars().values()) if isinstance(one, Command)}
