"""The console entry points: `dracula.cli:DRAC_ALL` and so on, one for each entry in COMMANDS."""

from collections.abc import Callable
from functools import partial

from dracula.cli.commands import COMMANDS
from dracula.cli.runner import main

__all__ = ["main"]


def __getattr__(name: str) -> Callable[[], int]:
    if name not in COMMANDS:
        raise AttributeError(name)
    return partial(main, name)
