"""Labels and notes, from the page to the classifier."""

import shutil

import numpy as np
import pytest
from browsing import MARKUP, as_rows
from hypothesis import given
from hypothesis import strategies as st
from support import Project, planted_project, write_csv

from dracula.core.errors import InputError
from dracula.data.annotations import Annotation, annotated
from dracula.data.rows import from_records, texts, with_ids
from dracula.io.annotations import read_annotations
from dracula.io.table_writing import write_table

NOTE = f'=HYPERLINK("x"), é; \'#1 {MARKUP}'
FITS = ("prep_data/matrix.dat", "info/reduction_pca.json", "red_data/model_pca.npz", "cl_data/model_KMeans.npz")


@pytest.fixture(scope="module")
def with_report(tmp_path_factory):
    (project := planted_project(tmp_path_factory.mktemp("planted"))).run("REDUCTION CLUSTERING REPORT")
    return project


@pytest.fixture
def reported(with_report, tmp_path):
    return with_report.copied_to(tmp_path / "project")


@pytest.fixture(scope="module")
def masked_by_label(simulated_folder, tmp_path_factory):
    folder = shutil.copytree(simulated_folder, tmp_path_factory.mktemp("labels") / "project")
    project = Project(folder, CATALOG="catalog.csv", REDUCTION_METHOD="pca", pca_n_components=4, KMeans_n_init=10)
    project.configure(MASK_WHERE={"phase": (-3, 3), "label": sorted(set(project.column("catalog.csv", "label")))})
    project.run("PREPROCESS REDUCTION CLUSTERING REPORT")
    return project


@pytest.fixture(scope="module")
def in_a_private_folder(simulated_folder, tmp_path_factory):
    """It also has a file that is unreadable, and its first spectrum is extreme."""
    folder = shutil.copytree(simulated_folder / "spectra", tmp_path_factory.mktemp("paths") / "private")
    first = min(folder.glob("*.dat"))
    (folder / "broken.dat").write_text("no numbers")
    values = np.loadtxt(first)
    values[:, 1] *= 1 + 0.9 * np.sin(values[:, 0] / 15)
    np.savetxt(first, values)
    keys = {"PREPROCESS_preset": "star", "PREPROCESS_range": (4200, 7000), "KMeans_n_init": 10}
    project = Project(folder.parent / "project", SPECTRA=folder, REDUCTION_METHOD="pca", pca_n_components=4, **keys)
    project.run("PREPROCESS REDUCTION CLUSTERING")
    project.run("APPLY TYPE", folder, "--plots", 0)
    project.run("REPORT")
    return project, first


def fitted(project):
    return [(project / name).stat().st_mtime_ns for name in FITS]


def test_labels_reach_the_classifier_and_the_quality_and_refit_nothing(masked_by_label, tmp_path):
    project = masked_by_label.copied_to(tmp_path / "project")
    before, members = fitted(project), project.table("cl_data/members_KMeans.csv")
    lines = [{"file": row["file"], "label": "'#mine<b>"} for row in members if row["cluster"] == "0"]
    write_csv(project / "mine.csv", lines)
    project.configure(ANNOTATIONS="mine.csv", CLASSIFY_steps=20, CLASSIFY_preset="paper").run("ALL")
    assert fitted(project) == before and "#mine<b>" in project.json("class_data/metrics.json")["classes"]
    assert "#mine<b>" in project.json("info/quality.json")["known_labels"]["labels"]


