"""Batches of persons, with their responses indexed by the categories of a bank."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.utils.arrays import Indices, compute_offsets, concatenate_ranges

# The persons of a batch share each draw's table of probabilities. These limits bound its memory.
MAX_BATCH_PERSONS = 2048
MAX_BATCH_VALUES = 2_000_000
MAX_BATCH_RESPONSES = 5_000_000


class BankResponseEncoder:
    """A map from `responses` to item category indices, which number the categories of `bank`.

    The constructor raises InputError if an item is not in the bank, or has more categories.
    """

    def __init__(self, responses: Responses, bank: Bank) -> None:
        bank_indices = []
        for item, labels in zip(responses.item_names, responses.category_labels, strict=True):
            bank_index = bank.item_indices.get(item)
            if bank_index is None or len(labels) > bank.category_counts[bank_index]:
                raise InputError(
                    f"The bank has no item {item!r} with {len(labels)} response categories."
                )
            bank_indices.append(bank_index)
        self.total_category_count = bank.parameter_index.total_category_count
        self._responses = responses
        self._has_bank_order = bank_indices == sorted(bank_indices)
        self._first_category = bank.parameter_index.category_offsets[bank_indices].astype(np.int32)

    def encode_rows(self, rows: Indices) -> tuple[Indices, NDArray[np.int32]]:
        """Return the row offsets and item category indices of the ascending `rows`.

        Each row is sorted in the bank's order, so that sums do not depend on the data's order.
        """
        responses = self._responses
        starts = responses.row_offsets[rows]
        ends = responses.row_offsets[rows + 1]
        response_counts = ends - starts
        is_contiguous = rows[-1] - rows[0] == len(rows) - 1
        selection = (
            slice(int(starts[0]), int(ends[-1]))
            if is_contiguous
            else concatenate_ranges(starts, response_counts)
        )
        item_category_index = self._first_category.take(responses.item_index[selection])
        item_category_index += responses.category_index[selection]
        if not self._has_bank_order:
            # A shift gives each row a disjoint range of keys, so one sort orders all rows.
            shifts = np.repeat(np.arange(len(rows)) * self.total_category_count, response_counts)
            item_category_index = (np.sort(item_category_index + shifts) - shifts).astype(np.int32)
        return compute_offsets(response_counts), item_category_index


def split_into_batches(
    responses: Responses, rows: Indices, values_per_person: int
) -> Iterator[Indices]:
    """Yield `rows` of `responses` in batches whose memory is bounded.

    `values_per_person` is the number of floats that the caller allocates for each row.
    """
    max_row_count = max(1, min(MAX_BATCH_PERSONS, MAX_BATCH_VALUES // values_per_person))
    response_offsets = compute_offsets(responses.response_counts[rows])
    start = 0
    while start < len(rows):
        response_limit = response_offsets[start] + MAX_BATCH_RESPONSES
        end = min(start + max_row_count, int(response_offsets.searchsorted(response_limit)))
        yield rows[start:end]
        start = end
