"""The computation of residuals, which all checks of model fit share.

At one joint draw of the items and of theta, the responses under a true model have the same
distribution as replicated responses (Johnson 2007), whatever the design. Each check therefore
knows the predictive distribution of its discrepancy without simulation, and needs only the
discrepancy's posterior mean. Each thread holds one draw's residuals at a time.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastirt.analysis.frequency_weights import (
    compute_repeat_counts,
    find_row_groups,
    get_row_counts,
    validate_has_responses,
)
from fastirt.analysis.posterior import Posterior
from fastirt.kernels.statistics.residual_products import sum_by_item, sum_by_respondent
from fastirt.kernels.statistics.residuals import ResponsesByItem
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler, WarmStartedThetaSampler
from fastirt.sampling.random_streams import StreamId, create_generator
from fastirt.utils.arrays import Array, Floats, Indices
from fastirt.utils.threads import ParallelMap

# The number of draws is interpolated from the number of responses. Short tests need many draws,
# which are cheap for them.
RESPONSE_COUNT_KNOTS = (15_000, 60_000, 800_000, 5_000_000, 10_000_000)
DRAW_COUNT_KNOTS = (128, 64, 48, 8, 4)

MAX_REPEATED_RESPONSES = 10_000_000  # that frequency weights may add
MIN_BIN_COUNT = 4
MAX_BIN_COUNT = 10
PERSONS_PER_BIN = 25
DECIMAL_PLACES = 6

# One value for each response, ordered by item.
type ResponseValues = NDArray[np.float32]


class BinSums(NamedTuple):
    """Weighted sums of shape (item, theta bin), in the order of the kernel's last axis."""

    weight: Floats
    theta: Floats
    observed: Floats  # item score
    expected: Floats
    residual_variance: Floats  # of observed - expected

    @classmethod
    def from_array(cls, sums: Floats) -> BinSums:
        """Name the last axis of the kernel's `sums`."""
        return cls(*sums.transpose(2, 0, 1))


class ItemSums(NamedTuple):
    """Weighted sums for each item, in the order of the kernel's last axis."""

    squared_expected_score: Floats
    variance: Floats
    squared_residual: Floats
    squared_standardized_residual: Floats


class Residuals(NamedTuple):
    """The residuals at one draw. The thread's next draw overwrites the first two fields."""

    residuals: ResponseValues
    variances: ResponseValues
    bin_sums: Floats  # see `BinSums`
    item_sums: Floats  # see `ItemSums`
    respondent_sums: Floats  # empty unless a check needs them


class FitCheck(Protocol):
    """A check of model fit whose statistics are averaged over draws of the residuals.

    Attributes
    ----------
    draw_count : int
        The largest number of draws that the check uses.
    needs_respondent_sums : bool
        Whether it reads `Residuals.respondent_sums`, which cost more than all other sums.
    """

    draw_count: int
    needs_respondent_sums: bool

    def compute_statistics(self, residuals: Residuals) -> tuple[Floats, ...]:
        """Return the statistics of one draw.

        Parameters
        ----------
        residuals : Residuals
            The residuals at that draw.
        """


