"""Empty cells: whether booklets explain them, and which omitted responses were not reached."""

from functools import cached_property
from itertools import chain

import numpy as np

from fastirt.data.labels import is_blank, normalize_code
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.readers.recoding.missing_codes import (
    BLANK_KEYWORD,
    MISSING_TEXT,
    WRONG_TEXT,
    MissingCodeMap,
    format_code_option,
)
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.arrays import Booleans, Indices
from fastirt.utils.formatting import format_count

_MIN_BOOKLET_PERSON_COUNT = 5
_MIN_BOOKLET_DIFFERENCE = 2  # items; forms that differ by one item look like a skipped item
_MIN_BOOKLET_BLANK_PROPORTION = 0.2  # of the items
_MIN_COMMON_PATTERN_PROPORTION = 0.1  # of the persons
_MAX_BOOKLET_COUNT = 500


class BlankPatterns:
    """The set of items that each person left empty.

    Persons without any response, and items that nobody answered, are ignored.

    Parameters
    ----------
    raw_responses
        The responses.
    is_blank_text
        Whether each text of each item is an empty cell that no option explains.
    """

    def __init__(self, raw_responses: RawResponses, is_blank_text: Booleans) -> None:
        self._raw_responses = raw_responses
        text_offsets = raw_responses.text_offsets
        has_responses = np.diff(self._pack_cells(~is_blank_text)[0]) > 0
        response_frequencies = raw_responses.text_frequencies * ~is_blank_text
        is_administered = np.add.reduceat(response_frequencies, text_offsets[:-1]) > 0
        is_administered |= len(has_responses) < _MIN_BOOKLET_PERSON_COUNT
        self.is_blank_text = is_blank_text & np.repeat(is_administered, np.diff(text_offsets))
        row_offsets, self._item_index = self._pack_cells(self.is_blank_text)
        self._row_starts = row_offsets[:-1][has_responses]
        self.blank_counts: Indices = np.diff(row_offsets)[has_responses]
        self._min_booklet_blank_count = max(
            _MIN_BOOKLET_BLANK_PROPORTION * np.count_nonzero(is_administered),
            _MIN_BOOKLET_DIFFERENCE,
        )

    def _pack_cells(self, is_selected_text: Booleans) -> tuple[Indices, Indices]:
        categories = np.where(is_selected_text, 0, MISSING_CATEGORY).astype(np.uint8)
        packed = self._raw_responses.pack_categories(categories.tobytes())
        return packed.row_offsets, packed.item_index.astype(np.intp)

    @property
    def is_matrix_design(self) -> bool:
        """Whether every person lacks a large part of the test."""
        return len(self.blank_counts) >= _MIN_BOOKLET_PERSON_COUNT and bool(
            self.blank_counts.min() >= self._min_booklet_blank_count
        )

    @cached_property
    def _distinct_patterns(self) -> tuple[Indices, Indices]:
        """The first person with each distinct pattern, and the pattern's frequency."""
        item_count = len(self._raw_responses.item_names)
        item_hashes = np.random.default_rng(0).integers(2**63, size=item_count, dtype=np.uint64)
        hash_sums = np.cumulative_sum(item_hashes[self._item_index], include_initial=True)
        hashes = hash_sums[self._row_starts + self.blank_counts] - hash_sums[self._row_starts]
        _, first_persons, frequencies = np.unique(hashes, return_index=True, return_counts=True)
        return first_persons, frequencies

    def has_booklets(self) -> bool:
        """Return whether some of the empty cells appear to be items that were not administered."""
        first_persons, frequencies = self._distinct_patterns
        min_frequency = max(
            _MIN_COMMON_PATTERN_PROPORTION * len(self.blank_counts), _MIN_BOOKLET_PERSON_COUNT
        )
        sizes = self.blank_counts[first_persons]
        # Under a time limit, persons with one empty cell fewer are about as common.
        size_frequencies = np.bincount(self.blank_counts)
        is_booklet = (
            (sizes >= self._min_booklet_blank_count)
            & (frequencies >= min_frequency)
            & (frequencies > 2 * size_frequencies[sizes - 1])
        )
        return self.is_matrix_design or bool(is_booklet.any())

    def is_explained(self) -> bool:
        """Return whether a design accounts for every empty cell."""
        if not self.blank_counts.any():
            return True
        if self.is_matrix_design and np.ptp(self.blank_counts) == 0:
            return True  # forms of equal length, which may be adaptive or random
        first_persons, frequencies = self._distinct_patterns
        if len(first_persons) > _MAX_BOOKLET_COUNT:
            return False
        patterns = [
            frozenset(self._item_index[start : start + size].tolist())
            for start, size in zip(
                self._row_starts[first_persons], self.blank_counts[first_persons], strict=True
            )
        ]
        for pattern, frequency in zip(patterns, frequencies.tolist(), strict=True):
            # Omissions turn a booklet's pattern into a superset that few persons share.
            subset_sizes = [len(other) for other in patterns if other < pattern]
            min_frequency = _MIN_BOOKLET_PERSON_COUNT if subset_sizes else 2
            difference = len(pattern) - max(subset_sizes, default=0)
            if pattern and (frequency < min_frequency or difference < _MIN_BOOKLET_DIFFERENCE):
                return False
        return True


