"""Long tables, which have one row for each response."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastirt.data.labels import is_blank, normalize_text
from fastirt.data.name_matching import (
    find_column_index,
    find_name_indices,
    match_bank_items,
)
from fastirt.errors import InputError
from fastirt.readers.recoding.raw_responses import LongRawResponses
from fastirt.readers.responses.item_selection import select_listed_names
from fastirt.readers.responses.non_data_rows import validate_data_rows
from fastirt.readers.responses.request import ParsedTable, ReadRequest
from fastirt.readers.tabular.column_parsers import parse_categorical_column
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import format_count, format_name_list, quote_value


class _LongColumns(NamedTuple):
    person: int
    item: int
    response: int


class _ItemSelection(NamedTuple):
    item_names: list[str]
    code_items: Array  # the item index of each code of the item column; -1 if it is excluded
    excluded_names: list[str]
    unexpected_names: list[str]
    notes: list[str]


def split_compound_name(name: str) -> list[str]:
    """Return the names of the columns in `name`, such as ``term+vote``."""
    return [part.strip() for part in name.split("+")]


def parse_long_table(
    table: EncodedTable, column_names: Sequence[str], request: ReadRequest
) -> ParsedTable:
    """Group the rows of `table` by person.

    `column_names` are the names of the person, item and response columns. Persons and items are
    numbered in order of first appearance.
    """
    for name in column_names[:2]:
        if "+" in name and not find_name_indices(table.header, name):
            from fastirt.readers.responses.compound_columns import append_compound_column

            table = append_compound_column(table, name, split_compound_name(name))
    columns = _LongColumns._make(
        find_column_index(table.source_name, table.header, name, "--long") for name in column_names
    )
    if len(set(columns)) < len(columns):
        raise InputError("--long takes three different columns: PERSON,ITEM,RESPONSE.")
    validate_data_rows(table, [columns.item, columns.response], request.declared_codes)
    table = _drop_rows_without_person(table, columns)
    row_persons, first_rows = _assign_person_indices(table, columns.person, request.split_column)
    for name, option in request.person_columns:
        column = find_column_index(table.source_name, table.header, name, option)
        _validate_constant_within_person(table, column, row_persons, first_rows)
    selection = _select_items(table, columns.item, request)

    # A sort key is (person index << item_bit_count) | item index. Arrays with one entry per row
    # dominate the peak memory, so they are modified in place and deleted after their last use.
    item_bit_count = len(selection.item_names).bit_length()
    row_items = selection.code_items[table.get_column_codes(columns.item)]
    rows, sort_keys = _sort_rows(row_persons, row_items, item_bit_count)
    del row_persons, row_items
    selected_row_count = len(rows)
    repeats = request.options.repeats
    rows, sort_keys = _resolve_repeats(table, columns, selection, rows, sort_keys, repeats=repeats)
    notes = _format_id_case_notes(table.distinct_texts[columns.person]) + selection.notes
    if dropped_count := selected_row_count - len(rows):
        notes.append(f"--repeats {repeats} dropped {format_count(dropped_count, 'row')}.")
    row_offsets = np.searchsorted(sort_keys, np.arange(len(first_rows) + 1) << item_bit_count)
    sort_keys &= (1 << item_bit_count) - 1
    item_index = sort_keys.astype(np.int32)
    del sort_keys

    raw_responses = LongRawResponses(
        table,
        columns.response,
        selection.item_names,
        source_rows=rows,
        row_offsets=row_offsets,
        item_index=item_index,
    )
    return ParsedTable(
        raw_responses=raw_responses,
        person_table=table.select_rows(first_rows),
        id_column=columns.person,
        excluded_names=selection.excluded_names,
        unexpected_names=selection.unexpected_names,
        notes=notes,
    )


def _drop_rows_without_person(table: EncodedTable, columns: _LongColumns) -> EncodedTable:
    """Drop the rows without a person ID, and reject a response that has no person or no item.

    A row that contains only an ID is kept, and gives a person without responses.
    """
    is_response = np.array([not is_blank(text) for text in table.distinct_texts[columns.response]])
    for column, role in ((columns.person, "person"), (columns.item, "item")):
        empty_rows = np.flatnonzero(table.get_column_codes(column) == 0)
        invalid_rows = empty_rows[is_response[table.get_column_codes(columns.response)[empty_rows]]]
        if len(invalid_rows):
            location = table.format_location(int(invalid_rows[0]), column)
            raise InputError(f"{location}: this response has no {role}.")
    person_codes = table.get_column_codes(columns.person)
    if not table.get_column_codes(columns.item).any() or not person_codes.any():
        raise InputError(f"{table.source_name} contains no responses.")
    return table if person_codes.all() else table.select_rows(np.flatnonzero(person_codes))


def _assign_person_indices(
    table: EncodedTable, id_column: int, split_column: str | None
) -> tuple[Array, Array]:
    """Return the person index of each row, and the first row of each person."""
    if split_column is not None:
        column = find_column_index(table.source_name, table.header, split_column)
        study_codes = parse_categorical_column(table, column).codes
        _, first_rows, pair_indices = np.unique(
            table.compute_pair_codes(id_column, study_codes),
            return_index=True,
            return_inverse=True,
        )
        return np.argsort(np.argsort(first_rows))[pair_indices], np.sort(first_rows)
    id_codes = table.get_column_codes(id_column)
    # Codes are assigned in order of appearance, so the running maximum rises at each first row.
    running_maximum = np.maximum.accumulate(id_codes)
    distinct_codes = np.arange(1, running_maximum[-1] + 1, dtype=running_maximum.dtype)
    return id_codes - 1, np.searchsorted(running_maximum, distinct_codes)


def _validate_constant_within_person(
    table: EncodedTable, column: int, row_persons: Array, first_rows: Array
) -> None:
    codes = parse_categorical_column(table, column).codes
    is_inconsistent = codes != codes[first_rows][row_persons]
    if is_inconsistent.any():
        row = int(np.argmax(is_inconsistent))
        first_row = int(first_rows[row_persons[row]])
        text = quote_value(table.get_cell_text(row, column))
        first_text = quote_value(table.get_cell_text(first_row, column))
        raise InputError(
            f"{table.format_location(row, column)}: found {text}, but this person has "
            f"{first_text} on line {table.get_line_number(first_row)}. The column must be the "
            "same in all of a person's rows."
        )


def _format_id_case_notes(person_ids: Sequence[str]) -> list[str]:
    """Return a note if some `person_ids` differ only in letter case."""
    if len(set(map(str.casefold, person_ids))) == len(person_ids):
        return []
    frequencies = Counter(map(str.casefold, person_ids))
    similar_ids = [person_id for person_id in person_ids if frequencies[person_id.casefold()] > 1]
    similar_ids.sort(key=normalize_text)
    return [
        f"IDs are case-sensitive, so these are different persons: {format_name_list(similar_ids)}."
    ]


def _select_items(table: EncodedTable, item_column: int, request: ReadRequest) -> _ItemSelection:
    """Merge the spellings of each item name, and select the items of the options and the bank."""
    texts = table.distinct_texts[item_column]
    first_spellings: dict[str, str] = {}
    code_names = [first_spellings.setdefault(normalize_text(text), text) for text in texts]
    notes = []
    if merged_texts := [text for text, name in zip(texts, code_names, strict=True) if text != name]:
        notes.append(
            "Item names that differ only in case or spacing are treated as one item: "
            f"{format_name_list(merged_texts)}."
        )
    all_names = list(first_spellings.values())[1:]  # without the empty string
    names = [all_names[index] for index in select_listed_names(table, all_names, request)]
    if request.bank_items is None:
        matches = list(enumerate(names))
    else:
        matches = match_bank_items(table.source_name, names, request.bank_items)
    item_indices = {names[name_index]: item for item, (name_index, _) in enumerate(matches)}
    return _ItemSelection(
        item_names=[item_name for _, item_name in matches],
        code_items=np.array([item_indices.get(name, -1) for name in code_names], dtype=np.int32),
        excluded_names=[name for name in all_names if name not in item_indices],
        unexpected_names=[name for name in names if name not in item_indices],
        notes=notes,
    )


def _sort_rows(row_persons: Array, row_items: Array, item_bit_count: int) -> tuple[Array, Array]:
    """Return the rows of the selected items, stably sorted by person and item, and their keys."""
    row_bit_count = len(row_persons).bit_length()
    rows = np.arange(len(row_persons), dtype=np.int32)
    sort_keys = row_persons.astype(np.int64)
    sort_keys <<= item_bit_count
    sort_keys |= row_items
    if row_items.min() < 0:
        rows = rows[row_items >= 0]
        sort_keys = sort_keys[row_items >= 0]
    if int(sort_keys.max(initial=0)).bit_length() + row_bit_count >= 64:
        order = np.argsort(sort_keys, kind="stable")
        return rows[order], sort_keys[order]
    # sort is much faster than argsort, so the row index is carried in the low bits of the key.
    sort_keys <<= row_bit_count
    sort_keys |= rows
    sort_keys.sort()
    np.bitwise_and(sort_keys, (1 << row_bit_count) - 1, out=rows, casting="unsafe")
    sort_keys >>= row_bit_count
    return rows, sort_keys


def _resolve_repeats(
    table: EncodedTable,
    columns: _LongColumns,
    selection: _ItemSelection,
    rows: Array,
    sort_keys: Array,
    *,
    repeats: str | None,
) -> tuple[Array, Array]:
    """Keep one of the sorted `rows` for each key: the first or the last, according to `repeats`."""
    repeated_indices = np.flatnonzero(sort_keys[1:] == sort_keys[:-1])
    if not len(repeated_indices):
        return rows, sort_keys
    if repeats is None:
        from fastirt.readers.responses.repeats import format_repeat_advice

        earlier_row = int(rows[repeated_indices[0]])
        row = int(rows[repeated_indices[0] + 1])
        person_id = table.get_cell_text(row, columns.person)
        item = selection.code_items[table.get_column_codes(columns.item)[row]]
        raise InputError(
            f"{table.format_location(row, columns.person)}: {quote_value(person_id)} already has a "
            f"response to {quote_value(selection.item_names[item])} on line "
            f"{table.get_line_number(earlier_row)}. "
            f"{format_repeat_advice(table, columns, rows, sort_keys)}"
        )
    dropped_indices = repeated_indices + 1 if repeats == "first" else repeated_indices
    return np.delete(rows, dropped_indices), np.delete(sort_keys, dropped_indices)
