"""The posterior of a cohort that is linked through anchors, including the linking error."""

from dataclasses import replace

import numpy as np
import pytest

import fastirt
from fastirt.errors import InputError
from tests.support.banks import build_bank
from tests.support.cohorts import (
    fit_short_run,
    generate_seeded_bank,
    select_first_items,
    simulate_cohort,
)
from tests.support.linking import LinkingDesign, run_linking_study
from tests.support.monte_carlo import REFERENCE_DIRECTORY

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")


def integrate_population_posterior(slope, difficulty, item_scores):
    """Return the posterior means of the population's mean and sd under fixed 2PL items."""
    patterns, counts = np.unique(item_scores, axis=1, return_counts=True)
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    mean, log_sd = np.meshgrid(np.linspace(-0.5, 1.5, 50), np.linspace(-1.5, 1, 50))
    theta = (mean[..., None] + np.exp(log_sd)[..., None] * nodes)[..., None]
    logit = slope * (theta - difficulty)
    likelihood = weights @ np.exp(logit @ patterns - np.logaddexp(0, logit).sum(-1, keepdims=True))
    log_density = np.log(likelihood) @ counts - (mean / 3) ** 2 / 2 - log_sd**2 / 2
    density = np.exp(log_density - log_density.max())
    return [np.average(values, weights=density) for values in (mean, np.exp(log_sd))]


@pytest.mark.parametrize("sampler", ["gibbs", "marginal"])
def test_population_posterior_is_exact_when_all_items_are_anchors(sampler):
    slope = np.array([1.0, 1.5, 2.0, 1.2])
    difficulty = np.array([-1.0, 0.0, 0.5, 1.0])
    bank = build_bank(["2pl"] * 4, slope, difficulty[:, None])
    data = simulate_cohort(bank, 150, 0.5)
    summary = fit_short_run(data, anchor=bank, sampler=sampler, iter=1000).summary()
    item_scores = [data[item].astype(int) for item in bank.items]
    expected = integrate_population_posterior(slope, difficulty, item_scores)
    assert np.all(np.abs(summary["mean"] - expected) < 4 * summary["mcse"])


@pytest.mark.parametrize("model", ["rasch", "1pl", "rsm", "3pl", "2pl,gpcm", "2pl,grm"])
def test_samplers_agree_and_recover_the_cohort_population(model):
    true_bank = generate_seeded_bank((model.split(",") * 8)[:8], 3, seed=3)
    anchor_bank = select_first_items(true_bank, 5)
    calibration = fit_short_run(simulate_cohort(anchor_bank, 300), model=model)
    data = simulate_cohort(true_bank, 200, 0.6, seed=2)
    anchor_table = fastirt.simulate(anchor_bank, persons=1).items
    for anchor in (calibration, anchor_table):
        gibbs_summary, marginal_summary = (
            fit_short_run(data, anchor=anchor, model=model, sampler=sampler).file.summary
            for sampler in ("gibbs", "marginal")
        )
        for name, true_value in [("group_mean", 0.6), ("group_sd", 1)]:
            gibbs = gibbs_summary[name]
            marginal = marginal_summary[name]
            difference_error = np.hypot(gibbs.mcse, marginal.mcse)
            assert np.all(np.abs(gibbs.mean - marginal.mean) < 5 * difference_error)
            assert np.all(np.abs(gibbs.mean - true_value) < 4 * gibbs.sd)


def compute_shared_parameters(run):
    """Return each item's slope and steps in each draw, with shape (chain, draw, item, value)."""
    slope = np.asarray(run.posterior["slope"])
    intercept = np.reshape(run.posterior["intercept"], (*slope.shape, -1))
    return np.concatenate([slope[..., None], np.diff(intercept)], axis=-1)


@pytest.mark.parametrize("model", ["rasch", "1pl", "pcm", "rsm"])
@pytest.mark.parametrize("is_exact", [False, True])
def test_new_items_follow_the_bank_along_a_chain(model, is_exact):
    true_bank = generate_seeded_bank([model] * 9, 4, seed=3)
    anchor = select_first_items(true_bank, 4)
    if not is_exact:
        anchor = fit_short_run(simulate_cohort(anchor, 500), model=model)
    second_data = simulate_cohort(select_first_items(true_bank, 7), 500, seed=2)
    second_run = fit_short_run(second_data, anchor=anchor)
    last_items = true_bank.select_items(true_bank.items[4:])
    third_run = fit_short_run(simulate_cohort(last_items, 500, 0.5, seed=3), anchor=second_run)
    for run in (second_run, third_run):
        assert set(run.table("items")["model"].tolist()) == {model}
        if model != "pcm":
            assert np.ptp(compute_shared_parameters(run), axis=2).max() < 1e-9
    items = third_run.table("items")
    true_difficulty = last_items.difficulty[last_items.parameter_index.threshold_ranks == 0]
    assert np.all(np.abs(items["b1"] - true_difficulty) < 4 * items["b1_sd"])


