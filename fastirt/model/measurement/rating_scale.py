"""Determines which rating scale items have the same response categories."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastirt.data.responses import Responses
from fastirt.items.families import ItemFamily
from fastirt.utils.arrays import Floats, Indices

# An unobserved top category implies a shorter scale if this many responses were expected in it.
MIN_EXPECTED_TOP_FREQUENCY = 10


def extend_rating_scales(
    responses: Responses, families: Sequence[ItemFamily], is_anchor: Sequence[bool]
) -> Responses:
    """Return `responses` with unobserved top categories added to its rating scale items.

    An item receives the top categories of the longer items, unless several items lack them to a
    degree that chance does not explain. Items for which `is_anchor` holds keep their bank's
    categories. `families` has one entry for each item.
    """
    rating_items = [item for item, family in enumerate(families) if family.has_shared_steps]
    observed_labels = responses.category_labels
    scales = sorted({observed_labels[item] for item in rating_items}, key=len, reverse=True)
    if len(scales) < 2:
        return responses
    offsets = responses.category_offsets
    item_categories = offsets[responses.item_index] + responses.category_index
    frequencies = np.bincount(item_categories, minlength=offsets[-1]) + 0.5
    category_labels = list(observed_labels)
    for short_scale in scales[1:]:
        long_items = [
            item
            for item in rating_items
            if observed_labels[item][:-1][: len(short_scale)] == short_scale
        ]
        short_items = [
            item
            for item in rating_items
            if observed_labels[item] == short_scale and not is_anchor[item]
        ]
        if not long_items or not short_items:
            continue
        top_rank = len(short_scale) - 1
        expected_frequencies = _predict_next_frequencies(
            frequencies, offsets[short_items] + top_rank, offsets[long_items] + top_rank
        )
        limit = MIN_EXPECTED_TOP_FREQUENCY / np.sqrt(len(short_items))
        if len(short_items) == 1 or expected_frequencies.mean() < limit:
            longest_scale = max((category_labels[item] for item in long_items), key=len)
            for item in short_items:
                category_labels[item] = longest_scale
    return replace(responses, category_labels=tuple(category_labels))


def _predict_next_frequencies(
    frequencies: Floats, short_categories: Indices, long_categories: Indices
) -> Floats:
    """Return the expected frequency of the category above each of `short_categories`.

    Under one rating scale, the ratio of consecutive adjacent-category odds is equal in all items.
    It is estimated at `long_categories`, the same category in the items that have a higher one.
    """
    previous_total = frequencies[long_categories - 1].sum()
    total = frequencies[long_categories].sum()
    next_total = frequencies[long_categories + 1].sum()
    odds = frequencies[short_categories] / frequencies[short_categories - 1]
    return np.asarray(
        frequencies[short_categories] * odds * (next_total / total) / (total / previous_total)
    )
