"""The accuracy of the kernels' vectorizable exp and log."""

import numpy as np

from tests.kernels.wrappers import compute_exp, compute_log


def test_exp_is_accurate_and_clips_its_argument():
    x = -np.append(np.geomspace(1e-18, 600, 20_000), 0)
    np.testing.assert_allclose(compute_exp(x), np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(compute_exp([-601, -1e300, -np.inf]), np.exp(-600), rtol=1e-13)


def test_log_is_accurate_for_all_normal_doubles():
    x = np.concatenate([np.geomspace(3e-308, 1e308, 10_000), np.linspace(0.5, 2, 9001)])
    np.testing.assert_allclose(compute_log(x), np.log(x), rtol=4e-15)
