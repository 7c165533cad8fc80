"""Matching of an answer key to the items, and the scores of their options."""

from collections.abc import Collection

from fastirt.data.labels import normalize_code, parse_float, sort_labels
from fastirt.data.name_matching import match_item_names
from fastirt.errors import InputError
from fastirt.readers.recoding.answer_key import AnswerKey, OptionScores, parse_correct_options
from fastirt.readers.recoding.categories import (
    BankCategories,
    CategoryLabels,
    build_integer_labels,
    get_bank_labels,
)
from fastirt.readers.recoding.missing_codes import MissingCodeMap, is_response_text
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value


def match_key_entries(
    item_names: tuple[str, ...], key: AnswerKey, has_bank: bool
) -> list[OptionScores]:
    """Return the entry in `key` of each of `item_names`, which is empty if there is none."""
    key_items = key.item_names
    if key_items is None:
        if has_bank or len(key.option_scores) != len(item_names):
            raise InputError(
                f"{key.source_name} has {len(key.option_scores):,} keys without item names, which "
                f"cannot be matched to these {len(item_names):,} items. Provide the columns item "
                "and key."
            )
        key_items = item_names
    scores_by_name = dict(zip(key_items, key.option_scores, strict=True))
    entries = {item: scores_by_name[name] for item, name in match_item_names(item_names, key_items)}
    return [entries.get(item, {}) for item in range(len(item_names))]


class KeyScorer:
    """Validates a key against the responses, and completes its scores.

    Parameters
    ----------
    raw_responses
        The selected options.
    key
        The answer key.
    key_scores
        The result of `match_key_entries`.
    missing_code_map
        The codes that are not options.
    """

    def __init__(
        self,
        raw_responses: RawResponses,
        key: AnswerKey,
        key_scores: list[OptionScores],
        missing_code_map: MissingCodeMap,
    ) -> None:
        self._raw_responses = raw_responses
        self._key = key
        self._key_scores = key_scores
        self._missing_code_map = missing_code_map
        self._implied_options = set() if key.lists_distractors else key.infer_options()

    def validate_unkeyed_items(
        self,
        declared_options: CategoryLabels,
        declared_items: Collection[int],
        bank_categories: BankCategories | None,
    ) -> None:
        """Reject an item without a key, unless its responses are item scores.

        The items `declared_items` have declared categories. Any other must have numbers that
        cannot be mistaken for options.
        """
        options = self._implied_options.union(
            map(normalize_code, declared_options), *self._key_scores
        )
        rejected_codes = {}
        for item, scores in enumerate(self._key_scores):
            if scores or item in declared_items:
                continue
            texts = self._raw_responses.item_texts[item]
            codes = {
                normalize_code(t) for t in texts if is_response_text(t, self._missing_code_map)
            }
            item_name = self._raw_responses.item_names[item]
            if bank_categories is not None:
                labels = set(map(normalize_code, get_bank_labels(bank_categories[item_name])))
                # A stored key lacks the items that were already scored in the calibration.
                if codes <= labels and (self._key.lists_distractors or len(labels) > 2):
                    continue
            if codes <= options or None in map(parse_float, codes):
                rejected_codes[item] = codes
        if rejected_codes:
            raise self._build_unkeyed_error(rejected_codes)

    def _build_unkeyed_error(self, item_codes: dict[int, set[str]]) -> InputError:
        from fastirt.readers.recoding.advice import format_item_recode_options

        item_names = self._raw_responses.item_names
        names = [item_names[item] for item in item_codes]
        message = (
            f"{self._key.source_name} has no key for {format_name_list(names)}. Add it, or leave "
            f"such items out with --exclude {format_shell_argument(names)}."
        )
        if all(len(codes) > 1 and all(map(str.isdecimal, codes)) for codes in item_codes.values()):
            scores_by_item = {
                item: {code: code for code in sort_labels(codes)}
                for item, codes in item_codes.items()
            }
            options = format_item_recode_options(item_names, scores_by_item)
            message += f" If the responses are already item scores, pass {options}."
        return InputError(message)

    def build_option_scores(self, item: int, declared_options: CategoryLabels) -> OptionScores:
        """Return the score of each valid option of `item`.

        The valid options are `declared_options`, or else those that the key implies.
        """
        scores = self._key_scores[item]
        options = set(map(normalize_code, declared_options))
        self._validate_scored_options(item, options)
        if len(scores) > 1 and not self._key.lists_distractors:
            self._validate_no_compound_response(item)
        return dict.fromkeys(sorted(options or self._implied_options), 0) | scores

    def build_labels(self, item: int, bank_categories: BankCategories | None) -> CategoryLabels:
        """Return the item scores of `item`, whose number must match its `bank_categories`."""
        labels = build_integer_labels(0, max(1, *self._key_scores[item].values()))
        if bank_categories is not None:
            item_name = self._raw_responses.item_names[item]
            bank_category_count = len(get_bank_labels(bank_categories[item_name]))
            if bank_category_count != len(labels):
                raise InputError(
                    f"{self._key.source_name} gives {quote_value(item_name)} {len(labels)} score "
                    f"categories, but the bank has {bank_category_count}."
                )
        return labels

    def _validate_scored_options(self, item: int, declared_options: set[str]) -> None:
        """Reject an option with a positive score that is a missing code or is not declared."""
        for option, score in self._key_scores[item].items():
            if not score:
                continue
            if option in self._missing_code_map:
                conflict = "in --missing or --wrong"
            elif declared_options and option not in declared_options:
                conflict = "not in --categories"
            else:
                continue
            item_name = quote_value(self._raw_responses.item_names[item])
            raise InputError(
                f"{self._key.source_name}: the key {option!r} of {item_name} is {conflict}."
            )

    def _validate_no_compound_response(self, item: int) -> None:
        """Reject a key such as ``A,C`` or ``1/2`` if it also occurs as a response to `item`.

        Such a key is read as two correct options, but may then mean one compound response.
        """
        for text in self._raw_responses.item_texts[item]:
            is_code = normalize_code(text) in self._missing_code_map
            if not is_code and parse_correct_options(text) == self._key_scores[item]:
                raise InputError(
                    f"{self._raw_responses.format_occurrence(item, text)}, which "
                    f"{self._key.source_name} lists as several correct options. Use a key with "
                    "the columns item, option and score, which gives this response its own score."
                )
