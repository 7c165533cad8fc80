"""--scale gives the reference population its mean and sd, and --transform is a linear map."""

import numpy as np
import pytest

import fastirt
from tests.support.surveys import fit_quickly, generate_item_bank, simulate_item_columns

BANK = generate_item_bank(12)


def simulate_cohort(mean, sd, seed, item_names=BANK.items):
    rng = np.random.default_rng(seed)
    theta = rng.normal(mean, sd, 400)
    columns = simulate_item_columns(BANK, theta, rng)
    return {"x": theta + rng.normal(size=400)} | {name: columns[name] for name in item_names}


def get_moments(run, label="", **options):
    table = run.table("population", **options)
    rows = table.take(np.isin(table["parameter"], ["mean", "sd"]) & (table["label"] == label))
    return rows["estimate"]


def infer_transform(source_function):
    """Return the origin and unit of `source_function(scale="500,100")`."""
    unit, origin = np.polyfit(source_function(), source_function(scale="500,100"), 1)
    return origin, unit


@pytest.fixture(scope="module")
def group_run():
    """A Rasch run whose reference group has a sd far from 1, and is unlike the other group."""
    cohorts = [simulate_cohort(0, 0.6, 1, BANK.items[:8]), simulate_cohort(1, 1, 2, BANK.items[:8])]
    data = {name: np.concatenate([cohort[name] for cohort in cohorts]) for name in cohorts[0]}
    data["g"] = np.repeat(["a", "b"], 400)
    return fit_quickly(data, model="rasch", group="g", regress="x", iter=100)


@pytest.mark.parametrize(
    "options", [{"model": "rasch"}, {"regress": "x"}, {"prior": "theta=normal(3,2)"}]
)
def test_population_has_the_requested_moments(options):
    run = fit_quickly(simulate_cohort(0, 1.8, 1), items="item*", iter=100, **options)
    assert get_moments(run, scale="T") == pytest.approx([50, 10])
    assert get_moments(run, transform="50,10") == pytest.approx([50, 0] + 10 * get_moments(run))
    pooled = fastirt.pool(run, scale=(500, 100))
    np.testing.assert_array_less(np.abs(pooled["estimate"] - [500, 100]), 3 * pooled["se"])


def test_every_table_and_bank_has_the_scale_of_the_reference_group(group_run, tmp_path):
    assert get_moments(group_run, "a", scale="500,100") == pytest.approx([500, 100])
    mean, sd = get_moments(group_run, "a")
    expected = pytest.approx((500 - 100 * mean / sd, 100 / sd))
    for name, column in (("persons", "theta"), ("ranks", "theta"), ("plausible", "pv1")):
        actual = infer_transform(lambda n=name, c=column, **scale: group_run.table(n, **scale)[c])
        assert actual == expected
    group_run.export_bank(tmp_path / "bank.h5")
    data = simulate_cohort(0, 1, 3, BANK.items[:8])
    del data["x"]
    for bank in (group_run, group_run.table("items"), tmp_path / "bank.h5"):
        for prior in (None, "theta=normal(1,2)"):
            options = {"bank": bank, "prior": prior}
            scores = infer_transform(lambda o=options, **s: fastirt.score(data, **o, **s)["theta"])
            assert scores == expected
        assert infer_transform(lambda b=bank, **s: fastirt.sum_scores(b, **s)["theta"]) == expected


def test_chain_of_links_keeps_the_first_reference_population(group_run, tmp_path):
    expected = infer_transform(lambda **scale: group_run.table("persons", **scale)["theta"])
    options = {"items": "item*", "iter": 50, "keep_drifted": True}
    second_data = simulate_cohort(1, 1.5, 4, BANK.items[4:10])
    fit_quickly(second_data, anchor=group_run, out=tmp_path / "second.h5", **options).close()
    with fastirt.load(tmp_path / "second.h5") as second_run:
        banks = [tmp_path / "second.h5", second_run.table("items")]
    for bank in banks:
        run = fit_quickly(simulate_cohort(2, 1, 5, BANK.items[6:]), anchor=bank, **options)
        actual = infer_transform(lambda run=run, **scale: run.table("persons", **scale)["theta"])
        assert actual == pytest.approx(expected)


def test_table_of_plausible_values_is_its_own_reference_population():
    rng = np.random.default_rng(1)
    table = {"w": rng.uniform(1, 5, 50), "pv1": rng.normal(2, 3, 50), "pv2": rng.normal(2, 3, 50)}
    pooled = fastirt.pool(table, weight="w", scale="T")
    assert pooled["estimate"] == pytest.approx([50, 10])
    transform = pooled.notes[-1].split("--transform ")[1].rstrip(".")
    assert fastirt.pool(table, weight="w", transform=transform)["estimate"] == pytest.approx(
        [50, 10]
    )


def test_scale_and_transform_exclude_each_other():
    with pytest.raises(fastirt.InputError, match="Pass only one"):
        fastirt.sum_scores(BANK, scale="T", transform="50,10")
