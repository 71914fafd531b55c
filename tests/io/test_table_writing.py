"""What the CSV writer writes, the standard library reads back."""

import csv

import numpy as np
import pytest

from dracula.core.text import TEXT, is_number, to_numbers
from dracula.data.rows import table_of
from dracula.io.table_writing import write_table, write_table_parts
from dracula.io.tables import FORMULA_STARTS, without_apostrophes


def lines_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("seed", range(5))
def test_every_value_reads_back_and_no_text_can_run(tmp_path, seed):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("a ,\"\n=+-@#\t'Å1"), rng.integers(5))) for _ in range(300)]
    double = np.where(
        rng.random(300) < 0.2, rng.integers(-3, 3, 300), rng.normal(size=300) * 10.0 ** rng.integers(-30, 30, 300)
    )
    double[::17] = np.nan
    whole = np.ma.array(rng.integers(-(2**62), 2**62, 300), mask=rng.random(300) < 0.2)
    table = table_of({"=text": np.array(words, TEXT), "double": double, "single": double.astype(">f4"), "whole": whole})
    write_table(tmp_path / "table.csv", table)
    names, *lines = lines_of(tmp_path / "table.csv")
    texts, doubles, singles, wholes = np.array(lines, TEXT).T
    assert names == ["'=text", "double", "single", "whole"]
    assert not any(cell.startswith(FORMULA_STARTS) and not is_number(cell) for cell in texts.tolist())
    assert without_apostrophes(texts).tolist() == words
    np.testing.assert_array_equal(to_numbers(doubles), double)
    np.testing.assert_array_equal(to_numbers(singles).astype(np.float32), double.astype(np.float32))
    assert not any(cell.lstrip("-").isdecimal() for cell in doubles.tolist())
    assert [int(cell) if cell else None for cell in wholes.tolist()] == whole.tolist()


def test_a_column_that_only_a_later_part_has_is_written(tmp_path):
    parts = [table_of({"a": [1]}), table_of({"b": ["x"], "a": [2]})]
    write_table_parts(tmp_path / "table.csv", iter(parts))
    assert lines_of(tmp_path / "table.csv") == [["a", "b"], ["1", ""], ["2", "x"]]
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_a_lone_blank_cell_keeps_its_line(tmp_path):
    write_table(tmp_path / "table.csv", table_of({"a": [1.5, np.nan]}))
    assert lines_of(tmp_path / "table.csv") == [["a"], ["1.5"], [""]]
