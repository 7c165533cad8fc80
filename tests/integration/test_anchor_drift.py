"""Detection of item parameter drift in anchors, and their release."""

from dataclasses import replace

import numpy as np
import pytest

import fastirt
from fastirt.analysis.invariance import drift_estimation
from fastirt.errors import DataWarning, InputError
from tests.support.cohorts import (
    SEVEN_ITEM_BANK,
    fit_short_run,
    generate_seeded_bank,
    select_first_items,
    simulate_cohort,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")


def apply_drift(bank, shift, slope_ratio=1.0):
    """Return `bank` with difficulties raised by `shift` and slopes multiplied by `slope_ratio`."""
    point = bank.point
    item_indices = bank.parameter_index.threshold_item_indices
    slope_ratio = np.broadcast_to(slope_ratio, bank.item_count)
    intercept = point.intercept - (point.slope * shift)[:, item_indices]
    drifted_point = replace(
        point, slope=point.slope * slope_ratio, intercept=intercept * slope_ratio[item_indices]
    )
    return replace(bank, point=drifted_point)


@pytest.mark.parametrize("model", ["rasch", "2pl", "grm"])
@pytest.mark.parametrize("anchor_source", ["table", "run"])
def test_drift_is_attributed_only_to_the_drifted_anchors(model, anchor_source):
    true_bank = generate_seeded_bank([model] * 14, 3, seed=5)
    anchor = select_first_items(true_bank, 10)
    if anchor_source == "run":
        anchor = fit_short_run(simulate_cohort(anchor, 3000), model=model)
    shift = np.repeat([0.9, 0.0], [3, 11])
    data = simulate_cohort(apply_drift(true_bank, shift), 3000, 0.3, seed=2)
    run = fit_short_run(data, anchor=anchor, model=model, iter=50)
    table = run.table("drift")
    assert table["item"][table["flag"] == "released"].tolist() == ["item1", "item2", "item3"]
    assert np.all(np.abs(table["shift"] - shift[:10]) < 4 * table["shift_sd"])
    assert "was released" in str(run)
    assert run.file.model_spec.anchors.items == true_bank.items[3:10]
    population = run.table("population")
    assert np.all(np.abs(population["estimate"] - [0.3, 1]) < 3.5 * population["sd"])


def test_release_equals_the_release_option_and_can_be_declined():
    data = simulate_cohort(apply_drift(SEVEN_ITEM_BANK, np.repeat([-1.0, 0], [2, 5])), 2000)
    with pytest.warns(DataWarning, match=r"2 of 7 anchors have drifted from the bank \(q1, "):
        run = fit_short_run(data, anchor=SEVEN_ITEM_BANK)
    assert "They are released" in run.attrs["notes"]
    explicit_run = fit_short_run(data, anchor=SEVEN_ITEM_BANK, release="q1,q2")
    assert np.array_equal(run.posterior["group_mean"], explicit_run.posterior["group_mean"])
    retaining_run = fit_short_run(data, anchor=SEVEN_ITEM_BANK, keep_drifted=True)
    assert "--release q1,q2" in str(retaining_run)
    assert retaining_run.table("drift")["flag"][:3].tolist() == ["drift", "drift", ""]
    released_z, retained_z = (
        table["estimate"][0] / table["sd"][0]
        for table in (run.table("population"), retaining_run.table("population"))
    )
    assert abs(released_z) < 3.5 < retained_z


def test_each_fit_of_a_study_releases_its_own_anchors():
    cohorts = [
        simulate_cohort(apply_drift(SEVEN_ITEM_BANK, shift), 1000) for shift in np.eye(7)[[0, 4]]
    ]
    data = {item: np.append(cohorts[0][item], cohorts[1][item]) for item in SEVEN_ITEM_BANK.items}
    data["site"] = np.repeat(["a", "b"], 1000)
    messages = []
    study = fit_short_run(data, anchor=SEVEN_ITEM_BANK, each="site", note=messages.append)
    table = study.table("drift")
    assert table["item"][table["flag"] == "released"].tolist() == ["q1", "q5"]
    assert sum("has drifted" in message for message in messages) == 2


def test_run_with_released_anchors_resumes_exactly(tmp_path):
    data = simulate_cohort(apply_drift(SEVEN_ITEM_BANK, np.eye(7)[0]), 1000)
    reference = fit_short_run(data, anchor=SEVEN_ITEM_BANK, iter=60)
    fit_short_run(data, anchor=SEVEN_ITEM_BANK, iter=30, out=tmp_path / "run.h5").close()
    with fastirt.resume(tmp_path / "run.h5", iter=60) as run:
        assert np.array_equal(run.posterior["intercept"], reference.posterior["intercept"])
        assert run.table("drift")["flag"].tolist() == ["released"] + [""] * 6


def test_fit_is_refused_without_a_stable_majority_and_both_remedies_work():
    bank = generate_seeded_bank(["rasch"] * 8, 2, seed=1)
    shift = np.array([1.5, -1.5, 0.8, -0.8, 2.2, 0, 0, 0])
    data = simulate_cohort(apply_drift(bank, shift), 3000, 0.3)
    with pytest.raises(InputError, match=r"no stable majority.*--release.*--keep-drifted"):
        fit_short_run(data, anchor=bank)
    population = fit_short_run(data, anchor=bank, release=bank.items[:5]).table("population")
    assert abs(population["estimate"][0] - 0.3) < 3 * population["sd"][0]
    assert (
        fit_short_run(data, anchor=bank, keep_drifted=True).file.model_spec.anchors.item_count == 8
    )


def test_group_that_only_two_disagreeing_anchors_link_is_refused():
    data = simulate_cohort(apply_drift(SEVEN_ITEM_BANK, np.eye(7)[0]), 2000)
    is_focal = np.arange(2000) < 1000
    for item in SEVEN_ITEM_BANK.items:
        data[item] = np.where(is_focal == (item in ("q1", "q2")), data[item], "")
    data["g"] = np.where(is_focal, "focal", "reference")
    options = {"anchor": SEVEN_ITEM_BANK, "group": "g", "iter": 20}
    with pytest.raises(InputError, match=r"have drifted.*group 'focal'.*--keep-drifted"):
        fit_short_run(data, **options)
    assert fit_short_run(data, keep_drifted=True, **options).file.model_spec.anchors.item_count == 7


def test_large_model_is_tested_in_subsets_of_its_anchors(monkeypatch):
    monkeypatch.setattr(drift_estimation, "MAX_JOINT_PARAMETERS", 20)
    bank = generate_seeded_bank(["2pl"] * 24, 2, seed=2)
    shift = np.isin(np.arange(24), [2, 7]).astype(float)
    data = simulate_cohort(apply_drift(bank, shift), 2000, 0.3)
    table = fit_short_run(data, anchor=select_first_items(bank, 20), iter=10).table("drift")
    assert table["item"][table["flag"] != ""].tolist() == ["item3", "item8"]
    assert np.all(np.abs(table["shift"] - shift[:20]) < 4 * table["shift_sd"])


def test_reduced_slope_is_flagged_and_stable_anchors_are_not():
    stable_run = fit_short_run(
        simulate_cohort(SEVEN_ITEM_BANK, 2000, 0.4), anchor=SEVEN_ITEM_BANK, iter=50
    )
    assert "Drift: none of 7 anchors is flagged." in str(stable_run)
    slope_ratio = np.array([1, 1, 1, 0.4, 1, 1, 1])
    data = simulate_cohort(apply_drift(SEVEN_ITEM_BANK, 0.0, slope_ratio), 2000, 0.4)
    table = fit_short_run(data, anchor=SEVEN_ITEM_BANK, iter=50).table("drift")
    assert (table["flag"] == "released").tolist() == (slope_ratio < 1).tolist()
    assert np.all(np.abs(table["slope_ratio"] - slope_ratio) < 4 * table["slope_ratio_sd"])


def test_drifted_anchor_is_not_identified_among_fewer_than_three():
    data = simulate_cohort(apply_drift(SEVEN_ITEM_BANK, np.eye(7)[0]), 2000)
    one_anchor_run = fit_short_run(data, anchor=select_first_items(SEVEN_ITEM_BANK, 1), iter=50)
    two_anchors = select_first_items(SEVEN_ITEM_BANK, 2)
    with pytest.raises(InputError, match="2 of 2 anchors have drifted"):
        fit_short_run(data, anchor=two_anchors)
    two_anchor_run = fit_short_run(data, anchor=two_anchors, keep_drifted=True, iter=50)
    assert np.isnan(one_anchor_run.table("drift")["shift"]).all()
    assert "Drift cannot be checked" in str(one_anchor_run)
    assert "cannot show which anchors are stable" in str(two_anchor_run)
    with pytest.raises(InputError, match="without --anchor"):
        fit_short_run(data, iter=10).table("drift")
