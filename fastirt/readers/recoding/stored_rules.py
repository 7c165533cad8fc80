"""Application of a bank's coding rules to new responses, which may be item scores already."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from fastirt.data.coding_rules import CodingRules, merge_coding_rules
from fastirt.data.labels import is_blank, normalize_code
from fastirt.data.name_matching import find_pattern_indices, match_item_names
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.options.types import ListArgument
from fastirt.readers.recoding.answer_key import AnswerKey, OptionScores
from fastirt.readers.recoding.categories import get_bank_labels
from fastirt.readers.recoding.missing_codes import (
    BLANK_KEYWORD,
    MISSING_TEXT,
    OTHER_KEYWORD,
    WRONG_TEXT,
    MissingCodeMap,
    build_missing_code_map,
)
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.readers.recoding.recode_rules import CodeMap, build_item_code_maps, parse_recode_rule
from fastirt.utils.notes import Information

_SCORE_KEYWORDS = {MISSING_TEXT: "missing", WRONG_TEXT: "wrong"}


class _Evidence(Enum):
    """What one response code says about whether the data is raw or scored."""

    RAW = auto()  # it is valid only as a raw response
    SCORED = auto()  # it is valid only as an item score
    AMBIGUOUS = auto()  # it is valid as both, with different results
    UNKNOWN = auto()  # it is valid as neither


class AppliedRules(NamedTuple):
    """The effective data `options` and `key`, and `notes` on what the bank contributed."""

    options: DataOptions
    key: AnswerKey | None
    notes: list[str]


def merge_keys(key: AnswerKey | None, rules: CodingRules) -> AnswerKey | None:
    """Return the user's `key`, completed by the entries of `rules` for the items that it lacks."""
    if rules.key is None or (key is not None and key.item_names is None):
        return key
    if key is None:
        return AnswerKey("the bank's key", tuple(rules.key), list(rules.key.values()), True)
    stored_entries = _select_unkeyed_entries(rules.key, key)
    return key._replace(
        item_names=(*(key.item_names or ()), *stored_entries),
        option_scores=[*key.option_scores, *stored_entries.values()],
    )


def apply_stored_rules(
    raw_responses: RawResponses, options: DataOptions, key: AnswerKey | None, bank: Bank
) -> AppliedRules:
    """Complete the user's `options` and `key` with the rules of `bank` that suit `raw_responses`.

    Raises `InputError` if the responses could be either raw or scored, with different results.
    """
    assert bank.coding_rules is not None
    rules = _select_relevant_rules(bank.coding_rules, raw_responses.item_names, options, key)
    notes: list[str] = []
    if (rules.key or rules.recode) and _is_scored(raw_responses, options, rules, bank):
        skipped_rules = CodingRules(key=rules.key, recode=rules.recode).format_summary()
        notes.append(
            Information(f"The responses are item scores, and do not need {skipped_rules}.")
        )
        rules = _select_omission_rules(rules, bank, has_key=key is not None)
    merged_options = merge_coding_rules(options, rules)
    inherited_rules = rules._replace(
        missing=_subtract_codes(merged_options.missing, options.missing),
        wrong=_subtract_codes(merged_options.wrong, options.wrong),
        not_reached=None if options.not_reached else rules.not_reached,
    )
    if summary := inherited_rules.format_summary():
        notes.append(Information(f"Applied from the bank: {summary}."))
    return AppliedRules(merged_options, merge_keys(key, rules), notes)


def _subtract_codes(codes: ListArgument, explicit_codes: ListArgument) -> tuple[str, ...]:
    """Return the merged `codes` without the `explicit_codes` that they start with."""
    return parse_list_option(codes)[len(parse_list_option(explicit_codes)) :]


def _select_unkeyed_entries(
    entries: dict[str, OptionScores], key: AnswerKey | None
) -> dict[str, OptionScores]:
    """Return the `entries` of the items that `key` does not cover."""
    if key is None:
        return entries
    if key.item_names is None:
        return {}
    keyed_indices = {index for index, _ in match_item_names(list(entries), key.item_names)}
    return dict(entry for index, entry in enumerate(entries.items()) if index not in keyed_indices)


def _select_relevant_rules(
    rules: CodingRules, item_names: tuple[str, ...], options: DataOptions, key: AnswerKey | None
) -> CodingRules:
    """Restrict `rules` to `item_names`, and to what the user's `options` and `key` leave open."""
    entries = rules.key or {}
    entries = {
        item_names[item]: entries[name]
        for item, name in match_item_names(item_names, list(entries))
    }
    rule_texts = []
    for text in rules.recode:
        patterns, code_map = parse_recode_rule(text)
        matched_patterns = [name for name in patterns if find_pattern_indices(item_names, [name])]
        if text in (options.recode or ()) or (patterns and not matched_patterns):
            continue
        is_whole = len(matched_patterns) == len(patterns)
        rule_texts.append(text if is_whole else _format_rule(matched_patterns, code_map))
    return rules._replace(
        key=_select_unkeyed_entries(entries, key) or None, recode=tuple(rule_texts)
    )


