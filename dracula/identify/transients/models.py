"""The shipped models of transients, and of their hosts."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, rows_of_fields
from dracula.core.stored import Stored
from dracula.identify.transients.decline import DeclineModel
from dracula.identify.transients.host_light import FluxModel, JointFits, fit_with_host
from dracula.identify.transients.host_lines import HostLineClassifier
from dracula.identify.transients.library import ModelledLibrary
from dracula.identify.transients.rest_frame import RestFlux

_VOTERS = 7
_WORTH_ANOTHER_FIT = 0.15
"""The host's share of the light."""


@dataclass(eq=False)
class TransientModels(Stored):
    """All that gives the evidence beside a transient's type."""

    library: ModelledLibrary
    flux_models: list[FluxModel]
    """Each is of some spectra of one group that are alike, as those of one age are."""
    flux_model_of: Array
    """(library,) Which is each known spectrum's."""
    galaxy: FluxModel
    host_lines: HostLineClassifier
    decline: DeclineModel

    def joint_fits(self, data: RestFlux, similarities: Array, groups: Array, hosts: list[FluxModel]) -> JointFits:
        """Each spectrum by a model of its own group, and of its host. `similarities` are (spectra, library).

        A spectrum that is mostly host is likest those that have much host light too, whose model would take part of
        it. So the model is chosen again without the host.
        """
        library = self.library.expanded
        in_group = np.array([library.among(group) for group in groups.tolist()])
        fits = fit_with_host(data, self._voted_for(np.where(in_group, similarities[:, : len(library)], -1)), hosts)
        if len(some := np.flatnonzero(fits.fraction > _WORTH_ANOTHER_FIT)):
            data = rows_of_fields(data, some)
            similarities = library.similarities(RestFlux(data.flux - fits.host[some], data.variance).lines())
            again = fit_with_host(
                data, self._voted_for(np.where(in_group[some], similarities, -1)), [hosts[row] for row in some]
            )
            for name, values in vars(again).items():
                vars(fits)[name][some] = values
        return fits

    def _voted_for(self, similarities: Array) -> list[FluxModel]:
        """For each spectrum, the model that most of its likest known spectra have."""
        likest = np.argpartition(-similarities, _VOTERS, axis=1)[:, :_VOTERS]
        order = np.argsort(-np.take_along_axis(similarities, likest, axis=1), axis=1)
        votes = self.flux_model_of[np.take_along_axis(likest, order, axis=1)]
        return [self.flux_models[np.bincount(one, 1 / np.arange(2, _VOTERS + 2)).argmax()] for one in votes]
