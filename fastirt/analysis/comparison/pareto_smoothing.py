"""Pareto smoothing of importance weights (Vehtari, Simpson, Gelman, Yao & Gabry 2024).

ArviZ implements it too, but takes longer to import than a comparison takes, and smooths one row
at a time.
"""

import math

import numpy as np

from fastirt.utils.arrays import Floats

# The estimate of the shape k is shrunk toward this value, with the weight of this many draws.
PRIOR_SHAPE = 0.5
PRIOR_DRAW_COUNT = 10


def smooth_tails(weights: Floats) -> Floats:
    """Replace the upper tail of each ascending row of `weights` by generalized Pareto quantiles.

    Return each row's fitted shape k. If too many weights are tied, k is NaN and the row is
    unchanged.
    """
    draw_count = weights.shape[1]
    tail_length = min(draw_count // 5, math.isqrt(9 * draw_count))
    tail = weights[:, -tail_length:]
    cutoff = weights[:, [-tail_length - 1]]
    with np.errstate(all="ignore"):
        shape, scale = _fit_generalized_pareto(tail - cutoff)
        levels = (np.arange(tail_length) + 0.5) / tail_length
        quantiles = cutoff + scale * np.expm1(-shape * np.log1p(-levels)) / shape
    np.copyto(tail, np.minimum(quantiles, tail[:, -1:]), where=np.isfinite(quantiles))
    return shape[:, 0]


def _fit_generalized_pareto(exceedances: Floats) -> tuple[Floats, Floats]:
    """Return each row's shape and scale, from the posterior mean of the ratio -shape / scale.

    The estimator and its grid of ratios are those of Zhang & Stephens (2009).
    """
    sample_size = exceedances.shape[1]
    first_quartile = exceedances[:, [int(sample_size / 4 - 0.5)]]
    first_quartile[first_quartile <= exceedances[:, :1]] = np.nan
    grid_size = 30 + math.isqrt(sample_size)
    grid_offsets = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    grid_ratios = 1 / exceedances[:, -1:] + grid_offsets / (3 * first_quartile)
    grid_shapes = np.log1p(-grid_ratios[:, :, None] * exceedances[:, None]).mean(axis=2)
    log_profile = sample_size * (np.log(-grid_ratios / grid_shapes) - grid_shapes - 1)
    grid_weights = np.exp(log_profile - log_profile.max(axis=1, keepdims=True))
    total_weight = grid_weights.sum(axis=1, keepdims=True)
    ratio = np.sum(grid_weights * grid_ratios, axis=1, keepdims=True) / total_weight
    shape = np.log1p(-ratio * exceedances).mean(axis=1, keepdims=True)
    weighted_shapes = sample_size * shape + PRIOR_DRAW_COUNT * PRIOR_SHAPE
    return weighted_shapes / (sample_size + PRIOR_DRAW_COUNT), -shape / ratio
