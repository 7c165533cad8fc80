"""Errors for rows of delimited text whose cells are not where the columns are."""

from collections.abc import Sequence

import numpy as np

from fastirt.errors import InputError
from fastirt.kernels.responses.tokenizer import split_rows
from fastirt.readers.limits import MAX_COLUMN_COUNT
from fastirt.readers.tabular.dialect import Dialect
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import format_count

_UNPAIRED_QUOTE_HINT = "Replace each ditto mark with its value, and remove other unpaired quotes."


def split_lines(text: str) -> list[str]:
    """Split `text` at the line breaks that the tokenizer counts, unlike `str.splitlines`."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def validate_row_lengths(
    source_name: str, text: str, dialect: Dialect, invalid_line: int, cell_count: int
) -> None:
    """Reject the row of `cell_count` cells at `invalid_line`, unless that is 0.

    A short row that padding would misalign is rejected in any case.
    """
    column_count = len(dialect.header)
    separator = dialect.separator
    lines = split_lines(text)
    for line_number in range(dialect.line_number + dialect.has_header, len(lines) + 1):
        line = lines[line_number - 1]
        has_gap = separator == " " and "  " in line.strip()
        has_ditto_marks = f'{separator}"{separator}"' in line
        has_ditto_marks &= line.count(separator) == column_count - 1
        if (has_gap or has_ditto_marks) and _count_cells(line, separator) < column_count:
            location = f"{source_name}, line {line_number}"
            if has_ditto_marks:
                raise InputError(
                    f"{location}: double quotes join two cells. {_UNPAIRED_QUOTE_HINT}"
                )
            raise InputError(
                f"{location}: the row has fewer than {column_count:,} cells, and the columns are "
                "not aligned, so it is unknown which responses are missing. Write NA for each "
                "missing response."
            )
    if not invalid_line:
        return
    _validate_no_joined_rows(
        source_name, dialect, invalid_line, _get_row_lines(lines, invalid_line)
    )
    if cell_count < column_count:
        hint = "If short rows omit only trailing empty cells, pass --pad-rows."
    else:
        hint = f"A cell that contains {separator!r} must be in double quotes."
    raise InputError(
        f"{source_name}, line {invalid_line}: found {format_count(cell_count, 'cell')}, but line "
        f"{dialect.width_line_number} has {format_count(column_count, 'column')}. {hint} If the "
        "header is on another line, give it with --header."
    )


def validate_multiline_rows(
    source_name: str, text: str, dialect: Dialect, line_numbers: Array
) -> None:
    """Reject a quoted cell that contains whole rows. The rows start at `line_numbers`."""
    lines = split_lines(text)
    row_starts = np.unique([dialect.line_number, *line_numbers.tolist(), len(lines) + 1])
    for row in np.flatnonzero(np.diff(row_starts) > 1).tolist():
        first_line = int(row_starts[row])
        row_lines = lines[first_line - 1 : row_starts[row + 1] - 1]
        _validate_no_joined_rows(source_name, dialect, first_line, row_lines)


def _get_row_lines(lines: list[str], first_line: int) -> list[str]:
    """Return the line `first_line`, and the lines up to the next that has a double quote."""
    for index in range(first_line, len(lines)):
        if '"' in lines[index]:
            return lines[first_line - 1 : index + 1]
    return []


def _validate_no_joined_rows(
    source_name: str, dialect: Dialect, first_line: int, row_lines: Sequence[str]
) -> None:
    """Reject `row_lines`, which quotes make one row, if each is a complete row by itself."""
    nonempty_lines = [line for line in row_lines if line.strip()]
    column_count = len(dialect.header)
    if (
        len(nonempty_lines) > 1
        and column_count > 1
        and len(list(split_rows("\n".join(nonempty_lines), dialect.separator, MAX_COLUMN_COUNT)))
        < len(nonempty_lines)
        and all(_count_cells(line, dialect.separator) == column_count for line in nonempty_lines)
    ):
        raise InputError(
            f"{source_name}, line {first_line}: a double quote opens a cell that takes in "
            f"{format_count(len(nonempty_lines) - 1, 'more line')}, though each line is a complete "
            f"row. {_UNPAIRED_QUOTE_HINT} If it is one cell, remove its line breaks."
        )


def _count_cells(line: str, separator: str) -> int:
    return sum(len(cells) for _, _, cells in split_rows(line, separator, MAX_COLUMN_COUNT))
