"""The public spectra of galaxies, quasars and stars that the shipped models are trained and tested on."""

import csv
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from training.at_rest import AtRest, completed_galaxies, completed_quasars, templates_at_rest
from training.labelled_spectra import LabelledSpectrum

from dracula import Spectrum
from dracula.data.kinds import survey_label

_LABELS = {"GALAXY": "galaxy", "QSO": "quasar", "SKY": "noise", "WD": "WD", "CV": "CV"}
_LEAST_SNR = {"galaxy": 8, "quasar": 3}
"""Of the spectra that are moved to other redshifts."""
_HIGHEST_QUASAR = 5
"""The pipeline's redshifts above this are mistakes."""


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def one_in_five(name: str, remainder: int) -> bool:
    """For the sets that come with no split."""
    return zlib.crc32(name.encode()) % 5 == remainder


@cache
def scored(data: Path) -> list[LabelledSpectrum]:
    """Those of survey/ whose labels their pipelines trust, of both splits."""
    stored, found = dict(np.load(data / "survey/spectra.npz")), []
    for row, flux, error in zip(table(data / "survey/rows.csv"), stored["flux"], stored["error"], strict=True):
        label = _LABELS.get(survey_label(row["label"], row["subclass"]) or row["label"], "star")
        has_errors, redshift = np.isfinite(error).any(), float(row["redshift"] or "nan")
        flux = np.where(error > 0, flux, np.nan) if has_errors else flux
        spectrum = Spectrum(stored["wavelength"], flux, error if has_errors else None, {"medium": "vacuum"})
        known = {"redshift": redshift, "subclass": row["subclass"], "snr": float(row["snr"] or "nan")}
        if row["scored"] == "1" and not (row["split"] == "train" and redshift > _HIGHEST_QUASAR):
            found.append(
                LabelledSpectrum(spectrum, row["name"], label, row["survey"], is_test=row["split"] == "test", **known)
            )
    return found


def star_templates(data: Path) -> dict[str, Spectrum]:
    """The means of BOSS stars of Kesseli et al. 2017, at rest, by names such as G2_-0.5_Dwarf."""
    stored = dict(np.load(data / "survey/star_templates.npz"))
    return {
        str(name): Spectrum(stored["wavelength"], flux, None, {"medium": "vacuum"})
        for name, flux in zip(stored["name"], stored["flux"], strict=True)
    }


def library_stars(data: Path) -> Iterator[LabelledSpectrum]:
    """Those of LAMOST and MILES."""
    parameters = {row["name"]: row for row in table(data / "stars/miles_parameters.csv")}
    for survey, medium in (("lamost", "vacuum"), ("miles", "air")):
        wavelength, rows = np.loadtxt(data / f"stars/{survey}_wavelength.dat"), table(data / f"stars/{survey}_rows.csv")
        for flux, row in zip(np.load(data / f"stars/{survey}_flux.npy"), rows, strict=True):
            known = parameters.get(row["name"], {})
            yield LabelledSpectrum(
                Spectrum(wavelength, flux, None, {"medium": medium}),
                row["name"],
                "star",
                survey.upper(),
                is_test=one_in_five(row["name"], 1),
                subclass=row["subclass"],
                parameters=tuple(float(known.get(name) or "nan") for name in ("teff", "logg", "feh")),
            )


def stars(data: Path) -> list[LabelledSpectrum]:
    """Of every source, and of both splits."""
    templates = (
        LabelledSpectrum(one, name, "star", "templates", subclass=name[:2])
        for name, one in star_templates(data).items()
    )
    return [*(one for one in scored(data) if one.label == "star"), *library_stars(data), *templates]


def _bright(data: Path, label: str) -> list[LabelledSpectrum]:
    return [one for one in scored(data) if one.label == label and not one.is_test and one.snr > _LEAST_SNR[label]]


@cache
def galaxy_templates(data: Path) -> np.ndarray:
    """Simulated galaxies, which reach the ultraviolet."""
    stored = np.load(data / "survey/galaxy_templates.npz")
    return templates_at_rest(stored["wavelength"], stored["coefficients"] @ stored["basis"])


@cache
def galaxies_at_rest(data: Path) -> AtRest:
    return completed_galaxies(_bright(data, "galaxy"), galaxy_templates(data))


@cache
def quasars_at_rest(data: Path) -> AtRest:
    return completed_quasars(_bright(data, "quasar"))
