"""The Bones example, compared with its exact posterior."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special

import fastirt
import fastirt.examples
from tests.support.monte_carlo import (
    GridDistribution,
    compute_distribution_z,
    compute_mean_z,
    is_standard_normal,
    read_reference_table,
)

EXACT_AGES = read_reference_table("exact_bones")
EXACT_IMPUTATIONS = read_reference_table("exact_bones_imputed")
CELL_LABELS = [f"{child}:{item}" for child, item in EXACT_IMPUTATIONS[["child", "item"]].tolist()]
BUNDLED_DIRECTORY = Path(fastirt.examples.__file__).parent


@pytest.fixture(scope="module")
def run():
    with fastirt.bones(iter=25_000, seed=1) as bones_run:
        yield bones_run


def test_ages_have_the_exact_means_sds_and_quantiles(run):
    theta = run.posterior["theta"]
    assert is_standard_normal(compute_distribution_z(theta, EXACT_AGES))
    perturbed_means = EXACT_AGES["mean"] + 0.02 * EXACT_AGES["sd"]
    assert not is_standard_normal(compute_mean_z(theta, perturbed_means))


def test_draws_are_independent_across_iterations_children_and_chains(run):
    theta = np.hstack(list(run.posterior["theta"]))
    correlations = np.corrcoef(np.hstack([theta[1:], theta[:-1]]), rowvar=False)
    off_diagonal = correlations[np.triu_indices(len(correlations), 1)]
    assert is_standard_normal(off_diagonal * np.sqrt(len(theta)))


def test_imputed_grades_have_the_exact_probabilities(run):
    labels = run.posterior_predictive.labels("grade").tolist()
    assert labels == list(dict.fromkeys(CELL_LABELS))
    cell_indices = [labels.index(label) for label in CELL_LABELS]
    grades = run.posterior_predictive["grade"][:, :, cell_indices]
    proportions = np.mean(grades == EXACT_IMPUTATIONS["grade"], axis=(0, 1))
    expected = EXACT_IMPUTATIONS["probability"]
    standard_errors = np.sqrt(expected * (1 - expected) / grades[:, :, 0].size)
    assert is_standard_normal((proportions - expected) / standard_errors)
    table = run.table("imputed")
    tabulated_proportions = [
        table[f"p{grade}"][cell_index]
        for grade, cell_index in zip(EXACT_IMPUTATIONS["grade"], cell_indices, strict=True)
    ]
    np.testing.assert_allclose(tabulated_proportions, proportions)


def test_grade_is_imputed_at_the_age_from_the_same_iteration(run):
    cell_index = run.posterior_predictive.labels("grade").tolist().index("11:3")
    theta = run.posterior["theta"][:, :, 10]
    item = read_reference_table("bones_items")[2]
    probability = special.expit(item["delta"] * (theta - item["gamma1"]))
    residuals = run.posterior_predictive["grade"][:, :, cell_index] - 1 - probability
    assert is_standard_normal(compute_mean_z(residuals * (theta - theta.mean()), 0))


def test_bundled_lists_are_the_defaults():
    inits_paths = [BUNDLED_DIRECTORY / f"bones.inits{chain}.txt" for chain in (1, 2)]
    default_run = fastirt.bones(seed=2)
    explicit_run = fastirt.bones(BUNDLED_DIRECTORY / "bones.data.txt", inits=inits_paths, seed=2)
    np.testing.assert_array_equal(default_run.posterior["theta"], explicit_run.posterior["theta"])
    assert default_run.file.read_inputs().initial_values.shape == (2, 13)


def test_ages_are_exact_when_only_the_prior_bounds_them(tmp_path):
    data_path = tmp_path / "data.txt"
    data_path.write_text(
        "list(delta=c(8, 1), ncat=c(3, 2), gamma=structure(.Data=c(2, 5, 9, NA), .Dim=c(2, 2)),"
        "grade=structure(.Data=c(3, 2, 1, NA, NA, NA), .Dim=c(3, 2)))"
    )
    inits_path = tmp_path / "inits.txt"
    inits_path.write_text("list(theta=c(-500, 500, NA))")
    theta = fastirt.bones(data_path, inits=inits_path, seed=3).posterior["theta"].reshape(-1, 3)
    age = np.linspace(-200, 200, 40_001)
    log_likelihoods = (
        special.log_expit(8 * (age - 5)) + special.log_expit(age - 9),
        special.log_expit(-8 * (age - 2)),
        0,
    )
    for draws, log_likelihood in zip(theta.T, log_likelihoods, strict=True):
        assert GridDistribution(age, log_likelihood - age**2 / 2000).is_consistent_with(draws)


def test_marginal_sampler_is_rejected():
    with pytest.raises(fastirt.InputError, match="only theta is sampled"):
        fastirt.bones(sampler="marginal")