def test_labels_outlast_a_reload_and_reach_the_tables(masked_by_label, tmp_path, tab):
    supernovae = masked_by_label.copied_to(tmp_path / "project")
    rows = supernovae.table("catalog.csv")
    members = supernovae.table("cl_data/members_KMeans.csv")
    tab.open(supernovae).find("cluster 0")
    tab.give("#mine<b>")
    tab.find(rows[2]["file"])
    tab.give(note=NOTE)
    tab.reload()
    assert NOTE in tab.ready().inner_text("#selected") and "not yet saved" in tab.inner_text("#saved")
    tab.select_option("#colour", "label")
    mine = {row["file"] for row in members if row["cluster"] == "0"}
    assert len(tab.traces("features")["#mine&lt;b&gt;"]["x"]) == len(mine)

    (supernovae / "annotations.csv").write_text(saved := tab.download("#save"), encoding="utf-8")
    assert all(cell[:1] not in {"=", "#"} for row in as_rows(saved) for cell in row.values())
    supernovae.configure(ANNOTATIONS="annotations.csv").run("TABLES")
    table = supernovae.table("tables/spectra.csv")
    assert {row["file"] for row in table if row["label"] == "'#mine<b>"} == mine
    assert table[2]["user_note"] == "'" + NOTE and [row["original_label"] for row in table] == [
        r["label"] for r in rows
    ]

    # A line that the user changes in the file wins over the browser's saved copy, and no other line is lost.
    edited = saved.replace("HYPERLINK", "changed") + "gone.dat,,kept,\n"
    (supernovae / "annotations.csv").write_text(edited, encoding="utf-8")
    assert "not used: gone.dat" in supernovae.run("REPORT")
    tab.open(supernovae).find(rows[2]["file"])
    assert "changed" in tab.inner_text("#selected") and tab.inner_text("#saved") == ""
    tab.find(cleared := sorted(mine - {rows[2]["file"]})[0])
    tab.click("#remove")
    original = next(row["label"] for row in rows if row["file"] == cleared)
    assert f"label {original}," in tab.inner_text("#selected")
    again = {row["spectrum_id"]: row["label"] for row in as_rows(tab.download("#save"))}
    assert again == {row["spectrum_id"]: row["label"] for row in as_rows(edited)} | {cleared: ""}


def test_a_page_with_no_storage_says_so_and_still_saves(reported, tab):
    tab.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    tab.open(reported).find("S7")
    tab.give("B")
    assert "will not keep them" in tab.inner_text("#saved")
    assert tab.download("#save") == "spectrum_id,name,label,note\nS7 (row 8),S7,b,\n"


def test_a_later_line_wins_and_an_object_stands_for_its_spectra():
    records = [{"file": f"{n}.dat", "name": name, "label": "N"} for n, name in enumerate(["SN 1994D"] * 3 + ["b"])]
    lines = [
        ("", "sn\xa01994d", "HV", "fast"),
        ("1.dat", "", "", "noisy"),
        ("2.dat", "", "", ""),
        ("3.dat", "", "hv", ""),
    ]
    rows = annotated(with_ids(from_records(records), 4), [Annotation(*line) for line in lines])
    assert texts(rows, "label").tolist() == ["HV", "HV", "N", "HV"]
    assert texts(rows, "user_note").tolist() == ["fast", "noisy", "", ""]


_TEXT = st.text(st.characters(min_codepoint=32, max_codepoint=0x24F, exclude_categories=["Cc"]), max_size=12).map(
    str.strip
)


@given(st.lists(st.tuples(_TEXT, _TEXT), min_size=1, max_size=4))
def test_any_label_and_note_are_read_as_they_were_written(tmp_path_factory, given):
    from astropy.table import Table

    lines = [(f"{number}.dat", "", *texts) for number, texts in enumerate(given)]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table(path, Table(rows=lines, names=("spectrum_id", "name", "label", "note")))
    assert read_annotations(path) == [Annotation(*line) for line in lines]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("file,label\na.dat,N\na.dat,HV\n", "a.dat is 'N' in line 2 and 'HV' in line 3"),
        ("file,label\n,N\n", "line 2 names no spectrum"),
        ("file,size\na.dat,2\n", "no 'label' or 'note' column"),
    ],
)
def test_a_table_that_is_ambiguous_is_refused(tmp_path, content, problem):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=problem):
        read_annotations(tmp_path / "mine.csv")


def test_a_table_typed_by_hand_is_taken_and_another_samples_is_refused(planted):
    (planted / "mine.csv").write_text("My labels\n\nObject;Class;Comment\ns 3;odd;see, this\n")
    planted.run("REDUCTION CLUSTERING", ANNOTATIONS="mine.csv")
    row = planted.table("cl_data/members_KMeans.csv")[3]
    assert (row["label"], row["user_note"]) == ("odd", "see, this")
    write_csv(planted / "other.csv", [{"name": name, "label": "x"} for name in np.array(["T1", "T2"])])
    assert "T1 is not among these spectra" in planted.refuse("QUALITY", ANNOTATIONS="other.csv")


