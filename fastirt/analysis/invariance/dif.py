"""Differential item functioning (DIF): each item's shift between groups, and its effect size."""

from dataclasses import replace

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.items.curves import choose_difference_step, compute_category_information
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Booleans, Floats
from fastirt.utils.distributions import compute_normal_survival

# In logits. They are 1 and 1.5 on the ETS delta scale.
MODERATE_DIF = 1 / 2.35
LARGE_DIF = 1.5 / 2.35
# Over all items and focal groups. Without any DIF, it also bounds the probability of any flag.
FALSE_DISCOVERY_RATE = 0.10

DIF_FLAGS = ("moderate", "large")
COMPARED_FLAGS = ("", *DIF_FLAGS)  # of the items that could be compared between the groups

STANDARD_NODES = np.linspace(-5, 5, 101)  # in sds of a group's theta
DECIMAL_PLACES = 6


def build_dif_table(posterior: Posterior) -> Table:
    """Return a row for each item of `posterior` in each focal group.

    A positive `dif` means higher item scores than the reference group has at equal theta.
    """
    if not posterior.model_spec.dif:
        raise InputError("This run has no DIF to report. Fit it with --group COL --dif.")
    compiled_model = posterior.compiled_model
    bank = posterior.point_bank
    shift = posterior.summary["dif"]
    group_labels = np.array(compiled_model.populations.group_labels, StringDType())
    reference_index = compiled_model.populations.reference_index

    # Like `shift`, these arrays have an entry for each item in each group, group by group.
    group_index = np.repeat(np.arange(len(group_labels)), bank.item_count)
    item_index = np.tile(np.arange(bank.item_count), len(group_labels))
    has_responses = compiled_model.response_counts_by_group > 0
    is_compared = (has_responses & has_responses[reference_index]).ravel()
    is_anchor = np.isin(item_index, compiled_model.anchor_indices)
    is_tested = is_compared & ~is_anchor & (group_index != reference_index)

    group_shifts = np.where(is_compared, shift.mean, 0).reshape(has_responses.shape)
    score_differences, theta_biases = _compute_effect_sizes(posterior, group_shifts)
    estimates = {
        "dif": shift.mean,
        "sd": shift.sd,
        "lower": shift.lower,
        "upper": shift.upper,
        "points": score_differences,
        "theta_bias": theta_biases,
        "p_adjusted": _compute_adjusted_p_values(shift, 0.0, is_tested),
    }
    columns = {
        "item": np.array(bank.items, StringDType())[item_index],
        "group": group_labels[group_index],
        "reference": group_labels[np.full_like(group_index, reference_index)],
        "flag": _classify_dif(shift, is_anchor, is_tested),
    }
    for name, values in estimates.items():
        columns[name] = np.where(is_compared | is_anchor, values, np.nan)
    return Table(columns, DECIMAL_PLACES).take(group_index != reference_index)


def adjust_p_values(p_values: Floats) -> Floats:
    """Return the adjusted `p_values` of Benjamini & Hochberg (1995)."""
    descending_order = np.argsort(-p_values)
    ranks = np.arange(len(p_values), 0, -1)
    adjusted = np.empty_like(p_values)
    adjusted[descending_order] = np.minimum.accumulate(
        p_values[descending_order] * len(p_values) / ranks
    )
    return adjusted


def _compute_adjusted_p_values(shift: Diagnostics, limit: float, is_tested: Booleans) -> Floats:
    """Test whether each shift's magnitude exceeds `limit`. The result is NaN unless `is_tested`.

    The posterior is approximated as normal, because the draws cannot resolve such small tails.
    """
    z_scores = (np.abs(shift.mean[is_tested]) - limit) / shift.sd[is_tested]
    adjusted = np.full(len(is_tested), np.nan)
    adjusted[is_tested] = adjust_p_values(np.minimum(2 * compute_normal_survival(z_scores), 1))
    return adjusted


def _classify_dif(shift: Diagnostics, is_anchor: Booleans, is_tested: Booleans) -> Array:
    def exceeds_limit(limit: float) -> Booleans:
        # Where most items have DIF, the adjusted test alone is more lenient than the interval.
        is_interval_beyond = np.maximum(shift.lower, -shift.upper) > limit
        p_values = _compute_adjusted_p_values(shift, limit, is_tested)
        return is_interval_beyond & (p_values <= FALSE_DISCOVERY_RATE)

    magnitude = np.abs(shift.mean)
    conditions = {
        "anchor": is_anchor,
        "not compared": ~is_tested,
        "large": (magnitude >= LARGE_DIF) & exceeds_limit(MODERATE_DIF),
        "moderate": (magnitude >= MODERATE_DIF) & exceeds_limit(0.0),
    }
    return np.select(list(conditions.values()), list(conditions), "")


def _compute_effect_sizes(posterior: Posterior, group_shifts: Floats) -> Floats:
    """Return both effect sizes of `group_shifts`, with shape (2, group * item).

    Each group's theta is approximated by a normal distribution with its mean and variance.
    """
    compiled_model = posterior.compiled_model
    posterior_means = {name: summary.mean for name, summary in posterior.summary.items()}
    means, variances = compiled_model.latent.compute_group_moments(posterior_means)
    node_weights = np.exp(compiled_model.latent.evaluate_log_density(STANDARD_NODES))
    node_weights /= node_weights.sum()
    effect_sizes = [
        _compute_group_effect_sizes(
            posterior.point_bank,
            shifts,
            compiled_model.response_counts_by_group[group_index],
            theta=means[group_index] + STANDARD_NODES * np.sqrt(variances[group_index]),
            node_weights=node_weights,
        )
        for group_index, shifts in enumerate(group_shifts)
    ]
    return np.hstack(effect_sizes)


def _compute_group_effect_sizes(
    bank: Bank, shifts: Floats, response_counts: Floats, *, theta: Floats, node_weights: Floats
) -> Floats:
    """Return the effect of each item's shift on one group's mean item score and mean theta.

    The second is the bias if the shift is ignored, from one Fisher scoring step at the true mean.
    """
    parameter_index = bank.parameter_index
    shifted_intercepts = bank.point.intercept + shifts[parameter_index.threshold_item_indices]
    shifted_parameters = replace(bank.point, intercept=shifted_intercepts).packed[0]
    probabilities = bank.compute_category_probabilities(theta)
    probability_changes = (
        bank.compute_category_probabilities(theta, shifted_parameters) - probabilities
    )
    step = choose_difference_step(bank)
    upper_probabilities = bank.compute_category_probabilities(theta + step)
    lower_probabilities = bank.compute_category_probabilities(theta - step)
    score_function = (upper_probabilities - lower_probabilities) / (
        2 * step * np.maximum(probabilities, 1e-300)
    )

    def integrate_by_item(category_terms: Floats) -> Floats:
        item_starts = parameter_index.category_offsets[:-1]
        return np.asarray(np.add.reduceat(category_terms @ node_weights, item_starts))

    category_information = compute_category_information(bank, theta)
    total_information = response_counts @ integrate_by_item(category_information)
    item_scores = parameter_index.category_ranks[:, None]
    score_differences = integrate_by_item(probability_changes * item_scores)
    expected_gradients = response_counts * integrate_by_item(probability_changes * score_function)
    return np.array([score_differences, expected_gradients / total_information])
