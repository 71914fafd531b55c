"""The velocities and widths of transients' lines, against simulated lines of known shape."""

import numpy as np
import pytest
from support import typical_spectrum, with_host_lines

from dracula import Model, Spectrum, SpectrumSet, measure_quality, type_supernova
from dracula.data.units import LIGHT_SPEED, blueshifted, convert_medium
from dracula.measure.broadening import TEMPLATE
from dracula.measure.pixels import RestPixels
from dracula.measure.quantities import NOT_COVERED, TELLURIC, measure
from dracula.measure.troughs import ACROSS_A_GAP, NO_TROUGH, Trough
from dracula.prepare.measured import of_spectra
from dracula.presets.transient_lines import MEASUREMENTS, SILICON, measurements_for

TROUGHS = {one.stem: one for one in MEASUREMENTS if isinstance(one, Trough)}
IN_AIR = np.arange(4000.0, 9000, 2)


def observed(flux, snr, rng=None, redshift=np.nan):
    sigma = np.full(len(flux), 1 / snr)
    noise = (rng or np.random.default_rng(0)).normal(0, sigma)
    return RestPixels(convert_medium(IN_AIR, "air", "vacuum"), flux + noise, sigma, redshift)


def profile(centre, sigma):
    return np.exp(-0.5 * (LIGHT_SPEED * (IN_AIR / centre - 1) / sigma) ** 2)


@pytest.mark.parametrize("stem", TROUGHS)
def test_a_trough_is_found_where_it_was_put_within_its_error(stem):
    rng, line = np.random.default_rng(0), TROUGHS[stem]
    rest, velocities = convert_medium(np.array(line.rest), "vacuum", "air"), rng.uniform(5000, 10000, 60)
    # With a narrow line of the host or the sky.
    fluxes = [
        1 - 0.35 * profile(blueshifted(rest, one), 2200) + 2 * profile(blueshifted(rest, one + 1500), 100)
        for one in velocities
    ]
    found, error, _ = measure(line, [observed(one, 12, rng) for one in fluxes])[f"{stem}_velocity"]
    assert np.abs(found - velocities).max() < 1000
    assert 0.4 < np.sqrt(np.mean(((found - velocities) / error) ** 2)) < 1.4
    others = [*(observed(np.ones(len(IN_AIR)), 12, rng) for _ in range(20)), observed(fluxes[0], 12).within(4000, 4500)]
    assert measure(line, others)[f"{stem}_velocity"].note.tolist() == [NO_TROUGH] * 20 + [NOT_COVERED]


@pytest.mark.parametrize("stem", TROUGHS)
def test_a_pseudo_equivalent_width_is_the_area_of_the_trough(stem):
    centre = blueshifted(TROUGHS[stem].rest, 8000)
    flux = (2 - IN_AIR / 7000) * (1 - 0.4 * profile(centre, 1900))
    width = measure(TROUGHS[stem], [observed(flux, 80)])[f"{stem}_pew"].value[0]
    assert width == pytest.approx(0.4 * np.sqrt(2 * np.pi) * 1900 / LIGHT_SPEED * centre, rel=0.07)


def test_a_minimum_in_a_telluric_band_or_a_gap_is_blank():
    band, oxygen = 1 - 0.5 * profile(7620 / 1.01, 1200), 1 - 0.4 * profile(7400, 2500)
    spectra = [observed(flux, 40, redshift=0.01) for flux in (band, oxygen, oxygen)]
    spectra[2] = spectra[2][np.abs(IN_AIR - 7400) > 25]
    found = measure(TROUGHS["o"], spectra)
    assert found["o_velocity"].note.tolist() == found["o_pew"].note.tolist() == [TELLURIC, "", ACROSS_A_GAP]
    assert np.isfinite(found["o_velocity"].value).tolist() == [False, True, False]
    assert "may lie in a telluric band" in measure(TROUGHS["o"], [observed(oxygen, 40)])["o_velocity"].note[0]


