import tracemalloc

import numpy as np
import pytest
from scipy import special

import fastirt
from fastirt.analysis.model_fit import residuals
from fastirt.analysis.model_fit.all_checks import assess_model_fit
from fastirt.items.families import get_families
from fastirt.items.simulation import generate_random_bank, simulate_responses
from fastirt.utils.threads import create_thread_pool
from tests.analysis.simulation import (
    Simulation,
    apply_booklet_design,
    build_item_columns,
    fit_and_assess,
)
from tests.support.surveys import fit_quickly, generate_item_bank, simulate_item_columns

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
SHORT_CHAINS = {"iter": 100, "chains": 2}


def assess_short_run(data, **options):
    return assess_model_fit(fit_quickly(data, **options, **SHORT_CHAINS).posterior_view)


def assert_tables_equal(actual, expected):
    assert list(actual) == list(expected)
    for name in actual:
        np.testing.assert_array_equal(actual[name], expected[name])


def assert_no_misfit(assessment):
    """With each flag at the 1% level, chance exceeds these bounds less than once in 1,000."""
    assert np.count_nonzero(assessment.item_fit["flag"]) <= 2
    assert np.mean(assessment.person_fit["flag"] != "") < 0.025
    assert not np.count_nonzero(assessment.local_dependence["flag"])
    assert assessment.is_unidimensional is not False


def load_lsat_responses():
    return fastirt.lsat(iter=10, burn=10, seed=1).file.responses.category_index.reshape(-1, 5)


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl", "grm", "gpcm"])
def test_false_positive_rates_are_nominal(model):
    rng = np.random.default_rng(1)
    bank = generate_random_bank(get_families([model] * 15), 4, rng)
    responses = simulate_responses(bank, rng.standard_normal(900), rng).astype(float)
    assert_no_misfit(fit_and_assess(apply_booklet_design(responses), seed=1, model=model))


def test_empirical_curves_match_the_true_curves():
    simulation = Simulation(4000, 10, seed=2)
    curves = simulation.assess_fit().empirical_curves
    assert curves["n"].reshape(10, 10).sum(axis=1) == pytest.approx(4000)
    true_probabilities = special.expit(
        np.repeat(simulation.slope, 10) * (curves["theta"] - np.repeat(simulation.difficulty, 10))
    )
    assert curves["expected"] == pytest.approx(true_probabilities, abs=0.07)
    assert curves["observed"] == pytest.approx(curves["expected"], abs=0.06)


def test_combined_checks_on_threads_match_the_separate_tables():
    run = fit_quickly(Simulation(300, 8, seed=3).responses, **SHORT_CHAINS)
    with create_thread_pool(3) as parallel_map:
        assessment = assess_model_fit(run.posterior_view, parallel_map)
    assert_tables_equal(assessment.item_fit, run.table("itemfit", threads=1))
    assert_tables_equal(assessment.person_fit, run.table("personfit", threads=1))
    assert_tables_equal(assessment.local_dependence, run.table("dependence", threads=1))


def test_frequency_weights_are_equivalent_to_repeated_rows():
    patterns, counts = np.unique(load_lsat_responses(), axis=0, return_counts=True)
    actual = assess_short_run(build_item_columns(patterns, m=counts), count="m", sampler="marginal")
    expected = assess_short_run(
        build_item_columns(np.repeat(patterns, counts, axis=0)), sampler="marginal"
    )
    for name in ("rmsd", "p", "n"):
        assert actual.item_fit[name] == pytest.approx(expected.item_fit[name], rel=1e-3)
    assert actual.local_dependence["p"] == pytest.approx(expected.local_dependence["p"], rel=1e-3)
    person_p_values = np.repeat(actual.person_fit["p"], counts)
    assert person_p_values == pytest.approx(expected.person_fit["p"], rel=1e-3)
    assert actual.pattern_fit == pytest.approx(expected.pattern_fit, rel=1e-3)


def test_large_frequency_weights_are_subsampled(monkeypatch):
    monkeypatch.setattr(residuals, "MAX_REPEATED_RESPONSES", 10_000)
    responses = Simulation(100_000, 5, seed=4).responses.astype(int)
    patterns, counts = np.unique(responses, axis=0, return_counts=True)
    run = fit_quickly(build_item_columns(patterns, m=counts), count="m", **SHORT_CHAINS)
    assert len(residuals.ResidualSampler(run.posterior_view).respondent_rows) < 2100
    assessment = assess_model_fit(run.posterior_view)
    assert list(assessment.item_fit["n"]) == [100_000] * 5
    assert assessment.item_fit["p"].min() > 1e-4
    assert assessment.local_dependence["p"].min() > 1e-4


