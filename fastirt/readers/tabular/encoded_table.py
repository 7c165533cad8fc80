"""The dictionary-encoded table of text cells to which every source is converted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fastirt.errors import InputError
from fastirt.kernels.responses.factorizer import ColumnFactorizer
from fastirt.readers.limits import MAX_CELL_COUNT, MAX_CODE_COUNT, MAX_COLUMN_COUNT
from fastirt.readers.tabular.column_metadata import NO_COLUMN_METADATA, ColumnMetadata
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import quote_value

# Maps a header to the indices of the "full" columns, which keep every distinct text. The other
# columns keep only as many texts as an item can have, so that an unused column of measurements or
# free text takes one byte per cell.
type FullColumnSelector = Callable[[Sequence[str]], Sequence[int]]


@dataclass(eq=False)
class EncodedTable:
    """A table stored as each column's distinct texts and one code per cell.

    Attributes
    ----------
    source_name
        The name of the source in messages.
    header
        The name of each column.
    distinct_texts
        For each column, the text of each code, in order of first appearance. Code 0 is always the
        empty string.
    codes
        The code of each cell, with shape (row, column). Codes saturate at ``MAX_CODE_COUNT + 1``.
    full_codes
        The unsaturated codes of each full column, by column index.
    has_header
        False if the source has no header, so that `header` contains generated names.
    line_numbers
        The line of each row in its file, or of each column if `is_transposed`. None for a source
        in memory.
    separator
        The field separator of delimited text; empty for other sources.
    long_columns
        The names of the person, item and response columns if the format is inherently long.
    index_column_count
        The number of leading columns that were the index of a data frame.
    is_transposed
        Whether the rows were the columns of the source.
    column_metadata
        What the source declares about its columns, by column name.
    id_column_name
        The column that identifies persons according to the format of the source, if any. It is a
        full column.
    non_item_names
        The columns that are not items according to the format of the source, such as time stamps.
    title
        The text above the header.
    notes
        Messages for the user about how the source was read.
    """

    source_name: str
    header: list[str]
    distinct_texts: list[tuple[str, ...]]
    codes: NDArray[np.uint8]
    full_codes: dict[int, NDArray[np.int32]]
    has_header: bool = True
    line_numbers: Array | None = None
    separator: str = ""
    long_columns: tuple[str, ...] = ()
    index_column_count: int = 0
    is_transposed: bool = False
    column_metadata: dict[str, ColumnMetadata] = field(default_factory=dict)
    id_column_name: str | None = None
    non_item_names: frozenset[str] = frozenset()
    title: str = ""
    notes: tuple[str, ...] = ()

    @classmethod
    def from_factorizer(
        cls,
        source_name: str,
        header: list[str],
        factorizer: ColumnFactorizer,
        full_columns: Sequence[int],
        row_count: int,
    ) -> EncodedTable:
        """Build a table from the first `row_count` rows of `factorizer`."""
        full_codes = {
            column: factorizer.full_codes[index, :row_count]
            for index, column in enumerate(full_columns)
        }
        codes = factorizer.codes[:row_count]
        return cls(source_name, header, factorizer.get_distinct_texts(), codes, full_codes)

    @property
    def row_count(self) -> int:
        """The number of rows, without the header."""
        return len(self.codes)

    def get_column_metadata(self, column: int) -> ColumnMetadata:
        """Return what the source declares about `column`."""
        return self.column_metadata.get(self.header[column], NO_COLUMN_METADATA)

    def get_column_codes(self, column: int) -> Array:
        """Return the code of each cell of `column`."""
        return self.full_codes[column] if column in self.full_codes else self.codes[:, column]

    def compute_pair_codes(self, column: int, other_codes: Array) -> Array:
        """Return a code for each row's pair of its text in `column` and its `other_codes` entry."""
        pair_codes: Array = self.get_column_codes(column) * np.int64(self.row_count + 1)
        pair_codes += other_codes
        return pair_codes

    def get_cell_text(self, row: int, column: int) -> str:
        """Return the text of a cell. `column` must be full or within the code limit."""
        return self.distinct_texts[column][int(self.get_column_codes(column)[row])]

    def list_cell_texts(self, column: int) -> list[str]:
        """Return the text of each cell of `column`, which must be full or within the code limit."""
        codes = self.get_column_codes(column).tolist()
        return list(map(self.distinct_texts[column].__getitem__, codes))

    def find_used_columns(self) -> list[int]:
        """Return the indices of the columns that have a name or a non-empty cell."""
        return [
            column
            for column, name in enumerate(self.header)
            if name or len(self.distinct_texts[column]) > 1
        ]

    def exceeds_code_limit(self, column: int) -> bool:
        """Return whether `column` has more than `MAX_CODE_COUNT` distinct non-empty texts."""
        return len(self.distinct_texts[column]) - 1 > MAX_CODE_COUNT

    def get_line_number(self, row: int) -> int:
        """Return the line of `row` in its file, or its number from 1 if there is no file."""
        return row + 1 if self.line_numbers is None else int(self.line_numbers[row])

    def format_location(self, row: int, column: int) -> str:
        """Describe the cell at `row` and `column` in the source's terms, to begin a message."""
        column_label = format_column_label(self.header, column, self.has_header)
        if self.is_transposed:
            person_label = quote_value(self.get_cell_text(row, 0)) if self.has_header else row + 1
            return (
                f"{self.source_name}, line {self.get_line_number(column)}, item {column_label}, "
                f"column {person_label}"
            )
        unit = "row" if self.line_numbers is None else "line"
        return f"{self.source_name}, {unit} {self.get_line_number(row)}, column {column_label}"

    def format_first_location(self, column: int, code: int) -> str:
        """Describe the first cell of `column` that contains `code`, to begin a message."""
        return self.format_location(int(np.argmax(self.get_column_codes(column) == code)), column)

    def select_rows(self, rows: Array) -> EncodedTable:
        """Return the rows at the indices `rows`, which keep their line numbers."""
        full_codes = {column: codes[rows] for column, codes in self.full_codes.items()}
        line_numbers = self.line_numbers
        if line_numbers is None:
            line_numbers = np.arange(1, self.row_count + 1)
        if not self.is_transposed:
            line_numbers = line_numbers[rows]
        return replace(
            self, codes=self.codes[rows], full_codes=full_codes, line_numbers=line_numbers
        )

    def filter_rows(self, rows: Array) -> EncodedTable:
        """Return the result of `select_rows`, without the texts that no longer occur.

        A column that exceeds the code limit and is not full keeps its texts.
        """
        table = self.select_rows(rows)
        table.distinct_texts = list(self.distinct_texts)
        for column, texts in enumerate(self.distinct_texts):
            if column in self.full_codes or not self.exceeds_code_limit(column):
                table.replace_texts(column, texts)
        return table

    def replace_texts(self, column: int, texts: Sequence[str]) -> None:
        """Give each code of `column` its entry of `texts`, which may repeat, and encode it again.

        `column` must be full or within the code limit. The table is modified in place.
        """
        codes = self.get_column_codes(column)
        used_codes, first_rows = np.unique(codes, return_index=True)
        text_codes = {"": 0}
        new_codes = np.zeros(len(texts), np.int32)
        for code in used_codes[np.argsort(first_rows)].tolist():
            new_codes[code] = text_codes.setdefault(texts[code], len(text_codes))
        cell_codes = new_codes[codes]
        self.distinct_texts[column] = tuple(text_codes)
        self.codes[:, column] = np.minimum(cell_codes, MAX_CODE_COUNT + 1)
        if column in self.full_codes:
            self.full_codes[column] = cell_codes

    def clear_missing_codes(self, column: int) -> None:
        """Empty the cells of the full `column` that contain its missing codes, in place."""
        if missing_codes := self.get_column_metadata(column).missing_codes:
            texts = self.distinct_texts[column]
            self.replace_texts(column, ["" if text in missing_codes else text for text in texts])


