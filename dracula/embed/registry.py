"""The reducers, by the name that a config gives them."""

from collections.abc import Collection, Mapping
from typing import Any

from dracula.core.feedback import QUIET, Feedback
from dracula.core.own_estimators import copy_with, is_estimator, method_name
from dracula.core.parameters import checked, spelling_of
from dracula.embed.autoencoder.reducer import AutoencoderModel
from dracula.embed.base import FitOptions, Reducer, ReducerParameters, check_rows
from dracula.embed.embedding import Embedding
from dracula.embed.empca import EmpcaModel
from dracula.embed.evolution.embedding import ObjectEmbedding
from dracula.embed.evolution.reducer import EvolutionModel
from dracula.embed.factors.reducer import FactorReducer
from dracula.embed.fitting import Fit
from dracula.embed.h2o.reducer import DeepLearningModel
from dracula.embed.isomap import IsomapModel
from dracula.embed.kernel_pca import KernelPcaModel
from dracula.embed.own_estimator import OwnReducerParameters, StandIn
from dracula.embed.partial_general import PartialGeneralModel
from dracula.embed.pca import PcaModel
from dracula.embed.reduction import Reduction, name_of, needs_gaps_filled
from dracula.prepare.spectrum_set import SpectrumSet

REDUCERS: dict[str, type[Reducer]] = {
    method.name: method
    for method in (
        *(AutoencoderModel, FactorReducer, PcaModel, EmpcaModel, EvolutionModel),
        *(KernelPcaModel, IsomapModel, DeepLearningModel, PartialGeneralModel),
    )
}
_EMBEDDINGS: dict[str, type[Embedding]] = {"Evolution": ObjectEmbedding}
REBUILDING = [name for name, method in REDUCERS.items() if method.reconstructs and name not in _EMBEDDINGS]
"""Those that can turn one spectrum into features, and those back into it."""


def embedding_kind(reduction: Reduction | None) -> type[Embedding]:
    return _EMBEDDINGS.get(reduction.reducer.name, Embedding) if reduction else Embedding


def reducer_settings_of(method: Any, settings: Mapping[str, Any]) -> ReducerParameters:
    """For a reducer's name, or for the user's own estimator."""
    if not is_estimator(method):
        return checked(REDUCERS[spelling_of(method_name(method), REDUCERS)].parameters, settings)
    estimator = copy_with(method, settings)
    # Ours need nothing to stand in for them.
    return estimator.as_settings() if hasattr(estimator, "as_settings") else OwnReducerParameters(estimator=estimator)


def reducer_with(settings: ReducerParameters) -> type[Reducer]:
    """The method that has such settings."""
    methods: list[type[Reducer]] = [*REDUCERS.values(), StandIn]
    return next(method for method in methods if method.parameters is type(settings))


def check_input(spectra: SpectrumSet, settings: ReducerParameters) -> None:
    """Refuse values that a reducer cannot take, and that cannot be filled in for it."""
    method = reducer_with(settings)
    is_filled = needs_gaps_filled(spectra, method)
    check_rows(
        FactorReducer if is_filled else method,
        name_of(method, settings),
        spectra.matrix,
        spectra.errors if method.weighted else None,
    )


def usual_reducer(spectra: SpectrumSet, settings: Collection[str] = ()) -> str:
    """The preset's, for spectra that were prepared by it, unless some of the `settings` are only the autoencoder's."""
    preset = spectra.layout.preset if spectra.flux is not None else None
    is_for_it = preset and set(settings) <= REDUCERS[preset.reducer].parameters.model_fields.keys()
    return preset.reducer if preset and is_for_it else AutoencoderModel.name


def fit_reduction(
    spectra: SpectrumSet, settings: ReducerParameters, options: FitOptions, feedback: Feedback = QUIET
) -> tuple[Reduction, Fit]:
    """Fit the reducer that has these settings to every spectrum."""
    check_input(spectra, settings)
    method = reducer_with(settings)
    return _EMBEDDINGS.get(method.name, Embedding).fit(spectra, method, settings, options, feedback)
