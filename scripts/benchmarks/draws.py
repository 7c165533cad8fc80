"""The draws of every program are evaluated with one independent estimator of ESS, ArviZ's."""

from pathlib import Path

import numpy as np
import pandas
from arviz_stats.base import array_stats

from scripts.benchmarks.workloads import FloatArray


def compute_min_ess(draws: FloatArray) -> float:
    """Return the smallest bulk ESS in a (chain, draw, parameter) array."""
    return float(array_stats.ess(draws, chain_axis=0, draw_axis=1).min())


def read_draws(path: Path, prefixes: tuple[str, ...]) -> FloatArray:
    """Read the columns of a peer's CSV that start with `prefixes`, as (draw, parameter)."""
    table = pandas.read_csv(path, comment="#", usecols=lambda name: name.startswith(prefixes))
    return np.asarray(table, float)


def read_standardized_draws(path: Path) -> FloatArray:
    """Read item draws on the scale where each draw's thetas have mean 0 and sd 1, as in fastirt.

    This removes the location and scale, which mix most slowly in a model with signed slopes.
    """
    theta = read_draws(path, ("theta",))
    slope = read_draws(path, ("slope",))
    intercept = read_draws(path, ("intercept",))
    mean = theta.mean(axis=1, keepdims=True)
    sd = theta.std(axis=1, keepdims=True)
    return np.hstack([slope * sd, intercept + slope * mean])
