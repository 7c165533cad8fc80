"""The marginal log posterior against the NumPy reference model, and its gradient."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt.items.families import ITEM_FAMILIES
from fastirt.kernels.numerics.densities import Density
from fastirt.model.compiled import CompiledModel
from fastirt.sampling.equivalence_classes import find_representative_rows
from fastirt.sampling.marginal.grid import UniformGrid
from fastirt.sampling.marginal.pattern_compression import compress_patterns
from fastirt.sampling.marginal.posterior import MarginalPosterior
from tests.support.reference_model import ReferenceModel

MIXED_MODELS = ["2pl,grm", "3pl,gpcm", "rasch,pcm", "rasch,rsm", "1pl,pcm", "rasch,grm"]
MODEL_OPTIONS = [*ITEM_FAMILIES, *MIXED_MODELS]
INFORMATIVE_PRIORS = ["slope=lognormal(0,0.3)", "intercept=normal(0.2,1)", "sd=lognormal(0,0.1)"]


def simulate_responses(model, person_count, missing_rate=0.0, seed=1):
    """Simulate the items of `model` at parameters drawn from informative priors."""
    rng = np.random.default_rng(seed)
    priors = [*INFORMATIVE_PRIORS, "mean=normal(0,0.5)"]
    generating_model = ReferenceModel(
        model.family_names, model.category_counts, priors, model.group_count
    )
    parameters = generating_model.draw_from_prior(1, rng)
    return generating_model.simulate_responses(parameters, person_count, rng, missing_rate)


def build_posterior(model, responses, node_count=96, half_width=9, **response_fields):
    compiled_model = CompiledModel(*model.build_inputs(responses, **response_fields))
    patterns = compress_patterns(compiled_model, find_representative_rows(compiled_model))
    grid = UniformGrid(-half_width, half_width, node_count)
    return MarginalPosterior(compiled_model, patterns, grid)


def draw_positions(posterior, position_count=3):
    """Return unconstrained positions near the initial values."""
    initial_values = posterior.compiled_model.layout.free.initial_values
    transform = posterior.compiled_model.parameters.transform
    center = transform.unconstrain_points(initial_values[None])
    return center + np.random.default_rng(2).normal(0, 0.2, (position_count, center.shape[1]))


def estimate_log_jacobian(posterior, position, step=2e-4):
    """Use five-point differences, perturbing all of the independent item blocks at once."""
    layout = posterior.compiled_model.layout
    constrain_point = posterior.compiled_model.parameters.transform.constrain_point

    def differentiate_along(direction):
        points = [constrain_point(position + k * step * direction) for k in (-2, -1, 1, 2)]
        return np.dot([1, -8, 8, -1], points) / 12 / step

    # The Jacobian is block triangular: item parameters depend on the population's coordinates,
    # but population parameters depend on no item's.
    is_population = layout.transform.population_roles > 0
    population_jacobian = np.reshape(
        [differentiate_along(axis)[is_population] for axis in np.eye(len(position))[is_population]],
        [sum(is_population)] * 2,
    )
    block_indices = layout.gibbs.block_indices
    ranks = np.arange(len(position)) - np.searchsorted(block_indices, block_indices)
    derivatives = np.array(
        [differentiate_along((ranks == rank) & ~is_population) for rank in range(ranks.max() + 1)]
    )
    item_jacobians = [
        derivatives[: np.sum(block_indices == block), block_indices == block]
        for block in np.unique(block_indices[~is_population])
    ]
    return sum(np.linalg.slogdet(block)[1] for block in [population_jacobian, *item_jacobians])


def extract_hyperparameters(layout, values):
    """Return each hierarchy's centers and spread, which are the arguments of its prior terms."""
    kinds = layout.priors.density_kinds
    arguments = layout.priors.argument_indices
    is_location = arguments[:, 3] >= 0
    has_free_mean = np.isin(arguments[:, 1], layout.free.value_indices)
    masks = {
        "slope": kinds == Density.LOGISTIC,
        "guessing": kinds == Density.LOGIT_NORMAL,
        "location": is_location,
        "gap": (kinds == Density.NORMAL) & has_free_mean & ~is_location,
    }
    return {
        name: (values[:, arguments[mask, 1]], values[:, arguments[mask, 2][0]])
        for name, mask in masks.items()
        if mask.any()
    }


