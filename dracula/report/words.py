"""What the report's terms mean, for a reader who has not met them."""

from collections.abc import Mapping
from typing import Any

from dracula.cluster.stability import SHARE_OF_OBJECTS, STABLE
from dracula.data.selection import as_range
from dracula.search.verdicts import EDGE, EXTREME, FLAG_PERCENTILE, OTHER_KIND, OTHER_REDSHIFT, SKY

STABILITY = {
    "Stability": (
        f"The clustering is done again on a random {SHARE_OF_OBJECTS:.0%} of the objects or fewer, many times. This is "
        f"how well a cluster overlaps its best match then, from 0 to 1. From {STABLE} it is stable; under 0.5 it "
        "mostly dissolves. A stable cluster may still be a cut through one cloud."
    ),
    "Confidence": (
        "For one spectrum or object, the share of those refits that keep it in its cluster. Over 0.9 is good; near "
        "0.5 it lies on a border."
    ),
}
AGREEMENT = {
    "AMI, ARI": (
        "The adjusted mutual information and Rand index: how well the clusters agree with the known labels, which no "
        "fit has seen. 0 is chance and 1 is the same grouping. As a rule of thumb, over 0.5 is good for classes that "
        "shade into each other, and under 0.2 means that the clusters follow something else."
    )
}
INDICES = {
    "The indices": (
        "They measure how compact and how far apart the clusters are, and serve to compare clusterings of the same "
        "features. The silhouette runs from −1 to 1; over 0.5 is well separated."
    )
}
FEATURE = {
    "Feature": (
        "One of the few numbers that the reducer makes of a spectrum, or with Evolution of a whole object. Its unit "
        "and its sign mean nothing."
    )
}
MAP = {
    "Map": (
        "The features laid out in two dimensions by t-SNE, so that those that are alike lie together. Its axes, "
        "the size of a clump and the gaps between clumps mean nothing."
    )
}
OUTLIER_SCORE = {
    "Outlier score": (
        "The percentage of this sample that is less strange, allowing for noise. Some always score near 100, "
        f"even in a clean sample. DRAC_APPLY flags a new spectrum that scores over {FLAG_PERCENTILE:g}."
    ),
    "Narrow feature, broad feature": "A model of the other objects misses something in the spectrum, at that place.",
    EXTREME.capitalize(): "The model fits the spectrum, but no other object needs features like these.",
    SKY.capitalize(): "It misses where the sky emits or absorbs. Its score is that of the rest of the spectrum.",
    EDGE.capitalize(): "Likewise, where its data begin or end.",
    OTHER_REDSHIFT.capitalize(): "The shipped models find that it contradicts its redshift.",
    OTHER_KIND.capitalize(): "They find that it is not of the sample's kind, such as a star among galaxies.",
    "Rare group": "Outliers of several objects that are strange in the same way, and stand apart from the rest.",
}
CORRELATION = {
    "Rank correlation": "From −1 to 1: how steadily one feature rises or falls with a quantity. Beyond ±0.7 is strong.",
    "Held-out R²": (
        "The share of a quantity's variance that all the features together predict, for objects that were left out "
        "of that fit. 1 is all of it; 0 or less is none."
    ),
}
ACCURACY = {
    "Accuracy": "The share of the held-out spectra that are given their known class. They took no part in training.",
    "Balanced accuracy": "The mean of that over the classes, so that a rare class counts as much as a common one.",
    "Baseline": "A simpler model on the same split. The vote of the networks is what DRAC_CLASSIFY gives.",
}
REGRESSION = {
    "Median error": "Half of the held-out spectra, which took no part in training, are off by less than this.",
    "Within 1σ": "The share that are off by less than their own stated error. Near 68%, those errors are honest.",
    "Baseline": ACCURACY["Baseline"],
}


def conditions(where: Mapping[str, Any]) -> list[str]:
    """MASK_WHERE in words."""

    def said(name: str, condition: Any) -> str:
        if not (ends := as_range(name.lower(), condition)):
            values = condition if isinstance(condition, list | tuple) else [condition]
            return f"{name} {' or '.join(map(str, values[:10]))}{' or others' if len(values) > 10 else ''}"
        if None not in condition:
            return f"{name} from {ends[0]:g} to {ends[1]:g}"
        return f"{name} up to {ends[1]:g}" if condition[0] is None else f"{name} of {ends[0]:g} or more"

    return [said(*one) for one in where.items()]
