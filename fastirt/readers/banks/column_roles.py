"""Assignment of a role to every column of an item table. No numeric column is skipped."""

import re
from typing import NamedTuple

from fastirt.data.labels import normalize_code, normalize_text, parse_float, parse_integer
from fastirt.errors import InputError
from fastirt.items.families import find_family
from fastirt.readers.banks.columns import ITEM_NAME_ROLES, BankColumns, ColumnRole, is_empty_cell
from fastirt.readers.banks.dimensions import check_dimension_column
from fastirt.readers.banks.formats import (
    DESCRIPTIVE_ROLE,
    LOCATION_KEYS,
    THRESHOLD_KEYS,
    BankFormat,
    select_format,
)
from fastirt.readers.tabular.text_table import TextTable
from fastirt.utils.formatting import quote_value

NOTE_PREFIX = "note"
_ROW_NAME_KEYS = ("", "x", "1", "unnamed0", "index")  # as R, readr and pandas head row names
_SCALING_CONSTANTS = (1, 1.7, 1.701, 1.702)
_SERIES_STARTING_AT_ZERO = ("intercept", "category_score")  # mirt's d0 and ak0
_STANDARD_ERROR_AFFIXES = ("se", "sd", "stderr", "error")
_INTERVAL_SUFFIXES = ("lower", "upper")
_NUMBER = re.compile(r"[0-9]{1,3}")
_QUANTITY = re.compile(r"[^\w(]{0,3}[0-9][0-9.,]*+([eE][+-]?[0-9]+)? ?(%|\*+|\([0-9.,]+\))?")
_STANDARD_ERROR_CELL = re.compile(r"\([0-9.,]+\)")
_CODE_LIST = re.compile(r"[0-9]+(\|[0-9]+)+")
_STEP_REMEDY = (
    "Programs differ in the sign of a step. Rename these columns to tau1, tau2, ... if each "
    "threshold is the location plus the step (Winsteps, ConQuest, TAM), to d1, d2, ... if it is "
    "the location minus the step (NAEP, TIMSS, PISA, PARSCALE), or to b1, b2, ... if they are the "
    "thresholds themselves."
)
_COLUMN_REMEDY = (
    "If it is a parameter, rename it: a (discrimination), b or b1, b2, ... (difficulties), "
    "guessing, or D (scaling constant). If it does not affect the scores, delete it or begin its "
    f"header with '{NOTE_PREFIX}'."
)


class RoleAssignment(NamedTuple):
    """The layout of a table, its columns by role, and the indices of its unused text columns."""

    bank_format: BankFormat
    columns: BankColumns
    unused_columns: list[int]


def assign_roles(table: TextTable) -> RoleAssignment:
    """Select the layout of `table`, and raise InputError for a column that it does not explain."""
    keys = _build_header_keys(table)
    bank_format = select_format({form for key in keys for form in _list_forms(key)}, table.title)
    role_map = bank_format.build_role_map()
    roles: dict[ColumnRole, int] = {}
    other_columns = []
    for column, key in enumerate(keys):
        if key.startswith(NOTE_PREFIX) or all(is_empty_cell(row[column]) for row in table.rows):
            continue
        is_row_name = column < 2 and key in _ROW_NAME_KEYS
        role = ("row_name", None) if is_row_name else _find_role(key, role_map)
        if role is None or (role[0] in ITEM_NAME_ROLES and role in roles):
            other_columns.append(column)
        elif role[0] != DESCRIPTIVE_ROLE and roles.setdefault(role, column) != column:
            raise InputError(
                f"{table.source_name}: columns {quote_value(table.header[roles[role]])} and "
                f"{quote_value(table.header[column])} specify the same parameter. Keep only one."
            )
    _assign_roles_by_values(table, keys, roles, other_columns)
    name_columns = [roles[role, None] for role in ITEM_NAME_ROLES if (role, None) in roles]
    unused_columns = [
        column
        for column in sorted([*other_columns, *name_columns[1:]])
        if not _is_redundant(table, column, keys[column], role_map)
    ]
    for column in unused_columns:
        _validate_unused_column(table, column, keys[column], bank_format)
    unused_columns = [column for column in unused_columns if column not in name_columns]
    return RoleAssignment(bank_format, BankColumns(table, roles), unused_columns)


def _build_header_keys(table: TextTable) -> list[str]:
    keys = [re.sub(r"[\W_]", "", normalize_text(header)) for header in table.header]
    forms = {form for key in keys for form in _list_forms(key)}
    has_difficulties = not forms.isdisjoint(f"{LOCATION_KEYS} {THRESHOLD_KEYS} cb# bj".split())
    # The header d or D denotes an intercept as well as the scaling constant.
    for column, key in enumerate(keys):
        if key == "d" and (has_difficulties or table.header[column] == "D"):
            values = set(map(parse_float, _list_values(table, column)))
            if values.issubset(_SCALING_CONSTANTS):
                keys[column] = "scalingconstant"
    return keys


