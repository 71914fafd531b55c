"""The axes that a set's spectra are drawn against, with its preset's lines."""

from dataclasses import replace

from dracula.plots.drawing.spectra import Frame
from dracula.plots.drawing.style import spectral_axis
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet


def matrix_frame(layout: Layout, length: int) -> Frame:
    """The axes and marked lines for rows of this length that `layout.as_flux` gave."""
    wavelength = layout.wavelengths(length)
    frame = Frame(
        *spectral_axis(wavelength, length, layout.is_rest_frame), layout.flux_quantity, flux_name=layout.flux_name
    )
    if layout.preset and layout.lines_apply and wavelength is not None:
        return replace(frame, lines=dict(layout.preset.lines), lines_note=layout.preset.lines_note)
    return frame


def flux_frame(spectra: SpectrumSet, length: int) -> Frame:
    """The axes and marked lines for rows of this length that `spectra.flux_of` gave."""
    frame = matrix_frame(spectra.layout, length)
    return frame if spectra.flux is None else replace(frame, y_label="Flux / median")
