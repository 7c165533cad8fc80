"""The conditions of --where, which select rows."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastirt.data.labels import is_blank, normalize_code, sort_labels
from fastirt.data.name_matching import find_column_index
from fastirt.errors import InputError
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Booleans, Indices
from fastirt.utils.formatting import format_count, format_name_list, quote_value

_CONDITION_PATTERN = re.compile(r"(?s)([^=]*?)(!=|==?)(.*)")


class RowCondition(NamedTuple):
    """A condition, written as `text`: the column `column_name` has, or lacks, one of `values`."""

    text: str
    column_name: str
    values: list[str]
    is_negated: bool


def parse_conditions(texts: Iterable[str]) -> list[RowCondition]:
    """Parse `texts`, such as ``wave=2``, ``site=A|B`` and ``status!=test``."""
    conditions = []
    for text in texts:
        match = _CONDITION_PATTERN.fullmatch(text)
        if match is None or match[1].endswith(("<", ">")):
            raise InputError(
                f"--where is {quote_value(text)}; expected COLUMN=VALUE or COLUMN!=VALUE, with | "
                "between several values."
            )
        values = [value.strip() for value in match[3].split("|")]
        conditions.append(RowCondition(text, match[1].strip(), values, match[2] == "!="))
    return conditions


def select_matching_rows(
    table: EncodedTable, conditions: Iterable[RowCondition]
) -> tuple[Indices, list[str]]:
    """Return the rows of `table` that meet all `conditions`, and notes on what each dropped."""
    is_kept = np.ones(table.row_count, dtype=bool)
    notes = []
    for condition in conditions:
        column = find_column_index(
            table.source_name, table.header, condition.column_name, "--where"
        )
        is_match = np.zeros(len(table.distinct_texts[column]), dtype=bool)
        for value in condition.values:
            value_flags = _flag_matching_texts(table, column, value)
            if not value_flags.any():
                notes.append(f"No row has {quote_value(value)} in {condition.column_name}.")
            is_match |= value_flags
        previous_count = int(is_kept.sum())
        is_kept &= is_match[table.get_column_codes(column)] != condition.is_negated
        if not is_kept.any():
            values = format_name_list(sort_labels(table.distinct_texts[column][1:]), 12)
            raise InputError(
                f"{table.source_name}: --where {quote_value(condition.text)} leaves no rows. The "
                f"column has {values or 'only empty cells'}."
            )
        notes.append(
            f"--where {quote_value(condition.text)} dropped {previous_count - is_kept.sum():,} of "
            f"{format_count(previous_count, 'row')}."
        )
    return np.flatnonzero(is_kept), notes


def _flag_matching_texts(table: EncodedTable, column: int, value: str) -> Booleans:
    """Return whether each text of `column` is `value`, or has it as its value label."""
    texts = table.distinct_texts[column]
    metadata = table.get_column_metadata(column)
    if not value:
        return np.array([is_blank(text) or text in metadata.missing_codes for text in texts])
    # The IDs 007 and 7 are different persons, so a unique exact match excludes other spellings.
    if value in texts and len(texts) > table.row_count:
        return np.array([text == value for text in texts])
    code = normalize_code(value)
    labels = metadata.value_labels
    return np.array(
        [code in (normalize_code(text), normalize_code(labels.get(text, text))) for text in texts]
    )
