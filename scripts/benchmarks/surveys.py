"""Survey files: many small ones from SDSS, and one large, simulated one in DESI's layout."""

import tarfile
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from benchmarks.harness import Bench, Results, drac, median_of

SDSS_FILES = 380
DESI_ARMS = {"B": (3600, 5800), "R": (5760, 7620), "Z": (7520, 9824)}
"""The wavelengths of each arm, in Å, in steps of 0.8."""


def sdss_project(bench: Bench) -> Path:
    """A folder whose catalogue lists the 100 real files over and over."""
    folder = bench.project("sdss", CATALOG="catalog.csv", PREPROCESS_preset="galaxy")
    with tarfile.open(bench.data / "survey/raw.tar.xz") as archive:
        archive.extractall(folder / "spectra", filter="data")
    files = np.resize(sorted(str(file.relative_to(folder)) for file in folder.rglob("*.fits")), SDSS_FILES)
    Table({"file": files}).write(folder / "catalog.csv")
    return folder


def desi_project(bench: Bench, n_targets: int) -> Path:
    """A folder with a simulated coadd of noisy, flat spectra, and a catalogue row for each of its targets."""
    folder, rng = bench.project("desi", CATALOG="catalog.csv", PREPROCESS_preset="galaxy"), np.random.default_rng(0)
    fibres = Table({"TARGETID": np.arange(n_targets) + 1, "OBJTYPE": ["TGT"] * n_targets})
    hdus = [fits.PrimaryHDU(), fits.BinTableHDU(fibres, name="FIBERMAP")]
    for arm, (first, last) in DESI_ARMS.items():
        wavelength = np.arange(first, last + 0.4, 0.8)
        flux = 5 + rng.standard_normal((n_targets, len(wavelength)), np.float32)
        images = {"WAVELENGTH": wavelength, "FLUX": flux, "IVAR": np.ones_like(flux), "MASK": np.zeros_like(flux, "i4")}
        hdus += [fits.ImageHDU(image, name=f"{arm}_{name}") for name, image in images.items()]
    fits.HDUList(hdus).writeto(folder / "coadd.fits")
    rows = {
        "file": ["coadd.fits"] * n_targets,
        "spectrum": range(n_targets),
        "redshift": rng.uniform(0, 0.3, n_targets),
    }
    Table(rows).write(folder / "catalog.csv")
    return folder


def reading(bench: Bench) -> Results:
    timing = median_of(3, lambda: drac(sdss_project(bench), "PREPROCESS"))
    yield f"DRAC_PREPROCESS, {SDSS_FILES} SDSS files (median of 3)", str(timing)
    for n_targets in (500, 5000):
        timing = drac(desi_project(bench, n_targets), "PREPROCESS")
        yield f"A simulated DESI coadd of {n_targets:,} targets", f"{timing}; {n_targets / timing.seconds:.0f} a second"
