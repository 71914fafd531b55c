"""What each output was made from, and whether that still holds.

A file of the user's in an output's place is tied to its inputs too. All of this goes by content, never by date.
"""

import json
import posixpath
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from dracula import __version__
from dracula.core.errors import InputError
from dracula.io.model_files import RECORD_VERSION, upgraded_record
from dracula.io.replacing import plain, write_json
from dracula.project.atomic import Change
from dracula.project.fingerprints import Fingerprints
from dracula.project.terminal import shown_path

Inputs = dict[str, str | None]


_LIBRARIES = ("numpy", "scipy", "sklearn", "jax", "optax", "astropy", "matplotlib", "pyarrow", "h2o", "specutils")
Record = dict[str, Any]


class Edits:
    """For each output's name: the inputs that each content was tied to, and those under which it was last refused."""

    def __init__(self, store: Path) -> None:
        self._store = store

    def tie(self, name: str, content: str, inputs: Inputs) -> None:
        """Note a file before the inputs change, so that it is not later taken for one made from the new ones."""
        known = self._read()
        if content not in known.setdefault(name, {}):
            known[name][content] = inputs
            write_json(self._store, known)

    def inputs_of(self, name: str, content: str, recorded: Inputs | None, now: Inputs, ours: Collection[str]) -> Inputs:
        """What the file was made from. `recorded` is what its step last ran on, and `ours` all that steps wrote."""
        known = self._read()
        entry, before = known.setdefault(name, {}), json.dumps(known)
        if content not in entry:
            # Each step ties the edits that it finds. So this one is newer than any input that a step has replaced,
            # and than any refusal. An input of the user's own may have changed before it or after.
            follows_a_step = recorded is None or any(
                now[role] in ours for role in now if now[role] != recorded.get(role)
            )
            entry[content] = now if follows_a_step or entry.get("refused under") == now else recorded
        if entry[content] != now:
            entry["refused under"] = now
        if json.dumps(known) != before:
            write_json(self._store, known)
        return dict(entry[content])

    def _read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._store.read_text(encoding="utf-8")))
        return {}


@dataclass
class Stage:
    """A step as the config now calls for it."""

    name: str
    command: str
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=dict)


