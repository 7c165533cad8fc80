"""Local dependence: pairs of items whose residuals are correlated."""

from typing import NamedTuple

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from fastirt.analysis.model_fit.dimensionality import run_with_dimensionality_warning
from fastirt.analysis.model_fit.residuals import (
    DECIMAL_PLACES,
    Residuals,
    ResidualSampler,
    divide_or_nan,
)
from fastirt.analysis.posterior import Posterior
from fastirt.kernels.statistics.residual_products import (
    find_most_correlated_items,
    sum_by_item,
    sum_pair_products,
)
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.distributions import compute_normal_survival
from fastirt.utils.threads import ParallelMap

FAMILYWISE_ERROR_RATE = 0.01
MIN_CORRELATION = 0.2
MAX_TABLE_ROWS = 10_000
POSITIVE_FLAG = "positive local dependence"
NEGATIVE_FLAG = "negative local dependence"

MAX_DRAW_COUNT = 16
PRODUCT_BUDGET = 300_000_000  # residual products in all draws together
RESPONDENT_BATCH_SIZE = 2048  # small enough for sums in single precision

# Above either limit, only the pairs that a screening step selects are tested.
MAX_PAIR_COUNT = 500_000
MAX_PRODUCT_COUNT = 1_500_000_000
SIGNATURE_BITS = 256
SKETCH_BUCKETS = 512
SCREENING_BATCH_SIZE = 2048  # items


class PairSums(NamedTuple):
    """Sums over the respondents to both items of each pair, in the kernel's column order."""

    person_count: Floats
    residual_product: Floats
    first_squared_residual: Floats
    second_squared_residual: Floats
    empirical_variance: Floats  # of `residual_product`
    model_variance: Floats


def build_local_dependence_table(posterior: Posterior, parallel_map: ParallelMap = map) -> Table:
    """Return the item pairs' table, with a `DimensionWarning` if they are not unidimensional."""
    sampler = ResidualSampler(posterior)
    check = LocalDependenceCheck(sampler, parallel_map)
    return check.build_table(*run_with_dimensionality_warning(check, sampler, parallel_map))


