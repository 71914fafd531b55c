"""The quality of many cases, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dracula.cluster.indices import INDICES
from dracula.cluster.stability import is_stable
from dracula.core.summary import Grid, Summary

CONTINUUM = "none: a continuum"


@dataclass
class Recommendation:
    """Of the cases that differ in their number of clusters alone."""

    n_clusters: int | None
    answer: str
    """The number, or why there is none, in a few words."""
    reason: str


def recommend(cases: list[dict[str, Any]]) -> Recommendation:
    """From some entries of results.json. The indices take no part: each has a best value, even in one smooth cloud."""
    tested = [case | case["figures"] for case in cases if case.get("gaps") and case["figures"]["stability"] is not None]
    if not tested:
        return Recommendation(None, "none: not tested", "That needs 2 to 30 clusters, and QUALITY_RESAMPLES above 0.")
    # These are the cases that DRAC_QUALITY calls so many separate, stable groups.
    exact = [case for case in tested if case["gaps"] == "groups" and case["clusters"] == case["groups"]]
    if stable := {case["clusters"]: case["stability"] for case in exact if is_stable(case["stability"])}:
        *fewer, most = sorted(stable)
        reason = f"Dips in density part them, and resampled objects give them again (stability {stable[most]:.2f})."
        reason += f" Cuts into {' and '.join(map(str, fewer))} are separate groups too, but coarser." * bool(fewer)
        return Recommendation(most, str(most), reason)
    # A gap that is real shows in most of the cases that have clusters enough to find it.
    real = [
        count
        for count in {case["groups"] for case in tested if case["gaps"] == "groups"}
        if 2 * sum(case["groups"] >= count for case in tested)
        >= max(sum(case["clusters"] >= count for case in tested), 1)
    ]
    if real:
        reason = f"Dips in density part {max(real)} groups, but no stable case has just those."
        reason += " Try other numbers, or GaussianMixture or HDBSCAN."
        return Recommendation(None, "none of these", reason)
    if 2 * sum(case["gaps"] == "continuum" for case in tested) < len(tested):
        return Recommendation(
            None, "none: too few to tell", "There are too few objects to show a gap, or to rule one out."
        )
    best = max(tested, key=lambda case: case["stability"])
    steadiest = f"the most repeatable cut is into {best['clusters']} (stability {best['stability']:.2f})"
    return Recommendation(
        None, CONTINUUM, f"No dip in density sets a group apart in most cases. If you need to cut it, {steadiest}."
    )


@dataclass(repr=False)
class Sweep(Summary):
    """Each swept key's values, the quality indices, and the cases so far."""

    grid: dict[str, list[Any]]
    indices: Sequence[str]
    cases: list[dict[str, Any]] = field(default_factory=list)
    """The content of results.json."""
    count_key: str | None = None
    """The swept key that sets the number of clusters, if there is one."""
    keys_of_features: Sequence[str] = ()
    """The swept keys whose cases lie in different spaces."""

    def add(self, values: dict[str, Any], folder: str, quality: dict[str, Any]) -> None:
        """A case, with the content of its quality.json or with an `error`."""
        figures = {name: quality.get("indices", {}).get(name) for name in self.indices}
        figures["clusters"] = quality.get("n_clusters")
        figures["stability"] = (quality.get("stability") or {}).get("mean")
        figures["ami"] = (quality.get("known_labels") or {}).get("ami")
        case = {"values": values, "folder": folder, "figures": figures, "error": quality.get("error", "")}
        cloud = quality.get("one_cloud")
        self.cases.append(case | ({"gaps": cloud["outcome"], "groups": len(cloud["groups"])} if cloud else {}))

    def recommendations(self) -> dict[str, Recommendation]:
        """For each of the `families` of the number of clusters; none if that is not swept."""
        families = self.families(self.count_key) if self.count_key else {}
        return {others: recommend([self.cases[place] for place in places]) for others, places in families.items()}

    def findings(self) -> list[str]:
        found = self.recommendations()
        lines = [
            f"Recommended number of clusters{others and f' with {others}'}: {one.answer}. {one.reason}"
            for others, one in found.items()
        ]
        if keys := self.keys_of_features:
            lines.append(
                "The indices measure distances, so they cannot be compared between cases that differ in "
                f"{' or '.join(keys)}, whose features differ. The stability can, and so can any AMI."
            )
        if len({one.answer for one in found.values()}) > 1:
            lines.append("Gaps depend on the features. Trust one that several reducers show.")
        return lines

    @property
    def figure_names(self) -> list[str]:
        """The indices, and the other figures that some case has."""
        names = self.cases[0]["figures"]
        return [
            name for name in names if name in INDICES or any(case["figures"][name] is not None for case in self.cases)
        ]

    def failures(self) -> list[str]:
        return [f"{_title(case)} failed: {case['error']}" for case in self.cases if case["error"]]

    def families(self, key: str) -> dict[str, list[int]]:
        """The places of the cases that differ in `key` alone, by the values that they share."""
        found: dict[str, list[int]] = {}
        for place, case in enumerate(self.cases):
            others = ", ".join(f"{name}={value}" for name, value in case["values"].items() if name != key)
            found.setdefault(others, []).append(place)
        return found

    def tables(self) -> list[Grid]:
        # With no two cases in one space, nothing is learnt from their indices.
        has_rivals = len(self.keys_of_features) < len(self.grid)
        names = [name for name in self.figure_names if has_rivals or name not in INDICES]
        rows = [[*map(str, case["values"].values()), *(case["figures"][name] for name in names)] for case in self.cases]
        return [([*self.grid, *names], rows)]

    def as_numbers(self) -> str:
        """Text that numpy.loadtxt reads. A value that is no number stands as its place in the list, from 0."""
        numeric = {key: all(isinstance(value, int | float) for value in values) for key, values in self.grid.items()}
        lines = ["# " + " ".join([*self.grid, *self.figure_names])]
        for case in self.cases:
            numbers = [value if numeric[key] else self.grid[key].index(value) for key, value in case["values"].items()]
            numbers += [
                np.nan if case["figures"][name] is None else case["figures"][name] for name in self.figure_names
            ]
            comment = " ".join(f"{_title(case)} {case['error'] and 'FAILED: '}{case['error']}".split())
            lines.append(" ".join(f"{number:.10g}" for number in numbers) + f"  # {comment}")
        return "\n".join(lines) + "\n"


def _title(case: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in case["values"].items())
