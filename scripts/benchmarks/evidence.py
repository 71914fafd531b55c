"""The evidence beside a transient's type, on the test objects: matches, hosts, velocities, objects, decline rates."""

import warnings
from collections import Counter

import extinction
import numpy as np
import typer_data
from astropy.table import Table
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import dracula
from benchmarks.harness import Bench, Results, numbers, read_columns
from benchmarks.typer import GROUPS, binned_types, raw_files, with_real_hosts
from dracula.analysis.type_supernova import typing_results
from dracula.data.rows import object_key
from dracula.data.transient_types import group_of
from dracula.data.units import LIGHT_SPEED, blueshifted
from dracula.identify.grid import GRID, signal_to_noise
from dracula.identify.results import TypingResults
from dracula.identify.transients.decline import QUANTITIES


def _typed(flux: np.ndarray, wavelength: np.ndarray = GRID.wavelength, **known: object) -> TypingResults:
    axes = np.broadcast_to(wavelength, flux.shape)
    found = typing_results([dracula.Spectrum(*one) for one in zip(axes, flux, strict=True)], 0, **known)
    assert len(found.table) == len(flux)
    return found


def _best(found: TypingResults, column: str) -> list:
    """Of each spectrum's best match; None if it has none."""
    best = {row["file"]: row[column] for row in found.matches[found.matches["rank"] == 1]}
    return [best.get(file) for file in found.table["file"]]


def _of_right_group(found: TypingResults, truth: np.ndarray) -> np.ndarray:
    return np.array([group_of(name or "") for name in _best(found, "type")]) == truth


def _misses(misses: np.ndarray, errors: np.ndarray, decimals: int = 0) -> str:
    known = np.isfinite(misses)
    median, within = np.median(np.abs(misses[known])), np.mean(np.abs(misses[known]) <= errors[known])
    return f"given for {known.mean():.0%}; median miss {median:.{decimals}f}; {within:.0%} within 1σ"


def _type_ia(bench: Bench) -> tuple[dict[str, np.ndarray], list[str]]:
    """The catalogue's dated spectra of test objects in the observed frame, and their files."""
    listed, reference = read_columns(bench.data / "snia/catalog.csv"), bench.reference[1]
    chosen = np.isin(listed["name"], reference["name"][reference["split"] == "test"]) & (listed["redshift"] != "")
    chosen &= (listed["rest_frame"] != "1") & (numbers(listed["phase"]) >= -10) & (numbers(listed["phase"]) <= 30)
    files = [str(bench.supernovae["SPECTRA_DIR"] / name) for name in listed["file"][chosen]]
    return {name: column[chosen] for name, column in listed.items()}, files


def _of_objects(bench: Bench, names: np.ndarray, column: str) -> np.ndarray:
    known = read_columns(bench.data / "snia/objects.csv")
    values = dict(zip(known["name"], numbers(known[column]), strict=True))
    return np.array([values.get(name, np.nan) for name in names])


def matches(bench: Bench) -> Results:
    flux, rows = binned_types(bench)
    scored = rows["scored"] == "1"
    is_right = _of_right_group(_typed(flux[scored]), rows["group"][scored])
    yield f"The best match is of the right group, of {scored.sum()}", f"{is_right.mean():.3f}"
    for group in GROUPS:
        yield f"Of the {group}", f"{is_right[rows['group'][scored] == group].mean():.2f}"
    folder, _, raw = raw_files(bench)
    found = typing_results([folder / name for name in raw["raw_file"]], 0, redshift_range=(0, 5))
    yield f"Of the {len(raw['group'])} raw files", f"{_of_right_group(found, raw['group']).mean():.3f}"
    listed, files = _type_ia(bench)
    misses = np.abs(np.array(_best(typing_results(files, 0), "phase"), float) - numbers(listed["phase"]))
    yield (
        f"Its age, for {len(files)} type Ia from -10 to +30 days",
        f"median miss {np.median(np.nan_to_num(misses, nan=99)):.2f} d",
    )


