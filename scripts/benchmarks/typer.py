"""The shipped typer on the test objects: its accuracy, its doubts, its speed, and SNID-SAGE beside it."""

import json
import os
import shutil
import tarfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import survey_data
import typer_data
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics import f1_score

import dracula
from benchmarks.harness import Bench, Results, drac, median_of, numbers, read_columns, timed
from dracula.data.transient_types import group_of, is_transient, types_of
from dracula.identify.grid import GRID
from dracula.identify.model import shipped
from dracula.identify.training.augmentation import moved
from dracula.identify.training.scores import extra_trees
from dracula.predict.parameters import FLAG_SCORE
from dracula.prepare.observed import on_grid

GROUPS = ["Ia", "II", "IIn", "stripped"]


def binned_types(bench: Bench) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    flux = np.load(bench.data / "sn_types/spectra.npz")["flux"].astype(np.float32)
    return flux, read_columns(bench.data / "sn_types/rows.csv")


def _typed(flux: np.ndarray, redshift: np.ndarray | None = None) -> dict[str, np.ndarray]:
    table = dracula.type_supernova([dracula.Spectrum(GRID.wavelength, one) for one in flux], redshift=redshift)
    assert len(table) == len(flux)
    return {name: np.asarray(table[name]) for name in table.colnames}


def _type_scores(truth: np.ndarray, found: np.ndarray) -> str:
    found = np.array(found.tolist())
    macro, is_ia = f1_score(truth, found, labels=GROUPS, average="macro"), (truth == "Ia") == (found == "Ia")
    return f"accuracy {(found == truth).mean():.3f}, macro F1 {macro:.3f}, Ia or not {is_ia.mean():.3f}"


def _redshift_scores(truth: np.ndarray, found: np.ndarray) -> str:
    """A spectrum that gets no redshift has missed it."""
    misses = np.nan_to_num(np.abs(found - truth) / (1 + truth), nan=1)
    return f"median error {np.median(misses):.4f}, {(misses > 0.02).mean():.1%} off by over 0.02"


def accuracy(bench: Bench) -> Results:
    flux, rows = binned_types(bench)
    scored, training = rows["scored"] == "1", (rows["split"] == "train") & np.isin(rows["group"], GROUPS)
    truth, redshift, found = rows["group"][scored], numbers(rows["redshift"])[scored], _typed(flux[scored])
    yield f"{scored.sum()} scored spectra, no redshift given", _type_scores(truth, found["group"])
    yield "With the redshift given", _type_scores(truth, _typed(flux[scored], redshift)["group"])
    examples = typer_data.examples_of(typer_data.all_types(bench.data))[np.arange(len(flux))]
    forest = extra_trees(examples[training], rows["group"][training], examples[scored], 0)
    yield "Extra trees, with the redshift given", _type_scores(truth, forest)
    within = np.abs(found["redshift"] - redshift) <= found["redshift_error"]
    yield "Redshift", f"{_redshift_scores(redshift, found['redshift'])}, {within.mean():.0%} within 1σ"
    sure, right = (found["flag"] == "") & (found["probability"] >= 0.9), found["group"] == truth
    yield "Unflagged, with probability ≥ 0.9", f"{sure.mean():.1%} of them; {right[sure].mean():.1%} right"
    for name, chosen in (("Flagged", found["flag"] != ""), ("Unflagged, under 0.9", ~sure & (found["flag"] == ""))):
        stated = found["probability"][chosen].mean()
        yield name, f"{chosen.mean():.1%}; {right[chosen].mean():.0%} right, at a mean probability of {stated:.2f}"
    for group in GROUPS:
        chosen = truth == group
        errors = _redshift_scores(redshift[chosen], found["redshift"][chosen])
        yield f"{group} ({chosen.sum()})", f"{dict(Counter(found['group'][chosen].tolist()).most_common())}; {errors}"
    yield from _degraded(bench, flux[scored], truth, redshift)
    yield from _by_type(bench)
    yield from _not_supernovae(bench, flux[scored])


def with_real_hosts(bench: Bench, flux: np.ndarray, redshift: np.ndarray, shares: float | np.ndarray) -> np.ndarray:
    """With real test galaxies, which no training spectrum was mixed with, as `shares` of the median flux."""
    hosts = [one for one in survey_data.scored(bench.data) if one.is_test and one.label == "galaxy" and one.snr > 20]
    pairs = zip(np.resize([one for one in hosts if one.survey == "SDSS"], len(flux)), redshift, strict=True)
    moved_hosts = (
        dracula.Spectrum(one.spectrum.wavelength * (1 + z) / (1 + one.redshift), one.spectrum.flux) for one, z in pairs
    )
    light = np.array([on_grid(one, GRID.edges) for one in moved_hosts]) + 0 * flux
    shares = np.reshape(shares, (-1, 1))
    return sum(
        part * one / np.nanmedian(one + 0 * light, axis=1, keepdims=True)
        for part, one in ((1 - shares, flux), (shares, light))
    )


