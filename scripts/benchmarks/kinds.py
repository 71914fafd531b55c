"""DRAC_TYPE on the test rows of stars, galaxies, quasars, sky and impostors, with nothing given; and redrock."""

import os
import tarfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import survey_data
from scipy.stats import spearmanr
from training.labelled_spectra import LabelledSpectrum

import dracula
from benchmarks.harness import Bench, Results, numbers, read_columns, timed
from dracula import Spectrum
from dracula.data.kinds import kind_of_type
from dracula.data.stellar_types import mk_letter, mk_places, mk_subclass
from dracula.data.transient_types import is_transient
from dracula.data.units import LIGHT_SPEED
from dracula.identify.grid import GRID


def _typed(spectra: list[LabelledSpectrum]):
    table = dracula.type_supernova([one.spectrum for one in spectra])
    assert len(table) == len(spectra)
    return table


def _velocity_misses(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """A spectrum that gets no redshift has missed it."""
    return np.nan_to_num(LIGHT_SPEED * np.abs(found - true) / (1 + true), nan=np.inf)


def _are_right(found: np.ndarray, true: np.ndarray, is_quasar: np.ndarray) -> np.ndarray:
    return _velocity_misses(found, true) < np.where(is_quasar, 3000, 1000)


def _are_supernovae(table) -> np.ndarray:
    return np.array([is_transient(group) for group in table["group"].tolist()])


def surveys(bench: Bench) -> Results:
    spectra = [one for one in survey_data.scored(bench.data) if one.is_test]
    table, true = _typed(spectra), np.array([one.redshift for one in spectra])
    kinds, survey = np.array([kind_of_type(one.label) for one in spectra]), np.array([one.survey for one in spectra])
    is_sloan, is_far = np.isin(survey, ("SDSS", "BOSS")), np.isin(kinds, ("galaxy", "quasar"))
    is_named, is_sure = table["kind"] == kinds, np.asarray(table["flag"] == "") & np.isfinite(table["redshift"])
    for title, chosen in (("SDSS and BOSS", is_sloan), ("DESI", survey == "DESI"), ("FORS2", survey == "FORS2")):
        wrong = Counter(
            f"{one} as {other}" for one, other in zip(kinds[chosen], table["kind"][chosen], strict=True) if one != other
        )
        yield f"The kind of {chosen.sum()} from {title}", f"{is_named[chosen].mean():.3f}; wrong: {dict(wrong)}"
    is_right = _are_right(table["redshift"], true, kinds == "quasar")
    samples = {
        "SDSS and BOSS galaxies and quasars": is_sloan & is_far,
        **{f"{name} galaxies": (survey == name) & (kinds == "galaxy") for name in ("SDSS", "BOSS", "DESI")},
        "SDSS and BOSS quasars": is_sloan & (kinds == "quasar"),
        "DESI quasars": (survey == "DESI") & (kinds == "quasar"),
        "FORS2": survey == "FORS2",
        "All": is_far,
        **{
            f"Galaxies from z = {low} to {high}": (kinds == "galaxy") & (true > low) & (true <= high)
            for low, high in ((0, 0.3), (0.3, 0.8), (0.8, 1.7))
        },
    }
    for title, chosen in samples.items():
        shares = is_right[chosen].mean(), is_sure[chosen].mean(), is_right[chosen & is_sure].mean()
        yield (
            f"{title}, {chosen.sum()}: redshift right; unflagged; of those, right",
            "; ".join(f"{one:.3f}" for one in shares),
        )
    for title in ("SDSS galaxies", "SDSS and BOSS quasars", "DESI galaxies", "FORS2"):
        chosen = samples[title] & is_right
        within = (np.abs(table["redshift"] - true) <= table["redshift_error"])[chosen].mean()
        yield (
            f"{title}: median miss; within 1σ",
            f"{np.median(_velocity_misses(table['redshift'], true)[chosen]):.1f} km/s; {within:.0%}",
        )
    yield f"All {len(table):,} called a supernova, flagged or not", f"{_are_supernovae(table).mean():.1%}"
    bare = [Spectrum(one.spectrum.wavelength, one.spectrum.flux) for one in spectra]
    for title, change in (
        ("with no errors", lambda one: one),
        ("and with a simulated response", _in_counts),
        ("with the continuum divided out", _flattened),
    ):
        found = dracula.type_supernova([change(bare[row]) for row in np.flatnonzero(is_sloan & is_far)])
        chosen = is_sloan & is_far
        yield (
            f"SDSS and BOSS redshifts right, {title}",
            f"{_are_right(found['redshift'], true[chosen], kinds[chosen] == 'quasar').mean():.3f}",
        )


def _in_counts(spectrum: Spectrum) -> Spectrum:
    return Spectrum(
        spectrum.wavelength, spectrum.flux * np.exp(-0.5 * (np.log(spectrum.wavelength / 6500) / 0.22) ** 2)
    )


def _flattened(spectrum: Spectrum) -> Spectrum:
    known = np.isfinite(spectrum.flux)
    curve = np.polynomial.Chebyshev.fit(spectrum.wavelength[known], spectrum.flux[known].clip(-3, 6), 9)
    return Spectrum(spectrum.wavelength, spectrum.flux / np.maximum(curve(spectrum.wavelength), 0.1))


def stars(bench: Bench) -> Results:
    every = [one for one in survey_data.stars(bench.data) if one.is_test or one.survey == "templates"]
    table, survey = _typed(every), np.array([one.survey for one in every])
    letters, found = np.array([mk_letter(one.subclass) or "" for one in every]), table["subclass"].tolist()
    true, ours = (
        np.array([mk_places([one])[0] if mk_subclass(one) else np.nan for one in names])
        for names in ([one.subclass for one in every], found)
    )
    for title in ("LAMOST", "SDSS BOSS", "MILES"):
        chosen = np.isin(survey, title.split()) & (letters != "")
        same = np.mean((letters == [one[:1] for one in found])[chosen])
        order = spearmanr(true[chosen], table["teff"][chosen], nan_policy="omit")[0]
        yield (
            f"{chosen.sum()} of {title}: MK letter right; median miss in subclasses; Teff's rank correlation with them",
            f"{same:.3f}; {np.nanmedian(np.abs(ours - true)[chosen]):.0f}; {order:.2f}",
        )
    known = np.array([one.parameters for one in every])
    chosen = (known[:, 0] > 4000) & (known[:, 0] < 8000)
    for name, values in zip(("teff", "logg", "feh"), known.T, strict=True):
        misses = np.nan_to_num(np.abs(table[name] - values), nan=np.inf)[chosen]
        within = np.mean(misses <= table[f"{name}_error"][chosen])
        yield (
            f"{name} of {chosen.sum()} MILES stars from 4000 to 8000 K: median miss; within 1σ",
            f"{np.median(misses):.3g}; {within:.0%}",
        )
    metals = np.array(
        [
            float(one.name.split("_")[1]) if one.survey == "templates" and "_" in one.name[2:-6] else np.nan
            for one in every
        ]
    )
    chosen = np.isfinite(metals + table["feh"]) & np.isin(letters, list("FGK"))
    offsets, order = (table["feh"] - metals)[chosen], spearmanr(metals[chosen], table["feh"][chosen])[0]
    yield (
        f"[Fe/H] of {chosen.sum()} F, G and K templates: offset; scatter about it; rank correlation",
        f"{np.median(offsets):+.2f}; {np.median(np.abs(offsets - np.median(offsets))):.2f}; {order:.2f}",
    )
    files = [dracula.read_spectrum(path) for path in sorted((bench.data / "stars/lamost_fits").iterdir())]
    theirs = LIGHT_SPEED * np.array([one.meta.get("redshift") for one in files], float)
    table = dracula.type_supernova(files)
    offsets = table["radial_velocity"] - theirs
    within = np.mean((np.abs(offsets) <= table["radial_velocity_error"])[np.isfinite(offsets)])
    yield (
        f"Radial velocity of {np.isfinite(offsets).sum()} LAMOST files, against theirs: median miss; offset; within 1σ",
        f"{np.nanmedian(np.abs(offsets)):.1f}; {np.nanmedian(offsets):+.1f} km/s; {within:.0%}",
    )
    rare = [one for one in survey_data.scored(bench.data) if one.is_test and one.label in {"WD", "CV"}]
    yield (
        "White dwarfs and CVs",
        ", ".join(f"{one.subclass} as {name}" for one, name in zip(rare, _typed(rare)["type"], strict=True))
        if rare
        else "none",
    )


def rarer_transients(bench: Bench) -> Results:
    rows, flux = read_columns(bench.data / "sn_more/rows.csv"), np.load(bench.data / "sn_more/spectra.npz")["flux"]
    scored = rows["scored"] == "1"
    table, labels = (
        dracula.type_supernova([Spectrum(GRID.wavelength, one) for one in flux[scored]]),
        rows["label"][scored],
    )
    is_impostor = np.isin(labels, ("nova", "CV", "AGN", "star", "galaxy"))
    passed = (_are_supernovae(table) & (table["flag"] == ""))[is_impostor]
    yield f"Of {is_impostor.sum()} impostors, called a supernova with no flag", f"{passed.mean():.1%}"
    for label in ("SLSN-I", "TDE", "IIn", "Ia", "II"):
        chosen = labels == label
        answers = dict(Counter(table["type"][chosen].tolist()).most_common())
        yield (
            f"Recall of {chosen.sum()} {label}",
            f"{np.mean(table['group'][chosen] == label):.2f}; {answers}",
        )
    for label in ("CV", "AGN", "nova", "star", "galaxy"):
        yield f"{label} as", str(dict(Counter(table["type"][labels == label].tolist()).most_common()))


def against_redrock(bench: Bench) -> Results:
    """On the raw SDSS files, on one core, with reading left out of both."""
    folder = bench.project("redrock")
    for name in ("raw", "redrock_templates"):
        with tarfile.open(bench.data / f"survey/{name}.tar.xz") as archive:
            archive.extractall(folder / name, filter="data")
    rows = read_columns(bench.data / "survey/rows.csv")
    rows = {name: column[rows["raw_file"] != ""] for name, column in rows.items()}
    read = [dracula.read_spectrum(folder / "raw" / Path(file).name) for file in rows["raw_file"]]
    spectra, true = (
        [Spectrum(one.wavelength, one.flux, one.error, {"medium": "vacuum"}) for one in read],
        numbers(rows["redshift"]),
    )
    counted, is_quasar = np.isin(rows["label"], ("GALAXY", "QSO")) & (rows["scored"] == "1"), rows["label"] == "QSO"
    dracula.type_supernova(spectra[:20], n_jobs=1)
    started = time.perf_counter()
    ours = dracula.type_supernova(spectra, n_jobs=1)
    seconds = time.perf_counter() - started
    right = _are_right(ours["redshift"], true, is_quasar)[counted]
    yield (
        f"DRACULA, {len(spectra)} files: each; redshifts right",
        f"{seconds / len(spectra) * 1e3:.1f} ms; {right.sum()} of {len(right)}",
    )
    if not (python := os.environ.get("REDROCK_PYTHON")):
        yield "redrock", "not run: set REDROCK_PYTHON to a Python that has redrock 0.21"
        return
    # SDSS's own pixels, over the range that its templates allow.
    grid = 10 ** np.arange(3.558, 3.99, 1e-4)
    flux, sigma = (
        np.array([np.interp(grid, one.wavelength, vars(one)[name], np.nan, np.nan) for one in spectra])
        for name in ("flux", "error")
    )
    level = np.nanmedian(sigma, axis=1, keepdims=True)
    ivar = np.nan_to_num((level / sigma) ** 2 + 0 * flux, posinf=0)
    np.savez(folder / "spectra.npz", wavelength=grid, flux=np.nan_to_num(flux / level), ivar=ivar)
    script = Path(__file__).parent / "peers/redrock_run.py"
    timed(
        folder,
        "env",
        "OMP_NUM_THREADS=1",
        "OPENBLAS_NUM_THREADS=1",
        python,
        script,
        "spectra.npz",
        "redrock_templates",
        "answers.npz",
    )
    theirs = np.load(folder / "answers.npz")
    right = _are_right(theirs["redshift"], true, is_quasar)[counted]
    yield (
        "redrock: each; redshifts right",
        f"{theirs['seconds'] / len(spectra) * 1e3:.0f} ms; {right.sum()} of {len(right)}",
    )
    yield "Our rate over its", f"{theirs['seconds'] / seconds:.0f}"
