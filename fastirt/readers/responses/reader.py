"""The entry point that reads any source as coded `Responses`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastirt.data.coding_rules import merge_coding_rules
from fastirt.data.labels import normalize_code
from fastirt.data.name_matching import (
    find_column_index,
    match_item_names,
)
from fastirt.data.read_metadata import ReadMetadata
from fastirt.data.responses import MISSING_CATEGORY, Responses
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.options.types import Source
from fastirt.readers.recoding.categories import BankCategories, get_bank_labels
from fastirt.readers.recoding.raw_responses import RawResponses, Recoding
from fastirt.readers.recoding.recode import recode_responses
from fastirt.readers.responses.request import ParsedTable, PersonColumn, ReadRequest
from fastirt.readers.responses.source_parsing import parse_source
from fastirt.readers.tabular.column_parsers import (
    parse_categorical_column,
    parse_count_column,
    parse_id_column,
    parse_weight_column,
)
from fastirt.utils.formatting import format_count, format_name_list
from fastirt.utils.notes import Information

if TYPE_CHECKING:
    from fastirt.items.bank import Bank
    from fastirt.readers.recoding.answer_key import AnswerKey
    from fastirt.readers.responses.item_info import ItemInfo

_DEFAULT_OPTIONS = DataOptions()


def read_responses(
    source: Source,
    options: DataOptions = _DEFAULT_OPTIONS,
    *,
    person_columns: Sequence[str] = (),
    covariates: Sequence[str] = (),
    bank_categories: BankCategories | None = None,
    split_column: str | None = None,
    coding_bank: Bank | None = None,
) -> Responses:
    """Read `source` and recode its cells as response categories.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, an array, a data frame, a mapping or a
        list of rows.
    options
        How to read and recode the source.
    person_columns
        The names of columns that describe persons. They are not items, and are returned in
        ``Responses.person_columns``.
    covariates
        Further person columns, as names or glob patterns.
    bank_categories
        For each item of a bank, its category labels or its number of categories. Only these items
        are read, in the order of the bank.
    split_column
        A column that divides the data into studies. The same ID in two studies is two persons.
    coding_bank
        A bank whose coding rules, if it has any, complete `options`.
    """
    key = None
    if options.key is not None:
        from fastirt.readers.recoding.answer_key import read_answer_key

        key = read_answer_key(options.key, options.encoding)
    item_info = None
    if options.item_info is not None:
        from fastirt.readers.responses.item_info import read_item_info

        item_info = read_item_info(options.item_info, options.encoding)
    stored_rules = None if coding_bank is None else coding_bank.coding_rules
    parsing_options = merge_coding_rules(options, stored_rules)
    parsing_key = key
    # The key of an anchor bank lacks the new items, so it must not select the items by itself.
    if stored_rules is not None and (key is not None or bank_categories is not None):
        from fastirt.readers.recoding.stored_rules import merge_keys

        parsing_key = merge_keys(key, stored_rules)
    request = ReadRequest(
        options=parsing_options,
        person_columns=_list_person_columns(person_columns, options),
        bank_items=None if bank_categories is None else list(bank_categories),
        key=parsing_key,
        info_items=None if item_info is None else item_info.item_names,
        filter_names=(),
        split_column=split_column,
        declared_codes=_collect_declared_codes(
            parsing_options, parsing_key, item_info, bank_categories
        ),
    )
    parsed_table, covariate_names = parse_source(source, request, covariates)
    raw_responses = parsed_table.raw_responses
    if item_info is not None:
        parsed_table.notes.extend(_format_item_info_notes(item_info, parsed_table, request))
        item_info = item_info.select_items(raw_responses.item_names)
    if coding_bank is not None and stored_rules is not None:
        from fastirt.readers.recoding.stored_rules import apply_stored_rules

        options, key, rule_notes = apply_stored_rules(raw_responses, options, key, coding_bank)
        parsed_table.notes.extend(rule_notes)
    recoding = recode_responses(
        raw_responses,
        options,
        key,
        bank_categories,
        item_info=item_info,
        known_codes=request.declared_codes,
    )
    responses = _build_responses(
        parsed_table, recoding, request, [*person_columns, *covariate_names]
    )
    if item_info is not None:
        item_info.validate_models(responses.category_labels)
        responses = replace(responses, item_info=item_info.get_columns())
    frequency_weights = responses.frequency_weights
    if frequency_weights is not None and bank_categories is None and not frequency_weights.all():
        rows = np.flatnonzero(frequency_weights)
        dropped_rows = format_count(responses.person_count - len(rows), "row")
        assert responses.read_metadata is not None
        responses.read_metadata.notes.append(Information(f"--count is 0 in {dropped_rows}."))
        return responses.select_rows(rows)
    return responses


def _list_person_columns(column_names: Sequence[str], options: DataOptions) -> list[PersonColumn]:
    person_columns = [PersonColumn(name) for name in column_names]
    if options.count is not None:
        person_columns.append(PersonColumn(options.count, "--count"))
    if options.weight is not None:
        person_columns.append(PersonColumn(options.weight, "--weight"))
    return person_columns


def _collect_declared_codes(
    options: DataOptions,
    key: AnswerKey | None,
    item_info: ItemInfo | None,
    bank_categories: BankCategories | None,
) -> set[str]:
    texts: set[str] = set()
    texts.update(*map(parse_list_option, (options.categories, options.missing, options.wrong)))
    if options.recode:
        from fastirt.readers.recoding.recode_rules import parse_recode_rule

        texts.update(*(parse_recode_rule(text).code_map for text in options.recode))
    if item_info is not None:
        texts.update(*item_info.parse_categories().values())
    if key is not None:
        texts.update(*key.option_scores)
    if bank_categories is not None:
        texts.update(*map(get_bank_labels, set(bank_categories.values())))
    return set(map(normalize_code, texts))


def _build_responses(
    parsed_table: ParsedTable, recoding: Recoding, request: ReadRequest, column_names: list[str]
) -> Responses:
    """Parse the person columns `column_names` and pack the responses. Consumes `parsed_table`."""
    table = parsed_table.person_table
    id_column = parsed_table.id_column
    options = request.options

    def find_column(name: str) -> int:
        return find_column_index(table.source_name, table.header, name)

    frequency_weights = None
    if options.count is not None:
        frequency_weights = parse_count_column(table, find_column(options.count))
    sampling_weights = None
    if options.weight is not None:
        sampling_weights = parse_weight_column(table, find_column(options.weight))
    person_columns = {
        name: parse_categorical_column(table, find_column(name)) for name in column_names
    }
    if id_column is None:
        row_numbers = parsed_table.row_numbers
        if row_numbers is None:
            row_numbers = np.arange(1, table.row_count + 1)
        person_ids = row_numbers[: table.row_count]
        has_unique_ids = True
    else:
        person_ids = parse_id_column(table, id_column)
        has_unique_ids = len(table.distinct_texts[id_column]) > table.row_count
    # Free the texts before packing: a million IDs as Python strings take more memory than the
    # codes of their responses.
    table.distinct_texts = []
    metadata = _build_metadata(parsed_table, recoding, request, has_unique_ids)
    packed_responses = parsed_table.raw_responses.pack_categories(recoding.text_categories)
    return Responses(
        person_ids=person_ids,
        item_names=parsed_table.raw_responses.item_names,
        category_labels=tuple(recoding.category_labels),
        row_offsets=packed_responses.row_offsets,
        item_index=packed_responses.item_index,
        category_index=packed_responses.category_index,
        frequency_weights=frequency_weights,
        sampling_weights=sampling_weights,
        person_columns=person_columns,
        read_metadata=metadata,
        coding_rules=recoding.coding_rules,
        has_integer_ids=id_column is not None and person_ids.dtype.kind == "i",
    )


def _build_metadata(
    parsed_table: ParsedTable, recoding: Recoding, request: ReadRequest, has_unique_ids: bool
) -> ReadMetadata:
    raw_responses = parsed_table.raw_responses
    id_column = parsed_table.id_column
    selected_options = None
    if recoding.key_scores is not None:
        selected_options = _find_selected_options(raw_responses, recoding.text_categories)
    return ReadMetadata(
        source_name=raw_responses.source_name,
        id_column_name=None if id_column is None else parsed_table.person_table.header[id_column],
        has_unique_ids=has_unique_ids,
        excluded_names=parsed_table.excluded_names,
        notes=[
            *parsed_table.notes,
            *_format_exclusion_notes(parsed_table.unexpected_names, request),
            *recoding.notes,
        ],
        source_texts=raw_responses.source_texts,
        item_texts=raw_responses.item_texts,
        text_offsets=raw_responses.text_offsets,
        text_frequencies=raw_responses.text_frequencies,
        text_categories=recoding.text_categories,
        reversed_items=recoding.reversed_items,
        declared_items=recoding.declared_items,
        key_scores=recoding.key_scores,
        selected_options=selected_options,
    )


def _format_exclusion_notes(unexpected_names: list[str], request: ReadRequest) -> list[str]:
    if not unexpected_names:
        return []
    names = format_name_list(unexpected_names)
    if request.bank_items is not None:
        return [f"These are not in the bank and are excluded: {names}."]
    note = f"These are not recognized as items and are excluded: {names}."
    if request.key is not None:
        note += " To include an item that is already scored, list all items in --items."
    return [note]


def _format_item_info_notes(
    item_info: ItemInfo, parsed_table: ParsedTable, request: ReadRequest
) -> list[str]:
    """Report the rows of `item_info` that name nothing in the data, which may be misspelled."""
    data_names = [*parsed_table.raw_responses.item_names, *parsed_table.excluded_names]
    matched_names = {name for _, name in match_item_names(data_names, item_info.item_names)}
    absent_names = [name for name in item_info.item_names if name not in matched_names]
    if not absent_names or request.bank_items is not None:
        return []
    return [f"These items of --item-info are not in the data: {format_name_list(absent_names)}."]


def _find_selected_options(
    raw_responses: RawResponses, text_categories: bytes
) -> NDArray[np.uint8]:
    """Return each response's option, as the index of its first spelling in the item's texts."""
    option_indices: list[int] = []
    for texts in raw_responses.item_texts:
        codes = list(map(normalize_code, texts))
        option_indices += map(codes.index, codes)
    text_options = bytes(
        MISSING_CATEGORY if category == MISSING_CATEGORY else option_index
        for option_index, category in zip(option_indices, text_categories, strict=True)
    )
    return raw_responses.pack_categories(text_options).category_index
