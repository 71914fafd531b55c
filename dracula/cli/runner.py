"""Parse the arguments, call the step, and turn failures into messages and exit statuses."""

import errno
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from dracula.cli.commands import COMMANDS, parser_for
from dracula.core.errors import InputError, RunError

_WHOLE = "Earlier outputs are unchanged."


def main(name: str, arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when done, 2 for a wrong config or input, and 1 otherwise."""
    options = vars(parser_for(name).parse_intermixed_args(arguments))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # SIGTERM unwinds like Ctrl-C, so that servers stop and scratch files go.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _dispatch(name, options)
    except InputError as error:
        return _fail(name, str(error), 2)
    except RunError as error:
        return _fail(name, str(error), 1)
    except KeyboardInterrupt:
        return _fail(name, f"interrupted. {_WHOLE}", 1)
    except MemoryError:
        return _fail(name, f"out of memory. {_WHOLE}", 1)
    except OSError as error:
        full = error.errno in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
        problem = f"the disk is full ({error.strerror}); free some space and run again" if full else str(error)
        return _fail(name, f"{problem}. {_WHOLE}", 2 if isinstance(error, PermissionError) else 1)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _fail(name: str, message: str, status: int) -> int:
    from dracula.steps.terminal import printable

    print(f"{name}: {printable(message)}", file=sys.stderr)
    return status


def _dispatch(name: str, options: dict[str, Any]) -> None:
    from dracula.config.loader import load_config, load_som_config, parse_overrides
    from dracula.config.values import Config
    from dracula.steps.run import open_run, with_default_preset
    from dracula.steps.terminal import Terminal

    given, overrides, terminal = (
        options.pop("config"),
        options.pop("overrides"),
        Terminal(options.pop("quiet")),
    )
    path = given or Path("config.py")
    module, _, function = COMMANDS[name].step.partition(".")

    def step(*args: Any) -> None:
        getattr(import_module(f"dracula.steps.{module}"), function or "main")(*args, **options)

    if module == "init":
        step(terminal, path, overrides)
    elif module == "demo":
        step(
            terminal,
            options.pop("folder") or Path("demo_stars" if options["stars"] else "demo"),
            path,
            overrides,
        )
    elif module == "inspection":
        config = (
            load_config(path, overrides)
            if given or path.exists()
            else Config(path.absolute(), parse_overrides(overrides))
        )
        step(with_default_preset(config), terminal)
    else:
        config = load_som_config(given, overrides) if module == "som" else load_config(path, overrides)
        with open_run(config, terminal, classifying=module in {"train", "classify"}) as run:
            step(run, *([_request(options)] if "inputs" in options else []))


def _request(options: dict[str, Any]) -> Any:
    from dracula.steps.new_spectra import Request

    known = {key: repr(value) for key in ("redshift", "phase") if (value := options.pop(key, None)) is not None}
    known |= {"rest_frame": "1"} if options.pop("rest_frame") else {}
    return Request(
        options.pop("inputs"),
        options.pop("catalog"),
        options.pop("matrix"),
        options.pop("errors", None),
        known,
    )
