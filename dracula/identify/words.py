"""An answer in words: as sentences, and as the fields of a report to the Transient Name Server.

Those fields are text to copy. Nothing is sent.
"""

import re
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from dracula import __version__
from dracula.data.objects import HOST_SUFFIX
from dracula.data.redshifts import CONTRADICTED
from dracula.data.transient_types import is_transient
from dracula.identify.typed_plot import TypedPlot

_MATCHES_NAMED = 3


_MJD_ZERO = datetime(1858, 11, 17)
_TYPES = {
    "Ia-normal": "SN Ia",
    "Ia-91T": "SN Ia-91T-like",
    "Ia-91bg": "SN Ia-91bg-like",
    "Iax": "SN Iax[02cx-like]",
    "Ia-peculiar": "SN Ia-pec",
    "stripped": "SN Ib/c",
    "nova": "Nova",
    "star": "Varstar",
    "galaxy": "Galaxy",
    "quasar": "QSO",
    **{name: f"SN {name}" for name in ("Ia", "Ia-CSM", "II", "IIn", "IIb", "Ib", "Ic", "Ic-BL", "Ibn")},
    **{name: name for name in ("SLSN-I", "SLSN-II", "TDE", "CV", "AGN")},
}
"""As that server spells them."""
_FILL_IN = "(fill in)"
_IAU_NAME = re.compile(r"\d{4}[A-Za-z]{1,4}")
"""That server knows an object by this, and not by a survey's own name for it."""
_NOT_ASCII = re.compile(r"(?i)\.(fits?|fz|json|gz|vot|xml)$")


def _redshift(line: Any) -> str:
    if line["redshift_from"] == "given":
        return f"z = {line['redshift']:.4f} as given"
    origin = " from the host" if line["redshift_from"] == "host" else ""
    decimals = 4 if is_transient(line["group"]) or line["redshift_error"] >= 5e-4 else 5
    return f"z = {line['redshift']:.{decimals}f} ± {line['redshift_error']:.{decimals}f}{origin}"


def _parameters(line: Any) -> list[str]:
    named = (("Teff", "teff", ".0f", " K"), ("log g", "logg", ".2f", ""), ("[Fe/H]", "feh", "+z.2f", ""))
    return [
        f"{title} {line[key]:{form}} ± {line[f'{key}_error']:{form.lstrip('+z')}}{unit}"
        for title, key, form, unit in named
        if np.isfinite(line[key])
    ]


def _beside_the_free_answer(line: Any) -> str:
    place = f" at z = {line['free_redshift']:.4f}" if np.isfinite(line["free_redshift"]) else ""
    free = f"Left free, it is {line['free_type']}{place} (probability {min(line['free_probability'], 0.999):.3f})"
    change = line["delta_chi2"]
    return free + (
        f", whose χ² is {abs(change):,.0f} {'lower' if change > 0 else 'higher'}." if abs(change) >= 1 else "."
    )


def _with_error(line: Any, title: str, key: str, decimals: int = 2, unit: str = "") -> str:
    value, error = line.get(key, np.nan), line.get(f"{key}_error", np.nan)
    spread = f" ± {error:.{decimals}f}" if np.isfinite(error) else ""
    return f"{title} {value:z.{decimals}f}{spread}{unit}" if np.isfinite(value) else ""


def measurements_in_words(typed_plot: TypedPlot) -> list[str]:
    """Of the lines, the host and the decline rate."""
    facts = [
        _with_error(typed_plot.line, "host fraction", "host_fraction"),
        _with_error(typed_plot.line, "host redshift", "host_redshift", 4),
        _with_error(typed_plot.line, "E(B−V)", "reddening", unit=" mag if the flux is calibrated"),
        _with_error(typed_plot.line, "Δm15", "dm15", unit=" mag"),
        _with_error(typed_plot.line, "x1", "x1"),
    ]
    return [*typed_plot.measured, *filter(None, facts)]


