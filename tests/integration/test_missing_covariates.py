"""Missing covariates are imputed in the model."""

from dataclasses import replace

import numpy as np
import pytest

import fastirt
from fastirt.model.compiled import CompiledModel
from tests.support.population_cases import simulate_missing_covariate, simulate_missing_factor
from tests.support.surveys import (
    assert_covers,
    assert_same_posterior,
    extract_plausible_values,
    fit_quickly,
    flatten_draws,
)


def get_estimate(run, parameter):
    table = run.table("population")
    return table["estimate"][table["parameter"] == parameter][0]


@pytest.fixture(scope="module")
def random_case():
    case = simulate_missing_covariate(np.random.default_rng(1), 0.5, person_count=5000)
    return case, fit_quickly(case.columns, chains=2, ess=100, **case.options)


def test_covariate_with_blanks_invents_no_gap(random_case):
    case, run = random_case
    assert run.posterior.labels("coef").tolist() == ["minority", "ses"]
    for truth, draws in case.pair_with_draws(run).values():
        assert_covers(draws, truth, sd_count=3.5)
    assert get_estimate(run, "sd") == pytest.approx(np.hypot(1, 0.6), abs=0.04)
    assert "Persons without a value: ses (2,500)" in str(run)


def test_imputed_persons_have_the_variance_that_the_covariate_would_explain(random_case):
    case, run = random_case
    _, sds = run.posterior_view.select_draws(10).compute_theta_priors(np.arange(5000))
    is_missing = np.isnan(case.columns["ses"])
    np.testing.assert_array_equal(sds[:, ~is_missing], 1)
    np.testing.assert_allclose(sds[:, is_missing], np.hypot(1, 0.6 * 0.87), atol=0.04)


def test_format_1_model_keeps_indicator_coding(random_case):
    model = random_case[1].posterior_view.compiled_model
    spec = replace(model.spec, imputes_covariates=False)
    populations = CompiledModel(model.responses, spec).populations
    assert populations.covariates.names == ("minority", "ses", "ses:missing")
    assert np.all(populations.sd_ratios == 1)


def test_factor_with_blanks_invents_no_gap():
    case = simulate_missing_factor(np.random.default_rng(1), person_count=10_000)
    run = fit_quickly(case.columns, **case.options)
    assert_covers(flatten_draws(run, "coef"), [0, 0.9, 1.3], sd_count=3.5)


def test_missingness_that_depends_on_theta_reaches_the_plausible_values():
    case = simulate_missing_covariate(np.random.default_rng(1), dependence=0.5, person_count=8000)
    columns = case.columns | {"ses": case.columns["ses"].round(1)}
    run = fit_quickly(columns, **case.options)
    assert_covers(flatten_draws(run, "coef"), [0, 0.6], sd_count=3.5)
    assert get_estimate(run, "residual_sd") == 1
    values = extract_plausible_values(run.table("plausible"))
    is_missing = np.isnan(columns["ses"])
    gap = values[:, is_missing].mean() - values[:, ~is_missing].mean()
    true_gap = case.theta[is_missing].mean() - case.theta[~is_missing].mean()
    assert gap == pytest.approx(true_gap, abs=0.05)
    assert values.std() == pytest.approx(get_estimate(run, "sd"), abs=0.02)


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_samplers_agree_where_imputation_inflates_a_free_sd(model):
    case = simulate_missing_covariate(np.random.default_rng(2), 0.5, person_count=600)
    options = {"model": model, "group": "minority", "regress": "ses", "ess": 400}
    marginal, gibbs = (
        fit_quickly(case.columns, sampler=name, **options) for name in ("marginal", "gibbs")
    )
    for name in ("coef", "group_mean", "group_sd"):
        assert_same_posterior(marginal, gibbs, name)


def test_stored_run_resumes_to_the_same_draws(tmp_path):
    case = simulate_missing_covariate(np.random.default_rng(3), 0.6, 1.0, person_count=400)
    whole_run = fit_quickly(case.columns, iter=60, **case.options)
    fit_quickly(case.columns, iter=30, out=tmp_path / "run.h5", **case.options).close()
    with pytest.warns(fastirt.ConvergenceWarning):
        resumed_run = fastirt.resume(tmp_path / "run.h5", iter=60)
    assert {"missing_shift", "imputation_error"} < set(whole_run.posterior)
    for name in whole_run.posterior:
        np.testing.assert_array_equal(resumed_run.posterior[name], whole_run.posterior[name])


def test_output_names_a_group_that_lacks_a_covariate():
    columns = simulate_missing_covariate(np.random.default_rng(4), 0, person_count=400).columns
    columns["ses"][columns["minority"] == 1] = np.nan
    run = fit_quickly(columns, group="minority", regress="ses", iter=30)
    assert "No person in group 1 has 'ses'" in str(run)
