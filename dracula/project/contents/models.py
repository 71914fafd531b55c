"""A folder's features, clusters and fitted parts as the library's types."""

from dataclasses import replace

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping, Sample
from dracula.core.arrays import Array, require_finite, take
from dracula.core.errors import InputError, located
from dracula.data.rows import are_objects
from dracula.data.selection import allowed_phases
from dracula.embed.embedding import Embedding
from dracula.embed.registry import embedding_kind
from dracula.io.matrices import read_matrix
from dracula.model import Model
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet, ready_layout
from dracula.project import paths, sources
from dracula.project.contents.files import matrix, model_part, read_once, read_own_table
from dracula.project.contents.row_tables import mask, rows, subject_alignment, subjects
from dracula.project.contents.sets import given_wavelength, observed_spectra, spectra_with_any_errors
from dracula.project.run import Run, until_outputs_change
from dracula.search.outlier_list import FEATURES_ROW


def features_as_spectra(run: Run) -> SpectrumSet:
    """The features as a set, for where they are a matrix of spectra themselves."""
    with located(run.config.file("WAVELENGTH_DATA")):
        return SpectrumSet(
            features(run), rows(run), ready_layout(features(run), given_wavelength(run), rows(run), None)
        )


def training_spectra(run: Run) -> SpectrumSet:
    """With all that the folder has of them. Where it has features alone, those stand in for the matrix."""
    observed = observed_spectra(run)
    if not sources.has_reducer(run):
        if are_objects(subjects(run).rows):
            raise InputError("the features are not the reducer's own, so its errors do not hold; run DRAC_REDUCTION")
        return observed or SpectrumSet(features(run), rows(run), Layout(features(run).shape[1]))
    found = spectra_with_any_errors(run)
    return (
        replace(found, flux=observed.flux, binned=observed.binned, lines=observed.lines)
        if observed and not run.config.settings.SPECTRAL_DATA_EXTERNAL
        else found
    )


def drawn_spectra(run: Run, phase: float | None = None) -> SpectrumSet | None:
    """One for each row of features. For an object, it is the model's at some phase; unset, at maximum light."""
    if not are_objects(subjects(run).rows):
        return observed_spectra(run)
    return embedding(run, with_spectra=False).at_phase(phase) if sources.has_reducer(run) else None


def embedding(run: Run, *, with_spectra: bool = True) -> Embedding:
    """The features that the folder's reducer gave."""
    reduction, observed = model_part(run, paths.REDUCER), spectra_with_any_errors(run) if with_spectra else None
    scatter = model_part(run, paths.REDUCER, part="scatter")
    return embedding_kind(reduction)(subjects(run).rows, features(run), reduction, observed, scatter)


def outliers(run: Run) -> Table | None:
    """The list of outliers; None where the features are the user's own."""
    if not sources.has_reducer(run):
        return None
    path = run.output(paths.OUTLIERS)
    stored = read_once(run, path, read_own_table) if run.is_ours(paths.OUTLIERS) else Table()
    # The user may have edited it, or an earlier release have written it.
    return stored if FEATURES_ROW in stored.colnames else model(run).outliers(training_spectra(run))


def set_aside(run: Run, output: str) -> Array:
    """Which rows the step that makes an output found too extreme."""
    count = len(subjects(run).rows)
    return np.isin(np.arange(1, count + 1), run.record(output)["details"].get("set_aside_rows", ()))


def features(run: Run) -> Array:
    path = sources.features_file(run)
    values = matrix(run, paths.FEATURES, path)
    values = take(values, subject_alignment(run).lines(path, len(values)))
    with located(path):
        require_finite(values, "Features must all be numbers; remove the row or mend it.")
    return values


@until_outputs_change
def sample(run: Run) -> Sample:
    """The rows, their features and the mask."""
    chosen, known = run.config.settings, subjects(run).rows
    with located(run.config.path):
        masked = subjects(run).with_any(mask(run))
    extreme = set_aside(run, paths.FEATURES) if sources.has_reducer(run) else None
    phases = allowed_phases(known, chosen.MASK_WHERE, masked if chosen.MASK_DATA else None)
    return Sample.of(known, features(run), masked, extreme, count_by=chosen.COUNT_BY, phases=phases)


def own_centres(run: Run, n_features: int) -> Array | None:
    if (path := run.config.file("CLUSTERS_DATA_EXTERNAL")) is None:
        return None
    centres = np.array(read_matrix(path), float)
    with located(path):
        require_finite(centres, "A centre must be all numbers.")
        if centres.shape[1] != n_features:
            raise InputError(f"the centres have {centres.shape[1]} columns, but there are {n_features} features")
    return centres


@until_outputs_change
def grouping(run: Run) -> Grouping:
    """The clusters from DRAC_CLUSTERING, or the user's own."""
    found, path = sample(run), sources.labels_file(run)
    centres, aside = own_centres(run, found.features.shape[1]), found.extreme
    if path is None:
        assert centres is not None
        return Grouping.of_centres(found, centres)
    if not run.config.has_own_clusters and run.record(paths.LABELS):
        aside = aside | set_aside(run, paths.LABELS)
    if not sources.labels_are_fitted(run):
        labels = subject_alignment(run, found.mask).numbers(path)[found.members]
        with located(path):
            return Grouping.of_labels(found, labels, aside[found.members], centres)
    labels = matrix(run, paths.LABELS).ravel().astype(int)
    centres = np.array(matrix(run, paths.CENTRES), float) if labels.max() >= 0 else found.features[:0]
    chances = matrix(run, paths.PROBABILITIES) if run.is_ours(paths.PROBABILITIES) else None
    rule, config = model_part(run, paths.RULE), run.config
    return Grouping(found, labels, centres, aside[found.members], rule, config.clusterer, config.settings.SEED, chances)


def model(run: Run, *, with_reducer: bool = True) -> Model:
    """The clusters, with the reducer and the outlier scale if they are wanted and the features are its own."""
    if not (with_reducer and sources.has_reducer(run)):
        return Model(grouping=grouping(run))
    scale, scores = model_part(run, paths.OUTLIER_SCALE), np.array(matrix(run, paths.OUTLIER_SCORES), float).ravel()
    return Model(
        model_part(run, paths.REDUCER),
        grouping(run),
        scale,
        scores,
        scatter=model_part(run, paths.REDUCER, part="scatter"),
    )
