"""The console entry points, such as `dracula.cli:DRAC_ALL`: arguments in, messages and an exit status out."""

import errno
import gc
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from dracula.core.errors import InputError, RunError
from dracula.core.resources import keep_freed_memory
from dracula.project.commands import COMMANDS, TYPE

if TYPE_CHECKING:
    from dracula.project.terminal import Terminal

import argparse

from dracula import __version__

_TOOLS = {
    "DRAC_DEMO": "dracula.project.tools.demo:run_demo",
    "DRAC_INIT": "dracula.project.tools.init:write_config",
    "DRAC_INSPECT": "dracula.project.tools.inspection:inspect_files",
}
"""The commands that need no project."""


__all__ = ["main"]


def parser_for(name: str) -> argparse.ArgumentParser:
    """A command's parser, with the flags that all share."""
    parser = argparse.ArgumentParser(name, description=COMMANDS[name].summary)
    parser.add_argument("--version", action="version", version=f"DRACULA {__version__}")
    parser.add_argument("--config", type=Path, metavar="PATH", help="the config file (default: ./config.py)")
    parser.add_argument(
        "--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE", help="override a key; repeatable"
    )
    parser.add_argument("--quiet", action="store_true", help="print warnings and errors only")
    for names, options in COMMANDS[name].flags:
        if "{presets}" in options["help"]:
            from dracula.presets.registry import PRESETS

            options = options | {"help": options["help"].format(presets=", ".join(PRESETS))}
        parser.add_argument(*names, **options)
    return parser


def main(name: str, arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when done, 2 for a wrong config or input, and 1 otherwise."""
    flags = vars(parser_for(name).parse_intermixed_args(arguments))
    from dracula.project.terminal import Terminal, in_brief, write_line

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # SIGTERM unwinds like Ctrl-C, so that servers stop and scratch files go.
    previous, terminal = signal.signal(signal.SIGTERM, signal.default_int_handler), Terminal(flags.pop("quiet"))
    try:
        _dispatch(name, terminal, flags)
        return 0
    except (InputError, RunError) as error:
        message, status = str(error), 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, MemoryError, OSError) as error:
        state = "Earlier outputs are unchanged."
        if terminal.written:
            state = f"The steps that had ended wrote {in_brief(terminal.written)}; every other output is as it was."
        message, status = f"{_cause(error)}. {state}", 2 if isinstance(error, PermissionError) else 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    write_line(sys.stderr, f"{name}: {message}")
    return status


def _cause(error: BaseException) -> str:
    if not isinstance(error, OSError):
        return "out of memory" if isinstance(error, MemoryError) else "interrupted"
    if error.errno in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
        return f"the disk is full ({error.strerror}); free some space and run again"
    return str(error)


def _dispatch(name: str, terminal: "Terminal", flags: dict[str, Any]) -> None:
    from dracula.project.config.loader import lines_in, load_config, load_som_config, parse_overrides
    from dracula.project.config.values import Config
    from dracula.project.project import run_command

    keep_freed_memory()
    command, given, overrides = COMMANDS[name], flags.pop("config"), flags.pop("overrides")
    if name in _TOOLS:
        resolve_name(_TOOLS[name])(given, overrides, terminal, **flags)
        return None
    if (flags.get("model") or not command.needs_config) and not given:
        lines = lines_in(Path("config.py")) if command is TYPE else {}
        config = Config.without_a_file(lines | parse_overrides(overrides))
    elif command.reads_som_config:
        config = load_som_config(given, overrides)
    else:
        config = load_config(given or Path("config.py"), overrides)
    return run_command(command, config, terminal, flags)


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
