"""Independent samples, missing-value codes and linear covariates in `pool`."""

import re
import shlex

import numpy as np
import pytest

from fastirt import DataWarning, InputError, pool, score
from tests.support.surveys import fit_quickly, generate_item_bank, simulate_item_columns

ZONE_COUNT = 10
SAMPLE_SIZE = 200
JACKKNIFE_OPTIONS = {"jackknife": "zone,half"}
REPLICATE_OPTIONS = {"replicates": "r*", "method": "jk2"}


def simulate_samples(sample_column):
    """Return two appended samples. Their schools have equal effects, so pairing cancels them."""
    rng = np.random.default_rng(1)
    school = np.arange(2 * SAMPLE_SIZE) % (2 * ZONE_COUNT)
    theta = rng.normal(rng.normal(0, 1, 2 * ZONE_COUNT)[school], 0.5)
    table = {
        sample_column: np.repeat(["a", "b"], SAMPLE_SIZE),
        "girl": rng.integers(2, size=len(theta)),
        "w": rng.uniform(1, 5, len(theta)),
        "zone": school // 2,
        "half": school % 2,
    }
    for zone in range(ZONE_COUNT):
        table[f"r{zone}"] = table["w"] * np.where(table["zone"] == zone, 2 * table["half"], 1)
    return table | {f"pv{number}": rng.normal(theta, 0.3) for number in (1, 2, 3)}


def list_offered_values(error, flag):
    return [shlex.split(text.rstrip("."))[0] for text in re.findall(rf"{flag} (\S+)", str(error))]


def get_mean_rows(pooled):
    return pooled.take(pooled["statistic"] == "mean")


@pytest.mark.parametrize("design", [JACKKNIFE_OPTIONS, REPLICATE_OPTIONS])
@pytest.mark.parametrize("column", ["country", "IDCNTRY", "CNT"])
def test_countries_are_independent_samples(design, column):
    table = simulate_samples(column)
    _, first, second, difference = get_mean_rows(pool(table, by=column, weight="w", **design))[
        "se_sampling"
    ]
    assert difference == pytest.approx(np.hypot(first, second))
    first_sample = {name: values[:SAMPLE_SIZE] for name, values in table.items()}
    assert first == pytest.approx(pool(first_sample, weight="w", **design)["se_sampling"][0])


def test_samples_equal_zones_with_distinct_labels():
    table = simulate_samples("site")
    relabeled = table | {"zone": table["zone"] + 100 * (table["site"] == "b")}
    options = {"by": "girl", "weight": "w"}
    expected = pool(relabeled, **options, **JACKKNIFE_OPTIONS, method="timss2011")["se_sampling"]
    actual = pool(table, **options, **JACKKNIFE_OPTIONS, method="timss2011", samples="site")
    np.testing.assert_allclose(actual["se_sampling"], expected)
    # The replicate weights are the jackknife's, which uses only the first plausible value.
    table |= {"pv2": table["pv1"], "pv3": table["pv1"]}
    actual = pool(table, **options, **REPLICATE_OPTIONS, samples="site")
    np.testing.assert_allclose(actual["se_sampling"], expected)


def test_appended_groups_require_a_decision():
    table = simulate_samples("site")
    options = {"by": "site", "weight": "w", **JACKKNIFE_OPTIONS}
    with pytest.raises(InputError, match="may be separate samples") as error:
        pool(table, **options)
    independent, shared = (
        get_mean_rows(pool(table, **options, samples=value))["se_sampling"]
        for value in list_offered_values(error.value, "--samples")
    )
    assert independent[3] == pytest.approx(np.hypot(*independent[1:3]))
    assert shared[3] < independent[3] / 2
    distinct_zones = table | {"zone": table["zone"] + 100 * (table["site"] == "b")}
    assert get_mean_rows(pool(distinct_zones, **options))["se_sampling"] == pytest.approx(
        independent
    )


def test_groups_within_countries_share_their_zones():
    table = simulate_samples("country")
    pooled = pool(table, by="country,girl", weight="w", **JACKKNIFE_OPTIONS)
    first_sample = {name: values[:SAMPLE_SIZE] for name, values in table.items()}
    expected = pool(first_sample, by="girl", weight="w", **JACKKNIFE_OPTIONS)
    assert pooled["se"][pooled["group"] == "a/1"] == pytest.approx(
        expected["se"][expected["group"] == "1"]
    )
    assert "parts of one sample" in repr(expected)


@pytest.mark.parametrize(
    ("codes", "names", "step"),
    [
        ([9997], ["pv1", "pv2", "pv3"], 100),
        ([9997, 9999], ["pv1", "pv2", "pv3"], 3),
        ([997], ["pv1", "pv2", "pv3"], 100),
        ([0], ["pv1", "pv2", "pv3"], 400),
        ([999999], ["pv2"], 100),
        (["refused"], ["pv1"], 100),
    ],
)
def test_missing_value_codes_are_rejected_and_then_omitted(codes, names, step):
    table = simulate_samples("site")
    values = {name: 500 + 100 * table[name] for name in ("pv1", "pv2", "pv3")}
    is_coded = np.arange(2 * SAMPLE_SIZE) % step == 0
    coded = {name: column.astype(object) for name, column in values.items()}
    for name in names:
        coded[name][is_coded] = np.resize(codes, is_coded.sum())
    with pytest.raises(InputError, match=f"found '{codes[0]}'") as error:
        pool(coded)
    (offered_codes,) = list_offered_values(error.value, "--missing")
    with pytest.warns(DataWarning, match=f"lack plausible values: {is_coded.sum()}"):
        pooled = pool(coded, missing=offered_codes)
    expected = pool({name: column[~is_coded] for name, column in values.items()})
    np.testing.assert_allclose(pooled["estimate"], expected["estimate"])


