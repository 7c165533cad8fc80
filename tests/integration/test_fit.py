"""Agreement between the samplers under the default priors, and the results of a fit."""

import numpy as np
import pytest
from scipy import special

import fastirt
from fastirt.items.families import ITEM_FAMILIES
from tests.support.monte_carlo import (
    compute_difference_z,
    compute_mean_and_mcse,
    is_standard_normal,
    is_uniform,
)
from tests.support.reference_model import ReferenceModel

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")

ITERATION_COUNTS = {"gibbs": 1200, "marginal": 1000, "hybrid": 500}


def stack_parameters(run):
    names = ("slope", "intercept", "guessing", "group_sd")
    return np.dstack([run.posterior[name] for name in names])


def fit_long_chains(data, sampler, seed=1, **options):
    return fastirt.fit(
        data, sampler=sampler, iter=ITERATION_COUNTS[sampler], seed=seed, keep_theta=0, **options
    )


def have_same_distribution(first_draws, second_draws):
    return is_standard_normal(compute_difference_z(first_draws, second_draws))


@pytest.mark.parametrize("model", [*ITEM_FAMILIES, "2pl,grm", "3pl,gpcm", "rasch,pcm", "1pl,rsm"])
def test_samplers_agree(model):
    data = fastirt.simulate(persons=100, items=8, model=model, blank=0.1, seed=2)
    gibbs, marginal, hybrid = (
        stack_parameters(fit_long_chains(data, sampler, seed, model=model))
        for seed, sampler in enumerate(ITERATION_COUNTS)
    )
    assert is_standard_normal([compute_difference_z(marginal, other) for other in (gibbs, hybrid)])
    assert not have_same_distribution(marginal, gibbs + 0.25 * gibbs.std(axis=(0, 1)))


@pytest.fixture(scope="module")
def simulation():
    """Responses to a mixed-format test, with their true parameters."""
    return fastirt.simulate(persons=3000, items=12, model="2pl,grm", blank=0.1, seed=3)


@pytest.fixture(scope="module")
def simulation_run(simulation):
    return fastirt.fit(simulation, seed=1)


def test_sampling_continues_until_every_parameter_has_converged(simulation_run):
    summary = simulation_run.summary()
    assert simulation_run.converged
    assert len(summary) == 12 + 6 + 6 * 3
    assert min(summary["ess_bulk"].min(), summary["ess_tail"].min()) >= 400
    assert summary["rhat"].max() < 1.01


def test_item_table_recovers_the_true_parameters(simulation, simulation_run):
    items = simulation_run.table("items")
    slope = simulation_run.posterior["slope"]
    assert items["model"].tolist() == ["2pl", "grm"] * 6
    z_scores = np.concatenate(
        [(items[name] - simulation.items[name]) / items[f"{name}_sd"] for name in ("a", "b1", "b3")]
    )
    assert is_standard_normal(z_scores[~np.isnan(z_scores)])
    assert np.nanstd(z_scores) > 0.5
    np.testing.assert_allclose(items["a_lower"], np.quantile(slope, 0.025, axis=(0, 1)))
    np.testing.assert_allclose(items["a_upper"], np.quantile(slope, 0.975, axis=(0, 1)))
    threshold_item_indices = np.repeat(np.arange(12), [1, 3] * 6)
    expected = -simulation_run.posterior["intercept"] / slope[:, :, threshold_item_indices]
    np.testing.assert_allclose(simulation_run.posterior["difficulty"], expected)


def test_person_intervals_and_reliability_are_calibrated(simulation, simulation_run):
    persons = simulation_run.table("persons")
    is_covered = (persons["lower"] < simulation.theta) & (simulation.theta < persons["upper"])
    assert is_standard_normal((is_covered.mean() - 0.95) / np.sqrt(0.95 * 0.05 / 3000))
    correlation = np.corrcoef(persons["theta"], simulation.theta)[0, 1]
    standard_error = 2 * correlation * (1 - correlation**2) / np.sqrt(3000)
    assert is_standard_normal(
        (simulation_run.attrs["reliability"] - correlation**2) / standard_error
    )


def compute_grid_sd(probabilities, grid):
    return np.sqrt(probabilities @ grid**2 - (probabilities @ grid) ** 2)


def test_theta_draws_condition_on_item_draws_and_scores_average_over_them():
    """With 25 persons, the uncertainty of the item parameters is a large part of theta's."""
    rng = np.random.default_rng(1)
    model = ReferenceModel.from_model_option("2pl", 5, priors=["intercept=normal(0,1)"])
    responses = model.simulate_responses(model.draw_from_prior(1, rng), 25, rng)
    run = fastirt.fit(responses, iter=150, keep_theta="all", seed=1)
    parameters = {name: np.concatenate(draws) for name, draws in run.posterior.items()}
    grid = np.linspace(-6, 6, 241)
    log_likelihood = model.compute_conditional_log_likelihood(
        parameters, responses, np.tile(grid, (600, 1))
    )
    conditionals = special.softmax(log_likelihood - grid**2 / 2, axis=2)  # (person, draw, node)

    theta = np.concatenate(run.posterior_persons["theta"]).T[:, :, None]
    cdf_values = np.sum(conditionals * np.clip((theta - grid) / 0.05 + 0.5, 0, 1), axis=2)
    assert is_uniform(cdf_values.ravel())

    persons = run.table("persons")
    marginals = conditionals.mean(axis=1)
    # The scores may be computed from a subset of the draws.
    standard_errors = np.std(conditionals @ grid, axis=1) / np.sqrt(100)
    assert is_standard_normal((persons["theta"] - marginals @ grid) / standard_errors)
    marginal_sd = compute_grid_sd(marginals, grid)
    conditional_sd = compute_grid_sd(conditionals, grid).mean(axis=1)
    assert np.abs(persons["sd"] - marginal_sd).mean() < np.mean(marginal_sd - conditional_sd) / 2


