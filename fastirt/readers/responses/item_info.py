"""The table of --item-info, which selects the items and describes each one."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastirt.data.labels import is_blank, normalize_code, normalize_text
from fastirt.data.name_matching import is_item_heading, match_item_names
from fastirt.errors import InputError
from fastirt.items.families import parse_family_name
from fastirt.options.parsing import parse_list_option
from fastirt.options.types import Source
from fastirt.readers.recoding.categories import (
    CategoryLabels,
    build_integer_labels,
    validate_declared_categories,
)
from fastirt.readers.tabular.text_table import TextTable, read_text_table
from fastirt.utils.formatting import format_name_list, quote_value

_STANDARD_NAMES = {
    **dict.fromkeys(("reversed", "reverse", "reverse scored", "reverse keyed"), "reversed"),
    "model": "model",
    "categories": "categories",
}
_REVERSAL_FLAGS = {
    **dict.fromkeys(("1", "yes", "y", "r", "x", "reversed"), True),
    **dict.fromkeys(("", "0", "no", "n"), False),
}
_RANGE_PATTERN = re.compile(r"(-?[0-9]{1,3})\.\.(-?[0-9]{1,3})")


class ItemInfo(NamedTuple):
    """A `table` with a row for each item, whose names are in the column `item_column`."""

    table: TextTable
    item_column: int

    @property
    def item_names(self) -> list[str]:
        """The name in each row."""
        return [cells[self.item_column] for cells in self.table.rows]

    def select_items(self, item_names: Sequence[str]) -> ItemInfo:
        """Return the rows of `item_names`, in their order. A row is blank if none matches."""
        rows_by_name = {name: row for row, name in enumerate(self.item_names)}
        matches = match_item_names(item_names, self.item_names)
        rows = [[""] * len(self.table.header)] * len(item_names)
        line_numbers = [0] * len(item_names)
        for item, name in matches:
            rows[item] = self.table.rows[rows_by_name[name]]
            line_numbers[item] = self.table.line_numbers[rows_by_name[name]]
        return self._replace(table=self.table._replace(rows=rows, line_numbers=line_numbers))

    def get_columns(self) -> dict[str, tuple[str, ...]]:
        """Return each column but the names, with the empty string for a blank cell."""
        return {
            name: tuple(
                "" if is_blank(cells[column]) else cells[column] for cells in self.table.rows
            )
            for column, name in enumerate(self.table.header)
            if column != self.item_column
        }

    def _list_cells(self, column_name: str) -> list[tuple[int, str, str]]:
        """Return the row, the location and the text of each non-blank cell of `column_name`."""
        if column_name not in self.table.header:
            return []
        column = self.table.header.index(column_name)
        return [
            (row, self.table.format_location(row, column), cells[column])
            for row, cells in enumerate(self.table.rows)
            if not is_blank(cells[column])
        ]

    def find_reversed_items(self) -> set[int]:
        """Return the rows that the column ``reversed`` marks."""
        reversed_rows = set()
        for row, location, text in self._list_cells("reversed"):
            is_reversed = _REVERSAL_FLAGS.get(normalize_code(text))
            if is_reversed is None:
                raise InputError(
                    f"{location}: found {quote_value(text)}, expected 1 or yes for a "
                    "reverse-keyed item, and 0, no or an empty cell for any other."
                )
            if is_reversed:
                reversed_rows.add(row)
        return reversed_rows

    def parse_categories(self) -> dict[int, CategoryLabels]:
        """Return the labels, lowest first, of each row that has a cell in ``categories``."""
        labels_by_row = {}
        for row, location, text in self._list_cells("categories"):
            if match := _RANGE_PATTERN.fullmatch(text):
                labels = build_integer_labels(int(match[1]), int(match[2]))
            else:
                labels = parse_list_option(text.split("|") if "|" in text else text)
            if len(labels) < 2:
                raise InputError(
                    f"{location}: found {quote_value(text)}, expected the item's response "
                    "categories, lowest first, as in 0|1|2 or 1..5."
                )
            validate_declared_categories(labels, {}, f"{location}: the cell")
            labels_by_row[row] = labels
        return labels_by_row

    def validate_models(self, category_labels: Sequence[CategoryLabels]) -> None:
        """Reject an unknown model, and one that cannot have its row's `category_labels`."""
        for row, location, text in self._list_cells("model"):
            family = parse_family_name(text, f"{location}:")
            labels = category_labels[row]
            if family.is_binary and len(labels) > 2:
                raise InputError(
                    f"{location}: {family} is for dichotomous items, but this item has the "
                    f"categories {format_name_list(labels)}. Write "
                    f"{family.polytomous_family_name} instead."
                )


def read_item_info(source: Source, encoding: str | None = None) -> ItemInfo:
    """Read `source`: a file, a data frame, a mapping of columns or a list of mappings.

    `encoding` is that of the responses, which a text file may share.
    """
    table = read_text_table(source, "the item information", encoding=encoding)
    header = [
        _STANDARD_NAMES.get(re.sub("[_-]", " ", normalize_text(name)), name)
        for name in table.header
    ]
    item_columns = [column for column, name in enumerate(header) if is_item_heading(name)]
    if not item_columns or not table.rows:
        raise InputError(
            f"{table.source_name}: --item-info requires a column named item, and a row for each "
            f"item. The columns are {format_name_list(header)}."
        )
    item_column = min(item_columns, key=lambda column: normalize_text(header[column]) != "item")
    item_info = ItemInfo(table._replace(header=header), item_column)
    if "" in item_info.item_names:
        location = table.format_location(item_info.item_names.index(""), item_column)
        raise InputError(f"{location}: this row names no item.")
    for names, unit in ((item_info.item_names, "rows"), (list(filter(None, header)), "columns")):
        name, frequency = Counter(names).most_common(1)[0]
        if frequency > 1:
            raise InputError(
                f"{table.source_name}: {frequency} {unit} are named {quote_value(name)}."
            )
    return item_info
