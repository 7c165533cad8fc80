"""Statistics of the item scores that require no fitted model."""

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.responses.sparse_reductions import sum_by_row
from fastirt.utils.arrays import Floats, Indices, compute_offsets, concatenate_ranges

MAX_SAMPLED_RESPONSES = 2_000_000


def compute_item_means(
    category_totals: Floats, category_counts: Indices, category_frequencies: Floats
) -> Floats:
    """Return each item's sum of `category_totals`, divided by its number of responses."""
    item_starts = compute_offsets(category_counts)[:-1]
    response_counts = np.maximum(np.add.reduceat(category_frequencies, item_starts), 1e-9)
    return np.add.reduceat(category_totals, item_starts) / response_counts


def compute_centered_scores(category_counts: Indices, category_frequencies: Floats) -> Floats:
    """Return each category's item score minus the item's mean under `category_frequencies`."""
    scores = concatenate_ranges(np.zeros_like(category_counts), category_counts).astype(float)
    means = compute_item_means(category_frequencies * scores, category_counts, category_frequencies)
    return np.asarray(scores - np.repeat(means, category_counts))


def estimate_signal_to_noise(
    row_offsets: Indices,
    item_category_index: NDArray[np.int32],
    category_counts: Indices,
    category_frequencies: Floats,
    item_weights: Floats,
) -> float:
    """Return alpha / (1 - alpha), where alpha is Cronbach's for the weighted sum score.

    The sum is of the centered item scores times `item_weights`. Only the rows that hold the first
    `MAX_SAMPLED_RESPONSES` responses are read.
    """
    centered_scores = compute_centered_scores(category_counts, category_frequencies)
    scores = centered_scores * np.repeat(item_weights, category_counts)
    row_offsets = row_offsets[: np.searchsorted(row_offsets, MAX_SAMPLED_RESPONSES) + 1]
    sums = sum_by_row(row_offsets, item_category_index, scores)
    square_sums = sum_by_row(row_offsets, item_category_index, scores**2)
    response_counts = np.maximum(np.diff(row_offsets), 1)
    # Cross-products of a person's responses estimate the true-score variance, and deviations from
    # the person's mean estimate the error variance.
    signal = np.sum(sums**2 - square_sums)
    noise = np.sum(square_sums - sums**2 / response_counts)
    return float(np.clip(signal / max(noise, 1e-9), 0.2, 5 * response_counts.max()))
