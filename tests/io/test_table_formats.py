"""Tables in the formats of archives."""

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from pyarrow import parquet

from dracula.io.table_writing import SUFFIXES, write_as


@pytest.mark.parametrize("file_format", SUFFIXES)
def test_ids_blanks_units_and_text_survive(tmp_path, file_format):
    table = Table({"targetid": [39628473198710603, 2**63 - 1], "note": np.array(["Hα, weak", ""], object)})
    table["cluster"], table["h_alpha"] = MaskedColumn([0, 1], mask=[False, True]), [1.5, np.nan]
    table["h_alpha"].unit = "Angstrom"
    write_as(path := tmp_path / f"table{SUFFIXES[file_format]}", table, file_format)
    if file_format == "parquet":
        stored = parquet.read_table(path)
        columns, unit = stored.to_pydict(), stored.schema.field("h_alpha").metadata[b"unit"].decode()
    else:
        stored = Table.read(path)
        columns, unit = {name: stored[name].tolist() for name in stored.colnames}, str(stored["h_alpha"].unit)
    assert columns["targetid"] == table["targetid"].tolist() and unit == "Angstrom"
    assert (columns["cluster"], columns["h_alpha"]) == ([0, None], [1.5, None])
    assert columns["note"][0] == ("H\\u03b1, weak" if file_format == "fits" else "Hα, weak")
