"""The record of how a source was interpreted, used by validation and by `fastirt check`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Indices


class ReadMetadata(NamedTuple):
    """The columns that the reader used, and the category that it gave to each cell text.

    `text_frequencies` and `text_categories` have one entry for each distinct text of each item.
    The entry of ``item_texts[item][k]`` is at index ``text_offsets[item] + k``.

    Attributes
    ----------
    source_name
        The name of the source in messages.
    id_column_name
        The name of the ID column, or None if there is none.
    has_unique_ids
        True if the IDs are known to be unique; False if they may repeat.
    excluded_names
        The columns of a wide table, or the items of a long table, that are not used.
    notes
        Messages for the user about how the source was interpreted.
    source_texts
        The distinct cell texts of each item. The first is the empty string.
    item_texts
        The text that stands for each of `source_texts` after any substitution, as by --recode.
    text_offsets
        The start of each item in the concatenated `item_texts`, followed by their total number.
    text_frequencies
        The number of cells that contain each text.
    text_categories
        The category index of each text, or ``MISSING_CATEGORY``.
    reversed_items
        The indices of the reverse-scored items.
    declared_items
        The indices of the items whose categories --item-info or --recode declares.
    key_scores
        For each item, the answer key's score of each option, which is empty if the item is
        already scored. None without a key.
    selected_options
        For each response, the index of its option in the item's texts. None without a key.
    """

    source_name: str
    id_column_name: str | None
    has_unique_ids: bool
    excluded_names: list[str]
    notes: list[str]
    source_texts: list[tuple[str, ...]]
    item_texts: list[tuple[str, ...]]
    text_offsets: Indices
    text_frequencies: Indices
    text_categories: bytes
    reversed_items: set[int]
    declared_items: frozenset[int]
    key_scores: list[dict[str, int]] | None
    selected_options: NDArray[np.uint8] | None
