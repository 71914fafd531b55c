"""Lines against the SDSS pipeline's, in real spectra with troubles added, and in stripped supernovae."""

import time
from collections import Counter

import numpy as np
import typer_data
from astropy.table import Table
from scipy.ndimage import median_filter

import dracula
from benchmarks.discovery import SPLIT
from benchmarks.harness import Bench, Results
from benchmarks.survey_samples import Survey
from dracula.data.lines import transitions
from dracula.data.rows import numbers, texts
from dracula.data.units import LIGHT_SPEED
from dracula.identify.grid import GRID
from dracula.presets.galaxy import bpt_region

_KEYS = {"h_alpha": "Hα", "n_ii": "[N II] 6583", "h_beta": "Hβ", "o_iii": "[O III] 5007"}


def against_the_pipeline(bench: Bench) -> Results:
    survey, theirs = Survey(bench.data, SPLIT), Table.read(bench.data / "survey/lines.csv")
    theirs = theirs[np.isin(theirs["row"], survey.from_sdss("GALAXY"))]
    started = time.perf_counter()
    spectra = survey.read(theirs["row"], "galaxy", n_jobs=1)
    yield "To prepare a galaxy and fit its lines", f"{(time.perf_counter() - started) / len(spectra) * 1e3:.1f} ms"
    ours, theirs = spectra.lines, theirs[numbers(spectra.rows, "catalog_row").astype(int) - 1]

    def is_sure(*lines: str) -> np.ndarray:
        return np.all([numbers(theirs, f"{line}_snr") > 5 for line in lines], axis=0)

    for line in ("h_alpha", "n_ii", "h_beta", "o_iii", "o_ii", "s_ii"):
        ratios = (numbers(ours, line) / numbers(theirs, f"{line}_ew"))[is_sure(line)]
        yield (
            f"Width of {line}, {len(ratios)} galaxies: median difference; ratio",
            f"{np.nanmedian(np.abs(ratios - 1)):.1%}; {np.nanmedian(ratios):.2f}",
        )
    pairs, ratios = (("n_ii", "h_alpha"), ("o_iii", "h_beta")), []
    for top, bottom in pairs:
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios.append(
                (
                    numbers(ours, f"log_{top}_{bottom}"),
                    np.log10(numbers(theirs, f"{top}_flux") / numbers(theirs, f"{bottom}_flux")),
                )
            )
        differences = np.subtract(*ratios[-1])[is_sure(top, bottom)]
        yield (
            f"log {top} / {bottom}, {len(differences)}: median difference; bias",
            f"{np.nanmedian(np.abs(differences)):.3f}; {np.nanmedian(differences):+.3f}",
        )
    is_same = np.equal(*map(bpt_region, *ratios))[is_sure(*pairs[0], *pairs[1])]
    yield f"The same BPT region, of {len(is_same)}", f"{is_same.mean():.1%}"


def _lines_of(spectra: list[dracula.Spectrum]) -> Table:
    found = dracula.SpectrumSet.read(spectra, preset="galaxy").lines
    assert len(found) == len(spectra)
    return found


def _moved(survey: Survey, flux: np.ndarray, velocity: float) -> np.ndarray:
    return np.interp(survey.wavelength / (1 + velocity / LIGHT_SPEED), survey.wavelength, flux)


def with_troubles(bench: Bench) -> Results:
    survey, theirs = Survey(bench.data, SPLIT), Table.read(bench.data / "survey/lines.csv")
    theirs = theirs[np.isin(theirs["row"], survey.from_sdss("GALAXY"))]
    rows = theirs["row"][(numbers(theirs, "h_alpha_ew") > 10) & (survey.subclass[theirs["row"]] != "AGN")]
    plain, rng = _lines_of([survey.spectrum(row) for row in rows]), np.random.default_rng(0)

    def double(row: int) -> dracula.Spectrum:
        flux, velocity = survey.flux[row], rng.uniform(120, 300)
        return survey.spectrum(row, (_moved(survey, flux, velocity) + _moved(survey, flux, -velocity)) / 2)

    def outflow(row: int) -> dracula.Spectrum:
        flux, rest = survey.flux[row], survey.wavelength / (1 + survey.redshift[row])
        in_line = (np.abs(rest - 5008.2) < 7) | (np.abs(rest - 4960.3) < 7)
        gas = np.nan_to_num(flux - median_filter(np.nan_to_num(flux), 41)) * in_line
        velocities = rng.uniform(-700, -300) + np.array([-140, 0, 140])
        return survey.spectrum(row, flux - gas + np.mean([_moved(survey, gas, one) for one in velocities], axis=0))

    def rounded(row: int) -> dracula.Spectrum:
        return survey.spectrum(row, redshift=max(round(survey.redshift[row], 2), 0.01))

    troubles = {"A rounded redshift": rounded, "Double peaks": double, "An outflow": outflow}
    for (title, changed), key, least in zip(
        troubles.items(), ("h_alpha", "h_alpha", "o_iii"), (10, 10, 5), strict=True
    ):
        chosen = numbers(plain, key) > least
        ratios = numbers(_lines_of(list(map(changed, rows[chosen]))), key) / numbers(plain, key)[chosen]
        yield f"{title}: {key} within 15% of its own, of {chosen.sum()}", f"{np.mean(np.abs(ratios - 1) < 0.15):.1%}"

    is_passive = (numbers(theirs, "h_alpha_ew") < 0.3) & (numbers(theirs, "n_ii_ew") < 0.3)
    spectra, truths, shapes = zip(
        *(_with_profile(survey, row, rng) for row in np.tile(theirs["row"][is_passive], 10)), strict=True
    )
    found = _lines_of(list(spectra))
    values, errors = (np.transpose([numbers(found, f"{key}_flux{end}") for key in _KEYS]) for end in ("", "_error"))
    has_note = np.transpose([texts(found, f"{key}_flux_note") != "" for key in _KEYS])
    for shape in (*dict.fromkeys(shapes), ""):
        chosen = np.strings.startswith(shapes, shape)
        pulls = np.abs((values - truths) / errors)[chosen]
        yield (
            f"Simulated {shape or 'profiles of all shapes'}, {pulls.size:,} fluxes: within 1σ; beyond 4σ with no note",
            f"{np.mean(pulls[np.isfinite(pulls)] < 1):.0%}; {np.mean((pulls > 4) & ~has_note[chosen]):.1%}",
        )


