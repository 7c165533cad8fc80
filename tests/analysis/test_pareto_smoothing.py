import numpy as np
import pytest
from arviz_stats.base import array_stats

from fastirt.analysis.comparison.pareto_smoothing import smooth_tails


@pytest.mark.parametrize("draw_count", [100, 225, 226, 2000])
def test_smoothing_matches_arviz(draw_count):
    rng = np.random.default_rng(draw_count)
    log_weights = np.sort(rng.standard_t(5, (12, draw_count)) * np.geomspace(0.01, 8, 12)[:, None])
    log_weights[0, -draw_count // 4 : -2] = log_weights[0, -3]  # too many ties to fit
    expected_log_weights, expected_shapes = array_stats.psislw(-log_weights)
    weights = np.exp(log_weights - log_weights[:, -1:])
    np.testing.assert_allclose(smooth_tails(weights), expected_shapes, rtol=1e-8)
    normalized_weights = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(normalized_weights, np.exp(expected_log_weights), rtol=1e-8)
