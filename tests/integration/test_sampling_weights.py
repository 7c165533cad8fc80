"""Sampling weights enter the pseudo-likelihood of the items, but not a person's own theta."""

from dataclasses import replace

import numpy as np
import pytest

import fastirt
from fastirt.model.compiled import CompiledModel
from tests.support.population_cases import simulate_weights
from tests.support.surveys import (
    assert_covers,
    assert_same_posterior,
    extract_plausible_values,
    fit_quickly,
    flatten_draws,
    generate_item_bank,
    simulate_item_columns,
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    covariate = np.arange(600) % 2
    person_columns = {"x": covariate, "w": rng.lognormal(0, 0.5, 600)}
    theta = rng.normal(0.5 * covariate)
    return person_columns | simulate_item_columns(generate_item_bank(8), theta, rng)


def test_results_are_invariant_to_the_scale_of_the_weights(data):
    run, rescaled_run = (
        fit_quickly(data | {"w": factor * data["w"]}, weight="w", regress="x") for factor in (1, 10)
    )
    for name in run.posterior:
        np.testing.assert_array_equal(run.posterior[name], rescaled_run.posterior[name])
    for name in ("persons", "items"):
        assert run.table(name).text() == rescaled_run.table(name).text()
    values, rescaled_values = run.table("plausible"), rescaled_run.table("plausible")
    assert rescaled_values.columns.pop("weight") == pytest.approx(10 * values.columns.pop("weight"))
    assert values.text() == rescaled_values.text()
    assert fastirt.pool(run, by="x").text() == fastirt.pool(rescaled_run, by="x").text()


def test_weights_of_0_and_a_constant_fit_the_subsample(data):
    columns = data | {"w": np.arange(600) % 3 > 0}
    weighted = fit_quickly(columns | {"w": 7.0 * columns["w"]}, items="item*", weight="w")
    counted = fit_quickly(columns | {"w": 1 * columns["w"]}, items="item*", count="w")
    assert_same_posterior(weighted, counted, "intercept")


def test_intervals_widen_by_the_design_effect():
    case = simulate_weights(np.random.default_rng(1))
    weights = case.columns["weight"]
    design_effect = np.mean(weights**2) / weights.mean() ** 2
    run = fit_quickly(case.columns, **case.options)
    unweighted_run = fit_quickly(case.columns, group="group", items="q*")
    for name, index in [("group_mean", 1), ("intercept", slice(None))]:
        ratios = run.file.summary[name].sd[index] / unweighted_run.file.summary[name].sd[index]
        assert np.mean(ratios) == pytest.approx(np.sqrt(design_effect), rel=0.2)
    for truth, draws in case.pair_with_draws(run).values():
        assert_covers(draws, truth)
    assert "which the intervals allow for" in str(run)


@pytest.mark.parametrize("option", ["group", "regress"])
def test_each_subgroup_has_its_own_effective_sample_size(data, option):
    weights = data["w"] ** (1 + data["x"]) * (1 + 20 * data["x"])
    run = fit_quickly(data | {"w": weights}, weight="w", iter=20, **{option: "x"})
    model = run.posterior_view.compiled_model
    kish_sizes = np.bincount(data["x"], weights) ** 2 / np.bincount(data["x"], weights**2)
    np.testing.assert_allclose(np.bincount(data["x"], model.likelihood_weights), kish_sizes, 1e-5)
    # The population's moments use the weights as they are given.
    np.testing.assert_allclose(model.frequencies, weights / weights.mean(), 1e-6)

    format_1_spec = replace(model.spec, corrects_design_effect=False)
    format_1_model = CompiledModel(model.responses, format_1_spec)
    np.testing.assert_array_equal(format_1_model.likelihood_weights, model.frequencies)


def test_weights_correct_for_oversampling_of_high_scorers():
    rng = np.random.default_rng(2)
    bank = generate_item_bank(10)
    population = simulate_item_columns(bank, rng.standard_normal(6000), rng)
    inclusion_probability = np.where(sum(population.values()) > 5, 1, 0.3)
    population["w"] = 1 / inclusion_probability
    is_sampled = rng.random(6000) < inclusion_probability
    sample = {name: column[is_sampled] for name, column in population.items()}
    weighted_run = fit_quickly(sample, anchor=bank, weight="w")
    unweighted_run = fit_quickly(sample, anchor=bank, items="item*")
    assert_covers(flatten_draws(weighted_run, "group_mean"), 0, sd_count=5)
    assert flatten_draws(unweighted_run, "group_mean").mean() > 0.25


def test_weight_does_not_affect_the_theta_of_its_person(data):
    # The last three rows are copies of the first, and differ only in their weights.
    columns = {name: np.r_[column, column[[0, 0, 0]]] for name, column in data.items()}
    columns["w"][-3:] = [0, 0.01, 20]
    run = fit_quickly(columns, weight="w", items="item*", iter=250)
    values = extract_plausible_values(run.table("plausible", values=1000))[:, -3:]
    scores = run.table("persons")
    assert len(set(scores["theta"][-3:])) == 1
    np.testing.assert_allclose(values.std(axis=0), scores["sd"][-1], rtol=0.1)
    np.testing.assert_allclose(
        values.mean(axis=0), scores["theta"][-1], atol=0.13 * scores["sd"][-1]
    )


def test_gibbs_sampler_rejects_weights(data):
    with pytest.raises(fastirt.InputError, match="--weight needs --sampler marginal"):
        fit_quickly(data, weight="w", regress="x", sampler="gibbs")