def _list_forms(key: str) -> tuple[str, str, str]:
    """Return `key` as it is, with # for its first number, and with # for every number."""
    return key, _NUMBER.sub("#", key, count=1), _NUMBER.sub("#", key)


def _list_values(table: TextTable, column: int) -> list[str]:
    return [row[column] for row in table.rows if not is_empty_cell(row[column])]


def _find_declared_role(key: str, role_map: dict[str, str]) -> ColumnRole | None:
    if key in role_map:
        return role_map[key], None
    for form in _list_forms(key)[1:]:
        if form in role_map and (match := _NUMBER.search(key)):
            role = role_map[form]
            number = int(match[0])
            return (role, number) if number or role in _SERIES_STARTING_AT_ZERO else None
    return None


def _find_role(key: str, role_map: dict[str, str]) -> ColumnRole | None:
    """Return the role of `key`, which may be the standard error or interval of a parameter."""
    if role := _find_declared_role(key, role_map):
        return role
    for affix in _STANDARD_ERROR_AFFIXES:
        for parameter_key in (key.removeprefix(affix), key.removesuffix(affix)):
            if role := _find_declared_role(parameter_key, role_map):
                name, number = role
                return role if name == DESCRIPTIVE_ROLE else (f"{name}_sd", number)
    if any(_find_declared_role(key.removesuffix(end), role_map) for end in _INTERVAL_SUFFIXES):
        return DESCRIPTIVE_ROLE, None
    return None


def _assign_roles_by_values(
    table: TextTable, keys: list[str], roles: dict[ColumnRole, int], other_columns: list[int]
) -> None:
    """Move the columns of item names, models and categories from `other_columns` to `roles`."""
    text_columns = [column for column in other_columns if not _is_numeric(table, column)]
    for column in text_columns:
        values = _list_values(table, column)
        if ("model", None) not in roles and all(map(find_family, values)):
            roles["model", None] = column
            other_columns.remove(column)
        elif ("category_labels", None) not in roles and all(map(_CODE_LIST.fullmatch, values)):
            roles["category_labels", None] = column
            other_columns.remove(column)
    if any((role, None) in roles for role in ITEM_NAME_ROLES):
        return
    distinct_counts = {
        column: len({row[column] for row in table.rows})
        for column in other_columns
        if column in text_columns or keys[column].endswith("id")
    }
    if distinct_counts:
        column = max(
            distinct_counts, key=lambda key: (distinct_counts[key], keys[key][-2:] == "id")
        )
        if distinct_counts[column] > 1 or len(table.rows) == 1:
            roles["label", None] = column
            other_columns.remove(column)


def _is_numeric(table: TextTable, column: int) -> bool:
    values = _list_values(table, column)
    return 2 * sum(_QUANTITY.fullmatch(text) is not None for text in values) >= len(values)


def _is_redundant(table: TextTable, column: int, key: str, role_map: dict[str, str]) -> bool:
    """Return whether `column` has serial numbers of the items, or standard errors in brackets."""
    values = _list_values(table, column)
    is_identifier = key in _ROW_NAME_KEYS or role_map.get(key) in ITEM_NAME_ROLES
    if (is_identifier or key.endswith("id")) and None not in map(parse_integer, values):
        return True
    return all(map(_STANDARD_ERROR_CELL.fullmatch, values))


def _validate_unused_column(
    table: TextTable, column: int, key: str, bank_format: BankFormat
) -> None:
    header = table.header[column]
    location = f"{table.source_name}, column {quote_value(header) if header else column + 1}"
    check_dimension_column(location, key, _list_values(table, column), NOTE_PREFIX)
    if "revers" in key or key == "keyed":
        if set(map(normalize_code, _list_values(table, column))) <= {"0", "no", "n"}:
            return
        raise InputError(
            f"{location}: an item table cannot mark reverse-keyed items. Delete the column. If "
            "the responses are not reverse-scored yet, name those items with --reverse."
        )
    if _is_numeric(table, column):
        remedy = _STEP_REMEDY if re.fullmatch(r"step[0-9]+", key) else _COLUMN_REMEDY
        raise InputError(
            f"{location}: found numbers such as {_list_values(table, column)[0][:20]}, but the "
            f"file is read as {bank_format.name}, which has no such column. {remedy}"
        )
