"""The clusterers, by the name that a config gives them."""

from dracula.cluster.methods.affinity_propagation import AffinityPropagation
from dracula.cluster.methods.agglomerative import AgglomerativeClustering
from dracula.cluster.methods.base import Clusterer
from dracula.cluster.methods.density import Dbscan, Hdbscan, MeanShift
from dracula.cluster.methods.gaussian_mixture import GaussianMixture
from dracula.cluster.methods.kmeans import KMeans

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
