"""The priors of the slopes and of the guessing parameters.

The likelihood identifies only the product of a slope and theta's sd. A prior with a fixed center
would act on that sd once for each item, and outweigh the persons on a long test. So the default
priors depend on a slope only through its ratio to a center that is estimated.
"""

import numpy as np

from fastirt.kernels.model.transforms import Constraint
from fastirt.kernels.numerics.densities import Density
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.measurement.hierarchy import (
    ItemEvidence,
    SpreadPrior,
    add_multiple,
    add_spread,
    is_weakly_identified,
)
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Indices

TYPICAL_SLOPE = 1.5  # logits for each sd of theta
SLOPE_CENTER_SHAPE = 3.0  # of the gamma prior on the center, whose mean is the typical slope
# The spread of positive slopes is relative to their center.
SLOPE_SPREAD_PRIOR = SpreadPrior(10, 0.45)
WIDE_SLOPE_SPREAD = 1.1  # of the pseudo-items; see `ItemEvidence`
POOLED_SLOPE_SPREAD_PRIOR = SpreadPrior(2, 0.25)  # under --pool-items
# Signed slopes have pseudo-items with a slope of 0, which is the same in every unit.
SIGNED_PSEUDO_ITEM_COUNT = 1.0
POOLED_SIGNED_PSEUDO_ITEM_COUNT = 0.1
# Non-centered moves repay their cost if a slope's standard error is this many times the spread.
MIN_INTERWEAVED_ERROR_RATIO = 2.0
# Both are on the logit scale. The center's 95% interval is 0.01 to 0.82.
GUESSING_CENTER_PRIOR = Prior("normal", -1.4, 1.5)
GUESSING_SPREAD_PRIOR = SpreadPrior(20, 0.5)


def add_guessing_prior(
    builder: ParameterLayoutBuilder, log_guessing_indices: Indices, spec: ModelSpec
) -> None:
    """Give the values at `log_guessing_indices` the prior of `spec`, by default a logit-normal."""
    if "guessing" in spec.priors:
        builder.add_prior(log_guessing_indices, spec.priors["guessing"])
        return
    item_count = len(log_guessing_indices)
    if not item_count:
        return
    center_index = builder.reserve_values([0.0])
    builder.declare_free(
        center_index,
        initial_values=GUESSING_CENTER_PRIOR.first_parameter,
        initial_sds=item_count**-0.5,
    )
    builder.add_prior(center_index, GUESSING_CENTER_PRIOR)
    spread_index = add_spread(
        builder, GUESSING_SPREAD_PRIOR, member_count=item_count, member_sd=np.inf
    )
    builder.add_density(Density.LOGIT_NORMAL, log_guessing_indices, center_index, spread_index)
    builder.interweave_last_density()


def add_slope_prior(
    builder: ParameterLayoutBuilder, slope_indices: Indices, spec: ModelSpec, evidence: ItemEvidence
) -> None:
    """Give the free slopes at `slope_indices`, whose items have `evidence`, the prior of `spec`."""
    if "slope" in spec.priors:
        builder.add_prior(slope_indices, spec.priors["slope"])
        return
    if not len(slope_indices):
        return
    typical_slope = compute_typical_slope(spec)
    if len(slope_indices) == 1 and not spec.signed:
        _add_center_prior(builder, slope_indices, typical_slope)
        return
    relative_error = 2 * evidence.location_sd
    pseudo_item_count = evidence.widening * len(slope_indices)
    spread_prior = SLOPE_SPREAD_PRIOR.add_pseudo_items(pseudo_item_count, WIDE_SLOPE_SPREAD)
    zero_count = SIGNED_PSEUDO_ITEM_COUNT + pseudo_item_count
    if spec.pool_items:
        spread_prior = POOLED_SLOPE_SPREAD_PRIOR
        zero_count = POOLED_SIGNED_PSEUDO_ITEM_COUNT
    is_weak = is_weakly_identified(relative_error, spread_prior)
    if spec.signed:
        center_index, spread_index = _add_signed_hierarchy(
            builder, slope_indices, zero_count, typical_slope, is_weak=is_weak
        )
    else:
        center_index, spread_index = _add_positive_hierarchy(
            builder, slope_indices, spread_prior, typical_slope, relative_error
        )
    if relative_error > MIN_INTERWEAVED_ERROR_RATIO * spread_prior.scale:
        builder.interweave_last_density()
    if spec.pool_items:
        builder.name_variable("pooled_slope_centre", center_index)
        builder.name_variable("pooled_slope_sd", spread_index)


