"""An exported item table carries the uncertainty of its run."""

import numpy as np
import pytest

import fastirt
from fastirt.api.banks import load_item_parameters
from fastirt.errors import InputError
from tests.support.cohorts import fit_short_run, generate_seeded_bank, simulate_cohort
from tests.support.linking import CORRELATION_COLUMNS

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")


def calibrate_items(model):
    bank = generate_seeded_bank([model] * 20, 4, seed=1)
    return fit_short_run(simulate_cohort(bank, 300), model=model, iter=500)


def compute_error_sds(bank):
    """Return the sds of the mean logit at three thetas, and of one item's deviation from it."""
    slope = bank.draws.slope[:, bank.parameter_index.threshold_item_indices]
    logits = np.array([slope * theta + bank.draws.intercept for theta in (-2, 0, 2)])
    deviations = logits - logits.mean(axis=2, keepdims=True)
    return np.append(logits.mean(axis=2).std(axis=1), deviations.std(axis=1).mean(axis=1))


@pytest.mark.parametrize("model", ["rasch", "1pl", "2pl", "3pl", "grm", "gpcm", "rsm"])
def test_table_has_the_common_and_unique_errors_of_its_run(model, tmp_path):
    run = calibrate_items(model)
    expected = compute_error_sds(fastirt.load_bank(run))
    table = run.table("items")
    table.to_csv(tmp_path / "items.csv")
    bank = load_item_parameters(tmp_path / "items.csv")
    assert compute_error_sds(bank) == pytest.approx(expected, rel=0.1)
    sd_columns = {name: table[name] for name in table if name not in CORRELATION_COLUMNS}
    assert compute_error_sds(load_item_parameters(sd_columns)) == pytest.approx(expected, rel=0.25)


def test_scores_on_a_table_have_the_sds_of_scores_on_its_run():
    true_bank = generate_seeded_bank(["2pl"] * 40, 2, seed=1)
    run = fit_short_run(simulate_cohort(true_bank, 60), iter=500)
    data = simulate_cohort(true_bank, 50, seed=2)
    table = run.table("items")
    point_columns = {name: table[name] for name in ("item", "model", "a", "b1")}
    run_sd, table_sd, point_sd = (
        fastirt.score(data, bank=bank)["sd"].mean() for bank in (run, table, point_columns)
    )
    assert abs(table_sd - run_sd) < 0.3 * (run_sd - point_sd)


def test_table_without_errors_is_exact():
    assert load_item_parameters({"item": ["q1", "q2"], "a": [1, 2], "b": [0, 1]}).draws is None


def test_damaged_correlations_are_refused_and_can_be_emptied():
    columns = calibrate_items("2pl").table("items").columns
    columns["correlations"][1] = "[0.5 0.5]"
    with pytest.raises(InputError, match="'item2': the cells correlations and error_loadings"):
        load_item_parameters(columns)
    for name in CORRELATION_COLUMNS:
        columns[name][1] = ""
    slope_sd = load_item_parameters(columns).draws.slope.std(axis=0)
    assert slope_sd == pytest.approx(columns["a_sd"], rel=0.06)
