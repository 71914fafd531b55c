"""The outputs' names, relative to the config's folder. A matrix's has no suffix: it is .dat or .npy.

A config fills in {R}, the reducer, {C}, the clusterer, and the file types of the plots.
"""

import re
from pathlib import Path

MATRIX = "prep_data/matrix"
ERRORS = "prep_data/errors"
FLUX = "prep_data/flux"
BINNED = "prep_data/binned"
WAVELENGTH = "prep_data/wavelength.dat"
ROWS = "prep_data/rows.csv"
FROM_FILES = "prep_data/from_files.csv"
LINES = "prep_data/lines.csv"
REJECTED = "prep_data/rejected.csv"
FEATURES = "red_data/reduced_data_{R}"
REDUCER = "red_data/model_{R}.npz"
OBJECTS = "red_data/objects_{R}.csv"
LEFT_OUT = "red_data/left_out_{R}.csv"
OUTLIER_SCALE = "red_data/outlier_scale_{R}.npz"
OUTLIER_SCORES = "red_data/outlier_score_{R}"
OUTLIERS = "red_data/outliers_{R}.csv"
LABELS = "cl_data/clustering_{C}_label.dat"
CENTRES = "cl_data/clustering_{C}.dat"
PROBABILITIES = "cl_data/clustering_{C}_probability.dat"
MEMBERS = "cl_data/members_{C}.csv"
RULE = "cl_data/model_{C}.npz"
CONFIDENCE = "cl_data/confidence_{C}.csv"
WHOLE_MODEL = "info/whole_model_{R}_{C}.npz"
QUALITY = "info/quality.json"
COMPARISON_CASES = "comparison"
COMPARISON_TABLE = "quality_comparison.dat"
COMPARISON_RESULTS = "comparison/results.json"
RECOMMENDATION = "comparison/recommendation.json"
SOM_INDEX = "som_res/som_index.dat"
SOM_WEIGHTS = "som_res/som_weights.dat"
SOM_U_MATRIX = "som_res/u_matrix.dat"
SOM_QUALITY = "som_res/som_quality.json"
RESIDUALS = "reconstruction/residuals.csv"
CLASSIFIER = "class_data/classifier.npz"
METRICS = "class_data/metrics.json"
SPLIT = "class_data/split.csv"
PREDICTIONS = "class_data/predictions.csv"
SCORES = "class_data/scores.json"
APPLIED = "applied/applied.csv"
SPECTRA_TABLE = "tables/spectra.csv"
OBJECTS_TABLE = "tables/objects.csv"
COMPOSITES = "tables/composites.csv"
CORRELATIONS = "tables/correlations.csv"
RARE_GROUPS = "tables/rare_groups.csv"
CONTACT_SHEET = "plots/outliers.pdf"
TYPES = "typed/types.csv"
REPORT = "report.html"

PREPARED_MATRICES = (MATRIX, ERRORS, FLUX, BINNED)


def file_of_row(row: int, file: str) -> str:
    """A name with no suffix: for the row, which counts from 0, and for its spectrum's file or its object."""
    return f"{row + 1}_" + re.sub(r"[^\w.+-]", "_", Path(file).stem.rstrip("."))[:80]


def plot_of_row(folder: str, row: int, file: str) -> str:
    return f"{folder}/plots/{file_of_row(row, file)}.{{PLOT}}"
