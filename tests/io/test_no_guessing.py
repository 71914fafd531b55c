"""Catalogues, matrices, label files and our own files."""

import csv
import datetime
import io
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from astropy.table import Table as AstropyTable
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sample_spectrum import advised
from support import cells, read_csv, write_csv

from dracula.core.errors import InputError
from dracula.data.rows import from_records, has, texts
from dracula.io.catalog import read_catalog
from dracula.io.matrices import read_matrix, read_named_matrix
from dracula.io.source import Source
from dracula.io.table_writing import write_table
from dracula.prepare.batch import Preparation
from dracula.prepare.layout import Layout
from dracula.prepare.recipe import PreprocessParameters
from dracula.project.contents.files import read_own_table


@pytest.fixture
def read(tmp_path):
    def reading(text, columns=None):
        (tmp_path / "catalog").write_text(text)
        return read_catalog(tmp_path / "catalog", columns=columns)

    return reading


@pytest.mark.parametrize(
    ("text", "role", "expected"),
    [
        ("file,z,epoch,mjd,t_max\na,0.25,1,55440,55430\nb,0,-2,55450,55430\n", "phase", ["8.0", "20.0"]),
        ("file,z,notes\na,0.1,this; that\nb,0.2,this; that\n", "redshift", ["0.1", "0.2"]),
        ("file,epoch\na,-3\nb,12\n", "phase", ["-3.0", "12.0"]),
        ("file,Age (days)\na,3\nb,12\n", "phase", ["3.0", "12.0"]),
        ("file,g,r,z,zspec\na,14,13.5,13,0.02\nb,14,13.5,13,\n", "redshift", ["0.02", ""]),
        ("file,g,r,z\na,14,13.5,0.1\nb,14,13.5,0.2\n", "redshift", ["0.1", "0.2"]),
        ("file,SN\na,2004e1\nb,1991T\n", "name", ["2004e1", "1991T"]),
        ("name,file\n#1,a\n#2,b\n# a remark\n", "name", ["#1", "#2"]),
        ("name file\n#1 a\nSN2 b\n", "name", ["#1", "SN2"]),
        ("file,label\na,dC\nb,DC\nc,DC\nd,dc\n", "label", ["dC", "DC", "DC", "DC"]),
        ("file,phase,From\na,2,Discovery\nb,3,B-band maximum\nc,4,\n", "phase", ["", "3.0", ""]),
        ("file,phase,From\na,2,CfA\nb,3,CSP\n", "phase", ["2.0", "3.0"]),
        ('file,notes,z\na,"two\nlines",0.1\nb,5" slit,0.2\n', "redshift", ["0.1", "0.2"]),
        ("file,z,spectrum\na,0.1,0\na,0.2,1\na,0.2,1\n", "redshift", ["0.1", "0.2", "0.2"]),
    ],
)
def test_columns_mean_what_their_values_bear_out(read, text, role, expected):
    assert texts(read(text), role).tolist() == expected


@pytest.mark.parametrize(
    ("column", "cells", "role"),
    [
        ("epoch", "1 2", "phase"),
        ("epoch", "2000.0 1950.0", "phase"),
        ("Epoch (days)", "5430.2 5450.1", "phase"),
        ("age", "5.2 9.1", "phase"),
        ("SN", "12 30.5", "name"),
        ("z", "13.0 14.2", "redshift"),
    ],
)
def test_a_doubtful_column_is_not_taken_and_the_note_says_how_to_take_it(read, column, cells, role):
    text = f"file,r,{column}\n" + "".join(f"{file},15,{cell}\n" for file, cell in zip("ab", cells.split(), strict=True))
    table = read(text)
    assert role not in table.colnames and table.meta["notes"][0] == "catalog: took file."
    assert has(read(text, advised(table.meta["notes"][1])[0][1]), role)