def hosts(bench: Bench) -> Results:
    flux, rows = binned_types(bench)
    scored, rng = rows["scored"] == "1", np.random.default_rng(0)
    redshift, shares = numbers(rows["redshift"])[scored], rng.uniform(0.2, 0.8, scored.sum())
    plain, mixed = _typed(flux[scored]).table, _typed(with_real_hosts(bench, flux[scored], redshift, shares))
    misses = np.asarray(mixed.table["host_fraction"]) - shares
    yield "host_fraction, with 20 to 80% of a real galaxy", _misses(misses, mixed.table["host_fraction_error"], 3)
    yield "The best match is then of the right group", f"{_of_right_group(mixed, rows['group'][scored]).mean():.3f}"

    dated = [
        row
        for row in typer_data.type_ia(bench.data)
        if row.is_test and row.redshift and -10 <= float(row.phase or "nan") <= 30
    ]
    ia, phases = np.array([row.flux for row in dated]), np.array([float(row.phase) for row in dated])
    with_hosts = with_real_hosts(bench, ia, np.array([float(row.redshift) for row in dated]), 0.7)
    shifts = np.nan_to_num(np.abs(_typed(with_hosts).table["phase"] - _typed(ia).table["phase"]), nan=99)
    for title, chosen in (("type Ia", phases < 99), ("of them before maximum", phases < 0)):
        yield f"The shift in the phase of {chosen.sum()} {title}, at 70%", f"median {np.median(shifts[chosen]):.1f} d"

    misses = LIGHT_SPEED * np.abs(np.asarray(plain["host_redshift"]) - redshift) / (1 + redshift)
    decimals = np.array([len(one.partition(".")[2]) for one in rows["redshift"][scored]])
    yield "host_redshift is given for", f"{np.isfinite(misses).mean():.0%}"
    for least in (0, 3, 4):
        own = misses[np.isfinite(misses) & (decimals >= least)]
        shares = f"{np.mean(own < 300):.1%} within 300 km/s, {np.mean(own < 1200):.1%} within 1,200"
        yield (
            f"Of {len(own)} whose catalogued one has {least} decimals or more",
            f"{shares}; median {np.median(own):.0f} km/s",
        )

    dust = extinction.fitzpatrick99((GRID.wavelength / (1 + redshift[:, None])).ravel(), 3.1 * 0.3).reshape(
        len(redshift), -1
    )
    reddened = _typed(flux[scored] * 10 ** (-0.4 * dust)).table
    yield (
        "0.3 of E(B-V) added",
        _misses(np.asarray(reddened["reddening"] - plain["reddening"]) - 0.3, plain["reddening_error"], 3),
    )
    listed, files = _type_ia(bench)
    found = typing_results(files, 0).table
    truth = _of_objects(bench, listed["name"], "c") + _of_objects(bench, listed["name"], "ebv_mw")
    misses = np.asarray(found["reddening"]) - truth
    yield (
        "reddening of type Ia, against SALT2 c plus the Milky Way's",
        _misses(misses[truth == truth], found["reddening_error"][truth == truth], 3)
        + f"; {np.nanmedian(misses):+.2f} above",
    )


def velocities(bench: Bench) -> Results:
    listed, files = _type_ia(bench)
    truth = 1000 * _of_objects(bench, listed["name"], "v_si")
    chosen = (np.abs(numbers(listed["phase"])) <= 3) & np.isfinite(truth)
    for title, redshift in (("nothing given", None), ("the redshift given", numbers(listed["redshift"])[chosen])):
        found = typing_results(np.array(files)[chosen].tolist(), 0, redshift=redshift).table
        yield (
            f"Si II of {chosen.sum()} spectra at maximum, {title}",
            _misses(np.asarray(found["si_velocity"]) - truth[chosen], found["si_velocity_error"]),
        )

    flux, rows = binned_types(bench)
    chosen = (rows["split"] == "test") & np.isin(rows["group"], GROUPS[1:]) & (rows["redshift"] != "")
    chosen &= signal_to_noise(flux) > 30
    flux, redshift, rng = flux[chosen], numbers(rows["redshift"])[chosen] + 1e-6, np.random.default_rng(0)
    shifts = rng.uniform(-500, 500, (len(flux), 1))
    noisy = flux + rng.normal(size=flux.shape) * np.nanmedian(flux, axis=1, keepdims=True) / 15
    before, after = (
        _typed(flux, redshift=redshift).table,
        _typed(noisy, blueshifted(GRID.wavelength, shifts), redshift=redshift).table,
    )
    every = []
    for key in ("fe_velocity", "h_alpha_velocity", "he_velocity", "o_velocity", "narrow_width"):
        misses, had = (
            np.asarray(after[key] - before[key]) - shifts[:, 0] * ("velocity" in key),
            np.isfinite(before[key]),
        )
        every.append(np.transpose([misses, after[f"{key}_error"]])[had])
        yield f"{key} of {had.sum()} spectra, shifted and with noise to S/N 15", _misses(*every[-1].T)
    yield "All of those", _misses(*np.concatenate(every).T)


