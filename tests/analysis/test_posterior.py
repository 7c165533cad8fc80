"""The selection of draws from a posterior."""

import numpy as np

import fastirt
from tests.support.surveys import fit_quickly


def test_draws_of_fixed_items_are_centered_in_equal_intervals(tmp_path):
    data = fastirt.simulate(persons=100, items=5, seed=1)
    calibration = fit_quickly(data, iter=12, chains=1)
    fastirt.score(data, calibration, out=tmp_path / "scores.h5", iter=10, seed=1)
    with fastirt.load(tmp_path / "scores.h5") as run:
        posterior = run.posterior_view
        actual = [draw.item_parameters for draw in posterior.select_draws(3)]
        np.testing.assert_array_equal(actual, posterior.bank.draws.packed[[2, 6, 10]])


def test_bank_draws_start_at_the_first_draw_as_study_fingerprints_require(monkeypatch):
    monkeypatch.setattr("fastirt.analysis.posterior.MAX_BANK_DRAWS", 3)
    run = fit_quickly(fastirt.simulate(persons=100, items=5, seed=1), iter=12, chains=1)
    expected = run.posterior["slope"][0, [0, 4, 8]]
    np.testing.assert_array_equal(run.posterior_view.bank.draws.slope, expected)
