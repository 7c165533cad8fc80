"""The tables that `fastirt check` prints."""

from collections import Counter, defaultdict

import numpy as np

from fastirt.data.labels import normalize_code, sort_labels
from fastirt.data.read_metadata import ReadMetadata
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.table.table import Table
from fastirt.utils.formatting import format_name_list
from fastirt.validation.item_statistics import ItemStatistics
from fastirt.validation.key_checks import format_key

MAX_RANGE_DIGITS = 8  # longer numeric labels are never abbreviated to a range


def build_item_analysis_table(statistics: ItemStatistics) -> Table:
    """Return each item's response counts, proportion and item-rest correlation from `statistics`.

    The proportion is the mean item score divided by the maximum item score.
    """
    responses = statistics.responses
    metadata = responses.read_metadata
    frequencies = np.zeros((responses.category_counts.max(), responses.item_count), dtype=np.intp)
    frequencies[statistics.category_scores, statistics.category_item_indices] = (
        statistics.category_frequencies
    )
    key_column = {}
    if metadata is not None and metadata.key_scores is not None:
        key_column["key"] = [format_key(metadata, index) for index in range(responses.item_count)]
    proportion = statistics.mean_scores / (responses.category_counts - 1)
    return Table(
        {
            "item": responses.item_names,
            **key_column,
            "categories": list(map(format_category_labels, responses.category_labels)),
            "n": statistics.response_counts,
            **{f"n{item_score}": column for item_score, column in enumerate(frequencies)},
            "proportion": np.where(statistics.response_counts > 0, proportion, np.nan),
            "item_rest": statistics.item_rest.coefficients,
        }
    )


def format_category_labels(labels: tuple[str, ...]) -> str:
    """Return the ordered `labels` concisely, as in "1..5" or "no < perhaps < yes"."""
    if not all(map(str.isdecimal, labels)):
        return " < ".join(labels)
    if len(labels) > 2 and max(map(len, labels)) <= MAX_RANGE_DIGITS:
        steps = set(np.diff(list(map(int, labels))))
        if steps == {1}:
            return f"{labels[0]}..{labels[-1]}"
        if steps == {-1}:
            return f"{labels[0]}..{labels[-1]} (reversed)"
    return ",".join(labels)


def build_code_table(metadata: ReadMetadata) -> Table:
    """Return each raw code in `metadata`, its number of cells, and how it was recoded."""
    cell_counts: Counter[str] = Counter()
    forward_categories: dict[str, set[int]] = defaultdict(set)
    reversed_categories: dict[str, set[int]] = defaultdict(set)
    text_records = zip(metadata.text_frequencies.tolist(), metadata.text_categories, strict=True)
    for item_index, texts in enumerate(metadata.source_texts):
        is_reversed = item_index in metadata.reversed_items
        categories = reversed_categories if is_reversed else forward_categories
        # Each item consumes as many records from the iterator as it has texts.
        for text, (frequency, category_index) in zip(texts, text_records, strict=False):
            if frequency:
                cell_counts[text] += frequency
                categories[text].add(category_index)
    raw_codes = sort_labels(cell_counts)
    keyed_codes = {option for scores in metadata.key_scores or [] for option in scores}
    descriptions = [
        _describe_recoding(
            forward_categories[text],
            reversed_categories[text],
            is_keyed=normalize_code(text) in keyed_codes,
        )
        for text in raw_codes
    ]
    return Table(
        {
            "code": [format_name_list([text or "(blank)"]) for text in raw_codes],
            "cells": [cell_counts[text] for text in raw_codes],
            "became": descriptions,
        }
    )


def _describe_recoding(
    forward_categories: set[int], reversed_categories: set[int], is_keyed: bool
) -> str:
    if forward_categories | reversed_categories == {MISSING_CATEGORY}:
        return "missing"
    if not forward_categories:
        return f"item score {_format_alternatives(reversed_categories)} in reverse-scored items"
    description = f"item score {_format_alternatives(forward_categories)}"
    if is_keyed:
        description += ", by the key"
    if reversed_categories:
        description += f"; {_format_alternatives(reversed_categories)} in reverse-scored items"
    return description


def _format_alternatives(categories: set[int]) -> str:
    return " or ".join(
        "missing" if category == MISSING_CATEGORY else str(category)
        for category in sorted(categories)
    )
