"""The analysis of Sasdelli et al. 2016 with its own H2O network. It needs Java and the h2o extra.

DRAC_ALL draws the paper's figures 3 and 6 to 9; DRAC_COMPARISON its hierarchy of clusters;
DRAC_RECONSTRUCTION its figures 4 and 5. Add --set REDUCTION_METHOD=Autoencoder for the quick network.
"""

CATALOG = "catalog.csv"
PREPROCESS_preset = "supernova"

REDUCTION_METHOD = "DeepLearning"
DeepLearning_hidden = [120, 100, 90, 50, 30, 20, 4, 20, 30, 50, 90, 100, 120]
DeepLearning_activation = "Tanh"
DeepLearning_epochs = 100

MASK_WHERE = {"phase": (-3, 3)}
CLUSTERING_METHOD = "KMeans"
KMeans_n_clusters = 4
# The paper counts every spectrum, so a well-observed supernova counts many times.
COUNT_BY = "spectrum"

SOM_nx, SOM_ny = 10, 10
SOM_Niter = 10_000_000

# Supernovae that the paper discusses as lying between the subtypes.
PLOT_HIGHLIGHT = ["SN2006bt", "SN1999ac", "SN1998aq"]

VAR_PAR, VAR_VALS = "KMeans_n_clusters", [2, 3, 4]
