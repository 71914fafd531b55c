"""Full paths, cut down so that a model or a page that is passed on does not give away where the files lie.

`data.annotations` knows a file again by the end of its path.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

_FULL = re.compile(r"(?:[A-Za-z]:|~\w*)?/")
_INSIDE_A_SENTENCE = re.compile(r"""(?<=[\s'"=(])(?:[A-Za-z]:|~\w*)?/(?:[^\s/'"]+/)+[^\s/'"]+\.\w+""")
_DEEP_ENOUGH = 3
"""Under a folder as deep as /home/someone/project, the subfolders are the sample's own, and are kept."""
_MOST_FOLDERS_SEARCHED = 50


class PrivatePaths:
    """Call it with any text. No two of the `files` get the same name."""

    def __init__(self, files: Iterable[str]) -> None:
        self._folders_of: dict[str, set[str]] = defaultdict(set)
        """By a file's own name, the folders that hold one. Those end with a slash."""
        files = list(files)
        for file in files if any(map(_FULL.match, files)) else ():
            cut = file.rfind("/") + 1
            self._folders_of[file[cut:]].add(file[:cut])
        folders = {folder for found in self._folders_of.values() for folder in found if _FULL.match(folder)}
        shared = posixpath.commonprefix(list(folders)).rpartition("/")[0] + "/"
        self._kept = {
            folder: folder.removeprefix(shared) if shared.count("/") > _DEEP_ENOUGH else "" for folder in folders
        }
        """What is left of each full folder."""
        while clashing := self._clashing_folders():
            self._kept |= {folder: _one_deeper(folder, self._kept[folder]) for folder in clashing}

    def _clashing_folders(self) -> set[str]:
        """Those that must keep more, since one of their files would get another's name."""
        clashing: set[str] = set()
        for folders in (folders for folders in self._folders_of.values() if len(folders) > 1):
            alike = defaultdict(list)
            for folder in folders:
                alike[self._kept.get(folder, folder)].append(folder)
            clashing.update(folder for group in alike.values() if len(group) > 1 for folder in group)
        return {folder for folder in clashing if self._kept.get(folder, folder) != folder}

    def __call__(self, text: str) -> str:
        """A cell that is a full path, or a sentence that holds some, without their private parts."""
        if "/" not in text:
            return text
        if _FULL.match(text) and (text.count("/") > 1 or text[: text.find("/") + 1] in self._kept):
            return self._of_path(text)
        # A folder's name may hold spaces, so the known ones are looked for first.
        for folder in sorted(self._kept, key=len, reverse=True) if len(self._kept) <= _MOST_FOLDERS_SEARCHED else ():
            text = text.replace(f" {folder}", f" {self._kept[folder]}") if len(folder) > 1 else text
        return _INSIDE_A_SENTENCE.sub(lambda path: self._of_path(path[0]), text)

    def _of_path(self, path: str) -> str:
        cut = path.rfind("/") + 1
        folder, name = path[:cut], path[cut:]
        if (kept := self._kept.get(folder)) is None:
            # A file from elsewhere must not come to name one of the sample.
            kept = ""
            while kept != folder and any(f"/{other}".endswith(f"/{kept}") for other in self._folders_of.get(name, ())):
                kept = _one_deeper(folder, kept)
        return kept + name


def _one_deeper(folder: str, kept: str) -> str:
    """The end of a `folder` that has one more of its parts than `kept`."""
    return folder[folder.rfind("/", 0, len(folder) - len(kept) - 1) + 1 :] if len(folder) - len(kept) > 1 else folder


def private_names(files: list[str]) -> list[str]:
    """Some spectra's ids, with any full path among them cut down."""
    return list(map(PrivatePaths(files), files)) if any(map(_FULL.match, files)) else files


def is_full_path(text: str) -> bool:
    """Whether it starts at the root of a disk, or at someone's home."""
    return _FULL.match(text) is not None
