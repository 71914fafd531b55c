"""Fingerprints of content, remembered so that a large file is read once."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any

from dracula.io.replacing import write_json

_WORTH_REMEMBERING = 2**20
_MOST_REMEMBERED = 500
# Some file systems keep times to two seconds, so a file this new could change again and look the same.
_SETTLED_NS = 2 * 10**9


class Fingerprints:
    """SHA-256 digests. One is reused only while its files keep their inode change times, which no tool can set back."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._kept: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._kept = dict(json.loads(store.read_text()))
        self._known = dict(self._kept)

    def of(self, path: Path) -> str | None:
        """The fingerprint of a file's content; None if there is no such file."""
        return self._remembered([str(path)], "one", lambda: _digest(str(path)).hex()[:32]) if path.is_file() else None

    def of_many(self, paths: Sequence[str]) -> str:
        """One fingerprint for the contents of many files, in order. A missing one counts as such."""

        def read() -> str:
            # A catalogue may name one large file in each of thousands of rows.
            by_file = {path: _digest(path) for path in set(paths)}
            return of_bytes(b"".join(by_file[path] for path in paths))

        return self._remembered(paths, "many", read)

    def _remembered(self, paths: Sequence[str], kind: str, read: Callable[[], str]) -> str:
        states, size, newest = hashlib.sha256(b"%d" % len(paths)), 0, 0
        for path in paths:
            try:
                status = os.stat(path)  # noqa: PTH116 (pathlib would triple the time)
            except (OSError, ValueError):
                states.update(b"missing,")
                continue
            states.update(b"%d:%d:%d:%d," % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            size, newest = size + status.st_size, max(newest, status.st_ctime_ns)
        if (state := f"{kind}:{states.hexdigest()[:32]}") not in self._known:
            is_settled = time.time_ns() - newest > _SETTLED_NS
            self._known[state] = read()
            if is_settled and size > _WORTH_REMEMBERING:
                self._kept = dict([*self._kept.items(), (state, self._known[state])][-_MOST_REMEMBERED:])
                with suppress(OSError):
                    write_json(self._store, self._kept)
        return str(self._known[state])


def _digest(path: str) -> bytes:
    with suppress(OSError, ValueError):
        if S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                digest = hashlib.sha256()
                while block := file.read(1 << 18):
                    digest.update(block)
                return digest.digest()
    return b"unreadable"


def of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def of_value(value: Any) -> str:
    """The fingerprint of anything that JSON can hold."""
    return of_bytes(json.dumps(value, sort_keys=True).encode())
