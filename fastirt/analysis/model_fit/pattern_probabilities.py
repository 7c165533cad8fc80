"""The probabilities of complete response patterns, and the G2 statistic of their counts."""

import numpy as np

from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.kernels.scoring.pattern_probabilities import integrate_patterns
from fastirt.utils.arrays import Array, Floats

MAX_NODE_COUNT = 4096
GRID_WIDTH_SDS = 13


class ResponsePatterns:
    """Complete response patterns, whose probabilities are computed under packed item parameters.

    Parameters
    ----------
    parameter_index : ItemParameterIndex
        The items, including those of every DIF group.
    patterns : ndarray of shape (pattern, item)
        The category indices.
    first_item_index : int, default 0
        The item of the first column of `patterns`. The other columns are the items that follow.
    """

    def __init__(
        self, parameter_index: ItemParameterIndex, patterns: Array, first_item_index: int = 0
    ) -> None:
        self._parameter_index = parameter_index
        category_offsets = parameter_index.category_offsets[first_item_index:][: patterns.shape[1]]
        self._item_category_index = (category_offsets + patterns).astype(np.int32)

    def compute_conditional_probabilities(self, packed_parameters: Floats, theta: Floats) -> Floats:
        """Return probabilities as (draw, pattern) at the draws' `packed_parameters` and `theta`."""
        node_counts = np.ones(len(theta), dtype=np.intp)
        return self._integrate_patterns(packed_parameters, theta, np.zeros_like(theta), node_counts)

    def compute_marginal_probabilities(
        self, packed_parameters: Floats, mean: Floats, sd: Floats
    ) -> Floats:
        """Return probabilities as (draw, pattern) for theta ~ normal(`mean`, `sd`), to 7 digits."""
        slopes = self._parameter_index.unpack_parameters(packed_parameters).slope
        steepness = np.abs(slopes) * sd[:, None] * self._parameter_index.threshold_counts
        # The step is one sd of the narrowest posterior, and is short for the steepest item.
        steps_per_sd = np.sqrt(1 + np.sum(steepness**2, axis=1) / 4) + steepness.max(axis=1) / 2
        node_counts = np.minimum(GRID_WIDTH_SDS * steps_per_sd + 2, MAX_NODE_COUNT).astype(np.intp)
        return self._integrate_patterns(packed_parameters, mean, sd, node_counts)

    def _integrate_patterns(
        self, packed_parameters: Floats, mean: Floats, sd: Floats, node_counts: Array
    ) -> Floats:
        items = self._parameter_index.kernel_items
        return integrate_patterns(
            items, packed_parameters, mean, sd, node_counts, self._item_category_index
        )


def compute_g2(counts: Array, probabilities: Floats) -> float:
    """Return the likelihood-ratio statistic of the patterns' `counts` against `probabilities`."""
    is_observed = counts > 0  # the other patterns contribute 0
    expected_counts = counts.sum() * probabilities[is_observed]
    return float(2 * np.sum(counts[is_observed] * np.log(counts[is_observed] / expected_counts)))
