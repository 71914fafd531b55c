"""Type Ia supernovae from raw files, with the default methods. Copy this to your folder as config.py."""

CATALOG = "catalog.csv"

# The reducer learns from every spectrum; those within three days of maximum light are clustered.
MASK_WHERE = {"phase": (-3, 3)}
REDUCTION_METHOD = "Autoencoder"
CLUSTERING_METHOD = "KMeans"
KMeans_n_clusters = 4

# For DRAC_COMPARISON.
VAR_PAR, VAR_VALS = "KMeans_n_clusters", [2, 3, 4, 5, 6]