@pytest.mark.parametrize(
    "flux",
    [
        IN_AIR / 6000,
        1 + 0.01 * np.sin(IN_AIR / 50),
        1 - 0.3 * profile(6200, 2900) + 3 * profile(6563, 4100),
        1 - 0.15 * profile(5900, 1500),
        1 - 0.5 * profile(5850, 1200),
        1 - 0.3 * profile(6050, 1200) - 0.3 * profile(6280, 1200),
    ],
    ids=["no line", "ripples", "hydrogen", "too weak to be so fast", "slow sodium", "iron's troughs"],
)
def test_a_minimum_that_is_not_silicon_has_no_velocity(flux):
    assert np.isnan(measure(SILICON, [observed(flux, 50)])["si_velocity"].value[0])


def test_silicon_may_be_slow_or_fast_and_must_stand_out_of_the_noise():
    slow, fast = 1 - 0.15 * profile(blueshifted(6355, 4000), 1300), 1 - 0.6 * profile(blueshifted(6355, 22000), 4500)
    found = measure(SILICON, [observed(slow, 50), observed(fast, 50), observed(slow, 1)])["si_velocity"].value
    assert found == pytest.approx([4000, 22000, np.nan], abs=400, nan_ok=True)


def test_a_trough_that_noise_could_make_has_no_velocity():
    flux = 1 - 0.15 * np.exp(-0.5 * ((IN_AIR - 6120) / 60) ** 2)
    found = measure(SILICON, [observed(flux, 2), observed(flux, 50)])["si_velocity"].value
    assert np.isnan(found).tolist() == [True, False]


def test_carbon_is_a_notch_on_the_red_shoulder_of_silicon():
    plain = 1 - 0.5 * profile(blueshifted(6355, 11000), 2500)
    found = measure(
        SILICON, [observed(plain - depth * profile(blueshifted(6580, 12000), 1100), 100) for depth in (0.1, 0)]
    )
    assert found["c_ii_velocity"].value == pytest.approx([12000, np.nan], abs=300, nan_ok=True)
    assert found["c_ii_pew"].value == pytest.approx([5.8, 0], abs=1.5)


def test_iron_is_the_slowest_of_its_multiplet():
    flux = 1 - sum(depth * profile(blueshifted(rest, 2500), 900) for rest, depth in ((5169, 0.3), (5018, 0.4)))
    assert measure(TROUGHS["fe"], [observed(flux, 50)])["fe_velocity"].value[0] == pytest.approx(2500, abs=200)


@pytest.mark.parametrize(("velocity", "broadening"), [(9000, 0), (16000, 9000), (28000, 18000)])
def test_blended_iron_gives_back_the_shift_and_the_broadening_of_its_template(velocity, broadening):
    from scipy.ndimage import gaussian_filter1d

    with np.load(TEMPLATE) as stored:
        grid, lines = stored["logarithm"], stored["lines"]
    lines = gaussian_filter1d(lines, max(broadening, 1) / 2.355 / LIGHT_SPEED / (grid[1] - grid[0]))
    flux = np.exp(np.interp(np.log(IN_AIR / blueshifted(5169, velocity)), grid, lines)) * (IN_AIR / 5000) ** -2
    found = measure(measurements_for("Ic-BL")[0], [observed(flux, 20), observed((IN_AIR / 5000) ** -2, 20)])
    assert found["fe_velocity"].value == pytest.approx([velocity, np.nan], abs=800, nan_ok=True)
    assert found["fe_broadening"].value[0] == pytest.approx(broadening, abs=2500, rel=0.2)


def test_a_broad_lined_type_ic_is_the_faster():
    spectra = [typical_spectrum(name, 0.03, 2) for name in ("Ic", "Ic-BL")]
    found = type_supernova(spectra, redshift=0.03001, n_jobs=1)
    assert found["velocity_line"].tolist() == ["Fe II 5169"] * 2
    assert 6000 < found["velocity"][0] < 14000 < found["velocity"][1]


