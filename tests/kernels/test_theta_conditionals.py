"""Draws of theta given the item parameters, compared with its density on a fine grid."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt.items.bank import BankParameters
from fastirt.items.families import ITEM_FAMILIES, SlopeConstraint
from fastirt.kernels.gibbs.theta import NO_FAILURE, ThetaConditionals
from fastirt.model.compiled import CompiledModel
from fastirt.model.parameter_draw import ParameterDraw
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler
from tests.support.monte_carlo import GridDistribution, is_standard_normal, is_uniform
from tests.support.reference_model import ReferenceModel

PRIORS = ["slope=lognormal(0.3,0.4)", "intercept=normal(0,1.5)", "sd=lognormal(0,0.3)"]
# The mode estimate that precedes each draw; None keeps the one that the previous draw left.
MODE_ESTIMATES = {"previous": None, "prior": (0, 1), "distant": (4, 0.05)}


def build_parameter_draw(parameters):
    item_parameters = BankParameters(*parameters.values()).packed[0]
    return ParameterDraw(item_parameters, parameters["group_mean"][0], parameters["group_sd"][0])


def compute_cdf_values(model, parameters, responses, theta, *, node_count=4001, half_width=8):
    """Return each person's exact CDF at theta[draw, person], with the axes (person, draw)."""
    z = np.linspace(-half_width, half_width, node_count)
    cdf_values = []
    for person_index, (row, draws) in enumerate(zip(responses, theta.T, strict=True)):
        group_index = person_index % model.group_count
        grid = parameters["group_mean"][0, group_index] + parameters["group_sd"][0, group_index] * z
        log_likelihood = model.compute_conditional_log_likelihood(parameters, row[None], grid[None])
        distribution = GridDistribution(grid, log_likelihood[0, 0] - z**2 / 2)
        cdf_values.append(np.interp(draws, distribution.grid, distribution.cdf))
    return np.array(cdf_values)


def draw_theta(model, parameters, responses, rng, *, hull_count, draws_per_hull):
    sampler = ThetaSampler(CompiledModel(*model.build_inputs(responses)))
    parameter_draw = build_parameter_draw(parameters)
    return np.vstack(
        [sampler.draw_theta(parameter_draw, rng, draws_per_hull) for _ in range(hull_count)]
    )


def build_kernel(model, responses):
    """Return the kernel and the array of mode estimates that it updates."""
    compiled_model = CompiledModel(*model.build_inputs(responses))
    classes = ThetaSampler(compiled_model).classes
    mode_estimates = classes.create_mode_estimates(0, 1)
    return ThetaConditionals(compiled_model.item_shape, classes, mode_estimates), mode_estimates


@pytest.mark.parametrize("model_option", [*ITEM_FAMILIES, "2pl,grm", "3pl,gpcm", "3pl,grm,pcm"])
def test_theta_is_exact_for_each_person(model_option):
    rng = np.random.default_rng(1)
    model = ReferenceModel.from_model_option(model_option, 7, 4, priors=PRIORS, group_count=2)
    parameters = model.draw_from_prior(1, rng)
    parameters["group_mean"][0, 1] = 1.5
    responses = model.simulate_responses(parameters, 8, rng, missing_rate=0.2)
    responses[0] = 0
    responses[1] = np.subtract(model.category_counts, 1)
    responses[2] = -1
    theta = draw_theta(model, parameters, responses, rng, hull_count=500, draws_per_hull=8)
    assert all(map(is_uniform, compute_cdf_values(model, parameters, responses, theta)))
    parameters["intercept"] += 0.15
    assert not is_uniform(compute_cdf_values(model, parameters, responses, theta).ravel())


