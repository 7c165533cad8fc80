"""Recovery of the coefficients of a latent regression."""

import numpy as np
import pytest

from fastirt.items.families import ITEM_FAMILIES
from tests.support.surveys import (
    assert_covers,
    assert_same_posterior,
    fit_quickly,
    flatten_draws,
    generate_item_bank,
    simulate_item_columns,
)

TRUE_COEFFICIENTS = [0.05, 0.6, -0.5]  # of age, kind=b and kind=c in simulate_survey


def simulate_survey(model, person_count, item_count=8):
    rng = np.random.default_rng(1)
    group = np.arange(person_count) % 2
    kind = rng.integers(3, size=person_count)
    age = rng.normal(40 + 5 * group, 10)
    effect = 0.05 * age + np.array([0, 0.6, -0.5])[kind]
    theta = rng.normal(effect - effect.mean() + 0.4 * group)
    person_columns = {"g": group, "age": age, "kind": np.array(list("abc"))[kind]}
    return person_columns | simulate_item_columns(generate_item_bank(item_count, model), theta, rng)


@pytest.mark.parametrize("model", list(ITEM_FAMILIES))
def test_every_model_recovers_the_coefficients_under_both_samplers(model):
    data = simulate_survey(model, 500)
    options = {"model": model, "group": "g", "regress": "age,kind", "chains": 2}
    marginal_run = fit_quickly(data, **options, sampler="marginal", iter=250)
    gibbs_run = fit_quickly(data, **options, sampler="gibbs", iter=400)
    assert marginal_run.posterior.labels("coef").tolist() == ["age", "kind=b", "kind=c"]
    assert_covers(flatten_draws(marginal_run, "coef"), TRUE_COEFFICIENTS)
    assert_covers(flatten_draws(marginal_run, "group_mean")[:, 1], 0.4)
    assert flatten_draws(marginal_run, "coef")[:, 0].std() < 0.012
    assert_same_posterior(marginal_run, gibbs_run, "coef")


def test_posterior_with_fixed_items_matches_numerical_integration():
    rng = np.random.default_rng(2)
    bank = generate_item_bank(5)
    covariate = np.arange(40) % 2
    data = simulate_item_columns(bank, rng.normal(covariate), rng)
    priors = {"mean": "normal(0,0.001)", "sd": "lognormal(0,0.001)", "coef": "normal(0,1)"}
    theta = np.linspace(-8, 8, 161)
    coefficient = np.linspace(-4, 4, 401)
    logit = bank.point.slope.T * theta + bank.point.intercept.T
    likelihood = np.exp(np.array(list(data.values())).T @ logit - np.logaddexp(0, logit).sum(0))
    theta_means = coefficient[:, None, None] * (covariate - 0.5)[:, None]
    theta_density = np.exp(-((theta - theta_means) ** 2) / 2)
    marginal_likelihood = np.prod(np.sum(theta_density * likelihood, axis=2), axis=1)
    posterior_density = np.exp(-(coefficient**2) / 2) * marginal_likelihood
    exact_mean = np.average(coefficient, weights=posterior_density)
    exact_sd = np.average((coefficient - exact_mean) ** 2, weights=posterior_density) ** 0.5
    data["x"] = covariate
    for sampler in ("marginal", "gibbs"):
        run = fit_quickly(data, anchor=bank, regress="x", prior=priors, sampler=sampler, iter=2000)
        summary = run.file.summary["coef"]
        assert abs(summary.mean[0] - exact_mean) < 4 * summary.mcse[0]
        assert summary.sd[0] == pytest.approx(exact_sd, rel=0.06)


def test_coefficients_are_on_the_scale_of_the_anchors():
    rng = np.random.default_rng(3)
    bank = generate_item_bank(12)
    covariate = rng.standard_normal(1500)
    theta = rng.normal(1 + 0.5 * (covariate - covariate.mean()), 0.6)
    data = simulate_item_columns(bank, theta, rng)
    run = fit_quickly(
        data | {"x": covariate}, anchor=bank.select_items(bank.items[:6]), regress="x"
    )
    draws = np.hstack([flatten_draws(run, name) for name in ("coef", "group_mean", "group_sd")])
    assert_covers(draws, [0.5, 1, 0.6])


def test_coefficients_are_in_the_units_of_the_covariate():
    data = simulate_survey("2pl", 400)
    per_year, per_day = (
        fit_quickly(data | {"age": age}, items="item*", regress="age").file.summary["coef"]
        for age in (data["age"], 1e6 + 365 * data["age"])
    )
    assert abs(per_year.mean - 365 * per_day.mean) < 4 * np.hypot(per_year.mcse, 365 * per_day.mcse)


def test_long_test_with_few_persons_has_unbiased_coefficients():
    data = simulate_survey("2pl", 200, item_count=150)
    run = fit_quickly(data, group="g", regress="age,kind", chains=2, iter=150)
    assert_covers(flatten_draws(run, "coef"), TRUE_COEFFICIENTS)


def test_glob_selects_100_covariates():
    rng = np.random.default_rng(4)
    covariates = rng.standard_normal((100, 1500)).round(1) + rng.standard_normal(1500).round(1)
    coefficients = np.r_[0.5, -0.5, np.zeros(98)]
    data = simulate_item_columns(generate_item_bank(15), rng.normal(coefficients @ covariates), rng)
    data |= {f"pc{index}": covariate for index, covariate in enumerate(covariates)}
    run = fit_quickly(data, regress="pc*", iter=100)
    assert_covers(flatten_draws(run, "coef"), coefficients, sd_count=5)


def test_indicator_coding_estimates_the_difference_and_excludes_no_person():
    rng = np.random.default_rng(5)
    covariate = rng.standard_normal(2000)
    is_missing = np.arange(2000) % 4 == 0
    effect = np.where(is_missing, -0.7, 0.5 * (covariate - covariate[~is_missing].mean()))
    data = simulate_item_columns(generate_item_bank(10), rng.normal(effect), rng)
    run = fit_quickly(data | {"x": np.where(is_missing, np.nan, covariate)}, regress="x:indicator")
    assert run.posterior.labels("coef").tolist() == ["x", "x:missing"]
    assert_covers(flatten_draws(run, "coef"), [0.5, -0.7])
    assert run.posterior_view.compiled_model.populations.sizes.sum() == 2000
