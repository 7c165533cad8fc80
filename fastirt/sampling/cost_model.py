"""Run-time estimates from operation counts, for sampler selection and batch sizes.

Measured times would make the draws depend on the machine. The constants are nanoseconds, fitted to
runs on data of many shapes.
"""

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.sampling.marginal.grid import estimate_node_count
from fastirt.sampling.warmup_schedule import LONG_WARMUP_SCHEDULE

WARMUP_ITERATIONS = 4 * LONG_WARMUP_SCHEDULE.default_iteration_count  # of four chains
EFFECTIVE_DRAWS = 1000  # approximately what an R-hat below 1.01 requires
ADJACENCY_SAMPLE_SIZE = 100_000  # responses


def estimate_gibbs_iteration_cost(compiled_model: CompiledModel) -> float:
    """Return the nanoseconds of one Gibbs iteration of `compiled_model`."""
    index = compiled_model.parameter_index
    threshold_counts = index.threshold_counts
    cost_per_response = np.select(
        [index.has_guessing, threshold_counts == 1, index.is_adjacent],
        [25, 2, 2 * threshold_counts * (threshold_counts + 1)],
        4 + threshold_counts,
    )
    cost_per_class = 250 if compiled_model.test_information < 12 else 120
    return float(
        compiled_model.response_counts_by_group.ravel() @ cost_per_response
        + cost_per_class * _estimate_class_count(compiled_model)
        + 20 * compiled_model.frequencies.sum()
        + 200 * compiled_model.layout.free_count
        + 4 * _count_link_weights(compiled_model)
    )


def estimate_gibbs_run_cost(compiled_model: CompiledModel) -> float:
    """Return the nanoseconds until the Gibbs sampler converges on `compiled_model`."""
    information = compiled_model.test_information
    # Low information increases the autocorrelation that theta induces in the item parameters.
    effective_sample_ratio = 0.6 * information / (information + 3)
    # Fixed anchors disable the shift move, and then high information slows the mixing.
    if compiled_model.spec.anchors is not None and not compiled_model.layout.gibbs.allows_shift:
        anchor_proportion = len(compiled_model.anchor_indices) / compiled_model.item_count
        effective_sample_ratio *= max(anchor_proportion, 1 / (1 + information))
    iteration_count = WARMUP_ITERATIONS + EFFECTIVE_DRAWS / effective_sample_ratio
    return estimate_gibbs_iteration_cost(compiled_model) * iteration_count


def estimate_gradient_cost(compiled_model: CompiledModel, node_count: float) -> float:
    """Return the nanoseconds of a marginal gradient of `compiled_model` on `node_count` nodes."""
    responses = compiled_model.responses
    pattern_count = _estimate_class_count(compiled_model)
    pattern_length = len(responses.item_index) / np.count_nonzero(responses.response_counts)
    responses_per_row = np.clip(
        np.log(pattern_count / 6 + 1) / np.log(compiled_model.category_counts.mean()), 1, 8
    )
    # Only responses to consecutive items can be merged into one row of the table.
    item_steps = np.diff(responses.item_index[:ADJACENCY_SAMPLE_SIZE], prepend=-1)
    consecutive_proportion = np.mean(item_steps == 1)
    rows_per_response = 1 - consecutive_proportion + consecutive_proportion / responses_per_row
    row_count = (
        pattern_count * (2 + 1.3 * pattern_length * rows_per_response)
        + 15 * compiled_model.parameter_index.total_category_count
        + 10 * len(compiled_model.populations.sizes)
    )
    return float(
        0.2 * node_count * row_count
        + 0.25 * compiled_model.layout.free_count**2
        + 0.5 * _count_link_weights(compiled_model)
    )


def estimate_marginal_move_cost(gradient_cost: float, expected_leapfrog_steps: float) -> float:
    """Return the nanoseconds of a move with `expected_leapfrog_steps`, each of `gradient_cost`."""
    # A move also evaluates about 1.5 densities, each at a third of the cost of a gradient.
    return gradient_cost * (0.5 + expected_leapfrog_steps)


def estimate_theta_draw_cost(compiled_model: CompiledModel) -> float:
    """Return the nanoseconds of one draw of every theta of `compiled_model`."""
    return len(compiled_model.responses.item_index) + 150 * _estimate_class_count(compiled_model)


def estimate_marginal_run_cost(compiled_model: CompiledModel, records_theta: bool) -> float:
    """Return the nanoseconds until the marginal sampler converges on `compiled_model`."""
    layout = compiled_model.layout
    # With many slopes and few persons, the unit of the scale is a curved ridge of the posterior,
    # which a linear whitening does not remove.
    scaled_count = (
        np.count_nonzero(layout.gibbs.scale_exponents) if layout.gibbs.allows_scale else 0
    )
    iteration_count = (
        2 * EFFECTIVE_DRAWS * (1 + 5 * scaled_count / compiled_model.frequencies.sum())
    )
    warmup_gradient_count = layout.free_count + 2.5 * WARMUP_ITERATIONS
    gradient_cost = estimate_gradient_cost(compiled_model, estimate_node_count(compiled_model))
    theta_cost = estimate_theta_draw_cost(compiled_model) if records_theta else 0
    return float(
        gradient_cost * warmup_gradient_count
        + iteration_count * (2.5 * gradient_cost + theta_cost)
        + 1.5 * layout.free_count**3
    )


def _count_link_weights(compiled_model: CompiledModel) -> int:
    layout = compiled_model.layout
    return layout.links.weights.size + layout.populations.design_matrix.size


def _estimate_class_count(compiled_model: CompiledModel) -> float:
    """Return the approximate number of distinct conditional distributions of theta."""
    row_count = int(np.count_nonzero(compiled_model.frequencies))
    category_counts = compiled_model.responses.category_counts
    if len(compiled_model.responses.item_index) < row_count * len(category_counts):
        return float(row_count)
    if compiled_model.has_sufficient_sum_score:
        log_pattern_count = np.log(category_counts.sum())
    else:
        log_pattern_count = np.log(category_counts).sum()
    population_count = len(compiled_model.populations.sizes)
    return float(min(row_count, population_count * np.exp(min(log_pattern_count, 30))))
