"""Numbers in types.csv, against values that are known without DRACULA."""

import zlib

import numpy as np
import pytest
from support import read_csv, typical_spectrum, with_host_lines

from dracula import Spectrum, type_supernova

LIGHT_SPEED = 299792.458


@pytest.mark.parametrize("medium", [None, "air", "vacuum"])
def test_a_hosts_redshift_is_the_same_in_air_and_in_vacuum(medium):
    """A mistake of sign would be 166 km/s."""
    misses = []
    for seed, redshift in enumerate(np.linspace(0.03, 0.06, 8)):
        clean = typical_spectrum("Ia-normal", redshift, seed=seed)
        flux = with_host_lines(clean.wavelength / (1 + redshift), clean.flux, 30)
        wavelength = clean.wavelength * (1.000277 if medium == "vacuum" else 1)
        (line,) = type_supernova(Spectrum(wavelength, flux, None, {"medium": medium} if medium else {}))
        misses.append(LIGHT_SPEED * (line["host_redshift"] - redshift) / (1 + redshift))
        assert 90 < LIGHT_SPEED * line["host_redshift_error"] < 200
    assert abs(np.mean(misses)) < 30


def test_stellar_parameters_and_their_errors_are_in_their_units(real_data):
    folder = real_data / "stars"
    known = {row["name"]: row for row in read_csv(folder / "miles_parameters.csv")}
    wavelength, flux = np.loadtxt(folder / "miles_wavelength.dat"), np.load(folder / "miles_flux.npy")
    unseen = [
        (known[row["name"]], Spectrum(wavelength, one, None, {"medium": "air"}))
        for row, one in zip(read_csv(folder / "miles_rows.csv"), flux, strict=True)
        if row["name"] in known and zlib.crc32(row["name"].encode()) % 5 == 1  # The split of the shipped models.
    ]
    table = type_supernova([spectrum for _, spectrum in unseen])
    for name, usual in (("teff", 110), ("logg", 0.25), ("feh", 0.12)):
        misses = np.abs(table[name] - np.float64([row[name] or "nan" for row, _ in unseen]))
        misses, errors = misses[np.isfinite(misses)], table[f"{name}_error"][np.isfinite(misses)]
        assert len(misses) > 80 and np.median(misses) < usual and 0.5 < (misses < errors).mean() < 0.9, name
    # The library is at rest.
    velocities = table[np.isfinite(table["radial_velocity"])]
    assert (
        np.median(np.abs(velocities["radial_velocity"])) < 15
        and 1 < np.median(velocities["radial_velocity_error"]) < 40
    )
    assert np.nanmedian(table["letter_probability"]) > 0.7


def test_the_probabilities_of_a_line_agree_with_each_other():
    table = type_supernova([typical_spectrum(name, 0.04, 5, 4, 1) for name in ("Ia-normal", "Ib", "Ic", "II", "IIb")])
    groups = {"Ia": "Ia-normal Ia-91T Ia-91bg Iax Ia-CSM Ia-peculiar", "stripped": "IIb Ib Ic Ic-BL", "II": "II"}
    for line in table:
        assert sum(line[name] for name in table.colnames if name.startswith("p_")) == pytest.approx(1, abs=2e-3)
        of_group = sum(line[f"p_{name}"] for name in groups[line["group"]].split())
        assert line["probability"] == pytest.approx(of_group, abs=5e-4)
        own = of_group if line["type"] == line["group"] else line[f"p_{line['type']}"]
        assert line["type_probability"] == pytest.approx(own, abs=5e-4)
        if line["runner_up"] in groups.keys() - {line["group"]}:
            of_other = sum(line[f"p_{name}"] for name in groups[line["runner_up"]].split())
            assert line["runner_up_probability"] == pytest.approx(of_other, abs=5e-4)


def test_phases_and_decline_rates_lie_within_their_errors(real_data, real_supernovae):
    unseen = {row["name"] for row in read_csv(real_data / "snia/reference_rows.csv") if row["split"] == "test"}
    rows = [row for row in read_csv(real_data / "snia/catalog.csv") if abs(float(row["phase"] or "nan")) < 10]
    rows = [row for row in rows if row["name"] in unseen and row["source"] != "csp" and row["redshift"]]
    known = {row["name"]: row for row in read_csv(real_data / "snia/objects.csv")}
    table = type_supernova([real_supernovae / row["file"] for row in rows], redshift=[row["redshift"] for row in rows])
    for name, usual in (("phase", 2), ("dm15", 0.13), ("x1", 0.5)):
        misses = np.abs(table[name] - np.float64([(known[row["name"]] | row)[name] or "nan" for row in rows]))
        misses, errors = misses[np.isfinite(misses)], table[f"{name}_error"][np.isfinite(misses)]
        assert np.median(misses) < usual and 0.5 < (misses < errors).mean() < 0.9, name
    assert np.nanmedian(np.abs(table["match_phase"] - np.float64([row["phase"] for row in rows]))) < 2
