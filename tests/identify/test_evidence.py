"""Matches, choices, hosts and objects, on simulated spectra."""

import json
from contextlib import chdir

import extinction
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from support import cells, save_spectrum, typical_spectrum, with_host_lines, write_csv

from dracula import InputError, Spectrum, SpectrumSet, read_spectrum, type_supernova, type_with_evidence
from dracula.data.transient_types import group_of
from dracula.embed.factors.likelihood import Pixels
from dracula.identify.identifier import shipped_transient_models
from dracula.identify.objects import joined_arms, sets_of_arms
from dracula.identify.transients.library import KnownSpectra, Library
from dracula.identify.transients.rest_frame import N_REST_BINS, REST_WAVELENGTH
from dracula.plots import typed_spectrum


def galaxy(wavelength, redshift):
    """The shipped model's mean galaxy, over its median."""
    flux = np.exp(np.interp(wavelength / (1 + redshift), REST_WAVELENGTH, shipped_transient_models().galaxy.mean))
    return flux / np.median(flux)


def part_of(spectrum, low, high, scale=1.0):
    kept = (spectrum.wavelength > low) & (spectrum.wavelength < high)
    return Spectrum(spectrum.wavelength[kept], scale * spectrum.flux[kept])


def test_similarity_is_the_weighted_correlation_lowered_by_what_is_not_covered():
    rng = np.random.default_rng(0)
    known, variance = rng.normal(size=(6, N_REST_BINS)), np.full((6, N_REST_BINS), 0.01)
    known[3:, :200], variance[3:, :200] = 0, np.inf
    names = np.array(list("aabcde"))
    about = dict.fromkeys(("name", "type", "phase_from", "reference"), names) | {"phase": np.zeros(6)}
    library = Library(KnownSpectra.covering(Pixels(known, variance, None), **about), known)
    values, noise = known[0] + known[1] + known[4] + rng.normal(size=N_REST_BINS), rng.uniform(0.01, 1, N_REST_BINS)
    found, weights = library.similarities(Pixels(values[None], noise[None], None)), 1 / (noise + 0.003)
    for one, covered, similarity in zip(known, np.isfinite(variance), found[0], strict=True):
        own = weights[covered] @ values[covered] ** 2
        correlation = weights @ (values * one) / np.sqrt(own * (weights @ one**2))
        assert similarity == pytest.approx(correlation * own / (weights @ values**2), abs=1e-5)
    best = library.best(found).places[0]
    assert names[best[:2]].tolist() == ["a", "d"] and len(set(names[best[best >= 0]])) == (best >= 0).sum()


def test_the_command_writes_what_python_gives(night):
    (night / "spectra/empty.dat").write_text("")
    lines = [json.loads(line) for line in night.run("TYPE", "spectra", "--json").splitlines()]
    with pytest.warns(UserWarning, match="left out"), chdir(night.folder):
        found = type_with_evidence("spectra")
    assert lines == json.loads(json.dumps(found.records, allow_nan=False))
    assert [line.get("group") for line in lines] == ["Ia", "II", None] and "empty" in lines[2]["reason"]
    matches = night.table("typed/matches.csv")
    assert matches == cells(found.matches) and len(matches) == 20
    assert list(matches[0])[:8] == ["file", "rank", "name", "type", "phase", "redshift", "similarity", "reference"]
    for line in lines[:2]:
        best, similarities = line["matches"][0], [one["similarity"] for one in line["matches"]]
        assert group_of(best["type"]) == line["group"] and best["name"] == line["best_match"] and best["reference"]
        assert similarities == sorted(similarities, reverse=True) and similarities[0] > 0.85
    assert abs(lines[0]["matches"][0]["phase"]) < 5 and lines[0]["velocity_line"] == "Si II 6355"
    assert lines[1]["velocity_line"] == "Fe II 5169" and lines[1]["si_velocity"] is None
    written = read_spectrum(night / "typed/host_removed/1_ia.dat")
    assert written.flux == pytest.approx(found.host_removed[0].flux, rel=1e-5, abs=1e-6)


def test_a_batch_of_fifty_prints_a_line_for_each(night):
    for number in range(48):
        (night / f"spectra/copy{number}.dat").symlink_to("ia.dat")
    assert night.run("TYPE", "spectra", "--plots", 0).count("spectra/") == 50


@pytest.mark.parametrize(("label", "group"), [("Ic", "stripped"), ("sn ii", "II"), ("galaxy", "not a supernova")])
def test_an_assumed_type_is_fitted_and_fits_worse(label, group):
    found = type_with_evidence(typical_spectrum("Ia-normal", 0.05), type=label)
    line = found.types[0]
    assert (line["group"], line["free_type"]) == (group, "Ia-normal") and line["probability"] < 0.05
    assert "the assumed type is unlikely" in line["flag"] and "unlike anything" not in line["flag"]
    assert line["delta_chi2"] > 25 and abs(line["free_redshift"] - 0.05) < 0.005
    assert {group_of(name) for name in found.matches["type"]} == ({group} if label != "galaxy" else set())


