"""The commands with Evolution, on simulated supernovae."""

import shutil

import numpy as np
import pytest
from support import Project, cells, read_csv, write_csv

import dracula

KEYS = {
    "CATALOG": "catalog.csv",
    "MASK_WHERE": {"phase": (-3, 3)},
    "REDUCTION_METHOD": "Evolution",
    "Evolution_n_components": 3,
    "Evolution_n_networks": 2,
    "Evolution_steps": 400,
    "KMeans_n_init": 10,
}


@pytest.fixture(scope="module")
def fitted_folder(simulated_folder, tmp_path_factory):
    """The first object has no phases, and the second one spectrum that is too late."""
    shutil.copytree(simulated_folder, folder := tmp_path_factory.mktemp("evolution") / "project")
    rows = read_csv(folder / "catalog.csv")
    for row, phase in zip(rows, ["", "", "", "", "200"], strict=False):
        row["phase"] = phase
    write_csv(folder / "catalog.csv", rows)
    Project(folder, **KEYS).run("ALL")
    return folder


@pytest.fixture
def project(fitted_folder, tmp_path):
    shutil.copytree(fitted_folder, tmp_path / "project")
    return Project(tmp_path / "project", **KEYS)


def test_objects_are_clustered_and_no_spectrum_is_lost(project):
    names = project.column("red_data/objects_Evolution.csv", "name")
    assert len(names) == len(project.matrix("red_data/reduced_data_Evolution.dat")) == 29
    assert project.column("cl_data/members_KMeans.csv", "name") == names
    reasons = project.column("red_data/left_out_Evolution.csv", "reason")
    assert reasons == ["no phase"] * 4 + ["phase outside the model's: -15 to 40 days"]
    objects, spectra = project.table("tables/objects.csv"), project.table("tables/spectra.csv")
    assert len(objects) == 30 and len(spectra) == 120 and "no spectrum within" in objects[0]["note"]
    assert [row["feature_1"] for row in spectra[4:6]] == ["", objects[1]["feature_1"]]
    assert [row["cluster"] for row in objects[1:]] == project.column("cl_data/members_KMeans.csv", "cluster")
    assert project.json("info/quality.json")["known_labels"]["ami"] > 0.6
    assert "All 29 objects were clustered" in (project / "report.html").read_text()
    assert (project / "plots/plot_Evolution_KMeans_evolution.pdf").exists()


def test_masks_labels_the_map_and_sweeps_go_by_object(project):
    project.run("CLUSTERING PLOT SOM", MASK_WHERE={"label": ["N", "HV"]}, SOM_nx=2, SOM_ny=2)
    members = project.table("cl_data/members_KMeans.csv")
    assert {row["label"] for row in members} == {"N", "HV"} and len(project.matrix("som_res/som_index.dat")) == len(
        members
    )
    np.savetxt(project / "own.dat", np.arange(29) % 2)
    project.run("TABLES", LABELS_DATA_EXTERNAL="own.dat")
    assert project.column("tables/objects.csv", "cluster")[:4] == ["", "0", "1", "0"]
    assert "reductions computed: 0" in project.run("COMPARISON", VAR_PAR="KMeans_n_clusters", VAR_VALS=[2, 3])
    assert (project / "plots/hierarchy.pdf").exists()


def test_a_new_phase_makes_it_stale_and_a_new_label_does_not(project):
    rows = read_csv(project / "catalog.csv")
    write_csv(project / "catalog.csv", [row | {"label": "new"} for row in rows])
    assert "DRAC_REDUCTION: up to date" in project.run("ALL")
    write_csv(project / "catalog.csv", [rows[0] | {"phase": "3"}, *rows[1:]])
    assert "the phases changed); run DRAC_REDUCTION" in project.attempt("CLUSTERING").err


@pytest.mark.usefixtures("legible_figures")
def test_mean_spectra_at_a_chosen_phase(project):
    project.run("PLOT_SPECS", PLOT_PHASE=12)
    assert "knows phases from" in project.refuse("PLOT_SPECS", PLOT_PHASE=90)
    opened = dracula.Project(project.folder, quiet=True)
    model, spectra = opened.model, opened.spectra
    curves = [
        dracula.plots.mean_spectra(model, one).axes[0].lines[-1].get_ydata()
        for one in (spectra, model.at_phase(0), model.at_phase(15))
    ]
    assert (curves[0] == curves[1]).all() and np.abs(curves[0] - curves[2]).max() > 0.05
    assert len(model.outliers(spectra)) == 29


