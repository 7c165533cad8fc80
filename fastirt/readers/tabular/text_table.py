"""Small tables, such as answer keys and item banks, as a header and rows of strings."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastirt.data.labels import is_blank, parse_float
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.options.types import Source
from fastirt.readers.tabular.encoded_table import format_column_label
from fastirt.readers.tabular.source import SourceText, encode_text, load_source
from fastirt.utils.formatting import quote_value


class TextTable(NamedTuple):
    """A table of strings without leading or trailing whitespace.

    Attributes
    ----------
    source_name
        The name of the source in messages.
    header
        The name of each column.
    rows
        The cells of each row. Every row has the length of `header`.
    line_numbers
        The line of each row in its file.
    has_header
        False if the source has no header, so that `header` contains generated names.
    title
        The text above the header.
    """

    source_name: str
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    has_header: bool = True
    title: str = ""

    def format_location(self, row: int, column: int) -> str:
        """Describe the cell at `row` and `column` in the source's terms, to begin a message."""
        column_label = format_column_label(self.header, column, self.has_header)
        return f"{self.source_name}, line {self.line_numbers[row]}, column {column_label}"

    def parse_number(self, row: int, column: int) -> float:
        """Parse the cell at `row` and `column` as a finite number, or as NaN if it is blank."""
        text = self.rows[row][column]
        value = math.nan if is_blank(text) else parse_float(text)
        if value is None or math.isinf(value):
            raise InputError(
                f"{self.format_location(row, column)}: {quote_value(text)} is not a number."
            )
        return value


def read_text_table(
    source: Source,
    source_name: str = "the table",
    parse_text: Callable[[str, str], TextTable | None] | None = None,
    encoding: str | None = None,
) -> TextTable:
    """Read `source` and drop its empty rows, and its columns without a name or a value.

    Parameters
    ----------
    source
        A file, a data frame or a mapping of columns.
    source_name
        The name in messages of a source that is not a path.
    parse_text
        A parser of other formats, which is given the name and the text of a text file first. It
        returns None for a text that it does not recognize.
    encoding
        The encoding of a text file that is not Unicode.
    """
    options = DataOptions(pad_rows=True, encoding=encoding)
    table = load_source(source, options, _select_all_columns, source_name, is_auxiliary=True)
    if isinstance(table, SourceText):
        if parse_text is not None and not table.is_worksheet:
            parsed_table = parse_text(table.source_name, table.text)
            if parsed_table is not None:
                return parsed_table
        table = encode_text(table, options, _select_all_columns)
    for column in range(len(table.header)):
        table.clear_missing_codes(column)
    used_columns = table.find_used_columns()
    all_rows = zip(*map(table.list_cell_texts, used_columns), strict=True)
    used_rows = {row: list(cells) for row, cells in enumerate(all_rows) if any(cells)}
    return TextTable(
        source_name=table.source_name,
        header=[table.header[column] for column in used_columns],
        rows=list(used_rows.values()),
        line_numbers=list(map(table.get_line_number, used_rows)),
        has_header=table.has_header,
        title=table.title,
    )


def _select_all_columns(header: Sequence[str]) -> range:
    return range(len(header))
