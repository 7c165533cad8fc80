"""Matching the rows of a data file to the persons of a run, by ID or by position."""

from collections.abc import Sequence

import numpy as np

from fastirt.data.name_matching import find_column_index, match_names
from fastirt.data.responses import MISSING_CATEGORY, Responses
from fastirt.errors import InputError
from fastirt.readers.responses.id_detection import find_id_candidates
from fastirt.readers.tabular.column_parsers import parse_categorical_column
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Array, Indices
from fastirt.utils.formatting import format_name_list, quote_value

MAX_COMPARED_ITEMS = 30  # whose columns are compared with the run's responses
ABSENT_CODE = -1  # for a person whose ID is not in a column


def match_persons(
    table: EncodedTable, responses: Responses, id_column: str | None, used_columns: Sequence[int]
) -> EncodedTable:
    """Return the row of `table` for each row of `responses`.

    `id_column` names the column of IDs, which is otherwise detected. If an ID has several rows,
    they must agree in `used_columns`. InputError is raised if the data that both sources hold
    disagree, since `table` is then not the file that was fitted.
    """
    is_positional = responses.has_row_number_ids and id_column is None
    if is_positional:
        matched_table = _match_by_position(table, responses)
    else:
        matched_table = _match_by_id(table, responses, id_column, used_columns)
    compared_count = _compare_item_columns(matched_table, responses)
    compared_count += _compare_person_columns(matched_table, responses)
    if is_positional and not compared_count:
        raise InputError(
            f"The run has no IDs and {table.source_name} has none of its items, so the rows "
            "cannot be matched to its persons. Give the file that was fitted."
        )
    return matched_table


def _match_by_position(table: EncodedTable, responses: Responses) -> EncodedTable:
    rows = responses.person_ids - 1
    nonblank_rows = np.flatnonzero(table.codes.any(axis=1))
    has_counts = responses.frequency_weights is not None
    if responses.person_columns or has_counts or responses.sampling_weights is not None:
        table = table.select_rows(nonblank_rows)  # as the reader did
    # The file may have additional rows with a count of 0, which the run omits.
    if rows[-1] >= table.row_count or (not has_counts and len(nonblank_rows) > len(rows)):
        raise InputError(
            f"The run has {len(rows):,} rows and no IDs, but {table.source_name} has "
            f"{table.row_count:,}. Give the file that was fitted."
        )
    return table.select_rows(rows)


def _match_by_id(
    table: EncodedTable, responses: Responses, id_column: str | None, used_columns: Sequence[int]
) -> EncodedTable:
    person_ids = list(map(str, responses.person_ids.tolist()))
    if id_column is None:
        candidates = find_id_candidates(table.header)
    else:
        candidates = [find_column_index(table.source_name, table.header, id_column, "--id")]
    person_codes = {column: _encode_ids(table, column, person_ids) for column in candidates}
    absent_persons = {
        column: np.flatnonzero(codes == ABSENT_CODE) for column, codes in person_codes.items()
    }
    complete_columns = [column for column in candidates if not len(absent_persons[column])]
    if not complete_columns:
        best_column = min(candidates, key=lambda column: len(absent_persons[column]))
        absent_ids = [person_ids[person_index] for person_index in absent_persons[best_column]]
        raise InputError(
            f"{table.source_name}: column {quote_value(table.header[best_column])} lacks the run's "
            f"persons {format_name_list(absent_ids, 3)}. Give the file that was fitted, and its "
            "column of IDs with --id."
        )
    rows, *alternatives = [
        _find_person_rows(table, column, person_codes[column], used_columns)
        for column in complete_columns
    ]
    if any(np.any(alternative != rows) for alternative in alternatives):
        names = format_name_list([table.header[column] for column in complete_columns])
        raise InputError(f"{table.source_name}: each of {names} could be the run's IDs. Pass --id.")
    return table.select_rows(rows)


def _encode_ids(table: EncodedTable, column: int, person_ids: Sequence[str]) -> Indices:
    codes_by_text = {text: code for code, text in enumerate(table.distinct_texts[column])}
    return np.array([codes_by_text.get(person_id, ABSENT_CODE) for person_id in person_ids])


def _find_person_rows(
    table: EncodedTable, id_column: int, person_codes: Indices, used_columns: Sequence[int]
) -> Indices:
    """Return each person's first row. Their other rows, as in a long file, must agree with it."""
    row_codes = table.get_column_codes(id_column)
    person_rows = np.flatnonzero(np.isin(row_codes, person_codes))
    if np.array_equal(row_codes[person_rows], person_codes):
        return person_rows
    first_row_by_code = np.zeros(len(table.distinct_texts[id_column]), dtype=np.intp)
    distinct_codes, first_rows = np.unique(row_codes, return_index=True)
    first_row_by_code[distinct_codes] = first_rows
    if len(person_rows) > len(np.unique(person_codes)):
        for column in used_columns:
            values = parse_categorical_column(table, column).codes
            expected_values = values[first_row_by_code[row_codes[person_rows]]]
            conflicting_rows = person_rows[values[person_rows] != expected_values]
            if len(conflicting_rows):
                row = int(conflicting_rows[0])
                person_id = table.distinct_texts[id_column][row_codes[row]]
                first_line = table.get_line_number(int(first_row_by_code[row_codes[row]]))
                raise InputError(
                    f"{table.format_location(row, column)}: person {quote_value(person_id)} has "
                    f"another value on line {first_line}."
                )
    return first_row_by_code[person_codes]


def _compare_item_columns(table: EncodedTable, responses: Responses) -> int:
    """Validate some item columns of `table` against `responses`, and return how many.

    Under any recoding, equal cells of an item have equal categories.
    """
    matches = match_names(table.header, responses.item_names)[:MAX_COMPARED_ITEMS]
    for column, item_name in matches:
        item_index = responses.item_names.index(item_name)
        response_indices = np.flatnonzero(responses.item_index == item_index)
        response_rows = np.searchsorted(responses.row_offsets, response_indices, "right") - 1
        categories = np.full(table.row_count, MISSING_CATEGORY)
        categories[response_rows] = responses.category_index[response_indices]
        _validate_column_agrees(table, column, categories)
    return len(matches)


def _compare_person_columns(table: EncodedTable, responses: Responses) -> int:
    """Validate the columns of `table` that `responses` also holds, and return how many."""
    matches = [
        (column, name)
        for column, name in match_names(table.header, list(responses.person_columns))
        if not table.exceeds_code_limit(column) or column in table.full_codes
    ]
    for column, name in matches:
        _validate_column_agrees(table, column, responses.person_columns[name].codes)
    return len(matches)


def _validate_column_agrees(table: EncodedTable, column: int, run_values: Array) -> None:
    """Raise InputError unless rows with equal text in `column` have equal `run_values`."""
    _, first_rows, text_indices = np.unique(
        table.get_column_codes(column), return_index=True, return_inverse=True
    )
    is_different = run_values != run_values[first_rows[text_indices]]
    if np.any(is_different):
        location = table.format_location(int(np.argmax(is_different)), column)
        raise InputError(
            f"{location}: this column does not agree with the run, so these are not the persons "
            "that were fitted. Give the file that was fitted."
        )
