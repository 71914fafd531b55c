"""The public spectra that the shipped typer is trained and tested on. docs/typing.md gives their sources."""

import re
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import survey_data
from survey_data import table
from training.at_rest import REST_WAVELENGTH
from training.transients.known import Credits

import dracula
from dracula.data.objects import in_groups
from dracula.data.rows import object_key
from dracula.data.transient_types import (
    FEATURELESS,
    HIGHEST_AGN,
    TYPES,
    UNKNOWN,
    group_of,
    is_transient,
    standard_name,
    types_of,
)
from dracula.identify.grid import GRID
from dracula.identify.training.augmentation import HOST_MARGIN
from dracula.identify.training.examples import TyperExamples, redshift_errors
from dracula.identify.transients.decline import QUANTITIES
from dracula.prepare.observed import on_grid
from dracula.prepare.rebin import rebin

_SURELY_LATE = 120
"""Days after an object's first spectrum. By then it hardly matters when the maximum was."""
_UNTYPED_IA = "SN Ia"
"""For those that Blondin et al. do not list, which says nothing of their subtypes."""
_PAPERS = {
    "cfa": "2012AJ....143..126B",
    "bsnip": "2012MNRAS.425.1789S",
    "csp": "2013ApJ...773...53F",
    "slsne 0.3": "2024MNRAS.535..471G",
}


@dataclass
class Row:
    flux: np.ndarray
    name: str
    label: str
    is_test: bool
    redshift: str = ""
    phase: str = ""
    mjd: str = ""
    reference: str = ""


def _label(label: str, reported: str) -> str:
    if (label == "Ia" and group_of(reported) == "Ia") or reported == "Galaxy":
        return reported
    return label if types_of(label) else "other"


def all_types(data: Path) -> list[Row]:
    flux, rows = np.load(data / "sn_types/spectra.npz")["flux"].astype(np.float32), table(data / "sn_types/rows.csv")
    # These phases run about two days below the others.
    more = {int(row["row"]): row["phase"] for row in table(data / "sn_types/more_phases.csv") if row["phase"]}
    phases = [row["phase"] or (str(float(more[i]) + 2) if i in more else "") for i, row in enumerate(rows)]
    return [
        Row(
            one,
            row["name"],
            _label(row["label"], row["subtype"]),
            row["split"] == "test",
            row["redshift"],
            phase,
            row["mjd"],
            re.sub(r"[^ -~]+", "...", row["reference"].split(";")[0]) or "WISeREP",
        )
        for one, row, phase in zip(flux, rows, phases, strict=True)
    ]


def rarer_types(data: Path) -> Iterator[Row]:
    """With novae, CVs and other impostors. A supernova that may be mostly its host would teach the wrong thing."""
    flux, rows = np.load(data / "sn_more/spectra.npz")["flux"].astype(np.float32), table(data / "sn_more/rows.csv")
    for one, row in zip(flux, rows, strict=True):
        label = _label(row["label"], row["reported"].split(";")[0])
        if "mostly host" not in row["note"]:
            known = row["redshift"], row["phase"], row["mjd"], _PAPERS.get(row["source"], f"github.com/{row['source']}")
            yield Row(one, row["name"], label, row["split"] == "test", *known)


def of_surveys(data: Path) -> Iterator[Row]:
    for one in survey_data.scored(data):
        label = one.label if one.label != "quasar" or one.redshift > HIGHEST_AGN else "AGN"
        yield Row(on_grid(one.spectrum, GRID.edges), one.name, label, one.is_test, f"{one.redshift:.5f}")
    for name, spectrum in survey_data.star_templates(data).items():
        yield Row(on_grid(spectrum, GRID.edges), name, "star", is_test=False)


def _unpacked(archives: list[Path], catalogue: list[dict[str, str]]) -> Iterator[tuple[np.ndarray, dict[str, str]]]:
    with tempfile.TemporaryDirectory() as folder:
        for path in archives:
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        for row in catalogue:
            with suppress(dracula.InputError):
                yield on_grid(dracula.read_spectrum(Path(folder) / row["file"]), GRID.edges), row


def type_ia(data: Path) -> Iterator[Row]:
    """Only supernovae that the reference rows put in `train` are trained on."""
    sides = {row["name"]: row["split"] for row in table(data / "snia/reference_rows.csv")}
    listed = [row for row in table(data / "snia/catalog.csv") if row["name"] in sides]
    for flux, row in _unpacked(sorted((data / "snia").glob("*.tar.xz")), listed):
        redshift = "0.00000" if row["rest_frame"] == "1" else row["redshift"]
        label, is_test = row["label"] or _UNTYPED_IA, sides[row["name"]] == "test"
        yield Row(flux, row["name"], label, is_test, redshift, row["phase"], reference=_PAPERS[row["source"]])


