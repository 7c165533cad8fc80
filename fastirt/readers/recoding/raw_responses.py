"""The responses of a wide or long table before their texts are mapped to categories."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.data.coding_rules import CodingRules
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.kernels.responses.code_table import count_codes, pack_responses
from fastirt.readers.limits import MAX_CATEGORY_COUNT, MAX_CODE_COUNT
from fastirt.readers.tabular.column_metadata import ColumnMetadata
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Array, Booleans, Indices, compute_offsets
from fastirt.utils.formatting import format_shell_argument, quote_value

NOT_REACHED_TEXT = "(not reached)"
_MAX_LOOKUP_ENTRIES_PER_RESPONSE = 4  # beyond this, sorting is cheaper than a lookup table


class Recoding(NamedTuple):
    """The mapping from the texts of `RawResponses` to response categories.

    Attributes
    ----------
    category_labels
        For each item, the label of each category, lowest first.
    text_categories
        The category index of each text, or ``MISSING_CATEGORY``.
    reversed_items
        The indices of the reverse-scored items.
    key_scores
        For each item, the answer key's score of each option, which is empty if the item is
        already scored. None without a key.
    declared_items
        The indices of the items whose categories were declared item by item.
    coding_rules
        The rules that were applied, or None if there were none.
    notes
        Messages for the user about the recoding.
    """

    category_labels: list[tuple[str, ...]]
    text_categories: bytes
    reversed_items: set[int]
    key_scores: list[dict[str, int]] | None
    declared_items: frozenset[int]
    coding_rules: CodingRules | None
    notes: list[str]


class PackedResponses(NamedTuple):
    """The compressed sparse row arrays of `Responses`."""

    row_offsets: Indices
    item_index: NDArray[np.int32]
    category_index: NDArray[np.uint8]


class RawResponses(ABC):
    """The distinct response texts of each item, and the cells in which they occur.

    Arrays that are indexed by text cover the concatenated texts of all items: the entry of
    ``item_texts[item][code]`` is at index ``text_offsets[item] + code``.

    Attributes
    ----------
    source_name
        The name of the source in messages.
    item_names
        The name of each item.
    source_texts
        The distinct texts of each item. The first is the empty string.
    item_texts
        The text that stands for each of `source_texts` after any substitution, as by --recode.
    item_metadata
        What the source declares about each item, or an empty list if it declares nothing.
    text_offsets
        The index of each item's first text, followed by the total number of texts.
    text_frequencies
        The number of cells that contain each text. Subclasses set it.
    """

    text_frequencies: Indices

    def __init__(
        self,
        table: EncodedTable,
        item_columns: Sequence[int],
        item_names: Sequence[str],
        item_texts: list[tuple[str, ...]],
    ) -> None:
        self._table = table
        self.source_name = table.source_name
        self.item_metadata: list[ColumnMetadata] = []
        if table.column_metadata:
            self.item_metadata = list(map(table.get_column_metadata, item_columns))
        self.source_texts = item_texts
        self.item_names = tuple(item_names)
        self.item_texts = item_texts
        text_counts = list(map(len, item_texts))
        self.text_offsets = compute_offsets(np.array(text_counts))
        if max(text_counts) - 1 > MAX_CODE_COUNT:
            item_name = item_names[text_counts.index(max(text_counts))]
            raise InputError(
                f"{self.source_name}: {quote_value(item_name)} has over {MAX_CODE_COUNT} different "
                f"values, and an item can have at most {MAX_CATEGORY_COUNT} response categories. "
                f"If it is not an item, pass --exclude {format_shell_argument([item_name])}."
            )

    @abstractmethod
    def format_first_location(self, item: int, code: int) -> str:
        """Describe the first cell that contains ``item_texts[item][code]``."""

    @abstractmethod
    def pack_categories(self, text_categories: bytes) -> PackedResponses:
        """Map each cell through `text_categories`, omitting those that are `MISSING_CATEGORY`."""

    @abstractmethod
    def mark_not_reached(self, is_response: Booleans, is_omission: Booleans, text: str) -> None:
        """Give `text` to the omissions after each person's last response, in the source's order.

        `is_response` and `is_omission` are indexed by text. A text may be neither.
        """

    def _append_not_reached_text(self, text: str) -> None:
        self.source_texts = [(*texts, NOT_REACHED_TEXT) for texts in self.source_texts]
        self.item_texts = [(*texts, text) for texts in self.item_texts]
        self.text_offsets = self.text_offsets + np.arange(len(self.text_offsets))

    def flag_texts(self, predicate: Callable[[str], bool]) -> Booleans:
        """Return whether each text of each item satisfies `predicate`."""
        flags = {texts: list(map(predicate, texts)) for texts in set(self.item_texts)}
        return np.array([flag for texts in self.item_texts for flag in flags[texts]], dtype=bool)

    def format_occurrence(self, item: int, text: str) -> str:
        """Return "<location>: found <text>" for the first `text` of `item`, to begin a message."""
        code = self.item_texts[item].index(text)
        source_text = self.source_texts[item][code]
        suffix = "" if source_text == text else f", read as {quote_value(text)}"
        return f"{self.format_first_location(item, code)}: found {quote_value(source_text)}{suffix}"


class WideRawResponses(RawResponses):
    """Raw responses in which the items `item_names` are the `columns` of `table`."""

    def __init__(
        self, table: EncodedTable, columns: Sequence[int], item_names: Sequence[str]
    ) -> None:
        item_texts = [table.distinct_texts[column] for column in columns]
        super().__init__(table, columns, item_names, item_texts)
        self._columns = np.array(columns, dtype=np.intp)
        self.text_frequencies = count_codes(table.codes, self._columns, self.text_offsets)

    def format_first_location(self, item: int, code: int) -> str:
        """Describe the first cell that contains ``item_texts[item][code]``."""
        return self._table.format_first_location(int(self._columns[item]), code)

    def pack_categories(self, text_categories: bytes) -> PackedResponses:
        """Map each cell through `text_categories`, omitting those that are `MISSING_CATEGORY`."""
        arrays = pack_responses(
            self._table.codes,
            self._columns,
            self.text_offsets,
            self.text_frequencies,
            text_categories,
            MISSING_CATEGORY,
        )
        return PackedResponses(*arrays)

    def mark_not_reached(self, is_response: Booleans, is_omission: Booleans, text: str) -> None:
        """Give `text` to the omissions after each person's last response, in column order."""
        is_trailing = np.ones(self._table.row_count, dtype=bool)
        for item in np.argsort(self._columns)[::-1].tolist():
            codes = self._table.codes[:, self._columns[item]]
            text_indices = self.text_offsets[item] + codes
            is_trailing &= ~is_response[text_indices]
            codes[is_trailing & is_omission[text_indices]] = len(self.item_texts[item])
        self._append_not_reached_text(text)
        self.text_frequencies = count_codes(self._table.codes, self._columns, self.text_offsets)


