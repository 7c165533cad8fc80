"""The first principal component of the item scores, by power iteration on sparse responses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.kernels.responses.sparse_reductions import (
    compute_item_category_index,
    sum_by_column,
    sum_by_row,
)
from fastirt.model.classical_statistics import compute_centered_scores, compute_item_means
from fastirt.utils.arrays import Floats

MAX_ITERATIONS = 50
LOADING_TOLERANCE = 1e-4  # on the root mean square change of the loadings


class PrincipalComponent(NamedTuple):
    """A principal component of the centered item scores."""

    loadings: Floats  # for each item
    scores: Floats  # for each row, with sd 1
    # For each item category, its term in a row's score before the scores are standardized.
    category_terms: Floats

    def apply_sign(self, sign: float) -> PrincipalComponent:
        """Return the component multiplied by `sign`, which is 1 or -1."""
        return PrincipalComponent(*(sign * values for values in self))


def compute_first_principal_component(
    responses: Responses,
    frequencies: Floats,
    item_category_index: NDArray[np.int32] | None = None,
    category_frequencies: Floats | None = None,
) -> PrincipalComponent:
    """Return the first principal component of `responses`. Its sign is arbitrary.

    Parameters
    ----------
    responses : Responses
        A missing response contributes 0 to the centered scores.
    frequencies : ndarray
        The weight of each row.
    item_category_index : ndarray, optional
        For each response, its index among the categories of all items. Computed if omitted.
    category_frequencies : ndarray, optional
        The sum of `frequencies` in each category of each item. Computed if omitted.
    """
    row_offsets = responses.row_offsets
    category_counts = responses.category_counts
    column_count = int(responses.category_offsets[-1])
    if item_category_index is None:
        item_category_index = compute_item_category_index(
            row_offsets, responses.item_index, responses.category_index, responses.category_offsets
        )
    if category_frequencies is None:
        category_frequencies = sum_by_column(
            row_offsets, item_category_index, frequencies, column_count
        )
    centered_scores = compute_centered_scores(category_counts, category_frequencies)
    # Equal initial loadings are orthogonal to the solution when half the items are reverse-keyed.
    loadings = np.random.default_rng(0).uniform(0.5, 1.5, len(category_counts))
    for _ in range(MAX_ITERATIONS):
        category_terms = centered_scores * np.repeat(loadings, category_counts)
        scores = sum_by_row(row_offsets, item_category_index, category_terms)
        scores /= np.sqrt(np.average(scores**2, weights=frequencies)) or 1.0
        totals = sum_by_column(row_offsets, item_category_index, frequencies * scores, column_count)
        previous_loadings = loadings
        loadings = compute_item_means(
            totals * centered_scores, category_counts, category_frequencies
        )
        if np.mean((loadings - previous_loadings) ** 2) < LOADING_TOLERANCE**2:
            break
    return PrincipalComponent(loadings, scores, category_terms)