def test_predictions_are_scored_against_the_labels_that_were_trained_on(supernovae):
    rows = supernovae.table("catalog.csv")
    write_csv(supernovae / "mine.csv", [{"file": row["file"], "label": "mine"} for row in rows[:20]])
    supernovae.configure(ANNOTATIONS="mine.csv", CLASSIFY_steps=10, CLASSIFY_preset="paper").run("PREPROCESS TRAIN")
    expected = {row["file"]: row["label"] for row in rows} | {row["file"]: "mine" for row in rows[:20]}
    for arguments in (["--catalog", "catalog.csv"], ["spectra"]):
        supernovae.run("CLASSIFY", *arguments)
        assert {row["file"]: row["label"] for row in supernovae.table("class_data/predictions.csv")} == expected


def test_so_are_those_for_the_configs_own_matrix(planted):
    (planted / "mine.csv").write_text("name,label\nS3,odd\n")
    planted.configure(ANNOTATIONS="mine.csv", CLASSIFY_steps=10, CLASSIFY_preset="paper").run("TRAIN")
    planted.run("CLASSIFY", "--matrix", planted.keys["ORG_DATA"])
    assert planted.column("class_data/predictions.csv", "label")[2:5] == ["a", "odd", "a"]


def test_the_page_gives_away_no_folder_and_its_labels_still_find_their_files(in_a_private_folder, tmp_path, tab):
    supernovae, first = in_a_private_folder[0].copied_to(tmp_path / "project"), in_a_private_folder[1]
    page = (supernovae / "report.html").read_text(encoding="utf-8")
    assert "broken.dat" in page and f"in no cluster: {first.name}" in page and "/private/" not in page

    tab.open(supernovae).find(first.name)
    tab.give("wavy")
    (supernovae / "mine.csv").write_text(tab.download("#save"))
    supernovae.run("TABLES", ANNOTATIONS="mine.csv")
    assert [row["file"] for row in supernovae.table("tables/spectra.csv") if row["label"]] == [str(first)]


def test_the_end_of_a_full_path_names_a_file_unless_it_names_two():
    files = ["/d/2026/a.dat", "/d/2026/b.dat", "/d/2027/b.dat", "/d/2027/old/a.dat", "/d/2027/ba.dat"]
    rows = with_ids(from_records([{"file": file} for file in files]), 5)
    lines = [Annotation("a.dat", "", "x", ""), Annotation("2027/b.dat", "", "y", "")]
    assert texts(annotated(rows, lines), "label").tolist() == ["x", "", "y", "", ""]
    with pytest.raises(InputError, match=r"b.dat may be /d/2026/b.dat or /d/2027/b.dat"):
        annotated(rows, [Annotation("b.dat", "", "x", "")])


def saved_lines(tab):
    return {row["name"]: (row["label"], row["note"]) for row in as_rows(tab.download("#save"))}


def test_no_label_or_note_is_given_or_lost_unseen(reported, tab):
    tab.open(reported).find("S7")
    tab.give("odd", "first")
    tab.find("S8")
    tab.fill("#note", "only a note")
    tab.press("#note", "Enter")
    tab.find("S7")
    tab.give(note="second")
    assert saved_lines(tab) == {"S7": ("odd", "first; second"), "S8": ("", "only a note")}

    tab.click("#remove")
    assert "first" not in tab.inner_text("#selected")
    tab.click("#undo")
    tab.click("#rewrite")
    assert tab.input_value("#note") == "first; second"
    tab.give(note="third")
    assert saved_lines(tab) == {"S7": ("odd", "third"), "S8": ("", "only a note")}


@pytest.mark.parametrize("kept", [["S7"], []])
def test_a_line_deleted_from_the_file_stays_deleted(reported, tab, kept):
    tab.open(reported)
    for name in ("S7", "S8"):
        tab.find(name)
        tab.give("odd")
    (reported / "mine.csv").write_text("".join(tab.download("#save").splitlines(keepends=True)[: 1 + len(kept)]))
    reported.run("REPORT", ANNOTATIONS="mine.csv")
    tab.open(reported).find("S9")
    tab.give("new")
    assert list(saved_lines(tab)) == [*kept, "S9"]


def test_a_lasso_after_a_click_in_the_table_lists_its_own_rows(reported, tab):
    tab.open(reported).find("cluster 2")
    tab.click("#rows tbody tr")
    tab.ready().drag("features", (0.01, 0.01), (0.99, 0.01), (0.99, 0.99), (0.01, 0.99))
    assert "125" in (caught := tab.heading) and tab.inner_text("#listed").endswith("125 spectra")
    tab.click("#select-listed")
    assert tab.heading == caught
