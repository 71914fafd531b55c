"""The number of clusters that a sweep recommends."""

import numpy as np
import pytest
from support import Project, blobs

CLOUD = np.random.default_rng(0).normal(size=(150, 3)) * [3, 1, 1]


@pytest.mark.parametrize(
    ("features", "answer"),
    [(blobs()[0], "3"), (CLOUD, "none: a continuum"), (CLOUD[:20], "none: too few to tell")],
)
def test_only_groups_that_gaps_part_are_recommended(tmp_path, features, answer):
    np.savetxt(tmp_path / "features.dat", features)
    keys = {"VAR_PAR": "KMeans_n_clusters", "VAR_VALS": [2, 3, 4], "QUALITY_RESAMPLES": 5, "KMeans_n_init": 5}
    project = Project(tmp_path, REDUCED_DATA_EXTERNAL="features.dat", **keys)
    assert f"Recommended number of clusters: {answer}. " in project.run("COMPARISON_RUN")
    assert project.json("comparison/recommendation.json")[0]["n_clusters"] == (3 if answer == "3" else None)
