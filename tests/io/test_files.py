import json
import zipfile

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table as AstropyTable
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import cells

from dracula.core.errors import InputError
from dracula.data.rows import from_records
from dracula.io.catalog import read_catalog
from dracula.io.matrices import read_matrix, read_named_matrix, read_vector, write_matrix
from dracula.io.model_files import FORMAT_VERSION, load_model, save_model
from dracula.io.table_writing import write_table
from dracula.io.tables import read_table

CLEAN = "file,name,redshift,phase,label\na b.dat,007,0.02,-1.5,N\nb.dat,2004e1,,3,91T\n"
EXPECTED = [
    {"file": "a b.dat", "name": "007", "redshift": "0.02", "phase": "-1.5", "label": "N"},
    {"file": "b.dat", "name": "2004e1", "redshift": "", "phase": "3.0", "label": "91T"},
]


def catalogue(tmp_path, text, encoding="utf-8"):
    (tmp_path / "catalog").write_bytes(text.encode(encoding))
    return cells(read_catalog(tmp_path / "catalog"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("0.02", "0,02").replace("1.5", "1,5"),
        "Type Ia sample,,,,\n,,,,\n" + CLEAN.replace("\nb", "\n,,,,\n\nb"),
        CLEAN.replace("file,name,redshift,phase,label", "FileName, Object ,Z,Epoch (days),TYPE"),
        '# my list\n# file name z phase label\n"a b.dat"  007 0.02 -1.5 N\nb.dat 2004e1 -9999 3 91T\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_catalogues_as_people_save_them(tmp_path, text, encoding):
    assert catalogue(tmp_path, text.removeprefix("\ufeff" * (encoding == "utf-16")), encoding) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_survive(tmp_path, encoding):
    assert catalogue(tmp_path, "file,name\na.dat,Étoile Müller\n", encoding)[0]["name"] == "Étoile Müller"


@pytest.mark.parametrize("layout", ["ascii.ecsv", "fits"])
def test_astropy_catalogues(tmp_path, layout):
    columns = {key.upper(): [row[key] for row in EXPECTED] for key in ("file", "name", "label")}
    AstropyTable(columns | {"Z": [0.02, np.nan], "PHASE": [-1.5, 3]}).write(tmp_path / "catalog", format=layout)
    assert cells(read_catalog(tmp_path / "catalog")) == EXPECTED


def test_phase_is_in_rest_frame_days_and_sentinels_are_blank(tmp_path):
    rows = catalogue(
        tmp_path, "file,z,date,t_max\na,0.25,1858-11-17,99999.9\nb,0.25,2016-07-26,57585\nc,,57595,57585\n"
    )
    assert [row["phase"] for row in rows] == ["", "8.0", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,phase\na,1\nb,55812.3\n", "line 3, column phase.*looks like a date"),
        ("file,z\na,high\n", "line 2, column redshift"),
        ("file,z\na,6000\n", "not a velocity"),
        ("file,type,class\na,1,2\n", "both 'type' and 'class'"),
        ("name,z\na,0.1\n", "no 'file' column"),
        ("file,z\na,0.1\nb,0,2\nc,0.1\n", "line 3 has 3 cells"),
        ("file,rest_frame\na,maybe\n", "0 or 1"),
        ("file,z\n", "no rows"),
        ("file,date\na,42561\n", "spreadsheet's day number"),
        ("file,z,mjd,t_max\na,0,42561,57580\n", "decades apart"),
    ],
)
def test_bad_catalogues(tmp_path, text, message):
    with pytest.raises(InputError, match=f"catalog: .*{message}"):
        catalogue(tmp_path, text)


def test_text_stays_text_in_a_spreadsheet_and_comes_back(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "-1.5", 'a,"b"', "#3"]
    write_table(tmp_path / "table.csv", from_records([{"file": cell, "n": 1} for cell in texts]))
    assert (tmp_path / "table.csv").read_text().splitlines()[1:5] == ["'=1+1,1", "'@SUM(A1),1", "'-2+3,1", "-1.5,1"]
    assert read_table(tmp_path / "table.csv", "file")["file"].tolist() == texts


@given(
    arrays(st.sampled_from([np.float32, np.float64]), array_shapes(min_dims=2, max_dims=2)),
    st.sampled_from([".dat", ".npy"]),
)
def test_written_matrices_lose_nothing(tmp_path_factory, matrix, suffix):
    path = tmp_path_factory.getbasetemp() / f"matrix{suffix}"
    write_matrix(path, matrix)
    theirs = np.load(path) if suffix == ".npy" else np.loadtxt(path, ndmin=2)
    np.testing.assert_array_equal(theirs.astype(matrix.dtype), matrix)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a b c\n1.5 9 3\n4 5 2\n7 1 0\n", None),
        ("0,1,2\n1.5,9,3\n4,5,2\n7,1,0\n", None),
        ("x 1.5 9 3\ny 4 5 2\nz 7 1 0\n", ["x", "y", "z"]),
        ("name,a,b,c\n007,1.5,9,3\n2004e1,4,5,2\n3,7,1,0\n", ["007", "2004e1", "3"]),
        (",a,b,c\n0,1.5,9,3\n1,4,5,2\n2,7,1,0\n", ["0", "1", "2"]),
    ],
)
def test_matrices_with_headers_and_names(tmp_path, text, names):
    (tmp_path / "matrix").write_text(text)
    values, found = read_named_matrix(tmp_path / "matrix")
    assert (values.tolist(), found) == ([[1.5, 9, 3], [4, 5, 2], [7, 1, 0]], names)


