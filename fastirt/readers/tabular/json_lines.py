"""Conversion of JSON Lines, with one object per person, to an `EncodedTable`."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastirt.data.name_matching import is_id_name
from fastirt.errors import InputError
from fastirt.readers.tabular.dataframes import encode_in_memory_source
from fastirt.readers.tabular.encoded_table import (
    EncodedTable,
    FullColumnSelector,
    create_factorizer,
)
from fastirt.utils.formatting import format_name_list

_ITEM_FIELD = "item"
_SUBJECT_FIELD = "subject_id"  # as py-irt writes
_RESPONSES_FIELD = "responses"
_RECORD_START_PATTERN = re.compile(r"[^\s,\[\]]")


def encode_json_lines(
    source_name: str, text: str, id_field: str | None, select_full_columns: FullColumnSelector
) -> EncodedTable:
    """Encode the JSON objects in `text`.

    Flat objects give a wide table. Objects such as
    ``{"subject_id": "ann", "responses": {"q1": 1}}`` give a long table, whose persons are
    identified by `id_field` or else by ``subject_id``, or by the field that is named like an ID.
    """
    _, first_record = next(_iterate_records(source_name, text))
    if isinstance(first_record.get(_RESPONSES_FIELD), dict):
        person_fields = [
            field for field in first_record if field not in (_ITEM_FIELD, _RESPONSES_FIELD)
        ]
        return _encode_nested_records(source_name, text, person_fields, id_field)
    line_numbers, records = zip(*_iterate_records(source_name, text), strict=True)
    table = encode_in_memory_source(source_name, list(records), select_full_columns)
    return replace(table, line_numbers=np.array(line_numbers))


def _encode_nested_records(
    source_name: str, text: str, person_fields: list[str], id_field: str | None
) -> EncodedTable:
    if id_field is None and _SUBJECT_FIELD in person_fields:
        id_field = _SUBJECT_FIELD
    id_fields = [id_field] if id_field else list(filter(is_id_name, person_fields))
    if not id_fields:
        raise InputError(
            f'{source_name}: the lines have no "subject_id". Name their ID field with --id.'
        )
    header = [_ITEM_FIELD, _RESPONSES_FIELD, *person_fields]
    full_columns = range(len(header))
    max_row_count = text.count(":")  # every response follows a colon
    factorizer = create_factorizer(source_name, max_row_count, len(header), full_columns)
    line_numbers = np.empty(max_row_count, np.int32)
    row_count = 0
    for line_number, record in _iterate_records(source_name, text):
        if not isinstance(record.get(_RESPONSES_FIELD), dict):
            raise InputError(
                f'{source_name}, line {line_number}: expected a "responses" object that maps '
                "each item to its response."
            )
        responses = record[_RESPONSES_FIELD] or {"": None}  # keeps a person without responses
        person_values = list(map(record.get, person_fields))
        factorizer.encode_values(list(responses), 1, row_count, 0)
        factorizer.encode_values(list(responses.values()), 1, row_count, 1)
        factorizer.encode_values(person_values * len(responses), len(person_fields), row_count, 2)
        line_numbers[row_count : row_count + len(responses)] = line_number
        row_count += len(responses)
    table = replace(
        EncodedTable.from_factorizer(source_name, header, factorizer, full_columns, row_count),
        line_numbers=line_numbers[:row_count],
        long_columns=(id_fields[0], _ITEM_FIELD, _RESPONSES_FIELD),
    )
    if len(id_fields) > 1:
        _validate_equivalent_ids(table, id_fields)
    return table


def _validate_equivalent_ids(table: EncodedTable, id_fields: list[str]) -> None:
    """Reject `id_fields` that divide the rows of `table` into persons in different ways."""
    first_codes, *other_codes = [table.full_codes[table.header.index(name)] for name in id_fields]
    if not all(np.array_equal(first_codes, codes) for codes in other_codes):
        raise InputError(
            f"{table.source_name}: each of the fields {format_name_list(id_fields)} could identify "
            "the persons, and they disagree. Name the right one with --id."
        )


def _iterate_records(source_name: str, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its line number, skipping the brackets and commas of a JSON array."""
    decoder = json.JSONDecoder(object_pairs_hook=_build_unique_mapping)
    line_number = 1
    record_start = 0
    record_end = 0
    while match := _RECORD_START_PATTERN.search(text, record_end):
        line_number += text.count("\n", record_start, match.start())
        record_start = match.start()
        try:
            record, record_end = decoder.raw_decode(text, record_start)
        except (ValueError, RecursionError) as error:
            error_line = getattr(error, "lineno", line_number)
            reason = getattr(error, "msg", error)
            raise InputError(
                f"{source_name}, line {error_line}: this is not valid JSON ({reason})."
            ) from None
        if not isinstance(record, dict):
            raise InputError(
                f"{source_name}, line {line_number}: expected a JSON object for each person."
            )
        yield line_number, record


def _build_unique_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a field name occurs twice")
    return mapping
