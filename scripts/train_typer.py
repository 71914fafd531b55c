"""Rebuild the models that DRAC_TYPE uses, from the training rows of the public data: see docs/typing.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import survey_data
import typer_data
from training.assembly import fit_identifier
from training.material import Material
from training.stars import fit_star_model
from training.transients.assembly import fit_transient_models
from training.transients.known import KnownTransients

from dracula.core.stored import Stored
from dracula.core.workers import Workers
from dracula.data.rows import object_key
from dracula.identify.identifier import SHIPPED_MODELS
from dracula.identify.model import SHIPPED, Typer
from dracula.identify.training.examples import TyperExamples
from dracula.identify.training.fitting import Plan, fit_typer, folds_of
from dracula.io.model_files import load_model, save_model
from dracula.io.replacing import replacing
from dracula.project.terminal import Terminal

PLAN, SEED = Plan(steps=14_000, members=6), 0


def material_of(data: Path, typer: Typer, examples: TyperExamples, names: list[str]) -> Material:
    """`names` are those of the real `examples`, which come first."""
    folds = folds_of(examples, PLAN, SEED)
    of_object = dict(zip(map(object_key, names), folds.tolist(), strict=False))
    others = [one for one in survey_data.scored(data) if one.label in {"galaxy", "quasar", "noise"}]
    real = [one for one in (*others, *survey_data.stars(data)) if not one.is_test and object_key(one.name) in of_object]
    return Material(
        typer,
        examples,
        folds,
        {one.name: of_object.get(object_key(one.name), -1) for one in (*others, *real)},
        real,
        survey_data.galaxies_at_rest(data),
        survey_data.galaxy_templates(data),
        survey_data.quasars_at_rest(data),
        list(survey_data.star_templates(data).values()),
    )


def save(model: Stored, path: Path, terminal: Terminal) -> None:
    with replacing(path) as scratch:
        save_model(scratch, {"model": model})
    terminal.say(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real spectra")
    parser.add_argument("--output", type=Path, default=SHIPPED.parent, help="a folder (default: the package's own)")
    parser.add_argument("--keep-typer", action="store_true", help="keep that folder's typer, which takes the longest")
    arguments, terminal, started = parser.parse_args(), Terminal(), time.monotonic()
    data, typer_file = arguments.data, arguments.output / SHIPPED.name
    every_row = typer_data.every_row(data)
    rows = [row for row in every_row if not row.is_test]
    examples = typer_data.examples_of(rows)
    if not arguments.keep_typer:
        terminal.say(f"Training the typer on {np.count_nonzero(examples.is_real):,} spectra.")
        with terminal.progress("Training") as progress:
            save(fit_typer(examples, typer_data.hosts(data), PLAN, SEED, progress), typer_file, terminal)
    typer = load_model(typer_file, "Leave out --keep-typer.")["model"]
    material = material_of(data, typer, examples, [row.name for row in rows])
    identifier = fit_identifier(material, Workers(), terminal.say)
    terminal.say("Learning the library of known supernovae, and their hosts.")
    credits = typer_data.credits_of(data, rows, {row.name for row in every_row if row.is_test})
    identifier.transients = fit_transient_models(KnownTransients.of(material, credits), material.galaxies)
    terminal.say("Learning the stars' subclasses and parameters.")
    identifier.stars = fit_star_model([one for one in survey_data.stars(data) if not one.is_test])
    save(identifier, arguments.output / SHIPPED_MODELS.name, terminal)
    terminal.say(f"It took {(time.monotonic() - started) / 60:.0f} minutes.")


if __name__ == "__main__":
    main()
