"""Anchor items: fixed at a bank's values, or given the bank's posterior as their prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastirt.items.bank import Bank, BankParameters
from fastirt.items.shared_parameters import label_shared_parameter_sets
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.measurement.following_items import declare_following_items
from fastirt.model.measurement.item_parameters import (
    DeclaredParameters,
    ItemLayout,
    ItemParameterDeclarer,
)
from fastirt.model.priors import STANDARD_NORMAL, Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats, Indices

DRIFT_SHIFT_SD = 1.5  # prior sd of an anchor's shift, in logits
DRIFT_SLOPE_SD = 0.5  # prior sd of an anchor's relative slope change
MIN_UNIT = 0.1  # the correction of the unit must preserve the signs of the anchors' slopes
# A parameter of an uncertain anchor can be constant, such as a slope shared with exact anchors.
MAX_CONSTANT_VARIANCE = 1e-12
CONSTANT_PRIOR_VARIANCE = 1e-6
MIN_DRAWS_PER_PARAMETER = 20  # with fewer draws, the sample covariance is denoised


class _NormalPrior(NamedTuple):
    mean: Floats
    covariance: Floats


def insert_anchors(
    initial_parameters: BankParameters,
    anchor_parameters: BankParameters,
    item_layout: ItemLayout,
    anchor_indices: Indices,
) -> BankParameters:
    """Return `initial_parameters` with `anchor_parameters` at `anchor_indices`, for each draw."""
    parameters = initial_parameters.select_draws(np.zeros(len(anchor_parameters), dtype=np.intp))
    thresholds = item_layout.index.get_threshold_indices(anchor_indices)
    parameters.slope[:, anchor_indices] = anchor_parameters.slope
    parameters.intercept[:, thresholds] = anchor_parameters.intercept
    parameters.guessing[:, anchor_indices] = anchor_parameters.guessing
    return parameters


def add_bank_items(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    anchor_indices: Indices,
    new_items: Indices,
    spec: ModelSpec,
    initial_parameters: BankParameters,
) -> Indices:
    """Declare the anchors and the new items that follow them, and return the other `new_items`.

    Nothing is declared unless `spec.follows_bank`.
    """
    if spec.anchors is None or not spec.follows_bank:
        return new_items
    add_anchor_posterior(builder, item_layout, anchor_indices, spec, initial_parameters)
    return declare_following_items(
        builder,
        item_layout,
        spec.anchors,
        anchor_indices,
        new_items=new_items,
        initial_parameters=initial_parameters,
    )


def add_anchor_posterior(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    anchor_indices: Indices,
    spec: ModelSpec,
    initial_parameters: BankParameters,
) -> None:
    """Declare the anchors that vary in the bank's draws, with a normal prior fitted to the draws.

    `anchor_indices` holds the item index of each item of `spec.anchors`. Nothing is added to
    `builder` if the bank has no draws, or under `spec.fix_anchors`.
    """
    bank = spec.anchors
    if bank is None or bank.draws is None or spec.fix_anchors:
        return
    bank_draws = bank.draws
    threshold_items = bank.parameter_index.threshold_item_indices
    is_uncertain = np.bincount(threshold_items, np.ptp(bank_draws.intercept, axis=0)) > 0
    if not is_uncertain.any():
        return
    set_labels = label_shared_parameter_sets(bank, bank_draws)
    anchor_sets = [
        anchor_indices[is_uncertain & (set_labels == label)]
        for label in sorted(set(set_labels[is_uncertain].tolist()))
    ]
    is_signed = bool(np.any(bank_draws.slope <= 0))

    def declare_anchors(
        target_builder: ParameterLayoutBuilder, anchor_parameters: BankParameters
    ) -> tuple[DeclaredParameters, int]:
        """Return the free parameters of the anchors, and the number of free slopes."""
        parameters = insert_anchors(
            initial_parameters, anchor_parameters, item_layout, anchor_indices
        )
        declarer = ItemParameterDeclarer(target_builder, item_layout, parameters, is_signed)
        slope_count = sum(len(declarer.declare_items(items)) for items in anchor_sets)
        return declarer.collect_declarations(), slope_count

    def convert_to_free(anchor_parameters: BankParameters) -> Floats:
        """Return the free parameters at each draw, without changing `builder`."""
        scratch_builder = ParameterLayoutBuilder()
        scratch_builder.reserve_values(builder.constants)
        return declare_anchors(scratch_builder, anchor_parameters)[0].draws

    declared_parameters, slope_count = declare_anchors(builder, bank_draws)
    draws = declared_parameters.draws
    prior = _NormalPrior(
        draws.mean(axis=0), _estimate_covariance(draws, declared_parameters.block_ids)
    )
    shifted_intercept = bank_draws.intercept + bank_draws.slope[:, threshold_items]
    origin_directions = convert_to_free(replace(bank_draws, intercept=shifted_intercept)) - draws
    prior, variance_inflation = _inflate_origin_variance(prior, draws, origin_directions)
    if is_uncertain.all() and not item_layout.index.has_unit_slope.any():
        prior = _correct_unit(
            prior,
            unit_direction=np.diff(convert_to_free(_stack_doubled_unit(bank)), axis=0)[0],
            variance_inflation=variance_inflation,
            # Format 1 takes the bank's slopes to have had a flat prior.
            anchor_slope_count=0 if spec.follows_bank else slope_count,
            new_slope_exponent=_compute_new_slope_exponent(spec, item_layout, anchor_indices, bank),
        )
    _add_multivariate_normal(builder, declared_parameters.value_indices, prior)


def add_drift(
    builder: ParameterLayoutBuilder, item_layout: ItemLayout, anchor_indices: Indices, bank: Bank
) -> None:
    """Declare drift parameters for the items of `bank`, which are at `anchor_indices`.

    A logit becomes (1 + relative_slope_change) * (the bank's logit) - shift. The slope change is
    free only for an item with a slope of its own.
    """
    has_free_slope = bank.parameter_index.has_free_slope
    shift_indices = builder.reserve_variable("shift", np.zeros(len(anchor_indices)))
    change_indices = builder.reserve_variable(
        "relative_slope_change", np.zeros(len(anchor_indices))
    )
    location_sds = item_layout.location_sds[anchor_indices]
    builder.declare_free(shift_indices, initial_values=0.0, initial_sds=location_sds)
    builder.declare_free(
        change_indices[has_free_slope],
        initial_values=0.0,
        initial_sds=np.minimum(location_sds[has_free_slope], 0.2),
    )
    builder.add_prior(shift_indices, Prior("normal", 0.0, DRIFT_SHIFT_SD))
    builder.add_prior(change_indices, Prior("normal", 0.0, DRIFT_SLOPE_SD))
    threshold_items = bank.parameter_index.threshold_item_indices
    thresholds = item_layout.index.get_threshold_indices(anchor_indices)
    intercept_indices = item_layout.intercept_indices[thresholds]
    slope_indices = item_layout.slope_indices[anchor_indices]
    builder.add_links(shift_indices[threshold_items], intercept_indices, -1.0)
    builder.add_links(change_indices[threshold_items], intercept_indices, bank.point.intercept[0])
    builder.add_links(change_indices, slope_indices, bank.point.slope[0])


def _add_multivariate_normal(
    builder: ParameterLayoutBuilder, value_indices: Indices, prior: _NormalPrior
) -> None:
    """Express `prior` as standard normal priors on whitened linear functions of the values."""
    whitening = np.linalg.cholesky(np.linalg.inv(prior.covariance)).T
    whitened_indices = builder.reserve_values(-whitening @ prior.mean)
    rows, columns = np.triu_indices(len(whitened_indices))
    builder.add_links(value_indices[columns], whitened_indices[rows], whitening[rows, columns])
    builder.add_prior(whitened_indices, STANDARD_NORMAL)


def _inflate_origin_variance(
    prior: _NormalPrior, draws: Floats, origin_directions: Floats
) -> tuple[_NormalPrior, float]:
    """Return `prior` with the variance of theta's origin corrected, and the inflation factor.

    A large new sample determines the anchors up to a shift of the origin. The direction of that
    shift depends on the true slopes, which a normal with a constant covariance ignores. So each of
    `draws` is taken as the truth in turn, with its row of `origin_directions`, and the squared
    error of the origin inferred under `prior` is compared with its variance under `prior`.
    """
    precision = np.linalg.inv(prior.covariance)
    weights = origin_directions @ precision
    weighted_errors = np.sum(weights * (draws - prior.mean), axis=1)
    squared_z = weighted_errors**2 / np.sum(weights * origin_directions, axis=1)
    inflation = max(float(squared_z.mean()), 1.0)
    direction = origin_directions.mean(axis=0)
    origin_precision = direction @ precision @ direction
    added_covariance = (inflation - 1) * np.outer(direction, direction) / origin_precision
    return _NormalPrior(prior.mean, prior.covariance + added_covariance), inflation


def _correct_unit(
    prior: _NormalPrior,
    *,
    unit_direction: Floats,
    variance_inflation: float,
    anchor_slope_count: int,
    new_slope_exponent: float,
) -> _NormalPrior:
    """Return `prior` with the mean and variance of theta's unit corrected.

    The likelihood identifies only the product of a slope and the population's sd, so each slope
    with a flat prior multiplies the density of the unit u by u. Each such factor increases the
    mean of u by its variance, and that bias is subtracted here. `unit_direction` is the derivative
    of the parameters with respect to u.
    """
    variance = 1 / (unit_direction @ np.linalg.solve(prior.covariance, unit_direction))
    unit = max(1 - anchor_slope_count * variance, MIN_UNIT)
    unit -= new_slope_exponent * variance_inflation * variance / unit
    added_variance = (variance_inflation - 1) * variance
    return _NormalPrior(
        prior.mean + (max(unit, MIN_UNIT) - 1) * unit_direction,
        prior.covariance + added_variance * np.outer(unit_direction, unit_direction),
    )


def _stack_doubled_unit(bank: Bank) -> BankParameters:
    """Return two draws: the point estimate, and the same with the unit doubled about the mean."""
    parameters = bank.point.select_draws(np.zeros(2, dtype=np.intp))
    threshold_slopes = parameters.slope[1, bank.parameter_index.threshold_item_indices]
    parameters.intercept[1] -= threshold_slopes * parameters.mean[1]
    parameters.slope[1] *= 2
    return parameters


def _compute_new_slope_exponent(
    spec: ModelSpec, item_layout: ItemLayout, anchor_indices: Indices, bank: Bank
) -> float:
    """Return the exponent of the unit in the new slopes' prior, if they resemble the anchors'."""
    prior = spec.priors.get("slope")  # the default prior of a linked model is scale-free
    if prior is None or prior.distribution == "lognormal" or prior.first_parameter != 0:
        return 0.0
    is_informative = item_layout.location_sds < 1
    is_informative[anchor_indices] = False
    has_shared_slope = item_layout.index.has_shared_slope
    slope_count = int(np.count_nonzero(is_informative & ~has_shared_slope))
    shares_bank_slope = spec.follows_bank and bank.parameter_index.has_shared_slope.any()
    if np.any(is_informative & has_shared_slope) and not shares_bank_slope:
        slope_count += 1
    exponent_per_slope = max(1 - np.mean(bank.point.slope**2) / prior.second_parameter**2, -1)
    return float(slope_count * exponent_per_slope)


def _estimate_covariance(draws: Floats, block_ids: Indices) -> Floats:
    """Return the covariance of `draws`, with the sampling noise between blocks removed.

    With many anchors and few draws, the sample covariance gives some contrasts a variance near 0.
    So after whitening within each block, the eigenvalues in the Marchenko-Pastur bulk are replaced
    by their mean (Laloux et al. 1999).
    """
    draw_count, parameter_count = draws.shape
    covariance = np.atleast_2d(np.cov(draws, rowvar=False))
    covariance += np.diag(CONSTANT_PRIOR_VARIANCE * (np.diag(covariance) < MAX_CONSTANT_VARIANCE))
    block_factor = np.linalg.cholesky(covariance * (block_ids[:, None] == block_ids))
    whitened_covariance = np.linalg.solve(block_factor, np.linalg.solve(block_factor, covariance).T)
    eigenvalues, eigenvectors = np.linalg.eigh(whitened_covariance)
    if draw_count < MIN_DRAWS_PER_PARAMETER * parameter_count:
        is_noise = eigenvalues <= (1 + np.sqrt(parameter_count / draw_count)) ** 2
        eigenvalues[is_noise] = eigenvalues[is_noise].mean()
    factor: Floats = block_factor @ eigenvectors * np.sqrt(eigenvalues)
    return np.asarray(factor @ factor.T)
