"""Plausible values from a run or a table, with their persons' weights and groups."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastirt.analysis.survey.missing_values import find_missing_value_codes
from fastirt.analysis.survey.person_matching import match_persons
from fastirt.data.categorical import CategoricalColumn
from fastirt.data.labels import (
    MAX_GROUP_COUNT,
    find_group_index,
    format_group_name,
    normalize_code,
    parse_float,
    sort_labels,
)
from fastirt.data.name_matching import (
    find_column_index,
    find_name_indices,
    find_pattern_indices,
    select_name_indices,
)
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.options.types import Source
from fastirt.readers.responses.id_detection import find_id_candidates
from fastirt.readers.tabular.column_parsers import (
    normalize_column_texts,
    parse_categorical_column,
    parse_weight_column,
)
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.readers.tabular.source import read_encoded_table
from fastirt.table.table import Table
from fastirt.utils.arrays import Booleans, Floats, Indices
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value
from fastirt.utils.notes import Information
from fastirt.utils.records import define_record

DEFAULT_VALUE_GLOB = "[Pp][Vv]*"  # the columns to read in full; it covers the next pattern
DEFAULT_VALUE_NAME = re.compile(r"pv[0-9]+", re.IGNORECASE)
MAX_LISTED_CODE_COUNT = 8


@define_record
class PlausibleValueSample:
    """Plausible values, and the background data about their persons.

    Parameters
    ----------
    theta : ndarray of shape (plausible value, person)
        The plausible values.
    table : EncodedTable or None
        The row of the data file for each person, if a file was given.
    person_columns : dict of str to CategoricalColumn
        The columns that the run holds.
    weights : ndarray of shape (person,), optional
        The sampling weights.
    """

    theta: Floats
    table: EncodedTable | None
    person_columns: dict[str, CategoricalColumn]
    weights: Floats | None = None

    def get_table(self, option_name: str) -> EncodedTable:
        """Return the data file's rows, or raise InputError that `option_name` needs them."""
        if self.table is None:
            raise InputError(
                f"The run does not store the columns that {option_name} names. Pass --data with "
                "the file that was fitted."
            )
        return self.table

    def get_categorical_column(self, column_name: str, option_name: str) -> CategoricalColumn:
        """Return `column_name`, which `option_name` names, from the run or else from the file."""
        run_column_names = list(self.person_columns)
        if indices := find_name_indices(run_column_names, column_name):
            return self.person_columns[run_column_names[indices[0]]]
        table = self.get_table(option_name)
        column = find_column_index(table.source_name, table.header, column_name, option_name)
        return parse_categorical_column(table, column)

    def with_weight_column(self, column_name: str) -> PlausibleValueSample:
        """Return a copy whose sampling weights are the file's column `column_name`."""
        table = self.get_table("--weight")
        column = find_column_index(table.source_name, table.header, column_name, "--weight")
        return replace(self, weights=parse_weight_column(table, column))


def build_sample_from_run(
    responses: Responses,
    row_indices: Indices,
    theta: Floats,
    *,
    data: Source,
    id_column: str | None,
    column_patterns: Sequence[str],
    options: DataOptions,
) -> PlausibleValueSample:
    """Combine a run's plausible values with its columns, and with those of a data file.

    Parameters
    ----------
    responses : Responses
        The run's responses.
    row_indices : ndarray of shape (person,)
        Each person's row of `responses`.
    theta : ndarray of shape (plausible value, person)
        The plausible values.
    data : path, data frame or None
        The file that was fitted, if it is given.
    id_column : str or None
        The name of that file's column of IDs. By default it is detected.
    column_patterns : sequence of str
        The names or patterns of all columns that will be used.
    options : DataOptions
        The options for reading `data`.
    """
    table = None
    if data is not None:
        table = _read_table(data, column_patterns, options)
        used_columns = find_pattern_indices(table.header, column_patterns)
        table = match_persons(table, responses, id_column, used_columns).select_rows(row_indices)
    person_columns = {
        name: column.select_rows(row_indices)
        for name, column in responses.person_columns.items()
        if find_name_indices(column_patterns, name)
    }
    weights = (
        None if responses.sampling_weights is None else responses.sampling_weights[row_indices]
    )
    return PlausibleValueSample(theta, table, person_columns, weights)


