"""Samples of real survey spectra, some with noise or intruders added, for the suites of discovery."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy.table import Table

import dracula
from dracula import Spectrum, SpectrumSet
from dracula.data.rows import numbers, texts

N_INTRUDERS = 12


@dataclass
class Survey:
    """The scored rows of one `split` of survey/, and of sn_types/."""

    data: Path
    split: str = "test"

    def __post_init__(self) -> None:
        self.rows, stored = Table.read(self.data / "survey/rows.csv"), np.load(self.data / "survey/spectra.npz")
        self.wavelength, self.flux, self.error = (
            stored[name].astype(float) for name in ("wavelength", "flux", "error")
        )
        self.redshift, self.subclass = numbers(self.rows, "redshift"), texts(self.rows, "subclass")
        self.has_errors = np.isfinite(self.error).any(axis=1)

    def places(self, label: str) -> np.ndarray:
        chosen = (texts(self.rows, "label") == label) & (texts(self.rows, "split") == self.split)
        return np.flatnonzero(chosen & (numbers(self.rows, "scored") == 1))

    def from_sdss(self, label: str) -> np.ndarray:
        """Those of SDSS and BOSS, which have errors and the pipeline's subclass."""
        return (places := self.places(label))[self.has_errors[places]]

    def spectrum(self, row: int, flux=None, error=None, redshift=None) -> Spectrum:
        flux, error = self.flux[row] if flux is None else flux, self.error[row] if error is None else error
        meta = {"name": str(self.rows["name"][row]), "subclass": self.subclass[row], "medium": "vacuum"}
        meta["redshift"] = float(self.redshift[row] if redshift is None else redshift)
        if not self.has_errors[row]:
            return Spectrum(self.wavelength, flux, None, meta)
        return Spectrum(self.wavelength, np.where(error > 0, flux, np.nan), error, meta)

    def read(self, places: np.ndarray, preset: str, **settings) -> SpectrumSet:
        return SpectrumSet.read([self.spectrum(row) for row in places], preset=preset, **settings)

    def noisy(self, row: int, snr: float, rng: np.random.Generator) -> Spectrum:
        """With simulated noise added, and errors to match."""
        error = self.error[row] * max(np.nanmedian(self.flux[row] / self.error[row]) / snr, 1)
        added = rng.normal(size=len(error)) * np.sqrt(error**2 - self.error[row] ** 2)
        return self.spectrum(row, self.flux[row] + added, error)

    @cached_property
    def transients(self) -> tuple[Table, np.ndarray, np.ndarray]:
        """Their rows, the wavelengths and their flux."""
        rows, stored = Table.read(self.data / "sn_types/rows.csv"), np.load(self.data / "sn_types/spectra.npz")
        chosen = (texts(rows, "split") == self.split) & np.isfinite(numbers(rows, "redshift"))
        return rows[chosen], stored["wavelength"].astype(float), stored["flux"][chosen].astype(float)

    def transient(self, row: int) -> Spectrum:
        rows, wavelength, flux = self.transients
        known, meta = np.isfinite(flux[row]), {name: rows[name][row].item() for name in ("name", "label", "redshift")}
        return Spectrum(wavelength[known], flux[row, known], None, meta)

    def with_intruders(self, seed: int) -> list[Spectrum]:
        """Up to 560 galaxies, a fifth of them made noisy; and last, the N_INTRUDERS that docs/performance.md lists."""
        rng, snr = np.random.default_rng(seed), numbers(self.rows, "snr")
        galaxies = rng.permutation([row for row in self.from_sdss("GALAXY") if 0 < self.redshift[row] < 0.55])
        bright = galaxies[snr[galaxies] > 25][:8]
        spectra = [
            self.spectrum(row) if number % 5 else self.noisy(row, rng.uniform(2.5, 6), rng)
            for number, row in enumerate(galaxies[~np.isin(galaxies, bright)][:560])
        ]
        rows, wavelength, flux = self.transients
        is_whole = np.isfinite(flux[:, (wavelength > 3900) & (wavelength < 7200)]).all(axis=1)
        type_ia = np.flatnonzero((texts(rows, "label") == "Ia") & (numbers(rows, "redshift") < 0.05) & is_whole)
        optical = (self.wavelength > 4000) & (self.wavelength < 7000)
        for row in bright[:4]:
            supernova = self.transient(rng.choice(type_ia))
            at_rest = supernova.wavelength / (1 + supernova.meta["redshift"])
            light = np.interp(self.wavelength / (1 + self.redshift[row]), at_rest, supernova.flux)
            light *= 0.3 * np.nanmedian(self.flux[row, optical]) / np.median(light[optical])
            spectra.append(self.spectrum(row, self.flux[row] + light))
        spectra += [self.spectrum(row, redshift=self.redshift[row] + 0.015) for row in bright[4:]]
        quasars, stars = self.from_sdss("QSO"), self.places("STAR")
        spectra += map(self.spectrum, rng.choice(quasars[self.redshift[quasars] < 0.3], 2, replace=False))
        for letter in "AM":
            row = rng.choice(stars[np.strings.startswith(self.subclass[stars], letter)])
            spectra.append(self.spectrum(row, redshift=0.04))
        return spectra

    def planted_among(self, type_ia: SpectrumSet, seed: int) -> SpectrumSet:
        """The set; and last, 0.5% of type II and as many of type Ic, each of another object."""
        rows, rng, parts = self.transients[0], np.random.default_rng(seed), [type_ia]
        for label in ("II", "Ic"):
            places = rng.permutation(np.flatnonzero(texts(rows, "label") == label))
            places = places[np.sort(np.unique(texts(rows, "name")[places], return_index=True)[1])]
            found = dracula.SpectrumSet.read([self.transient(row) for row in places[:80]], preset="supernova")
            parts.append(found[: round(len(type_ia) / 200)])
        return SpectrumSet.joined(parts)