def test_a_range_gives_the_best_solution_within_it():
    spectrum = typical_spectrum("Ia-normal", 0.05)
    inside, outside = (type_supernova(spectrum, redshift_range=limits)[0] for limits in ((0.03, 0.07), (0.2, 0.3)))
    assert abs(inside["delta_chi2"]) < 5 and inside["flag"] == ""
    assert 0.2 <= outside["redshift"] <= 0.3 and outside["delta_chi2"] > 25 and "contradicts" in outside["flag"]
    assert np.isnan(outside["velocity"])


def test_a_mask_leaves_a_region_out_and_one_that_leaves_too_little_stops_only_that_spectrum(night):
    clean = typical_spectrum("Ia-normal", 0.05)
    spoilt = Spectrum(clean.wavelength, np.where(np.abs(clean.wavelength - 7400) < 150, 30, clean.flux))
    masked = type_supernova([clean, spoilt], mask=(7200, 7600))
    assert cells(masked[["type", "redshift", "best_match"]])[0] == cells(masked[["type", "redshift", "best_match"]])[1]
    save_spectrum(night / "spectra/blue.dat", part_of(clean, 3700, 5600))
    night.run("TYPE", "spectra", "--mask", 3000, 4500, "--mask", 4500, 5500, "--plots", 0)
    assert (
        len(night.table("typed/types.csv")) == 2
        and "too little is left" in night.column("typed/rejected.csv", "reason")[0]
    )


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"type": "IIx"}, "no type 'IIx'.*Ia-91bg"),
        ({"type": "noise"}, "no type"),
        ({"mask": (7000, 6000)}, "lower first"),
        ({"mask": (650, 660)}, "in Å"),
    ],
)
def test_a_wrong_choice_is_refused(choice, message):
    with pytest.raises(InputError, match=message):
        type_supernova(typical_spectrum("II", 0.02), **choice)


def test_the_users_library_is_matched_and_drawn_as_observed(night):
    twin = typical_spectrum("II", 0.06, 20, snr=300, seed=1)
    save_spectrum(night / "mine/twin.dat", twin)
    rows = [
        {"file": "twin.dat", "name": "=Mine", "label": "IIP", "redshift": 0.06, "phase": 21},
        {"file": "../spectra/ia.dat"},
    ]
    write_csv(night / "mine/library.csv", rows)
    printed = night.run("TYPE", "spectra/ii.dat", "--library", "mine/library.csv", "--plots", 0)
    best = night.table("typed/matches.csv")[0]
    assert (best["name"], best["type"], best["phase"], best["reference"]) == ("'=Mine", "IIP", "21.0", "twin.dat")
    assert "ia.dat: no redshift" in printed
    with pytest.warns(UserWarning, match="left out"):
        drawn = typed_spectrum(night / "spectra/ii.dat", library=night / "mine/library.csv").axes[0].lines[1]
    expected = np.interp(drawn.get_xdata() * 1.06 / 1.02, twin.wavelength, twin.flux, np.nan, np.nan)
    assert drawn.get_label().endswith("as observed") and np.nanstd(drawn.get_ydata() / expected) < 0.03


def test_a_hosts_light_and_lines_are_measured_and_taken_out():
    clean = typical_spectrum("Ia-normal", 0.05, snr=150)
    host = with_host_lines(clean.wavelength / 1.051, galaxy(clean.wavelength, 0.051), 40)
    found = type_with_evidence([Spectrum(clean.wavelength, 0.35 * clean.flux + 0.65 * host), clean])
    mixed, alone = found.types
    assert abs(mixed["host_fraction"] - 0.63) < 0.12 and alone["host_fraction"] < 0.25
    assert abs(mixed["host_redshift"] - 0.051) < 0.0004 and np.isnan(alone["host_redshift"])
    assert (mixed["redshift_from"], mixed["redshift"], alone["redshift_from"]) == (
        "host",
        mixed["host_redshift"],
        "fitted",
    )
    assert np.corrcoef(found.host_removed[0].flux, clean.flux)[0, 1] > 0.97
    given = type_supernova(Spectrum(clean.wavelength, 0.35 * clean.flux + 0.65 * host), redshift=0.0503)[0]
    assert (given["redshift"], given["redshift_from"]) == (0.0503, "given") and abs(
        given["host_redshift"] - 0.051
    ) < 0.0004


def test_dust_is_measured_unless_the_continuum_was_divided_out():
    clean = typical_spectrum("Ia-normal", 0.05)
    dust = 10 ** (-0.4 * extinction.fitzpatrick99(clean.wavelength / 1.05, 3.1 * 0.4))
    flat = clean.flux / gaussian_filter1d(clean.flux, 70)
    found = type_supernova([Spectrum(clean.wavelength, flux) for flux in (clean.flux, clean.flux * dust, flat)])
    assert found["reddening"][1] - found["reddening"][0] == pytest.approx(0.4, abs=0.06)
    assert np.isnan([found["reddening"][2], found["host_fraction"][2]]).all()


