"""The default item priors do not set the scale. scripts/studies/coverage.py is the large study."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import fastirt
from fastirt.items.families import get_families
from fastirt.model.compiled import CompiledModel
from fastirt.model.identification.rescaling import requires_standardization
from fastirt.model.prior_description import describe_priors
from fastirt.model.priors import parse_priors
from fastirt.model.spec import ModelSpec
from tests.support.monte_carlo import is_standard_normal
from tests.support.reference_model import ReferenceModel


def simulate_responses(rng, theta, slope, difficulty, guessing=0.0):
    probability = guessing + (1 - guessing) * expit(slope * (theta[:, None] - difficulty))
    return (rng.random(probability.shape) < probability).astype(float)


def fit_defaults(responses, **options):
    run = fastirt.fit(responses, seed=1, keep_theta=0, **options)
    assert run.converged
    return run


def compute_z_score(draws, truth):
    return (draws.mean() - truth) / draws.std()


@pytest.mark.parametrize(("item_count", "median_slope"), [(80, 1.2), (100, 1.2), (80, 2.5)])
def test_a_long_test_on_few_persons_keeps_the_unit(item_count, median_slope):
    rng = np.random.default_rng(1)
    theta = stats.zscore(rng.normal(size=60))
    slope = median_slope * rng.lognormal(0, 0.3, item_count)
    run = fit_defaults(simulate_responses(rng, theta, slope, rng.normal(size=item_count)))
    scores = run.table("persons")["theta"]
    assert not run.attrs["standardised"]
    # The scores' sd is the square root of the reliability. A prior that set the unit gave 0.8.
    assert scores.std() == pytest.approx(run.attrs["reliability"] ** 0.5, abs=0.07)


@pytest.mark.parametrize("slope", [0.67, 2.5])
def test_a_chain_of_booklets_is_not_pulled_together(slope):
    rng = np.random.default_rng(1)
    group = np.repeat(np.arange(6), 200)
    item_index = np.arange(70)
    difficulty = 0.8 * rng.normal(size=70) + 0.04 * (item_index - 10)
    theta = 0.4 * group + stats.zscore(rng.normal(size=(6, 200)), axis=1).ravel()
    responses = simulate_responses(rng, theta, slope, difficulty)
    offset = item_index - 10 * group[:, None]
    responses[(offset < 0) | (offset >= 20)] = np.nan
    columns = {f"q{index}": column for index, column in enumerate(responses.T)}
    run = fit_defaults(columns | {"group": group}, group="group")
    assert abs(compute_z_score(run.posterior["group_mean"][..., -1], 2)) < 2.5
    assert abs(compute_z_score(run.posterior["group_sd"][..., -1], 1)) < 2.5


@pytest.mark.filterwarnings("ignore::fastirt.errors.DataWarning")
def test_five_responses_for_each_item_determine_the_center_of_the_slopes():
    rng = np.random.default_rng(1)
    responses = simulate_responses(rng, rng.normal(size=150), 1.0, rng.normal(size=300))
    responses[rng.random(responses.shape).argsort(axis=1) >= 10] = np.nan
    run = fit_defaults(responses[:, ~np.isnan(responses).all(axis=0)])
    mean_slope = run.posterior["slope"].mean(axis=2)
    assert abs(compute_z_score(mean_slope, 1)) < 3
    assert mean_slope.std() < 0.2


@pytest.mark.parametrize("guessing", [0.0, 0.5])
def test_the_items_set_the_center_of_the_guessing_parameters(guessing):
    rng = np.random.default_rng(1)
    slope = 1.5 * rng.lognormal(0, 0.3, 20)
    difficulty = rng.normal(size=20)
    responses = simulate_responses(rng, rng.normal(size=1000), slope, difficulty, guessing)
    run = fit_defaults(responses, model="3pl")
    assert run.posterior["guessing"].mean() == pytest.approx(guessing, abs=0.05)
    lower, upper = np.quantile(run.posterior["difficulty"], [0.025, 0.975], axis=(0, 1))
    assert np.mean((lower < difficulty) & (difficulty < upper)) >= 0.85


@pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
@pytest.mark.parametrize("options", [{"model": "3pl"}, {"model": "2pl", "signed": True}])
def test_non_centered_moves_agree_with_the_marginal_sampler(options):
    """With 12 persons the priors dominate, so an error in a move's Jacobian would show."""
    rng = np.random.default_rng(2)
    responses = simulate_responses(rng, rng.normal(size=12), 2.0, np.linspace(-1, 1, 5), 0.1)
    gibbs, marginal = (
        fastirt.fit(
            responses, sampler=name, iter=1500, seed=1, keep_theta=0, **options
        ).file.summary
        for name in ("gibbs", "marginal")
    )
    names = ["slope", "intercept"] + ["guessing"] * (options["model"] == "3pl")
    z_scores = [
        (gibbs[name].mean - marginal[name].mean) / np.hypot(gibbs[name].mcse, marginal[name].mcse)
        for name in names
    ]
    assert is_standard_normal(z_scores)


def test_only_a_run_of_format_1_is_rescaled():
    model = ReferenceModel.from_model_option("2pl", 100)
    responses, spec = model.build_inputs(np.random.default_rng(1).integers(2, size=(20, 100)))
    assert not requires_standardization(CompiledModel(responses, spec))
    assert requires_standardization(CompiledModel(responses, replace(spec, prior_version=1)))


def test_the_description_names_the_priors_in_use():
    spec = ModelSpec(get_families(["3pl"] * 4), parse_priors("intercept=normal(0,2)"), group="sex")
    assert describe_priors(spec) == {
        "slope": "logistic, with center and spread estimated from the items",
        "intercept": "normal(0,2)",
        "guessing": "logit-normal, with center and spread estimated from the items",
        "theta": "normal(0,1)",
        "mean": "normal(0,3)",
        "sd": "lognormal(0,1)",
    }
    format_1_priors = describe_priors(replace(spec, prior_version=1, group=None))
    assert format_1_priors["slope"] == "halfnormal(2.5)"
    assert format_1_priors["guessing"] == "beta(5,17)"
    assert "slope" not in describe_priors(ModelSpec(get_families(["rasch"] * 4)))


def test_the_run_states_its_priors():
    responses = np.random.default_rng(1).integers(2, size=(30, 4))
    run = fit_defaults(responses, model="rasch", prior="sd=halfnormal(2)")
    assert "sd: halfnormal(2)" in run.attrs["priors"].splitlines()
