"""The shipped typer on real spectra of objects that it was not trained on."""

import tarfile

import numpy as np
import pytest
from support import read_csv

import dracula


@pytest.fixture(scope="module")
def scored(real_data):
    stored, rows = np.load(real_data / "sn_types/spectra.npz"), read_csv(real_data / "sn_types/rows.csv")
    wavelength = stored["wavelength"]
    pairs = [(row, flux) for row, flux in zip(rows, stored["flux"], strict=True) if row["scored"] == "1"]
    return [row for row, _ in pairs], dracula.type_supernova([dracula.Spectrum(wavelength, flux) for _, flux in pairs])


def test_it_beats_a_forest_that_is_given_the_redshift(scored):
    rows, table = scored
    right, redshift = table["group"] == [row["group"] for row in rows], np.float64([row["redshift"] for row in rows])
    assert right.mean() > 0.92
    assert right[(table["probability"] >= 0.9) & (table["flag"] == "")].mean() > 0.975
    misses = np.nan_to_num(np.abs(table["redshift"] - redshift), nan=1)
    assert np.median(misses / (1 + redshift)) < 0.0016 and 0.6 < (misses <= table["redshift_error"]).mean() < 0.78


def test_raw_files_agree_with_their_binned_copies(scored, real_data, tmp_path):
    with tarfile.open(real_data / "sn_types/raw.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    places = [place for place, row in enumerate(scored[0]) if row["raw_file"]]
    raw = dracula.type_supernova([tmp_path / scored[0][place]["raw_file"] for place in places], redshift_range=(0, 1))
    assert (raw["group"] == scored[1]["group"][places]).mean() >= 0.97


def test_stars_are_no_supernovae(real_data):
    table = dracula.type_supernova(real_data / "stars/lamost_fits")
    assert (table["group"] == "not a supernova").mean() >= 0.97


def test_a_type_ia_model_flags_a_type_ic_and_a_wrong_redshift(real_data, real_supernovae):
    rows = [row for row in read_csv(real_data / "snia/catalog.csv") if abs(float(row["phase"] or "nan")) < 3]
    rows = [row for row in rows if row["source"].lower() == "cfa" and row["redshift"]]
    files, redshifts = [real_supernovae / row["file"] for row in rows], np.float64([row["redshift"] for row in rows])
    model = dracula.Model.fit(dracula.SpectrumSet.read(files, redshift=redshifts, preset="supernova"), "pca")
    line = model.apply(real_data / "faults/Ic_passes_as_Ia.dat", redshift=0.023)[0]
    assert line["flag"].startswith("another type") and line["cluster"] is np.ma.masked
    with pytest.warns(UserWarning, match="left out"):
        right, wrong = (model.apply(files, redshift=redshifts + offset)["flag"] != "" for offset in (0, 0.01))
    assert right.mean() < 0.08 and wrong.mean() > 0.75
