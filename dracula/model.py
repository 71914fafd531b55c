"""Everything that was fitted to a set of spectra, in one object that can leave its folder."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.cluster.arguments import cluster, clusterer_of, sample_where
from dracula.cluster.grouping import Grouping, Sample, packed, require_same_rows, unpacked
from dracula.core.arrays import Array, require_finite, take
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET
from dracula.core.parameters import checked
from dracula.data.rows import CHECK, stacked, texts, with_columns
from dracula.data.selection import Where
from dracula.data.spectrum import Spectrum
from dracula.embed.base import FitOptions, ReducerParameters
from dracula.embed.confounds import confound_warnings_of_features
from dracula.embed.embedding import Embedding
from dracula.embed.reduction import Reduction
from dracula.embed.registry import embedding_kind, fit_reduction, reducer_settings_of, usual_reducer
from dracula.io.model_files import load_model, save_model
from dracula.io.replacing import replacing
from dracula.io.source import PathLike, Spectra
from dracula.io.table_writing import spooled
from dracula.predict.predictors import Predictor, batch_differs, count_foreign, judged_with_batch
from dracula.prepare.new_spectra import Described, ModelInput, NewSpectra
from dracula.prepare.rejections import noting_rejected
from dracula.prepare.spectrum_set import SpectrumSet, rows_with
from dracula.search.outlier_list import ranked_outliers
from dracula.search.outlier_model import OutlierModel, Scale
from dracula.search.placing import OUT_OF_PHASE, Placement, applied_table
from dracula.search.ranking import Examples, KnownFeatures, rank_by_coarse_shape, require_two_sides

ATLAS = Path(__file__).parent / "identify" / "atlas.npz"


@dataclass(repr=False, eq=False)
class Model:
    """A recipe, a reducer, clusters and an outlier scale; or a classifier; or both. Get one from `fit` or `load`.

    Attributes:
        outlier_scores: (spectra,) For each training spectrum, the percentage of the others that are less strange.
        training_matrix: The prepared training spectra, if the model has them.
        supernova_groups: What the training spectra are, such as ["Ia"] or ["star"]. `apply` flags any other.
        is_atlas: True for the shipped atlas of type Ia, `Model.load("ia")`. It fits the redshifts that are not given,
            and adds each spectrum's Si II lines, Branch class, Δm15 and x1.
    """

    reduction: Reduction | None = None
    grouping: Grouping | None = None
    outlier_scale: Scale | None = None
    outlier_scores: Array | None = None
    classifier: Predictor | None = None
    training_matrix: Array | None = None
    supernova_groups: Sequence[str] = ()
    scatter: Array | None = None
    is_atlas: bool = False

    @classmethod
    def fit(
        cls,
        spectra: SpectrumSet | Any,
        reducer: Any = None,
        clusterer: Any = "KMeans",
        *,
        reducer_settings: Mapping[str, Any] | None = None,
        clusterer_settings: Mapping[str, Any] | None = None,
        where: Where | Array | None = None,
        one_per_object: bool = False,
        **options: Any,
    ) -> Self:
        """Reduce every spectrum and cluster some, as DRAC_REDUCTION and DRAC_CLUSTERING do. No label is used.

        Args:
            spectra: The training spectra, or a matrix.
            reducer: A REDUCTION_METHOD: a name, or an estimator. Unset: the preset's, or "Autoencoder" for a matrix.
            clusterer: A CLUSTERING_METHOD, likewise.
            reducer_settings: That method's keys without the prefix, such as {"n_components": 4}.
            clusterer_settings: Likewise, such as {"n_clusters": 3}.
            where: The spectra to cluster: conditions as in MASK_WHERE, or True for each. Unset: all.
            one_per_object: Cluster only each object's spectrum nearest the middle of the range of phases.
            **options: `seed`, `count_by`, `set_aside_extremes`, `divide_continuum`, `scale` and `h2o_url`, as in a
                config. `n_components` is short for that setting of the reducer, and `n_clusters` for the clusterer's.
        """
        spectra = _as_set(spectra)
        reducer_settings = _with_short_form(reducer_settings, "n_components", options)
        chosen = clusterer_of(clusterer, _with_short_form(clusterer_settings, "n_clusters", options))
        shared = checked(FitOptions, options)
        reducer = usual_reducer(spectra, reducer_settings) if reducer is None else reducer
        settings = reducer_settings_of(reducer, reducer_settings)
        rows = rows_with(spectra, where if isinstance(where, Mapping) else ())
        # Whatever the clusterer would refuse is found before the long work.
        sample = sample_where(rows, settings, where, one_per_object, shared)
        chosen.check(sample.census)
        reduction, fit = fit_reduction(spectra, settings, shared)
        method = reduction.method
        embedding = embedding_kind(reduction).of(reduction, spectra)
        extreme = fit.extreme(len(sample.rows))
        scale, scores, of_errors = OutlierModel.fit(embedding, extreme)
        for warning in (
            *(f"{method} {one}" for one in (*fit.warnings, *confound_warnings_of_features(embedding))),
            *of_errors,
        ):
            QUIET.warn(warning)
        sample = replace(sample, rows=embedding.rows, features=embedding.features.astype(float), extreme=extreme)
        grouping = cluster(sample, chosen, shared, reduction.reducer)
        return cls(reduction, grouping, scale, scores, training_matrix=spectra.matrix).completed(embedding)

    def completed(self, embedding: Embedding) -> Self:
        return replace(
            self, supernova_groups=embedding.observed.checked_groups(), scatter=embedding.missing_pixel_scatter()
        )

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
        rows = given.rows if spectra is None else spectra.rows
        everything = np.ones(len(given), bool)
        return cls(grouping=_clustered(Sample.of(rows, take(given.matrix, slice(None)), everything), None, **how))

    def recluster(
        self,
        clusterer: Any = "KMeans",
        *,
        clusterer_settings: Mapping[str, Any] | None = None,
        where: Where | Array | None = None,
        one_per_object: bool = False,
        **options: Any,
    ) -> Self:
        """A model with the same reducer and features, and new clusters.

        Args:
            clusterer: A CLUSTERING_METHOD: a name, or an estimator.
            clusterer_settings: That method's keys without the prefix.
            where: The spectra to cluster, as in `fit`. Unset: those that this model clusters.
            one_per_object: As in `fit`.
            **options: `seed`, `count_by` and `set_aside_extremes`, as in a config; and `n_clusters`.
        """
        how: dict[str, Any] = {
            "clusterer_settings": clusterer_settings,
            "where": where,
            "one_per_object": one_per_object,
        }
        return replace(self, grouping=_clustered(self.clusters.sample, self.reduction, clusterer, **how, **options))

    def __repr__(self) -> str:
        parts = [self.reduction.method] if self.reduction else []
        if grouping := self.grouping:
            clustered = f"{len(grouping.labels):,} {grouping.sample.noun}"
            parts.append(f"{len(grouping.centres)} {grouping.method} clusters of {clustered}")
        return f"<Model: {'; '.join([*parts, *([self.classifier.title] if self.classifier else [])])}>"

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
        """The strangest training spectra, each with its reason and any `rare_group`: the table in outliers_R.csv.

        Args:
            spectra: The training spectra.
        """
        embedding = self.embedding(_as_set(spectra))
        extreme = self.clusters.sample.extreme
        self.require_reduction()
        assert self.outlier_scale is not None and self.outlier_scores is not None
        return ranked_outliers(embedding, extreme, self.outlier_scale, self.outlier_scores)

    def at_phase(self, phase: float | None = None) -> SpectrumSet:
        """With Evolution, the spectrum that each training object's features stand for. Plots take such a set.

        Args:
            phase: In days. Unset: maximum light.
        """
        self.require_reduction()
        return self.embedding().at_phase(phase)

    def embedding(self, spectra: SpectrumSet | None = None) -> Embedding:
        sample = self.clusters.sample
        found = embedding_kind(self.reduction)(sample.rows, sample.features, self.reduction, spectra, self.scatter)
        if spectra is not None:
            require_same_rows(sample.rows, found.subjects.rows)
        return found

    def require_reduction(self) -> Reduction:
        if self.reduction is None:
            held = (
                "only a classifier; use DRAC_CLASSIFY" if self.classifier else "no reducer; its features are your own"
            )
            raise InputError(f"this model holds {held}")
        return self.reduction

    def require_classifier(self) -> Predictor:
        if self.classifier is None:
            raise InputError("this model holds no classifier; use DRAC_APPLY, or run DRAC_TRAIN and export it again")
        return self.classifier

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
        reduction = self.reduction
        matrix = self.training_matrix if with_spectra else None
        if reduction and not with_spectra:
            if (bare := reduction.reducer.without_training_rows()) is None:
                raise InputError(
                    f"{reduction.method} places a spectrum by comparing it with the training spectra, so its model "
                    "must hold them. If they may be shared, give --with-spectra, or with_spectra=True in Python"
                )
            reduction = replace(reduction, reducer=bare)
        grouping = self.grouping and packed(self.grouping)
        return vars(self) | {"reduction": reduction, "grouping": grouping, "training_matrix": matrix}

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a model file of this or any earlier release. No code in it is run.

        Args:
            path: What `save` or DRAC_EXPORT wrote. A folder's classifier.npz opens too, and so does its
                red_data/model_R.npz, which gives features but no clusters. "ia" is the shipped atlas of type Ia.
        """
        content = load_model(model_file(path), "Check the path, or export the model again.")
        if isinstance(part := content.get("model"), Reduction | Predictor):
            return (
                cls(reduction=part, scatter=content.get("scatter"))
                if isinstance(part, Reduction)
                else cls(classifier=part)
            )
        if not {"reduction", "grouping"} <= content.keys() <= cls.__dataclass_fields__.keys():
            raise InputError(f"{path} is only a part of a model; run DRAC_EXPORT in its folder for the whole")
        content["grouping"] = content["grouping"] and unpacked(content["grouping"])
        return cls(**content)

    def prepare(
        self,
        spectra: Spectra | SpectrumSet | Array | None = None,
        *,
        redshift: Any = None,
        rest_frame: Any = None,
        fit_redshift: bool = False,
        phase: Any = None,
        name: Any = None,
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
            fit_redshift: Fit the redshift of spectra that have none. Their rows say so, and give its error.
            phase: For all or for each, in days from maximum light, if it is known.
            name: For all or for each, the object that it is of.
            catalog: A catalogue's file or table. It describes the `spectra`, or else lists them.
            errors: The 1σ of a matrix.
            read_options: The options of `read_spectra`.
            n_jobs: Worker processes; -1 for one per core.
        """
        given = Described(redshift, rest_frame, fit_redshift, phase, name, catalog, errors, read_options, n_jobs)
        return NewSpectra.of(spectra, self.model_input, given).whole().unless_empty()

    @property
    def model_input(self) -> ModelInput:
        if self.reduction is None and self.classifier is not None:
            return self.classifier.model_input
        reduction = self.require_reduction()
        return ModelInput(reduction.layout, reduction.takes_gaps, self.supernova_groups, is_atlas=self.is_atlas)

    def apply(
        self,
        spectra: Spectra | SpectrumSet | Array | None = None,
        *,
        redshift: Any = None,
        rest_frame: Any = None,
        fit_redshift: bool = False,
        phase: Any = None,
        name: Any = None,
        catalog: PathLike | Table | None = None,
        errors: Any = None,
        read_options: Mapping[str, Any] | None = None,
        n_jobs: int = -1,
    ) -> Table:
        """Place new spectra among the training spectra, as DRAC_APPLY does; or classify them, if that is all it can.

        Args:
            spectra: As in `prepare`.
            redshift: As in `prepare`, like all that follow.
            rest_frame: Whether the redshift is already removed.
            fit_redshift: Fit the redshift of spectra that have none.
            phase: In days from maximum light.
            name: The object that each is of.
            catalog: A catalogue's file or table.
            errors: The 1σ of a matrix.
            read_options: The options of `read_spectra`.
            n_jobs: Worker processes; -1 for one per core.

        Returns:
            A table with the columns of applied.csv; with Evolution, a line for each object. Spectra that cannot be
            used are left out with a warning, and listed in its `meta["rejected"]`.
        """
        given = Described(redshift, rest_frame, fit_redshift, phase, name, catalog, errors, read_options, n_jobs)
        if self.reduction is None and self.classifier is not None:
            return self._classified(spectra, given)
        new = NewSpectra.of(spectra, self.model_input, given)
        if self.require_reduction().uses_errors and not new.has_errors:
            QUIET.warn("the model was trained with errors, and these spectra have none; give them as errors=")
        placed = place(self, new)
        return noting_rejected(applied_lines(self, placed) if len(placed.rows) else Table(), placed.rejected)

    def classify(
        self,
        spectra: Spectra | SpectrumSet | Array | None = None,
        *,
        redshift: Any = None,
        rest_frame: Any = None,
        fit_redshift: bool = False,
        phase: Any = None,
        name: Any = None,
        catalog: PathLike | Table | None = None,
        errors: Any = None,
        read_options: Mapping[str, Any] | None = None,
        n_jobs: int = -1,
    ) -> Table:
        """Classify or measure new spectra, as DRAC_CLASSIFY does.

        Args:
            spectra: As in `prepare`.
            redshift: As in `prepare`, like all that follow.
            rest_frame: Whether the redshift is already removed.
            fit_redshift: Fit the redshift of spectra that have none.
            phase: In days from maximum light.
            name: The object that each is of.
            catalog: A catalogue's file or table.
            errors: The 1σ of a matrix.
            read_options: The options of `read_spectra`.
            n_jobs: Worker processes; -1 for one per core.

        Returns:
            A table with the columns of predictions.csv, and with `meta["rejected"]` as in `apply`.
        """
        given = Described(redshift, rest_frame, fit_redshift, phase, name, catalog, errors, read_options, n_jobs)
        return self._classified(spectra, given)

    def _classified(self, spectra: Spectra | SpectrumSet | Array | None, given: Described) -> Table:
        classifier = self.require_classifier()
        rejected: list[Table] = []
        tables = list(predicted_lines(classifier, NewSpectra.of(spectra, classifier.model_input, given), rejected))
        return noting_rejected(stacked(tables), stacked(rejected))

    def rank(
        self,
        spectra: Spectra | SpectrumSet | Array | None = None,
        *,
        like: Any,
        unlike: Any = None,
        redshift: Any = None,
        rest_frame: Any = None,
        fit_redshift: bool = False,
        phase: Any = None,
        name: Any = None,
        catalog: PathLike | Table | None = None,
        errors: Any = None,
        read_options: Mapping[str, Any] | None = None,
        n_jobs: int = -1,
    ) -> Table:
        """Rank spectra by their likeness to a few examples, as DRAC_CLASSIFY --like does.

        Args:
            spectra: As in `prepare`. Unset: the training spectra.
            like: The examples: spectra as in `prepare`, or the files, names or labels of training spectra.
            unlike: Examples of what is not wanted, likewise.
            redshift: As in `prepare`, like all that follow. All but the last two describe the `spectra` alone.
            rest_frame: Whether the redshift is already removed.
            fit_redshift: Fit the redshift of spectra that have none.
            phase: In days from maximum light.
            name: The object that each is of.
            catalog: A catalogue's file or table.
            errors: The 1σ of a matrix.
            read_options: The options of `read_spectra`.
            n_jobs: Worker processes; -1 for one per core.

        Returns:
            A table with the columns of like.csv, the most alike first, and with `meta["rejected"]` as in `apply`.
        """
        own = self.grouping and known_features(self, self.grouping.sample.rows, self.features)
        rows = own.rows if own else None

        given, of_files = (
            Described(redshift, rest_frame, fit_redshift, phase, name, catalog, errors, read_options, n_jobs),
            Described(read_options=read_options, n_jobs=n_jobs),
        )

        def read(examples: Any) -> NewSpectra:
            return NewSpectra.of(examples, self.model_input, of_files)

        sides = Examples.of(like, rows, read), Examples.of(unlike, rows, read)
        require_two_sides(rows, *sides)
        describes_spectra = fit_redshift or any(one is not None for one in (redshift, rest_frame, phase, name, errors))
        if (is_own := spectra is None and catalog is None) and describes_spectra:
            raise InputError("a redshift, a phase, a name or errors describe the spectra to be ranked; give those too")
        new = None if is_own else NewSpectra.of(spectra, self.model_input, given)
        return noting_rejected(*(own.rank(new, *sides) if own else rank_by_coarse_shape(None, new, *sides)))

    def neighbours(self, features: Any, count: int = 10) -> tuple[Array, Array]:
        """The training rows that are nearest to some features, from an index that is built at the first call.

        Args:
            features: (points, features), such as a line of `features`.
            count: How many to find for each.

        Returns:
            Their distances and their places among the training rows, each (points, count), the nearest first.
        """
        points = np.atleast_2d(np.asarray(features, float))
        if points.shape[1:] != self.features.shape[1:] or not np.isfinite(points).all() or count < 1:
            raise InputError(f"give {self.features.shape[1]} finite features for each point, and a count of 1 or more")
        return self.clusters.sample.index(points, count)


def model_file(name: PathLike) -> Path:
    """The file that a user's name for a model stands for. One of their own that is called "ia" comes first."""
    return ATLAS if str(name).lower() == "ia" and not Path(name).is_file() else Path(name)


def _as_set(spectra: Any) -> SpectrumSet:
    if isinstance(spectra, SpectrumSet):
        return spectra
    first = spectra[0] if isinstance(spectra, list | tuple) and spectra else spectra
    if isinstance(first, str | os.PathLike | Spectrum):
        raise InputError("files and raw spectra must be prepared first; give SpectrumSet.read(...) of them")
    return SpectrumSet.from_arrays(spectra)


def _with_short_form(settings: Mapping[str, Any] | None, name: str, options: dict[str, Any]) -> dict[str, Any]:
    """A method's settings, with the one of this `name` moved there from the `options`, if it is among those."""
    if name in options and name in (settings or {}):
        raise InputError(f"{name} is given twice; keep one")
    return {**(settings or {}), **({name: options.pop(name)} if name in options else {})}


def _clustered(
    sample: Sample,
    reduction: Reduction | None,
    clusterer: Any = "KMeans",
    *,
    clusterer_settings: Mapping[str, Any] | None = None,
    where: Where | Array | None = None,
    one_per_object: bool = False,
    **options: Any,
) -> Grouping:
    """Cluster a sample as the arguments of `Model.recluster` ask."""
    if unused := options.keys() & {"divide_continuum", "scale", "h2o_url"}:
        raise InputError(
            f"{unused.pop()} is the reducer's, and here the features stay as they are; give it to Model.fit"
        )
    method = clusterer_of(clusterer, _with_short_form(clusterer_settings, "n_clusters", options))
    shared = checked(FitOptions, {"count_by": sample.count_by} | options)
    if where is not None or one_per_object:
        where = sample.mask if where is None else where
        chosen = sample_where(sample.rows, ReducerParameters(), where, one_per_object, shared)
        sample = replace(sample, mask=chosen.mask, phases=chosen.phases)
    return cluster(replace(sample, count_by=shared.count_by), method, shared, reduction.reducer if reduction else None)


def place(model: Model, spectra: NewSpectra, n_kept: int = 0) -> Placement:
    """New spectra through a model's reducer. The `n_kept` strangest rows keep their spectra, to be plotted."""
    reduction = model.require_reduction()
    scale = model.outlier_scale
    work = partial(Placement.of, reduction=reduction, scale=scale, scatter=model.scatter, n_kept=n_kept)
    work = partial(_in_atlas, work) if model.is_atlas else work
    if embedding_kind(reduction).needs_whole_input:
        return work(spectra.whole())
    return Placement.gathered(spectra.on_workers(repeat(work), "Applying"), n_kept)


def _in_atlas(work: Callable[[SpectrumSet], Placement], spectra: SpectrumSet) -> Placement:
    from dracula.identify.atlas import with_type_ia_columns

    return work(with_type_ia_columns(spectra))


def known_features(model: Model, rows: Table, features: Array) -> KnownFeatures:
    """The rows that a search goes by, which have these features under the model's reducer."""
    return KnownFeatures(rows, features, model.outlier_scores, partial(place, model))


def applied_lines(model: Model, placed: Placement, chosen: Any = slice(None)) -> Table:
    """Some lines of applied.csv."""
    return _with_merged_flags(applied_table(model.require_reduction(), model.grouping, placed, chosen))


def predicted_lines(
    predictor: Predictor, spectra: NewSpectra, rejected: list[Table], folder: Path | None = None
) -> Iterator[Table]:
    """The lines of predictions.csv, in parts. The spectra that cannot be used are added to `rejected`.

    What is known of the whole batch reaches every line, so the parts first wait on disk, in the `folder`.
    """
    counts: Counter[str] = Counter()

    def parts() -> Iterator[Table]:
        for table, refused in spectra.on_workers(repeat(predictor.predict), "Classifying"):
            rejected.append(refused)
            yield from [table] if len(table) else []

    with spooled(parts(), lambda part: counts.update(count_foreign(part)), folder) as again:
        is_foreign = batch_differs(counts)
        yield from (_with_merged_flags(judged_with_batch(table, is_foreign)) for table in again)


def _with_merged_flags(table: Table) -> Table:
    """A part's answers, with the doubts of the preset's checks in their `flag`. A doubted row gets no cluster."""
    doubts = texts(table, CHECK)
    table.remove_columns({CHECK} & set(table.colnames))
    if "flag" not in table.colnames or not doubts.any():
        return table
    # The checks say most exactly what is wrong, but a phase that is known to be out comes first.
    flag = texts(table, "flag")
    merged: dict[str, Any] = {"flag": np.where((doubts == "") | (flag == OUT_OF_PHASE), flag, doubts)}
    if "nearest_cluster" in table.colnames:
        chances = (name for name in table.colnames if name.startswith(("cluster_probability", "p_cluster_")))
        merged |= {name: np.where(doubts == "", table[name], np.nan) for name in chances}
        merged["cluster"] = MaskedColumn(table["nearest_cluster"], mask=merged["flag"] != "")
    return with_columns(table, **merged)