class ResidualSampler:
    """Draws of the residuals of `posterior`'s responses.

    A row with a frequency weight is expanded into several respondents, each with a separate theta.

    Attributes
    ----------
    respondent_rows : ndarray of shape (respondent,)
        Each respondent's row of the responses.
    weights : ndarray of shape (respondent,)
        Each respondent's weight in the likelihood.
    person_counts : ndarray of shape (respondent,)
        The number of persons that each represents, regardless of sampling weights.
    item_offsets, respondent_indices : ndarray
        The responses in compressed sparse column form: the first response to each item, and the
        respondent of each response.
    is_complete : bool
        Whether every respondent who has any response has one to every item.
    pilot_theta : ndarray of shape (respondent,)
        The first draw of theta, whose quantiles bound the bins.
    """

    def __init__(self, posterior: Posterior) -> None:
        compiled_model = posterior.compiled_model
        validate_has_responses(compiled_model)
        self.posterior = posterior
        responses = posterior.responses
        row_counts = get_row_counts(responses)
        repeat_counts = compute_repeat_counts(
            row_counts, responses.response_counts, MAX_REPEATED_RESPONSES
        )
        rows = np.repeat(np.arange(len(repeat_counts)), repeat_counts)
        respondent_counts = np.where(responses.response_counts > 0, row_counts, 0)
        self.respondent_rows = rows
        self.weights: Floats = (compiled_model.frequencies / repeat_counts)[rows]
        self.person_counts: Floats = (respondent_counts / repeat_counts)[rows]

        dif_groups = np.zeros_like(rows)
        if compiled_model.spec.dif:
            dif_groups = find_row_groups(compiled_model)[rows]
        self._responses_by_item = ResponsesByItem(
            responses,
            respondent_rows=rows,
            dif_groups=dif_groups,
            dif_group_count=compiled_model.dif_group_count,
            weights=self.weights,
        )
        self.item_offsets = self._responses_by_item.item_offsets
        self.respondent_indices = self._responses_by_item.respondent_indices
        self.response_count = len(self.respondent_indices)
        active_count = np.count_nonzero(responses.response_counts[rows])
        self.is_complete = np.diff(self.item_offsets).min() == active_count

        self.draw_count = int(
            np.interp(np.log1p(self.response_count), np.log(RESPONSE_COUNT_KNOTS), DRAW_COUNT_KNOTS)
        )
        self.parameter_draws = posterior.select_draws(self.draw_count)
        self._theta_sampler = WarmStartedThetaSampler(
            ThetaSampler(compiled_model, rows=rows),
            self.parameter_draws[0],
            self.create_generator(0),
        )
        self.pilot_theta = self._theta_sampler.first_theta
        self._bin_edges = self._compute_bin_edges()
        self._thread_state = threading.local()

    @cached_property
    def item_person_counts(self) -> Floats:
        """The number of persons who responded to each item."""
        ones = np.ones(self.response_count, np.float32)
        partitions = np.zeros_like(self.respondent_rows)
        return self.sum_by_item(ones, self.person_counts, partitions, 1)[:, 0]

    def sum_by_item(
        self, values: ResponseValues, scores: Floats, partitions: Indices, partition_count: int
    ) -> Floats:
        """Sum `values` times the respondents' `scores`, by item and by their `partitions`."""
        return sum_by_item(
            self.item_offsets, self.respondent_indices, values, scores, partitions, partition_count
        )

    def sum_by_respondent(
        self, values: ResponseValues, loadings: Floats, partitions: Indices
    ) -> Floats:
        """Sum `values` times `loadings[item, partitions[respondent]]` for each respondent."""
        return sum_by_respondent(
            self.item_offsets, self.respondent_indices, values, loadings, partitions
        )

    def create_generator(self, *indices: int) -> np.random.Generator:
        """Return the random stream `indices`. Its key is longer than that of any chain's stream."""
        seed = self.posterior.run_file.settings.seed
        return create_generator(seed, StreamId.PREDICTIONS, 0, 0, *indices)

    def draw_residuals(self, draw_index: int, include_respondent_sums: bool = False) -> Residuals:
        """Return the residuals at the joint draw `draw_index` of the parameters and theta."""
        parameter_draw = self.parameter_draws[draw_index % len(self.parameter_draws)]
        if draw_index == 0:
            theta = self.pilot_theta
        else:
            generator = self.create_generator(draw_index)
            theta = self._theta_sampler.draw_theta(parameter_draw, generator)
        # The buffer is reused, since page faults would take a third of the time on large data.
        if not hasattr(self._thread_state, "buffer"):
            self._thread_state.buffer = np.empty((2, self.response_count), np.float32)
        buffer = self._thread_state.buffer
        sums = self._responses_by_item.compute_residuals(
            items=self.posterior.compiled_model.item_shape,
            values=parameter_draw.item_parameters,
            theta=theta,
            bin_indices=np.sum(theta > self._bin_edges[:, None], axis=0),
            bin_count=len(self._bin_edges) + 1,
            out=buffer,
            include_respondent_sums=include_respondent_sums,
        )
        return Residuals(buffer[0], buffer[1], *sums)

    def average_statistics(
        self, checks: Sequence[FitCheck], parallel_map: ParallelMap
    ) -> list[list[Floats]]:
        """Return the posterior means of the statistics of each of `checks`."""
        draw_counts = [min(check.draw_count, self.draw_count) for check in checks]
        include_respondent_sums = any(check.needs_respondent_sums for check in checks)

        def evaluate_checks(draw_index: int) -> dict[int, tuple[Floats, ...]]:
            residuals = self.draw_residuals(draw_index, include_respondent_sums)
            return {
                check_index: check.compute_statistics(residuals)
                for check_index, check in enumerate(checks)
                if draw_index < draw_counts[check_index]
            }

        results = iter(parallel_map(evaluate_checks, range(max(draw_counts))))
        totals = [[array.copy() for array in statistics] for statistics in next(results).values()]
        for result in results:
            for check_index, statistics in result.items():
                for total, array in zip(totals[check_index], statistics, strict=True):
                    total += array
        return [
            [total / draw_count for total in check_totals]
            for check_totals, draw_count in zip(totals, draw_counts, strict=True)
        ]

    def _compute_bin_edges(self) -> Floats:
        """Return the interior edges of theta bins that have equal weights."""
        target_count = self.person_counts.sum() // PERSONS_PER_BIN
        bin_count = int(np.clip(target_count, MIN_BIN_COUNT, MAX_BIN_COUNT))
        levels = np.arange(1, bin_count) / bin_count
        return np.quantile(self.pilot_theta, levels, weights=self.weights, method="inverted_cdf")


def divide_or_nan(numerator: Array, denominator: Array) -> Floats:
    """Return `numerator / denominator`, with NaN where `denominator` is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
