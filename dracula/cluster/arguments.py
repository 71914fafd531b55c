"""The arguments with which a notebook asks for clusters, checked and carried out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.cluster.grouping import Grouping, Sample
from dracula.cluster.methods.base import Clusterer
from dracula.cluster.methods.own_estimator import OwnClusterer
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET
from dracula.core.own_estimators import copy_with, is_estimator, method_name
from dracula.core.parameters import checked, spelling_of
from dracula.data.rows import first_few
from dracula.data.selection import Where, allowed_phases, choose_rows
from dracula.embed.base import FitOptions, Reducer, ReducerParameters


def clusterer_of(method: Any, settings: Mapping[str, Any] | None) -> Clusterer:
    """By its name, or from the user's own estimator."""
    if is_estimator(method):
        return OwnClusterer(estimator=copy_with(method, settings or {}))
    return checked(CLUSTERERS[spelling_of(method_name(method), CLUSTERERS)], settings or {})


def sample_where(
    rows: Table, settings: ReducerParameters, where: Where | Array | None, one_per_object: bool, options: FitOptions
) -> Sample:
    """What a reducer with these `settings` would give to be clustered. Each row's number stands in for its features."""
    conditions, flags = (where or {}, None) if where is None or isinstance(where, Mapping) else ({}, np.asarray(where))
    if flags is not None and (flags.shape != (len(rows),) or flags.dtype != bool or not flags.any()):
        raise InputError(f"where must be conditions, or True or False for each of the {len(rows):,} spectra, some True")
    subjects, (conditions, one_each) = settings.subjects(rows), settings.mask_rules(rows, conditions, one_per_object)
    mask = subjects.with_any(choose_rows(rows, conditions, one_per_object=one_each, among=flags))
    phases = allowed_phases(subjects.rows, conditions, None if flags is None else mask)
    return Sample.of(subjects.rows, np.arange(len(mask))[:, None], mask, count_by=options.count_by, phases=phases)


def cluster(sample: Sample, clusterer: Clusterer, options: FitOptions, reducer: Reducer | None) -> Grouping:
    grouping = Grouping.of_fit(sample, clusterer, options, reducer)
    if len(aside := np.flatnonzero(grouping.all_set_aside())):
        QUIET.warn(f"set aside as extreme, and in no cluster: {first_few(sample.rows, aside)}")
    return grouping
