"""Tables in the formats of archives, read back as their users read them."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table

from dracula.io.table_writing import SUFFIXES, write_as, write_ecsv

IDS = [39628473198710603, 39628473198710604, 2**63 - 1]


@pytest.fixture
def table():
    table = Table({"note": np.array(["Hα, weak", "", "a"], object), "h_alpha": [1.5, np.nan, 2]})
    table["targetid"] = MaskedColumn(IDS, mask=[False, False, True])
    # Astropy's usual stand-in for a blank, and ours.
    table["row"], table["cluster"] = (
        MaskedColumn([999999, -9999, 0], mask=[0, 0, 1]),
        MaskedColumn([0] * 3, mask=[0, 1, 0]),
    )
    table["h_alpha"].unit = "Angstrom"
    return table


@pytest.mark.parametrize("file_format", [*SUFFIXES, "ecsv"])
def test_ids_blanks_units_and_text_survive(tmp_path, table, file_format):
    path = tmp_path / f"table{SUFFIXES.get(file_format, '.ecsv')}"
    write_ecsv(path, table) if file_format == "ecsv" else write_as(path, table, file_format)
    stored = Table.read(path)
    assert stored.colnames == table.colnames and stored["h_alpha"].unit == "Angstrom"
    for name in ("targetid", "row", "cluster"):
        assert stored[name].tolist() == table[name].tolist() and stored[name].dtype.kind == "i"
    np.testing.assert_array_equal(np.ma.filled(stored["h_alpha"], np.nan), [1.5, np.nan, 2])
    assert stored["note"][0] == ("H\\u03b1, weak" if file_format == "fits" else "Hα, weak")


def test_pandas_reads_whole_ids_and_takes_no_blank_for_a_cluster(tmp_path, table):
    write_as(tmp_path / "table.parquet", table, "parquet")
    frame = pd.read_parquet(tmp_path / "table.parquet")
    assert frame["targetid"].tolist()[:2] == IDS[:2] and frame["cluster"].tolist() == [0, -9999, 0]
