"""Delimited text: dialects, headers, encodings, error locations and size limits."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastirt.errors import InputError
from fastirt.kernels.responses.tokenizer import split_rows
from fastirt.options.data import DataOptions
from fastirt.readers import limits
from fastirt.readers.responses.reader import read_responses
from fastirt.readers.tabular import decoding, encoded_table, source
from fastirt.readers.tabular.decoding import decode_text
from fastirt.readers.tabular.text_table import read_text_table
from fastirt.table.formula_escaping import escape_formulas, unescape_formula
from tests.readers.helpers import (
    DETERMINISTIC_SETTINGS,
    extract_contents,
    format_csv,
    format_patterns,
)


def test_error_in_a_transposed_table_reports_the_source_line(read_data):
    with pytest.raises(InputError, match="line 3, item 'q2', column 'bob': found '9'"):
        read_data("item,ann,bob|q1,0,1|q2,1,9", items_in_rows=True)


def test_error_in_standard_input_reports_the_location(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,0\n0,7\n")))
    with pytest.raises(InputError, match="standard input, line 3, column 'b'"):
        read_responses("-")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b", "no rows"),
        ("a,b|,NA", "no responses"),
        ("a,b,c|1,0,1|1,0|0,0,1", "line 3: found 2 cells.*--pad-rows"),
        ("a,b|1,0|1,0,1|0,1", "line 3: found 3 cells"),
        ('id,a,b|"x|y",1,0|z,1,?', "line 4, column 'b'"),
        ("q1,q1,q2|1,0,1", "2 columns are named 'q1'"),
        ("1,2,3|3,2,1|1,3,2", "--header 1.*--header 0"),
        ("My test|1,0,1|0,0,1|1,1,1", "--header"),
        ('{"subject_id": 1, "responses": {"a": 1, "a": 0}}', "line 1.*twice"),
        ('{"subject_id": 1, "responses": {"a": 1}}|{"subject_id": 2,', "line 2.*JSON"),
    ],
)
def test_errors_report_the_location(read_data, text, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        read_data(text)


def test_options_suggested_by_errors_work(read_data):
    assert format_patterns(read_data("a,b,c|1,0,1|1,0", pad_rows=True)) == "101 10."
    assert format_patterns(read_data("1,2,3|3,2,1|1,3,2", header=1)) == "210 021"
    assert format_patterns(read_data("1,2,3|3,2,1|1,3,2", header=0)) == "012 210 021"
    assert read_data("x,y|a,b|1,0", header=2).item_names == ("a", "b")


def test_first_row_of_responses_is_not_detected_as_a_header(read_data):
    assert format_patterns(read_data("1,,|0,0,1|1,1,0")) == "1.. 001 110"
    assert format_patterns(read_data("ann,1,0|bob,0,1|cyril,1,1")) == "10 01 11"
    assert format_patterns(read_data("A,C,A|C,B,A", key=["A", "B", "A"])) == "101 011"
    assert read_data("101,102,7|1,0,1|0,0,1").item_names == ("101", "102", "7")


def test_text_table_keeps_line_numbers_and_parses_numbers(tmp_path):
    (tmp_path / "bank.csv").write_text("My bank;;\n\n;a;b1\nx;1,5;NA\n;;\ny;2;invalid\n")
    table = read_text_table(tmp_path / "bank.csv")
    assert table.header == ["", "a", "b1"]
    assert table.line_numbers == [4, 6]
    np.testing.assert_equal([table.parse_number(0, 1), table.parse_number(0, 2)], [1.5, np.nan])
    with pytest.raises(InputError, match="line 6, column 'b1': 'invalid'"):
        table.parse_number(1, 2)
    values = np.random.default_rng(1).normal(size=300)
    table = read_text_table(pd.DataFrame({"item": "q", "a": values, "b": -values}))
    assert [table.parse_number(row, 2) for row in range(300)] == (-values).tolist()


def test_csv_file_imports_no_large_library(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,0\n0,1\n")
    program = (
        "import sys; from fastirt import check; check(sys.argv[1]);"
        "print({'pandas', 'scipy', 'polars', 'openpyxl', 'narwhals'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.csv"]).split() == [
        b"set()"
    ]


@DETERMINISTIC_SETTINGS
@given(st.lists(st.lists(st.text('a,"\n\r é'), min_size=2, max_size=4), max_size=4))
def test_split_rows_inverts_the_csv_writer(rows):
    actual_rows = [row for _, _, row in split_rows(format_csv(rows), ",", 10)]
    assert actual_rows == [[cell.strip() for cell in row] for row in rows]


def test_input_over_a_size_limit_is_rejected(monkeypatch):
    def assert_rejected(content, message):
        with pytest.raises(InputError, match=message):
            read_responses(io.BytesIO(content) if isinstance(content, bytes) else content)

    assert_rejected(np.arange(400).reshape(-1, 2) // 2, "limit of 101 response categories")
    assert_rejected(np.arange(900).reshape(-1, 3) / 7, "over 254 different values")
    monkeypatch.setattr(decoding, "MAX_LINE_LENGTH", 100)
    assert_rejected(b"a,b\n1,0\n" + b"1" * 101, "line 3: the line exceeds the limit of 100")
    monkeypatch.setattr(encoded_table, "MAX_COLUMN_COUNT", 10)
    assert_rejected(b"a," * 11 + b"\n1", "limit of 10 columns")
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    assert_rejected(gzip.compress(b"1,0\n" * 251), "limit of 1,000 bytes")
    assert_rejected(__file__, "limit of 1,000 bytes")
    workbook = io.BytesIO()
    pd.DataFrame({"a": [1]}).to_excel(workbook)
    assert_rejected(workbook.getvalue(), "limit of 1,000 bytes")


@DETERMINISTIC_SETTINGS
@given(st.lists(st.text("'=+-@ \t1a."), max_size=6))
def test_escaped_text_is_not_a_formula_and_round_trips(texts):
    escaped_texts = escape_formulas(texts)
    assert list(map(unescape_formula, escaped_texts)) == texts
    for text in escaped_texts:
        assert not text.lstrip(" ").startswith(tuple("=+-@\t")) or float(text) <= 0


def test_escaped_ids_are_restored():
    ids = ["=1+1", "'=x", "-5", "@ann", "'t Hart", "+44 20"]
    item_names = ["=q1", "=q2"]
    rows = [["id", *escape_formulas(item_names)], *([name, 1, 0] for name in escape_formulas(ids))]
    assert rows[1][0] == "'=1+1"
    assert extract_contents(read_responses(io.StringIO(format_csv(rows))))[:2] == (ids, item_names)


@DETERMINISTIC_SETTINGS
@given(st.text(st.characters(categories=["L", "N", "S"], min_codepoint=128), min_size=1))
def test_valid_utf_8_is_decoded_as_utf_8(text):
    assert decode_text(f"{text},q\n1,0\n".encode()).text == f"{text},q\n1,0\n"


@pytest.mark.parametrize("text", ["题一,题二\n1,0", "a,b\n\u22121,\u22122", "coding: cp1252\né"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_short_texts_are_decoded_in_their_encoding(text, encoding):
    assert decode_text(text.encode(encoding)).text == text


def test_a_nul_character_is_rejected_with_its_line():
    with pytest.raises(InputError, match="line 3: found a NUL character"):
        read_responses(io.StringIO("id,q1,q2\na,0,1\nb\0c,1,0\n"))


@DETERMINISTIC_SETTINGS
@given(st.lists(st.text('ab1 é\xa0",', max_size=10), min_size=1, max_size=80))
def test_each_text_has_one_code_in_order_of_appearance(texts):
    text = format_csv([("row", "text"), *enumerate(texts)])
    table = source.read_encoded_table(
        io.StringIO(text), DataOptions(header=1), lambda header: [0, 1]
    )
    stripped_texts = [text.strip() for text in texts]
    assert table.list_cell_texts(1) == stripped_texts
    assert table.distinct_texts[1] == tuple(dict.fromkeys(["", *stripped_texts]))


@pytest.mark.parametrize("first_character", "#$%*._@'a")
def test_windows_1252_is_decoded_whatever_its_first_character(first_character):
    text = f"{first_character}Âge,q\n1,0\n"
    assert decode_text(text.encode("cp1252")).text == text
