"""One slice update from exact draws gives exact draws."""

from math import inf, isnan, log, nan

import numpy as np
import pytest

from tests.kernels.wrappers import draw_by_slice
from tests.support.monte_carlo import GridDistribution

GRID = np.linspace(1e-9, 30, 30_001)


def evaluate_gamma(x):
    return 1.5 * log(x) - x if x > 0 else -inf


def evaluate_bimodal(x):
    return log(np.exp(-2 * (x - 4) ** 2) + 0.2 * np.exp(-((x - 8) ** 2) / 2) + 1e-300)


def build_distribution(log_density):
    return GridDistribution(GRID, np.array([log_density(x) for x in GRID]))


def update_draws(log_density, draws, width, rng):
    return np.array(
        [x + draw_by_slice(lambda t, x=x: log_density(x + t), width, rng) for x in draws.tolist()]
    )


# At a width of 0.02, stepping out reaches its limit, which must not bias the update.
@pytest.mark.parametrize(
    ("log_density", "width"),
    [(evaluate_gamma, 0.02), (evaluate_gamma, 2), (evaluate_gamma, 1e4), (evaluate_bimodal, 4)],
)
def test_update_preserves_the_distribution(log_density, width):
    rng = np.random.default_rng(1)
    distribution = build_distribution(log_density)
    initial = distribution.draw_sample(8000, rng)
    updated = update_draws(log_density, initial, width, rng)
    assert distribution.is_consistent_with(updated)
    assert np.all(updated != initial)
    assert np.corrcoef(initial, updated)[0, 1] < (0.95 if width < 1 else 0.7)


def test_perturbed_target_is_detected():
    rng = np.random.default_rng(2)
    distribution = build_distribution(evaluate_gamma)
    initial = distribution.draw_sample(8000, rng)
    updated = update_draws(lambda x: evaluate_gamma(x) - 0.1 * x, initial, 2, rng)
    assert not distribution.is_consistent_with(updated)


@pytest.mark.parametrize(("width", "max_evaluations"), [(4, 7), (1e6, 35), (1e-6, 103)])
def test_evaluation_count_is_bounded(width, max_evaluations):
    rng = np.random.default_rng(3)
    evaluated_points = []

    def record_evaluation(x):
        evaluated_points.append(x)
        return evaluate_gamma(x)

    initial = build_distribution(evaluate_gamma).draw_sample(300, rng)
    update_draws(record_evaluation, initial, width, rng)
    assert len(evaluated_points) / 300 < max_evaluations


@pytest.mark.parametrize("log_density", [-inf, nan])
def test_initial_point_outside_the_support_returns_nan(log_density):
    assert isnan(draw_by_slice(lambda t: log_density, 1, np.random.default_rng(4)))
