"""The shipped typer on real spectra of objects that it was not trained on."""

import tarfile

import numpy as np
import pytest
from support import read_csv

import dracula
from dracula.data.rows import object_key
from dracula.data.transient_types import group_of
from dracula.identify.identifier import shipped_transient_models


@pytest.fixture(scope="module")
def scored(real_data):
    stored, rows = np.load(real_data / "sn_types/spectra.npz"), read_csv(real_data / "sn_types/rows.csv")
    wavelength = stored["wavelength"]
    pairs = [(row, flux) for row, flux in zip(rows, stored["flux"], strict=True) if row["scored"] == "1"]
    return [row for row, _ in pairs], dracula.type_supernova([dracula.Spectrum(wavelength, flux) for _, flux in pairs])


def test_it_beats_a_forest_that_is_given_the_redshift(scored):
    rows, table = scored
    right, redshift = table["group"] == [row["group"] for row in rows], np.float64([row["redshift"] for row in rows])
    assert right.mean() > 0.92
    assert right[(table["probability"] >= 0.9) & (table["flag"] == "")].mean() > 0.975
    misses = np.nan_to_num(np.abs(table["redshift"] - redshift), nan=1)
    assert np.median(misses / (1 + redshift)) < 0.0016 and 0.6 < (misses <= table["redshift_error"]).mean() < 0.78


def test_raw_files_agree_with_their_binned_copies(scored, real_data, tmp_path):
    with tarfile.open(real_data / "sn_types/raw.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    places = [place for place, row in enumerate(scored[0]) if row["raw_file"]]
    raw = dracula.type_supernova([tmp_path / scored[0][place]["raw_file"] for place in places], redshift_range=(0, 1))
    assert (raw["group"] == scored[1]["group"][places]).mean() >= 0.97


def test_stars_are_no_supernovae(real_data):
    table = dracula.type_supernova(real_data / "stars/lamost_fits")
    assert (table["group"] == "not a supernova").mean() >= 0.97


def test_a_type_ia_model_flags_a_type_ic_and_a_wrong_redshift(real_data, real_supernovae):
    rows = [row for row in read_csv(real_data / "snia/catalog.csv") if abs(float(row["phase"] or "nan")) < 3]
    rows = [row for row in rows if row["source"].lower() == "cfa" and row["redshift"]]
    files, redshifts = [real_supernovae / row["file"] for row in rows], np.float64([row["redshift"] for row in rows])
    model = dracula.Model.fit(dracula.SpectrumSet.read(files, redshift=redshifts, preset="supernova"), "pca")
    line = model.apply(real_data / "faults/Ic_passes_as_Ia.dat", redshift=0.023)[0]
    assert line["flag"].startswith("another type") and line["cluster"] is np.ma.masked
    with pytest.warns(UserWarning, match="left out"):
        right, wrong = (model.apply(files, redshift=redshifts + offset)["flag"] != "" for offset in (0, 0.01))
    assert right.mean() < 0.08 and wrong.mean() > 0.75


def test_the_best_match_is_of_the_right_group_and_the_hosts_lines_give_the_redshift(scored):
    rows, table = scored
    known = shipped_transient_models().library.expanded.known
    assert set(map(object_key, known.name.tolist())).isdisjoint(object_key(row["name"]) for row in rows)
    groups = dict(zip(known.name.tolist(), map(group_of, known.type.tolist()), strict=True))
    is_right = [groups[name] == row["group"] for name, row in zip(table["best_match"], rows, strict=True) if name]
    assert len(is_right) > 700 and np.mean(is_right) > 0.9
    is_exact = np.array([len(row["redshift"]) > 5 for row in rows]) & np.isfinite(table["host_redshift"])
    misses = np.abs(table["host_redshift"] - np.float64([row["redshift"] for row in rows]))[is_exact]
    assert len(misses) > 50 and (misses < 0.0011).mean() > 0.92


def test_the_atlas_places_and_measures_supernovae_that_it_has_not_seen(real_data, real_supernovae, night):
    unseen = {row["name"] for row in read_csv(real_data / "snia/reference_rows.csv") if row["split"] == "test"}
    rows = [row for row in read_csv(real_data / "snia/catalog.csv") if abs(float(row["phase"] or "nan")) < 2]
    rows = list({row["name"]: row for row in rows if row["name"] in unseen and row["source"] == "cfa"}.values())
    files, known = (
        [real_supernovae / row["file"] for row in rows],
        {row["name"]: row for row in read_csv(real_data / "snia/objects.csv")},
    )
    atlas = dracula.Model.load("ia")
    assert unseen.isdisjoint(atlas.clusters.sample.rows["name"]) and atlas.training_matrix is None
    redshifts = [row["redshift"] for row in rows]
    placed, typed = atlas.apply(files, redshift=redshifts), dracula.type_supernova(files, redshift=redshifts)
    assert (placed["flag"] == "").mean() > 0.75
    assert (
        np.mean(
            [line["branch_class"] == row["branch"] for line, row in zip(placed, rows, strict=True) if row["branch"]]
        )
        > 0.7
    )
    for table in (placed, typed):
        for key, theirs, unit, usual in (
            ("dm15", "dm15", 1, 0.13),
            ("x1", "x1", 1, 0.45),
            ("si_velocity", "v_si", 1e3, 250),
        ):
            truth = unit * np.float64([known[row["name"]][theirs] or "nan" for row in rows])
            assert np.nanmedian(np.abs(table[key] - truth)) < usual
    night.run("APPLY", "--model", "ia", files[0], "--plots", 0)
    (line,) = night.table("applied/applied.csv")
    assert line["redshift_from"] == "fitted" and line["nearest_1"].startswith("SN") and line["dm15_error"]


def test_a_type_iax_gets_no_decline_rate_though_its_subtype_is_undecided(real_data, real_supernovae):
    rows = read_csv(real_data / "snia/catalog.csv")
    rows = [row for row in rows if row["name"] in {"SN2005hk", "SN2008A"} and abs(float(row["phase"])) < 10]
    files = [real_supernovae / row["file"] for row in rows]
    typed = dracula.type_supernova(files)
    is_peculiar = typed["p_Iax"] + typed["p_Ia-peculiar"] > 0.6
    assert (typed["type"][is_peculiar] == "Ia").any()
    assert np.isnan(typed["dm15"][is_peculiar]).all() and np.isnan(typed["x1"][is_peculiar]).all()


def test_every_known_supernova_has_a_name_to_look_up():
    assert all(any(map(str.isdigit, name)) for name in shipped_transient_models().library.expanded.known.name.tolist())
