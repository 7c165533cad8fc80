"""Checks that the responses link every group, and the anchor items, to one scale."""

from collections.abc import Collection, Sequence

import numpy as np

from fastirt.data.labels import BLANK_GROUP_NAME
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.model.latent.groups import (
    MIN_GROUP_SIZE,
    Groups,
    count_represented_persons,
    read_groups,
)
from fastirt.utils.arrays import Array, Booleans, Floats
from fastirt.utils.formatting import (
    format_count,
    format_name_list,
    format_shell_argument,
    pluralize,
    quote_value,
)

# A link is weak unless it has this many common items, each with this many responses.
MIN_LINK_ITEMS = 4
MIN_LINK_RESPONSES = 10
MAX_LISTED_GROUPS = 8


def validate_group_connectivity(
    responses: Responses,
    group_column: str | None,
    reference: str | None,
    is_anchor: Sequence[bool],
) -> list[str]:
    """Raise InputError if a group cannot be linked to the scale, and return notes on weak links.

    The groups are the values of `group_column` in `responses`. The scale is defined by the items
    where `is_anchor` is true or, if there are none, by the group `reference`.
    """
    anchor_mask = np.array(is_anchor, dtype=bool)
    if group_column is None and not anchor_mask.any():
        return []
    groups = read_groups(responses, group_column, reference)
    person_counts = count_represented_persons(responses)
    respondent_counts = np.where(responses.response_counts > 0, person_counts, 0.0)
    group_sizes = np.bincount(groups.group_indices, respondent_counts, len(groups.labels))
    if not group_sizes.any():
        return []  # validate_responses reports data without responses
    _validate_group_sizes(groups, group_sizes, group_column or "", bool(anchor_mask.any()))
    response_counts = _count_responses_by_group(responses, groups, person_counts)
    coverage = np.minimum(response_counts / np.minimum(group_sizes, MIN_LINK_RESPONSES)[:, None], 1)
    weak_links = _find_weak_links(groups, coverage, anchor_mask, group_column or "")

    notes = []
    weak_groups = list(weak_links)
    for group_index in weak_groups[:MAX_LISTED_GROUPS]:
        label = quote_value(groups.labels[group_index])
        subject = "the data" if group_column is None else f"group {label}"
        item_names = [responses.item_names[item_index] for item_index in weak_links[group_index]]
        notes.append(_describe_weak_link(subject, item_names))
    if other_labels := [groups.labels[index] for index in weak_groups[MAX_LISTED_GROUPS:]]:
        notes.append(f"Other groups have weak links too: {format_name_list(other_labels)}.")
    if groups.labels[-1] == BLANK_GROUP_NAME:
        notes.append(
            f"Persons with no {quote_value(group_column or '')} form a separate group, "
            f"{BLANK_GROUP_NAME}, with {format_count(round(group_sizes[-1]), 'respondent')}."
        )
    return notes


def validate_anchor_responses(responses: Responses, anchor_items: Collection[str]) -> None:
    """Raise InputError if the `responses` to `anchor_items` cannot locate the population."""
    is_anchor = np.array([item in anchor_items for item in responses.item_names])
    is_included = is_anchor[responses.item_index]
    if responses.sampling_weights is not None:
        is_included &= np.repeat(responses.sampling_weights > 0, responses.response_counts)
    item_index = responses.item_index[is_included]
    category_index = responses.category_index[is_included]
    anchor_names = format_name_list(list(anchor_items))
    if not len(category_index):
        raise InputError(
            f"There are no responses to the anchors ({anchor_names}), so the other items "
            "cannot be linked to the bank's scale."
        )
    highest_category = (responses.category_counts - 1).astype(np.uint8)
    all_lowest = not category_index.any()
    if all_lowest or np.all(category_index == highest_category[item_index]):
        raise InputError(
            f"Every response to the anchors ({anchor_names}) is in the "
            f"{'lowest' if all_lowest else 'highest'} category, so the population mean is "
            "not identified."
        )
    if responses.category_counts.sum() == 2:
        raise InputError("One binary item cannot identify both the population mean and sd.")


