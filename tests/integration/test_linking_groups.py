"""Several groups on one scale, and the population table."""

import numpy as np
import pytest

import fastirt
from fastirt.errors import InputError
from tests.support.banks import build_bank
from tests.support.cohorts import SEVEN_ITEM_BANK, fit_short_run, simulate_cohort

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")


def simulate_booklets(groups, group_size=300, bank=SEVEN_ITEM_BANK):
    """Return response columns. `groups` maps each label to its mean and its item numbers."""
    data = {"form": np.repeat(list(groups), group_size)}
    cohorts = [
        simulate_cohort(bank, group_size, mean, seed=group_index)
        for group_index, (mean, _) in enumerate(groups.values())
    ]
    for item_number, item in enumerate(bank.items, 1):
        is_in_booklet = [item_number in item_numbers for _, item_numbers in groups.values()]
        responses = np.concatenate([cohort[item] for cohort in cohorts])
        data[item] = np.where(np.repeat(is_in_booklet, group_size), responses, "")
    return data


def simulate_complete_groups(group_means, group_size=300):
    groups = {label: (mean, range(1, 8)) for label, mean in group_means.items()}
    return simulate_booklets(groups, group_size)


def select_parameter_rows(table, parameter):
    return table.take(table["parameter"] == parameter)


def test_uncertainty_increases_along_a_booklet_chain_and_weak_links_are_reported():
    data = simulate_booklets({"A": (0, {1, 2, 3}), "B": (0, {3, 4, 5}), "C": (0, {5, 6, 7})})
    notes = []
    anchor = SEVEN_ITEM_BANK.select_items(["q1"])
    run = fit_short_run(data, group="form", anchor=anchor, model="rasch", note=notes.append)
    assert np.all(np.diff(run.file.summary["group_mean"].sd) > 0)
    assert notes[-3:] == [
        f"Weak link: group '{group}' is linked to the scale only by {item}."
        for group, item in [("A", "q1"), ("B", "q3"), ("C", "q5")]
    ]


@pytest.mark.parametrize("signed", [False, True])
def test_group_sds_do_not_shrink_along_a_booklet_chain(signed):
    bank = build_bank(["2pl"] * 60, [1.1] * 60, np.tile([-1, 0, 1], 20)[:, None])
    booklets = {f"b{index}": (0, range(12 * index + 1, 12 * index + 17)) for index in range(5)}
    run = fit_short_run(simulate_booklets(booklets, 150, bank), group="form", signed=signed)
    group_sd = run.file.summary["group_sd"]
    assert np.all(np.abs(group_sd.mean - 1) <= 3 * group_sd.sd)


def test_lsat_has_a_fixed_population():
    assert fastirt.lsat(iter=10, burn=10).table("population")["estimate"].tolist() == [0, 1]


def test_unlinked_groups_are_rejected_unless_anchors_link_them():
    data = simulate_booklets({"A": (0, {1, 2, 3}), "B": (0, {3, 4}), "C": (1, {5, 6, 7})})
    with pytest.raises(InputError, match="links group 'A' to group 'C'"):
        fit_short_run(data, group="form")
    with pytest.raises(InputError, match="links the anchors to groups 'A', 'B'"):
        fit_short_run(data, group="form", anchor=SEVEN_ITEM_BANK.select_items(["q7"]))
    run = fit_short_run(
        data, group="form", anchor=SEVEN_ITEM_BANK.select_items(["q1", "q2", "q6", "q7"])
    )
    difference = select_parameter_rows(run.table("population"), "difference")
    assert np.all(np.abs(difference["estimate"] - [0, 1]) < 4 * difference["sd"])


def test_small_unlinked_group_is_rejected():
    data = simulate_booklets({"A": (0, {1, 2, 3, 4}), "B": (0, {5, 6, 7})})
    with pytest.raises(InputError, match="to group 'B'"):
        fit_short_run({name: column[:304] for name, column in data.items()}, group="form")


@pytest.mark.parametrize(
    ("labels", "expected_order"),
    [
        (["10", "9", "-1.5"], ["-1.5", "9", "10"]),
        (["wave10", "", "Wave2"], ["Wave2", "wave10", "(blank)"]),
    ],
)
def test_groups_are_in_natural_order_and_include_the_blank_label(labels, expected_order):
    data = simulate_complete_groups(dict.fromkeys(labels, 0), 40)
    run = fit_short_run(data, group="form", iter=10)
    mean_rows = select_parameter_rows(run.table("population"), "mean")
    assert mean_rows["label"].tolist() == ["", *expected_order]
    assert mean_rows["n"].tolist() == [120, 40, 40, 40]
    assert ("(blank)" in run.attrs["notes"]) == ("" in labels)


def test_reference_group_sets_the_scale_and_the_total_is_the_mixture():
    data = simulate_complete_groups({"old": -1.0, "young": 0.0})
    run = fit_short_run(data, group="form", reference="YOUNG")
    table = run.table("population")
    mean_rows = select_parameter_rows(table, "mean")
    sd_rows = select_parameter_rows(table, "sd")
    assert (mean_rows["estimate"][2], sd_rows["estimate"][2], mean_rows["sd"][2]) == (0, 1, 0)
    assert abs(mean_rows["estimate"][1] + 1) < 4 * mean_rows["sd"][1]
    mean_draws = run.posterior["group_mean"]
    mixture_variance = np.mean(run.posterior["group_sd"] ** 2, axis=2) + mean_draws.var(axis=2)
    assert mean_rows["estimate"][0] == pytest.approx(mean_draws.mean())
    assert sd_rows["estimate"][0] == pytest.approx(np.sqrt(mixture_variance).mean())
    expected_t_scores = 10 * table["estimate"] + np.where(table["parameter"] == "mean", 50, 0)
    assert run.table("population", scale="T")["estimate"] == pytest.approx(expected_t_scores)


def test_group_mean_includes_covariates_under_a_regression():
    data = simulate_complete_groups({"a": -1.0, "b": 0.0, "c": 0.0, "d": 1.0})
    data["hours"] = np.repeat([0, 1, 1, 2], 300)
    data["form"] = np.repeat(["low", "high"], 600)
    table = fit_short_run(data, group="form", regress="hours", anchor=SEVEN_ITEM_BANK).table(
        "population"
    )
    for parameter, true_values in [
        ("mean", [0, 0.5, -0.5]),
        ("adjusted_mean", [0, 0]),
        ("coef", [1]),
        ("sd", np.sqrt([1.5, 1.25, 1.25])),
        ("residual_sd", [1, 1]),
    ]:
        rows = select_parameter_rows(table, parameter)
        assert np.all(np.abs(rows["estimate"] - true_values) < 4 * rows["sd"]), parameter


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (
            np.repeat(["A", "B"], 30),
            {"reference": "Z"},
            "'Z' is not a group of 'form', which has A, B",
        ),
        (np.repeat(["A", "B", "absent"], [30, 28, 2]), {}, "no responses in group 'absent'"),
        (np.repeat(["A", "B"], [1, 59]), {}, "too small to set the scale.*--reference B"),
        (np.arange(60) / 7, {}, "60 different values.*--regress form"),
    ],
)
def test_groups_that_cannot_be_estimated_are_rejected(labels, options, message):
    data = simulate_complete_groups({"A": 0}, 60)
    for item in SEVEN_ITEM_BANK.items:
        data[item][-2:] = ""
    with pytest.raises(InputError, match=message):
        fit_short_run(data | {"form": labels}, group="form", **options)
