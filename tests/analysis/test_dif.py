"""Estimation, identification and reporting of differential item functioning (DIF)."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fastirt import InputError
from fastirt.analysis.invariance.dif import MODERATE_DIF, adjust_p_values
from fastirt.model.compiled import CompiledModel
from fastirt.model.identification.dif_centering import estimate_common_shift
from fastirt.model.parameter_draw import build_parameter_draw
from fastirt.model.postprocessing import DrawPostprocessor
from tests.support.surveys import (
    assert_covers,
    assert_same_posterior,
    fit_quickly,
    flatten_draws,
    generate_item_bank,
    simulate_item_columns,
)


def simulate_groups(bank, group_size, focal_shifts, focal_means, seed=1):
    """Simulate a reference group 0, with no intercept shifts and mean 0, and the focal groups."""
    rng = np.random.default_rng(seed)
    groups = [
        simulate_item_columns(bank, rng.normal(mean, 1, group_size), rng, shift)
        for mean, shift in zip([0, *focal_means], [None, *focal_shifts], strict=True)
    ]
    columns = {item: np.concatenate([group[item] for group in groups]) for item in bank.items}
    return {"g": np.repeat(np.arange(len(groups)), group_size)} | columns


def estimate_focal_mean(run):
    return flatten_draws(run, "group_mean")[:, 1].mean()


def test_one_sided_dif_is_detected_without_biasing_the_other_items():
    shift = np.where(np.arange(20) < 4, -0.7, 0)
    runs = []
    for seed in range(6):
        data = simulate_groups(generate_item_bank(20, seed=seed), 1000, [shift], [-0.5], seed)
        runs.append(fit_quickly(data, group="g", dif=True, iter=100))
    is_flagged = np.array([run.table("dif")["flag"] != "" for run in runs])
    dif = np.array([run.table("dif")["dif"] for run in runs])
    assert is_flagged[:, :4].sum() >= 19  # of 24
    assert is_flagged[:, 4:].mean() <= 0.05
    assert abs(dif[:, 4:].mean()) < 0.055  # centering on the mean shift would give 0.14
    assert np.mean(list(map(estimate_focal_mean, runs))) == pytest.approx(-0.5, abs=0.09)
    text = str(runs[0])
    assert f"{is_flagged[0].sum()} of 20 items are flagged" in text
    assert "assumes that most items have no DIF" in text


@pytest.mark.parametrize("model", ["rasch", "3pl", "grm", "gpcm", "rsm"])
def test_both_samplers_recover_the_identified_shifts(model):
    shift = np.where(np.arange(8) == 2, 1.2, 0)
    data = simulate_groups(generate_item_bank(8, model), 300, [shift], [0.5])
    # With wide priors, a small 3PL fit has tails that such short chains cannot estimate.
    prior = {"slope": "lognormal(0,0.3)", "intercept": "normal(0,1.5)"} if model == "3pl" else None
    marginal_run, gibbs_run = (
        fit_quickly(
            data, model=model, group="g", dif=True, prior=prior, sampler=sampler, chains=2, iter=800
        )
        for sampler in ("marginal", "gibbs")
    )
    assert_covers(flatten_draws(marginal_run, "dif")[:, 8:], shift)
    assert_covers(flatten_draws(marginal_run, "group_mean")[:, 1], 0.5)
    assert_same_posterior(marginal_run, gibbs_run, "dif")


def test_three_groups_with_an_explicit_reference():
    shifts = np.zeros((2, 10))
    shifts[[0, 1], [1, 6]] = 1.3
    data = simulate_groups(generate_item_bank(10), 1200, shifts, [0.5, -0.3])
    data["g"] = np.array(["mid", "high", "low"])[data["g"]]
    table = fit_quickly(data, group="g", reference="mid", dif=True).table("dif")
    large_dif = table.take(table["flag"] == "large")
    flagged_pairs = set(zip(large_dif["item"], large_dif["group"], strict=True))
    assert flagged_pairs == {("item2", "high"), ("item7", "low")}
    assert set(table["reference"]) == {"mid"}
    assert len(table) == 20


def test_anchors_identify_dif_in_a_majority_of_items():
    bank = generate_item_bank(10)
    shift = np.where(np.arange(10) >= 4, 0.8, 0)
    data = simulate_groups(bank, 1500, [shift], [-0.5])
    run = fit_quickly(data, group="g", dif=True, anchor=bank.select_items(bank.items[:4]))
    assert_covers(flatten_draws(run, "dif")[:, 14:], 0.8)
    assert_covers(flatten_draws(run, "group_mean"), [0, -0.5])
    assert run.table("dif")["flag"][:4].tolist() == ["anchor"] * 4
    assert "assumes that the anchors have no DIF" in str(run)


def test_effect_sizes_equal_the_bias_from_ignoring_dif():
    bank = generate_item_bank(10, "grm")
    shift = np.where(np.arange(10) < 2, -0.8, 0)
    data = simulate_groups(bank, 5000, [shift], [-0.5])
    invariant_data = simulate_groups(bank, 5000, [np.zeros(10)], [-0.5])  # common random numbers
    table = fit_quickly(data, group="g", dif=True, anchor=bank.select_items(bank.items[2:])).table(
        "dif"
    )
    score_differences = [np.mean((data[item] - invariant_data[item])[5000:]) for item in bank.items]
    np.testing.assert_allclose(table["points"], score_differences, atol=0.07)
    assert max(score_differences[:2]) < -0.15
    biased_mean, unbiased_mean = (
        estimate_focal_mean(fit_quickly(columns, group="g", anchor=bank, keep_drifted=True))
        for columns in (data, invariant_data)
    )
    assert table["theta_bias"].sum() == pytest.approx(biased_mean - unbiased_mean, rel=0.25)


def compute_population_logits(compiled_model, variables, draw_index):
    """Return each item's logit at each population's mean, and its absolute change per sd."""
    draw = {name: values[draw_index] for name, values in variables.items()}
    parameters = build_parameter_draw(compiled_model, draw | {"guessing": np.zeros(100)})
    slopes_and_intercepts = parameters.item_parameters[:400].reshape(2, 2, 100)
    slope, intercept = slopes_and_intercepts[:, compiled_model.populations.group_indices]
    return (
        slope * parameters.population_means[:, None] + intercept,
        np.abs(slope * parameters.population_sds[:, None]),
    )


@pytest.mark.parametrize("signed", [False, True])
def test_postprocessing_preserves_the_likelihood_of_a_standardized_run(signed):
    rng = np.random.default_rng(2)
    data = simulate_groups(generate_item_bank(100), 40, [np.zeros(100)], [0.5])
    data["x"] = rng.standard_normal(80)
    run = fit_quickly(data, group="g", dif=True, regress="x", signed=signed, iter=4, burn=4)
    spec = replace(run.posterior_view.model_spec, prior_version=1)  # as in format 1
    compiled_model = CompiledModel(run.file.responses, spec)
    postprocessor = DrawPostprocessor(compiled_model)
    assert postprocessor.is_standardized
    initial_values = compiled_model.layout.free.initial_values
    positions = initial_values + 0.2 * np.abs(rng.standard_normal((3, len(initial_values))))
    all_values = np.array(list(map(compiled_model.parameters.compute_values, positions)))
    variable_indices = compiled_model.layout.variable_indices
    if signed:
        all_values[0, variable_indices["slope"]] *= -1
    values = all_values[:, postprocessor.value_indices]
    theta = rng.normal(0.3, 1.4, (3, 80))
    rows = np.arange(80)

    raw_variables = {name: all_values[:, indices] for name, indices in variable_indices.items()}
    variables = postprocessor.extract_variables(values.copy(), theta, rows)
    is_focal = compiled_model.populations.group_indices == 1
    for index in range(3):
        expected_logits = compute_population_logits(compiled_model, raw_variables, index)
        actual_logits = compute_population_logits(compiled_model, variables, index)
        for expected, actual in zip(expected_logits, actual_logits, strict=True):
            np.testing.assert_allclose(actual[is_focal], expected[is_focal], atol=1e-9)
        single_draw = postprocessor.extract_variables(values[[index]], theta[[index]], rows)
        for name in variables:
            assert np.array_equal(single_draw[name][0], variables[name][index])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 2**32), st.floats(-3, 3), st.integers(0, 6))
def test_common_shift_is_robust_to_a_minority_of_dif_items(seed, common_shift, dif_item_count):
    rng = np.random.default_rng(seed)
    slope = rng.lognormal(0, 0.2, (1, 20)) * rng.choice([-1, 1], 20)
    shift = slope * common_shift + np.where(np.arange(20) < dif_item_count, np.sign(slope), 0)
    estimate = estimate_common_shift(slope, shift, np.full(20, 0.01))
    assert estimate == pytest.approx(common_shift, abs=1e-4)


def test_item_not_administered_to_a_group_is_not_compared():
    data = simulate_groups(generate_item_bank(8), 200, [np.zeros(8)], [0.5])
    data["item1"][:200] = np.nan
    data["item2"][200:] = np.nan
    table = fit_quickly(data, group="g", dif=True).table("dif")
    assert table["flag"][:2].tolist() == ["not compared"] * 2
    assert np.isnan(table["dif"]).tolist() == [True] * 2 + [False] * 6


def test_unidentified_designs_are_rejected():
    bank = generate_item_bank(8)
    data = simulate_groups(bank, 100, [np.zeros(8)], [0.5])
    weakly_linked_data = data | {
        item: np.where(data["g"], np.nan, data[item]) for item in bank.items[:6]
    }
    for columns, anchor, message in [
        (data | {"g": 0 * data["g"]}, None, "only one|one group|one value"),
        (data, bank, "every item is an anchor"),
        (weakly_linked_data, None, "needs 3 items"),
        (
            weakly_linked_data,
            bank.select_items(bank.items[:3]),
            "'1' has no responses to an anchor",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            fit_quickly(columns, group="g", dif=True, anchor=anchor)
    with pytest.raises(InputError, match="--group COL --dif"):
        fit_quickly(data, group="g").table("dif")


def test_adjusted_p_values_equal_scipys():
    p_values = np.random.default_rng(1).uniform(size=30) ** 3
    np.testing.assert_allclose(adjust_p_values(p_values), stats.false_discovery_control(p_values))


def test_flags_allow_for_the_number_of_items_and_groups():
    data = simulate_groups(generate_item_bank(30), 100, np.zeros((3, 30)), [-0.5, 0, 0.5])
    table = fit_quickly(data, group="g", dif=True, iter=100).table("dif")
    excludes_zero = table["lower"] * table["upper"] > 0
    assert np.any(excludes_zero & (np.abs(table["dif"]) > MODERATE_DIF))
    assert set(table["flag"]) == {""}
    p_values = 2 * stats.norm.sf(np.abs(table["dif"]) / table["sd"])
    np.testing.assert_allclose(table["p_adjusted"], stats.false_discovery_control(p_values))
