"""The LSAT example, compared with its exact posterior."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import fastirt
from fastirt.sampling.marginal.maximum_likelihood import estimate_rasch_parameters
from tests.support.monte_carlo import (
    compute_distribution_z,
    compute_mean_and_mcse,
    compute_mean_z,
    is_standard_normal,
    is_uniform,
    read_reference_table,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")

EXACT_PARAMETERS = read_reference_table("exact_lsat")
EXACT_PATTERNS = read_reference_table("exact_lsat_patterns")
RESPONSE_PATTERNS = np.column_stack([EXACT_PATTERNS[f"item{number}"] for number in range(1, 6)])
ITERATION_COUNTS = {"hybrid": 2000, "gibbs": 4000, "marginal": 3000}


@pytest.fixture(scope="module", params=ITERATION_COUNTS)
def run(request):
    sampler = request.param
    with fastirt.lsat(
        sampler=sampler, iter=ITERATION_COUNTS[sampler], burn=300, seed=1
    ) as lsat_run:
        yield lsat_run


def stack_parameters(run):
    return np.dstack([run.posterior[name] for name in ("alpha", "a", "beta")])


def has_posterior_means(run, expected_means):
    return is_standard_normal(compute_mean_z(stack_parameters(run), expected_means))


def compute_mml_estimates(run):
    return estimate_rasch_parameters(run.posterior_view.compiled_model)


def write_data_list(path, patterns, counts):
    cells = ",".join(map(str, np.ravel(patterns)))
    pattern_count, item_count = np.shape(patterns)
    response = f"structure(.Data=c({cells}), .Dim=c({pattern_count},{item_count}))"
    path.write_text(f"list(m=c({','.join(map(str, counts))}), response={response})")
    return path


def fit_three_items(path, counts):
    write_data_list(path, list(itertools.product([0, 1], repeat=3)), counts)
    return fastirt.lsat(path, iter=20, burn=20, sampler="gibbs", seed=1)


def test_parameters_have_the_exact_means_sds_and_quantiles(run):
    assert run.converged
    assert is_standard_normal(compute_distribution_z(stack_parameters(run), EXACT_PARAMETERS))
    assert not has_posterior_means(run, EXACT_PARAMETERS["mean"] + 0.1 * EXACT_PARAMETERS["sd"])


def test_theta_has_the_exact_mean_and_sd_for_each_pattern(run):
    theta = run.posterior["theta"].astype(float)
    observed_patterns = EXACT_PATTERNS[EXACT_PATTERNS["count"] > 0]
    counts = observed_patterns["count"]
    first_persons = np.cumsum(counts) - counts
    squared_deviations = (theta - np.repeat(observed_patterns["theta_mean"], counts)) ** 2
    means = np.add.reduceat(theta, first_persons, axis=2) / counts
    variances = np.add.reduceat(squared_deviations, first_persons, axis=2) / counts
    assert is_standard_normal(compute_mean_z(means, observed_patterns["theta_mean"]))
    assert is_standard_normal(compute_mean_z(variances, observed_patterns["theta_sd"] ** 2))


def test_pattern_probabilities_and_g2_are_exact(run):
    probabilities = run.posterior["pattern_probability"]
    expected = EXACT_PATTERNS["probability"]
    expected_labels = ["".join(map(str, pattern)) for pattern in RESPONSE_PATTERNS]
    assert run.posterior.labels("P_theta").tolist() == expected_labels
    assert is_standard_normal(compute_mean_z(probabilities, expected))
    assert is_standard_normal(compute_mean_z(run.posterior["P_theta"], expected))
    # The Monte Carlo error of G2, by the delta method.
    _, g2_mcse = compute_mean_and_mcse(2 * probabilities @ (EXACT_PATTERNS["count"] / expected))
    expected_g2 = read_reference_table("exact_lsat_g2")["G2"][0]
    assert is_standard_normal((run.attrs["G2"] - expected_g2) / g2_mcse)
    assert run.attrs["G2_df"] == 25


def test_theta_new_is_standard_normal_and_determines_p_theta(run):
    theta = run.posterior["theta_new"]
    assert is_uniform(stats.norm.cdf(theta.ravel()))
    logits = (run.posterior["beta"] * theta)[:, :100, None] - run.posterior["alpha"][:, :100]
    p_correct = special.expit(logits)[:, :, None]
    expected = np.where(RESPONSE_PATTERNS, p_correct, 1 - p_correct).prod(axis=3)
    np.testing.assert_allclose(run.posterior["P_theta"][:, :100], expected, rtol=1e-10)


def test_mml_estimates_are_computed_and_printed():
    run = fastirt.lsat(iter=10, burn=10)
    np.testing.assert_allclose(compute_mml_estimates(run), EXACT_PARAMETERS["mml"], atol=2e-5)
    last_cells = {line.split()[0]: line.split()[-1] for line in str(run).splitlines() if line}
    printed_estimates = [last_cells[name] for name in EXACT_PARAMETERS["parameter"]]
    assert printed_estimates == [f"{estimate:.3f}" for estimate in EXACT_PARAMETERS["mml"]]


@pytest.mark.parametrize(
    "counts",
    [[0, 0, 0, 0, 20, 10, 10, 20], [20, 0, 0, 0, 0, 0, 0, 20], [20, 10, 0, 10, 0, 0, 0, 20]],
    ids=["constant item", "only extreme scores", "Guttman scale"],
)
def test_infinite_mml_estimates_are_nan(tmp_path, counts):
    run = fit_three_items(tmp_path / "data.txt", counts)
    assert np.isnan(compute_mml_estimates(run)).all()
    assert "no finite maximum" in str(run)


def test_mml_slope_is_zero_for_independent_items(tmp_path):
    run = fit_three_items(tmp_path / "data.txt", [10, 10, 10, 10, 30, 30, 30, 30])
    estimates = compute_mml_estimates(run)
    np.testing.assert_allclose(estimates[[0, 1, 2, -1]], [-np.log(3), 0, 0, 0], atol=0.02)


def test_reverse_scored_data_negate_alpha(tmp_path):
    """The data list also omits the two patterns with count 0."""
    is_observed = EXACT_PATTERNS["count"] > 0
    data_path = write_data_list(
        tmp_path / "data.txt",
        1 - RESPONSE_PATTERNS[is_observed],
        EXACT_PATTERNS["count"][is_observed],
    )
    run = fastirt.lsat(data_path, sampler="marginal", keep_theta=0, seed=2)
    assert has_posterior_means(run, EXACT_PARAMETERS["mean"] * np.append(-np.ones(10), 1))
    assert run.attrs["G2"] == pytest.approx(21.776, abs=0.1)
    assert run.attrs["G2_df"] == 25


def test_degrees_of_freedom_may_exceed_the_integer_range(tmp_path):
    rng = np.random.default_rng(1)
    patterns = (rng.normal(size=(30, 1)) + rng.logistic(size=(30, 70)) > 0).astype(int)
    run = fastirt.lsat(write_data_list(tmp_path / "data.txt", patterns, [1] * 30), iter=10, burn=10)
    assert run.attrs["G2_df"] == 2.0**70


def test_inits_apply_to_one_chain_each_and_do_not_bias_the_posterior(tmp_path):
    inits_path = tmp_path / "inits.txt"
    inits_path.write_text("list(alpha=c(9, 9, NA, -9, -9), beta=25)")
    beta = fastirt.lsat(inits=inits_path, sampler="gibbs", iter=1, burn=0, seed=3).posterior["beta"]
    assert beta[0, 0] > 2 > beta[1:, 0].max()
    run = fastirt.lsat(inits=[inits_path] * 4, iter=500, burn=300, keep_theta=0, seed=3)
    assert has_posterior_means(run, EXACT_PARAMETERS["mean"])


def test_chain_converges_from_inits_whose_likelihood_underflows(tmp_path):
    inits_path = tmp_path / "inits.txt"
    inits_path.write_text("list(alpha=c(300, 300, 300, 300, 300), beta=0.01)")
    run = fastirt.lsat(inits=inits_path, iter=300, burn=300, keep_theta=0, seed=3)
    assert has_posterior_means(run, EXACT_PARAMETERS["mean"])


def test_more_inits_than_chains_are_rejected():
    with pytest.raises(fastirt.InputError, match="--inits is given 2 times, but --chains is 1"):
        fastirt.lsat(inits=["a.txt", "b.txt"], chains=1)
