"""How many clusters a sweep bears out."""

from dataclasses import dataclass
from typing import Any

from dracula.cluster.stability import is_stable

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
