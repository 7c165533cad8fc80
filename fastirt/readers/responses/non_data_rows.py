"""Detection of rows that are not persons: a second header, a repeated header or a summary row."""

import re
import shlex
from collections.abc import Collection, Sequence

import numpy as np

from fastirt.data.labels import is_blank, normalize_code, parse_float, parse_integer
from fastirt.errors import InputError
from fastirt.kernels.responses.code_table import count_codes
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Indices, compute_offsets
from fastirt.utils.formatting import format_remainder, quote_value

_SUMMARY_LABEL_PATTERN = "totals?|grand total|overall average"
_BOUNDARY_ROW_COUNT = 4  # non-empty rows that are examined at each end of the table
_MAX_SAMPLE_COLUMNS = 40
_MIN_ROW_COUNT = 4  # for the checks that depend on code frequencies
_MAX_TOTAL = 1e15  # larger values do not add up exactly, and their sum can overflow
_DECLARE_CODES_HINT = (
    " If it contains a person's responses, list its codes in --categories, --missing or --wrong."
)

type _CodeFrequencies = dict[int, Indices]  # column -> number of cells with each of its codes


def validate_data_rows(
    table: EncodedTable, response_columns: Sequence[int], declared_codes: Collection[str]
) -> None:
    """Raise `InputError` if a row of `table` appears to be a header or a summary.

    `response_columns` are the columns that may contain responses. The `declared_codes` are
    accepted as responses however rare they are.
    """
    boundary_rows = find_boundary_rows(table)
    if table.row_count < 2 or not boundary_rows:
        return
    stride = len(response_columns) // _MAX_SAMPLE_COLUMNS + 1
    columns = [
        column for column in response_columns[::stride] if not table.exceeds_code_limit(column)
    ]
    _validate_no_summary_label(table, boundary_rows)
    _validate_no_repeated_header(table, columns, declared_codes)
    if table.row_count < _MIN_ROW_COUNT or len(columns) < 2:
        return
    text_counts = np.array([len(table.distinct_texts[column]) for column in columns])
    code_offsets = compute_offsets(text_counts)
    all_frequencies = count_codes(table.codes, np.array(columns, np.intp), code_offsets)
    boundary_codes = table.codes[boundary_rows][:, columns]
    if not (all_frequencies[code_offsets[:-1] + boundary_codes] == 1).any():
        return  # each remaining check needs a code that occurs only once
    frequencies = dict(zip(columns, np.split(all_frequencies, code_offsets[1:-1]), strict=True))
    _validate_no_outlier_rows(table, boundary_rows, frequencies, declared_codes)
    _validate_not_item_numbers(table, boundary_rows[0], frequencies, declared_codes)
    for row in (boundary_rows[-1], boundary_rows[0]):
        _validate_not_column_totals(table, row, frequencies, declared_codes)


def find_boundary_rows(table: EncodedTable) -> list[int]:
    """Return the first and the last few non-empty rows, in increasing order."""
    all_rows = range(table.row_count)
    search_size = 4 * _BOUNDARY_ROW_COUNT
    rows = np.array(sorted({*all_rows[:search_size], *all_rows[-search_size:]}))
    nonempty_rows: list[int] = rows[table.codes[rows].any(axis=1)].tolist()
    return sorted({*nonempty_rows[:_BOUNDARY_ROW_COUNT], *nonempty_rows[-_BOUNDARY_ROW_COUNT:]})


def build_row_error(
    table: EncodedTable, rows: Sequence[int], column: int, description: str, hint: str = ""
) -> InputError:
    """Refuse `rows`, which match `description`, quoting `column` and ending with `hint`."""
    axis_name = "column" if table.is_transposed else "row"
    remainder_suffix = f"{format_remainder(len(rows) - 1)} like it" if len(rows) > 1 else ""
    text = quote_value(table.get_cell_text(rows[0], column))
    return InputError(
        f"{table.format_location(rows[0], column)}: found {text}. This {axis_name} looks like "
        f"{description}, not responses. Delete it{remainder_suffix}"
        f"{_format_filter_advice(table, rows)}.{hint}"
    )


def _format_filter_advice(table: EncodedTable, rows: Sequence[int]) -> str:
    """Return a clause with a --where that drops exactly `rows`, or "" if there is none."""
    for column in sorted(table.full_codes):
        codes = table.get_column_codes(column)
        labels = list(dict.fromkeys(table.get_cell_text(row, column) for row in rows))
        name = table.header[column]
        is_exact = np.count_nonzero(np.isin(codes, codes[list(rows)])) == len(rows)
        if is_exact and "=" not in name and "|" not in "".join(labels):
            return f", or pass --where {shlex.quote(f'{name}!={"|".join(labels)}')}"
    return ""


def find_labeled_rows(table: EncodedTable, rows: Sequence[int], pattern: str) -> dict[int, int]:
    """Return those of `rows` that have a unique label in column 0 or 1, with that column.

    The label must match `pattern` once it is in lower case and has spaces for punctuation.
    """
    label_columns = {}
    for column in table.full_codes.keys() & {0, 1}:
        texts = table.distinct_texts[column]
        codes = table.get_column_codes(column)
        for row, code in zip(rows, codes[list(rows)].tolist(), strict=True):
            label = re.sub(r"[\W_]+", " ", texts[code].casefold()).strip()
            if re.fullmatch(pattern, label) and np.count_nonzero(codes == code) == 1:
                label_columns[row] = column
    return label_columns


def _validate_no_summary_label(table: EncodedTable, rows: Sequence[int]) -> None:
    for row, column in find_labeled_rows(table, rows, _SUMMARY_LABEL_PATTERN).items():
        raise build_row_error(table, [row], column, "a summary of the data")


