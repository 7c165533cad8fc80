"""Export of a bank as an item table."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastirt.items.bank_table import build_bank_table
from fastirt.readers.banks.reader import read_bank
from tests.support.banks import add_posterior_draws, build_bank, generate_random_bank


@settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(0, 10**6),
    family_names=st.lists(st.sampled_from(["2pl", "3pl", "grm", "gpcm"]), min_size=1, max_size=5),
    slope_factor=st.sampled_from([1, -1, 0]),
    has_draws=st.booleans(),
)
def test_item_table_round_trips(tmp_path, seed, family_names, slope_factor, has_draws):
    rng = np.random.default_rng(seed)
    bank = generate_random_bank(rng, family_names, *rng.lognormal(size=2))
    bank.point.slope[0, 0] *= slope_factor
    labels = ("-1", "a|b", 'so, "so"', "=x", "é", "NA")
    bank = replace(
        bank,
        items=("007", "=sum", "NA", "a,b", "ü")[: len(family_names)],
        category_labels=tuple(labels[:count] for count in bank.category_counts),
    )
    table = build_bank_table(add_posterior_draws(bank, rng, 20, 0.1) if has_draws else bank)
    table.to_csv(tmp_path / "bank.csv", force=True)
    for source in (tmp_path / "bank.csv", table, table.to_pandas()):
        restored_bank = read_bank(source)
        for name in ("items", "families", "category_labels", "population_assumed"):
            assert getattr(restored_bank, name) == getattr(bank, name)
        assert restored_bank.point.packed == pytest.approx(bank.point.packed, rel=1e-14)
        assert (restored_bank.point.mean, restored_bank.point.sd) == (
            bank.point.mean,
            bank.point.sd,
        )
        assert np.array_equal(build_bank_table(restored_bank)["b1"], table["b1"], equal_nan=True)


def test_uncertainty_columns_summarize_the_draws():
    point_bank = build_bank(["3pl", "grm"], [1, 2], [[0.5], [-1, 1]], [0.2, 0])
    bank = add_posterior_draws(point_bank, np.random.default_rng(1), 4000, 0.02)
    table = build_bank_table(bank)
    draws = bank.draws
    expected_header = "item model a b1 b2 guessing population_mean population_sd a_sd"
    assert " ".join(list(table)[:9]) == expected_header
    for name, row, values in [
        ("a", 1, draws.slope[:, 1]),
        ("b2", 1, -draws.intercept[:, 2] / draws.slope[:, 1]),
        ("guessing", 0, draws.guessing[:, 0]),
    ]:
        interval = (table[f"{name}_lower"][row], table[f"{name}_upper"][row])
        assert interval == pytest.approx(np.quantile(values, [0.025, 0.975]))
        assert table[f"{name}_sd"][row] == pytest.approx(values.std(), rel=0.005)
    assert np.isnan([table["b2_sd"][0], table["guessing_sd"][1]]).all()