def compute_reference_log_posterior(model, responses, posterior, positions, weights):
    """The layout is used only to identify the parameters."""
    layout = posterior.compiled_model.layout
    parameter_map = posterior.compiled_model.parameters
    free_parameters = [parameter_map.transform.constrain_point(row) for row in positions]
    values = np.array([parameter_map.compute_values(row) for row in free_parameters])
    variables = {name: values[:, indices] for name, indices in layout.variable_indices.items()}
    variables["guessing"] = np.exp(variables["log_guessing"])

    respondent_counts = model.count_respondents(responses >= 0, weights)
    hyperparameters = extract_hyperparameters(layout, values)
    log_prior = model.compute_log_prior(variables, hyperparameters, respondent_counts)

    log_jacobian = np.array([estimate_log_jacobian(posterior, row) for row in positions])
    log_jacobian += variables["log_guessing"][:, model.family_name_array == "3pl"].sum(axis=1)
    log_likelihood = model.compute_marginal_log_likelihood(
        variables, responses, posterior.grid.node_count, posterior.grid.high
    )
    return log_prior + log_jacobian + np.sum(log_likelihood.T * weights, axis=1)


def assert_matches_reference(model, responses, posterior, weights=1, tolerance=1e-7):
    positions = draw_positions(posterior)
    expected = compute_reference_log_posterior(model, responses, posterior, positions, weights)
    actual = posterior.evaluate_log_densities(positions)
    np.testing.assert_allclose(np.diff(actual), np.diff(expected), rtol=0, atol=tolerance)
    np.testing.assert_array_equal(posterior.evaluate_with_gradients(positions)[0], actual)


