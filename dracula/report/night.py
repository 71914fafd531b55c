"""The night's page: every typed spectrum in a list, and the evidence for each. scripts/night.js reads its data."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.private_paths import PrivatePaths
from dracula.data.rows import grid_of, has, numbers, texts
from dracula.data.sky import DEEP_BANDS
from dracula.identify.lines import LINE_LISTS, LINE_LISTS_AT_REST
from dracula.identify.objects import COLUMNS as OBJECT_COLUMNS
from dracula.identify.results import TypingResults
from dracula.identify.typed_plot import TypedPlot
from dracula.identify.words import classification_report, evidence_in_words, in_words
from dracula.report import packing
from dracula.report.page import Section, render

_MOST_LISTED = 5000
_MOST_DRAWN = 500
_MOST_IN_A_TABLE = 1000
_MAIN_COLUMNS = ("name", "type", "type_probability", "redshift", "phase", "subclass", "best_match", "flag")
_LISTS_OF_GROUP = {"Ia": ["Si II", "Ca II"], "stripped": ["He I", "O I"], "Ibn": ["He I"], "SLSN-I": ["O I"]}
_LISTS_OF_KIND = {"transient": ["H"], "galaxy": ["Galaxy"], "quasar": ["Quasar"], "star": ["Star"]}
_TERMS = {
    "Matches": "Known supernovae whose lines are most like these, at this redshift. The number is their correlation, "
    "from 0 to 1. A shipped match is a model of that spectrum, drawn on these data's own continuum.",
    "Host": "The galaxy's light and narrow lines, as they were fitted together with the transient.",
    "E(B−V)": "It includes the Milky Way's dust, and any error of the flux calibration.",
}


def night_page(found: TypingResults, private: PrivatePaths) -> str:
    """The whole file. `private` knows the input's files."""
    table, typed_plots = found.table[:_MOST_LISTED], found.typed_plots[:_MOST_DRAWN]
    said = [f"Typed: {len(found.table):,}, of which flagged: {np.count_nonzero(texts(found.table, 'flag') != ''):,}."]
    said += [f"The first {len(table):,} are listed."] if len(table) < len(found.table) else []
    said += (
        [f"The first {len(typed_plots):,} are drawn; --plots N gives more, up to {_MOST_DRAWN}."]
        if len(typed_plots) < len(table)
        else []
    )
    ids = np.where(
        texts(table, "spectrum") == "",
        texts(table, "file"),
        texts(table, "file") + "[" + texts(table, "spectrum") + "]",
    )
    data = {
        "id": ids.tolist(),
        "object": list(range(len(table))),
        "masked": [1] * len(table),
        "columns": packing.described({name: table[name] for name in table.colnames if name != "file"}, _MAIN_COLUMNS)[
            0
        ],
        "mainColumns": _MAIN_COLUMNS,
        "spectra": {
            "row": list(range(len(table))),
            **{name: packing.rounded(numbers(table, name)) for name in ("phase", "mjd")},
        },
        "curves": _curves(typed_plots),
        "evidence": _evidence(typed_plots),
        "telluric": DEEP_BANDS.tolist(),
        "lineLists": [
            {"name": name, "lines": lines, "atRest": name in LINE_LISTS_AT_REST}
            for name, lines in (LINE_LISTS | LINE_LISTS_AT_REST).items()
        ],
    }
    sections = [Section("Spectra", text=[" ".join(said)], terms=_TERMS, explorer=data)]
    if len(objects := found.objects) and len(several := objects[objects["n_spectra"] > 1][:_MOST_IN_A_TABLE]):
        grid = grid_of(several, [name for name in OBJECT_COLUMNS if has(several, name)])
        sections.append(Section("Objects with several spectra", tables=[grid]))
    if len(found.rejected):
        sections.append(Section("Rejected", tables=[grid_of(found.rejected[:_MOST_IN_A_TABLE], ["file", "reason"])]))
    return render("DRACULA: typed spectra", sections, private, view="night")


def _curves_of(typed_plot: TypedPlot) -> list[Array]:
    """The data, the host's stars and its lines, and then every model."""
    hosts = [0 * typed_plot.flux if one is None else one for one in (typed_plot.starlight, typed_plot.emission)]
    return [typed_plot.flux, *hosts, *(one.flux for one in (*typed_plot.models, *filter(None, [typed_plot.runner_up])))]


def _curves(typed_plots: list[TypedPlot]) -> dict[str, Any]:
    every = np.array([curve for one in typed_plots for curve in _curves_of(one)])
    return {"x": packing.rounded(packing.coarse(typed_plots[0].wavelength)), "layers": {"flux": packing.packed(every)}}


def _evidence(typed_plots: list[TypedPlot]) -> list[dict[str, Any]]:
    found, first = [], 0
    for one in typed_plots:
        line, (answer, *doubts) = one.line, in_words(one.line)
        found.append(
            {
                "answer": answer,
                "doubts": doubts,
                "facts": evidence_in_words(one),
                "firstCurve": first,
                "models": [model.name for model in one.models]
                + ([f"Or: {one.runner_up.name}"] if one.runner_up else []),
                "hasHost": one.starlight is not None or one.emission is not None,
                "redshift": float(np.nan_to_num(one.one_plus_z - 1)),
                "atRest": one.at_rest,
                "velocity": float(line["velocity"] if one.velocity and line.get("velocity", 0) > 0 else one.velocity),
                "lists": _LISTS_OF_GROUP.get(line["group"], _LISTS_OF_KIND.get(line["kind"], [])),
                "measured": [list(ends) for ends in one.measured.values()],
                "tns": classification_report(one),
            }
        )
        first += len(_curves_of(one))
    return found
