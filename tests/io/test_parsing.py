import io
import math
from contextlib import suppress

import numpy as np
import pytest
from astropy.time import Time
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dracula.core.errors import InputError
from dracula.core.text import to_numbers
from dracula.data.dates import to_mjd
from dracula.io.grid import parse_grid

MATRICES = arrays(
    float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(allow_nan=False, allow_infinity=False)
)


@given(MATRICES, st.sampled_from([" ", "\t", ",", ";", "   ", ", "]), st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_separator_and_line_end_gives_what_numpy_wrote(matrix, separator, newline):
    text = io.StringIO()
    np.savetxt(text, matrix, delimiter=separator, newline=newline, header="a comment")
    np.testing.assert_array_equal(parse_grid(text.getvalue().encode()).values, matrix)


@given(st.binary(max_size=200) | st.text('0123456789.,;eD-+ \t\n#"x', max_size=80).map(str.encode))
def test_junk_gives_numbers_or_a_message(data):
    with suppress(InputError):
        assert parse_grid(data).values.ndim == 2


@pytest.mark.parametrize(
    "text",
    [
        "4000.5 1.5e-15\n4010.5 -2e-15\n",
        "4000,5;1,5e-15\n4010,5;-2e-15\n",
        "4000,5\t1,5e-15\n4010,5\t-2e-15\n",
        "4000,5 1,5e-15\n4010,5 -2,0e-15\n",
        "4.0005D+03 1.5D-15\n4.0105D3 -2d-15",
        '"4,000.5","1.5e-15"\n"4,010.5","-2e-15"\n',
        "My spectrum\n\nwave flux\n4000.5 1.5e-15\n\n4010.5 −2e-15 # odd\n",
        "4000.5,1.5e-15,\n,,\n4010.5,-2e-15,\n",
        "\ufeff4000.5 \t 1.5e-15\n4010.5\t-2e-15\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spellings_of_one_file(text, encoding):
    np.testing.assert_array_equal(
        parse_grid(text.removeprefix("\ufeff" * (encoding == "utf-16")).encode(encoding)).values,
        [[4000.5, 1.5e-15], [4010.5, -2e-15]],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3\n4 5\n6 7 8\n9 1 2\n", "line 2 has 2 values"),
        ("1 2 3\n4 5\n6 7 8 9\n1 2 3\n", "line 2 has 2 values"),
        ("1 2 3\n4 x 6\n", "line 2, column 2"),
        ("1 2 oops\n4 5 6\n7 8 9\n", "line 1, column 3"),
        ("4O00 2\n4010 5\n4020 6\n", "line 1, column 1"),
        ("# only this\n", "no numbers"),
    ],
)
def test_faults_are_placed(text, message):
    with pytest.raises(InputError, match=message):
        parse_grid(text.encode())


def test_an_ambiguous_comma_is_not_guessed():
    with pytest.raises(InputError, match="decimals or thousands"):
        to_numbers(["1,234", "2,500"])
    assert to_numbers(["1,234", "0,5"]).tolist() == [1.234, 0.5]


@pytest.mark.parametrize(
    "spelling",
    [
        "2016-07-26 06:00:00",
        "2016-07-26T08:00:00+02:00",
        "2016/07/26.25",
        "20160726.25",
        "26.07.2016 06:00",
        "7/26/2016 6:00 AM",
        "26 Jul 2016 06:00",
        "57595.25",
        "2457595,75",
    ],
)
def test_dates_agree_with_astropy(spelling):
    assert to_mjd(spelling) == pytest.approx(Time("2016-07-26T06:00:00").mjd, abs=1e-6)


def test_unknown_and_ambiguous_dates():
    assert all(math.isnan(to_mjd(cell)) for cell in ("", "99999.9", "-9999", "N/A"))
    with pytest.raises(InputError, match="day/month or month/day"):
        to_mjd("01/02/2024")
