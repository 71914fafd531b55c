"""A line of types.csv in words."""

from typing import Any

import numpy as np

from dracula.data.transient_types import is_transient
from dracula.identify.answers import CONTRADICTED


def _redshift(line: Any) -> str:
    if line["redshift_from"] == "given":
        return f"z = {line['redshift']:.4f} as given"
    decimals = 4 if is_transient(line["group"]) or line["redshift_error"] >= 5e-4 else 5
    return f"z = {line['redshift']:.{decimals}f} ± {line['redshift_error']:.{decimals}f}"


def _parameters(line: Any) -> list[str]:
    named = (("Teff", "teff", ".0f", " K"), ("log g", "logg", ".2f", ""), ("[Fe/H]", "feh", "+z.2f", ""))
    return [
        f"{title} {line[key]:{form}} ± {line[f'{key}_error']:{form.lstrip('+z')}}{unit}"
        for title, key, form, unit in named
        if np.isfinite(line[key])
    ]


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
    if line["runner_up"]:
        place = f" at z = {line['runner_up_redshift']:.4f}" if np.isfinite(line["runner_up_redshift"]) else ""
        doubts.append(f"Or {line['runner_up']}{place} (probability {line['runner_up_probability']:.3f}).")
    return [", ".join(facts), *([" ".join(doubts)] if doubts else [])]
