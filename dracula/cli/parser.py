"""A command's parser."""

import argparse
from pathlib import Path

from dracula import __version__
from dracula.project.commands import COMMANDS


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
        parser.add_argument(*names, **options)
    return parser