def assert_gradient_matches_differences(posterior, step=1e-5):
    position = draw_positions(posterior, 1)
    offsets = step * np.eye(position.shape[1])
    forward = posterior.evaluate_log_densities(position + offsets)
    backward = posterior.evaluate_log_densities(position - offsets)
    _, gradients = posterior.evaluate_with_gradients(position)
    expected = (forward - backward) / (2 * step)
    np.testing.assert_allclose(gradients[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("priors", [[], INFORMATIVE_PRIORS], ids=["default", "informative"])
@pytest.mark.parametrize("model_option", MODEL_OPTIONS)
def test_missing_responses_groups_and_frequency_weights(model_option, priors):
    model = ReferenceModel.from_model_option(model_option, 7, 4, priors=priors, group_count=3)
    responses = simulate_responses(model, 90, missing_rate=0.25)
    responses[5] = -1
    frequency_weights = np.arange(90) % 4
    posterior = build_posterior(model, responses, frequency_weights=frequency_weights)
    assert_matches_reference(model, responses, posterior, frequency_weights, tolerance=1e-6)
    assert_gradient_matches_differences(posterior)


def select_category_count(family, requested_count):
    if family.is_binary:
        return 2
    return 3 if family.has_shared_steps else requested_count


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    items=st.lists(
        st.tuples(st.sampled_from(list(ITEM_FAMILIES)), st.integers(2, 6)), min_size=2, max_size=12
    ),
    person_count=st.integers(3, 300),
    missing_rate=st.sampled_from([0, 0.1, 0.8]),
)
def test_any_combination_of_families_and_category_counts(items, person_count, missing_rate):
    model = ReferenceModel(
        tuple(name for name, _ in items),
        tuple(select_category_count(ITEM_FAMILIES[name], count) for name, count in items),
    )
    responses = simulate_responses(model, person_count, missing_rate)
    responses[0] = 0
    posterior = build_posterior(model, responses)
    assert_matches_reference(model, responses, posterior)
    assert_gradient_matches_differences(posterior)


@pytest.mark.parametrize("model_option", MODEL_OPTIONS)
def test_transform_round_trips_on_a_nonstandard_theta_scale(model_option):
    standard_model = ReferenceModel.from_model_option(model_option, 7, 4, group_count=3)
    model = ReferenceModel.from_model_option(
        model_option, 7, 4, priors=["theta=normal(3,0.5)"], group_count=3
    )
    posterior = build_posterior(model, simulate_responses(standard_model, 90))
    transform = posterior.compiled_model.parameters.transform
    positions = draw_positions(posterior)
    free_parameters = np.array([transform.constrain_point(row) for row in positions])
    np.testing.assert_allclose(transform.unconstrain_points(free_parameters), positions, atol=1e-8)
    assert_gradient_matches_differences(posterior)


@pytest.mark.parametrize("node_count", [8, 16, 24, 32, 40, 48, 56, 64, 72, 136])
def test_each_node_count(node_count):
    model = ReferenceModel.from_model_option("2pl,grm", 21)
    responses = simulate_responses(model, 40)
    posterior = build_posterior(model, responses, node_count, half_width=5)
    assert_matches_reference(model, responses, posterior)
    assert_gradient_matches_differences(posterior)


@pytest.mark.parametrize(
    ("model_option", "missing_rate", "max_compression_ratio"),
    [("2pl", 0, 0.5), ("3pl,grm", 0.1, 0.5), ("2pl", 0.7, 0.9)],
)
def test_product_rows_of_merged_items(model_option, missing_rate, max_compression_ratio):
    model = ReferenceModel.from_model_option(model_option, 19)
    responses = simulate_responses(model, 1500, missing_rate)
    posterior = build_posterior(model, responses, node_count=32, half_width=5)
    assert len(posterior.patterns.table_rows) < max_compression_ratio * np.sum(responses >= 0)
    assert_matches_reference(model, responses, posterior)
    assert_gradient_matches_differences(posterior)


@pytest.mark.parametrize("model_option", ["rasch", "1pl", "pcm", "rsm", "rasch,pcm"])
def test_booklet_and_raw_score_are_sufficient_in_the_rasch_family(model_option):
    model = ReferenceModel.from_model_option(model_option, 12)
    responses = simulate_responses(model, 600)
    responses[::2, :4] = -1
    responses[1::2, 8:] = -1
    posterior = build_posterior(model, responses)
    assert len(posterior.patterns.population_indices) <= 2 * 17
    assert_matches_reference(model, responses, posterior)
    assert_gradient_matches_differences(posterior)


def test_sampling_weights_are_scaled_to_the_effective_sample_size():
    model = ReferenceModel.from_model_option("2pl", 6)
    responses = simulate_responses(model, 50)
    sampling_weights = np.tile([10.0, 30.0], 25)
    posterior = build_posterior(model, responses, sampling_weights=sampling_weights)
    # Kish's effective sample size is 40. The kernel's weights have single precision.
    assert_matches_reference(model, responses, posterior, sampling_weights / 25, tolerance=1e-6)


@pytest.mark.parametrize("model_option", ["2pl", "rasch"])
def test_two_thousand_items_do_not_underflow(model_option):
    model = ReferenceModel.from_model_option(model_option, 2000)
    responses = simulate_responses(model, 12)
    posterior = build_posterior(model, responses, node_count=64, half_width=4)
    assert_matches_reference(model, responses, posterior, tolerance=1e-6)
    _, gradients = posterior.evaluate_with_gradients(draw_positions(posterior, 1))
    assert np.isfinite(gradients).all()


def test_long_runs_of_correct_then_incorrect_responses_do_not_underflow():
    """In item order, the partial product at the final mode would fall out of a double's range."""
    model = ReferenceModel.from_model_option("2pl", 2000)
    responses = simulate_responses(model, 40)
    responses[0] = np.arange(2000) < 900
    posterior = build_posterior(model, responses, node_count=32, half_width=5)
    assert_matches_reference(model, responses, posterior, tolerance=1e-6)


@pytest.mark.parametrize("reference_sd", [1, 0.3, 0.1])
def test_a_small_reference_sd_does_not_truncate_another_group(reference_sd):
    model = ReferenceModel.from_model_option("rasch", 10, group_count=2)
    responses = simulate_responses(model, 200)
    posterior = build_posterior(model, responses, node_count=160, half_width=5)
    wide_grid_posterior = build_posterior(model, responses, node_count=2000, half_width=200)
    layout = posterior.compiled_model.layout
    is_group_sd = np.isin(layout.free.value_indices, layout.variable_indices["group_sd"])
    free_parameters = np.tile(layout.free.initial_values, (3, 1))
    free_parameters[:, is_group_sd] = [[reference_sd, sd] for sd in (0.8, 1, 1.2)]
    positions = posterior.compiled_model.parameters.transform.unconstrain_points(free_parameters)
    actual = posterior.evaluate_log_densities(positions)
    expected = wide_grid_posterior.evaluate_log_densities(positions)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.1)
