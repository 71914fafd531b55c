"""Open Supernova Catalog JSON."""

from contextlib import suppress
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.dates import to_mjd
from dracula.data.spectrum import ColumnChoices
from dracula.io.formats.header_values import sky_position
from dracula.io.formats.named_columns import Named
from dracula.io.formats.roles import by_position, find_roles
from dracula.io.interpret import Columns


def read_osc(events: Any, choices: ColumnChoices) -> list[Columns | InputError]:
    """Every spectrum of every supernova in parsed JSON; none if it is not of this format."""
    return [
        _spectrum(name, event, entry, choices)
        for name, event in (events.items() if isinstance(events, dict) else ())
        if isinstance(event, dict) and isinstance(event.get("spectra"), list)
        for entry in event["spectra"]
    ]


def _preferred(event: dict[str, Any], quantity: str) -> str:
    """The catalogue lists each quantity's best value first."""
    return str(event[quantity][0]["value"]) if event.get(quantity) else ""


def _date(cell: Any) -> float | None:
    # A date may be known to the month only, which gives no phase.
    with suppress(InputError):
        return None if np.isnan(mjd := to_mjd(str(cell))) else mjd
    return None


def _maximum(event: dict[str, Any]) -> float | None:
    """A derived `maxdate` is only the day of the brightest point. It is a maximum if points lie on both sides."""
    day = _date(_preferred(event, "maxdate"))
    if day is None or not event["maxdate"][0].get("derived"):
        return day
    detections = [
        point for point in event.get("photometry", ()) if "magnitude" in point and not point.get("upperlimit")
    ]
    band = _preferred(event, "maxband")
    times = [_date(np.ravel(point.get("time", ""))[0]) for point in detections if band in {"", point.get("band")}]
    return (
        day if any(time and time < day for time in times) and any(time and time >= day + 1 for time in times) else None
    )


def _excluded(entry: dict[str, Any], wavelength: Array) -> Array:
    """The pixels that the catalogue marks as not to be used."""
    masked = np.zeros(len(wavelength), bool)
    for rule in entry.get("exclude", ()):
        low, high = map(float, rule.get("range", (np.inf, np.inf)))
        masked |= (wavelength >= low) & (wavelength <= high)
        masked |= (wavelength > float(rule.get("above", np.inf))) | (wavelength < float(rule.get("below", -np.inf)))
    return masked


def _spectrum(name: str, event: dict[str, Any], entry: Any, choices: ColumnChoices) -> Columns | InputError:
    try:
        values = np.array(entry["data"], float)
        meta = {
            "format": "Open Supernova Catalog",
            "name": event.get("name", name),
            "redshift": float(entry.get("redshift") or _preferred(event, "redshift") or "nan"),
            "rest_frame": bool(entry.get("deredshifted")),
            "label": _preferred(event, "claimedtype"),
            "snr": float(entry.get("snr") or "nan"),
            "mjd": _date(entry.get("time", "")),
            "t_max": _maximum(event),
            "ebv": 0.0 if entry.get("dereddened") else float(_preferred(event, "ebv") or "nan"),
            "medium": "vacuum" if entry.get("vacuumwavelengths") else None,
            **sky_position(_preferred(event, "ra"), _preferred(event, "dec")),
        }
        if meta["t_max"] is None and _date(_preferred(event, "maxdate")):
            meta["notes"] = ["its maxdate lies at an end of the light curve, so it gives no phase"]
        blanks = [""] * values.shape[1]
        named = Named.of(blanks, blanks, lambda index: values[:, index])
        roles = find_roles(named.headings, choices)
        by_position(named.headings, roles, choices)
        columns = named.spectra(roles)[0]
        columns.wavelength_unit, columns.flux_unit = entry.get("u_wavelengths", ""), entry.get("u_fluxes", "")
        columns.masked, columns.meta = _excluded(entry, columns.wavelength), meta
        return columns
    except InputError as error:
        return error
    except (KeyError, IndexError, AttributeError, TypeError, ValueError) as error:
        return InputError(f"the JSON entry is not a table of wavelength and flux ({error})")
