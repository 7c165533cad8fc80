"""Represents response patterns as short products of shared table rows.

The marginal likelihood kernel holds a table with one row of probabilities over the grid for each
item category. Combinations of responses that occur often get a row of their own, the product of
two earlier rows, which shortens every pattern that contains them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.marginal.likelihood import WEIGHT_PADDING
from fastirt.kernels.marginal.row_pairs import count_pairs, merge_pairs
from fastirt.kernels.responses.sparse_reductions import gather_rows, sum_by_column
from fastirt.model.compiled import CompiledModel
from fastirt.sampling.equivalence_classes import build_equivalence_classes
from fastirt.utils.arrays import Floats, Indices, compute_offsets, concatenate_ranges
from fastirt.utils.records import define_record

MAX_PAIR_COUNT = 4096  # possible combinations of the rows of two item sets, observed or not
MAX_SET_ROW_COUNT = 640  # rows of one item set; more would evict the table from the cache
PRODUCT_ROW_COST = 4  # of computing a product row, in uses of a row
MAX_UNORDERED_LENGTH = 24  # a product of so many rows cannot underflow at a relevant node
GOLDEN_RATIO = (1 + 5**0.5) / 2
UNMERGED = -1  # the item set of a row that is merged no further


@define_record
class CompressedPatterns:
    """The distinct response patterns, as `MarginalLikelihood` reads them."""

    pattern_offsets: Indices  # each pattern's range of `table_rows`
    table_rows: NDArray[np.int32]
    product_factors: NDArray[np.int32]  # the two factors of each row after the item categories
    weights: Floats  # the total frequency of each pattern, followed by WEIGHT_PADDING zeros
    population_indices: NDArray[np.uint32]  # for each pattern, in ascending order
    population_offsets: Indices  # each population's range of patterns
    population_sizes: Floats
    intercept_corrections: Floats  # the log-likelihood gains intercept_corrections @ intercepts


def compress_patterns(
    compiled_model: CompiledModel, representatives: Indices
) -> CompressedPatterns:
    """Return one compressed pattern for each class of `representatives` in `compiled_model`."""
    responses = compiled_model.responses
    frequencies = compiled_model.likelihood_weights
    classes = build_equivalence_classes(
        compiled_model, representatives, np.flatnonzero(frequencies)
    )
    pattern_rows = classes.representative_rows
    weights = np.bincount(representatives, frequencies)[pattern_rows].astype(float)
    offsets = compute_offsets(responses.response_counts[pattern_rows])
    table_rows = gather_rows(
        responses.row_offsets, compiled_model.item_category_index, pattern_rows
    )
    corrections: Floats = np.empty(0)
    if compiled_model.has_sufficient_sum_score:
        corrections = _compute_intercept_corrections(compiled_model, offsets, table_rows, weights)
    product_factors = _merge_item_sets(
        offsets, table_rows, compiled_model.parameter_index.category_item_indices
    )

    # Sorting by the first two rows keeps those rows in the cache between consecutive patterns.
    lengths = np.diff(offsets)
    first_entries = offsets[:-1]
    second_entries = np.where(lengths > 1, first_entries + 1, first_entries)
    sort_keys = (table_rows[second_entries], table_rows[first_entries], classes.population_indices)
    order = np.lexsort(np.stack(sort_keys))
    table_rows = gather_rows(offsets, table_rows, order)
    offsets = compute_offsets(lengths[order])
    population_sizes = compiled_model.populations.likelihood_sizes
    pattern_counts = np.bincount(classes.population_indices, minlength=len(population_sizes))
    return CompressedPatterns(
        pattern_offsets=offsets,
        table_rows=_interleave_rows(offsets, table_rows),
        product_factors=product_factors,
        weights=np.append(weights[order], np.zeros(WEIGHT_PADDING)),
        population_indices=classes.population_indices.astype(np.uint32),
        population_offsets=compute_offsets(pattern_counts),
        population_sizes=population_sizes,
        intercept_corrections=corrections,
    )


def _interleave_rows(offsets: Indices, table_rows: NDArray[np.int32]) -> NDArray[np.int32]:
    """Permute each pattern's rows so that every prefix is spread evenly over the items.

    In item order, the partial product of a person whose performance drops halfway through a long
    test would underflow at the nodes of the final posterior.
    """
    lengths = np.diff(offsets)
    if lengths.max() <= MAX_UNORDERED_LENGTH:
        return table_rows
    pattern_indices = np.repeat(np.arange(len(lengths)), lengths)
    low_discrepancy_keys = np.arange(len(table_rows)) * GOLDEN_RATIO % 1 / 2
    return table_rows[np.argsort(pattern_indices + low_discrepancy_keys)]


def _compute_intercept_corrections(
    compiled_model: CompiledModel,
    offsets: Indices,
    item_category_index: NDArray[np.int32],
    weights: Floats,
) -> Floats:
    """Return the observed count above each threshold, minus that of the weighted patterns.

    If the sum score is sufficient, the likelihoods of patterns with equal sum scores differ only
    by a factor exp(intercept) for each threshold that is passed.
    """
    index = compiled_model.parameter_index
    pattern_frequencies = sum_by_column(
        offsets, item_category_index, weights, index.total_category_count
    )
    cumulative_differences = np.append(
        0, np.cumsum(compiled_model.category_frequencies - pattern_frequencies)
    )
    item_ends = np.repeat(index.category_offsets[1:], index.threshold_counts)
    upper_categories = concatenate_ranges(index.category_offsets[:-1] + 1, index.threshold_counts)
    corrections: Floats = (
        cumulative_differences[item_ends] - cumulative_differences[upper_categories]
    )
    return corrections


class _Pairing(NamedTuple):
    """The candidate product rows of one round, in which item sets 2k and 2k + 1 form parent k."""

    active_rows: Indices  # the rows that may be merged, ordered by item set
    parent_indices: Indices  # for each active row
    set_offsets: Indices  # each item set's range of `active_rows`
    pair_offsets: Indices  # each parent's range of pair indices
    # For each table row: its parent or UNMERGED, and its term in the sum that is a pair's index.
    row_terms: NDArray[np.int32]

    def find_factors(self, pair_indices: Indices, parent_indices: Indices) -> Indices:
        """Return the left and right row of `pair_indices`, which belong to `parent_indices`."""
        right_sizes = np.diff(self.set_offsets)[2 * parent_indices + 1]
        left_ranks, right_ranks = np.divmod(
            pair_indices - self.pair_offsets[parent_indices], right_sizes
        )
        left_rows = self.active_rows[self.set_offsets[2 * parent_indices] + left_ranks]
        right_rows = self.active_rows[self.set_offsets[2 * parent_indices + 1] + right_ranks]
        return np.column_stack([left_rows, right_rows])


def _enumerate_pairs(set_indices: Indices) -> _Pairing:
    """Number the pairs of rows of neighboring item sets. `set_indices` has each row's set."""
    active_rows = np.flatnonzero(set_indices != UNMERGED)
    active_rows = active_rows[np.argsort(set_indices[active_rows], kind="stable")]
    active_sets = set_indices[active_rows]
    parent_indices = active_sets // 2
    parent_count = set_indices.max() // 2 + 1
    set_sizes = np.bincount(active_sets, minlength=2 * parent_count)
    left_sizes = set_sizes[::2]
    right_sizes = set_sizes[1::2]
    pair_counts = left_sizes * right_sizes
    pair_counts[pair_counts > MAX_PAIR_COUNT] = 0
    pair_offsets = compute_offsets(pair_counts)
    ranks = concatenate_ranges(np.zeros_like(set_sizes), set_sizes)
    left_terms = pair_offsets[parent_indices] + ranks * right_sizes[parent_indices]
    row_terms = np.full((len(set_indices), 2), UNMERGED, dtype=np.int32)
    row_terms[active_rows, 0] = np.where(pair_counts[parent_indices] > 0, parent_indices, UNMERGED)
    row_terms[active_rows, 1] = np.where(active_sets % 2 == 0, left_terms, ranks)
    return _Pairing(
        active_rows, parent_indices, compute_offsets(set_sizes), pair_offsets, row_terms
    )