@pytest.mark.parametrize(
    ("text", "cause", "role", "value"),
    [
        ("file,z\na,13\n", "z-band magnitude", "redshift", "13.0"),
        ("file,date\na,51210\n", "YYMMDD or an MJD", "mjd", "51210.0"),
        ("file,date\na,42561\n", "spreadsheet's day number", "mjd", "42561.0"),
        ("file,type,class\na,x,y\n", "both 'type' and 'class'", "label", "x"),
        ("spec_name,z\na,0.1\n", "no 'file' column", "file", "a"),
    ],
)
def test_a_refusal_gives_the_key_that_settles_it(read, text, cause, role, value):
    with pytest.raises(InputError, match=cause) as refusal:
        read(text)
    assert texts(read(text, advised(str(refusal.value))[0][1]), role).tolist() == [value]


@pytest.mark.parametrize(
    ("text", "cause", "wrong", "right", "n_rows"),
    [
        ('file,notes\na,fine\nb,"poor\nc,fine\n', "line 3: a quotation", '"poor', '"poor"', 3),
        ('file,name,z\na,SN1,0.1\nb,",0.1\nc,",0.1\nd,SN2,0.1\n', "line 3: a quotation", '"', "SN1", 4),
        ('file name\na SN1\nb "\n', "line 3, column name: write out", '"', "SN1", 2),
        ("file,date\na,080401\n", "line 2.*YYMMDD", "080401", "2008-04-01", 1),
        ("file,mjd\na,80401\n", "line 2.*YYMMDD", "80401", "2008-04-01", 1),
        ("file,z\na,0.1\nb,0.1\n./a,0.2\n", "line 2 and line 4 both list a", "./a,0.2\n", "", 2),
        ("name,file\n#SN1,a\nSN2,b\n", "line 2: '#SN1' may be a name", "#", "# ", 1),
        ("name,file\n#1,a\n2,b\n", "line 2: '#1' may be a name", "#", "'#", 2),
    ],
)
def test_a_refusal_gives_the_edit_that_mends_it(read, text, cause, wrong, right, n_rows):
    with pytest.raises(InputError, match=cause):
        read(text)
    assert len(read(text.replace(wrong, right))) == n_rows


def test_the_users_choice_wins_and_loses_no_column(read):
    table = read(
        "My sample\nspec,redshift,best,name\na,0.1,0.2,x\n", {"file": "spec", "redshift": "BEST", "name": None}
    )
    assert cells(table) == [{"file": "a", "catalog_redshift": "0.1", "redshift": "0.2", "catalog_name": "x"}]
    assert table.meta["notes"] == ["catalog: took file from 'spec', redshift from 'best'."]
    with pytest.raises(InputError, match="columns are file, z"):
        read("file,z\na,0.1\n", {"redshift": "zbest"})
    assert "line 2" in read("file,z\n#a,0.1\nb,0.1\n").meta["notes"][1]


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.text("\"' ,;#\tab0.\\", max_size=4), st.text("\"' ,;#\tx", max_size=3)), min_size=1, max_size=6
    ),
    st.sampled_from([",", ";", "\t", " "]),
    st.booleans(),
)
@example(rows=[('"', ""), ('",', "")], separator=",", name_first=True)
def test_no_row_of_a_catalogue_is_lost(tmp_path_factory, rows, separator, name_first):
    folder = tmp_path_factory.getbasetemp()
    lines = [["file", "name", "notes"], *([f"f{number}.dat", *cells] for number, cells in enumerate(rows))]
    lines = [[cells[1], cells[0], cells[2]] if name_first else cells for cells in lines]
    (folder / "any").write_text("\n".join(separator.join(cells) for cells in lines))
    with suppress(InputError):
        layout = Layout.of_recipe(PreprocessParameters(preset="supernova").recipe(), "supernova")
        batch = Preparation(layout).of_part(Source.of(catalog=folder / "any"))
        comments = sum(separator.join(cells).lstrip().startswith("#") for cells in lines)
        assert len(rows) - comments <= len(batch.found) + len(batch.rejected) <= len(rows)


