import re

import numpy as np
import pytest
from support import ROOT, Project

from dracula.core.errors import InputError
from dracula.project.config.loader import load_config
from dracula.project.config.reference import every_key
from dracula.project.config.schema import GROUPS

ORIGINAL_STYLE = """
'''
	input
'''
ORG_DATA		= 'matrix.dat'
MASK_DATA		= 'mask.dat'
REDUCTION_METHOD	= 'pca'
pca_n_components	= 3
empca_errors_file	= ''
kpca_kernel		= 'linear'
DeepLearning_hidden	= 'c(120,30,4,30,120)'
DeepLearning_n_layers	= 3
DeepLearning_activation	= '"Tanh"'
DeepLearning_epochs	= '100'
DeepLearning_reproducible = 'T'
DeepLearning_ignore_const_cols = 'F'
DeepLearning_training_frame = 'train.hex'
DeepLearning_autoencoder = 'TRUE'
CLUSTERING_METHOD	= 'MeanShift'
KMeans_n_jobs		= 1
AgglomerativeClustering_affinity = 'euclidean'
AffinityPropagation_preference = None
QUALITY_METHODS		= ['silhouette_index', 'vrc']
vrc_metric		= 'euclidean'
VAR_TYPE, VAR_PAR, VAR_VALS = 'CLUSTERING', 'MeanShift_quantile', [.1, .25, .4]
"""


def load(tmp_path, text, *overrides):
    (tmp_path / "config.py").write_text(text)
    return load_config(tmp_path / "config.py", overrides)


def test_a_config_for_the_original_runs_unchanged(planted):
    (planted / "config.py").write_text(ORIGINAL_STYLE)
    np.savetxt(planted / "mask.dat", np.arange(125) % 5 > 0)
    planted.run("REDUCTION CLUSTERING QUALITY PLOT PLOT_SPECS COMPARISON", N_JOBS=1, QUALITY_RESAMPLES=0)
    assert np.bincount(planted.matrix("cl_data/clustering_MeanShift_label.dat").astype(int)).tolist() == [48, 32, 20]
    assert planted.matrix("quality_comparison.dat")[:, 0].tolist() == [0.1, 0.25, 0.4]
    assert all(
        (planted / "plots" / name).exists()
        for name in ("plot_pca_MeanShift.png", "plot_pca_MeanShift_specs.pdf", "quality.pdf")
    )


def test_r_values(tmp_path):
    network = load(tmp_path, ORIGINAL_STYLE).reducer_settings("DeepLearning")
    assert (network.hidden, network.activation, network.epochs) == ([120, 30, 4, 30, 120], "Tanh", 100)
    assert (network.reproducible, network.ignore_const_cols, network.n_features) == (True, False, 4)
    assert load(tmp_path, "").reducer_settings("DeepLearning").feature_layer == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SEED = 1\nCATALOG = 'a", "line 2: syntax error"),
        ("\nREDUCTION_METHOD = pca", "line 2: NameError.*quotes"),
        ("KMeans_clusters = 3", "line 1.*did you mean KMeans_n_clusters"),
        ("kmeans_n_clusters = 3", "did you mean KMeans_n_clusters"),
        ("CATALOGUE = 'a'", "did you mean CATALOG"),
        ("REDUCTON_METHOD = 'pca'", "did you mean REDUCTION_METHOD"),
        ("REDUCTION_METHOD = 'umap'", "known ones are Autoencoder, factors, pca"),
        ("\n\nKMeans_n_clusters = 0", "line 3: KMeans_n_clusters = 0.*greater than or equal to 1"),
        ("CATALOG, ORG_DATA = 'a', 'b'", "both set"),
        ("PREPROCESS_range = (7000, 4000)", "shorter wavelength"),
    ],
)
def test_mistakes_name_the_place_and_the_mend(tmp_path, text, message):
    with pytest.raises(InputError, match=f"config.py.*{message}"):
        load(tmp_path, text)


def test_helpers_imports_and_overrides(tmp_path):
    text = (
        "import numpy as np\nfrom pathlib import Path\nseed = 3\nnote = 'x'\nSEED = "
        "seed\nVAR_VALS = np.arange(2, 4)\nCATALOG = Path('a') / 'b'"
    )
    config = load(tmp_path, text, "KMeans_n_clusters=7", "REDUCTION_METHOD=PCA")
    assert config.picked("SEED", "VAR_VALS", "CATALOG", "REDUCTION_METHOD") == {
        "SEED": 3,
        "VAR_VALS": [2, 3],
        "CATALOG": "a/b",
        "REDUCTION_METHOD": "pca",
    }
    assert config.clusterer.n_clusters == 7
    with pytest.raises(InputError, match="--set: anything is not a key"):
        load(tmp_path, "", "anything=1")


def test_init_shows_the_mask_and_never_overwrites(tmp_path):
    project = Project(tmp_path)
    assert "never overwrites" in project.refuse("INIT")
    project.run("INIT", "--config", "new.py", "--preset", "supernova", KMeans_n_clusters=2)
    config = load_config(tmp_path / "new.py")
    assert (config.settings.MASK_WHERE, config.clusterer.n_clusters) == ({"phase": (-3, 3)}, 2)


def test_every_commented_default_is_valid(tmp_path):
    config = load(tmp_path, re.sub(r"(?m)^# (\w+ = )", r"\1", every_key({})))
    assert len(config.values) > 100
    assert all(config.group(prefix, group).effective() == group().effective() for prefix, group in GROUPS.items())


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.py")), ids=lambda path: path.name)
def test_example_configs_load(path):
    assert any(load_config(path).picked("CATALOG", "SPECTRA", "ORG_DATA").values())
