"""What a model file may hold. docs/formats.md lists it for users."""

from pathlib import Path
from typing import Any

import numpy as np

from dracula.core import text
from dracula.core.stored import Stored
from dracula.data.objects import OF_OBJECTS
from dracula.data.rows import has, numbers, table_of, texts
from dracula.io.model_files import load_model
from dracula.models.classifier import Classifier, Regressor
from dracula.models.clusterers.registry import CLUSTERERS
from dracula.models.clusterers.rules import RULES
from dracula.models.grouping import Grouping, Sample
from dracula.models.outliers import OutlierScale
from dracula.models.reducers.autoencoder.compression import Compression
from dracula.models.reducers.evolution.baseline import Baseline
from dracula.models.reducers.evolution.decoder import Decoder
from dracula.models.reducers.registry import REDUCERS
from dracula.models.reduction import Reduction
from dracula.models.typed import TypeClassifier
from dracula.prepare.recipe import Recipe
from dracula.sets.layout import Layout
from dracula.typer.model import Typer

_TYPES: tuple[type[Stored], ...] = (
    *REDUCERS.values(),
    *RULES,
    Baseline,
    Decoder,
    Classifier,
    Regressor,
    Compression,
    Layout,
    OutlierScale,
    Recipe,
    Reduction,
    TypeClassifier,
    Typer,
)
_TEXT_COLUMNS = ("spectrum_id", "object_id", "name", "label")


def _type_named(name: str) -> type[Stored]:
    if found := next((kind for kind in _TYPES if kind.tag == name), None):
        return found
    # These load JAX, which a model with no networks need not wait for.
    from dracula.models.classifiers import (
        ensemble,
        feature_extractor,
        heads,
        networks,
        novelty,
        novelty_detector,
        views,
        voting,
    )

    kinds = (
        ensemble.Ensemble,
        heads.ClassHead,
        heads.NumberHead,
        feature_extractor.FeatureExtractor,
        novelty_detector.NoveltyDetector,
        networks.Network,
        novelty.Novelty,
        views.Views,
        voting.VotingClassifier,
    )
    return {kind.tag: kind for kind in kinds}[name]


def load(path: Path, advice: str) -> dict[str, Any]:
    """The content of any model file. `advice` ends each error."""
    return load_model(path, advice, _type_named)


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
    rows |= {"n_spectra": numbers(sample.rows, "n_spectra")} if sample.rows.meta.get(OF_OBJECTS) else {}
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
