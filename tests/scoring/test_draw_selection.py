"""The number of posterior draws that scoring uses."""

from dataclasses import replace

import numpy as np

from fastirt.scoring import draw_selection
from fastirt.scoring.draw_selection import select_scoring_draws
from fastirt.scoring.eap import score_persons
from tests.support.banks import (
    add_posterior_draws,
    build_responses,
    generate_random_bank,
    simulate_responses,
)


def test_selected_draws_meet_the_monte_carlo_error_target(monkeypatch):
    rng = np.random.default_rng(3)
    bank = add_posterior_draws(generate_random_bank(rng, ["2pl"] * 40), rng, 3000, 0.1)
    responses = build_responses(bank, simulate_responses(bank, rng, rng.normal(size=40)))
    scores = score_persons(responses, bank)
    monkeypatch.setattr(draw_selection, "MIN_DRAW_COUNT", 3000)
    monkeypatch.setattr(draw_selection, "MAX_DRAW_COUNT", 3000)
    all_draw_scores = score_persons(responses, replace(bank))  # a copy has no cached scorer
    error = (scores["theta"] - all_draw_scores["theta"]) / scores["sd"]
    assert 0 < np.sqrt(np.mean(error**2)) < 0.01


def test_draw_count_increases_with_item_uncertainty():
    rng = np.random.default_rng(4)
    point_bank = generate_random_bank(rng, ["2pl"] * 100)
    banks = [add_posterior_draws(point_bank, rng, 2000, sd) for sd in (0.001, 0.1, 0.8)]
    draw_counts = [len(select_scoring_draws(bank, bank.draws).parameters) for bank in banks]
    assert 32 == draw_counts[0] < draw_counts[1] < draw_counts[2] == 1000
