"""Pooling of plausible values with Rubin's rules, under each survey design."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from fastirt import InputError, pool
from fastirt.analysis.survey.pooling import build_pooled_table, compute_t_critical_value
from fastirt.analysis.survey.variance_estimators import IndependentSampling, PairedJackknife
from tests.support.surveys import (
    extract_plausible_values,
    fit_quickly,
    generate_item_bank,
    simulate_item_columns,
    write_columns,
)

PERSON_COUNT = 480
ZONE_COUNT = 12
DESIGN_COLUMNS = ("girl", "w", "zone", "half")
JACKKNIFE_OPTIONS = {"by": "girl", "weight": "w", "jackknife": "zone,half"}


@pytest.fixture(scope="module")
def table():
    """A clustered sample with five plausible values per person."""
    rng = np.random.default_rng(1)
    school = np.arange(PERSON_COUNT) % (2 * ZONE_COUNT)
    girl = rng.integers(2, size=PERSON_COUNT)
    theta = rng.normal(0.5 * girl + rng.normal(0, 0.4, 2 * ZONE_COUNT)[school])
    person_columns = {
        "girl": girl,
        "w": rng.uniform(1, 5, PERSON_COUNT),
        "zone": school // 2,
        "half": school % 2,
    }
    return person_columns | {f"pv{number}": rng.normal(theta, 0.5) for number in range(1, 6)}


@pytest.fixture(scope="module")
def data(table):
    """The persons of `table`, with IDs and item responses."""
    person_columns = {"id": np.array([f"{index:03}" for index in range(PERSON_COUNT)])}
    person_columns |= {name: table[name] for name in DESIGN_COLUMNS}
    rng = np.random.default_rng(2)
    return person_columns | simulate_item_columns(generate_item_bank(8), table["pv1"], rng)


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("pooling") / "run.h5"
    return fit_quickly(data, items="item*", regress="girl", weight="w", out=path)


def find_row(pooled, group, minus="", statistic="mean"):
    (index,) = np.flatnonzero(
        (pooled["group"] == group) & (pooled["minus"] == minus) & (pooled["statistic"] == statistic)
    )
    return {name: pooled[name][index] for name in pooled}


def build_replicate_weights(table, half, factor=2.0):
    """Return one replicate weight per zone, which multiplies the zone's `half` by `factor`."""
    multipliers = np.where(table["half"] == half, factor, 2 - factor)
    return [
        table["w"] * np.where(table["zone"] == zone, multipliers, 1) for zone in range(ZONE_COUNT)
    ]


def compute_expected_difference(table, replicates, variance_factor, sampling_value_count=5):
    """Return the girls' mean minus the boys', and its standard error, from their definitions."""

    def compute_differences(weights):
        boy_means, girl_means = (
            np.average(extract_plausible_values(table), 1, weights * (table["girl"] == group))
            for group in (0, 1)
        )
        return girl_means - boy_means

    differences = compute_differences(table["w"])
    sampling_variances = variance_factor * sum(
        (compute_differences(weights) - differences) ** 2 for weights in replicates
    )
    variance = sampling_variances[:sampling_value_count].mean() + 1.2 * differences.var(ddof=1)
    return differences.mean(), np.sqrt(variance)


def test_timss_jackknife_matches_its_definition(table):
    first_halves = build_replicate_weights(table, 0)
    second_halves = build_replicate_weights(table, 1)
    for method, expected in [
        ("timss2011", compute_expected_difference(table, second_halves, 1, sampling_value_count=1)),
        (None, compute_expected_difference(table, first_halves + second_halves, 0.5)),
    ]:
        for half in (table["half"], table["half"] + 1):
            pooled = pool(table | {"half": half}, **JACKKNIFE_OPTIONS, method=method)
            row = find_row(pooled, "1", "0")
            assert (row["estimate"], row["se"]) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("method", "variance_factor"),
    [("fay", 4 / 12), ("brr", 1 / 12), ("JK1", 11 / 12), ("jk2", 1), (0.3, 0.3)],
)
def test_replicate_weights_match_their_definition(table, method, variance_factor):
    replicates = build_replicate_weights(table, 1, 1.5)
    columns = table | {f"w{index}": weights for index, weights in enumerate(replicates)}
    row = find_row(pool(columns, by="girl", weight="w", replicates="w*", method=method), "1", "0")
    expected = compute_expected_difference(table, replicates, variance_factor)
    assert (row["estimate"], row["se"]) == pytest.approx(expected, rel=1e-10)


