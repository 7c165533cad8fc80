"""Densities and tail probabilities, implemented without SciPy to avoid its import time."""

import math

import numpy as np

from fastirt.utils.arrays import Array, Floats

_compute_erfc = np.vectorize(math.erfc, otypes=[float])


def compute_normal_log_density(
    theta: Floats,
    mean: Floats | float = 0.0,
    sd: Floats | float = 1.0,
    node_widths: Floats | float = 1.0,
) -> Floats:
    """Return the log density of normal(`mean`, `sd`) at `theta`. All arguments broadcast.

    The density is multiplied by `node_widths`, so the widths of a quadrature grid give the log
    probability mass of each node.
    """
    peak_mass = node_widths / (sd * math.sqrt(2 * math.pi))
    log_density: Floats = np.log(peak_mass) - ((theta - mean) / sd) ** 2 / 2
    return log_density


def compute_normal_survival(z_scores: Array) -> Floats:
    """Return the probability that a standard normal variable exceeds each of `z_scores`."""
    with np.errstate(all="ignore"):  # NaN input and underflow set floating-point flags
        return np.asarray(_compute_erfc(z_scores / math.sqrt(2)) / 2)


def compute_chi_squared_survival(statistic: Array, degrees_of_freedom: int) -> Floats:
    """Return the upper tail probability of `statistic` with `degrees_of_freedom`.

    It is computed by the finite series of Abramowitz & Stegun, 26.4.4 and 26.4.5.
    """
    is_odd = degrees_of_freedom % 2 == 1
    half_statistic = np.clip(statistic / 2, 1e-300, 1e300)[..., None]
    powers = np.arange(0.5 if is_odd else 0.0, degrees_of_freedom / 2)
    log_factorials = np.array([math.lgamma(power + 1) for power in powers])
    log_terms = powers * np.log(half_statistic) - half_statistic - log_factorials
    probability = np.exp(log_terms).sum(axis=-1)
    if is_odd:
        probability = probability + 2 * compute_normal_survival(np.sqrt(2 * half_statistic[..., 0]))
    return np.asarray(np.minimum(probability, 1))