def _select_omission_rules(rules: CodingRules, bank: Bank, *, has_key: bool) -> CodingRules:
    """Return the part of `rules` that concerns missing and omitted responses among item scores."""
    excluded_codes = _collect_score_codes(bank.categories_by_item.values())
    if not has_key:
        excluded_codes.add(OTHER_KEYWORD)
    rule_texts = []
    for patterns, code_map in map(parse_recode_rule, rules.recode):
        omission_map = {
            code: score
            for code, score in code_map.items()
            if code not in excluded_codes and (not code or score in _SCORE_KEYWORDS)
        }
        if omission_map:
            rule_texts.append(_format_rule(patterns, omission_map))
    return rules._replace(
        key=None,
        missing=tuple(code for code in rules.missing if normalize_code(code) not in excluded_codes),
        wrong=tuple(code for code in rules.wrong if normalize_code(code) not in excluded_codes),
        recode=tuple(rule_texts),
    )


def _format_rule(patterns: Collection[str], code_map: CodeMap) -> str:
    entries = ",".join(
        f"{code or BLANK_KEYWORD}={_SCORE_KEYWORDS.get(score, score)}"
        for code, score in code_map.items()
    )
    return f"{','.join(patterns)}:{entries}" if patterns else entries


def _collect_score_codes(categories: Collection[tuple[str, ...] | int]) -> set[str]:
    return {normalize_code(label) for entry in set(categories) for label in get_bank_labels(entry)}


def _is_scored(
    raw_responses: RawResponses, options: DataOptions, rules: CodingRules, bank: Bank
) -> bool:
    """Return whether `raw_responses` are item scores, to which `rules` must not be applied."""
    if options.coding is not None:
        return options.coding == "scored"
    examples: dict[_Evidence, tuple[int, str]] = {}
    for evidence, item, text in _generate_evidence(raw_responses, options, rules, bank):
        if evidence is _Evidence.RAW:
            return False
        examples.setdefault(evidence, (item, text))
    if _Evidence.SCORED in examples and _Evidence.UNKNOWN not in examples:
        return True
    example = examples.get(_Evidence.SCORED) or examples.get(_Evidence.AMBIGUOUS)
    if example is None:
        return False
    raise InputError(
        f"{raw_responses.format_occurrence(*example)}, which may be a raw response or an item "
        "score. The bank was calibrated with "
        f"{CodingRules(key=rules.key, recode=rules.recode).format_summary()}. If the data holds "
        "raw responses, pass --coding raw. If it is scored already, pass --coding scored."
    )


def _generate_evidence(
    raw_responses: RawResponses, options: DataOptions, rules: CodingRules, bank: Bank
) -> Iterator[tuple[_Evidence, int, str]]:
    """Yield the evidence, item and text of each code that occurs in an item of `bank`."""
    item_names = raw_responses.item_names
    stored_maps = build_item_code_maps(raw_responses, rules.recode, has_bank=True)
    explicit_maps = build_item_code_maps(raw_responses, tuple(options.recode or ()), has_bank=True)
    explicit_codes = _build_code_map(options)
    inherited_codes = _build_code_map(merge_coding_rules(options, rules))
    bank_categories = bank.categories_by_item
    for item, bank_item in match_item_names(item_names, bank.items):
        option_scores = (rules.key or {}).get(item_names[item])
        if option_scores is None and (item not in stored_maps or options.key is not None):
            continue
        score_codes = _collect_score_codes([bank_categories[bank_item]])
        explicit_map = explicit_maps.get(item, {})
        frequencies = raw_responses.text_frequencies[raw_responses.text_offsets[item] :]
        for text, frequency in zip(raw_responses.item_texts[item], frequencies, strict=False):
            code = normalize_code(text)
            code_map = stored_maps.get(item, {})
            if code in explicit_map:
                code = explicit_map[code]
                code_map = {}
            if not frequency or is_blank(text) or code in explicit_codes:
                continue
            evidence = _classify_code(code, score_codes, code_map, option_scores, inherited_codes)
            if evidence is not None:
                yield evidence, item, text


def _build_code_map(options: DataOptions) -> MissingCodeMap:
    return build_missing_code_map(
        parse_list_option(options.missing), parse_list_option(options.wrong)
    )


def _classify_code(
    code: str,
    score_codes: set[str],
    code_map: CodeMap,
    option_scores: OptionScores | None,
    missing_code_map: MissingCodeMap,
) -> _Evidence | None:
    """Return the evidence of `code`, or None if it has the same meaning in raw and scored data."""
    is_score = code in score_codes
    result: str | None = code_map.get(code, code)
    if result in _SCORE_KEYWORDS or (code not in code_map and code in missing_code_map):
        return _Evidence.AMBIGUOUS if is_score else None
    new_scores = set(code_map.values()) - _SCORE_KEYWORDS.keys()
    if code not in code_map and code in new_scores and len(new_scores) > 1:
        result = None  # the recodes define a new scale, so they list every raw code
    elif option_scores is not None:
        result = str(option_scores[result]) if result in option_scores else None
    if result not in score_codes:
        return _Evidence.SCORED if is_score else _Evidence.UNKNOWN
    if not is_score:
        return _Evidence.RAW
    return None if result == code else _Evidence.AMBIGUOUS
