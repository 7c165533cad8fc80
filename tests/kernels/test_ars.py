"""Adaptive rejection sampling, on targets with known distribution functions."""

from math import exp, inf, log, log1p, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.kernels.wrappers import draw_by_ars
from tests.support.monte_carlo import GridDistribution, is_uniform

REAL_LINE = (-inf, inf)
POSITIVE_REALS = (0, inf)


def compute_softplus(z):
    return max(z, 0) + log1p(exp(-abs(z)))


def compute_logistic(z):
    return exp(-compute_softplus(-z))


# A target maps x to the concave part of its log density, that part's slope, the convex part, and
# that part's slope.
def create_normal_target(mean=0.0, sd=1.0):
    return lambda x: (-(((x - mean) / sd) ** 2) / 2, -(x - mean) / sd**2, 0, 0)


def create_gamma_target(shape):
    return lambda x: ((shape - 1) * log(x) - x, (shape - 1) / x - 1, 0, 0)


def evaluate_bimodal_target(x):
    """Evaluate a normal density times the convex term of a lower asymptote."""
    logit = 4 * x - 2
    return -x * x / 2 - 1.5 * x, -x - 1.5, compute_softplus(logit), 4 * compute_logistic(logit)


def evaluate_rasch_target(x):
    """Evaluate the likelihood of theta on 5,000 Rasch items: linear except over a width of 0.03."""
    return 3000 * x - 5000 * compute_softplus(x), 3000 - 5000 * compute_logistic(x), 0, 0


# Each target, its support and its exact distribution.
TARGETS = {
    "normal": (create_normal_target(3, 2), REAL_LINE, stats.norm(3, 2)),
    "gamma": (create_gamma_target(2.5), POSITIVE_REALS, stats.gamma(2.5)),
    "exponential": (create_gamma_target(1), POSITIVE_REALS, stats.expon()),
    "uniform": (lambda x: (0, 0, 0, 0), (2, 5), stats.uniform(2, 3)),
    "laplace": (lambda x: (-abs(x), -np.sign(x), 0, 0), REAL_LINE, stats.laplace()),
    "beta": (
        lambda x: (log(x) + 6 * log(1 - x), 1 / x - 6 / (1 - x), 0, 0),
        (0, 1),
        stats.beta(2, 7),
    ),
    "mode at the bound": (create_normal_target(), (-inf, -4), stats.truncnorm(-inf, -4)),
}


def draw_from_one_hull(
    target, support=REAL_LINE, *, mode_estimate=(0, 1), draw_count=20_000, convex_slopes=(0, 0)
):
    draws, _ = draw_by_ars(
        target,
        support=support,
        convex_slopes=convex_slopes,
        mode_estimate=mode_estimate,
        draw_count=draw_count,
        generator=np.random.default_rng(1),
    )
    return draws


def draw_from_new_hulls(
    target, support=REAL_LINE, *, mode_estimate=(0, 1), draw_count=3000, convex_slopes=(0, 0)
):
    """Take only the first draw from each hull, which has the loosest envelope."""
    rng = np.random.default_rng(2)
    results = [
        draw_by_ars(
            target,
            support=support,
            convex_slopes=convex_slopes,
            mode_estimate=mode_estimate,
            draw_count=1,
            generator=rng,
        )
        for _ in range(draw_count)
    ]
    return np.concatenate([draws for draws, _ in results])


class CountingTarget:
    """Wraps `target` and counts its evaluations."""

    def __init__(self, target):
        self.target = target
        self.call_count = 0

    def __call__(self, x):
        self.call_count += 1
        return self.target(x)


@pytest.mark.parametrize("draw_sample", [draw_from_one_hull, draw_from_new_hulls])
@pytest.mark.parametrize("target_name", TARGETS)
def test_draws_are_exact_and_independent(target_name, draw_sample):
    target, support, distribution = TARGETS[target_name]
    cdf_values = distribution.cdf(draw_sample(target, support))
    assert is_uniform(cdf_values)
    assert abs(np.corrcoef(cdf_values[1:], cdf_values[:-1])[0, 1]) < 4.2 / np.sqrt(len(cdf_values))


@pytest.mark.parametrize("draw_sample", [draw_from_one_hull, draw_from_new_hulls])
def test_draws_are_exact_with_a_convex_part(draw_sample):
    grid = np.linspace(-10, 12, 20_001)
    concave = -(grid**2) / 2 - 1.5 * grid
    expected = GridDistribution(grid, concave + np.logaddexp(0, 4 * grid - 2))
    perturbed = GridDistribution(grid, concave + np.logaddexp(0, 4 * grid - 2.4))
    draws = draw_sample(evaluate_bimodal_target, convex_slopes=(0, 4))
    assert expected.is_consistent_with(draws)
    assert not perturbed.is_consistent_with(draws)


def test_perturbed_target_is_detected():
    draws = draw_from_one_hull(create_gamma_target(2.5), POSITIVE_REALS)
    assert not is_uniform(stats.gamma(2.6).cdf(draws))


@pytest.mark.parametrize(
    ("mode_estimate", "max_evaluations"),
    [((0, 1e-8), 36), ((0, 1e6), 36), ((1e4, 1), 30), ((-300, 1e-3), 30)],
    ids=["narrow", "wide", "distant", "distant and narrow"],
)
def test_poor_mode_estimate_costs_few_evaluations_and_no_accuracy(mode_estimate, max_evaluations):
    grid = np.linspace(0, 1, 10_001)
    expected = GridDistribution(grid, 3000 * grid - 5000 * np.logaddexp(0, grid))
    target = CountingTarget(evaluate_rasch_target)
    draws = draw_from_new_hulls(target, mode_estimate=mode_estimate, draw_count=1500)
    assert expected.is_consistent_with(draws)
    assert target.call_count / len(draws) < max_evaluations


def test_updated_mode_estimate_needs_under_four_evaluations_per_draw():
    target = CountingTarget(create_normal_target(50, 0.01))
    mode_estimate = (0, 1)
    rng = np.random.default_rng(3)
    for _ in range(1000):
        _, mode_estimate = draw_by_ars(
            target,
            support=REAL_LINE,
            convex_slopes=(0, 0),
            mode_estimate=mode_estimate,
            draw_count=1,
            generator=rng,
        )
    assert mode_estimate == pytest.approx((50, 0.01))
    assert target.call_count < 4000


def test_draws_from_one_hull_need_few_evaluations():
    target = CountingTarget(create_gamma_target(2.5))
    draw_from_one_hull(target, POSITIVE_REALS, draw_count=10_000)
    assert target.call_count < 200


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(-1e3, 1e3), st.floats(-4, 4), st.floats(-1e3, 1e3), st.floats(-4, 4))
def test_draws_are_exact_for_any_location_scale_and_estimate(mean, log10_sd, center, log10_width):
    draws = draw_from_one_hull(
        create_normal_target(mean, 10**log10_sd),
        mode_estimate=(center, 10**log10_width),
        draw_count=2000,
    )
    assert is_uniform(stats.norm.cdf(draws, mean, 10**log10_sd))


@pytest.mark.parametrize(
    "target",
    [lambda x: (0, 0, 0, 0), lambda x: (x, 1, 0, 0), lambda x: (nan, 0, 0, 0)],
    ids=["constant", "increasing", "undefined"],
)
def test_improper_target_returns_nan(target):
    assert np.isnan(draw_from_one_hull(target, draw_count=1)).all()
