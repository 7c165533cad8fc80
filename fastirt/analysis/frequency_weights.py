"""The number of persons that each row of the responses represents."""

import numpy as np

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.model.compiled import CompiledModel
from fastirt.utils.arrays import Indices


def get_row_counts(responses: Responses) -> Indices:
    """Return the frequency weight of each row of `responses`, or ones if it has none."""
    if responses.frequency_weights is None:
        return np.ones(responses.person_count, np.intp)
    return responses.frequency_weights


def count_respondents(compiled_model: CompiledModel) -> Indices:
    """Return each row's frequency weight, or 0 if it has no responses or a sampling weight of 0."""
    return np.where(compiled_model.frequencies > 0, get_row_counts(compiled_model.responses), 0)


def validate_has_responses(compiled_model: CompiledModel) -> None:
    """Raise InputError if no row contributes to the likelihood, which `score` allows."""
    if not compiled_model.frequencies.any():
        raise InputError(
            "This run has only the prior: no person with a positive count and weight has a "
            "response."
        )


def compute_effective_sample_ratio(compiled_model: CompiledModel) -> float:
    """Return the effective sample size under the sampling weights, per person (Kish 1965)."""
    frequencies = compiled_model.frequencies
    squared_weights = frequencies**2 / np.maximum(get_row_counts(compiled_model.responses), 1)
    return float(frequencies.sum() / squared_weights.sum())


def compute_repeat_counts(row_counts: Indices, row_costs: Indices, max_cost: float) -> Indices:
    """Return how many times to repeat each row so that each of its persons has a separate theta.

    Each repeat after the first costs `row_costs`. If their total would exceed `max_cost`, all
    `row_counts` are scaled down, and the repeats are a sample of the persons. Every row is
    repeated at least once.
    """
    total_cost = float(np.maximum(row_counts - 1.0, 0) @ row_costs)
    repeat_counts = np.ceil(row_counts * min(1, max_cost / max(total_cost, 1))).astype(np.intp)
    return np.where(row_costs > 0, np.maximum(repeat_counts, 1), 1)


def find_row_groups(compiled_model: CompiledModel) -> Indices:
    """Return the index of the group that each row's persons belong to."""
    populations = compiled_model.populations
    return populations.group_indices[populations.population_indices]
