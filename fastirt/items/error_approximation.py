"""Approximate correlations of item errors, for a table that has only standard errors.

The calibration is taken to be a random sample of the bank's population. Each item then has the
inverse of its Fisher information as its own error, and all items share the errors of the sample's
mean and sd. Both parts are proportional to 1 / N, so the correlations do not depend on N.
"""

import numpy as np

from fastirt.items.bank import Bank
from fastirt.items.error_blocks import ErrorBlocks, list_error_blocks
from fastirt.utils.arrays import Floats

QUADRATURE_Z_SCORES = np.linspace(-4, 4, 33)
DIFFERENCE_STEP = 1e-5
# Information for each person. Calibrations put a prior on the lower asymptote, and the ridge keeps
# the information of an item without discrimination invertible.
LOG_GUESSING_PRIOR_INFORMATION = 0.01
RIDGE_INFORMATION = 1e-8
# The lower asymptotes depend on the center of their prior, whose error they all share.
COMMON_GUESSING_PROPORTION = 0.25  # of the variance of a lower asymptote
APPROXIMATE_FACTOR_COUNT = 3  # the origin, the unit and that center


def approximate_error_structure(
    bank: Bank, group: ErrorBlocks, is_intercept_error: bool
) -> tuple[Floats, Floats]:
    """Return the correlations and the loadings on common errors of the items of `group`.

    The shapes are (item, parameter, parameter) and (item, parameter, factor). The errors at the
    thresholds are of the intercepts if `is_intercept_error`, and otherwise of the difficulties.
    """
    items = bank.select_items([bank.items[item] for item in group.item_indices])
    family = group.family
    slope = items.point.slope[0, :, None]
    first_threshold = int(not family.has_unit_slope)
    thresholds = slice(first_threshold, first_threshold + items.category_counts[0] - 1)

    loadings = np.zeros((*group.parameter_indices.shape, APPROXIMATE_FACTOR_COUNT))
    loadings[:, thresholds, 0] = slope * bank.point.sd[0]
    if not bank.parameter_index.has_unit_slope.any():  # otherwise the unit is the logit
        loadings[:, :1, 1] = slope / np.sqrt(2)
        loadings[:, thresholds, 1] = -slope * bank.point.mean[0] / np.sqrt(2)
    unique_covariance = _compute_unique_covariance(items)
    covariance = unique_covariance + loadings @ loadings.mT
    if family.has_guessing:
        guessing_variance = unique_covariance[:, -1:, -1] / COMMON_GUESSING_PROPORTION
        loadings[..., 2] = unique_covariance[..., -1] / np.sqrt(guessing_variance)

    if not is_intercept_error:
        jacobian = np.tile(np.eye(covariance.shape[1]), (items.item_count, 1, 1))
        if first_threshold:
            jacobian[:, thresholds, 0] = np.nan_to_num(items.difficulty).reshape(len(slope), -1)
        jacobian[:, thresholds] *= np.where(slope > 0, -1.0, 1.0)[:, None]
        loadings = jacobian @ loadings
        covariance = jacobian @ covariance @ jacobian.mT
    variances = np.diagonal(covariance, axis1=1, axis2=2)
    sds = np.sqrt(np.where(variances > 0, variances, 1.0))[..., None]
    return covariance / sds / sds.mT, loadings / sds


def _compute_unique_covariance(items: Bank) -> Floats:
    """Return the covariance of each of `items` if the origin and the unit were known."""
    family = items.families[0]
    information = _compute_information(items)
    if family.has_guessing:
        information[:, -1, -1] += LOG_GUESSING_PRIOR_INFORMATION
    directions = np.eye(information.shape[1])
    if family.has_shared_slope:
        directions = directions[:, 1:]
    step_covariance = np.zeros(information.shape[1:])
    if family.has_shared_steps:
        centering = directions - 1 / len(directions)
        step_covariance = centering @ np.linalg.pinv(information.sum(axis=0)) @ centering
        directions = directions.sum(axis=1, keepdims=True)
    ridge = RIDGE_INFORMATION * np.eye(directions.shape[1])
    inverse = np.linalg.inv(directions.T @ information @ directions + ridge)
    return np.asarray(directions @ inverse @ directions.T + step_covariance)


def _compute_information(items: Bank) -> Floats:
    """Return one person's Fisher information about each of `items`, which have one shape."""
    theta = items.point.mean[0] + items.point.sd[0] * QUADRATURE_Z_SCORES
    weights = np.exp(-(QUADRATURE_Z_SCORES**2) / 2)
    probabilities = items.compute_category_probabilities(theta)
    root_weights = np.sqrt(weights / weights.sum() / np.maximum(probabilities, 1e-12))
    (group,) = list_error_blocks(items)
    derivatives = []
    for parameter_indices in group.parameter_indices.T:
        packed = items.point.packed[0].copy()
        packed[parameter_indices] += DIFFERENCE_STEP
        difference = items.compute_category_probabilities(theta, packed) - probabilities
        derivatives.append((difference * root_weights).reshape(items.item_count, -1))
    scores = np.stack(derivatives, axis=1) / DIFFERENCE_STEP
    return np.asarray(scores @ scores.mT)
