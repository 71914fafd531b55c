"""Lines that are not as most are: simulated ones whose strengths are known, and files that once gave wrong numbers."""

import numpy as np
import pytest
from simulated_survey import LIGHT_SPEED, OBSERVED, galaxy, profile, quasar
from support import read_csv

from dracula import Spectrum, SpectrumSet
from dracula.measure.pixels import RestPixels
from dracula.measure.profiles import POOR_FIT
from dracula.measure.quantities import TELLURIC, measure
from dracula.presets.registry import PRESETS

H_ALPHA, H_BETA, O_III = 6564.61, 4862.68, 5008.24


def lines_of(spectra, preset="galaxy", **settings):
    return SpectrumSet.read(spectra, preset=preset, n_jobs=1, **settings).lines


def moved(centre, velocity):
    return centre * (1 + velocity / LIGHT_SPEED)


def with_oxygen(seed, *parts):
    """A galaxy with more [O III]: the width in Å, the velocity and the σ of each part."""

    def extra(rest):
        pairs = ((O_III, 1), (4960.3, 1 / 2.98))
        return sum(
            width * share * profile(rest, moved(at, v), sigma) for width, v, sigma in parts for at, share in pairs
        )

    return galaxy(seed, redshift=0.1, h_alpha=20, extra=extra)


def test_every_file_that_gave_a_wrong_number(real_data):
    cases = [row for row in read_csv(real_data / "faults/expected.csv") if row["file"].startswith("lines/")]
    assert len(cases) == 9
    for case in cases:
        preset = "quasar" if "quasar" in case["what"] else "galaxy"
        (found,) = lines_of(real_data / "faults" / case["file"], preset, redshift=float(case["redshift_to_give"]))
        for words in map(str.split, case["right"].split(", ")):
            assert found[words[0]] == pytest.approx(float(words[-1]), rel=0.1), (case["file"], words)


@pytest.mark.parametrize(
    "parts",
    [[(20, -200, 80), (20, 200, 80)], [(40, -600, 200)], [(20, 0, 100), (20, -350, 400)]],
    ids=["double peaks", "an outflow", "a blue wing"],
)
def test_components_are_added_until_the_line_is_whole(parts):
    plain, odd = (lines_of([with_oxygen(seed, *given) for seed in range(6)]) for given in ((), parts))
    assert (odd["o_iii"] - plain["o_iii"]).tolist() == pytest.approx([40] * 6, rel=0.1)
    assert (np.abs(odd["h_alpha"] - plain["h_alpha"]) < 3 * odd["h_alpha_error"]).all()
    centroid = sum(width * velocity for width, velocity, _ in parts) / odd["o_iii"]
    assert odd["o_iii_velocity_offset"].tolist() == pytest.approx(centroid.tolist(), abs=40)


def test_lines_are_found_within_the_error_of_the_redshift():
    right = galaxy(0, redshift=0.1, h_alpha=30)
    off = right.with_meta(right.meta | {"redshift": 0.1052, "redshift_error": 0.003, "name": "off"})
    no_gas = galaxy(0, redshift=0.1, h_alpha=0, snr=5).with_meta(off.meta)
    found = lines_of([right, off, no_gas])
    for key in ("h_alpha", "n_ii", "h_alpha_flux", "h_alpha_sigma"):
        assert found[key][1] == pytest.approx(found[key][0], rel=0.02)
    assert found["h_alpha_velocity_offset"][1] == pytest.approx(-LIGHT_SPEED * np.log(1.1052 / 1.1), abs=15)
    assert found["h_alpha_note"][2] == "no line is found within the redshift's error"


def test_fluxes_are_in_the_files_units():
    def line(centre, flux):
        return flux * profile(OBSERVED, 1.2 * centre, 150)

    oxygen = line(O_III, 4e-14) + line(4960.3, 4e-14 / 2.98)
    flux = 1e-17 + line(H_ALPHA, 8e-14) + line(H_BETA, 2e-14) + oxygen
    (found,) = lines_of([Spectrum(OBSERVED, flux, flux / 100, {"redshift": 0.2, "medium": "vacuum"})], redshift=0.20001)
    truth = {"h_alpha_flux": 8e-14, "o_iii_flux": 4e-14, "balmer_decrement": 4, "h_alpha_sigma": 150}
    assert {key: found[key] for key in truth} == pytest.approx(truth, rel=0.02, abs=0)


