#!/usr/bin/env python3
"""Measure DRACULA beside its peers on real data, and print the results as Markdown tables."""

import argparse
import os
import platform
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks import (
    autoencoder,
    consistency,
    discovery,
    evidence,
    evolution,
    kinds,
    lines,
    load,
    pipeline,
    presets,
    rare_classes,
    repeatability,
    robustness,
    scale,
    stars,
    surveys,
    toolbox,
    typer,
)
from benchmarks.harness import Bench

from dracula.core.resources import core_count

SUITES = {
    "preprocess": pipeline.preprocessing,
    "surveys": surveys.reading,
    "long": pipeline.long_text,
    "pipeline": pipeline.whole_pipeline,
    "presets": presets.stars,
    "partial": presets.partial_spectra,
    "autoencoder": autoencoder.quality,
    "apply": autoencoder.new_spectra,
    "subtypes": autoencoder.subtypes,
    "seeds": repeatability.seeds,
    "ages": repeatability.ages,
    "stability": repeatability.stability,
    "outliers": discovery.outliers,
    "rare_classes": rare_classes.rare_classes,
    "vetting": rare_classes.vetting,
    "redshifts": discovery.galaxies_and_quasars,
    "lines": lines.against_the_pipeline,
    "troubles": lines.with_troubles,
    "stripped": lines.stripped_supernovae,
    "search": discovery.search,
    "reducers": discovery.default_reducers,
    "corrupt": robustness.corrupt_rows,
    "galaxies": robustness.galaxies,
    "hosts": robustness.host_lines,
    "gaps": robustness.gaps,
    "training": autoencoder.training_rate,
    "device": autoencoder.on_this_device,
    "h2o": autoencoder.against_h2o,
    "empca": toolbox.empca,
    "som": toolbox.som,
    "paper": toolbox.papers_clusters,
    "methods": toolbox.every_pair,
    "stars": stars.accuracy,
    "published": stars.as_published,
    "parameters": stars.parameters,
    "instruments": stars.other_instruments,
    "classify": stars.speed,
    "evolution": evolution.held_out,
    "few_objects": evolution.small_samples,
    "objects": evolution.objects,
    "typing": typer.accuracy,
    "kinds": kinds.surveys,
    "star_types": kinds.stars,
    "rarer": kinds.rarer_transients,
    "redrock": kinds.against_redrock,
    "matches": evidence.matches,
    "host_light": evidence.hosts,
    "velocities": evidence.velocities,
    "epochs": evidence.objects,
    "atlas": evidence.decline_rates,
    "snid": typer.against_snid_sage,
    "checks": typer.checks_of_new_spectra,
    "decline": typer.decline_rates,
    "own_typer": typer.own_training,
    "other_kinds": consistency.other_kinds,
    "rounded": consistency.rounded_redshifts,
    "wrong_redshifts": consistency.wrong_redshifts,
    "load": load.whole_runs,
    "commands_under_load": load.each_command,
    "scale": scale.million_rows,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)} (default: all)")
    parser.add_argument("--work", type=Path, help="keep the working files here (default: a temporary folder)")
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"unknown suite {unknown.pop()}")
    if not Path(data := os.environ.get("DRACULA_DATA", ""), "snia").is_dir():
        parser.error("set DRACULA_DATA to the folder of real spectra (see docs/performance.md)")
    print(f"{platform.platform()}, {core_count()} cores, Python {platform.python_version()}")
    with nullcontext(options.work) if options.work else tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(data).absolute(), Path(work).absolute())
        for name in options.suites or SUITES:
            print(f"\n## {name}\n\n| What | Measured |\n| --- | --- |", flush=True)
            for what, measured in SUITES[name](bench):
                print(f"| {what} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