def test_higher_ess_target_is_reached():
    data = fastirt.simulate(persons=500, items=8, seed=1)
    summary = fastirt.fit(data, ess=3000, seed=1).summary()
    assert min(summary["ess_bulk"].min(), summary["ess_tail"].min()) >= 3000


@pytest.mark.parametrize("sampler", ITERATION_COUNTS)
def test_initial_values_are_dispersed(sampler):
    """After one iteration, the sd between chains is about the posterior sd or larger."""
    data = fastirt.simulate(persons=300, items=10, seed=1)
    initial_run = fastirt.fit(data, sampler=sampler, iter=1, burn=0, chains=24, seed=1)
    initial_sd = initial_run.posterior["slope"].std(axis=(0, 1))
    posterior_sd = fastirt.fit(data, iter=300, seed=1).posterior["slope"].std(axis=(0, 1))
    assert np.median(initial_sd / posterior_sd) > 0.8


def test_narrow_priors_determine_the_posterior():
    data = fastirt.simulate(persons=50, items=6, model="3pl", seed=1)
    priors = {
        "slope": "lognormal(0.7,0.001)",
        "intercept": "normal(-1,0.001)",
        "guessing": "beta(1e4,9e4)",
    }
    run = fastirt.fit(data, model="3pl", prior=priors, seed=1)
    for name, expected in {"slope": np.exp(0.7), "intercept": -1, "guessing": 0.1}.items():
        np.testing.assert_allclose(run.posterior[name].mean(axis=(0, 1)), expected, atol=1e-3)


@pytest.mark.parametrize("sampler", ["gibbs", "marginal"])
def test_prior_on_theta_changes_only_the_scale(sampler):
    data = fastirt.simulate(persons=100, items=6, seed=1)
    standard_run = fit_long_chains(data, "marginal", prior=["slope=lognormal(0,0.5)"])
    scaled_run = fit_long_chains(
        data, sampler, 2, prior=[f"slope=lognormal({-np.log(10)},0.5)", "theta=normal(0,10)"]
    )
    rescaled = np.dstack([10 * scaled_run.posterior["slope"], scaled_run.posterior["intercept"]])
    assert have_same_distribution(stack_parameters(standard_run)[:, :, :12], rescaled)


@pytest.mark.parametrize("sampler", ["gibbs", "marginal"])
def test_frequency_weights_are_equivalent_to_repeated_rows(sampler):
    data = fastirt.simulate(persons=40, items=5, model="2pl,grm", seed=4)
    columns = {name: data[name] for name in list(data)[1:]}
    counts = np.arange(40) % 4
    repeated_columns = {name: np.repeat(column, counts) for name, column in columns.items()}
    weighted_run = fit_long_chains(columns | {"n": counts}, sampler, count="n")
    repeated_run = fit_long_chains(repeated_columns, sampler, 2)
    unweighted_run = fit_long_chains(columns, sampler)
    weighted_draws = stack_parameters(weighted_run)
    assert have_same_distribution(weighted_draws, stack_parameters(repeated_run))
    assert not have_same_distribution(weighted_draws, stack_parameters(unweighted_run))
    expected_reliability = repeated_run.attrs["reliability"]
    assert weighted_run.attrs["reliability"] == pytest.approx(expected_reliability, abs=0.01)
    assert "60 persons" in str(weighted_run)


def test_small_3pl_fit_agrees_across_seeds():
    data = fastirt.simulate(persons=30, items=5, model="3pl", seed=5)
    runs = [fastirt.fit(data, model="3pl", seed=seed) for seed in (1, 2)]
    assert all(run.converged for run in runs)
    first_mean, first_mcse = compute_mean_and_mcse(stack_parameters(runs[0])[:, :, :15])
    second_mean, second_mcse = compute_mean_and_mcse(stack_parameters(runs[1])[:, :, :15])
    assert is_standard_normal((first_mean - second_mean) / np.hypot(first_mcse, second_mcse))


@pytest.mark.parametrize(
    ("model", "prior"),
    [("2pl", "guessing=beta(2,8)"), ("rasch", "slope=halfnormal(1)"), ("2pl", "sd=halfnormal(1)")],
)
def test_inapplicable_prior_is_rejected(model, prior):
    data = fastirt.simulate(persons=50, items=5, seed=1).columns
    with pytest.raises(fastirt.InputError, match="does not apply"):
        fastirt.fit(data, model=model, prior=prior)
