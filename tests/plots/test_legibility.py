"""No figure of real data has words on words, words off the page, or a legend on its data.

Other tests take the fixture `legible_figures` to check the figures that they save.
"""

import tarfile

import numpy as np
import pytest
from figures import faults_of
from matplotlib.figure import Figure
from support import Project, read_csv, write_csv

from dracula import plots


def test_the_check_sees_each_fault():
    figure = Figure()
    axes = figure.add_subplot()
    axes.plot([0, 0.5, 1], [0, 0, 0], label="flat")
    axes.legend(loc="upper left", frameon=False)
    assert faults_of(figure) == []
    axes.legend(loc="center", frameon=False)
    figure.text(0.2, 0.8, "first")
    figure.text(0.22, 0.78, "second", rotation=60)
    figure.text(0.97, 0.5, "too far")
    assert faults_of(figure) == [
        "'first' lies on 'second'",
        "'too far' is off the page",
        "the legend of 'flat' lies on the data",
    ]


@pytest.mark.parametrize(
    ("folder", "labels", "preset"),
    [
        ("survey", {"GALAXY"}, "galaxy"),
        ("survey", {"QSO"}, "quasar"),
        ("sn_types", {"Ia", "II", "IIn", "Ic"}, "transient"),
    ],
)
def test_the_figures_of_a_preset(real_data, tmp_path, legible_figures, folder, labels, preset):
    rows, stored = read_csv(real_data / folder / "rows.csv"), np.load(real_data / folder / "spectra.npz")
    wavelength, flux = stored["wavelength"], stored["flux"]
    places = [place for place, row in enumerate(rows) if row["label"] in labels and row["redshift"]]
    catalogue = []
    for place in places[:: len(places) // 60]:
        np.savetxt(tmp_path / f"{place}.dat", np.c_[wavelength, flux[place]][np.isfinite(flux[place])], "%.6g")
        catalogue.append(
            {"file": f"{place}.dat"} | {name: rows[place].get(name) for name in ("label", "subclass", "redshift")}
        )
    write_csv(tmp_path / "catalog.csv", catalogue)
    keys = {"REDUCTION_METHOD": "factors", "factors_n_components": 3, "KMeans_n_init": 3}
    Project(tmp_path, CATALOG="catalog.csv", PREPROCESS_preset=preset, **keys).run("ALL")


@pytest.mark.parametrize("folder", ["sn_types", "survey"])
def test_typed_spectra(real_data, tmp_path, folder):
    with tarfile.open(real_data / folder / "raw.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    files = sorted(path for path in tmp_path.rglob("*") if path.suffix in {".dat", ".fits"})[::18]
    assert len(files) > 4 and not [
        (file, faults) for file in files if (faults := faults_of(plots.typed_spectrum(file)))
    ]
