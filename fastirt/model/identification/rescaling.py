"""Identifies the sign, origin and unit of each draw after sampling."""

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Array, Floats, Indices

# When the item count reaches both limits, the fixed slope prior of a run in format 1 outweighs the
# distribution of theta in determining the unit of the scale.
MIN_STANDARDIZED_ITEM_COUNT = 100
MIN_STANDARDIZED_ITEMS_PER_PERSON = 0.2


def requires_sign_alignment(spec: ModelSpec) -> bool:
    """Return whether the likelihood of `spec` is invariant under a reflection of theta."""
    return spec.signed and spec.has_item_slopes and spec.anchors is None


def requires_standardization(compiled_model: CompiledModel) -> bool:
    """Return whether draws of `compiled_model` are rescaled by the moments of their thetas."""
    min_item_count = max(
        MIN_STANDARDIZED_ITEM_COUNT,
        MIN_STANDARDIZED_ITEMS_PER_PERSON * compiled_model.frequencies.sum(),
    )
    return bool(
        compiled_model.spec.prior_version == 1
        and compiled_model.spec.anchors is None
        and compiled_model.layout.gibbs.allows_scale
        and compiled_model.item_count >= min_item_count
    )


def rescale_draws(
    compiled_model: CompiledModel,
    variables: dict[str, Floats],
    theta: Array | None,
    theta_rows: Indices,
) -> None:
    """Transform `variables` in place to the scale of (theta - origin) / unit.

    If `theta` is given, each draw's origin and unit give the reference group's thetas the reference
    mean and sd. A signed scale's unit is negative in the draws whose slopes oppose the loadings of
    the first principal component. `theta_rows` holds the row of each column of `theta`.
    """
    spec = compiled_model.spec
    if theta is None:
        unit = np.ones((len(variables["slope"]), 1))
        center = spec.reference_mean * unit
    else:
        mean, variance = _compute_residual_moments(compiled_model, variables, theta, theta_rows)
        unit = np.sqrt(variance) / spec.reference_sd
        center = spec.reference_mean + mean
    if requires_sign_alignment(spec):
        loadings = compiled_model.principal_component.loadings
        inner_product = np.sum(variables["slope"] * loadings, axis=1, keepdims=True)
        unit = np.where(inner_product < 0, -unit, unit)
    origin = center - unit * spec.reference_mean
    rescale_items(compiled_model, variables, origin, unit)
    variables |= compiled_model.latent.rescale_variables(variables, origin, unit)


def _compute_residual_moments(
    compiled_model: CompiledModel, variables: dict[str, Floats], theta: Array, theta_rows: Indices
) -> tuple[Floats, Floats]:
    """Return the mean and variance of the reference group's thetas about their expected values."""
    populations = compiled_model.populations
    population_indices = populations.population_indices[theta_rows]
    in_reference = populations.group_indices[population_indices] == populations.reference_index
    population_means, _ = compiled_model.latent.compute_population_parameters(variables)
    # `compress` and `take` keep each draw contiguous, so sums do not depend on the batch size.
    expected_theta = population_means.take(population_indices[in_reference], axis=1)
    residuals = theta.compress(in_reference, axis=1) - expected_theta
    row_weights = compiled_model.frequencies
    if compiled_model.responses.frequency_weights is not None:
        row_weights = row_weights / compiled_model.responses.frequency_weights
    weights = row_weights[theta_rows[in_reference]]
    mean = np.average(residuals, axis=1, weights=weights, keepdims=True)
    variance = np.average((residuals - mean) ** 2, axis=1, weights=weights, keepdims=True)
    return mean, variance


def rescale_items(
    compiled_model: CompiledModel, variables: dict[str, Floats], origin: Floats, unit: Floats
) -> None:
    """Transform the item `variables` in place to the scale of (theta - `origin`) / `unit`."""
    slope = variables["slope"]
    threshold_items = compiled_model.untiled_parameter_index.threshold_item_indices
    variables["intercept"] = variables["intercept"] + origin * slope[:, threshold_items]
    # From version 2, the center is a logit at the respondents' mean, which rescaling preserves.
    if "pooled_intercept_mean" in variables and compiled_model.spec.prior_version == 1:
        variables["pooled_intercept_mean"] += origin * slope.mean(axis=1, keepdims=True)
    if "pooled_slope_centre" in variables:
        variables["pooled_slope_centre"] *= unit
        if compiled_model.spec.signed:  # otherwise it is the sd of the log slopes
            variables["pooled_slope_sd"] *= np.abs(unit)
    variables["slope"] = slope * unit