@given(st.binary(max_size=60) | st.text('file,z\n";#|\\ 0.1<', max_size=60).map(str.encode), st.booleans())
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, data, headed):
    (path := tmp_path_factory.getbasetemp() / "bytes").write_bytes(b"file,z\n" * headed + data)
    with suppress(InputError):
        assert 0 < len(read_catalog(path)) <= 1 + data.count(b"\n") + data.count(b"\r")


EXPECTED = [{"file": "a.dat", "name": "007", "redshift": "0.02"}, {"file": "b.dat", "name": "SN2", "redshift": ""}]


@pytest.mark.parametrize("layout", ["votable", "ascii.ipac", "ascii.mrt"])
def test_tables_that_describe_themselves(tmp_path, layout):
    redshift = np.ma.masked_invalid([0.02, np.nan])
    AstropyTable({"file": ["a.dat", "b.dat"], "name": ["007", "SN2"], "z": redshift}).write(
        tmp_path / "t", format=layout
    )
    assert cells(read_catalog(tmp_path / "t")) == EXPECTED


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("sample")
    date = datetime.datetime(2016, 7, 26, 6)
    for row in (
        ["My sample"],
        [],
        [None, "File", "Name", "z", "date"],
        [None, "a.dat", "007", 0.02, date],
        [None, "b.dat", "SN2"],
    ):
        sheet.append(row)
    book.save(tmp_path / "book")
    assert cells(read_catalog(tmp_path / "book")) == [EXPECTED[0] | {"mjd": "57595.25"}, EXPECTED[1] | {"mjd": ""}]
    sheet["D5"] = "=D4"
    book.save(tmp_path / "book")
    with pytest.raises(InputError, match="formulas have no stored results"):
        read_catalog(tmp_path / "book")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "book")
    with pytest.raises(InputError, match="could both be the table"):
        read_catalog(tmp_path / "book")


def test_commands_say_which_columns_they_took_and_reject_hosts(supernovae):
    rows = [
        {"file": row["file"], "zbest": row["redshift"], "Spec. type": "Object"}
        for row in read_csv(supernovae / "catalog.csv")
    ]
    rows[0]["Spec. type"] = "Host"
    write_csv(supernovae / "catalog.csv", rows)
    supernovae.configure(CATALOG_COLUMNS={"redshift": "zbest"}, MASK_WHERE={})
    for command, *arguments in (["PREPROCESS"], ["REDUCTION"], ["CLUSTERING"], ["INSPECT", rows[1]["file"]]):
        assert supernovae.run(command, *arguments).count("redshift from 'zbest'") == 1
    write_csv(supernovae / "new.csv", rows[:3])
    assert "new.csv: took redshift from 'zbest'" in supernovae.run("APPLY", "--catalog", "new.csv", "--plots", 0)
    (reason,) = supernovae.column("prep_data/rejected.csv", "reason")
    columns = {"redshift": "zbest"} | advised(reason)[0][1]
    assert "Kept 120 spectra" in supernovae.run("PREPROCESS", CATALOG_COLUMNS=columns)


def test_a_change_of_columns_makes_the_clusters_stale(planted):
    planted.run("REDUCTION CLUSTERING")
    assert "run DRAC_CLUSTERING" in planted.refuse("QUALITY", CATALOG_COLUMNS={"name": "label", "label": None})


def matrix_text(rows, header=""):
    text = io.StringIO()
    np.savetxt(text, rows, header=header, comments="")
    return text.getvalue()