class LocalDependenceCheck:
    """The `FitCheck` of the correlations between the items' residuals from `sampler`."""

    needs_respondent_sums = False

    def __init__(self, sampler: ResidualSampler, parallel_map: ParallelMap) -> None:
        self._sampler = sampler
        item_response_counts = np.diff(sampler.item_offsets)
        observed_items = np.flatnonzero(item_response_counts)
        item_count = len(observed_items)
        self._total_pair_count = item_count * (item_count - 1) // 2
        self._is_screened = (
            self._total_pair_count > MAX_PAIR_COUNT
            or item_count * sampler.response_count / 2 > MAX_PRODUCT_COUNT
        )
        if self._is_screened:
            first_indices, second_indices = self._screen_pairs(observed_items, parallel_map)
        else:
            first_indices, second_indices = np.triu_indices(item_count, 1)
        self._first_items = observed_items[first_indices]
        self._second_items = observed_items[second_indices]
        product_count = int(item_response_counts[self._second_items].sum()) + sampler.response_count
        self.draw_count = int(np.clip(PRODUCT_BUDGET // max(product_count, 1), 1, MAX_DRAW_COUNT))

    def compute_statistics(self, residuals: Residuals) -> tuple[Floats, ...]:
        """Return the `PairSums` of `residuals`, as an array with a row for each pair."""
        sampler = self._sampler
        if sampler.is_complete and not self._is_screened:
            return (self._sum_dense_products(residuals),)
        pair_sums = sum_pair_products(
            item_offsets=sampler.item_offsets,
            respondent_indices=sampler.respondent_indices,
            residuals=residuals.residuals,
            variances=residuals.variances,
            weights=sampler.weights,
            person_counts=sampler.person_counts,
            first_items=self._first_items,
            second_items=self._second_items,
        )
        return (pair_sums,)

    def build_table(self, pair_sums: Floats) -> Table:
        """Return the flagged pairs by descending absolute correlation, then the others by `p`."""
        sums = PairSums(*pair_sums.T)
        correlation = divide_or_nan(
            sums.residual_product,
            np.sqrt(sums.first_squared_residual * sums.second_squared_residual),
        )
        # With the larger variance, one person who fails two easy items is not significant.
        variance = np.maximum(sums.empirical_variance, sums.model_variance)
        z_scores = np.abs(divide_or_nan(sums.residual_product, np.sqrt(variance)))
        p_values = 2 * compute_normal_survival(z_scores)
        is_significant = p_values * self._total_pair_count < FAMILYWISE_ERROR_RATE
        is_flagged = is_significant & (np.abs(correlation) >= MIN_CORRELATION)
        order = np.lexsort((-np.where(is_flagged, np.abs(correlation), z_scores), ~is_flagged))
        pairs = order[np.isfinite(correlation[order])][:MAX_TABLE_ROWS]
        flags = np.where(sums.residual_product[pairs] > 0, POSITIVE_FLAG, NEGATIVE_FLAG)
        item_names = np.array(self._sampler.posterior.responses.item_names, StringDType())
        columns = {
            "item1": item_names[self._first_items[pairs]],
            "item2": item_names[self._second_items[pairs]],
            "n": np.rint(sums.person_count[pairs]).astype(np.intp),
            "correlation": correlation[pairs],
            "p": p_values[pairs],
            "flag": np.where(is_flagged[pairs], flags, "").astype(StringDType()),
        }
        return Table(columns, DECIMAL_PLACES)

    def _sum_dense_products(self, residuals: Residuals) -> Floats:
        """Return the result of `sum_pair_products` for complete data, by faster matrix products."""
        sampler = self._sampler
        item_count = len(sampler.item_offsets) - 1
        residual_matrix = residuals.residuals.reshape(item_count, -1)
        variance_matrix = residuals.variances.reshape(item_count, -1)
        respondents = sampler.respondent_indices[: residual_matrix.shape[1]]
        pair_indices = self._first_items * item_count + self._second_items
        sum_matrix = np.zeros((len(PairSums._fields), len(pair_indices)))
        sums = PairSums(*sum_matrix)
        item_squares = np.zeros(item_count)
        for batch_start in range(0, len(respondents), RESPONDENT_BATCH_SIZE):
            batch = slice(batch_start, batch_start + RESPONDENT_BATCH_SIZE)
            weights = sampler.weights[respondents[batch]].astype(np.float32)
            weighted_residuals = np.sqrt(weights) * residual_matrix[:, batch]
            weighted_squares = weighted_residuals**2
            item_squares += weighted_squares.sum(axis=1)
            for total, factor in (
                (sums.residual_product, weighted_residuals),
                (sums.empirical_variance, weighted_squares),
                (sums.model_variance, weights * variance_matrix[:, batch]),
            ):
                total += (factor @ factor.T).take(pair_indices)
        sums.person_count[:] = sampler.person_counts.sum()
        sums.first_squared_residual[:] = item_squares[self._first_items]
        sums.second_squared_residual[:] = item_squares[self._second_items]
        return sum_matrix.T

    def _screen_pairs(
        self, observed_items: Indices, parallel_map: ParallelMap
    ) -> tuple[Indices, Indices]:
        """Pair each of `observed_items` with the later one that appears most correlated with it.

        The signs of random projections agree more often for residuals that are more highly
        correlated (Charikar 2002). The result holds indices into `observed_items`.
        """
        sampler = self._sampler
        generator = sampler.create_generator(0, 0)
        residuals = sampler.draw_residuals(0).residuals
        respondent_count = len(sampler.respondent_rows)
        signed_weights = np.sqrt(sampler.weights) * generator.choice([-1.0, 1.0], respondent_count)
        bucket_count = min(respondent_count, SKETCH_BUCKETS)
        buckets = generator.permutation(respondent_count) % bucket_count
        projection = generator.standard_normal((bucket_count, SIGNATURE_BITS), np.float32)

        def compute_signatures(first_item: int) -> NDArray[np.uint64]:
            offsets = sampler.item_offsets[first_item : first_item + SCREENING_BATCH_SIZE + 1]
            sketch = sum_by_item(
                offsets,
                sampler.respondent_indices,
                residuals,
                signed_weights,
                buckets,
                bucket_count,
            )
            return np.packbits(sketch.astype(np.float32) @ projection > 0, axis=1).view(np.uint64)

        batch_starts = range(0, len(sampler.item_offsets) - 1, SCREENING_BATCH_SIZE)
        signature_batches = list(parallel_map(compute_signatures, batch_starts))
        signatures = np.concatenate(signature_batches)[observed_items]
        first_indices = np.arange(len(observed_items) - 1)
        partner_batches = parallel_map(
            lambda batch: find_most_correlated_items(signatures, batch),
            np.array_split(first_indices, len(batch_starts)),
        )
        return first_indices, np.concatenate(list(partner_batches))