def transpose_table(table: EncodedTable, select_full_columns: FullColumnSelector) -> EncodedTable:
    """Exchange the rows and columns of `table`, for ``--items-in-rows``.

    If `table` has a header, it becomes the ID column, and the first column becomes the header.
    `select_full_columns` is applied to the new header.
    """
    used_columns = table.find_used_columns() or [0]
    for column in used_columns:
        if table.exceeds_code_limit(column) and column not in table.full_codes:
            raise InputError(
                f"{table.format_location(0, column)}: this column has too many different values "
                "to be a person's responses. With --items-in-rows, the first column names the "
                "items."
            )
    line_numbers = [table.get_line_number(row) for row in range(table.row_count)]
    if table.has_header:
        header = ["person", *table.list_cell_texts(used_columns[0])]
        person_columns = used_columns[1:]
        line_numbers.insert(0, 1)
    else:
        header = generate_column_names(table.row_count)
        person_columns = used_columns
    full_columns = select_full_columns(header)
    row_count = len(person_columns)
    factorizer = create_factorizer(table.source_name, row_count, len(header), full_columns)
    shared_metadata = _find_shared_metadata(table, person_columns)
    for row, column in enumerate(person_columns):
        texts = table.list_cell_texts(column)
        if codes := table.get_column_metadata(column).missing_codes - shared_metadata.missing_codes:
            texts = ["" if text in codes else text for text in texts]
        if table.has_header:
            texts.insert(0, table.header[column])
        factorizer.encode_values(texts, len(header), row, 0)
    return replace(
        EncodedTable.from_factorizer(
            table.source_name, header, factorizer, full_columns, row_count
        ),
        has_header=table.has_header,
        line_numbers=np.array(line_numbers),
        separator=table.separator,
        is_transposed=True,
        column_metadata=dict.fromkeys(header[1:], shared_metadata) if any(shared_metadata) else {},
        notes=table.notes,
    )