def test_sampling_weights_apply_and_are_scale_invariant():
    simulation = Simulation(1200, 12, seed=5)
    responses = simulation.responses
    responses[:600, 1] = responses[:600, 0]
    weights = np.repeat([0.001, 1], 600) * simulation.rng.uniform(0.5, 2, 1200)
    original = assess_short_run(build_item_columns(responses, w=weights), weight="w")
    rescaled = assess_short_run(build_item_columns(responses, w=10 * weights), weight="w")
    assert not np.count_nonzero(original.local_dependence["flag"])
    assert set(original.item_fit["n"]) == {1200}
    assert_tables_equal(original.item_fit, rescaled.item_fit)


def test_checks_condition_on_groups_covariates_and_dif():
    simulation = Simulation(4000, 6, seed=6)
    group = np.arange(4000)[:, None] % 2
    covariate = simulation.rng.standard_normal((4000, 1))
    difficulty = simulation.difficulty + group * np.array([1.5, 1.5, 0, 0, 0, 0])
    responses = simulation.simulate_items(simulation.theta + group + covariate, 1.0, difficulty)
    data = build_item_columns(responses, g=np.array(["a", "b"])[group[:, 0]], x=covariate[:, 0])
    options = {"group": "g", "regress": "x", "model": "rasch"}
    assessment = assess_short_run(data, dif=True, **options)
    assert_no_misfit(assessment)
    assert assessment.local_dependence["p"].min() > 1e-4
    assert assessment.pattern_fit.degrees_of_freedom == 2 * (63 - 7)
    assert assessment.pattern_fit.p_value > 1e-3
    assert assess_short_run(data, **options).pattern_fit.p_value < 1e-6


def test_g2_of_a_1pl_fit_matches_the_lsat_example():
    example = assess_model_fit(fastirt.lsat(iter=300, burn=100, seed=1).posterior_view).pattern_fit
    fitted = assess_short_run(load_lsat_responses(), model="1pl").pattern_fit
    assert (example.degrees_of_freedom, fitted.degrees_of_freedom) == (25, 25)
    assert [example.statistic, fitted.statistic] == pytest.approx([21.8, 21.8], abs=0.5)
    assert example.p_value == pytest.approx(0.648, abs=0.03)


@pytest.mark.parametrize(
    ("model", "parameter_count"),
    [("rasch", 5 + 1), ("3pl", 5 * 3), ("grm", 3 * 3), ("pcm", 3 * 2 + 1), ("rsm", 3 + 1 + 1)],
)
def test_g2_counts_the_free_parameters(model, parameter_count):
    rng = np.random.default_rng(7)
    bank = generate_item_bank(5 if model in ("rasch", "3pl") else 3, model)
    data = simulate_item_columns(bank, rng.standard_normal(1500), rng)
    pattern_fit = assess_short_run(data, model=model).pattern_fit
    assert pattern_fit.degrees_of_freedom == np.prod(bank.category_counts) - 1 - parameter_count
    assert pattern_fit.p_value > 1e-4


def test_g2_is_omitted_for_long_tests_and_missing_responses():
    responses = Simulation(500, 12, seed=8).responses
    assert fit_and_assess(responses, seed=1).pattern_fit is None
    responses[0, 0] = np.nan
    assert fit_and_assess(responses[:, :5], seed=1).pattern_fit is None


def test_bones_has_too_few_persons_for_the_dimensionality_check():
    assessment = assess_model_fit(fastirt.bones(iter=50, burn=10, seed=1).posterior_view)
    assert (len(assessment.item_fit), len(assessment.person_fit)) == (34, 13)
    assert assessment.item_fit["n"].sum() == assessment.person_fit["n"].sum() == 13 * 34 - 20
    assert assessment.is_unidimensional is None
    assert "cannot be assessed" in assessment.dimensionality_message


def test_item_fit_allows_for_the_uncertainty_of_a_bank(tmp_path):
    rng = np.random.default_rng(9)
    bank = generate_item_bank(12, "grm")
    calibration_data = simulate_item_columns(bank, rng.standard_normal(150), rng)
    scoring_data = simulate_item_columns(bank, rng.standard_normal(1500), rng)
    calibration = fit_quickly(calibration_data, **SHORT_CHAINS)
    fastirt.score(scoring_data, calibration, out=tmp_path / "s.h5", iter=10, chains=2, seed=1)
    with fastirt.load(tmp_path / "s.h5") as run:
        assert np.count_nonzero(assess_model_fit(run.posterior_view).item_fit["flag"]) <= 2


def test_peak_memory_does_not_grow_with_the_draw_count(monkeypatch):
    responses = Simulation(50, 2000, seed=10).responses
    run = fit_quickly(responses, iter=32, burn=10, chains=2)
    knot_count = len(residuals.RESPONSE_COUNT_KNOTS)
    peak_bytes = []
    for draw_count in (4, 64):
        monkeypatch.setattr(residuals, "DRAW_COUNT_KNOTS", (draw_count,) * knot_count)
        tracemalloc.start()
        assess_model_fit(run.posterior_view)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] - peak_bytes[0] < 60 * responses.size  # under 1 byte per draw and cell