def compute_typical_slope(spec: ModelSpec) -> float:
    """Return a slope in the units of theta, which the anchors indicate if there are any."""
    anchor_slopes = np.empty(0) if spec.anchors is None else np.abs(spec.anchors.point.slope)
    slopes = np.append(anchor_slopes, TYPICAL_SLOPE / spec.reference_sd)
    return float(np.exp(np.log(slopes[slopes > 0]).mean()))


def _add_center_prior(builder: ParameterLayoutBuilder, value_index: Indices, mean: float) -> None:
    shape_index, rate_index = builder.reserve_values(
        [SLOPE_CENTER_SHAPE, SLOPE_CENTER_SHAPE / mean]
    )
    builder.add_density(Density.GAMMA, value_index, shape_index, rate_index)


def _declare_hyperparameter(
    builder: ParameterLayoutBuilder,
    slope_count: int,
    constraint: Constraint,
    *,
    is_pooled_sd: bool = False,
) -> Indices:
    """Declare a hyperparameter that is measured in typical slopes, and return its value index."""
    free_index = builder.reserve_values([0.0])
    builder.declare_free(
        free_index,
        initial_values=0.0 if constraint == Constraint.REAL else 1 / TYPICAL_SLOPE,
        initial_sds=slope_count**-0.5,
        constraints=constraint,
        scale_exponent=-1,
        is_pooled_sd=is_pooled_sd,
    )
    return free_index


def _add_positive_hierarchy(
    builder: ParameterLayoutBuilder,
    slope_indices: Indices,
    spread_prior: SpreadPrior,
    typical_slope: float,
    relative_error: float,
) -> tuple[Indices, Indices]:
    """Give the slopes a logistic prior, truncated at 0, and return its center and relative sd.

    A lognormal would hide an item that does not discriminate, and a normal would shrink the
    steepest items too much. The logistic density is positive at 0, has exponential tails, and is
    log-concave, so the slopes' conditionals are drawn exactly.
    """
    slope_count = len(slope_indices)
    free_index = _declare_hyperparameter(builder, slope_count, Constraint.POSITIVE)
    _add_center_prior(builder, free_index, 1.0)
    center_index = add_multiple(builder, free_index, typical_slope)
    spread_index = add_spread(
        builder, spread_prior, member_count=slope_count, member_sd=relative_error, is_normal=False
    )
    count_index = builder.reserve_values([slope_count])
    builder.add_density(Density.LOGISTIC_SD, spread_index, center_index, count_index)
    builder.add_density(Density.LOGISTIC, slope_indices, center_index, spread_index)
    return center_index, spread_index


def _add_signed_hierarchy(
    builder: ParameterLayoutBuilder,
    slope_indices: Indices,
    zero_count: float,
    typical_slope: float,
    *,
    is_weak: bool,
) -> tuple[Indices, Indices]:
    """Give the slopes a normal prior, and return its mean and sd.

    The mean's prior is that of `zero_count` items with a slope of 0, which keeps the sd from
    vanishing beside the mean. The sd has the prior of the positive slopes' center.
    """
    slope_count = len(slope_indices)
    free_center_index = _declare_hyperparameter(builder, slope_count, Constraint.REAL)
    free_sd_index = _declare_hyperparameter(
        builder, slope_count, Constraint.POSITIVE, is_pooled_sd=is_weak
    )
    _add_center_prior(builder, free_sd_index, 1.0)
    count_index, zero_index = builder.reserve_values([slope_count + 1, 0])
    builder.add_density(Density.NORMAL_SD, free_sd_index, count_index, zero_index)
    center_sd_index = add_multiple(builder, free_sd_index, zero_count**-0.5)
    builder.add_density(Density.NORMAL, free_center_index, zero_index, center_sd_index)
    center_index = add_multiple(builder, free_center_index, typical_slope)
    spread_index = add_multiple(builder, free_sd_index, typical_slope)
    builder.add_density(Density.NORMAL, slope_indices, center_index, spread_index)
    return center_index, spread_index