def test_a_first_row_that_rises(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "matrix"
    counts, even, rising = (
        rng.uniform(1e3, 3e3, (39, 30)),
        np.linspace(1e3, 3e3, 30),
        1e3 + rng.random(30).cumsum() * 99,
    )
    for first, others, n_rows in ((rising, counts, 40), (even, counts / 1e3, 39)):
        path.write_text(matrix_text([first, *others]))
        assert len(read_matrix(path)) == n_rows
    for first, others in ((even, counts), (rising, counts / 1e3)):
        path.write_text(text := matrix_text([first, *others]))
        with pytest.raises(InputError, match="may be the wavelengths or a spectrum"):
            read_matrix(path)
        for mended, n_rows in (("#" + text, 39), (" ".join(f"c{n}" for n in range(30)) + "\n" + text, 40)):
            path.write_text(mended)
            assert len(read_matrix(path)) == n_rows


def test_sums_counters_and_names_with_a_hash_in_a_matrix(tmp_path):
    rows, path = np.random.default_rng(0).random((12, 5)), tmp_path / "matrix"
    named = [
        f"{name} {line}"
        for name, line in zip(["#1", *"abcdefghij", "Total"], matrix_text(rows).splitlines(), strict=True)
    ]
    counted = matrix_text(np.column_stack((np.arange(12), rows)))
    for text, cause in (
        ("\n".join(named), "'Total'"),
        (matrix_text([*rows, rows.sum(axis=0)]), "sum"),
        (counted, "'id'"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_matrix(path)
    path.write_text("id a b c d e\n" + counted)
    np.testing.assert_array_equal(read_matrix(path), rows)
    path.write_text("\n".join(named[:-1]))
    assert read_named_matrix(path)[1] == ["#1", *"abcdefghij"]


def test_an_empty_line_in_a_label_file_shifts_nothing(planted):
    labels = planted.column("rows.csv", "label")
    planted.configure(KNOWN_LABELS_DATA="labels.txt", ROWS_DATA=None)
    for lines, n_labelled in (
        (["", *labels[1:60], "", *labels[61:-1], ""], 122),
        (["label", *labels[:60], "", *labels[60:], "", ""], 125),
        ([f"S{row},{label * (row != 5)}" for row, label in enumerate(labels)], 124),
    ):
        (planted / "labels.txt").write_text("\n".join(lines) + "\n")
        planted.run("REDUCTION CLUSTERING QUALITY")
        known = planted.json("info/quality.json")["known_labels"]
        assert (known["rows"], known["ari"], known["labels"]) == (n_labelled, 1, ["a", "b", "c"])


@pytest.mark.parametrize("key", ["KNOWN_LABELS_DATA", "LABELS_DATA_EXTERNAL"])
def test_empty_lines_that_fit_two_counts_are_refused(planted, key):
    np.savetxt(planted / "mask.dat", np.arange(125) > 0)
    (planted / "labels.txt").write_text("0\n" * 60 + "\n" + "1\n" * 64)
    assert "if its empty lines count" in planted.refuse("ALL", MASK_DATA="mask.dat", **{key: "labels.txt"})


CELLS = st.text(st.sampled_from([*"a1 ,;|\t\"'#=-\n\ré", "N/A", "file"]).flatmap(st.sampled_from), max_size=5)


@given(st.lists(st.tuples(CELLS, CELLS), max_size=5))
def test_our_own_tables_come_back_exactly(tmp_path_factory, rows):
    path, expected = tmp_path_factory.getbasetemp() / "own.csv", [{"file": a, "reason": b} for a, b in rows]
    write_table(path, from_records(expected, ("file", "reason")))
    for key in ("file", "reason"):
        assert texts(read_own_table(path), key).tolist() == [row[key].replace("\r", "\n") for row in expected]
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(cell.startswith(("=", "#")) for cells in csv.reader(file) for cell in cells)


def test_our_own_files_are_not_guessed_at(supernovae):
    rows = read_csv(supernovae / "catalog.csv")
    write_csv(supernovae / "catalog.csv", [*rows, *({"file": f"lost{number}"} for number in range(3))])
    supernovae.configure(MASK_WHERE={}, SOM_nx=12, SOM_ny=1, SOM_sigma=1).run("ALL")
    assert all(";" in reason for reason in supernovae.column("prep_data/rejected.csv", "reason"))
    assert "3 more were rejected" in (supernovae / "report.html").read_text()
