"""The clusterers, by the name that a config gives them."""

from dracula.clustering.affinity_propagation import AffinityPropagation
from dracula.clustering.agglomerative import AgglomerativeClustering
from dracula.clustering.base import Clusterer
from dracula.clustering.dbscan import Dbscan
from dracula.clustering.gaussian_mixture import GaussianMixture
from dracula.clustering.hdbscan import Hdbscan
from dracula.clustering.kmeans import KMeans
from dracula.clustering.mean_shift import MeanShift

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