def test_the_hosts_own_spectrum_uncovers_a_faint_supernova():
    clean, rng = typical_spectrum("Ia-normal", 0.05, snr=100), np.random.default_rng(1)
    stars = galaxy(clean.wavelength, 0.05) * (1 + 0.1 * np.sin(clean.wavelength / 60))
    host = Spectrum(clean.wavelength, 7e-17 * (stars + rng.normal(0, 0.002, len(stars))))
    mixed = Spectrum(clean.wavelength, 0.15 * clean.flux + 0.85 * stars)
    line = type_supernova(mixed, host=host)[0]
    assert line["type"] == "Ia-normal" and abs(line["phase"]) < 3 and abs(line["host_fraction"] - 0.84) < 0.05
    with pytest.warns(UserWarning, match="spectrum 0: the host's spectrum does not overlap"):
        assert len(type_supernova([mixed, part_of(mixed, 6000, 9000)], host=part_of(host, 6500, 9000))) == 1
    with pytest.raises(InputError, match="host's spectrum is one of 2"):
        type_supernova(mixed, host=[host, host])


@pytest.mark.usefixtures("legible_figures")
def test_an_object_gets_one_answer_and_a_copy_is_no_new_evidence(night):
    rows = [{"file": f"spectra/{day}.dat", "name": "SN 2030a", "mjd": 62500 + day * 1.05} for day in (-9, -4, 0, 9)]
    for row, day in zip(rows, (-8.9, -4.1, 0, 8.9), strict=True):
        save_spectrum(night / row["file"], typical_spectrum("Ia-normal", 0.05, day, seed=int(day) + 9))
    rows += [{"file": f"spectra/{one}.dat", "name": "muddle"} for one in ("ia", "ii")]
    write_csv(night / "once.csv", rows)
    write_csv(night / "twice.csv", rows + [row | {"name": "2030A"} for row in rows[:4]])
    assert "muddle: its spectra disagree" in night.run("TYPE", "--catalog", "once.csv")
    line, muddle = night.table("typed/objects.csv")
    assert (line["type"], line["n_spectra"], line["flag"]) == ("Ia-normal", "4", "") and muddle["redshift"] == ""
    assert abs(float(line["t_max"]) - 62500) < 1.5 and abs(float(line["redshift"]) - 0.05) < 0.003
    assert (night / "typed/objects/1_SN_2030a.png").exists()
    assert cells(type_with_evidence(catalog=night / "twice.csv").objects)[0] == line | {"n_spectra": "8"}
    fitted = SpectrumSet.read(catalog=night / "once.csv", preset="supernova", fit_redshift=True).rows
    assert set(fitted["redshift"]) == {float(line["redshift"])}


def test_two_arms_of_one_night_are_typed_as_one(night):
    whole = typical_spectrum("Ia-normal", 0.05)
    save_spectrum(night / "blue.dat", part_of(whole, 0, 5700))
    save_spectrum(night / "red.dat", part_of(whole, 5500, 1e4, 40))
    rows = [{"file": "red.dat", "name": "A", "mjd": 60000.1}, *({"file": "spectra/ii.dat"},) * 60]
    write_csv(night / "night.csv", [*rows, {"file": "blue.dat", "name": "A", "mjd": 60000.12}])
    found, expected = type_with_evidence(catalog=night / "night.csv"), type_supernova(whole)[0]
    for line, other in ((found.types[0], "blue.dat"), (found.types[-1], "red.dat")):
        assert (line["joined_with"], line["type"], line["best_match"]) == (
            other,
            expected["type"],
            expected["best_match"],
        )
        assert line["redshift"] == pytest.approx(expected["redshift"], abs=2e-4)
    assert set(found.types["group"][1:-1]) == {"II"}
    assert "may be the arms of one" in night.run("TYPE", "blue.dat", "red.dat", "--name", "A", "--plots", 0)


def test_only_ranges_that_continue_each_other_on_one_night_are_arms():
    spans = np.array([(5500, 9000), (3500, 5600), (3500, 5600), (5500, 9000), (3600, 9000), (4000, 9000), (5500, 9000)])
    found = sets_of_arms(np.array([0, 0, 0, 0, 1, 1, 2]), np.array([1, 1.2, 3, 4, 1, 1, 1]), spans)
    assert [one.tolist() for one in found] == [[1, 0]]
    blue, red = Spectrum(np.arange(4000.0, 5000), np.ones(1000)), Spectrum(np.arange(5300.0, 6300), np.full(1000, 0.8))
    # Across a gap nothing shows that the scales differ, unless they differ wildly.
    assert joined_arms([blue, red]).flux[-1] == 0.8
    assert joined_arms([blue, Spectrum(red.wavelength, 1e-15 * red.flux)]).flux[-1] == pytest.approx(1)