def test_default_design_applies_rubins_rules_to_the_simple_standard_error(table):
    pooled = pool(table, quantiles="0.1,0.5")
    values = extract_plausible_values(table)
    variance = values.var(1, ddof=1).mean() / PERSON_COUNT + 1.2 * values.mean(1).var(ddof=1)
    assert find_row(pooled, "all")["se"] == pytest.approx(variance**0.5)
    quantiles = np.quantile(values, [0.1, 0.5], axis=1, method="hazen").mean(axis=1)
    assert pooled["statistic"].tolist() == ["mean", "sd", "q10", "q50"]
    np.testing.assert_allclose(
        pooled["estimate"], [values.mean(), values.std(1).mean(), *quantiles]
    )


@pytest.mark.parametrize("is_clustered", [False, True])
def test_intervals_cover_the_population_values(is_clustered):
    rng = np.random.default_rng(3)
    school = np.arange(800) % 80
    if is_clustered:
        design = PairedJackknife(school // 2, school % 2, uses_2011_method=False)
    else:
        design = IndependentSampling()
    group_members = {"a": np.arange(400), "b": np.arange(400, 800)}
    true_values = np.r_[[0, 1, stats.norm.ppf(0.8)] * 3, 0, 0, 0]
    is_covered = []
    for _ in range(200):
        effect = rng.standard_normal(80)[school] if is_clustered else rng.standard_normal(800)
        theta = 0.5 * effect + 0.75**0.5 * rng.standard_normal(800)
        pooled = build_pooled_table(
            np.array([theta] * 2), rng.uniform(1, 3, 800), group_members, design, [0.8]
        )
        is_covered.append((pooled["lower"] < true_values) & (true_values < pooled["upper"]))
    assert np.mean(is_covered, axis=0).min() > 0.87
    assert 0.92 < np.mean(is_covered) < 0.975


@pytest.mark.parametrize("degrees_of_freedom", [1, 1.01, 1.5, 2.5, 9, 75, 1e3, 1e6])
def test_t_critical_value_matches_scipy(degrees_of_freedom):
    expected = special.stdtrit(degrees_of_freedom, 0.975)
    assert compute_t_critical_value(degrees_of_freedom) == pytest.approx(expected, rel=1e-5)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(0, 2**32), st.floats(1e-3, 1e3))
def test_results_are_invariant_to_row_order_and_weight_scale(table, seed, weight_scale):
    order = np.random.default_rng(seed).permutation(PERSON_COUNT)
    rescaled_table = table | {"w": weight_scale * table["w"]}
    permuted_table = {name: column[order] for name, column in rescaled_table.items()}
    original, transformed = (
        pool(columns, **JACKKNIFE_OPTIONS, quantiles=0.25) for columns in (table, permuted_table)
    )
    np.testing.assert_allclose(
        [original["estimate"], original["se"]],
        [transformed["estimate"], transformed["se"]],
        rtol=1e-8,
    )


def test_groups_are_crossed_and_sorted_with_the_reference_first(table):
    kind = np.array(["10", "9", "NA"])[np.arange(PERSON_COUNT) % 3]
    columns = table | {"kind": kind, "school": 2 * table["zone"] + table["half"]}
    pooled = pool(columns, by="kind,girl", reference="10/1")
    expected_groups = ["all", "10/1", "9/0", "9/1", "10/0", "(blank)/0", "(blank)/1"]
    assert pooled["group"][:14:2].tolist() == expected_groups
    assert find_row(pooled, "9/0")["n"] == np.sum((kind == "9") & (table["girl"] == 0))
    assert set(pooled["minus"]) == {"", "10/1"}
    assert np.isnan(find_row(pool(columns, by="school", jackknife="zone,half"), "3")["se"])


def test_rows_without_values_are_reported(table):
    missing_mask = np.where(np.arange(PERSON_COUNT) < 3, np.nan, 0)
    columns = table | {f"pv{number}": table[f"pv{number}"] + missing_mask for number in range(1, 6)}
    notes = []
    assert pool(columns, note=notes.append)["n"][0] == PERSON_COUNT - 3
    assert any("lack plausible values: 3" in note for note in notes)


def test_row_of_totals_is_rejected(table):
    with pytest.raises(InputError, match=r"row 481.* a total"):
        pool({name: np.append(column, column.sum()) for name, column in table.items()})


def test_run_and_its_exported_values_give_the_same_result(run, data, tmp_path, run_command):
    values = run.table("plausible", scale="500,100")
    design_columns = {name: data[name] for name in DESIGN_COLUMNS}
    expected = pool(values.columns | design_columns, **JACKKNIFE_OPTIONS)
    reversed_data = {name: column[::-1] for name, column in data.items()}
    data_path = write_columns(tmp_path / "data.csv", reversed_data)
    result = run_command(
        "pool --by girl --jackknife zone,half --scale 500,100", run.path, "--data", data_path
    )
    actual = np.loadtxt(result.stdout.splitlines()[1:], delimiter=",", usecols=(4, 5)).T
    np.testing.assert_allclose(actual, [expected["estimate"], expected["se"]], atol=1e-6)
    np.testing.assert_allclose(
        pool(run, by="girl", scale="500,100")["estimate"], actual[0], atol=1e-6
    )