@pytest.mark.parametrize(
    ("key", "width", "wings"),
    [
        ("narrow_width", 400, 1.5),
        ("narrow_width", 1500, 1),
        ("narrow_width", 2400, 0),
        ("narrow_width", 2800, 0),
        ("narrow_width", 3400, 0),
        ("broad_width", 11000, 0),
    ],
)
def test_a_width_is_that_of_the_core(key, width, wings):
    flux = 1 + 4 * profile(6563, width / 2.355) + wings * profile(6560, 6000 / 2.355)
    line = next(one for one in MEASUREMENTS if one.quantities[0].key == key)
    (found,), (error,), _ = measure(line, [observed(flux, 15)])[key]
    assert abs(found - width) < 2 * error < 0.2 * width


def test_a_wide_core_is_parted_from_its_wings():
    widths = [2400, 2800, 3400]
    fluxes = (1 + 3 * profile(6563, width / 2.355) + profile(6560, 6000 / 2.355) for width in widths)
    found = measure(measurements_for("IIn")[0], [observed(flux, 100) for flux in fluxes])["narrow_width"]
    assert found.value == pytest.approx(widths, rel=0.03)


def test_the_preset_measures_each_type_by_its_own_lines():
    spectra = [
        typical_spectrum(name, 0.03, phase) for name, phase in (("Ia-normal", 0), ("II", 24), ("Ic", 4), ("Ic", 4))
    ]
    spectra[3].meta["label"] = "Ib"
    prepared = SpectrumSet.read(spectra, redshift=0.03, preset="transient")
    lines = of_spectra(prepared)
    measured = [{key for key in lines if np.isfinite(lines[key].value[row]) and "pew" not in key} for row in range(4)]
    assert measured[:2] == [{"si_velocity", "si_5972_velocity"}, {"fe_velocity", "h_alpha_velocity", "h_alpha"}]
    assert measured[2] == {"fe_velocity", "fe_broadening", "o_velocity"}
    assert measured[3] == measured[2] | {"he_velocity"}
    assert 10000 < lines["si_velocity"].value[0] < 12500 and lines["h_alpha"].note[0].startswith("not measured for Ia")


def test_a_clusters_table_shows_the_lines_of_its_members_types():
    spectra = [typical_spectrum(name, 0.03, phase) for name in ("Ia-normal", "Ic") for phase in range(-3, 5)]
    for number, one in enumerate(spectra):
        one.meta |= {"label": "Ia" if number < 8 else "Ic", "phase": 0, "name": f"S{number}"}
    prepared = SpectrumSet.read(spectra, redshift=0.03001, preset="transient")
    quality = measure_quality(Model.fit(prepared, "pca", n_clusters=2), prepared, resamples=0).figures
    assert set(quality["measurements"]) == {"si_velocity", "fe_velocity", "o_velocity"}
    shown = {tuple(line[key] is not None for key in ("si_velocity", "fe_velocity")) for line in quality["clusters"]}
    assert shown == {(True, False), (False, True)}


def test_a_hosts_redshift_needs_two_lines_outside_the_telluric_bands():
    def with_lines(redshift, *rests):
        """From 4000 Å on, since the mean type Ia has a trace of its hosts' [O II]."""
        clean = typical_spectrum("Ia-normal", redshift)
        known = np.isfinite(clean.flux)
        wavelength = np.arange(4000 * (1 + redshift), 9000, 2.0)
        flux = np.interp(wavelength, clean.wavelength[known], clean.flux[known] / np.nanmedian(clean.flux))
        flux += sum(np.exp(-0.5 * ((wavelength / (1 + redshift) - rest) / 3) ** 2) for rest in rests)
        return Spectrum(wavelength, flux + np.random.default_rng(1).normal(0, 0.02, len(flux)))

    spectra = [with_lines(0.035, 6562.8), with_lines(0.035, 6562.8, 5006.8), with_lines(0.163, 6562.8, 6583.5)]
    found = type_supernova(spectra, n_jobs=1)
    assert found["host_redshift"].tolist() == pytest.approx([np.nan, 0.035, np.nan], abs=3e-4, nan_ok=True)
    assert found["host_lines"].tolist() == ["", "Hα; [O III] 5007", ""]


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
