"""The arguments with which a notebook asks for clusters, checked and carried out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping, Sample
from dracula.cluster.methods.base import Clusterer
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET
from dracula.core.parameters import checked, spelling_of
from dracula.data.objects import Dated
from dracula.data.rows import first_few
from dracula.data.selection import Where, at_any_phase, choose_rows
from dracula.embed.base import ReducerParameters
from dracula.embed.evolution.reducer import EvolutionParameters
from dracula.embed.options import FitOptions


def clusterer_named(name: str, settings: Mapping[str, Any] | None) -> Clusterer:
    return checked(CLUSTERERS[spelling_of(name, CLUSTERERS)], settings or {})


def sample_where(
    rows: Table, features: Array, extreme: Array, where: Where | Array | None, one_per_object: bool, options: FitOptions
) -> Sample:
    conditions, flags = (where or {}, None) if where is None or isinstance(where, Mapping) else ({}, np.asarray(where))
    if flags is not None and (flags.shape != (len(rows),) or flags.dtype != bool or not flags.any()):
        raise InputError(f"where must be conditions, or True or False for each of the {len(rows):,} spectra, some True")
    mask = choose_rows(rows, conditions, one_per_object=one_per_object, among=flags)
    return Sample.masked(rows, features, extreme, mask, conditions, flags is not None, options.count_by)


def sample_before_fit(
    rows: Table, settings: ReducerParameters, where: Where | Array | None, one_per_object: bool, options: FitOptions
) -> Sample:
    """Of spectra or of objects, as the reducer has it. Each row's number stands in for its features."""
    if isinstance(settings, EvolutionParameters):
        dated, where = (
            Dated.of(rows, settings.phases),
            at_any_phase(rows, where) if isinstance(where, Mapping) else where,
        )
        where = dated.with_any(sample_before_fit(rows, ReducerParameters(), where, False, options).mask)
        rows, one_per_object = dated.rows, False
    return sample_where(rows, np.arange(len(rows))[:, None], np.zeros(len(rows), bool), where, one_per_object, options)


def cluster_features(
    rows: Table,
    features: Array,
    extreme: Array,
    clusterer: str = "KMeans",
    clusterer_settings: Mapping[str, Any] | None = None,
    where: Where | Array | None = None,
    one_per_object: bool = False,
    **options: Any,
) -> Grouping:
    shared = checked(FitOptions, options)
    sample = sample_where(rows, features, extreme, where, one_per_object, shared)
    return cluster(sample, clusterer_named(clusterer, clusterer_settings), shared)


def cluster(sample: Sample, clusterer: Clusterer, options: FitOptions) -> Grouping:
    grouping = Grouping.of_fit(sample, clusterer, options)
    if len(aside := np.flatnonzero(grouping.all_set_aside())):
        QUIET.warn(f"set aside as extreme, and in no cluster: {first_few(sample.rows, aside)}")
    return grouping
