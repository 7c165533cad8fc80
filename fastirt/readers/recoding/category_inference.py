"""Inference of the category labels of the items for which none are declared."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise

from fastirt.data.labels import normalize_code, parse_float, parse_integer
from fastirt.errors import InputError
from fastirt.readers.limits import MAX_CATEGORY_COUNT
from fastirt.readers.recoding.categories import (
    BINARY_LABEL_PAIRS,
    CategoryLabels,
    build_integer_labels,
)
from fastirt.readers.recoding.missing_codes import MissingCodeMap, is_response_text
from fastirt.readers.recoding.raw_responses import RawResponses

_SMALL_SAMPLE_CELL_COUNT = 100  # below this, a category is likely to be unused by chance
# A code at the end of the scale is suspect if its neighbor is this many times as frequent.
_RARE_CODE_RATIO = 10
_RARE_PARTIAL_CREDIT_RATIO = 30  # few persons may get full credit on a hard item scored 0 to 2
_MIN_NEIGHBOR_FREQUENCY = 50
_MAX_TAPER_ACCELERATION = 4  # of the frequency ratios of successive categories in a scale's tail

type ItemValues = dict[int, set[int]]  # item index -> the integers among its responses


class CategoryInference:
    """Infers categories from the responses, and rejects codes that are probably not categories.

    Parameters
    ----------
    raw_responses
        The responses to all items.
    items
        The indices of the items whose categories are inferred.
    missing_code_map
        The codes that are not responses in ``raw_responses.item_texts``.
    option_code_map
        The codes of --missing and --wrong, which an offered option must repeat.
    """

    def __init__(
        self,
        raw_responses: RawResponses,
        items: Sequence[int],
        missing_code_map: MissingCodeMap,
        option_code_map: MissingCodeMap,
    ) -> None:
        self._raw_responses = raw_responses
        self._option_code_map = option_code_map
        item_texts = raw_responses.item_texts
        codes_by_texts = {
            texts: frozenset(
                normalize_code(text) for text in texts if is_response_text(text, missing_code_map)
            )
            for texts in {item_texts[item] for item in items}
        }
        self._item_codes = {item: codes_by_texts[item_texts[item]] for item in items}
        self._pooled_codes: set[str] = set().union(*codes_by_texts.values())

    def infer_labels(self, reversed_items: Collection[int]) -> dict[int, CategoryLabels]:
        """Return each item's labels, which are in descending order for `reversed_items`.

        The responses must be one of `BINARY_LABEL_PAIRS` or non-negative integers. Integer items
        share their lowest category, and each ends at its own highest response.
        """
        labels_by_item = self._find_binary_labels()
        if not labels_by_item:
            self._validate_integer_codes()
            values_by_codes = {
                codes: set(map(int, codes)) for codes in set(self._item_codes.values())
            }
            item_values = {item: values_by_codes[codes] for item, codes in self._item_codes.items()}
            pooled_values = sorted(map(int, self._pooled_codes))
            # Each of these rejects a value that is more likely a missing code than a category.
            self._validate_no_pooled_gap(pooled_values)
            self._validate_no_item_gap(item_values)
            self._validate_category_count(pooled_values)
            self._validate_no_rare_zero(item_values)
            self._validate_no_rare_maximum(item_values, pooled_values)
            labels_by_item = _build_integer_categories(item_values, pooled_values, reversed_items)
        for item in labels_by_item.keys() & reversed_items:
            labels_by_item[item] = labels_by_item[item][::-1]
        return labels_by_item

    def _find_binary_labels(self) -> dict[int, CategoryLabels]:
        for labels in BINARY_LABEL_PAIRS:
            if self._pooled_codes and self._pooled_codes <= set(labels):
                return dict.fromkeys(self._item_codes, labels)
        return {}

    def _select_codes(self, predicate: Callable[[str], bool]) -> dict[int, set[str]]:
        """Return the codes that satisfy `predicate`, for each item that has any."""
        selected_codes = set(filter(predicate, self._pooled_codes))
        return {
            item: selected_codes & codes
            for item, codes in self._item_codes.items()
            if not selected_codes.isdisjoint(codes)
        }

    def _build_error(self, suspect_codes: Mapping[int, Collection[str]], reason: str) -> InputError:
        from fastirt.readers.recoding.scale_advice import format_scale_advice

        item, codes = next(iter(suspect_codes.items()))
        texts = self._raw_responses.item_texts[item]
        text = next(text for text in texts if normalize_code(text) in codes)
        advice = format_scale_advice(
            self._raw_responses, self._item_codes, suspect_codes, self._option_code_map
        )
        return InputError(
            f"{self._raw_responses.format_occurrence(item, text)}, {reason}. {advice}"
        )

    def _validate_integer_codes(self) -> None:
        def is_invalid(code: str) -> bool:
            return (value := parse_integer(code)) is None or value < 0

        if any(map(is_invalid, self._pooled_codes)):
            reason = "expected a non-negative integer or an empty cell"
            if all(parse_float(code) is None for code in self._pooled_codes):
                reason = "but the order of text categories is unknown"
            raise self._build_error(self._select_codes(is_invalid), reason)

    def _validate_no_pooled_gap(self, pooled_values: list[int]) -> None:
        """Reject a gap in the sorted `pooled_values`. A small sample may skip one value below 5."""
        is_small_sample = self._raw_responses.text_frequencies.sum() < _SMALL_SAMPLE_CELL_COUNT
        for lower, upper in pairwise(pooled_values):
            max_increment = 2 if is_small_sample and upper <= 5 else 1
            if upper - lower > max_increment:
                break
        else:
            return
        raise self._build_error(
            self._select_codes(lambda code: int(code) >= upper),
            f"but no response lies between {lower} and {upper}",
        )

    def _validate_no_item_gap(self, item_values: ItemValues) -> None:
        """Reject a 7, 8 or 9 that is at least 3 above an item's other values.

        The pooled values have no such gap if another item has more categories. The value is
        accepted if at least half of the items have a value within the gap.
        """
        item_counts = Counter(map(frozenset, item_values.values()))
        outlying_codes = {}
        for values in item_counts:
            lower = max((value for value in values if value < 7), default=None)
            upper = min((value for value in values if value >= 7), default=None)
            if lower is None or upper is None or upper - lower < 3 or max(values) > 9:
                continue
            gap = range(lower + 1, upper)
            gap_item_count = sum(
                item_count
                for other_values, item_count in item_counts.items()
                if not other_values.isdisjoint(gap)
            )
            if 2 * gap_item_count < len(item_values):
                outlying_codes[values] = {str(value) for value in values if value >= upper}
        if outlying_codes:
            suspect_codes = {
                item: outlying_codes[frozenset(values)]
                for item, values in item_values.items()
                if frozenset(values) in outlying_codes
            }
            raise self._build_error(suspect_codes, "which is far above the item's other responses")

    def _validate_no_rare_zero(self, item_values: ItemValues) -> None:
        """Reject a 0 that is much rarer than a 1, on the items that have values above 1."""
        for min_maximum, min_frequency in ((4, 0), (2, _MIN_NEIGHBOR_FREQUENCY)):
            if max(map(int, self._pooled_codes), default=0) < min_maximum:
                continue
            items = [
                item
                for item, values in item_values.items()
                if max(values, default=0) >= min_maximum
            ]
            suspect_codes = {item: {"0"} for item in items if 0 in item_values[item]}
            if not suspect_codes:
                continue
            frequencies = self._count_values(items)
            if frequencies[1] <= max(_RARE_CODE_RATIO * frequencies[0], min_frequency):
                continue
            # Beside 1 and 2 or 1 to 5, a 0 is often an omission, which low scorers also give.
            has_four_categories = max(map(int, self._pooled_codes)) == 3
            if not (has_four_categories and self._is_extreme_category(item_values, 0, items)):
                raise self._build_error(suspect_codes, "but the scale seems to start at 1")

    def _validate_no_rare_maximum(self, item_values: ItemValues, pooled_values: list[int]) -> None:
        """Reject a highest value that is much rarer than the next, unless the scale tapers off."""
        if len(pooled_values) < 3:
            return
        highest = pooled_values[-1]
        items = [item for item, values in item_values.items() if highest in values]
        frequencies = self._count_values(items)
        neighbor_frequency = frequencies[highest - 1]
        if neighbor_frequency < _MIN_NEIGHBOR_FREQUENCY:
            return
        taper_ratio = frequencies[highest - 2] / neighbor_frequency
        max_ratio = max(
            _RARE_PARTIAL_CREDIT_RATIO if highest == 2 else _RARE_CODE_RATIO,
            _MAX_TAPER_ACCELERATION * taper_ratio,
        )
        is_rare = neighbor_frequency > max_ratio * frequencies[highest]
        if is_rare and not self._is_extreme_category(item_values, highest, items):
            raise self._build_error(
                {item: {str(highest)} for item in items},
                f"but the scale seems to end at {highest - 1}, which is "
                f"{math.floor(neighbor_frequency / frequencies[highest]):,} times as frequent",
            )

    def _is_extreme_category(self, item_values: ItemValues, code: int, items: list[int]) -> bool:
        from fastirt.readers.recoding.extreme_categories import is_extreme_category

        return is_extreme_category(self._raw_responses, item_values, code, items)

    def _validate_category_count(self, pooled_values: list[int]) -> None:
        if pooled_values and pooled_values[-1] - pooled_values[0] >= MAX_CATEGORY_COUNT:
            raise self._build_error(
                self._select_codes(lambda code: int(code) >= pooled_values[0] + MAX_CATEGORY_COUNT),
                f"which exceeds the limit of {MAX_CATEGORY_COUNT} response categories per item",
            )

    def _count_values(self, items: Sequence[int]) -> Counter[int | None]:
        """Count the cells of `items` by their integer value."""
        raw_responses = self._raw_responses
        text_offsets = raw_responses.text_offsets.tolist()
        text_frequencies = raw_responses.text_frequencies.tolist()
        frequencies_by_text = Counter[str]()
        for item in items:
            for index, text in enumerate(raw_responses.item_texts[item], start=text_offsets[item]):
                frequencies_by_text[text] += text_frequencies[index]
        frequencies = Counter[int | None]()
        for text, frequency in frequencies_by_text.items():
            frequencies[parse_integer(text)] += frequency
        return frequencies


def _build_integer_categories(
    item_values: ItemValues, pooled_values: list[int], reversed_items: Collection[int]
) -> dict[int, CategoryLabels]:
    """Return each item's labels in ascending order."""
    polytomous_minima = []
    if pooled_values and pooled_values[-1] > 1:
        polytomous_minima = [
            min(values) for values in item_values.values() if max(values, default=0) > 1
        ]
    pooled_lowest = pooled_values[0] if polytomous_minima else 0
    pooled_highest = max(pooled_values, default=1)
    polytomous_lowest = pooled_lowest
    if pooled_lowest == 0 and len(polytomous_minima) > 1:
        # Rating scales that start at 1 may be mixed with dichotomous items scored 0 and 1.
        polytomous_lowest = min(*polytomous_minima, 1)
    labels_by_range: dict[tuple[int, int], CategoryLabels] = {}
    labels_by_item = {}
    for item, values in item_values.items():
        highest = max(values, default=pooled_lowest)
        lowest = polytomous_lowest if highest > 1 else pooled_lowest
        if item in reversed_items and highest + lowest > 1:
            highest = pooled_highest  # a rating is reversed over the full range of the scale
        value_range = (lowest, max(highest, lowest + 1))
        if value_range not in labels_by_range:
            labels_by_range[value_range] = build_integer_labels(*value_range)
        labels_by_item[item] = labels_by_range[value_range]
    return labels_by_item
