"""DRAC_INIT: a short config for the data that lie beside it."""

from collections.abc import Sequence
from pathlib import Path

from dracula.core.errors import InputError
from dracula.io.replacing import replacing
from dracula.project.config.loader import parse_overrides
from dracula.project.config.reference import every_key
from dracula.project.terminal import Terminal
from dracula.project.tools.starter import Starter


def write_config(
    given: Path | None, overrides: Sequence[str], terminal: Terminal, *, preset: str | None, full: bool
) -> None:

    if (path := given or Path("config.py")).exists():
        raise InputError(f"{path} exists, and DRAC_INIT never overwrites; move it, or give another --config")
    starter = Starter.beside(
        path.absolute(), parse_overrides(overrides) | ({"PREPROCESS_preset": preset} if preset else {})
    )
    with replacing(path) as scratch:
        scratch.write_text(every_key(starter.values) if full else starter.text(), encoding="utf-8")
    terminal.say_once(*starter.notes, f"Wrote {path}. {starter.next_step}")
