"""The item priors of runs in format 1, which resume under the model that they were run with.

The order of the declarations is part of those runs' stored state.
"""

import numpy as np

from fastirt.items.bank import BankParameters
from fastirt.kernels.gibbs.scale_moves import ShiftRule
from fastirt.kernels.model.transforms import Constraint
from fastirt.kernels.numerics.densities import Density
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.measurement.item_parameters import ItemLayout
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Indices

SLOPE_PRIOR = Prior("normal", 0.0, 2.5)  # a half-normal, unless slopes are signed
GUESSING_PRIOR = Prior("beta", 5.0, 17.0)
# Intercept k of every item is normal about a common center. A fixed center biases the intercepts
# of a skewed scale away from maximum likelihood, and a wider fixed prior mixes more slowly.
INTERCEPT_SD = 3.0
INTERCEPT_CENTER_PRIOR = Prior("normal", 0.0, 10.0)
# Of the scaled inverse chi-square prior on a pooled variance.
POOLING_DEGREES_OF_FREEDOM = 2


def add_format_1_priors(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    spec: ModelSpec,
    *,
    free_slope_indices: Indices,
    initial_parameters: BankParameters,
) -> None:
    """Add the priors of `spec` for the parameters of `items` to `builder`.

    `free_slope_indices` holds one value index for each distinct free slope of `items`.
    `initial_parameters` initializes the hyperparameters.
    """
    guessing_items = items[item_layout.index.has_guessing[items]]
    builder.add_prior(
        item_layout.log_guessing_indices[guessing_items],
        spec.priors.get("guessing", GUESSING_PRIOR),
    )
    min_pooled_slope_count = 1 if spec.signed else 2
    if spec.pools_slopes and len(free_slope_indices) >= min_pooled_slope_count:
        _add_pooled_slope_prior(builder, free_slope_indices, spec)
    else:
        builder.add_prior(free_slope_indices, spec.priors.get("slope", SLOPE_PRIOR))
    _add_intercept_prior(builder, item_layout, items, spec, initial_parameters)


def _add_intercept_prior(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    spec: ModelSpec,
    initial_parameters: BankParameters,
) -> None:
    thresholds = item_layout.index.get_threshold_indices(items)
    intercept_indices = item_layout.intercept_indices[thresholds]
    if "intercept" in spec.priors:
        builder.add_prior(intercept_indices, spec.priors["intercept"])
        return
    ranks = item_layout.index.threshold_ranks[thresholds]
    rank_counts = np.bincount(ranks)
    initial_centers = np.bincount(ranks, initial_parameters.intercept[0, thresholds]) / rank_counts
    center_indices = builder.reserve_values(initial_centers)
    builder.declare_free(
        center_indices,
        initial_values=initial_centers,
        initial_sds=INTERCEPT_SD / np.sqrt(rank_counts),
        shift_rules=ShiftRule.AGAINST_MEAN_SLOPE,
    )
    builder.add_prior(center_indices, INTERCEPT_CENTER_PRIOR)
    if spec.pool_items and len(items):
        builder.name_variable("pooled_intercept_mean", center_indices)
        sd_index = _add_pooled_sd(
            builder, "pooled_intercept_sd", len(thresholds), prior_scale=1.0, scale_exponent=0
        )
    else:
        sd_index = builder.reserve_values([INTERCEPT_SD])
    builder.add_density(Density.NORMAL, intercept_indices, center_indices[ranks], sd_index)


def _add_pooled_slope_prior(
    builder: ParameterLayoutBuilder, slope_indices: Indices, spec: ModelSpec
) -> None:
    """Give signed slopes a common normal prior, and positive slopes a common lognormal prior."""
    slope_count = len(slope_indices)
    typical_slope = 1 / spec.reference_sd  # one logit for each sd of theta
    center_index = builder.reserve_variable("pooled_slope_centre", [0.0])
    builder.declare_free(
        center_index,
        initial_values=0.0 if spec.signed else typical_slope,
        initial_sds=typical_slope * slope_count**-0.5,
        constraints=Constraint.REAL if spec.signed else Constraint.POSITIVE,
        scale_exponent=-1,
    )
    center_sd = SLOPE_PRIOR.second_parameter * typical_slope
    builder.add_prior(center_index, SLOPE_PRIOR._replace(second_parameter=center_sd))
    sd_index = _add_pooled_sd(
        builder,
        "pooled_slope_sd",
        slope_count,
        prior_scale=0.5 * typical_slope if spec.signed else 0.25,
        scale_exponent=-1 if spec.signed else 0,
    )
    density = Density.NORMAL if spec.signed else Density.LOGNORMAL
    builder.add_density(density, slope_indices, center_index, sd_index)


def _add_pooled_sd(
    builder: ParameterLayoutBuilder,
    variable_name: str,
    member_count: int,
    *,
    prior_scale: float,
    scale_exponent: int,
) -> Indices:
    """Declare the sd of `member_count` parameters, and return its value index."""
    sd_index = builder.reserve_variable(variable_name, [0.0])
    builder.declare_free(
        sd_index,
        initial_values=1.5 * prior_scale,
        initial_sds=member_count**-0.5,
        constraints=Constraint.POSITIVE,
        scale_exponent=scale_exponent,
        is_pooled_sd=True,
    )
    # One term combines the sd's prior with the normalizing constants of its members' densities.
    count_index, square_sum_index = builder.reserve_values(
        [member_count + POOLING_DEGREES_OF_FREEDOM + 1, POOLING_DEGREES_OF_FREEDOM * prior_scale**2]
    )
    builder.add_density(Density.NORMAL_SD, sd_index, count_index, square_sum_index)
    return sd_index
