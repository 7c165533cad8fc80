"""The refusals of codes that are neither among an item's known categories nor missing codes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from fastirt.data.labels import normalize_code, parse_float, sort_labels
from fastirt.errors import InputError
from fastirt.readers.recoding.advice import MAX_OFFERED_CODE_COUNT, format_item_missing_hint
from fastirt.readers.recoding.categories import CategoryLabels
from fastirt.readers.recoding.missing_codes import OTHER_KEYWORD, MissingCodeMap, format_code_option
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.formatting import format_name_list, format_shell_argument

if TYPE_CHECKING:
    from fastirt.readers.recoding.answer_key import AnswerKey, OptionScores

type UnknownCodes = Mapping[int, Sequence[str]]  # item index -> normalized codes


def build_unknown_category_error(
    raw_responses: RawResponses,
    unknown_codes: UnknownCodes,
    labels: CategoryLabels,
    missing_code_map: MissingCodeMap,
    *,
    has_bank: bool,
    has_common_labels: bool,
) -> InputError:
    """Refuse the first of `unknown_codes`, whose item has the categories `labels`."""
    occurrence, suspect_codes = _select_first_code(raw_responses, unknown_codes)
    is_declared = has_common_labels and not has_bank
    origin = "--categories has" if is_declared else "the item's response categories are"
    sentences = [f"{occurrence}, but {origin} {format_name_list(labels, 12)}."]
    value = parse_float(next(iter(suspect_codes.values()))[0])
    label_values = [number for number in map(parse_float, labels) if number is not None]
    # A code between two categories is a response: a missing code lies outside the scale.
    if value is None or not min(label_values, default=0) < value < max(label_values, default=0):
        sentences.append(format_item_missing_hint(raw_responses, suspect_codes, missing_code_map))
    all_codes = sort_labels(set().union(*unknown_codes.values()))
    sentences.append(
        f"If the data has another coding, give the category of {format_name_list(all_codes)} "
        "with --recode CODE=CATEGORY, or the whole scale with --categories LOWEST,...,HIGHEST."
    )
    if labels == ("0", "1"):
        # With a key, --categories lists the options, so 0,1 would be refused again.
        suffix = " in place of --categories" if has_common_labels else ""
        sentences.append(f"For multiple-choice items, pass --key FILE{suffix}.")
    return InputError(" ".join(sentences))


def build_unknown_option_error(
    raw_responses: RawResponses,
    unknown_codes: UnknownCodes,
    option_scores: Mapping[int, OptionScores],
    key: AnswerKey,
    missing_code_map: MissingCodeMap,
) -> InputError:
    """Refuse the first of `unknown_codes`, whose item is scored by `key`."""
    occurrence, suspect_codes = _select_first_code(raw_responses, unknown_codes)
    item, codes = next(iter(suspect_codes.items()))
    options = sort_labels(option_scores[item])
    all_options = sort_labels(set(codes).union(*option_scores.values()))
    remedy = format_code_option([OTHER_KEYWORD], missing_code_map, 0)
    remedy += " to score every unknown code as wrong"
    if len(all_options) <= MAX_OFFERED_CODE_COUNT:
        remedy = f"--categories {format_shell_argument(all_options)}, or {remedy}"
    return InputError(
        f"{occurrence}, which is not among the options that {key.source_name} implies "
        f"({format_name_list(options, 12)}). "
        f"{format_item_missing_hint(raw_responses, suspect_codes, missing_code_map)} "
        f"If it is a distractor, pass {remedy}."
    )


def _select_first_code(
    raw_responses: RawResponses, unknown_codes: UnknownCodes
) -> tuple[str, UnknownCodes]:
    """Describe the first of `unknown_codes`, and return it for each item in which it is unknown."""
    first_item, (code, *_) = next(iter(unknown_codes.items()))
    texts = raw_responses.item_texts[first_item]
    text = next(text for text in texts if normalize_code(text) == code)
    suspect_codes = {item: [code] for item, codes in unknown_codes.items() if code in codes}
    return raw_responses.format_occurrence(first_item, text), suspect_codes
