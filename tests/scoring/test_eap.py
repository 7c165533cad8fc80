"""EAP scores, compared with brute-force integration."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt.errors import InputError
from fastirt.scoring import response_batches
from fastirt.scoring.eap import score_persons
from fastirt.scoring.reporting_scale import ReportingScale, parse_scale_request
from tests.support.banks import (
    add_posterior_draws,
    build_bank,
    build_responses,
    compute_joint_density,
    generate_random_bank,
    score_by_brute_force,
    simulate_responses,
)

MIXED_FAMILIES = ["2pl", "3pl", "grm", "gpcm"]


def extract_score_matrix(table):
    """Return the columns after `person` and `n`, with shape (person, statistic)."""
    return np.column_stack([table[name] for name in list(table)[2:]])


def assert_matches_brute_force(bank, patterns, theta, cut=0.3):
    """Require moments within 0.00005 sd and interval limits within 0.0005 sd."""
    actual = extract_score_matrix(score_persons(build_responses(bank, patterns), bank, cuts=[cut]))
    expected = np.array([score_by_brute_force(bank, pattern, theta, cut) for pattern in patterns])
    error = np.abs(actual - expected)
    posterior_sd = expected[:, 1:2]
    assert np.max(error[:, :2] / posterior_sd) < 5e-5
    assert np.max(error[:, 2:4] / posterior_sd) < 5e-4
    assert np.max(error[:, 4]) < 5e-5


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    family_names=st.lists(st.sampled_from(MIXED_FAMILIES), min_size=1, max_size=12),
    mean=st.floats(-5, 5),
    sd=st.sampled_from([0.01, 0.3, 1.0, 5.0, 40.0]),
)
def test_scores_are_accurate_for_random_banks_and_priors(seed, family_names, mean, sd):
    rng = np.random.default_rng(seed)
    bank = generate_random_bank(rng, family_names, mean, sd)
    category_counts = bank.category_counts
    single_response = np.where(np.arange(bank.item_count) == 0, 1, -1)
    patterns = [
        np.zeros_like(category_counts),
        category_counts - 1,
        rng.integers(category_counts),
        single_response,
    ]
    theta = mean + min(sd, 2) * np.sinh(np.linspace(-6, 6, 20_001))
    assert_matches_brute_force(bank, patterns, theta)


def test_scores_are_accurate_with_negative_and_zero_slopes():
    bank = build_bank(["2pl"] * 4, [-6, 4, 0, -0.01], [[1], [-0.5], [0], [90]])
    patterns = [[0, 1, 1, 0], [1, 0, 0, 1], [-1, -1, 1, -1]]
    assert_matches_brute_force(bank, patterns, np.linspace(-9, 9, 20_001))


def test_scores_are_accurate_for_bimodal_posterior():
    bank = build_bank(["3pl"] * 4, [4] * 4, [[2.5]] * 4, [0.25] * 4)
    theta = np.linspace(-9, 9, 20_001)
    is_increasing = np.diff(compute_joint_density(bank, bank.point, 0, [1] * 4, theta)) > 0
    assert np.sum(is_increasing[:-1] & ~is_increasing[1:]) == 2
    assert_matches_brute_force(bank, [[1] * 4], theta)


def test_extreme_scores_are_accurate_under_diffuse_prior():
    bank = build_bank(["2pl", "grm"], [8, 1], [[0.4], [3, 7]], sd=1e6)
    theta = np.sinh(np.linspace(-17, 17, 60_001))
    assert_matches_brute_force(bank, [[1, 2], [0, 0], [1, 1]], theta)


@pytest.mark.parametrize(("item_count", "expected_sd"), [(2_000, 0.0447), (20_000, 0.0141)])
def test_scores_are_accurate_with_thousands_of_items(item_count, expected_sd):
    bank = build_bank(["2pl"] * item_count, [1] * item_count, [[0]] * item_count)
    raw_scores = np.array([[item_count // 2], [item_count * 7 // 10], [item_count]])
    table = score_persons(build_responses(bank, np.arange(item_count) < raw_scores), bank)
    theta = np.linspace(-2, 16, 200_001)
    log_density = raw_scores * theta - item_count * np.logaddexp(0, theta) - theta**2 / 2
    density = np.exp(log_density - log_density.max(axis=1, keepdims=True))
    mean = density @ theta / density.sum(axis=1)
    sd = np.sqrt(density @ theta**2 / density.sum(axis=1) - mean**2)
    assert table["theta"] == pytest.approx(mean, abs=1e-5)
    assert table["sd"] == pytest.approx(sd, rel=1e-4)
    assert round(table["sd"][0], 4) == expected_sd


@pytest.mark.parametrize("perturbation_sd", [0.02, 0.4])
def test_draws_give_the_mixture_of_normalized_posteriors(perturbation_sd):
    rng = np.random.default_rng(1)
    point_bank = generate_random_bank(rng, MIXED_FAMILIES * 2)
    bank = add_posterior_draws(point_bank, rng, 12, perturbation_sd)
    patterns = simulate_responses(bank, rng, np.array([-3.0, 0, 3]))
    assert_matches_brute_force(bank, patterns, np.linspace(-14, 14, 14_001))


def test_outlying_draw_is_not_truncated_by_the_window():
    rng = np.random.default_rng(2)
    bank = add_posterior_draws(build_bank(["2pl"] * 60, [2] * 60, [[0]] * 60), rng, 30, 0.01)
    bank.draws.intercept[7] += 8
    assert_matches_brute_force(bank, [[0, 1] * 30], np.linspace(-6, 2, 4_001))


def test_item_uncertainty_widens_intervals():
    rng = np.random.default_rng(7)
    point_bank = generate_random_bank(rng, MIXED_FAMILIES * 5)
    patterns = simulate_responses(point_bank, rng, rng.normal(size=50))
    responses = build_responses(point_bank, patterns)
    precise_scores = score_persons(responses, add_posterior_draws(point_bank, rng, 200, 0.025))
    imprecise_scores = score_persons(responses, add_posterior_draws(point_bank, rng, 200, 0.25))
    assert np.all(
        imprecise_scores["upper"] - imprecise_scores["lower"]
        > precise_scores["upper"] - precise_scores["lower"]
    )


@pytest.mark.parametrize("draw_count", [0, 5])
@pytest.mark.parametrize("items_per_family", [2, 400])
def test_scores_are_independent_of_batches_and_column_order(
    draw_count, items_per_family, monkeypatch
):
    rng = np.random.default_rng(5)
    bank = generate_random_bank(rng, MIXED_FAMILIES * items_per_family)
    if draw_count:
        bank = add_posterior_draws(bank, rng, draw_count, 0.2)
    patterns = simulate_responses(bank, rng, rng.normal(0, 2, 30), missing_rate=0.3)
    patterns[20:] = patterns[:10]
    individual_tables = [
        score_persons(build_responses(bank, [pattern], np.flatnonzero(pattern >= 0)), bank)
        for pattern in patterns
    ]
    expected = np.vstack(list(map(extract_score_matrix, individual_tables)))
    shuffled_responses = build_responses(bank, patterns, rng.permutation(bank.item_count))
    assert np.array_equal(extract_score_matrix(score_persons(shuffled_responses, bank)), expected)
    monkeypatch.setattr(response_batches, "MAX_BATCH_PERSONS", 7)
    with ThreadPoolExecutor(2) as executor:
        table = score_persons(shuffled_responses, bank, parallel_map=executor.map)
    assert np.array_equal(extract_score_matrix(table), expected)


@pytest.mark.parametrize("patterns", [[[-1, -1]], [[1, 0], [-1, -1], [1, -1]]])
def test_person_without_responses_has_nan_scores(patterns):
    bank = build_bank(["2pl"] * 2, [1, 1], [[0], [1]])
    table = score_persons(build_responses(bank, patterns), bank, cuts=[0])
    assert table["n"].tolist() == np.count_nonzero(np.array(patterns) >= 0, axis=1).tolist()
    assert np.all(np.isnan(extract_score_matrix(table)) == (table["n"] == 0)[:, None])


def test_reporting_scale_applies_to_interval_and_cut():
    bank = build_bank(["2pl"] * 2, [1, 2], [[0], [1]])
    responses = build_responses(bank, [[1, 0]])
    unscaled_scores = score_persons(responses, bank, cuts=[1])
    scaled_scores = score_persons(responses, bank, cuts=[60], scale=ReportingScale(50, 10))
    assert list(scaled_scores) == ["person", "n", "theta", "sd", "lower", "upper", "above_60"]
    expected = extract_score_matrix(unscaled_scores) * [10, 10, 10, 10, 1] + [50, 0, 50, 50, 0]
    assert extract_score_matrix(scaled_scores) == pytest.approx(expected)
    assert parse_scale_request("500, 100") == parse_scale_request((500, 100))


@pytest.mark.parametrize("scale", ["50", "50,0", "50,-10", "z", "nan,1", "1,2,3", 10])
def test_invalid_scale_is_rejected(scale):
    with pytest.raises(InputError, match="--scale"):
        parse_scale_request(scale)


@pytest.mark.parametrize(
    "changes", [{"item_names": ("other",)}, {"category_labels": (("0", "1", "2"),)}]
)
def test_responses_that_do_not_match_the_bank_are_rejected(changes):
    bank = build_bank(["2pl"], [1], [[0]])
    with pytest.raises(InputError, match="no item"):
        score_persons(replace(build_responses(bank, [[1]]), **changes), bank)
