"""Response strings, in which one cell has a character for each item."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastirt.data.labels import is_blank
from fastirt.data.name_matching import match_item_names
from fastirt.errors import InputError
from fastirt.readers.limits import MAX_CODE_COUNT
from fastirt.readers.responses.request import ReadRequest
from fastirt.readers.tabular.encoded_table import (
    EncodedTable,
    generate_column_names,
    validate_table_size,
)
from fastirt.utils.formatting import format_count


def expand_response_strings(table: EncodedTable, column: int, request: ReadRequest) -> EncodedTable:
    """Return `table` with a column for each character of `column`, after its other columns."""
    strings = [text if not is_blank(text) else "" for text in table.distinct_texts[column]]
    item_count = _find_string_length(table, column, strings, pad_rows=request.options.pad_rows)
    validate_table_size(table.source_name, table.row_count, len(table.header) + item_count)
    characters = np.array(strings, dtype=f"U{item_count}").view(np.uint32).reshape(-1, item_count)
    item_texts = []
    item_codes: NDArray[np.uint8] = np.empty(characters.shape, np.uint8)
    for item in range(item_count):
        code_points = np.where(characters[:, item] == ord(" "), 0, characters[:, item])
        distinct_points, codes = np.unique(code_points, return_inverse=True)  # the first is 0
        item_codes[:, item] = np.minimum(codes, MAX_CODE_COUNT + 1)
        item_texts.append(("", *map(chr, distinct_points[1:].tolist())))
    other_columns = [index for index in range(len(table.header)) if index != column]
    other_names = [table.header[index] for index in other_columns]
    if not table.has_header:  # the generated names item1, item2, ... now belong to the items
        other_names = [_rename_unnamed_column(table, index, request) for index in other_columns]
    return replace(
        table,
        header=other_names + _name_items(table, item_count, request),
        distinct_texts=[table.distinct_texts[index] for index in other_columns] + item_texts,
        codes=np.ascontiguousarray(
            np.hstack([table.codes[:, other_columns], item_codes[table.get_column_codes(column)]])
        ),
        full_codes={
            new_index: table.full_codes[index]
            for new_index, index in enumerate(other_columns)
            if index in table.full_codes
        },
        has_header=True,
    )


def _rename_unnamed_column(table: EncodedTable, column: int, request: ReadRequest) -> str:
    """Return the generated name of `column` if an option uses it, and otherwise no name."""
    used_names = [request.options.id, *(named.name for named in request.person_columns)]
    name = table.header[column]
    return name if name in used_names else ""


def _find_string_length(
    table: EncodedTable, column: int, strings: list[str], *, pad_rows: bool
) -> int:
    length_counts = Counter(len(text) for text in strings if text)
    if not length_counts:
        raise InputError(f"{table.source_name}: the column of --response-string is empty.")
    if len(length_counts) == 1 or pad_rows:
        return max(length_counts)
    modal_length = length_counts.most_common(1)[0][0]
    code = next(code for code, text in enumerate(strings) if text and len(text) != modal_length)
    remedy = "Write . for each omitted response, and store the column as text, not as numbers."
    if modal_length == max(length_counts) and not any(map(str.isdecimal, strings)):
        remedy += " If short strings lack only their last responses, pass --pad-rows."
    raise InputError(
        f"{table.format_first_location(column, code)}: found "
        f"{format_count(len(strings[code]), 'character')}, but most response strings have "
        f"{modal_length:,}. {remedy}"
    )


def _name_items(table: EncodedTable, item_count: int, request: ReadRequest) -> list[str]:
    """Return the names of --item-info, the key or the bank, by position, or else generated ones."""
    is_id_generated = not table.has_header and (request.options.id or request.person_columns)
    generated_names = generate_column_names(item_count)
    if is_id_generated:
        generated_names = [f"q{number}" for number in range(1, item_count + 1)]
    for origin, names in (
        ("--item-info", request.info_items),
        ("the key", request.key_items),
        ("the bank", request.bank_items),
    ):
        if names is None:
            continue
        if len(match_item_names(generated_names, names)) == min(len(names), item_count):
            break
        if len(names) != item_count:
            raise InputError(
                f"{table.source_name}: the response strings have "
                f"{format_count(item_count, 'character')}, but {origin} has "
                f"{format_count(len(names), 'item')}. Name the items, in the order of the "
                "characters, with --item-info FILE."
            )
        return list(names)
    return generated_names