def test_binary_matrices(tmp_path):
    matrix = np.arange(6.0).reshape(2, 3)
    fits.writeto(tmp_path / "a.fits", matrix)
    np.save(tmp_path / "a.npy", matrix)
    assert read_matrix(tmp_path / "a.fits").tolist() == matrix.tolist()
    assert isinstance(read_matrix(tmp_path / "a.npy"), np.memmap)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        read_matrix(tmp_path / "cut.npy")


@pytest.mark.parametrize(
    "text", ["1\n0\n1\n", "1 0 1", "1,0,1", "mask\r\nTRUE\r\nfalse\r\nTrue", "1,0\n0,0\n1,0\n", "1.0e+00\n\n0\n1"]
)
def test_masks_as_people_save_them(tmp_path, text):
    (tmp_path / "mask").write_text(text)
    assert read_vector(tmp_path / "mask").tolist() == [1, 0, 1]


def test_damaged_newer_and_pickled_models_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    save_model(path, {"weights": np.arange(1000.0)})
    whole = path.read_bytes()
    for damaged in (whole[:-100], whole[:500] + b"xx" + whole[502:], b""):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load_model(path, "")

    def save(version, content, **arrays):
        np.savez(
            path,
            json=np.frombuffer(json.dumps({"format_version": version, "content": content}).encode(), np.uint8),
            **arrays,
        )

    save(FORMAT_VERSION + 1, {})
    with pytest.raises(InputError, match="upgrade DRACULA"):
        load_model(path, "")
    for content in ({"model": {"$array": "pickled"}}, {"model": {"$type": "Popen", "args": "true"}}):
        save(FORMAT_VERSION, content, pickled=np.array([zipfile.ZipInfo()], object))
        with pytest.raises(InputError, match="damaged"):
            load_model(path, "")


def test_a_units_line_label_case_and_the_order_of_day_and_month(tmp_path):
    rows = catalogue(tmp_path, "file,label,date\n,,UT\na,HV,01/07/2016\nb,hv,26/07/2016\nc,HV,\n")
    assert [(row["label"], row["mjd"]) for row in rows] == [("HV", "57570.0"), ("HV", "57595.0"), ("HV", "")]


def test_no_row_or_column_of_a_matrix_vanishes(tmp_path):
    path = tmp_path / "matrix"
    path.write_text("#N/A,,2.5,\n3,,1,\n")
    np.testing.assert_array_equal(read_matrix(path), [[np.nan, np.nan, 2.5], [3, np.nan, 1]])
    for text, message in (
        ("#DIV/0!,2,1\n3,1,0\n", "line 1, column 1"),
        ("mask\n#REF!\n1\n0\n", "line 2, column 1"),
        ("1,2,ok\n" * 5, "column 3 is text"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_matrix(path)
