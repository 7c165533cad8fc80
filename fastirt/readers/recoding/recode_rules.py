"""The rules of --recode, which convert codes to item scores."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fastirt.data.labels import normalize_code, parse_float, parse_integer
from fastirt.data.name_matching import find_pattern_indices, select_name_indices
from fastirt.errors import InputError
from fastirt.options.parsing import parse_list_option
from fastirt.readers.limits import MAX_CATEGORY_COUNT
from fastirt.readers.recoding.advice import format_item_missing_hint, format_recode_option
from fastirt.readers.recoding.categories import CategoryLabels, build_integer_labels
from fastirt.readers.recoding.missing_codes import (
    BLANK_KEYWORD,
    MISSING_TEXT,
    WRONG_TEXT,
    MissingCodeMap,
    is_response_text,
)
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.formatting import quote_value

type CodeMap = dict[str, str]  # normalized code -> the text that replaces it

_SCORE_KEYWORDS = {"missing": MISSING_TEXT, "na": MISSING_TEXT, "wrong": WRONG_TEXT}
# Item names may contain a colon, so the last one before the first = ends them.
_RULE_PATTERN = re.compile(r"(?s)(?:([^=]*):)?(.*)")


class RecodeRule(NamedTuple):
    """The `code_map` of one --recode, for the items that match `patterns`, or all without any."""

    patterns: tuple[str, ...]
    code_map: CodeMap


def parse_recode_rule(text: str) -> RecodeRule:
    """Parse `text`, such as ``1|2=0,3=1`` or ``q1,q2:9=missing``."""
    match = _RULE_PATTERN.fullmatch(text)
    assert match is not None
    code_map: CodeMap = {}
    for entry in parse_list_option(match[2]):
        source_texts, _, score_text = entry.rpartition("=")
        codes = [normalize_code(source_text.strip()) for source_text in source_texts.split("|")]
        score = normalize_code(score_text.strip())
        if not (score and all(codes)):
            raise InputError(
                f"--recode {quote_value(text)}: {quote_value(entry)} is not of the form "
                "CODE=SCORE. Separate several codes with |, as in '1|2|3=1,4|5|6=0'."
            )
        score = _SCORE_KEYWORDS.get(score, score)
        for code in codes:
            if code_map.setdefault("" if code == BLANK_KEYWORD else code, score) != score:
                raise InputError(f"--recode {quote_value(text)} gives {code!r} two scores.")
    return RecodeRule(parse_list_option(match[1]), code_map)


def build_item_code_maps(
    raw_responses: RawResponses, rule_texts: Sequence[str], *, has_bank: bool
) -> dict[int, CodeMap]:
    """Return the combined code map of each item to which any of `rule_texts` applies.

    A rule that names items overrides one for all items, and otherwise a later rule overrides an
    earlier one. If `has_bank`, a rule may name items that the data does not contain.
    """
    item_names = raw_responses.item_names
    code_maps: dict[int, CodeMap] = {}
    for rule in sorted(map(parse_recode_rule, rule_texts), key=lambda rule: bool(rule.patterns)):
        items: Sequence[int] = range(len(item_names))
        if rule.patterns and has_bank:
            items = find_pattern_indices(item_names, rule.patterns)
        elif rule.patterns:
            source_name = raw_responses.source_name
            items = select_name_indices(source_name, item_names, rule.patterns, "--recode")
        for item in items:
            code_maps[item] = (
                code_maps[item] | rule.code_map if item in code_maps else rule.code_map
            )
    return code_maps


def validate_unlisted_codes(
    raw_responses: RawResponses, code_maps: dict[int, CodeMap], missing_code_map: MissingCodeMap
) -> None:
    """Reject a code that its item's rules do not list, but that equals one of their scores.

    An unlisted code keeps its value. If the rules define a new scale, as ``1|2|3=1,4|5|6=0`` does,
    an unlisted 0 would silently count as the score 0. One merge, such as ``5=4``, is no new scale.
    """
    colliding_codes: dict[int, set[str]] = {}
    for item, code_map in code_maps.items():
        scores = _collect_scores(code_map)
        if len(scores) > 1 and any(parse_float(code) is not None for code in code_map):
            codes = scores.intersection(map(normalize_code, raw_responses.item_texts[item]))
            if codes := codes - code_map.keys() - missing_code_map.keys():
                colliding_codes[item] = codes
    if not colliding_codes:
        return
    item, codes = next(iter(colliding_codes.items()))
    text = next(text for text in raw_responses.item_texts[item] if normalize_code(text) in codes)
    item_names = [raw_responses.item_names[item] for item in colliding_codes]
    if len(code_maps) == len(raw_responses.item_names) and all(
        code_map is code_maps[item] for code_map in code_maps.values()
    ):
        item_names = []
    code = normalize_code(text)
    raise InputError(
        f"{raw_responses.format_occurrence(item, text)}, which --recode does not list but uses as "
        f"a score. {format_item_missing_hint(raw_responses, colliding_codes, missing_code_map)} "
        f"If it is that score, add {format_recode_option(item_names, {code: code})}."
    )


def find_declared_labels(
    source_texts: Sequence[str], code_map: CodeMap, missing_code_map: MissingCodeMap
) -> CategoryLabels:
    """Return the range of the scores of `code_map`, if it lists each response in `source_texts`."""
    scores = _collect_scores(code_map)
    values = [value for value in map(parse_integer, scores) if value is not None]
    if len(values) < max(len(scores), 2) or max(values) - min(values) >= MAX_CATEGORY_COUNT:
        return ()
    for text in source_texts:
        if is_response_text(text, missing_code_map) and normalize_code(text) not in code_map:
            return ()
    return build_integer_labels(min(values), max(values))


def _collect_scores(code_map: CodeMap) -> set[str]:
    return set(code_map.values()) - {MISSING_TEXT, WRONG_TEXT}