def resolve_omissions(
    raw_responses: RawResponses,
    option_code_map: MissingCodeMap,
    *,
    not_reached: str | None,
    has_key: bool,
) -> list[str]:
    """Apply the policy `not_reached` to `raw_responses`, and return notes about empty cells.

    `option_code_map` has the codes of --missing and --wrong. If `has_key`, raises `InputError` for
    empty cells that neither these nor booklets explain.
    """
    blank_is_wrong = option_code_map[""] == 0
    is_decided = blank_is_wrong or BLANK_KEYWORD in option_code_map
    requires_decision = has_key and not is_decided
    patterns = None
    if requires_decision:
        patterns = _find_blank_patterns(raw_responses, option_code_map)
    elif blank_is_wrong or not_reached == "wrong":  # only a matrix design matters
        patterns = _find_blank_patterns(
            raw_responses, option_code_map, _MIN_BOOKLET_BLANK_PROPORTION
        )
    notes = []
    is_matrix_design = patterns is not None and patterns.is_matrix_design
    if blank_is_wrong and is_matrix_design:
        notes.append(
            "Every person has many empty cells, as in a booklet design, and --wrong blank scores "
            "all of them as wrong."
        )
    is_unexplained = requires_decision and patterns is not None and not patterns.is_explained()
    if not_reached is not None:
        # In a booklet design, the empty cells at the end of a row belong to other booklets.
        includes_blanks = not (not_reached == "wrong" and is_matrix_design)
        _mark_not_reached(raw_responses, option_code_map, not_reached, includes_blanks)
        patterns = _find_blank_patterns(raw_responses, option_code_map) if is_unexplained else None
    if is_unexplained and patterns is not None and not patterns.is_explained():
        raise _build_omission_error(raw_responses, patterns, option_code_map)
    return notes


def _find_blank_patterns(
    raw_responses: RawResponses, option_code_map: MissingCodeMap, min_proportion: float = 0
) -> BlankPatterns | None:
    """Return the patterns, or None if no cells, or fewer than `min_proportion`, are empty."""
    is_blank_text = raw_responses.flag_texts(
        lambda text: not text or (is_blank(text) and normalize_code(text) not in option_code_map)
    )
    frequencies = raw_responses.text_frequencies
    if frequencies[is_blank_text].sum() < max(min_proportion * frequencies.sum(), 1):
        return None
    return BlankPatterns(raw_responses, is_blank_text)


def _mark_not_reached(
    raw_responses: RawResponses, option_code_map: MissingCodeMap, policy: str, includes_blanks: bool
) -> None:
    def is_omission_code(source_text: str, text: str) -> bool:
        # A code that --recode gives a score is a response, even if --missing lists it too. A code
        # that only the file declares missing may mean that the item was not administered.
        is_listed = bool(source_text) and normalize_code(source_text) in option_code_map
        return text == WRONG_TEXT or (is_listed and text in (source_text, MISSING_TEXT))

    source_texts = chain.from_iterable(raw_responses.source_texts)
    item_texts = chain.from_iterable(raw_responses.item_texts)
    is_coded = np.array(list(map(is_omission_code, source_texts, item_texts, strict=True)))
    is_blank_text = raw_responses.flag_texts(is_blank)
    is_declared_missing = raw_responses.flag_texts(lambda text: text == MISSING_TEXT)
    if not (includes_blanks or is_coded.any()):
        raise InputError(
            f"{raw_responses.source_name}: every person has many empty cells, as in a booklet "
            "design, so items that were not reached cannot be told from items that were not "
            "administered. Give omitted responses a code in the data, or omit --not-reached."
        )
    raw_responses.mark_not_reached(
        is_response=~(is_blank_text | is_coded | is_declared_missing),
        is_omission=is_coded | (is_blank_text & includes_blanks),
        text=WRONG_TEXT if policy == "wrong" else MISSING_TEXT,
    )


def _build_omission_error(
    raw_responses: RawResponses, patterns: BlankPatterns, option_code_map: MissingCodeMap
) -> InputError:
    missing_option = format_code_option([BLANK_KEYWORD], option_code_map, MISSING_CATEGORY)
    cells = format_count(int(patterns.blank_counts.sum()), "empty cell")
    if patterns.has_booklets():
        return InputError(
            f"{raw_responses.source_name}: booklets explain only some of the {cells}, and omitted "
            "responses cannot be told from items that were not administered. To leave all of them "
            f"out of the likelihood, pass {missing_option}. To score omitted responses as wrong, "
            "give them a code of their own in the data."
        )
    text_index = np.argmax(patterns.is_blank_text & (raw_responses.text_frequencies > 0))
    item = int(np.searchsorted(raw_responses.text_offsets, text_index, "right")) - 1
    code = int(text_index - raw_responses.text_offsets[item])
    return InputError(
        f"{raw_responses.format_first_location(item, code)}: the response is omitted ({cells} in "
        "all), and the scores depend on what that means. To score omitted responses as wrong, as "
        f"in most exams, pass {format_code_option([BLANK_KEYWORD], option_code_map, 0)}. To leave "
        f"them out, so that skipping an item costs nothing, pass {missing_option}."
    )
