"""Wide tables, which have one row for each person or response pattern and one column per item."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from fastirt.data.labels import is_blank, parse_float
from fastirt.data.name_matching import (
    find_column_index,
    find_pattern_indices,
    flag_numbered_names,
    flag_series_members,
    is_id_name,
    match_bank_items,
    match_item_names,
    select_name_indices,
)
from fastirt.errors import InputError
from fastirt.options.parsing import parse_list_option
from fastirt.readers.recoding.raw_responses import WideRawResponses
from fastirt.readers.responses.derived_columns import find_derived_columns
from fastirt.readers.responses.id_detection import detect_id_columns
from fastirt.readers.responses.item_detection import (
    is_rater_score_name,
    validate_item_columns,
    validate_wide_format,
)
from fastirt.readers.responses.item_selection import select_listed_names
from fastirt.readers.responses.layout_checks import (
    validate_no_item_column,
    validate_no_response_strings,
    validate_not_long,
)
from fastirt.readers.responses.non_data_rows import validate_data_rows
from fastirt.readers.responses.request import ParsedTable, ReadRequest
from fastirt.readers.tabular.encoded_table import EncodedTable, format_column_label
from fastirt.utils.formatting import format_name_list, quote_value
from fastirt.utils.notes import Information

type _ItemColumns = dict[int, str]  # column index -> item name, in the order of the items


def parse_wide_table(table: EncodedTable, request: ReadRequest) -> ParsedTable:
    """Identify the ID column and the item columns of `table`."""
    options = request.options
    if options.repeats:
        raise InputError(
            f"--repeats requires --long. In {table.source_name}, every row is a person."
        )
    reserved_columns = {
        find_column_index(table.source_name, table.header, column.name, column.option)
        for column in request.person_columns
    }
    id_column = None
    if (id_name := table.id_column_name if options.id is None else options.id) is not None:
        id_column = find_column_index(table.source_name, table.header, id_name, "--id")
        reserved_columns.add(id_column)
    free_columns = [
        column for column in table.find_used_columns() if column not in reserved_columns
    ]
    candidate_columns = _remove_declared_non_items(table, free_columns, request)
    item_columns, detected_id_columns = _classify_columns(table, candidate_columns, request)
    _validate_unique_names(table, item_columns)
    derived_columns = _find_derived_items(table, item_columns, request)
    item_columns = {
        column: name for column, name in item_columns.items() if column not in derived_columns
    }
    notes = _format_derived_notes(table, derived_columns)
    if id_column is None:
        id_column = next(iter(detected_id_columns), None)
        has_other_columns = len(candidate_columns) > len(item_columns) + len(derived_columns)
        notes += _format_id_notes(table, id_column, has_other_columns)
    if table.separator and not table.is_transposed:
        # Under --where, persons keep their row numbers in the source.
        has_person_columns = id_column is not None or (bool(reserved_columns) and not options.where)
        table, empty_row_notes = _drop_empty_rows(table, has_person_columns)
        notes += empty_row_notes

    def list_unused_names(columns: Iterable[int]) -> list[str]:
        return [
            table.header[column] or f"column {column + 1}"
            for column in columns
            if column not in item_columns and column != id_column
        ]

    unexplained_columns = sorted(set(candidate_columns).difference(derived_columns))
    unexpected_names = list_unused_names(unexplained_columns)
    return ParsedTable(
        raw_responses=WideRawResponses(table, list(item_columns), list(item_columns.values())),
        person_table=table,
        id_column=id_column,
        excluded_names=list_unused_names(free_columns),
        unexpected_names=_select_unexpected_names(unexpected_names, request),
        notes=notes,
    )


def _remove_declared_non_items(
    table: EncodedTable, columns: list[int], request: ReadRequest
) -> list[int]:
    """Return `columns` without those of --exclude, and those that the source says are no items."""
    if table.non_item_names:
        non_item_names = table.non_item_names - _collect_explicit_names(request)
        columns = [column for column in columns if table.header[column] not in non_item_names]
    if patterns := parse_list_option(request.options.exclude):
        excluded = set(select_name_indices(table.source_name, table.header, patterns, "--exclude"))
        columns = [column for column in columns if column not in excluded]
    return columns


def _collect_explicit_names(request: ReadRequest) -> set[str]:
    """Return the names that --items, --item-info, the key or the bank list one by one."""
    name_lists = (request.info_items, request.key_items, request.bank_items)
    return set(parse_list_option(request.options.items)).union(*filter(None, name_lists))


def _select_unexpected_names(unused_names: list[str], request: ReadRequest) -> list[str]:
    """Return those of `unused_names` that the options do not exclude themselves."""
    options = request.options
    if request.info_items is not None or options.response_string is not None:
        return []
    if patterns := parse_list_option(options.items):
        indices = find_pattern_indices(unused_names, patterns) if request.bank_items else []
        return [unused_names[index] for index in indices]
    return [name for name in unused_names if name not in request.filter_names]


def _find_derived_items(
    table: EncodedTable, item_columns: _ItemColumns, request: ReadRequest
) -> list[int]:
    """Return the totals among `item_columns`, except for those that are listed by name."""
    if request.bank_items is not None or request.info_items is not None:
        return []
    explicit_names = _collect_explicit_names(request)
    derived_columns = find_derived_columns(table, list(item_columns), request.options)
    return [column for column in derived_columns if item_columns[column] not in explicit_names]


def _format_derived_notes(table: EncodedTable, derived_columns: list[int]) -> list[str]:
    if not derived_columns:
        return []
    names = format_name_list([table.header[column] for column in derived_columns])
    return [
        f"These are totals, means or classifications from other columns, and are excluded: {names}."
    ]


def _format_id_notes(
    table: EncodedTable, id_column: int | None, has_other_columns: bool
) -> list[str]:
    """State which column identifies persons, unless its name or the table leaves no doubt."""
    if id_column is None:
        message = "No ID column was found, so persons are numbered by row. --id names one."
        return [Information(message)] if has_other_columns else []
    name = table.header[id_column]
    if is_id_name(name) or id_column < table.index_column_count:
        return []
    label = format_column_label(table.header, id_column, table.has_header)
    return [Information(f"Persons are identified by column {label}. --id names another.")]


def _classify_columns(
    table: EncodedTable, candidate_columns: list[int], request: ReadRequest
) -> tuple[_ItemColumns, list[int]]:
    """Return the items and the ID columns, most likely first, among `candidate_columns`."""
    if not candidate_columns:
        raise InputError(f"{table.source_name}: there are no item columns.")
    options = request.options
    if not options.items and options.response_string is None:
        validate_no_response_strings(table, candidate_columns, request.declared_codes)
    nonempty_table = _select_nonempty_rows(table)
    specified_items = _select_specified_items(nonempty_table, candidate_columns, request)
    key_columns = set()
    if request.key_items and table.has_header:
        key_columns = {column for column, _ in match_item_names(table.header, request.key_items)}
    response_columns = list(specified_items) or sorted(key_columns) or candidate_columns
    validate_data_rows(table, response_columns, request.declared_codes)

    id_candidates = [
        column
        for column in candidate_columns
        if column not in specified_items and column not in key_columns
    ]
    id_columns = detect_id_columns(
        nonempty_table, id_candidates, list(specified_items) or candidate_columns, request
    )
    if specified_items:
        return specified_items, id_columns

    has_series = table.has_header and any(
        flag_numbered_names([table.header[column] for column in candidate_columns[:4]])
    )
    if request.key is None and not has_series:
        validate_not_long(nonempty_table, candidate_columns)
    remaining_columns = [column for column in candidate_columns if column not in id_columns]
    detected_items = _detect_items(nonempty_table, remaining_columns, request)
    is_format_inferred = options.id is None and request.key_items is None
    if is_format_inferred and id_columns and id_columns[0] >= table.index_column_count:
        item_names = list(detected_items.values())
        validate_wide_format(table, id_columns[0], item_names, request.split_column)
    return detected_items, id_columns


def _select_nonempty_rows(table: EncodedTable) -> EncodedTable:
    """Return `table` without its empty rows, which would look like missing IDs."""
    empty_rows = np.flatnonzero(table.codes[:, 0] == 0)
    empty_rows = empty_rows[~table.codes[empty_rows].any(axis=1)]
    if len(empty_rows) in (0, table.row_count):
        return table
    return table.select_rows(np.delete(np.arange(table.row_count), empty_rows))


def _select_specified_items(
    table: EncodedTable, columns: list[int], request: ReadRequest
) -> _ItemColumns:
    """Return the items among `columns` that an option or the bank lists; none if nothing does."""
    options = request.options
    patterns = parse_list_option(options.items)
    if options.response_string is not None:
        columns = [column for column in columns if column >= request.first_string_column]
    elif patterns == ("*",) and options.id is None and len(columns) > 1:
        columns = _exclude_id_column(table, columns, request)
    names = [table.header[column] for column in columns]
    info_items = request.info_items
    if info_items is not None and not (table.has_header or match_item_names(names, info_items)):
        return _match_by_position(table, columns, info_items, "--item-info", request)
    is_specified = patterns or info_items is not None or options.response_string is not None
    if is_specified:
        indices = select_listed_names(table, names, request, applies_exclusions=False)
        columns = [columns[index] for index in indices]
    if request.bank_items is None:
        if not is_specified:
            return {}
        return {column: table.header[column] or f"item{column + 1}" for column in columns}
    if not table.has_header:
        return _match_by_position(table, columns, request.bank_items, "the bank", request)
    names = [table.header[column] for column in columns]
    matches = match_bank_items(table.source_name, names, request.bank_items)
    return {columns[index]: item_name for index, item_name in matches}


def _exclude_id_column(table: EncodedTable, columns: list[int], request: ReadRequest) -> list[int]:
    id_columns = detect_id_columns(table, columns, columns, request)[:1]
    return [column for column in columns if column not in id_columns]


def _match_by_position(
    table: EncodedTable,
    columns: list[int],
    item_names: Sequence[str],
    item_source: str,
    request: ReadRequest,
) -> _ItemColumns:
    """Assign `item_names`, which come from `item_source`, to the unnamed `columns` in order."""
    if len(columns) > len(item_names):
        columns = _exclude_id_column(table, columns, request)
    if len(columns) != len(item_names):
        raise InputError(
            f"{table.source_name} has {len(columns):,} columns without names, and {item_source} "
            f"has {len(item_names):,} items. Name the columns, or give one per item, in order."
        )
    return dict(zip(columns, item_names, strict=True))


def _detect_items(table: EncodedTable, columns: list[int], request: ReadRequest) -> _ItemColumns:
    """Return the items among `columns`, found from the key or else from their names and values."""
    if request.key_items is None:
        unfiltered_columns = [
            column for column in columns if table.header[column] not in request.filter_names
        ]
        item_columns = _find_response_columns(table, unfiltered_columns, request)
    elif table.has_header:
        item_columns = _find_key_columns(table, columns, request.key_items)
    else:
        return _match_by_position(table, columns, request.key_items, "the key", request)
    # A column that continues the items' numbering is an item too, even if it has no responses or
    # --where tests it. If the key has no entry for it, it must be already scored.
    if other_columns := [column for column in columns if column not in item_columns]:
        series_flags = flag_series_members(
            [table.header[column] for column in other_columns],
            [table.header[column] for column in item_columns],
        )
        item_columns.update(compress(other_columns, series_flags))
    return {column: table.header[column] for column in sorted(item_columns)}


def _find_response_columns(
    table: EncodedTable, columns: list[int], request: ReadRequest
) -> set[int]:
    column_texts = {table.distinct_texts[column] for column in columns}
    blank_texts = {texts for texts in column_texts if all(map(is_blank, texts))}
    item_columns = {column for column in columns if table.distinct_texts[column] not in blank_texts}
    if not item_columns:
        raise InputError(f"{table.source_name} contains no responses.")
    if table.has_header or table.separator:  # every column of an unlabeled array is an item
        validate_no_item_column(table)
        validate_item_columns(table, sorted(item_columns), request.options)
    return item_columns


def _find_key_columns(
    table: EncodedTable, columns: list[int], key_items: Sequence[str]
) -> set[int]:
    matches = match_item_names([table.header[column] for column in columns], key_items)
    if not matches:
        raise InputError(
            f"{table.source_name}: no column name matches an item of the key "
            f"({format_name_list(key_items)})."
        )
    marked_columns = {
        column
        for column in columns
        if is_rater_score_name(table.header[column])
        and not table.exceeds_code_limit(column)
        and any(parse_float(text) is not None for text in table.distinct_texts[column])
    }
    return marked_columns | {columns[index] for index, _ in matches}


def _validate_unique_names(table: EncodedTable, item_columns: _ItemColumns) -> None:
    if len(set(item_columns.values())) < len(item_columns):
        name, column_count = Counter(item_columns.values()).most_common(1)[0]
        raise InputError(
            f"{table.source_name}: {column_count} columns are named {quote_value(name)}. "
            "Rename them."
        )


def _drop_empty_rows(
    table: EncodedTable, has_person_columns: bool
) -> tuple[EncodedTable, list[str]]:
    """Return `table` without the empty rows that are not persons, and any note about them.

    Without `has_person_columns`, persons are identified by row number, so only trailing empty rows
    are dropped: dropping any other would renumber the persons after it.
    """
    if table.codes[-1].any() and (
        not has_person_columns or any(codes.all() for codes in table.full_codes.values())
    ):
        return table, []
    nonempty_rows = np.flatnonzero(table.codes.any(axis=1))
    if not len(nonempty_rows):
        raise InputError(f"{table.source_name} contains no responses.")
    if has_person_columns:
        return table.select_rows(nonempty_rows), []
    last_row = int(nonempty_rows[-1])
    note = f"The rows after line {table.get_line_number(last_row)} are empty and are excluded."
    return table.select_rows(np.arange(last_row + 1)), [note]
