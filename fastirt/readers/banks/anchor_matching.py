"""Matching of a bank's items and categories to the responses that are linked to its scale."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastirt.data.labels import normalize_code, parse_float
from fastirt.data.name_matching import match_bank_items, match_names
from fastirt.data.read_metadata import ReadMetadata
from fastirt.data.responses import MISSING_CATEGORY, Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.readers.recoding.bank_categories import resolve_bank_categories
from fastirt.readers.recoding.categories import CategoryLabels
from fastirt.readers.recoding.missing_codes import (
    build_missing_code_map,
    find_text_category,
    format_missing_hint,
)
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value

MAX_LISTED_CATEGORIES = 12


def apply_bank_category_labels(options: DataOptions, bank: Bank) -> DataOptions:
    """Return `options` with the non-numeric category labels that all items of `bank` share.

    Non-numeric labels have no intrinsic order, so the bank's order applies to new items too.
    `options` is unchanged if it has categories or a key, or if the bank has no such labels.
    """
    distinct_labels = set(bank.category_labels or ())
    if options.categories or options.key is not None or len(distinct_labels) != 1:
        return options
    (labels,) = distinct_labels
    is_numeric = all(parse_float(normalize_code(label)) is not None for label in labels)
    return options if is_numeric else replace(options, categories=labels)


def match_anchors(
    responses: Responses, bank: Bank, options: DataOptions, by_position: bool = False
) -> tuple[Responses, Bank]:
    """Find the items of `bank` in `responses`, and give both the same names and categories.

    Parameters
    ----------
    responses : Responses
        The responses, with their read metadata.
    bank : Bank
        The candidate anchor items.
    options : DataOptions
        The options with which `responses` was read.
    by_position : bool, default False
        Whether the data has no item names. It then matches if it has a column for each item.

    Returns
    -------
    responses : Responses
        The responses, with the anchor items recoded to the bank's categories.
    anchors : Bank
        The matched items, with their names in the data.
    """
    matches = _match_items(responses, bank, options, by_position)
    anchor_indices = [item_index for item_index, _ in matches]
    anchors = replace(
        bank.select_items([bank_item for _, bank_item in matches]),
        items=tuple(responses.item_names[item_index] for item_index in anchor_indices),
    )
    if _get_metadata(responses).key_scores is None:  # the key may be the bank's own
        category_labels = _resolve_category_labels(responses, anchors, anchor_indices, options)
        responses = _recode_responses(responses, category_labels, options)
    anchor_labels = tuple(responses.category_labels[item_index] for item_index in anchor_indices)
    for item, labels, category_count in zip(
        anchors.items, anchor_labels, anchors.category_counts, strict=True
    ):
        if len(labels) != category_count:
            raise InputError(
                f"The key gives {quote_value(item)} {len(labels)} score categories, "
                f"but the bank has {category_count}."
            )
    return responses, replace(anchors, category_labels=anchor_labels)


def _get_metadata(responses: Responses) -> ReadMetadata:
    assert responses.read_metadata is not None
    return responses.read_metadata


def _match_items(
    responses: Responses, bank: Bank, options: DataOptions, by_position: bool
) -> list[tuple[int, str]]:
    """Return the index in `responses` and the name in `bank` of each matched item."""
    if by_position and responses.item_count == bank.item_count:
        return list(enumerate(bank.items))
    metadata = _get_metadata(responses)
    excluded_anchors = [name for _, name in match_names(metadata.excluded_names, bank.items)]
    if excluded_anchors and not match_names(responses.item_names, bank.items):
        reason = "--items excludes" if options.items else "there are no responses to"
        raise InputError(
            f"{metadata.source_name}: {reason} the anchors ({format_name_list(excluded_anchors)}), "
            "so the other items cannot be linked to the bank's scale."
        )
    return match_bank_items(metadata.source_name, responses.item_names, bank.items)


def _resolve_category_labels(
    responses: Responses, anchors: Bank, anchor_indices: list[int], options: DataOptions
) -> list[CategoryLabels]:
    """Return the labels of every item in `responses`, using the bank's for the anchors."""
    declared_labels = parse_list_option(options.categories)
    if anchors.category_counts.min() < len(declared_labels):
        # The anchors differ in length, so --categories does not determine a new item's length.
        category_labels = _trim_unused_top_categories(responses)
    else:
        category_labels = list(responses.category_labels)
    metadata = _get_metadata(responses)
    items_by_declaration: dict[CategoryLabels, list[int]] = defaultdict(list)
    for item in anchor_indices:
        labels = declared_labels
        if item in metadata.declared_items:
            labels = responses.category_labels[item][
                :: -1 if item in metadata.reversed_items else 1
            ]
        items_by_declaration[labels].append(item)
    for declaration, items in items_by_declaration.items():
        anchor_labels = resolve_bank_categories(
            [responses.item_names[item] for item in items],
            anchors.categories_by_item,
            declaration,
            {rank for rank, item in enumerate(items) if item in metadata.reversed_items},
        )
        for item, labels in zip(items, anchor_labels, strict=True):
            category_labels[item] = labels
    return category_labels


