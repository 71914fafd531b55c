"""Everything that was fitted to a set of spectra, in one object that can leave its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.cluster import storage
from dracula.cluster.arguments import cluster, cluster_features, clusterer_named, sample_before_fit, sample_where
from dracula.cluster.grouping import Grouping, require_same_rows
from dracula.core.arrays import Array, require_finite, take
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET
from dracula.core.parameters import checked, spelling_of
from dracula.data.rows import stacked
from dracula.data.selection import Where
from dracula.embed import covariance as uncertainty
from dracula.embed.evolution.new_objects import place_objects
from dracula.embed.evolution.reduction import DECODED_AT
from dracula.embed.options import FitOptions
from dracula.embed.outlier_scale import OutlierScale
from dracula.embed.reduction import Reduction, fit_reduction
from dracula.embed.registry import REDUCERS
from dracula.identify.model import Typer
from dracula.identify.tables import TypeClassifier, groups_of
from dracula.io.model_files import save_model
from dracula.io.replacing import replacing
from dracula.predict.predictors import Classifier, Regressor
from dracula.prepare import new_spectra
from dracula.prepare.describing import noting_rejected
from dracula.prepare.layout import Layout
from dracula.prepare.sources import PathLike, Sources
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search import likeness, placing
from dracula.search import outliers as ranking


@dataclass(repr=False, eq=False)
class Model:
    """A recipe, a reducer, clusters and an outlier scale; or a classifier; or both. Get one from `fit` or `load`.

    Attributes:
        outlier_scores: (spectra,) For each training spectrum, the percentage of the others that are less strange.
        training_matrix: The prepared training spectra, if the model has them.
        supernova_groups: Those of the training spectra, such as ["Ia"]. `apply` flags a spectrum of another.
    """

    reduction: Reduction | None = None
    grouping: Grouping | None = None
    outlier_scale: OutlierScale | None = None
    outlier_scores: Array | None = None
    classifier: Classifier | Regressor | TypeClassifier | None = None
    training_matrix: Array | None = None
    supernova_groups: Sequence[str] = ()
    scatter: Array | None = None

    @classmethod
    def fit(
        cls,
        spectra: SpectrumSet,
        reducer: str = "Autoencoder",
        clusterer: str = "KMeans",
        *,
        reducer_settings: Mapping[str, Any] | None = None,
        clusterer_settings: Mapping[str, Any] | None = None,
        where: Where | Array | None = None,
        one_per_object: bool = False,
        **options: Any,
    ) -> Self:
        """Reduce every spectrum and cluster some, as DRAC_REDUCTION and DRAC_CLUSTERING do. No label is used.

        Args:
            spectra: The training spectra.
            reducer: A REDUCTION_METHOD.
            clusterer: A CLUSTERING_METHOD.
            reducer_settings: That method's keys without the prefix, such as {"n_components": 4}.
            clusterer_settings: Likewise, such as {"n_clusters": 3}.
            where: The spectra to cluster: conditions as in MASK_WHERE, or True for each. Unset: all.
            one_per_object: Cluster only each object's spectrum nearest the middle of the range of phases.
            **options: `seed`, `count_by`, `set_aside_extremes`, `divide_continuum` and `h2o_url`, as in a config.
        """
        shared, method = checked(FitOptions, options), spelling_of(reducer, REDUCERS)
        settings = checked(REDUCERS[method].parameters, reducer_settings or {})
        chosen = clusterer_named(clusterer, clusterer_settings)
        # Whatever the clusterer would refuse is found before the long work.
        sample = sample_before_fit(spectra.rows, settings, where, one_per_object, shared)
        chosen.check(sample.census)
        fitted = fit_reduction(spectra, method, settings, shared)
        features, extreme = fitted.reduction.transform(spectra), fitted.extreme(len(sample.rows))
        scale, verdict = ranking.score_outliers(fitted.reduction, spectra, features, extreme)
        for warning in fitted.warnings:
            QUIET.warn(warning)
        grouping = cluster(replace(sample, features=features.astype(float), extreme=extreme), chosen, shared)
        scatter = uncertainty.scatter_of(fitted.reduction, spectra, features)
        return cls(fitted.reduction, grouping, scale, verdict.score, None, spectra.matrix, groups_of(spectra), scatter)

    @classmethod
    def from_features(cls, features: Any, spectra: SpectrumSet | None = None, **how: Any) -> Self:
        """Cluster features of your own, as with REDUCED_DATA_EXTERNAL. Such a model cannot take new spectra.

        Args:
            features: (spectra, features).
            spectra: The spectra that they describe, whose rows are then used.
            **how: The arguments of `recluster`.
        """
        given = SpectrumSet.from_arrays(features)
        require_finite(given.matrix, "Features must all be numbers; remove the row or mend it.")
        if spectra is not None and len(spectra) != len(given):
            raise InputError(f"there are features for {len(given):,} rows, but {len(spectra):,} spectra")
        rows, nothing = given.rows if spectra is None else spectra.rows, np.zeros(len(given), bool)
        return cls(grouping=cluster_features(rows, take(given.matrix, slice(None)), nothing, **how))

    def recluster(
        self,
        clusterer: str = "KMeans",
        *,
        clusterer_settings: Mapping[str, Any] | None = None,
        where: Where | Array | None = None,
        one_per_object: bool = False,
        **options: Any,
    ) -> Self:
        """A model with the same reducer and features, and new clusters.

        Args:
            clusterer: A CLUSTERING_METHOD.
            clusterer_settings: That method's keys without the prefix.
            where: The spectra to cluster, as in `fit`. Unset: those that this model clusters.
            one_per_object: As in `fit`.
            **options: `seed`, `count_by` and `set_aside_extremes`, as in a config.
        """
        sample = self.clusters.sample
        shared = checked(FitOptions, {"count_by": sample.count_by} | options)
        if where is None and not one_per_object:
            sample = replace(sample, count_by=shared.count_by)
        else:
            where = sample.mask if where is None else where
            sample = sample_where(sample.rows, sample.features, sample.extreme, where, one_per_object, shared)
        return replace(self, grouping=cluster(sample, clusterer_named(clusterer, clusterer_settings), shared))

    def __repr__(self) -> str:
        parts = [self.reduction.method] if self.reduction else []
        if grouping := self.grouping:
            what = "objects" if self.is_by_object else "spectra"
            parts.append(f"{len(grouping.centres)} {grouping.method} clusters of {len(grouping.labels):,} {what}")
        if isinstance(self.classifier, Regressor):
            parts.append(f"a regressor of {', '.join(self.classifier.targets)}")
        elif self.classifier:
            parts.append(f"a classifier of {', '.join(self.classifier.classes)}")
        return f"<Model: {'; '.join(parts)}>"

    @property
    def clusters(self) -> Grouping:
        if self.grouping is None:
            raise InputError("this model has no clusters; DRAC_EXPORT writes one that does, after DRAC_CLUSTERING")
        return self.grouping

    @property
    def features(self) -> Array:
        """(spectra, features), of every training spectrum. With Evolution, here and below, the rows are objects."""
        return self.clusters.sample.features

    @property
    def mask(self) -> Array:
        """(spectra,) True for each training spectrum that was clustered."""
        return self.clusters.sample.mask

    @property
    def labels(self) -> Array:
        """The cluster of each spectrum in the mask. 0 is the largest; -1 is noise, or set aside as extreme."""
        return self.clusters.labels

    @property
    def members(self) -> Table:
        """The spectra in the mask, each with its `cluster`: the table in members_C.csv."""
        return self.clusters.members()

    def outliers(self, spectra: SpectrumSet) -> Table:
        """The strangest training spectra, with how and where each is strange: the table in outliers_R.csv.

        Args:
            spectra: The training spectra.
        """
        self.require_training_spectra(spectra)
        reduction, extreme = self.require_reduction(), self.clusters.sample.extreme
        assert self.outlier_scale is not None and self.outlier_scores is not None
        return ranking.ranked(reduction, spectra, self.features, extreme, self.outlier_scale, self.outlier_scores)

    def at_phase(self, phase: float | None = None) -> SpectrumSet:
        """With Evolution, the spectrum that each training object's features stand for. Plots take such a set.

        Args:
            phase: In days. Unset: maximum light.
        """
        return self.require_reduction().evolving.at_phase(self.clusters.sample.rows, self.features, phase)

    @property
    def is_by_object(self) -> bool:
        return self.reduction is not None and self.reduction.reducer.by_object

    def shown(self, spectra: SpectrumSet) -> SpectrumSet:
        return self.at_phase() if self.is_by_object and DECODED_AT not in spectra.rows.meta else spectra

    def require_training_spectra(self, spectra: SpectrumSet) -> None:
        rows = self.require_reduction().evolving.dated(spectra).rows if self.is_by_object else spectra.rows
        require_same_rows(self.clusters.sample.rows, replace(spectra, rows=rows))

    def require_reduction(self) -> Reduction:
        if self.reduction is None:
            held = (
                "only a classifier; use DRAC_CLASSIFY" if self.classifier else "no reducer; its features are your own"
            )
            raise InputError(f"this model holds {held}")
        return self.reduction

    def require_classifier(self) -> Classifier | Regressor | TypeClassifier:
        if self.classifier is None:
            raise InputError("this model holds no classifier; use DRAC_APPLY, or run DRAC_TRAIN and export it again")
        return self.classifier

    def require_typer(self) -> Typer:
        if not isinstance(self.classifier, TypeClassifier):
            raise InputError('this model holds no typer; DRAC_TRAIN makes one with CLASSIFY_preset = "typer"')
        return self.classifier.typer

    def save(self, path: PathLike, *, with_spectra: bool = False) -> None:
        """Write one file that works anywhere, as DRAC_EXPORT does. docs/formats.md says what it holds.

        Args:
            path: The file, by custom a .npz.
            with_spectra: Include the prepared training spectra. Isomap and most kernel PCAs cannot do without them.
        """
        content = self.content(with_spectra=with_spectra)
        with replacing(Path(path)) as scratch:
            save_model(scratch, content)

    def content(self, *, with_spectra: bool) -> dict[str, Any]:
        reduction, matrix = self.reduction, self.training_matrix if with_spectra else None
        if reduction and not with_spectra:
            if (bare := reduction.reducer.without_training_rows()) is None:
                raise InputError(
                    f"{reduction.method} places a spectrum by comparing it with the training spectra, so its model "
                    "must hold them. If they may be shared, give --with-spectra, or with_spectra=True in Python"
                )
            reduction = replace(reduction, reducer=bare)
        packed = self.grouping and storage.packed(self.grouping)
        return vars(self) | {"reduction": reduction, "grouping": packed, "training_matrix": matrix}

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a model file of this or any earlier release. No code in it is run.

        Args:
            path: What `save` or DRAC_EXPORT wrote. A folder's classifier.npz opens too, and so does its
                red_data/model_R.npz, which gives features but no clusters.
        """
        content = storage.load(Path(path), "Check the path, or export the model again.")
        if isinstance(part := content.get("model"), Reduction | Classifier | Regressor | TypeClassifier):
            return cls(reduction=part) if isinstance(part, Reduction) else cls(classifier=part)
        if not {"reduction", "grouping"} <= content.keys() <= cls.__dataclass_fields__.keys():
            raise InputError(f"{path} is only a part of a model; run DRAC_EXPORT in its folder for the whole")
        content["grouping"] = content["grouping"] and storage.unpacked(content["grouping"])
        return cls(**content)

    def prepare(
        self,
        spectra: Sources | SpectrumSet | Array | None = None,
        *,
        redshift: Any = None,
        rest_frame: Any = None,
        fit_redshift: bool = False,
        phase: Any = None,
        catalog: PathLike | Table | None = None,
        errors: Any = None,
        read_options: Mapping[str, Any] | None = None,
        n_jobs: int = -1,
    ) -> SpectrumSet:
        """New spectra, prepared as the training spectra were.

        Args:
            spectra: Files, folders, or spectra in memory; or a set or a matrix on the model's grid.
            redshift: One for all the inputs, or one for each, in place of the catalogue's and the files'.
            rest_frame: Likewise, whether the redshift is already removed.
            fit_redshift: Fit the redshift of supernovae that have none. Their rows say so, and give its error.
            phase: For all or for each, in days from maximum light, if it is known.
            catalog: A catalogue's file or table. It describes the `spectra`, or else lists them.
            errors: The 1σ of a matrix.
            read_options: The options of `read_spectra`.
            n_jobs: Worker processes; -1 for one per core.
        """
        known = {"redshift": redshift, "rest_frame": rest_frame, "phase": phase, "catalog": catalog, "errors": errors}
        parts = new_spectra.in_parts(
            spectra, *self._input, **known, fit_redshift=fit_redshift, read_options=read_options, n_jobs=n_jobs
        )
        return new_spectra.joined(list(parts)).unless_empty()

    @property
    def _input(self) -> tuple[Layout, bool, Sequence[str]]:
        if self.reduction is None and self.classifier is not None:
            return self.classifier.layout, self.classifier.takes_gaps, self.classifier.supernova_groups
        return self.require_reduction().layout, self.require_reduction().reducer.weighted, self.supernova_groups

    def apply(self, spectra: Sources | SpectrumSet | Array | None = None, **known: Any) -> Table:
        """Place new spectra among the training spectra, as DRAC_APPLY does; or classify them, if that is all it can.

        Args:
            spectra: As in `prepare`.
            **known: The other arguments of `prepare`, such as `redshift` and `rest_frame`.

        Returns:
            A table with the columns of applied.csv; with Evolution, a line for each object. Spectra that cannot be
            used are left out with a warning, and listed in its `meta["rejected"]`.
        """
        if self.reduction is None and self.classifier is not None:
            return self.classify(spectra, **known)
        reduction = self.require_reduction()
        if self.is_by_object:
            found = place_objects(reduction, self.grouping, self.outlier_scale, self.prepare(spectra, **known))
            return noting_rejected(found.table, found.rejected)

        def reduce(part: SpectrumSet) -> placing.Reduced:
            if reduction.uses_errors and part.errors is None:
                QUIET.warn("the model was trained with errors, and these spectra have none; give them as errors=")
            return placing.reduce_new(reduction, self.outlier_scale, self.scatter, 0, part)

        reduced = placing.gathered(map(reduce, new_spectra.in_parts(spectra, *self._input, **known)), 0)
        table = placing.applied_table(reduction, self.grouping, reduced, slice(None)) if len(reduced.rows) else Table()
        return noting_rejected(table, reduced.rejected)

    def classify(self, spectra: Sources | SpectrumSet | Array | None = None, **known: Any) -> Table:
        """Classify or measure new spectra, as DRAC_CLASSIFY does.

        Args:
            spectra: As in `prepare`.
            **known: The other arguments of `prepare`.

        Returns:
            A table with the columns of predictions.csv, and with `meta["rejected"]` as in `apply`.
        """
        classifier = self.require_classifier()
        parts = new_spectra.in_parts(
            spectra, classifier.layout, classifier.takes_gaps, classifier.supernova_groups, **known
        )
        tables, rejected = zip(*map(classifier.predict, parts), strict=True)
        return noting_rejected(stacked([table for table in tables if len(table)]), stacked(rejected))

    def rank(
        self, spectra: Sources | SpectrumSet | Array, *, like: Sources | SpectrumSet | Array, **known: Any
    ) -> Table:
        """Rank spectra by their likeness to a few examples, as DRAC_CLASSIFY --like does.

        Args:
            spectra: As in `prepare`.
            like: The examples, likewise.
            **known: The other arguments of `prepare`, for the `spectra`.

        Returns:
            A table with the columns of like.csv, the most alike first, and with `meta["rejected"]` as in `apply`.
        """
        layout = self._input[0]
        examples = likeness.Examples.of(new_spectra.joined(list(new_spectra.in_parts(like, layout, True))))
        parts = [examples.table(part) for part in new_spectra.in_parts(spectra, layout, True, **known)]
        tables, rejected = [part for part in parts if len(part)], stacked([part.meta["rejected"] for part in parts])
        return noting_rejected(likeness.ranked(stacked(tables)) if tables else Table(), rejected)
