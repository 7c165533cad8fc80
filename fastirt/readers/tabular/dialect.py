"""Detection of the separator, the header and the first row of a table in delimited text."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from fastirt.data.labels import is_blank, normalize_code, parse_float
from fastirt.data.name_matching import is_id_name, is_item_heading
from fastirt.errors import InputError
from fastirt.kernels.responses.tokenizer import split_rows
from fastirt.readers.limits import MAX_COLUMN_COUNT
from fastirt.readers.tabular.encoded_table import generate_column_names, validate_table_size
from fastirt.utils.formatting import format_name_list

# In order of precedence in a tie. The comma is last because it also occurs in numbers and names.
_SEPARATORS = "\t;|,"
# A sample has _MAX_SAMPLE_ROWS rows, or as few as _MIN_SAMPLE_ROWS once it exceeds the cell limit.
_MAX_SAMPLE_ROWS = 60
_MIN_SAMPLE_ROWS = 6
_MAX_SAMPLE_CELLS = 20_000
_MIN_RESPONSE_STRING_LENGTH = 3


class Dialect(NamedTuple):
    """The format and position of a table in delimited text.

    Attributes
    ----------
    separator
        The field separator.
    header
        The name of each column.
    has_header
        False if the text has no header, so that `header` contains generated names.
    line_number
        The line of the header, or of the first row if there is no header.
    byte_offset
        The offset of that line in the UTF-8 encoding of the text.
    width_line_number
        The line that sets the number of columns.
    """

    separator: str
    header: list[str]
    has_header: bool
    line_number: int
    byte_offset: int
    width_line_number: int


class _SampleRow(NamedTuple):
    line_number: int
    byte_offset: int
    cells: list[str]


def detect_dialect(source_name: str, text: str, header_line: int | None) -> Dialect:
    """Detect the dialect of `text` from its first rows.

    `header_line` is the line number of the header, 0 if there is no header, or None to detect it.
    """
    separator, rows = _detect_separator(text, header_line or 0)
    if not rows or (header_line and rows[0].line_number != header_line):
        location = f"{source_name}, line {header_line}," if header_line else source_name
        raise InputError(f"{location} is empty.")
    validate_table_size(source_name, 1, max(len(row.cells) for row in rows))
    if header_line is None:
        rows, has_header = _detect_header(source_name, rows)
    else:
        has_header = header_line > 0
    widest_row = max(rows, key=lambda row: max(_find_nonempty_columns(row)))
    column_count = max(_find_nonempty_columns(widest_row)) + 1
    if has_header:
        header = _extract_header(rows, column_count)
    else:
        header = generate_column_names(column_count)
    line_number, byte_offset, first_cells = rows[0]
    width_line_number = line_number if len(first_cells) >= len(header) else widest_row.line_number
    return Dialect(separator, header, has_header, line_number, byte_offset, width_line_number)


def _detect_separator(text: str, first_line: int) -> tuple[str, list[_SampleRow]]:
    """Return the separator with the highest `_score_sample`, and the sample that it gives."""
    samples = {
        separator: _sample_rows(text, separator, first_line)
        for separator in _SEPARATORS
        if separator in text
    }
    best_separator = max(samples, key=lambda key: _score_sample(samples[key]), default=",")
    rows = samples.get(best_separator) or _sample_rows(text, best_separator, first_line)
    if not _count_row_widths(rows):
        space_rows = _sample_rows(text, " ", first_line)
        modal_row_count, _ = _score_sample(space_rows)
        if 2 * modal_row_count > len(space_rows) > 1 and (
            _find_modal_width(space_rows) > 2 or _has_ids_and_strings(space_rows[1:])
        ):
            return " ", space_rows
    return best_separator, rows


def _has_ids_and_strings(rows: list[_SampleRow]) -> bool:
    """Return whether each of `rows` is a different ID followed by a response string."""
    has_distinct_ids = len({row.cells[0] for row in rows}) == len(rows)
    lengths = {len(row.cells[-1]) for row in rows}
    return has_distinct_ids and len(lengths) == 1 and lengths.pop() >= _MIN_RESPONSE_STRING_LENGTH


def _are_response_strings(cells: list[str]) -> bool:
    """Return whether `cells` have one length, and the first has mostly the others' characters."""
    return (
        len(cells) > 1
        and len(set(map(len, cells))) == 1
        and len(cells[0]) >= _MIN_RESPONSE_STRING_LENGTH
        and 2 * sum(map(set("".join(cells[1:])).__contains__, cells[0])) > len(cells[0])
    )


def _sample_rows(text: str, separator: str, first_line: int) -> list[_SampleRow]:
    """Split the first non-empty rows of `text`, starting at `first_line`."""
    rows: list[_SampleRow] = []
    cell_count = 0
    for row in map(_SampleRow._make, split_rows(text, separator, MAX_COLUMN_COUNT)):
        if row.line_number >= first_line and any(row.cells):
            rows.append(row)
            cell_count += len(row.cells)
            row_limit = _MIN_SAMPLE_ROWS if cell_count > _MAX_SAMPLE_CELLS else _MAX_SAMPLE_ROWS
            if len(rows) >= row_limit:
                break
    return rows


def _count_row_widths(rows: list[_SampleRow]) -> Counter[int]:
    """Count the `rows` by their number of cells, ignoring those that were not split."""
    return Counter(len(row.cells) for row in rows if len(row.cells) > 1)


