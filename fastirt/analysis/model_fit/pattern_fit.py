"""The G2 test of response pattern counts, for a short test without missing responses."""

import math
from typing import NamedTuple

import numpy as np

from fastirt.analysis.frequency_weights import compute_effective_sample_ratio, find_row_groups
from fastirt.analysis.model_fit.pattern_probabilities import ResponsePatterns, compute_g2
from fastirt.analysis.parameter_draws import ParameterDraws
from fastirt.analysis.posterior import Posterior
from fastirt.items.families import count_free_parameters
from fastirt.model.compiled import CompiledModel
from fastirt.utils.arrays import Array, Floats
from fastirt.utils.distributions import compute_chi_squared_survival

MIN_PERSONS_PER_PATTERN = 5  # on average; with fewer, G2 is not chi-squared
DRAW_COUNT = 200
MAX_COMPONENT_COUNT = 16  # normal components that approximate a group under a regression
MAX_COUNTED_ITEMS = 64  # this many items have more patterns than any sample has persons


class PatternFit(NamedTuple):
    """The result of the G2 test."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


def compute_pattern_fit(posterior: Posterior) -> PatternFit | None:
    """Return the G2 test of `posterior`, summed over one contingency table for each group.

    The result is None if responses are missing, if the tables are too sparse, or if no degrees of
    freedom remain. A statistic that the run file stores is used as it is.
    """
    attributes = posterior.run_file.attrs
    if posterior.run_file.is_finished and "G2" in attributes:
        return _build_pattern_fit(attributes["G2"], attributes["G2_df"])

    compiled_model = posterior.compiled_model
    responses = posterior.responses
    rows = np.flatnonzero(compiled_model.frequencies)
    # The counts are scaled to the effective sample size, as in Rao & Scott (1981).
    counts = compiled_model.frequencies[rows] * compute_effective_sample_ratio(compiled_model)
    pattern_count = math.prod(responses.category_counts[:MAX_COUNTED_ITEMS].tolist())
    cell_count = compiled_model.populations.group_count * pattern_count
    has_missing_responses = np.any(responses.response_counts[rows] < responses.item_count)
    if has_missing_responses or MIN_PERSONS_PER_PATTERN * cell_count > counts.sum() + 1e-6:
        return None

    parameter_draws = posterior.select_draws(DRAW_COUNT)
    category_matrix = responses.select_rows(rows).category_index.reshape(-1, responses.item_count)
    row_groups = find_row_groups(compiled_model)[rows]
    statistic = 0.0
    degrees_of_freedom = -_count_parameters(compiled_model) if posterior.estimates_items else 0
    for group_index in np.unique(row_groups).tolist():
        is_member = row_groups == group_index
        codes = np.ravel_multi_index(tuple(category_matrix[is_member].T), responses.category_counts)
        observed_codes, pattern_indices = np.unique(codes, return_inverse=True)
        patterns = np.column_stack(np.unravel_index(observed_codes, responses.category_counts))
        probabilities = _average_probabilities(
            compiled_model, parameter_draws, group_index, patterns
        )
        statistic += compute_g2(np.bincount(pattern_indices, counts[is_member]), probabilities)
        degrees_of_freedom += pattern_count - 1
    return _build_pattern_fit(statistic, degrees_of_freedom)


def _build_pattern_fit(statistic: float, degrees_of_freedom: int) -> PatternFit | None:
    if degrees_of_freedom <= 0:
        return None
    p_value = float(compute_chi_squared_survival(np.array(statistic), degrees_of_freedom))
    return PatternFit(statistic, degrees_of_freedom, p_value)


def _average_probabilities(
    compiled_model: CompiledModel,
    parameter_draws: ParameterDraws,
    group_index: int,
    patterns: Array,
) -> Floats:
    """Return the posterior mean probability of each of `patterns` in the group `group_index`.

    Under a regression, populations with similar means are merged into one normal component.
    """
    populations = compiled_model.populations
    members = np.flatnonzero((populations.group_indices == group_index) & (populations.sizes > 0))
    members = members[np.argsort(parameter_draws[0].population_means[members], kind="stable")]
    sizes = populations.sizes[members]
    component_count = min(len(members), MAX_COMPONENT_COUNT)
    components = np.arange(len(members)) * component_count // len(members)
    component_sizes = np.bincount(components, sizes)
    dif_group_index = group_index if compiled_model.spec.dif else 0
    response_patterns = ResponsePatterns(
        compiled_model.parameter_index,
        patterns,
        first_item_index=dif_group_index * compiled_model.item_count,
    )
    expected_counts = np.zeros(len(patterns))
    for draw in parameter_draws:
        means = draw.population_means[members]
        component_means = np.bincount(components, sizes * means) / component_sizes
        variances = (means - component_means[components]) ** 2 + draw.population_sds[members] ** 2
        component_sds = np.sqrt(np.bincount(components, sizes * variances) / component_sizes)
        packed_parameters = np.tile(draw.item_parameters, (component_count, 1))
        expected_counts += component_sizes @ response_patterns.compute_marginal_probabilities(
            packed_parameters, component_means, component_sds
        )
    probabilities: Floats = expected_counts / (len(parameter_draws) * component_sizes.sum())
    return probabilities


def _count_parameters(compiled_model: CompiledModel) -> int:
    """Count the parameters that are fitted to the pattern counts.

    Anchor items and regression coefficients are not counted.
    """
    has_anchors = len(compiled_model.anchor_indices) > 0
    free_items = np.delete(np.arange(compiled_model.item_count), compiled_model.anchor_indices)
    families = [compiled_model.families[item_index] for item_index in free_items]
    category_counts = compiled_model.responses.category_counts[free_items]
    parameter_count = count_free_parameters(families, category_counts).total
    if has_anchors:
        parameter_count += 2  # the reference group's mean and sd
    elif any(family.has_unit_slope for family in families):
        parameter_count += 1  # its sd

    focal_group_parameters = 2  # a mean and an sd
    if compiled_model.spec.dif:
        # Without anchors, the group's mean is confounded with a common shift of the items.
        focal_group_parameters += len(families) if has_anchors else len(families) - 1
    return parameter_count + (compiled_model.populations.group_count - 1) * focal_group_parameters
