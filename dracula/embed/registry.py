"""The reducers, by the name that a config gives them."""

from dracula.embed.autoencoder.reducer import AutoencoderModel
from dracula.embed.base import Reducer
from dracula.embed.empca import EmpcaModel
from dracula.embed.evolution.reducer import EvolutionModel
from dracula.embed.h2o.reducer import DeepLearningModel
from dracula.embed.isomap import IsomapModel
from dracula.embed.kernel_pca import KernelPcaModel
from dracula.embed.partial_general import PartialGeneralModel
from dracula.embed.pca import PcaModel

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
