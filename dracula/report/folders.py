"""A mailed report should not give away where the files lie. `data.annotations` knows a file by the end of its path."""

import posixpath
from collections.abc import Sequence


def shared_folder(files: Sequence[str]) -> str:
    """The folder, with its last slash, that holds all those that are full paths; or nothing."""
    folders = {posixpath.dirname(file) for file in files if file.startswith("/")}
    folder = posixpath.commonpath(folders).rstrip("/") if folders else ""
    return folder and f"{folder}/"


def shortened(files: Sequence[str], folder: str | None = None) -> list[str]:
    """Each full path as it is from that folder, or else from the one that they share."""
    folder = shared_folder(files) if folder is None else folder
    return [file.removeprefix(folder) for file in files]
