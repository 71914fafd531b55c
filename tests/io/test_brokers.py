"""What SkyPortal and the TOM Toolkit export, simulated from their documentation."""

import json

import numpy as np
import pytest

from dracula import InputError, read_spectra

WAVELENGTH = np.arange(4000.0, 8000, 10)
FLUX = 2 + np.sin(WAVELENGTH / 300) + np.random.default_rng(0).normal(0, 0.05, len(WAVELENGTH))
SKYPORTAL = {
    "wavelengths": WAVELENGTH.tolist(),
    "fluxes": FLUX.tolist(),
    "errors": [0.05] * len(FLUX),
    "obj_id": "ZTF30aaaaaaa",
    "observed_at": "2021-03-04T06:00:00",
    "units": "erg/s/cm/cm/AA",
    "type": "source",
}
TOM = {
    "data_type": "spectroscopy",
    "timestamp": "2021-03-03T22:00:00-08:00",
    "target": 3,
    "value": {
        "wavelength": (WAVELENGTH / 10).tolist(),
        "flux": FLUX.tolist(),
        "wavelength_units": "nm",
        "flux_units": "erg / (Angstrom cm2 s)",
    },
}
PHOTOMETRY = {"data_type": "photometry", "value": {"flux": 3.0}}


def read(tmp_path, content):
    (tmp_path / "export").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_spectra(tmp_path / "export")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ({"status": "success", "data": SKYPORTAL}, "ZTF30aaaaaaa"),
        ({"status": "success", "data": {"obj_id": "ZTF30aaaaaaa", "spectra": [SKYPORTAL]}}, "ZTF30aaaaaaa"),
        ([SKYPORTAL | {"errors": None, "units": None, "type": "host_center"}], "ZTF30aaaaaaa host"),
        ({"count": 2, "results": [PHOTOMETRY, TOM]}, "target 3"),
        (
            TOM | {"value": {key.removesuffix("s"): one for key, one in TOM["value"].items()} | {"error": []}},
            "target 3",
        ),
    ],
)
def test_json_gives_the_spectrum_its_object_and_its_date(tmp_path, content, name):
    (spectrum,) = read(tmp_path, content)
    assert spectrum.wavelength == pytest.approx(WAVELENGTH) and spectrum.flux == pytest.approx(FLUX)
    assert (spectrum.meta["name"], spectrum.meta["mjd"]) == (name, 59277.25)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_table_of_pixels_keeps_its_epochs_apart_and_its_units(tmp_path, separator):
    lines = ["# A message", "timestamp,telescope,flux_unit,wavelength_unit,wavelength,flux,flux_error"]
    for day in (4, 9):
        lines += [
            f"2021-03-0{day} 06:00:00+00:00,FTN,mJy,Angstrom,{x},{y},0.05"
            for x, y in zip(WAVELENGTH, FLUX, strict=True)
        ]
    spectra = read(tmp_path, "\n".join(lines).replace(",", separator).replace("flux_unit", "Flux Unit"))
    assert [one.meta["mjd"] for one in spectra] == [59277.25, 59282.25]
    shape = spectra[0].flux / (FLUX / WAVELENGTH**2)
    assert shape == pytest.approx(shape[0]) and spectra[0].error / spectra[0].flux == pytest.approx(0.05 / FLUX)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"status": "error", "message": "No token"}, "holds no spectra"),
        ({"results": [PHOTOMETRY]}, "holds no spectra"),
        (SKYPORTAL | {"wavelengths": [4000, 5000]}, "differ in length"),
        (SKYPORTAL | {"fluxes": ["a"]}, "lists of numbers"),
    ],
)
def test_what_is_no_spectrum_says_so(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
