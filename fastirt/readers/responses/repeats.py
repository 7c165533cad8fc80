"""The refusal of a long table that has several responses of one person to one item."""

from collections.abc import Sequence

import numpy as np

from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import format_count, format_shell_argument, quote_value

_MIN_SYSTEMATIC_PROPORTION = 0.2  # of the rows; fewer repeats are resubmissions


def format_repeat_advice(
    table: EncodedTable, long_columns: Sequence[int], rows: Array, sort_keys: Array
) -> str:
    """Return the remedies for the repeats among the sorted `rows`, which have equal `sort_keys`.

    `long_columns` are the person, item and response columns. If repeats are common and another
    column tells them apart, they are different items or persons, which --repeats would discard.
    """
    is_repeat = sort_keys[1:] == sort_keys[:-1]
    repeat_count = int(is_repeat.sum())
    column = None
    if repeat_count >= _MIN_SYSTEMATIC_PROPORTION * len(rows):
        column = _find_distinguishing_column(table, long_columns, rows, is_repeat)
    if column is None:
        return (
            "If only one of them counts, pass --repeats first or --repeats last, which drop "
            f"{format_count(repeat_count, 'row')}."
        )
    person, item, response = (table.header[index] for index in long_columns)
    name = table.header[column]
    item_argument = format_shell_argument([person, f"{name}+{item}", response])
    person_argument = format_shell_argument([f"{person}+{name}", item, response])
    return (
        f"The column {quote_value(name)} tells such rows apart. If each of its values has its own "
        f"items, pass --long {item_argument}. If the same items were taken again, pass --long "
        f"{person_argument}, which gives a score for each occasion."
    )


def _find_distinguishing_column(
    table: EncodedTable, long_columns: Sequence[int], rows: Array, is_repeat: Array
) -> int | None:
    """Return the column with the fewest values that differs within every set of repeats."""
    group_indices = np.concatenate([[0], np.cumsum(~is_repeat)])
    columns = [
        column
        for column in range(len(table.header))
        if column not in long_columns
        and table.header[column]
        and not table.exceeds_code_limit(column)
    ]
    for column in sorted(columns, key=lambda column: len(table.distinct_texts[column])):
        codes = table.codes[rows, column]
        is_shared = 2 * (len(table.distinct_texts[column]) - 1) <= len(rows)  # not a row number
        if is_shared and len(np.unique(group_indices * 256 + codes)) == len(rows):
            return column
    return None
