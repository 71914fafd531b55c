"""A typer reads with its own grid, and its plots do not depend on those drawn before them."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import typical_spectrum

from dracula import Model, Spectrum, type_supernova
from dracula.analysis.type_supernova import typing_results
from dracula.identify.model import shipped
from dracula.identify.tables import TyperAsClassifier
from dracula.plots.drawing.series import save_one_of_many
from dracula.plots.drawing.style import save
from dracula.plots.drawing.typed import report


def test_a_stored_typer_reads_with_the_grid_that_it_was_trained_on(tmp_path):
    own = replace(shipped(), grid=replace(shipped().grid, range=(6000, 21000)))
    Model(classifier=TyperAsClassifier(own)).save(tmp_path / "infrared.npz")
    optical = typical_spectrum("II", 0.03)
    infrared = Spectrum(2 * optical.wavelength, optical.flux)
    ours, expected = (
        type_supernova(infrared, model=tmp_path / "infrared.npz")[0],
        type_supernova(optical, model=Model(classifier=TyperAsClassifier(shipped())))[0],
    )
    assert (ours["type"], ours["redshift"]) == ("II", expected["redshift"]) and abs(ours["redshift"] - 0.03) < 0.005


@pytest.mark.usefixtures("real_figures")
def test_a_plot_among_many_is_the_plot_alone(tmp_path):
    spectra = [typical_spectrum("Ic", 0.2, snr=1), typical_spectrum("Ia-normal", 0.05)]
    first, second = typing_results(spectra, 2, redshift=[0.2, None]).typed_plots
    save_one_of_many(figure := report(first), tmp_path / "first.png")
    save_one_of_many(report(second, figure), tmp_path / "second.png")
    save_one_of_many(report(second), tmp_path / "alone.png")
    save(report(second), tmp_path / "plain.png")
    assert (tmp_path / "second.png").read_bytes() == (tmp_path / "alone.png").read_bytes()
    # Words are set to the nearest pixel, so the two are compared in blocks of pixels.
    quick, plain = (
        np.asarray(Image.open(tmp_path / name).convert("RGBA").reduce(15), float) for name in ("alone.png", "plain.png")
    )
    assert np.abs(quick - plain).max() < 20
