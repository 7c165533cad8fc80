"""Data frames, mappings and Arrow tables as sources."""

import pandas as pd
import polars as pl
import pytest
import xarray as xr

from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses
from tests.readers.helpers import extract_contents, format_patterns, generate_likert_frame


def test_frames_keep_their_index_and_long_ids(read_data):
    long_ids = [2**60 + 1, 2**60 + 2]
    for frame in (
        pd.DataFrame({"a": [0, 1], "b": [True, False]}, index=long_ids),
        pl.DataFrame({"id": long_ids, "a": [0, 1], "b": [True, False]}).lazy(),
    ):
        responses = read_data(frame)
        assert responses.person_ids.tolist() == long_ids
        assert format_patterns(responses) == "01 10"


def test_frame_index_is_never_an_item(read_data):
    assert read_data(pd.concat([generate_likert_frame(2)] * 3)).person_ids.tolist() == [0, 1] * 3
    frame = pd.DataFrame({"x": [1, 0], "y": [0, 1]}, index=pd.Index(["a", "b"], name="p"))
    assert read_data(frame).person_ids.tolist() == ["a", "b"]
    assert format_patterns(read_data(frame)) == "10 01"


def test_nul_character_is_escaped(read_data):
    frame = {"id": ["a\0b", "a\0c"], "q1": [0, 1], "q2": [1, 0]}
    assert read_data(frame).person_ids.tolist() == ["a\\x00b", "a\\x00c"]


def test_arrow_table_keeps_long_ids_in_a_column_with_nulls():
    table = pl.DataFrame({"id": [2**53 + 1, 5, None], "a": [1, 0, 1], "b": [0, 1, None]}).to_arrow()
    assert read_responses(table, DataOptions()).person_ids[0] == str(2**53 + 1)


def test_arrow_table_keeps_its_column_names():
    table = pl.DataFrame({"id": ["007", "7"], "b": [1, None], "a": [0, 1]}).to_arrow()
    expected = ["007", "7"], ["b", "a"], [[1, 0], [None, 1]]
    assert extract_contents(read_responses(table)) == expected
    assert (
        extract_contents(read_responses({name: table[name] for name in table.column_names}))
        == expected
    )


@pytest.mark.parametrize("container", [xr.DataArray, xr.Dataset])
def test_xarray_objects_keep_their_labels(container):
    frame = pd.DataFrame({"x": [1, 0], "y": [0, 1]}, index=pd.Index(["a", "b"], name="p"))
    expected = ["a", "b"], ["x", "y"], [[1, 0], [0, 1]]
    assert extract_contents(read_responses(container(frame))) == expected
