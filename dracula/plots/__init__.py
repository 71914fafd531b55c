"""Sets, models and results in, matplotlib figures out. They need no display; a notebook shows them."""

from dracula.plots.evolution import cluster_evolution, new_object
from dracula.plots.feature_space import corner, dendrogram, isomap, mask
from dracula.plots.flux import eigenspectra, every_spectrum, hierarchy, mean_spectra, new_spectrum, typed_spectrum
from dracula.plots.meaning import correlations, diagram, feature_effects
from dracula.plots.results import classifier_scores, reconstruction, som, u_matrix
from dracula.plots.strangest import outliers

__all__ = [
    "classifier_scores",
    "cluster_evolution",
    "corner",
    "correlations",
    "dendrogram",
    "diagram",
    "eigenspectra",
    "every_spectrum",
    "feature_effects",
    "hierarchy",
    "isomap",
    "mask",
    "mean_spectra",
    "new_object",
    "new_spectrum",
    "outliers",
    "reconstruction",
    "som",
    "typed_spectrum",
    "u_matrix",
]
