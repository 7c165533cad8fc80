"""Reliability with the uncertainty of the item parameters."""

from dataclasses import replace

import numpy as np
import pytest

from fastirt.analysis.persons.reliability import estimate_run_reliability
from fastirt.items.bank import BankParameters
from fastirt.readers.responses.reader import read_responses
from fastirt.scoring.reliability import compute_reliability, compute_reliability_over_draws
from tests.support.surveys import fit_quickly, generate_item_bank, simulate_item_columns


def test_uncertainty_of_the_origin_and_unit_does_not_lower_the_reliability():
    rng = np.random.default_rng(1)
    bank = generate_item_bank(8)
    responses = read_responses(simulate_item_columns(bank, rng.normal(size=100), rng))
    origin = rng.normal(size=(5, 1))
    unit = rng.lognormal(size=(5, 1))
    slope = bank.point.slope / unit
    intercept = bank.point.intercept - slope * origin
    draws = BankParameters(slope, intercept, np.zeros((5, 8)), origin[:, 0], unit[:, 0])
    weights = rng.uniform(1, 3, 100)
    actual = compute_reliability_over_draws(responses, weights, replace(bank, draws=draws), map)
    assert actual == pytest.approx(compute_reliability(responses, weights, bank, map), abs=1e-4)


def test_reliability_includes_the_uncertainty_of_rarely_administered_items():
    rng = np.random.default_rng(2)
    columns = simulate_item_columns(generate_item_bank(100), rng.normal(size=80), rng)
    data = {name: np.where(rng.random(80) < 0.12, cells, np.nan) for name, cells in columns.items()}
    run = fit_quickly(data, iter=200, keep_theta=200)
    posterior = run.posterior_view
    theta = np.vstack(run.posterior_persons["theta"])
    standardized = (theta - theta.mean(axis=1, keepdims=True)) / theta.std(axis=1, keepdims=True)
    expected = standardized.mean(axis=0).var()
    # Over six seeds, the difference had a mean of -0.005 and an sd of 0.004.
    assert estimate_run_reliability(posterior, map) == pytest.approx(expected, abs=0.02)
    point_reliability = compute_reliability(
        posterior.responses, posterior.compiled_model.frequencies, posterior.point_bank, map
    )
    assert point_reliability > expected + 0.025
