"""The test of whether a rare code is an extreme category, from its respondents' other responses."""

import math
from collections.abc import Collection

import numpy as np

from fastirt.data.labels import normalize_code
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.readers.recoding.raw_responses import RawResponses

# Thresholds on the mean rest score of the persons with the code, relative to that of all persons.
_MIN_STANDARDIZED_DIFFERENCE = 0.75
_MIN_Z_SCORE = 2.5


def is_extreme_category(
    raw_responses: RawResponses, item_values: dict[int, set[int]], code: int, items: Collection[int]
) -> bool:
    """Return whether the persons with `code` in `items` are at that end of the rest score.

    That holds for a rare category and not for a missing code. `item_values` has the values of each
    item to use, of which `code` is the lowest or the highest.
    """
    lowest = min(set().union(*item_values.values()))
    category_by_code = {
        item: {str(value): value - lowest for value in values}
        for item, values in item_values.items()
    }
    packed = raw_responses.pack_categories(
        bytes(
            category_by_code.get(item, {}).get(normalize_code(text), MISSING_CATEGORY)
            for item, texts in enumerate(raw_responses.item_texts)
            for text in texts
        )
    )
    response_counts = np.diff(packed.row_offsets)
    person_index = np.repeat(np.arange(len(response_counts)), response_counts)
    is_code = (packed.category_index == code - lowest) & np.isin(packed.item_index, list(items))
    item_index = packed.item_index[~is_code]
    scores = packed.category_index[~is_code].astype(float)
    item_means = np.bincount(item_index, scores) / np.bincount(item_index).clip(1)
    rest_counts = np.bincount(person_index[~is_code])
    rest_sums = np.bincount(person_index[~is_code], scores - item_means[item_index])
    persons = np.flatnonzero(rest_counts)
    rest_scores = rest_sums[persons] / rest_counts[persons]
    code_scores = rest_scores[np.isin(persons, person_index[is_code])]
    if len(code_scores) == 0:
        return False
    difference = (code_scores.mean() - rest_scores.mean()) * (-1 if code == lowest else 1)
    threshold = max(_MIN_STANDARDIZED_DIFFERENCE, _MIN_Z_SCORE / math.sqrt(len(code_scores)))
    return bool(difference > threshold * rest_scores.std() > 0)
