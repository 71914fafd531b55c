"""A line of types.csv in words."""

from typing import Any

import numpy as np

from dracula.data.redshifts import CONTRADICTED
from dracula.data.transient_types import is_transient
from dracula.identify.sketch import Sketch

_MATCHES_NAMED = 3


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


def measurements_in_words(sketch: Sketch) -> list[str]:
    """Of the lines, the host and the decline rate."""
    facts = [
        _with_error(sketch.line, "host fraction", "host_fraction"),
        _with_error(sketch.line, "host redshift", "host_redshift", 4),
        _with_error(sketch.line, "E(B−V)", "reddening", unit=" mag if the flux is calibrated"),
        _with_error(sketch.line, "Δm15", "dm15", unit=" mag"),
        _with_error(sketch.line, "x1", "x1"),
    ]
    return [*sketch.measured, *filter(None, facts)]


def evidence_in_words(sketch: Sketch) -> list[str]:
    """A sentence for a transient's best matches, and one for what was measured."""
    like = f"Most like {'; '.join(sketch.matches[:_MATCHES_NAMED])}." if sketch.matches else ""
    measured = "; ".join(measurements_in_words(sketch))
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
