"""The console entry points: `dracula.cli:DRAC_ALL` and so on, one for each entry in COMMANDS."""

import gc
from collections.abc import Callable
from functools import partial

from dracula.cli.runner import main
from dracula.project.commands import COMMANDS

__all__ = ["main"]


def _as_a_process(name: str) -> int:
    # Importing JAX, scikit-learn and matplotlib makes a million objects that never become garbage. Python would look
    # through them again and again, and once more at exit: seconds in all.
    gc.set_threshold(100_000, 50, 50)
    try:
        return main(name)
    finally:
        gc.freeze()


def __getattr__(name: str) -> Callable[[], int]:
    if name not in COMMANDS:
        raise AttributeError(name)
    return partial(_as_a_process, name)
