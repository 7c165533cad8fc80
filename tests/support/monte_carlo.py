"""Comparisons whose tolerances come from Monte Carlo error."""

from pathlib import Path

import numpy as np
from scipy import integrate, stats

from fastirt.sampling.diagnostics import compute_diagnostics

FALSE_ALARM_RATE = 3e-5  # of one assertion, however many numbers it compares
REFERENCE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "reference"


def read_reference_table(name):
    path = REFERENCE_DIRECTORY / f"{name}.csv"
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def is_standard_normal(z_scores):
    """Return whether the largest of `z_scores` is consistent with N(0, 1)."""
    return np.abs(z_scores).max() < stats.norm.isf(FALSE_ALARM_RATE / 2 / np.size(z_scores))


def compute_mean_and_mcse(draws):
    """Return the mean of (chain, draw, ...) `draws`, and its Monte Carlo standard error."""
    diagnostics = compute_diagnostics(np.reshape(draws, (*draws.shape[:2], -1)).astype(float))
    return diagnostics.mean, diagnostics.mcse


def compute_mean_z(draws, exact_mean):
    mean, mcse = compute_mean_and_mcse(draws)
    return (mean - exact_mean) / mcse


def compute_distribution_z(draws, exact):
    """Return z-scores of the mean, the variance and three quantiles of each row of `exact`."""
    levels = {"q25": 0.025, "q50": 0.5, "q975": 0.975}
    return np.array(
        [
            compute_mean_z(draws, exact["mean"]),
            compute_mean_z((draws - exact["mean"]) ** 2, exact["sd"] ** 2),
            *(compute_mean_z(draws < exact[name], level) for name, level in levels.items()),
        ]
    )


def compute_difference_z(first_draws, second_draws):
    """Return z-scores of the differences in the means and mean absolute deviations of two runs."""
    all_draws = np.concatenate([first_draws, second_draws], axis=1)
    is_free = np.ptp(all_draws, axis=(0, 1)) > 0
    center = all_draws.mean(axis=(0, 1))

    def summarize_draws(draws):
        statistics = np.dstack([draws[..., is_free], np.abs(draws - center)[..., is_free]])
        return compute_mean_and_mcse(statistics)

    first_mean, first_mcse = summarize_draws(first_draws)
    second_mean, second_mcse = summarize_draws(second_draws)
    return (first_mean - second_mean) / np.hypot(first_mcse, second_mcse)


class GridDistribution:
    """A univariate distribution, given by `log_density` on a fine `grid`."""

    def __init__(self, grid, log_density):
        density = np.exp(log_density - log_density.max())
        cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
        self.grid = grid
        self.cdf = cdf / cdf[-1]

    def draw_sample(self, count, rng):
        return np.interp(rng.random(count), self.cdf, self.grid)

    def is_consistent_with(self, draws):
        return is_uniform(np.interp(draws, self.grid, self.cdf))


def is_uniform(values):
    """Test independent `values`. Kolmogorov-Smirnov has no power in the tails, so count those."""
    tail_counts = [np.sum(values < 0.005), np.sum(values > 0.995)]
    p_values = [stats.binomtest(count, len(values), 0.005).pvalue for count in tail_counts]
    return min(*p_values, stats.kstest(values, "uniform").pvalue) > FALSE_ALARM_RATE / 3
