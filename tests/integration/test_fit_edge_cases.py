"""Extreme data converge with the default settings, and unidentified models are rejected."""

import numpy as np
import pytest

import fastirt
from fastirt.items.families import ITEM_FAMILIES
from tests.support.monte_carlo import is_standard_normal
from tests.support.reference_model import ReferenceModel

TYPICAL_PRIORS = ["slope=lognormal(0.2,0.3)", "intercept=normal(0,1.2)", "sd=lognormal(0,0.1)"]


def simulate_data(model_option, person_count, item_count, category_count=4):
    """Return a matrix of responses and the true parameters."""
    rng = np.random.default_rng(1)
    model = ReferenceModel.from_model_option(
        model_option, item_count, category_count, priors=TYPICAL_PRIORS
    )
    true_parameters = model.draw_from_prior(1, rng)
    responses = model.simulate_responses(true_parameters, person_count, rng)
    return responses.astype(float), true_parameters


def fit_and_assert_convergence(responses, **options):
    run = fastirt.fit(responses, seed=1, **options)
    assert run.converged
    assert all(np.isfinite(draws).all() for draws in run.posterior.values())
    return run


def compute_z_scores(run, true_parameters, name):
    draws = run.posterior[name]
    return (draws.mean(axis=(0, 1)) - true_parameters[name][0]) / draws.std(axis=(0, 1))


@pytest.mark.parametrize("model", ITEM_FAMILIES)
def test_fit_handles_a_constant_item_empty_rows_and_extreme_scores(model):
    responses, _ = simulate_data(model, 200, 8)
    max_score = responses.max()
    responses[:5] = np.nan
    responses[5:25] = max_score
    responses[25:40] = 0
    responses[5:, 0] = max_score
    run = fit_and_assert_convergence(responses, model=model)
    persons = run.table("persons")
    items = run.table("items")
    assert items["b1"][0] < items["b1"][1:].min()
    assert "item1" in run.attrs["notes"]
    assert persons["n"][:6].tolist() == [0] * 5 + [8]
    assert np.isnan(persons["theta"][:5]).all()
    assert np.all(persons["theta"][5:25] == persons["theta"][5:].max())
    assert np.all(persons["theta"][25:40] == persons["theta"][5:].min())
    assert np.isfinite(persons["upper"][5:] - persons["lower"][5:]).all()


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_constant_item_does_not_delay_convergence(model):
    responses, _ = simulate_data(model, 300, 8)
    responses[:, 0] = 1
    runs = [fastirt.fit(responses, model=model, seed=seed, keep_theta=0) for seed in range(8)]
    assert max(run.file.draw_count for run in runs) < 2500


@pytest.mark.parametrize("model", ITEM_FAMILIES)
def test_intercepts_are_recovered_from_thirty_persons(model):
    responses, true_parameters = simulate_data(model, 30, 8)
    categories = range(int(responses.max()) + 1)
    run = fit_and_assert_convergence(responses, model=model, categories=categories)
    assert is_standard_normal(compute_z_scores(run, true_parameters, "intercept"))


@pytest.mark.parametrize("model", ["grm", "pcm", "rsm", "gpcm"])
def test_unobserved_categories_keep_their_thresholds(model):
    """On a scale of 1..4, the first item has no 1 and the second has no 3."""
    responses = simulate_data(model, 200, 6)[0] + 1
    responses[responses[:, 0] == 1, 0] = 2
    responses[responses[:, 1] == 3, 1] = 2
    run = fit_and_assert_convergence(responses, model=model, categories="1,2,3,4")
    expected_labels = [
        f"item{number}:{category}|{category + 1}"
        for number in range(1, 7)
        for category in (1, 2, 3)
    ]
    assert run.posterior.labels("intercept").tolist() == expected_labels
    assert "1 in item1, 3 in item2" in run.attrs["notes"]
    assert "depend on the prior" in run.attrs["notes"]
    new_scores = fastirt.score({"item2": [1, 2, 3, 4]}, run)["theta"]
    assert np.all(np.diff(new_scores) > 0)


def test_rating_scale_keeps_a_highest_category_that_one_item_lacks():
    responses, _ = simulate_data("rsm", 200, 6)
    responses[responses[:, 0] == 3, 0] = 2
    items = fit_and_assert_convergence(responses, model="rsm").table("items")
    threshold_ranges = items["b3"] - items["b1"]
    np.testing.assert_allclose(threshold_ranges, threshold_ranges[1])


