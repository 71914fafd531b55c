"""What the commands say must be so, and their advice must be of use."""

import re
import warnings

import numpy as np
import pytest
from astropy.table import Table
from simulated_survey import galaxy
from support import Project, blobs, save_spectrum, typical_spectrum, write_csv

import dracula
from dracula import InputError, Model, Spectrum, SpectrumSet
from dracula.cluster.quality_summary import cluster_table
from dracula.cluster.sweeps import recommend
from dracula.core.summary import as_lines
from dracula.data.rows import grid_of, known_labels, with_columns
from dracula.data.simulate import simulate_supernovae


def test_a_key_of_another_method_is_never_ignored_in_silence(planted):
    planted.run("REDUCTION")
    printed = planted.run("CLUSTERING", CLUSTERING_METHOD="GaussianMixture", KMeans_n_clusters=2)
    assert "Warning: KMeans_n_clusters has no effect, since CLUSTERING_METHOD is GaussianMixture" in printed
    assert "GaussianMixture_n_components = 4, the default. KMeans_n_clusters = 2 is for other methods" in printed
    printed = planted.configure(Autoencoder_n_components=7).run("REDUCTION CLUSTERING")
    assert "pca_n_components = 3, as set. Autoencoder_n_components = 7 is for other" in printed
    assert "KMeans_n_clusters = 3, as set." in printed and "Warning" not in printed


@pytest.fixture(scope="module")
def fitted():
    spectra = SpectrumSet.read(list(simulate_supernovae(10)))
    return Model.fit(spectra, "pca"), spectra


def test_each_keyword_of_a_python_call_is_obeyed_or_refused(fitted):
    model, new = fitted[0], list(simulate_supernovae(1))
    with pytest.raises(InputError, match="divide_continuum is the reducer's"):
        model.recluster(divide_continuum=True)
    assert model.rank(like="SIM001", n_jobs=1)["file"].tolist() == model.rank(like="SIM001")["file"].tolist()
    assert set(model.prepare(new, name="mine").rows["name"]) == set(model.apply(new, name="mine")["name"]) == {"mine"}
    with pytest.raises(InputError, match="give those too"):
        model.rank(like="SIM001", redshift=0.1)
    with pytest.raises(TypeError, match="phase"):
        dracula.type_with_evidence(new, phase=3)


def test_a_selection_does_not_answer_for_the_whole_sets_rejected_files(fitted):
    with warnings.catch_warnings(action="error"):
        spectra = fitted[0].prepare([*simulate_supernovae(1), Spectrum([4000, 4001], [1, 1])])
        assert len(spectra.rejected) == 1 and not len(spectra[:1].rejected)
        dracula.plots.new_spectrum(fitted[0], spectra[:1])


def test_a_library_may_spell_its_headings_in_any_case(tmp_path):
    save_spectrum(tmp_path / "twin.dat", spectrum := typical_spectrum("II", 0.06, 20, snr=300))
    write_csv(tmp_path / "library.csv", [{"File": "twin.dat", "Redshift": 0.06, "Reference": "2030ApJ...1"}])
    assert (
        dracula.type_with_evidence(spectrum, library=tmp_path / "library.csv").matches["reference"][0] == "2030ApJ...1"
    )


def test_the_first_config_says_only_what_it_does(tmp_path):
    project = Project(tmp_path)
    for snr, says in (("", "Every spectrum is clustered"), (20, "left out of the clusters")):
        (project / "config.py").unlink()
        write_csv(project / "catalog.csv", [{"file": f"{row}.dat", "label": "GALAXY", "snr": snr} for row in range(20)])
        project.run("INIT")
        comment, line = re.search(r"(.*)\n(.*MASK_WHERE =.*)", (project / "config.py").read_text()).groups()
        assert says in comment and line.startswith("#") == (not snr)


def test_a_few_of_the_users_labels_leave_the_subclasses(tmp_path):
    features, truth = blobs()
    np.savetxt(tmp_path / "features.dat", features)
    subclasses = ["", "STARBURST", "AGN"]
    rows = [{"name": f"G{row}", "label": "GALAXY", "Subclass": subclasses[one]} for row, one in enumerate(truth)]
    write_csv(tmp_path / "rows.csv", rows)
    write_csv(tmp_path / "mine.csv", [{"name": f"G{row}", "label": "junk"} for row in range(0, 125, 8)])
    keys = {"REDUCED_DATA_EXTERNAL": "features.dat", "ROWS_DATA": "rows.csv", "ANNOTATIONS": "mine.csv"}
    project = Project(tmp_path, KMeans_n_clusters=3, **keys)
    project.run("CLUSTERING QUALITY")
    known = project.json("info/quality.json")["known_labels"]
    assert known["labels"] == ["AGN", "STARBURST", "junk", "no subclass"] and known["ami"] > 0.75
    with_a_quasar = Table({"label": ["GALAXY"] * 20 + ["QSO"], "subclass": ["AGN"] * 21})
    assert known_labels(with_a_quasar).tolist() == ["AGN"] * 20 + ["QSO"]


