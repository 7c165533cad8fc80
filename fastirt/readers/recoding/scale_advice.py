"""The remedies that are offered when the response categories cannot be inferred."""

import math
from collections.abc import Collection, Mapping

from fastirt.data.labels import parse_float, parse_integer, sort_labels
from fastirt.readers.limits import MAX_CATEGORY_COUNT
from fastirt.readers.recoding.advice import (
    MAX_OFFERED_CODE_COUNT,
    CodeScores,
    format_item_missing_hint,
    format_item_recode_options,
)
from fastirt.readers.recoding.categories import BINARY_LABEL_PAIRS
from fastirt.readers.recoding.missing_codes import MissingCodeMap
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.formatting import format_name_list, format_shell_argument

type ItemCodes = Mapping[int, Collection[str]]  # item index -> normalized codes

# The words of common rating scales, lowest first. Any other order must come from the user.
_ORDERED_WORDS = (
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,undecided,"
    "neither agree nor disagree,slightly agree,somewhat agree,agree,strongly agree",
    "never,almost never,rarely,seldom,sometimes,often,very often,almost always,always",
    "not at all,a little,slightly,somewhat,moderately,quite a bit,very much,extremely",
    "not at all,several days,more than half the days,nearly every day",
    "none,mild,moderate,severe,very severe",
    "very poor,poor,fair,good,very good,excellent",
    "no,perhaps,maybe,yes",
)
_MIN_CONVENTIONAL_MISSING_CODE = 7
_MAX_OFFERED_ITEM_COUNT = 200


def format_scale_advice(
    raw_responses: RawResponses,
    item_codes: ItemCodes,
    suspect_codes: ItemCodes,
    missing_code_map: MissingCodeMap,
) -> str:
    """Return the remedies for `suspect_codes`, among the `item_codes` of the inferred items."""
    pooled_codes = sort_labels(set().union(*item_codes.values()))
    has_all_items = len(item_codes) == len(raw_responses.item_names)
    if all(parse_float(code) is None for code in pooled_codes):
        return _format_word_advice(pooled_codes, has_all_items)
    sentences = []
    if _may_be_missing_codes(item_codes, suspect_codes):
        sentences.append(format_item_missing_hint(raw_responses, suspect_codes, missing_code_map))
    if any(parse_float(code) is None for code in pooled_codes):
        sentences.append("If it is a response, give its item score with --recode CODE=SCORE.")
    elif has_all_items and _share_one_scale(item_codes, pooled_codes):
        if labels := _list_scale_labels(pooled_codes):
            argument = format_shell_argument(labels)
            sentences.append(f"If it is a response category, pass --categories {argument}.")
    elif len(suspect_codes) <= _MAX_OFFERED_ITEM_COUNT:
        scores_by_item = {item: _assign_scores(item_codes[item]) for item in suspect_codes}
        if all(scores_by_item.values()):
            options = format_item_recode_options(raw_responses.item_names, scores_by_item)
            sentences.append(f"If it is a response category, pass {options}.")
    return " ".join(sentences) or "Give each item's categories with --item-info FILE."


def _format_word_advice(codes: list[str], has_all_items: bool) -> str:
    code_list = format_name_list(codes, MAX_OFFERED_CODE_COUNT)
    if not has_all_items:
        return f"Give the item score of each of {code_list} with --recode ITEMS:CODE=SCORE."
    for words in (scale.split(",") for scale in _ORDERED_WORDS):
        if len(codes) > 1 and set(codes) <= set(words):
            argument = format_shell_argument(sorted(codes, key=words.index))
            return f"If this order is from lowest to highest, pass --categories {argument}."
    return (
        f"The codes are {code_list}. List them in order with --categories LOWEST,...,HIGHEST, or "
        "pass --key FILE for multiple-choice items."
    )


def _may_be_missing_codes(item_codes: ItemCodes, suspect_codes: ItemCodes) -> bool:
    """Return False for partial credit such as 0.5, for full marks such as 5, and for yes and no."""
    if any(
        set(codes).issuperset(pair)
        for codes in suspect_codes.values()
        for pair in BINARY_LABEL_PAIRS
    ):
        return False
    values = [parse_float(code) for codes in suspect_codes.values() for code in codes]
    positive_values = [value for value in values if value is not None and value > 0]
    if not all(value.is_integer() for value in positive_values):
        return False
    return min(positive_values, default=math.inf) >= _MIN_CONVENTIONAL_MISSING_CODE or any(
        len(item_codes[item]) - len(codes) > 1 for item, codes in suspect_codes.items()
    )


def _share_one_scale(item_codes: ItemCodes, pooled_codes: list[str]) -> bool:
    """Return whether every item has most of `pooled_codes`, and more than two if there are."""
    min_code_count = min(map(len, item_codes.values()))
    return len(pooled_codes) <= 2 or min_code_count > max(2, len(pooled_codes) / 2)


def _list_scale_labels(codes: list[str]) -> list[str]:
    """Return the sorted `codes` with the unused steps between them, or [] if there are too many."""
    values = [value for value in map(parse_integer, codes) if value is not None]
    if len(values) < len(codes):
        return codes if len(codes) <= MAX_OFFERED_CODE_COUNT else []
    step = math.gcd(*(value - values[0] for value in values)) or 1
    scale = range(values[0], values[-1] + 1, step)
    return list(map(str, scale)) if len(scale) <= MAX_OFFERED_CODE_COUNT else []


def _assign_scores(codes: Collection[str]) -> CodeScores:
    """Return the item score of each of one item's `codes`, or {} if there are too many."""
    sorted_codes = sort_labels(codes if len(codes) > 1 else {"0", *codes})
    labels = _list_scale_labels(sorted_codes)
    if not 2 <= len(labels) <= MAX_CATEGORY_COUNT:
        return {}
    lowest = 1 if labels[:2] == ["1", "2"] else 0
    return {code: lowest + labels.index(code) for code in sorted_codes}
