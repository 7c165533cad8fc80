import numpy as np
import pytest

from tests.analysis.simulation import Simulation
from tests.support.surveys import fit_quickly


def test_random_responders_are_flagged():
    simulation = Simulation(2000, 30, seed=1)
    simulation.responses[:40] = simulation.rng.integers(2, size=(40, 30))
    assert np.mean(simulation.assess_fit().person_fit["flag"][:40] != "") > 0.65


def test_lz_is_standard_normal_under_the_model():
    lz = Simulation(3000, 30, seed=2).assess_fit(uses_booklets=True).person_fit["lz"]
    assert abs(lz.mean()) < 0.08
    assert 0.9 < lz.std() < 1.05


def test_shrinkage_of_thousands_of_items_causes_no_false_positives():
    responses = Simulation(60, 2000, seed=3).responses
    responses[0, ::4] = 1 - responses[0, ::4]
    table = fit_quickly(responses, iter=12, burn=40, chains=2).table("personfit")
    assert table["flag"][0] == "person misfit"
    assert abs(np.median(table["lz"])) < 0.4
    assert np.count_nonzero(table["flag"][1:]) <= 4


def test_equal_responses_have_equal_statistics_and_too_few_have_none():
    simulation = Simulation(300, 12, seed=4)
    responses = simulation.responses
    responses[:2] = simulation.difficulty > 0  # only the difficult items are correct
    responses[2] = np.nan
    responses[3, 1:] = np.nan
    table = fit_quickly(responses, model="rasch", iter=60, chains=2).table("personfit")
    assert list(table["n"][:4]) == [12, 12, 0, 1]
    assert list(table["flag"][:4]) == ["person misfit"] * 2 + [""] * 2
    for name in ("lz", "p", "infit", "outfit"):
        assert table[name][0] == table[name][1]
        assert np.isnan(table[name][2:4]).all()
    assert table["outfit"][0] > table["infit"][0] > 2
    assert np.mean(table["infit"][4:]) == pytest.approx(1, abs=0.05)