def evidence_in_words(typed_plot: TypedPlot) -> list[str]:
    """A sentence for a transient's best matches, and one for what was measured."""
    like = f"Most like {'; '.join(typed_plot.matches[:_MATCHES_NAMED])}." if typed_plot.matches else ""
    measured = "; ".join(measurements_in_words(typed_plot))
    return list(filter(None, [like, measured and f"{measured[0].upper()}{measured[1:]}."]))


def in_words(line: Any) -> list[str]:
    """The answer as a sentence, and a second for any doubt."""
    name = line["type"]
    head = line["group"] if is_transient(line["group"]) else name if line["kind"] == "transient" else line["kind"]
    facts = [f"{head} (probability {min(line['probability'], 0.999):.3f})"]
    if name not in {head, line["group"]}:
        facts.append(f"type {name} ({min(line['type_probability'], 0.99):.2f})")
    facts += [line["subclass"], *_parameters(line)] if line["subclass"] else []
    if np.isfinite(line["radial_velocity"]):
        facts.append(f"{line['radial_velocity']:+z.0f} ± {line['radial_velocity_error']:.0f} km/s")
    elif np.isfinite(line["redshift"]):
        facts.append(_redshift(line))
    if np.isfinite(line["phase"]):
        facts.append(f"phase {line['phase']:+z.1f} ± {line['phase_error']:.1f} d")
    facts += [line["phase_note"]] if line["phase_note"] else []
    doubts = []
    if line["flag"]:
        better = f" ({line['fitted_redshift']:.4f} fits better)" if np.isfinite(line["fitted_redshift"]) else ""
        doubts.append(f"Flagged: {line['flag'].replace(CONTRADICTED, CONTRADICTED + better)}.")
    if "free_type" in line.keys():  # noqa: SIM118
        doubts.append(_beside_the_free_answer(line))
    elif line["runner_up"]:
        place = f" at z = {line['runner_up_redshift']:.4f}" if np.isfinite(line["runner_up_redshift"]) else ""
        doubts.append(f"Or {line['runner_up']}{place} (probability {line['runner_up_probability']:.3f}).")
    return [", ".join(facts), *([" ".join(doubts)] if doubts else [])]


def classification_report(typed_plot: TypedPlot) -> str:
    """A field on each line. What a spectrum cannot tell is marked to be filled in."""
    line, (answer, *doubts) = typed_plot.line, in_words(typed_plot.line)
    name = re.sub(r"(?i)^(SN|AT|TDE)[ _]?(?=\d{4})", "", line["name"])
    is_near = line["kind"] == "star"
    decimals = 3 if line["redshift_from"] == "fitted" and line["kind"] == "transient" else 4
    is_host = name.endswith(HOST_SUFFIX)
    file = line["file"].rpartition("/")[2]
    name = name.removesuffix(HOST_SUFFIX)
    is_dated = 0 < line["mjd"] < 1e5
    fields = {
        "Object name": name if _IAU_NAME.fullmatch(name) else _FILL_IN,
        "Classifiers": _FILL_IN,
        "Reporting group": _FILL_IN,
        "Object type": _TYPES.get(line["type"], "Other"),
        "Redshift": "" if is_near or np.isnan(line["redshift"]) else f"{line['redshift']:z.{decimals}f}",
        "Remarks": " ".join([f"DRACULA {__version__} gives {answer}.", *doubts, *evidence_in_words(typed_plot)]),
        "Spectrum type": "Host" if is_host else "Object",
        "Observation date (UT)": f"{_MJD_ZERO + timedelta(line['mjd']):%Y-%m-%d %H:%M:%S}" if is_dated else _FILL_IN,
        "Instrument": _FILL_IN,
        "Exposure time (s)": _FILL_IN,
        "Observers": _FILL_IN,
        "ASCII file": _FILL_IN if line["spectrum"] or _NOT_ASCII.search(file) else file,
    }
    return "\n".join(f"{title}: {' '.join(value.split())}" for title, value in fields.items())
