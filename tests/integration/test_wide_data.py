"""Fits with many items: signed slopes, pooled items, ranks and sparse responses."""

import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

import fastirt

PERSON_COUNT = 150
ITEM_COUNT = 600
REVERSE_KEYED_COUNT = 30


class Leaderboard(NamedTuple):
    """The true parameters of a simulated wide data set, and its fit."""

    theta: np.ndarray
    slope: np.ndarray
    run: fastirt.Run


def simulate_responses(theta, slope, seed):
    rng = np.random.default_rng(seed)
    logits = slope * (theta[:, None] - rng.standard_normal(len(slope)))
    return (rng.random(logits.shape) < expit(logits)).astype(int)


@pytest.fixture(scope="module")
def leaderboard():
    rng = np.random.default_rng(1)
    theta = rng.standard_normal(PERSON_COUNT)
    slope = rng.lognormal(0.2, 0.2, ITEM_COUNT)
    slope[:REVERSE_KEYED_COUNT] *= -1
    run = fastirt.fit(simulate_responses(theta, slope, seed=2), signed=True, seed=1)
    return Leaderboard(theta, slope, run)


def test_a_wide_run_keeps_the_scale_and_its_summary_is_truncated(leaderboard):
    theta, slope, run = leaderboard
    scores = run.table("persons")["theta"]
    assert run.converged
    assert run.attrs["sampler"] == "gibbs"
    assert scores.mean() == pytest.approx(0, abs=0.02)
    assert scores.std() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(scores, theta)[0, 1] > 0.99
    assert np.median(run.table("items")["a"] / slope) == pytest.approx(theta.std(), rel=0.1)
    assert len(str(run).splitlines()) < 30


def test_reverse_keyed_items_have_negative_slopes(leaderboard):
    _, slope, run = leaderboard
    p_negative = run.table("items")["p_negative"]
    np.testing.assert_allclose(p_negative, np.mean(run.posterior["slope"] < 0, axis=(0, 1)))
    assert np.mean(p_negative[slope < 0] > 0.95) >= 0.95
    assert not np.any(p_negative[slope > 0] > 0.95)


def test_rank_intervals_cover_the_true_ranks(leaderboard):
    theta, _, run = leaderboard
    ranks = run.table("ranks")
    true_ranks = 1 + np.sum(theta > theta[ranks["person"] - 1, None], axis=1)
    np.testing.assert_array_equal(ranks["rank"], np.arange(1, PERSON_COUNT + 1))
    assert np.mean((ranks["lower"] <= true_ranks) & (true_ranks <= ranks["upper"])) > 0.89
    assert np.median(ranks["upper"] - ranks["lower"]) < PERSON_COUNT / 6


def test_pairwise_probabilities_match_a_normal_approximation(leaderboard):
    scores = leaderboard.run.table("persons")
    comparisons = leaderboard.run.table("above", persons="7")
    other_rows = comparisons["other"] - 1
    differences = scores["theta"][6] - scores["theta"][other_rows]
    # The scores' sds include the uncertainty of the origin, which cancels in a difference.
    theta = np.concatenate(leaderboard.run.posterior_persons["theta"])
    difference_sds = np.std(theta[:, [6]] - theta[:, other_rows], axis=0)
    expected = norm.cdf(differences / difference_sds)
    assert len(comparisons) == PERSON_COUNT - 1
    np.testing.assert_allclose(comparisons["probability"], expected, atol=0.06)


def test_ranks_use_frequency_weights_and_exclude_rows_without_responses():
    columns = {
        "n": [5, 20, 30, 10, 15, 4],
        "q1": [1, 1, 1, 0, 0, None],
        "q2": [1, 1, 0, 1, 0, None],
        "q3": [1, 0, 0, 0, 0, None],
    }
    ranks = fastirt.fit(columns, count="n", model="rasch", seed=1).table("ranks")
    assert ranks["rank"].tolist() == [1, 6, 26, 26, 66]


@pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
def test_rank_intervals_match_exact_draws_with_and_without_frequency_weights():
    patterns = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [0, 1, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    frequencies = np.array([150, 30, 5, 40, 75])
    first_rows = np.cumsum(frequencies) - frequencies
    options = {"model": "rasch", "iter": 500, "seed": 1}
    expanded_run = fastirt.fit(np.repeat(patterns, frequencies, axis=0), **options)
    columns = {f"q{index}": column for index, column in enumerate(patterns.T)}
    weighted_run = fastirt.fit(columns | {"n": frequencies}, count="n", **options)

    plausible_values = expanded_run.table("plausible", values=2000).columns
    theta = np.array([plausible_values[f"pv{index + 1}"] for index in range(2000)])
    rank_draws = 1 + np.argsort(np.argsort(-theta))
    expected = [
        np.quantile(pattern_ranks, [0.025, 0.975])
        for pattern_ranks in np.split(rank_draws, first_rows[1:], axis=1)
    ]
    for ranks in (expanded_run.table("ranks").take(first_rows), weighted_run.table("ranks")):
        intervals = np.column_stack([ranks["lower"], ranks["upper"]])
        np.testing.assert_allclose(intervals, expected, atol=6)


@pytest.mark.parametrize("signed", [False, True])
def test_a_four_item_test_has_the_same_sign_for_every_seed(signed):
    responses = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    for seed in range(10):
        theta = fastirt.fit(responses, signed=signed, seed=seed).table("persons")["theta"]
        assert theta[0] > theta[1] > theta[3]


def test_balanced_slopes_have_a_reproducible_sign_that_positive_overrides():
    theta = np.linspace(-2, 2, 41)
    responses = simulate_responses(theta, np.tile([2.0, -2.0], 20), seed=3)

    def estimate_sign(**options):
        scores = fastirt.fit(responses, signed=True, **options).table("persons")["theta"]
        return round(np.corrcoef(scores, theta)[0, 1])

    assert len({estimate_sign(seed=seed) for seed in range(3)}) == 1
    assert estimate_sign(positive="41", seed=1) == 1
    assert estimate_sign(positive="1", seed=1) == -1
    with pytest.raises(fastirt.InputError, match="sign is uncertain"):
        estimate_sign(positive="21", seed=1)
    with pytest.raises(fastirt.InputError, match="no person has this ID"):
        estimate_sign(positive="99", seed=1)


@pytest.mark.parametrize("signed", [False, True])
def test_pooling_recovers_the_hyperparameters_and_reduces_slope_error(leaderboard, signed):
    theta = leaderboard.theta[:80]
    slope = np.abs(leaderboard.slope[:150])
    responses = simulate_responses(theta, slope, seed=4)
    fixed_prior = "slope=normal(0,1.25)"  # Its sd matches the true slopes, so it keeps the unit.
    unpooled_run = fastirt.fit(responses, prior=fixed_prior, signed=signed, seed=1)
    pooled_run = fastirt.fit(responses, pool_items=True, signed=signed, seed=1)

    def compute_slope_error(run):
        return np.std(run.table("items")["a"] - slope * theta.std())

    assert compute_slope_error(pooled_run) < 0.65 * compute_slope_error(unpooled_run)
    draws = pooled_run.posterior
    assert draws["pooled_intercept_sd"].mean() == pytest.approx(slope.mean(), rel=0.2)
    assert draws["pooled_slope_sd"].mean() == pytest.approx(0.25, abs=0.12)


@pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
def test_memory_scales_with_responses_and_not_with_persons_times_items():
    person_count = 20_000
    item_count = 5_000
    responses_per_person = 4
    rng = np.random.default_rng(1)
    person_index = np.repeat(np.arange(person_count), responses_per_person)
    response_ranks = np.tile(np.arange(responses_per_person), person_count)
    item_index = (person_index * 7 + response_ranks * (1 + person_index // item_count)) % item_count
    logits = rng.standard_normal(person_count)[person_index] * 1.5
    correct = (rng.random(len(person_index)) < expit(logits)).astype(int)
    columns = {"person": person_index, "item": item_index, "correct": correct}
    tracemalloc.start()
    fastirt.fit(columns, long="person,item,correct", model="rasch", iter=5, burn=5, seed=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < person_count * item_count / 2  # half a dense table of one-byte cells
