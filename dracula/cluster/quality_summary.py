"""The clusters' quality, as figures, tables and sentences."""

from dataclasses import dataclass
from typing import Any

from astropy.table import Table

from dracula.cluster.indices import INDICES
from dracula.cluster.methods.base import NOISE
from dracula.cluster.stability import is_stable
from dracula.core.summary import Grid, Summary


@dataclass(repr=False)
class Quality(Summary):
    """What `measure_quality` found. Print it for the tables that DRAC_QUALITY shows.

    Attributes:
        figures: The content of quality.json.
        confidence: The masked rows, each with the share of the refits that keep it in its cluster; None without refits.
    """

    figures: dict[str, Any]
    confidence: Table | None = None

    @property
    def ami(self) -> float | None:
        """The adjusted mutual information with the known labels: 0 by chance, 1 if they agree. None without labels."""
        ami: float | None = (self.figures["known_labels"] or {}).get("ami")
        return ami

    def tables(self) -> list[Grid]:
        return [self.index_table(), self.cluster_table(), *self.cross_tables()]

    def index_table(self) -> Grid:
        notes = self.figures["notes"]
        return ["index", "value", "better", "note"], [
            [INDICES[name].title, value, "higher" if INDICES[name].higher_is_better else "lower", notes.get(name, "")]
            for name, value in self.figures["indices"].items()
        ]

    def cluster_table(self) -> Grid:
        return cluster_table(self.figures["clusters"], self.figures.get("measurements", {}))

    def cross_tables(self) -> list[Grid]:
        if not (known := self.figures["known_labels"]):
            return []
        rows = [[cluster, *counts] for cluster, counts in zip(known["clusters"], known["cross_table"], strict=True)]
        return [([f"{known.get('counted', 'spectra')} in cluster", *known["labels"]], rows)]

    def findings(self) -> list[str]:
        result = self.figures
        lines = []
        if known := result["known_labels"]:
            counted = known.get("counted", "spectra")
            if by_spectrum := known.get("by_spectrum"):
                lines.append(
                    f"Against the known labels of {known['objects']:,} objects: {_agreement(known)}. "
                    f"Counting their {known['rows']:,} spectra: {_agreement(by_spectrum)}."
                )
            else:
                lines.append(f"Against the known labels of {known['rows']:,} {counted}: {_agreement(known)}.")
        if sure := result["stability"]:
            of_reducer = f", with {count} of the reducer" if (count := sure.get("reducer_refits")) else ""
            lines.append(f"Stability is from {sure['refits']} refits on resampled {sure['resampled']}{of_reducer}.")
        if (cloud := result["one_cloud"]) and cloud["deepest_dip"] is not None:
            lines.append(
                f"{cloud['verdict']} (Deepest dip {cloud['deepest_dip']:.2f}σ, {cloud['dip_needed']:.2f}σ "
                f"needed; p = {cloud['p_gaussian']:.2f} for one Gaussian.)"
            )
        elif cloud:
            lines.append(cloud["verdict"])
        titles = {"stability": "Stability", "one_cloud": "One cloud or several"}
        return lines + [f"{title}: {result['notes'][key]}." for key, title in titles.items() if key in result["notes"]]


def _agreement(known: dict[str, Any]) -> str:
    return "AMI and ARI are undefined" if known["ami"] is None else f"AMI {known['ami']:.3f}, ARI {known['ari']:.3f}"


def cluster_table(lines: list[dict[str, Any]], measurements: dict[str, str]) -> Grid:
    """The lines of `Grouping.summary`, with whatever was added to them. `measurements` has each key's title."""

    def cells(line: dict[str, Any]) -> dict[str, Any]:
        overlap = line.get("stability")
        return {
            "cluster": _cluster_name(line),
            "spectra": line["spectra"],
            "objects": line["objects"],
            "median phase (d)": line["median_phase"],
            **{title: _measured(line, key, lines) for key, title in measurements.items()},
            "stability": None if overlap is None else f"{overlap:.2f} ({'' if is_stable(overlap) else 'un'}stable)",
            "median confidence": line.get("median_confidence"),
        }

    rows = [cells(line) for line in lines]
    headings = [heading for heading in rows[0] if any(row[heading] is not None for row in rows)]
    return headings, [[row[heading] for heading in headings] for row in rows]


def _measured(line: dict[str, Any], key: str, lines: list[dict[str, Any]]) -> Any:
    """With the decimals of the whole column, which is already rounded."""
    if line.get(key) is None:
        return line.get(f"{key}_note")
    column = (one[name] for one in lines if one.get(key) is not None for name in (key, f"{key}_spread"))
    decimals = max(len(f"{value:f}".rstrip("0").partition(".")[2]) for value in column)
    return f"{line[key]:z,.{decimals}f} ± {line[f'{key}_spread']:,.{decimals}f}"


def _cluster_name(line: dict[str, Any]) -> str:
    if line["cluster"] != NOISE:
        return str(line["cluster"])
    aside = line.get("set_aside", 0)
    return " or ".join(kind for kind, present in (("noise", line["spectra"] > aside), ("set aside", aside)) if present)