def objects(bench: Bench) -> Results:
    flux, rows = binned_types(bench)
    counts = Counter(rows["name"][rows["split"] == "test"].tolist())
    chosen = np.isin(rows["name"], [name for name, count in counts.items() if count >= 3]) & np.isin(
        rows["group"], GROUPS
    )
    found, truth = _typed(flux[chosen], name=rows["name"][chosen]), dict(zip(rows["name"], rows["group"], strict=True))
    alone = np.asarray(found.table["group"]) == rows["group"][chosen]
    right = np.mean([truth[row["name"]] == row["group"] for row in found.objects])
    of_one = np.average(alone, weights=[1 / counts[name] for name in rows["name"][chosen]])
    yield (
        f"The group of {len(found.objects)} objects with three epochs or more",
        f"{right:.3f}; from one spectrum {of_one:.3f}",
    )
    listed, files = _type_ia(bench)
    mjd = 55000 + numbers(listed["phase"]) * (1 + numbers(listed["redshift"]))
    found = typing_results(None, 0, catalog=Table({"file": files, "name": listed["name"], "mjd": mjd})).objects
    found = found[found["n_spectra"] >= 3]
    yield f"The group of {len(found)} type Ia with as many", f"{np.mean(found['group'] == 'Ia'):.3f}"
    yield "Their date of maximum, in days", _misses(np.asarray(found["t_max"]) - 55000, found["t_max_error"], 2)


def _rms_by_object(misses: np.ndarray, names: np.ndarray) -> str:
    known = np.isfinite(misses)
    which, counts = np.unique(names[known], return_inverse=True, return_counts=True)[1:]
    each, of_means = (np.bincount(which, misses[known] ** power) / counts for power in (2, 1))
    of_spectra, of_means = np.sqrt(each.mean()), np.sqrt(np.mean(of_means**2))
    return f"rms {of_spectra:.3f} over {len(counts)} objects; {of_means:.3f} for their means"


def decline_rates(bench: Bench) -> Results:
    listed, files = _type_ia(bench)
    chosen = numbers(listed["phase"]) <= 15
    files, names = np.array(files)[chosen].tolist(), listed["name"][chosen]
    with warnings.catch_warnings(action="ignore"):
        applied = dracula.Model.load("ia").apply(files, redshift=numbers(listed["redshift"])[chosen])
    is_placed = np.isin(files, applied["file"])
    tables = {"DRAC_TYPE, nothing given": typing_results(files, 0).table, "The atlas, redshift given": applied}
    matrix, rows = bench.reference
    usable = (numbers(rows["phase"]) >= -10) & (numbers(rows["phase"]) <= 15)
    for key in QUANTITIES:
        for title, table in tables.items():
            own = names[np.isin(files, table["file"])]
            truth = _of_objects(bench, own, key)
            misses = (np.asarray(table[key]) - truth)[known := np.isfinite(truth)]
            yield (
                f"{key}: {title}",
                f"{_rms_by_object(misses, own[known])}; {_misses(misses, table[f'{key}_error'][known], 2)}",
            )
        truth = _of_objects(bench, rows["name"], key)
        train, test = (usable & np.isfinite(truth) & (rows["split"] == side) for side in ("train", "test"))
        # The atlas gives peculiar supernovae no value, so the baseline is not scored on them either.
        test &= np.isin(rows["name"], names[is_placed][np.isfinite(applied[key])])
        spread, baseline = truth[train].std(), make_pipeline(PCA(30, random_state=0), StandardScaler(), SVR())
        misses = baseline.fit(matrix[train], truth[train] / spread).predict(matrix[test]) * spread - truth[test]
        yield f"{key}: SVR on 30 components, redshift given", _rms_by_object(misses, rows["name"][test])
    branches = dict(zip(map(object_key, listed["name"]), listed["branch"], strict=True))
    pairs = [
        (branches[object_key(name)], found)
        for name, found in zip(names[is_placed], applied["branch_class"], strict=True)
    ]
    same = [theirs == ours for theirs, ours in pairs if theirs and ours]
    yield f"The atlas's Branch class of {len(same)} spectra is that of Blondin et al.", f"{np.mean(same):.0%}"
    at_maximum = np.abs(numbers(listed["phase"])[chosen][is_placed]) <= 3
    yield (
        f"Its flags of {at_maximum.sum()} spectra at maximum, with no phase given",
        str(dict(Counter(applied["flag"][at_maximum].tolist()))),
    )
