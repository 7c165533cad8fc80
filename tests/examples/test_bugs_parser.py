"""The BUGS list syntax."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from fastirt.errors import InputError
from fastirt.examples.bugs_parser import parse_bugs_list, read_bugs_list

CANONICAL_TEXT = """list(n = 2, v = c(-0.5, NA, 0.0001),
  m = structure(.Data = c(1, 2, 3,
    4, 5, 6), .Dim = c(2, 3)))
"""
EXPECTED_VALUES = {"n": [2], "v": [-0.5, np.nan, 0.0001], "m": [[1, 2, 3], [4, 5, 6]]}


def extract_values(bugs_list):
    return {name: entry.values.tolist() for name, entry in bugs_list.entries.items()}


@pytest.mark.parametrize(
    "text",
    [
        CANONICAL_TEXT,
        CANONICAL_TEXT.replace(" ", ""),
        CANONICAL_TEXT.replace(" ", "\u00a0"),
        CANONICAL_TEXT.replace(" ", "\t\u200b"),
        CANONICAL_TEXT.replace("-", "\u2212"),
        CANONICAL_TEXT.replace("0.0001", "1.0E-4").replace("0.5", ".5").replace("4,", "+4.,"),
        CANONICAL_TEXT.replace("2", "2L").replace("3", "3L"),
        CANONICAL_TEXT.replace("NA", "na").replace("list", "List").replace(".Data", ".data"),
        CANONICAL_TEXT.replace("\n", " # was list(n = 3), \r"),
        CANONICAL_TEXT.replace(")))", ")),\n)"),
        f"Data (a list of 3)\n\n{CANONICAL_TEXT}\nEND\nNote that n = 2 (see above).\x1a",
        f"data <- {CANONICAL_TEXT};",
    ],
)
def test_equivalent_syntax_gives_the_same_values(text):
    np.testing.assert_equal(extract_values(parse_bugs_list(text, "x")), EXPECTED_VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, newline):
    text = "# Âge, “années”\n" + CANONICAL_TEXT.replace("  ", "\u00a0").replace("\n", newline)
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    np.testing.assert_equal(extract_values(read_bugs_list(tmp_path / "list.txt")), EXPECTED_VALUES)


@pytest.mark.parametrize(
    "dimension_text", ["dim = 2:3", "dim = c(2L, 3L)", ".Dim = 2:3", ".Dim = c(2L, 3L)"]
)
def test_arrays_written_by_r_are_column_major(dimension_text):
    matrix_text = f"structure(c(1, 4, 2, 5, 3, 6), {dimension_text})"
    text = f"list(n = 2L, v = c(-0.5, NA_real_, 1e-04), m = {matrix_text})"
    bugs_list = parse_bugs_list(text, "x")
    np.testing.assert_equal(extract_values(bugs_list), EXPECTED_VALUES)
    with pytest.raises(InputError, match=rf"column {text.index('4, 2') + 1}: m\[2, 1\] is 4,"):
        bugs_list.validate_values("m", bugs_list.entries["m"].values != 4, "another")


def test_ranges_are_expanded():
    assert extract_values(parse_bugs_list("list(a = -1:1, b = 3:2)", "x")) == {
        "a": [-1, 0, 1],
        "b": [3, 2],
    }


@pytest.mark.parametrize(
    ("marked_text", "cause"),
    [
        ("^", "found no list"),
        ("^n <-\n2\nm <-\nstructure(c(1, 2), dim = 1:2)", "save one with dput("),
        ("list(a = 1\r\n  ^b = 2)", "found 'b', expected ',' or ')' after a"),
        ("list(a = c(1,\r^, 2))", "found ',', expected a number or NA in a"),
        ("list(a = c(1 ^2))", "expected ',' or ')' in a"),
        ("list(a = c(1, 2)^\n\n", "found the end of the file"),
        ("list(a = 0,^75)", "found '75', expected a name"),
        ("list(a = ^1.2.3)", "found '1.2.3'"),
        ("list(a = ^1O)", "found '1O'"),
        ("list(a = ^Inf)", "expected a number or NA"),
        ("list(a = ^1e999)", "below 1e308"),
        ("list(a = ^1:1e12)", "a range"),
        ("list(a = ^NA:2)", "a range"),
        ("list(a ^<- 1)", "expected '=' after a"),
        ("list(a = 1, ^a = 2)", "a is given twice"),
        ("list(a = c(1, 2)^), b = 2)", "more entries follow"),
        ("list(a = 1^)\nb = 2)", "more entries follow"),
        ("list(a = 1)\nChain 2\n^list(a = 2)", "a second list"),
        ("list(a = structure(^c(1, 2), .Dim = c(1, 2)))", "by row, as in BUGS, or by column"),
        ("list(a = structure(.Data = c(1, 2), ^dim = 1:2))", "expected '.Dim"),
        ("list(a = structure(.Data = c(1, 2)^))", "expected ', .Dim"),
        ("list(a = structure(.Data = c(1, 2), .Dim = ^c(2, 2)))", "has 2 values, but its dim"),
        ("list(a = structure(.Data = c(1, 2), .Dim = ^c(-1, -2)))", "whole numbers"),
        ("list(a = structure(.Data = c(1, 2), .Dim = ^c(NA, 2)))", "whole numbers"),
    ],
)
def test_an_error_gives_the_location_and_the_cause(marked_text, cause):
    preceding_lines = marked_text[: marked_text.index("^") + 1].splitlines()
    location = f"in.txt, line {len(preceding_lines)}, column {len(preceding_lines[-1])}: "
    with pytest.raises(InputError, match=f"^{re.escape(location)}.*{re.escape(cause)}"):
        parse_bugs_list(marked_text.replace("^", ""), "in.txt")


def test_unreadable_and_binary_files_are_rejected(tmp_path):
    (tmp_path / "binary").write_bytes(b"\x81\x8d\xd8\xd8\x90")
    for name, cause in [("absent", "cannot be read"), ("", "cannot be read"), ("binary", "text")]:
        with pytest.raises(InputError, match=cause):
            read_bugs_list(tmp_path / name)


@settings(derandomize=True, deadline=None)
@given(arrays.arrays(float, arrays.array_shapes(), elements=st.floats(allow_infinity=False)))
def test_any_array_round_trips(array):
    value_text = ", ".join(map(repr, array.ravel().tolist())).replace("nan", "NA")
    shape_text = ", ".join(map(str, array.shape))
    bugs_list = parse_bugs_list(
        f"list(x = structure(.Data = c({value_text}), .Dim = c({shape_text})))", "x"
    )
    np.testing.assert_array_equal(bugs_list.entries["x"].values, array, strict=True)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    start=st.integers(0, len(CANONICAL_TEXT)),
    length=st.integers(0, len(CANONICAL_TEXT)),
    inserted_bytes=st.binary(max_size=20) | st.text("(),=:#.-19eL cNA", max_size=4).map(str.encode),
)
def test_corrupt_text_gives_a_list_or_an_input_error(
    tmp_path_factory, start, length, inserted_bytes
):
    path = tmp_path_factory.getbasetemp() / "corrupt.txt"
    path.write_bytes(
        CANONICAL_TEXT[:start].encode() + inserted_bytes + CANONICAL_TEXT[start + length :].encode()
    )
    try:
        message = read_bugs_list(path).source_name
    except InputError as error:
        message = str(error)
    assert message.startswith(str(path))
