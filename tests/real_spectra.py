"""Bright SDSS spectra that the shipped models have not seen, moved to any redshift. They need `real_data`."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from simulated_survey import LIGHT_SPEED, OBSERVED
from support import read_csv

from dracula import Spectrum


@cache
def _by_kind():
    """Their rest wavelengths and their flux, the brightest first."""
    folder, found = Path(os.environ["DRACULA_DATA"], "survey"), {}
    stored = dict(np.load(folder / "spectra.npz"))
    rows = list(zip(read_csv(folder / "rows.csv"), stored["flux"].astype(float), strict=True))
    rows = [(row, flux) for row, flux in rows if (row["split"], row["scored"]) == ("test", "1") and row["snr"]]
    for row, flux in sorted(rows, key=lambda pair: -float(pair[0]["snr"])):
        known, redshift = np.isfinite(flux), float(row["redshift"] or "nan")
        kind = {"STARFORMING": "galaxy"}.get(row["subclass"], row["label"])
        kind = f"quasar {round(redshift)}" if kind == "QSO" else kind + row["subclass"][:1] * (kind == "STAR")
        if np.isfinite(redshift) and known.mean() > 0.85:
            found.setdefault(kind, []).append((stored["wavelength"][known] / (1 + redshift), flux[known]))
    return found


def moved(kind, seed, redshift, snr):
    """A real spectrum at another redshift, with simulated noise added. What it did not cover is missing."""
    rest, flux = _by_kind()[kind][seed % 5]
    flux = np.interp(OBSERVED / (1 + redshift), rest, flux, np.nan, np.nan)
    return Spectrum(OBSERVED, flux / np.nanmedian(flux) + np.random.default_rng(seed).normal(0, 1 / snr, len(flux)))


def galaxy(seed, redshift, snr=20):
    return moved("galaxy", seed, redshift, snr)


def quasar(seed, redshift):
    return moved(f"quasar {round(redshift)}", seed, redshift, 10)


def star(velocity=0.0, seed=0):
    return moved("STARF", seed, velocity / LIGHT_SPEED, 40)
