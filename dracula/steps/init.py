"""DRAC_INIT: write a commented config."""

from collections.abc import Sequence
from pathlib import Path

from dracula.config.loader import parse_overrides
from dracula.config.reference import starter_config
from dracula.config.values import Config
from dracula.core.errors import InputError
from dracula.steps.terminal import Terminal
from dracula.workspace.atomic import replacing


def main(terminal: Terminal, path: Path, overrides: Sequence[str]) -> None:
    """Write the starter config, with any `--set` keys filled in."""
    if path.exists():
        raise InputError(f"{path} exists, and DRAC_INIT never overwrites; move it, or give another --config")
    values = parse_overrides(overrides)
    Config(path, values, dict.fromkeys(values, "--set"))
    with replacing(path) as scratch:
        scratch.write_text(starter_config(values), encoding="utf-8")
    terminal.say(f"Wrote {path}. Point its CATALOG at your spectra, then run DRAC_ALL.")