def test_long_or_larger_file_is_matched_by_id(run, data):
    expected = pool(run, data=data, jackknife="zone,half").text()
    long_data = {name: np.repeat(data[name], 2) for name in ("zone", "half", "girl", "id")}
    long_data["pupil code"] = long_data.pop("id")
    long_data["pupil code"][0] = "new"
    assert pool(run, data=long_data, id="pupil code", jackknife="zone,half").text() == expected
    long_data["zone"][5] += 1
    with pytest.raises(InputError, match="person '002' has another value"):
        pool(run, data=long_data, id="pupil code", jackknife="zone,half")


def test_mismatched_file_is_rejected(run, data):
    for mismatched_data, message in [
        ({name: column[1:] for name, column in data.items()}, "lacks the run's persons 000"),
        (data | {"id": data["id"][::-1]}, "does not agree with the run"),
        (data | {"case": data["id"][::-1]}, "could be the run's IDs"),
    ]:
        with pytest.raises(InputError, match=message):
            pool(run, data=mismatched_data, jackknife="zone,half")


def test_rows_without_ids_are_verified_by_their_responses(data):
    columns = {name: column for name, column in data.items() if name != "id"}
    columns["n"] = np.arange(PERSON_COUNT) % 3
    run = fit_quickly(columns, items="item*", count="n")
    pooled = pool(run, data=columns, by="girl", unmodelled=True)
    assert find_row(pooled, "1")["n"] == columns["n"] @ columns["girl"]
    for mismatched_data, message in [
        ({name: column[::-1] for name, column in columns.items()}, "does not agree with the run"),
        ({name: column[:99] for name, column in columns.items()}, "has 99"),
        ({"girl": data["girl"]}, "rows cannot be matched to its persons"),
    ]:
        with pytest.raises(InputError, match=message):
            pool(run, data=mismatched_data, by="girl", unmodelled=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "half"}, "fitted without half.* --regress girl,half:factor"),
        ({"jackknife": "zone,half"}, "Pass --data"),
        ({"values": 1}, "at least two"),
        ({"pv": "pv*"}, "--pv is for a table"),
    ],
)
def test_invalid_options_for_a_run_are_rejected(run, options, message):
    with pytest.raises(InputError, match=message):
        pool(run, **options)


@pytest.mark.parametrize(
    ("first_cells", "options", "message"),
    [
        ({}, {"quantiles": "10,90"}, "between 0 and 1"),
        ({}, {"by": "sex"}, "no column 'sex' for --by"),
        ({}, {"by": "girl", "reference": "2"}, "not among the groups"),
        ({}, {"jackknife": "half,zone"}, "'zone' must have two values"),
        ({}, {"jackknife": "zone"}, "ZONE,HALF"),
        ({}, {"jackknife": "zone,half", "method": "fay"}, "timss2015 or timss2011"),
        ({}, {"replicates": "zone,half"}, "needs the full sample's --weight"),
        ({}, {"replicates": "zone,half", "weight": "w"}, "needs the --method"),
        ({}, {"method": "fay"}, "needs --jackknife or --replicates"),
        ({}, {"values": 5}, "--values is for a run"),
        ({"pv2": ""}, {}, "row 1, column 'pv2': this plausible value is missing"),
        ({"pv2": "high"}, {}, "row 1, column 'pv2': found 'high'"),
        ({"zone": ""}, {"jackknife": "zone,half"}, "'zone' has missing values"),
    ],
)
def test_invalid_options_or_cells_for_a_table_are_rejected(table, first_cells, options, message):
    columns = table | {
        name: [text, *map(str, table[name][1:])] for name, text in first_cells.items()
    }
    with pytest.raises(InputError, match=message):
        pool(columns, **options)


def test_groups_are_in_natural_order_and_the_reference_ignores_case(table):
    columns = table | {"wave": np.where(table["girl"], "wave10", "wave2")}
    pooled = pool(columns, by="wave")
    assert pooled["group"][::2].tolist() == ["all", "wave2", "wave10", "wave10"]
    assert pooled["minus"][-1] == "wave2"
    assert pool(columns, by="wave", reference="WAVE10")["minus"][-1] == "wave10"


def test_jackknife_halves_are_in_natural_order(table):
    columns = table | {"half": np.where(table["half"], "school10", "school9")}
    expected = pool(table, **JACKKNIFE_OPTIONS, method="timss2011")
    assert pool(columns, **JACKKNIFE_OPTIONS, method="timss2011").text() == expected.text()
