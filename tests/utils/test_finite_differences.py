"""The finite-difference Hessian."""

import numpy as np
import pytest

from fastirt.utils.finite_differences import estimate_scaled_hessian


def test_hessian_of_normal_density_is_its_scaled_precision():
    precision = np.array([[4.0, -1.0], [-1.0, 0.5]])
    position = np.array([0.3, -2.0])
    scale = np.array([0.1, 5.0])

    def evaluate_log_density(points):
        gradients = -points @ precision
        return np.sum(points * gradients, axis=1) / 2, gradients

    gradient, hessian = estimate_scaled_hessian(evaluate_log_density, position, scale, 1e-4)
    assert gradient == pytest.approx(-precision @ position)
    assert hessian == pytest.approx(precision * np.outer(scale, scale))