def test_new_objects_with_phases_with_dates_and_with_neither(project):
    rows, known = read_csv(project / "catalog.csv")[8:], project.table("tables/objects.csv")[2:]
    dates = [
        row | {"phase": "", "mjd": 58000 + float(row["phase"]) * (1 + float(row["redshift"]))} for row in rows[4:8]
    ]
    undated = [row | {"phase": ""} for row in rows[8:9] + rows[12:14]]
    write_csv(project / "new.csv", rows[:4] + dates + undated)
    project.run("EXPORT", "model.npz")
    project.run("APPLY", "--model", "model.npz", "--catalog", "new.csv")
    phased, dated, lone = table = project.table("applied/applied.csv")
    assert float(phased["feature_1"]) == pytest.approx(float(known[0]["feature_1"]), abs=0.01)
    assert (phased["nearest_cluster"], phased["phase_from"]) == (known[0]["cluster"], "given")
    assert dated["phase_from"] == "fitted" and float(dated["t_max"]) == pytest.approx(58000, abs=2)
    assert float(lone["feature_1_error"]) > 1.3 * float(known[2]["feature_1_error"]) and lone["t_max"] == ""
    assert len(project.table("applied/spectra.csv")) == 9 and len(list((project / "applied/plots").iterdir())) == 3
    assert [reason[:16] for reason in project.column("applied/rejected.csv", "reason")] == ["no phase or date"] * 2
    with pytest.warns(UserWarning, match="2 spectra were left out"):
        assert cells(dracula.Model.load(project / "model.npz").apply(catalog=project / "new.csv")) == table


def test_a_redshift_error_widens_an_objects_errors_by_what_it_would_do(project):
    model, rows = dracula.Project(project.folder, quiet=True).model, read_csv(project / "catalog.csv")[8:12]
    tables = []
    for offset, error in ((0, ""), (0, 0.002), (0.002, ""), (-0.002, "")):
        changed = [row | {"redshift": float(row["redshift"]) + offset, "redshift_error": error} for row in rows]
        write_csv(project / "new.csv", changed)
        tables.append(model.apply(catalog=project / "new.csv")[0])
    added = np.sqrt(sum(tables[1][f"feature_{n}_error"] ** 2 - tables[0][f"feature_{n}_error"] ** 2 for n in "123"))
    moved = np.linalg.norm([tables[2][f"feature_{n}"] - tables[3][f"feature_{n}"] for n in "123"]) / 2
    assert added == pytest.approx(moved, rel=0.35)


@pytest.mark.parametrize(
    ("column", "keys", "message"),
    [
        ("name", {}, "a 'name' column"),
        ("phase", {}, "a 'phase' column"),
        ("", {"Evolution_phases": (100, 150)}, "no spectrum has a phase from 100 to 150"),
        ("", {"Evolution_phases": (-1, 1)}, "objects with two or more epochs"),
        ("", {"Evolution_phases": (9, 1)}, "a later one"),
    ],
)
def test_bad_input_is_refused_before_the_fit(supernovae, column, keys, message):
    rows = read_csv(supernovae / "catalog.csv")
    write_csv(supernovae / "catalog.csv", [{name: row[name] for name in row if name != column} for row in rows])
    supernovae.configure(**KEYS).run("PREPROCESS")
    assert message in supernovae.refuse("REDUCTION", **keys)


def test_a_catalogues_first_phase_does_not_make_its_spectra_objects(supernovae):
    write_csv(supernovae / "catalog.csv", [row | {"first_phase": -9} for row in supernovae.table("catalog.csv")])
    supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    sizes = [line["spectra"] for line in supernovae.json("info/clustering_KMeans.json")["details"]["clusters"]]
    assert sum(sizes) == len(supernovae.table("cl_data/members_KMeans.csv"))


def test_a_date_that_is_fitted_at_the_end_of_the_models_phases_is_flagged(project):
    model = dracula.Project(project.folder, quiet=True).model
    last = model.reduction.reducer.limits[1]
    flags = [model.apply(model.at_phase(phase).matrix[:1])["flag"][0] for phase in (0, last)]
    assert [flag.startswith("cannot be dated") for flag in flags] == [False, True]


def test_the_error_of_a_fitted_date_reaches_the_features_and_that_of_the_redshift_reaches_the_date(project):
    model, rows = dracula.Project(project.folder, quiet=True).model, read_csv(project / "catalog.csv")[8:10]

    def placed(lines):
        write_csv(project / "new.csv", lines)
        return model.apply(catalog=project / "new.csv")[0]

    def variance(line):
        return sum(line[f"feature_{number}_error"] ** 2 for number in "123")

    undated = [row | {"phase": "", "mjd": 58000 + float(row["phase"])} for row in rows]
    fitted = placed(undated)
    as_given = placed([row | {"t_max": fitted["t_max"]} for row in undated])
    assert as_given["feature_1"] == pytest.approx(fitted["feature_1"], abs=0.01)
    assert variance(fitted) > 1.02 * variance(as_given)
    assert placed([row | {"redshift_error": 0.005} for row in undated])["t_max_error"] > fitted["t_max_error"]


def test_an_object_of_another_kind_is_flagged_and_an_ordinary_one_is_not(project):
    model = dracula.Project(project.folder, quiet=True).model
    usual = model.at_phase(0).matrix[:1]
    flags = [model.apply(row, phase=0)["flag"][0] for row in (usual, usual[:, ::-1])]
    assert flags == ["", "unlike the training objects"]
