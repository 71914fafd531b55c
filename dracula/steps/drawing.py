"""What the steps that draw have in common."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from dracula.plotting.spectra import Frame
from dracula.plotting.style import show, spectral_axis
from dracula.spectra.lines import SUPERNOVA_LINES, TYPICAL_VELOCITY, blueshifted
from dracula.steps.dataset import Dataset
from dracula.steps.terminal import Terminal


def frame_for(data: Dataset, length: int) -> Frame:
    """The axes for the dataset's spectra, with the main lines where they absorb."""
    wavelength = data.wavelength(length)
    marked = wavelength is not None and data.is_supernovae
    lines = {name: float(blueshifted(rest, TYPICAL_VELOCITY)) for name, rest in SUPERNOVA_LINES.items() if marked}
    return Frame(
        *spectral_axis(wavelength, length, marked),
        "Flux / median" if data.has_flux else "Matrix value",
        lines,
        data.flux_name,
    )


def open_windows(terminal: Terminal, figures: Sequence[Figure]) -> None:
    """The --window flag."""
    if not show(figures):
        terminal.warn("there is no display, so --window shows nothing. The plots are saved.")
