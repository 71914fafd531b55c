"""The reducers, by the name that a config gives them."""

from dracula.models.reducers.autoencoder.reducer import AutoencoderModel
from dracula.models.reducers.base import Reducer
from dracula.models.reducers.empca import EmpcaModel
from dracula.models.reducers.evolution.reducer import EvolutionModel
from dracula.models.reducers.h2o.reducer import DeepLearningModel
from dracula.models.reducers.isomap import IsomapModel
from dracula.models.reducers.kernel_pca import KernelPcaModel
from dracula.models.reducers.partial_general import PartialGeneralModel
from dracula.models.reducers.pca import PcaModel

REDUCERS: dict[str, type[Reducer]] = {
    "Autoencoder": AutoencoderModel,
    "pca": PcaModel,
    "empca": EmpcaModel,
    "Evolution": EvolutionModel,
    "kpca": KernelPcaModel,
    "isomap": IsomapModel,
    "DeepLearning": DeepLearningModel,
    "PartialGeneral": PartialGeneralModel,
}