def _find_shared_metadata(table: EncodedTable, columns: Sequence[int]) -> ColumnMetadata:
    """Return the missing codes and the category order that hold in all `columns` of `table`."""
    if not table.column_metadata:
        return NO_COLUMN_METADATA
    missing_codes: set[str] = set()
    valid_codes: set[str] = set()
    for column in columns:
        column_missing_codes = table.get_column_metadata(column).missing_codes
        missing_codes |= column_missing_codes
        valid_codes |= set(table.distinct_texts[column]) - column_missing_codes
    orders = {table.get_column_metadata(column).category_order for column in columns}
    return ColumnMetadata(
        missing_codes=frozenset(missing_codes - valid_codes),
        category_order=orders.pop() if len(orders) == 1 else (),
    )


def create_factorizer(
    source_name: str, row_count: int, column_count: int, full_columns: Sequence[int]
) -> ColumnFactorizer:
    """Allocate a factorizer for `row_count` by `column_count` cells, within the size limits."""
    validate_table_size(source_name, row_count, column_count)
    return ColumnFactorizer(row_count, column_count, full_columns)


def validate_table_size(source_name: str, row_count: int, column_count: int) -> None:
    """Raise `InputError` if a table of `row_count` by `column_count` exceeds the size limits."""
    if column_count > MAX_COLUMN_COUNT or row_count * column_count > MAX_CELL_COUNT:
        raise InputError(
            f"{source_name}: the table exceeds the limit of {MAX_COLUMN_COUNT:,} columns or "
            f"{MAX_CELL_COUNT:,} cells. If most cells are empty, use long format (one row per "
            "response) with --long."
        )


def format_column_label(header: Sequence[str], column: int, has_header: bool) -> str:
    """Return the quoted name of `column`, or its number from 1 if the source gives it no name."""
    return quote_value(header[column]) if has_header and header[column] else str(column + 1)


def generate_column_names(column_count: int) -> list[str]:
    """Return the names item1, item2, ... for `column_count` columns that have no header."""
    return [f"item{number}" for number in range(1, column_count + 1)]
