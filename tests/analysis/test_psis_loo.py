import numpy as np
import pytest
from scipy import special, stats

import fastirt
from fastirt import ComparisonWarning
from fastirt.analysis.comparison import psis_loo
from fastirt.analysis.comparison.psis_loo import compute_pointwise_loo
from tests.analysis.simulation import Simulation, build_item_columns
from tests.support.surveys import fit_quickly, flatten_draws

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
SHORT_CHAINS = {"iter": 100, "chains": 2}


def compute_rasch_likelihoods(run, pattern):
    """Return the probability of `pattern` at each draw of `run`, by a Riemann sum over theta."""
    nodes = np.linspace(-6, 6, 61)
    theta = flatten_draws(run, "group_sd")[:, :, None] * nodes
    logits = theta + flatten_draws(run, "intercept")[:, :, None]
    conditional_probabilities = special.expit(logits * (2 * pattern[:, None] - 1)).prod(axis=1)
    return conditional_probabilities @ stats.norm.pdf(nodes) * (nodes[1] - nodes[0])


def test_elpd_matches_refitting_without_each_person():
    responses = Simulation(24, 5, seed=1).responses
    options = {"model": "rasch", "iter": 1000, "chains": 2}
    result = compute_pointwise_loo(fit_quickly(responses, **options).posterior_view)
    _, first_rows, pattern_indices = np.unique(
        responses, axis=0, return_index=True, return_inverse=True
    )
    pattern_probabilities = []
    for row in first_rows:
        refit = fit_quickly(np.delete(responses, row, axis=0), seed=row, **options)
        pattern_probabilities.append(compute_rasch_likelihoods(refit, responses[row]).mean())
    expected = np.log(pattern_probabilities)[pattern_indices]
    assert result.elpd == pytest.approx(expected, abs=0.25)
    assert result.elpd.sum() == pytest.approx(expected.sum(), abs=1)
    assert result.lpd.sum() - expected.sum() > 3.5  # so the in-sample density would fail


def test_table_is_sorted_by_elpd_with_differences_and_errors(run_command):
    simulation = Simulation(800, 8, seed=3)
    slope = np.tile([0.6, 2.5], 4)
    responses = simulation.simulate_items(simulation.theta, slope, simulation.difficulty / 2)
    runs = [
        fit_quickly(responses, model=model, out=f"{model}.h5", iter=500)
        for model in ("rasch", "2pl")
    ]
    table = fastirt.compare(runs[0], "2pl.h5")
    assert list(table["run"]) == ["2pl.h5", "rasch.h5"]
    assert table["p_loo"] == pytest.approx([16, 9], abs=2.5)
    rasch_elpd, two_pl_elpd = (compute_pointwise_loo(run.posterior_view).elpd for run in runs)
    differences = rasch_elpd - two_pl_elpd
    assert table["difference"] == pytest.approx([0, differences.sum()])
    assert table["difference_se"][1] == pytest.approx(np.std(differences, ddof=1) * 800**0.5)
    assert list(table["high_k"]) == [0, 0]
    command_line = "compare rasch.h5 2pl.h5 --out both.csv"
    assert "2pl.h5 predicts best" in run_command(command_line).stdout
    assert "exists already" in run_command(command_line, status=2).stderr
    assert "cannot distinguish" in run_command("compare 2pl.h5 2pl.h5").stdout
    assert "at least two runs" in run_command("compare 2pl.h5", status=2).stderr


def test_smoothing_nearly_uniform_weights_has_a_negligible_effect(monkeypatch):
    posterior = fit_quickly(Simulation(1500, 7, seed=4).responses, **SHORT_CHAINS).posterior_view
    partly_smoothed = compute_pointwise_loo(posterior)
    monkeypatch.setattr(psis_loo, "SMOOTHING_THRESHOLD", 0)
    fully_smoothed = compute_pointwise_loo(posterior)
    assert np.isnan(partly_smoothed.pareto_k).mean() > 0.8
    assert not np.isnan(fully_smoothed.pareto_k).any()
    assert partly_smoothed.elpd.sum() == pytest.approx(fully_smoothed.elpd.sum(), abs=0.3)