def _trim_unused_top_categories(responses: Responses) -> list[CategoryLabels]:
    """Return each item's labels up to its highest response, unless it is reversed or declared."""
    metadata = _get_metadata(responses)
    complete_items = metadata.reversed_items | metadata.declared_items
    highest_category = np.ones(responses.item_count, dtype=np.uint8)
    np.maximum.at(highest_category, responses.item_index, responses.category_index)
    return [
        labels if item_index in complete_items else labels[: highest_category[item_index] + 1]
        for item_index, labels in enumerate(responses.category_labels)
    ]


def _recode_responses(
    responses: Responses, category_labels: list[CategoryLabels], options: DataOptions
) -> Responses:
    """Return `responses` with category indices that refer to `category_labels`."""
    if tuple(category_labels) == responses.category_labels:
        return responses
    category_map = _build_category_map(responses, category_labels)
    if options.wrong:
        _validate_wrong_codes(responses, category_labels, options, category_map)
    item_offsets = responses.category_offsets[responses.item_index]
    category_index = category_map[item_offsets + responses.category_index]
    is_unmatched = category_index == MISSING_CATEGORY
    if is_unmatched.any():
        raise _build_unmatched_category_error(
            responses, int(np.argmax(is_unmatched)), category_labels, options
        )
    return replace(responses, category_labels=tuple(category_labels), category_index=category_index)


def _build_category_map(
    responses: Responses, category_labels: list[CategoryLabels]
) -> NDArray[np.uint8]:
    """Return the new index of each category of each item, or `MISSING_CATEGORY` if it has none."""
    category_map = []
    for old_labels, new_labels in zip(responses.category_labels, category_labels, strict=True):
        new_indices = {normalize_code(label): index for index, label in enumerate(new_labels)}
        category_map += [
            new_indices.get(normalize_code(label), MISSING_CATEGORY) for label in old_labels
        ]
    return np.array(category_map, dtype=np.uint8)


def _build_missing_code_map(options: DataOptions) -> Mapping[str, int]:
    return build_missing_code_map(
        parse_list_option(options.missing), parse_list_option(options.wrong)
    )


def _build_unmatched_category_error(
    responses: Responses,
    response_index: int,
    category_labels: list[CategoryLabels],
    options: DataOptions,
) -> InputError:
    item_index = responses.item_index[response_index]
    row = np.searchsorted(responses.row_offsets, response_index, "right") - 1
    label = responses.category_labels[item_index][responses.category_index[response_index]]
    expected_labels = format_name_list(category_labels[item_index], MAX_LISTED_CATEGORIES)
    return InputError(
        f"Person {responses.person_ids[row]}, "
        f"item {quote_value(responses.item_names[item_index])}: found {quote_value(label)}, "
        f"but the anchor's response categories are {expected_labels}. "
        f"{format_missing_hint([label], _build_missing_code_map(options))} "
        "If the data uses another response scale, specify it with --categories."
    )


def _validate_wrong_codes(
    responses: Responses,
    category_labels: list[CategoryLabels],
    options: DataOptions,
    category_map: NDArray[np.uint8],
) -> None:
    """Reject --wrong codes that were read as a category which is not the anchor's lowest.

    The reader gave them the lowest observed category, and `category_map` may raise its index.
    """
    metadata = _get_metadata(responses)
    missing_code_map = _build_missing_code_map(options)
    for item_index in np.flatnonzero(category_map[responses.category_offsets[:-1]]):
        frequencies = metadata.text_frequencies[metadata.text_offsets[item_index] :]
        if not any(
            frequency and find_text_category(text, {}, missing_code_map) == 0
            for text, frequency in zip(metadata.item_texts[item_index], frequencies, strict=False)
        ):
            continue
        labels = category_labels[item_index]
        is_ascending = normalize_code(labels[0]) < normalize_code(labels[-1])
        ascending_labels = labels if is_ascending else labels[::-1]
        raise InputError(
            "--wrong assigns the lowest response category, which for the anchor "
            f"{quote_value(responses.item_names[item_index])} is {quote_value(labels[0])}. "
            f"Pass --categories {format_shell_argument(ascending_labels)}, and list the "
            "reverse-keyed items in --reverse."
        )