def read_sample_from_table(
    source: Source,
    *,
    value_patterns: Sequence[str],
    missing_codes: Sequence[str],
    column_patterns: Sequence[str],
    options: DataOptions,
    message_callback: Callable[[str], object],
) -> PlausibleValueSample:
    """Read plausible values and background columns from a table.

    Parameters
    ----------
    source : path, data frame or Table
        The table, with a row for each person.
    value_patterns : sequence of str
        The names or patterns of the plausible values' columns. If empty, they are pv1, pv2, ...
    missing_codes : sequence of str
        The codes of a missing plausible value. A row with any of them is omitted.
    column_patterns : sequence of str
        The names or patterns of all other columns that will be used.
    options : DataOptions
        The options for reading `source`.
    message_callback : callable
        Receives messages on which columns were used and how many rows were omitted.
    """
    table = _read_table(
        source.columns if isinstance(source, Table) else source,
        [*column_patterns, *(value_patterns or [DEFAULT_VALUE_GLOB])],
        options,
    )
    for note in table.notes:
        message_callback(note)
    value_columns = _select_value_columns(table, value_patterns)
    value_names = [table.header[column] for column in value_columns]
    message_callback(Information(f"Plausible values: {format_name_list(value_names, 10)}."))
    theta = np.array(
        [_parse_numeric_column(table, column, missing_codes) for column in value_columns]
    )
    theta[:, np.isinf(theta).any(axis=0)] = np.nan
    rows = _select_person_rows(table, value_columns, theta)
    if len(codes := find_missing_value_codes(theta[:, rows])):
        raise _build_code_error(table, value_columns, np.isin(theta, codes), missing_codes)
    if omitted_count := np.count_nonzero(table.codes.any(axis=1)) - len(rows):
        message_callback(f"Rows omitted because they lack plausible values: {omitted_count:,}.")
    return PlausibleValueSample(theta[:, rows], table.select_rows(rows), person_columns={})


def find_group_members(
    sample: PlausibleValueSample,
    column_names: Sequence[str],
    reference: str | None,
    is_included: Booleans,
) -> dict[str, Indices]:
    """Return the persons of `sample` in each combination of `column_names` that occurs.

    Only persons in `is_included` count. The group `reference` comes first.
    """
    group_members = {"": np.flatnonzero(is_included)} if column_names else {}
    for column_name in column_names:
        column = sample.get_categorical_column(column_name, "--by")
        if len(group_members) * len(column.labels) > MAX_GROUP_COUNT:
            raise InputError(
                f"--by {quote_value(column_name)} gives more than {MAX_GROUP_COUNT:,} groups."
            )
        group_members = _subdivide_groups(group_members, column)
    if reference is None:
        return group_members
    group_names = list(group_members)
    reference_index = find_group_index(group_names, str(reference))
    if reference_index is None:
        raise InputError(
            f"--reference {quote_value(str(reference))} is not among the groups of --by: "
            f"{format_name_list(group_names) or 'none'}."
        )
    reference_name = group_names[reference_index]
    return {reference_name: group_members[reference_name]} | group_members


def _subdivide_groups(
    group_members: dict[str, Indices], column: CategoricalColumn
) -> dict[str, Indices]:
    """Split each group by the labels of `column`, with the blank label last."""
    labels = sort_labels(column.labels)
    subgroup_members = {}
    for group_name, rows in group_members.items():
        prefix = f"{group_name}/" if group_name else ""
        codes = column.codes[rows]
        for label in labels:
            members = rows[codes == column.labels.index(label)]
            if len(members):
                subgroup_members[prefix + format_group_name(label)] = members
    return subgroup_members


def _read_table(source: Source, patterns: Sequence[str], options: DataOptions) -> EncodedTable:
    """Read `source`, keeping every distinct text of the ID candidates and of `patterns`."""

    def select_full_columns(header: Sequence[str]) -> list[int]:
        return sorted({*find_id_candidates(header), *find_pattern_indices(header, patterns)})

    table = read_encoded_table(source, options, select_full_columns)
    if not table.codes.any():
        raise InputError(f"{table.source_name} has no rows.")
    return table


