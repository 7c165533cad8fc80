"""The packed order of item parameters, and the indices of thresholds and categories.

The kernels read the parameters of all items from one vector with three consecutive blocks: a slope
for each item, an intercept for each threshold (item by item), and a log guessing parameter for
each item. No other Python module depends on that order.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fastirt.items.families import ItemFamily
from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Array, Booleans, Indices, compute_offsets, concatenate_ranges


class ItemParameterBlocks(NamedTuple):
    """The three blocks of a packed array. The last axis is the item, or the threshold."""

    slope: Array
    intercept: Array
    log_guessing: Array


def pack_item_parameters(slope: Array, intercept: Array, log_guessing: Array) -> Array:
    """Concatenate `slope`, `intercept` and `log_guessing` on the last axis, in packed order."""
    return np.concatenate([slope, intercept, log_guessing], axis=-1)


class ItemParameterIndex:
    """The positions of the parameters, thresholds and categories of a sequence of items.

    An item with K categories has K - 1 thresholds. Thresholds are numbered consecutively across
    items, and so are categories. The arrays are computed on first use and must not be modified.

    Parameters
    ----------
    families : sequence of ItemFamily
        The family of each item.
    category_counts : ndarray of shape (item,)
        The number of categories of each item.
    """

    def __init__(self, families: Sequence[ItemFamily], category_counts: Indices) -> None:
        self.families = tuple(families)
        self.category_counts = category_counts

    @property
    def item_count(self) -> int:
        """The number of items."""
        return len(self.families)

    @property
    def threshold_count(self) -> int:
        """The number of thresholds of all items."""
        return int(self.threshold_offsets[-1])

    @property
    def total_category_count(self) -> int:
        """The number of categories of all items."""
        return int(self.category_offsets[-1])

    @property
    def parameter_count(self) -> int:
        """The length of a packed vector, including its fixed parameters."""
        return 2 * self.item_count + self.threshold_count

    @cached_property
    def threshold_counts(self) -> Indices:
        """The number of thresholds of each item."""
        return self.category_counts - 1

    @cached_property
    def threshold_offsets(self) -> Indices:
        """The index of each item's first threshold, followed by `threshold_count`."""
        return compute_offsets(self.threshold_counts)

    @cached_property
    def threshold_item_indices(self) -> Indices:
        """The item of each threshold."""
        return np.repeat(np.arange(self.item_count), self.threshold_counts)

    @cached_property
    def threshold_ranks(self) -> Indices:
        """The index of each threshold within its item."""
        return self.get_threshold_ranks(np.arange(self.item_count))

    @cached_property
    def category_offsets(self) -> Indices:
        """The index of each item's first category, followed by `total_category_count`."""
        return compute_offsets(self.category_counts)

    @cached_property
    def category_item_indices(self) -> Indices:
        """The item of each category."""
        return np.repeat(np.arange(self.item_count), self.category_counts)

    @cached_property
    def category_ranks(self) -> Indices:
        """The index of each category within its item, which is its item score."""
        return concatenate_ranges(np.zeros_like(self.category_counts), self.category_counts)

    @property
    def slope_slice(self) -> slice:
        """The positions of the slopes in a packed vector."""
        return slice(0, self.item_count)

    @property
    def intercept_slice(self) -> slice:
        """The positions of the intercepts in a packed vector."""
        return slice(self.item_count, self.item_count + self.threshold_count)

    @property
    def log_guessing_slice(self) -> slice:
        """The positions of the log guessing parameters in a packed vector."""
        return slice(self.item_count + self.threshold_count, self.parameter_count)

    @cached_property
    def parameter_item_indices(self) -> Indices:
        """The item of each position in a packed vector."""
        item_indices = np.arange(self.item_count)
        return pack_item_parameters(item_indices, self.threshold_item_indices, item_indices)

    @cached_property
    def is_adjacent(self) -> Booleans:
        """Whether each item has the adjacent-category link."""
        return self._build_mask(attrgetter("is_adjacent"))

    @cached_property
    def has_guessing(self) -> Booleans:
        """Whether each item has a lower asymptote."""
        return self._build_mask(attrgetter("has_guessing"))

    @cached_property
    def has_free_slope(self) -> Booleans:
        """Whether each item has its own slope."""
        return self._build_mask(attrgetter("has_free_slope"))

    @cached_property
    def has_shared_slope(self) -> Booleans:
        """Whether each item shares one estimated slope with the other items of its family."""
        return self._build_mask(attrgetter("has_shared_slope"))

    @cached_property
    def has_unit_slope(self) -> Booleans:
        """Whether each item's slope is fixed at 1."""
        return self._build_mask(attrgetter("has_unit_slope"))

    @cached_property
    def has_shared_steps(self) -> Booleans:
        """Whether each item shares the steps of a rating scale."""
        return self._build_mask(attrgetter("has_shared_steps"))

    @cached_property
    def effective_step_counts(self) -> Indices:
        """The largest rate of change of each item's log probabilities, in units of its slope.

        Adjacent-category logits add up over an item's thresholds; cumulative logits do not.
        """
        return np.where(self.is_adjacent, self.threshold_counts, 1)

    @cached_property
    def kernel_items(self) -> ItemSet:
        """The thresholds and link of each item, in the form that the kernels take."""
        return ItemSet(
            threshold_offsets=self.threshold_offsets,
            is_adjacent=self.is_adjacent.astype(np.uint8),
            has_guessing=self.has_guessing.astype(np.uint8),
        )

    def get_threshold_indices(self, item_indices: Indices) -> Indices:
        """Return the indices of the thresholds of `item_indices`, item by item."""
        return concatenate_ranges(
            self.threshold_offsets[:-1][item_indices], self.threshold_counts[item_indices]
        )

    def get_threshold_ranks(self, item_indices: Indices) -> Indices:
        """Return the index within its item of each threshold of `item_indices`."""
        return concatenate_ranges(np.zeros_like(item_indices), self.threshold_counts[item_indices])

    def tile_items(self, repeat_count: int) -> ItemParameterIndex:
        """Return the index of `repeat_count` consecutive copies of all items."""
        return ItemParameterIndex(
            self.families * repeat_count, np.tile(self.category_counts, repeat_count)
        )

    def unpack_parameters(self, packed: Array) -> ItemParameterBlocks:
        """Return views of the three blocks on the last axis of `packed`."""
        return ItemParameterBlocks(
            slope=packed[..., self.slope_slice],
            intercept=packed[..., self.intercept_slice],
            log_guessing=packed[..., self.log_guessing_slice],
        )

    def _build_mask(self, get_property: Callable[[ItemFamily], bool]) -> Booleans:
        values = {family: get_property(family) for family in set(self.families)}
        return np.fromiter(map(values.__getitem__, self.families), bool, self.item_count)