class LongRawResponses(RawResponses):
    """Raw responses in which each response is one row of a table.

    Parameters
    ----------
    table
        The long table.
    response_column
        The index of the column that contains the responses.
    item_names
        The name of each item.
    source_rows
        The row of `table` that contains each response, sorted by person and then by item.
    row_offsets
        The start of each person in `source_rows`, followed by the number of responses.
    item_index
        The item of each response.
    """

    def __init__(
        self,
        table: EncodedTable,
        response_column: int,
        item_names: Sequence[str],
        *,
        source_rows: Array,
        row_offsets: Indices,
        item_index: NDArray[np.int32],
    ) -> None:
        column_texts = table.distinct_texts[response_column]
        text_count = len(column_texts)
        if table.exceeds_code_limit(response_column):
            codes = table.get_column_codes(response_column)
        else:  # contiguous one-byte codes stay in the processor's cache during the gather
            codes = table.codes[:, response_column].copy()
        # A pair code identifies an item and a text: item * text_count + code.
        pair_codes = item_index * np.int64(text_count)
        pair_codes += codes[source_rows]
        distinct_pair_codes, self._text_indices, self.text_frequencies = _factorize_pair_codes(
            pair_codes, len(item_names), text_count
        )
        item_texts: list[list[str]] = [[] for _ in item_names]
        for pair_code in distinct_pair_codes.tolist():
            item, code = divmod(pair_code, text_count)
            item_texts[item].append(column_texts[code])
        item_columns = [response_column] * len(item_names)
        super().__init__(table, item_columns, item_names, list(map(tuple, item_texts)))
        self._response_column = response_column
        self._source_rows = source_rows
        self._row_offsets = row_offsets
        self._item_index = item_index

    def format_first_location(self, item: int, code: int) -> str:
        """Describe the first cell that contains ``item_texts[item][code]``."""
        row = self._source_rows[self._text_indices == self.text_offsets[item] + code].min()
        location = self._table.format_location(int(row), self._response_column)
        return f"{location}, item {quote_value(self.item_names[item])}"

    def pack_categories(self, text_categories: bytes) -> PackedResponses:
        """Map each cell through `text_categories`, omitting those that are `MISSING_CATEGORY`."""
        category_index = np.frombuffer(text_categories, np.uint8)[self._text_indices]
        is_observed = category_index != MISSING_CATEGORY
        if is_observed.all():
            return PackedResponses(self._row_offsets, self._item_index, category_index)
        return PackedResponses(
            row_offsets=compute_offsets(is_observed)[self._row_offsets],
            item_index=self._item_index[is_observed],
            category_index=category_index[is_observed],
        )

    def mark_not_reached(self, is_response: Booleans, is_omission: Booleans, text: str) -> None:
        """Give `text` to the omissions after each person's last response, in row order."""
        person_count = len(self._row_offsets) - 1
        persons = np.repeat(np.arange(person_count), np.diff(self._row_offsets))
        response_rows = np.where(is_response[self._text_indices], self._source_rows, -1)
        last_rows = np.full(person_count, -1, dtype=response_rows.dtype)
        np.maximum.at(last_rows, persons, response_rows)
        is_not_reached = is_omission[self._text_indices] & (self._source_rows > last_rows[persons])
        self._append_not_reached_text(text)
        self._text_indices = np.where(
            is_not_reached,
            self.text_offsets[self._item_index + 1] - 1,
            self._text_indices + self._item_index,
        )
        self.text_frequencies = np.bincount(self._text_indices, minlength=self.text_offsets[-1])


def _factorize_pair_codes(
    pair_codes: Array, item_count: int, text_count: int
) -> tuple[Array, Array, Indices]:
    """Return the sorted distinct `pair_codes`, each response's index in them, and their counts.

    The empty text of every item is included, even if it does not occur.
    """
    empty_pair_codes = np.arange(item_count) * text_count
    possible_pair_count = item_count * text_count
    if possible_pair_count <= _MAX_LOOKUP_ENTRIES_PER_RESPONSE * len(pair_codes):
        frequencies = np.bincount(pair_codes, minlength=possible_pair_count)
        distinct_codes = np.union1d(np.flatnonzero(frequencies), empty_pair_codes)
        lookup_table = np.zeros(possible_pair_count, np.int32)
        lookup_table[distinct_codes] = np.arange(len(distinct_codes))
        return distinct_codes, lookup_table.take(pair_codes), frequencies[distinct_codes]
    distinct_codes = np.union1d(pair_codes, empty_pair_codes)
    text_indices = np.searchsorted(distinct_codes, pair_codes)
    return distinct_codes, text_indices, np.bincount(text_indices, minlength=len(distinct_codes))
