import numpy as np
import pytest
from scipy import special, stats

import fastirt
from fastirt.analysis.comparison import pointwise_likelihood
from fastirt.analysis.comparison.pointwise_likelihood import PointwiseLikelihood
from tests.support.reference_model import compute_log_probabilities
from tests.support.surveys import (
    fit_quickly,
    flatten_draws,
    generate_item_bank,
    simulate_item_columns,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
THETA_GRID = np.linspace(-30, 30, 1201)


def build_likelihood(data, **options):
    """Fit `data` with DIF and four draws, and return the run and its pointwise likelihood."""
    run = fit_quickly(data, group="g", dif=True, iter=4, burn=30, chains=1, **options)
    return run, PointwiseLikelihood(run.posterior_view, run.posterior_view.select_draws(4))


@pytest.mark.parametrize("model", ["3pl", "grm", "gpcm"])
def test_likelihood_uses_each_persons_population_and_group_items(model):
    rng = np.random.default_rng(2)
    bank = generate_item_bank(5, model)
    groups = np.arange(200) % 2
    covariate = rng.standard_normal(200)
    data = simulate_item_columns(bank, rng.normal(covariate + groups, 1 + groups / 2), rng)
    responses = np.column_stack([data[item] for item in bank.items]).astype(int)
    is_missing = np.zeros(responses.shape, bool)
    is_missing[::3, 0] = True
    data["item1"] = np.where(is_missing[:, 0], np.nan, responses[:, 0])
    data |= {"g": np.array(["a", "b"])[groups], "x": covariate}
    run, likelihood = build_likelihood(data, model=model, regress="x")
    actual = likelihood.compute_log_likelihoods(np.arange(200))
    for draw_index, person_index in np.ndindex(4, 6):
        draw = {name: flatten_draws(run, name)[draw_index] for name in run.posterior}
        group = groups[person_index]
        centered_covariate = covariate[person_index] - covariate.mean()
        mean = draw["group_mean"][group] + draw["coef"][0] * centered_covariate
        log_density = stats.norm.logpdf(THETA_GRID, mean, draw["group_sd"][group])
        for item_index in np.flatnonzero(~is_missing[person_index]):
            is_item_threshold = bank.parameter_index.threshold_item_indices == item_index
            intercept = draw["intercept"][is_item_threshold] + draw["dif"][5 * group + item_index]
            guessing = draw["guessing"][[item_index]] if model == "3pl" else None
            log_probabilities = compute_log_probabilities(
                model, draw["slope"][[item_index]], intercept[None], guessing, THETA_GRID
            )
            log_density += log_probabilities[responses[person_index, item_index], 0]
        expected = special.logsumexp(log_density) + np.log(THETA_GRID[1] - THETA_GRID[0])
        assert actual[draw_index, person_index] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", ["1pl", "rasch,pcm", "rsm"])
def test_shared_integrals_of_equal_sum_scores_match_separate_integrals(model):
    simulated = fastirt.simulate(persons=300, items=6, model=model, blank=0.1, seed=1)
    rows = np.arange(300)
    _, likelihood = build_likelihood(simulated.columns | {"g": rows % 2}, model=model)
    assert len(set(likelihood.representative_rows)) < 250
    shared_result = likelihood.compute_log_likelihoods(rows)
    likelihood.representative_rows = None
    np.testing.assert_allclose(shared_result, likelihood.compute_log_likelihoods(rows), atol=1e-6)


def test_grid_from_pilot_draws_matches_the_grid_from_all_draws(monkeypatch):
    data = fastirt.simulate(persons=100, items=6, seed=1)
    posterior = fit_quickly(data, iter=50, chains=1).posterior_view
    parameter_draws = posterior.select_draws(50)
    rows = np.arange(100)
    actual = PointwiseLikelihood(posterior, parameter_draws).compute_log_likelihoods(rows)
    monkeypatch.setattr(pointwise_likelihood, "PILOT_DRAW_COUNT", 50)
    expected = PointwiseLikelihood(posterior, parameter_draws).compute_log_likelihoods(rows)
    np.testing.assert_allclose(actual, expected, atol=1e-3)