def _validate_no_repeated_header(
    table: EncodedTable, columns: Sequence[int], declared_codes: Collection[str]
) -> None:
    """Reject a copy of the header among the rows, which results from concatenating files."""

    def contains_column_name(column: int) -> bool:
        name = table.header[column]
        return (
            len(name) > 1
            and name in table.distinct_texts[column]
            and parse_float(name) is None
            and normalize_code(name) not in declared_codes
        )

    matching_columns = list(filter(contains_column_name, columns))
    if 2 * len(matching_columns) > len(columns) > 1:
        name_codes = [
            table.distinct_texts[column].index(table.header[column]) for column in matching_columns
        ]
        is_header_row = (table.codes[:, matching_columns] == name_codes).all(axis=1)
        if rows := np.flatnonzero(is_header_row).tolist():
            raise build_row_error(table, rows, matching_columns[0], "a repeated header")


def _validate_no_outlier_rows(
    table: EncodedTable,
    boundary_rows: Sequence[int],
    frequencies: _CodeFrequencies,
    declared_codes: Collection[str],
) -> None:
    """Reject any of `boundary_rows` whose cells, in most columns, resemble no other response."""
    outlier_texts = _find_outlier_texts(table, boundary_rows, frequencies, declared_codes)
    outlier_columns = {
        row: [
            column
            for column, texts in outlier_texts.items()
            if table.get_cell_text(row, column) in texts
        ]
        for row in boundary_rows
    }
    threshold = max(len(outlier_texts) / 2, 1)
    rows = [row for row in boundary_rows if len(outlier_columns[row]) > threshold]
    if not rows:
        return
    row = rows[0]
    column = max(outlier_columns[row], key=lambda index: len(table.get_cell_text(row, index)))
    is_header = parse_float(table.get_cell_text(row, column)) is None and 2 * row < table.row_count
    description = "a second header" if is_header else "a summary of the data"
    raise build_row_error(table, rows, column, description, _DECLARE_CODES_HINT)


def _find_outlier_texts(
    table: EncodedTable,
    boundary_rows: Sequence[int],
    frequencies: _CodeFrequencies,
    declared_codes: Collection[str],
) -> dict[int, set[str]]:
    """Return, by column, the texts that occur once and resemble no other response.

    A column is included only if most of its responses repeat and all of its outliers are in
    `boundary_rows`.
    """
    common_codes = {
        normalize_code(table.distinct_texts[column][code])
        for column, code_frequencies in frequencies.items()
        for code in np.flatnonzero(code_frequencies > 1)
    }
    has_numeric_responses = any(parse_float(code) is not None for code in common_codes)
    common_codes.update(declared_codes)

    def is_outlier(text: str) -> bool:
        # A single character of the usual type may be a rare category or option.
        is_rare_response = len(text) == 1 and text.isdigit() == has_numeric_responses
        return not (is_rare_response or normalize_code(text) in common_codes or is_blank(text))

    outlier_texts = {}
    for column, code_frequencies in frequencies.items():
        texts = table.distinct_texts[column]
        unique_texts = (texts[code] for code in np.flatnonzero(code_frequencies == 1))
        outliers = set(filter(is_outlier, unique_texts))
        boundary_texts = {table.get_cell_text(row, column) for row in boundary_rows}
        if 2 * len(outliers) < code_frequencies[1:].sum() and outliers <= boundary_texts:
            outlier_texts[column] = outliers
    return outlier_texts


def _validate_not_item_numbers(
    table: EncodedTable, row: int, frequencies: _CodeFrequencies, declared_codes: Collection[str]
) -> None:
    """Reject `row` if it is an increasing arithmetic sequence that ends in a unique value."""
    numbers = {
        column: number
        for column in frequencies
        if (number := parse_integer(table.get_cell_text(row, column))) is not None
    }
    increments = set(np.diff(list(numbers.values())).tolist())
    if len(numbers) <= 2 or len(increments) != 1 or min(increments) <= 0:
        return
    last_column = max(numbers)
    last_text = table.get_cell_text(row, last_column)
    occurrence_count = sum(
        frequencies[column][table.distinct_texts[column].index(last_text)]
        for column in numbers
        if last_text in table.distinct_texts[column]
    )
    if occurrence_count == 1 and normalize_code(last_text) not in declared_codes:
        raise build_row_error(table, [row], last_column, "a second header", _DECLARE_CODES_HINT)


def _validate_not_column_totals(
    table: EncodedTable, row: int, frequencies: _CodeFrequencies, declared_codes: Collection[str]
) -> None:
    """Reject `row` if it is the sum of the others, which for few persons resembles item scores."""
    positive_column_count = 0
    total_columns = []
    for column, code_frequencies in frequencies.items():
        values = np.array([parse_float(text) or 0 for text in table.distinct_texts[column]])
        is_summable = (np.abs(values) < _MAX_TOTAL).all()
        if is_summable and (column_sum := np.sum(values * code_frequencies)) > 0:
            positive_column_count += 1
            if column_sum == 2 * values[table.codes[row, column]]:  # the sum includes `row`
                total_columns.append(column)
    unique_total_columns = [
        column
        for column in total_columns
        if frequencies[column][table.codes[row, column]] == 1
        and normalize_code(table.get_cell_text(row, column)) not in declared_codes
    ]
    if unique_total_columns and len(total_columns) > max(0.75 * positive_column_count, 1):
        raise build_row_error(
            table, [row], unique_total_columns[0], "item totals", _DECLARE_CODES_HINT
        )
