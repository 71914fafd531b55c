"""A grouping as a model file holds it. docs/formats.md lists its content for users."""

from typing import Any

import numpy as np

from dracula.cluster.grouping import Grouping, Sample
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.core import text
from dracula.data.rows import OF_OBJECTS, are_objects, has, numbers, table_of, texts

_TEXT_COLUMNS = ("spectrum_id", "object_id", "name", "label")


def packed(grouping: Grouping) -> dict[str, Any]:
    """A grouping as a model file holds it. Of the rows' table, only the ids, names, labels and phases are kept.

    No full path is.
    """
    sample, clusterer = grouping.sample, grouping.clusterer
    rows: dict[str, Any] = {
        name: list(map(sample.private, texts(sample.rows, name).tolist()))
        for name in _TEXT_COLUMNS
        if has(sample.rows, name)
    }
    if rows["object_id"] == rows["spectrum_id"]:
        del rows["object_id"]
    rows |= {"phase": numbers(sample.rows, "phase")} if has(sample.rows, "phase") else {}
    rows |= {"n_spectra": numbers(sample.rows, "n_spectra")} if are_objects(sample.rows) else {}
    return {
        "sample": {name: getattr(sample, name) for name in Sample.__dataclass_fields__} | {"rows": rows},
        "clusterer": clusterer and {"name": clusterer.name, "settings": clusterer.effective()},
        **{
            name: getattr(grouping, name)
            for name in ("labels", "centres", "set_aside", "rule", "seed", "probabilities")
        },
    }


def unpacked(content: dict[str, Any]) -> Grouping:
    """The inverse of `packed`."""
    columns, method = content["sample"]["rows"], content["clusterer"]
    columns.setdefault("object_id", columns["spectrum_id"])
    rows = table_of({name: np.array(one, text.TEXT) if isinstance(one, list) else one for name, one in columns.items()})
    content["clusterer"] = method and CLUSTERERS[method["name"]](**method["settings"])
    content["sample"]["rows"], rows.meta[OF_OBJECTS] = rows, "n_spectra" in columns
    return Grouping(Sample(**content.pop("sample")), **content)