def _select_value_columns(table: EncodedTable, patterns: Sequence[str]) -> list[int]:
    if patterns:
        columns = select_name_indices(table.source_name, table.header, patterns, "--pv")
    else:
        columns = [
            column for column, name in enumerate(table.header) if DEFAULT_VALUE_NAME.fullmatch(name)
        ]
    if not columns:
        raise InputError(
            f"{table.source_name} is not a run, and has no columns pv1, pv2, ... Name its "
            "plausible values with --pv, such as --pv 'PV*MATH'."
        )
    return columns


def _parse_numeric_column(table: EncodedTable, column: int, missing_codes: Sequence[str]) -> Floats:
    """Return the numbers in `column`, with NaN for blank cells and infinity for `missing_codes`."""
    texts = normalize_column_texts(table, column)
    codes = table.get_column_codes(column)
    text_values = np.array(list(map(parse_float, texts)), dtype=float)
    is_missing_code = np.isin(text_values, np.array(list(map(parse_float, missing_codes)), float))
    is_invalid_text = ~np.isfinite(text_values) & np.array(list(map(bool, texts)))
    normalized_codes = set(map(normalize_code, missing_codes))
    for text_index in np.flatnonzero(is_invalid_text):
        is_missing_code[text_index] = normalize_code(texts[text_index]) in normalized_codes
    is_invalid = (is_invalid_text & ~is_missing_code)[codes]
    if is_invalid.any():
        row = int(np.argmax(is_invalid))
        text = texts[codes[row]]
        raise InputError(
            f"{table.format_location(row, column)}: found {quote_value(text)}, expected a number. "
            "If it means a missing value, pass --missing "
            f"{format_shell_argument([*missing_codes, text])}."
        )
    return np.where(is_missing_code, np.inf, text_values)[codes]


def _build_code_error(
    table: EncodedTable, value_columns: list[int], is_code: Booleans, missing_codes: Sequence[str]
) -> InputError:
    """Describe the cells of `is_code`, which has shape (plausible value, row)."""
    texts: dict[str, None] = {}
    row, first_value_index = np.argwhere(is_code.T)[0].tolist()
    for value_index in (first_value_index, *range(len(value_columns))):
        column = value_columns[value_index]
        column_texts = normalize_column_texts(table, column)
        codes = table.get_column_codes(column)[is_code[value_index]].tolist()
        texts |= dict.fromkeys(normalize_code(column_texts[code]) for code in dict.fromkeys(codes))
    listed_codes = list(texts)[:MAX_LISTED_CODE_COUNT]
    return InputError(
        f"{table.format_location(row, value_columns[first_value_index])}: found "
        f"{quote_value(listed_codes[0])}, which looks like a missing-value code and not a "
        f"plausible value. To omit the {np.count_nonzero(is_code.any(axis=0)):,} rows with such "
        f"codes, pass --missing {format_shell_argument([*missing_codes, *listed_codes])}."
    )


def _select_person_rows(table: EncodedTable, value_columns: list[int], theta: Floats) -> Indices:
    """Return the rows that have plausible values, rejecting incomplete rows and a row of totals."""
    is_blank = np.isnan(theta)
    incomplete_cells = np.argwhere((is_blank & ~is_blank.all(axis=0)).T)
    if len(incomplete_cells):
        row, value_index = incomplete_cells[0].tolist()
        location = table.format_location(row, value_columns[value_index])
        raise InputError(f"{location}: this plausible value is missing, but the row has others.")
    rows = np.flatnonzero(~is_blank[0])
    if not len(rows):
        raise InputError(f"{table.source_name}: every plausible value is missing.")
    preceding_totals = theta[:, rows[:-1]].sum(axis=1)
    if len(rows) > 2 and np.allclose(theta[:, rows[-1]], preceding_totals, rtol=1e-4):
        location = table.format_location(int(rows[-1]), value_columns[0])
        raise InputError(f"{location}: this row is a total. Delete it.")
    return rows
