"""The clusterers, by the name that a config gives them."""

from dracula.cluster.methods.affinity_propagation import AffinityPropagation
from dracula.cluster.methods.agglomerative import AgglomerativeClustering
from dracula.cluster.methods.base import Clusterer
from dracula.cluster.methods.dbscan import Dbscan
from dracula.cluster.methods.gaussian_mixture import GaussianMixture
from dracula.cluster.methods.hdbscan import Hdbscan
from dracula.cluster.methods.kmeans import KMeans
from dracula.cluster.methods.mean_shift import MeanShift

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