def _merge_item_sets(
    offsets: Indices, table_rows: NDArray[np.int32], category_item_indices: Indices
) -> NDArray[np.int32]:
    """Merge neighboring sets of items in rounds, while that reduces the number of row products.

    Initially each item is a set. `offsets` and `table_rows` are rewritten in place, and the result
    holds the two factors of each new row.
    """
    set_indices = category_item_indices.copy()  # for each table row
    product_factors = [np.empty((0, 2), dtype=np.intp)]
    while set_indices.max() > 0:
        pairing = _enumerate_pairs(set_indices)
        use_counts = count_pairs(offsets, table_rows, pairing.row_terms, pairing.pair_offsets[-1])
        parent_count = len(pairing.pair_offsets) - 1
        pair_parents = np.repeat(np.arange(parent_count), np.diff(pairing.pair_offsets))
        new_row_counts = np.bincount(pair_parents[use_counts > 0], minlength=parent_count)
        saved_products = np.bincount(pair_parents, use_counts, parent_count)
        is_merged = saved_products > PRODUCT_ROW_COST * new_row_counts
        is_merged &= new_row_counts <= MAX_SET_ROW_COUNT
        if not is_merged.any():
            break

        new_pairs = np.flatnonzero((use_counts > 0) & is_merged[pair_parents])
        product_factors.append(pairing.find_factors(new_pairs, pair_parents[new_pairs]))
        product_rows = np.zeros(len(use_counts), dtype=np.int32)
        product_rows[new_pairs] = len(set_indices) + np.arange(len(new_pairs))
        pairing.row_terms[pairing.active_rows[~is_merged[pairing.parent_indices]], 0] = UNMERGED
        merge_pairs(offsets, table_rows, pairing.row_terms, product_rows)

        # A set enters the next round if it was merged, or if it had no right neighbor.
        is_active = is_merged | (np.diff(pairing.set_offsets)[1::2] == 0)
        set_indices[pairing.active_rows] = np.where(
            is_active[pairing.parent_indices], pairing.parent_indices, UNMERGED
        )
        set_indices = np.append(set_indices, pair_parents[new_pairs])
        row_uses = sum_by_column(offsets, table_rows, np.ones(len(offsets) - 1), len(set_indices))
        set_indices[row_uses == 0] = UNMERGED
    return np.concatenate(product_factors).astype(np.int32)
