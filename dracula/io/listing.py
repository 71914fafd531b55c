"""The spectrum files that a name, a folder or a glob stands for, without what DRACULA itself wrote there."""

import glob
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dracula.core.errors import InputError

_COADD = re.compile(r"(.*/)?coadd(-[^/]+\.fits)(?:\.gz)?")


PROJECT_RECORDS = "info"
HIDDEN_RECORDS = ".dracula"
RESULT_RECORDS = ".dracula_results"
"""Where commands list what they wrote: beside a config, in a folder that has none, and in one that --out names."""
EARLIER = "earlier"
"""Beside the results for new spectra: those that a later run displaced, in folders that are named for their time."""

_DISPLACED = re.compile(rf"(.*/){EARLIER}/(?:\d{{4}}-\d\d-\d\d_\d{{6}}|run)(?:_\d+)?/")
_KEPT_AS_YOURS = re.compile(r"\.yours\d*(?=\.\w+$)")


def redshift_file_of(coadd: str, folder: Path = Path()) -> str | None:
    """The name of redrock's file for a coadd, if there is one. Both are relative to `folder`."""
    if not (parts := _COADD.fullmatch(coadd)):
        return None
    names = (f"{parts[1] or ''}{kind}{parts[2]}{ending}" for kind in ("redrock", "zbest") for ending in ("", ".gz"))
    return next((name for name in names if os.path.isfile(folder / name)), None)  # noqa: PTH113


@dataclass
class Listing:
    """Finds files, and tells DRACULA's own by its records of them, never by the names of their folders."""

    folder: Path
    """What names are relative to."""
    _ours: dict[str, list[str]] = field(default_factory=dict)
    """For each folder or glob that was given, DRACULA's own files in it."""
    _all_ours: list[str] = field(default_factory=list)
    """The folders and globs that hold nothing else."""
    _searched: set[Path] = field(default_factory=set)
    _written: set[str] = field(default_factory=set)
    _written_in: set[str] = field(default_factory=set)

    def files_named(self, name: str) -> list[str]:
        """Every file that one of the user's words stands for, in order."""
        own = Path(name).expanduser()
        if (target := self.folder / own).exists() and not target.is_dir():
            return [str(own)]
        matches = [str(own)] if target.exists() else glob.glob(str(own), root_dir=self.folder, recursive=True)  # noqa: PTH207
        found = [file for match in sorted(matches) for file in self._files_under(match)]
        if not found:
            raise InputError(f"{target}: {'there are no files in it' if matches else 'no such file'}; check the path")
        self._ours[name] = self._own_among(found)
        self._all_ours += [name] if len(self._ours[name]) == len(found) else []
        return found

    def passed_over(self, files: Collection[str]) -> tuple[set[str], list[str]]:
        """Those of all the `files` found that are no spectra of the user's, and what to say of that.

        DRACULA's own are read where nothing else was asked for, as with the folder of spectra without their hosts.
        """
        ours = {file for own in self._ours.values() for file in own}
        ours = ours if len(ours) < len(files) else set()
        notes = [f"{name} is passed over: DRACULA wrote all that is in it." for name in self._all_ours if ours]
        return ours | set(filter(None, (redshift_file_of(file, self.folder) for file in files))), notes

    def _files_under(self, name: str) -> list[str]:
        if not (self.folder / name).is_dir():
            return [name]
        found = []
        for parent, folders, files in os.walk(self.folder / name):
            prefix = Path(name) / Path(parent).relative_to(self.folder / name)
            folders[:] = [sub for sub in folders if not sub.startswith((".", "__"))]
            found += [(prefix / file).as_posix() for file in files if not file.startswith(".")]
        return sorted(found)

    def _own_among(self, files: list[str]) -> list[str]:
        places = [os.path.split(file) for file in files]
        real = {parent: (self.folder / parent).resolve() for parent in {parent for parent, _ in places}}
        for root in {root for parent in real.values() for root in (parent, *parent.parents)} - self._searched:
            self._read_records(root)
        paths = (f"{real[parent].as_posix()}/{name}" for parent, name in places)
        return [file for file, path in zip(files, paths, strict=True) if self._is_ours(path)]

    def _is_ours(self, path: str) -> bool:
        """A config counts too."""
        displaced = _DISPLACED.match(path)
        is_displaced = displaced is not None and displaced[1] in self._written_in
        return is_displaced or path.endswith(".py") or _KEPT_AS_YOURS.sub("", path) in self._written

    def _read_records(self, root: Path) -> None:
        self._searched.add(root)
        for records in (PROJECT_RECORDS, HIDDEN_RECORDS, RESULT_RECORDS):
            for record in (root / records).glob("*.json") if os.path.isdir(root / records) else ():  # noqa: PTH112
                with suppress(OSError, ValueError, KeyError, TypeError):  # It is some other file.
                    written = [record, *(root / name for name in json.loads(record.read_bytes())["outputs"])]
                    self._written |= {path.as_posix() for path in written}
                    self._written_in |= {f"{path.parent.as_posix()}/" for path in written}
