"""Validation of the names in an item table, and detection of rows that are not items."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from fastirt.readers.banks.columns import BankColumns
from fastirt.utils.arrays import Booleans, Floats
from fastirt.utils.formatting import quote_value
from fastirt.utils.notes import warn_about_data

MIN_SUMMARIZED_ROWS = 2
_SUMMARY_ROW_NAME = re.compile(
    r"(?i)((grand )?totals?|sums?|means?|average|avg|median|s\.?d|std|min(imum)?|max(imum)?)[.:]?"
)
_SUMMARIZED_ROLES = ("slope", "location", "threshold", "intercept", "mirt_intercept")
_AGGREGATES: tuple[Callable[[Floats], float], ...] = (
    np.sum,
    np.mean,
    np.median,
    np.min,
    np.max,
    np.std,
    lambda values: np.std(values, ddof=min(1, len(values) - 1)),
)


def validate_item_names(columns: BankColumns) -> None:
    """Raise InputError for a blank or repeated name."""
    names = columns.item_names
    columns.reject_items([not name for name in names], "it has no name.")
    name_counts = Counter(names)
    columns.reject_items(
        [name_counts[name] > 1 for name in names], "another item has the same name."
    )


def validate_summary_rows(columns: BankColumns) -> None:
    """Raise InputError for a row that is named as a statistic of the items, if its values agree.

    The name alone is insufficient, because an item can have such a name too.
    """
    is_named = np.array([bool(_SUMMARY_ROW_NAME.fullmatch(name)) for name in columns.item_names])
    if np.count_nonzero(~is_named) < MIN_SUMMARIZED_ROWS:
        return
    for row in np.flatnonzero(is_named).tolist():
        if _summarizes_items(columns, row, ~is_named):
            columns.reject_items(
                np.arange(columns.row_count) == row,
                "this row is a total, mean or other statistic of the items. Delete it.",
            )
    if is_named[-1] and not columns.get_texts("model")[-1]:
        warn_about_data(
            f"{columns.table.source_name}: the last row, {quote_value(columns.item_names[-1])}, is "
            "read as an item. If it is a statistic of the items, delete it."
        )


def _summarizes_items(columns: BankColumns, row: int, is_item: Booleans) -> bool:
    comparisons = []
    for (role, number), column in columns.roles.items():
        if role in _SUMMARIZED_ROLES:
            values = columns.parse_column(role, number)
            item_values = values[is_item & ~np.isnan(values)]
            if len(item_values) and not np.isnan(values[row]):
                decimals = re.search(r"[.,]([0-9]+)", columns.table.rows[row][column])
                rounding_error = 0.5 * 0.1 ** (len(decimals[1]) if decimals else 1)
                tolerance = max(rounding_error, 0.01) + 0.005 * abs(values[row])
                comparisons.append((item_values, values[row], tolerance))
    return bool(comparisons) and any(
        all(abs(aggregate(values) - value) <= tolerance for values, value, tolerance in comparisons)
        for aggregate in _AGGREGATES
    )
