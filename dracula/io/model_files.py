"""Model files: arrays plus JSON in a .npz, with a format version. Loading one runs no code from it."""

import json
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.resources import require_memory
from dracula.core.stored import STORED_TYPES, Stored, flatten, rebuild
from dracula.io.migrations import FORMAT_VERSION, upgraded_content

_HOMES = (
    "dracula.model",
    "dracula.identify.identifier",
    "dracula.identify.tables",
    "dracula.predict.heads",
    "dracula.predict.paper.voting",
)
"""The modules that bring in every Stored class. The last load JAX, which a model with no networks need not wait for."""


def _type_named(tag: str) -> type[Stored]:
    for module in _HOMES:
        if tag not in STORED_TYPES:
            import_module(module)
    return STORED_TYPES[tag]


def save_model(path: Path, content: dict[str, Any]) -> None:
    """Write named Stored objects, arrays and JSON values."""
    arrays: dict[str, Array] = {}
    description = {"format_version": FORMAT_VERSION, "content": flatten(content, arrays)}
    arrays["json"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_model(path: Path, advice: str, only: str | None = None) -> dict[str, Any]:
    """What `save_model` wrote, or `only` one entry of it. `advice` ends each error."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(entry.file_size for entry in archive.infolist()), str(path), advice)
        with np.load(path, allow_pickle=False) as arrays:
            description = json.loads(arrays["json"].tobytes())
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this DRACULA reads "
                    f"up to {FORMAT_VERSION}; upgrade DRACULA"
                )
            wanted = description["content"] if only is None else {only: description["content"][only]}
            wanted = upgraded_content(wanted, version, arrays)
            content: dict[str, Any] = rebuild(wanted, arrays, _type_named)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {advice}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, KeyError, TypeError, NotImplementedError):
        raise InputError(f"{path} is damaged or is not a DRACULA model. {advice}") from None
    return content
