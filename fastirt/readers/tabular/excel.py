"""Conversion of an Excel worksheet to delimited text. It needs the ``formats`` extra."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from fastirt.data.name_matching import find_name_indices
from fastirt.errors import InputError
from fastirt.kernels.responses.factorizer import format_cell_value
from fastirt.options.data import DataOptions
from fastirt.readers.limits import validate_file_size
from fastirt.readers.tabular.binary_formats import translate_library_errors
from fastirt.readers.tabular.dialect import detect_dialect
from fastirt.utils.formatting import format_name_list, format_remainder, quote_value

type _CellRange = tuple[
    int, int, int, int
]  # first column, first row, last column, last row; from 1

# openpyxl's fast reader reports neither merged cells nor formulas beside their values, so they
# are found in the worksheet's XML.
_MERGED_RANGE_PATTERN = rb"""mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)"""
# Group 1 is the cell's attributes, and group 2 its stored value.
_FORMULA_CELL_PATTERN = (
    rb"<(?:\w+:)?c\b([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*<[^<>]*>)"
    rb"(?:\s*<(?:\w+:)?v\b[^<>/]*>([^<]*))?"
)


def convert_excel_to_text(source_name: str, content: bytes, options: DataOptions) -> str:
    """Convert the worksheet ``options.sheet`` of the workbook `content` to tab-separated text.

    Each row becomes one line, which may omit trailing empty cells. If no sheet is named, the
    workbook must contain only one table.
    """
    with translate_library_errors(source_name, "Excel (.xlsx)"):
        import openpyxl
        from openpyxl.utils import range_boundaries

        archive = zipfile.ZipFile(io.BytesIO(content))
        validate_file_size(source_name, sum(member.file_size for member in archive.infolist()))
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        worksheet = _select_worksheet(source_name, workbook, options.sheet)
        if worksheet is None:
            return ""
        sheet_xml = archive.read(worksheet._worksheet_path)
        _validate_formulas(source_name, sheet_xml, archive)
        merged_ranges: list[Any] = [
            range_boundaries(reference.decode())
            for reference in re.findall(_MERGED_RANGE_PATTERN, sheet_xml)
        ]
        del sheet_xml
        # Responses repeat a few values. `typed` distinguishes True from 1.
        format_cell = lru_cache(typed=True)(_format_cell)
        rows: Iterable[list[str]] = (list(map(format_cell, row)) for row in worksheet.values)
        if merged_ranges:
            rows = _fill_merged_cells(source_name, list(rows), merged_ranges, options.header)
        return _format_rows(source_name, rows)


def _format_cell(value: object) -> str:
    return " ".join(format_cell_value(value).splitlines())


def _select_worksheet(source_name: str, workbook: Any, sheet_name: str | None) -> Any:
    """Return the worksheet `sheet_name`, or the only table; None if `workbook` is empty."""
    sheets = [
        sheet for sheet in workbook.worksheets if sheet_name or sheet.sheet_state == "visible"
    ]
    for sheet in sheets:
        sheet.reset_dimensions()  # the stored dimensions are often wrong
    sheets = [sheet for sheet in sheets if any(any(row) for row in sheet.values)]
    if not sheets:
        return None
    if sheet_name is None:  # a sheet that uses only its first column is assumed to contain notes
        sheets = [sheet for sheet in sheets if any(any(row[1:]) for row in sheet.values)] or sheets
    titles = [sheet.title for sheet in sheets]
    indices = range(len(sheets)) if sheet_name is None else find_name_indices(titles, sheet_name)
    if len(indices) != 1:
        if sheet_name is None:
            reason = "the workbook has several tables"
        else:
            reason = f"there is no sheet {quote_value(sheet_name)}"
        raise InputError(
            f"{source_name}: {reason}. Choose among {format_name_list(titles)} with --sheet."
        )
    return sheets[indices[0]]


def _validate_formulas(source_name: str, sheet_xml: bytes, archive: zipfile.ZipFile) -> None:
    """Reject formulas that were never calculated, which would be read as blanks or zeros."""
    if b"f>" not in sheet_xml:  # the end of a formula's closing tag
        return
    formula_cells = re.findall(_FORMULA_CELL_PATTERN, sheet_xml)
    # A formula whose result is the empty string has the type "str" and no value.
    uncalculated_cells = [
        attributes
        for attributes, value in formula_cells
        if not value and b'"str"' not in attributes
    ]
    # XlsxWriter stores 0 for every formula, and requests a calculation when the file is opened.
    if {value for _, value in formula_cells} == {b"0"} and any(
        b'fullCalcOnLoad="1"' in archive.read(name)
        for name in archive.namelist()
        if name.endswith("workbook.xml")
    ):
        uncalculated_cells = [attributes for attributes, _ in formula_cells]
    if uncalculated_cells:
        reference = re.search(rb'\br="(\w+)"', uncalculated_cells[0])
        location = f", cell {reference[1].decode()}" if reference else ""
        raise InputError(
            f"{source_name}{location}{format_remainder(len(uncalculated_cells) - 1)}: the formula "
            "has no calculated value. Open the workbook in Excel or LibreOffice, recalculate it "
            "and save it."
        )


def _fill_merged_cells(
    source_name: str,
    rows: list[list[str]],
    merged_ranges: list[_CellRange],
    header_line: int | None,
) -> list[list[str]]:
    """Copy the value of each merged range to its other cells, in place, and return `rows`.

    A value is copied sideways only below the header and into named columns, since a title, or a
    column that is two cells wide, is still one value.
    """
    for first_column, first_row, _, last_row in merged_ranges:
        _fill_range(rows, (first_column, first_row, first_column, last_row), [first_column])
    if wide_ranges := [bounds for bounds in merged_ranges if bounds[2] > bounds[0]]:
        dialect = detect_dialect(source_name, _format_rows(source_name, rows), header_line)
        for bounds in wide_ranges:
            first_column, first_row, last_column, _ = bounds
            if dialect.has_header and first_row > dialect.line_number:
                names = dialect.header[first_column:last_column]
                columns = [column for column, name in enumerate(names, first_column + 1) if name]
                _fill_range(rows, bounds, columns)
    return rows


def _fill_range(rows: list[list[str]], bounds: _CellRange, columns: list[int]) -> None:
    """Copy the first cell of `bounds` to the `columns` of its rows, which are counted from 1."""
    first_column, first_row, _, last_row = bounds
    range_rows = rows[first_row - 1 : last_row]
    if range_rows and len(range_rows[0]) >= first_column:
        for row in range_rows:
            for column in columns:
                row.extend([""] * (column - len(row)))
                row[column - 1] = range_rows[0][first_column - 1]


def _format_rows(source_name: str, rows: Iterable[list[str]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    for row in rows:
        writer.writerow(row)
        validate_file_size(source_name, text.tell())
    return text.getvalue()
