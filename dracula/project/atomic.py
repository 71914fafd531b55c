"""Several files that replace the earlier ones together, or not at all."""

import json
import os
from contextlib import suppress
from pathlib import Path

from dracula.core.errors import InputError
from dracula.io.replacing import write_json


def _hidden(path: Path, prefix: str) -> Path:
    return path.with_name(f".{prefix}.{path.name}")


def require_writable(path: Path) -> None:
    """Refuse a place that cannot take a file."""
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if path.is_dir():
        raise InputError(f"{path} is a folder, but an output has that name; move it")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder, so {path.name} cannot be written; move it")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"{folder} is read-only, so {path.name} cannot be written; change its permissions")


class Change:
    """Each new file is written beside its place, on the same disk, so that only renames are left for the end."""

    def __init__(self, root: Path, journal: Path) -> None:
        self._root, self._journal = root, journal
        self.names: list[str] = []
        self._displaced: dict[str, str] | None = None

    def scratch(self, name: str) -> Path:
        """Where to write the file that is to become `name`."""
        require_writable(self._root / name)
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        if name not in self.names:
            self.names.append(name)
            self._write_journal()
        return _hidden(self._root / name, "new")

    def commit(self, remove: list[str], keep_as: dict[str, str]) -> None:
        """Put the new files in place and `remove` others. Those in `keep_as` move to that path, from their folder.

        Once the journal says so the change is decided: if the process dies, `recover` completes it.
        """
        self._displaced = {name: keep_as.get(name, f".old.{Path(name).name}") for name in (*remove, *self.names)}
        done: list[tuple[Path, Path]] = []
        try:
            self._write_journal()
            self._rename(done)
        except (OSError, KeyboardInterrupt):
            for source, target in reversed(done):
                target.replace(source)
            self._displaced = None
            raise

    def close(self) -> None:
        """Complete the change if it was decided, and clear away whatever is left."""
        self._rename([])
        for name in (*self.names, *(self._displaced or ())):
            for prefix in ("new", "old") if self._displaced else ("new",):
                with suppress(OSError):
                    _hidden(self._root / name, prefix).unlink()
        self._journal.unlink(missing_ok=True)

    def _rename(self, done: list[tuple[Path, Path]]) -> None:
        for name, aside in (self._displaced or {}).items():
            path, new = self._root / name, _hidden(self._root / name, "new")
            if name in self.names and not new.exists():
                continue
            for source, target in ((path, Path(os.path.normpath(path.parent / aside))), (new, path)):
                if os.path.lexists(source):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.replace(target)
                    done.append((source, target))

    def _write_journal(self) -> None:
        write_json(self._journal, {"names": self.names, "displaced": self._displaced})

    @classmethod
    def recover(cls, root: Path, journal: Path) -> None:
        """Complete a change whose process died after it was decided, or drop one that had not got so far."""
        change, content = cls(root, journal), json.loads(journal.read_text(encoding="utf-8"))
        change.names, change._displaced = content["names"], content["displaced"]
        change.close()
