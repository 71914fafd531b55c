"""The reducers, by the name that a config gives them."""

from dracula.reduction.autoencoder import AutoencoderModel
from dracula.reduction.base import Reducer
from dracula.reduction.deep_learning import DeepLearningModel
from dracula.reduction.empca import EmpcaModel
from dracula.reduction.isomap import IsomapModel
from dracula.reduction.kernel_pca import KernelPcaModel
from dracula.reduction.partial_general import PartialGeneralModel
from dracula.reduction.pca import PcaModel

REDUCERS: dict[str, type[Reducer]] = {
    "Autoencoder": AutoencoderModel,
    "pca": PcaModel,
    "empca": EmpcaModel,
    "kpca": KernelPcaModel,
    "isomap": IsomapModel,
    "DeepLearning": DeepLearningModel,
    "PartialGeneral": PartialGeneralModel,
}
