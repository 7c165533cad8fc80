"""Means, sds and quantiles of groups, combined over plausible values by Rubin's rules."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.survey.variance_estimators import SurveyDesign
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats, Indices

OVERALL_GROUP_NAME = "all"
DECIMAL_PLACES = 6


class GroupEstimates(NamedTuple):
    """One group's statistics under each plausible value."""

    person_count: int
    degrees_of_freedom: float
    statistics: Floats  # (plausible value, statistic)
    deviations: Floats  # (plausible value, statistic, replicate)


def build_pooled_table(
    theta: Floats,
    weights: Floats,
    group_members: Mapping[str, Indices],
    design: SurveyDesign,
    quantile_levels: Sequence[float] = (),
) -> Table:
    """Return the statistics of all persons, of each group, and of each group minus the first.

    Parameters
    ----------
    theta : ndarray of shape (plausible value, person)
        The plausible values.
    weights : ndarray of shape (person,)
        The sampling weights.
    group_members : mapping of str to ndarray
        The person indices of each group, starting with the reference group.
    design : SurveyDesign
        The estimator of sampling variances.
    quantile_levels : sequence of float
        The probabilities of the quantiles to estimate, in addition to the mean and sd.
    """
    statistic_names = ["mean", "sd", *(f"q{100 * level:g}" for level in quantile_levels)]

    def estimate_group(rows: Indices) -> GroupEstimates:
        return _estimate_group(theta, weights, rows, design, np.array(quantile_levels))

    def build_labels(group_name: str, reference_name: str, person_count: int) -> dict[str, Array]:
        return {
            "group": np.full(len(statistic_names), group_name, StringDType()),
            "minus": np.full(len(statistic_names), reference_name, StringDType()),
            "statistic": np.array(statistic_names, StringDType()),
            "n": np.full(len(statistic_names), person_count),
        }

    overall = estimate_group(np.flatnonzero(weights))
    groups = [(name, estimate_group(rows)) for name, rows in group_members.items()]
    sections = []
    for name, group in [(OVERALL_GROUP_NAME, overall), *groups]:
        variances = design.compute_variance(group.deviations)
        estimates = _apply_rubins_rules(group.statistics, variances, group.degrees_of_freedom)
        sections.append(build_labels(name, "", group.person_count) | estimates)
    for name, group in groups[1:]:
        reference_name, reference = groups[0]
        estimates = _apply_rubins_rules(
            group.statistics - reference.statistics,
            design.compute_variance(group.deviations, reference.deviations),
            min(group.degrees_of_freedom, reference.degrees_of_freedom),
        )
        person_count = group.person_count + reference.person_count
        sections.append(build_labels(name, reference_name, person_count) | estimates)
    columns = {
        name: np.concatenate([section[name] for section in sections]) for name in sections[0]
    }
    return Table(columns, DECIMAL_PLACES)


def _estimate_group(
    theta: Floats, weights: Floats, rows: Indices, design: SurveyDesign, quantile_levels: Floats
) -> GroupEstimates:
    """Estimate each statistic, and linearize it as a weighted mean of influence values."""
    group_weights = weights[rows]
    proportions = group_weights / group_weights.sum()
    statistics = []
    deviations = []
    for plausible_values in theta:
        values = plausible_values[rows]
        mean = values @ proportions
        centered = values - mean
        sd = np.sqrt(centered**2 @ proportions)
        quantiles, quantile_influence = _estimate_quantiles(values, proportions, quantile_levels)
        influence = np.vstack([centered, centered**2 / (2 * sd or 1), quantile_influence])
        influence -= (influence @ proportions)[:, None]
        statistics.append([mean, sd, *quantiles])
        deviations.append(design.compute_deviations(rows, group_weights, influence))
    return GroupEstimates(
        person_count=len(rows),
        degrees_of_freedom=design.count_degrees_of_freedom(rows),
        statistics=np.array(statistics),
        deviations=np.array(deviations),
    )


def _estimate_quantiles(
    values: Floats, proportions: Floats, levels: Floats
) -> tuple[Floats, Floats]:
    """Return the weighted quantiles at `levels`, and each person's influence (Woodruff 1952).

    A jackknife of the quantile itself would depend on only the few persons next to it.
    """
    if not len(levels):
        return levels, np.empty((0, len(values)))
    order = np.argsort(values)
    cumulative_proportions = np.cumsum(proportions[order]) - proportions[order] / 2
    half_widths = 2 * np.sqrt(levels * (1 - levels) * (proportions @ proportions))
    lower_levels = np.maximum(levels - half_widths, 0)
    upper_levels = np.minimum(levels + half_widths, 1)
    quantiles, lower_quantiles, upper_quantiles = np.interp(
        [levels, lower_levels, upper_levels], cumulative_proportions, values[order]
    )
    inverse_densities = (upper_quantiles - lower_quantiles) / (upper_levels - lower_levels)
    return quantiles, np.where(values > quantiles[:, None], inverse_densities[:, None], 0.0)


def _apply_rubins_rules(
    statistics: Floats, sampling_variances: Floats, design_degrees_of_freedom: float
) -> dict[str, Floats]:
    """Combine `statistics` and their `sampling_variances` over the plausible values on axis 0.

    The interval is Student's, with Satterthwaite's degrees of freedom for the sum of the variances.
    """
    value_count = len(statistics)
    estimate = statistics.mean(axis=0)
    sampling_variance = sampling_variances.mean(axis=0)
    imputation_variance = (1 + 1 / value_count) * statistics.var(axis=0, ddof=1)
    total_variance = sampling_variance + imputation_variance
    imputation_proportion = imputation_variance / np.where(total_variance > 0, total_variance, 1)
    degrees_of_freedom = 1 / (
        imputation_proportion**2 / (value_count - 1)
        + (1 - imputation_proportion) ** 2 / max(design_degrees_of_freedom, 1)
    )
    standard_error = np.sqrt(total_variance)
    critical_values = np.array(list(map(compute_t_critical_value, degrees_of_freedom)))
    return {
        "estimate": estimate,
        "se": standard_error,
        "lower": estimate - critical_values * standard_error,
        "upper": estimate + critical_values * standard_error,
        "se_sampling": np.sqrt(sampling_variance),
        "se_imputation": np.sqrt(imputation_variance),
        "df": np.where(np.isnan(total_variance), np.nan, degrees_of_freedom),
    }


def compute_t_critical_value(degrees_of_freedom: float) -> float:
    """Return the 97.5% quantile of Student's t, for `degrees_of_freedom` of at least 1."""
    # The density is integrated here because importing SciPy would double the command's time.
    step = 0.002
    midpoints = np.arange(step / 2, 13, step)
    exponent = (degrees_of_freedom + 1) / 2
    gamma_ratio = math.exp(math.lgamma(exponent) - math.lgamma(degrees_of_freedom / 2))
    density_at_zero = gamma_ratio / math.sqrt(degrees_of_freedom * math.pi)
    relative_density = np.exp(-exponent * np.log1p(midpoints**2 / degrees_of_freedom))
    mass_from_zero = np.cumsum(density_at_zero * step * relative_density)
    return float(np.interp(0.475, mass_from_zero, midpoints + step / 2))
