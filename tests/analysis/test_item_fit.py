import numpy as np
import pytest

import fastirt
from tests.analysis.simulation import Simulation, apply_booklet_design
from tests.support.surveys import fit_quickly, generate_item_bank, simulate_item_columns

SHORT_CHAINS = {"iter": 60, "chains": 2}


def collect_flags(table):
    return {item: flag for item, flag in zip(table["item"], table["flag"], strict=True) if flag}


@pytest.mark.parametrize("uses_booklets", [False, True])
def test_miskeyed_item_is_flagged(uses_booklets):
    simulation = Simulation(2000, 15, seed=1)
    # The key is a distractor that a fifth of the persons choose, independently of theta.
    simulation.responses[:, 0] = simulation.rng.random(2000) < 0.2
    assert "key" in simulation.assess_fit(uses_booklets).item_fit["flag"][0]


def test_guessing_under_a_2pl_is_flagged_as_guessing():
    simulation = Simulation(6000, 20, seed=2)
    simulation.responses[:, :1] = simulation.simulate_items(simulation.theta, 2.0, 1.0, 0.25)
    flags = collect_flags(simulation.assess_fit().item_fit)
    assert flags == {"item1": "raised lower asymptote, as with guessing"}


def test_mean_squares_reflect_unequal_slopes_under_a_rasch_model():
    simulation = Simulation(3000, 16, seed=3)
    slope = np.array([0.3, 2.5] + [1.0] * 14)
    responses = simulation.simulate_items(simulation.theta, slope, np.zeros(16))
    table = fit_quickly(responses, model="rasch", **SHORT_CHAINS).table("itemfit")
    assert list(table["flag"][:2]) == [
        "less discriminating than the model",
        "more discriminating than the model",
    ]
    for name in ("infit", "outfit"):
        assert table[name][0] > 1.1
        assert table[name][1] < 0.9
        assert table[name][2:] == pytest.approx(1, abs=0.06)


def test_2pl_table_omits_mean_squares_and_counts_responses():
    responses = apply_booklet_design(Simulation(300, 9, seed=4).responses)
    table = fit_quickly(responses, **SHORT_CHAINS).table("itemfit")
    assert list(table) == ["item", "n", "rmsd", "p", "flag"]
    assert list(table["n"]) == [200] * 9


def test_drifted_anchor_is_flagged():
    rng = np.random.default_rng(5)
    bank = generate_item_bank(14)
    data = simulate_item_columns(bank, rng.normal(0.5, 1, 3000), rng)
    data["item3"] = np.where(rng.random(3000) < 0.3, 1, data["item3"])
    anchors = bank.select_items(bank.items[:10])
    table = fit_quickly(data, anchor=anchors, keep_drifted=True, **SHORT_CHAINS).table("itemfit")
    assert table["flag"][2] == "item scores are higher than expected"
    assert table["rmsd"].argmax() == 2


def test_lsat_items_fit():
    table = fastirt.lsat(iter=200, burn=100, seed=1).table("itemfit")
    assert not collect_flags(table)
    assert table["infit"] == pytest.approx(1, abs=0.03)
