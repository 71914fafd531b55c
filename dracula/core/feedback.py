"""How long work tells of itself."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from dracula.core.arrays import Progress, no_progress


class Feedback:
    """The library's own: silent, with warnings as Python warnings. The commands' terminal shows it all."""

    def say(self, message: str) -> None:
        """A remark on how the work is done."""

    def warn(self, message: str) -> None:
        """Something that may make the result misleading."""
        # Shown at the user's own line.
        level, frame = 1, inspect.currentframe()
        while frame and frame.f_globals.get("__name__", "").startswith("dracula."):
            level, frame = level + 1, frame.f_back
        warnings.warn(message, stacklevel=level)

    @contextmanager
    def progress(self, title: str) -> Iterator[Progress]:
        """A callback for the fraction that is done."""
        yield no_progress


class ProgressOnly(Feedback):
    """Another's progress bars without its remarks, for one of many like fits."""

    def __init__(self, other: Feedback) -> None:
        self.progress = other.progress  # type: ignore[method-assign]


QUIET = Feedback()
