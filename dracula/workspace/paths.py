"""The names of the outputs, relative to the config's folder. A matrix's name has no suffix: it is .dat or .npy."""

MATRIX = "prep_data/matrix"
ERRORS = "prep_data/errors"
FLUX = "prep_data/flux"
WAVELENGTH = "prep_data/wavelength.dat"
ROWS = "prep_data/rows.csv"
REJECTED = "prep_data/rejected.csv"
QUALITY = "info/quality.json"
COMPARISON_CASES = "comparison"
COMPARISON_TABLE = "quality_comparison.dat"
COMPARISON_RESULTS = "comparison/results.json"
SOM_INDEX = "som_res/som_index.dat"
SOM_WEIGHTS = "som_res/som_weights.dat"
SOM_U_MATRIX = "som_res/u_matrix.dat"
SOM_QUALITY = "som_res/som_quality.json"
RECONSTRUCTION_TABLE = "reconstruction/residuals.csv"
CLASSIFIER = "class_data/classifier.npz"
METRICS = "class_data/metrics.json"
PREDICTIONS = "class_data/predictions.csv"
APPLIED = "applied/applied.csv"
REPORT = "report.html"

FOLDERS = frozenset(
    {
        "prep_data",
        "red_data",
        "cl_data",
        "plots",
        "info",
        "som_res",
        "class_data",
        "applied",
        "comparison",
        "reconstruction",
    }
)


def features(method: str) -> str:
    return f"red_data/reduced_data_{method}"


def reducer_model(method: str) -> str:
    return f"red_data/model_{method}.npz"


def outlier_model(method: str) -> str:
    return f"red_data/outlier_scale_{method}.npz"


def outlier_scores(method: str) -> str:
    return f"red_data/outlier_score_{method}"


def outlier_table(method: str) -> str:
    return f"red_data/outliers_{method}.csv"


def centres(method: str) -> str:
    return f"cl_data/clustering_{method}.dat"


def labels(method: str) -> str:
    return f"cl_data/clustering_{method}_label.dat"


def members(method: str) -> str:
    return f"cl_data/members_{method}.csv"


def cluster_model(method: str) -> str:
    return f"cl_data/model_{method}.npz"


def confidence(method: str) -> str:
    return f"cl_data/confidence_{method}.csv"
