"""The paper's analysis on the real spectra."""

import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, Project, cells, read_csv, with_host_lines

import dracula


@pytest.fixture(scope="module")
def project(real_data, real_supernovae, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    project = Project(folder)
    keys = f"CATALOG, SPECTRA_DIR = {str(real_data / 'snia' / 'catalog.csv')!r}, {str(real_supernovae)!r}\n"
    (folder / "config.py").write_text(
        (ROOT / "configs" / "sasdelli2016.py").read_text()
        + keys
        + "REDUCTION_METHOD = 'Autoencoder'\nSOM_Niter = 100_000\nCOUNT_BY = 'object'\n"
    )
    project.run("ALL")
    return project


def test_from_raw_files_to_pictures(project):
    kept, rejected = project.table("prep_data/rows.csv"), project.table("prep_data/rejected.csv")
    assert len(kept) >= 3900 and len(kept) + len(rejected) == 4528
    assert sum(row["reason"].startswith("no redshift") for row in rejected) == 18
    quality = project.json("info/quality.json")
    # Over seeds it is 0.51 to 0.66, and another processor is another seed. Four principal components give 0.49.
    assert quality["known_labels"]["ami"] >= 0.495 and quality["known_labels"]["counted"] == "objects"
    assert quality["one_cloud"]["outcome"] == "continuum" and not quality["warnings"]
    assert max(line["si_velocity"] or 0 for line in quality["clusters"]) > 12_000
    assert (project / "som_res/som.pdf").exists() and (project / "report.html").stat().st_size < 25e6


def test_a_type_ic_gets_no_cluster_and_no_age(project, real_data):
    project.run("APPLY", real_data / "faults/Ic_passes_as_Ia.dat", "--redshift", 0.023, "--plots", 0)
    (row,) = project.table("applied/applied.csv")
    assert row["flag"] and row["phase_note"] and not row["cluster"] and not row["phase_estimate"]


def test_host_lines_cost_no_supernova_its_cluster(project, real_supernovae, tmp_path):
    members = project.table("cl_data/members_KMeans.csv")[::9]
    for number, row in enumerate(members):
        spectrum = dracula.read_spectrum(real_supernovae / row["file"])
        rest = spectrum.wavelength / (1 if row["rest_frame"] == "1" else 1 + float(row["redshift"]))
        np.savetxt(tmp_path / f"{number:02}.dat", np.column_stack((rest, with_host_lines(rest, spectrum.flux))))
    project.run("APPLY", tmp_path, "--rest-frame", "--plots", 0)
    clusters = project.column("applied/applied.csv", "cluster")
    assert np.mean([row["cluster"] == cluster for row, cluster in zip(members, clusters, strict=True)]) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_unmasked_supernovae_cluster_by_age(project, seed):
    keys = {"MASK_WHERE": {}, "CLUSTERING_METHOD": "GaussianMixture", "GaussianMixture_random_state": seed}
    assert "ly follow phase" in project.run("CLUSTERING", **keys)


def test_weights_follow_noise_and_not_the_survey(project):
    rows, errors = project.table("prep_data/rows.csv"), np.median(project.matrix("prep_data/errors.dat"), axis=1)
    medians = [np.median(errors[[row["source"] == survey for row in rows]]) for survey in ("cfa", "bsnip", "csp")]
    assert max(medians) < 2 * min(medians)


def test_the_reference_matrix_is_reproduced_on_its_own_grid(real_data, real_supernovae):
    catalogue = {row["file"]: row for row in read_csv(real_data / "snia" / "catalog.csv")}
    rows = [catalogue[row["file"]] for row in read_csv(real_data / "snia" / "reference_rows.csv")[::20]]
    redshifts = [0 if row["rest_frame"] == "1" else float(row["redshift"]) for row in rows]
    plain = {"range": (4005, 7005), "keep_partial": True, "narrow_lines": "smooth", "mask_spikes": False}
    ours = dracula.preprocess([real_supernovae / row["file"] for row in rows], redshifts, **plain)[0]
    # The ends differ where a spectrum stops inside the smoothing margin.
    difference = np.abs(ours - np.load(real_data / "snia" / "reference_matrix.npy")[::20])[:, 12:-12].max(axis=1)
    assert (difference < 1e-6).mean() > 0.95


def test_the_cfa_route_gives_the_catalogues_phases(real_data, real_supernovae, tmp_path):
    from dracula.io.catalog import read_catalog

    tables = ["--parameters", real_data / "snia/cfasnIa_param.dat", "--dates", real_data / "snia/cfasnIa_mjdspec.dat"]
    subprocess.run(
        [sys.executable, ROOT / "scripts/cfa_catalog.py", real_supernovae / "cfa", *tables], cwd=tmp_path, check=True
    )
    ours = {row["file"].rpartition("/")[2]: row for row in cells(read_catalog(tmp_path / "catalog.csv"))}
    theirs = [row for row in read_csv(real_data / "snia" / "catalog.csv") if row["source"] == "cfa"]
    assert sum((tmp_path / row["file"]).exists() for row in ours.values()) == len(theirs)
    assert all(row["redshift"] for row in ours.values())
    pairs = np.array(
        [(row["phase"] or "nan", ours[row["file"].rpartition("/")[2]]["phase"] or "nan") for row in theirs], float
    )
    assert np.nanmedian(np.abs(pairs[:, 0] - pairs[:, 1])) < 0.01


@pytest.mark.filterwarnings("ignore:.*were left out")
def test_a_small_evolution_model_knows_how_well_it_does_on_other_objects(project):
    """Over seeds and samples the shares are 0.70 ± 0.05 within 1σ and 0.03 ± 0.015 beyond 3σ. The bounds are 3σ."""
    spectra = dracula.Project(project.folder, quiet=True).spectra.select({"phase": (-15, 40)})
    rng = np.random.default_rng(0)
    place = rng.permutation(spectra.objects.max() + 1)[spectra.objects]
    model, unseen = dracula.Model.fit(spectra[place < 25], "Evolution"), spectra[(place >= 25) & (place < 105)]
    whole, half = model.apply(unseen), model.apply(unseen[rng.random(len(unseen)) < 0.5])
    same = whole[[whole["name"].tolist().index(name) for name in half["name"]]]
    misses = np.abs([(half[f"feature_{n}"] - same[f"feature_{n}"]) / half[f"feature_{n}_error"] for n in range(1, 7)])
    misses = misses[:, half["n_spectra"] < same["n_spectra"]]
    assert 0.55 < (misses < 1).mean() < 0.88 and (misses > 3).mean() < 0.08
    assert (whole["flag"][whole["label"] == "N"] != "").mean() < 0.2

    some = unseen[unseen.objects < 20]
    some.rows["mjd"] = 55000 + some.rows["phase"] * (1 + np.nan_to_num(some.rows["redshift"]))
    some.rows.remove_columns({"phase", "t_max"} & set(some.rows.colnames))
    dated = model.apply(some)
    assert (
        len(dated) == 20
        and ((np.abs(dated["t_max"] - 55000) > 3 * dated["t_max_error"]) & (dated["flag"] == "")).sum() <= 2
    )