def _with_profile(survey: Survey, row: int, rng: np.random.Generator) -> tuple[dracula.Spectrum, list[float], str]:
    """A real galaxy that has no gas, with simulated lines; their fluxes; and what shape they have."""
    width, centre = rng.uniform(80, 200), rng.normal(0, 100)
    # Each is a sum of Gaussians: their shares, velocities and σ.
    shapes = {
        "Gaussians": [(1, 0, width)],
        "double peaks": [(share := rng.uniform(0.3, 0.7), -1.5 * width, 80), (1 - share, 1.5 * width, 80)],
        "blue wings": [(0.65, 0, width), (0.35, -rng.uniform(100, 400), 2.5 * width)],
        "peaks on a base": [(0.4, 0, 0.8 * width), (0.35, 0, 1.5 * width), (0.25, 0, 3 * width)],
        "flat tops": [(0.2, velocity, 70) for velocity in np.linspace(-1.5, 1.5, 5) * width],
    }
    shape = str(rng.choice(list(shapes)))
    wavelength, flux, truths = survey.wavelength, survey.flux[row].copy(), []
    strengths = 10 ** rng.uniform(0.7, 2) * np.array([1, 10 ** rng.uniform(-1, 0), 0.28, 10 ** rng.uniform(-1, 0.3)])
    for parts, strength in zip(transitions(*_KEYS.values()).values(), strengths, strict=True):
        truths.append(strength * (1 + survey.redshift[row]))
        for rest, ratio in parts.items():
            velocity = LIGHT_SPEED * np.log(wavelength / (1 + survey.redshift[row]) / rest) - centre
            for share, shift, sigma in shapes[shape]:
                height = truths[-1] * ratio * share * LIGHT_SPEED / wavelength / (np.sqrt(2 * np.pi) * sigma)
                flux += height * np.exp(-0.5 * ((velocity - shift) / sigma) ** 2)
    # The lines bring their own photon noise.
    added = survey.error[row] * np.sqrt((flux - survey.flux[row]).clip(0) / 2)
    noisy = flux + added * rng.normal(size=len(flux))
    return survey.spectrum(row, noisy, np.hypot(survey.error[row], added)), truths, shape


def stripped_supernovae(bench: Bench) -> Results:
    rows = [row for row in typer_data.every_row(bench.data) if row.label in {"Ic", "Ic-BL"} and row.redshift]
    spectra = [dracula.Spectrum(GRID.wavelength, row.flux) for row in rows]
    found = dracula.type_supernova(spectra, redshift=[float(row.redshift) for row in rows])
    assert len(found) == len(rows)
    phases = np.array([float(row.phase or fitted) for row, fitted in zip(rows, found["phase"], strict=True)])
    for is_test in (True, False):
        for label in ("Ic", "Ic-BL"):
            own = found[(np.abs(phases) <= 15) & [(row.label, row.is_test) == (label, is_test) for row in rows]]
            given = [np.isfinite(own[key]).mean() for key in ("velocity", "fe_velocity")]
            yield (
                f"{len(own)} {'test' if is_test else 'training'} spectra of {label} within 15 days of maximum light",
                f"{given[0]:.0%} get a velocity, {given[1]:.0%} of Fe II, whose median is "
                f"{np.nanmedian(own['fe_velocity']):,.0f} km/s; {dict(Counter(own['fe_velocity_note'].tolist()))}",
            )
