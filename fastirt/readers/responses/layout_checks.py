"""Checks that a table which is read as wide is not long, transposed or made of response strings."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from fastirt.data.labels import is_blank, normalize_code, normalize_text
from fastirt.data.name_matching import is_id_name, is_item_heading
from fastirt.errors import InputError
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value

# Responses of n persons fall in k cells without a collision with probability exp(-n^2 / 2k).
_MIN_EXPECTED_COLLISION_COUNT = 7
_MAX_STRING_TABLE_WIDTH = 12
_MIN_STRING_LENGTH = 4
_MIN_DISTINCT_STRING_COUNT = 3
_MAX_STRING_ALPHABET_SIZE = 8
_STRING_SAMPLE_COUNT = 200


def validate_not_long(table: EncodedTable, columns: Sequence[int]) -> None:
    """Reject three or four `columns` if those before the last look like a person and an item.

    They then identify each row together, although each of them repeats its values.
    """
    if len(columns) not in (3, 4):
        return
    *label_columns, response_column = columns
    distinct_counts = {column: len(table.distinct_texts[column]) - 1 for column in label_columns}
    if 2 * max(distinct_counts.values()) > table.row_count:
        return
    for key_columns in (*combinations(label_columns, 2), label_columns):
        cell_count = math.prod(distinct_counts[column] for column in key_columns)
        is_improbable = table.row_count**2 >= 2 * _MIN_EXPECTED_COLLISION_COUNT * cell_count
        if cell_count >= table.row_count and is_improbable and _are_rows_unique(table, key_columns):
            break
    else:
        return
    named_ids = [column for column in key_columns if is_id_name(table.header[column])]
    person_column = max(named_ids or key_columns, key=distinct_counts.__getitem__)
    if (
        len(key_columns) == 2
        and not named_ids
        and not is_item_heading(table.header[key_columns[0]])
    ):
        person_column = key_columns[0]
    item = "+".join(table.header[column] for column in key_columns if column != person_column)
    names = [table.header[person_column], item, table.header[response_column]]
    raise InputError(
        f"{table.source_name}: each row seems to be one response. If {names[0]} is the person, "
        f"{item} the item and {names[2]} the response, pass --long {format_shell_argument(names)}. "
        "If each row is a person, name the items with --items."
    )


def validate_no_item_column(table: EncodedTable) -> None:
    """Reject a `table` with a column that is named as if it contained item names."""
    item_heading = next(filter(is_item_heading, table.header), None)
    if item_heading is None:
        return
    column = table.header.index(item_heading)
    remedy = format_long_hint(table, None, column)
    if len(table.distinct_texts[column]) > table.row_count and column <= 1:
        remedy = "If each row is one item, pass --items-in-rows."
    raise InputError(
        f"{table.source_name}: the column {quote_value(item_heading)} seems to name items. "
        f"{remedy} Otherwise name the items with --items."
    )


def format_long_hint(table: EncodedTable, id_column: int | None, item_column: int | None) -> str:
    """Offer --long, with its columns if `id_column`, `item_column` and the values fix them."""
    if len(table.header) == 3:
        if id_column is None:
            id_column = next(
                (column for column, name in enumerate(table.header) if is_id_name(name)), 0
            )
        other_columns = [column for column in range(3) if column != id_column]
        item_columns = [
            column
            for column in other_columns
            if item_column in (None, column) and _are_rows_unique(table, (id_column, column))
        ]
        if len(item_columns) == 1:
            other_columns.remove(item_columns[0])
            names = [table.header[index] for index in (id_column, *item_columns, *other_columns)]
            return f"If each row is one response, pass --long {format_shell_argument(names)}."
    return (
        "If each row is one response, pass --long PERSON,ITEM,RESPONSE with three of "
        f"{format_name_list(table.header, 12)}."
    )


def _are_rows_unique(table: EncodedTable, columns: Sequence[int]) -> bool:
    """Return whether no two rows agree in all of `columns`, of which there are at most three."""
    row_codes = np.zeros(table.row_count, np.int64)
    for column in columns:
        if column not in table.full_codes and table.exceeds_code_limit(column):
            return False
        row_codes *= len(table.distinct_texts[column])
        row_codes += table.get_column_codes(column)
    row_codes.sort()
    return not (row_codes[1:] == row_codes[:-1]).any()


def validate_no_response_strings(
    table: EncodedTable, columns: Sequence[int], declared_codes: Collection[str]
) -> None:
    """Reject `columns` if the last has strings of one length from a small alphabet."""
    if len(columns) > _MAX_STRING_TABLE_WIDTH or table.is_transposed:
        return
    column = columns[-1]
    name = table.header[column]
    strings = [t for t in table.distinct_texts[column][:_STRING_SAMPLE_COUNT] if not is_blank(t)]
    if len(strings) < _MIN_DISTINCT_STRING_COUNT or len(strings[0]) < _MIN_STRING_LENGTH:
        return
    alphabet = set(normalize_text("".join(strings)))
    is_response_string = (
        len(set(map(len, strings))) == 1
        and len(alphabet) <= _MAX_STRING_ALPHABET_SIZE
        # IDs and decimal numbers have positions that never vary.
        and 4 * sum(len(set(position)) > 1 for position in zip(*strings, strict=True))
        > 3 * len(strings[0])
        and not any(normalize_code(text) in declared_codes for text in strings)
        and not is_id_name(name)
    )
    if not is_response_string:
        return
    argument = format_shell_argument([name]) if table.has_header and name else str(column + 1)
    if table.has_header and len(name) == len(strings[0]) and set(name.casefold()) <= alphabet:
        argument = f"{column + 1} --header 0"
    raise InputError(
        f"{table.format_first_location(column, 1)}: found {quote_value(strings[0])}, which looks "
        f"like one character for each of {len(strings[0]):,} items. Pass --response-string "
        f"{argument}. Otherwise name the items with --items."
    )