def test_rounded_plausible_values_are_not_codes():
    table = simulate_samples("site")
    values = {name: np.round(50 + 3 * table[name]) for name in ("pv1", "pv2")}
    assert pool(values)["n"][0] == 2 * SAMPLE_SIZE


def test_linear_covariate_is_rejected_until_it_is_a_factor():
    rng = np.random.default_rng(3)
    region = rng.integers(1, 5, 1200)
    theta = rng.normal(np.array([0, 1.0, 0, 0.2])[region - 1])
    data = {"region": region, "girl": rng.integers(2, size=len(theta))}
    data |= simulate_item_columns(generate_item_bank(6), theta, rng)
    run = fit_quickly(data, regress="girl,region", iter=100)
    assert len(pool(run, by="girl")) == 8
    with pytest.raises(InputError, match="only a linear effect of region") as error:
        pool(run, by="region")
    (entries,) = list_offered_values(error.value, "--regress")
    assert entries == "girl,region:factor"
    means = get_mean_rows(pool(fit_quickly(data, regress=entries, iter=100), by="region"))
    (gap,) = np.flatnonzero((means["group"] == "2") & (means["minus"] == "1"))
    expected_gap = theta[region == 2].mean() - theta[region == 1].mean()
    assert means["estimate"][gap] == pytest.approx(expected_gap, abs=3 * means["se"][gap])


def simulate_interaction():
    """Return data and theta, which is 1.5 higher where `girl` and `urban` differ."""
    rng = np.random.default_rng(4)
    girl, urban = rng.integers(2, size=(2, 1600))
    theta = rng.normal(1.5 * (girl != urban) - 0.75)
    data = {
        "girl": girl,
        "urban": urban,
        "urban_age": rng.normal(size=len(theta)),
        "product": girl * urban,
        "girl_urban": np.array([f"g{g}u{u}" for g, u in zip(girl, urban, strict=True)]),
    }
    return data | simulate_item_columns(generate_item_bank(6), theta, rng), theta


@pytest.mark.parametrize(
    ("options", "expected_remedy"),
    [
        ({"regress": "girl,urban"}, {"regress": "girl_urban:factor"}),
        ({"regress": "girl,urban*"}, {"regress": "urban_age,girl_urban:factor"}),
        ({"group": "girl", "regress": "urban"}, {"group": "girl_urban"}),
    ],
)
def test_crossed_columns_are_rejected_until_their_interaction_is_fitted(options, expected_remedy):
    data, theta = simulate_interaction()
    run = fit_quickly(data, items="item*", iter=60, **options)
    with pytest.raises(InputError, match="without the interaction of girl, urban") as error:
        pool(run, by="girl,urban")
    for name, value in expected_remedy.items():
        assert list_offered_values(error.value, f"--{name}")[0].rstrip(",") == value
    assert len(pool(run, by="girl,urban", unmodelled=True)) == 16

    refit = fit_quickly(data, items="item*", iter=100, **expected_remedy)
    means = get_mean_rows(pool(refit, by="girl_urban"))
    (gap,) = np.flatnonzero((means["group"] == "g0u1") & (means["minus"] == "g0u0"))
    cells = data["girl_urban"]
    expected_gap = theta[cells == "g0u1"].mean() - theta[cells == "g0u0"].mean()
    assert means["estimate"][gap] == pytest.approx(expected_gap, abs=3 * means["se"][gap])


def test_crossed_columns_are_accepted_if_their_product_is_a_covariate():
    data, _ = simulate_interaction()
    run = fit_quickly(data, items="item*", regress="girl,urban,product", iter=60)
    assert len(pool(run, by="girl,urban")) == 16


def test_scored_run_is_rejected_until_its_population_is_estimated(tmp_path):
    rng = np.random.default_rng(5)
    items = generate_item_bank(6)
    bank = fit_quickly(simulate_item_columns(items, rng.normal(size=2000), rng), iter=100)
    theta = rng.normal(1, 1, 1000)
    data = simulate_item_columns(items, theta, rng)
    path = tmp_path / "scored.h5"
    score(data, bank, out=path, iter=20, chains=2, seed=1)
    with pytest.raises(InputError, match="--anchor BANK --fix-anchors"):
        pool(path)
    shrunk = get_mean_rows(pool(path, unmodelled=True))
    assert shrunk["upper"][0] < theta.mean()
    means = get_mean_rows(pool(fit_quickly(data, anchor=bank, fix_anchors=True, iter=100)))
    assert means["estimate"][0] == pytest.approx(theta.mean(), abs=3 * means["se"][0])


def test_weights_are_rejected_until_the_run_is_fitted_with_them():
    rng = np.random.default_rng(6)
    theta = rng.normal(size=3000)
    data = {"id": np.arange(len(theta)), "w": np.exp(-0.7 * theta)}
    data |= simulate_item_columns(generate_item_bank(6), theta, rng)
    run = fit_quickly(data, items="item*", iter=100)
    with pytest.raises(InputError, match="fitted without weights") as error:
        pool(run, data=data, weight="w")
    expected_mean = np.average(theta, weights=data["w"])
    shrunk = get_mean_rows(pool(run, data=data, weight="w", unmodelled=True))
    assert shrunk["lower"][0] > expected_mean
    weight = list_offered_values(error.value, "--weight")[0].rstrip(";")
    weighted_run = fit_quickly(data, items="item*", weight=weight, anchor=run, iter=100)
    means = get_mean_rows(pool(weighted_run, data=data, weight="w"))
    assert means["estimate"][0] == pytest.approx(expected_mean, abs=3 * means["se"][0])
