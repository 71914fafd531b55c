"""Whether every command knows what a spectrum is, and how sure its redshift is."""

import numpy as np
import survey_data

import dracula
from benchmarks.harness import Bench, Results, numbers, read_columns
from benchmarks.survey_samples import Survey
from benchmarks.typer import binned_types
from dracula.data.rows import texts
from dracula.identify.grid import GRID

_AT_REST = 1e-5
"""A galaxy model needs a redshift, even of a star."""


def _share_flagged(table, *starts: str) -> str:
    flags = texts(table, "flag").tolist()
    return f"{np.mean([flag.startswith(starts) if starts else bool(flag) for flag in flags]):.1%} of {len(flags)}"


def other_kinds(bench: Bench) -> Results:
    train, test = Survey(bench.data, "train"), Survey(bench.data)
    stars = [one for one in survey_data.library_stars(bench.data) if one.survey == "LAMOST"]
    seen_stars, new_stars = ([one.spectrum for one in stars if one.is_test == wanted] for wanted in (False, True))
    galaxies, quasars = ([test.spectrum(row) for row in test.places(label)] for label in ("GALAXY", "QSO"))
    every_star = [one.spectrum for one in stars]
    for title, training, own, others, known in (
        ("galaxy", train.read(train.places("GALAXY"), "galaxy"), galaxies, every_star, {"redshift": _AT_REST}),
        ("quasar", train.read(train.places("QSO"), "quasar"), quasars, every_star, {"redshift": 1.0001}),
        ("star", dracula.SpectrumSet.read(seen_stars, preset="star"), new_stars, galaxies + quasars, {}),
    ):
        model = dracula.Model.fit(training)
        yield f"A {title} model: spectra of another kind that are flagged", _share_flagged(model.apply(others, **known))
        placed = model.apply(own)
        by_checks = _share_flagged(placed, "another type", "contradicts")
        yield "Unseen spectra of its own kind, flagged by the checks; in all", f"{by_checks}; {_share_flagged(placed)}"


def rounded_redshifts(bench: Bench) -> Results:
    listed, reference = read_columns(bench.supernovae["CATALOG"]), bench.reference[1]
    redshift, phase = numbers(listed["redshift"]), numbers(listed["phase"])
    chosen = np.isin(listed["name"], reference["name"][reference["split"] == "test"]) & (np.abs(phase) <= 3)
    chosen &= (listed["rest_frame"] != "1") & (redshift.round(2) != redshift) & (redshift > 0.005)
    files = [bench.supernovae["SPECTRA_DIR"] / name for name in listed["file"][chosen]]
    atlas = dracula.Model.load("ia")
    exact, rounded = (
        atlas.apply(files, redshift=one[chosen], phase=phase[chosen]) for one in (redshift, redshift.round(2))
    )
    rounded = rounded[np.isin(rounded["file"], exact["file"])]
    exact = exact[np.isin(exact["file"], rounded["file"])]
    yield (
        f"{len(exact)} type Ia at maximum with two decimals: refined",
        int((rounded["redshift_from"] == "refined").sum()),
    )
    for name in (
        "si_velocity",
        "si_5972_velocity",
        "si_pew",
        "dm15",
        "feature_1",
        "feature_2",
        "feature_3",
        "feature_4",
    ):
        pulls = np.array((rounded[name] - exact[name]) / rounded[f"{name}_error"])
        yield (
            f"{name} over 3σ from its value at the exact redshift",
            f"{np.mean(np.abs(pulls[np.isfinite(pulls)]) > 3):.1%}",
        )
    is_sure, is_moved = rounded["cluster_probability"] > 0.95, rounded["nearest_cluster"] != exact["nearest_cluster"]
    counts = f"{(is_sure & is_moved).sum()} of {is_sure.sum()}; {is_moved.sum()} in all"
    yield "In another cluster, of those with a probability over 0.95", counts


def wrong_redshifts(bench: Bench) -> Results:
    flux, rows = binned_types(bench)
    true = numbers(rows["redshift"])
    for offset in (0, 0.05, -0.05, 0.1, 0.3):
        chosen = (rows["scored"] == "1") & (rows["split"] == "test") & (true > 0) & (true + offset > 0)
        spectra = [dracula.Spectrum(GRID.wavelength, one) for one in flux[chosen]]
        table = dracula.type_supernova(spectra, redshift=true[chosen] + offset)
        contradicted = sum("contradicts" in flag for flag in table["flag"])
        yield (
            f"{len(table)} supernovae, off by {offset}: contradicted; with no flag",
            f"{contradicted}; {(table['flag'] == '').sum()}",
        )
