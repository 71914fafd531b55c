"""What a model file may hold. docs/formats.md lists it for users."""

from pathlib import Path
from typing import Any

import numpy as np

from dracula.cluster.grouping import Grouping, Sample
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.methods.rules import RULES
from dracula.core import text
from dracula.core.stored import Stored
from dracula.data.objects import OF_OBJECTS
from dracula.data.rows import has, numbers, table_of, texts
from dracula.embed.autoencoder.compression import Compression
from dracula.embed.evolution.baseline import Baseline
from dracula.embed.evolution.decoder import Decoder
from dracula.embed.outlier_scale import OutlierScale
from dracula.embed.reduction import Reduction
from dracula.embed.registry import REDUCERS
from dracula.identify.model import Typer
from dracula.identify.tables import TypeClassifier
from dracula.io.model_files import load_model
from dracula.predict.predictors import Classifier, Regressor
from dracula.prepare.layout import Layout
from dracula.prepare.recipe import Recipe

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
    from dracula.nn import network as networks
    from dracula.predict import ensemble, feature_extractor, heads, novelty_detector
    from dracula.predict.paper import novelty, views, voting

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