def _score_sample(rows: list[_SampleRow]) -> tuple[int, int]:
    """Return the number of `rows` that have the modal width, and the number that were split."""
    width_counts = _count_row_widths(rows)
    return max(width_counts.values(), default=0), width_counts.total()


def _find_modal_width(rows: list[_SampleRow]) -> int:
    width_counts = _count_row_widths(rows)
    return max(width_counts, key=lambda width: (width_counts[width], width), default=1)


def _find_nonempty_columns(row: _SampleRow) -> set[int]:
    return {column for column, cell in enumerate(row.cells) if cell}


def _detect_header(source_name: str, rows: list[_SampleRow]) -> tuple[list[_SampleRow], bool]:
    """Return the `rows` without the title rows, and whether the first of them is a header."""
    title_count = _count_title_rows(rows)
    table_rows = rows[title_count:]
    has_header = _starts_with_header(source_name, table_rows)
    if title_count and not has_header:
        raise InputError(
            f"{source_name}, line {rows[0].line_number}: this is not a complete header, and line "
            f"{table_rows[0].line_number} looks like responses. Give the header's line with "
            "--header, or --header 0 for none."
        )
    return table_rows, has_header


def _count_title_rows(rows: list[_SampleRow]) -> int:
    """Count the `rows` above the table: comments, and text that leaves most columns unnamed."""
    modal_width = _find_modal_width(rows)
    nonempty_columns = [_find_nonempty_columns(row) for row in rows]
    for index, row in enumerate(rows[:-1]):
        row_width = len(row.cells)
        row_columns = nonempty_columns[index]
        body_columns = set().union(*nonempty_columns[index + 1 :])
        body_start = min(body_columns)
        body_width = max(modal_width, len(rows[index + 1].cells))
        leaves_unnamed_columns = any(
            body_start < column < body_width for column in body_columns - row_columns
        )
        is_sparse = (
            len(row_columns) <= max(2, len(body_columns) // 2) or row_width < modal_width - 1
        )
        has_words = any(parse_float(cell) is None and not is_blank(cell) for cell in row.cells)
        # R's write.table writes a header that is one cell shorter than the rows.
        is_r_header = row_width == len(row_columns) == modal_width - 1 > 1
        is_title = leaves_unnamed_columns and is_sparse and has_words and not is_r_header
        is_comment = row.cells[0].startswith("#") and row_width != modal_width
        if not (is_title or is_comment):
            return index
    return len(rows) - 1


def _starts_with_header(source_name: str, rows: list[_SampleRow]) -> bool:
    """Return whether the first of `rows` contains names rather than responses."""
    first_row = rows[0].cells
    first_column = min(min(_find_nonempty_columns(row)) for row in rows)
    corner_cell = first_row[first_column]
    if corner_cell and (is_id_name(corner_cell) or is_item_heading(corner_cell)):
        return True

    # A header is recognized by values that no other row has. That is also true of IDs, so the
    # first column is ignored unless it is the only one.
    has_several_columns = any(any(row.cells[first_column + 1 :]) for row in rows)
    first_compared_column = first_column + 1 if has_several_columns else first_column
    compared_cells = [cell for cell in first_row[first_compared_column:] if cell]
    if not compared_cells:
        return False
    if len(compared_cells) == 1 and _are_response_strings([row.cells[-1] for row in rows]):
        return False
    body_texts = set().union(*(row.cells[first_compared_column:] for row in rows[1:]))
    body_codes = set(map(normalize_code, body_texts))
    unseen_cells = [
        cell
        for cell in compared_cells
        if not is_blank(cell) and normalize_code(cell) not in body_codes
    ]
    unseen_word_count = sum(parse_float(cell) is None for cell in unseen_cells)
    has_unseen_words = 2 * unseen_word_count >= len(compared_cells)
    nonempty_cells = [cell for cell in first_row if cell]
    if len(set(nonempty_cells)) < len(nonempty_cells):  # repeated single characters are responses
        return has_unseen_words and max(map(len, compared_cells)) > 1
    if has_unseen_words:
        return True
    if len(rows) == 1 or len(compared_cells) == 1:
        return False

    # At this point, `first_row` consists mostly of numbers or option letters.
    is_letter_row = all(len(cell) == 1 and cell.isalpha() for cell in nonempty_cells)
    increments = _compute_increments(compared_cells)
    if not unseen_cells and (is_letter_row or increments == {1}) and len(corner_cell) <= 1:
        line_number = rows[0].line_number
        raise InputError(
            f"{source_name}, line {line_number}: {format_name_list(nonempty_cells)} could be "
            f"names or responses. Pass --header {line_number} if they are names, or --header 0 if "
            "there is no header."
        )
    is_increasing = min(increments, default=0) > 0
    return (bool(unseen_cells) and is_increasing) or 2 * len(unseen_cells) > len(compared_cells)


def _compute_increments(cells: list[str]) -> set[float]:
    """Return the differences between consecutive `cells`; none unless all of them are numbers."""
    values = [value for value in map(parse_float, cells) if value is not None]
    if len(values) < len(cells):
        return set()
    return {next_value - value for value, next_value in pairwise(values)}


def _extract_header(rows: list[_SampleRow], column_count: int) -> list[str]:
    header = rows[0].cells[:column_count]
    body = rows[1:]
    lacks_one_name = {len(row.cells) for row in body} == {column_count} == {len(header) + 1}
    if lacks_one_name and len({row.cells[0] for row in body}) == len(body) > 1:
        return ["", *header]  # R's write.table writes no name for the column of row names
    return header