def test_frequency_weights_are_equivalent_to_repeated_rows():
    def compare_models(data, **options):
        runs = [
            fit_quickly(data, model=model, **options, **SHORT_CHAINS) for model in ("rasch", "2pl")
        ]
        return fastirt.compare(*runs)

    patterns, counts = np.unique(Simulation(500, 4, seed=5).responses, axis=0, return_counts=True)
    actual = compare_models(build_item_columns(patterns, m=counts), count="m")
    expected = compare_models(np.repeat(patterns, counts, axis=0))
    for name in ("elpd", "se", "difference", "difference_se", "p_loo"):
        assert actual[name] == pytest.approx(expected[name], rel=1e-3)


def test_runs_on_different_data_are_rejected():
    responses = Simulation(200, 6, seed=6).responses
    run = fit_quickly(responses, **SHORT_CHAINS)
    modified_responses = responses.copy()
    modified_responses[6, 2] = 1 - modified_responses[6, 2]
    alternating_weights = 1 + np.arange(200) % 2
    for data, options, reason in [
        (responses[1:], {}, "200 and 199 rows"),
        (responses[:, :5], {}, "only one has responses to item 'item6'"),
        (modified_responses, {}, "responses in row 7"),
        (build_item_columns(responses, m=alternating_weights), {"count": "m"}, "counts in row 2"),
        (build_item_columns(responses, w=alternating_weights), {"weight": "w"}, "weights in row 1"),
    ]:
        with pytest.raises(fastirt.InputError, match=f"run 1 and run 2 .* different .*{reason}"):
            fastirt.compare(run, fit_quickly(data, **options, iter=4, burn=10, chains=1))
    reordered_columns = dict(reversed(build_item_columns(responses).items()))
    reordered_run = fit_quickly(reordered_columns, signed=True, reverse="item1", **SHORT_CHAINS)
    assert fastirt.compare(run, reordered_run)["difference"][1] > -5


def test_influential_persons_cause_a_pareto_k_warning():
    run = fit_quickly(Simulation(15, 150, seed=7).responses, **SHORT_CHAINS)
    with pytest.warns(ComparisonWarning, match="Pareto k is too high"):
        assert fastirt.compare(run, run)["high_k"][0] > 7


def test_fixed_items_have_no_effective_parameters():
    run = fastirt.bones(iter=20, burn=10, seed=1)
    table = fastirt.compare(run, run)
    assert table["p_loo"][0] == table["high_k"][0] == 0


def test_too_few_draws_are_rejected():
    run = fastirt.lsat(iter=10, burn=10, seed=1)
    with pytest.raises(fastirt.InputError, match="has 40 draws"):
        fastirt.compare(run, run)


def test_rows_with_a_count_of_0_are_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patterns, counts = np.unique(Simulation(500, 4, seed=5).responses, axis=0, return_counts=True)
    counts[[0, 5]] = 0
    run = fit_quickly(build_item_columns(patterns, m=counts), count="m", **SHORT_CHAINS)
    for file_name, is_included in [("all.h5", counts >= 0), ("some.h5", counts > 0)]:
        data = build_item_columns(patterns[is_included], m=counts[is_included])
        fastirt.score(data, run, count="m", out=file_name, iter=20)
    for runs in [(run, "all.h5", "some.h5"), ("all.h5", "some.h5", run)]:
        table = fastirt.compare(*runs)
        run_names = table["run"].tolist()
        for name in ("elpd", "se", "difference"):
            expected = table[name][run_names.index("some.h5")]
            assert table[name][run_names.index("all.h5")] == pytest.approx(expected, abs=1e-6)
