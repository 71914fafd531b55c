"""Preprocessing, and the whole pipeline."""

import os
import shutil
import time

import numpy as np

from benchmarks.harness import AT_MAXIMUM, Bench, Results, drac, median_of, peer, read_columns

SPECUTILS_EVERY = 10


def preprocessing(bench: Bench) -> Results:
    keys = bench.supernovae
    # In turns, so that a busy spell on the machine slows both alike.
    turns = [
        (drac(bench.project("preprocess", **keys), "PREPROCESS"), peer(bench.work, "loadtxt_loop", *keys.values()))
        for _ in range(7)
    ]
    ours, reading = (sorted(timings, key=lambda timing: timing.seconds)[3] for timings in zip(*turns, strict=True))
    yield "DRAC_PREPROCESS, 4,528 text spectra (median of 7)", str(ours)
    yield "A numpy.loadtxt loop that only reads them (median of 7)", str(reading)
    theirs = peer(bench.work, "specutils_loop", *keys.values(), SPECUTILS_EVERY)
    loop = float(theirs.output.split()[-1])
    whole = theirs.seconds + (SPECUTILS_EVERY - 1) * loop
    yield (
        f"specutils on every {SPECUTILS_EVERY}th file",
        f"{theirs}; {whole:.0f} s for all, {whole / ours.seconds:.0f} times ours",
    )

    files = sorted((bench.data / "stars" / "lamost_fits").iterdir()) * 25
    folder = bench.project("fits", CATALOG="catalog.csv", PREPROCESS_preset="star")
    (folder / "catalog.csv").write_text("file\n" + "".join(f"{file}\n" for file in files))
    timing = drac(folder, "PREPROCESS")
    yield (
        "DRAC_PREPROCESS, 120 LAMOST files 25 times over",
        f"{timing}; {len(files) / timing.seconds:.0f} files a second",
    )


def long_text(bench: Bench) -> Results:
    """A simulated spectrum of 26 MB."""
    folder, wavelength = bench.project("long"), np.linspace(3000, 10_000, 350_000)
    columns = np.column_stack(
        (wavelength, np.random.default_rng(0).normal(1, 0.1, len(wavelength)), 0.1 + 0 * wavelength)
    )
    for title, header in (("no headings", ""), ("a line of headings", "wavelength flux error")):
        np.savetxt(folder / "spectrum.dat", columns, header=header, comments="")
        yield (
            f"DRAC_INSPECT on 26 MB of text, {title}",
            str(median_of(5, lambda: drac(folder, "INSPECT", "spectrum.dat"))),
        )


def whole_pipeline(bench: Bench) -> Results:
    folder = bench.project("pipeline", **bench.supernovae, MASK_WHERE=AT_MAXIMUM)
    yield "DRAC_ALL, raw files to plots and report", str(drac(folder, "ALL"))
    kept, rejected = (len(read_columns(folder / "prep_data" / name)["file"]) for name in ("rows.csv", "rejected.csv"))
    yield "Kept + rejected", f"{kept} + {rejected} = {kept + rejected}"
    yield "DRAC_ALL with nothing to do", str(median_of(3, lambda: drac(folder, "ALL")))
    yield "The report", f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB; {_report_ready(folder)}"

    plain = bench.project("pca", **bench.supernovae, MASK_WHERE=AT_MAXIMUM, REDUCTION_METHOD="pca", pca_n_components=4)
    steps = [drac(plain, step) for step in ("PREPROCESS", "REDUCTION", "CLUSTERING", "PLOT")]
    total = f"{sum(step.seconds for step in steps):.1f} s, {max(step.gigabytes for step in steps):.2f} GB"
    yield "Preprocess, pca, KMeans and plots, as four commands", total
    turns = [
        [peer(plain, name, *bench.supernovae.values()) for name in ("notebook", "plain_pipeline")] for _ in range(5)
    ]
    ours, theirs = (sorted(timings, key=lambda timing: timing.seconds)[2] for timings in zip(*turns, strict=True))
    yield "The same with one plot, in one process (median of 5)", str(ours)
    yield "A plain NumPy and scikit-learn script for that (median of 5)", str(theirs)
    shutil.rmtree(bench.work / "demo", ignore_errors=True)
    yield "DRAC_DEMO", str(drac(bench.work, "DEMO", "demo"))
    yield "DRAC_ALL --help", f"{median_of(5, lambda: drac(folder, 'ALL', '--help')).seconds:.2f} s"


# Objects with the most epochs, clusters, nearly every row; and, for no text, a click on an outlier.
_SEARCHES = ("1994D", "2002bo", "2005cf", "2003du", "cluster 0", "cluster 1", "outside the mask", "cfa/", "", "sn2006X")
_TIME_A_SELECTION = """async (text) => {
    await new Promise((done) => setTimeout(done, 500));
    const [started, field] = [performance.now(), document.getElementById("search")];
    field.value = text;
    text ? field.dispatchEvent(new Event("input")) : document.querySelector("#outliers tbody tr").click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - started;
}"""


def _report_ready(folder) -> str:
    from playwright.sync_api import sync_playwright

    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        return "not opened: there is no Chromium"
    with sync_playwright() as driver:
        browser, loads = driver.chromium.launch(executable_path=chromium), []
        for _ in range(5):
            page = browser.new_context(offline=True).new_page()
            started = time.perf_counter()
            page.goto((folder / "report.html").as_uri())
            page.wait_for_selector("body[data-ready]")
            loads.append(time.perf_counter() - started)
        ready = "{2:.1f} s ({0:.1f} to {4:.1f})".format(*sorted(loads))
        page.check("#all")
        answers = sorted(page.evaluate(_TIME_A_SELECTION, text) for text in _SEARCHES)
        return f"usable after {ready}; a selection in {answers[len(answers) // 2]:.0f} ms, at most {answers[-1]:.0f}"
