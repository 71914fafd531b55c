import numpy as np
import pytest

from dracula.embed.registry import reducer_with
from dracula.project.steps import comparison, reduction

K = {"VAR_PAR": "KMeans_n_clusters", "VAR_VALS": [2, 3, 4]}


@pytest.mark.usefixtures("legible_figures")
def test_a_sweep_of_k_finds_the_planted_one_and_leaves_the_main_run_alone(planted):
    planted.configure(**K, QUALITY_RESAMPLES=5).run("REDUCTION CLUSTERING QUALITY")
    before = planted.snapshot()
    assert "reductions computed: 0" in planted.run("COMPARISON")
    assert before.items() <= planted.snapshot().items()
    headings = (planted / "quality_comparison.dat").read_text().split("\n")[0].split()[1:]
    table = dict(zip(headings, planted.matrix("quality_comparison.dat").T, strict=True))
    assert table["KMeans_n_clusters"].tolist() == [2, 3, 4]
    assert table["silhouette_index"].argmax() == table["DavisBouldin_index"].argmin() == 1
    assert table["stability"][1] == 1 > table["stability"][2]
    assert table["vrc"][1] == pytest.approx(planted.json("info/quality.json")["indices"]["vrc"])
    assert (planted / "plots/quality.pdf").exists() and (planted / "plots/hierarchy.pdf").exists()
    assert "run DRAC_COMPARISON_RUN" in planted.refuse("COMPARISON_PLOT", VAR_VALS=[2, 5])


def test_a_grid_shares_reductions_resumes_and_outlives_a_failure(planted, monkeypatch):
    planted.configure(VAR_GRID={"REDUCTION_METHOD": ["pca", "kpca", "isomap"], "KMeans_n_clusters": [2, 500, 3]})
    fit, cluster, fits, cases = reduction.fit_reduction, comparison._cluster, [], []

    def interrupted(case):
        cases.append(case)
        if len(cases) == 4:
            raise KeyboardInterrupt
        return cluster(case)

    monkeypatch.setattr(
        reduction,
        "fit_reduction",
        lambda rows, own, *rest: fits.append(reducer_with(own).name) or fit(rows, own, *rest),
    )
    monkeypatch.setattr(comparison, "_cluster", interrupted)
    assert planted.attempt("COMPARISON_RUN").status == 1
    printed = planted.run("COMPARISON")
    assert fits == ["pca", "kpca", "isomap", "isomap"] and "4 to run" in printed
    assert "KMeans_n_clusters=500 failed" in printed and "unconnected groups" in printed
    assert np.isfinite(planted.matrix("quality_comparison.dat")[:, 2]).tolist() == [1, 0, 1] * 2 + [0] * 3
    assert "REDUCTION_METHOD='kpca', KMeans_n_clusters=3" in (planted / "quality_comparison.dat").read_text()
    assert not (planted / "red_data").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"VAR_PAR": "DBSCAN_eps"}, "KMeans ignores DBSCAN_eps"),
        ({"VAR_PAR": "KMeans_n_jobs"}, "KMeans ignores KMeans_n_jobs"),
        ({"VAR_PAR": "kpca_gamma", "REDUCTION_METHOD": "kpca"}, "kpca ignores kpca_gamma"),
        ({"VAR_PAR": "SEED", "KMeans_random_state": 1}, "ignore SEED"),
        ({"VAR_PAR": "n_clusters"}, "full name, KMeans_n_clusters"),
        ({"VAR_PAR": "PLOT_EXT"}, "cannot be swept"),
        ({"VAR_TYPE": "REDUCTION"}, "belongs to CLUSTERING"),
        ({"VAR_VALS": []}, "nothing to sweep"),
    ],
)
def test_a_sweep_that_could_show_nothing_is_an_error(planted, keys, message):
    assert message in planted.refuse("COMPARISON", **K | keys)
