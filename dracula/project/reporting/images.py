"""The report's pictures."""

from collections.abc import Callable

from matplotlib.figure import Figure

from dracula.project.run import Run
from dracula.report.images import as_png


def image(run: Run, output: str, name: str, draw: Callable[[], Figure]) -> bytes:
    """The plot of this `name` that was written with an `output`, if it is a current PNG file; or else a new one."""
    name = run.config.fill(name)
    path, written = run.config.folder / name, run.record(output).get("outputs", {}).get(name)
    is_there = path.suffix == ".png" and written and written == run.fingerprints.of(path)
    return path.read_bytes() if is_there and run.is_current(run.maker(output)) else as_png(draw())
