"""Checks of responses before a fit. A note is informative; a refusal prevents the fit."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.kernels.responses.sparse_reductions import find_connected_items
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import (
    format_name_list,
    format_remainder,
    format_shell_argument,
    pluralize,
    quote_value,
)
from fastirt.utils.notes import Information
from fastirt.validation.item_statistics import ItemStatistics
from fastirt.validation.key_checks import describe_miskeyed_items, find_unselected_keys
from fastirt.validation.report import ValidationReport

MAX_LISTED_ITEMS = 8
MAX_ITEMS_IN_SUGGESTED_OPTION = 200
MAX_LISTED_BOOKLETS = 4
MAX_LISTED_BOOKLET_ITEMS = 4
# Disconnected booklets with a smaller proportion of all responses have a negligible effect.
MAX_DISCONNECTED_PROPORTION = 0.02


class _Finding(NamedTuple):
    message: str
    prevents_fit: bool = False


def validate_responses(
    responses: Responses, *, signed: bool = False, anchor_items: Collection[str] = ()
) -> list[str]:
    """Return a summary of `responses` followed by notes, or raise InputError with the refusals.

    `signed` and `anchor_items` are as in `build_validation_report`.
    """
    report = build_validation_report(responses, signed=signed, anchor_items=anchor_items)
    if report.refusals:
        raise InputError("\n".join(report.refusals))
    return [Information(report.summary), *report.notes]


def build_validation_report(
    responses: Responses, *, signed: bool = False, anchor_items: Collection[str] = ()
) -> ValidationReport:
    """Run every check on `responses`.

    If `signed` is true, reverse-keyed items are allowed. Booklets that contain any of
    `anchor_items` count as linked.
    """
    anchor_items = frozenset(anchor_items)
    statistics = ItemStatistics(responses, anchor_items)
    findings = list(_run_checks(statistics, signed, anchor_items))
    notes = [finding.message for finding in findings if not finding.prevents_fit]
    refusals = [finding.message for finding in findings if finding.prevents_fit]
    metadata = responses.read_metadata
    if metadata is not None:
        notes = [*metadata.notes, *notes]
        refusals = [f"{metadata.source_name}: {refusal}" for refusal in refusals]
    return ValidationReport(statistics, notes, refusals)


def _run_checks(
    statistics: ItemStatistics, signed: bool, anchor_items: Collection[str]
) -> Iterator[_Finding]:
    if not statistics.response_counts.any():
        yield _Finding("There are no responses to any item.", prevents_fit=True)
        return
    responses = statistics.responses
    metadata = responses.read_metadata
    miskey_descriptions = {} if metadata is None else describe_miskeyed_items(statistics, metadata)
    yield from _check_key(responses, miskey_descriptions)
    if not signed:
        yield from _check_item_directions(statistics, miskey_descriptions)
    yield from _check_booklets(statistics, anchor_items)
    yield from _check_categories(statistics)
    yield from _check_persons(responses)


def _select_item_names(responses: Responses, selection: Array | Sequence[int]) -> list[str]:
    """Return the names of the items in `selection`, which is a mask or a sequence of indices."""
    return [responses.item_names[index] for index in np.arange(responses.item_count)[selection]]


def _format_items(responses: Responses, selection: Array | Sequence[int]) -> str:
    return format_name_list(_select_item_names(responses, selection))


def _check_key(responses: Responses, miskey_descriptions: dict[int, str]) -> Iterator[_Finding]:
    miskeyed_items = list(miskey_descriptions)
    for item_index in miskeyed_items[:MAX_LISTED_ITEMS]:
        item_name = quote_value(responses.item_names[item_index])
        yield _Finding(f"{item_name} may be miskeyed: {miskey_descriptions[item_index]}.")
    if remaining_items := miskeyed_items[MAX_LISTED_ITEMS:]:
        yield _Finding(
            f"Other items may be miskeyed too: {_format_items(responses, remaining_items)}."
        )
    metadata = responses.read_metadata
    if metadata is not None and (unselected_keys := find_unselected_keys(metadata)):
        yield _Finding(
            f"No person selected the key of {_format_items(responses, unselected_keys)}."
        )


def _check_item_directions(
    statistics: ItemStatistics, miskey_descriptions: dict[int, str]
) -> Iterator[_Finding]:
    responses = statistics.responses
    item_rest = statistics.item_rest
    is_reversed = item_rest.is_clearly_negative
    # The maximum of n standard normal variables is about sqrt(2 log n).
    critical_value = max(2, np.sqrt(2 * np.log(responses.item_count)))
    is_possibly_reversed = (item_rest.z_scores < -critical_value) & ~is_reversed
    if is_possibly_reversed.any():
        yield _Finding(
            "A negative item-rest correlation suggests reverse keying in "
            f"{_format_items(responses, is_possibly_reversed)}."
        )
    reversed_items = np.flatnonzero(is_reversed).tolist()
    if not reversed_items:
        return
    descriptions = []
    for item_index in reversed_items[:MAX_LISTED_ITEMS]:
        evidence = (
            miskey_descriptions.get(item_index) or f"{item_rest.coefficients[item_index]:.2f}"
        )
        descriptions.append(f"{responses.item_names[item_index]} ({evidence})")
    message = (
        f"{', '.join(descriptions)}{format_remainder(len(reversed_items) - MAX_LISTED_ITEMS)} "
        f"{pluralize(len(reversed_items), 'appears', 'appear')} reverse-keyed, with a negative "
        f"item-rest correlation. {_suggest_reversal_remedy(responses, reversed_items)}"
    )
    if len(reversed_items) > 1:
        message += " If the test is not unidimensional, fit each scale separately."
    yield _Finding(message, prevents_fit=True)


def _suggest_reversal_remedy(responses: Responses, reversed_items: list[int]) -> str:
    metadata = responses.read_metadata
    key_scores = None if metadata is None else metadata.key_scores
    if key_scores is not None and (keyed_items := [i for i in reversed_items if key_scores[i]]):
        # --signed would reward a wrong option, so it is no remedy for a miskeyed item.
        argument = format_shell_argument(_select_item_names(responses, keyed_items))
        return f"Correct the key or, if no option is correct, pass --exclude {argument}."
    already_reversed = set() if metadata is None else metadata.reversed_items
    items_to_reverse = sorted(set(reversed_items) ^ already_reversed)
    if "reversed" in responses.item_info:
        remedy = "Correct the column reversed of --item-info"
    elif not items_to_reverse:
        remedy = "Omit --reverse"
    elif len(items_to_reverse) > MAX_ITEMS_IN_SUGGESTED_OPTION:
        remedy = "Reverse-score them with --reverse"
    else:
        item_names = _select_item_names(responses, items_to_reverse)
        remedy = f"Pass --reverse {format_shell_argument(item_names)}"
    return f"{remedy}, or pass --signed to allow negative discrimination."


def _check_booklets(
    statistics: ItemStatistics, anchor_items: Collection[str]
) -> Iterator[_Finding]:
    """Report the connected components of items, where a person connects the items they took."""
    responses = statistics.responses
    item_components = find_connected_items(
        responses.row_offsets, responses.item_index, responses.item_count
    )
    if anchor_items:
        anchor_components = item_components[[item in anchor_items for item in responses.item_names]]
        merged_component = anchor_components.min(initial=responses.item_count)
        item_components[np.isin(item_components, anchor_components)] = merged_component
    response_counts = np.bincount(item_components, statistics.response_counts)
    component_count = np.count_nonzero(response_counts)
    if component_count < 2:
        return
    components = np.argsort(-response_counts, kind="stable")[:component_count]
    booklet_descriptions = []
    for component in components[:MAX_LISTED_BOOKLETS]:
        item_names = _select_item_names(responses, item_components == component)
        booklet_descriptions.append(f"[{format_name_list(item_names, MAX_LISTED_BOOKLET_ITEMS)}]")
    if component_count > MAX_LISTED_BOOKLETS:
        booklet_descriptions.append("...")
    description = (
        f"{component_count:,} booklets share no items, so the responses cannot link them to one "
        f"scale: {'; '.join(booklet_descriptions)}."
    )
    if 1 - response_counts[components[0]] / response_counts.sum() < MAX_DISCONNECTED_PROPORTION:
        yield _Finding(f"{description} Only the population distribution links the small booklets.")
    else:
        yield _Finding(
            f"{description} Link them with --anchor BANK, or fit them one at a time"
            f"{_suggest_booklet_items(responses, item_components == components[0])}.",
            prevents_fit=True,
        )


def _suggest_booklet_items(responses: Responses, is_in_booklet: Array) -> str:
    item_names = _select_item_names(responses, is_in_booklet)
    if len(item_names) > MAX_ITEMS_IN_SUGGESTED_OPTION:
        return " with --items"
    return f", the first with --items {format_shell_argument(item_names)}"


def _check_categories(statistics: ItemStatistics) -> Iterator[_Finding]:
    responses = statistics.responses
    is_observed = statistics.category_frequencies > 0
    observed_counts = statistics.sum_by_item(is_observed.astype(np.intp))
    for is_affected, description in (
        (observed_counts == 0, "There are no responses to"),
        (observed_counts == 1, "All responses are identical in"),
    ):
        if is_affected.any():
            item_names = _format_items(responses, is_affected)
            yield _Finding(
                f"{description} {item_names}. Such items' parameters depend on the prior."
            )
    is_empty = ~is_observed & (observed_counts[statistics.category_item_indices] > 1)
    empty_categories = [
        f"{responses.category_labels[item_index][score]} in {responses.item_names[item_index]}"
        for item_index, score in zip(
            statistics.category_item_indices[is_empty].tolist(),
            statistics.category_scores[is_empty].tolist(),
            strict=True,
        )
    ]
    if empty_categories:
        yield _Finding(
            f"No person responded {format_name_list(empty_categories)}. Empty response "
            "categories are retained, and their thresholds depend on the prior."
        )


def _check_persons(responses: Responses) -> Iterator[_Finding]:
    nonrespondents = list(map(str, responses.person_ids[responses.response_counts == 0]))
    if nonrespondents:
        yield _Finding(f"Some persons have no responses: {format_name_list(nonrespondents)}.")
    metadata = responses.read_metadata
    if responses.has_row_number_ids or (metadata is not None and metadata.has_unique_ids):
        return
    person_ids = list(map(str, responses.person_ids.tolist()))
    if len(set(person_ids)) < len(person_ids):
        duplicate_ids = [
            person_id or "(blank)" for person_id, count in Counter(person_ids).items() if count > 1
        ]
        yield _Finding(
            "Rows with duplicate IDs are treated as different persons: "
            f"{format_name_list(duplicate_ids)}."
        )
