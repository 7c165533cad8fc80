"""Recoding of each item's texts to categories, by its category labels or by an answer key."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from fastirt.data.coding_rules import CodingRules
from fastirt.data.labels import is_blank, normalize_code
from fastirt.data.name_matching import select_name_indices
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.readers.recoding.bank_categories import resolve_bank_categories
from fastirt.readers.recoding.categories import (
    BankCategories,
    CategoryLabels,
    validate_declared_categories,
)
from fastirt.readers.recoding.category_inference import CategoryInference
from fastirt.readers.recoding.missing_codes import (
    BLANK_KEYWORD,
    MISSING_TEXT,
    OTHER_KEYWORD,
    WRONG_TEXT,
    build_missing_code_map,
    find_text_category,
    is_response_text,
)
from fastirt.readers.recoding.raw_responses import RawResponses, Recoding
from fastirt.utils.formatting import format_name_list, quote_value

if TYPE_CHECKING:
    from fastirt.readers.recoding.answer_key import AnswerKey, OptionScores
    from fastirt.readers.recoding.recode_rules import CodeMap
    from fastirt.readers.responses.item_info import ItemInfo


def recode_responses(
    raw_responses: RawResponses,
    options: DataOptions,
    key: AnswerKey | None,
    bank_categories: BankCategories | None,
    *,
    item_info: ItemInfo | None = None,
    known_codes: Collection[str] = (),
) -> Recoding:
    """Assign a category, or ``MISSING_CATEGORY``, to every text of `raw_responses`.

    An item's categories come from the first that has them of `key`, `item_info`,
    ``options.categories``, `bank_categories`, ``options.recode``, the source's declarations and
    the responses themselves. `item_info` has a row for each item, and `known_codes` are the
    normalized codes that any of these mention. Raises `InputError` for the first text that cannot
    be assigned.
    """
    recoder = _Recoder(raw_responses, options, bank_categories, item_info)
    return recoder.build_recoding(key, known_codes)


class _Recoder:
    """The state of one call of `recode_responses`, which documents the parameters."""

    def __init__(
        self,
        raw_responses: RawResponses,
        options: DataOptions,
        bank_categories: BankCategories | None,
        item_info: ItemInfo | None,
    ) -> None:
        self.raw_responses = raw_responses
        self.options = options
        self.bank_categories = bank_categories
        self.missing_codes = parse_list_option(options.missing)
        self.wrong_codes = parse_list_option(options.wrong)
        self.option_code_map = build_missing_code_map(self.missing_codes, self.wrong_codes)
        self.common_labels = parse_list_option(options.categories)
        self.item_labels = {} if item_info is None else item_info.parse_categories()
        self.reversed_items = set() if item_info is None else item_info.find_reversed_items()
        if patterns := parse_list_option(options.reverse):
            source_name = raw_responses.source_name
            self.reversed_items.update(
                select_name_indices(source_name, raw_responses.item_names, patterns, "--reverse")
            )
        self.code_maps: dict[int, CodeMap] = {}

    def build_recoding(self, key: AnswerKey | None, known_codes: Collection[str]) -> Recoding:
        """Run every step. The texts of the raw responses are substituted in place."""
        raw_responses = self.raw_responses
        options = self.options
        item_count = len(raw_responses.item_names)
        rule_texts = tuple(options.recode or ())
        key_scores = None
        if key is not None:
            from fastirt.readers.recoding.key_scoring import match_key_entries

            has_bank = self.bank_categories is not None
            key_scores = match_key_entries(raw_responses.item_names, key, has_bank)
        notes = self._substitute_texts(rule_texts, key_scores, known_codes)
        missing_code_map = build_missing_code_map(self.missing_codes, self.wrong_codes)
        if self.common_labels:
            validate_declared_categories(self.common_labels, missing_code_map)

        labels_by_item: dict[int, CategoryLabels] = {}
        option_scores: dict[int, OptionScores] = {}
        if key is not None and key_scores is not None:
            labels_by_item, option_scores = self._apply_key(key, key_scores)
            self.common_labels = ()  # with a key, --categories lists the options
        unkeyed_items = [item for item in range(item_count) if item not in labels_by_item]
        labels_by_item |= self._resolve_labels(unkeyed_items)
        category_labels = [labels_by_item[item] for item in range(item_count)]
        text_categories = self._categorize_texts(category_labels, option_scores, key)
        if key is not None or options.not_reached is not None or missing_code_map[""] == 0:
            from fastirt.readers.recoding.omissions import resolve_omissions

            notes += resolve_omissions(
                raw_responses,
                self.option_code_map,
                not_reached=options.not_reached,
                has_key=key is not None,
            )
            if options.not_reached is not None:  # each item has gained a text
                text_categories = self._categorize_texts(category_labels, option_scores, key)
        if key is not None and unkeyed_items:
            names = format_name_list([raw_responses.item_names[item] for item in unkeyed_items])
            notes.append(f"These items have no key, and are read as already scored: {names}.")

        named_scores = {raw_responses.item_names[item]: s for item, s in option_scores.items()}
        coding_rules = CodingRules(
            key=named_scores or None,
            missing=parse_list_option(options.missing),
            wrong=parse_list_option(options.wrong),
            recode=rule_texts,
            not_reached=options.not_reached,
        )
        return Recoding(
            category_labels=category_labels,
            text_categories=text_categories,
            reversed_items=self.reversed_items,
            key_scores=key_scores,
            declared_items=frozenset(self.item_labels),
            coding_rules=coding_rules if any(coding_rules) else None,
            notes=notes,
        )

    def _substitute_texts(
        self,
        rule_texts: Sequence[str],
        key_scores: list[OptionScores] | None,
        known_codes: Collection[str],
    ) -> list[str]:
        """Apply the source's declarations and then `rule_texts`, and return any notes."""
        raw_responses = self.raw_responses
        if rule_texts:
            from fastirt.readers.recoding.recode_rules import build_item_code_maps

            has_bank = self.bank_categories is not None
            self.code_maps = build_item_code_maps(raw_responses, rule_texts, has_bank=has_bank)

        def is_named(item: int, code: str) -> bool:
            labels = self.item_labels.get(item, self.common_labels)
            return (
                code in self.option_code_map
                or code in self.code_maps.get(item, ())
                or code in map(normalize_code, labels)
                or (key_scores is not None and bool(key_scores[item].get(code)))
            )

        notes = []
        if raw_responses.item_metadata:
            from fastirt.readers.recoding.declared_codes import apply_declared_codes

            notes = apply_declared_codes(raw_responses, is_named, known_codes)
        if self.code_maps:
            self._apply_code_maps(key_scores)
        return notes

    def _apply_code_maps(self, key_scores: list[OptionScores] | None) -> None:
        from fastirt.readers.recoding.recode_rules import (
            find_declared_labels,
            validate_unlisted_codes,
        )

        raw_responses = self.raw_responses
        option_code_map = self.option_code_map
        validate_unlisted_codes(raw_responses, self.code_maps, option_code_map)
        if self.bank_categories is None and (key_scores is not None or not self.common_labels):
            for item, code_map in self.code_maps.items():
                texts = raw_responses.item_texts[item]
                is_keyed = key_scores is not None and key_scores[item]
                if not is_keyed and (
                    labels := find_declared_labels(texts, code_map, option_code_map)
                ):
                    self.item_labels.setdefault(item, labels)

        def substitute_text(text: str, code_map: CodeMap) -> str:
            code = normalize_code(text)
            if code in code_map:
                return code_map[code]
            if code and code in option_code_map:
                return WRONG_TEXT if option_code_map[code] == 0 else MISSING_TEXT
            return code_map.get("", text) if is_blank(text) else text

        raw_responses.item_texts = [
            tuple([substitute_text(text, self.code_maps.get(item, {})) for text in texts])
            for item, texts in enumerate(raw_responses.item_texts)
        ]
        # --missing 0 refers to the source's codes, and must not capture a new score of 0.
        self.missing_codes = ()
        self.wrong_codes = tuple(
            code
            for code in self.wrong_codes
            if normalize_code(code) in ("", BLANK_KEYWORD, OTHER_KEYWORD)
        )

    def _apply_key(
        self, key: AnswerKey, key_scores: list[OptionScores]
    ) -> tuple[dict[int, CategoryLabels], dict[int, OptionScores]]:
        """Return the labels, and the score of every valid option, of each keyed item."""
        from fastirt.readers.recoding.key_scoring import KeyScorer

        scorer = KeyScorer(
            self.raw_responses,
            key,
            key_scores,
            build_missing_code_map(self.missing_codes, self.wrong_codes),
        )
        if reversed_keyed_items := [item for item in self.reversed_items if key_scores[item]]:
            item_name = quote_value(self.raw_responses.item_names[min(reversed_keyed_items)])
            raise InputError(
                f"--reverse cannot be used with --key for {item_name}: the key sets its scores."
            )
        scorer.validate_unkeyed_items(self.common_labels, self.item_labels, self.bank_categories)
        labels_by_item = {}
        option_scores = {}
        for item, scores in enumerate(key_scores):
            if scores:
                declared_options = self.item_labels.get(item, self.common_labels)
                option_scores[item] = scorer.build_option_scores(item, declared_options)
                labels_by_item[item] = scorer.build_labels(item, self.bank_categories)
        return labels_by_item, option_scores

    def _resolve_labels(self, items: list[int]) -> dict[int, CategoryLabels]:
        """Return the category labels of `items`, in descending order if they are reversed."""
        if self.bank_categories is not None:
            return self._resolve_bank_labels(items, self.bank_categories)
        missing_code_map = build_missing_code_map(self.missing_codes, self.wrong_codes)
        labels_by_item = {}
        if self.item_labels or self.common_labels or self.raw_responses.item_metadata:
            for item in items:
                labels = self.item_labels.get(item, self.common_labels)
                if labels := labels or self._get_source_labels(item):
                    labels_by_item[item] = labels[::-1] if item in self.reversed_items else labels
        if inferred_items := [item for item in items if item not in labels_by_item]:
            inference = CategoryInference(
                self.raw_responses, inferred_items, missing_code_map, self.option_code_map
            )
            labels_by_item |= inference.infer_labels(self.reversed_items)
        return labels_by_item

    def _get_source_labels(self, item: int) -> CategoryLabels:
        """Return the order of the categories of `item` if the source declares one."""
        if not self.raw_responses.item_metadata:
            return ()
        metadata = self.raw_responses.item_metadata[item]
        code_map = self.code_maps.get(item, {})
        texts = (
            code_map.get(normalize_code(text), text)
            for text in metadata.category_order
            if text not in metadata.missing_codes and is_response_text(text, self.option_code_map)
        )
        labels = tuple(dict.fromkeys(t for t in texts if t not in (MISSING_TEXT, WRONG_TEXT)))
        if len(labels) < 2:
            return ()
        item_name = quote_value(self.raw_responses.item_names[item])
        validate_declared_categories(labels, {}, f"The ordered categorical {item_name}")
        return labels

    def _resolve_bank_labels(
        self, items: list[int], bank_categories: BankCategories
    ) -> dict[int, CategoryLabels]:
        items_by_labels: dict[CategoryLabels, list[int]] = {}
        for item in items:
            labels = self.item_labels.get(item, self.common_labels)
            items_by_labels.setdefault(labels, []).append(item)
        labels_by_item: dict[int, CategoryLabels] = {}
        for declared_labels, group in items_by_labels.items():
            names = [self.raw_responses.item_names[item] for item in group]
            group_categories = bank_categories
            if not declared_labels and len(group) < len(self.raw_responses.item_names):
                group_categories = {name: bank_categories[name] for name in names}
            reversed_ranks = {
                rank for rank, item in enumerate(group) if item in self.reversed_items
            }
            group_labels = resolve_bank_categories(
                names, group_categories, declared_labels, reversed_ranks
            )
            labels_by_item.update(zip(group, group_labels, strict=True))
        return labels_by_item

    def _categorize_texts(
        self,
        category_labels: list[CategoryLabels],
        option_scores: dict[int, OptionScores],
        key: AnswerKey | None,
    ) -> bytes:
        """Return the category of every text, by `option_scores` or else by `category_labels`."""
        missing_code_map = build_missing_code_map(self.missing_codes, self.wrong_codes)
        other_category = 0 if missing_code_map.get(OTHER_KEYWORD) == 0 else None
        text_categories = bytearray()
        unknown_codes: dict[int, list[str]] = {}
        for item, texts in enumerate(self.raw_responses.item_texts):
            categories: Sequence[int | None]
            if item in option_scores:
                scores = (
                    find_text_category(text, option_scores[item], missing_code_map)
                    for text in texts
                )
                categories = [other_category if score is None else score for score in scores]
            else:
                categories = _categorize_item_texts(
                    texts, category_labels[item], self.missing_codes, self.wrong_codes
                )
            try:
                text_categories.extend(categories)  # type: ignore[arg-type]
            except TypeError:  # a category is None
                unknown_codes[item] = [
                    normalize_code(text)
                    for text, category in zip(texts, categories, strict=True)
                    if category is None
                ]
        if not unknown_codes:
            return bytes(text_categories)
        from fastirt.readers.recoding import unknown_codes as errors

        item = next(iter(unknown_codes))
        if key is not None and item in option_scores:
            raise errors.build_unknown_option_error(
                self.raw_responses, unknown_codes, option_scores, key, self.option_code_map
            )
        raise errors.build_unknown_category_error(
            self.raw_responses,
            unknown_codes,
            category_labels[item],
            self.option_code_map,
            has_bank=self.bank_categories is not None,
            has_common_labels=bool(self.common_labels) and item not in self.item_labels,
        )


@lru_cache(maxsize=4096)  # many items have the same texts and labels
def _categorize_item_texts(
    texts: tuple[str, ...],
    labels: CategoryLabels,
    missing_codes: tuple[str, ...],
    wrong_codes: tuple[str, ...],
) -> tuple[int | None, ...]:
    code_categories = {normalize_code(label): category for category, label in enumerate(labels)}
    missing_code_map = build_missing_code_map(missing_codes, wrong_codes)
    return tuple([find_text_category(text, code_categories, missing_code_map) for text in texts])