def _degraded(bench: Bench, flux: np.ndarray, truth: np.ndarray, redshift: np.ndarray) -> Results:
    known = np.isfinite(flux)
    smooth, cover = gaussian_filter1d([np.nan_to_num(flux), 1.0 * known], 1 / (2.355 * GRID.step * 100))
    coarse = np.where(
        known & (GRID.wavelength > 3800) & (GRID.wavelength < 9200), smooth / np.maximum(cover, 1e-9), np.nan
    )
    yield "At resolution 100, over 3800–9200 Å (simulated)", _type_scores(truth, _typed(coarse)["group"])
    for share in (0.5, 0.7):
        groups = _typed(with_real_hosts(bench, flux, redshift, share))["group"]
        yield (
            f"With {share:.0%} of a real galaxy's light",
            f"{_type_scores(truth, groups)}; type Ia found {np.mean(groups[truth == 'Ia'] == 'Ia'):.3f}",
        )


def _by_type(bench: Bench) -> Results:
    """Each test object's first spectrum; of the type Ia, all that are dated."""
    firsts = {}
    for row in typer_data.all_types(bench.data):
        if row.is_test and is_transient(group_of(row.label)):
            firsts.setdefault(row.name, row)
    dated = [row for row in typer_data.type_ia(bench.data) if row.is_test and -10 <= float(row.phase or "nan") <= 30]
    for row in sorted(dated, key=lambda row: abs(float(row.phase))):
        if len(types_of(row.label)) == 1:
            firsts.setdefault(row.name, row)
    found = _typed(np.array([row.flux for row in firsts.values()]))
    labels = np.array([next(iter(kinds)) if len(kinds := types_of(row.label)) == 1 else "" for row in firsts.values()])
    for name in filter(set(labels).__contains__, shipped().types):
        groups, types = (found[key][labels == name] for key in ("group", "type"))
        counts = f"group right {(groups == group_of(name)).sum()}, type right {(types == name).sum()}"
        yield f"{name}: {len(types)} objects", f"{counts}; all answers: {dict(Counter(types.tolist()).most_common())}"
    yield from _other_ages([row for row in typer_data.every_row(bench.data) if row.is_test and row.phase])
    found = _typed(np.array([row.flux for row in dated]))
    misses = np.nan_to_num(np.abs(found["phase"] - [float(row.phase) for row in dated]), nan=99)
    within = (misses <= found["phase_error"]).mean()
    yield f"Phase of {len(dated)} type Ia spectra", f"median error {np.median(misses):.2f} d, {within:.0%} within 1σ"


def _other_ages(rows: list[typer_data.Row]) -> Results:
    found, phase = _typed(np.array([row.flux for row in rows])), np.array([float(row.phase) for row in rows])
    groups, names = np.array([group_of(row.label) for row in rows]), np.array([row.name for row in rows])
    for group in ("II", "IIn", "stripped", "SLSN-I"):
        if (chosen := (groups == group) & (phase < 60) & np.isfinite(found["phase"])).any():
            misses = np.abs(found["phase"] - phase)[chosen]
            guess = np.median(np.abs(phase[chosen] - np.median(phase[chosen])))
            yield (
                f"Phase of {chosen.sum()} spectra of {len(set(names[chosen]))} {group}: error; of a guess; in 1σ",
                f"{np.median(misses):.1f}; {guess:.1f} d; {np.mean(misses <= found['phase_error'][chosen]):.0%}",
            )
    is_said, is_known = found["phase_note"] == "nebular", np.isin(groups, ("Ia", "II", "stripped"))
    late, early = is_known & (phase > 150), is_known & (phase < 60)
    yield (
        f"Called nebular: of {late.sum()} past 150 days; of {early.sum()} before 60",
        f"{is_said[late].sum()}; {is_said[early].sum()}",
    )