def warnings_of(snr, strengths, where=None):
    """For simulated galaxies in two clusters, of sixty each."""
    spectra = [galaxy(row, snr=snr[row], h_alpha=strengths[row], redshift=0.05 + row % 7 / 100) for row in range(120)]
    spectra = SpectrumSet.read(spectra, preset="galaxy")
    model = Model.from_features(blobs((60, 60))[0], spectra, clusterer_settings={"n_clusters": 2}, where=where)
    return dracula.measure_quality(model, spectra, resamples=0).figures["warnings"]


def test_noise_is_blamed_only_if_no_line_explains_the_clusters_better():
    rng, second = np.random.default_rng(0), np.arange(120) >= 60
    snr = np.exp(rng.normal(2.3 + 0.5 * second, 0.3))
    assert not warnings_of(snr, 5 + 30 * second)
    (warning,) = warnings_of(snr, rng.uniform(5, 30, 120))
    assert warning.startswith("the clusters partly follow S/N") and 'Try {"snr": (10, None)}' in warning
    (warning,) = warnings_of(12 + 10 * second, rng.uniform(5, 30, 120), {"snr": (10, None)})
    assert warning.startswith("the clusters mostly follow S/N") and "already lie within" in warning


def test_a_few_phases_are_not_a_clusters(fitted):
    model, spectra = fitted
    assert all(line["median_phase"] is not None for line in model.clusters.summary())
    spectra = spectra[:]
    spectra.rows = with_columns(spectra.rows, phase=np.where(np.arange(40) == 0, 5, np.nan))
    summary = Model.from_features(model.features, spectra, clusterer_settings={"n_clusters": 2}).clusters.summary()
    assert [line["median_phase"] for line in summary] == [None, None]


def test_the_report_counts_what_was_set_aside(tmp_path):
    np.savetxt(tmp_path / "features.dat", np.vstack([blobs()[0], np.full(3, 1e4)]))
    project = Project(tmp_path, REDUCED_DATA_EXTERNAL="features.dat", KMeans_n_clusters=3)
    project.run("ALL")
    assert "125 spectra were clustered, and 1 set aside." in (project / "report.html").read_text(encoding="utf-8")


def test_one_printed_stability_has_one_verdict():
    lines = [
        {"cluster": 0, "spectra": 1, "objects": 1, "median_phase": None, "stability": one} for one in (0.746, 0.752)
    ]
    assert {row[-1] for row in cluster_table(lines, {})[1]} == {"0.75 (stable)"}


def test_a_sweep_recommends_the_groups_that_the_quality_finds():
    """Finer cuts have too few points to show every gap."""
    found = {2: 2, 3: 3, 4: 4, 5: 5, 6: 4, 7: 4, 8: 4}
    cases = [{"gaps": "groups", "groups": n, "figures": {"clusters": k, "stability": 0.9}} for k, n in found.items()]
    assert recommend(cases).n_clusters == 5


def test_a_sweep_of_the_features_compares_what_can_be_compared(planted):
    printed = planted.configure(VAR_PAR="pca_n_components", VAR_VALS=[2, 3], QUALITY_RESAMPLES=3).run("COMPARISON")
    assert "cannot be compared" in printed and "silhouette" not in printed and "stability" in printed


def test_only_the_users_own_mask_is_blamed():
    wavelength = np.arange(8000.0, 24000, 5)
    infrared = Spectrum(wavelength, np.where(wavelength < 10300, np.nan, 1.0))
    with pytest.raises(InputError, match="range not covered") as refusal:
        dracula.type_supernova(infrared)
    assert "mask" not in str(refusal.value)


def test_a_table_on_screen_has_whole_names_and_no_false_digits():
    name, flag = "night one/" + "long_" * 30 + ".fits", "may be no supernova; unsure of the group; a poor fit"
    table = Table(
        {"file": [name] * 2, "z": [0.045257337391376495] * 2, "z_error": [0.0031, np.nan], "flag": [flag] * 2}
    )
    lines = as_lines(grid_of(table, table.colnames), 80).splitlines()
    assert [line.split()[2:4] for line in lines if name in line] == [["0.0453", "0.0031"], ["0.045257", "may"]]
    assert " ".join(lines).split().count("fit") == 2
