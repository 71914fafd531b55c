"""Fingerprints of files, remembered so that a large file is read once."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dracula.workspace.atomic import write_json

_WORTH_REMEMBERING = 2**20


class Fingerprints:
    """SHA-256 digests, kept in `store` for as long as a file's inode, size and time stay the same."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._known: dict[str, list[str]] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(store.read_text())

    def of(self, path: Path) -> str | None:
        """The fingerprint of a file's content; None if there is no such file."""
        if not path.is_file():
            return None
        status = path.stat()
        inode, state = f"{status.st_dev}:{status.st_ino}", f"{status.st_size}:{status.st_mtime_ns}"
        if self._known.get(inode, [""])[0] == state:
            return self._known[inode][1]
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        if status.st_size > _WORTH_REMEMBERING:
            self._known = dict([*self._known.items(), (inode, [state, digest])][-500:])
            write_json(self._store, self._known)
        return digest


def of_listing(paths: Iterable[str], names: Iterable[str]) -> str:
    """One fingerprint for many raw files, from their names, sizes and times: reading them all is the job itself."""
    digest = hashlib.sha256()
    for path, name in zip(paths, names, strict=True):
        digest.update(os.fsencode(name))
        try:
            status = os.stat(path)  # noqa: PTH116 (pathlib would triple the time)
            digest.update(b"%d:%d," % (status.st_size, status.st_mtime_ns))
        except (OSError, ValueError):
            digest.update(b"missing,")
    return digest.hexdigest()[:32]


def of_value(value: Any) -> str:
    """The fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
