"""CSV output and data frame conversion of tables."""

import csv
import io
from contextlib import redirect_stdout

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.dtypes import StringDType

from fastirt.table import csv_writer
from fastirt.table.formula_escaping import unescape_formula
from fastirt.table.table import Table

PROPERTY_SETTINGS = settings(derandomize=True, max_examples=80, deadline=None)


def format_csv(columns, decimal_places=None):
    with redirect_stdout(io.StringIO(newline="")) as stream:
        Table(columns, decimal_places).to_csv()
    return stream.getvalue()


def write_and_parse_csv(columns, decimal_places=None, delimiter=","):
    stream = io.StringIO(format_csv(columns, decimal_places), newline="")
    return list(csv.reader(stream, delimiter=delimiter))


def test_mixed_columns_are_formatted_across_chunks(monkeypatch):
    monkeypatch.setattr(csv_writer, "CELLS_PER_CHUNK", 10)
    columns = {
        "person": ["007", 'a "b", c', "=1+1", "é"],
        "n": [0, 12, -3, 100],
        "theta": [np.nan, -0.25, 1234.5678, -1e-9],
        "@x": [True, False, True, False],
    }
    assert format_csv(columns, 3) == (
        "person,n,theta,'@x\n007,0,,True\n"
        '"a ""b"", c",12,-0.250,False\n'
        "'=1+1,-3,1234.568,True\né,100,0.000,False\n"
    )


@PROPERTY_SETTINGS
@given(st.lists(st.floats(), min_size=1), st.sampled_from([None, 0, 2, 6]))
def test_floats_round_trip(numbers, decimal_places):
    rows = write_and_parse_csv({"row": range(len(numbers)), "x": numbers}, decimal_places)[1:]
    assert [int(row[0]) for row in rows] == list(range(len(numbers)))
    if decimal_places is None:
        tolerance = {"rel": 0, "abs": 0}
    else:
        tolerance = {"rel": 1e-15, "abs": 0.51 / 10**decimal_places}
    parsed_numbers = [float(row[1] or "nan") for row in rows]
    assert parsed_numbers == pytest.approx(numbers, nan_ok=True, **tolerance)


@PROPERTY_SETTINGS
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_integers_round_trip_exactly(numbers):
    assert [int(row[0]) for row in write_and_parse_csv({"x": numbers}, 6)[1:]] == numbers


@PROPERTY_SETTINGS
@given(st.lists(st.text(",;\t\"'\r\n=+-@ a1é"), min_size=1))
def test_text_round_trips_and_is_never_a_formula(texts):
    rows = write_and_parse_csv({"id": np.array(texts, StringDType()), "n": [1] * len(texts)})[1:]
    cells = [row[0] for row in rows]
    assert list(map(unescape_formula, cells)) == texts
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("text", ["a;=1+1;", "a\t=2", "a\n@b", 'a;"=1;', "a; +1", "a;'=1"])
def test_no_formula_starts_after_another_delimiter(delimiter, text):
    columns = {"person": [text], "other": [text]}
    rows = write_and_parse_csv(columns, delimiter=delimiter)
    assert not any(cell.lstrip().startswith(("=", "+", "@")) for row in rows for cell in row)
    assert list(map(unescape_formula, write_and_parse_csv(columns)[1])) == [text, text]


def test_to_pandas_preserves_text():
    frame = Table({"id": np.array(["007", "NA"], StringDType()), "x": [0.5, 1.0]}).to_pandas()
    assert frame.to_dict("list") == {"id": ["007", "NA"], "x": [0.5, 1.0]}