def test_model_option_overrides_the_model_of_the_bank():
    true_bank = generate_seeded_bank(["1pl"] * 6, 2, seed=3)
    anchors = select_first_items(true_bank, 4)
    run = fit_short_run(simulate_cohort(true_bank, 200), anchor=anchors, model="2pl", iter=10)
    assert run.table("items")["model"].tolist() == ["1pl"] * 4 + ["2pl"] * 2


def test_new_items_are_estimated_in_the_units_of_the_bank():
    items_path = REFERENCE_DIRECTORY / "bones_items.csv"
    bank = fastirt.load_bank(items_path, prior="theta=normal(9,4)", categories="1,2,3,4,5")
    simulation = fastirt.simulate(bank, persons=400, seed=1)
    data = {f"item{item}": simulation[item] for item in bank.items}
    options = {"anchor": items_path, "categories": "1,2,3,4,5", "release": "item10,item17,item21"}
    with pytest.raises(InputError, match="--prior 'theta=normal"):
        fit_short_run(data, **options)
    run = fit_short_run(data, prior="theta=normal(0,31.6)", **options)
    population = run.table("population")
    assert np.all(np.abs(population["estimate"] - [9, 4]) < 4 * population["sd"])
    estimates = run.table("items")
    is_free = estimates["a_sd"] > 0
    for name in ("a", "b1"):
        error = np.abs(estimates[name] - simulation.items[name])
        assert np.all(error[is_free] < 3.5 * estimates[f"{name}_sd"][is_free])


def test_linking_error_is_the_uncertainty_that_fixed_anchors_omit():
    true_bank = generate_seeded_bank(["rasch"] * 10, 2, seed=1)
    calibration_data = simulate_cohort(select_first_items(true_bank, 6), 300)
    calibration = fit_short_run(calibration_data, model="rasch", iter=500)
    data = simulate_cohort(true_bank, 300, 0.5, seed=2)
    run = fit_short_run(data, anchor=calibration, model="rasch", iter=1000)
    exact_anchors = replace(fastirt.load_bank(calibration), draws=None)
    fixed_run = fit_short_run(data, anchor=exact_anchors, keep_drifted=True, iter=1000)
    population = run.table("population")
    fixed_population = fixed_run.table("population")
    assert "linking_error" not in fixed_population
    linking_error = population["linking_error"][0]
    fixed_sd = fixed_population["sd"][0]
    assert np.hypot(linking_error, fixed_sd) == pytest.approx(population["sd"][0], rel=0.1)
    assert population["sd"][0] > 1.25 * fixed_sd
    assert f"Linking error: {linking_error:.3f}" in str(run)


def test_intervals_cover_when_anchors_come_from_a_small_calibration():
    design = LinkingDesign(
        calibration_size=80,
        cohort_size=400,
        anchor_count=6,
        new_item_count=2,
        iteration_count=100,
        anchor_kinds=("run file", "table", "table without errors"),
    )
    results = run_linking_study(design, 16, seed=1)
    for anchor_kind in ("run file", "table"):
        outcomes = results[anchor_kind]
        assert sum(outcomes["mean covered"]) >= 11  # fewer has a probability under 0.001
        assert np.mean(outcomes["mean's squared z"]) < 2.6
        assert sum(outcomes["a stable anchor flagged"]) <= 3
    assert np.mean(results["table without errors"]["mean's squared z"]) > 2.6


@pytest.mark.parametrize("prior", [None, "slope=halfnormal(2.5)"])
def test_priors_of_many_new_slopes_do_not_shrink_the_cohort_sd(prior):
    true_bank = generate_seeded_bank(["2pl"] * 60, 2, seed=2)
    calibration_data = fastirt.simulate(select_first_items(true_bank, 20), persons=100, seed=1)
    calibration = fit_short_run(calibration_data.columns)
    data = simulate_cohort(true_bank, 400, seed=2)
    all_items_run = fit_short_run(data, anchor=calibration, prior=prior, items=true_bank.items)
    anchors_run = fit_short_run(data, anchor=calibration, prior=prior, items=true_bank.items[:20])
    actual = all_items_run.file.summary["group_sd"]
    expected = anchors_run.file.summary["group_sd"]
    assert abs(actual.mean - expected.mean) < 0.7 * expected.sd
    assert abs(actual.mean - 1 / calibration_data.theta.std()) < 2 * actual.sd


def test_reporting_scale_is_that_of_the_first_calibration_along_a_chain():
    true_bank = generate_seeded_bank(["rasch"] * 8, 2, seed=1)
    first_run = fit_short_run(simulate_cohort(true_bank, 300, sd=1.5), model="rasch")
    first_sd = first_run.table("population")["estimate"][1]
    second_run = fit_short_run(simulate_cohort(true_bank, 300, 1.0, seed=2), anchor=first_run)
    data = simulate_cohort(true_bank, 300, 2.0, seed=3)
    for anchor in (second_run, second_run.table("items")):
        run = fit_short_run(data, anchor=anchor)
        expected = [50, 0] + 10 * run.table("population")["estimate"] / first_sd
        assert run.table("population", scale="T")["estimate"] == pytest.approx(expected, rel=1e-4)
