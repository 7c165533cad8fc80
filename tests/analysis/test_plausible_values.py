"""Plausible values are posterior draws of theta that recover the population distribution."""

import numpy as np
import pytest
from scipy import stats

import fastirt
from fastirt.analysis import parameter_draws
from fastirt.model.parameter_draw import build_parameter_draw
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler
from tests.support.surveys import (
    extract_plausible_values,
    fit_quickly,
    generate_item_bank,
    simulate_item_columns,
)

PERSON_COUNT = 6000
RESPONDENTS = slice(None, -400)
NONRESPONDENTS = slice(-400, None)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A latent regression on the covariate x: the run, its data and the true thetas."""
    rng = np.random.default_rng(1)
    covariate = rng.standard_normal(PERSON_COUNT).round(1)
    theta = rng.normal(0.75 * (covariate - covariate[RESPONDENTS].mean()))
    data = simulate_item_columns(generate_item_bank(8), theta, rng)
    for column in data.values():
        column[NONRESPONDENTS] = np.nan
    data |= {"id": np.arange(PERSON_COUNT), "x": covariate}
    run = fit_quickly(data, regress="x", out=tmp_path_factory.mktemp("runs") / "run.h5")
    return run, data, theta


def test_plausible_values_recover_the_population_but_eap_estimates_do_not(survey):
    run, data, theta = survey

    def compute_statistics(values):
        values = values[RESPONDENTS]
        correlation = np.corrcoef(values, data["x"][RESPONDENTS])[0, 1]
        return np.r_[correlation, values.var(), np.quantile(values, [0.1, 0.9])]

    true_statistics = compute_statistics(theta)
    tolerances = np.array([0.04, 0.15, 0.12, 0.12])  # four standard errors
    plausible_values = extract_plausible_values(run.table("plausible"))
    pooled_statistics = np.mean(list(map(compute_statistics, plausible_values)), axis=0)
    np.testing.assert_array_less(np.abs(pooled_statistics - true_statistics), tolerances)
    eap_bias = compute_statistics(run.table("persons")["theta"]) - true_statistics
    correlation_bias, variance_bias, lower_bias, upper_bias = eap_bias
    np.testing.assert_array_less(
        [correlation_bias, variance_bias, upper_bias - lower_bias], [-0.04, -0.15, -0.17]
    )


def test_each_value_is_an_exact_draw_given_a_separate_parameter_draw(survey, monkeypatch):
    run, data, _ = survey
    recorded_draws = []

    def record_parameter_draw(compiled_model, variables):
        recorded_draws.append(variables)
        return build_parameter_draw(compiled_model, variables)

    monkeypatch.setattr(parameter_draws, "build_parameter_draw", record_parameter_draw)
    values = extract_plausible_values(run.table("plausible", threads=1))
    chain_indices, draw_indices = np.array(
        [np.argwhere(run.posterior["coef"] == draw["coef"])[0, :2] for draw in recorded_draws]
    ).T
    within_chain_lags = np.diff(draw_indices)[np.diff(chain_indices) == 0]
    assert len(recorded_draws) == 10
    assert set(chain_indices) == {0, 1, 2, 3}
    assert draw_indices[:3].tolist() == [
        third * run.file.draw_count // 3 - 1 for third in (1, 2, 3)
    ]
    assert within_chain_lags.min() > run.file.draw_count / 4

    grid = np.linspace(-9, 9, 451)
    covariate = data["x"] - data["x"][RESPONDENTS].mean()
    responses = np.array([data[f"item{number}"] for number in range(1, 9)]).T
    is_observed = ~np.isnan(responses)
    for theta, draw in zip(values[::4], recorded_draws[::4], strict=True):
        logit = draw["slope"][:, None] * grid + draw["intercept"][:, None]
        log_likelihood = np.nan_to_num(responses) @ logit - is_observed @ np.logaddexp(0, logit)
        density = np.exp(log_likelihood - (grid - draw["coef"] * covariate[:, None]) ** 2 / 2)
        proportion_below = np.clip((theta[:, None] - grid) / (grid[1] - grid[0]) + 0.5, 0, 1)
        cdf_values = (density * proportion_below).sum(1) / density.sum(1)
        assert stats.kstest(cdf_values, "uniform").pvalue > 1e-4


def test_nonrespondents_have_no_score_but_have_values_from_their_population(survey):
    run, data, _ = survey
    scores = run.table("persons").take(NONRESPONDENTS)
    assert not scores["n"].any()
    assert np.isnan(scores["theta"]).all()
    values = extract_plausible_values(run.table("plausible"))[:, NONRESPONDENTS]
    covariate = data["x"][NONRESPONDENTS] - data["x"][RESPONDENTS].mean()
    residuals = values - run.posterior["coef"].mean() * covariate
    assert stats.kstest(residuals.ravel(), "norm").pvalue > 1e-4


def test_scores_never_depend_on_covariates_or_group():
    rng = np.random.default_rng(2)
    covariate = rng.standard_normal(600)
    group = np.arange(600) % 2
    data = simulate_item_columns(generate_item_bank(5), rng.normal(covariate + group), rng)
    run = fit_quickly(data | {"x": covariate, "g": group}, regress="x", group="g", dif=True)
    scores = run.table("persons")
    pattern_codes = 2 ** np.arange(5) @ list(data.values())
    _, first_rows, pattern_index = np.unique(pattern_codes, return_index=True, return_inverse=True)
    for name in ("theta", "sd", "lower", "upper"):
        np.testing.assert_array_equal(scores[name], scores[name][first_rows[pattern_index]])
    residuals = extract_plausible_values(run.table("plausible")).mean(axis=0) - scores["theta"]
    assert np.corrcoef(residuals, covariate + group)[0, 1] > 0.5


def test_command_gives_the_same_values_for_any_thread_count_and_scale(survey, run_command):
    run, _, _ = survey
    options = ["--values", "3", "--transform", "500,100", "--threads", "2"]
    lines = run_command("export", run.path, "plausible", *options).stdout.splitlines()
    assert lines[0] == "person,pv1,pv2,pv3"
    expected = 500 + 100 * extract_plausible_values(run.table("plausible", values=3, threads=1))
    np.testing.assert_allclose(np.loadtxt(lines[1:], delimiter=",")[:, 1:].T, expected, atol=1e-6)


def test_each_person_of_a_frequency_weighted_row_has_separate_values():
    rng = np.random.default_rng(3)
    counts = np.r_[40, np.arange(299) % 3 + 1]
    data = simulate_item_columns(generate_item_bank(6), rng.standard_normal(300), rng)
    run = fit_quickly(data | {"n": counts}, count="n", model="rasch")
    table = run.table("plausible")
    np.testing.assert_array_equal(table["person"], np.repeat(np.arange(1, 301), counts))
    assert table["copy"][38:44].tolist() == [39, 40, 1, 1, 2, 1]
    first_row_sd = extract_plausible_values(table)[:, :40].std(axis=1, ddof=1).mean()
    assert first_row_sd == pytest.approx(run.table("persons")["sd"][0], rel=0.2)


@pytest.mark.parametrize("run_example", [fastirt.lsat, fastirt.bones])
def test_examples_have_plausible_values(run_example):
    run = run_example(seed=1, iter=200, burn=50, threads=1)
    values = extract_plausible_values(run.table("plausible", values=400))
    scores = run.table("persons")
    z_scores = (values - scores["theta"]) / scores["sd"]
    assert abs(z_scores.mean()) < 0.06
    assert z_scores.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("value_count", "message"),
    [(0, "at least 1"), (40_000, "a separate posterior draw"), (10**6, "limit")],
)
def test_invalid_value_count_is_rejected(survey, value_count, message):
    run, _, _ = survey
    with pytest.raises(fastirt.InputError, match=message):
        run.table("plausible", values=value_count)


@pytest.mark.parametrize(
    ("value_count", "expected_indices"), [(2, [0, 4]), (10, [0, 0, 1, 2, 3, 4, 4, 5, 6, 7])]
)
def test_values_of_a_scoring_run_use_fixed_draws_of_its_bank(
    value_count, expected_indices, tmp_path, monkeypatch
):
    data = fastirt.simulate(persons=100, items=5, seed=1)
    calibration = fit_quickly(data, iter=8, chains=1)
    fastirt.score(data, calibration, out=tmp_path / "scores.h5", iter=10, seed=1)
    recorded_parameters = []
    draw_theta = ThetaSampler.draw_theta

    def record_item_parameters(sampler, parameter_draw, generator):
        recorded_parameters.append(parameter_draw.item_parameters)
        return draw_theta(sampler, parameter_draw, generator)

    monkeypatch.setattr(ThetaSampler, "draw_theta", record_item_parameters)
    with fastirt.load(tmp_path / "scores.h5") as run:
        run.table("plausible", values=value_count, threads=1)
        expected = run.posterior_view.bank.draws.packed[expected_indices]
    np.testing.assert_array_equal(recorded_parameters, expected)
