"""The takers of nonequivalent forms have their own populations, on the scale of all persons."""

import numpy as np
import pytest

import fastirt
from tests.support.population_cases import simulate_two_forms
from tests.support.surveys import (
    assert_covers,
    assert_same_posterior,
    extract_plausible_values,
    fit_quickly,
    flatten_draws,
)

FORM = np.repeat([0, 1], 1000)


def get_rows(run, parameter, column="estimate"):
    table = run.table("population")
    return table[column][table["parameter"] == parameter]


def compute_plausible_gap(run):
    values = extract_plausible_values(run.table("plausible", values=40))
    return values[:, FORM == 1].mean() - values[:, FORM == 0].mean()


@pytest.fixture(scope="module")
def case():
    return simulate_two_forms(np.random.default_rng(1), sd_ratio=1.3)


@pytest.fixture(scope="module")
def run(case):
    return fit_quickly(case.columns)


def test_items_and_forms_are_recovered_on_the_scale_of_all_takers(case, run):
    for truth, draws in case.pair_with_draws(run).values():
        assert_covers(draws, truth)
    assert get_rows(run, "mean") == pytest.approx([0])
    assert get_rows(run, "sd") == pytest.approx([1])
    assert get_rows(run, "form_mean", "n").tolist() == [1000, 1000]
    assert "form 1 (20 items, q1 to q20), form 2 (20 items, q16 to q35)" in str(run)


def test_one_population_understates_the_gap_that_the_default_recovers(case, run):
    true_gap = 2 * case.truth["form_shift", "2", 1]
    assert compute_plausible_gap(run) == pytest.approx(true_gap, abs=0.12)
    pooled_run = fit_quickly(case.columns, one_population=True)
    assert "form_shift" not in pooled_run.posterior
    assert compute_plausible_gap(pooled_run) < compute_plausible_gap(run) - 0.12


def test_scores_do_not_depend_on_the_form_population(case, run):
    bank_draws = run.posterior_view.bank.draws
    np.testing.assert_allclose(bank_draws.mean, 0, atol=1e-12)
    np.testing.assert_allclose(bank_draws.sd, 1)
    scores = fastirt.score(case.columns, bank=run)
    np.testing.assert_array_equal(scores["theta"], run.table("persons")["theta"])


@pytest.mark.parametrize("option", ["group", "regress"])
def test_differences_between_subgroups_are_not_conditional_on_the_form(case, option):
    # Four fifths of those with x = 1 took the second form, and theta depends on nothing else.
    covariate = np.where(np.arange(2000) % 5 == 0, 1 - FORM, FORM)
    run = fit_quickly(case.columns | {"x": covariate}, **{option: "x"})
    difference = flatten_draws(run, "group_mean" if option == "group" else "coef")[:, -1]
    true_gap = 2 * case.truth["form_shift", "2", 1]
    assert "form_shift" in run.posterior
    assert_covers(difference / get_rows(run, "sd")[0], 0.6 * true_gap, sd_count=3.5)
    np.testing.assert_array_equal(flatten_draws(run, "group_sd")[:, 0], 1)


def test_samplers_agree_and_the_pooled_sd_is_free_under_unit_slopes():
    columns = simulate_two_forms(np.random.default_rng(2), form_size=200).columns
    marginal, gibbs = (
        fit_quickly(columns, model="rasch", sampler=name, ess=400) for name in ("marginal", "gibbs")
    )
    for name in ("form_shift", "form_sd", "group_sd"):
        assert_same_posterior(marginal, gibbs, name)
    variances = flatten_draws(gibbs, "form_sd") ** 2 + flatten_draws(gibbs, "form_shift") ** 2
    np.testing.assert_allclose(flatten_draws(gibbs, "group_sd")[:, 0] ** 2, variances.mean(axis=1))


def test_stored_run_keeps_its_forms(case, tmp_path):
    whole_run = fit_quickly(case.columns, iter=40)
    fit_quickly(case.columns, iter=20, out=tmp_path / "run.h5").close()
    with pytest.warns(fastirt.ConvergenceWarning):
        resumed_run = fastirt.resume(tmp_path / "run.h5", iter=40)
    for name in ("slope", "form_shift", "form_sd"):
        np.testing.assert_array_equal(resumed_run.posterior[name], whole_run.posterior[name])
