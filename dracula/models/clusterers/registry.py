"""The clusterers, by the name that a config gives them."""

from dracula.models.clusterers.affinity_propagation import AffinityPropagation
from dracula.models.clusterers.agglomerative import AgglomerativeClustering
from dracula.models.clusterers.base import Clusterer
from dracula.models.clusterers.dbscan import Dbscan
from dracula.models.clusterers.gaussian_mixture import GaussianMixture
from dracula.models.clusterers.hdbscan import Hdbscan
from dracula.models.clusterers.kmeans import KMeans
from dracula.models.clusterers.mean_shift import MeanShift

CLUSTERERS: dict[str, type[Clusterer]] = {
    method.name: method
    for method in (
        KMeans,
        MeanShift,
        AgglomerativeClustering,
        AffinityPropagation,
        Dbscan,
        Hdbscan,
        GaussianMixture,
    )
}
