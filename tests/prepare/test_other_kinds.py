"""Labels that say what kind of object a spectrum is of, and what a preset does with those of another."""

import tarfile
from collections import Counter

import pytest
from support import Project, write_csv

import dracula
from dracula.data.kinds import kind_of, survey_label
from dracula.data.rows import from_records
from dracula.data.transient_types import group_of
from dracula.presets.choice import from_rows


@pytest.mark.parametrize(
    "label", ["Type Ia", "SN Ia", "type-Ia SN", "SNe Ia", "Ia supernova", "SN Type Ia", "Ia-91T-like"]
)
def test_every_part_knows_the_same_spellings(label):
    assert (kind_of(label), group_of(label), from_rows(from_records([{"label": label}])).preset) == (
        "transient",
        "Ia",
        "supernova",
    )


@pytest.mark.parametrize(
    ("subclass", "label"),
    [
        ("WDhotter", "WD"),
        ("CarbonWD", "WD"),
        ("DA", "WD"),
        ("CV", "CV"),
        ("Carbon_lines", "Carbon"),
        ("OB", "OB"),
        ("sd:F0 (G_84-29)", "F"),
        ("Non", None),
    ],
)
def test_a_surveys_stars_keep_their_class(subclass, label):
    assert survey_label("STAR", subclass) == label and (label is None or kind_of(label) == "star")


def relabel(project, labels, **more):
    rows = project.table("catalog.csv")
    write_csv(
        project / "catalog.csv", [row | {"label": labels.get(number, "N")} | more for number, row in enumerate(rows)]
    )


def test_the_catalogues_other_kinds_are_rejected_by_name_unless_they_are_asked_for(supernovae):
    relabel(supernovae, {0: "GALAXY", 5: "QSO", 6: "WD", 7: "SN II", 8: "A"})
    supernovae.configure(PREPROCESS_preset="supernova").run("PREPROCESS REDUCTION")
    reasons = [
        (row["catalog_row"], row["reason"].partition(":")[0]) for row in supernovae.table("prep_data/rejected.csv")
    ]
    assert reasons == [("1", "a galaxy"), ("6", "a quasar"), ("7", "a star")]
    spectra = dracula.SpectrumSet.read(catalog=supernovae / "catalog.csv", preset="supernova")
    assert (
        spectra.rows["file"].tolist() == supernovae.column("prep_data/rows.csv", "file") and len(spectra.rejected) == 3
    )
    assert spectra.matrix == pytest.approx(supernovae.matrix("prep_data/matrix.dat"), abs=1e-6)

    relabel(supernovae, {0: "GALAXY", 5: "QSO", 6: "WD", 9: "odd"})
    supernovae.run("CLUSTERING")
    relabel(supernovae, {0: "GALAXY"})
    assert "the kinds of object in the catalogue changed" in supernovae.refuse("CLUSTERING")
    assert "Kept 120" in supernovae.run("PREPROCESS", PREPROCESS_keep_other_kinds=True)


def test_losing_most_of_a_sample_is_a_warning_everywhere(supernovae):
    assert "most of the sample" not in supernovae.run("PREPROCESS")
    relabel(supernovae, dict.fromkeys(range(70), "QSO"))
    supernovae.configure(PREPROCESS_preset="supernova")
    assert "most of the sample was rejected: 70 of 120" in supernovae.attempt("PREPROCESS", "--quiet").err
    supernovae.run("REDUCTION CLUSTERING REPORT")
    assert "ost of the sample was rejected" in (supernovae / "report.html").read_text()
    with pytest.warns(UserWarning, match="most of the sample"):
        dracula.SpectrumSet.read(catalog=supernovae / "catalog.csv", preset="supernova")


def test_quasars_have_their_own_preset(supernovae):
    relabel(supernovae, dict.fromkeys(range(120), "QSO"))
    assert "Preset: quasar" in supernovae.run("PREPROCESS") and len(supernovae.table("prep_data/rows.csv")) == 120


def test_a_real_mixed_plate(real_data, tmp_path):
    with tarfile.open(real_data / "survey/raw.tar.xz") as archive:
        archive.extractall(tmp_path / "raw", filter="data")
    project = Project(tmp_path, SPECTRA="raw/**/spec-7102*")
    assert "several kinds" in project.refuse("PREPROCESS")
    assert "most of the sample was rejected" in project.run("PREPROCESS", PREPROCESS_preset="galaxy")
    project.run("PREPROCESS", SPECTRA="raw", PREPROCESS_preset="galaxy")
    assert set(project.column("prep_data/rows.csv", "label")) == {"GALAXY"}
    reasons = Counter(reason.partition(":")[0] for reason in project.column("prep_data/rejected.csv", "reason"))
    assert {
        "a star",
        "a quasar",
        "a sky fibre",
        "a doubted redshift",
    } <= reasons.keys() and "no redshift" not in reasons
