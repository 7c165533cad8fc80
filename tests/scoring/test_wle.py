"""Weighted likelihood estimates."""

import numpy as np
import pytest
from scipy import optimize

from fastirt.scoring.wle import compute_wle_columns
from tests.support.banks import (
    build_bank,
    build_responses,
    compute_category_probabilities,
    generate_random_bank,
    simulate_responses,
)


def evaluate_warm_equation(theta, bank, pattern):
    """Return d log L / d theta + J / (2 I) for `pattern`, by central differences."""
    step = 1e-4
    gradient = 0
    information = 0
    bias_term = 0
    for item_index in np.flatnonzero(pattern >= 0):
        below, probability, above = compute_category_probabilities(
            bank, bank.point, 0, item_index, theta + np.array([-step, 0, step])
        ).T
        first_derivative = (above - below) / (2 * step)
        second_derivative = (above - 2 * probability + below) / step**2
        gradient += (first_derivative / probability)[pattern[item_index]]
        information += sum(first_derivative**2 / probability)
        bias_term += sum(first_derivative * second_derivative / probability)
    return gradient + bias_term / (2 * information)


@pytest.mark.parametrize("item_count", [1, 7, 2000])
def test_wle_on_identical_items_adds_half_to_both_counts(item_count):
    bank = build_bank(["2pl"] * item_count, [2] * item_count, [[15]] * item_count, sd=0.1)
    raw_scores = np.array([0, item_count // 3, item_count])
    responses = build_responses(bank, np.arange(item_count) < raw_scores[:, None])
    columns = compute_wle_columns(responses, bank)
    probability = (raw_scores + 0.5) / (item_count + 1)
    expected_estimate = 15 + np.log(probability / (1 - probability)) / 2
    expected_error = (4 * item_count * probability * (1 - probability)) ** -0.5
    assert columns["wle"] == pytest.approx(expected_estimate, abs=1e-5)
    assert columns["wle_se"] == pytest.approx(expected_error, rel=1e-5)


def test_wle_solves_warm_equation():
    rng = np.random.default_rng(2)
    bank = generate_random_bank(rng, ["2pl", "3pl", "grm", "gpcm"] * 3)
    simulated_patterns = simulate_responses(bank, rng, rng.normal(0, 2, 20), 0.3)
    patterns = np.vstack([simulated_patterns, bank.category_counts - 1])
    empty_pattern = np.full(bank.item_count, -1)
    estimates = compute_wle_columns(build_responses(bank, [*patterns, empty_pattern]), bank)["wle"]
    for pattern, estimate in zip(patterns, estimates[:-1], strict=True):
        root = optimize.brentq(
            evaluate_warm_equation, estimate - 0.05, estimate + 0.05, args=(bank, pattern)
        )
        assert estimate == pytest.approx(root, abs=1e-4)
        assert compute_wle_columns(build_responses(bank, [pattern]), bank)["wle"][0] == estimate
    assert np.isnan(estimates[-1])
