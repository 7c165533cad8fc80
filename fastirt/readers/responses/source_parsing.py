"""Reading of a source, selection of its rows, and the choice of the wide or the long parser."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fastirt.data.labels import normalize_code
from fastirt.data.name_matching import (
    find_column_index,
    find_name_indices,
    find_pattern_indices,
    select_name_indices,
)
from fastirt.errors import InputError
from fastirt.options.parsing import parse_list_option
from fastirt.options.types import Source
from fastirt.readers.responses.id_detection import find_id_candidates
from fastirt.readers.responses.reference_rows import drop_reference_rows
from fastirt.readers.responses.request import ParsedTable, PersonColumn, ReadRequest
from fastirt.readers.responses.wide import parse_wide_table
from fastirt.readers.tabular.encoded_table import EncodedTable, transpose_table
from fastirt.readers.tabular.source import read_encoded_table

if TYPE_CHECKING:
    from fastirt.readers.responses.row_filters import RowCondition


def parse_source(
    source: Source, request: ReadRequest, covariates: Sequence[str]
) -> tuple[ParsedTable, list[str]]:
    """Return the parsed `source`, and the names of the columns that `covariates` match."""
    options = request.options
    conditions: list[RowCondition] = []
    if options.where:
        from fastirt.readers.responses.row_filters import parse_conditions, select_matching_rows

        conditions = parse_conditions(options.where)
    filter_names = [condition.column_name for condition in conditions]
    table = _read_table(source, request._replace(filter_names=filter_names), covariates)
    notes = list(table.notes)
    row_numbers = None
    if conditions:
        rows, filter_notes = select_matching_rows(table, conditions)
        table = table.filter_rows(rows)
        row_numbers = rows + 1
        notes += filter_notes
    covariate_columns = select_name_indices(
        table.source_name, table.header, covariates, "--regress"
    )
    covariate_names = [table.header[column] for column in covariate_columns]
    person_columns = [PersonColumn(name, "--regress") for name in covariate_names]
    request = request._replace(
        person_columns=[*request.person_columns, *person_columns],
        filter_names=[table.header[index] for index in _find_columns(table.header, filter_names)],
        declared_codes={*request.declared_codes, *_list_source_codes(table)},
    )
    if long_columns := table.long_columns or parse_list_option(options.long):
        from fastirt.readers.responses.long import parse_long_table

        parsed_table = parse_long_table(table, long_columns, request)
    else:
        if options.response_string is not None:
            table, request = _expand_strings(table, options.response_string, request)
        table, reference_notes = drop_reference_rows(table, request.key)
        _validate_has_rows(table)
        notes += reference_notes
        parsed_table = parse_wide_table(table, request)
    notes += parsed_table.notes
    return parsed_table._replace(notes=notes, row_numbers=row_numbers), covariate_names


def _read_table(source: Source, request: ReadRequest, covariates: Sequence[str]) -> EncodedTable:
    options = request.options
    long_columns = parse_list_option(options.long)
    full_column_names = [*long_columns, *request.filter_names]
    full_column_names += [part.strip() for name in long_columns for part in name.split("+")]
    full_column_names += [column.name for column in request.person_columns]
    full_column_names += [name for name in (options.id, request.split_column) if name is not None]

    def select_full_columns(header: Sequence[str]) -> list[int]:
        # A name or pattern that matches nothing is reported later, with its option.
        columns = {
            *find_pattern_indices(header, covariates),
            *_find_columns(header, full_column_names),
        }
        if options.response_string is not None:
            columns.update(_find_string_columns(header, options.response_string))
        if not long_columns:
            columns.update(find_id_candidates(header))
        return sorted(columns)

    table = read_encoded_table(source, options, select_full_columns)
    _validate_has_rows(table)
    if options.items_in_rows and not table.long_columns:
        table = transpose_table(table, select_full_columns)
        _validate_has_rows(table)
    return table


def _find_columns(header: Sequence[str], names: Sequence[str]) -> list[int]:
    return [column for name in set(names) for column in find_name_indices(header, name)]


def _find_string_columns(header: Sequence[str], name: str) -> list[int]:
    """Return the columns of `header` that have `name`, or else the one that it numbers from 1."""
    columns = find_name_indices(header, name)
    if not columns and name.isdecimal() and 1 <= int(name) <= len(header):
        return [int(name) - 1]
    return columns


def _expand_strings(
    table: EncodedTable, name: str, request: ReadRequest
) -> tuple[EncodedTable, ReadRequest]:
    from fastirt.readers.responses.response_strings import expand_response_strings

    columns = _find_string_columns(table.header, name)
    if len(columns) != 1:
        columns = [find_column_index(table.source_name, table.header, name, "--response-string")]
    request = request._replace(first_string_column=len(table.header) - 1)
    return expand_response_strings(table, columns[0], request), request


def _list_source_codes(table: EncodedTable) -> list[str]:
    """Return the normalized codes that the source itself declares."""
    return [
        normalize_code(text)
        for metadata in table.column_metadata.values()
        for text in (*metadata.missing_codes, *metadata.category_order)
    ]


def _validate_has_rows(table: EncodedTable) -> None:
    if not table.row_count:
        raise InputError(f"{table.source_name} has no rows of responses.")
