"""The numbers in a catalogue or a table of objects, as people type them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_csv

from dracula import InputError
from dracula.core.text import TEXT
from dracula.data.rows import numbers, texts, typed
from dracula.io.catalog import read_catalog
from dracula.io.table_numbers import stand_ins

NAN = np.nan


def read(tmp_path, cells, separator=",", other="x"):
    lines = [("name", "value", "other"), *((f"SN{row}", cell, other) for row, cell in enumerate(cells))]
    (tmp_path / "objects.csv").write_text("".join(separator.join(line) + "\n" for line in lines))
    return read_catalog(tmp_path / "objects.csv", needs_files=False)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.1", "-999", "0.9"], [1.1, NAN, 0.9]),
        (["1.1", "99.99", "-9.99"], [1.1, NAN, NAN]),
        (["5200", "9999", "-99"], [5200, 9999, NAN]),
        (["-120", "-99", "85"], [-120, -99, 85]),
        (["1.1", ">1.9", "<= 0.5"], [1.1, NAN, NAN]),
        (["1.1", "~1.2", "1.3:", "1.4 ± 0.1", "1.52(4)"], [1.1, 1.2, 1.3, 1.4, 1.52]),
        (["1.1", "1.2", "1.3", "1.4", "1.5", "see note"], [1.1, 1.2, 1.3, 1.4, 1.5, NAN]),
    ],
)
def test_what_is_no_measurement_is_blank_and_noted(tmp_path, cells, values):
    table = read(tmp_path, cells)
    assert table["value"].dtype.kind in "fi"
    np.testing.assert_array_equal(numbers(table, "value"), values)
    assert any("Column value" in note for note in table.meta["notes"]) == (np.isnan(values).any() or "~1.2" in cells)


def test_a_limit_is_kept_and_ids_stay_as_they_are(tmp_path):
    assert texts(read(tmp_path, ["1.1", ">1.9"]), "value_as_given").tolist() == ["", ">1.9"]
    assert texts(read(tmp_path, ids := [*map(str, range(9)), "9b"]), "value").tolist() == ids


@pytest.mark.parametrize(
    ("cells", "separator", "other", "values"),
    [
        (["10.500", "950"], ";", "1,25", [10500, 950]),
        (["10.500", "9,5"], ";", "x", [10500, 9.5]),
        (["10,500", "9,800"], ";", "1,25", [10.5, 9.8]),
        (["10.500", "9.800"], ";", "1.25", [10.5, 9.8]),
        (["10.500", "9.800"], ",", "x", [10.5, 9.8]),
        (["10,500", "950"], "\t", "1.25", [10500, 950]),
    ],
)
def test_the_other_cells_tell_what_a_mark_means(tmp_path, cells, separator, other, values):
    assert numbers(read(tmp_path, cells, separator, other), "value").tolist() == values


def test_a_point_that_nothing_settles_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2, column value: the point in 10\.500 may mark decimals or thousands"):
        read(tmp_path, ["10.500", "9.800"], ";")


@given(st.lists(st.floats(-5e3, 5e3), min_size=1, max_size=20))
def test_only_runs_of_nines_are_ever_stand_ins(values):
    found = stand_ins(np.array([*values, -9999]))
    assert found[-1] and all(set(repr(value)) <= set("-9.0") for value in np.array(values)[found[:-1]].tolist())


def test_a_negative_zero_leaves_a_column_numbers():
    assert typed("o_iii", np.array(["-0.0", "0.0", "1.5"], TEXT)).tolist() == [0, 0, 1.5]


def test_a_table_of_objects_is_read_as_a_catalogue_is_and_says_what_it_does_not_use(supernovae):
    lines = [{"SN id": f"sim{number:03}", "dm15": 0.8 + number / 40, "z": 0.5} for number in range(30)]
    lines[0]["dm15"], lines[1]["dm15"], lines[2]["SN id"] = -999, ">1.9", "SIM 02"
    write_csv(supernovae / "objects.csv", lines)
    supernovae.configure(OBJECTS_DATA="objects.csv", CATALOG_COLUMNS={"name": ["name", "SN id"], "phase": "phase"})
    printed = supernovae.run("PREPROCESS REDUCTION CLUSTERING TABLES")
    assert "1 of its 30 names are those of no spectrum, and are not used: SIM 02" in printed
    assert "its redshift is not used" in printed
    assert supernovae.column("tables/objects.csv", "dm15")[:4] == ["", "", "", "0.875"]
    assert "dm15" in supernovae.column("tables/correlations.csv", "quantity")


def test_one_word_does_not_turn_numbers_into_classes(planted):
    write_csv(planted / "rows.csv", [{"teff": 4000 + row} for row in range(124)] + [{"teff": "hot"}])
    assert "column teff holds numbers, but also 'hot'" in planted.refuse("TRAIN", CLASSIFY_target="teff")


@pytest.mark.parametrize(
    "cells",
    [["10,250.5", "9,800", "950.25"], ["10.250,5", "9.800", "950,25"], ["10\xa0250,5", "9\xa0800", "950,25"]],
)
def test_thousands_beside_decimals_are_numbers(tmp_path, cells):
    assert read(tmp_path, cells, ";")["value"].tolist() == [10250.5, 9800, 950.25]


def test_a_table_pasted_with_its_markdown_fence(tmp_path):
    (tmp_path / "objects.csv").write_text("```csv\nname,t_max\nSN1,38060\nSN2,38061\n```\n")
    table = read_catalog(tmp_path / "objects.csv", needs_files=False)
    assert table["name"].tolist() == ["SN1", "SN2"] and "spreadsheet's day number" in " ".join(table.meta["notes"])
