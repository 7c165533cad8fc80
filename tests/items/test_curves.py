"""Fisher information and the credible bands of curves."""

import numpy as np
import pytest
from scipy import special

from fastirt.items import curves
from fastirt.items.curves import compute_category_curves, compute_information_curve
from tests.support.banks import add_posterior_draws, build_bank


def test_information_is_the_weighted_sum_over_items():
    slopes = np.array([[0.8], [2.5]])
    difficulties = np.array([[-1.0], [0.5]])
    item_weights = np.array([1.0, 0.25])
    theta = np.linspace(-3, 3, 13)
    bank = build_bank(["2pl"] * 2, slopes[:, 0], difficulties)
    probability = special.expit(slopes * (theta - difficulties))
    expected = item_weights @ (slopes**2 * probability * (1 - probability))
    bands = compute_information_curve(bank, theta, item_weights, map)
    assert bands.median[0] == pytest.approx(expected, rel=1e-5)


def test_bands_are_quantiles_of_the_central_draw_of_each_interval(monkeypatch):
    monkeypatch.setattr(curves, "MAX_DRAW_COUNT", 79)  # makes every quantile an order statistic
    point_bank = build_bank(["2pl"], [1.5], [[0.5]])
    bank = add_posterior_draws(point_bank, np.random.default_rng(1), 3 * 79, 0.2)
    theta = np.linspace(-2, 2, 5)
    probabilities = special.expit(bank.draws.slope * theta + bank.draws.intercept)
    expected = np.quantile(probabilities[1::3], [0.025, 0.5, 0.975], axis=0, method="weibull")
    bands = compute_category_curves(bank, theta, map)
    assert np.array(bands)[:, 1] == pytest.approx(expected, rel=1e-6)
