"""What each output was made from, and whether that still holds."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from dracula import __version__
from dracula.core.errors import InputError
from dracula.workspace import atomic
from dracula.workspace.fingerprints import Fingerprints
from dracula.workspace.migrations import FORMAT_VERSION, upgraded_record

_LIBRARIES = (
    "numpy",
    "scipy",
    "sklearn",
    "jax",
    "optax",
    "astropy",
    "matplotlib",
    "pyarrow",
    "h2o",
    "specutils",
)


@dataclass
class Stage:
    """One step's outputs as the config now calls for them."""

    name: str
    """Its record is info/<name>.json."""
    command: str
    settings: dict[str, Any]
    inputs: dict[str, Path | str]
    """Files, or fingerprints made some other way."""
    main: str = ""
    """The output that a user may replace with their own."""
    started: float = field(default_factory=time.monotonic)


@dataclass
class Publication:
    """Outputs being written. They replace the earlier ones together, or not at all."""

    staging: Path
    names: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Results to keep in the record."""

    def path(self, name: str) -> Path:
        """Where to write the output `name`."""
        self.names.append(name)
        (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        return self.staging / name


class Workspace:
    """A folder of outputs, with their records in info/."""

    def __init__(self, root: Path, say: Callable[[str], None], user_inputs: frozenset[Path] = frozenset()) -> None:
        self.root = root
        self._say = say
        self._user_inputs = user_inputs
        self._staging = root / "info" / ".staging"
        self.fingerprints = Fingerprints(root / "info" / ".fingerprints")
        atomic.recover(self._staging, root)

    def record(self, name: str) -> dict[str, Any]:
        """The record of a stage's last run; empty if there is none."""
        path = self.root / "info" / f"{name}.json"
        if not path.exists():
            return {}
        with suppress(ValueError):
            record = json.loads(path.read_text(encoding="utf-8"))
            if isinstance(record, dict) and {"settings", "inputs", "outputs", "details"} <= record.keys():
                return upgraded_record(name, record, self.record)
        raise InputError(f"{path} is damaged; delete it and run the step again")

    def locate(self, stage: Stage, name: str) -> Path:
        """The path of an output. A name with no suffix is a matrix, in text or .npy."""
        if Path(name).suffix:
            return self.root / name
        binary, text = self.root / f"{name}.npy", self.root / f"{name}.dat"
        recorded = f"{name}.npy" in self.record(stage.name).get("outputs", {})
        return binary if binary.exists() and (recorded or not text.exists()) else text

    def is_ours(self, stage: Stage, path: Path) -> bool:
        """Whether a file is exactly what the stage last wrote there."""
        recorded = self.record(stage.name).get("outputs", {}).get(path.relative_to(self.root).as_posix())
        return recorded is not None and recorded == self.fingerprints.of(path)

    def why_stale(self, stage: Stage, path: Path | None = None) -> str | None:
        """Why a stage's outputs, or the one at `path`, no longer follow from the config; None if they do."""
        record = self.record(stage.name)
        outputs = [self.root / name for name in record.get("outputs", {})]
        if not (path.exists() if path else outputs and all(output.exists() for output in outputs)):
            return "has not been made yet"
        settings, before = atomic.plain(stage.settings), record.get("settings", {})
        if record and (changed := [key for key in settings | before if settings.get(key) != before.get(key)]):
            key = changed[0]
            return f"was made with other settings ({key} was {before.get(key)!r}, and is now {settings.get(key)!r})"
        inputs, before = self.inputs_now(stage), record.get("inputs", {})
        for role in inputs | before:
            if inputs.get(role) != before.get(role) and not self._supersedes(stage, path, stage.inputs.get(role)):
                return f"was made from other inputs ({role} changed)"
        return None

    def is_current(self, stage: Stage) -> bool:
        """Whether running a stage again would add nothing, or would only displace the user's own file."""
        main = self.locate(stage, stage.main) if stage.main else None
        theirs = main is not None and main.exists() and not self.is_ours(stage, main)
        return self.why_stale(stage, main if theirs else None) is None

    def _supersedes(self, stage: Stage, path: Path | None, source: Path | str | None) -> bool:
        """Whether the user put their own file at `path` after `source` last changed."""
        if path is None or self.is_ours(stage, path):
            return False
        if not isinstance(source, Path):
            return not self.record(stage.name)
        return path.stat().st_ctime_ns >= source.stat().st_mtime_ns

    def inputs_now(self, stage: Stage) -> dict[str, str | None]:
        """The fingerprint of each of a stage's inputs."""
        return {
            role: self.fingerprints.of(source) if isinstance(source, Path) else source
            for role, source in stage.inputs.items()
        }

    @contextmanager
    def publish(self, stage: Stage) -> Iterator[Publication]:
        """Write a stage's outputs and its record."""
        inputs = self.inputs_now(stage)
        earlier = self.record(stage.name).get("outputs", {})
        publication = Publication(self._staging)
        try:
            yield publication
            outputs = {name: self.fingerprints.of(self._staging / name) for name in publication.names}
            record = {
                "format_version": FORMAT_VERSION,
                "command": stage.command,
                "settings": stage.settings,
                "inputs": inputs,
                "outputs": outputs,
                "details": publication.details,
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "seconds": round(time.monotonic() - stage.started, 2),
                "versions": versions(),
            }
            atomic.write_json(publication.path(f"info/{stage.name}.json"), record)
            for name, fingerprint in outputs.items():
                if self.fingerprints.of(self.root / name) not in {None, fingerprint, earlier.get(name)}:
                    self._set_aside(self.root / name)
            outdated = [
                name
                for name, fingerprint in earlier.items()
                if name not in outputs and self.fingerprints.of(self.root / name) == fingerprint
            ]
            atomic.commit(self._staging, self.root, publication.names, outdated)
        finally:
            atomic.recover(self._staging, self.root)

    def _set_aside(self, path: Path) -> None:
        if path.resolve() in self._user_inputs:
            raise InputError(f"{path} is one of your inputs, and this step would write over it; move it elsewhere")
        names = (path.with_stem(f"{path.stem}.yours{number if number > 1 else ''}") for number in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        self._say(f"Your own {path.relative_to(self.root)} is kept as {kept.name}.")


def versions() -> dict[str, str]:
    """Of DRACULA, Python and the libraries in use."""
    loaded = {name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules}
    return {"dracula": __version__, "python": sys.version.split()[0], **loaded}


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Hold a folder for one run. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(root / "info" / ".lock")
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        raise InputError(f"another DRACULA command is running in {root}; wait for it, or use another folder") from None
    try:
        yield
    finally:
        lock.release()