def test_what_no_component_can_fit_widens_the_error_and_is_noted():
    def shelf(rest):
        return 0.6 * (np.abs(rest - 5008) < 25) * (rest // 6 % 2)

    plain, odd = lines_of([galaxy(0, redshift=0.1, h_alpha=20, snr=60, extra=extra) for extra in (None, shelf)])
    assert (plain["o_iii_note"], odd["o_iii_note"]) == ("", POOR_FIT)
    assert odd["o_iii_error"] > 3 * plain["o_iii_error"]


def test_a_line_in_a_telluric_band_is_blank_only_if_that_was_not_removed():
    corrected = galaxy(0, redshift=0.1612, h_alpha=30)
    absorbed = corrected.flux * (1 - 0.6 * np.exp(-0.5 * ((OBSERVED - 7622) / 22) ** 2))
    found = lines_of([corrected, Spectrum(OBSERVED, absorbed, corrected.error, corrected.meta)])
    assert found["h_alpha_note"].tolist() == ["", TELLURIC] and found["o_iii"][1] > 0


def seyfert(shape):
    rest = OBSERVED / 1.3
    line = shape(LIGHT_SPEED * np.log(rest / H_BETA))
    oxygen = 10 * (profile(rest, O_III, 170) + profile(rest, 4960.3, 170) / 2.98) + profile(rest, H_BETA, 170)
    flux = (rest / H_BETA) ** -1.5 + 60 * line / np.trapezoid(line, rest) + oxygen
    noise = np.random.default_rng(0).normal(0, 0.02, len(flux))
    return Spectrum(OBSERVED, flux + noise, np.full(len(flux), 0.02), {"redshift": 0.30001, "medium": "vacuum"})


@pytest.mark.parametrize(
    ("shape", "fwhm"),
    [
        (lambda v: 1 / (1 + (v / 600) ** 2), 1200),
        (lambda v: np.exp(-0.5 * (v / 5000) ** 2), 11775),
        (lambda v: np.exp(-0.5 * ((np.abs(v) - 3000) / 1500) ** 2), 9530),
    ],
    ids=["a Lorentzian", "very broad", "two peaks"],
)
def test_a_quasars_width_has_no_usual_shape(shape, fwhm):
    (found,) = lines_of([seyfert(shape)], "quasar")
    assert (found["h_beta"], found["h_beta_fwhm"]) == pytest.approx((60, fwhm), rel=0.1)


def test_a_width_on_the_bound_of_its_fit_is_blank():
    rest = np.geomspace(5800, 7400, 800)
    fluxes = (1 + area * profile(rest, H_ALPHA, sigma) for area, sigma in ((600, 3000), (200, 1700)))
    spectra = [RestPixels(rest * 5877 / H_ALPHA, flux, flux / 50) for flux in fluxes]
    found = measure(PRESETS["transient"].measured_for("Ibn")[0], spectra)["he_width"]
    assert np.isnan(found.value).all() and found.note[1] == "wider than can be fitted"
    (found,) = lines_of([seyfert(lambda v: np.exp(-0.5 * (v / 100) ** 2))], "quasar")
    assert np.isnan(found["h_beta_fwhm"])


@pytest.mark.parametrize(
    ("start", "end", "balnicity"), [(8000, 20000, 10000 * 2 / 3), (10000, 11900, 0), (10000, 12600, 400)]
)
def test_a_trough_gives_its_balnicity_and_leaves_the_continuum_alone(start, end, balnicity):
    plain = quasar(0, redshift=2.3, snr=40)
    outflows = LIGHT_SPEED * (1 - OBSERVED / 3.3 / np.array([[1549.06], [1399.0]]))
    flux = plain.flux * np.where((outflows > start) & (outflows < end), [[0.3], [0.5]], 1).prod(axis=0)
    (found,) = lines_of([Spectrum(OBSERVED, flux, plain.error, plain.meta)], "quasar")
    assert found["balnicity"] == pytest.approx(balnicity, rel=0.05, abs=80 * bool(balnicity))
    assert (found["slope"], found["c_iv"]) == pytest.approx((-1.5, 40), rel=0.1)


@pytest.mark.parametrize("preset", PRESETS)
def test_any_pixels_give_a_number_with_its_error_or_a_reason_and_none_depends_on_its_block(preset):
    rng, spectra = np.random.default_rng(0), []
    for _ in range(30):
        wavelength = np.geomspace(
            low := rng.uniform(1100, 6500), low * rng.uniform(1.01, 4), int(10 ** rng.uniform(0.5, 3.6))
        )
        flux = rng.choice([1, 1, 0, -1]) + rng.choice([0, 0.02, 3]) * rng.standard_cauchy(len(wavelength)).clip(
            -1e3, 1e3
        )
        sigma = np.full(len(flux), rng.choice([0, 0.05, 1e3]))
        pixels = RestPixels(wavelength, flux, sigma, rng.choice([np.nan, 0.16]), rng.choice([0, 900]), 1.0)
        spectra.append(pixels[np.sin(wavelength / rng.uniform(3, 300)) < rng.uniform(0, 2)])
    spectra += [
        RestPixels(OBSERVED / 1.1, one.flux / one.flux[9], one.error / one.flux[9]) for one in map(galaxy, range(2))
    ]
    for measurement in PRESETS[preset].measurements:
        alone = measure(measurement, spectra[-1:])
        for key, (value, error, note) in measure(measurement, spectra).items():
            assert (np.isfinite(value) == np.isfinite(error)).all() and (np.isfinite(value) | (note != "")).all(), key
            assert value[-1] == pytest.approx(alone[key].value[0], abs=0.02 * np.nan_to_num(error[-1]), nan_ok=True)