def _not_supernovae(bench: Bench, coverage: np.ndarray) -> Results:
    rng = np.random.default_rng(0)
    galaxies = np.array([row.flux for row in typer_data.galaxies(bench.data) if row.is_test]).repeat(10, axis=0)
    levels = 10 ** rng.uniform(-1.5, 0.5, (len(coverage), 1))
    samples = {
        "test 6dFGS galaxies, ten redshifts each": moved(
            galaxies, GRID.shift_of(rng.uniform(0.005, 0.2, len(galaxies))).round()
        ),
        "simulated noise": 0 * coverage + rng.integers(2, size=levels.shape) + levels * rng.normal(size=coverage.shape),
    }
    for name, flux in samples.items():
        found = _typed(flux)
        named = np.array([is_transient(group) for group in found["group"].tolist()])
        unflagged = (named & (found["flag"] == "")).mean()
        yield f"{len(flux)} {name}", f"{named.mean():.1%} are called transients; {unflagged:.1%} with no flag"


def raw_files(bench: Bench) -> tuple[Path, np.ndarray, dict[str, np.ndarray]]:
    flux, rows = binned_types(bench)
    folder, listed = bench.project("typed"), rows["raw_file"] != ""
    with tarfile.open(bench.data / "sn_types/raw.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder, flux[listed], {name: column[listed] for name, column in rows.items()}


def against_snid_sage(bench: Bench) -> Results:
    folder, flux, rows = raw_files(bench)
    files, redshift = rows["raw_file"].tolist(), numbers(rows["redshift"])
    yield (
        "All the shipped models",
        f"{(sum(path.stat().st_size for path in Path(dracula.__file__).parent.rglob('*.npz'))) / 1e6:.1f} MB",
    )
    yield "One file, with its plot", str(median_of(5, lambda: drac(folder, "TYPE", files[0])))
    yield f"{len(files)} files, with their plots", str(drac(folder, "TYPE", *files))
    free = ("--redshift-range", 0, 5, "--plots", 0)
    small = median_of(3, lambda: drac(folder, "TYPE", *files, *free))
    ours = read_columns(folder / "typed/types.csv")
    assert ours["file"].tolist() == files
    yield "Without plots", str(small)
    yield "The same group as their binned copies", f"{(ours['group'] == _typed(flux)['group']).mean():.1%}"
    scores = f"{_type_scores(rows['group'], ours['group'])}; {_redshift_scores(redshift, numbers(ours['redshift']))}"
    yield "DRACULA", scores
    for copy in range(20):
        shutil.copytree(folder / "raw", folder / f"many/{copy}")
    large = drac(folder, "TYPE", "many", *free)
    yield f"{20 * len(files):,} files, without plots", f"{large}: {20 * len(files) / large.seconds:.0f} a second"
    if not (python := os.environ.get("SNID_SAGE_PYTHON")):
        yield "SNID-SAGE", "not run: set SNID_SAGE_PYTHON to a Python that has snid-sage 0.9.0"
        return
    # As many processes as DRAC_TYPE has, with one thread each.
    script, shares = Path(__file__).parent / "peers/snid_sage_run.py", range(os.cpu_count())
    commands = [("env", "OMP_NUM_THREADS=1", python, script, f"{n}.csv", *files[n :: len(shares)]) for n in shares]
    with ThreadPoolExecutor(len(shares)) as pool:
        seconds = max(timing.seconds for timing in pool.map(lambda command: timed(folder, *command), commands))
    lines = {line["file"]: line for n in shares for line in typer_data.table(folder / f"{n}.csv")}
    groups = np.array([_group_from_snid_sage(lines[file]) for file in files])
    theirs = numbers(np.array([lines[file]["redshift"] for file in files]))
    yield "SNID-SAGE", f"{_type_scores(rows['group'], groups)}; {_redshift_scores(redshift, theirs)}"
    ratios = f"{seconds / small.seconds:,.0f} on these files; {20 * seconds / large.seconds:,.0f} on the large batch"
    yield "Its time; our rate over its", f"{seconds:.0f} s on {len(shares)} cores; {ratios}"


def _group_from_snid_sage(line: dict[str, str]) -> str:
    """It counts IIn and IIb as subtypes of II."""
    return group_of(line["subtype"] if line["type"] == "II" and types_of(line["subtype"]) else line["type"])


def _of_other_groups(bench: Bench) -> tuple[list[dracula.Spectrum], np.ndarray]:
    """The scored spectra that are not of type Ia, and their redshifts."""
    flux, rows = binned_types(bench)
    chosen = (rows["scored"] == "1") & (rows["group"] != "Ia")
    return [dracula.Spectrum(GRID.wavelength, one) for one in flux[chosen]], numbers(rows["redshift"])[chosen]


def checks_of_new_spectra(bench: Bench) -> Results:
    folder = bench.trained("Autoencoder")
    drac(folder, "EXPORT", "ia.npz")
    model, listed = dracula.Model.load(folder / "ia.npz"), read_columns(folder / "test.csv")
    redshift, phase = numbers(listed["redshift"]), numbers(listed["phase"])
    chosen = (listed["rest_frame"] != "1") & np.isfinite(redshift) & (np.abs(phase) <= 3)
    files = [bench.supernovae["SPECTRA_DIR"] / name for name in listed["file"][chosen]]
    for offset in (0, 0.005, -0.005, 0.01, -0.01, 0.02):
        flags = model.apply(files, redshift=redshift[chosen] + offset + 1e-6, phase=phase[chosen])["flag"].tolist()
        ours = np.mean([flag.startswith(("contradicts", "another")) for flag in flags])
        counts = f"{ours:.0%} flagged by the typer, {np.mean([bool(flag) for flag in flags]):.0%} in all"
        yield f"{len(flags)} unseen type Ia at maximum, with redshifts off by {offset}", counts
    others, their_redshifts = _of_other_groups(bench)
    flags = model.apply(others, redshift=their_redshifts)["flag"].tolist()
    ours = np.mean([flag.startswith("another") for flag in flags])
    yield (
        f"{len(flags)} of other types",
        f"{ours:.0%} flagged as such, {np.mean([bool(flag) for flag in flags]):.1%} in all",
    )


def decline_rates(bench: Bench) -> Results:
    """A regressor of type Ia supernovae, and spectra that it should not speak for."""
    keys = {"OBJECTS_DATA": bench.data / "snia" / "objects.csv", "CLASSIFY_target": "dm15"}
    folder = bench.project("decline_rates", **bench.supernovae, **keys)
    drac(folder, "TRAIN")
    drac(folder, "CLASSIFY", "--catalog", bench.supernovae["CATALOG"])
    model = dracula.Model.load(folder / "class_data/classifier.npz")
    split, own = (read_columns(folder / f"class_data/{name}.csv") for name in ("split", "predictions"))
    is_held_out = np.isin(own["file"], split["file"][split["used_for"] == "test"])
    others, their_redshifts = _of_other_groups(bench)
    tables = {
        "Held-out type Ia spectra": {name: column[is_held_out] for name, column in own.items()},
        "Supernovae of other groups": model.classify(others, redshift=their_redshifts),
        "LAMOST stars": model.classify(bench.data / "stars/lamost_fits", rest_frame=True),
    }
    for title, table in tables.items():
        doubted = [flag.startswith(("unlike", "another", "contradicts")) for flag in table["flag"].tolist()]
        alone = (np.array(table["novelty"], float) > FLAG_SCORE).sum()
        yield f"{title} that a regressor of Δm15 doubts", f"{sum(doubted)} of {len(doubted)}; {alone} by novelty alone"


def own_training(bench: Bench) -> Results:
    """A user's sample: the first spectra of 600 training objects."""
    flux, rows = binned_types(bench)
    firsts = np.unique(rows["name"], return_index=True)[1]
    firsts = firsts[(rows["split"][firsts] == "train") & np.isin(rows["group"][firsts], GROUPS)]
    folder, lines = bench.project("own_typer", CATALOG="catalog.csv"), ["file,name,label,redshift,phase"]
    for row in np.random.default_rng(0).choice(firsts, 600, replace=False):
        np.savetxt(folder / f"{row}.dat", np.transpose([GRID.wavelength, flux[row]])[np.isfinite(flux[row])])
        lines.append(",".join([f"{row}.dat", *(rows[name][row] for name in ("name", "group", "redshift", "phase"))]))
    (folder / "catalog.csv").write_text("\n".join(lines))
    yield "DRAC_TRAIN on 450, tested on 150", str(drac(folder, "TRAIN"))
    metrics = json.loads((folder / "class_data/metrics.json").read_text())
    yield "Accuracy with no redshift given", f"{metrics['vote']['accuracy']:.3f}"
    yield (
        "Extra trees, with the redshift given",
        f"{metrics['baselines']['extra_trees_given_redshift']['accuracy']:.3f}",
    )
    yield "Redshift", "median error {median_error:.4f}, {wrong:.1%} off by over 0.02".format(**metrics["redshift"])
    drac(folder, "TRAIN", "--set", "CLASSIFY_preset='vote'")
    metrics = json.loads((folder / "class_data/metrics.json").read_text())
    yield "The vote, with the redshift given", f"{metrics['vote']['accuracy']:.3f} on {metrics['test_spectra']}"
