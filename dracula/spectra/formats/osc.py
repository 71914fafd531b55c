"""Open Supernova Catalog JSON."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from dracula.core.dates import to_mjd
from dracula.core.errors import InputError
from dracula.spectra.interpret import Columns


def read_osc(data: bytes) -> list[Columns | InputError]:
    """Every spectrum of every supernova in the file."""
    try:
        events = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON is truncated or damaged ({error}); download it again") from None
    found = [
        _spectrum(name, event, entry)
        for name, event in events.items()
        if isinstance(event, dict) and isinstance(event.get("spectra"), list)
        for entry in event["spectra"]
    ]
    if not found:
        raise InputError("this JSON holds no Open Supernova Catalog spectra")
    return found


def _preferred(event: dict[str, Any], quantity: str) -> str:
    """The catalogue lists each quantity's best value first."""
    return str(event[quantity][0]["value"]) if event.get(quantity) else ""


def _date(cell: Any) -> float | None:
    # A date may be known to the month only, which gives no phase.
    with suppress(InputError):
        return to_mjd(str(cell))
    return None


def _spectrum(name: str, event: dict[str, Any], entry: Any) -> Columns | InputError:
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
            "t_max": _date(_preferred(event, "maxdate")),
            "ebv": 0.0 if entry.get("dereddened") else float(_preferred(event, "ebv") or "nan"),
            "medium": "vacuum" if entry.get("vacuumwavelengths") else None,
        }
        return Columns(
            values[:, 0],
            values[:, 1],
            values[:, 2] if values.shape[1] > 2 else None,
            wavelength_unit=entry.get("u_wavelengths", ""),
            flux_unit=entry.get("u_fluxes", ""),
            meta=meta,
        )
    except (KeyError, IndexError, TypeError, ValueError) as error:
        return InputError(f"the JSON entry is not a table of wavelength and flux ({error})")
