"""The columns of an item table by role, and the result of converting them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastirt.data.labels import is_blank, parse_float
from fastirt.errors import InputError
from fastirt.items.families import PCM, RASCH, FamilyChoice, ItemFamily, Link
from fastirt.readers.tabular.text_table import TextTable
from fastirt.utils.arrays import Booleans, Floats
from fastirt.utils.formatting import quote_value

# A role and, for a column of a series such as b1, b2, ..., its number.
type ColumnRole = tuple[str, int | None]

ITEM_NAME_ROLES = ("naep_id", "item", "label", "row_name")  # in order of precedence
MAX_PARAMETER_MAGNITUDE = 1e100
_NOT_APPLICABLE_MARKS = ("\N{DAGGER}", "-", "--", "\N{EN DASH}", "\N{EM DASH}")
_TRAILING_STANDARD_ERROR = re.compile(r"(?<=[0-9]) {0,3}\([0-9.,]+\)$")


class BankColumns:
    """An item table whose columns have been assigned roles.

    Parameters
    ----------
    table : TextTable
        The item table, with one row for each item.
    roles : dict of ColumnRole to int
        The index of the column with each role. Columns without values have none.
    """

    def __init__(self, table: TextTable, roles: dict[ColumnRole, int]) -> None:
        self.table = table
        self.roles = roles
        self._parsed_columns: dict[int, Floats] = {}

    @property
    def row_count(self) -> int:
        """The number of rows below the header."""
        return len(self.table.rows)

    @cached_property
    def item_names(self) -> list[str]:
        """The item names, or the row numbers if the table has no names."""
        for role in ITEM_NAME_ROLES:
            if self.has_role(role):
                return self.get_texts(role)
        return [str(row + 1) for row in range(self.row_count)]

    def has_role(self, role: str) -> bool:
        """Return whether a single column has `role`."""
        return (role, None) in self.roles

    def has_series(self, role: str) -> bool:
        """Return whether any numbered column has `role`."""
        return any(name == role and number is not None for name, number in self.roles)

    def format_header(self, role: str) -> str:
        """Return the quoted header of the first column with `role`, for a message."""
        column = min(column for (name, _), column in self.roles.items() if name == role)
        return quote_value(self.table.header[column])

    def get_texts(self, role: str) -> list[str]:
        """Return the cells of the column with `role`, or empty strings if there is none."""
        column = self.roles.get((role, None))
        if column is None:
            return [""] * self.row_count
        return [row[column] for row in self.table.rows]

    def parse_column(self, role: str, number: int | None = None) -> Floats:
        """Return the column with `role` and `number`, with NaN where it is blank or absent."""
        column = self.roles.get((role, number))
        if column is None:
            return np.full(self.row_count, np.nan)
        if column not in self._parsed_columns:
            self._parsed_columns[column] = self._parse_numbers(column)
        return self._parsed_columns[column]

    def parse_series(self, role: str, first_number: int = 1) -> Floats:
        """Return the columns with `role` from `first_number` on, with shape (item, number)."""
        numbers = [number for name, number in self.roles if name == role and number is not None]
        series = range(first_number, max([first_number, *numbers]) + 1)
        return np.column_stack([self.parse_column(role, number) for number in series])

    def select_rows(self, rows: Sequence[int], item_names: Sequence[str]) -> BankColumns:
        """Return the columns of `rows`, whose items are named `item_names`."""
        table = self.table._replace(
            rows=[self.table.rows[row] for row in rows],
            line_numbers=[self.table.line_numbers[row] for row in rows],
        )
        selected_columns = BankColumns(table, self.roles)
        selected_columns.item_names = list(item_names)
        return selected_columns

    def reject_items(self, is_invalid: Booleans | Sequence[bool], reason: str) -> None:
        """Raise InputError with `reason` for the first item where `is_invalid` is true, if any."""
        if np.any(is_invalid):
            row = int(np.argmax(is_invalid))
            location = f"{self.table.source_name}, line {self.table.line_numbers[row]}"
            raise InputError(f"{location}, item {quote_value(self.item_names[row])}: {reason}")

    def _parse_numbers(self, column: int) -> Floats:
        values = list(map(_parse_cell, (row[column] for row in self.table.rows)))
        if None in values:
            row = values.index(None)
            raise InputError(
                f"{self.table.format_location(row, column)}: "
                f"{quote_value(self.table.rows[row][column])} is not a finite number."
            )
        return np.array(values, dtype=float)


def is_empty_cell(text: str) -> bool:
    """Return whether `text` is blank, or a published table's mark for "not applicable"."""
    return is_blank(text) or text in _NOT_APPLICABLE_MARKS


def _parse_cell(text: str) -> float | None:
    """Return the number in `text`, NaN if it is empty, or None if it is invalid."""
    value = parse_float(text) if text else np.nan
    if value is None:
        if is_empty_cell(text):
            return np.nan
        value = parse_float(_TRAILING_STANDARD_ERROR.sub("", text))
    return None if value is None or abs(value) >= MAX_PARAMETER_MAGNITUDE else value


class ModelRequest(NamedTuple):
    """The item models that are given outside the parameter columns.

    Parameters
    ----------
    stated_families : list of ItemFamily or None
        The entry of each row in the table's model column.
    choice : FamilyChoice
        The families of --model.
    scaling_constant : float or None
        The value of --scaling-constant.
    """

    stated_families: list[ItemFamily | None]
    choice: FamilyChoice
    scaling_constant: float | None

    def has_link(self, link: Link) -> Booleans:
        """Return whether each row has `link` by its model column, or else by --model."""
        families = (
            resolve_polytomous_family(family) or self.choice.polytomous
            for family in self.stated_families
        )
        return np.array([family is not None and family.link is link for family in families])


def resolve_polytomous_family(family: ItemFamily | None) -> ItemFamily | None:
    """Return the family that the label `family` denotes for an item with several thresholds."""
    # mirt labels partial credit items with the name of the binary unit-slope model.
    return PCM if family is RASCH else family


class ItemParameters(NamedTuple):
    """The logits `slope * theta + intercept` of a table's items, before the scaling constant.

    Parameters
    ----------
    columns : BankColumns
        The rows that are items.
    slope : ndarray of shape (item,)
        The slopes, which are 1 if the table has none.
    intercept : ndarray of shape (item, threshold)
        The intercepts, with NaN after an item's last threshold.
    links : sequence of Link or None
        The link of each item where the layout determines it. It is empty if it never does.
    has_slopes : bool
        Whether the table gives the slopes, or its layout fixes them.
    is_intercept_form : ndarray of shape (item,) or bool
        Whether the table gives an item's intercepts, and not its difficulties.
    population_requirement : str
        The reason that the layout's population need not be normal(0, 1), if any.
    threshold_sd : ndarray of shape (item, threshold), optional
        The standard errors, if they are not in the items' own rows.
    """

    columns: BankColumns
    slope: Floats
    intercept: Floats
    links: Sequence[Link | None] = ()
    has_slopes: bool = True
    is_intercept_form: Booleans | bool = False
    population_requirement: str = ""
    threshold_sd: Floats | None = None
