"""Detection of the ID column of a wide table when --id is not given."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fastirt.data.labels import collect_codes, parse_float, parse_integer
from fastirt.data.name_matching import (
    extract_stem,
    find_column_index,
    flag_series_members,
    is_id_name,
)
from fastirt.readers.responses.request import ReadRequest
from fastirt.readers.tabular.encoded_table import EncodedTable

MAX_TYPICAL_CATEGORY_COUNT = 12  # an upper bound for the common rating scales
_MIN_ROW_NUMBER_COUNT = 6  # a shorter sequence 1, 2, 3, ... may be responses by chance
_MIN_DISTINCT_ID_PROPORTION = 0.9
_MAX_REFERENCE_COLUMNS = 50
_MAX_LEADING_COLUMNS = 10


class _IdRank(NamedTuple):
    """A sort key for ID columns, in which the most likely column is the smallest."""

    has_many_repeats: bool
    lacks_id_name: bool
    is_unnamed: bool
    negative_distinct_count: int
    column: int


def find_id_candidates(header: Sequence[str]) -> list[int]:
    """Return the columns of `header` that may contain IDs.

    These are the first column, the first named column and its neighbors, and up to 10 columns
    among the first 50 and the last 5 that are named like an ID. If none is, they include up to 10
    columns before the first numbered name, such as q1.
    """
    columns = range(len(header))
    first_named_column = next((column for column in columns if header[column]), 0)
    leading_columns = columns[max(first_named_column - 1, 0) : first_named_column + 2]
    id_named_columns = [
        column
        for column in (*columns[:50], *columns[50:][-5:])
        if header[column] and is_id_name(header[column])
    ]
    if not id_named_columns:
        leading_names = header[: _MAX_LEADING_COLUMNS + 1]
        series_start = next(
            (column for column, name in enumerate(leading_names) if extract_stem(name)), 0
        )
        id_named_columns = list(columns[:series_start])
    return sorted({*columns[:1], *leading_columns, *id_named_columns[:10]})


def detect_id_columns(
    table: EncodedTable,
    candidate_columns: Sequence[int],
    response_columns: Sequence[int],
    request: ReadRequest,
) -> list[int]:
    """Return the `candidate_columns` that appear to identify persons, the most likely first.

    Their values are compared with those of `response_columns`, which may contain responses.
    """
    first_named_column = next((column for column, name in enumerate(table.header) if name), 0)
    ranks = []
    for column in candidate_columns:
        if column not in table.full_codes or len(table.distinct_texts[column]) == 1:
            continue
        name = table.header[column]
        distinct_count = _count_distinct_ids(table, column, request.split_column)
        reference_columns = [
            other_column
            for other_column in response_columns[:_MAX_REFERENCE_COLUMNS]
            if other_column != column
        ]
        text_count = len(table.distinct_texts[column])
        # IDs may repeat, but a column with few values that is named `case` or `has_id` may be an
        # item.
        has_id_name = is_id_name(name) and (
            not has_repeated_ids(table, column, request.split_column)
            or text_count > _compute_median_text_count(table, reference_columns) + 1
            or (column not in response_columns and name.lower().endswith("id"))
        )
        # Further from the left edge, a column with nearly unique values is usually a covariate.
        min_proportion = _MIN_DISTINCT_ID_PROPORTION if column <= first_named_column + 1 else 1
        is_nearly_unique = distinct_count >= min_proportion * table.row_count
        if (
            has_id_name
            or column < table.index_column_count
            or (
                is_nearly_unique
                and _has_id_values(table, column, reference_columns, request.declared_codes)
            )
        ):
            rank = _IdRank(
                has_many_repeats=2 * distinct_count <= table.row_count,
                lacks_id_name=not has_id_name,
                is_unnamed=not name,
                negative_distinct_count=-distinct_count,
                column=column,
            )
            ranks.append(rank)
    return [rank.column for rank in sorted(ranks)]


def has_repeated_ids(table: EncodedTable, column: int, split_column: str | None) -> bool:
    """Return whether the IDs in `column` occur, on average, at least twice in their study."""
    nonempty_count = np.count_nonzero(table.get_column_codes(column))
    return bool(2 * _count_distinct_ids(table, column, split_column) <= nonempty_count)


def has_row_numbers(table: EncodedTable, column: int) -> bool:
    """Return whether `column` numbers the rows from 0 or 1, and is too long to do so by chance."""
    texts = table.distinct_texts[column][1:]
    if len(texts) < _MIN_ROW_NUMBER_COUNT or len(texts) != table.row_count:
        return False
    if texts[0] not in ("0", "1"):
        return False
    first_number = int(texts[0])
    return texts == tuple(map(str, range(first_number, first_number + len(texts))))


def compute_lower_median(values: list[int]) -> int:
    """Return the lower median of `values`, without the import time of `statistics`."""
    return sorted(values)[(len(values) - 1) // 2]


def _count_distinct_ids(table: EncodedTable, column: int, split_column: str | None) -> int:
    """Count the distinct IDs in `column`, separately for each value of `split_column`."""
    if split_column is None:
        return len(table.distinct_texts[column]) - 1
    id_codes = table.get_column_codes(column)
    study_codes = table.get_column_codes(
        find_column_index(table.source_name, table.header, split_column)
    )
    pair_codes = table.compute_pair_codes(column, study_codes)
    return len(np.unique(pair_codes[id_codes > 0]))


def _compute_median_text_count(table: EncodedTable, columns: Sequence[int]) -> int:
    return compute_lower_median([len(table.distinct_texts[column]) for column in columns] or [0])


def _has_id_values(
    table: EncodedTable,
    column: int,
    reference_columns: Sequence[int],
    declared_codes: Collection[str],
) -> bool:
    """Return whether `column` has labels or serial numbers, unlike the `reference_columns`."""
    texts = table.distinct_texts[column]
    codes = collect_codes(texts[:100])
    has_fractions = any(
        parse_float(code) is not None and parse_integer(code) is None for code in codes
    )
    if not reference_columns or has_fractions:
        return False
    reference_names = [table.header[other_column] for other_column in reference_columns]
    if table.has_header and flag_series_members([table.header[column]], reference_names)[0]:
        return False
    median_text_count = _compute_median_text_count(table, reference_columns)
    if len(codes) > MAX_TYPICAL_CATEGORY_COUNT:
        return len(texts) > 2 * median_text_count
    if has_row_numbers(table, column):
        return len(texts) > median_text_count

    # With at most MAX_TYPICAL_CATEGORY_COUNT codes, responses may all differ by chance. `column`
    # is accepted only if it has words or long numbers while `reference_columns` have short codes.
    response_codes = collect_codes(
        text
        for other_column in reference_columns
        for text in table.distinct_texts[other_column][:20]
    ).difference(declared_codes)
    short_code_count = sum(
        len(code) == 1 or parse_float(code) is not None for code in response_codes
    )
    return (
        bool(codes)
        and all(len(code) > 2 or re.fullmatch(r"\D\d", code) for code in codes)
        and codes.isdisjoint(response_codes.union(declared_codes))
        and 2 * short_code_count >= len(response_codes)
    )
