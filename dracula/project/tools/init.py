"""DRAC_INIT: a short config for the data that lie beside it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dracula.core.errors import InputError
from dracula.project.step import Command, flag, switch

if TYPE_CHECKING:
    from dracula.project.terminal import Terminal


def _init(given: Path | None, overrides: Sequence[str], terminal: Terminal, *, preset: str | None, full: bool) -> None:
    from dracula.io.replacing import replacing
    from dracula.project.config.loader import parse_overrides
    from dracula.project.config.reference import every_key
    from dracula.project.config.starter import Starter

    if (path := given or Path("config.py")).exists():
        raise InputError(f"{path} exists, and DRAC_INIT never overwrites; move it, or give another --config")
    starter = Starter.beside(
        path.absolute(), parse_overrides(overrides) | ({"PREPROCESS_preset": preset} if preset else {})
    )
    with replacing(path) as scratch:
        scratch.write_text(every_key(starter.values) if full else starter.text(), encoding="utf-8")
    terminal.say_once(*starter.notes, f"Wrote {path}. {starter.next_step}")


INIT = Command(
    "DRAC_INIT",
    "Write a short config.py for the catalogue or the spectra beside it. It never overwrites one.",
    (
        flag("--preset", metavar="NAME", help="supernova, transient, star or galaxy (default: what the data point to)"),
        switch("--full", help="list every key, with its meaning and default"),
    ),
    _init,
)
