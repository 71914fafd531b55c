"""The presets on their own kinds of object, and spectra that cover only part of a model's range."""

import json
import warnings

import numpy as np

import dracula
from benchmarks.harness import Bench, Results, drac, numbers, read_columns


def stars(bench: Bench) -> Results:
    """The 2,298 LAMOST stars as text files, with CATALOG as the only key."""
    folder, rows = bench.project("stars", CATALOG="catalog.csv"), read_columns(bench.data / "stars/lamost_rows.csv")
    wavelength = np.loadtxt(bench.data / "stars/lamost_wavelength.dat")
    for index, flux in enumerate(np.load(bench.data / "stars/lamost_flux.npy")):
        np.savetxt(folder / f"{index}.dat", np.column_stack((wavelength, flux)), "%.7g")
    lines = (
        f"{index}.dat,{name},{label}\n"
        for index, (name, label) in enumerate(zip(rows["name"], rows["label"], strict=True))
    )
    (folder / "catalog.csv").write_text("file,name,label\n" + "".join(lines))

    def agreement() -> str:
        return f"{json.loads((folder / 'info/quality.json').read_text())['known_labels']['ami']:.3f}"

    yield "DRAC_ALL", str(drac(folder, "ALL"))
    yield "AMI with the MK classes", agreement()
    for title, keys in {
        "Without dividing out the continuum": ["REDUCTION_divide_continuum=False"],
        "With four principal components": ["REDUCTION_METHOD=pca", "pca_n_components=4"],
    }.items():
        for step in ("REDUCTION", "CLUSTERING", "QUALITY"):
            drac(folder, step, *(word for key in (*keys, "QUALITY_RESAMPLES=0") for word in ("--set", key)))
        yield title, agreement()


def partial_spectra(bench: Bench) -> Results:
    """Unseen supernovae at maximum that get a cluster when whole, cut short at either end."""
    folder = bench.trained("Autoencoder")
    model, rows = dracula.Project(folder).model, read_columns(folder / "test.csv")
    chosen = np.flatnonzero((np.abs(numbers(rows["phase"])) <= 3) & (rows["redshift"] != ""))
    spectra = [dracula.read_spectrum(bench.supernovae["SPECTRA_DIR"] / file) for file in rows["file"][chosen]]
    stretches = np.where(rows["rest_frame"][chosen] == "1", 1, 1 + numbers(rows["redshift"][chosen]))

    def applied(low: float, high: float) -> dict[str, object]:
        cut = []
        for spectrum, stretch in zip(spectra, stretches, strict=True):
            rest = spectrum.wavelength / stretch
            flux = np.where((rest >= low) & (rest <= high), spectrum.flux, np.nan)
            cut.append(dracula.Spectrum(rest, flux, spectrum.error))
        with warnings.catch_warnings(action="ignore"):
            return {row["file"]: row for row in model.apply(cut, rest_frame=True, phase=0)}

    whole = {file: row["cluster"] for file, row in applied(0, 1e5).items() if not row["flag"] and row["coverage"] == 1}
    for low, high in (
        (0, 6899),
        (0, 6700),
        (0, 6420),
        (0, 6100),
        (0, 5800),
        (4300, 1e5),
        (4580, 1e5),
        (4900, 1e5),
        (5200, 1e5),
    ):
        found = [(row, whole[file]) for file, row in applied(low, high).items() if file in whole]
        same = sum(row["nearest_cluster"] == cluster for row, cluster in found)
        wrong = sum(not row["flag"] and row["cluster"] != cluster for row, cluster in found)
        flagged = sum(bool(row["flag"]) for row, _ in found)
        yield (
            f"{max(low, 4000):.0f}–{min(high, 7000):.0f} Å",
            f"of {len(whole)}: {same} keep their nearest cluster, {flagged} flagged, {wrong} get another unflagged",
        )
