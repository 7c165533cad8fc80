"""Classical item analysis: category frequencies and item-rest correlations."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.kernels.responses.sparse_reductions import sum_by_column, sum_rest_scores
from fastirt.utils.arrays import Array, Booleans, Floats, Indices

# The probability that any correctly keyed item of a test is reported as reverse-keyed.
FAMILYWISE_ERROR_RATE = 1e-4
# A smaller absolute correlation indicates no direction, at any sample size.
MIN_DIRECTIONAL_CORRELATION = 0.1
MAX_POWER_ITERATIONS = 12
CONVERGED_COSINE = 0.98  # between successive vectors of the power iteration


class Correlations(NamedTuple):
    """Pearson correlations, which are NaN where a variable is constant, with their sample sizes."""

    coefficients: Floats
    sample_sizes: Floats

    @property
    def z_scores(self) -> Floats:
        """The correlations divided by their permutation standard error, 1 / sqrt(n - 1)."""
        return np.nan_to_num(self.coefficients) * np.sqrt(np.maximum(self.sample_sizes - 1, 0))

    @property
    def is_clearly_negative(self) -> Booleans:
        """Whether each correlation is substantially negative and significant after Bonferroni."""
        # Beyond z = 4, the normal tail probability is below exp(-z^2 / 2) / 10.
        critical_value = np.sqrt(2 * np.log(len(self.coefficients) / FAMILYWISE_ERROR_RATE / 10))
        is_substantial = self.coefficients < -MIN_DIRECTIONAL_CORRELATION
        return np.asarray((self.z_scores < -critical_value) & is_substantial)


def compute_correlations(
    *,
    sample_sizes: Array,
    score_sums: Array,
    score_squares: Array,
    rest_sums: Array,
    rest_squares: Array,
    product_sums: Array,
) -> Correlations:
    """Return the correlations of a score with the rest score, from their sufficient statistics.

    The arguments are the `sample_sizes`, the sums and sums of squares of both variables, and the
    `product_sums`.
    """
    divisor = np.maximum(sample_sizes, 1)
    score_variation = score_squares - score_sums * score_sums / divisor
    rest_variation = rest_squares - rest_sums * rest_sums / divisor
    # The tolerances exclude variation that is only rounding error.
    has_variation = (score_variation > 1e-9 * score_squares) & (
        rest_variation > 1e-9 * rest_squares + 1e-20
    )
    normalizer = np.sqrt(np.where(has_variation, score_variation * rest_variation, np.nan))
    covariation = product_sums - score_sums * rest_sums / divisor
    return Correlations(covariation / normalizer, sample_sizes)


class ItemStatistics:
    """The category frequencies and item-rest correlations of responses.

    A person's rest score is the mean of their other item scores, each centered on its item's mean.
    With complete data, the correlation with it is the classical item-rest correlation.

    Parameters
    ----------
    responses : Responses
        The responses to analyze.
    anchor_items : collection of str, default ()
        The items whose majority defines the positive direction, if some items are reverse-keyed.

    Attributes
    ----------
    frequency_weights : ndarray of shape (person,)
        The number of persons that each row represents.
    category_item_indices, category_scores, category_frequencies : ndarray of shape (category,)
        The item, the item score and the number of responses of each category of each item.
    response_counts, mean_scores : ndarray of shape (item,)
        The number of responses and the mean score of each item.
    item_signs : ndarray of shape (item,)
        The weight of each item in the rest score: -1 if it appears reverse-keyed, and otherwise 1.
    item_rest : Correlations
        The correlation of each item with that rest score.
    """

    def __init__(self, responses: Responses, anchor_items: Collection[str] = ()) -> None:
        self.responses = responses
        self.frequency_weights = (
            np.ones(responses.person_count, np.intp)
            if responses.frequency_weights is None
            else responses.frequency_weights
        )
        category_offsets = responses.category_offsets
        category_count = int(category_offsets[-1])
        self.category_item_indices = np.repeat(
            np.arange(responses.item_count), responses.category_counts
        )
        self.category_scores = (
            np.arange(category_count) - category_offsets[self.category_item_indices]
        )
        self.category_frequencies = sum_by_column(
            responses.row_offsets,
            responses.item_index,
            self.frequency_weights.astype(float),
            category_count,
            category_index=responses.category_index,
            category_offsets=category_offsets,
        ).astype(np.intp)
        self.response_counts: Indices = self.sum_by_item(self.category_frequencies)
        score_sums = self.sum_by_item(self.category_frequencies * self.category_scores)
        self.mean_scores: Floats = score_sums / np.maximum(self.response_counts, 1)
        self.item_signs = np.ones(responses.item_count)
        self.item_rest = self._correlate_with_rest(self.item_signs)
        self._align_reversed_items(anchor_items)

    def sum_by_item(self, category_values: Array) -> Array:
        """Return the sum of `category_values` over the categories of each item."""
        return np.add.reduceat(category_values, self.responses.category_offsets[:-1])

    def sum_rest_by_option(
        self, selected_options: NDArray[np.uint8], option_offsets: Indices, option_scores: Array
    ) -> Floats:
        """Return the count, sum and sum of squares of the rest scores for each keyed option.

        `selected_options` has each response's option index within its item, `option_offsets` has
        each item's first option, and `option_scores` has the item score of each option.
        """
        item_indices = np.repeat(np.arange(self.responses.item_count), np.diff(option_offsets))
        centered_scores = option_scores - self.mean_scores[item_indices]
        return sum_rest_scores(
            self.responses.row_offsets,
            self.responses.item_index,
            selected_options,
            self.frequency_weights,
            option_offsets,
            self.item_signs[item_indices] * centered_scores,
        )

    def _correlate_with_rest(self, item_weights: Floats) -> Correlations:
        responses = self.responses
        scores = self.category_scores
        centered_scores = scores - self.mean_scores[self.category_item_indices]
        category_frequencies, rest_sums, rest_squares = sum_rest_scores(
            responses.row_offsets,
            responses.item_index,
            responses.category_index,
            self.frequency_weights,
            responses.category_offsets,
            item_weights[self.category_item_indices] * centered_scores,
        ).T
        return compute_correlations(
            sample_sizes=self.sum_by_item(category_frequencies),
            score_sums=self.sum_by_item(category_frequencies * scores),
            score_squares=self.sum_by_item(category_frequencies * scores**2),
            rest_sums=self.sum_by_item(rest_sums),
            rest_squares=self.sum_by_item(rest_squares),
            product_sums=self.sum_by_item(rest_sums * scores),
        )

    def _align_reversed_items(self, anchor_items: Collection[str]) -> None:
        """If some items are reverse-keyed, reverse them in the rest score and correlate again.

        Otherwise they cancel the other items: with half of the items reversed, the rest score is
        noise. The signs are those of the first principal component, oriented so that most of
        `anchor_items`, or else most items, are positive.
        """
        correlations = np.nan_to_num(self.item_rest.coefficients)
        nonzero_correlations = correlations[correlations != 0]
        if not len(nonzero_correlations):
            return
        is_mostly_positive = np.mean(nonzero_correlations > MIN_DIRECTIONAL_CORRELATION) > 0.5
        if is_mostly_positive and self.item_rest.z_scores.min() > -2:
            return
        signs = np.sign(self._estimate_loadings(correlations))
        anchor_signs = signs[[item in anchor_items for item in self.responses.item_names]]
        signs *= np.sign(anchor_signs.sum() or signs.sum() or signs[np.argmax(signs != 0)])
        signs[signs == 0] = 1
        aligned_correlations = self._correlate_with_rest(signs)
        if aligned_correlations.is_clearly_negative.any():
            self.item_signs = signs
            self.item_rest = aligned_correlations

    def _estimate_loadings(self, correlations: Floats) -> Floats:
        """Return the first principal component, by power iteration from `correlations`.

        Unlike `compute_first_principal_component`, this iterates on item-rest correlations, so an
        unrelated item with a large variance cannot dominate. Only the signs need to converge.
        """
        # Unequal initial weights break the tie between two opposed halves of equal strength.
        weights = _normalize_vector(np.linspace(1.5, 0.5, len(correlations)))
        loadings = _normalize_vector(correlations)
        for _ in range(MAX_POWER_ITERATIONS):
            weights = _normalize_vector(weights + loadings)
            correlations = np.nan_to_num(self._correlate_with_rest(weights).coefficients)
            loadings = _normalize_vector(correlations)
            if weights @ loadings > CONVERGED_COSINE:
                break
        return loadings


def _normalize_vector(vector: Floats) -> Floats:
    return vector / (float(np.linalg.norm(vector)) or 1.0)
