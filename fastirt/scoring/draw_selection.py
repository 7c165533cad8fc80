"""Selection of the posterior draws that scoring averages over. It is independent of responses."""

from typing import NamedTuple

import numpy as np

from fastirt.items.bank import Bank, BankParameters
from fastirt.utils.arrays import Floats, select_spaced_indices

TARGET_MONTE_CARLO_ERROR = 0.01  # of a score, in units of its posterior sd
MIN_DRAW_COUNT = 32
MAX_DRAW_COUNT = 1000
# Bounds on the cost, in draws times thresholds. Short tests get more draws than the target
# requires, and very long tests get fewer.
MIN_COST = 2_400
MAX_COST = 2_560_000
PROBE_Z_SCORES = (-2.0, 0.0, 2.0)  # the hypothetical persons whose errors are evaluated
CENTRAL_PROBE = PROBE_Z_SCORES.index(0.0)
SLOPE_VARIANCE_DRAW_COUNT = 64


class DrawSelection(NamedTuple):
    """The selected draws of a bank."""

    parameters: BankParameters
    between_draw_sd: float  # the largest sd across draws of a person's posterior mean
    required_count: int  # how many of the selected draws the Monte Carlo error target requires


class _ScoreSensitivity(NamedTuple):
    mean_shifts: Floats  # (draw, person): the change in the posterior mean, up to a constant
    between_variance: Floats  # (person,): of the posterior mean across draws
    within_variance: Floats  # (person,): of the posterior under one draw


def select_scoring_draws(bank: Bank, draws: BankParameters) -> DrawSelection:
    """Select enough of `draws` to propagate the uncertainty of `bank` into scores."""
    probe_theta = bank.point.mean[0] + bank.point.sd[0] * np.array(PROBE_Z_SCORES)
    mean_shifts, between_variance, within_variance = _estimate_sensitivity(bank, draws, probe_theta)
    between_proportion = np.max(between_variance / (between_variance + within_variance))
    required_count = between_proportion / TARGET_MONTE_CARLO_ERROR**2
    threshold_count = bank.parameter_index.threshold_count
    bounded_count = np.clip(required_count, MIN_COST / threshold_count, MAX_COST / threshold_count)
    draw_count = min(int(np.clip(bounded_count, MIN_DRAW_COUNT, MAX_DRAW_COUNT)), len(draws))
    # Stratifying the draws by their shift of the scale removes most of the Monte Carlo error.
    draw_order = np.argsort(mean_shifts[:, CENTRAL_PROBE], kind="stable")
    return DrawSelection(
        parameters=draws.select_draws(draw_order[select_spaced_indices(draw_count, len(draws))]),
        between_draw_sd=float(np.sqrt(between_variance.max())),
        required_count=min(int(required_count) + 1, draw_count),
    )


def _estimate_sensitivity(bank: Bank, draws: BankParameters, theta: Floats) -> _ScoreSensitivity:
    """Linearize the scores of persons at `theta` who respond to every item, in the parameters."""
    point = bank.point
    parameter_index = bank.parameter_index
    slope = point.slope[0, parameter_index.threshold_item_indices]
    prior_precision = 1 / point.sd[0] ** 2
    # P (1 - P) at each threshold, with shape (person, threshold).
    threshold_variance = (1 - np.tanh((theta[:, None] * slope + point.intercept) / 2) ** 2) / 4
    within_variance = 1 / (np.sum(threshold_variance * slope**2, axis=1) + prior_precision)
    first_thresholds = parameter_index.threshold_offsets[:-1]
    item_variance = np.add.reduceat(threshold_variance, first_thresholds, axis=1)
    # einsum avoids BLAS, whose rounding depends on its thread count.
    negative_gradient = (
        np.einsum("dt,pt->dp", draws.intercept, threshold_variance * slope)
        + np.einsum("dj,pj->dp", draws.slope, item_variance * point.slope) * theta
        + (theta - draws.mean[:, None]) / draws.sd[:, None] ** 2
    )
    mean_shifts = -negative_gradient * within_variance
    # Errors in the slopes also change the weights of a person's residuals.
    slope_variance = draws.slope[:: max(1, len(draws) // SLOPE_VARIANCE_DRAW_COUNT)].var(axis=0)
    reweighting_variance = np.sum(item_variance * slope_variance, axis=1) * within_variance**2
    between_variance = mean_shifts.var(axis=0) + reweighting_variance
    return _ScoreSensitivity(mean_shifts, between_variance, within_variance)