def stars(data: Path) -> Iterator[Row]:
    for one in survey_data.library_stars(data):
        yield Row(on_grid(one.spectrum, GRID.edges), one.name, "star", one.is_test)


def galaxies(data: Path) -> Iterator[Row]:
    for flux, row in _unpacked([data / "galaxies/spectra.tar.xz"], table(data / "galaxies/catalog.csv")):
        yield Row(flux, row["name"], "galaxy", survey_data.one_in_five(row["name"], 0), "0.00000")


def hosts(data: Path) -> np.ndarray:
    """The bright training galaxies, at rest, each over its mean."""
    galaxies = survey_data.galaxies_at_rest(data)
    edges = GRID.edges[0] * np.exp(GRID.step * np.arange(-HOST_MARGIN, GRID.n_bins + 1))
    rows = np.array([rebin(REST_WAVELENGTH, one, 0 * one, edges).flux[0] for one in galaxies.flux], np.float32)
    return np.nan_to_num(rows) / rows[:, HOST_MARGIN:].mean(axis=1, keepdims=True)


def every_row(data: Path) -> list[Row]:
    """An object that is a test object anywhere is one everywhere."""
    rows = [*all_types(data), *rarer_types(data), *type_ia(data), *stars(data), *galaxies(data), *of_surveys(data)]
    unseen = {object_key(row.name) for row in rows if row.is_test}
    for row in rows:
        row.is_test = object_key(row.name) in unseen
    return rows


def _with_phases_from_dates(phase: np.ndarray, days: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Phases from an object's dated spectra; or, for one that is very late, from its first. `days` are at rest."""
    phase = phase.copy()
    for own in in_groups(objects):
        if len(zeros := (days - phase)[own][np.isfinite((days - phase)[own])]):
            phase[own] = np.where(np.isnan(phase[own]), days[own] - np.median(zeros), phase[own])
        elif np.isfinite(days[own]).any():
            since = days[own] - np.nanmin(days[own])
            phase[own] = np.where(np.isnan(phase[own]) & (since > _SURELY_LATE), since, phase[own])
    return np.where((phase > -100) & (phase < 1000), phase, np.nan)


def examples_of(rows: list[Row]) -> TyperExamples:
    types = list(TYPES)
    labels = np.array([[types_of(row.label).get(name, 0) for name in types] for row in rows], np.float32)
    labels[[row.label == _UNTYPED_IA for row in rows]] = [name in types_of("Ia") for name in types]
    redshift, phase, mjd = (
        np.array([float(getattr(row, name) or "nan") for row in rows]) for name in ("redshift", "phase", "mjd")
    )
    objects, names = (
        np.unique([object_key(row.name) for row in rows], return_inverse=True)[1],
        np.array(types)[labels.argmax(axis=1)],
    )
    phase = _with_phases_from_dates(phase, mjd / (1 + np.nan_to_num(redshift)), objects)
    phase[[not is_transient(group_of(name)) for name in names]] = np.nan
    redshift[np.isin(names, [UNKNOWN, "quasar", "noise"]) | (redshift > GRID.highest_redshift)] = np.nan
    redshift[np.isin(names, ["star", "WD", "CV", "nova"])] = 0
    error = redshift_errors(np.array([len(row.redshift.partition(".")[2]) < 3 for row in rows]) & (redshift != 0))
    flux = np.array([row.flux for row in rows], np.float32)
    examples = TyperExamples(flux, redshift, error, phase, labels, objects, types)
    return examples.with_invented("noise", "noise", FEATURELESS, "TDE", "CV", "WD")


def decline_rates(data: Path, names: list[str]) -> np.ndarray:
    """(names, QUANTITIES) From the light curves, with NaN for what is not known."""
    objects = {object_key(row["name"]): row for row in table(data / "snia/objects.csv")}
    return np.array(
        [[float(objects.get(object_key(name), {}).get(key) or "nan") for key in QUANTITIES] for name in names]
    )


def credits_of(data: Path, rows: list[Row], test_names: set[str]) -> Credits:
    """The Superfit bank holds some objects under a second name. One that hides a test object is given none.

    Nor is one that its source names only by a prefix, such as "AT".
    """
    names = [re.sub(r"(?i)^(sn ?)?(?=\d{4}[a-z])", "SN", row.name.removesuffix("early")) for row in rows]
    unseen = set(map(object_key, test_names))
    return Credits(
        np.array([name if re.search(r"\d", name) and object_key(name) not in unseen else "" for name in names]),
        np.array(["Ia" if types_of(row.label) == types_of("Ia") else standard_name(row.label) for row in rows]),
        np.array([row.reference for row in rows]),
        decline_rates(data, names),
    )
