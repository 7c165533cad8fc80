"""Rows that give the answer key or the maximum scores, as scanners and grade books write them."""

from typing import TYPE_CHECKING

import numpy as np

from fastirt.data.labels import normalize_code, parse_float
from fastirt.data.name_matching import match_item_names
from fastirt.readers.responses.non_data_rows import (
    build_row_error,
    find_boundary_rows,
    find_labeled_rows,
)
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.formatting import quote_value

if TYPE_CHECKING:
    from fastirt.readers.recoding.answer_key import AnswerKey

_KEY_LABEL_PATTERN = r"(answer |scoring )?keys?|answers|correct( answers?| responses?)?|solutions?"
# A bare "Max" is a first name, so it is not among these.
_MAXIMUM_LABEL_PATTERN = r"maximum|max(imum)? (points?|scores?|marks?)|points possible|out of"
_PERSON_HINT = " If it is a person, change the ID."


def drop_reference_rows(
    table: EncodedTable, key: AnswerKey | None
) -> tuple[EncodedTable, list[str]]:
    """Return `table` without a row of keys or of maximum scores, and a note for each.

    Such a row is recognized by its label, and refused unless its values agree with `key` or with
    the other rows.
    """
    boundary_rows = find_boundary_rows(table)
    key_rows = find_labeled_rows(table, boundary_rows, _KEY_LABEL_PATTERN)
    maximum_rows = find_labeled_rows(table, boundary_rows, _MAXIMUM_LABEL_PATTERN)
    notes_by_row = {}
    for row, column in (key_rows | maximum_rows).items():
        description = "the answer key" if row in key_rows else "the maximum scores"
        if key is None and not _has_maxima(table, row, column):
            hint = " Give the key in a file of its own with --key FILE." if row in key_rows else ""
            raise build_row_error(table, [row], column, description, hint + _PERSON_HINT)
        if key is not None and row in key_rows and (name := _find_key_mismatch(table, row, key)):
            hint = f" It differs from {key.source_name} for {quote_value(name)}."
            raise build_row_error(table, [row], column, description, hint + _PERSON_HINT)
        text = quote_value(table.get_cell_text(row, column))
        notes_by_row[row] = f"The row {text} has {description}, and is not read as a person."
    if not notes_by_row:
        return table, []
    rows = np.delete(np.arange(table.row_count), list(notes_by_row))
    return table.filter_rows(rows), list(notes_by_row.values())


def _find_key_mismatch(table: EncodedTable, row: int, key: AnswerKey) -> str | None:
    """Return the first item for which `row` has not a correct option of `key`, or None."""
    if key.item_names is None or not table.has_header:
        last_columns = range(len(table.header))[::-1]
        column_scores = dict(zip(last_columns, key.option_scores[::-1], strict=False))
    else:
        scores_by_name = dict(zip(key.item_names, key.option_scores, strict=True))
        matches = match_item_names(table.header, key.item_names)
        column_scores = {column: scores_by_name[name] for column, name in matches}
    for column, scores in column_scores.items():
        is_keyed = scores and not table.exceeds_code_limit(column)
        if is_keyed and not scores.get(normalize_code(table.get_cell_text(row, column))):
            return table.header[column]
    return None


def _has_maxima(table: EncodedTable, row: int, label_column: int) -> bool:
    """Return whether, in most columns where `row` has a number, no number up to 6 exceeds it.

    Larger numbers are ignored, because they may be missing codes.
    """
    flags = []
    for column, texts in enumerate(table.distinct_texts):
        if column == label_column or table.exceeds_code_limit(column):
            continue
        if (maximum := parse_float(table.get_cell_text(row, column))) is not None:
            values = [value for value in map(parse_float, texts) if value is not None]
            flags.append(not any(maximum < value <= 6 for value in values))
    return 2 * sum(flags) > len(flags)