@pytest.mark.parametrize("estimate_name", MODE_ESTIMATES)
@pytest.mark.parametrize(
    ("model_option", "item_count"),
    [("1pl", 30), ("2pl", 24), ("2pl", 200), ("grm", 20), ("gpcm", 40)],
)
def test_theta_is_exact_on_long_tests_for_any_estimate(model_option, item_count, estimate_name):
    """Take one draw at a time, as a sweep does. The first three posteriors are skewed."""
    rng = np.random.default_rng(5)
    model = ReferenceModel.from_model_option(model_option, item_count, 4, priors=PRIORS)
    parameters = model.draw_from_prior(1, rng)
    responses = model.simulate_responses(parameters, 6, rng)
    responses[0] = 0
    responses[1:3] = model.category_counts[0] - 1
    responses[2, 0] = 0
    kernel, mode_estimates = build_kernel(model, responses)
    parameter_draw = build_parameter_draw(parameters)
    theta = np.empty((5000, 6))
    for row in theta:
        if MODE_ESTIMATES[estimate_name] is not None:
            mode_estimates[:] = MODE_ESTIMATES[estimate_name]
        assert kernel.draw_theta(*parameter_draw, row[None], rng) == NO_FAILURE
    cdf_values = compute_cdf_values(model, parameters, responses, theta, node_count=2001)
    assert all(map(is_uniform, [*cdf_values, cdf_values.ravel()]))
    autocorrelations = 12 * np.mean((cdf_values[:, 1:] - 0.5) * (cdf_values[:, :-1] - 0.5), axis=1)
    assert is_standard_normal(autocorrelations * 5000**0.5)


def draw_category_count(family, rng):
    if family.is_binary:
        return 2
    return 3 if family.has_shared_steps else rng.integers(2, 8)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(st.sampled_from(tuple(ITEM_FAMILIES)), min_size=1, max_size=20), st.integers(0, 2**32)
)
def test_theta_is_exact_for_any_responses_and_negative_slopes(family_names, seed):
    rng = np.random.default_rng(seed)
    families = [ITEM_FAMILIES[name] for name in family_names]
    category_counts = [draw_category_count(family, rng) for family in families]
    model = ReferenceModel(tuple(family_names), tuple(category_counts), PRIORS)
    parameters = model.draw_from_prior(1, rng)
    has_free_slope = [family.slope_constraint is SlopeConstraint.FREE for family in families]
    parameters["slope"] *= np.where(has_free_slope, -1, 1)
    responses = rng.integers(-1, category_counts, (2, len(family_names)))
    theta = draw_theta(model, parameters, responses, rng, hull_count=4, draws_per_hull=250)
    assert is_uniform(
        compute_cdf_values(model, parameters, responses, theta, half_width=12).ravel()
    )


def test_theta_is_exact_when_guessing_makes_it_bimodal():
    rng = np.random.default_rng(2)
    model = ReferenceModel.from_model_option("3pl", 4)
    parameters = model.draw_from_prior(1, rng)
    parameters["slope"][:] = 6
    parameters["intercept"][:] = -15
    parameters["guessing"][:] = 0.25
    responses = np.ones((1, 4), dtype=int)
    theta = draw_theta(model, parameters, responses, rng, hull_count=2000, draws_per_hull=2)
    assert np.mean(theta > 2.5) > 0.2
    assert np.mean(theta < 1.5) > 0.2
    assert is_uniform(compute_cdf_values(model, parameters, responses, theta)[0])


@pytest.mark.parametrize("model_option", ["2pl", "3pl", "gpcm"])
def test_single_precision_is_sufficient_for_five_thousand_items(model_option):
    rng = np.random.default_rng(3)
    model = ReferenceModel.from_model_option(model_option, 5000, priors=PRIORS)
    parameters = model.draw_from_prior(1, rng)
    responses = model.simulate_responses(parameters, 1, rng)
    theta = draw_theta(model, parameters, responses, rng, hull_count=4, draws_per_hull=2500)
    grid = np.linspace(theta.min() - 0.05, theta.max() + 0.05, 301)
    log_likelihood = model.compute_conditional_log_likelihood(parameters, responses, grid[None])
    expected = GridDistribution(grid, log_likelihood[0, 0] - grid**2 / 2)
    assert expected.is_consistent_with(theta[:, 0])


@pytest.mark.parametrize(
    ("model_option", "max_evaluations"), [("2pl", 4), ("grm", 4), ("rasch", 0.5)]
)
def test_evaluation_count_per_draw_is_bounded(model_option, max_evaluations):
    """Seven items are few enough to use hulls. Under Rasch, equal sum scores share one hull."""
    rng = np.random.default_rng(4)
    model = ReferenceModel.from_model_option(model_option, 7, priors=PRIORS)
    parameters = model.draw_from_prior(1, rng)
    kernel, _ = build_kernel(model, model.simulate_responses(parameters, 1000, rng))
    theta = np.empty((1, 1000))
    for _ in range(20):
        assert kernel.draw_theta(*build_parameter_draw(parameters), theta, rng) == NO_FAILURE
    assert 0 < kernel.evaluation_count / (20 * 1000) < max_evaluations
