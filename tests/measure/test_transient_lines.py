"""The velocities and widths of transients' lines, against simulated lines of known shape."""

import numpy as np
import pytest
from support import typical_spectrum, with_host_lines

from dracula import Spectrum, SpectrumSet
from dracula.data.lines import wavelengths_of
from dracula.data.units import LIGHT_SPEED, blueshifted, convert_medium
from dracula.measure.lines import fitted_lines_of
from dracula.presets.pixels import NOT_COVERED, RestPixels
from dracula.presets.transient_lines import LINES
from dracula.presets.troughs import NO_TROUGH

IN_AIR = np.arange(4000.0, 9000, 2)


def observed(flux, snr, rng):
    sigma = np.full(len(flux), 1 / snr)
    return RestPixels(convert_medium(IN_AIR, "air", "vacuum"), flux + rng.normal(0, sigma), sigma)


def profile(centre, sigma):
    return np.exp(-0.5 * (LIGHT_SPEED * (IN_AIR / centre - 1) / sigma) ** 2)


@pytest.mark.parametrize("key", [key for key, line in LINES.items() if not line.is_width])
def test_a_trough_is_found_where_it_was_put_within_its_error(key):
    rng, line, pulls = np.random.default_rng(0), LINES[key], []
    (rest,) = wavelengths_of(line.line, medium="air")
    for velocity in rng.uniform(5000, 10000, 60):
        flux = 1 - 0.35 * profile(blueshifted(rest, velocity), 2200)
        flux += 2 * profile(blueshifted(rest, velocity + 1500), 100)  # A narrow line of the host or the sky.
        found, error = line.measure([observed(flux, 12, rng)])[0]
        pulls.append((found - velocity) / error)
        assert abs(found - velocity) < 1000
    assert 0.4 < np.sqrt(np.mean(np.square(pulls))) < 1.4
    assert set(line.measure([observed(np.ones(len(IN_AIR)), 12, rng) for _ in range(20)])) == {NO_TROUGH}
    assert line.measure([observed(flux, 12, rng).within(4000, 4500)]) == [NOT_COVERED]


def test_iron_is_the_slowest_of_its_multiplet():
    flux = 1 - sum(depth * profile(blueshifted(rest, 2500), 900) for rest, depth in ((5169, 0.3), (5018, 0.4)))
    assert LINES["fe_velocity"].measure([observed(flux, 50, np.random.default_rng(0))])[0][0] == pytest.approx(
        2500, abs=200
    )


@pytest.mark.parametrize(
    ("key", "width", "wings"), [("narrow_width", 400, 1.5), ("narrow_width", 1500, 1), ("broad_width", 11000, 0)]
)
def test_a_width_is_that_of_the_core(key, width, wings):
    flux = 1 + 4 * profile(6563, width / 2.355) + wings * profile(6560, 6000 / 2.355)
    found, error = LINES[key].measure([observed(flux, 15, np.random.default_rng(0))])[0]
    assert abs(found - width) < 2 * error < 0.2 * width


def test_the_preset_measures_each_type_by_its_own_lines():
    spectra = [
        typical_spectrum(name, 0.03, phase) for name, phase in (("Ia-normal", 0), ("II", 24), ("Ic", 4), ("Ic", 4))
    ]
    spectra[3].meta["label"] = "Ib"
    lines = fitted_lines_of(SpectrumSet.read(spectra, redshift=0.03, preset="transient"))
    measured = [{key for key in (*LINES, "h_alpha") if np.isfinite(row[key])} for row in lines]
    assert measured[:2] == [{"si_velocity"}, {"fe_velocity", "h_alpha_velocity", "h_alpha"}]
    assert "o_velocity" in measured[2] and "h_alpha" not in measured[2] and measured[3] == {"he_velocity", "o_velocity"}
    assert 10000 < lines["si_velocity"][0] < 12500 and lines["h_alpha_note"][0].startswith("not measured for Ia")


def test_a_hosts_lines_leave_the_presets_rows_but_a_type_iins_stay():
    ia = typical_spectrum("Ia-normal", 0)
    interacting = np.interp(ia.wavelength, IN_AIR, 1 + 8 * profile(6563, 250) + profile(6563, 2500))
    spectra = [
        Spectrum(ia.wavelength, flux) for flux in (ia.flux, with_host_lines(ia.wavelength, ia.flux), interacting)
    ]
    usual, kept = (
        SpectrumSet.read(spectra, rest_frame=True, preset="transient", narrow_lines=how).matrix
        for how in (None, "keep")
    )
    assert np.abs(usual[1] - usual[0]).max() < 0.1 * np.abs(kept[1] - kept[0]).max()
    assert usual[2] == pytest.approx(kept[2])