def _validate_group_sizes(
    groups: Groups, group_sizes: Array, group_column: str, has_anchors: bool
) -> None:
    if not group_sizes.all():
        raise InputError(
            f"--group {quote_value(group_column)}: there are no responses in "
            f"{_format_groups(groups, group_sizes == 0)}, so there is no mean to estimate. "
            "Remove those rows, or put them in another group."
        )
    reference_size = group_sizes[groups.reference_index]
    if not has_anchors and reference_size < MIN_GROUP_SIZE <= group_sizes.max():
        largest_group = groups.labels[group_sizes.argmax()]
        raise InputError(
            f"Group {quote_value(groups.labels[groups.reference_index])} is too small to set the "
            f"scale, with {format_count(round(reference_size), 'respondent')}. "
            f"Pass --reference {format_shell_argument([largest_group])}."
        )


def _count_responses_by_group(responses: Responses, groups: Groups, person_counts: Floats) -> Array:
    """Return the number of responses with shape (group, item)."""
    item_count = responses.item_count
    group_offsets = np.repeat(groups.group_indices * item_count, responses.response_counts)
    response_counts = np.bincount(
        group_offsets + responses.item_index,
        weights=np.repeat(person_counts, responses.response_counts),
        minlength=len(groups.labels) * item_count,
    )
    return response_counts.reshape(-1, item_count)


def _find_weak_links(
    groups: Groups, coverage: Floats, is_anchor: Booleans, group_column: str
) -> dict[int, list[int]]:
    """Link the groups greedily, strongest first, and return the common items of each weak link.

    `coverage` has shape (group, item), and rises from 0 to 1 with the number of responses. The
    linked items are initially the anchors, or else the items of the reference group.
    """
    is_unlinked = np.ones(len(groups.labels), dtype=bool)
    if is_anchor.any():
        linked_coverage = is_anchor.astype(float)
        scale_source = "the anchors"
    else:
        is_unlinked[groups.reference_index] = False
        linked_coverage = coverage[groups.reference_index]
        scale_source = f"group {quote_value(groups.labels[groups.reference_index])}"
    link_strength = np.minimum(coverage, linked_coverage).sum(axis=1)
    weak_links = {}
    while is_unlinked.any():
        candidate_strength = np.where(is_unlinked, link_strength, 0.0)
        if not candidate_strength.any():
            replaced_flags = "--group and --anchor" if is_anchor.any() else "--group"
            raise InputError(
                f"No chain of common items links {scale_source} to "
                f"{_format_groups(groups, is_unlinked)}, so a "
                "difference in theta is confounded with a difference in item difficulty. Add "
                "common items or anchors that they responded to, or fit them separately "
                f"with --each {format_shell_argument([group_column])} in place of {replaced_flags}."
            )
        group_index = int(np.argmax(candidate_strength))
        group_coverage = coverage[group_index]
        if link_strength[group_index] < min(MIN_LINK_ITEMS, group_coverage.sum()) - 0.5:
            weak_links[group_index] = np.flatnonzero(group_coverage * linked_coverage).tolist()
        is_unlinked[group_index] = False
        if np.any(group_coverage > linked_coverage):
            linked_coverage = np.maximum(linked_coverage, group_coverage)
            link_strength = np.minimum(coverage, linked_coverage).sum(axis=1)
    return weak_links


def _describe_weak_link(subject: str, item_names: Sequence[str]) -> str:
    qualifier = "" if len(item_names) < MIN_LINK_ITEMS else ", with few responses"
    return (
        f"Weak link: {subject} is linked to the scale only by "
        f"{format_name_list(item_names)}{qualifier}."
    )


def _format_groups(groups: Groups, is_selected: Booleans) -> str:
    labels = [quote_value(groups.labels[index]) for index in np.flatnonzero(is_selected).tolist()]
    return f"{pluralize(len(labels), 'group')} {format_name_list(labels)}"
