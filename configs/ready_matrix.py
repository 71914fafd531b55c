"""Start from a matrix that you prepared yourself, and compare two reducers and several numbers of clusters."""

ORG_DATA = "matrix.dat"
ROWS_DATA = "rows.csv"
WAVELENGTH_DATA = "wavelength.dat"

# Declaring how the matrix was made lets DRAC_APPLY take raw spectra.
PREPROCESS_preset = "supernova"

MASK_WHERE = {"phase": (-3, 3)}
REDUCTION_METHOD = "pca"
pca_n_components = 6
CLUSTERING_METHOD = "GaussianMixture"

VAR_GRID = {"REDUCTION_METHOD": ["pca", "empca"], "GaussianMixture_n_components": [2, 3, 4, 5]}
