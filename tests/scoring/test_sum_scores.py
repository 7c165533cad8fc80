"""The conversion table from sum score to scaled score."""

import itertools

import numpy as np
import pytest

from fastirt.scoring.eap import score_persons
from fastirt.scoring.sum_scores import build_sum_score_table
from tests.support.banks import (
    add_posterior_draws,
    build_bank,
    build_responses,
    compute_joint_density,
    generate_random_bank,
    summarize_density,
)

SUMMARY_COLUMNS = ["theta", "sd", "lower", "upper"]


@pytest.mark.parametrize("draw_count", [0, 3])
def test_sum_score_posterior_marginalizes_over_patterns(draw_count):
    rng = np.random.default_rng(1)
    theta = np.linspace(-12, 12, 4001)
    bank = generate_random_bank(rng, ["2pl", "3pl", "grm", "gpcm"], 0.5, 1.3)
    if draw_count:
        bank = add_posterior_draws(bank, rng, draw_count, 0.2)
    parameters = bank.draws_or_point
    sum_count = bank.parameter_index.threshold_count + 1
    joint_density = np.zeros((sum_count, len(parameters), len(theta)))
    patterns = np.ndindex(*bank.category_counts)
    for pattern, draw in itertools.product(patterns, range(len(parameters))):
        joint_density[sum(pattern), draw] += compute_joint_density(
            bank, parameters, draw, pattern, theta
        )
    proportion = np.trapezoid(joint_density, theta)
    mixtures = (joint_density / proportion[..., None]).sum(axis=1)
    expected = np.array([summarize_density(density, theta, 1.0) for density in mixtures])
    table = build_sum_score_table(bank, lowest_sum=4, cuts=[1.0])
    assert table["sum"].tolist() == list(range(4, 4 + sum_count))
    assert table["share"] == pytest.approx(proportion.mean(axis=1), abs=1e-6)
    actual = np.column_stack([table[name] for name in [*SUMMARY_COLUMNS, "above_1"]])
    assert actual == pytest.approx(expected, abs=1e-4)


def test_sum_score_is_sufficient_under_equal_slopes():
    item_count = 400
    difficulties = np.linspace(-2, 2, item_count)[:, None]
    bank = build_bank(["2pl"] * item_count, [1.5] * item_count, difficulties)
    patterns = np.tri(item_count + 1, item_count, -1, dtype=int)
    pattern_scores = score_persons(build_responses(bank, patterns), bank)
    sum_scores = build_sum_score_table(bank)
    for name in SUMMARY_COLUMNS:
        assert sum_scores[name] == pytest.approx(pattern_scores[name], abs=1e-4)
