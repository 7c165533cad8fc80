"""Densities and tail probabilities, compared with SciPy's."""

import numpy as np
import pytest
from scipy import special, stats

from fastirt.utils.distributions import (
    compute_chi_squared_survival,
    compute_normal_log_density,
    compute_normal_survival,
)


def test_normal_survival_matches_scipy():
    z_scores = np.array([-np.inf, -9, -1, 0, 2.5, 30, 50, np.inf, np.nan])
    expected = special.ndtr(-z_scores)
    np.testing.assert_allclose(compute_normal_survival(z_scores), expected, rtol=1e-11)
    assert compute_normal_survival(np.empty(0)).shape == (0,)


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 4, 25, 1000, 20_001])
def test_chi_squared_survival_matches_scipy(degrees_of_freedom):
    statistic = degrees_of_freedom * np.array([0, 0.01, 0.97, 1, 1.05, 3, 100, np.inf, np.nan])
    np.testing.assert_allclose(
        compute_chi_squared_survival(statistic, degrees_of_freedom),
        special.chdtrc(degrees_of_freedom, statistic),
        rtol=1e-9,
        atol=1e-300,
    )


def test_normal_log_density_includes_node_widths():
    theta = np.array([-30.0, 0.0, 2.5])
    node_widths = np.array([2.0, 0.1, 1.0])
    expected = stats.norm.logpdf(theta, 1, 3) + np.log(node_widths)
    assert compute_normal_log_density(theta, 1, 3, node_widths) == pytest.approx(expected)
