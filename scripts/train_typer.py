"""Rebuild the typer that comes with the package, from the training rows of the public data: see docs/typing.md."""

import argparse
from pathlib import Path

import typer_data

from dracula.identify.model import SHIPPED
from dracula.identify.training.fitting import Plan, fit_typer
from dracula.io.model_files import save_model
from dracula.io.replacing import replacing
from dracula.project.terminal import Terminal

PLAN, SEED = Plan(steps=8000), 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with sn_types/, snia/, stars/ and galaxies/")
    parser.add_argument("--output", type=Path, default=SHIPPED, help="default: the package's own file")
    arguments, terminal = parser.parse_args(), Terminal()
    examples = typer_data.examples_of([row for row in typer_data.every_row(arguments.data) if not row.is_test])
    terminal.say(f"Training on {examples.is_real.sum():,} spectra.")
    with terminal.progress("Training") as progress:
        typer = fit_typer(examples, typer_data.hosts(arguments.data), PLAN, SEED, progress)
    with replacing(arguments.output) as scratch:
        save_model(scratch, {"model": typer})
    terminal.say(f"Wrote {arguments.output} ({arguments.output.stat().st_size / 1e6:.1f} MB).")


if __name__ == "__main__":
    main()
