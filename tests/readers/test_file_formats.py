"""A table gives the same responses in every file format."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses
from tests.readers.helpers import DETERMINISTIC_SETTINGS, extract_contents, format_csv

PERSON_IDS = [
    "007",
    "7",
    "NA",
    "José",
    "a,b",
    "x;y",
    'say "hi"',
    "1.0",
    "O'Neil",
    "two words",
    "1e5",
]
WORD_LABELS = ["never", "rarely", "often", "always"]
WORKBOOK_PATH = Path(__file__).parents[1] / "fixtures" / "files" / "merged.xlsx"
FILE_FORMATS = ["jsonl", "records", "excel", "parquet", "stata", "spss"]


@st.composite
def generate_tables(draw):
    """Draw IDs, item names, and categories 0 to 3, with None for a missing response."""
    ids = draw(st.lists(st.sampled_from(PERSON_IDS), min_size=2, max_size=7, unique=True))
    item_names = [f"q{index}" for index in range(draw(st.integers(2, 5)))]
    row_strategy = st.lists(
        st.sampled_from([0, 1, 2, 3, None]), min_size=len(item_names), max_size=len(item_names)
    )
    categories = [draw(row_strategy) for _ in ids]
    categories[0][0] = 1
    return ids, item_names, categories


@DETERMINISTIC_SETTINGS
@given(generate_tables(), st.data())
def test_delimited_text_round_trips(table, data):
    def draw_choice(*choices):
        return data.draw(st.sampled_from(choices))

    ids, item_names, categories = table
    cell_format = draw_choice("{}", "{}.0", "{},0", " {} ", "word")
    missing_text = draw_choice("", "NA", "n/a", "NaN", ".", " ", "#N/A")
    options = {"categories": WORD_LABELS if cell_format == "word" else range(4)}

    def format_cell(category):
        if category is not None and cell_format == "word":
            return draw_choice(str.upper, str.title, str)(WORD_LABELS[category])
        return missing_text if category is None else cell_format.format(category)

    rows = [["ID", *item_names]] + [
        [person_id, *map(format_cell, row)] for person_id, row in zip(ids, categories, strict=True)
    ]
    layout = draw_choice("wide", "long", "transposed")
    if layout == "long":
        response_rows = [
            [row[0], item, cell]
            for row in rows[1:]
            for item, cell in zip(item_names, row[1:], strict=True)
        ]
        rows = [["Person", "Item", "Answer"], *response_rows]
        options["long"] = "person,item,answer"
    elif layout == "transposed":
        rows = [list(row) for row in zip(*rows, strict=True)]
        options["items_in_rows"] = True
    left_padding = draw_choice(0, 1)
    right_padding = draw_choice(0, 2)
    rows = [[""] * left_padding + row + [""] * right_padding for row in rows]
    empty_row = [""] * len(rows[0])
    rows.insert(draw_choice(1, 2, len(rows)), draw_choice([], empty_row))
    rows = (
        draw_choice(
            [], [["Results, spring term"], []], [["Exported today", *empty_row[1:]], empty_row]
        )
        + rows
    )
    text = format_csv(
        rows,
        delimiter=draw_choice(",", ";", "\t"),
        lineterminator=draw_choice("\n", "\r\n", "\r"),
        quoting=draw_choice(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    content = draw_choice(bytes, gzip.compress)(
        text.encode(draw_choice("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    )
    assert extract_contents(read_responses(io.BytesIO(content), DataOptions(**options))) == table


def save_table(format_name, table, path):
    ids, item_names, categories = table
    frame = pd.DataFrame(np.array(categories, dtype=float), columns=item_names)
    frame.insert(0, "id", ids)
    if format_name == "jsonl":
        response_rows = (dict(zip(item_names, row, strict=True)) for row in categories)
        lines = [
            {"subject_id": person_id, "responses": row}
            for person_id, row in zip(ids, response_rows, strict=True)
        ]
        path.write_text("\n".join(map(json.dumps, lines)))
    elif format_name == "records":
        frame.to_json(path, orient="records")
    elif format_name == "excel":
        frame.to_excel(path, index=False, startrow=2, startcol=1, engine="openpyxl")
    elif format_name == "parquet":
        frame.to_parquet(path)
    elif format_name == "stata":
        frame.to_stata(path, write_index=False, version=118, value_labels={"q0": {1: "rarely"}})
    elif format_name == "spss":
        pyreadstat.write_sav(frame, path, variable_value_labels={"q0": {1: "rarely"}})
    else:
        return {"pandas": frame.set_index("id"), "polars": pl.from_pandas(frame)}[format_name]
    return path


@pytest.mark.parametrize("format_name", [*FILE_FORMATS, "pandas", "polars"])
@settings(DETERMINISTIC_SETTINGS, max_examples=12)
@given(generate_tables())
def test_other_formats_round_trip(tmp_path_factory, format_name, table):
    data = save_table(format_name, table, tmp_path_factory.mktemp("formats") / "data.xlsx")
    assert extract_contents(read_responses(data, DataOptions(categories=range(4)))) == table


@pytest.mark.parametrize("format_name", FILE_FORMATS)
def test_truncated_file_is_rejected(tmp_path, format_name):
    path = save_table(format_name, (["a", "b"], ["q0"], [[1], [0]]), tmp_path / "data.xlsx")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match=r"data\.xlsx"):
        read_responses(path)


def test_spss_missing_codes_can_be_scored_as_wrong(tmp_path):
    frame = pd.DataFrame({"q1": [1.0, 6.0, 9.0]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges={"q1": [6, 9]})
    assert extract_contents(read_responses(tmp_path / "a.sav"))[2] == [[1], [None], [None]]
    responses = read_responses(tmp_path / "a.sav", DataOptions(wrong=9))
    assert extract_contents(responses)[2] == [[1], [None], [0]]


def test_workbook_with_several_tables_requires_a_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"Read me": ["text"]}).to_excel(workbook, sheet_name="Notes", index=False)
        for name in ("Spring", "Fall"):
            frame = pd.DataFrame({f"{name}1": [0, 1], f"{name}2": [1, 1]})
            frame.to_excel(workbook, sheet_name=name, index=False)
    with pytest.raises(InputError, match="Spring, Fall with --sheet"):
        read_responses(tmp_path / "a.xlsx")
    assert read_responses(tmp_path / "a.xlsx", DataOptions(sheet="fall")).item_names[0] == "Fall1"


@pytest.mark.parametrize(
    "prefix",
    [WORKBOOK_PATH.read_bytes(), b"PAR1\x15", b"$FL2", b"<stata_dta>"],
    ids=["excel", "parquet", "spss", "stata"],
)
def test_missing_extra_reports_the_install_command(monkeypatch, prefix):
    for module in ("pandas", "openpyxl", "pyreadstat"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install 'fastirt\[formats\]'"):
        read_responses(io.BytesIO(prefix))