class Workspace:
    """A folder of outputs, with their records. No step may write over the `protected` files."""

    def __init__(self, root: Path, info: str, say: Callable[[str], None], protected: Collection[Path] = ()) -> None:
        self.root, self._info, self._say, self._protected = root, info, say, protected
        self.fingerprints = Fingerprints(root / info / ".fingerprints")
        self._edits = Edits(root / info / ".edits")

    def recover(self) -> None:
        """Finish whatever a killed command left. The folder must be held."""
        for journal in (self.root / self._info).glob(".pending_*"):
            Change.recover(self.root, journal)

    def record(self, name: str) -> Record:
        """The record of a stage's last run; empty if there is none."""
        if not (path := self.root / self._info / f"{name}.json").exists():
            return {}
        with suppress(ValueError):
            record = json.loads(path.read_text(encoding="utf-8"))
            if isinstance(record, dict) and {"settings", "inputs", "outputs", "details"} <= record.keys():
                return upgraded_record(name, record)
        raise InputError(f"{path} is damaged; delete it and run the step again")

    def records(self) -> dict[str, Record]:
        found = {}
        for path in (self.root / self._info).glob("[!.]*.json"):
            with suppress(InputError):
                found[path.stem] = self.record(path.stem)
        return found

    def locate(self, stage_name: str, name: str) -> Path:
        """The path of an output. A name with no suffix is a matrix, in text or .npy."""
        if Path(name).suffix:
            return self.root / name
        binary, text = self.root / f"{name}.npy", self.root / f"{name}.dat"
        recorded = f"{name}.npy" in self.record(stage_name).get("outputs", {})
        return binary if binary.exists() and (recorded or not text.exists()) else text

    def is_ours(self, stage_name: str, path: Path) -> bool:
        """Whether a file is exactly what the stage last wrote there."""
        recorded = self.record(stage_name).get("outputs", {}).get(path.relative_to(self.root).as_posix())
        return recorded is not None and recorded == self.fingerprints.of(path)

    def why_stale(self, stage: Stage, path: Path, *, check_inputs: bool = True) -> str | None:
        """Why an output no longer follows from the config; None if it does."""
        if (content := self.fingerprints.of(path)) is None:
            return "has not been made yet"
        record, is_ours = self.record(stage.name), self.is_ours(stage.name, path)
        if not is_ours and _is_damaged(path):
            return "is damaged, or is not the one that was written here"
        settings, before = plain(stage.settings), record.get("settings", {})
        if record and (key := next((key for key in settings | before if settings.get(key) != before.get(key)), None)):
            return f"was made with other settings ({key} was {before.get(key)!r}, and is now {settings.get(key)!r})"
        if not check_inputs:
            return None
        inputs = record.get("inputs", {})
        if not is_ours:
            ours = {one for other in self.records().values() for one in other["outputs"].values()}
            inputs = self._edits.inputs_of(
                path.relative_to(self.root).as_posix(), content, record.get("inputs"), stage.inputs, ours
            )
        changed = (role for role in stage.inputs | inputs if stage.inputs.get(role) != inputs.get(role))
        return next((f"was made from other inputs ({role} changed)" for role in changed), None)

    def is_current(self, stage: Stage, main: Path) -> bool:
        """Whether running a stage again would add nothing, or would only displace the user's own `main` output."""
        if main.exists() and not self.is_ours(stage.name, main):
            return self.why_stale(stage, main) is None
        outputs = [self.root / name for name in self.record(stage.name).get("outputs", {})]
        return main in outputs and not any(self.why_stale(stage, path) for path in outputs)

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(other.exists() and path.samefile(other) for other in self._protected)

    def refuse_input(self, path: Path) -> None:
        if self._is_input(path):
            raise InputError(f"{path} is one of your inputs, and this step would write over it; move it elsewhere")

    @contextmanager
    def publish(
        self, stage: Stage, amending: Record | None = None, archive: PurePosixPath | None = None
    ) -> Iterator[tuple[Change, Record]]:
        """Write a stage's outputs and its record, as one change.

        `amending` a record leaves its other outputs be. If there is an `archive`, the last run's outputs are moved to
        a new folder in it, unless this run writes them all again as they were.
        """
        change, started = Change(self.root, self.root / self._info / f".pending_{stage.name}"), time.monotonic()
        record = amending or {"format_version": RECORD_VERSION, **vars(stage), "outputs": {}, "details": {}}
        try:
            yield change, record
            earlier = self.record(stage.name).get("outputs", {})
            record["outputs"] |= {name: self.fingerprints.of(change.scratch(name)) for name in change.names}
            if not amending:
                now, seconds = datetime.now(UTC).isoformat(timespec="seconds"), round(time.monotonic() - started, 2)
                record |= {"time": now, "seconds": seconds, "versions": versions()}
            found = {name: self.fingerprints.of(self.root / name) for name in (*earlier, *change.names)}
            outdated = [name for name in earlier if name not in record["outputs"] and found[name] == earlier[name]]
            for name in (*change.names, *outdated):
                self.refuse_input(self.root / name)
            theirs = [
                name for name in change.names if found[name] not in {None, record["outputs"][name], earlier.get(name)}
            ]
            keep_as = {name: _unused_name(self.root / name) for name in theirs}
            present, archived = [name for name in earlier if found[name]], {}
            if archive and any(_would_be_lost(name, found[name], record["outputs"].get(name)) for name in present):
                folder = self._new_folder_in(archive, self.record(stage.name).get("time", ""))
                moved = {name: folder / posixpath.relpath(name, archive.parent) for name in present}
                archived = {
                    name: posixpath.relpath(path, posixpath.dirname(name) or ".") for name, path in moved.items()
                }
                outdated = [
                    name for name in present if name not in record["outputs"] and not self._is_input(self.root / name)
                ]
            self.tie_edits()
            write_json(change.scratch(f"{self._info}/{stage.name}.json"), record)
            change.commit(outdated, keep_as | archived)
        finally:
            change.close()
        for name in (name for name in keep_as if name not in archived):
            self._say(f"Your own {name} is kept as {keep_as[name]}.")
        if archived:
            self._say(f"The earlier results are kept in {shown_path(self.root / folder)}/.")

    def _new_folder_in(self, archive: PurePosixPath, made: str) -> PurePosixPath:
        """Named for the time (UTC) at which the results were `made`."""
        stamp = made[:19].replace(":", "").replace("T", "_") or "run"
        folders = (archive / (stamp + (f"_{number}" if number > 1 else "")) for number in count(1))
        return next(folder for folder in folders if not (self.root / folder).exists())

    def tie_edits(self) -> None:
        """Tie each output that the user has edited to the inputs that it was made from."""
        for record in self.records().values():
            for name, written in record["outputs"].items():
                if (content := self.fingerprints.of(self.root / name)) and content != written:
                    self._edits.tie(name, content, record["inputs"])


def _would_be_lost(name: str, content: str | None, new_content: str | None) -> bool:
    """A plot that is drawn again from the same tables may differ in its date alone."""
    return new_content is None or (content != new_content and name.endswith((".csv", ".json")))


def _is_damaged(path: Path) -> bool:
    """Nobody edits a model, or means to leave a file empty or its JSON cut short."""
    with suppress(ValueError):
        return (
            path.suffix == ".npz"
            or not path.stat().st_size
            or (path.suffix == ".json" and json.loads(path.read_bytes()) is None)
        )
    return True


def _unused_name(path: Path) -> str:
    names = (path.with_stem(f"{path.stem}.yours{number if number > 1 else ''}") for number in count(1))
    return next(name for name in names if not name.exists()).name


def versions() -> dict[str, str]:
    """The versions of DRACULA, Python and the libraries in use."""
    loaded = {name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules}
    return {"dracula": __version__, "python": sys.version.split()[0], **loaded}


@contextmanager
def locked(records: Path, patience: float = 0.5) -> Iterator[None]:
    """Hold the folder whose `records` these are, after waiting up to `patience` seconds for another command to end.

    The lock ends with the process, however that ends.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(records / ".lock")
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise InputError(
            f"another DRACULA command is running in {records.parent}; wait for it, or use another folder"
        ) from None
    try:
        yield
    finally:
        lock.release()
