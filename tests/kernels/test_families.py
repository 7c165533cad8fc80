"""Category probabilities and imputed responses, compared with the reference model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from fastirt.items.bank import BankParameters
from fastirt.items.families import ITEM_FAMILIES, get_families
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.kernels.model.impute import draw_categories
from tests.support.monte_carlo import read_reference_table
from tests.support.reference_model import ReferenceModel, compute_log_probabilities


def build_item_set(family_names, category_counts):
    return ItemParameterIndex(get_families(family_names), np.array(category_counts)).kernel_items


def pack_parameters(parameters):
    return BankParameters(*parameters.values()).packed[0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from(tuple(ITEM_FAMILIES)), min_size=1, max_size=4),
    st.integers(2, 9),
    st.integers(1, 150),
    st.integers(0, 2**32),
)
def test_probabilities_match_the_reference_model(family_names, category_count, theta_count, seed):
    rng = np.random.default_rng(seed)
    item_count = len(family_names)
    model = ReferenceModel.from_model_option(
        ",".join(family_names), item_count, category_count, priors=["intercept=normal(0,4)"]
    )
    parameters = model.draw_from_prior(1, rng)
    theta = rng.normal(0, 2, theta_count)
    parameters["slope"] *= rng.choice([-1, 1], item_count)
    items = build_item_set(model.family_names, model.category_counts)
    expected = np.vstack(
        [
            model.compute_item_log_probabilities(parameters, item_index, theta[None])[:, 0]
            for item_index in range(item_count)
        ]
    )
    actual = np.log(items.compute_probabilities(pack_parameters(parameters), theta))
    np.testing.assert_allclose(actual, np.maximum(expected, -600), rtol=0, atol=1e-8)


def test_graded_probabilities_are_accurate_in_both_tails():
    theta = np.array([-50.0, -20, 0, 20, 50])
    intercepts = np.array([4.0, 3.9, -6])
    values = np.array([8, *intercepts, -np.inf])
    probabilities = build_item_set(["grm"], [4]).compute_probabilities(values, theta)
    logits = 8 * theta + intercepts[:, None]
    lower_tail = -np.diff(special.expit(logits), axis=0)[:, :2]
    upper_tail = np.diff(special.expit(-logits), axis=0)[:, 3:]
    np.testing.assert_allclose(probabilities[1:3, :2], lower_tail, rtol=1e-11)
    np.testing.assert_allclose(probabilities[1:3, 3:], upper_tail, rtol=1e-11)
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, rtol=1e-13)


def test_reference_model_reproduces_the_exact_bones_age():
    """Validate the reference model itself, which the other tests rely on."""
    theta = np.linspace(-5, 30, 3501)
    grades = read_reference_table("bones_grades").tolist()[0]
    item_rows = read_reference_table("bones_items").tolist()
    log_density = -(theta**2) / 2000
    for (_, slope, category_count, *thresholds), grade in zip(item_rows, grades, strict=True):
        intercepts = -slope * np.array([thresholds[: category_count - 1]])
        log_probabilities = compute_log_probabilities(
            "grm", np.array([slope]), intercepts, None, theta[None]
        )
        log_density += log_probabilities[grade - 1, 0]
    mean = np.average(theta, weights=np.exp(log_density))
    assert mean == pytest.approx(read_reference_table("exact_bones")["mean"][0], abs=1e-5)


def test_imputed_categories_invert_the_distribution_of_each_response():
    rng = np.random.default_rng(1)
    row_count = 700  # more than two of the kernel's chunks
    model = ReferenceModel.from_model_option(
        "3pl,grm,gpcm,rasch", 4, 5, priors=["intercept=normal(0,1.5)"]
    )
    parameters = model.draw_from_prior(1, rng)
    items = build_item_set(model.family_names, model.category_counts)
    item_indices = np.array([2, 0, 1, 1, 3])
    person_indices = np.array([1, 1, 0, 2, 2])
    theta = rng.normal(size=(row_count, 3))
    uniforms = rng.random((row_count, 5))
    uniforms[:2] = [[0], [1 - 2**-53]]
    actual = draw_categories(
        items, pack_parameters(parameters), item_indices, person_indices, theta, uniforms
    )
    for column, item_index in enumerate(item_indices):
        log_probabilities = model.compute_item_log_probabilities(
            parameters, item_index, theta[None, :, person_indices[column]]
        )
        cdf = np.cumsum(np.exp(log_probabilities)[:, 0], axis=0)
        expected = np.sum(uniforms[:, column] >= cdf[:-1], axis=0)
        np.testing.assert_array_equal(actual[:, column], expected)
        assert set(actual[:, column]) == set(range(model.category_counts[item_index]))