def test_responses_from_one_to_five_have_four_thresholds():
    responses, _ = simulate_data("grm", 200, 4, category_count=5)
    run = fit_and_assert_convergence(responses + 1)
    items = run.table("items")
    assert "b4" in items.columns
    assert "b5" not in items.columns
    assert set(items["categories"].tolist()) == {"1|2|3|4|5"}
    assert "1..5" in run.attrs["notes"]


def test_twelve_hundred_items_are_fitted_by_gibbs():
    responses, true_parameters = simulate_data("2pl", 60, 1200)
    run = fit_and_assert_convergence(responses)
    assert run.attrs["sampler"] == "gibbs"
    assert np.mean(np.abs(compute_z_scores(run, true_parameters, "intercept")) < 2) > 0.9


def test_parameters_are_recovered_from_booklets_with_86_percent_missing():
    responses, true_parameters = simulate_data("2pl", 2100, 70)
    responses[(np.arange(70) // 5 - np.arange(2100)[:, None]) % 14 > 1] = np.nan
    run = fit_and_assert_convergence(responses)
    assert "85.7% missing" in run.attrs["notes"]
    assert is_standard_normal(
        [compute_z_scores(run, true_parameters, name) for name in ("slope", "intercept")]
    )


def test_guttman_scale_gives_ordered_difficulties():
    run = fit_and_assert_convergence((np.arange(180)[:, None] // 20 > np.arange(8)).astype(int))
    assert np.all(np.diff(run.table("items")["b1"]) > 0)


def keep_one_response_per_person(responses):
    return np.where(np.arange(len(responses))[:, None] % 6 == np.arange(6), responses, np.nan)


@pytest.mark.parametrize(
    ("modify_responses", "options", "message"),
    [
        (lambda _: np.array([[0, 1, 0, 0], [1, 1, 1, 0]]), {}, "at least 3"),
        (keep_one_response_per_person, {}, "share no items"),
        (lambda matrix: matrix * (np.arange(6) == 0), {}, "only one of the items"),
        (lambda matrix: matrix[:, :2], {}, "too few for 2pl.*--model rasch"),
        (lambda matrix: matrix[:, :3], {"model": "3pl"}, "too few for 3pl.*--model 2pl"),
        (
            lambda matrix: matrix[:, :3] + matrix[:, 3:],
            {"model": "2pl"},
            "'item1' has 3 response categories.*2pl,grm",
        ),
        (np.asarray, {"model": "4pl"}, "'4pl' is unknown; the models are rasch"),
        (np.asarray, {"model": "2pl,3pl"}, "one for binary items and one for the others"),
    ],
)
def test_invalid_data_or_model_is_rejected(modify_responses, options, message):
    responses, _ = simulate_data("2pl", 200, 6)
    with pytest.raises(fastirt.InputError, match=message):
        fastirt.fit(modify_responses(responses), **options)


@pytest.mark.parametrize(
    ("item_count", "model"), [(2, "rasch"), (2, "1pl"), (3, "2pl"), (4, "3pl")]
)
def test_shortest_identified_test_converges(item_count, model):
    responses, _ = simulate_data(model, 300, item_count)
    fit_and_assert_convergence(responses, model=model)


def test_reaching_max_iter_warns_and_returns_the_run():
    responses, _ = simulate_data("2pl", 100, 4)
    with pytest.warns(fastirt.ConvergenceWarning, match=r"slope\[item\d\] \(ESS \d+"):
        run = fastirt.fit(responses, sampler="gibbs", max_iter=40, seed=1)
    assert not run.converged
    assert run.posterior["slope"].shape == (4, 40, 4)


@pytest.mark.parametrize("sampler", ["marginal", "gibbs"])
def test_fit_is_invariant_to_the_origin_of_the_anchors(sampler):
    responses, true_parameters = simulate_data("2pl", 300, 8)
    slope = true_parameters["slope"][0]
    intercept = true_parameters["intercept"][0]
    centered_means = []
    for origin in (0, 1000):
        bank = {"a": slope, "b": origin - intercept / slope}
        run = fit_and_assert_convergence(
            responses, anchor=bank, prior=f"theta=normal({origin},1)", sampler=sampler
        )
        np.testing.assert_allclose(run.posterior["difficulty"][0, 0], bank["b"])
        centered_means.append(run.posterior["group_mean"].mean() - origin)
    assert centered_means[1] == pytest.approx(centered_means[0], abs=0.02)
