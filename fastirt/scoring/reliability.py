"""Empirical reliability: the proportion of the variance of theta that the scores explain."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.scoring.eap import score_persons
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats, select_spaced_indices
from fastirt.utils.threads import ParallelMap


class SampleLimits(NamedTuple):
    """Limits on a sample of persons. `min_person_count` overrides `max_response_count`."""

    min_person_count: int
    max_person_count: int
    max_response_count: int


# The sampling error of the reliability is then below 0.01, and typically 0.003. A very long test
# has a reliability so near 1 that few persons suffice.
RELIABILITY_SAMPLE_LIMITS = SampleLimits(
    min_person_count=50, max_person_count=5000, max_response_count=2_000_000
)
# The larger count is used if the smaller leaves a Monte Carlo error above MAX_RELIABILITY_MCSE.
RELIABILITY_DRAW_COUNTS = (16, 128)
MAX_RELIABILITY_MCSE = 0.005


def compute_reliability(
    responses: Responses, weights: Floats, bank: Bank, parallel_map: ParallelMap
) -> float:
    """Return var(EAP) / (var(EAP) + mean(sd^2)) of `responses` at the point estimate of `bank`.

    `weights` has the weight of each row.
    """
    scores = score_person_sample(responses, weights, bank, RELIABILITY_SAMPLE_LIMITS, parallel_map)
    proportion = scores["proportion"]
    theta = scores["theta"]
    score_variance = proportion @ (theta - proportion @ theta) ** 2
    error_variance = proportion @ scores["sd"] ** 2
    return float(score_variance / (score_variance + error_variance))


def compute_reliability_over_draws(
    responses: Responses, weights: Floats, bank: Bank, parallel_map: ParallelMap
) -> float:
    """Return the reliability of `responses`, including the uncertainty in the draws of `bank`.

    The variance of the EAP estimates is the covariance of the scores under two different draws.
    Each draw's thetas are standardized, because an origin and unit that all persons share do not
    affect a correlation. `weights` has the weight of each row.
    """
    draws = bank.draws_or_point

    def compute_standardized_scores(draw_index: int) -> Floats:
        draw_bank = replace(bank, point=draws.select_draws(np.array([draw_index])))
        scores = score_person_sample(responses, weights, draw_bank, RELIABILITY_SAMPLE_LIMITS, map)
        proportion = scores["proportion"]
        deviations = scores["theta"] - proportion @ scores["theta"]
        total_variance = proportion @ (deviations**2 + scores["sd"] ** 2)
        return np.asarray(deviations * np.sqrt(proportion / total_variance))

    for draw_count in sorted({min(count, len(draws)) for count in RELIABILITY_DRAW_COUNTS}):
        draw_indices = select_spaced_indices(draw_count, len(draws))
        standardized = np.array(list(parallel_map(compute_standardized_scores, draw_indices)))
        other_draw_means = (standardized.sum(axis=0) - standardized) / (draw_count - 1)
        covariances = np.sum(standardized * other_draw_means, axis=1)
        # The standard error of a U-statistic of order 2 (Hoeffding 1948).
        if 2 * covariances.std() / np.sqrt(draw_count) <= MAX_RELIABILITY_MCSE:
            break
    return max(float(covariances.mean()), 0.0)


def score_person_sample(
    responses: Responses,
    weights: Floats,
    bank: Bank,
    limits: SampleLimits,
    parallel_map: ParallelMap,
) -> Table:
    """Score a reproducible sample of `responses` within `limits`, at the point estimate of `bank`.

    Rows with zero `weights` are excluded. The column `proportion` has the normalized weights.
    """
    rows = np.flatnonzero(weights)
    response_limited_count = limits.max_response_count * len(rows) // len(responses.category_index)
    sample_size = min(limits.max_person_count, max(response_limited_count, limits.min_person_count))
    if len(rows) > sample_size:
        rows = np.sort(np.random.default_rng(0).choice(rows, sample_size, replace=False))
    if len(rows) < len(weights):
        responses = replace(responses, person_columns={}).select_rows(rows)
    scores = score_persons(responses, replace(bank, draws=None), parallel_map=parallel_map)
    return Table({**scores.columns, "proportion": weights[rows] / weights[rows].sum()})
